//! The open connections, and the ways to interrupt one: a cancel request, a hang-up and shutdown.

use std::collections::HashMap;
use std::net::{Shutdown, TcpStream};
use std::os::fd::AsRawFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use mio::unix::SourceFd;
use mio::{Interest, Registry, Token};
use parking_lot::{Condvar, Mutex};
use tidewell_data::{Error, Result, SqlState};
use tidewell_dataflow::Cancel;

/// One more is refused with `53300`.
pub const MAX_CONNECTIONS: usize = 1000;

/// How long shutdown waits for clients to take their last message.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(2);

pub(crate) struct Clients {
    open: Mutex<Open>,
    left: Condvar,
    stopping: AtomicBool,
    /// Reports to the accepting thread, which calls [`Self::hung_up`].
    hang_ups: Registry,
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

/// While it lives, a hang-up interrupts the connection.
pub(crate) struct Watch<'a>(&'a Admission<'a>);

impl Clients {
    pub(crate) fn new(hang_ups: Registry) -> Self {
        Self { open: Mutex::default(), left: Condvar::new(), stopping: false.into(), hang_ups }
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
        let client = Arc::new(Client { key, socket, cancel: Cancel::new() });
        open.clients.insert(key.id, Arc::clone(&client));
        Ok(Admission { clients: self, client })
    }

    pub(crate) fn cancel(&self, key: CancelKey) {
        if let Some(client) = self.open.lock().clients.get(&key.id).filter(|c| c.key == key) {
            let message = "canceling statement due to user request";
            client.cancel.cancel(Error::new(SqlState::QUERY_CANCELED, message));
        }
    }

    pub(crate) fn hung_up(&self, token: Token) {
        if let Some(client) = self.open.lock().clients.get(&(token.0 as u32)) {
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
    }
}

impl Admission<'_> {
    pub(crate) fn key(&self) -> CancelKey {
        self.client.key
    }

    pub(crate) fn cancel(&self) -> &Cancel {
        &self.client.cancel
    }

    /// For a wait with no end of its own, during which the thread does not read its socket.
    pub(crate) fn watch(&self) -> Result<Watch<'_>> {
        let mut source = SourceFd(&self.client.socket.as_raw_fd());
        let token = Token(self.client.key.id as usize);
        match self.clients.hang_ups.register(&mut source, token, Interest::READABLE) {
            Ok(()) => Ok(Watch(self)),
            Err(error) => Err(Error::internal(format!("cannot watch the connection: {error}"))),
        }
    }
}

impl Drop for Admission<'_> {
    fn drop(&mut self) {
        self.clients.open.lock().clients.remove(&self.client.key.id);
        self.clients.left.notify_all();
    }
}

impl Drop for Watch<'_> {
    fn drop(&mut self) {
        let Admission { clients, client } = self.0;
        // Closing the socket ends the watch in any case.
        let _ = clients.hang_ups.deregister(&mut SourceFd(&client.socket.as_raw_fd()));
    }
}

pub(crate) fn connection_lost() -> Error {
    Error::new(SqlState::CONNECTION_FAILURE, "connection to client lost")
}

fn shutting_down() -> Error {
    Error::new(SqlState::ADMIN_SHUTDOWN, "terminating connection due to administrator command")
}

#[derive(Default)]
struct Open {
    clients: HashMap<u32, Arc<Client>>,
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
}
