//! Prepared point reads. Where Tidewell has a view, PostgreSQL has a table of the same rows.

use std::cell::Cell;
use std::future::ready;

use anyhow::{Context, Result, ensure};

use super::answers::Amount;
use super::dataset::{Dataset, Order};
use super::pace::{Prepared, closed_loop, scattered};
use super::store::{Postgres, Store, Tidewell};
use super::{Options, side_by_side};
use crate::harness::report::{Figures, Table, counted};
use crate::harness::wire;

const TOTALS: &str = "totals AS
    SELECT l_orderkey, sum(l_extendedprice) AS list_price, count(*) AS lines
    FROM lineitem GROUP BY l_orderkey";

/// Reads that each connection makes before it is timed.
const WARM_UP: usize = 100;

/// A relation with a row for each order.
#[derive(Clone, Copy)]
pub(super) enum Source {
    View,
    Table,
}

impl Source {
    pub(super) fn sql(self) -> &'static str {
        match self {
            Self::View => "SELECT * FROM totals WHERE l_orderkey = $1",
            Self::Table => "SELECT * FROM orders WHERE o_orderkey = $1",
        }
    }

    /// Reads an order's row, and checks its price.
    pub(super) async fn read(self, reader: &Prepared, order: &Order) -> Result<()> {
        let (column, expected) = match self {
            Self::View => ("list_price", order.list_price),
            Self::Table => ("o_totalprice", order.total_price),
        };
        let key = i32::try_from(order.key)?;
        let row = reader.client.query_one(&reader.statement, &[&key]).await.context(self.sql())?;
        let found: Amount = row.try_get(column)?;
        ensure!(
            found == expected,
            "WRONG ANSWER: {column} of {key} is {found:?}, not {expected:?}"
        );
        Ok(())
    }
}

pub(super) async fn run(options: &Options) -> Result<Vec<Table>> {
    let (postgres, tidewell) = (Postgres::start(options).await?, Tidewell::start(options).await?);
    let dataset = Dataset::generate(options.scale)?;
    dataset.load(&postgres).await?;
    postgres.create_table(TOTALS).await?;
    wire::run(&postgres.connect().await?, "ALTER TABLE totals ADD PRIMARY KEY (l_orderkey)")
        .await?;
    postgres.settle().await?;
    dataset.load(&tidewell).await?;
    let client = tidewell.connect().await?;
    wire::run(&client, &format!("CREATE MATERIALIZED VIEW {TOTALS}")).await?;
    wire::run(&client, "CREATE INDEX ON totals (l_orderkey)").await?;

    let mut tables = Vec::new();
    for (source, name) in [(Source::View, "view"), (Source::Table, "table")] {
        for clients in options.clients.iter().map(|clients| clients.get()) {
            let theirs = Prepared::several(&postgres, source.sql(), clients).await?;
            let ours = Prepared::several(&tidewell, source.sql(), clients).await?;
            let measure = async |readers| measure(options, source, readers, &dataset.orders).await;
            let run = async || Ok([measure(&theirs).await?, measure(&ours).await?]);
            let title = format!("reads of a {name}, {}", counted(clients, "client"));
            tables.push(side_by_side(title, options.medians(run).await?));
        }
    }
    tidewell.stop();
    Ok(tables)
}

async fn measure(
    options: &Options,
    source: Source,
    readers: &[Prepared],
    orders: &[Order],
) -> Result<Figures> {
    let reads = Cell::new(0);
    let read = async |reader: &Prepared| {
        source.read(reader, scattered(orders, reads.replace(reads.get() + 1))).await
    };
    for reader in readers.iter().cycle().take(readers.len() * WARM_UP) {
        read(reader).await?;
    }
    closed_loop(readers, options.duration(), read, ready(Ok(()))).await
}
