//! One view through its tables' whole stream, for comparing two kinds of server.

use std::num::NonZeroUsize;

use anyhow::{Context, Result, ensure};
use tokio_postgres::Client;

use super::suite::{Keys, Query, Suite, Table};
use super::writes::Writer;
use super::{answer, changes, view};
use crate::cluster::Gauge;
use crate::harness::report::Figures;
use crate::harness::wire;

pub(crate) struct WholeStream {
    query: Query,
    tables: Vec<Table>,
    batch: NonZeroUsize,
}

impl WholeStream {
    pub(crate) fn new(
        suite: &Suite,
        number: usize,
        scale: f64,
        batch: NonZeroUsize,
    ) -> Result<Self> {
        let query = (suite.queries)(scale).into_iter().find(|query| query.number == number);
        let query = query.context("there is no such query")?;
        let tables = (suite.tables)(scale).into_iter().filter(|table| query.reads(table)).collect();
        Ok(Self { query, tables, batch })
    }

    /// The view is made on half the stream, and the other half is timed.
    pub(crate) async fn run(&self, client: &Client) -> Result<Figures> {
        let tables: Vec<_> = self.tables.iter().collect();
        for table in &tables {
            wire::run(client, &table.schema.create(Keys::Declared)).await?;
        }
        let (events, mut writer) = (changes::stream(&tables), Writer::new(client));
        let (first, second) = events.split_at(events.len() / 2);
        writer.prepare(&changes::by_table(&tables, first)).await?.send(client).await?;
        view::create(client, &self.query).await?;
        let mut commits = Vec::new();
        for events in second.chunks(self.batch.get()) {
            commits.push(writer.prepare(&changes::by_table(&tables, events)).await?);
        }
        let gauge = Gauge::start()?;
        for commit in &commits {
            commit.send(client).await?;
        }
        view::wait(client).await?;
        let figures = gauge.stop(second.len())?;
        let answers = [view::rows(client).await?, answer::read(client, &self.query.sql).await?];
        let [kept, computed] =
            answers.each_ref().map(|rows| rows.lines().collect::<std::collections::BTreeSet<_>>());
        ensure!(
            kept == computed && !kept.is_empty(),
            "WRONG ANSWER: the view differs from its query"
        );
        Ok(figures)
    }
}
