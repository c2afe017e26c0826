//! One timely instance over several processes.
//!
//! Process 0, the *leader*, has the coordinator. Each other process, a *follower*, has only workers.
//! Rows and progress go between any two processes through timely's own communication layer, and each
//! follower also has a *link* to the leader, for commands and reports.
//!
//! All these connections make one *epoch*. When any of them fails or falls silent the whole epoch ends,
//! and the next one starts with no state. So a follower holds nothing that the leader cannot give it again.
//!
//! | Module | Job |
//! |---|---|
//! | `door` | Listening, dialling, and the proof of the key |
//! | `epoch` | The connections of one epoch, and timely on top of them |
//! | `message` | What goes over a link |
//! | `leader`, `downlink` | Forms the cluster; turns commands into orders, and reports into calls |
//! | `shipper` | Sends a follower the rows that an order needs |
//! | `follower`, `uplink` | Joins it; turns orders into commands, and calls into reports |

mod door;
mod downlink;
mod epoch;
mod follower;
pub(crate) mod leader;
mod message;
mod shipper;
mod uplink;

use std::time::Duration;

pub(crate) use downlink::Downlink;
pub use follower::follow;

/// Each end of a link says something this often, and gives the other up after `SILENCE`.
const BEAT: Duration = Duration::from_secs(1);
const SILENCE: Duration = Duration::from_secs(5);

/// The pause between two tries to reach a process.
const RETRY: Duration = Duration::from_millis(100);

/// What every process of a cluster is started with.
#[derive(Clone)]
pub struct Peers {
    /// `HOST:PORT` of each process, the leader first.
    pub addresses: Vec<String>,
    pub key: Vec<u8>,
    /// Tells one program from another.
    pub build: String,
    /// In each process.
    pub workers: usize,
    /// Is told when the cluster forms or breaks, and of processes that are refused.
    pub log: fn(&str),
}

impl Peers {
    fn processes(&self) -> usize {
        self.addresses.len()
    }

    pub(crate) fn shards(&self) -> usize {
        self.processes() * self.workers
    }
}
