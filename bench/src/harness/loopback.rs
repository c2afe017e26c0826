//! The bytes that have passed through the loopback interface, with their TCP and IP headers.

use anyhow::{Context, Result};

pub(crate) fn bytes() -> Result<f64> {
    let devices = std::fs::read_to_string("/proc/net/dev")?;
    let counters = devices.lines().find_map(|line| line.trim_start().strip_prefix("lo:"));
    let received = counters.and_then(|counters| counters.split_whitespace().next());
    Ok(received.context("there is no loopback interface")?.parse()?)
}
