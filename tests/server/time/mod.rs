//! Temporal filters and `ttl`, on servers whose clock the test sets.

mod filters;
mod random;
mod ttl;

use std::collections::BTreeMap;
use std::path::Path;

use tidewell::{Clock, Config, Time};

use crate::support::{Connection, TestServer};

const SECOND: u64 = 1_000_000;
const HOUR: u64 = 3600 * SECOND;

/// 2027-01-01 00:00 UTC.
const START: u64 = 1_798_761_600 * SECOND;

struct Timed {
    clock: Clock,
    sql: Connection,
    server: TestServer,
}

impl Timed {
    async fn start(workers: usize, now: u64, data: Option<&Path>) -> Self {
        let (clock, data) = (Clock::manual(Time(now)), data.map(Path::to_owned));
        let config = Config { workers, data, clock: clock.clone(), ..Config::default() };
        let server = TestServer::new(&config);
        Self { clock, sql: server.connect().await, server }
    }

    fn now(&self) -> u64 {
        self.clock.now().0
    }

    fn pass(&self, microseconds: u64) {
        self.clock.set(Time(self.now() + microseconds));
    }

    /// What a `SELECT` gives, with no temporal filter, when `now()` is written as a constant.
    async fn expected(&self, query: &str, time: u64) -> Vec<String> {
        let now = format!("(timestamptz 'epoch' + interval '{time} microseconds')");
        let query = query.replace("now()", &now).replace("current_date", &format!("{now}::date"));
        self.sql.sorted(&format!("SELECT * FROM ({query}) q AS OF {time}")).await
    }

    /// Checks a view's history since `from` at `times`, and on both sides of each of its changes.
    /// Returns how many times have changes.
    async fn check_history(&self, view: &str, query: &str, from: u64, times: &[u64]) -> usize {
        let mut changes = BTreeMap::<u64, Vec<(String, i64)>>::new();
        let replay = format!("SUBSCRIBE {view} AS OF {from} UP TO {}", self.now());
        for line in self.sql.rows(&replay).await {
            let [time, diff, row] = line.splitn(3, ' ').collect::<Vec<_>>()[..] else {
                panic!("{line}")
            };
            let change = (row.to_owned(), diff.parse().unwrap());
            changes.entry(time.parse().unwrap()).or_default().push(change);
        }
        let count = changes.len();
        let just_before: Vec<_> = changes.keys().map(|time| time - 1).collect();
        for &time in just_before.iter().chain(times).filter(|&&it| from <= it && it < self.now()) {
            changes.entry(time).or_default();
        }
        let mut counts = BTreeMap::<String, i64>::new();
        for (time, changes) in changes {
            changes.into_iter().for_each(|(row, diff)| *counts.entry(row).or_default() += diff);
            let copies =
                |(row, &count): (&String, &i64)| vec![row.clone(); count.try_into().unwrap()];
            let rows: Vec<_> = counts.iter().flat_map(copies).collect();
            assert_eq!(rows, self.expected(query, time).await, "{query}\nat {time}");
        }
        count
    }
}
