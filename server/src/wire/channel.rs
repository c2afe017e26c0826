//! A client's socket, and the TLS that may run over it.

use std::cell::RefCell;
use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::sync::Arc;

use rustls::{ServerConnection, Stream};
use tidewell_data::{Error, Result};

use crate::Tls;

pub(super) struct Channel<'a> {
    pub(super) socket: &'a TcpStream,
    tls: RefCell<Option<Box<ServerConnection>>>,
}

impl<'a> Channel<'a> {
    pub(super) fn new(socket: &'a TcpStream) -> Self {
        Self { socket, tls: RefCell::default() }
    }

    /// The next read makes the handshake.
    pub(super) fn encrypt(&self, tls: &Tls) -> Result<()> {
        let connection = ServerConnection::new(Arc::clone(&tls.0));
        let connection = connection.map_err(|error| Error::internal(error.to_string()))?;
        self.tls.replace(Some(Box::new(connection)));
        Ok(())
    }

    pub(super) fn is_encrypted(&self) -> bool {
        self.tls.borrow().is_some()
    }

    pub(super) fn is_loopback(&self) -> bool {
        self.socket.peer_addr().is_ok_and(|peer| peer.ip().to_canonical().is_loopback())
    }

    /// Whether its bytes stay on this machine.
    pub(super) fn is_local(&self) -> bool {
        let ends = self.socket.peer_addr().ok().zip(self.socket.local_addr().ok());
        self.is_loopback() || ends.is_some_and(|(peer, own)| peer.ip() == own.ip())
    }

    pub(super) fn send(&self, bytes: &[u8]) -> io::Result<()> {
        let mut socket = self.socket;
        let mut tls = self.tls.borrow_mut();
        let Some(tls) = tls.as_deref_mut() else { return socket.write_all(bytes) };
        let mut stream = Stream::new(tls, &mut socket);
        stream.write_all(bytes).and_then(|()| stream.flush())
    }
}

impl Read for &Channel<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut socket = self.socket;
        match self.tls.borrow_mut().as_deref_mut() {
            Some(tls) => Stream::new(tls, &mut socket).read(buffer),
            None => socket.read(buffer),
        }
    }
}

impl Drop for Channel<'_> {
    fn drop(&mut self) {
        // A client that does not read must not hold the thread.
        if let Some(tls) = self.tls.get_mut()
            && self.socket.set_nonblocking(true).is_ok()
        {
            tls.send_close_notify();
            let _ = tls.write_tls(&mut self.socket);
        }
    }
}
