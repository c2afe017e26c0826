//! What every workload shares: a server to drive, and ways to measure and report.

pub(crate) mod feed;
pub(crate) mod heap;
pub(crate) mod latency;
pub(crate) mod loopback;
pub(crate) mod pgbench;
pub(crate) mod postgres;
pub(crate) mod progress;
pub(crate) mod report;
pub(crate) mod resident;
pub(crate) mod server;
pub(crate) mod wire;
