//! The two servers, each in a new folder on the same file system, and each syncing.

use std::path::Path;

use anyhow::{Result, ensure};
use tempfile::TempDir;
use tokio_postgres::Client;

use super::Options;
use crate::harness::postgres::Cluster;
use crate::harness::server::Server;
use crate::harness::wire;

/// The table stays in memory, and no checkpoint falls within a run.
const POSTGRES_SETTINGS: [&str; 4] =
    ["fsync=on", "shared_buffers=2GB", "wal_buffers=64MB", "max_wal_size=16GB"];

const MEGABYTE: f64 = 1e6;

#[derive(Clone, Copy)]
pub(super) enum Store {
    Postgres,
    Tidewell,
}

pub(super) enum Running {
    Postgres(Cluster),
    Tidewell(Server, TempDir),
}

impl Store {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Postgres => "PostgreSQL",
            Self::Tidewell => "Tidewell",
        }
    }

    pub(super) async fn start(self, options: &Options) -> Result<Running> {
        if let Self::Tidewell = self {
            let folder = tempfile::tempdir()?;
            let server = options.server.start_on(folder.path(), options.workers).await?;
            return Ok(Running::Tidewell(server, folder));
        }
        let most = options.clients.iter().map(|clients| clients.get()).max().unwrap_or(0);
        let connections = format!("max_connections={}", most + 10);
        let cluster = Cluster::start(&[&POSTGRES_SETTINGS[..], &[&connections]].concat())?;
        let client = wire::connect(&cluster.url()).await?;
        for setting in ["fsync", "synchronous_commit", "full_page_writes"] {
            let value: String = client.query_one(&format!("SHOW {setting}"), &[]).await?.get(0);
            ensure!(value == "on", "PostgreSQL has {setting} {value}");
        }
        // The new cluster's files would otherwise be written out during the run.
        rustix::fs::syncfs(std::fs::File::open(std::env::temp_dir())?)?;
        Ok(Running::Postgres(cluster))
    }
}

impl Running {
    pub(super) async fn connect(&self) -> Result<Client> {
        match self {
            Self::Postgres(cluster) => wire::connect(&cluster.url()).await,
            Self::Tidewell(server, _) => server.connect().await,
        }
    }

    /// Returns the megabytes that the table `t` takes on disk. PostgreSQL's log does not count.
    pub(super) async fn stop(self) -> Result<f64> {
        if let Self::Tidewell(server, folder) = self {
            server.terminate()?;
            return megabytes_in(folder.path());
        }
        let sql = "SELECT pg_total_relation_size('t')";
        let bytes: i64 = self.connect().await?.query_one(sql, &[]).await?.try_get(0)?;
        Ok(bytes as f64 / MEGABYTE)
    }
}

pub(super) fn megabytes_in(path: &Path) -> Result<f64> {
    if path.is_dir() {
        path.read_dir()?.map(|entry| megabytes_in(&entry?.path())).sum()
    } else {
        Ok(path.metadata()?.len() as f64 / MEGABYTE)
    }
}
