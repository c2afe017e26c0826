//! Real processes that start in any order, are refused, killed and paused, and return.

#[path = "../../tests/server/support/ports.rs"]
mod ports;

use std::cell::Cell;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use futures_util::TryStreamExt;
use ports::free_address;
use tempfile::TempDir;
use tokio_postgres::{Client, NoTls};

const PROGRAM: &str = env!("CARGO_BIN_EXE_tidewell");

/// Turns a hang into a failure.
const PATIENCE: Duration = Duration::from_secs(120);

/// Every transfer keeps the sum, and `moves` counts the commits.
const SCHEMA: &str = "
    CREATE TABLE accounts (id int PRIMARY KEY, balance int);
    CREATE TABLE moves (id int PRIMARY KEY, account int);
    INSERT INTO accounts SELECT g, 1 FROM generate_series(0, 19999) g;
    CREATE MATERIALIZED VIEW groups AS SELECT id % 100 AS g, sum(balance) FROM accounts GROUP BY 1;
    CREATE MATERIALIZED VIEW summary AS SELECT (SELECT sum(sum)::bigint FROM groups),
        (SELECT count(*) FROM moves JOIN accounts ON accounts.id = account)";

struct Cluster {
    folder: TempDir,
    listen: String,
    peers: Vec<String>,
}

/// Dropping it kills it.
struct Process {
    child: Child,
    log: PathBuf,
}

impl Cluster {
    fn new(processes: usize) -> Self {
        let peers = (0..processes).map(|_| free_address()).collect();
        Self { folder: tempfile::tempdir().unwrap(), listen: free_address(), peers }
    }

    fn command(&self, program: &Path, process: usize) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.folder).env_clear();
        command.envs([("TIDEWELL_CLUSTER_KEY", "right"), ("TIDEWELL_WORKERS", "1")]);
        match process {
            0 => command.args(["serve", "--listen", &self.listen]),
            _ => command.args(["worker", "--process", &process.to_string()]),
        };
        if self.peers.len() > 1 {
            command.env("TIDEWELL_PEERS", self.peers.join(","));
        }
        command
    }

    fn start(&self, process: usize) -> Process {
        self.spawn(&mut self.command(PROGRAM.as_ref(), process))
    }

    fn spawn(&self, command: &mut Command) -> Process {
        let (file, log) = tempfile::NamedTempFile::new_in(&self.folder).unwrap().keep().unwrap();
        Process { child: command.stdin(Stdio::null()).stderr(file).spawn().unwrap(), log }
    }

    async fn connect(&self) -> Client {
        let url = format!("postgresql://postgres@{}/tidewell", self.listen);
        let (client, driver) =
            eventually(async || tokio_postgres::connect(&url, NoTls).await.ok()).await;
        tokio::spawn(driver);
        client
    }
}

impl Process {
    fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap()
    }

    async fn await_log(&self, text: &str, times: usize) {
        eventually(async || (self.log().matches(text).count() >= times).then_some(())).await;
    }

    fn signal(&self, name: &str) {
        let sent = Command::new("kill").args([name, &self.child.id().to_string()]).status();
        assert!(sent.unwrap().success());
    }

    /// What it says as it fails.
    async fn refusal(mut self) -> String {
        assert!(!eventually(async || self.child.try_wait().unwrap()).await.success());
        self.log()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).unwrap();
        let log = self.log();
        eprint!("{log}");
        assert!(std::thread::panicking() || !log.contains("panicked"));
    }
}

async fn patiently<T>(work: impl Future<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, work).await.expect("gave up")
}

async fn eventually<T>(mut attempt: impl AsyncFnMut() -> Option<T>) -> T {
    patiently(async {
        loop {
            if let Some(outcome) = attempt().await {
                return outcome;
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    })
    .await
}

async fn transfer(client: &Client, number: i64) {
    let (from, to) = (number * 7919 % 20_000, number * 104_729 % 20_000);
    let sql = format!(
        "UPDATE accounts SET balance = balance - 1 WHERE id = {from};
         UPDATE accounts SET balance = balance + 1 WHERE id = {to};
         INSERT INTO moves VALUES ({number}, {to})"
    );
    patiently(client.batch_execute(&sql)).await.unwrap();
}

/// How many transfers the view has. It must agree with the tables.
async fn moves(client: &Client) -> i64 {
    let sql = "SELECT *, (SELECT count(*) FROM moves) FROM summary";
    let row = patiently(client.query_one(sql, &[])).await.unwrap();
    let [sum, shown, stored] = [0, 1, 2].map(|at| row.get::<_, i64>(at));
    assert_eq!((sum, shown), (20_000, stored));
    shown
}

#[tokio::test]
async fn no_answer_is_wrong_and_no_commit_lost_while_workers_are_killed_and_paused() {
    let cluster = Cluster::new(3);
    let (second, server, mut first) = (cluster.start(2), cluster.start(0), cluster.start(1));
    let [writer, reader, follower] =
        [cluster.connect().await, cluster.connect().await, cluster.connect().await];
    patiently(writer.batch_execute(SCHEMA)).await.unwrap();
    let changes = follower.query_raw("SUBSCRIBE summary", [0; 0]).await.unwrap();
    let (written, followed, is_over) = (Cell::new(0), Cell::new(0), Cell::new(false));
    let writing = async {
        while !is_over.get() {
            transfer(&writer, written.get()).await;
            written.set(written.get() + 1);
        }
    };
    let reading = async {
        while let least = written.get()
            && !is_over.get()
        {
            assert!(moves(&reader).await >= least);
        }
    };
    let following = async {
        let mut changes = pin!(changes);
        while let Some(row) = changes.try_next().await.unwrap() {
            let [diff, sum, count] = [1, 2, 3].map(|at| row.get::<_, i64>(at));
            let expected =
                if diff > 0 { followed.replace(followed.get() + 1) } else { followed.get() - 1 };
            assert_eq!((diff.abs(), sum, count), (1, 20_000, expected));
        }
    };
    let goes_on = async || {
        let target = written.get() + 30;
        eventually(async || (followed.get() > target).then_some(())).await;
    };
    let harming = async {
        eventually(async || (followed.get() > 0).then_some(())).await;
        for losses in 1..=3 {
            goes_on().await;
            first.signal("-KILL");
            server.await_log("the cluster is down", losses).await;
            first = cluster.start(1);
        }
        // The first pause is too short to be noticed, and the second lasts until it is.
        for lasts in [false, true] {
            goes_on().await;
            second.signal("-STOP");
            if lasts {
                server.await_log("has been silent", 1).await;
            }
            second.signal("-CONT");
        }
        goes_on().await;
        is_over.set(true);
    };
    let writing = async {
        eventually(async || (followed.get() > 0).then_some(())).await;
        writing.await;
    };
    tokio::select! {
        _ = async { tokio::join!(writing, reading, harming) } => {}
        () = following => panic!("the subscription has ended"),
    }
    assert_eq!(moves(&reader).await, written.get());
}

#[tokio::test]
async fn the_data_outlives_the_serving_process_and_a_change_in_the_number_of_processes() {
    let mut cluster = Cluster::new(2);
    let (server, worker) = (cluster.start(0), cluster.start(1));
    let client = cluster.connect().await;
    patiently(client.batch_execute(SCHEMA)).await.unwrap();
    transfer(&client, 0).await;
    drop(server);
    let server = cluster.start(0);
    assert_eq!(moves(&cluster.connect().await).await, 1);
    drop((server, worker));

    for (earlier, processes) in (1..).zip([4, 1]) {
        cluster.peers = (0..processes).map(|_| free_address()).collect();
        let server = cluster.start(0);
        let client = cluster.connect().await;
        // Tables need no other process.
        transfer(&client, earlier).await;
        let workers: Vec<_> = (1..processes).map(|process| cluster.start(process)).collect();
        assert_eq!(moves(&client).await, earlier + 1);
        drop((server, workers));
    }
}

#[tokio::test]
async fn writers_wait_once_a_view_is_far_behind_a_cluster_that_is_down() {
    let cluster = Cluster::new(2);
    let (server, worker) = (cluster.start(0), cluster.start(1));
    let [writer, watcher] = [cluster.connect().await, cluster.connect().await];
    patiently(writer.batch_execute(SCHEMA)).await.unwrap();
    drop(worker);
    server.await_log("the cluster is down", 1).await;
    let stored = async || -> i64 {
        watcher.query_one("SELECT count(*) FROM moves", &[]).await.unwrap().get(0)
    };
    let writing = async {
        for number in 0..400 {
            transfer(&writer, number).await;
        }
    };
    let returning = async {
        eventually(async || (stored().await >= 250).then_some(())).await;
        for _ in 0..200 {
            assert!(stored().await <= 257);
        }
        cluster.start(1)
    };
    let ((), _worker) = tokio::join!(writing, returning);
    assert_eq!(moves(&writer).await, 400);
}

#[tokio::test]
async fn strangers_are_refused_and_harm_nothing() {
    let cluster = Cluster::new(2);
    let server = cluster.start(0);
    let client = cluster.connect().await;
    let other_build = cluster.folder.path().join("other");
    let copy = format!("cp '{PROGRAM}' other && echo >> other");
    assert!(
        Command::new("sh")
            .args(["-c", &copy])
            .current_dir(&cluster.folder)
            .status()
            .unwrap()
            .success()
    );
    let worker = || cluster.command(PROGRAM.as_ref(), 1);
    let more_peers = format!("{},{}", cluster.peers.join(","), free_address());
    let refused = [
        (
            cluster.spawn(worker().env("TIDEWELL_CLUSTER_KEY", "wrong")).refusal().await,
            "different TIDEWELL_CLUSTER_KEY",
        ),
        (
            cluster.spawn(worker().env_remove("TIDEWELL_CLUSTER_KEY")).refusal().await,
            "set TIDEWELL_CLUSTER_KEY",
        ),
        (
            cluster.spawn(worker().args(["--workers", "2"])).refusal().await,
            "it has 2 worker(s), and the cluster has --workers 1",
        ),
        (
            cluster.spawn(worker().args(["--peers", &more_peers])).refusal().await,
            "lists 3 processes",
        ),
        (
            cluster.spawn(worker().args(["--peers", "nowhere,x:1"])).refusal().await,
            "is not HOST:PORT",
        ),
        (cluster.spawn(&mut cluster.command(&other_build, 1)).refusal().await, "it is the build"),
        (cluster.start(2).refusal().await, "--process must be from 1 to 1"),
    ];
    for (said, expected) in refused {
        assert!(said.contains(expected), "{said}");
    }
    server.await_log("it has a different cluster key", 1).await;

    let idle: Vec<_> = (0..200).map(|_| TcpStream::connect(&cluster.peers[0]).unwrap()).collect();
    let _worker = cluster.start(1);
    patiently(client.batch_execute(SCHEMA)).await.unwrap();
    let greeting = [&b"tidewell cluster"[..], &[0xff; 200]].concat();
    for peer in &cluster.peers {
        for bytes in [&b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"[..], &[0; 100], &greeting] {
            let (mut socket, mut answer) = (TcpStream::connect(peer).unwrap(), Vec::new());
            socket.write_all(bytes).unwrap();
            // It may be reset, since not all of it was read.
            let _ = socket.read_to_end(&mut answer);
            assert!(answer.len() <= 64 && answer.iter().skip(32).all(|&byte| byte == 0));
        }
    }
    drop(idle);
    transfer(&client, 0).await;
    assert_eq!(moves(&client).await, 1);
    assert!(!server.log().contains("the cluster is down"));
}
