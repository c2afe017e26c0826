//! The graph queries as materialized views, driven over the wire.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio_postgres::{Client, Row, Statement};

use super::generate::Update;
use super::model::{Digest, Graph, Ids, Query, REACHED};
use super::script::{Offer, Outcome, Script, Timings};
use crate::harness::feed::{Change, Feed, WallTime};
use crate::harness::latency::{OpenLoop, Schedule};
use crate::harness::progress::Progress;
use crate::harness::report::{Figures, Unit};
use crate::harness::server::Server;
use crate::harness::wire::{self, CopyData};

/// The figure for the time that `CREATE MATERIALIZED VIEW` took.
pub(crate) const CREATE_VIEW: &str = "create view";

/// Takes the parameters that [`parameters`] gives.
pub(crate) const MOVE_EDGE: &str =
    "UPDATE edges SET src = $1, dst = $2 WHERE src = $3 AND dst = $4";

const COMPONENTS: &str = "\
WITH MUTUALLY RECURSIVE
  links (src bigint, dst bigint) AS (SELECT src, dst FROM edges UNION ALL SELECT dst, src FROM edges),
  label (node bigint, component bigint) AS (
    SELECT node, min(component) FROM (
      SELECT src AS node, src AS component FROM links
      UNION ALL
      SELECT links.dst, label.component FROM label JOIN links ON links.src = label.node
    ) candidates GROUP BY node)
SELECT node, component FROM label";

const REACHABLE: &str = "\
WITH RECURSIVE reached (node) AS (
  SELECT node FROM roots
  UNION
  SELECT edges.dst FROM reached JOIN edges ON edges.src = reached.node)
SELECT node FROM reached";

/// Loads the graph into an empty server, and follows the script.
pub(crate) async fn run(
    server: &Server,
    query: &Query,
    graph: &Graph,
    script: &Script,
    progress: &Progress,
) -> Result<Outcome> {
    let client = server.connect().await?;
    let view = View { query, ids: &graph.ids };
    let mut figures = Figures::default();
    let mut timings = Timings::default();

    progress.detail("loading");
    for (name, time) in load(&client, query, graph).await? {
        figures.add(name, Unit::Seconds, time.as_secs_f64());
        timings.load += time;
    }
    timings.peak_after_load = server.resident()?.peak;
    let loaded = view.read(&client).await?;

    let mut writer = Writer {
        move_edge: wire::prepare(&client, MOVE_EDGE).await?,
        feed: Feed::open(server, view_name(query)).await?,
        client: &client,
        ids: &graph.ids,
    };
    progress.detail("single updates");
    for update in &script.singles {
        timings.singles.record(writer.single(update).await?);
    }
    progress.detail("batches");
    timings.batches = writer.batches(&script.batches).await?;
    timings.peak = server.resident()?.peak;
    for offer in &script.offers {
        progress.detail(format!("open loop at {}/s", offer.per_second));
        timings.offers.push(writer.open_loop(offer).await?);
    }
    timings.peak_after_offers = server.resident()?.peak;
    timings.add_to(&mut figures, script);

    progress.detail("checking");
    let updated = view.read(&client).await?;
    let mut followed = loaded;
    for change in writer.feed.take_changes() {
        view.count(&mut followed, change.row(), Change::FIRST_COLUMN, change.diff()?)?;
    }
    ensure!(
        followed == updated,
        "WRONG ANSWER: the snapshot and the subscribed changes add up to {followed:?}, but the view is {updated:?}"
    );
    Ok(Outcome { figures, loaded, updated: Some(updated) })
}

/// Creates the tables, the view and its index, and returns the time of each step.
pub(crate) async fn load(
    client: &Client,
    query: &Query,
    graph: &Graph,
) -> Result<[(&'static str, Duration); 3]> {
    wire::run(client, "CREATE TABLE edges (src bigint, dst bigint, PRIMARY KEY (src, dst))")
        .await?;
    let edges = CopyData::of_integers(graph.edges.iter().map(|&edge| graph.ids.pair(edge)));
    let mut copy = edges.send(client, "edges").await?;
    let definition = match query {
        Query::Components => COMPONENTS,
        Query::Reach { roots } => {
            wire::run(client, "CREATE TABLE roots (node bigint PRIMARY KEY)").await?;
            let roots = CopyData::of_integers(roots.iter().map(|&root| [graph.ids.id(root)]));
            copy += roots.send(client, "roots").await?;
            REACHABLE
        }
    };
    let view = view_name(query);
    let create =
        wire::run(client, &format!("CREATE MATERIALIZED VIEW {view} AS {definition}")).await?;
    let index = wire::run(client, &format!("CREATE INDEX ON {view} (node)")).await?;
    Ok([("copy", copy), (CREATE_VIEW, create), ("create index", index)])
}

pub(crate) fn parameters(update: &Update, ids: &Ids) -> Vec<i64> {
    [ids.pair(update.added), ids.pair(update.removed)].concat()
}

fn view_name(query: &Query) -> &'static str {
    match query {
        Query::Components => "components",
        Query::Reach { .. } => "reachable",
    }
}

/// Turns the view's rows into the baselines' terms.
struct View<'a> {
    query: &'a Query,
    ids: &'a Ids,
}

impl View<'_> {
    async fn read(&self, client: &Client) -> Result<Digest> {
        let mut digest = Digest::default();
        let sql = format!("SELECT * FROM {}", view_name(self.query));
        wire::for_each_row(client, &sql, |row| self.count(&mut digest, row, 0, 1)).await?;
        Ok(digest)
    }

    fn count(&self, digest: &mut Digest, row: &Row, first_column: usize, diff: i64) -> Result<()> {
        let node = self.ids.node(row.try_get(first_column)?)?;
        let label = match self.query {
            Query::Components => self.ids.node(row.try_get(first_column + 1)?)?,
            Query::Reach { .. } => REACHED,
        };
        digest.update(node, label, diff);
        Ok(())
    }
}

/// Commits updates, and times each until the subscriber has its progress row.
struct Writer<'a> {
    client: &'a Client,
    ids: &'a Ids,
    move_edge: Statement,
    feed: Feed,
}

impl Writer<'_> {
    async fn single(&mut self, update: &Update) -> Result<Duration> {
        let parameters = parameters(update, self.ids);
        self.feed.latency_of(wire::write(self.client, &self.move_edge, &parameters, 1)).await
    }

    async fn batches(&mut self, batches: &[Vec<Update>]) -> Result<Duration> {
        let mut total = Duration::ZERO;
        let Some(size) = batches.first().map(Vec::len) else {
            return Ok(total);
        };
        let pairs: Vec<_> =
            (1..=size).map(|pair| format!("(${}, ${})", 2 * pair - 1, 2 * pair)).collect();
        let delete = format!("DELETE FROM edges WHERE (src, dst) IN ({})", pairs.join(", "));
        let delete = wire::prepare(self.client, &delete).await?;
        for batch in batches {
            let removed: Vec<i64> =
                batch.iter().flat_map(|update| self.ids.pair(update.removed)).collect();
            let added =
                CopyData::of_integers(batch.iter().map(|update| self.ids.pair(update.added)));
            let transaction = async {
                wire::run(self.client, "BEGIN").await?;
                wire::write(self.client, &delete, &removed, size).await?;
                added.send(self.client, "edges").await?;
                wire::run(self.client, "COMMIT").await.map(drop)
            };
            total += self.feed.latency_of(transaction).await?;
        }
        Ok(total)
    }

    async fn open_loop(&mut self, offer: &Offer) -> Result<OpenLoop> {
        let count = offer.updates.len();
        let writes: Vec<_> =
            offer.updates.iter().map(|update| parameters(update, self.ids)).collect();
        let sent = WallTime::now();
        let schedule = Schedule { start: Instant::now(), per_second: offer.per_second };
        let mut ticks = schedule.ticks(count);
        // A request leaves when its future is first polled, and `buffered` does that in order.
        stream::poll_fn(|context| ticks.poll_recv(context))
            .map(|index| wire::write(self.client, &self.move_edge, &writes[index], 1))
            .buffered(count)
            .try_collect::<()>()
            .await?;
        Ok(schedule.outcome(&self.feed.arrivals(count, sent).await?))
    }
}
