//! Runs schedules. One starts at a line `== title`, with a table `t (id, v)` of (1, 10) and (2, 20).
//!
//! A step is `connection: statements`, and perhaps `-> outcome`: rows between commas, `nothing`,
//! `error SQLSTATE` or `waits`. The statement `...` is the one for which the connection waits. In
//! PostgreSQL only `b` looks for deadlocks, so it must be the one that closes them.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use futures_util::future::join_all;
use tokio::task::JoinHandle;

use crate::support::{Connection, Postgres, TestServer, patiently, row_of, server_error, values};

const SETUP: &str = "
    DROP SCHEMA public CASCADE; CREATE SCHEMA public;
    CREATE TABLE t (id int PRIMARY KEY, v int);
    INSERT INTO t VALUES (1, 10), (2, 20)";

pub(super) enum Database {
    Tidewell(TestServer),
    Postgres(Postgres),
}

impl Database {
    /// Runs the schedules of some files in this folder.
    pub(super) async fn run(&self, files: &[&str]) {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("server/transactions");
        let (observer, mut connections) = (self.connect("").await, BTreeMap::new());
        for name in ["a", "b", "c", "d"] {
            connections.insert(name, Arc::new(self.connect(name).await));
        }
        let mut failures = String::new();
        for file in files {
            for schedule in std::fs::read_to_string(folder.join(file)).unwrap().split("== ").skip(1)
            {
                let (title, steps) = schedule.split_once('\n').unwrap();
                observer.run(SETUP).await;
                if let Err(failure) = self.follow(steps, &connections, &observer).await {
                    failures += &format!("{file}: {title}\n{failure}\n\n");
                }
                join_all(connections.values().map(|it| it.run("ROLLBACK"))).await;
                join_all(connections.values().map(|it| it.run("DISCARD ALL"))).await;
            }
        }
        assert!(failures.is_empty(), "{failures}");
    }

    async fn follow(
        &self,
        steps: &str,
        connections: &BTreeMap<&str, Arc<Connection>>,
        observer: &Connection,
    ) -> Result<(), String> {
        let mut pending = BTreeMap::new();
        for line in steps.lines().filter(|line| !line.is_empty()) {
            let (step, expected) = line.split_once(" -> ").unzip();
            let (name, sql) = step.unwrap_or(line).split_once(": ").unwrap();
            assert_eq!(pending.contains_key(name), sql == "...", "{line}");
            let start = || tokio::spawn(outcome(Arc::clone(&connections[name]), sql.to_owned()));
            let running = pending.remove(name).unwrap_or_else(start);
            let waits = !sql.contains("lock_timeout")
                && patiently(line, self.waits(observer, &running, &pending)).await;
            let found = if waits {
                pending.insert(name, running);
                "waits".to_owned()
            } else {
                patiently(line, running).await.unwrap()
            };
            if !expected.map_or(!waits && !found.starts_with("error"), |it| it == found) {
                return Err(format!("{line}\nfound: {found}"));
            }
        }
        if pending.is_empty() { Ok(()) } else { Err("it ends with a connection waiting".into()) }
    }

    async fn connect(&self, name: &str) -> Connection {
        match self {
            Self::Tidewell(server) => server.connect().await,
            Self::Postgres(server) => {
                let timeout = if name == "b" { "10ms" } else { "1h" };
                let setting = format!("ALTER ROLE ALL SET deadlock_timeout = '{timeout}'");
                server.connect().await.run(&setting).await;
                server.connect().await
            }
        }
    }

    /// Returns once every statement has ended or waits for good, and tells which holds of `running`.
    async fn waits(
        &self,
        observer: &Connection,
        running: &JoinHandle<String>,
        others: &BTreeMap<&str, JoinHandle<String>>,
    ) -> bool {
        loop {
            let unfinished =
                || others.values().chain([running]).filter(|it| !it.is_finished()).count();
            let before = unfinished();
            if before == 0 || self.waiters(observer).await == before && unfinished() == before {
                return !running.is_finished();
            }
            tokio::time::sleep(std::time::Duration::from_millis(1)).await;
        }
    }

    async fn waiters(&self, observer: &Connection) -> usize {
        // Those that are in a cycle do not wait for good.
        let query = "
            WITH RECURSIVE edge AS (
                SELECT pid, unnest(pg_blocking_pids(pid)) AS blocker FROM pg_stat_activity
            ), path AS (
                TABLE edge UNION SELECT path.pid, edge.blocker FROM path JOIN edge ON edge.pid = path.blocker
            )
            SELECT count(DISTINCT pid) FROM path WHERE pid NOT IN (SELECT pid FROM path WHERE pid = blocker)";
        match self {
            Self::Tidewell(server) => server.lock_waits("tidewell"),
            Self::Postgres(_) => observer.rows(query).await[0].parse().unwrap(),
        }
    }
}

async fn outcome(connection: Arc<Connection>, sql: String) -> String {
    match connection.simple_query(&sql).await {
        Ok(messages) => {
            let rows = messages.iter().filter_map(row_of).map(|row| values(row).join(" "));
            let rows: Vec<_> = rows.collect();
            if rows.is_empty() { "nothing".to_owned() } else { rows.join(", ") }
        }
        Err(error) => format!("error {}", server_error(error).code().code()),
    }
}
