//! The coordinator gives commits their times, feeds dataflows, and publishes what they report.
//!
//! All that is published lives in one [`State`], under a lock that is held only to move pointers.
//! So a read gets all its relations at one time, and waits only for the last commit that affects
//! them. Sorting, checking and long merges happen outside the lock.

mod compactor;
mod eager;
mod measure;
mod merge;
mod pace;
mod pinned;
mod read;
mod reshape;
mod state;
mod status;
mod subscription;
mod tier;
mod view;
mod write;

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tidewell_data::{Batch, Env, Error, Result};
use tidewell_plan::physical::Plan;
use tidewell_plan::{ArrangementId, Layout};

pub use eager::EagerSubscription;
pub use merge::Merging;
pub use pinned::{Matches, Pinned};
use state::{Entry, Kind, State};
pub use status::{Health, ViewStatus};
pub use subscription::{Event, Start, Subscription};
pub use tidewell_lattice::operator::Time;
pub(crate) use tier::Tier;
pub(crate) use view::{DataflowId, Sealed};
pub use write::{Uniqueness, WriteError, Writes};

use crate::arrangement::Version;
use crate::worker::Instance;
use crate::{Cancel, render};

/// What a dataflow computes, and how the result is arranged.
pub struct ViewSpec {
    /// For error messages.
    pub name: String,
    pub plan: Arc<Plan>,
    pub layout: Arc<Layout>,
    pub env: Env,
}

/// A handle on the engine. Its threads stop when the last clone is dropped.
#[derive(Clone)]
pub struct Engine(Arc<Shared>);

struct Shared {
    state: Mutex<State>,
    /// Held from a commit's checks until it is applied.
    committer: Mutex<()>,
    /// Set only while `committer` is held: no commit may join the backlog either.
    backlog_closed: AtomicBool,
    workers: usize,
    on_rest: fn(),
    next_id: AtomicU64,
    next_row_id: AtomicI64,
}

impl Engine {
    /// Each of its threads calls `on_rest` when it runs out of work, since an allocator may keep
    /// freed memory where only the thread that allocated it can release it.
    pub fn start(workers: usize, on_rest: fn()) -> Result<Self> {
        let (long_runs, to_compact) = crossbeam_channel::unbounded();
        let engine = Self(Arc::new(Shared {
            state: Mutex::new(State::new(long_runs)),
            committer: Mutex::new(()),
            backlog_closed: AtomicBool::new(false),
            workers: workers.max(1),
            on_rest,
            next_id: AtomicU64::new(1),
            next_row_id: AtomicI64::new(0),
        }));
        compactor::start(Arc::downgrade(&engine.0), to_compact)?;
        engine.rebuild()?;
        Ok(engine)
    }

    /// Replaces the timely instance, and computes every view again from its inputs. Reads wait, and
    /// subscribers miss nothing and see nothing twice.
    pub fn rebuild(&self) -> Result<()> {
        let instance = Instance::start(self.0.workers, &Reporter(Arc::downgrade(&self.0)))?;
        self.0.state.lock().replace_instance(instance);
        Ok(())
    }

    pub fn new_id(&self) -> ArrangementId {
        ArrangementId(self.0.next_id.fetch_add(1, Ordering::Relaxed))
    }

    /// Identities for rows of tables that have no key.
    pub fn new_row_ids(&self, count: usize) -> Range<i64> {
        let first = self.0.next_row_id.fetch_add(count as i64, Ordering::Relaxed);
        first..first + count as i64
    }

    pub fn create_table(&self, id: ArrangementId, layout: Arc<Layout>, uniqueness: Uniqueness) {
        let kind = Kind::Table { uniqueness, indexes: Vec::new(), changed: Time(0) };
        self.0.state.lock().insert(id, Entry::new(Version::empty(layout, self.0.workers), kind));
    }

    /// Starts a dataflow that keeps the arrangement `id` equal to the result of a plan.
    pub fn create_view(&self, id: ArrangementId, spec: ViewSpec) -> Result<()> {
        render::check(&spec.plan.root, &spec.env)?;
        spec.plan.plain.iter().try_for_each(|plain| render::check(plain, &spec.env))?;
        let inputs: Vec<_> = spec.plan.inputs.iter().map(|input| input.id).collect();
        self.settled(&inputs)?.create_view(id, Arc::new(spec), self.0.workers)
    }

    /// Waits until the arrangement reflects every commit so far, whether with rows or an error.
    pub fn wait_ready(&self, id: ArrangementId, cancel: &Cancel) -> Result<()> {
        let hold = self.0.state.lock().hold(id)?;
        hold.wait(cancel).map(drop)
    }

    /// Ends its subscriptions, and frees it once no dataflow reads it.
    pub fn remove(&self, id: ArrangementId) {
        let mut state = self.0.state.lock();
        state.backlog.forget(id);
        let freed = state.remove(id);
        drop(state);
        drop(freed);
    }

    /// The number of rows last published.
    pub fn row_count(&self, id: ArrangementId) -> usize {
        let count = self.settled(&[id]).and_then(|it| Ok(it.entry(id)?.version.rows.count()));
        count.unwrap_or(0).try_into().unwrap_or(0)
    }
}

/// How workers speak to the coordinator.
#[derive(Clone)]
pub(crate) struct Reporter(Weak<Shared>);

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
