//! A `tidewell` server in a child process, which lives as long as its [`Server`].

use std::ffi::OsStr;
use std::fs::File;
use std::io::Seek;
use std::net::{Ipv4Addr, TcpListener};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Pid, Signal, kill_process};
use tokio_postgres::Client;

use super::resident::Resident;
use super::wire;

const START_TIMEOUT: Duration = Duration::from_secs(120);

#[derive(clap::Args)]
pub(crate) struct ServerOptions {
    /// The server binary [default: the `tidewell` beside this program]
    #[arg(long, value_name = "PATH")]
    server: Option<PathBuf>,
    /// Processes of each server, each with the given number of workers
    #[arg(long, default_value = "1")]
    processes: NonZeroUsize,
}

impl ServerOptions {
    pub(crate) fn with_processes(&self, processes: NonZeroUsize) -> Self {
        Self { server: self.server.clone(), processes }
    }

    /// Starts an empty in-memory server on a free loopback port.
    pub(crate) async fn start(&self, workers: NonZeroUsize) -> Result<Server> {
        self.launch(workers, &["--memory".as_ref()]).await
    }

    /// Starts a server that keeps its data in `folder`, with whatever is there already.
    pub(crate) async fn start_on(&self, folder: &Path, workers: NonZeroUsize) -> Result<Server> {
        self.launch(workers, &["--data".as_ref(), folder.as_ref()]).await
    }

    async fn launch(&self, workers: NonZeroUsize, storage: &[&OsStr]) -> Result<Server> {
        let binary = match &self.server {
            Some(path) => path.clone(),
            None => std::env::current_exe()?.with_file_name("tidewell"),
        };
        let listeners =
            (0..=self.processes.get()).map(|_| TcpListener::bind((Ipv4Addr::LOCALHOST, 0)));
        let listeners = listeners.collect::<Result<Vec<_>, _>>()?;
        let addresses =
            listeners.into_iter().map(|it| it.local_addr()).collect::<Result<Vec<_>, _>>()?;
        let peers = addresses[1..].iter().map(ToString::to_string).collect::<Vec<_>>().join(",");
        let (log, key) = (tempfile::tempfile()?, rand::random::<u128>().to_string());
        let mut server =
            Server { children: Vec::new(), port: addresses[0].port(), log: Some(log.try_clone()?) };
        for process in 0..self.processes.get() {
            let mut command = Command::new(&binary);
            match process {
                0 => command.args(["serve", "--listen", &addresses[0].to_string()]).args(storage),
                _ => command.args(["worker", "--process", &process.to_string()]),
            };
            if self.processes > NonZeroUsize::MIN {
                command.args(["--peers", &peers]).env("TIDEWELL_CLUSTER_KEY", &key);
            }
            command
                .args(["--workers", &workers.to_string()])
                .env_remove("TIDEWELL_DATA")
                .env_remove("TIDEWELL_MEMORY")
                .stdin(Stdio::null())
                .stdout(log.try_clone()?)
                .stderr(log.try_clone()?);
            server.children.push(command.spawn().with_context(|| {
                format!("cannot start {}; build it, or name it with --server", binary.display())
            })?);
        }
        server.wait_until_ready().await?;
        if self.processes > NonZeroUsize::MIN {
            // It takes a dataflow, so it waits until the cluster has formed.
            wire::run(
                &server.connect().await?,
                "BEGIN; CREATE MATERIALIZED VIEW formed AS SELECT 1; ROLLBACK",
            )
            .await?;
        }
        Ok(server)
    }
}

/// Dropping it without [`Server::stop`] means that something failed, and prints the server's log.
pub(crate) struct Server {
    /// The serving process first.
    children: Vec<Child>,
    port: u16,
    log: Option<File>,
}

impl Server {
    pub(crate) fn port(&self) -> u16 {
        self.port
    }

    pub(crate) async fn connect(&self) -> Result<Client> {
        wire::connect(&format!("postgresql://postgres@127.0.0.1:{}/tidewell", self.port)).await
    }

    /// Of the serving process.
    pub(crate) fn resident(&self) -> Result<Resident> {
        Resident::of(self.children[0].id())
    }

    pub(crate) fn residents(&self) -> Result<Vec<Resident>> {
        self.children.iter().map(|child| Resident::of(child.id())).collect()
    }

    /// Kills it.
    pub(crate) fn stop(mut self) {
        self.log = None;
    }

    /// Sends it SIGTERM, and waits for it to end.
    pub(crate) fn terminate(mut self) -> Result<()> {
        kill_process(Pid::from_child(&self.children[0]), Signal::TERM)?;
        let status = self.children[0].wait()?;
        ensure!(status.success(), "the server did not stop cleanly ({status})");
        self.stop();
        Ok(())
    }

    async fn wait_until_ready(&mut self) -> Result<()> {
        let deadline = Instant::now() + START_TIMEOUT;
        loop {
            tokio::time::sleep(Duration::from_millis(2)).await;
            if let Some(status) = self.children[0].try_wait()? {
                bail!("the server ended as it started ({status})");
            }
            match tokio::time::timeout_at(deadline.into(), self.connect()).await {
                Ok(Ok(_)) => return Ok(()),
                Ok(Err(error)) if Instant::now() >= deadline => {
                    return Err(error.context("cannot connect to the server"));
                }
                Ok(Err(_)) => {}
                Err(_) => bail!("the server did not answer within {START_TIMEOUT:?}"),
            }
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // These fail only when the server or the terminal is already gone.
        for child in &mut self.children {
            let _ = child.kill().and_then(|()| child.wait());
        }
        if let Some(log) = &mut self.log {
            let _ = log.rewind().and_then(|()| std::io::copy(log, &mut std::io::stderr()));
        }
    }
}
