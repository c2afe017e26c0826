//! A process that has only workers. It joins each epoch, and turns the leader's orders into commands.

use std::collections::HashMap;
use std::convert::Infallible;
use std::io::{self, BufReader};
use std::net::TcpStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use tidewell_data::interrupt::Task;
use tidewell_data::{Batch, Error, Result, SqlState};
use tidewell_plan::Layout;
use tidewell_plan::explain::NodeKey;

use super::door::{Door, Purpose, Refusal, dial};
use super::epoch::Epoch;
use super::message::{self, InputShare, Measures, Order, Report, RunId, Share};
use super::uplink::Uplink;
use super::{BEAT, Peers, RETRY};
use crate::arrangement::{Run, Snapshot, Version};
use crate::coordinator::{DataflowId, Tier};
use crate::kernel::Input;
use crate::render::Readings;
use crate::worker::{Command, Install, Instance, STACK_BYTES};
use crate::{ViewSpec, errors};

/// What a follower holds during one epoch.
struct Member {
    instance: Instance,
    uplink: Arc<Uplink>,
    runs: Runs,
    dataflows: HashMap<DataflowId, Dataflow>,
}

struct Dataflow {
    spec: Arc<ViewSpec>,
    tier: Tier,
    listeners: Arc<AtomicBool>,
    task: Arc<Task>,
}

struct Runs {
    shards: usize,
    /// The first order that names one gives its layout.
    arriving: HashMap<RunId, Arrival>,
    /// `None` if its rows cancel, for lack of the columns that told them apart.
    whole: HashMap<RunId, Option<Arc<Run>>>,
}

struct Arrival {
    shard: usize,
    columns: Vec<usize>,
    rows: Batch,
}

/// Reports the workers' readings once each has answered, or has let the question go.
struct Survey {
    ticket: u64,
    places: HashMap<NodeKey, usize>,
    workers: Mutex<Vec<Measures>>,
    uplink: Arc<Uplink>,
}

/// Works as one process of a cluster. It returns only if that refuses it, or it cannot listen.
pub fn follow(peers: Peers, process: usize, on_rest: fn()) -> Result<Infallible> {
    let (peers, failed) = (Arc::new(peers), |message| Error::new(SqlState::IO_ERROR, message));
    let door = Door::open(&peers, process).map_err(|error| {
        failed(format!("cannot listen on {}: {error}", peers.addresses[process]))
    })?;
    let mut last_news = String::new();
    let mut tell = |news: String| {
        if news != last_news {
            (peers.log)(&news);
            last_news = news;
        }
    };
    loop {
        match dial(&peers, process, 0, Purpose::Link) {
            Err(Refusal::Final(reason)) => return Err(failed(reason)),
            Err(Refusal::Unreachable(error)) => {
                tell(format!("waiting for {}: {error}", peers.addresses[0]))
            }
            Ok(link) => {
                let epoch = Arc::new(Epoch::default());
                let serve = || join(link, (&peers, process), &door, &epoch, on_rest, &mut tell);
                let Err(error) = stacker::grow(STACK_BYTES, serve);
                epoch.lose(0, &error);
                tell(format!("the cluster is down: {}", epoch.cause().unwrap_or_default()));
                on_rest();
            }
        }
        std::thread::sleep(RETRY);
    }
}

fn join(
    link: TcpStream,
    (peers, process): (&Peers, usize),
    door: &Door,
    epoch: &Arc<Epoch>,
    on_rest: fn(),
    tell: &mut dyn FnMut(String),
) -> io::Result<Infallible> {
    epoch.adopt(&link)?;
    let mut orders = BufReader::with_capacity(1 << 16, link.try_clone()?);
    let number = loop {
        if let Order::Form(number) = message::receive(&mut orders)? {
            break number;
        }
    };
    let uplink = Arc::new(Uplink::new(link, Arc::clone(epoch), peers.workers, on_rest));
    std::thread::Builder::new().name("beat".to_owned()).spawn({
        let (uplink, epoch) = (Arc::clone(&uplink), Arc::clone(epoch));
        move || {
            while epoch.cause().is_none() {
                uplink.send(&Report::Beat);
                std::thread::sleep(BEAT);
            }
        }
    })?;
    let instance = epoch.start_workers((peers, process, number), door, &(Arc::clone(&uplink) as _));
    let instance = instance.inspect_err(|error| epoch.end(error.to_string()))?;
    tell(format!("joined the cluster as process {process} of {}", peers.processes()));
    let runs = Runs { shards: peers.shards(), arriving: HashMap::new(), whole: HashMap::new() };
    let mut member = Member { instance, uplink, runs, dataflows: HashMap::new() };
    let mut is_rested = true;
    loop {
        let order = message::receive(&mut orders).inspect(|order| {
            let is_idle = matches!(order, Order::Beat);
            if !std::mem::replace(&mut is_rested, is_idle) && is_idle {
                on_rest();
            }
        });
        // The epoch must end before the dataflows do, so that none reports that it was stopped.
        let order = order.and_then(|order| member.command(order));
        order.inspect_err(|error| epoch.lose(0, error))?.inspect(|it| member.instance.send(it));
    }
}

impl Member {
    fn command(&mut self, order: Order) -> io::Result<Option<Command>> {
        let Self { uplink, runs, dataflows, .. } = self;
        let find =
            |id| dataflows.get(&id).ok_or_else(|| io::Error::other("an order names no dataflow"));
        let command = match order {
            Order::Beat | Order::Form(_) => return Ok(None),
            Order::Run { id, shard, columns } => {
                runs.arriving.insert(id, Arrival { shard, columns, rows: Batch::default() });
                return Ok(None);
            }
            Order::Piece { run, rows } => {
                runs.arriving
                    .get_mut(&run)
                    .ok_or_else(no_such_run)?
                    .rows
                    .append(message::rows(&rows)?);
                return Ok(None);
            }
            Order::Forget(ids) => {
                for id in ids {
                    drop((runs.arriving.remove(&id), runs.whole.remove(&id)));
                }
                return Ok(None);
            }
            Order::Answer { id, input, ticket, version } => {
                let layout = dataflows.get(&id).map(|it| &it.spec.plan.inputs[input].layout);
                uplink.answer(
                    ticket,
                    version.zip(layout).map(|(it, of)| runs.version(it, of)).transpose()?,
                );
                return Ok(None);
            }
            Order::Install { id, spec, is_on_lattices, time, inputs, already, is_heard } => {
                let inputs = inputs.into_iter().zip(&spec.plan.inputs);
                let inputs = inputs
                    .map(|(it, of)| runs.version(it, &of.layout))
                    .collect::<Result<_, _>>()?;
                let already = runs.version(already, &spec.layout)?;
                let tier = if is_on_lattices { Tier::Lattice } else { Tier::Kernels };
                let (listeners, task) = (Arc::new(AtomicBool::new(is_heard)), Arc::default());
                let install = Install { id, spec, tier, time, inputs, already, listeners, task };
                dataflows.insert(id, Dataflow::of(&install));
                Command::Install(Arc::new(install))
            }
            Order::Feed { id, time, grain, inputs, is_heard } => {
                let inputs = inputs.into_iter().zip(&find(id)?.hearing(is_heard).plan.inputs);
                let inputs =
                    inputs.map(|(it, of)| runs.input(it, &of.layout)).collect::<Result<_, _>>()?;
                Command::Feed { id, time, grain, inputs }
            }
            Order::FeedAhead { id, time, at, input, is_heard } => {
                let input =
                    runs.input(input, &find(id)?.hearing(is_heard).plan.inputs[at].layout)?;
                Command::FeedAhead { id, time, at, input }
            }
            Order::Measure { id, ticket } => {
                let Dataflow { spec, tier, .. } = find(id)?;
                let places = tier
                    .root(&spec.plan)
                    .descendants()
                    .into_iter()
                    .map(NodeKey::of)
                    .zip(0..)
                    .collect();
                let survey = Survey {
                    ticket,
                    places,
                    workers: Mutex::default(),
                    uplink: Arc::clone(uplink),
                };
                Command::Measure { id, reply: Arc::new(move |readings| survey.add(readings)) }
            }
            Order::Drop(id) => {
                dataflows.remove(&id);
                Command::Drop(id)
            }
        };
        Ok(Some(command))
    }
}

impl Dataflow {
    fn of(install: &Install) -> Self {
        let Install { spec, tier, listeners, task, .. } = install;
        Self {
            spec: Arc::clone(spec),
            tier: *tier,
            listeners: Arc::clone(listeners),
            task: Arc::clone(task),
        }
    }

    /// Notes whether the view has eager subscribers.
    fn hearing(&self, is_heard: bool) -> &ViewSpec {
        self.listeners.store(is_heard, Ordering::Release);
        &self.spec
    }
}

impl Drop for Dataflow {
    fn drop(&mut self) {
        self.task.stop(Error::internal("the dataflow was dropped"));
    }
}

impl Runs {
    fn input(&mut self, input: InputShare, layout: &Arc<Layout>) -> io::Result<Input> {
        let change = input.change.map(|change| self.version(change, layout)).transpose()?;
        Ok(Input {
            before: self.version(input.before, layout)?,
            change,
            after: self.version(input.after, layout)?,
        })
    }

    fn version(&mut self, share: Share, planned: &Arc<Layout>) -> io::Result<Arc<Version>> {
        let layout = match share.width == planned.width() {
            true => Arc::clone(planned),
            false => Arc::new(Layout::new(share.width, planned.key().to_vec())),
        };
        let (rows, errors) = (
            self.snapshot(share.rows, layout)?,
            self.snapshot(share.errors, Arc::clone(&errors::LAYOUT))?,
        );
        Ok(Arc::new(Version { rows, errors }))
    }

    fn snapshot(&mut self, ids: Vec<RunId>, layout: Arc<Layout>) -> io::Result<Snapshot> {
        let mut snapshot = Snapshot::empty(layout, self.shards);
        for id in ids {
            if let Some(Arrival { shard, columns, rows }) = self.arriving.remove(&id) {
                self.whole.insert(id, Run::padded(rows, &columns, &snapshot.layout, shard));
            }
            snapshot.extend(self.whole.get(&id).ok_or_else(no_such_run)?.clone());
        }
        Ok(snapshot)
    }
}

fn no_such_run() -> io::Error {
    io::Error::other("an order names no run")
}

impl Survey {
    fn add(&self, Readings { worker, busy, sizes, times }: Readings) {
        let place = |key| self.places.get(&key).copied();
        let sizes = sizes.into_iter().map(|(key, bytes)| (place(key), bytes)).collect();
        let times = times.into_iter().map(|(key, time)| (place(key), time)).collect();
        self.workers.lock().push(Measures { worker, busy, sizes, times });
    }
}

impl Drop for Survey {
    fn drop(&mut self) {
        let workers = std::mem::take(self.workers.get_mut());
        self.uplink.send(&Report::Measured { ticket: self.ticket, workers });
    }
}
