//! A process's resident memory, as Linux reports it.

use anyhow::{Context, Result};

/// Resident memory in megabytes of 10⁶ bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Resident {
    pub(crate) now: f64,
    /// The most since the process started.
    pub(crate) peak: f64,
}

impl Resident {
    pub(crate) fn of(pid: u32) -> Result<Self> {
        let path = format!("/proc/{pid}/status");
        let status = std::fs::read_to_string(&path)
            .with_context(|| format!("measuring memory needs Linux's {path}"))?;
        Self::parse(&status).with_context(|| format!("{path} has no VmRSS or VmHWM"))
    }

    pub(crate) fn own() -> Result<Self> {
        Self::of(std::process::id())
    }

    fn parse(status: &str) -> Option<Self> {
        let megabytes = |field: &str| {
            let value = status.lines().find_map(|line| line.strip_prefix(field))?;
            let kibibytes: f64 = value.split_whitespace().next()?.parse().ok()?;
            Some(kibibytes * 1024.0 / 1e6)
        };
        Some(Self { now: megabytes("VmRSS:")?, peak: megabytes("VmHWM:")? })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_both_fields() {
        let resident = Resident::parse("Name:\tx\nVmHWM:\t  2000 kB\nVmRSS:\t  1000 kB\n").unwrap();
        assert_eq!((resident.now, resident.peak), (1.024, 2.048));
        assert_eq!(Resident::parse("Name:\tzombie\n"), None);
    }
}
