//! One history of concurrent writers, readers and subscribers, across kills and clean restarts.
//!
//! Each writer counts. A commit raises its counter by one, adds that number to a ledger and takes an
//! old one out, so any relation tells how far each writer has come.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::pin::pin;

use futures_util::TryStreamExt;
use futures_util::future::{join_all, join4};
use rand::prelude::*;

use crate::faults::{Answer, Client, Failure, Process, unless_lost};
use crate::support::{WORKER_COUNTS, number_in_environment, patiently, seed};

const WRITERS: usize = 3;
const READERS: usize = 2;

/// How many of a writer's numbers the ledger keeps.
const KEPT: u64 = 4;

const SETUP: &str = "
    CREATE TABLE counters (writer int PRIMARY KEY, n bigint) WITH (retain_history = '1 hour');
    CREATE TABLE ledger (writer int, n bigint, PRIMARY KEY (writer, n));
    INSERT INTO counters VALUES (0, 0), (1, 0), (2, 0);
    INSERT INTO ledger SELECT * FROM counters;
    CREATE MATERIALIZED VIEW latest WITH (retain_history = '1 hour') AS
        SELECT writer, max(n) AS n FROM ledger GROUP BY writer;
    CREATE MATERIALIZED VIEW joined WITH (retain_history = '1 hour') AS
        SELECT writer, n, count(*) AS copies FROM counters JOIN latest USING (writer, n)
        GROUP BY writer, n";

/// Each gives every writer's number. The last has all the rows only if it reads at one time.
const SOURCES: [&str; 5] = [
    "counters",
    "latest",
    "joined",
    "(SELECT writer, max(n) AS n FROM ledger GROUP BY writer) AS maxima",
    "counters JOIN joined USING (writer, n) JOIN ledger USING (writer, n)",
];

const FOLLOWED: [&str; 3] = ["counters", "latest", "joined"];

/// What the clients know, which outlives every server.
#[derive(Default)]
struct Known {
    /// For each writer, the greatest number that was acknowledged, or shown to anyone.
    floors: [Cell<u64>; WRITERS],
    /// For each writer, the greatest number that it has sent.
    ceilings: [Cell<u64>; WRITERS],
    commits: Cell<u64>,
}

/// Keeps changes together with the progress row after them, and resumes from there.
struct Follower {
    relation: &'static str,
    /// The snapshot comes first.
    changes: Vec<Change>,
    /// Every change before each of these times is in `changes`.
    progress: Vec<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Change {
    time: u64,
    diff: i64,
    row: Vec<u64>,
}

#[tokio::test]
async fn a_history_holds_across_kills_and_restarts() {
    let mut random = StdRng::seed_from_u64(seed());
    let (folder, known) = (tempfile::tempdir().unwrap(), Known::default());
    let mut followers = FOLLOWED.map(Follower::new);
    let start = async |workers| Process::sound(folder.path(), workers).await;

    let (process, address) = start(1).await;
    let client = Client::connect(address).await.unwrap();
    client.rows(SETUP).await.unwrap();
    for follower in &mut followers {
        follower.follow(address, &known, 1).await.unwrap();
    }
    process.stop().await;

    for life in 0..number_in_environment("TIDEWELL_TEST_RESTARTS").unwrap_or(6) {
        let (process, address) = start(*WORKER_COUNTS.choose(&mut random).unwrap()).await;
        let goal = known.commits.get() + random.random_range(10..80);
        let mut fork = || StdRng::from_rng(&mut random);
        let writers = join_all((0..WRITERS).map(|writer| write(address, &known, writer, fork())));
        let readers = join_all((0..READERS).map(|_| read(address, &known, fork())));
        let following = followers.iter_mut().map(|it| it.keep_following(address, &known, fork()));
        let ending = async {
            while known.commits.get() < goal {
                tokio::time::sleep(std::time::Duration::from_millis(1)).await;
            }
            if life % 3 == 2 { process.stop().await } else { process.kill().await }
        };
        patiently("a server's life", join4(writers, readers, join_all(following), ending)).await;
    }

    let (process, address) = start(2).await;
    let client = Client::connect(address).await.unwrap();
    let last = known.read(&client, "counters").await.unwrap();
    for follower in &mut followers {
        while follower.numbers() != last {
            follower.follow(address, &known, 1).await.unwrap();
        }
        follower.check_steps();
        follower.check_snapshots(&client, &mut random).await;
        follower.check_replay(&client).await;
    }
    let times = |follower: &Follower| follower.changes.iter().map(|it| it.time).collect::<Vec<_>>();
    for follower in &followers[1..] {
        assert_eq!(times(follower)[WRITERS..], times(&followers[0])[WRITERS..], "commit times");
    }
    process.stop().await;
}

async fn write(address: SocketAddr, known: &Known, writer: usize, mut random: StdRng) {
    let writing = async {
        let client = Client::connect(address).await?;
        let mut n = known.read(&client, "counters").await?[writer];
        loop {
            n += 1;
            known.ceilings[writer].set(n);
            let oldest = n.saturating_sub(KEPT);
            let sql = format!(
                "UPDATE counters SET n = n + 1 WHERE writer = {writer};
                 INSERT INTO ledger VALUES ({writer}, {n});
                 DELETE FROM ledger WHERE writer = {writer} AND n < {oldest}"
            );
            if random.random_ratio(1, 3) {
                client.rows(&format!("BEGIN; {sql}")).await?;
                let source = SOURCES.choose(&mut random).unwrap();
                assert_eq!(numbers(&client, source).await?[writer], n, "own write in {source}");
                client.rows("COMMIT").await?;
            } else {
                client.rows(&sql).await?;
            }
            known.commits.set(known.commits.get() + 1);
            known.saw(writer, n);
            if random.random() {
                known.read(&client, SOURCES.choose(&mut random).unwrap()).await?;
            }
        }
    };
    unless_lost::<()>(writing.await);
}

async fn read(address: SocketAddr, known: &Known, mut random: StdRng) {
    let reading = async {
        loop {
            let client = Client::connect(address).await?;
            for _ in 0..random.random_range(1..20) {
                known.read(&client, SOURCES.choose(&mut random).unwrap()).await?;
            }
        }
    };
    unless_lost::<()>(reading.await);
}

async fn numbers(client: &Client, source: &str) -> Answer<Vec<u64>> {
    let rows = client.rows(&format!("SELECT n FROM {source} ORDER BY writer")).await?;
    assert_eq!(rows.len(), WRITERS, "{source} is not of one time: {rows:?}");
    Ok(rows.iter().map(|n| n.parse().unwrap()).collect())
}

impl Known {
    /// A read must show all that was known when it began, and what it shows is known from then on.
    async fn read(&self, client: &Client, source: &str) -> Answer<Vec<u64>> {
        let floors = self.floors.clone().map(Cell::into_inner);
        let found = numbers(client, source).await?;
        for (writer, &n) in found.iter().enumerate() {
            assert!(n >= floors[writer], "{source} went back from {floors:?} to {found:?}");
            self.saw(writer, n);
        }
        Ok(found)
    }

    fn saw(&self, writer: usize, n: u64) {
        assert!(n <= self.ceilings[writer].get(), "writer {writer} never sent {n}");
        self.floors[writer].set(n.max(self.floors[writer].get()));
    }
}

impl Follower {
    fn new(relation: &'static str) -> Self {
        Self { relation, changes: Vec::new(), progress: Vec::new() }
    }

    /// Hangs up now and then, so that it also resumes on a server that has not restarted.
    async fn keep_following(&mut self, address: SocketAddr, known: &Known, mut random: StdRng) {
        while unless_lost(self.follow(address, known, random.random_range(1..40)).await).is_some() {
        }
    }

    /// Until `count` progress rows have taken it further.
    async fn follow(&mut self, address: SocketAddr, known: &Known, count: usize) -> Answer<()> {
        let (relation, client) = (self.relation, Client::connect(address).await?);
        let sql = match self.progress.last() {
            Some(p) => {
                format!("SUBSCRIBE {relation} WITH (PROGRESS, SNAPSHOT = false) AS OF {p} - 1")
            }
            None => format!("SUBSCRIBE {relation} WITH (PROGRESS)"),
        };
        let mut rows = pin!(client.stream(&sql).await?);
        let (mut pending, goal) = (Vec::new(), self.progress.len() + count);
        while self.progress.len() < goal {
            let mut row = patiently(&sql, rows.try_next()).await?.ok_or(Failure::Lost)?;
            let (time, is_progress) = (row[0].parse().unwrap(), row.remove(1) == "t");
            let promised = self.progress.last().copied().unwrap_or(0);
            assert!(time >= promised, "{sql}: {row:?} follows progress to {promised}");
            if !is_progress {
                let change = Change::of(&row);
                known.saw(change.row[0] as usize, change.row[1]);
                pending.push(change);
            } else if time > promised {
                assert!(pending.iter().all(|change| change.time < time), "{sql}: {pending:?}");
                self.changes.append(&mut pending);
                self.progress.push(time);
            }
        }
        Ok(())
    }

    /// The sum of the changes up to `time`, sorted.
    fn rows_at(&self, time: u64) -> Vec<&[u64]> {
        let mut sum = BTreeMap::<_, i64>::new();
        for change in self.changes.iter().filter(|change| change.time <= time) {
            *sum.entry(&change.row[..]).or_default() += change.diff;
        }
        sum.retain(|_, copies| *copies != 0);
        assert!(sum.values().all(|&copies| copies == 1), "{} at {time}: {sum:?}", self.relation);
        sum.into_keys().collect()
    }

    fn numbers(&self) -> Vec<u64> {
        self.rows_at(u64::MAX).iter().map(|row| row[1]).collect()
    }

    /// Each commit has a later time than the one before, and takes one writer to its next number.
    fn check_steps(&self) {
        let (mut numbers, mut last) = ([0; WRITERS], self.changes[0].time);
        for commit in self.changes[WRITERS..].chunk_by(|a, b| a.time == b.time) {
            let [old, new] = commit else {
                panic!("{}: not one commit: {commit:?}", self.relation)
            };
            let (writer, n) = (old.row[0], &mut numbers[old.row[0] as usize]);
            let found = [old, new].map(|change| (change.diff, change.row[0], change.row[1]));
            assert_eq!(found, [(-1, writer, *n), (1, writer, *n + 1)], "{}", self.relation);
            assert!(old.time > last, "{}: {commit:?} follows {last}", self.relation);
            (*n, last) = (*n + 1, old.time);
        }
    }

    async fn check_snapshots(&self, client: &Client, random: &mut StdRng) {
        let commits = self.changes[WRITERS..].iter().map(|change| change.time);
        let edges = commits.chain(self.progress.iter().copied()).flat_map(|time| [time - 1, time]);
        let held = self.changes[0].time..*self.progress.last().unwrap();
        for time in edges.filter(|time| held.contains(time)).choose_multiple(random, 60) {
            let sql = format!("SELECT * FROM {} ORDER BY writer AS OF {time}", self.relation);
            let found = client.rows(&sql).await.expect(&sql);
            let found: Vec<Vec<u64>> = found
                .iter()
                .map(|row| row.split(' ').map(|n| n.parse().unwrap()).collect())
                .collect();
            assert_eq!(found, self.rows_at(time), "{sql}");
        }
    }

    /// The last server gives the same rows and times as all those before it did.
    async fn check_replay(&self, client: &Client) {
        let (from, to) = (self.changes[0].time, self.progress.last().unwrap());
        let sql = format!("SUBSCRIBE {} AS OF {from} UP TO {to}", self.relation);
        let rows = client.stream(&sql).await.unwrap().map_ok(|row| Change::of(&row));
        let mut replayed: Vec<_> = patiently(&sql, rows.try_collect()).await.expect(&sql);
        let mut followed = self.changes.clone();
        replayed.sort();
        followed.sort();
        assert_eq!(replayed, followed, "{sql}");
    }
}

impl Change {
    /// From `_time`, `_diff` and the relation's columns.
    fn of(values: &[String]) -> Self {
        let row = values[2..].iter().map(|value| value.parse().unwrap()).collect();
        Self { time: values[0].parse().unwrap(), diff: values[1].parse().unwrap(), row }
    }
}
