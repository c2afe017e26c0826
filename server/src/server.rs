//! Starting and stopping, and the thread that accepts connections.

use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Token, Waker};
use tidewell_dataflow::{Clock, Engine};
use tidewell_store::{Claim, Disk, FileSystem};

use crate::background::Background;
use crate::clients::Clients;
use crate::cluster::Cluster;
use crate::database::Databases;
use crate::http::{self, Http};
use crate::memory::Trimmer;
use crate::security::{Password, Tls};
use crate::source::Sources;
use crate::storage::{Folder, Storage, keep, recover};
use crate::{session, wire};

/// Planning recurses over the statement. Only the pages that are touched take memory.
pub(crate) const STACK_BYTES: usize = 256 << 20;

const CHECKPOINT_SLACK: usize = 4 << 20;

/// The pause after a failure to accept, such as a lack of file descriptors.
const ACCEPT_RETRY: Duration = Duration::from_millis(100);

/// Wakes the accepting thread. Every other token is a client's id.
const LISTENER: Token = Token(0);

#[derive(Clone, Debug)]
pub struct Config {
    /// Beyond loopback, some role must have a password. Port 0 picks a free port.
    pub listen: SocketAddr,
    /// A loopback address for the console and the HTTP API, which are off without one.
    pub http: Option<SocketAddr>,
    /// The password of `postgres`, in place of any that is stored.
    pub password: Option<Password>,
    /// With it, clients on other machines must use TLS.
    pub tls: Option<Tls>,
    /// In each process.
    pub workers: usize,
    /// The server is its process 0.
    pub cluster: Option<Cluster>,
    /// Without a folder, all data is lost when the server stops.
    pub data: Option<PathBuf>,
    /// In bytes. The default is a share of the machine's memory.
    pub memory_limit: Option<u64>,
    /// How the data folder's files are reached.
    pub disk: Arc<dyn Disk>,
    /// By how many bytes of rows the files may outgrow the tables, besides a share of those.
    pub checkpoint_slack: usize,
    /// Gives commits their times, and `now()` its value.
    pub clock: Clock,
}

impl Default for Config {
    /// One worker, in memory, on a free port.
    fn default() -> Self {
        let listen = (Ipv4Addr::LOCALHOST, 0).into();
        let (disk, checkpoint_slack) = (Arc::new(FileSystem), CHECKPOINT_SLACK);
        Self {
            listen,
            http: None,
            password: None,
            tls: None,
            workers: 1,
            cluster: None,
            data: None,
            memory_limit: None,
            disk,
            checkpoint_slack,
            clock: Clock::default(),
        }
    }
}

/// A running server. Dropping it ends its connections with `57P01`, and frees its folder.
pub struct Server {
    address: SocketAddr,
    shared: Arc<Shared>,
    acceptor: Option<JoinHandle<()>>,
    storage: Option<Arc<Storage>>,
    background: Vec<Background>,
    http: Option<Http>,
}

/// What all connections use.
pub(crate) struct Shared {
    pub(crate) engine: Engine,
    pub(crate) tls: Option<Tls>,
    pub(crate) databases: Databases,
    pub(crate) clients: Clients,
    pub(crate) trimmer: Trimmer,
}

impl Server {
    /// Takes connections at once, and returns when the tables are loaded. Views may be ready later.
    pub fn start(config: &Config) -> anyhow::Result<Self> {
        let Config { listen, workers, .. } = *config;
        crate::memory::set_limit(config.memory_limit);
        let password =
            config.password.as_ref().map(Password::verifier).transpose().map_err(worded)?;
        let claim = |path| Claim::new(Arc::clone(&config.disk), path);
        let mut claim = config.data.as_deref().map(claim).transpose().map_err(worded)?;
        let storage = claim.as_ref().map(|_| Arc::new(Storage::new(Arc::clone(&config.disk))));
        let mut read_folder = || claim.take().map(Folder::read).transpose().map_err(worded);
        let mut folder = None;
        if !listen.ip().to_canonical().is_loopback() && password.is_none() {
            folder = read_folder()?;
            ensure!(
                folder.as_ref().is_some_and(|folder| folder.cluster.has_password()),
                "refusing to listen on {listen}, beyond loopback, without a password: set \
                 TIDEWELL_PASSWORD, or first give a role a password on 127.0.0.1"
            );
        }
        let listener =
            TcpListener::bind(listen).with_context(|| format!("cannot listen on {listen}"))?;
        listener.set_nonblocking(true)?;
        let address = listener.local_addr()?;
        let http_port = config.http.map(http::Port::bind).transpose()?;
        let poll = Poll::new()?;
        let mut source = SourceFd(&listener.as_raw_fd());
        poll.registry().register(&mut source, LISTENER, Interest::READABLE)?;
        let waker = Waker::new(poll.registry(), LISTENER)?;

        let (clock, on_rest) = (config.clock.clone(), crate::memory::release_thread_cache);
        let engine = match &config.cluster {
            Some(cluster) => {
                let folder = config.data.clone().unwrap_or_else(std::env::temp_dir);
                Engine::lead(cluster.peers(workers)?, folder, clock, on_rest).map_err(worded)?
            }
            None => Engine::start(workers, clock, on_rest)?,
        };
        let shared = Arc::new(Shared {
            databases: Databases::new(&engine, storage.as_ref()),
            engine,
            tls: config.tls.clone(),
            clients: Clients::new(poll.registry().try_clone()?, waker),
            trimmer: Trimmer::start()?,
        });
        let acceptor = thread::Builder::new().name("acceptor".into()).spawn({
            let shared = Arc::clone(&shared);
            move || listen_until_stopped(&listener, poll, &shared)
        })?;
        let mut server = Self {
            address,
            shared,
            acceptor: Some(acceptor),
            storage,
            background: Vec::new(),
            http: None,
        };
        let (Shared { engine, databases, .. }, storage) = (&*server.shared, &server.storage);
        let folder = read_folder()?.or(folder);
        let mut cluster = folder.as_ref().map(|folder| folder.cluster.clone()).unwrap_or_default();
        password.into_iter().for_each(|verifier| cluster.set_superuser_password(verifier));
        databases.set_cluster(&Arc::new(cluster));
        let rebuilding = folder.zip(storage.as_ref()).map(|(folder, storage)| {
            let recover = || recover(folder, storage, engine, databases).map_err(worded);
            thread::scope(|scope| {
                let loader = thread::Builder::new().name("loader".into()).stack_size(STACK_BYTES);
                loader
                    .spawn_scoped(scope, recover)?
                    .join()
                    .map_err(|_| anyhow!("loading failed"))?
            })
        });
        let (rebuilding, slack) =
            (rebuilding.transpose()?.unwrap_or_default(), config.checkpoint_slack);
        server.background.extend(keep(engine.clone(), storage.clone(), slack, rebuilding)?);
        server.background.push(session::expire_rows(Arc::clone(&server.shared))?);
        server.http = http_port.map(|port| port.serve(address)).transpose()?;
        Ok(server)
    }

    /// The address that was bound.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn http_address(&self) -> Option<SocketAddr> {
        self.http.as_ref().map(Http::address)
    }

    /// How many connections to a database wait for a lock.
    pub fn lock_waits(&self, database: &str) -> usize {
        self.shared.databases.find(database, "").map_or(0, |database| database.locks.waits())
    }

    pub fn engine(&self) -> &Engine {
        &self.shared.engine
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.http = None;
        self.shared.clients.stop();
        if let Some(acceptor) = self.acceptor.take() {
            // A panic there has been printed already.
            let _ = acceptor.join();
        }
        self.background.clear();
        self.shared.databases.all().iter().for_each(|database| Sources::close(database));
        self.storage.iter().for_each(|storage| storage.close(&self.shared.engine));
    }
}

/// Makes `to` a copy of a data folder, which may be in use. Returns its size in bytes.
pub fn back_up(data: &Path, to: &Path) -> anyhow::Result<u64> {
    tidewell_store::back_up(Arc::new(FileSystem), data, to).map_err(worded)
}

/// For a terminal, where a SQLSTATE tells nothing.
pub(crate) fn worded(error: tidewell_data::Error) -> anyhow::Error {
    let more = [&error.detail, &error.hint].into_iter().flatten();
    anyhow!(more.fold(error.message.clone(), |all, more| format!("{all}\n{more}")))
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
                log!("cannot accept a connection: {error}");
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
