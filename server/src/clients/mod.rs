//! The open connections, and the ways to interrupt one: a cancel request, a hang-up, a timeout
//! and shutdown.

mod clock;
mod presence;

use std::collections::{HashMap, VecDeque};
use std::net::{Shutdown, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use mio::{Registry, Token, Waker};
use parking_lot::{Condvar, Mutex};
use tidewell_data::{Error, Result, SqlState};
use tidewell_dataflow::Cancel;

pub(crate) use clock::Activity;
use clock::{Clock, PATROL};
pub(crate) use presence::{Interruption, Presence};

/// One more is refused with `53300`.
pub(crate) const MAX_CONNECTIONS: usize = 1000;

/// How long a client may take to say who it is. Beyond so many that have not, the oldest is dropped.
const STARTUP_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_STARTING: usize = 1000;

/// How long shutdown waits for clients to take their last message.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(2);

pub(crate) struct Clients {
    open: Mutex<Open>,
    left: Condvar,
    stopping: AtomicBool,
    /// Reports to the accepting thread, which calls [`Self::hung_up`].
    hang_ups: Registry,
    /// Wakes that thread, which also calls [`Self::patrol`].
    waker: Waker,
}

/// What a client must present to cancel a statement.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct CancelKey {
    pub(crate) id: u32,
    pub(crate) secret: u32,
}

/// A connection's place among the open ones, until it is dropped.
pub(crate) struct Admission<'a> {
    clients: &'a Clients,
    client: Arc<Client>,
}

impl Clients {
    pub(crate) fn new(hang_ups: Registry, waker: Waker) -> Self {
        // Otherwise connections could leave the store no file to open. The system may allow fewer.
        let _ = rlimit::increase_nofile_limit(2 * (MAX_CONNECTIONS + MAX_STARTING) as u64);
        let (open, left, stopping) = Default::default();
        Self { open, left, stopping, hang_ups, waker }
    }

    /// Notes a new connection, which must soon be admitted.
    pub(crate) fn arrive(&self, socket: &Arc<TcpStream>) {
        self.open.lock().starting.push_back((Instant::now(), Arc::downgrade(socket)));
    }

    /// Ends what is overdue. Returns how soon it must be called again, unless a client arrives.
    pub(crate) fn patrol(&self) -> Option<Duration> {
        let (mut open, now) = (self.open.lock(), Instant::now());
        open.starting.retain(|(_, socket)| socket.strong_count() > 0);
        while let is_crowded = open.starting.len() > MAX_STARTING
            && let Some((_, socket)) = open
                .starting
                .pop_front_if(|(since, _)| is_crowded || now - *since > STARTUP_TIMEOUT)
        {
            // It fails only if the client has gone already.
            let _ = socket.upgrade().map(|socket| socket.shutdown(Shutdown::Both));
        }
        let pauses = open.clients.values().map(|client| client.patrol(self, now));
        pauses.chain(open.starting.front().map(|_| PATROL)).min()
    }

    pub(crate) fn admit(&self, socket: Arc<TcpStream>) -> Result<Admission<'_>> {
        let secret = getrandom::u32().map_err(|error| Error::internal(error.to_string()))?;
        let mut open = self.open.lock();
        self.check_running()?;
        if open.clients.len() >= MAX_CONNECTIONS {
            let message = "sorry, too many clients already";
            return Err(Error::new(SqlState::TOO_MANY_CONNECTIONS, message)
                .with_detail(format!("The limit is {MAX_CONNECTIONS} connections.")));
        }
        let key = CancelKey { id: open.unused_id(), secret };
        open.starting.retain(|(_, other)| other.as_ptr() != Arc::as_ptr(&socket));
        let presence = Arc::new(Mutex::new(Presence::at(socket.peer_addr().ok())));
        let client = Arc::new(Client {
            key,
            socket,
            cancel: Cancel::new(),
            clock: Mutex::default(),
            presence,
        });
        open.clients.insert(key.id, Arc::clone(&client));
        Ok(Admission { clients: self, client })
    }

    pub(crate) fn cancel(&self, key: CancelKey) {
        if let Some(client) = self.open.lock().clients.get(&key.id).filter(|c| c.key == key) {
            client.cancel.cancel(cancelled());
        }
    }

    pub(crate) fn hung_up(&self, token: Token) {
        if let Some(client) = self.open.lock().clients.get(&(token.0 as u32)) {
            let mut clock = client.clock.lock();
            clock.end.get_or_insert_with(connection_lost);
            client.cancel.cancel(connection_lost());
        }
    }

    pub(crate) fn is_stopping(&self) -> bool {
        self.stopping.load(Ordering::SeqCst)
    }

    pub(crate) fn check_running(&self) -> Result<()> {
        if self.is_stopping() { Err(shutting_down()) } else { Ok(()) }
    }

    /// Ends every connection, and admits no more.
    pub(crate) fn stop(&self) {
        self.stopping.store(true, Ordering::SeqCst);
        let mut open = self.open.lock();
        // The first wakes the threads that read. The second wakes those whose client does not.
        for how in [Shutdown::Read, Shutdown::Both] {
            for client in open.clients.values() {
                client.cancel.cancel(shutting_down());
                // It fails only if the client has gone already.
                let _ = client.socket.shutdown(how);
            }
            self.left.wait_while_for(&mut open, |open| !open.clients.is_empty(), SHUTDOWN_GRACE);
        }
        self.wake();
    }

    fn wake(&self) {
        // It fails only if the accepting thread has ended.
        let _ = self.waker.wake();
    }
}

impl Admission<'_> {
    pub(crate) fn key(&self) -> CancelKey {
        self.client.key
    }

    pub(crate) fn cancel(&self) -> &Cancel {
        &self.client.cancel
    }
}

impl Drop for Admission<'_> {
    fn drop(&mut self) {
        self.clients.open.lock().clients.remove(&self.client.key.id);
        self.clients.left.notify_all();
    }
}

pub(crate) fn connection_lost() -> Error {
    Error::new(SqlState::CONNECTION_FAILURE, "connection to client lost")
}

fn cancelled() -> Error {
    Error::new(SqlState::QUERY_CANCELED, "canceling statement due to user request")
}

fn shutting_down() -> Error {
    Error::new(SqlState::ADMIN_SHUTDOWN, "terminating connection due to administrator command")
}

#[derive(Default)]
struct Open {
    clients: HashMap<u32, Arc<Client>>,
    /// Those that have yet to be admitted, oldest first.
    starting: VecDeque<(Instant, Weak<TcpStream>)>,
    last_id: u32,
}

impl Open {
    /// Clients read an id as a process id, so it is a positive `i32`.
    fn unused_id(&mut self) -> u32 {
        loop {
            self.last_id = self.last_id % i32::MAX as u32 + 1;
            if !self.clients.contains_key(&self.last_id) {
                return self.last_id;
            }
        }
    }
}

struct Client {
    key: CancelKey,
    socket: Arc<TcpStream>,
    cancel: Cancel,
    clock: Mutex<Clock>,
    presence: Arc<Mutex<Presence>>,
}
