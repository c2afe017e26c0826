//! How one process of a cluster reaches another.
//!
//! The caller sends a fixed greeting, and each side then proves the key with an HMAC over both their
//! nonces, the caller first. Nothing of any variable length is read before that.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crossbeam_channel::{Receiver, Sender};
use hmac::{Hmac, KeyInit, Mac};
use serde::{Deserialize, Serialize};
use sha2::Sha256;

use super::message::{receive, send};
use super::{Peers, RETRY, SILENCE};

const GREETING: [u8; 16] = *b"tidewell cluster";

/// A further caller ends the oldest of these, so that strangers can neither pile up nor keep a peer out.
const MOST_CALLERS: usize = 64;

type Nonce = [u8; 32];

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Purpose {
    Link,
    /// Timely's connection, in the epoch that has this number.
    Data(u64),
}

#[derive(Serialize, Deserialize)]
struct Hello {
    build: String,
    processes: usize,
    workers: usize,
    from: usize,
    to: usize,
    purpose: Purpose,
}

/// A caller that has proved the key.
pub(super) struct Guest {
    pub(super) process: usize,
    pub(super) purpose: Purpose,
    pub(super) socket: TcpStream,
}

pub(super) enum Refusal {
    /// Trying again cannot help.
    Final(String),
    Unreachable(io::Error),
}

/// Listens until it is dropped.
pub(super) struct Door {
    pub(super) guests: Receiver<Guest>,
    address: SocketAddr,
    is_closed: Arc<AtomicBool>,
}

impl Door {
    pub(super) fn open(peers: &Arc<Peers>, process: usize) -> io::Result<Self> {
        let listener = TcpListener::bind(&peers.addresses[process])?;
        let (admit, guests) = crossbeam_channel::unbounded();
        let door = Self { guests, address: listener.local_addr()?, is_closed: Arc::default() };
        let (peers, is_closed) = (Arc::clone(peers), Arc::clone(&door.is_closed));
        let listen = move || {
            let mut callers = VecDeque::new();
            for socket in listener.incoming().take_while(|_| !is_closed.load(Ordering::SeqCst)) {
                let Ok(socket) = socket.map(Arc::new) else {
                    std::thread::sleep(RETRY);
                    continue;
                };
                callers.retain(|caller: &std::sync::Weak<TcpStream>| caller.strong_count() > 0);
                if callers.len() >= MOST_CALLERS {
                    let oldest = callers.pop_front().and_then(|caller| caller.upgrade());
                    let _ = oldest.map(|caller| caller.shutdown(Shutdown::Both));
                }
                callers.push_back(Arc::downgrade(&socket));
                let (peers, admit) = (Arc::clone(&peers), admit.clone());
                // A caller that fails, or gets no thread, is simply let go.
                let _ = std::thread::Builder::new()
                    .spawn(move || answer(&socket, &peers, process, &admit));
            }
        };
        std::thread::Builder::new().name("door".to_owned()).spawn(listen)?;
        Ok(door)
    }
}

impl Drop for Door {
    fn drop(&mut self) {
        self.is_closed.store(true, Ordering::SeqCst);
        // It wakes the thread that listens.
        let _ = TcpStream::connect_timeout(&self.address, RETRY);
    }
}

impl From<io::Error> for Refusal {
    fn from(error: io::Error) -> Self {
        Self::Unreachable(error)
    }
}

pub(super) fn dial(
    peers: &Peers,
    from: usize,
    to: usize,
    purpose: Purpose,
) -> Result<TcpStream, Refusal> {
    let name = &peers.addresses[to];
    let tries =
        name.to_socket_addrs()?.map(|address| TcpStream::connect_timeout(&address, SILENCE));
    let mut outcome = Err(io::Error::other("the host has no address"));
    for next in tries {
        outcome = next;
        if outcome.is_ok() {
            break;
        }
    }
    let mut socket = outcome?;
    prepare(&socket)?;
    let own = nonce()?;
    socket.write_all(&[&GREETING[..], &own].concat())?;
    let theirs = read(&socket)?;
    socket.write_all(&proof(peers, b"caller", &own, &theirs).finalize().into_bytes())?;
    if proof(peers, b"listener", &own, &theirs).verify_slice(&read::<32>(&socket)?).is_err() {
        return Err(Refusal::Final(format!("{name} has a different TIDEWELL_CLUSTER_KEY")));
    }
    let (build, processes, workers) = (peers.build.clone(), peers.processes(), peers.workers);
    send(&mut socket, &Hello { build, processes, workers, from, to, purpose })?;
    match receive::<Option<String>>(&mut socket)? {
        Some(reason) => Err(Refusal::Final(format!("{name} refuses this process: {reason}"))),
        None => Ok(socket),
    }
}

fn answer(
    mut socket: &TcpStream,
    peers: &Peers,
    process: usize,
    admit: &Sender<Guest>,
) -> io::Result<()> {
    prepare(socket)?;
    if read(socket)? != GREETING {
        return Ok(());
    }
    let (theirs, own, caller) = (read(socket)?, nonce()?, socket.peer_addr()?);
    socket.write_all(&own)?;
    if proof(peers, b"caller", &theirs, &own).verify_slice(&read::<32>(socket)?).is_err() {
        (peers.log)(&format!("refused a process at {caller}: it has a different cluster key"));
        return socket.write_all(&Nonce::default());
    }
    socket.write_all(&proof(peers, b"listener", &theirs, &own).finalize().into_bytes())?;
    let hello: Hello = receive(&mut socket)?;
    let objection = hello.objection(peers, process);
    send(&mut socket, &objection)?;
    if let Some(reason) = objection {
        (peers.log)(&format!("refused a process at {caller}: {reason}"));
        return Ok(());
    }
    // No one takes guests once the door is closed.
    let _ = admit.send(Guest {
        process: hello.from,
        purpose: hello.purpose,
        socket: socket.try_clone()?,
    });
    Ok(())
}

impl Hello {
    fn objection(&self, peers: &Peers, process: usize) -> Option<String> {
        let Self { build, processes, workers, from, to, .. } = self;
        Some(if *build != peers.build {
            format!("it is the build {build}, and the cluster runs {}", peers.build)
        } else if *workers != peers.workers {
            format!("it has {workers} worker(s), and the cluster has --workers {}", peers.workers)
        } else if *processes != peers.processes() {
            format!(
                "its --peers lists {processes} processes, and the cluster's {}",
                peers.processes()
            )
        } else if *to != process || !(process + 1..*processes).contains(from) {
            format!("its --peers takes process {process} for process {to}")
        } else {
            return None;
        })
    }
}

fn prepare(socket: &TcpStream) -> io::Result<()> {
    socket.set_nodelay(true)?;
    socket.set_read_timeout(Some(SILENCE))
}

fn proof(peers: &Peers, role: &[u8], caller: &Nonce, listener: &Nonce) -> Hmac<Sha256> {
    let mac = Hmac::<Sha256>::new_from_slice(&peers.key).expect("HMAC takes a key of any length");
    mac.chain_update(caller).chain_update(listener).chain_update(role)
}

pub(super) fn nonce<const N: usize>() -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map(|()| bytes).map_err(|error| io::Error::other(error.to_string()))
}

fn read<const N: usize>(mut socket: &TcpStream) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    socket.read_exact(&mut bytes).map(|()| bytes)
}
