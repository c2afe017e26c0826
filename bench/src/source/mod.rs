//! The `source` workload: a snapshot beside a local `COPY`, and following pgbench at full speed.

mod freshness;
mod snapshot;

use std::num::NonZeroUsize;

use anyhow::{Result, bail, ensure};
use tempfile::TempDir;
use tokio_postgres::Client;

use crate::harness::postgres::Cluster;
use crate::harness::report::{Figures, Report, Table, counted};
use crate::harness::server::{Server, ServerOptions};
use crate::harness::{pgbench, wire};

#[derive(clap::Args)]
pub(crate) struct Options {
    /// pgbench's scale: branches, each with 100,000 accounts
    #[arg(long, default_value = "10")]
    scale: NonZeroUsize,
    /// pgbench's connections; each count is tried
    #[arg(long, value_delimiter = ',', default_value = "2,4,8")]
    clients: Vec<NonZeroUsize>,
    /// How long pgbench runs for
    #[arg(long, default_value = "10")]
    seconds: NonZeroUsize,
    /// Runs of each, on new servers; the median is shown
    #[arg(long, default_value = "3")]
    runs: NonZeroUsize,
    /// Tidewell's workers
    #[arg(long, default_value = "1")]
    workers: NonZeroUsize,
    #[command(flatten)]
    server: ServerOptions,
}

struct Upstream {
    url: String,
    client: Client,
    _cluster: Cluster,
}

/// A Tidewell that syncs every commit.
struct Downstream {
    client: Client,
    server: Server,
    _folder: TempDir,
}

pub(crate) async fn run(options: &Options) -> Result<Report> {
    // PostgreSQL leaves the terminal's process group, so only dropping it stops it.
    let tables = tokio::select! {
        tables = run_parts(options) => tables?,
        _ = tokio::signal::ctrl_c() => bail!("interrupted"),
    };
    let title = format!(
        "A source at pgbench scale {}, with {}. Tidewell syncs, and PostgreSQL does not",
        options.scale,
        counted(options.workers.get(), "worker")
    );
    Ok(Report { title, tables })
}

async fn run_parts(options: &Options) -> Result<Vec<Table>> {
    let upstream = Upstream::start(options).await?;
    let snapshot = snapshot::run(options, &upstream).await?;
    let mut following = Table::new("following pgbench tpcb-like");
    for &clients in &options.clients {
        let mut runs = Vec::new();
        for _ in 0..options.runs.get() {
            runs.push(freshness::run(options, &upstream, clients).await?);
        }
        following = following.column(counted(clients.get(), "client"), Figures::median(&runs));
    }
    Ok(vec![snapshot, following])
}

impl Upstream {
    async fn start(options: &Options) -> Result<Self> {
        let cluster =
            Cluster::start(&["wal_level=logical", "shared_buffers=512MB", "max_wal_size=8GB"])?;
        let url = cluster.url();
        pgbench::run(&url, vec!["-iq".to_owned(), format!("--scale={}", options.scale)]).await?;
        let client = wire::connect(&url).await?;
        let setup = "CREATE TABLE markers (n bigint); CREATE PUBLICATION everything FOR ALL TABLES";
        wire::run(&client, setup).await?;
        Ok(Self { url, client, _cluster: cluster })
    }

    /// `tables` is empty, or a `FOR TABLES` clause.
    fn create_source(&self, tables: &str) -> String {
        format!("CREATE SOURCE bank FROM POSTGRES '{}' PUBLICATION 'everything' {tables}", self.url)
    }

    /// `query` gives one text, and reads pgbench's tables by their bare names.
    async fn check(&self, here: &Client, query: &str) -> Result<()> {
        let theirs: Option<String> = self.client.query_one(query, &[]).await?.try_get(0)?;
        let ours: Option<String> = here.query_one(query, &[]).await?.try_get(0)?;
        ensure!(ours == theirs, "WRONG ANSWER: {query} gives {ours:?}, and upstream {theirs:?}");
        Ok(())
    }
}

impl Downstream {
    async fn start(options: &Options) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let server = options.server.start_on(folder.path(), options.workers).await?;
        let client = server.connect().await?;
        wire::run(&client, "SET search_path = public, bank").await?;
        Ok(Self { client, server, _folder: folder })
    }

    async fn stop(self) -> Result<()> {
        wire::run(&self.client, "DROP SOURCE IF EXISTS bank CASCADE").await?;
        self.server.stop();
        Ok(())
    }
}

/// It depends on every column of every account.
const ACCOUNTS_DIGEST: &str = "SELECT concat_ws(' ', count(*), sum(aid::bigint * bid),
    sum(aid::bigint * abalance), sum(octet_length(filler))) FROM pgbench_accounts";
