//! Reads: holds on versions, and what a transaction sees of its own writes.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock, Weak};
use std::thread::{self, Thread};

use tidewell_data::{Batch, Env, Error, Result, SqlState};
use tidewell_plan::physical::{Node, Plan};
use tidewell_plan::{Arrangement, ArrangementId};

use super::state::{Entry, State, Waiter};
use super::table::TableState;
use super::write::conflict;
use super::{Engine, Pinned, Time, ViewSpec, Writes};
use crate::arrangement::{Snapshot, Version};
use crate::kernel::Input;
use crate::{Cancel, Rows, errors};

/// A claim on one version of an arrangement. Compaction cannot touch it, and dropping releases it.
#[derive(Clone)]
pub(super) enum Hold {
    Ready(Arc<Version>),
    Awaited(Arc<Slot>),
}

pub(super) struct Slot {
    version: OnceLock<Result<Arc<Version>>>,
    reader: Thread,
}

impl Hold {
    pub(super) fn is_ready(&self) -> bool {
        match self {
            Self::Ready(_) => true,
            Self::Awaited(slot) => slot.version.get().is_some(),
        }
    }

    pub(super) fn wait(self, cancel: &Cancel) -> Result<Arc<Version>> {
        match self {
            Self::Ready(version) => Ok(version),
            Self::Awaited(slot) => (cancel.wait(None, || slot.version.get().cloned())?)
                .unwrap_or_else(|| Err(Error::internal("a wait with no deadline timed out"))),
        }
    }
}

impl Slot {
    pub(super) fn fill(slot: &Weak<Self>, version: Result<Arc<Version>>) {
        if let Some(slot) = slot.upgrade() {
            slot.version.get_or_init(|| version);
            slot.reader.unpark();
        }
    }
}

impl Entry {
    /// `time` is one of the view's unpublished steps.
    pub(super) fn hold_at(&mut self, time: Time) -> Hold {
        let slot = Arc::new(Slot { version: OnceLock::new(), reader: thread::current() });
        let at = self.waiters.partition_point(|(awaited, _)| *awaited <= time);
        self.waiters.insert(at, (time, Waiter::Read(Arc::downgrade(&slot))));
        Hold::Awaited(slot)
    }
}

/// Where a transaction finds an arrangement's rows.
enum Origin {
    Published(Hold),
    /// A view of a table that the transaction has written: dataflows see only commits.
    Computed(Arc<ViewSpec>),
    /// This table, or an index on it, as the transaction's snapshot has it.
    Frozen(TableState),
}

impl Engine {
    /// Runs a plan over `writes`, on top of their snapshot or else of every commit so far.
    pub fn query(
        &self,
        plan: Arc<Plan>,
        env: Env,
        writes: &mut Writes,
        cancel: &Cancel,
    ) -> Result<Rows> {
        if plan.inputs.is_empty() {
            return Rows::new(&plan.root, env, Vec::new(), cancel.clone());
        }
        let ids = plan.inputs.iter().map(|input| input.id).collect();
        self.reading(ids, writes, cancel)?.run(&plan, &plan.root, env)
    }

    /// Takes the arrangements at one time, as [`Self::query`] would read them now.
    pub fn pin(
        &self,
        ids: &[ArrangementId],
        writes: &mut Writes,
        cancel: &Cancel,
    ) -> Result<Pinned> {
        if ids.is_empty() {
            return Ok(Pinned::default());
        }
        let mut reading = self.reading(ids.to_vec(), writes, cancel)?;
        ids.iter().try_for_each(|&id| reading.version(id).map(drop))?;
        let Reading { versions, changed, .. } = reading;
        Ok(Pinned { versions, changed, is_frozen: writes.is_frozen() })
    }

    /// Like [`Self::pin`], but past any snapshot.
    pub fn pin_newest(
        &self,
        ids: &[ArrangementId],
        writes: &mut Writes,
        cancel: &Cancel,
    ) -> Result<Pinned> {
        let frozen = writes.frozen.take();
        let pinned = self.pin(ids, writes, cancel);
        writes.frozen = frozen;
        pinned
    }

    /// The time of a table's last commit.
    pub fn last_change(&self, table: ArrangementId) -> Result<Time> {
        self.settled(&[table])?.last_change(table).ok_or_else(super::state::dropped)
    }

    fn reading<'a>(
        &self,
        ids: Vec<ArrangementId>,
        writes: &'a mut Writes,
        cancel: &'a Cancel,
    ) -> Result<Reading<'a>> {
        let (mut state, now) = match &writes.frozen {
            Some(frozen) => (self.settled(&ids)?, frozen.now),
            None => self.current(&ids)?,
        };
        let last_change = |&id: &ArrangementId| {
            let now = state.last_change(id)?;
            Some((id, writes.frozen.as_ref().map_or(now, |frozen| frozen.last_change(id))))
        };
        let changed = ids.iter().filter_map(last_change).collect();
        let (origins, tables) = state.locate(ids, writes)?;
        drop(state);
        for mut table in tables {
            writes.catch_up(&table).map_err(super::WriteError::into_conflict)?;
            if table.arrangements().any(|id| origins.contains_key(&id)) {
                if let Some(frozen) = &mut writes.frozen {
                    table = table.within(frozen)?;
                }
                writes.update_preview(&table)?;
            }
        }
        let (versions, shards) = (BTreeMap::new(), self.0.workers);
        Ok(Reading { origins, versions, changed, now, writes, cancel, shards })
    }
}

/// A version as the input of a plan.
pub(super) fn input(planned: &Arrangement, version: Arc<Version>) -> Result<Input> {
    // The column was added after the transaction's snapshot.
    if version.rows.layout.width() < planned.layout.width() {
        return Err(conflict());
    }
    version.error(&planned.name).map_or_else(|| Ok(Input::unchanged(version)), Err)
}

impl State {
    fn locate(
        &mut self,
        mut wanted: Vec<ArrangementId>,
        writes: &Writes,
    ) -> Result<(BTreeMap<ArrangementId, Origin>, Vec<TableState>)> {
        let tables: Vec<_> = writes.tables().filter_map(|table| self.table(table).ok()).collect();
        let written = tables.iter().flat_map(TableState::arrangements);
        // A view that has been replaced since the snapshot may have read any of the written tables.
        let earlier = writes.frozen.iter().filter(|_| !tables.is_empty()).flat_map(|it| &*it.specs);
        let is_outdated = |(id, spec): &(&_, &_)| {
            self.entries
                .get(id)
                .and_then(Entry::view)
                .is_some_and(|it| !Arc::ptr_eq(&it.spec, spec))
        };
        let outdated: BTreeMap<_, _> =
            earlier.filter(is_outdated).map(|(&id, it)| (id, it)).collect();
        let replaced = writes.successors.keys().chain(outdated.keys());
        let mut stale = self.affected(written.chain(replaced.copied()));
        stale.extend(outdated.keys());
        let mut origins = BTreeMap::new();
        while let Some(id) = wanted.pop() {
            if origins.contains_key(&id) {
                continue;
            }
            let read = writes.successor(id);
            let frozen = writes.frozen.as_ref().map(|frozen| frozen.hold(read));
            let origin = match (self.view_mut(read), frozen) {
                (Some(view), frozen) if stale.contains(&read) || matches!(frozen, Some(None)) => {
                    let spec = outdated.get(&read).copied().unwrap_or(&view.spec);
                    wanted.extend(spec.plan.inputs.iter().map(|input| input.id));
                    Origin::Computed(Arc::clone(spec))
                }
                (Some(_), Some(Some(hold))) => Origin::Published(hold),
                (None, Some(_)) => Origin::Frozen(self.table(self.table_of(id))?),
                _ => Origin::Published(self.hold(read)?),
            };
            origins.insert(id, origin);
        }
        Ok((origins, tables))
    }
}

struct Reading<'a> {
    origins: BTreeMap<ArrangementId, Origin>,
    versions: BTreeMap<ArrangementId, Arc<Version>>,
    changed: Vec<(ArrangementId, Time)>,
    now: Time,
    writes: &'a mut Writes,
    cancel: &'a Cancel,
    shards: usize,
}

impl Reading<'_> {
    fn run(&mut self, plan: &Plan, root: &Node, env: Env) -> Result<Rows> {
        let inputs = plan.inputs.iter().map(|it| input(it, self.version(it.id)?));
        let inputs = inputs.collect::<Result<_>>()?;
        Rows::at(self.now, root, env, inputs, self.cancel.clone())
    }

    fn version(&mut self, id: ArrangementId) -> Result<Arc<Version>> {
        let version = match self.origins.remove(&id) {
            None => return self.versions.get(&id).cloned().ok_or_else(super::state::dropped),
            Some(Origin::Computed(spec)) => Arc::new(self.compute(&spec)?),
            Some(Origin::Published(hold)) => self.overlaid(id, hold.wait(self.cancel)?)?,
            Some(Origin::Frozen(table)) => {
                let frozen = self.writes.frozen.as_mut().ok_or_else(super::state::dropped)?;
                let version = frozen.version(&table, id)?;
                self.overlaid(id, version)?
            }
        };
        self.versions.insert(id, Arc::clone(&version));
        Ok(version)
    }

    fn overlaid(&self, id: ArrangementId, version: Arc<Version>) -> Result<Arc<Version>> {
        let mut own = self.writes.overlay(id).into_iter().chain(self.writes.preview(id));
        own.try_fold(version, |version, own| {
            match own.layout.width() == version.rows.layout.width() {
                true => Ok(version.with_rows(version.rows.plus(own))),
                false => Err(conflict()),
            }
        })
    }

    fn compute(&mut self, spec: &ViewSpec) -> Result<Version> {
        match (self.compute_from(spec, &spec.plan.root), &spec.plan.plain) {
            // That is how a kernel says that the data breaks its conditions.
            (Err(error), Some(plain)) if error.state == SqlState::INTERNAL_ERROR => {
                self.compute_from(spec, plain)
            }
            (computed, _) => computed,
        }
    }

    fn compute_from(&mut self, spec: &ViewSpec, root: &Node) -> Result<Version> {
        let mut rows = self.run(&spec.plan, root, spec.env.clone())?;
        let mut arrange = || {
            let mut all = Batch::empty(spec.layout.width());
            while let Some(batch) = rows.next_batch()? {
                all.append(batch);
            }
            Snapshot::arrange(&spec.layout, self.shards, all)
        };
        let arranged = arrange();
        self.cancel.check()?;
        arranged.map(Version::of).map_err(|error| errors::in_view(error, &spec.name, &spec.name))
    }
}
