//! What the connections to one database share: its committed catalog and its locks.

mod all;

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::{Mutex, RwLock};
use tidewell_data::{Error, Result, SqlState};
use tidewell_dataflow::{Cancel, Engine};
use tidewell_plan::ArrangementId;
use tidewell_planner::{Catalog, Cluster, DatabaseEntry};

pub(crate) use all::Databases;

use crate::lock::Locks;
use crate::source::Sources;
use crate::storage::{Keys, Storage};

pub(crate) struct Database {
    pub(crate) name: String,
    pub(crate) oid: u32,
    /// What its keys in the store start with.
    prefix: String,
    pub(crate) engine: Engine,
    /// None with `--memory`.
    pub(crate) storage: Option<Arc<Storage>>,
    pub(crate) locks: Locks,
    pub(crate) sources: Sources,
    catalog: RwLock<Arc<Catalog>>,
    /// Each [`TransientView`] that is still in the engine, and the objects that its query names.
    transients: Mutex<HashMap<ArrangementId, Vec<ArrangementId>>>,
    /// What [`Self::follow`] has given out.
    followed: Mutex<Vec<(ArrangementId, Weak<AtomicBool>)>>,
    /// What [`Self::spare`] has been given.
    spared: Mutex<HashMap<ArrangementId, Weak<()>>>,
    door: Mutex<Door>,
}

/// A client's connection to a database, which keeps that from being dropped.
pub(crate) struct Visit(Arc<Database>);

#[derive(Default)]
struct Door {
    visits: usize,
    is_closed: bool,
}

/// The view of a subscribed query. It leaves the engine when this, or what it reads, is dropped.
pub(crate) struct TransientView {
    id: ArrangementId,
    database: Arc<Database>,
}

impl Database {
    fn new(entry: &DatabaseEntry, engine: &Engine, storage: Option<&Arc<Storage>>) -> Self {
        let (name, oid) = (entry.name.clone(), entry.oid);
        Self {
            prefix: if entry.is_built_in() { name.clone() } else { format!("db{oid}") },
            name,
            oid,
            engine: engine.clone(),
            storage: storage.cloned(),
            locks: Locks::default(),
            sources: Sources::default(),
            catalog: RwLock::default(),
            transients: Mutex::default(),
            followed: Mutex::default(),
            spared: Mutex::default(),
            door: Mutex::default(),
        }
    }

    pub(crate) fn keys(&self) -> Keys<'_> {
        Keys(&self.prefix)
    }

    pub(crate) fn enter(self: &Arc<Self>) -> Result<Visit> {
        let mut door = self.door.lock();
        self.check_open(&door)?;
        door.visits += 1;
        Ok(Visit(Arc::clone(self)))
    }

    pub(crate) fn visits(&self) -> usize {
        self.door.lock().visits
    }

    /// Lets no more clients in.
    pub(crate) fn close(&self) -> Result<()> {
        let mut door = self.door.lock();
        self.check_open(&door)?;
        door.is_closed = true;
        Ok(())
    }

    pub(crate) fn reopen(&self) {
        self.door.lock().is_closed = false;
    }

    pub(crate) fn wait_until_loaded(&self, cancel: &Cancel) -> Result<()> {
        self.storage.iter().try_for_each(|storage| storage.wait_until_loaded(None, cancel))
    }

    pub(crate) fn catalog(&self) -> Arc<Catalog> {
        Arc::clone(&self.catalog.read())
    }

    /// The caller holds the catalog's lock. Roles and databases stay as they are.
    pub(crate) fn publish(&self, mut catalog: Arc<Catalog>) {
        self.end_outdated(&catalog);
        let mut slot = self.catalog.write();
        if !Arc::ptr_eq(catalog.cluster(), slot.cluster()) {
            catalog = Arc::new(catalog.in_cluster(Arc::clone(slot.cluster())));
        }
        let before = std::mem::replace(&mut *slot, Arc::clone(&catalog));
        drop(slot);
        let dropped = |&id: &ArrangementId| before.get(id).is_some() && catalog.get(id).is_none();
        for (id, _) in self.transients.lock().extract_if(|_, reads| reads.iter().any(dropped)) {
            self.engine.remove(id);
        }
    }

    /// Ends the subscriptions whose tables have new bounds in a catalog that is about to be
    /// committed. It comes first, since they would misread the rows that the commit moves.
    pub(crate) fn end_outdated(&self, next: &Catalog) {
        let before = self.catalog();
        let is_outdated = |id: &ArrangementId| next.has_new_bounds(*id, &before);
        for (id, _) in self.transients.lock().extract_if(|_, reads| reads.iter().any(is_outdated)) {
            self.engine.remove(id);
        }
        for (_, flag) in self.followed.lock().extract_if(.., |(id, _)| is_outdated(id)) {
            flag.upgrade().inspect(|flag| flag.store(true, Ordering::SeqCst));
        }
    }

    /// A flag that is set when an arrangement's rows are to leave it for a partitioned table.
    pub(crate) fn follow(&self, id: ArrangementId) -> Arc<AtomicBool> {
        let (flag, mut followed) = (Arc::default(), self.followed.lock());
        followed.retain(|(_, flag)| flag.strong_count() > 0);
        followed.push((id, Arc::downgrade(&flag)));
        flag
    }

    /// Keeps a table's expired rows for as long as `token` lives.
    pub(crate) fn spare(&self, table: ArrangementId, token: &Arc<()>) {
        let mut spared = self.spared.lock();
        spared.retain(|_, token| token.strong_count() > 0);
        spared.insert(table, Arc::downgrade(token));
    }

    pub(crate) fn is_spared(&self, table: ArrangementId) -> bool {
        self.spared.lock().get(&table).is_some_and(|token| token.strong_count() > 0)
    }

    /// Takes charge of a view that is in the engine.
    pub(crate) fn adopt(
        self: &Arc<Self>,
        id: ArrangementId,
        reads: &[ArrangementId],
    ) -> TransientView {
        self.transients.lock().insert(id, reads.to_vec());
        TransientView { id, database: Arc::clone(self) }
    }

    fn join(&self, cluster: &Arc<Cluster>) {
        let mut slot = self.catalog.write();
        *slot = Arc::new(slot.in_cluster(Arc::clone(cluster)));
    }

    /// Takes all its relations out of the engine.
    fn empty(&self) {
        let catalog = self.catalog();
        self.publish(Arc::default());
        let stored: Vec<_> = catalog.objects().filter(|it| it.has_arrangement()).collect();
        stored.iter().rev().for_each(|object| self.engine.remove(object.id));
    }

    fn check_open(&self, door: &Door) -> Result<()> {
        if door.is_closed {
            let message = format!("database \"{}\" is being dropped", self.name);
            return Err(Error::new(SqlState::OBJECT_IN_USE, message));
        }
        Ok(())
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        self.0.door.lock().visits -= 1;
    }
}

impl Drop for TransientView {
    fn drop(&mut self) {
        if self.database.transients.lock().remove(&self.id).is_some() {
            self.database.engine.remove(self.id);
        }
    }
}
