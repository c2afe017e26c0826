//! Joins the engine and the catalog to the data folder.

mod keeper;
mod keys;
mod recover;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use foldhash::HashMap;
use parking_lot::Mutex;
use tidewell_data::{Error, Result, SqlState};
use tidewell_dataflow::{Cancel, Engine, Journal, Writes};
use tidewell_plan::ArrangementId;
use tidewell_store::{Disk, Entry, Record, Store};

pub(crate) use keeper::keep;
pub(crate) use keys::Keys;
pub(crate) use recover::{Folder, recover};

use crate::database::Database;

/// How often a statement looks whether the tables have been loaded.
const LOAD_POLL: Duration = Duration::from_millis(5);

pub(crate) struct Storage {
    pub(crate) disk: Arc<dyn Disk>,
    /// There is none until the folder has been read, and none after the server has stopped.
    store: Mutex<Option<Arc<Store>>>,
    is_loaded: AtomicBool,
    /// The sequences that have moved since the last write.
    drawn: Mutex<HashMap<ArrangementId, Weak<Database>>>,
    checkpointer: Mutex<()>,
}

impl Storage {
    pub(crate) fn new(disk: Arc<dyn Disk>) -> Self {
        let (store, is_loaded, drawn, checkpointer) = Default::default();
        Self { disk, store, is_loaded, drawn, checkpointer }
    }

    /// Returns at the deadline if not before.
    pub(crate) fn wait_until_loaded(
        &self,
        deadline: Option<Instant>,
        cancel: &Cancel,
    ) -> Result<()> {
        while !self.is_loaded.load(Ordering::Acquire)
            && deadline.is_none_or(|it| Instant::now() < it)
        {
            cancel.wait(Some(Instant::now() + LOAD_POLL), || None::<()>)?;
        }
        Ok(())
    }

    /// The next commit, whoever makes it, stores where the sequence then stands.
    pub(crate) fn note_drawn(&self, database: &Arc<Database>, sequence: ArrangementId) {
        self.drawn.lock().entry(sequence).or_insert_with(|| Arc::downgrade(database));
    }

    /// Writes the tables as they are, and removes the files that led up to that.
    pub(crate) fn checkpoint(&self, engine: &Engine, cancel: &Cancel) -> Result<()> {
        let _alone = loop {
            match self.checkpointer.try_lock_for(LOAD_POLL) {
                Some(alone) => break alone,
                None => cancel.check()?,
            }
        };
        let store = self.store()?;
        let (mut checkpoint, images) = engine.images(|| {
            let checkpoint = store.cut()?;
            let tables = checkpoint.tables().into_iter().map(|(id, _)| ArrangementId(id)).collect();
            Ok((checkpoint, tables))
        })?;
        for ((table, width), image) in checkpoint.tables().into_iter().zip(images) {
            let since = image.since().0;
            let parts = image.parts(width).map(|part| cancel.check().map(|()| part));
            checkpoint.write_table(table, since, parts)?;
        }
        checkpoint.finish()
    }

    /// Lets go of the folder.
    pub(crate) fn close(&self, engine: &Engine) {
        // Values that were drawn and rolled back are then not drawn again.
        if !self.drawn.lock().is_empty() {
            let _ = engine.commit(Writes::default(), Vec::new(), &Cancel::default());
        }
        let store = self.store.lock().take();
        if let Some(Err(error)) = store.map(|store| store.close()) {
            log!("{}", error.message);
        }
    }

    fn store(&self) -> Result<Arc<Store>> {
        let stopped = || Error::new(SqlState::ADMIN_SHUTDOWN, "the server has stopped");
        self.store.lock().clone().ok_or_else(stopped)
    }
}

impl Journal for Storage {
    /// Counters are read here, so that they are stored in the order in which they moved. They go
    /// first, since a record may restart or drop their sequence.
    fn write(&self, mut records: Vec<Record>) -> Result<()> {
        let drawn = std::mem::take(&mut *self.drawn.lock());
        let counter = |(&id, database): (&ArrangementId, &Weak<Database>)| -> Option<Entry> {
            let database = database.upgrade()?;
            let counter = database.catalog().get(id)?.as_sequence().ok()?.counter();
            Some(database.keys().put_counter(id, counter))
        };
        if let Some(first) = records.first_mut() {
            first.entries.splice(..0, drawn.iter().filter_map(counter));
        }
        self.store()?.write(records).inspect_err(|_| self.drawn.lock().extend(drawn))
    }
}
