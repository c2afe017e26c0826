//! The engine: it keeps tables, maintains views and answers queries.
//!
//! | Module | Job |
//! |---|---|
//! | `coordinator` | The [`Engine`]: commit times, what has been published, reads and subscriptions |
//! | `arrangement` | Immutable sorted runs, which any thread can scan and seek |
//! | `kernel` | The relational operators, as plain state machines over column batches |
//! | `lattice` | The operators of the lattice path, which take deltas in any order |
//! | `once` | Runs a plan's kernels once, on the caller's thread |
//! | `worker`, `render` | Run a plan's kernels for ever, in timely dataflows |
//! | `cluster` | The same workers in several processes |
//! | `recursion` | Loops: partially ordered times, and differential's arrange, join and reduce |
//!
//! No other crate of the server names timely or differential.

mod arrangement;
mod cancel;
mod clock;
mod cluster;
mod coordinator;
mod errors;
mod kernel;
mod lattice;
mod once;
mod recursion;
mod render;
mod worker;

pub use cancel::Cancel;
pub use clock::{Clock, EPOCH_MICROSECONDS};
pub use cluster::{Peers, follow};
pub use coordinator::{Bookmark, Cue, Journal, OnError, Rehearsal, Request, TableImage};
pub use coordinator::{
    EagerSubscription, Engine, Event, Matches, Merging, Pinned, Start, Subscription, Time,
    Uniqueness, ViewSpec, WriteError, Writes,
};
pub use coordinator::{Frozen, conflict};
pub use coordinator::{Health, OperatorUsage, SubscriberStatus, ViewStatus, WorkerUsage};
pub use once::Rows;
