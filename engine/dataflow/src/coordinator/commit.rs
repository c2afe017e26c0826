//! Group commit.
//!
//! Transactions join a line, and one of them leads: it checks all that wait, gives them their times,
//! writes them to the journal with one sync, and only then applies them. So no one sees a commit
//! that a crash could undo, and a write that fails has changed nothing that can be read.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use crossbeam_channel::Sender;
use parking_lot::MutexGuard;
use tidewell_data::{Error, Result};
use tidewell_plan::ArrangementId;
use tidewell_store::{Effect, Entry, Record};

use super::fault::Faults;
use super::merge::Operands;
use super::replace::Handover;
use super::state::State;
use super::{Engine, Time, WriteError, Writes};
use crate::Cancel;
use crate::arrangement::Snapshot;

/// Where commits are made durable.
pub trait Journal: Send + Sync {
    /// Stores all of the records, or none. Calls do not overlap.
    fn write(&self, records: Vec<Record>) -> Result<()>;
}

/// While it lives, no commit is under way and none starts.
pub(super) type Standstill<'a> = MutexGuard<'a, ()>;

#[derive(Default)]
pub(super) struct Line {
    waiting: VecDeque<Waiting>,
    is_led: bool,
}

struct Waiting {
    writes: Writes,
    entries: Vec<Entry>,
    handovers: Vec<Handover>,
    turn: Sender<Turn>,
}

enum Turn {
    Lead,
    Done(Result<Committed, WriteError>),
}

struct Committed {
    time: Time,
    /// The views that the writer must let catch up.
    overdue: Vec<ArrangementId>,
}

/// Commits that have been checked, each against those before it.
#[derive(Default)]
struct Group {
    members: Vec<Member>,
    records: Vec<Record>,
    /// The members' changes so far, and the time of each arrangement's last.
    pending: BTreeMap<ArrangementId, (Time, Snapshot)>,
}

struct Member {
    time: Time,
    work: Work,
    handovers: Vec<Handover>,
    turn: Sender<Turn>,
}

enum Work {
    /// `shrunk` are the tables that lose rows other than by a merge.
    Apply {
        changes: Vec<(ArrangementId, Snapshot)>,
        shrunk: Vec<ArrangementId>,
        faults: Faults,
    },
    Enqueue(ArrangementId, Operands),
}

/// Hands the lead on when it is dropped, after a panic too.
struct Lead<'a>(&'a Engine);

impl Engine {
    /// From now on every commit goes through `journal`, at a time after `last`.
    pub fn start_journal(&self, journal: Arc<dyn Journal>, last: Time) {
        let _committer = self.0.committer.lock();
        self.0.journal.get_or_init(|| journal);
        let mut state = self.0.state.lock();
        (state.clock, state.closed) = (state.clock.max(last), last);
    }

    /// Applies the writes at one new time, once they and `entries` are in the journal. It waits for
    /// no view, unless one has fallen far behind.
    pub fn commit(
        &self,
        writes: Writes,
        entries: Vec<Entry>,
        cancel: &Cancel,
    ) -> Result<Time, WriteError> {
        let (turn, turns) = crossbeam_channel::bounded(1);
        let mut leads = if writes.successors.is_empty() {
            let mut line = self.0.line.lock();
            line.waiting.push_back(Waiting { writes, entries, handovers: Vec::new(), turn });
            !std::mem::replace(&mut line.is_led, true)
        } else {
            let (standstill, handovers) = self.prepare_handovers(&writes, cancel)?;
            self.commit_all(&standstill, [Waiting { writes, entries, handovers, turn }].into());
            false
        };
        let Committed { time, overdue } = loop {
            if leads {
                let (_lead, standstill) = (Lead(self), self.0.committer.lock());
                let waiting = std::mem::take(&mut self.0.line.lock().waiting);
                self.commit_all(&standstill, waiting);
            }
            match turns.recv().map_err(|_| Error::internal("the commit was abandoned"))? {
                Turn::Lead => leads = true,
                Turn::Done(outcome) => break outcome?,
            }
        };
        for view in overdue {
            let hold = {
                let State { entries, instance, .. } = &mut *self.0.state.lock();
                entries
                    .get_mut(&view)
                    .and_then(|entry| Some(entry.hold_at(entry.view()?.overdue(instance)?)))
            };
            // The commit stands, whatever ends the wait.
            drop(hold.map(|hold| hold.wait(cancel)));
        }
        Ok(time)
    }

    /// Keeps out all commits, and settles the tables that `ids` are or index.
    pub(super) fn standstill(&self, ids: &[ArrangementId]) -> Result<Standstill<'_>> {
        let standstill = self.0.committer.lock();
        self.settle(ids)?;
        Ok(standstill)
    }

    /// Closes the present time, so that it may be shown to clients.
    pub(super) fn close_time(&self, _: &Standstill<'_>) -> Result<()> {
        let time = self.0.state.lock().tick();
        let outcome = self.write_journal(vec![Record { time: time.0, entries: Vec::new() }]);
        let mut state = self.0.state.lock();
        state.begin_steps(time, BTreeSet::new(), &[]);
        outcome.map(|()| state.closed = time)
    }

    /// Waits until `time` has come and is closed.
    pub(super) fn reach(&self, time: Time, cancel: &Cancel) -> Result<()> {
        while self.0.state.lock().closed < time {
            if time <= self.0.clock.now() {
                self.close_time(&self.standstill(&[])?)?;
            } else {
                cancel.wait(Some(self.0.clock.instant_of(time)), || None::<()>)?;
            }
        }
        Ok(())
    }

    fn write_journal(&self, records: Vec<Record>) -> Result<()> {
        self.0.journal.get().map_or(Ok(()), |journal| journal.write(records))
    }

    fn commit_all(&self, _: &Standstill<'_>, waiting: VecDeque<Waiting>) {
        let mut group = Group::default();
        let count = waiting.len();
        for (at, one) in waiting.into_iter().enumerate() {
            let Waiting { mut writes, mut entries, handovers, turn } = one;
            let work = match self.take_queueable(&mut writes) {
                Some((table, operands)) => Ok(Work::Enqueue(table, operands)),
                None => {
                    if writes.tables().any(|table| group.enqueues_for(table)) {
                        self.finish(std::mem::take(&mut group));
                    }
                    self.check(writes, &group)
                }
            };
            let work = match work {
                Ok(work) => work,
                Err(error) => {
                    tell(&turn, Err(error));
                    continue;
                }
            };
            let mut state = self.0.state.lock();
            let time = state.tick();
            if self.0.journal.get().is_some() {
                let tables: Vec<_> =
                    work.changed().filter(|&id| state.table_of(id) == id).collect();
                drop(state);
                entries.extend(work.parts(&tables));
                group.records.push(Record { time: time.0, entries });
            }
            if at + 1 < count {
                group.overlay(time, &work);
            }
            group.members.push(Member { time, work, handovers, turn });
        }
        self.finish(group);
    }

    fn check(&self, mut writes: Writes, group: &Group) -> Result<Work, WriteError> {
        let ids: Vec<_> = writes.tables().collect();
        self.settle(&ids)?;
        let state = self.0.state.lock();
        // The writes to a table go with it when it is dropped.
        let tables: Vec<_> = ids.iter().filter_map(|&table| state.table(table).ok()).collect();
        drop(state);
        let (mut changes, mut shrunk) = (Vec::new(), Vec::new());
        for table in tables {
            let table = table.after(&group.pending);
            writes.check_again(&table)?;
            if writes.overlay(table.id()).is_some_and(Snapshot::has_retractions) {
                shrunk.push(table.id());
            }
            let merged = writes.resolve_all(&table)?;
            writes.add(&table, merged)?;
            let own =
                table.arrangements().filter_map(|id| Some((id, writes.overlays.remove(&id)?)));
            changes.extend(own);
        }
        Ok(Work::Apply { changes, shrunk, faults: writes.faults })
    }

    fn finish(&self, Group { members, records, .. }: Group) {
        if members.is_empty() {
            return;
        }
        let started = match &members[..] {
            [Member { time, work: Work::Apply { changes, faults, .. }, handovers, .. }]
                if !records.is_empty() && handovers.is_empty() && faults.is_empty() =>
            {
                self.0.state.lock().start_early(*time, changes)
            }
            _ => Vec::new(),
        };
        if let Err(error) = self.write_journal(records) {
            self.0.state.lock().take_back(&started);
            return members.iter().for_each(|it| tell(&it.turn, Err(error.clone().into())));
        }
        let mut full = Vec::new();
        for Member { time, work, handovers, turn } in members {
            let mut state = self.0.state.lock();
            state.closed = time;
            let freed: Vec<_> = handovers.iter().map(|it| state.hand_over(it)).collect();
            let replaced: Vec<_> = handovers.iter().map(|it| it.view).collect();
            let overdue = match work {
                Work::Apply { changes, shrunk, faults } => {
                    let changes = state.with_faults(changes, faults);
                    state.apply(time, changes, &shrunk, &replaced)
                }
                Work::Enqueue(table, operands) => {
                    full.extend(state.backlog.enqueue(table, time, operands).then_some(table));
                    state.apply(time, Vec::new(), &[], &replaced)
                }
            };
            drop(state);
            drop(freed);
            tell(&turn, Ok(Committed { time, overdue }));
        }
        if let Err(error) = self.settle(&full) {
            tracing::error!("could not merge queued rows: {error}");
        }
    }
}

impl Drop for Lead<'_> {
    fn drop(&mut self) {
        let mut line = self.0.0.line.lock();
        line.is_led = line.waiting.front().is_some_and(|next| next.turn.send(Turn::Lead).is_ok());
    }
}

impl Group {
    fn enqueues_for(&self, table: ArrangementId) -> bool {
        self.members.iter().any(|it| matches!(it.work, Work::Enqueue(id, _) if id == table))
    }

    fn overlay(&mut self, time: Time, work: &Work) {
        let Work::Apply { changes, .. } = work else { return };
        for (id, change) in changes {
            let all = self.pending.get(id).map_or_else(|| change.clone(), |it| it.1.plus(change));
            self.pending.insert(*id, (time, all));
        }
    }
}

impl Work {
    fn changed(&self) -> impl Iterator<Item = ArrangementId> {
        let changes = if let Self::Apply { changes, .. } = self { &changes[..] } else { &[] };
        changes.iter().map(|(id, _)| *id)
    }

    /// What the journal keeps of it. Indexes are built again from their tables.
    fn parts(&self, tables: &[ArrangementId]) -> Vec<Entry> {
        match self {
            Self::Apply { changes, shrunk, .. } => (changes
                .iter()
                .filter(|(id, _)| tables.contains(id)))
            .flat_map(|(id, change)| {
                let effect = if shrunk.contains(id) { Effect::Shrink } else { Effect::Grow };
                change.parts().map(move |rows| Entry::Rows { table: id.0, effect, rows })
            })
            .collect(),
            Self::Enqueue(table, operands) => (operands.batches.iter().cloned())
                .map(|rows| Entry::Rows { table: table.0, effect: Effect::Merge, rows })
                .collect(),
        }
    }
}

fn tell(turn: &Sender<Turn>, outcome: Result<Committed, WriteError>) {
    // A transaction waits for its outcome, and has no other message.
    let _ = turn.send(Turn::Done(outcome));
}
