//! The arrangements as last published, and who waits for their next versions.

use std::collections::{BTreeSet, VecDeque};
use std::sync::{Arc, Weak};

use crossbeam_channel::Sender;
use foldhash::HashMap;
use tidewell_data::{Error, Result, SqlState};
use tidewell_plan::{ArrangementId, Growth};

use super::history::History;
use super::inbox::Inbox;
use super::merge::Backlog;
use super::read::{Hold, Slot};
use super::timed::Timers;
use super::view::View;
use super::{Time, Uniqueness};
use crate::Clock;
use crate::arrangement::{RunClass, Shelving, Version};
use crate::kernel::Input;
use crate::worker::Instance;

/// A merge of a few rows costs mostly its allocations, so this many small changes share one.
const SMALL_CHANGES: u8 = 4;
const SMALL_CHANGE_BYTES: usize = 4096;

pub(super) struct State {
    /// No later commit takes this time or an earlier one.
    pub(super) clock: Time,
    /// Every commit up to this time has been applied, and not even a restart lets another take it.
    pub(super) closed: Time,
    pub(super) entries: HashMap<ArrangementId, Entry>,
    pub(super) instance: Instance,
    pub(super) last_dataflow_number: u64,
    pub(super) backlog: Backlog,
    pub(super) timers: Timers,
    /// The view that each successor's dataflow has gone over to.
    pub(super) adopted: HashMap<ArrangementId, ArrangementId>,
    pub(super) wall: Clock,
    shelving: Option<Arc<Shelving>>,
    /// Tells the compactor which arrangements have long runs to merge.
    long_runs: Sender<ArrangementId>,
}

pub(super) struct Entry {
    pub(super) version: Arc<Version>,
    pub(super) kind: Kind,
    /// What plans may assume of it. An index has its table's.
    pub(super) growth: Growth,
    /// An index has none: its past is its table's.
    pub(super) history: History,
    /// The views whose plans read it.
    pub(super) readers: Vec<ArrangementId>,
    /// Who wants the version of which unpublished time, in order of time.
    pub(super) waiters: VecDeque<(Time, Waiter)>,
    pub(super) subscribers: Vec<Weak<Inbox>>,
    /// Dropped, but kept up to date for its readers.
    pub(super) retired: bool,
    pub(super) awaits_compactor: bool,
    /// It, or a view under it, has a temporal filter.
    pub(super) follows_clock: bool,
    /// The changes since its short runs were last merged.
    pub(super) unmerged: u8,
}

pub(super) enum Kind {
    Table { uniqueness: Uniqueness, indexes: Vec<ArrangementId>, changed: Time },
    Index { uniqueness: Uniqueness, table: ArrangementId },
    View(Box<View>),
}

pub(super) enum Waiter {
    Read(Weak<Slot>),
    /// An input of the step at `time` of a view.
    Step {
        view: ArrangementId,
        time: Time,
        input: usize,
    },
}

impl Entry {
    pub(super) fn new(version: Version, kind: Kind) -> Self {
        Self {
            version: Arc::new(version),
            kind,
            growth: Growth::Changes,
            history: History::default(),
            readers: Vec::new(),
            waiters: VecDeque::new(),
            subscribers: Vec::new(),
            retired: false,
            awaits_compactor: false,
            follows_clock: false,
            unmerged: 0,
        }
    }

    pub(super) fn view(&self) -> Option<&View> {
        if let Kind::View(view) = &self.kind { Some(view) } else { None }
    }

    /// For error messages. Only a view has one.
    pub(super) fn name(&self) -> &str {
        self.view().map_or("", |view| &view.spec.name)
    }

    pub(super) fn add_subscriber(&mut self, inbox: &Arc<Inbox>) {
        self.subscribers.retain(|inbox| inbox.strong_count() > 0);
        self.subscribers.push(Arc::downgrade(inbox));
    }

    /// Whether anyone sees it at each of its times.
    pub(super) fn is_followed(&self) -> bool {
        !(self.subscribers.is_empty() && self.readers.is_empty()) || self.history.is_kept()
    }

    /// The last commit that affects it, if that is not published yet.
    pub(super) fn awaited_time(&self) -> Option<Time> {
        self.view()?.last_unpublished()
    }
}

impl State {
    pub(super) fn new(
        wall: Clock,
        shelving: Option<Arc<Shelving>>,
        long_runs: Sender<ArrangementId>,
        bell: Sender<()>,
    ) -> Self {
        let (clock, closed, entries, instance, last_dataflow_number, backlog, adopted) =
            Default::default();
        let timers = Timers::new(bell);
        Self {
            clock,
            closed,
            entries,
            instance,
            last_dataflow_number,
            backlog,
            timers,
            adopted,
            wall,
            shelving,
            long_runs,
        }
    }

    /// Takes a new time. The caller holds the committer's lock.
    pub(super) fn tick(&mut self) -> Time {
        self.clock = self.clock.next().max(self.wall.now());
        self.clock
    }

    pub(super) fn insert(&mut self, id: ArrangementId, entry: Entry) {
        self.entries.insert(id, entry);
    }

    /// An arrangement that has not been dropped.
    pub(super) fn entry(&self, id: ArrangementId) -> Result<&Entry> {
        self.entries.get(&id).filter(|entry| !entry.retired).ok_or_else(dropped)
    }

    /// The table of an index, and otherwise `id` itself.
    pub(super) fn table_of(&self, id: ArrangementId) -> ArrangementId {
        match self.entries.get(&id) {
            Some(Entry { kind: Kind::Index { table, .. }, .. }) => *table,
            _ => id,
        }
    }

    pub(super) fn view_mut(&mut self, id: ArrangementId) -> Option<&mut View> {
        if let Kind::View(view) = &mut self.entries.get_mut(&id)?.kind { Some(view) } else { None }
    }

    /// The version that reflects every commit so far, now or when it is published.
    pub(super) fn hold(&mut self, id: ArrangementId) -> Result<Hold> {
        let entry = self.entries.get_mut(&id).ok_or_else(dropped)?;
        Ok(match entry.awaited_time() {
            None => Hold::Ready(Arc::clone(&entry.version)),
            Some(time) => entry.hold_at(time),
        })
    }

    /// Publishes a commit. Returns the views that have fallen too far behind.
    pub(super) fn apply(
        &mut self,
        time: Time,
        changes: Vec<(ArrangementId, Version)>,
        shrunk: &[ArrangementId],
        replaced: &[ArrangementId],
    ) -> Vec<ArrangementId> {
        let (mut inputs, mut stopped) = (Vec::new(), BTreeSet::new());
        for &table in shrunk {
            stopped.append(&mut self.end_growth(table));
            self.entries.entry(table).and_modify(|entry| entry.history.shrunk = time);
        }
        self.advance(stopped);
        for (id, change) in changes {
            if let Some(Kind::Table { changed, .. }) =
                self.entries.get_mut(&id).map(|it| &mut it.kind)
            {
                *changed = time.max(changed.next());
            }
            let change = Some(change).filter(|change| !change.is_empty()).map(Arc::new);
            inputs.extend(
                self.publish(id, time, change, &mut BTreeSet::new()).map(|input| (id, input)),
            );
        }
        let mut views = self.affected(inputs.iter().map(|(id, _)| id).chain(replaced).copied());
        views.extend(replaced);
        self.begin_steps(time, views.clone(), &inputs);
        let is_overdue = |id: &ArrangementId| self.entries.get(id)?.view()?.overdue(&self.instance);
        views.into_iter().filter(|id| is_overdue(id).is_some()).collect()
    }

    /// The views that read any of `changed`, directly or not.
    pub(super) fn affected(
        &self,
        changed: impl Iterator<Item = ArrangementId>,
    ) -> BTreeSet<ArrangementId> {
        let mut affected = BTreeSet::new();
        let mut unvisited: Vec<_> = changed.collect();
        while let Some(id) = unvisited.pop() {
            let readers = self.entries.get(&id).into_iter().flat_map(|entry| &entry.readers);
            unvisited.extend(readers.filter(|&&reader| affected.insert(reader)));
        }
        affected
    }

    /// The view, and all that read it.
    pub(super) fn downstream(&self, id: ArrangementId) -> BTreeSet<ArrangementId> {
        let mut views = self.affected([id].into_iter());
        views.insert(id);
        views
    }

    /// Makes the arrangement's version for `time`, and hands it to those who wait for it. Views
    /// whose steps this may have completed are added to `woken`.
    pub(super) fn publish(
        &mut self,
        id: ArrangementId,
        time: Time,
        change: Option<Arc<Version>>,
        woken: &mut BTreeSet<ArrangementId>,
    ) -> Option<Input> {
        let entry = self.entries.get_mut(&id)?;
        let before = Arc::clone(&entry.version);
        if let Some(change) = &change {
            let mut after = before.plus(change);
            entry.unmerged += 1;
            if entry.unmerged >= SMALL_CHANGES
                || change.rows.bytes() > SMALL_CHANGE_BYTES
                || change.errors.entries() > 0
            {
                entry.unmerged = 0;
                after.compact(RunClass::Short);
            }
            for part in [&after.rows, &after.errors] {
                let is_unshelved = || self.shelving.as_ref().and_then(|it| it.due(part));
                if !entry.awaits_compactor
                    && part.due(RunClass::Long).or_else(is_unshelved).is_some()
                {
                    entry.awaits_compactor = self.long_runs.send(id).is_ok();
                }
            }
            entry.version = Arc::new(after);
        }
        entry.history.record(time, change.as_ref());
        let input = Input { before, change, after: Arc::clone(&entry.version) };
        let horizon = entry.awaited_time().unwrap_or(time);
        entry
            .subscribers
            .retain(|it| it.upgrade().is_some_and(|it| it.deliver(time, &input, horizon)));
        let due = entry.waiters.partition_point(|(awaited, _)| *awaited <= time);
        let waiters: Vec<_> = entry.waiters.drain(..due).collect();
        if entry.follows_clock && input.change.is_some() {
            for reader in entry.readers.clone() {
                self.view_mut(reader).into_iter().for_each(|it| it.note_change(time, id, &input));
            }
        }
        for (_, waiter) in waiters {
            match waiter {
                Waiter::Read(slot) => Slot::fill(&slot, Ok(Arc::clone(&input.after))),
                Waiter::Step { view: reader, time: step, input: at } => {
                    let unchanged = || Input::unchanged(Arc::clone(&input.after));
                    if let Some(view) = self.view_mut(reader) {
                        view.supply(
                            step,
                            at,
                            if step == time { input.clone() } else { unchanged() },
                        );
                        woken.insert(reader);
                    }
                }
            }
        }
        Some(input)
    }

    /// Returns what can be freed, so that the caller can do that outside the lock.
    pub(super) fn remove(&mut self, id: ArrangementId) -> Vec<Entry> {
        if let Some(entry) = self.entries.get_mut(&id) {
            entry.retired = true;
            entry
                .subscribers
                .drain(..)
                .filter_map(|inbox| inbox.upgrade())
                .for_each(|i| i.end(dropped()));
        }
        let (mut freed, mut candidates) = (Vec::new(), vec![id]);
        while let Some(id) = candidates.pop() {
            let unused = |entry: &Entry| match &entry.kind {
                Kind::Table { indexes, .. } if !indexes.is_empty() => false,
                _ => entry.retired && entry.readers.is_empty(),
            };
            if !self.entries.get(&id).is_some_and(unused) {
                continue;
            }
            let Some(mut entry) = self.entries.remove(&id) else { continue };
            for (_, waiter) in entry.waiters.drain(..) {
                if let Waiter::Read(slot) = waiter {
                    Slot::fill(&slot, Err(dropped()));
                }
            }
            let sources = match &mut entry.kind {
                Kind::Table { .. } => Vec::new(),
                Kind::Index { table, .. } => vec![*table],
                Kind::View(view) => {
                    view.stop(&self.instance);
                    self.timers.views.remove(&id);
                    self.adopted.retain(|_, heir| *heir != id);
                    view.inputs().collect()
                }
            };
            for source in &sources {
                let Some(source) = self.entries.get_mut(source) else { continue };
                source.readers.retain(|&reader| reader != id);
                if let Kind::Table { indexes, .. } = &mut source.kind {
                    indexes.retain(|&index| index != id);
                }
            }
            candidates.extend(sources);
            freed.push(entry);
        }
        freed
    }
}

pub(super) fn dropped() -> Error {
    Error::new(SqlState::UNDEFINED_TABLE, "the relation was dropped")
}
