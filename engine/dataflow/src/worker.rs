//! The timely instance: worker threads that obey commands, all in one order.
//!
//! It holds nothing that cannot be rebuilt, so it is simply replaced after a panic that no
//! dataflow's guard has caught.

use std::any::Any;
use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, TryRecvError};
use tidewell_data::interrupt::{self, Task};
use tidewell_data::{Error, Result};
use timely::communication::{Allocator, AllocatorBuilder, initialize_from};
use timely::worker::Worker;
use timely::{CommunicationConfig, WorkerConfig};

use crate::arrangement::Version;
use crate::cluster::Downlink;
use crate::coordinator::{DataflowId, Grain, Reporter, Tier};
use crate::kernel::Input;
use crate::render::{self, Dataflow, Readings};
use crate::{Time, ViewSpec, recursion};

/// Plans and expressions are walked recursively. Only the pages that are touched cost memory.
pub(crate) const STACK_BYTES: usize = 256 << 20;

/// How long a worker polls before it parks, while its peers are at work on the same commit. A round
/// of a loop is often shorter than the time that it takes to wake a thread.
const POLL: Duration = Duration::from_micros(300);

/// After this long without work, a worker gives back the memory that it has freed.
const REST: Duration = Duration::from_millis(300);

/// Every worker gets every command, in one order.
#[derive(Clone)]
pub(crate) enum Command {
    Install(Arc<Install>),
    Feed {
        id: DataflowId,
        time: Time,
        grain: Grain,
        inputs: Arc<[Input]>,
    },
    /// One input of a step, which a later `Feed` completes.
    FeedAhead {
        id: DataflowId,
        time: Time,
        at: usize,
        input: Input,
    },
    /// Asks for the sizes and times of the dataflow's operators.
    Measure {
        id: DataflowId,
        reply: Reply,
    },
    Drop(DataflowId),
}

/// Is given each worker's readings.
pub(crate) type Reply = Arc<dyn Fn(Readings) + Send + Sync>;

pub(crate) struct Install {
    pub(crate) id: DataflowId,
    pub(crate) spec: Arc<ViewSpec>,
    pub(crate) tier: Tier,
    pub(crate) time: Time,
    /// The inputs at `time`.
    pub(crate) inputs: Vec<Arc<Version>>,
    /// What the view's arrangement holds from an earlier dataflow.
    pub(crate) already: Arc<Version>,
    /// Whether the view has eager subscribers.
    pub(crate) listeners: Arc<AtomicBool>,
    /// Stopping it interrupts an operator that would keep the workers from their commands.
    pub(crate) task: Arc<Task>,
}

/// Dropping it stops the workers.
#[derive(Default)]
pub(crate) struct Instance {
    workers: Vec<(Sender<Command>, Thread)>,
    /// The other processes of a cluster.
    followers: Vec<Downlink>,
}

impl Command {
    pub(crate) fn dataflow(&self) -> DataflowId {
        match self {
            Self::Install(install) => install.id,
            Self::Feed { id, .. }
            | Self::FeedAhead { id, .. }
            | Self::Measure { id, .. }
            | Self::Drop(id) => *id,
        }
    }
}

impl Instance {
    pub(crate) fn start(workers: usize, reporter: &Reporter) -> Result<Self> {
        let communication = match workers {
            1 => CommunicationConfig::Thread,
            _ => CommunicationConfig::Process(workers),
        };
        let (builders, others) = communication.try_build().map_err(not_started)?;
        Self::on(builders, others, reporter)
    }

    /// Starts this process's workers. `others` is kept until they have ended.
    pub(crate) fn on(
        builders: Vec<AllocatorBuilder>,
        others: Box<dyn Any + Send>,
        reporter: &Reporter,
    ) -> Result<Self> {
        let workers = builders.len();
        let (senders, receivers): (Vec<_>, Vec<_>) =
            (0..workers).map(|_| crossbeam_channel::unbounded()).unzip();
        let (reporter, has_crashed) = (reporter.clone(), AtomicBool::new(false));
        let work = move |allocator: Allocator| {
            let commands = &receivers[allocator.index() % workers];
            stacker::grow(STACK_BYTES, || run(allocator, commands, &reporter, &has_crashed));
        };
        let guards = initialize_from(builders, others, work).map_err(not_started)?;
        let threads = guards.guards().iter().map(|guard| guard.thread().clone());
        let instance =
            Self { workers: senders.into_iter().zip(threads).collect(), followers: Vec::new() };
        // Dropping the guards waits for the workers, and whoever replaces them must not wait.
        thread::spawn(move || guards.join());
        Ok(instance)
    }

    /// False while a cluster is down.
    pub(crate) fn has_workers(&self) -> bool {
        !self.workers.is_empty()
    }

    pub(crate) fn with_followers(mut self, followers: Vec<Downlink>) -> Self {
        self.followers = followers;
        self
    }

    pub(crate) fn send(&self, command: &Command) {
        self.followers.iter().for_each(|follower| follower.send(command));
        for (sender, thread) in &self.workers {
            // A worker that has gone has asked for a new instance, which gets the work again.
            if sender.send(command.clone()).is_ok() {
                thread.unpark();
            }
        }
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        for (sender, thread) in self.workers.drain(..) {
            drop(sender);
            thread.unpark();
        }
    }
}

fn not_started(cause: String) -> Error {
    Error::internal(format!("could not start the workers: {cause}"))
}

fn run(
    allocator: Allocator,
    commands: &Receiver<Command>,
    reporter: &Reporter,
    has_crashed: &AtomicBool,
) {
    let mut config = WorkerConfig::default().idle_spin(Duration::ZERO);
    config.set("differential/default_exert_logic".to_owned(), recursion::exertion_logic());
    // A worker with no clock never parks.
    let mut worker = Worker::new(config, allocator, Some(Instant::now()));
    render::watch(commands);
    let mut culprit = None;
    let serve = AssertUnwindSafe(|| serve(&mut worker, commands, reporter, &mut culprit));
    if let Err(panic) = catch_unwind(serve) {
        // A second report, or one from an instance that has been replaced, would end its healthy successor.
        let mut outcomes = std::iter::repeat_with(|| commands.try_recv());
        let is_current = outcomes.find_map(Result::err) == Some(TryRecvError::Empty);
        if is_current && !has_crashed.swap(true, Ordering::Relaxed) {
            reporter.crash(culprit, interrupt::cause(panic));
        } else if let Some(culprit) = culprit {
            reporter.fail(culprit, interrupt::cause(panic));
        }
    }
}

/// `culprit` is kept set to the dataflow whose command is in hand.
fn serve(
    worker: &mut Worker,
    commands: &Receiver<Command>,
    reporter: &Reporter,
    culprit: &mut Option<DataflowId>,
) {
    let mut dataflows: HashMap<DataflowId, (usize, Dataflow)> = HashMap::new();
    let (mut last_work, mut rested) = (Instant::now(), false);
    loop {
        let command = commands.try_recv();
        *culprit = command.as_ref().ok().map(Command::dataflow);
        match command {
            Ok(Command::Install(install)) => {
                let index = worker.next_dataflow_index();
                let dataflow =
                    worker.dataflow(|scope| render::render(scope, &install, reporter.clone()));
                dataflows.insert(install.id, (index, dataflow));
            }
            Ok(Command::Feed { id, time, grain, inputs }) => {
                if let Some((_, dataflow)) = dataflows.get(&id) {
                    dataflow.feed(time, grain, inputs);
                }
            }
            Ok(Command::FeedAhead { id, time, at, input }) => {
                if let Some((_, dataflow)) = dataflows.get(&id) {
                    dataflow.feed_ahead(time, at, input);
                }
            }
            Ok(Command::Measure { id, reply }) => {
                if let Some((_, dataflow)) = dataflows.get(&id) {
                    reply(dataflow.readings());
                }
            }
            Ok(Command::Drop(id)) => {
                if let Some((index, _)) = dataflows.remove(&id) {
                    worker.drop_dataflow(index);
                }
            }
            Err(TryRecvError::Empty) => {
                if worker.activations().borrow().empty_for().is_some() {
                    last_work = Instant::now();
                }
                if worker.peers() > 1 && render::has_open_times() && last_work.elapsed() < POLL {
                    worker.step();
                    if worker.activations().borrow().empty_for().is_none() {
                        thread::yield_now();
                    }
                } else {
                    let parked = Instant::now();
                    worker.step_or_park((!rested).then_some(REST));
                    last_work = Instant::now();
                    rested = !rested && last_work - parked >= REST;
                    if rested {
                        reporter.rest();
                    }
                }
            }
            Err(TryRecvError::Disconnected) => return,
        }
    }
}
