//! A one-row `INSERT` and then a read: of the view's row that it changed on Tidewell, and of the
//! new row by its key on PostgreSQL, which has no view.
//!
//! Both servers get the same lines, in alternating blocks. Each line goes to one of the ten orders
//! in Q3, so it changes both views, and the ten stay the same since their revenue only grows.

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use tokio_postgres::types::ToSql;
use tokio_postgres::{Row, Statement};

use super::answers::{Amount, check_view};
use super::dataset::{Dataset, INSERT_LINE, LAST_LINE, Query};
use super::pace::Prepared;
use super::store::{Postgres, Tidewell};
use super::{Options, side_by_side};
use crate::harness::latency::Latencies;
use crate::harness::report::{Figures, Table, Unit};
use crate::harness::wire;

/// Lines that one server gets before the other has its turn.
const BLOCK: usize = 200;

const READ_LINE: &str = "SELECT * FROM lineitem WHERE l_orderkey = $1 AND l_linenumber = $2";
const READ_Q1: &str = "SELECT * FROM q1 WHERE l_returnflag = $1 AND l_linestatus = $2";
const READ_Q3: &str = "SELECT * FROM q3 WHERE l_orderkey = $1";

pub(super) async fn run(options: &Options) -> Result<Vec<Table>> {
    let (postgres, tidewell) = (Postgres::start(options).await?, Tidewell::start(options).await?);
    let dataset = Dataset::generate(options.scale)?;
    dataset.load(&postgres).await?;
    dataset.load(&tidewell).await?;
    let theirs = Prepared::open(&postgres, INSERT_LINE).await?;
    let ours = Prepared::open(&tidewell, INSERT_LINE).await?;
    for (query, key) in [(Query::Q1, "l_returnflag, l_linestatus"), (Query::Q3, "l_orderkey")] {
        wire::run(&ours.client, &query.create_view()).await?;
        wire::run(&ours.client, &format!("CREATE INDEX ON {query:?} ({key})")).await?;
    }
    let mut model = Model::read(&theirs).await?;
    let theirs = Reader::new(&theirs, READ_LINE, Read::Line).await?;
    let mut tables = Vec::new();
    for (query, sql, read) in [(Query::Q1, READ_Q1, Read::Q1), (Query::Q3, READ_Q3, Read::Q3)] {
        let ours = Reader::new(&ours, sql, read).await?;
        let columns =
            options.medians(async || measure(options, &mut model, [&theirs, &ours]).await);
        tables.push(side_by_side(format!("INSERT, then read {query:?}"), columns.await?));
    }
    for query in [Query::Q1, Query::Q3] {
        let view = format!("{query:?}");
        check_view(&ours.client, &view, &theirs.writer.client, &query.sql()).await?;
    }
    tidewell.stop();
    Ok(tables)
}

async fn measure(
    options: &Options,
    model: &mut Model,
    readers: [&Reader<'_>; 2],
) -> Result<[Figures; 2]> {
    let mut block = async |times: &mut [Times; 2]| {
        let lines: Vec<_> = (0..BLOCK).map(|_| model.add_line()).collect();
        for (reader, times) in readers.iter().zip(times) {
            for line in &lines {
                reader.write_then_read(line, times).await?;
            }
        }
        anyhow::Ok(())
    };
    let (mut warm_up, mut times) = Default::default();
    block(&mut warm_up).await?;
    let end = Instant::now() + 2 * options.duration();
    while Instant::now() < end {
        block(&mut times).await?;
    }
    Ok(times.map(Times::figures))
}

/// The views' rows that the new lines change. It starts from PostgreSQL's answers.
struct Model {
    lines: i64,
    /// `sum_base_price` of the lines' group in Q1.
    base_price: Amount,
    /// Each order in Q3, and its revenue.
    revenues: Vec<(i32, Amount)>,
}

/// A new line, and what the views must show once they have it.
struct Line {
    order: i32,
    number: i32,
    dollars: i64,
    base_price: Amount,
    revenue: Amount,
}

impl Model {
    async fn read(postgres: &Prepared) -> Result<Self> {
        let group = "l_returnflag = 'N' AND l_linestatus = 'O'";
        let sql = format!("SELECT sum_base_price FROM ({}) q1 WHERE {group}", Query::Q1.sql());
        let base_price = postgres.client.query_one(&sql, &[]).await?.try_get(0)?;
        let rows = postgres.client.query(&Query::Q3.sql(), &[]).await?;
        let revenue = |row: &Row| Ok((row.try_get(0)?, row.try_get(1)?));
        let revenues = rows.iter().map(revenue).collect::<Result<Vec<_>>>()?;
        ensure!(!revenues.is_empty(), "Q3 has no rows at this scale");
        Ok(Self { lines: 0, base_price, revenues })
    }

    fn add_line(&mut self) -> Line {
        self.lines += 1;
        let dollars = 900 + self.lines * 37 % 1000;
        let at = self.lines as usize % self.revenues.len();
        let (order, revenue) = &mut self.revenues[at];
        self.base_price.0 += Amount::of_cents(dollars * 100).0;
        revenue.0 += Amount::of_cents(dollars * 95).0;
        let number = (LAST_LINE + self.lines) as i32;
        Line { order: *order, number, dollars, base_price: self.base_price, revenue: *revenue }
    }
}

#[derive(Clone, Copy)]
enum Read {
    Line,
    Q1,
    Q3,
}

/// A read on the connection that writes.
struct Reader<'a> {
    writer: &'a Prepared,
    statement: Statement,
    read: Read,
}

impl<'a> Reader<'a> {
    async fn new(writer: &'a Prepared, sql: &str, read: Read) -> Result<Self> {
        Ok(Self { writer, statement: wire::prepare(&writer.client, sql).await?, read })
    }

    async fn write_then_read(&self, line: &Line, times: &mut Times) -> Result<()> {
        let price = Amount::of_cents(line.dollars * 100);
        let (key, column, expected): (&[&(dyn ToSql + Sync)], _, _) = match self.read {
            Read::Line => (&[&line.order, &line.number], "l_extendedprice", price),
            Read::Q1 => (&[&"N", &"O"], "sum_base_price", line.base_price),
            Read::Q3 => (&[&line.order], "revenue", line.revenue),
        };
        let start = Instant::now();
        self.writer.write(&[line.order.into(), 1, 1, line.number.into(), 1, line.dollars]).await?;
        let written = start.elapsed();
        let row = self.writer.client.query_one(&self.statement, key).await;
        let both = start.elapsed();
        let found: Amount = row.context("a read after a write failed")?.try_get(column)?;
        ensure!(found == expected, "WRONG ANSWER: {column} is {found:?}, not {expected:?}");
        times.insert.record(written);
        times.read.record(both - written);
        times.both.record(both);
        Ok(())
    }
}

#[derive(Default)]
struct Times {
    insert: Latencies,
    read: Latencies,
    both: Latencies,
}

impl Times {
    fn figures(self) -> Figures {
        let mut figures = Figures::default();
        figures.add("both, mean", Unit::Milliseconds, self.both.mean_ms());
        figures.add("both p50", Unit::Milliseconds, self.both.quantile_ms(0.5));
        figures.add("both p99", Unit::Milliseconds, self.both.quantile_ms(0.99));
        figures.add("INSERT p50", Unit::Milliseconds, self.insert.quantile_ms(0.5));
        figures.add("read p50", Unit::Milliseconds, self.read.quantile_ms(0.5));
        figures
    }
}
