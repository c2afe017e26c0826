//! Components by the plan that a cluster runs, for comparing two kinds of server.

use std::num::NonZeroUsize;

use anyhow::Result;
use tokio_postgres::Client;

use super::answers::Answers;
use super::generate::{Churn, Shape, Writes};
use super::model::{Edge, Ids, Query};
use super::schema::{Schema, SchemaOptions};
use super::script::{Outcome, Script};
use super::sql;
use crate::cluster::Gauge;
use crate::harness::report::{Figures, Unit};
use crate::harness::wire;

const BATCH: usize = 1000;

pub(crate) struct Partitioned {
    edges: Vec<Edge>,
    script: Script,
}

impl Partitioned {
    pub(crate) fn new(nodes: u32, batches: NonZeroUsize) -> Result<Self> {
        let mut churn = Churn::generate(Shape::Uniform, nodes, 2 * nodes as usize, 1)?;
        let edges = churn.edges().to_vec();
        let batches = (0..batches.get()).map(|_| churn.batch(Writes::Replace, BATCH));
        Ok(Self {
            edges,
            script: Script { batches: batches.collect::<Result<_>>()?, ..Script::default() },
        })
    }

    pub(crate) async fn run(&self, client: &Client) -> Result<Figures> {
        let options = SchemaOptions::by_rounds();
        let schema = Schema { query: &Query::Components, ids: &Ids::Same, options: &options };
        let load: std::time::Duration =
            sql::load(client, schema, &self.edges).await?.iter().map(|it| it.1).sum();
        let (batches, wait) =
            (sql::Batches::new(client, schema, BATCH).await?, "SELECT FROM components LIMIT 1");
        let gauge = Gauge::start()?;
        for batch in &self.script.batches {
            batches.commit(batch).await?;
            wire::run(client, wait).await?;
        }
        let mut figures = gauge.stop(BATCH * self.script.batches.len())?;
        figures.add("load", Unit::Seconds, load.as_secs_f64());
        let answers = vec![(self.script.batches.len(), sql::read(client, schema).await?)];
        Answers::new(schema.query, &self.edges, &self.script)
            .check("SQL", &Outcome { answers, ..Outcome::default() })?;
        Ok(figures)
    }
}
