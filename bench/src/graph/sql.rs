//! The graph queries as materialized views, driven over the wire.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::time::timeout_at;
use tokio_postgres::{Client, Statement};

use super::generate::{Update, Writes};
use super::model::{Digest, Edge};
use super::schema::Schema;
use super::script::{Offer, Outcome, Script, Timings};
use crate::harness::feed::{Change, Feed, WallTime};
use crate::harness::latency::{OpenLoop, Schedule};
use crate::harness::progress::Progress;
use crate::harness::report::{Figures, Unit};
use crate::harness::server::Server;
use crate::harness::wire::{self, CopyData};

/// The figure for the time that `CREATE MATERIALIZED VIEW` took.
pub(crate) const CREATE_VIEW: &str = "create view";

/// The most that the server allows. A long path needs a round for each node.
const RECURSION_LIMIT: &str = "SET recursion_limit = 10000000";

/// Loads the graph into an empty server, and follows the script. No step starts after the time limit.
pub(crate) async fn run(
    server: &Server,
    schema: Schema<'_>,
    edges: &[Edge],
    script: &Script,
    progress: &Progress,
) -> Result<Outcome> {
    let client = server.connect().await?;
    let mut figures = Figures::default();
    let mut timings = Timings::default();
    let deadline = Instant::now() + script.time_limit;

    progress.detail("loading");
    wire::run(&client, RECURSION_LIMIT).await?;
    let Ok(times) = timeout_at(deadline.into(), load(&client, schema, edges)).await else {
        return Ok(Outcome::default());
    };
    for (name, time) in times? {
        figures.add(name, Unit::Seconds, time.as_secs_f64());
        timings.load += time;
    }
    timings.peak_after_load = server.resident()?.peak;
    let loaded = read(&client, schema).await?;

    let mut writer = Writer {
        update: wire::prepare(&client, &schema.update()).await?,
        batches: None,
        feed: Feed::open(server, schema.view()).await?,
        client: &client,
        schema,
        followed: loaded,
        steps: 0,
    };
    let in_time = || Instant::now() < deadline;
    progress.detail("single updates");
    for update in script.singles.iter().take_while(|_| in_time()) {
        timings.singles.record(writer.single(update).await?);
    }
    progress.detail("batches");
    for batch in script.batches.iter().take_while(|_| in_time()) {
        timings.batches.push(writer.batch(batch).await?);
    }
    timings.peak = server.resident()?.peak;
    for offer in script.offers.iter().take_while(|_| in_time()) {
        progress.detail(format!("open loop at {}/s", offer.per_second));
        timings.offers.push(writer.open_loop(offer).await?);
    }
    timings.peak_after_offers = server.resident()?.peak;
    timings.add_to(&mut figures, script);

    progress.detail("checking");
    let (followed, updated) = (writer.followed, read(&client, schema).await?);
    ensure!(
        followed == updated,
        "WRONG ANSWER: the snapshot and the subscribed changes add up to {followed:?}, but the view is {updated:?}"
    );
    Ok(Outcome { figures, answers: vec![(0, loaded), (writer.steps, updated)] })
}

/// Creates the tables, the view and its index, and returns the time of each step.
pub(crate) async fn load(
    client: &Client,
    schema: Schema<'_>,
    edges: &[Edge],
) -> Result<[(&'static str, Duration); 3]> {
    wire::run(client, &schema.setup()).await?;
    let mut copy = schema.copy_data(edges.iter().copied()).send(client, "edges").await?;
    if let Some(roots) = schema.query.roots() {
        let roots = CopyData::of_integers(roots.iter().map(|&root| [schema.ids.id(root)]));
        copy += roots.send(client, "roots").await?;
    }
    let (view, definition) = (schema.view(), schema.definition());
    let create =
        wire::run(client, &format!("CREATE MATERIALIZED VIEW {view} AS {definition}")).await?;
    let index = wire::run(client, &format!("CREATE INDEX ON {view} (node)")).await?;
    Ok([("copy", copy), (CREATE_VIEW, create), ("create index", index)])
}

pub(crate) async fn read(client: &Client, schema: Schema<'_>) -> Result<Digest> {
    let mut digest = Digest::default();
    let sql = format!("SELECT * FROM {}", schema.view());
    wire::for_each_row(client, &sql, |row| schema.count(&mut digest, row, 0, 1)).await?;
    Ok(digest)
}

/// Commits batches of one size.
pub(crate) struct Batches<'a> {
    client: &'a Client,
    schema: Schema<'a>,
    /// Removes a batch's edges, unless the graph only grows.
    delete: Option<Statement>,
}

impl<'a> Batches<'a> {
    pub(crate) async fn new(client: &'a Client, schema: Schema<'a>, size: usize) -> Result<Self> {
        let pairs: Vec<_> =
            (1..=size).map(|pair| format!("(${}, ${})", 2 * pair - 1, 2 * pair)).collect();
        let delete = format!("DELETE FROM edges WHERE (src, dst) IN ({})", pairs.join(", "));
        let delete = match schema.options.writes() {
            Writes::Replace => Some(wire::prepare(client, &delete).await?),
            Writes::Append => None,
        };
        Ok(Self { client, schema, delete })
    }

    /// The statements' data is made before the future is first polled.
    pub(crate) fn commit(&self, batch: &[Update]) -> impl Future<Output = Result<()>> {
        let removed = batch.iter().filter_map(|update| update.removed);
        let removed: Vec<i64> = removed.flat_map(|edge| self.schema.ids.pair(edge)).collect();
        let added = self.schema.copy_data(batch.iter().map(|update| update.added));
        async move {
            let Some(delete) = &self.delete else {
                return added.send(self.client, "edges").await.map(drop);
            };
            wire::run(self.client, "BEGIN").await?;
            wire::write(self.client, delete, &removed, batch.len()).await?;
            added.send(self.client, "edges").await?;
            wire::run(self.client, "COMMIT").await.map(drop)
        }
    }
}

/// Commits updates, and times each until the subscriber has its progress row.
struct Writer<'a> {
    client: &'a Client,
    schema: Schema<'a>,
    update: Statement,
    batches: Option<Batches<'a>>,
    feed: Feed,
    /// The view, as the subscriber has it.
    followed: Digest,
    steps: usize,
}

impl Writer<'_> {
    async fn single(&mut self, update: &Update) -> Result<Duration> {
        let parameters = self.schema.parameters(update);
        let write = wire::write(self.client, &self.update, &parameters, 1);
        let latency = self.feed.latency_of(write).await?;
        self.end_step()?;
        Ok(latency)
    }

    async fn batch(&mut self, batch: &[Update]) -> Result<Duration> {
        let batches = match &self.batches {
            Some(batches) => batches,
            None => self.batches.insert(Batches::new(self.client, self.schema, batch.len()).await?),
        };
        let transaction = batches.commit(batch);
        let latency = self.feed.latency_of(transaction).await?;
        self.end_step()?;
        Ok(latency)
    }

    async fn open_loop(&mut self, offer: &Offer) -> Result<OpenLoop> {
        let count = offer.updates.len();
        let writes: Vec<_> =
            offer.updates.iter().map(|update| self.schema.parameters(update)).collect();
        let sent = WallTime::now();
        let schedule = Schedule { start: Instant::now(), per_second: offer.per_second };
        let mut ticks = schedule.ticks(count);
        // A request leaves when its future is first polled, and `buffered` does that in order.
        stream::poll_fn(|context| ticks.poll_recv(context))
            .map(|index| wire::write(self.client, &self.update, &writes[index], 1))
            .buffered(count)
            .try_collect::<()>()
            .await?;
        let arrivals = self.feed.arrivals(count, sent).await?;
        self.end_step()?;
        Ok(schedule.outcome(&arrivals))
    }

    fn end_step(&mut self) -> Result<()> {
        self.steps += 1;
        self.feed.take_changes().iter().try_for_each(|change| {
            self.schema.count(
                &mut self.followed,
                change.row(),
                Change::FIRST_COLUMN,
                change.diff()?,
            )
        })
    }
}
