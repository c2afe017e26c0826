//! Worker processes for a server in this one. They must be the same build, so each is this program again.

use std::process::{Child, Command, Stdio};

use tidewell::Cluster;

use super::ports::free_address;

/// The test that becomes a worker.
const HOST_TEST: &str = "cluster::every_script_passes_on_three_processes";

const VARIABLE: &str = "TIDEWELL_TEST_WORKER";
const KEY: &str = "a key for tests";

/// Dropping it kills the process.
pub(super) struct Worker(Child);

/// Starts all but the first process.
pub(super) fn start(processes: usize, workers: usize) -> (Cluster, Vec<Worker>) {
    let peers: Vec<_> = (0..processes).map(|_| free_address()).collect();
    let start = |process| {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command
            .args([HOST_TEST, "--exact", "--nocapture"])
            .stdin(Stdio::piped())
            .stdout(Stdio::null());
        Worker(
            command
                .env(VARIABLE, format!("{process} {workers} {}", peers.join(" ")))
                .spawn()
                .unwrap(),
        )
    };
    let started = (1..processes).map(start).collect();
    (Cluster { peers, key: KEY.to_owned() }, started)
}

/// In a child process, it works until its parent has gone, and never returns.
pub(crate) fn work_if_child() {
    let Ok(words) = std::env::var(VARIABLE) else { return };
    let mut words = words.split(' ');
    let [process, workers] = [(); 2].map(|()| words.next().unwrap().parse().unwrap());
    let cluster = Cluster { peers: words.map(str::to_owned).collect(), key: KEY.to_owned() };
    std::thread::spawn(|| std::process::exit(std::io::stdin().lines().count() as i32));
    let Err(error) = cluster.work(process, workers, None);
    panic!("{error:#}");
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}
