//! A PostgreSQL that is set up for analytical queries on data in memory.

use std::num::NonZeroUsize;
use std::time::Duration;

use anyhow::Result;
use tokio_postgres::Client;
use tokio_postgres::error::SqlState;

use super::answer::{self, Answer};
use super::suite::{Keys, Table};
use super::writes;
use crate::harness::postgres::Cluster;
use crate::harness::wire;

const SETTINGS: [&str; 9] = [
    "shared_buffers=2GB",
    "effective_cache_size=8GB",
    "work_mem=256MB",
    "maintenance_work_mem=1GB",
    "random_page_cost=1.1",
    "autovacuum=off",
    "wal_level=minimal",
    "max_wal_senders=0",
    "max_wal_size=16GB",
];

pub(super) struct Postgres {
    client: Client,
    time_limit: Duration,
    _cluster: Cluster,
}

impl Postgres {
    pub(super) async fn start(time_limit: Duration) -> Result<Self> {
        let cluster = Cluster::start(&SETTINGS)?;
        Ok(Self { client: wire::connect(&cluster.url()).await?, time_limit, _cluster: cluster })
    }

    /// The table gets its key, and those of `indexes` that are on it. Returns the megabytes of its
    /// heap and its key's index.
    pub(super) async fn load(&self, table: &Table, rows: &[u32], indexes: &[&str]) -> Result<f64> {
        let (client, schema, name) = (&self.client, table.schema, table.schema.name);
        wire::run(client, &format!("BEGIN; {}", schema.create(Keys::Omitted))).await?;
        writes::copy(client, table, rows).await?;
        if !schema.key.is_empty() {
            let key = schema.key_names();
            wire::run(client, &format!("ALTER TABLE {name} ADD PRIMARY KEY ({key})")).await?;
        }
        let size = format!("SELECT pg_total_relation_size('{name}')");
        let bytes: i64 = client.query_one(&size, &[]).await?.try_get(0)?;
        for index in indexes.iter().filter(|index| index.split(' ').next() == Some(name)) {
            wire::run(client, &format!("CREATE INDEX ON {index}")).await?;
        }
        wire::run(client, "COMMIT").await?;
        wire::run(client, &format!("VACUUM ANALYZE {name}")).await?;
        Ok(bytes as f64 / 1e6)
    }

    pub(super) async fn set_processes(&self, processes: NonZeroUsize) -> Result<()> {
        // The leader works too.
        let sql = format!("SET max_parallel_workers_per_gather = {}", processes.get() - 1);
        wire::run(&self.client, &sql).await.map(drop)
    }

    /// Keeps the query's rows, and returns the seconds that this took, unless time ran out.
    pub(super) async fn compute(&self, query: &str) -> Result<Option<f64>> {
        let limit = self.time_limit.as_millis();
        let prepare = format!("DROP TABLE IF EXISTS answer; SET statement_timeout = {limit}");
        wire::run(&self.client, &prepare).await?;
        let time =
            wire::run(&self.client, &format!("CREATE UNLOGGED TABLE answer AS {query}")).await;
        wire::run(&self.client, "RESET statement_timeout").await?;
        let state =
            |error: &anyhow::Error| error.downcast_ref::<tokio_postgres::Error>()?.code().cloned();
        match time {
            Err(error) if state(&error) == Some(SqlState::QUERY_CANCELED) => Ok(None),
            time => Ok(Some(time?.as_secs_f64())),
        }
    }

    /// The rows that were last computed.
    pub(super) async fn answer(&self) -> Result<Answer> {
        let text = answer::read(&self.client, "SELECT * FROM answer").await?;
        Ok(Answer::new("PostgreSQL", &text, Vec::new()))
    }
}
