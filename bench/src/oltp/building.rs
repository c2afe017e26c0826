//! Point reads and small writes, in an open loop, while a TPC-H view is being built.
//!
//! Five streams run at once, each on its own connection. Two use the view's inputs. The others use
//! `accounts`, which the view does not read, and `branches`, which is a view of that on Tidewell.

use std::cell::Cell;
use std::num::{NonZeroU32, NonZeroUsize};
use std::time::Instant;

use anyhow::{Result, ensure};
use futures_util::future::try_join_all;
use tokio_postgres::Client;

use super::answers::check_view;
use super::dataset::{Dataset, INSERT_LINE, LAST_LINE, Order, Query};
use super::pace::{Prepared, add_quantiles, open_loop, scattered};
use super::reads::Source;
use super::side_by_side;
use super::store::{Postgres, Store, Tidewell};
use crate::harness::latency::{Latencies, Schedule};
use crate::harness::report::{Figures, Table, Unit};
use crate::harness::wire::{self, CopyData};

/// Loaded accounts are numbered from 0, and each has a branch of the same number to itself. New
/// ones go to branch -1, which is not read.
const ACCOUNTS: i64 = 10_000;
const BRANCHES: &str = "branches AS
    SELECT branch, sum(balance)::bigint AS balance FROM accounts GROUP BY branch";

/// Large, so that new lines often bring their orders into Q18.
const QUANTITY: i64 = 200;

#[derive(clap::Args)]
#[group(id = "building")]
pub(super) struct Options {
    /// The TPC-H queries to build as views
    #[arg(long, value_delimiter = ',', default_value = "9,18,21")]
    queries: Vec<Query>,
    /// Builds in a run, whose requests are pooled
    #[arg(long, default_value = "3")]
    builds: NonZeroUsize,
    /// Requests a second in each of the five streams
    #[arg(long, default_value = "200")]
    rate: NonZeroU32,
}

pub(super) async fn run(options: &super::Options) -> Result<Vec<Table>> {
    let (postgres, tidewell) = (Postgres::start(options).await?, Tidewell::start(options).await?);
    let dataset = Dataset::generate(options.scale)?;
    load_accounts(&postgres).await?;
    postgres.create_table(BRANCHES).await?;
    wire::run(&postgres.connect().await?, "ALTER TABLE branches ADD PRIMARY KEY (branch)").await?;
    load_accounts(&tidewell).await?;
    let client = tidewell.connect().await?;
    wire::run(&client, &format!("CREATE MATERIALIZED VIEW {BRANCHES}")).await?;
    wire::run(&client, "CREATE INDEX ON branches (branch)").await?;
    let theirs = Subject::new(&postgres, &dataset).await?;
    let ours = Subject::new(&tidewell, &dataset).await?;

    let mut tables = Vec::new();
    for &query in &options.building.queries {
        let run = async || measure(&options.building, query, &theirs, &ours).await;
        tables.push(side_by_side(format!("building {query:?}"), options.medians(run).await?));
    }
    tidewell.stop();
    Ok(tables)
}

async fn load_accounts(store: &impl Store) -> Result<()> {
    store.create_table("accounts (id bigint PRIMARY KEY, branch bigint, balance bigint)").await?;
    let rows = CopyData::of_integers((0..ACCOUNTS).map(|id| [id, id, balance_of(id)]));
    rows.send(&store.connect().await?, "accounts").await.map(drop)
}

fn balance_of(account: i64) -> i64 {
    account * 7 + 3
}

async fn measure(
    options: &Options,
    query: Query,
    theirs: &Subject<'_>,
    ours: &Subject<'_>,
) -> Result<[Figures; 2]> {
    let mut times = <[Times; 2]>::default();
    for _ in 0..options.builds.get() {
        theirs.build(query, options.rate, &mut times[0]).await?;
        theirs.undo(query).await?;
        ours.build(query, options.rate, &mut times[1]).await?;
        // PostgreSQL gets the lines that Tidewell took meanwhile, and says what the view must hold.
        let reference = theirs.stream(Request::WriteInput);
        wire::run(&reference.connection.client, "BEGIN").await?;
        for _ in 0..ours.stream(Request::WriteInput).sent.get() {
            reference.send(theirs.orders).await?;
        }
        let view = format!("{query:?}");
        check_view(&ours.builder, &view, &reference.connection.client, &query.sql()).await?;
        wire::run(&reference.connection.client, "ROLLBACK").await?;
        reference.sent.set(0);
        ours.undo(query).await?;
    }
    Ok(times.map(Times::figures))
}

#[derive(Clone, Copy)]
enum Request {
    ReadInput,
    WriteInput,
    ReadOther,
    ReadOtherView,
    WriteOther,
}

impl Request {
    const ALL: [Self; 5] =
        [Self::ReadInput, Self::WriteInput, Self::ReadOther, Self::ReadOtherView, Self::WriteOther];

    fn name(self) -> &'static str {
        match self {
            Self::ReadInput => "read an input",
            Self::WriteInput => "write an input",
            Self::ReadOther => "read another table",
            Self::ReadOtherView => "read another view",
            Self::WriteOther => "write another table",
        }
    }

    fn sql(self) -> &'static str {
        match self {
            Self::ReadInput => Source::Table.sql(),
            Self::WriteInput => INSERT_LINE,
            Self::ReadOther => "SELECT balance FROM accounts WHERE id = $1",
            Self::ReadOtherView => "SELECT balance FROM branches WHERE branch = $1",
            Self::WriteOther => "INSERT INTO accounts VALUES ($1, -1, $2)",
        }
    }
}

/// Requests of one kind. What each sends depends only on how many came before it.
struct Stream {
    request: Request,
    connection: Prepared,
    sent: Cell<usize>,
}

impl Stream {
    async fn send(&self, orders: &[Order]) -> Result<()> {
        let index = self.sent.replace(self.sent.get() + 1);
        let (order, index) = (scattered(orders, index), index as i64);
        let connection = &self.connection;
        match self.request {
            Request::ReadInput => Source::Table.read(connection, order).await,
            Request::WriteInput => {
                let Order { key, part, supplier, .. } = *order;
                let number = LAST_LINE + 1 + index;
                connection.write(&[key, part, supplier, number, QUANTITY, 1000 + index]).await
            }
            Request::ReadOther | Request::ReadOtherView => {
                let id = order.key % ACCOUNTS;
                let row = connection.client.query_one(&connection.statement, &[&id]).await?;
                let found: i64 = row.try_get(0)?;
                ensure!(found == balance_of(id), "WRONG ANSWER: {id} has a balance of {found}");
                Ok(())
            }
            Request::WriteOther => connection.write(&[ACCOUNTS + index, index]).await,
        }
    }
}

/// A loaded server's connections.
struct Subject<'a> {
    builder: Client,
    /// In the order of [`Request::ALL`].
    streams: Vec<Stream>,
    orders: &'a [Order],
}

impl<'a> Subject<'a> {
    async fn new(store: &impl Store, dataset: &'a Dataset) -> Result<Self> {
        dataset.load(store).await?;
        let mut streams = Vec::new();
        for request in Request::ALL {
            let connection = Prepared::open(store, request.sql()).await?;
            streams.push(Stream { request, connection, sent: Cell::new(0) });
        }
        Ok(Self { builder: store.connect().await?, streams, orders: &dataset.orders })
    }

    fn stream(&self, request: Request) -> &Stream {
        &self.streams[request as usize]
    }

    async fn build(&self, query: Query, rate: NonZeroU32, times: &mut Times) -> Result<()> {
        let (start, end) = (Instant::now(), Cell::new(None));
        let build = async {
            times.builds.record(wire::run(&self.builder, &query.create_view()).await?);
            end.set(Some(Instant::now()));
            Ok(())
        };
        let schedule = Schedule { start, per_second: rate.get() };
        let streams = self.streams.iter().zip(&mut times.requests).map(|(stream, latencies)| {
            open_loop(schedule, &end, latencies, async move || stream.send(self.orders).await)
        });
        tokio::try_join!(build, try_join_all(streams)).map(drop)
    }

    /// Drops the view and deletes the new rows, which must be as many as were acknowledged.
    async fn undo(&self, query: Query) -> Result<()> {
        wire::run(&self.builder, &format!("DROP MATERIALIZED VIEW {query:?}")).await?;
        for (request, sql) in [
            (Request::WriteInput, format!("DELETE FROM lineitem WHERE l_linenumber > {LAST_LINE}")),
            (Request::WriteOther, format!("DELETE FROM accounts WHERE id >= {ACCOUNTS}")),
        ] {
            let sent = self.stream(request).sent.take() as u64;
            let found = self.builder.execute(&sql, &[]).await?;
            ensure!(found == sent, "WRONG ANSWER: {sql} found {found} rows of {sent}");
        }
        Ok(())
    }
}

#[derive(Default)]
struct Times {
    builds: Latencies,
    requests: [Latencies; Request::ALL.len()],
}

impl Times {
    fn figures(self) -> Figures {
        let mut figures = Figures::default();
        figures.add("build, mean", Unit::Milliseconds, self.builds.mean_ms());
        for (request, latencies) in Request::ALL.iter().zip(&self.requests) {
            add_quantiles(&mut figures, request.name(), latencies);
        }
        figures
    }
}
