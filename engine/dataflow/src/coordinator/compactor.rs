//! Merges long runs, and shelves those of other processes, on a thread of its own, so that no commit waits for one.

use std::sync::{Arc, Weak};

use crossbeam_channel::Receiver;
use tidewell_data::interrupt::{self, Budget, Loan};
use tidewell_data::{Error, Result};
use tidewell_plan::ArrangementId;

use super::Shared;
use crate::arrangement::RunClass;

pub(super) fn start(shared: Weak<Shared>, due: Receiver<ArrangementId>) -> Result<()> {
    let run = move || {
        for id in due {
            while shared.upgrade().and_then(|shared| merge_once(&shared, id)).is_some() {}
            shared.upgrade().inspect(|shared| (shared.on_rest)());
        }
    };
    let spawned = std::thread::Builder::new().name("compactor".to_owned()).spawn(run);
    spawned.map(drop).map_err(|error| Error::internal(format!("could not start a thread: {error}")))
}

fn merge_once(shared: &Shared, id: ArrangementId) -> Option<()> {
    // It comes first, so that it lasts until the old runs are freed.
    let _loan = Loan::begin();
    let (parts, least) = {
        let mut state = shared.state.lock();
        let entry = state.entries.get_mut(&id)?;
        let due = entry.version.rows.due(RunClass::Long);
        let due = due.or_else(|| entry.version.errors.due(RunClass::Long));
        // Without room, it merges only where that may free memory. The next commit asks again.
        let fits = |bytes| interrupt::used() + bytes <= Budget::get().limit;
        let due =
            due.filter(|due| fits(due.bytes_to_merge()) || entry.version.rows.has_retractions());
        let due = due.or_else(|| shared.shelving.as_ref()?.due(&entry.version.rows));
        entry.awaits_compactor = due.is_some();
        (due?, entry.version.rows.least_shelved())
    };
    let mut merged = if let [only] = parts.runs() { Some(Arc::clone(only)) } else { parts.merge() };
    let mut goes_on = true;
    if let Some((shelving, run)) = shared.shelving.as_ref().zip(merged.as_mut()) {
        // What cannot be written stays in memory, until the next commit asks again.
        goes_on =
            shelving.shelve(Arc::clone(run), &parts.layout, least).map(|it| *run = it).is_ok();
    }
    let mut state = shared.state.lock();
    let entry = state.entries.get_mut(&id)?;
    entry.awaits_compactor = goes_on;
    let version = Arc::make_mut(&mut entry.version);
    version.rows.replace(&parts, merged.clone());
    version.errors.replace(&parts, merged);
    goes_on.then_some(())
}
