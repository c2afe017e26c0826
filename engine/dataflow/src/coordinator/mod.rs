//! The coordinator gives commits their times, feeds dataflows, and publishes what they report.
//!
//! All that is published lives in one [`State`], under a lock that is held only to move pointers,
//! or to sort or merge a few rows. So a read gets all its relations at one time, and waits only for
//! the last commit that affects them.

mod commit;
mod compactor;
mod eager;
mod exhaustion;
mod fault;
mod frozen;
mod history;
mod inbox;
mod measure;
mod merge;
mod pace;
mod pinned;
mod read;
mod rehearsal;
mod replace;
mod reporter;
mod reshape;
mod shortcut;
mod state;
mod status;
mod step;
mod subscription;
mod table;
mod tier;
mod timed;
mod view;
mod write;

use std::ops::Range;
use std::path::PathBuf;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tidewell_data::{Env, Result};
use tidewell_plan::physical::Plan;
use tidewell_plan::{ArrangementId, Contents, Layout};

pub use commit::Journal;
pub use eager::EagerSubscription;
pub use frozen::Frozen;
pub use history::{Bookmark, TableImage};
pub use measure::{OperatorUsage, WorkerUsage};
pub use merge::Merging;
pub use pinned::{Matches, Pinned};
pub use rehearsal::{Cue, Rehearsal};
pub(crate) use reporter::{Coordinator, Reporter, WeakEngine};
use state::{Entry, Kind, State};
pub use status::{Health, SubscriberStatus, ViewStatus};
pub use subscription::{Event, OnError, Request, Start, Subscription};
pub use tidewell_lattice::operator::Time;
pub(crate) use tier::Tier;
pub(crate) use timed::Grain;
pub(crate) use view::{DataflowId, Sealed};
pub use write::{Uniqueness, WriteError, Writes, conflict};

use crate::arrangement::{Shelving, Snapshot, Version};
use crate::cluster::{self, Peers};
use crate::worker::Instance;
use crate::{Cancel, Clock, render};

/// What a dataflow computes, and how the result is arranged.
#[derive(Clone, Serialize, Deserialize)]
pub struct ViewSpec {
    /// For error messages.
    pub name: String,
    pub plan: Arc<Plan>,
    pub layout: Arc<Layout>,
    pub env: Env,
}

impl ViewSpec {
    /// A view outlives the session that makes it, so it keeps nothing of that.
    pub fn new(name: String, plan: Plan, layout: Arc<Layout>, env: Env) -> Self {
        Self { name, plan: Arc::new(plan), layout, env: Env { session: None, ..env } }
    }

    /// Fails if it cannot be rendered, and otherwise gives its inputs.
    fn check(&self, now: Time) -> Result<Vec<ArrangementId>> {
        let Plan { root, unmerged, plain, .. } = &*self.plan;
        let mut roots = [root].into_iter().chain(unmerged).chain(plain);
        roots.try_for_each(|root| render::check(root, &self.env, now))?;
        Ok(self.plan.inputs.iter().map(|input| input.id).collect())
    }
}

/// A handle on the engine. Its threads stop when the last clone is dropped.
#[derive(Clone)]
pub struct Engine(Arc<Shared>);

struct Shared {
    state: Mutex<State>,
    /// Held from the checks of a group of commits until it is applied.
    committer: Mutex<()>,
    line: Mutex<commit::Line>,
    journal: OnceLock<Arc<dyn Journal>>,
    /// Of all processes.
    workers: usize,
    /// Set in a cluster.
    shelving: Option<Arc<Shelving>>,
    clock: Clock,
    on_rest: fn(),
    next_id: AtomicU64,
    next_row_id: AtomicI64,
}

impl Engine {
    /// Each of its threads calls `on_rest` when it runs out of work, since an allocator may keep
    /// freed memory where only the thread that allocated it can release it.
    pub fn start(workers: usize, clock: Clock, on_rest: fn()) -> Result<Self> {
        let engine = Self::idle(workers, None, clock, on_rest)?;
        engine.rebuild().map(|()| engine)
    }

    /// Like [`Self::start`], as process 0 of a cluster. Views wait until that has formed. The other
    /// processes' shards are shelved in `folder`.
    pub fn lead(peers: Peers, folder: PathBuf, clock: Clock, on_rest: fn()) -> Result<Self> {
        let shelving = Arc::new(Shelving { folder, own_shards: peers.workers });
        let engine = Self::idle(peers.shards(), Some(shelving), clock, on_rest)?;
        cluster::leader::start(peers, engine.weak()).map(|()| engine)
    }

    fn idle(
        workers: usize,
        shelving: Option<Arc<Shelving>>,
        clock: Clock,
        on_rest: fn(),
    ) -> Result<Self> {
        let (long_runs, to_compact) = crossbeam_channel::unbounded();
        let (bell, rung) = crossbeam_channel::bounded(1);
        let engine = Self(Arc::new(Shared {
            state: Mutex::new(State::new(clock.clone(), shelving.clone(), long_runs, bell)),
            committer: Mutex::new(()),
            line: Mutex::default(),
            journal: OnceLock::new(),
            workers: workers.max(1),
            shelving,
            clock,
            on_rest,
            next_id: AtomicU64::new(1),
            next_row_id: AtomicI64::new(tidewell_data::FIRST_ROW_ID),
        }));
        compactor::start(Arc::downgrade(&engine.0), to_compact)?;
        timed::start(Arc::downgrade(&engine.0), rung)?;
        Ok(engine)
    }

    fn weak(&self) -> WeakEngine {
        WeakEngine(Arc::downgrade(&self.0))
    }

    /// For rows that become an arrangement's with no commit, which would bring the compactor.
    fn shelve(&self, rows: &mut Snapshot) {
        self.0.shelving.iter().for_each(|shelving| shelving.shelve_all(rows));
    }

    pub fn is_cluster(&self) -> bool {
        self.0.shelving.is_some()
    }

    pub fn clock(&self) -> &Clock {
        &self.0.clock
    }

    /// Replaces the timely instance, and computes every view again from its inputs. Reads wait, and
    /// subscribers miss nothing and see nothing twice.
    pub fn rebuild(&self) -> Result<()> {
        match self.is_cluster() {
            // That ends the epoch, and the next one brings a new instance.
            true => self.stop_workers(),
            false => self.run_on(Instance::start(self.0.workers, &self.weak().reporter())?),
        }
        Ok(())
    }

    pub(crate) fn run_on(&self, instance: Instance) {
        let standstill = self.0.committer.lock();
        self.0.state.lock().replace_instance(instance);
        // The views must go on even if the journal fails.
        let _ = self.close_time(&standstill);
    }

    /// Steps wait until there are workers again. A view that has none can still be read.
    pub(crate) fn stop_workers(&self) {
        self.0.state.lock().instance = Instance::default();
    }

    pub fn new_id(&self) -> ArrangementId {
        ArrangementId(self.0.next_id.fetch_add(1, Ordering::Relaxed))
    }

    /// Makes new ids and row ids greater than these, which stored data has.
    pub fn skip_ids(&self, id: ArrangementId, row_id: i64) {
        self.0.next_id.fetch_max(id.0 + 1, Ordering::Relaxed);
        self.0.next_row_id.fetch_max(row_id.saturating_add(1), Ordering::Relaxed);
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
        let _standstill = self.standstill(&spec.check(self.0.clock.now())?)?;
        let mut state = self.0.state.lock();
        let time = state.tick();
        state.add_view(id, Arc::new(spec), self.0.workers, time)?;
        state.begin_steps(time, [id].into(), &[]);
        Ok(())
    }

    /// Waits until the arrangement reflects every commit so far, whether with rows or an error.
    pub fn wait_ready(&self, id: ArrangementId, cancel: &Cancel) -> Result<()> {
        let hold = self.0.state.lock().hold(id)?;
        hold.wait(cancel).map(drop)
    }

    /// Like [`Self::wait_ready`]. It calls `report` after `pause`, and then after each pause that
    /// `report` returns.
    pub fn wait_ready_reporting(
        &self,
        id: ArrangementId,
        cancel: &Cancel,
        mut pause: Duration,
        mut report: impl FnMut() -> Duration,
    ) -> Result<()> {
        let hold = self.0.state.lock().hold(id)?;
        while cancel.wait(Some(Instant::now() + pause), || hold.is_ready().then_some(()))?.is_none()
        {
            pause = report();
        }
        hold.wait(cancel).map(drop)
    }

    /// Ends its subscriptions, and frees it once no dataflow reads it.
    pub fn remove(&self, id: ArrangementId) {
        let mut state = self.0.state.lock();
        state.backlog.forget(id);
        let (retained, freed) = (state.retains(id), state.remove(id));
        if retained && self.0.journal.get().is_some() {
            state.spread_retention();
        }
        drop(state);
        drop(freed);
    }

    /// The number of rows last published.
    pub fn row_count(&self, id: ArrangementId) -> usize {
        let count = self.settled(&[id]).and_then(|it| Ok(it.entry(id)?.version.rows.count()));
        count.unwrap_or(0).try_into().unwrap_or(0)
    }

    /// What the optimizer may know of the rows last published.
    pub fn contents(&self, id: ArrangementId) -> Contents {
        let contents = self.settled(&[id]).and_then(|state| {
            let (rows, grows) = (&state.entry(id)?.version.rows, state.growth(id).is_monotone());
            Ok(Contents {
                rows: rows.count().try_into().unwrap_or(0),
                grows,
                sample: rows.sample(),
            })
        });
        contents.unwrap_or_default()
    }
}
