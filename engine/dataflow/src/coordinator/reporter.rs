//! How workers speak to the coordinator.

use std::sync::{Arc, Weak};

use tidewell_data::{Batch, Error, interrupt};

use super::state::State;
use super::{DataflowId, Engine, Sealed, Shared, Time, exhaustion};
use crate::arrangement::Version;

#[derive(Clone)]
pub(crate) struct Reporter(pub(super) Weak<Shared>);

impl Reporter {
    pub(crate) fn seal(&self, dataflow: DataflowId, sealed: Sealed) {
        self.with_state(|state| state.seal(dataflow, sealed));
    }

    pub(crate) fn tap(&self, dataflow: DataflowId, time: Time, rows: &Batch) {
        self.with_state(|state| state.tap(dataflow, time, rows));
    }

    /// An input after its change at `time`. The view must not have published a later one.
    pub(crate) fn input_after(
        &self,
        dataflow: DataflowId,
        input: usize,
        time: Time,
    ) -> Option<Arc<Version>> {
        self.with_state(|state| state.input_after(dataflow, input, time)).flatten()
    }

    /// The size of the view's arrangement.
    pub(crate) fn published_bytes(&self, dataflow: DataflowId) -> usize {
        let bytes = |state: &mut State| {
            Some(state.entries.get(&state.view_of(dataflow))?.version.rows.bytes())
        };
        self.with_state(bytes).flatten().unwrap_or(0)
    }

    pub(crate) fn rest(&self) {
        self.0.upgrade().inspect(|shared| (shared.on_rest)());
    }

    /// The dataflow has lost rows, and cannot go on.
    pub(crate) fn fail(&self, dataflow: DataflowId, error: Error) {
        self.with_state(|state| state.fail(dataflow, error));
    }

    /// The dataflow has run out of memory. `is_contended` if other work was growing too.
    pub(crate) fn exhaust(&self, dataflow: DataflowId, error: Error, is_contended: bool) {
        if let Some(shared) = self.0.upgrade() {
            exhaustion::exhaust(&shared, dataflow, error, is_contended);
        }
    }

    /// The data has broken a condition of one of the dataflow's kernels.
    pub(crate) fn unfit(&self, dataflow: DataflowId, cause: &'static str) {
        self.with_state(|state| state.unfit(dataflow, cause));
    }

    /// A worker has panicked, which leaves timely's bookkeeping in doubt.
    pub(crate) fn crash(&self, culprit: Option<DataflowId>, error: Error) {
        tracing::error!("rebuilding all views: {error}");
        culprit.into_iter().for_each(|dataflow| self.fail(dataflow, error.clone()));
        if let Some(Err(error)) = self.0.upgrade().map(|shared| Engine(shared).rebuild()) {
            tracing::error!("could not rebuild: {error}");
        }
    }

    /// An operator may be interrupted, but not while it changes what all views share.
    fn with_state<T>(&self, work: impl FnOnce(&mut State) -> T) -> Option<T> {
        let shared = self.0.upgrade()?;
        Some(interrupt::shield(|| work(&mut shared.state.lock())))
    }
}
