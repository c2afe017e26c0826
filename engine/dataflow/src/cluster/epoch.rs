//! The connections of one epoch, and timely on top of them.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use parking_lot::Mutex;
use socket2::{SockRef, TcpKeepalive};
use timely::communication::allocator::ProcessBuilder;
use timely::communication::allocator::zero_copy::initialize::initialize_networking_from_sockets;
use timely::communication::allocator::zero_copy::stream::Stream;
use timely::communication::networking::MessageHeader;
use timely::communication::{AllocatorBuilder, Hooks};

use super::door::{Door, Purpose, Refusal, dial};
use super::{BEAT, Peers, SILENCE};
use crate::coordinator::Reporter;
use crate::worker::Instance;

const READ_BYTES: usize = 256 << 10;

#[derive(Default)]
pub(super) struct Epoch {
    sockets: Mutex<Vec<TcpStream>>,
    cause: OnceLock<String>,
}

/// A connection as timely sees it. Timely panics if one fails, and so poisons its workers. This one
/// gives it only whole messages, and then a proper end whatever has happened.
struct Cushioned {
    socket: TcpStream,
    process: usize,
    epoch: Arc<Epoch>,
    buffer: Vec<u8>,
    /// How far the buffer has been passed on, has whole messages, and is filled.
    passed: usize,
    whole: usize,
    filled: usize,
    has_ended: bool,
}

impl Epoch {
    /// The connection ends with the epoch.
    pub(super) fn adopt(&self, socket: &TcpStream) -> io::Result<()> {
        self.sockets.lock().push(socket.try_clone()?);
        self.cause().map_or(Ok(()), |cause| Err(io::Error::other(cause.to_owned())))
    }

    /// The first cause is the one that is kept.
    pub(super) fn end(&self, cause: impl Into<String>) {
        let mut sockets = self.sockets.lock();
        for socket in sockets.drain(..) {
            // It may have ended already.
            let _ = socket.shutdown(Shutdown::Both);
        }
        // Whoever sees the cause can send nothing more.
        self.cause.get_or_init(|| cause.into());
    }

    pub(super) fn lose(&self, process: usize, error: &io::Error) {
        self.end(match error.kind() {
            ErrorKind::WouldBlock | ErrorKind::TimedOut => {
                format!("process {process} has been silent for {SILENCE:?}")
            }
            ErrorKind::UnexpectedEof => format!("process {process} has closed its connection"),
            _ => format!("process {process}: {error}"),
        });
    }

    pub(super) fn cause(&self) -> Option<&str> {
        self.cause.get().map(String::as_str)
    }

    /// Calls each earlier process, waits for each later one, and starts this one's workers.
    pub(super) fn start_workers(
        self: &Arc<Self>,
        (peers, process, number): (&Peers, usize, u64),
        door: &Door,
        reporter: &Reporter,
    ) -> io::Result<Instance> {
        let mut sockets: Vec<_> = (0..peers.processes()).map(|_| None).collect();
        for (to, place) in sockets[..process].iter_mut().enumerate() {
            *place =
                Some(dial(peers, process, to, Purpose::Data(number)).map_err(|it| match it {
                    Refusal::Final(reason) => io::Error::other(reason),
                    Refusal::Unreachable(error) => {
                        io::Error::other(format!("process {to}: {error}"))
                    }
                })?);
        }
        let deadline = Instant::now() + SILENCE;
        while let Some(late) = (process + 1..sockets.len()).find(|&at| sockets[at].is_none()) {
            let absent =
                |_| io::Error::other(format!("process {late} has not called process {process}"));
            let guest = door.guests.recv_deadline(deadline).map_err(absent)?;
            if guest.purpose == Purpose::Data(number) {
                sockets[guest.process] = Some(guest.socket);
            }
        }
        let cushion =
            |(at, socket): (usize, Option<_>)| socket.map(|it| self.cushion(it, at)).transpose();
        let sockets = sockets.into_iter().enumerate().map(cushion).collect::<io::Result<_>>()?;
        let hooks = Hooks::default();
        let local = ProcessBuilder::new_typed_vector(peers.workers, hooks.refill.clone(), None);
        let (builders, threads) =
            initialize_networking_from_sockets(local, sockets, process, peers.workers, hooks)?;
        let builders = builders.into_iter().map(AllocatorBuilder::Tcp).collect();
        Instance::on(builders, Box::new(threads), reporter).map_err(io::Error::other)
    }

    /// Timely's connections may rightly be silent, so the system must find out if one is cut.
    fn cushion(self: &Arc<Self>, socket: TcpStream, process: usize) -> io::Result<Cushioned> {
        socket.set_read_timeout(None)?;
        let options = SockRef::from(&socket);
        options.set_tcp_keepalive(&TcpKeepalive::new().with_time(SILENCE).with_interval(BEAT))?;
        #[cfg(target_os = "linux")]
        options.set_tcp_user_timeout(Some(2 * SILENCE))?;
        self.adopt(&socket)?;
        Ok(Cushioned::new(socket, process, Arc::clone(self)))
    }
}

impl Cushioned {
    fn new(socket: TcpStream, process: usize, epoch: Arc<Epoch>) -> Self {
        let (buffer, passed, whole, filled, has_ended) = Default::default();
        Self { socket, process, epoch, buffer, passed, whole, filled, has_ended }
    }

    fn fill(&mut self) -> io::Result<()> {
        if self.passed > 0 {
            self.buffer.copy_within(self.passed..self.filled, 0);
            (self.filled, self.passed, self.whole) = (self.filled - self.passed, 0, 0);
        }
        if self.filled == 0 && self.buffer.len() > READ_BYTES {
            self.buffer = Vec::new();
        }
        if self.filled == self.buffer.len() {
            self.buffer.resize(READ_BYTES.max(2 * self.filled), 0);
        }
        match self.socket.read(&mut self.buffer[self.filled..]) {
            Ok(0) => return Err(ErrorKind::UnexpectedEof.into()),
            Ok(count) => self.filled += count,
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
        while let Some(header) = MessageHeader::try_read(&self.buffer[self.whole..self.filled]) {
            if header.length == 0 {
                return Err(ErrorKind::UnexpectedEof.into());
            }
            self.whole += header.required_bytes();
        }
        Ok(())
    }
}

impl Read for Cushioned {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while self.passed == self.whole && !self.has_ended {
            if let Err(error) = self.fill() {
                self.epoch.lose(self.process, &error);
                // Timely's last message is a header of zeros.
                self.buffer = vec![0; size_of::<MessageHeader>()];
                (self.passed, self.whole, self.has_ended) = (0, self.buffer.len(), true);
            }
        }
        let count = (&self.buffer[self.passed..self.whole]).read(out)?;
        self.passed += count;
        Ok(count)
    }
}

impl Write for Cushioned {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.socket.write_all(bytes).unwrap_or_else(|error| self.epoch.lose(self.process, &error));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Stream for Cushioned {
    fn try_clone(&self) -> io::Result<Self> {
        Ok(Self::new(self.socket.try_clone()?, self.process, Arc::clone(&self.epoch)))
    }

    fn set_nonblocking(&self, nonblocking: bool) -> io::Result<()> {
        self.socket.set_nonblocking(nonblocking)
    }

    fn shutdown(&self, _: Shutdown) -> io::Result<()> {
        self.epoch.end("the workers have stopped");
        Ok(())
    }
}
