//! Giving a view a new definition.
//!
//! The *successor* is an ordinary view that no one else can name, built while the old one serves. A
//! commit then moves its dataflow under the old view's arrangement, and adds the difference between
//! the two to that commit's change. So readers and subscribers see one change, like any other.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tidewell_data::{Error, Result, SqlState};
use tidewell_plan::ArrangementId;

use super::commit::Standstill;
use super::exhaustion::Supply;
use super::state::{Entry, Kind, State};
use super::{Bookmark, Engine, Writes};
use crate::Cancel;
use crate::arrangement::Version;

/// How long commits are first held up for the two views to catch up. Each further try doubles it.
const FIRST_PATIENCE: Duration = Duration::from_millis(50);

pub(super) struct Handover {
    pub(super) view: ArrangementId,
    successor: ArrangementId,
    /// Keeps both views' changes since `difference` was taken.
    bookmark: Bookmark,
    difference: Version,
}

impl Writes {
    /// The transaction reads `successor` in the place of `view`, and its commit makes that last.
    /// They have the same columns.
    pub fn replace(&mut self, view: ArrangementId, successor: ArrangementId) {
        self.successors.insert(view, successor);
    }

    pub(super) fn successor(&self, view: ArrangementId) -> ArrangementId {
        self.successors.get(&view).copied().unwrap_or(view)
    }
}

impl Engine {
    /// The views that read this one, directly or not.
    pub fn readers(&self, view: ArrangementId) -> BTreeSet<ArrangementId> {
        self.0.state.lock().affected([view].into_iter())
    }

    /// Returns when none of the views has a step under way. The long work holds up no commit.
    pub(super) fn prepare_handovers(
        &self,
        writes: &Writes,
        cancel: &Cancel,
    ) -> Result<(Standstill<'_>, Vec<Handover>)> {
        let pairs = writes.successors.iter();
        let handovers = pairs.map(|(&view, &successor)| self.compare(view, successor, cancel));
        let handovers = handovers.collect::<Result<Vec<_>>>()?;
        let ids = || handovers.iter().flat_map(|it| [it.view, it.successor]);
        let mut patience = FIRST_PATIENCE;
        let standstill = loop {
            ids().try_for_each(|id| self.wait_ready(id, cancel))?;
            let standstill = self.standstill(&[])?;
            let holds = ids().map(|id| self.0.state.lock().hold(id)).collect::<Result<Vec<_>>>()?;
            let all_ready = || holds.iter().all(|hold| hold.is_ready()).then_some(());
            if cancel.wait(Some(Instant::now() + patience), all_ready)?.is_some() {
                break standstill;
            }
            patience *= 2;
        };
        let state = self.0.state.lock();
        handovers.iter().try_for_each(|handover| state.check_successor(handover, writes))?;
        Ok((standstill, handovers))
    }

    fn compare(
        &self,
        view: ArrangementId,
        successor: ArrangementId,
        cancel: &Cancel,
    ) -> Result<Handover> {
        let standstill = self.standstill(&[])?;
        let mut state = self.0.state.lock();
        let time = state.tick();
        state.begin_steps(time, BTreeSet::new(), &[]);
        let bookmark = Bookmark::new(time);
        [view, successor].into_iter().try_for_each(|id| state.place(&bookmark, id, ""))?;
        let (old, new) = (state.hold(view)?, state.hold(successor)?);
        drop((state, standstill));
        let (old, new) = (old.wait(cancel)?, new.wait(cancel)?);
        let difference = new.minus([&*old].into_iter()).merged();
        Ok(Handover { view, successor, bookmark, difference })
    }
}

impl State {
    /// Returns what can be freed, so that the caller can do that outside the lock. The caller gives
    /// the view and its readers a step.
    pub(super) fn hand_over(&mut self, handover: &Handover) -> Vec<Entry> {
        let &Handover { view, successor, .. } = handover;
        let difference = self.difference(handover);
        if let Some(Supply::Exhausted { origin, .. }) =
            self.view_mut(view).map(|it| it.supply.clone())
        {
            self.resupply(&self.affected([view].into_iter()), origin);
        }
        // The difference may retract rows, whatever either plan does.
        self.end_growth(view);
        let [Some(own), Some(other)] = self.entries.get_disjoint_mut([&view, &successor]) else {
            return Vec::new();
        };
        std::mem::swap(&mut own.kind, &mut other.kind);
        let (Kind::View(new), Kind::View(old)) = (&mut own.kind, &other.kind) else {
            return Vec::new();
        };
        new.inherit(difference, &self.instance);
        let follows_clock = other.follows_clock;
        self.adopted.retain(|_, heir| *heir != view);
        self.adopted.insert(successor, view);
        self.timers.views.remove(&view);
        self.timers.views.extend(new.timing.as_ref().map(|_| view));
        for input in new.inputs().chain(old.inputs()).collect::<BTreeSet<_>>() {
            for reader in self.entries.get_mut(&input).into_iter().flat_map(|it| &mut it.readers) {
                if [view, successor].contains(reader) {
                    *reader = if *reader == view { successor } else { view };
                }
            }
        }
        for id in self.downstream(view) {
            self.entries.entry(id).and_modify(|entry| entry.follows_clock |= follows_clock);
        }
        let freed = self.remove(successor);
        self.spread_retention();
        freed
    }

    /// The successor's rows less the view's, unless one has lost its past for lack of memory.
    fn difference(&self, handover: &Handover) -> Option<Version> {
        let changes = |id| self.entries.get(&id)?.history.changes_since(&handover.bookmark);
        let (old, new) = (changes(handover.view)?, changes(handover.successor)?);
        let mut difference = handover.difference.minus(old.iter().map(Arc::as_ref));
        new.iter().for_each(|change| difference.add(change));
        Some(difference)
    }

    /// Two transactions may each have replaced a view with one that reads the other's.
    fn check_successor(&self, handover: &Handover, writes: &Writes) -> Result<()> {
        let own = self.entry(handover.successor)?;
        // The transaction's own writes may mend an ordinary error.
        if writes.is_empty() || own.view().is_some_and(|view| view.has_stalled()) {
            own.version.error(own.name()).map_or(Ok(()), Err)?;
        }
        let (mut unvisited, mut seen) = (vec![handover.view], BTreeSet::new());
        while let Some(id) = unvisited.pop() {
            let view = self.entries.get(&writes.successor(id)).and_then(Entry::view);
            unvisited.extend(view.iter().flat_map(|it| it.inputs()).filter(|&it| seen.insert(it)));
        }
        if seen.contains(&handover.view) {
            let message = format!("view \"{}\" would depend on itself", own.name());
            return Err(Error::new(SqlState::INVALID_OBJECT_DEFINITION, message));
        }
        Ok(())
    }
}
