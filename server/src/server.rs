//! Starting and stopping, and the thread that accepts connections.

use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::os::fd::AsRawFd;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::{Context, ensure};
use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Token, Waker};
use tidewell_dataflow::Engine;

use crate::clients::Clients;
use crate::database::Databases;
use crate::memory::Trimmer;
use crate::wire;

/// Planning recurses over the statement. Only the pages that are touched take memory.
const STACK_BYTES: usize = 256 << 20;

/// The pause after a failure to accept, such as a lack of file descriptors.
const ACCEPT_RETRY: Duration = Duration::from_millis(100);

/// Wakes the accepting thread. Every other token is a client's id.
const LISTENER: Token = Token(0);

#[derive(Clone, Debug)]
pub struct Config {
    /// A loopback address. Port 0 picks a free port.
    pub listen: SocketAddr,
    pub workers: usize,
    /// Without a folder, all data is lost when the server stops.
    pub data: Option<PathBuf>,
    /// In bytes. The default is a share of the machine's memory.
    pub memory_limit: Option<u64>,
}

impl Default for Config {
    /// One worker, in memory, on a free port.
    fn default() -> Self {
        let listen = (Ipv4Addr::LOCALHOST, 0).into();
        Self { listen, workers: 1, data: None, memory_limit: None }
    }
}

/// A running server. Dropping it ends its connections with `57P01`, and discards its data.
pub struct Server {
    address: SocketAddr,
    shared: Arc<Shared>,
    acceptor: Option<JoinHandle<()>>,
}

/// What all connections use.
pub(crate) struct Shared {
    pub(crate) engine: Engine,
    pub(crate) databases: Databases,
    pub(crate) clients: Clients,
    pub(crate) trimmer: Trimmer,
}

impl Server {
    pub fn start(config: &Config) -> anyhow::Result<Self> {
        let Config { listen, workers, .. } = *config;
        ensure!(
            listen.ip().to_canonical().is_loopback(),
            "refusing to listen on {listen}: there is no authentication, so only a loopback \
             address such as 127.0.0.1 is allowed"
        );
        crate::memory::set_limit(config.memory_limit);
        let listener =
            TcpListener::bind(listen).with_context(|| format!("cannot listen on {listen}"))?;
        listener.set_nonblocking(true)?;
        let address = listener.local_addr()?;
        let poll = Poll::new()?;
        let mut source = SourceFd(&listener.as_raw_fd());
        poll.registry().register(&mut source, LISTENER, Interest::READABLE)?;
        let waker = Waker::new(poll.registry(), LISTENER)?;

        let engine = Engine::start(workers, crate::memory::release_thread_cache)?;
        let shared = Arc::new(Shared {
            databases: Databases::new(&engine),
            engine,
            clients: Clients::new(poll.registry().try_clone()?, waker),
            trimmer: Trimmer::start()?,
        });
        let acceptor = thread::Builder::new().name("acceptor".into()).spawn({
            let shared = Arc::clone(&shared);
            move || listen_until_stopped(&listener, poll, &shared)
        })?;
        Ok(Self { address, shared, acceptor: Some(acceptor) })
    }

    /// The address that was bound.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn engine(&self) -> &Engine {
        &self.shared.engine
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.shared.clients.stop();
        if let Some(acceptor) = self.acceptor.take() {
            // A panic there has been printed already.
            let _ = acceptor.join();
        }
    }
}

fn listen_until_stopped(listener: &TcpListener, mut poll: Poll, shared: &Arc<Shared>) {
    let mut events = Events::with_capacity(64);
    let mut timeout = None;
    while !shared.clients.is_stopping() {
        let outcome = poll.poll(&mut events, timeout).and_then(|()| {
            for event in events.iter().filter(|event| event.is_read_closed()) {
                shared.clients.hung_up(event.token());
            }
            loop {
                spawn_connection(listener.accept()?.0, shared)?;
            }
        });
        let retry = match outcome {
            Err(error) if error.kind() == ErrorKind::Interrupted => Some(Duration::ZERO),
            Err(error) if error.kind() != ErrorKind::WouldBlock => {
                eprintln!("tidewell: cannot accept a connection: {error}");
                Some(ACCEPT_RETRY)
            }
            Ok(()) | Err(_) => None,
        };
        timeout = retry.into_iter().chain(shared.clients.patrol()).min();
    }
}

fn spawn_connection(socket: TcpStream, shared: &Arc<Shared>) -> io::Result<()> {
    socket.set_nonblocking(false)?;
    socket.set_nodelay(true)?;
    let (socket, shared) = (Arc::new(socket), Arc::clone(shared));
    shared.clients.arrive(&socket);
    let builder = thread::Builder::new().name("connection".into()).stack_size(STACK_BYTES);
    builder.spawn(move || {
        wire::serve(&socket, &shared);
        tidewell_data::interrupt::flush();
        shared.trimmer.note_activity();
    })?;
    Ok(())
}
