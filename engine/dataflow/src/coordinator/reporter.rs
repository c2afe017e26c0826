//! How workers speak to the coordinator.

use std::sync::{Arc, Weak};

use tidewell_data::{Batch, Error};

use super::{DataflowId, Engine, Sealed, Shared, Time};
use crate::arrangement::Version;

#[derive(Clone)]
pub(crate) struct Reporter(pub(super) Weak<Shared>);

impl Reporter {
    pub(crate) fn seal(&self, dataflow: DataflowId, sealed: Sealed) {
        if let Some(shared) = self.0.upgrade() {
            shared.state.lock().seal(dataflow, sealed);
        }
    }

    pub(crate) fn tap(&self, dataflow: DataflowId, time: Time, rows: &Batch) {
        if let Some(shared) = self.0.upgrade() {
            shared.state.lock().tap(dataflow, time, rows);
        }
    }

    /// An input after its change at `time`. The view must not have published a later one.
    pub(crate) fn input_after(
        &self,
        dataflow: DataflowId,
        input: usize,
        time: Time,
    ) -> Option<Arc<Version>> {
        self.0.upgrade()?.state.lock().input_after(dataflow, input, time)
    }

    pub(crate) fn rest(&self) {
        self.0.upgrade().inspect(|shared| (shared.on_rest)());
    }

    /// The dataflow has lost rows, and cannot go on.
    pub(crate) fn fail(&self, dataflow: DataflowId, error: Error) {
        if let Some(shared) = self.0.upgrade() {
            shared.state.lock().fail(dataflow, error);
        }
    }

    /// The data has broken a condition of one of the dataflow's kernels.
    pub(crate) fn unfit(&self, dataflow: DataflowId, cause: &'static str) {
        if let Some(shared) = self.0.upgrade() {
            shared.state.lock().unfit(dataflow, cause);
        }
    }

    /// A worker has panicked, which leaves timely's bookkeeping in doubt.
    pub(crate) fn crash(&self, culprit: Option<DataflowId>, error: Error) {
        tracing::error!("rebuilding all views: {error}");
        culprit.into_iter().for_each(|dataflow| self.fail(dataflow, error.clone()));
        if let Some(Err(error)) = self.0.upgrade().map(|shared| Engine(shared).rebuild()) {
            tracing::error!("could not rebuild: {error}");
        }
    }
}
