//! A real PostgreSQL, started as the benchmarks start theirs.

#[path = "../../../bench/src/harness/postgres.rs"]
mod cluster;

use self::cluster::Cluster;
use super::Connection;

pub(crate) struct Postgres(Cluster);

impl Postgres {
    pub(crate) fn start() -> Self {
        Self(Cluster::start(&[]).unwrap())
    }

    pub(crate) fn url(&self) -> String {
        self.0.url()
    }

    pub(crate) async fn connect(&self) -> Connection {
        Connection::open(&self.0.url()).await
    }
}
