//! What the connections to one database share: its committed catalog and its locks.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::{Mutex, RwLock};
use tidewell_data::{Error, Result, SqlState};
use tidewell_dataflow::{Cancel, Engine};
use tidewell_plan::ArrangementId;
use tidewell_planner::Catalog;

use crate::lock::Locks;
use crate::storage::Storage;

/// A client is greeted once the tables are loaded, or after this long. So it is seldom let in by a
/// server that is about to refuse its folder.
const GREETING_DELAY: Duration = Duration::from_millis(500);

/// The first is the default.
const NAMES: [&str; 2] = ["tidewell", "postgres"];

pub(crate) struct Databases([Arc<Database>; NAMES.len()]);

pub(crate) struct Database {
    pub(crate) name: &'static str,
    pub(crate) oid: u32,
    pub(crate) engine: Engine,
    /// None with `--memory`.
    pub(crate) storage: Option<Arc<Storage>>,
    pub(crate) locks: Locks,
    catalog: RwLock<Arc<Catalog>>,
    /// Each [`TransientView`] that is still in the engine, and the objects that its query names.
    transients: Mutex<HashMap<ArrangementId, Vec<ArrangementId>>>,
    /// What [`Self::follow`] has given out.
    followed: Mutex<Vec<(ArrangementId, Weak<AtomicBool>)>>,
}

/// The view of a subscribed query. It leaves the engine when this, or what it reads, is dropped.
pub(crate) struct TransientView {
    id: ArrangementId,
    database: Arc<Database>,
}

impl Databases {
    pub(crate) fn new(engine: &Engine, storage: Option<&Arc<Storage>>) -> Self {
        Self(NAMES.map(|name| {
            Arc::new(Database {
                name,
                oid: if name == NAMES[0] { 6 } else { 5 },
                engine: engine.clone(),
                storage: storage.cloned(),
                locks: Locks::default(),
                catalog: RwLock::default(),
                transients: Mutex::default(),
                followed: Mutex::default(),
            })
        }))
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = &Arc<Database>> {
        self.0.iter()
    }

    /// Clients ask for the user's name when they are given no database.
    pub(crate) fn find(&self, name: &str, user: &str) -> Result<Arc<Database>> {
        if let Some(storage) = &self.0[0].storage {
            storage.wait_until_loaded(Some(Instant::now() + GREETING_DELAY), &Cancel::default())?;
        }
        let named = self.0.iter().find(|database| database.name == name);
        named.or((name == user).then(|| &self.0[0])).cloned().ok_or_else(|| {
            let message = format!("database \"{name}\" does not exist");
            Error::new(SqlState::INVALID_CATALOG_NAME, message)
                .with_hint(format!("The databases are {}.", NAMES.join(" and ")))
        })
    }
}

impl Database {
    pub(crate) fn wait_until_loaded(&self, cancel: &Cancel) -> Result<()> {
        self.storage.iter().try_for_each(|storage| storage.wait_until_loaded(None, cancel))
    }

    pub(crate) fn catalog(&self) -> Arc<Catalog> {
        Arc::clone(&self.catalog.read())
    }

    /// The caller holds the catalog's lock.
    pub(crate) fn publish(&self, catalog: Arc<Catalog>) {
        self.end_outdated(&catalog);
        let before = std::mem::replace(&mut *self.catalog.write(), Arc::clone(&catalog));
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

    /// Takes charge of a view that is in the engine.
    pub(crate) fn adopt(
        self: &Arc<Self>,
        id: ArrangementId,
        reads: &[ArrangementId],
    ) -> TransientView {
        self.transients.lock().insert(id, reads.to_vec());
        TransientView { id, database: Arc::clone(self) }
    }
}

impl Drop for TransientView {
    fn drop(&mut self) {
        if self.database.transients.lock().remove(&self.id).is_some() {
            self.database.engine.remove(self.id);
        }
    }
}
