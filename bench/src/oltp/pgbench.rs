//! The real pgbench: its own load and its built-in scripts, on PostgreSQL, on Tidewell, and on
//! Tidewell with a view of the balances.

use std::num::NonZeroUsize;
use std::time::Instant;

use anyhow::{Result, ensure};
use clap::ValueEnum;
use tokio_postgres::Client;

use super::answers::check_view;
use super::side_by_side;
use super::store::{Postgres, Store, Tidewell};
use crate::harness::pgbench::{self, number_after};
use crate::harness::report::{Figures, Table, Unit, counted};
use crate::harness::wire;

const ACCOUNTS_A_BRANCH: i64 = 100_000;

const BALANCES: &str = "SELECT bid, bbalance, accounts, total
    FROM pgbench_branches JOIN (
        SELECT bid, count(*) AS accounts, sum(abalance) AS total FROM pgbench_accounts GROUP BY bid
    ) totals USING (bid)";

#[derive(clap::Args)]
#[group(id = "pgbench")]
pub(super) struct Options {
    /// pgbench's scale: branches, each with 100,000 accounts
    #[arg(long, default_value = "4")]
    pgbench_scale: NonZeroUsize,
    /// pgbench's connections
    #[arg(long = "pgbench-clients", id = "pgbench_clients", value_name = "N", default_value = "4")]
    pub(super) clients: NonZeroUsize,
    /// Its built-in scripts
    #[arg(long, value_delimiter = ',', default_value = "tpcb-like,simple-update,select-only")]
    scripts: Vec<Script>,
    /// How it sends statements
    #[arg(long, value_delimiter = ',', default_value = "simple,extended,prepared")]
    protocols: Vec<Protocol>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Script {
    TpcbLike,
    SimpleUpdate,
    SelectOnly,
}

#[derive(Clone, Copy, ValueEnum)]
enum Protocol {
    Simple,
    Extended,
    Prepared,
}

pub(super) async fn run(options: &super::Options) -> Result<Vec<Table>> {
    let postgres = Postgres::start(options).await?;
    let (plain, viewed) = (Tidewell::start(options).await?, Tidewell::start(options).await?);
    let (theirs, their_load) = Bank::initialize(&options.pgbench, &postgres).await?;
    let (ours, our_load) = Bank::initialize(&options.pgbench, &plain).await?;
    let (with_view, _) = Bank::initialize(&options.pgbench, &viewed).await?;
    let create = format!("CREATE MATERIALIZED VIEW balances AS {BALANCES}");
    wire::run(&with_view.client, &create).await?;

    let mut tables = vec![side_by_side("pgbench -i", [their_load, our_load])];
    for &script in &options.pgbench.scripts {
        let run = async || {
            let mut columns = <[Figures; 3]>::default();
            for &protocol in &options.pgbench.protocols {
                for (bank, figures) in [&theirs, &ours, &with_view].iter().zip(&mut columns) {
                    let rate = bank.run(options, script, protocol).await?;
                    figures.add(name_of(protocol), Unit::PerSecond, rate);
                }
                check_view(&with_view.client, "balances", &with_view.client, BALANCES).await?;
            }
            Ok(columns)
        };
        let [theirs, ours, with_view] = options.medians(run).await?;
        let ratios = with_view.over(&theirs);
        let clients = counted(options.pgbench.clients.get(), "client");
        let table = side_by_side(format!("pgbench {}, {clients}", name_of(script)), [theirs, ours]);
        tables.push(table.column("with a view", with_view).column("ratio with a view", ratios));
    }
    plain.stop();
    viewed.stop();
    Ok(tables)
}

/// A server with pgbench's tables.
struct Bank {
    url: String,
    client: Client,
}

impl Bank {
    /// Also returns how long pgbench took.
    async fn initialize(options: &Options, store: &impl Store) -> Result<(Self, Figures)> {
        let bank = Self { url: store.url(), client: store.connect().await? };
        let mut arguments = vec!["-iq".to_owned(), format!("--scale={}", options.pgbench_scale)];
        arguments.extend(store.unlogged().then(|| "--unlogged-tables".to_owned()));
        let (start, mut figures) = (Instant::now(), Figures::default());
        pgbench::run(&bank.url, arguments).await?;
        figures.add("load", Unit::Seconds, start.elapsed().as_secs_f64());
        let row = bank.client.query_one("SELECT count(*) FROM pgbench_accounts", &[]).await?;
        let found: i64 = row.try_get(0)?;
        let expected = options.pgbench_scale.get() as i64 * ACCOUNTS_A_BRANCH;
        ensure!(found == expected, "WRONG ANSWER: pgbench -i left {found} accounts of {expected}");
        store.settle().await?;
        Ok((bank, figures))
    }

    /// Returns the transactions a second, once the balances agree with the history.
    async fn run(
        &self,
        options: &super::Options,
        script: Script,
        protocol: Protocol,
    ) -> Result<f64> {
        let before = self.sums().await?;
        let arguments = vec![
            "--no-vacuum".to_owned(),
            format!("--builtin={}", name_of(script)),
            format!("--protocol={}", name_of(protocol)),
            format!("--client={}", options.pgbench.clients),
            format!("--time={}", options.seconds),
        ];
        let output = pgbench::run(&self.url, arguments).await?;
        let failed: i64 = number_after(&output, "failed transactions: ").unwrap_or(0);
        ensure!(failed == 0, "{failed} of pgbench's transactions failed");
        let transactions: i64 = number_after(&output, "actually processed: ")?;
        let found = self.sums().await?;
        let mut expected = before;
        if script != Script::SelectOnly {
            let moved = found.history - before.history;
            expected.transactions += transactions;
            expected.history += moved;
            expected.accounts += moved;
            if script == Script::TpcbLike {
                expected.tellers += moved;
                expected.branches += moved;
            }
        }
        ensure!(found == expected, "WRONG ANSWER: pgbench left {found:?}, not {expected:?}");
        number_after(&output, "tps = ")
    }

    async fn sums(&self) -> Result<Sums> {
        let total = async |aggregate: &str, table: &str| {
            let sql = format!("SELECT coalesce({aggregate}, 0) FROM pgbench_{table}");
            anyhow::Ok(self.client.query_one(&sql, &[]).await?.try_get(0)?)
        };
        Ok(Sums {
            transactions: total("count(*)", "history").await?,
            history: total("sum(delta)", "history").await?,
            accounts: total("sum(abalance)", "accounts").await?,
            tellers: total("sum(tbalance)", "tellers").await?,
            branches: total("sum(bbalance)", "branches").await?,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Sums {
    transactions: i64,
    history: i64,
    accounts: i64,
    tellers: i64,
    branches: i64,
}

/// The flags take pgbench's own names.
fn name_of(value: impl ValueEnum) -> String {
    value.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
}
