//! The bytes to and from upstream, and the TLS that they may go through.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use rustls::{ClientConnection, Stream};
use tidewell_data::{Error, Result};
use tidewell_dataflow::Cancel;

use super::address::{Address, SslMode};
use super::{disconnected, malformed, tls};

/// The longest that a read waits, and so how soon a cancel is noticed.
const POLL: Duration = Duration::from_millis(50);

const SSL_REQUEST: [u8; 8] = *b"\0\0\0\x08\x04\xd2\x16\x2f";

pub(super) struct Socket {
    tcp: TcpStream,
    tls: Option<Box<ClientConnection>>,
}

impl Socket {
    pub(super) fn open(address: &Address, cancel: &Cancel) -> Result<Self> {
        let deadline = Instant::now() + address.connect_timeout;
        let tcp = connect(address, deadline, cancel)?;
        (tcp.set_nodelay(true))
            .and_then(|()| tcp.set_read_timeout(Some(POLL)))
            .and_then(|()| tcp.set_write_timeout(Some(address.longest_silence)))
            .map_err(disconnected)?;
        let mut socket = Self { tcp, tls: None };
        if address.ssl_mode != SslMode::Disable {
            socket.encrypt(address, deadline, cancel)?;
        }
        Ok(socket)
    }

    pub(super) fn send(&mut self, bytes: &[u8]) -> Result<()> {
        let sent = match &mut self.tls {
            Some(tls) => {
                let mut stream = Stream::new(&mut **tls, &mut self.tcp);
                stream.write_all(bytes).and_then(|()| stream.flush())
            }
            None => self.tcp.write_all(bytes),
        };
        sent.map_err(disconnected)
    }

    /// Gives 0 if nothing comes for a short while.
    pub(super) fn receive(&mut self, buffer: &mut [u8]) -> Result<usize> {
        let read = match &mut self.tls {
            Some(tls) => Stream::new(&mut **tls, &mut self.tcp).read(buffer),
            None => self.tcp.read(buffer),
        };
        match read {
            Ok(1..) => read.map_err(disconnected),
            Err(error) if is_pause(&error) => Ok(0),
            Err(error) if error.kind() != ErrorKind::UnexpectedEof => Err(disconnected(error)),
            _ => Err(disconnected("it was closed")),
        }
    }

    /// Like [`Self::receive`], but it does not wait at all.
    pub(super) fn receive_now(&mut self, buffer: &mut [u8]) -> Result<usize> {
        self.tcp.set_nonblocking(true).map_err(disconnected)?;
        let received = self.receive(buffer);
        self.tcp.set_nonblocking(false).map_err(disconnected).and(received)
    }

    /// It reads the answer's one byte alone, so no plain text can pass for encrypted.
    fn encrypt(&mut self, address: &Address, deadline: Instant, cancel: &Cancel) -> Result<()> {
        let mut answer = [0];
        self.send(&SSL_REQUEST)?;
        while self.receive(&mut answer)? == 0 {
            check_in_time(deadline, cancel)?;
        }
        match &answer {
            b"S" => {}
            b"N" if address.ssl_mode == SslMode::Prefer => return Ok(()),
            b"N" => {
                let hint = "Set ssl = on upstream, or use sslmode=prefer.";
                return Err(disconnected("it does not offer TLS").with_hint(hint));
            }
            _ => return Err(malformed("an answer that is not PostgreSQL's")),
        }
        let mut tls = Box::new(tls::client(address)?);
        while tls.is_handshaking() {
            check_in_time(deadline, cancel)?;
            if let Some(error) = tls.complete_io(&mut self.tcp).err().filter(|it| !is_pause(it)) {
                return Err(disconnected(format_args!("TLS: {error}")).with_hint(
                    "sslrootcert must hold the authority of upstream's certificate, and for \
                     verify-full that must list the host among its alternative names.",
                ));
            }
        }
        self.tls = Some(tls);
        Ok(())
    }
}

/// Neither a name's lookup nor a connect can be interrupted, so a thread of their own does them.
fn connect(address: &Address, deadline: Instant, cancel: &Cancel) -> Result<TcpStream> {
    let (place, timeout) = ((address.host.clone(), address.port), address.connect_timeout);
    let attempt = move || {
        let places: Vec<_> = place.to_socket_addrs()?.collect();
        let mut outcome = Err(ErrorKind::NotFound.into());
        for place in &places {
            let share = timeout / places.len() as u32;
            outcome = outcome.or_else(|_| TcpStream::connect_timeout(place, share));
        }
        outcome
    };
    let (sender, outcome) = mpsc::channel();
    let connector = thread::Builder::new().name("connector".into());
    connector.spawn(move || sender.send(attempt())).map_err(disconnected)?;
    loop {
        match outcome.recv_timeout(POLL) {
            Ok(outcome) => return outcome.map_err(|error| unreachable(address, &error)),
            Err(_) => check_in_time(deadline, cancel)?,
        }
    }
}

fn unreachable(Address { host, port, .. }: &Address, cause: &io::Error) -> Error {
    let message = format!("could not connect to upstream at \"{host}\", port {port}: {cause}");
    disconnected("").with_message(message).with_hint(
        "Check the host and the port, and that PostgreSQL is running and has this address in \
         listen_addresses.",
    )
}

fn check_in_time(deadline: Instant, cancel: &Cancel) -> Result<()> {
    cancel.check()?;
    if Instant::now() < deadline { Ok(()) } else { Err(disconnected("connect_timeout has passed")) }
}

fn is_pause(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut | ErrorKind::Interrupted)
}
