//! The command line.

use std::net::{SocketAddr, ToSocketAddrs};
use std::num::NonZeroUsize;
use std::process::ExitCode;

use anyhow::{Context, ensure};
use clap::builder::BoolishValueParser;
use clap::{Args, Parser};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use tidewell::{Config, Server};

#[global_allocator]
static ALLOCATOR: tidewell::Allocator = tidewell::Allocator;

#[derive(Parser)]
#[command(version, about)]
enum Command {
    /// Run a server, until SIGTERM or SIGINT
    #[command(after_help = "Then connect with: psql -h localhost -p 7432")]
    Serve(Serve),
}

#[derive(Args)]
struct Serve {
    /// Keep all data in memory, and lose it when the server stops (required)
    #[arg(long, env = "TIDEWELL_MEMORY", value_parser = BoolishValueParser::new())]
    memory: bool,

    /// The loopback address to listen on; port 0 picks a free port
    #[arg(long, env = "TIDEWELL_LISTEN", value_name = "ADDR", default_value = "127.0.0.1:7432")]
    #[arg(value_parser = resolve)]
    listen: SocketAddr,

    /// Threads that keep views up to date [default: the number of cores]
    #[arg(long, env = "TIDEWELL_WORKERS", value_name = "N")]
    workers: Option<NonZeroUsize>,

    /// Such as 4GB. Near it, a query or view that grows fails [default: 3/4 of the memory]
    #[arg(long, env = "TIDEWELL_MEMORY_LIMIT", value_name = "SIZE")]
    #[arg(value_parser = tidewell::parse_size)]
    memory_limit: Option<u64>,
}

fn main() -> ExitCode {
    let Command::Serve(arguments) = Command::parse();
    match serve(&arguments) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("tidewell: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn serve(arguments: &Serve) -> anyhow::Result<()> {
    ensure!(
        arguments.memory,
        "this version keeps data in memory only, and loses it when it stops; \
         pass --memory to accept that"
    );
    let cores = std::thread::available_parallelism().ok();
    let workers = arguments.workers.or(cores).map_or(1, NonZeroUsize::get);
    let mut signals = Signals::new([SIGINT, SIGTERM]).context("cannot handle signals")?;
    let server = Server::start(&Config {
        listen: arguments.listen,
        workers,
        memory_limit: arguments.memory_limit,
        ..Config::default()
    })?;
    eprintln!("tidewell: listening on {}", server.address());
    signals.forever().next();
    drop(server);
    Ok(())
}

/// Prefers IPv4, which every client that is given `localhost` tries.
fn resolve(address: &str) -> Result<SocketAddr, String> {
    let found = address.to_socket_addrs().map_err(|error| format!("{error}; use HOST:PORT"))?;
    found.min_by_key(SocketAddr::is_ipv6).ok_or_else(|| "the host has no address".to_owned())
}
