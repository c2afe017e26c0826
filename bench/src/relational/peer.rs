//! The databases that recompute a query, for its time and for its rows.

use std::num::NonZeroUsize;
use std::time::Duration;

use anyhow::Result;

use super::answer::Answer;
use super::duckdb::DuckDb;
use super::postgres::Postgres;
use super::suite::{Dialect, Query, Table};
use super::{Trial, median};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub(crate) enum PeerKind {
    Duckdb,
    Postgres,
}

impl PeerKind {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Duckdb => "DuckDB",
            Self::Postgres => "PostgreSQL",
        }
    }
}

pub(super) enum Peer {
    DuckDb(DuckDb),
    Postgres(Postgres),
}

impl Peer {
    /// Starts it with the chosen rows of each table. Also returns their megabytes, if it tells them.
    pub(super) async fn load(
        kind: PeerKind,
        trial: &Trial<'_>,
        rows: fn(&Table) -> Vec<u32>,
    ) -> Result<(Self, Option<f64>)> {
        trial.progress.detail(format!("loading {}", kind.name()));
        let (mut total, options) = (None, trial.options);
        let mut peer = match kind {
            PeerKind::Duckdb => Self::DuckDb(DuckDb::start(&options.python)?),
            PeerKind::Postgres => {
                Self::Postgres(Postgres::start(Duration::from_secs(options.time_limit)).await?)
            }
        };
        for table in trial.tables_of(&trial.queries) {
            match &mut peer {
                Self::DuckDb(duckdb) => duckdb.load(table, &rows(table))?,
                Self::Postgres(postgres) => {
                    let indexes = trial.suite.postgres_indexes;
                    *total.get_or_insert(0.0) +=
                        postgres.load(table, &rows(table), indexes).await?;
                }
            }
        }
        Ok((peer, total))
    }

    /// The median seconds of `runs` runs that follow one to warm up, unless it cannot run the query
    /// or runs out of time.
    pub(super) async fn time(
        &mut self,
        query: &Query,
        cores: NonZeroUsize,
        runs: NonZeroUsize,
    ) -> Result<Option<f64>> {
        let mut times = Vec::new();
        for _ in 0..=runs.get() {
            let Some(seconds) = self.compute(query, cores).await? else { return Ok(None) };
            times.push(seconds);
        }
        Ok(Some(median(times.split_off(1))))
    }

    /// Runs the query once. If that gives a time, [`Self::answer`] has its rows.
    pub(super) async fn compute(
        &mut self,
        query: &Query,
        cores: NonZeroUsize,
    ) -> Result<Option<f64>> {
        match self {
            Self::DuckDb(_) if query.dialect == Dialect::Postgres => Ok(None),
            Self::DuckDb(duckdb) => {
                duckdb.set_threads(cores)?;
                duckdb.compute(&query.sql).map(Some)
            }
            Self::Postgres(postgres) => {
                postgres.set_processes(cores).await?;
                postgres.compute(&query.sql).await
            }
        }
    }

    pub(super) async fn answer(&mut self) -> Result<Answer> {
        match self {
            Self::DuckDb(duckdb) => duckdb.answer(),
            Self::Postgres(postgres) => postgres.answer().await,
        }
    }
}
