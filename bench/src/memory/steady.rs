//! Whether memory stays flat while a table of fixed size is updated under three kinds of view.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use rand::rngs::StdRng;
use rand::seq::index;
use rand::{Rng, SeedableRng};
use tokio_postgres::Client;

use super::Options;
use crate::harness::progress::Progress;
use crate::harness::report::{Figures, Unit};
use crate::harness::server::Server;
use crate::harness::wire::{self, CopyData};

pub(super) const ITEMS: usize = 100_000;
const SHELVES: i64 = 1000;
const AISLES: i64 = 10;
const ROOTS: i64 = 10;

pub(super) async fn run(
    server: &Server,
    options: &Options,
    progress: &Progress,
) -> Result<Figures> {
    let client = server.connect().await?;
    let mut random = StdRng::seed_from_u64(options.seed);
    let mut items: Vec<Item> = (0..ITEMS as i64)
        .map(|id| Item { id, shelf: random.random_range(0..SHELVES), amount: id })
        .collect();
    create(&client, &items).await?;

    let rows = usize::from(options.rows_per_commit);
    let keys: Vec<_> = (0..rows).map(|key| format!("${}", key + 2)).collect();
    // Amounts only grow, so no row returns to an old value and cancels its own history.
    let update = format!(
        "UPDATE items SET shelf = (shelf + $1) % {SHELVES}, amount = amount + $1 WHERE id IN ({})",
        keys.join(", ")
    );
    let update = wire::prepare(&client, &update).await?;

    let mut figures = Figures::default();
    let mut readings = Vec::new();
    let mut done = 0;
    for tenth in 0..=10 {
        while done < options.updates * tenth / 10 {
            let step = random.random_range(1..SHELVES);
            let mut parameters = vec![step];
            for position in index::sample(&mut random, ITEMS, rows) {
                let item = &mut items[position];
                item.shelf = (item.shelf + step) % SHELVES;
                item.amount += step;
                parameters.push(item.id);
            }
            wire::write(&client, &update, &parameters, rows).await?;
            done += rows;
        }
        // Reading the views also waits for them to catch up.
        check(&client, &items).await?;
        let megabytes = server.resident()?.now;
        figures.add(format!("after {}%", tenth * 10), Unit::Megabytes, megabytes);
        readings.push(megabytes);
        progress.detail(format!("{}%: {megabytes:.0} MB", tenth * 10));
    }
    // Merges make memory a sawtooth, so halves are compared, not single readings.
    let (first, second) = readings[1..].split_at(5);
    let growth = second.iter().sum::<f64>() / first.iter().sum::<f64>();
    figures.add("second half / first half", Unit::Ratio, growth);
    Ok(figures)
}

struct Item {
    id: i64,
    shelf: i64,
    amount: i64,
}

async fn create(client: &Client, items: &[Item]) -> Result<()> {
    wire::run(client, "CREATE TABLE items (id bigint PRIMARY KEY, shelf bigint, amount bigint)")
        .await?;
    wire::run(client, "CREATE TABLE shelves (id bigint PRIMARY KEY, aisle bigint)").await?;
    CopyData::of_integers(items.iter().map(|item| [item.id, item.shelf, item.amount]))
        .send(client, "items")
        .await?;
    CopyData::of_integers((0..SHELVES).map(|id| [id, id % AISLES])).send(client, "shelves").await?;
    let chain = format!(
        "chain AS WITH RECURSIVE visited (id) AS (SELECT id FROM items WHERE id < {ROOTS} \
         UNION SELECT items.shelf FROM visited JOIN items ON items.id = visited.id) SELECT id FROM visited"
    );
    for view in [
        "totals AS SELECT shelf, count(*) AS items, sum(amount)::bigint AS total, max(amount) AS most \
         FROM items GROUP BY shelf",
        "placed AS SELECT items.id, items.amount, shelves.aisle FROM items JOIN shelves ON shelves.id = items.shelf",
        &chain,
    ] {
        wire::run(client, &format!("CREATE MATERIALIZED VIEW {view}")).await?;
    }
    Ok(())
}

async fn check(client: &Client, items: &[Item]) -> Result<()> {
    let mut totals: Vec<_> = (0..SHELVES).map(|shelf| [shelf, 0, 0, 0]).collect();
    for item in items {
        let [_, count, total, most] = &mut totals[item.shelf as usize];
        *count += 1;
        *total += item.amount;
        *most = item.amount.max(*most);
    }
    totals.retain(|&[_, count, ..]| count > 0);
    check_view(client, "totals", totals).await?;

    let placed = items.iter().map(|item| [item.id, item.amount, item.shelf % AISLES]);
    check_view(client, "placed", placed.collect()).await?;

    let mut chain = BTreeSet::new();
    for mut id in 0..ROOTS {
        while chain.insert([id]) {
            id = items[id as usize].shelf;
        }
    }
    check_view(client, "chain", chain.into_iter().collect()).await
}

/// Compares a view with `expected`, which is sorted.
async fn check_view<const N: usize>(
    client: &Client,
    view: &str,
    expected: Vec<[i64; N]>,
) -> Result<()> {
    let mut actual = Vec::new();
    wire::for_each_row(client, &format!("SELECT * FROM {view}"), |row| {
        let mut values = [0; N];
        for (column, value) in values.iter_mut().enumerate() {
            *value = row.try_get(column)?;
        }
        actual.push(values);
        Ok(())
    })
    .await?;
    actual.sort_unstable();
    let same = actual.iter().zip(&expected).take_while(|(a, b)| a == b).count();
    ensure!(
        actual == expected,
        "WRONG ANSWER: row {same} of {view} is {:?} instead of {:?}",
        actual.get(same),
        expected.get(same)
    );
    Ok(())
}
