//! The two servers, set up to be equally durable.

use anyhow::{Result, ensure};
use tempfile::TempDir;
use tokio_postgres::Client;

use super::Options;
use crate::harness::postgres::Cluster;
use crate::harness::server::Server;
use crate::harness::wire;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Durability {
    /// A commit is on disk before it is acknowledged.
    Synced,
    /// A crash loses the tables.
    Volatile,
}

/// What a workload needs of either server.
pub(super) trait Store {
    fn url(&self) -> String;

    /// Whether its tables must be `UNLOGGED` to be as volatile as the other's.
    fn unlogged(&self) -> bool;

    /// Finishes what a load has left to do, so that it does not fall within a run.
    async fn settle(&self) -> Result<()>;

    async fn connect(&self) -> Result<Client> {
        wire::connect(&self.url()).await
    }

    /// `definition` is what follows `CREATE TABLE`.
    async fn create_table(&self, definition: &str) -> Result<()> {
        let kind = if self.unlogged() { "UNLOGGED TABLE" } else { "TABLE" };
        wire::run(&self.connect().await?, &format!("CREATE {kind} {definition}")).await.map(drop)
    }
}

pub(super) struct Postgres {
    cluster: Cluster,
    durability: Durability,
}

impl Postgres {
    pub(super) async fn start(options: &Options) -> Result<Self> {
        let durability = options.durability();
        let sync = if durability == Durability::Synced { "on" } else { "off" };
        let switches = ["fsync", "synchronous_commit", "full_page_writes"];
        let mut settings: Vec<_> = switches.map(|name| format!("{name}={sync}")).into();
        let clients = options.clients.iter().fold(options.pgbench.clients, |a, &b| a.max(b));
        settings.push(format!("max_connections={}", 2 * clients.get() + 50));
        // Tables and hash joins stay in memory, and no checkpoint falls within a run.
        let room = [
            "shared_buffers=2GB",
            "work_mem=256MB",
            "wal_buffers=64MB",
            "max_wal_size=16GB",
            "checkpoint_timeout=1h",
        ];
        let settings: Vec<_> = settings.iter().map(String::as_str).chain(room).collect();
        let postgres = Self { cluster: Cluster::start(&settings)?, durability };
        let client = postgres.connect().await?;
        for name in switches {
            let value: String = client.query_one(&format!("SHOW {name}"), &[]).await?.try_get(0)?;
            ensure!(value == sync, "PostgreSQL has {name} {value}");
        }
        Ok(postgres)
    }
}

impl Store for Postgres {
    fn url(&self) -> String {
        self.cluster.url()
    }

    fn unlogged(&self) -> bool {
        self.durability == Durability::Volatile
    }

    async fn settle(&self) -> Result<()> {
        wire::run(&self.connect().await?, "VACUUM ANALYZE").await?;
        flush_files()
    }
}

pub(super) struct Tidewell {
    pub(super) server: Server,
    _folder: TempDir,
}

impl Tidewell {
    pub(super) async fn start(options: &Options) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let server = match options.durability() {
            Durability::Synced => options.server.start_on(folder.path(), options.workers).await?,
            Durability::Volatile => options.server.start(options.workers).await?,
        };
        Ok(Self { server, _folder: folder })
    }

    pub(super) fn stop(self) {
        self.server.stop();
    }
}

impl Store for Tidewell {
    fn url(&self) -> String {
        format!("postgresql://postgres@127.0.0.1:{}/tidewell", self.server.port())
    }

    fn unlogged(&self) -> bool {
        false
    }

    async fn settle(&self) -> Result<()> {
        flush_files()
    }
}

fn flush_files() -> Result<()> {
    Ok(rustix::fs::syncfs(std::fs::File::open(std::env::temp_dir())?)?)
}
