//! The past of tables and views.
//!
//! A relation's history is the list of its recent changes. Its rows at an earlier time are its rows
//! now, less the changes since, so reading the past costs what has changed since then.

mod replay;
mod stored;

use std::collections::VecDeque;
use std::sync::{Arc, Weak};
use std::time::Duration;

use tidewell_data::{Env, Error, Result, SqlState};
use tidewell_plan::ArrangementId;
use tidewell_plan::physical::Plan;

pub use stored::TableImage;

use super::state::{Kind, State, dropped};
use super::{Engine, Time};
use crate::arrangement::{Snapshot, Version};
use crate::kernel::Input;
use crate::{Cancel, Rows, clock};

/// While it lives, the relations that it was placed in keep their changes after its time.
pub struct Bookmark(Arc<Time>);

#[derive(Default)]
pub(super) struct History {
    /// The earliest time that can be read. Every later change is in `changes`.
    since: Time,
    /// The last commit that removed rows other than by a merge.
    pub(super) shrunk: Time,
    /// Its own `retain_history`.
    retention: Duration,
    /// For a table, the longest of the views that would be rebuilt from it after a restart.
    needed: Duration,
    changes: VecDeque<Change>,
    /// About how much memory their rows take.
    bytes: usize,
    bookmarks: Vec<Weak<Time>>,
}

/// A commit, and what it did to one relation.
pub(super) type Change = (Time, Option<Arc<Version>>);

/// A relation at some time, and its changes from then on.
pub(super) struct Past {
    pub(super) start: Arc<Version>,
    pub(super) changes: VecDeque<Change>,
}

impl Engine {
    /// Sets how much of its past a table or view keeps. No time before `since` can be read.
    pub fn retain(&self, id: ArrangementId, retention: Duration, since: Time) -> Result<()> {
        let _standstill = self.standstill(&[id])?;
        let mut state = self.0.state.lock();
        let history = &mut state.entries.get_mut(&id).ok_or_else(dropped)?.history;
        let before = std::mem::replace(&mut history.retention, retention);
        history.since = history.since.max(since);
        if before != retention && self.0.journal.get().is_some() {
            state.spread_retention();
        }
        Ok(())
    }

    /// Frees the changes that have grown too old. Commits do so too, for what they change.
    pub fn expire_history(&self) {
        let mut state = self.0.state.lock();
        let now = self.0.clock.now();
        let expired: Vec<_> = state.entries.values_mut().map(|it| it.history.expire(now)).collect();
        drop(state);
        drop(expired);
    }

    /// Runs a plan over the commits up to `time`, and waits for that if it is still to come.
    pub fn query_as_of(&self, plan: &Plan, env: Env, time: Time, cancel: &Cancel) -> Result<Rows> {
        let ids: Vec<_> = plan.inputs.iter().map(|input| input.id).collect();
        let bookmark = Bookmark::new(time);
        let standstill = self.standstill(&ids)?;
        for input in &plan.inputs {
            self.0.state.lock().place(&bookmark, input.id, &input.relation)?;
        }
        drop(standstill);
        // A read promises nothing of later times, so it can go on when the journal fails.
        self.reach(time, cancel)
            .or_else(|error| if self.0.state.lock().clock < time { Err(error) } else { Ok(()) })?;
        let mut inputs = Vec::new();
        for input in &plan.inputs {
            let Past { start, .. } = self.past(input.id, &bookmark, cancel)?;
            start.error(&input.name).map_or(Ok(()), Err)?;
            inputs.push(Input::unchanged(start));
        }
        Rows::new(&plan.root, env, inputs, cancel.clone())
    }

    /// Fails unless the relation, which is called `name`, can be read at `time`.
    pub fn bookmark(&self, id: ArrangementId, name: &str, time: Time) -> Result<Bookmark> {
        let (_standstill, bookmark) = (self.standstill(&[id])?, Bookmark::new(time));
        self.0.state.lock().place(&bookmark, id, name).map(|()| bookmark)
    }

    /// The relation from the bookmark's time, through at least every commit so far.
    pub(super) fn past(
        &self,
        id: ArrangementId,
        bookmark: &Bookmark,
        cancel: &Cancel,
    ) -> Result<Past> {
        self.wait_ready(id, cancel)?;
        let state = self.0.state.lock();
        let now = Arc::clone(&state.entries.get(&id).ok_or_else(dropped)?.version);
        let owner = state.table_of(id);
        let history = &state.entries.get(&owner).ok_or_else(dropped)?.history;
        if bookmark.time() < history.since {
            let forgotten = "the view has been rebuilt, and its past is gone";
            let error = now.error(state.entries[&id].name());
            return Err(error.unwrap_or_else(|| Error::new(SqlState::SNAPSHOT_TOO_OLD, forgotten)));
        }
        let mut changes = history.after(bookmark.time());
        drop(state);
        if owner != id {
            let Snapshot { layout, shards, .. } = &now.rows;
            for change in changes.iter_mut().filter_map(|(_, change)| change.as_mut()) {
                let rows = change.rows.collect(layout.width());
                *change = change.with_rows(Snapshot::arrange(layout, *shards, rows)?);
            }
        }
        Ok(Past { start: Arc::new(rewind(&now, &changes)), changes })
    }
}

impl Bookmark {
    pub(super) fn new(time: Time) -> Self {
        Self(Arc::new(time))
    }

    pub(super) fn time(&self) -> Time {
        *self.0
    }
}

impl History {
    pub(super) fn starting(since: Time) -> Self {
        Self { since, ..Self::default() }
    }

    pub(super) fn is_kept(&self) -> bool {
        !self.length().is_zero() || self.bookmarks.iter().any(|it| it.strong_count() > 0)
    }

    pub(super) fn record(&mut self, time: Time, change: Option<&Arc<Version>>) {
        if time <= self.since {
            return;
        }
        if self.is_kept() || !self.changes.is_empty() {
            self.push((time, change.cloned()));
            self.expire(time);
        } else if change.is_some() {
            self.since = time;
        }
    }

    /// For a view whose rows at `time` no longer follow from its changes.
    pub(super) fn forget(&mut self, time: Time) {
        (self.changes, self.bytes, self.since) = (VecDeque::new(), 0, self.since.max(time));
    }

    /// For a table that gains or loses a column.
    pub(super) fn reshape(&mut self, reshape: impl Fn(&Snapshot) -> Snapshot) {
        for change in self.changes.iter_mut().filter_map(|(_, change)| change.as_mut()) {
            *change = change.with_rows(reshape(&change.rows));
        }
        self.bytes = self.changes.iter().map(size).sum();
    }

    /// `None` if some have been forgotten.
    pub(super) fn changes_since(&self, bookmark: &Bookmark) -> Option<Vec<Arc<Version>>> {
        let changes = self.after(bookmark.time()).into_iter().filter_map(|(_, change)| change);
        (self.since <= bookmark.time()).then(|| changes.collect())
    }

    fn push(&mut self, change: Change) {
        self.bytes += size(&change);
        self.changes.push_back(change);
    }

    fn length(&self) -> Duration {
        self.retention.max(self.needed)
    }

    fn after(&self, time: Time) -> VecDeque<Change> {
        let first = self.changes.partition_point(|(at, _)| *at <= time);
        self.changes.range(first..).cloned().collect()
    }

    fn expire(&mut self, now: Time) -> Vec<Change> {
        self.bookmarks.retain(|it| it.strong_count() > 0);
        if self.changes.is_empty() {
            return Vec::new();
        }
        let oldest = match self.length() {
            Duration::ZERO => Time(u64::MAX),
            length => clock::before(now, length),
        };
        let oldest = self.bookmarks.iter().filter_map(Weak::upgrade).fold(oldest, |a, b| a.min(*b));
        let count = self.changes.partition_point(|(time, _)| *time <= oldest);
        let expired: Vec<_> = self.changes.drain(..count).collect();
        self.bytes -= expired.iter().map(size).sum::<usize>();
        if let Some((time, _)) = expired.iter().rfind(|(_, change)| change.is_some()) {
            self.since = self.since.max(*time);
        }
        expired
    }
}

impl State {
    pub(super) fn place(
        &mut self,
        bookmark: &Bookmark,
        id: ArrangementId,
        name: &str,
    ) -> Result<()> {
        let id = self.table_of(id);
        let history = &mut self.entries.get_mut(&id).ok_or_else(dropped)?.history;
        history.expire(self.wall.now());
        let (time, since) = (bookmark.time().0, history.since.0);
        if time < since {
            let message = format!(
                "\"{name}\" cannot be read as of {time}: the earliest time held is {since}"
            );
            let error = Error::new(SqlState::SNAPSHOT_TOO_OLD, message);
            return Err(error.with_hint("Its option retain_history sets how much past is kept."));
        }
        history.bookmarks.push(Arc::downgrade(&bookmark.0));
        Ok(())
    }

    /// Makes each table keep as much as any view that is computed from it.
    pub(super) fn spread_retention(&mut self) {
        let live = self.entries.iter().filter(|(_, entry)| !entry.retired);
        let mut unvisited: Vec<_> = live.map(|(&id, it)| (id, it.history.retention)).collect();
        let mut needs = foldhash::HashMap::default();
        while let Some((id, length)) = unvisited.pop() {
            let need = needs.entry(self.table_of(id)).or_default();
            if length > *need {
                *need = length;
                let inputs = self.entries.get(&id).and_then(|it| it.view()).map(|it| it.inputs());
                unvisited.extend(inputs.into_iter().flatten().map(|input| (input, length)));
            }
        }
        for (id, entry) in &mut self.entries {
            if matches!(entry.kind, Kind::Table { .. }) {
                entry.history.needed = needs.get(id).copied().unwrap_or_default();
            }
        }
    }

    /// Whether dropping it may let tables keep less.
    pub(super) fn retains(&self, id: ArrangementId) -> bool {
        self.entries.get(&id).is_some_and(|entry| !entry.history.retention.is_zero())
    }
}

fn size((_, change): &Change) -> usize {
    change.as_ref().map_or(0, |change| change.rows.bytes())
}

fn rewind(now: &Version, changes: &VecDeque<Change>) -> Version {
    now.minus(changes.iter().filter_map(|(_, change)| change.as_deref()))
}
