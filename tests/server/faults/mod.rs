//! Seeded faults: kills, power cuts, failing disks and damaged files.
//!
//! A case starts a server in a child process, on the folder that the cases before it left. It checks
//! the rows against all that was acknowledged so far, and writes until its fault strikes. So faults
//! also fall in the recovery from other faults.
//!
//! `TIDEWELL_TEST_FAULTS` is the number of cases. The seed fixes the faults and what each writer
//! sends, though not how the writers interleave.

mod client;
mod disk;
mod fault;
mod head_start;
mod model;
mod platter;
mod process;
mod workload;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::net::SocketAddr;

use rand::prelude::*;
use tempfile::TempDir;
use tidewell::Point;

pub(crate) use client::{Answer, Client, Failure, unless_lost};
pub(crate) use process::Process;

use crate::support::{WORKER_COUNTS, number_in_environment, seed};
use fault::{CASES_IN_A_LIFE, Fault, Lie, Mishap, Site, randomness};
use platter::Platter;
use process::Plan;
use workload::{Run, Server, Workload};

/// A fault that has not struck after so many commits is not waited for.
const MOST_COMMITS: u64 = 300;

/// How many commits are tried on a failing disk, and on one that is healed.
const FEW_COMMITS: u64 = 9;

/// One folder, from its creation on.
struct Life {
    root: TempDir,
    platter: Platter,
    workload: Workload,
    seed: u64,
    lie: Option<Lie>,
    random: StdRng,
    /// Whether the last server got as far as showing its rows.
    is_recovered: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Outcome {
    /// The process ended at its site.
    Ended,
    /// The site was not passed often enough, so the process was ended between commits.
    EndedLater,
    /// The disk failed during recovery, and the server said so.
    DidNotStart,
    /// Reads went on, and later so did writes.
    Healed,
    /// Reads went on until the server was stopped.
    NeverHealed,
    DamageNamed,
    /// The damage was to bytes that held no commit.
    DamageHarmless,
}

/// An error says how a server broke its promise.
type Checked<T> = Result<T, String>;

#[tokio::test]
async fn acknowledged_commits_survive() {
    process::serve_if_child();
    let (seed, cases) = (seed(), number_in_environment("TIDEWELL_TEST_FAULTS").unwrap_or(60));
    let (mut counts, mut points) = (BTreeMap::<_, u64>::new(), BTreeSet::new());
    for first in (0..cases).step_by(CASES_IN_A_LIFE as usize) {
        let mut life = Life::new(seed, first, None);
        for case in first..cases.min(first + CASES_IN_A_LIFE) {
            let fault = Fault::of(seed, case);
            println!("case {case}: {fault:?}");
            let outcome = life.suffer(case).await.unwrap();
            *counts.entry((fault.mishap, outcome)).or_default() += 1;
            if let (Site::At(point), Outcome::Ended) = (fault.site, outcome) {
                points.insert(point);
            }
        }
        assert_eq!(life.reopen().await.unwrap(), None);
    }
    for ((mishap, outcome), count) in counts {
        println!("{count:5} {mishap:?}, {outcome:?}");
    }
    assert_eq!(Vec::from_iter(points), Point::ALL, "the points at which a process was ended");
}

#[tokio::test]
async fn a_disk_that_drops_syncs_is_caught() {
    let seed = seed();
    let is_cut = |&case: &u64| Fault::of(seed, case).mishap == Mishap::PowerCut;
    'lies: for lie in Lie::ALL {
        let mut life = Life::new(seed, 0, Some(lie));
        for case in (Point::ALL.len() as u64..).filter(is_cut).take(40) {
            if let Err(complaint) = life.suffer(case).await {
                println!("{lie:?}: {complaint}");
                continue 'lies;
            }
        }
        panic!("{lie:?} went unnoticed");
    }
}

impl Life {
    fn new(seed: u64, first_case: u64, lie: Option<Lie>) -> Self {
        let (root, mut random) = (tempfile::tempdir().unwrap(), randomness(seed, !first_case));
        let (platter, workload) =
            (Platter::within(root.path()), Workload::new(StdRng::from_rng(&mut random)));
        Self { root, platter, workload, seed, lie, random, is_recovered: false }
    }

    async fn suffer(&mut self, case: u64) -> Checked<Outcome> {
        let mishap = Fault::of(self.seed, case).mishap;
        let (mut process, address) = self.start(Some(case)).await;
        let mut healed = None;
        self.is_recovered = false;
        if let Some(address) = address {
            self.is_recovered = self.check(address, Server::Restarted).await?.is_some();
            let run = self.write_until_struck(&mut process, address).await;
            if mishap.is_failure() && process.refusal.is_none() {
                healed = Some(self.outlast_failure(&mut process, address).await?);
            } else if run.refusals.get() > 0 && !mishap.is_failure() {
                return Err("a write failed on a sound disk".into());
            }
        }
        if self.random.random_ratio(2, 3) {
            process.die().await;
        }
        process.finish().await;
        if mishap == Mishap::PowerCut || mishap.is_failure() && self.random.random() {
            self.platter.cut_power(&mut self.random);
        }
        match (process.refusal, healed) {
            (Some(why), _) if mishap.is_failure() && why.contains("could not") => {
                Ok(Outcome::DidNotStart)
            }
            (Some(why), _) => Err(format!("no start, though nothing was damaged: {why}")),
            _ if mishap.is_damage() => self.damage(mishap).await,
            _ if !process.is_struck => Ok(Outcome::EndedLater),
            (None, healed) => Ok(healed.unwrap_or(Outcome::Ended)),
        }
    }

    async fn write_until_struck(&mut self, process: &mut Process, address: SocketAddr) -> Run {
        let run = Run::of(MOST_COMMITS);
        let watching = async {
            process.await_strike().await;
            run.limit.set(run.sent.get() + FEW_COMMITS);
            std::future::pending().await
        };
        tokio::select! {
            () = self.workload.run(address, &run) => run,
            never = watching => never,
        }
    }

    /// Reads must go on, and show no commit that failed. Once the disk is healed, no write may fail.
    async fn outlast_failure(
        &mut self,
        process: &mut Process,
        address: SocketAddr,
    ) -> Checked<Outcome> {
        self.check(address, Server::Same).await?.ok_or("the server ended when its disk failed")?;
        if self.random.random_ratio(1, 3) {
            return Ok(Outcome::NeverHealed);
        }
        process.heal().await;
        let run = Run::of(FEW_COMMITS);
        self.workload.run(address, &run).await;
        if run.refusals.get() > 0 || run.sent.get() < FEW_COMMITS {
            return Err("writes still fail on a disk that is healed".into());
        }
        Ok(Outcome::Healed)
    }

    /// A server must name the file or have lost nothing. Afterwards the file is put back.
    async fn damage(&mut self, mishap: Mishap) -> Checked<Outcome> {
        // Until a start has dropped the torn tail of a power cut, nothing tells that from damage.
        if !self.is_recovered {
            assert_eq!(self.reopen().await?, None);
        }
        let names: BTreeSet<_> = self.platter.listing().into_values().collect();
        let path = self.platter.data.join(names.iter().choose(&mut self.random).unwrap());
        let (aside, whole) = (self.root.path().join("aside"), fs::read(&path).unwrap());
        // Mostly not in the zeros that follow a log's last commit.
        let used = whole.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
        let end = if self.random.random_ratio(1, 8) { whole.len() } else { used };
        let start = if self.random.random_ratio(1, 3) { end.saturating_sub(30) } else { 0 };
        let mut bytes = whole.clone();
        match (mishap, (start..end).choose(&mut self.random)) {
            (Mishap::FlippedBit, Some(at)) => bytes[at] ^= 1 << self.random.random_range(0..8),
            (_, at) => bytes.truncate(at.unwrap_or(0)),
        }
        match mishap {
            Mishap::MissingFile => fs::rename(&path, &aside).unwrap(),
            _ => fs::write(&path, bytes).unwrap(),
        }
        let Some(why) = self.reopen().await? else { return Ok(Outcome::DamageHarmless) };
        if !why.contains(path.to_str().unwrap()) {
            return Err(format!("{} was damaged, and the server says: {why}", path.display()));
        }
        match mishap {
            Mishap::MissingFile => fs::rename(&aside, &path).unwrap(),
            _ => fs::write(&path, whole).unwrap(),
        }
        Ok(Outcome::DamageNamed)
    }

    /// Checks the rows on a server with no fault, or returns why it does not start.
    async fn reopen(&mut self) -> Checked<Option<String>> {
        let (mut process, address) = self.start(None).await;
        let checked = match address {
            Some(address) => self.check(address, Server::Restarted).await?,
            None => None,
        };
        process.finish().await;
        assert!(checked.is_some() != process.refusal.is_some(), "{:?}", process.refusal);
        Ok(process.refusal)
    }

    async fn start(&mut self, case: Option<u64>) -> (Process, Option<SocketAddr>) {
        let workers = *WORKER_COUNTS.choose(&mut self.random).unwrap();
        Process::start(self.root.path(), Plan { workers, seed: self.seed, case, lie: self.lie })
            .await
    }

    /// `None` if the server has gone.
    async fn check(&mut self, address: SocketAddr, server: Server) -> Checked<Option<()>> {
        match self.workload.check(address, server).await {
            Ok(None) => Ok(Some(())),
            Ok(Some(complaint)) => Err(complaint),
            Err(Failure::Lost) => Ok(None),
            Err(Failure::Refused(error)) => Err(format!("a read failed: {error}")),
        }
    }
}

impl Drop for Life {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let log = fs::read_to_string(self.root.path().join("stderr")).unwrap_or_default();
            println!("the last server said:\n{log}");
        }
    }
}
