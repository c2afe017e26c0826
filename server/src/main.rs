//! The command line.

mod demo;

use std::net::{SocketAddr, ToSocketAddrs};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use clap::builder::BoolishValueParser;
use clap::{Args, Parser};
use signal_hook::consts::{SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;
use tidewell::{Cluster, Config, Password, Server, Tls, log};

#[global_allocator]
static ALLOCATOR: tidewell::Allocator = tidewell::Allocator;

const GETTING_STARTED: &str = "\
To get started, run `tidewell demo`. Or run `tidewell serve`, connect with
`psql -h localhost -p 7432` or any PostgreSQL driver, and try:

  CREATE TABLE sales (item text, price int);
  CREATE MATERIALIZED VIEW totals AS SELECT item, sum(price) FROM sales GROUP BY item;
  INSERT INTO sales VALUES ('tea', 3), ('tea', 4);
  TAIL totals;   -- prints each change that other connections make, until Ctrl-C";

const SERVING: &str = "\
Then connect with: psql -h localhost -p 7432

To require a password, set TIDEWELL_PASSWORD, and connect as the user postgres.";

#[derive(Parser)]
#[command(version, about, after_help = GETTING_STARTED)]
enum Command {
    /// Run a server, until SIGTERM or SIGINT
    #[command(after_help = SERVING)]
    Serve(Serve),
    /// Run one more process of a cluster, until SIGTERM or SIGINT
    #[command(
        after_help = "Every process needs the same TIDEWELL_CLUSTER_KEY, --peers and --workers."
    )]
    Worker(Worker),
    /// Copy a data folder, which a server may be using
    #[command(after_help = "To restore it: tidewell serve --data DIR")]
    Backup(Backup),
    /// Show the top hashtag of each group of users, live, as tweets stream in
    #[command(
        after_help = "It runs a server in memory on a free port, which psql and a browser can join."
    )]
    Demo(Demo),
}

#[derive(Args)]
struct Demo {
    /// How long to run, unless Ctrl-C ends it sooner
    #[arg(long, env = "TIDEWELL_SECONDS", value_name = "N", default_value_t = 30)]
    seconds: u32,
}

#[derive(Args)]
struct Backup {
    #[command(flatten)]
    folder: Folder,

    /// A new or empty folder for the copy
    #[arg(long, env = "TIDEWELL_TO", value_name = "DIR")]
    to: PathBuf,
}

#[derive(Args)]
struct Folder {
    /// The folder that holds the data [default: ./tidewell-data]
    #[arg(long, env = "TIDEWELL_DATA", value_name = "DIR")]
    data: Option<PathBuf>,
}

impl Folder {
    fn path(&self) -> PathBuf {
        self.data.clone().unwrap_or_else(|| "tidewell-data".into())
    }
}

#[derive(Args)]
struct Serve {
    #[command(flatten)]
    folder: Folder,

    /// Use no folder, and lose all data when the server stops
    #[arg(long, env = "TIDEWELL_MEMORY", value_parser = BoolishValueParser::new())]
    memory: bool,

    /// Where to listen; port 0 picks a free port. Beyond loopback, it takes a password
    #[arg(long, env = "TIDEWELL_LISTEN", value_name = "ADDR", default_value = "127.0.0.1:7432")]
    #[arg(value_parser = resolve)]
    listen: SocketAddr,

    /// A loopback address for the console and the HTTP API, such as 127.0.0.1:7480 [default: off]
    #[arg(long, env = "TIDEWELL_HTTP", value_name = "ADDR", value_parser = resolve)]
    http: Option<SocketAddr>,

    /// A PEM certificate chain. With it, clients on other machines must use TLS
    #[arg(long, env = "TIDEWELL_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,

    /// The certificate's private key, in PEM
    #[arg(long, env = "TIDEWELL_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,

    #[command(flatten)]
    engine: Engine,
}

#[derive(Args)]
struct Worker {
    /// This process's place in --peers, counting from 0
    #[arg(long, env = "TIDEWELL_PROCESS", value_name = "I", requires = "peers")]
    process: usize,

    #[command(flatten)]
    engine: Engine,
}

#[derive(Args)]
struct Engine {
    /// Every process of a cluster, `serve` first. TIDEWELL_CLUSTER_KEY is their secret
    #[arg(long, env = "TIDEWELL_PEERS", value_name = "HOST:PORT,…", value_delimiter = ',')]
    peers: Vec<String>,

    /// Threads that keep views up to date [default: the number of cores]
    #[arg(long, env = "TIDEWELL_WORKERS", value_name = "N")]
    workers: Option<NonZeroUsize>,

    /// Such as 4GB. Near it, a query or view that grows fails [default: 3/4 of the memory]
    #[arg(long, env = "TIDEWELL_MEMORY_LIMIT", value_name = "SIZE")]
    #[arg(value_parser = tidewell::parse_size)]
    memory_limit: Option<u64>,
}

impl Engine {
    fn workers(&self) -> usize {
        self.workers.or(std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get)
    }

    fn cluster(&self) -> anyhow::Result<Cluster> {
        let peers = self.peers.iter().map(|peer| peer.trim().to_owned()).collect();
        Ok(Cluster { peers, key: secret("TIDEWELL_CLUSTER_KEY")?.unwrap_or_default() })
    }
}

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Serve(arguments) => serve(&arguments),
        Command::Worker(arguments) => work(&arguments),
        Command::Backup(arguments) => back_up(&arguments),
        Command::Demo(Demo { seconds }) => demo::run(Duration::from_secs(seconds.into())),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            log!("{error:#}");
            ExitCode::FAILURE
        }
    }
}

fn serve(arguments: &Serve) -> anyhow::Result<()> {
    let is_unclear = arguments.memory && arguments.folder.data.is_some();
    ensure!(!is_unclear, "give --data (TIDEWELL_DATA) or --memory (TIDEWELL_MEMORY), not both");
    let engine = &arguments.engine;
    // A file that outgrows its limit then fails the write, as a full disk does.
    let ignored = signal_hook::flag::register(SIGXFSZ, Arc::default());
    let signals = ignored.and_then(|_| Signals::new([SIGINT, SIGTERM]));
    let mut signals = signals.context("cannot handle signals")?;
    let files = arguments.tls_cert.as_deref().zip(arguments.tls_key.as_deref());
    let server = Server::start(&Config {
        listen: arguments.listen,
        http: arguments.http,
        password: secret("TIDEWELL_PASSWORD")?.map(Password::new),
        tls: files.map(|(certificate, key)| Tls::from_files(certificate, key)).transpose()?,
        workers: engine.workers(),
        cluster: (!engine.peers.is_empty()).then(|| engine.cluster()).transpose()?,
        data: (!arguments.memory).then(|| arguments.folder.path()),
        memory_limit: engine.memory_limit,
        ..Config::default()
    })?;
    log!("listening on {}", server.address());
    server.http_address().inspect(|address| log!("the console is at http://{address}"));
    signals.forever().next();
    drop(server);
    Ok(())
}

fn work(Worker { process, engine }: &Worker) -> anyhow::Result<()> {
    // It holds nothing that must be saved.
    for signal in [SIGINT, SIGTERM] {
        let always = Arc::new(true.into());
        signal_hook::flag::register_conditional_shutdown(signal, 0, always)
            .context("cannot handle signals")?;
    }
    match engine.cluster()?.work(*process, engine.workers(), engine.memory_limit)? {}
}

/// A secret has no flag, since anyone on the machine can read a command line.
fn secret(variable: &str) -> anyhow::Result<Option<String>> {
    let text = std::env::var_os(variable).map(|text| text.into_string());
    text.transpose().ok().with_context(|| format!("{variable} is not UTF-8"))
}

fn back_up(Backup { folder, to }: &Backup) -> anyhow::Result<()> {
    let bytes = tidewell::back_up(&folder.path(), to)?;
    log!("copied and checked {bytes} bytes in {}", to.display());
    Ok(())
}

/// Prefers IPv4, which every client that is given `localhost` tries.
fn resolve(address: &str) -> Result<SocketAddr, String> {
    let found = address.to_socket_addrs().map_err(|error| format!("{error}; use HOST:PORT"))?;
    found.min_by_key(SocketAddr::is_ipv6).ok_or_else(|| "the host has no address".to_owned())
}
