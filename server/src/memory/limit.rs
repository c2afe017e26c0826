//! The size of the memory limit.

use std::fs;
use std::path::Path;

use tidewell_data::interrupt::Budget;

/// By default the limit is so many quarters of the memory that the process may use.
const DEFAULT_QUARTERS: u64 = 3;

/// With less, an empty server could not answer.
const LEAST_BYTES: u64 = 32 << 20;

/// What is assumed where the system does not say.
const ASSUMED_MACHINE_BYTES: u64 = 8 << 30;

/// Reads a size such as `512MB` or `1.5 GiB`. As in PostgreSQL, each unit is 1024 of the one before.
pub fn parse_size(text: &str) -> Result<u64, String> {
    let lower = text.trim().to_ascii_lowercase();
    let number = lower.trim_end_matches(char::is_alphabetic);
    let shift = match &lower[number.len()..] {
        "" | "b" => Some(0),
        "k" | "kb" | "kib" => Some(10),
        "m" | "mb" | "mib" => Some(20),
        "g" | "gb" | "gib" => Some(30),
        "t" | "tb" | "tib" => Some(40),
        _ => None,
    };
    let Some((number, shift)) = number.trim_end().parse::<f64>().ok().zip(shift) else {
        return Err("write a number and a unit, such as 512MB or 4GB".to_owned());
    };
    match (number * (1_u64 << shift) as f64) as u64 {
        bytes @ LEAST_BYTES.. => Ok(bytes),
        _ => Err(format!("the least is {}MB", LEAST_BYTES >> 20)),
    }
}

/// The limit is the whole process's, so the last server to start sets it.
pub(crate) fn set_limit(limit: Option<u64>) {
    let machine = available(Path::new("/")).unwrap_or(ASSUMED_MACHINE_BYTES);
    let limit = limit.unwrap_or(machine / 4 * DEFAULT_QUARTERS);
    let [limit, machine] = [limit, machine].map(|bytes| bytes.try_into().unwrap_or(usize::MAX));
    Budget { limit, machine }.install();
}

/// The least of the machine's memory, and the limits of the process's cgroup and those above it.
fn available(root: &Path) -> Option<u64> {
    let read = |path: &Path| fs::read_to_string(root.join(path)).unwrap_or_default();
    let (memory, groups) = (read("proc/meminfo".as_ref()), read("proc/self/cgroup".as_ref()));
    let total = memory.lines().find_map(|line| line.strip_prefix("MemTotal:")?.strip_suffix("kB"));
    let mut limits: Vec<u64> =
        total.and_then(|it| it.trim().parse().ok()).map(|kb: u64| kb << 10).into_iter().collect();
    for line in groups.lines() {
        let [_, controllers, group] = line.splitn(3, ':').collect::<Vec<_>>()[..] else { continue };
        let (mount, file) = match controllers {
            "" => ("sys/fs/cgroup", "memory.max"),
            _ if controllers.split(',').any(|name| name == "memory") => {
                ("sys/fs/cgroup/memory", "memory.limit_in_bytes")
            }
            _ => continue,
        };
        // In a container the mount is the group itself, which is the last of these.
        for group in Path::new(group.trim_start_matches('/')).ancestors() {
            limits.extend(read(&Path::new(mount).join(group).join(file)).trim().parse::<u64>());
        }
    }
    limits.into_iter().min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_sizes() {
        assert_eq!(parse_size("1GB"), Ok(1 << 30));
        assert_eq!(parse_size("1.5 gib"), Ok(3 << 29));
        assert_eq!(parse_size("67108864"), Ok(64 << 20));
        for text in ["", "GB", "1", "-1GB", "1 parsec", "NaN"] {
            assert!(parse_size(text).is_err(), "{text}");
        }
    }

    #[test]
    fn takes_the_tightest_of_the_machine_and_both_kinds_of_cgroup() {
        let root = tempfile::tempdir().unwrap();
        let after_writing = |path: &str, text: &str| {
            let path = root.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
            available(root.path())
        };
        assert_eq!(after_writing("proc/self/cgroup", "4:cpu,memory:/box\n0::/a/b\n"), None);
        assert_eq!(after_writing("proc/meminfo", "MemTotal:   8 kB\n"), Some(8192));
        assert_eq!(after_writing("sys/fs/cgroup/a/b/memory.max", "max\n"), Some(8192));
        assert_eq!(after_writing("sys/fs/cgroup/a/memory.max", "5000\n"), Some(5000));
        assert_eq!(after_writing("sys/fs/cgroup/memory/memory.limit_in_bytes", "70\n"), Some(70));
    }
}
