//! Forms the cluster, and forms it again whenever an epoch ends.

use std::collections::BTreeMap;
use std::io;
use std::net::TcpStream;
use std::sync::Arc;
use std::time::Instant;

use tidewell_data::{Error, Result, SqlState};

use super::door::{Door, Purpose, nonce};
use super::epoch::Epoch;
use super::message::{Order, send};
use super::{BEAT, Peers, RETRY, downlink};
use crate::coordinator::WeakEngine;
use crate::worker::Instance;

struct Leader {
    peers: Arc<Peers>,
    door: Door,
    engine: WeakEngine,
}

/// The thread ends with the engine.
pub(crate) fn start(peers: Peers, engine: WeakEngine) -> Result<()> {
    let peers = Arc::new(peers);
    let lead = || {
        let leader = Leader { door: Door::open(&peers, 0)?, peers: Arc::clone(&peers), engine };
        let run = move || while leader.lead_one_epoch().is_some() {};
        std::thread::Builder::new().name("leader".to_owned()).spawn(run)
    };
    lead().map(drop).map_err(|error| {
        let message = format!("cannot listen for the cluster on {}: {error}", peers.addresses[0]);
        Error::new(SqlState::IO_ERROR, message)
    })
}

impl Leader {
    /// `None` once the engine has gone.
    fn lead_one_epoch(&self) -> Option<()> {
        let (links, epoch) = (self.gather()?, Arc::new(Epoch::default()));
        match self.form(links, &epoch) {
            Ok(instance) => {
                self.engine.upgrade()?.run_on(instance);
                (self.peers.log)(&format!(
                    "the cluster of {} processes has formed",
                    self.peers.processes()
                ));
            }
            Err(error) => epoch.end(error.to_string()),
        }
        while epoch.cause().is_none() {
            // A caller tries again. It may be the return of a process whose loss is about to be found.
            drop(self.door.guests.recv_timeout(RETRY));
        }
        self.engine.upgrade()?.stop_workers();
        (self.peers.log)(&format!("the cluster is down, and views wait: {}", epoch.cause()?));
        Some(())
    }

    /// Waits for a link from every follower.
    fn gather(&self) -> Option<Vec<TcpStream>> {
        let (mut links, mut next_beat) = (BTreeMap::new(), Instant::now() + BEAT);
        let mut awaited = Vec::new();
        while links.len() + 1 < self.peers.processes() {
            self.engine.upgrade()?;
            let guest = self.door.guests.recv_timeout(RETRY).ok();
            links.extend(
                guest.filter(|it| it.purpose == Purpose::Link).map(|it| (it.process, it.socket)),
            );
            if next_beat <= Instant::now() {
                next_beat = Instant::now() + BEAT;
                links.retain(|_, link| send(link, &Order::Beat).is_ok());
                let absent: Vec<_> =
                    (1..self.peers.processes()).filter(|it| !links.contains_key(it)).collect();
                if absent != awaited && !absent.is_empty() {
                    let names =
                        absent.iter().map(|&at| format!("{at} ({})", self.peers.addresses[at]));
                    (self.peers.log)(&format!(
                        "waiting for process {}",
                        Vec::from_iter(names).join(", ")
                    ));
                }
                awaited = absent;
            }
        }
        Some(links.into_values().collect())
    }

    fn form(&self, mut links: Vec<TcpStream>, epoch: &Arc<Epoch>) -> io::Result<Instance> {
        let number = u64::from_le_bytes(nonce()?);
        for link in &mut links {
            epoch.adopt(link)?;
            send(link, &Order::Form(number))?;
        }
        let reporter = self.engine.reporter();
        let start = |(link, process)| downlink::start(link, process, &self.peers, epoch, &reporter);
        let followers = links.into_iter().zip(1..).map(start).collect::<io::Result<_>>()?;
        Ok(epoch
            .start_workers((&self.peers, 0, number), &self.door, &reporter)?
            .with_followers(followers))
    }
}
