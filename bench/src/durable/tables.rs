//! The table `t`, in two shapes, and rows for it that follow from their keys.

use std::time::Duration;

use anyhow::{Result, ensure};
use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use tokio_postgres::Client;

use crate::harness::wire::{self, CopyData};

const GROUPS: i64 = 1000;

#[derive(Clone, Copy)]
pub(super) enum Shape {
    Narrow,
    /// The narrow columns, and nine more.
    Wide,
}

#[derive(Clone, Copy)]
pub(super) enum Order {
    Ascending,
    Random,
}

/// One `COPY` into a new table.
pub(super) struct Load {
    shape: Shape,
    data: CopyData,
    totals: Totals,
}

/// The number of rows, and the sum of each narrow column.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Totals([i64; 4]);

pub(super) fn narrow_row(id: i64) -> [i64; 3] {
    [id, id % GROUPS, id * 7919 % 1_000_003]
}

impl Shape {
    pub(super) async fn create(self, client: &Client) -> Result<()> {
        let more = match self {
            Self::Narrow => "",
            Self::Wide => {
                ", quantity integer, price numeric(12, 2), weight double precision, paid boolean, \
                 due date, placed timestamp, email text, city text, remark text"
            }
        };
        let sql =
            format!("CREATE TABLE t (id bigint PRIMARY KEY, grp bigint, amount bigint{more})");
        wire::run(client, &sql).await.map(drop)
    }
}

impl Load {
    pub(super) fn new(shape: Shape, rows: usize, order: Order) -> Self {
        let mut ids: Vec<i64> = (0..rows as i64).collect();
        if let Order::Random = order {
            ids.shuffle(&mut StdRng::seed_from_u64(1));
        }
        let data = match shape {
            Shape::Narrow => CopyData::of_integers(ids.iter().copied().map(narrow_row)),
            Shape::Wide => CopyData::of_lines(ids.iter().copied().map(wide_line)),
        };
        Self { shape, data, totals: Totals::of(ids) }
    }

    pub(super) fn rows(&self) -> i64 {
        self.totals.0[0]
    }

    pub(super) fn totals(&self) -> Totals {
        self.totals
    }

    /// Creates the table, and returns how long it took to fill.
    pub(super) async fn send(&self, client: &Client) -> Result<Duration> {
        self.shape.create(client).await?;
        self.data.send(client, "t").await
    }

    pub(super) async fn check(&self, client: &Client) -> Result<()> {
        self.totals.check_table(client).await
    }
}

impl Totals {
    pub(super) fn of(ids: impl IntoIterator<Item = i64>) -> Self {
        let add = |[rows, ids, groups, amounts]: [i64; 4], [id, group, amount]: [i64; 3]| {
            [rows + 1, ids + id, groups + group, amounts + amount]
        };
        Self(ids.into_iter().map(narrow_row).fold([0; 4], add))
    }

    pub(super) async fn check_table(self, client: &Client) -> Result<()> {
        self.check(client, ["count(*)", "sum(id)", "sum(grp)", "sum(amount)"], "t").await
    }

    /// Each of `sums` must give one of the totals.
    pub(super) async fn check(self, client: &Client, sums: [&str; 4], from: &str) -> Result<()> {
        let sql = format!("SELECT {}::bigint FROM {from}", sums.join("::bigint, "));
        let row = client.query_one(&sql, &[]).await?;
        let found = Self([row.try_get(0)?, row.try_get(1)?, row.try_get(2)?, row.try_get(3)?]);
        ensure!(found == self, "WRONG ANSWER: {from} has {found:?}, not {self:?}");
        Ok(())
    }
}

fn wide_line(id: i64) -> String {
    let [id, group, amount] = narrow_row(id);
    let (quantity, whole, cents) = (amount % 50, amount / 100, amount % 100);
    let (weight, paid) = (amount as f64 / 8.0, if amount % 3 == 0 { 't' } else { 'f' });
    let date = format!("20{:02}-{:02}-{:02}", 10 + id % 15, 1 + amount % 12, 1 + amount % 28);
    let time = format!("{:02}:{:02}:{:02}", amount % 24, id % 60, amount % 60);
    format!(
        "{id}\t{group}\t{amount}\t{quantity}\t{whole}.{cents:02}\t{weight}\t{paid}\t{date}\t\
         {date} {time}\tcustomer{amount}@example.com\tCity {group}\t\
         Leave order {id:x} at door {quantity} if nobody answers"
    )
}
