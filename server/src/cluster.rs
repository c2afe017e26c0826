//! What a process needs to be one of a cluster.

use std::convert::Infallible;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::sync::OnceLock;

use anyhow::{Context, ensure};
use tidewell_dataflow::Peers;

use crate::memory::{Trimmer, release_thread_cache};
use crate::server::worded;

const MOST_PROCESSES: usize = 256;

/// The same in every process.
#[derive(Clone)]
pub struct Cluster {
    /// `HOST:PORT` of each process, the serving one first.
    pub peers: Vec<String>,
    pub key: String,
}

impl Cluster {
    /// Runs `workers` of the cluster's workers, as the process at this place in `peers`. It returns
    /// only if the cluster refuses it, or it cannot listen.
    pub fn work(
        &self,
        process: usize,
        workers: usize,
        memory_limit: Option<u64>,
    ) -> anyhow::Result<Infallible> {
        let peers = self.peers(workers)?;
        let last = self.peers.len() - 1;
        ensure!(
            (1..=last).contains(&process),
            "--process must be from 1 to {last}; process 0 is `tidewell serve`"
        );
        crate::memory::set_limit(memory_limit);
        static TRIMMER: OnceLock<Trimmer> = OnceLock::new();
        let trimmer = Trimmer::start()?;
        TRIMMER.get_or_init(|| trimmer);
        let on_rest = || {
            release_thread_cache();
            TRIMMER.get().into_iter().for_each(Trimmer::note_activity);
        };
        tidewell_dataflow::follow(peers, process, on_rest).map_err(worded)
    }

    pub(crate) fn peers(&self, workers: usize) -> anyhow::Result<Peers> {
        let count = self.peers.len();
        ensure!(
            (2..=MOST_PROCESSES).contains(&count),
            "--peers must list 2 to {MOST_PROCESSES} processes"
        );
        for (at, peer) in self.peers.iter().enumerate() {
            let port =
                peer.rsplit_once(':').filter(|(host, _)| !host.is_empty()).map(|it| it.1.parse());
            ensure!(matches!(port, Some(Ok(1..=u16::MAX))), "{peer:?} in --peers is not HOST:PORT");
            ensure!(!self.peers[..at].contains(peer), "--peers lists {peer} twice");
        }
        ensure!(
            !self.key.is_empty(),
            "set TIDEWELL_CLUSTER_KEY to a secret that all processes share"
        );
        // Each shelved run is an open file. The system may allow fewer.
        let _ = rlimit::increase_nofile_limit(u64::MAX);
        tidewell_functions::register_functions();
        let build = build().context("cannot read this program, to tell its build")?;
        let (addresses, key) = (self.peers.clone(), self.key.as_bytes().to_vec());
        Ok(Peers { addresses, key, build, workers: workers.max(1), log: |line| log!("{line}") })
    }
}

/// It leaves out the key.
impl std::fmt::Debug for Cluster {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_struct("Cluster").field("peers", &self.peers).finish_non_exhaustive()
    }
}

/// The version, and a checksum of the program.
fn build() -> io::Result<String> {
    static BUILD: OnceLock<String> = OnceLock::new();
    if let Some(build) = BUILD.get() {
        return Ok(build.clone());
    }
    let program = File::open("/proc/self/exe").or_else(|_| File::open(std::env::current_exe()?))?;
    let (mut program, mut checksum) =
        (BufReader::with_capacity(1 << 20, program), crc32fast::Hasher::new());
    while let bytes @ [_, ..] = program.fill_buf()? {
        checksum.update(bytes);
        let count = bytes.len();
        program.consume(count);
    }
    Ok(BUILD
        .get_or_init(|| format!("{}-{:08x}", env!("CARGO_PKG_VERSION"), checksum.finalize()))
        .clone())
}
