//! How workers speak to the coordinator.

use std::sync::{Arc, Weak};

use tidewell_data::{Batch, Error, interrupt};

use super::state::State;
use super::{DataflowId, Engine, Sealed, Shared, Time, exhaustion};
use crate::arrangement::Version;

pub(crate) type Reporter = Arc<dyn Coordinator>;

/// The coordinator itself, or in another process the link to it.
pub(crate) trait Coordinator: Send + Sync {
    fn seal(&self, dataflow: DataflowId, sealed: Sealed);

    fn tap(&self, dataflow: DataflowId, time: Time, rows: &Batch);

    /// An input after its change at `time`. The view must not have published a later one.
    fn input_after(&self, dataflow: DataflowId, input: usize, time: Time) -> Option<Arc<Version>>;

    /// About what this process holds for the view, if one worker's operators hold `state_bytes`.
    fn held_bytes(&self, dataflow: DataflowId, state_bytes: usize) -> usize;

    fn rest(&self);

    /// The dataflow has lost rows, and cannot go on.
    fn fail(&self, dataflow: DataflowId, error: Error);

    /// The dataflow has run out of memory. `is_contended` if other work was growing too.
    fn exhaust(&self, dataflow: DataflowId, error: Error, is_contended: bool);

    /// The data has broken a condition of one of the dataflow's kernels.
    fn unfit(&self, dataflow: DataflowId, cause: &'static str);

    /// A worker has panicked, which leaves timely's bookkeeping in doubt.
    fn crash(&self, culprit: Option<DataflowId>, error: Error);
}

/// It does not keep the engine running.
#[derive(Clone)]
pub(crate) struct WeakEngine(pub(super) Weak<Shared>);

impl Coordinator for WeakEngine {
    fn seal(&self, dataflow: DataflowId, sealed: Sealed) {
        self.with_state(|state| state.seal(dataflow, sealed));
    }

    fn tap(&self, dataflow: DataflowId, time: Time, rows: &Batch) {
        self.with_state(|state| state.tap(dataflow, time, rows));
    }

    fn input_after(&self, dataflow: DataflowId, input: usize, time: Time) -> Option<Arc<Version>> {
        self.with_state(|state| state.input_after(dataflow, input, time)).flatten()
    }

    fn held_bytes(&self, dataflow: DataflowId, state_bytes: usize) -> usize {
        let workers = self.0.upgrade().map_or(0, |shared| {
            shared.shelving.as_ref().map_or(shared.workers, |it| it.own_shards)
        });
        let bytes = |state: &mut State| {
            Some(state.entries.get(&state.view_of(dataflow))?.version.rows.bytes())
        };
        workers * state_bytes + self.with_state(bytes).flatten().unwrap_or(0)
    }

    fn rest(&self) {
        self.0.upgrade().inspect(|shared| (shared.on_rest)());
    }

    fn fail(&self, dataflow: DataflowId, error: Error) {
        self.with_state(|state| state.fail(dataflow, error));
    }

    fn exhaust(&self, dataflow: DataflowId, error: Error, is_contended: bool) {
        if let Some(shared) = self.0.upgrade() {
            exhaustion::exhaust(&shared, dataflow, error, is_contended);
        }
    }

    fn unfit(&self, dataflow: DataflowId, cause: &'static str) {
        self.with_state(|state| state.unfit(dataflow, cause));
    }

    fn crash(&self, culprit: Option<DataflowId>, error: Error) {
        tracing::error!("rebuilding all views: {error}");
        culprit.into_iter().for_each(|dataflow| self.fail(dataflow, error.clone()));
        if let Some(Err(error)) = self.upgrade().map(|engine| engine.rebuild()) {
            tracing::error!("could not rebuild: {error}");
        }
    }
}

impl WeakEngine {
    pub(crate) fn upgrade(&self) -> Option<Engine> {
        self.0.upgrade().map(Engine)
    }

    pub(crate) fn reporter(&self) -> Reporter {
        Arc::new(self.clone())
    }

    /// An operator may be interrupted, but not while it changes what all views share.
    fn with_state<T>(&self, work: impl FnOnce(&mut State) -> T) -> Option<T> {
        let shared = self.0.upgrade()?;
        Some(interrupt::shield(|| work(&mut shared.state.lock())))
    }
}
