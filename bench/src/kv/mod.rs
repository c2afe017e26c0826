//! The `kv` workload: a `MERGE` table against PostgreSQL's `INSERT … ON CONFLICT DO UPDATE`.
//!
//! Both keep, for each key, the value of the highest version, and the greater value on a tie. Both
//! get the same statements from the same client, each its own transaction, into a full table.

mod parameters;
mod workload;

use std::num::NonZeroUsize;
use std::time::Instant;

use anyhow::{Result, bail, ensure};
use futures_util::future::try_join_all;
use tokio_postgres::types::ToSql;
use tokio_postgres::{Client, Statement};

use self::parameters::Parameters;
use self::workload::{FIRST_VALUE, FIRST_VERSION, Put, Workload};
use crate::harness::latency::Latencies;
use crate::harness::postgres::Cluster;
use crate::harness::progress::Progress;
use crate::harness::report::{Figures, Report, Table, Unit, counted};
use crate::harness::server::ServerOptions;
use crate::harness::wire;

/// The table stays in memory and has no log, as Tidewell's does.
const POSTGRES_SETTINGS: [&str; 4] =
    ["shared_buffers=1GB", "synchronous_commit=off", "full_page_writes=off", "max_wal_size=8GB"];

/// The protocol counts parameters in 16 bits.
const MOST_ROWS: usize = i16::MAX as usize / 3;

#[derive(clap::Args)]
pub(crate) struct Options {
    #[command(flatten)]
    shape: Shape,
    /// How statements pass their rows
    #[arg(long, value_delimiter = ',', default_value = "unnest,values")]
    forms: Vec<Form>,
    /// What to measure
    #[arg(long, value_delimiter = ',', default_value = "postgres,tidewell,tidewell-view")]
    stores: Vec<Store>,
    /// Runs of each, on new servers; the median is shown
    #[arg(long, default_value = "3")]
    runs: NonZeroUsize,
    /// Tidewell's workers
    #[arg(long, default_value = "1")]
    workers: NonZeroUsize,
    #[command(flatten)]
    server: ServerOptions,
}

#[derive(clap::Args)]
struct Shape {
    /// Connections that write at once
    #[arg(long, default_value = "16")]
    clients: NonZeroUsize,
    /// Statements from each client
    #[arg(long, default_value = "2000")]
    statements: NonZeroUsize,
    /// Rows in a statement
    #[arg(long, default_value = "100")]
    rows: NonZeroUsize,
    /// Rows in the table
    #[arg(long, default_value = "1000000")]
    keys: NonZeroUsize,
    /// The exponent of the keys' Zipf distribution, from 0 (uniform) to 2
    #[arg(long, default_value = "0.99")]
    skew: f64,
    /// Decides the keys, versions and values
    #[arg(long, default_value = "1")]
    seed: u64,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Form {
    /// Three arrays
    Unnest,
    /// Three parameters a row
    Values,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Store {
    Postgres,
    Tidewell,
    /// With a materialized view, for which each commit must be resolved at once
    TidewellView,
}

pub(crate) async fn run(options: &Options) -> Result<Report> {
    let Shape { clients, statements, rows, keys, skew, .. } = options.shape;
    ensure!(rows <= keys && rows.get() <= MOST_ROWS, "--rows is at most --keys and {MOST_ROWS}");
    ensure!((0.0..=2.0).contains(&skew), "--skew is from 0 to 2");
    // PostgreSQL leaves the terminal's process group, so only dropping it stops it.
    let tables = tokio::select! {
        tables = compare(options) => tables?,
        _ = tokio::signal::ctrl_c() => bail!("interrupted"),
    };
    let title = format!(
        "The highest version wins: {}, each with {} of {}, over {} (Zipf {skew})",
        counted(clients.get(), "client"),
        counted(statements.get(), "statement"),
        counted(rows.get(), "row"),
        counted(keys.get(), "key"),
    );
    Ok(Report { title, tables })
}

async fn compare(options: &Options) -> Result<Vec<Table>> {
    let progress = Progress::new(options.forms.len() * options.stores.len() * options.runs.get());
    let workload = Workload::generate(&options.shape);
    let mut tables = Vec::new();
    for &form in &options.forms {
        let mut runs = vec![Vec::new(); options.stores.len()];
        // The stores alternate, so that noise from the machine hits all alike.
        for _ in 0..options.runs.get() {
            for (&store, runs) in options.stores.iter().zip(&mut runs) {
                let trial = Trial { options, workload: &workload, store, form };
                runs.push(progress.stage(store.name(), trial.run()).await?);
            }
        }
        let (mut table, mut medians) = (Table::new(form.name()), Vec::new());
        for (&store, runs) in options.stores.iter().zip(&runs) {
            medians.push((store, Figures::median(runs)));
            table = table.column(store.name(), Figures::median(runs));
        }
        let of = |wanted| medians.iter().find(|(store, _)| *store == wanted).map(|(_, it)| it);
        for (heading, ours) in [("ratio", Store::Tidewell), ("with a view", Store::TidewellView)] {
            if let (Some(ours), Some(theirs)) = (of(ours), of(Store::Postgres)) {
                table = table.column(heading, ours.over(theirs));
            }
        }
        tables.push(table);
    }
    Ok(tables)
}

/// One run, on a new server.
struct Trial<'a> {
    options: &'a Options,
    workload: &'a Workload,
    store: Store,
    form: Form,
}

impl Trial<'_> {
    async fn run(&self) -> Result<Figures> {
        if self.store == Store::Postgres {
            let connections = format!("max_connections={}", self.workload.clients.len() + 10);
            let cluster = Cluster::start(&[&POSTGRES_SETTINGS[..], &[&connections]].concat())?;
            return self.measure(async || wire::connect(&cluster.url()).await).await;
        }
        let server = self.options.server.start(self.options.workers).await?;
        let figures = self.measure(async || server.connect().await).await?;
        server.stop();
        Ok(figures)
    }

    async fn measure(&self, connect: impl AsyncFn() -> Result<Client>) -> Result<Figures> {
        let (shape, reader) = (&self.options.shape, connect().await?);
        for sql in self.store.setup(shape.keys) {
            wire::run(&reader, &sql).await?;
        }
        let sql = self.form.statement(shape.rows.get()) + self.store.conflict_clause();
        let mut writers = Vec::new();
        for puts in &self.workload.clients {
            let client = connect().await?;
            let statement = wire::prepare(&client, &sql).await?;
            let puts = puts.iter().map(|put| self.form.encode(&statement, put));
            let puts = puts.collect::<Result<Vec<_>>>()?;
            writers.push((statement, client, puts));
        }
        let start = Instant::now();
        let writing = writers.iter().map(|(statement, client, puts)| async move {
            let mut latencies = Vec::with_capacity(puts.len());
            for put in puts {
                let sent = Instant::now();
                client.execute_raw(statement, put.iter()).await?;
                latencies.push(sent.elapsed());
            }
            anyhow::Ok(latencies)
        });
        let samples = try_join_all(writing).await?;
        // A read waits for whatever work the commits have left, so that counts too.
        wire::run(&reader, self.store.last_read()).await?;
        let seconds = start.elapsed().as_secs_f64();
        self.check(&reader).await?;

        let (mut figures, mut latencies) = (Figures::default(), Latencies::default());
        samples.iter().flatten().for_each(|&sample| latencies.record(sample));
        let rows = shape.clients.get() * shape.statements.get() * shape.rows.get();
        figures.add("rows", Unit::PerSecond, rows as f64 / seconds);
        figures.add("statement p50", Unit::Milliseconds, latencies.quantile_ms(0.5));
        figures.add("statement p99", Unit::Milliseconds, latencies.quantile_ms(0.99));
        Ok(figures)
    }

    async fn check(&self, reader: &Client) -> Result<()> {
        let (name, outcome) = (self.store.name(), &self.workload.outcome);
        let mut count = 0;
        wire::for_each_row(reader, "SELECT key, version, value FROM kv ORDER BY key", |row| {
            count += 1;
            let (version, value) = outcome.get(&count).unwrap_or(&(FIRST_VERSION, FIRST_VALUE));
            let found = (row.try_get(0)?, row.try_get(1)?, row.try_get(2)?);
            let expected = (count, *version, value.to_string());
            ensure!(found == expected, "WRONG ANSWER: {name} has {found:?}, not {expected:?}");
            Ok(())
        })
        .await?;
        let keys = self.options.shape.keys.get() as i64;
        ensure!(count == keys, "WRONG ANSWER: {name} has {count} keys, not {keys}");
        if self.store == Store::TidewellView {
            let row = reader.query_one(self.store.last_read(), &[]).await?;
            let newest = outcome.values().map(|(version, _)| *version).max();
            let found = (row.try_get(0)?, row.try_get(1)?);
            ensure!(found == (keys, newest), "WRONG ANSWER: the view has {found:?}");
        }
        Ok(())
    }
}

impl Form {
    fn name(self) -> &'static str {
        match self {
            Self::Unnest => "unnest of arrays",
            Self::Values => "VALUES",
        }
    }

    fn statement(self, rows: usize) -> String {
        let source = match self {
            Self::Unnest => "SELECT * FROM unnest($1::bigint[], $2::bigint[], $3::text[])".into(),
            Self::Values => {
                let row = |at: usize| format!("(${}, ${}, ${})", at + 1, at + 2, at + 3);
                let rows: Vec<_> = (0..3 * rows).step_by(3).map(row).collect();
                format!("VALUES {}", rows.join(", "))
            }
        };
        format!("INSERT INTO kv (key, version, value) {source}")
    }

    fn encode(self, statement: &Statement, put: &Put) -> Result<Parameters> {
        let values: Vec<String> = put.values.iter().map(ToString::to_string).collect();
        let parameters: Vec<&(dyn ToSql + Sync)> = match self {
            Self::Unnest => vec![&put.keys, &put.versions, &values],
            Self::Values => {
                let row = |at| [&put.keys[at] as _, &put.versions[at] as _, &values[at] as _];
                (0..put.keys.len()).flat_map(|at: usize| row(at)).collect()
            }
        };
        Parameters::encode(&parameters, statement.params())
    }
}

impl Store {
    fn name(self) -> &'static str {
        match self {
            Self::Postgres => "PostgreSQL",
            Self::Tidewell => "Tidewell",
            Self::TidewellView => "Tidewell, a view",
        }
    }

    fn setup(self, keys: NonZeroUsize) -> Vec<String> {
        let create = match self {
            // Room in each page lets an update leave the index alone.
            Self::Postgres => {
                "CREATE UNLOGGED TABLE kv (key bigint PRIMARY KEY, version bigint, value text) \
                 WITH (fillfactor = 70)"
            }
            Self::Tidewell | Self::TidewellView => {
                "CREATE TABLE kv (key bigint PRIMARY KEY, version bigint MERGE max, \
                 value text MERGE max_by(version))"
            }
        };
        let load = format!(
            "INSERT INTO kv SELECT key, {FIRST_VERSION}, '{FIRST_VALUE}' \
             FROM generate_series(1, {keys}) AS key"
        );
        let last = match self {
            Self::Postgres | Self::Tidewell => "VACUUM ANALYZE kv",
            Self::TidewellView => {
                "CREATE MATERIALIZED VIEW summary AS SELECT count(*), max(version) FROM kv"
            }
        };
        vec![create.to_owned(), load, last.to_owned()]
    }

    fn conflict_clause(self) -> &'static str {
        match self {
            Self::Postgres => {
                " ON CONFLICT (key) DO UPDATE SET version = excluded.version, value = excluded.value \
                 WHERE (excluded.version, excluded.value) > (kv.version, kv.value)"
            }
            Self::Tidewell | Self::TidewellView => "",
        }
    }

    fn last_read(self) -> &'static str {
        match self {
            Self::Postgres | Self::Tidewell => "SELECT * FROM kv WHERE key = 1",
            Self::TidewellView => "SELECT * FROM summary",
        }
    }
}
