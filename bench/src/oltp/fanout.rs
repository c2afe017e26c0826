//! One table under many views: commits a second, and the delay until subscribers have a commit.
//!
//! No two views are the same, and every commit changes a row of each.

use std::cell::{Cell, RefCell};
use std::future::ready;
use std::num::{NonZeroU32, NonZeroUsize};
use std::time::Instant;

use anyhow::{Result, ensure};
use futures_util::future::try_join_all;
use tokio_postgres::{Client, Row};

use super::pace::{Prepared, add_quantiles, closed_loop};
use super::side_by_side;
use super::store::{Postgres, Store, Tidewell};
use crate::harness::feed::{Change, Feed, WallTime};
use crate::harness::latency::{Latencies, Schedule};
use crate::harness::report::{Figures, Table, Unit, counted};
use crate::harness::wire;

const KINDS: usize = 10;
const INSERT: &str = "INSERT INTO events VALUES ($1, $2, $3::bigint)";

#[derive(clap::Args)]
#[group(id = "fanout")]
pub(super) struct Options {
    /// Which of its figures to measure
    #[arg(long, value_delimiter = ',', default_value = "commits,delay")]
    fanout_parts: Vec<Part>,
    /// Views on the written table
    #[arg(long, value_delimiter = ',', default_value = "1,10,100,1000")]
    views: Vec<NonZeroUsize>,
    /// Subscribers, dealt to the views in turn
    #[arg(long, value_delimiter = ',', default_value = "1,50,500")]
    subscribers: Vec<NonZeroUsize>,
    /// Commits a second while the delay is measured
    #[arg(long, default_value = "100")]
    commit_rate: NonZeroU32,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Part {
    /// Commits a second, with no subscriber
    Commits,
    /// The delay from a commit to its subscribers
    Delay,
}

pub(super) async fn run(options: &super::Options) -> Result<Vec<Table>> {
    let mut tables = Vec::new();
    for views in options.fanout.views.iter().map(|views| views.get()) {
        let tidewell = Tidewell::start(options).await?;
        let events = Events::create(&tidewell, views).await?;
        if options.fanout.fanout_parts.contains(&Part::Commits) {
            tables.extend(commits(options, &tidewell, &events).await?);
        }
        if options.fanout.fanout_parts.contains(&Part::Delay) {
            tables.push(delays(options, &tidewell, &events).await?);
        }
        tidewell.stop();
    }
    Ok(tables)
}

async fn commits(
    options: &super::Options,
    tidewell: &Tidewell,
    ours: &Events,
) -> Result<Vec<Table>> {
    let postgres = Postgres::start(options).await?;
    let theirs = Events::create(&postgres, 0).await?;
    let mut tables = Vec::new();
    for clients in options.clients.iter().map(|clients| clients.get()) {
        let their_writers = Prepared::several(&postgres, INSERT, clients).await?;
        let our_writers = Prepared::several(tidewell, INSERT, clients).await?;
        let run = async || {
            let insert = async |writer: &Prepared| theirs.insert(writer).await.map(drop);
            let first = closed_loop(&their_writers, options.duration(), insert, ready(Ok(())));
            let insert = async |writer: &Prepared| ours.insert(writer).await.map(drop);
            // Work that the views have put off counts too.
            let catch_up = ours.check_view(ours.views - 1);
            let second = closed_loop(&our_writers, options.duration(), insert, catch_up);
            let figures = [first.await?, second.await?];
            theirs.check().await?;
            ours.check().await?;
            Ok(figures)
        };
        let title =
            format!("commits, {}, {}", counted(ours.views, "view"), counted(clients, "client"));
        tables.push(side_by_side(title, options.medians(run).await?));
    }
    Ok(tables)
}

async fn delays(options: &super::Options, tidewell: &Tidewell, events: &Events) -> Result<Table> {
    let writer = Prepared::open(tidewell, INSERT).await?;
    let mut table = Table::new(format!("to subscribers, {}", counted(events.views, "view")));
    let mut counts: Vec<_> = options.fanout.subscribers.iter().map(|count| count.get()).collect();
    counts.sort_unstable();
    let mut feeds = Vec::new();
    for subscribers in counts {
        for number in feeds.len()..subscribers {
            let view = format!("totals_{}", number % events.views);
            feeds.push(Feed::open(&tidewell.server, &view).await?);
        }
        let run = async || Ok([delay(options, events, &writer, &mut feeds).await?]);
        let [figures] = options.medians(run).await?;
        table = table.column(counted(subscribers, "subscriber"), figures);
    }
    events.check().await?;
    Ok(table)
}

async fn delay(
    options: &super::Options,
    events: &Events,
    writer: &Prepared,
    feeds: &mut [Feed],
) -> Result<Figures> {
    let per_second = options.fanout.commit_rate.get();
    let commits = per_second as usize * options.seconds.get() as usize;
    let (sent, schedule) = (WallTime::now(), Schedule { start: Instant::now(), per_second });
    let (mut ticks, mut steps, mut acknowledged) = (schedule.ticks(commits), vec![], vec![]);
    while ticks.recv().await.is_some() {
        steps.push(events.insert(writer).await?);
        acknowledged.push(Instant::now());
    }
    let arrivals = try_join_all(feeds.iter_mut().map(|feed| feed.arrivals(commits, sent))).await?;
    for (number, feed) in feeds.iter_mut().enumerate() {
        check_changes(&feed.take_changes(), &steps, number % events.views)?;
    }

    let (mut figures, mut delays) = (Figures::default(), Latencies::default());
    for (index, arrived) in arrivals.iter().flat_map(|times| times.iter().enumerate()) {
        delays.record(arrived.saturating_duration_since(schedule.due(index)));
    }
    add_quantiles(&mut figures, "delay", &delays);
    let writes = schedule.outcome(&acknowledged);
    figures.add("commit p50", Unit::Milliseconds, writes.latencies.quantile_ms(0.5));
    figures.add("commits offered", Unit::PerSecond, f64::from(writes.offered));
    figures.add("commits achieved", Unit::PerSecond, writes.achieved);
    Ok(figures)
}

/// Each commit must retract its group's old row and then add the new one.
fn check_changes(changes: &[Change], steps: &[Step], view: usize) -> Result<()> {
    let (found, expected) = (changes.len(), 2 * steps.len());
    ensure!(found == expected, "WRONG ANSWER: a subscriber got {found} changes of {expected}");
    let expected = steps.iter().flat_map(|step| [(-1, step.before), (1, step.after)]);
    for (change, (diff, group)) in changes.iter().zip(expected) {
        let found = (change.diff()?, integers(change.row(), Change::FIRST_COLUMN)?);
        let expected = (diff, group.row_in(view));
        ensure!(found == expected, "WRONG ANSWER: a subscriber got {found:?}, not {expected:?}");
    }
    Ok(())
}

/// A server's table and views, and what they must hold.
struct Events {
    client: Client,
    views: usize,
    inserted: Cell<i64>,
    groups: RefCell<[Group; KINDS]>,
}

/// The events of one kind.
#[derive(Clone, Copy)]
struct Group {
    kind: i64,
    count: i64,
    sum: i64,
}

/// What a commit did to its group.
struct Step {
    before: Group,
    after: Group,
}

impl Group {
    fn row_in(self, view: usize) -> [i64; 3] {
        [self.kind, self.count, self.sum + self.count * view as i64]
    }
}

impl Events {
    /// Every group starts with one event, so that each later one replaces a row.
    async fn create(store: &impl Store, views: usize) -> Result<Self> {
        store.create_table("events (id bigint PRIMARY KEY, kind bigint, amount int)").await?;
        let groups = std::array::from_fn(|kind| Group { kind: kind as i64, count: 0, sum: 0 });
        let client = store.connect().await?;
        let events = Self { client, views, inserted: Cell::new(0), groups: RefCell::new(groups) };
        let writer = Prepared::open(store, INSERT).await?;
        for _ in 0..KINDS {
            events.insert(&writer).await?;
        }
        for view in 0..views {
            let sql = format!("CREATE MATERIALIZED VIEW totals_{view} AS {}", query_of(view));
            wire::run(&events.client, &sql).await?;
        }
        store.settle().await?;
        Ok(events)
    }

    async fn insert(&self, writer: &Prepared) -> Result<Step> {
        let id = self.inserted.replace(self.inserted.get() + 1);
        let (at, amount) = (id as usize % KINDS, id * 31 % 997);
        writer.write(&[id, at as i64, amount]).await?;
        let before = self.groups.borrow()[at];
        let after = Group { count: before.count + 1, sum: before.sum + amount, ..before };
        self.groups.borrow_mut()[at] = after;
        Ok(Step { before, after })
    }

    /// Checks the table and every view.
    async fn check(&self) -> Result<()> {
        self.check_query(&query_of(0), 0).await?;
        for view in 0..self.views {
            self.check_view(view).await?;
        }
        Ok(())
    }

    async fn check_view(&self, view: usize) -> Result<()> {
        self.check_query(&format!("SELECT * FROM totals_{view}"), view).await
    }

    async fn check_query(&self, sql: &str, view: usize) -> Result<()> {
        let rows = self.client.query(sql, &[]).await?;
        let mut found = rows.iter().map(|row| integers(row, 0)).collect::<Result<Vec<_>>>()?;
        found.sort_unstable();
        let expected = self.groups.borrow().map(|group| group.row_in(view));
        ensure!(found == expected, "WRONG ANSWER: {sql} gave {found:?}, not {expected:?}");
        Ok(())
    }
}

fn query_of(view: usize) -> String {
    format!("SELECT kind, count(*), sum(amount + {view}) FROM events GROUP BY kind")
}

fn integers(row: &Row, first: usize) -> Result<[i64; 3]> {
    Ok([row.try_get(first)?, row.try_get(first + 1)?, row.try_get(first + 2)?])
}
