//! A real PostgreSQL, started as the benchmarks start theirs.

#[path = "../../../bench/src/harness/postgres.rs"]
mod cluster;

use std::path::PathBuf;
use std::process::Command;

use self::cluster::Cluster;
use super::{Connection, eventually};

pub(crate) struct Postgres(Cluster);

impl Postgres {
    pub(crate) fn start() -> Self {
        Self::start_with(&[])
    }

    /// Each of `settings` is `name=value`.
    pub(crate) fn start_with(settings: &[&str]) -> Self {
        Self(Cluster::start(settings).unwrap())
    }

    pub(crate) fn url(&self) -> String {
        self.0.url()
    }

    pub(crate) async fn connect(&self) -> Connection {
        Connection::open(&self.0.url()).await
    }

    pub(crate) async fn folder(&self) -> PathBuf {
        self.connect().await.rows("SHOW data_directory").await.concat().into()
    }

    /// Signals some of its processes. One may have ended meanwhile.
    pub(crate) fn signal(&self, signal: &str, ids: &[String]) {
        let script = format!("kill -{signal} {}", ids.join(" "));
        Command::new("sh").args(["-c", &script]).output().unwrap();
    }

    /// Sends SIGKILL to all its processes.
    pub(crate) async fn kill(&self) {
        let lock = self.folder().await.join("postmaster.pid");
        let mut ids = self.connect().await.rows("SELECT pid FROM pg_stat_activity").await;
        let postmaster = std::fs::read_to_string(&lock).unwrap().lines().next().map(str::to_owned);
        ids.insert(0, postmaster.unwrap());
        self.signal("KILL", &ids);
        // The id may be a zombie's for a while, or become another process's.
        std::fs::remove_file(lock).unwrap();
    }

    /// Stops it cleanly, unless it has been killed, and starts it with the settings and the port that it had.
    pub(crate) async fn restart(&self) {
        let start = async || self.0.call("pg_ctl", &["-w", "-l", "log", "restart"]).is_ok();
        eventually("PostgreSQL's restart", start).await;
    }
}
