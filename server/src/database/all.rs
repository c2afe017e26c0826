//! The databases of a server, and the roles that they share.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard, RwLock};
use tidewell_data::{Error, Result, SqlState};
use tidewell_dataflow::Engine;
use tidewell_planner::{Cluster, DatabaseEntry};

use super::Database;
use crate::storage::Storage;

pub(crate) struct Databases {
    engine: Engine,
    storage: Option<Arc<Storage>>,
    state: RwLock<State>,
    changing: Mutex<()>,
}

#[derive(Default)]
struct State {
    cluster: Option<Arc<Cluster>>,
    by_oid: BTreeMap<u32, Arc<Database>>,
}

impl Databases {
    pub(crate) fn new(engine: &Engine, storage: Option<&Arc<Storage>>) -> Self {
        let (state, changing) = Default::default();
        Self { engine: engine.clone(), storage: storage.cloned(), state, changing }
    }

    /// There is none until the data folder has been read.
    pub(crate) fn cluster(&self) -> Option<Arc<Cluster>> {
        self.state.read().cluster.clone()
    }

    pub(crate) fn all(&self) -> Vec<Arc<Database>> {
        self.state.read().by_oid.values().cloned().collect()
    }

    pub(crate) fn get(&self, oid: u32) -> Option<Arc<Database>> {
        self.state.read().by_oid.get(&oid).cloned()
    }

    /// Clients ask for the user's name when they are given no database.
    pub(crate) fn find(&self, name: &str, user: &str) -> Result<Arc<Database>> {
        let state = self.state.read();
        let named = |name| state.by_oid.values().find(|database| database.name == name);
        let found = named(name).or_else(|| named(DatabaseEntry::DEFAULT).filter(|_| name == user));
        found.cloned().ok_or_else(|| {
            let message = format!("database \"{name}\" does not exist");
            Error::new(SqlState::INVALID_CATALOG_NAME, message)
                .with_hint(format!("The default database is {}.", DatabaseEntry::DEFAULT))
        })
    }

    /// Keeps others from committing a change of any catalog.
    pub(crate) fn lock_cluster(&self) -> MutexGuard<'_, ()> {
        self.changing.lock()
    }

    /// Shows every database the cluster, and makes and removes databases to match it.
    pub(crate) fn set_cluster(&self, cluster: &Arc<Cluster>) {
        let mut state = self.state.write();
        let mut dropped = std::mem::take(&mut state.by_oid);
        for entry in cluster.databases() {
            let new = || Arc::new(Database::new(entry, &self.engine, self.storage.as_ref()));
            let database = dropped.remove(&entry.oid).unwrap_or_else(new);
            database.join(cluster);
            state.by_oid.insert(entry.oid, database);
        }
        state.cluster = Some(Arc::clone(cluster));
        drop(state);
        dropped.values().for_each(|database| database.empty());
    }
}
