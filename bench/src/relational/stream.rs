//! Changes sent over the wire under each view: in batches for throughput, and singly for latency.
//!
//! The tables are loaded once, as the stream leaves them. Each run takes the end of the stream back,
//! creates the view, and sends that end again. So every run finishes with the same rows.

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::time::Instant;

use anyhow::{Context, Result};
use tokio_postgres::Client;

use super::answer::Answer;
use super::changes::{self, Change, Event};
use super::peer::Peer;
use super::results::Measure;
use super::suite::{Keys, Query, Table};
use super::writes::{self, Commit, Writer};
use super::{Part, Trial, median, view};
use crate::harness::feed::Feed;
use crate::harness::latency::Latencies;
use crate::harness::server::Server;
use crate::harness::wire;

pub(super) async fn run(trial: &Trial<'_>) -> Result<()> {
    let answers = answers(trial).await?;
    for &workers in &trial.options.workers {
        trial.progress.detail("loading");
        let server = trial.options.server.start(workers).await?;
        let client = server.connect().await?;
        for table in trial.tables_of(&trial.queries) {
            wire::run(&client, &table.schema.create(Keys::Declared)).await?;
            writes::copy(&client, table, &changes::survivors(table)).await?;
        }
        for query in &trial.queries {
            trial.progress.detail(query.name());
            let (tables, answer) = (trial.tables_of([query]), answers.get(&query.number));
            let events = changes::stream(&tables);
            let streamer =
                Streamer { trial, client: &client, query, answer, tables, events, workers };
            streamer.run(&server).await.with_context(|| query.name())?;
        }
        server.stop();
    }
    Ok(())
}

/// Each query's answer over the rows that survive, from the first peer that gives one.
async fn answers(trial: &Trial<'_>) -> Result<HashMap<usize, Answer>> {
    let (mut answers, cores) = (HashMap::new(), std::thread::available_parallelism()?);
    for kind in trial.peers() {
        let missing: Vec<_> =
            trial.queries.iter().filter(|query| !answers.contains_key(&query.number)).collect();
        if missing.is_empty() {
            break;
        }
        let (mut peer, _) = Peer::load(kind, trial, changes::survivors).await?;
        for query in missing {
            if peer.compute(query, cores).await?.is_some() {
                answers.insert(query.number, peer.answer().await?);
            }
        }
    }
    Ok(answers)
}

struct Streamer<'a> {
    trial: &'a Trial<'a>,
    client: &'a Client,
    query: &'a Query,
    answer: Option<&'a Answer>,
    tables: Vec<&'a Table>,
    events: Vec<Event>,
    workers: NonZeroUsize,
}

impl Streamer<'_> {
    async fn run(&self, server: &Server) -> Result<()> {
        let options = self.trial.options;
        let record =
            |measure, value| self.trial.record(self.workers, measure, &self.query.name(), value);
        for batch in options.batch.iter().filter(|_| options.has(Part::Stream)) {
            let mut rates = Vec::new();
            for _ in 0..options.runs.get() {
                let rate = self.throughput(batch.get()).await;
                rates.push(rate.with_context(|| format!("in batches of {batch}"))?);
            }
            record(Measure::WireRate(batch.get()), median(rates));
        }
        if options.has(Part::Latency) {
            let mut runs = Vec::new();
            for _ in 0..options.runs.get() {
                runs.push(self.latencies(server).await.context("in single rows")?);
            }
            for (measure, quantile) in [(Measure::LatencyP50, 0.5), (Measure::LatencyP99, 0.99)] {
                record(
                    measure,
                    median(runs.iter().filter_map(|it| it.quantile_ms(quantile)).collect()),
                );
            }
        }
        Ok(())
    }

    async fn throughput(&self, batch: usize) -> Result<f64> {
        let events = self.rewind(self.trial.options.stream_rows).await?;
        let commits = self.commits(events, batch).await?;
        let start = Instant::now();
        for commit in &commits {
            commit.send(self.client).await?;
        }
        view::wait(self.client).await?;
        let rate = events.len() as f64 / start.elapsed().as_secs_f64();
        self.finish().await.map(|()| rate)
    }

    async fn latencies(&self, server: &Server) -> Result<Latencies> {
        let events = self.rewind(self.trial.options.changes).await?;
        let commits = self.commits(events, 1).await?;
        let (mut feed, mut latencies) =
            (Feed::open(server, view::NAME).await?, Latencies::default());
        for commit in &commits {
            latencies.record(feed.latency_of(commit.send(self.client)).await?);
            feed.take_changes();
        }
        self.finish().await.map(|()| latencies)
    }

    /// Takes back the last `most` events, creates the view, and returns them. The first fifth of the
    /// stream always stays, so that the planner has statistics.
    async fn rewind(&self, most: NonZeroUsize) -> Result<&[Event]> {
        let kept = self.events.len().saturating_sub(most.get()).max(self.events.len() / 5);
        let (start, end) = self.events.split_at(kept);
        let mut writer = Writer::new(self.client);
        let [starts, ends] = [start, end].map(|events| changes::by_table(&self.tables, events));
        for (start, Change { table, inserted, deleted }) in starts.into_iter().zip(ends) {
            if table.schema.key.is_empty() {
                // With no key to delete by, the stream has only inserts.
                wire::run(self.client, &format!("TRUNCATE {}", table.schema.name)).await?;
                writes::copy(self.client, table, &start.inserted).await?;
            } else {
                let inverse = Change { table, inserted: deleted, deleted: inserted };
                writer.prepare(&[inverse]).await?.send(self.client).await?;
            }
        }
        view::create(self.client, self.query).await?;
        Ok(end)
    }

    async fn commits(&self, events: &[Event], batch: usize) -> Result<Vec<Commit>> {
        let (mut writer, mut commits) = (Writer::new(self.client), Vec::new());
        for events in events.chunks(batch) {
            commits.push(writer.prepare(&changes::by_table(&self.tables, events)).await?);
        }
        Ok(commits)
    }

    async fn finish(&self) -> Result<()> {
        self.trial.check(self.client, self.query, self.answer).await?;
        view::remove(self.client).await
    }
}
