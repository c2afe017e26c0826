//! A server in a child process, which is this test binary run again.
//!
//! The child takes orders on its standard input, and stops cleanly when that is closed, so it never
//! outlives the test.

use std::net::SocketAddr;
use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;

use tidewell::{Config, Server};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout, Command};

use super::disk::FaultyDisk;
use super::fault::{Fault, Lie, randomness};
use super::platter::Platter;
use crate::support::patiently;

/// The test that calls [`serve_if_child`].
const HOST_TEST: &str = "faults::acknowledged_commits_survive";

const ROOT_VARIABLE: &str = "TIDEWELL_TEST_CHILD_ROOT";
const PLAN_VARIABLE: &str = "TIDEWELL_TEST_CHILD_PLAN";

/// Sets the child's news apart from what the test harness prints.
const NEWS: &str = "news: ";
pub(super) const STRUCK: &str = "struck";
const LISTENING: &str = "listening on ";
const REFUSED: &str = "refused: ";
const BREAK: &str = "break";
const HEAL: &str = "heal";
const DIE: &str = "die";

pub(crate) struct Process {
    child: Child,
    news: Lines<BufReader<ChildStdout>>,
    pub(super) is_struck: bool,
    /// Why it could not start.
    pub(super) refusal: Option<String>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Plan {
    pub(super) workers: usize,
    pub(super) seed: u64,
    /// Picks the fault, if there is to be one.
    pub(super) case: Option<u64>,
    pub(super) lie: Option<Lie>,
}

impl Process {
    /// A server with no fault, on the data that is kept under `root`.
    pub(crate) async fn sound(root: &Path, workers: usize) -> (Self, SocketAddr) {
        let (process, address) = Self::start(root, Plan { workers, ..Plan::default() }).await;
        let address = address.unwrap_or_else(|| panic!("no start: {:?}", process.refusal));
        (process, address)
    }

    /// There is no address if it ends first.
    pub(super) async fn start(root: &Path, plan: Plan) -> (Self, Option<SocketAddr>) {
        let mut child = Command::new(std::env::current_exe().unwrap())
            .args([HOST_TEST, "--exact", "--nocapture"])
            .envs([(ROOT_VARIABLE, root.as_os_str()), (PLAN_VARIABLE, plan.encode().as_ref())])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(std::fs::File::create(root.join("stderr")).unwrap())
            .kill_on_drop(true)
            .spawn()
            .unwrap();
        let news = BufReader::new(child.stdout.take().unwrap()).lines();
        let mut process = Self { child, news, is_struck: false, refusal: None };
        let address = process.await_news(LISTENING).await.map(|text| text.parse().unwrap());
        (process, address)
    }

    pub(crate) async fn kill(mut self) {
        self.child.kill().await.unwrap();
    }

    pub(crate) async fn stop(mut self) {
        self.finish().await;
    }

    /// Stops it cleanly, unless it has ended, and takes in the last of its news.
    pub(super) async fn finish(&mut self) {
        drop(self.child.stdin.take());
        self.await_news("\n").await;
        let status = self.child.wait().await.unwrap();
        assert!(status.success(), "the server ended with {status}");
    }

    /// Makes it end at once, between two operations of its disk.
    pub(super) async fn die(&mut self) {
        self.order(DIE).await;
    }

    pub(super) async fn break_at_sync(&mut self) {
        self.order(BREAK).await;
    }

    pub(super) async fn heal(&mut self) {
        self.order(HEAL).await;
    }

    /// Returns when the fault has struck, or the process has ended.
    pub(super) async fn await_strike(&mut self) {
        if !self.is_struck {
            self.await_news(STRUCK).await;
        }
    }

    async fn order(&mut self, order: &str) {
        let input = self.child.stdin.as_mut().unwrap();
        // It may have ended.
        let _ = input.write_all(format!("{order}\n").as_bytes()).await;
        self.await_news(order).await;
    }

    /// The rest of the next news that starts so, unless the process ends first.
    async fn await_news(&mut self, start: &str) -> Option<String> {
        loop {
            let line = patiently("the child", self.news.next_line()).await.unwrap()?;
            let Some((_, news)) = line.split_once(NEWS) else { continue };
            self.is_struck |= news == STRUCK;
            self.refusal = news.strip_prefix(REFUSED).map(String::from).or(self.refusal.take());
            if let Some(rest) = news.strip_prefix(start) {
                return Some(rest.into());
            }
        }
    }
}

impl Plan {
    fn encode(self) -> String {
        let case = self.case.map_or(0, |case| case + 1);
        let lie = self.lie.map_or(0, |lie| lie as usize + 1);
        format!("{} {} {case} {lie}", self.workers, self.seed)
    }

    fn decode(text: &str) -> Self {
        let numbers: Vec<u64> = text.split(' ').map(|number| number.parse().unwrap()).collect();
        let lie = numbers[3].checked_sub(1).map(|at| Lie::ALL[at as usize]);
        Self {
            workers: numbers[0] as usize,
            seed: numbers[1],
            case: numbers[2].checked_sub(1),
            lie,
        }
    }
}

/// In a child process, it runs the server and never returns.
pub(super) fn serve_if_child() {
    let Some(root) = std::env::var_os(ROOT_VARIABLE) else { return };
    // The server survives some panics, and none may go unnoticed.
    std::panic::set_hook(Box::new(|panic| {
        eprintln!("{panic}");
        std::process::exit(1);
    }));
    let Plan { workers, seed, case, lie } = Plan::decode(&std::env::var(PLAN_VARIABLE).unwrap());
    let platter = Platter::within(root.as_ref());
    let (data, fault) = (Some(platter.data.clone()), case.map(|case| Fault::of(seed, case)));
    let disk = FaultyDisk::new(platter, fault, lie, randomness(!seed, case.unwrap_or(0)));
    let config = Config { workers, data, checkpoint_slack: 0, ..Config::default() };
    let config = Config { disk: Arc::new(disk.clone()), ..config };
    match Server::start(&config) {
        Ok(server) => {
            tell(&format!("{LISTENING}{}", server.address()));
            for order in std::io::stdin().lines().map(Result::unwrap) {
                match order.as_str() {
                    BREAK => disk.break_at_sync(),
                    HEAL => disk.heal(),
                    DIE => disk.die(),
                    _ => panic!("no such order: {order}"),
                }
                tell(&order);
            }
        }
        Err(error) => tell(&format!("{REFUSED}{error:#}")),
    }
    std::process::exit(0);
}

pub(super) fn tell(news: &str) {
    println!("{NEWS}{news}");
}
