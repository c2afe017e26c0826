//! Creating each view over loaded tables, beside peers that run its query once.

use std::collections::hash_map::{Entry, HashMap};
use std::num::NonZeroUsize;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio_postgres::Client;

use super::answer::Answer;
use super::peer::Peer;
use super::results::Measure;
use super::suite::{Keys, Query, Table};
use super::{Trial, median, view, writes};
use crate::harness::server::Server;
use crate::harness::wire;

const TABLES: &str = "all tables";

pub(super) async fn run(trial: &Trial<'_>) -> Result<()> {
    let answers = time_peers(trial).await?;
    for &workers in &trial.options.workers {
        let server = trial.options.server.start(workers).await?;
        let client = server.connect().await?;
        let creator = Creator { trial, server: &server, client: &client, workers };
        let empty = creator.resident().await?;
        for table in trial.tables_of(&trial.queries) {
            trial.progress.detail(format!("loading {}", table.schema.name));
            wire::run(&client, &table.schema.create(Keys::Declared)).await?;
            writes::copy(&client, table, &table.all()).await?;
        }
        trial.record(workers, Measure::Tables, TABLES, creator.resident().await? - empty);
        for query in &trial.queries {
            trial.progress.detail(query.name());
            let answer = answers.get(&query.number);
            creator.measure(query, answer).await.with_context(|| query.name())?;
        }
        server.stop();
    }
    Ok(())
}

/// Returns the answer to each query that any of them could run.
async fn time_peers(trial: &Trial<'_>) -> Result<HashMap<usize, Answer>> {
    let mut answers = HashMap::new();
    for kind in trial.peers() {
        let (mut peer, size) = Peer::load(kind, trial, Table::all).await?;
        for &workers in &trial.options.workers {
            if let Some(size) = size {
                trial.record(workers, Measure::PostgresTables, TABLES, size);
            }
            for query in &trial.queries {
                trial.progress.detail(format!("{} on {}", query.name(), kind.name()));
                let Some(seconds) = peer.time(query, workers, trial.options.runs).await? else {
                    trial.note(
                        format!("{} could not run these, or not in time", kind.name()),
                        query,
                    );
                    continue;
                };
                trial.record(workers, Measure::Recompute(kind), &query.name(), seconds);
                if let Entry::Vacant(entry) = answers.entry(query.number) {
                    entry.insert(peer.answer().await?);
                }
            }
        }
    }
    Ok(answers)
}

struct Creator<'a> {
    trial: &'a Trial<'a>,
    server: &'a Server,
    client: &'a Client,
    workers: NonZeroUsize,
}

impl Creator<'_> {
    async fn measure(&self, query: &Query, answer: Option<&Answer>) -> Result<()> {
        let (trial, client, name) = (self.trial, self.client, query.name());
        let mut times = vec![view::create(client, query).await?];
        trial.record(self.workers, Measure::Memory, &name, view::megabytes(client).await?);
        trial.check(client, query, answer).await?;
        view::remove(client).await?;
        for _ in 1..trial.options.runs.get() {
            times.push(view::create(client, query).await?);
            view::remove(client).await?;
        }
        trial.record(self.workers, Measure::Create, &name, median(times));
        Ok(())
    }

    /// The server's size, once it has given back what it has freed.
    async fn resident(&self) -> Result<f64> {
        tokio::time::sleep(Duration::from_millis(self.trial.options.silence_ms)).await;
        Ok(self.server.resident()?.now)
    }
}
