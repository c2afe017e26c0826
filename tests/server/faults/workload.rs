//! Concurrent writers that remember what they were told, and hold every later server to it.

use std::cell::Cell;
use std::net::SocketAddr;
use std::time::SystemTime;

use futures_util::future::{join, join_all};
use rand::prelude::*;

use super::client::{Answer, Client, Failure, unless_lost};
use super::model::{Action, Balances, Commit, SETUP, State, VIEWS, WRITERS, balances};

/// A full disk and a failing one.
const DISK_ERRORS: [&str; 2] = ["53100", "58030"];

/// A checkpoint starts after at most so many more commits.
const CHECKPOINT_INTERVAL: u64 = 12;

pub(super) struct Workload {
    is_set_up: bool,
    writers: Vec<Writer>,
    /// The greatest value that the sequence has given.
    ticket: Cell<u64>,
    random: StdRng,
}

/// How far one run of the writers has got.
#[derive(Default)]
pub(super) struct Run {
    /// They stop once they have sent so many.
    pub(super) limit: Cell<u64>,
    pub(super) sent: Cell<u64>,
    /// Statements that failed for the disk's sake.
    pub(super) refusals: Cell<u64>,
}

/// Whether the server is the one that the writers last wrote to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Server {
    Same,
    Restarted,
}

struct Writer {
    id: u64,
    random: StdRng,
    sent: u64,
    state: State,
    /// Commits of which one may turn up after a restart: one that got no answer, or whose error
    /// said so.
    in_doubt: Vec<Commit>,
    /// Moments between commits, and the balances then.
    past: Vec<(u128, Balances)>,
}

impl Workload {
    pub(super) fn new(mut random: StdRng) -> Self {
        let writer = |id| Writer::new(id, StdRng::from_rng(&mut random));
        let writers = (0..WRITERS).map(writer).collect();
        Self { is_set_up: false, writers, ticket: Cell::new(0), random }
    }

    /// Writes, and takes checkpoints, until the limit is reached or the server goes.
    pub(super) async fn run(&mut self, address: SocketAddr, run: &Run) {
        if !self.is_set_up {
            self.is_set_up = matches!(run.tolerate(set_up(address).await), Ok(Some(())));
        }
        if !self.is_set_up {
            return;
        }
        let (ticket, is_over) = (&self.ticket, Cell::new(false));
        let writing = async {
            join_all(self.writers.iter_mut().map(|it| it.write(address, run, ticket))).await;
            is_over.set(true);
        };
        let checkpointing = async {
            let client = Client::connect(address).await?;
            loop {
                let due = run.sent.get() + self.random.random_range(1..CHECKPOINT_INTERVAL);
                while run.sent.get() < due {
                    if is_over.get() {
                        return Ok(());
                    }
                    tokio::time::sleep(std::time::Duration::from_millis(1)).await;
                }
                run.tolerate(client.rows("CHECKPOINT").await)?;
            }
        };
        unless_lost(join(writing, checkpointing).await.1);
    }

    /// What is wrong with the rows, if anything. No one may be writing.
    pub(super) async fn check(
        &mut self,
        address: SocketAddr,
        server: Server,
    ) -> Answer<Option<String>> {
        let client = Client::connect(address).await?;
        if !self.is_set_up {
            return client.rows("SELECT 1").await.map(|_| None);
        }
        for writer in &mut self.writers {
            if let Some(complaint) = writer.check(&client, server).await? {
                return Ok(Some(format!("writer {}: {complaint}", writer.id)));
            }
        }
        for (name, query) in VIEWS {
            let (mut kept, mut fresh) =
                (client.rows(&format!("TABLE {name}")).await?, client.rows(query).await?);
            kept.sort();
            fresh.sort();
            if kept != fresh {
                return Ok(Some(format!("{name} has {kept:?}, and its query {fresh:?}")));
            }
        }
        Ok(None)
    }
}

impl Run {
    pub(super) fn of(limit: u64) -> Self {
        Self { limit: limit.into(), ..Self::default() }
    }

    /// `None` for a failure of the disk. The only other failure may be that the server has gone.
    fn tolerate<T>(&self, answer: Answer<T>) -> Answer<Option<T>> {
        match answer {
            Err(Failure::Refused(error)) => {
                assert!(DISK_ERRORS.contains(&error.code().code()), "{error:?}");
                self.refusals.set(self.refusals.get() + 1);
                Ok(None)
            }
            answer => answer.map(Some),
        }
    }
}

impl Writer {
    fn new(id: u64, random: StdRng) -> Self {
        let (in_doubt, past) = (Vec::new(), Vec::new());
        Self { id, random, sent: 0, state: State::default(), in_doubt, past }
    }

    async fn write(&mut self, address: SocketAddr, run: &Run, ticket: &Cell<u64>) -> Answer<()> {
        let client = Client::connect(address).await?;
        while run.sent.get() < run.limit.get() {
            run.sent.set(run.sent.get() + 1);
            self.sent += 1;
            let action = self.state.choose(&mut self.random);
            let commit = Commit { number: self.sent * WRITERS + self.id, action };
            let answer = commit.send(&client, self.id).await;
            match &answer {
                Ok(()) => self.acknowledge(&commit),
                Err(Failure::Refused(error)) if !error.to_string().contains("may yet appear") => {}
                Err(_) => self.in_doubt.push(commit),
            }
            run.tolerate(answer)?;
            if self.random.random_ratio(1, 4) {
                let given = ticket.get();
                let Some(rows) = run.tolerate(client.rows("SELECT nextval('tickets')").await)?
                else {
                    continue;
                };
                let next = rows[0].parse().unwrap();
                assert!(next > given, "the sequence gave {next} after {given}");
                ticket.set(ticket.get().max(next));
            }
        }
        Ok(())
    }

    fn acknowledge(&mut self, commit: &Commit) {
        let state = self.state.after(commit);
        // A commit that changes nothing does not reach the log, so what is in doubt there stays.
        if state == self.state && !self.in_doubt.is_empty() {
            return;
        }
        self.state = state;
        self.in_doubt.clear();
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_micros();
        self.past.push((now, self.state.balances));
    }

    async fn check(&mut self, client: &Client, server: Server) -> Answer<Option<String>> {
        let found = State::read(client, self.id).await?;
        if server == Server::Restarted {
            // What has now been shown must stay, and what has not must never come.
            let doubts = std::mem::take(&mut self.in_doubt);
            let mut states = doubts.iter().map(|commit| self.state.after(commit));
            if let Some(state) = states.find(|state| *state == found) {
                self.state = state;
            }
        }
        if found != self.state {
            return Ok(Some(format!("expected {:?}\nbut found {found:?}", self.state)));
        }
        // To read a time after the last commit takes a write, which promises that no commit will have it.
        let closed = &self.past[..self.past.len().saturating_sub(1)];
        if let Some(&(time, expected)) = closed.choose(&mut self.random) {
            let found = balances(client, self.id, &format!("AS OF {time}")).await?;
            if found != expected {
                return Ok(Some(format!("expected {expected:?} at {time}, but found {found:?}")));
            }
        }
        Ok(None)
    }
}

/// It may be cut short, and run again.
async fn set_up(address: SocketAddr) -> Answer<()> {
    let client = Client::connect(address).await?;
    for sql in SETUP.split(';') {
        client.rows(sql).await?;
    }
    for (name, query) in VIEWS {
        client.rows(&format!("CREATE MATERIALIZED VIEW IF NOT EXISTS {name} AS {query}")).await?;
    }
    Ok(())
}

#[test]
fn only_a_commit_that_writes_settles_a_doubt() {
    let mut writer = Writer::new(0, StdRng::seed_from_u64(0));
    writer.in_doubt.push(Commit { number: 3, action: Action::Transfer { from: 0, to: 1 } });
    writer.acknowledge(&Commit { number: 6, action: Action::Thin });
    assert_eq!((writer.in_doubt.len(), writer.past.len()), (1, 0));
    writer.acknowledge(&Commit { number: 9, action: Action::Tag });
    assert_eq!((writer.in_doubt.len(), writer.past.len()), (0, 1));
}
