//! `CREATE SOURCE` of pgbench's accounts, and a `COPY` of the same rows into a table with the same key.

use anyhow::Result;
use futures_util::TryStreamExt;

use super::{ACCOUNTS_DIGEST, Downstream, Options, Upstream};
use crate::harness::report::{Figures, Table, Unit};
use crate::harness::wire::{self, CopyData};

const ACCOUNTS: &str =
    "CREATE TABLE pgbench_accounts (aid int PRIMARY KEY, bid int, abalance int, filler char(84))";

pub(super) async fn run(options: &Options, upstream: &Upstream) -> Result<Table> {
    let dump = upstream.client.copy_out("COPY pgbench_accounts TO STDOUT").await?;
    let text = String::from_utf8(dump.map_ok(Vec::from).try_concat().await?)?;
    let (rows, data) = (text.lines().count(), CopyData::of_lines(text.lines()));
    drop(text);
    let (mut copies, mut snapshots) = (Vec::new(), Vec::new());
    for _ in 0..options.runs.get() {
        for is_local in [true, false] {
            let here = Downstream::start(options).await?;
            let (took, runs) = if is_local {
                wire::run(&here.client, ACCOUNTS).await?;
                (data.send(&here.client, "pgbench_accounts").await?, &mut copies)
            } else {
                let create = upstream.create_source("FOR TABLES (pgbench_accounts)");
                (wire::run(&here.client, &create).await?, &mut snapshots)
            };
            upstream.check(&here.client, ACCOUNTS_DIGEST).await?;
            here.stop().await?;
            let mut figures = Figures::default();
            figures.add("rows", Unit::PerSecond, rows as f64 / took.as_secs_f64());
            runs.push(figures);
        }
    }
    let (copy, snapshot) = (Figures::median(&copies), Figures::median(&snapshots));
    let (table, ratio) = (Table::new(format!("loading {rows} accounts")), snapshot.over(&copy));
    Ok(table.column("local COPY", copy).column("snapshot", snapshot).column("ratio", ratio))
}
