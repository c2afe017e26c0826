//! The leader's end of a link.
//!
//! A command names runs, and each run is sent before the first command that names it. The follower keeps
//! the runs that a join seeks in for as long as the leader has them and that join runs, and forgets the others at once.

use std::collections::{HashMap, HashSet};
use std::io::{self, BufReader, BufWriter, ErrorKind, Write};
use std::net::TcpStream;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::Instant;

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use parking_lot::Mutex;
use tidewell_data::{Error, interrupt};
use tidewell_plan::explain::NodeKey;
use tidewell_plan::physical::Operator;

use super::epoch::Epoch;
use super::message::{self, InputShare, Measures, Order, Pieces, Report, RunId, Share};
use super::{BEAT, Peers, RETRY};
use crate::ViewSpec;
use crate::arrangement::{Run, Snapshot, Version};
use crate::coordinator::{DataflowId, Reporter, Sealed, Tier};
use crate::kernel::Input;
use crate::render::Readings;
use crate::worker::{Command, Reply, STACK_BYTES};

/// What the coordinator has of a follower. Dropping it ends the epoch.
pub(crate) struct Downlink(Sender<Outgoing>);

enum Outgoing {
    Command(Command),
    Answer { id: DataflowId, input: usize, ticket: u64, version: Option<Arc<Version>> },
    Close,
}

/// What both of a link's threads know.
#[derive(Default)]
struct Known {
    dataflows: HashMap<DataflowId, Arc<Dataflow>>,
    measuring: HashMap<u64, (Arc<Dataflow>, Reply)>,
}

struct Dataflow {
    spec: Arc<ViewSpec>,
    tier: Tier,
    /// For each input, whether a join seeks in it.
    is_sought: Vec<bool>,
    listeners: Arc<AtomicBool>,
}

struct Writer {
    out: BufWriter<TcpStream>,
    shards: Range<usize>,
    known: Arc<Mutex<Known>>,
    reporter: Reporter,
    /// The runs that the follower keeps, by their addresses, which no other run gets meanwhile.
    kept: HashMap<usize, Kept>,
    /// The dataflow that the order in hand is for.
    user: Option<DataflowId>,
    /// Those that only the order in hand needs.
    passing: Vec<RunId>,
    last_number: u64,
}

struct Kept {
    id: RunId,
    run: Weak<Run>,
    users: HashSet<DataflowId>,
}

pub(super) fn start(
    socket: TcpStream,
    process: usize,
    peers: &Peers,
    epoch: &Arc<Epoch>,
    reporter: &Reporter,
) -> io::Result<Downlink> {
    let ((outbox, outgoing), known) =
        (crossbeam_channel::unbounded(), Arc::<Mutex<Known>>::default());
    let mut writer = Writer {
        out: BufWriter::with_capacity(1 << 16, socket.try_clone()?),
        shards: process * peers.workers..(process + 1) * peers.workers,
        known: Arc::clone(&known),
        reporter: Arc::clone(reporter),
        kept: HashMap::new(),
        user: None,
        passing: Vec::new(),
        last_number: 0,
    };
    let (answers, reporter) = (outbox.clone(), Arc::clone(reporter));
    let write = Box::new(move || writer.run(&outgoing));
    let read = Box::new(move || read(socket, &known, &answers, &reporter));
    for work in [write, read as Box<dyn FnOnce() -> io::Result<()> + Send>] {
        let epoch = Arc::clone(epoch);
        let run = move || match catch_unwind(AssertUnwindSafe(work)) {
            Ok(Ok(())) => epoch.end("the workers are to start anew"),
            Ok(Err(error)) => epoch.lose(process, &error),
            Err(panic) => epoch.end(interrupt::cause(panic).message.clone()),
        };
        std::thread::Builder::new().name("link".to_owned()).stack_size(STACK_BYTES).spawn(run)?;
    }
    Ok(Downlink(outbox))
}

impl Downlink {
    pub(crate) fn send(&self, command: &Command) {
        // If the link has ended, the next epoch gets the work again.
        let _ = self.0.send(Outgoing::Command(command.clone()));
    }
}

impl Drop for Downlink {
    fn drop(&mut self) {
        let _ = self.0.send(Outgoing::Close);
    }
}

impl Writer {
    fn run(&mut self, outgoing: &Receiver<Outgoing>) -> io::Result<()> {
        let mut swept = Instant::now();
        loop {
            if outgoing.is_empty() {
                self.out.flush()?;
            }
            let order = match outgoing.recv_timeout(BEAT) {
                Ok(Outgoing::Command(command)) => self.order(command)?,
                Ok(Outgoing::Answer { id, input, ticket, version }) => {
                    self.user = Some(id);
                    let version = version.map(|it| self.share(&it, true)).transpose()?;
                    Some(Order::Answer { id, input, ticket, version })
                }
                Err(RecvTimeoutError::Timeout) => Some(Order::Beat),
                Ok(Outgoing::Close) | Err(RecvTimeoutError::Disconnected) => return Ok(()),
            };
            match (message::send(&mut self.out, order.as_ref().unwrap_or(&Order::Beat)), order) {
                (Err(error), Some(Order::Install { id, .. }))
                    if error.kind() == ErrorKind::InvalidInput =>
                {
                    self.refuse(id, &error)?;
                }
                (outcome, _) => outcome?,
            }
            let mut forgotten = std::mem::take(&mut self.passing);
            if swept.elapsed() > RETRY {
                swept = Instant::now();
                let is_unused = |it: &Kept| it.run.strong_count() == 0 || it.users.is_empty();
                forgotten.extend(self.kept.extract_if(|_, it| is_unused(it)).map(|it| it.1.id));
            }
            if !forgotten.is_empty() {
                message::send(&mut self.out, &Order::Forget(forgotten))?;
            }
        }
    }

    /// Timely numbers dataflows by their order, so an epoch in which one is missing cannot go on.
    fn refuse(&self, id: DataflowId, error: &io::Error) -> io::Result<()> {
        let message = format!("the plan cannot be sent to another process: {error}");
        self.reporter.fail(id, Error::internal(&message));
        Err(io::Error::other(message))
    }

    /// Sends the runs that the order needs.
    fn order(&mut self, command: Command) -> io::Result<Option<Order>> {
        self.user = Some(command.dataflow());
        if let Command::Install(install) = &command {
            let dataflow = Dataflow::new(&install.spec, install.tier, &install.listeners);
            self.known.lock().dataflows.insert(install.id, Arc::new(dataflow));
        }
        let Some(dataflow) = self.known.lock().dataflows.get(&command.dataflow()).cloned() else {
            return Ok(None);
        };
        let (is_sought, is_heard) =
            (&dataflow.is_sought, dataflow.listeners.load(Ordering::Acquire));
        Ok(Some(match command {
            Command::Install(install) => {
                let inputs = install.inputs.iter().zip(is_sought);
                Order::Install {
                    id: install.id,
                    spec: Arc::clone(&install.spec),
                    is_on_lattices: install.tier == Tier::Lattice,
                    time: install.time,
                    inputs: inputs
                        .map(|(it, &keeps)| self.share(it, keeps))
                        .collect::<Result<_, _>>()?,
                    already: self.share(&install.already, false)?,
                    is_heard,
                }
            }
            Command::Feed { id, time, grain, inputs } => {
                let inputs = inputs.iter().zip(is_sought).map(|(it, &keeps)| self.input(it, keeps));
                Order::Feed { id, time, grain, inputs: inputs.collect::<Result<_, _>>()?, is_heard }
            }
            Command::FeedAhead { id, time, at, input } => Order::FeedAhead {
                id,
                time,
                at,
                input: self.input(&input, is_sought[at])?,
                is_heard,
            },
            Command::Measure { id, reply } => {
                self.last_number += 1;
                self.known
                    .lock()
                    .measuring
                    .insert(self.last_number, (Arc::clone(&dataflow), reply));
                Order::Measure { id, ticket: self.last_number }
            }
            Command::Drop(id) => {
                self.known.lock().dataflows.remove(&id);
                self.kept.values_mut().for_each(|kept| kept.users.retain(|&user| user != id));
                Order::Drop(id)
            }
        }))
    }

    fn input(&mut self, input: &Input, is_sought: bool) -> io::Result<InputShare> {
        let mut whole = |version: &Version| match is_sought {
            true => self.share(version, true),
            false => Ok(Share { width: version.rows.layout.width(), ..Share::default() }),
        };
        let (before, after) = (whole(&input.before)?, whole(&input.after)?);
        let change = input.change.as_ref().map(|it| self.share(it, false)).transpose()?;
        Ok(InputShare { before, change, after })
    }

    fn share(&mut self, version: &Version, keeps: bool) -> io::Result<Share> {
        let (rows, errors) = (self.runs(&version.rows, keeps)?, self.runs(&version.errors, keeps)?);
        Ok(Share { width: version.rows.layout.width(), rows, errors })
    }

    fn runs(&mut self, rows: &Snapshot, keeps: bool) -> io::Result<Vec<RunId>> {
        let shards = self.shards.clone();
        let own = rows.runs().iter().filter(|run| shards.contains(&run.shard));
        own.map(|run| self.run_id(run, keeps)).collect()
    }

    fn run_id(&mut self, run: &Arc<Run>, keeps: bool) -> io::Result<RunId> {
        let address = Arc::as_ptr(run).addr();
        if let Some(kept) = self.kept.get_mut(&address) {
            kept.users.extend(self.user.filter(|_| keeps));
            return Ok(kept.id);
        }
        self.last_number += 1;
        let id = self.last_number;
        for rows in run.pieces() {
            message::send(
                &mut self.out,
                &Order::Piece { run: id, shard: run.shard, rows: rows.into() },
            )?;
        }
        if keeps {
            self.kept.insert(
                address,
                Kept { id, run: Arc::downgrade(run), users: self.user.into_iter().collect() },
            );
        } else {
            self.passing.push(id);
        }
        Ok(id)
    }
}

impl Dataflow {
    fn new(spec: &Arc<ViewSpec>, tier: Tier, listeners: &Arc<AtomicBool>) -> Self {
        let mut is_sought = vec![false; spec.plan.inputs.len()];
        for node in tier.root(&spec.plan).descendants() {
            if let Operator::Join(_, join) = &node.operator {
                join.shared.iter().flatten().for_each(|side| is_sought[side.scan.input] = true);
            }
        }
        Self { spec: Arc::clone(spec), tier, is_sought, listeners: Arc::clone(listeners) }
    }

    fn readings(&self, Measures { worker, busy, sizes, times }: Measures) -> Readings {
        let nodes = self.tier.root(&self.spec.plan).descendants();
        let key = |at: Option<usize>| at.map(|at| NodeKey::of(nodes[at])).unwrap_or_default();
        let sizes = sizes.into_iter().map(|(at, bytes)| (key(at), bytes)).collect();
        Readings {
            worker,
            busy,
            sizes,
            times: times.into_iter().map(|it| (key(it.0), it.1)).collect(),
        }
    }
}

fn read(
    socket: TcpStream,
    known: &Mutex<Known>,
    answers: &Sender<Outgoing>,
    reporter: &Reporter,
) -> io::Result<()> {
    let mut socket = BufReader::with_capacity(1 << 16, socket);
    loop {
        match message::receive(&mut socket)? {
            Report::Beat => {}
            Report::Seal { id, worker, upper, due, rows, errors } => {
                let Some(dataflow) = known.lock().dataflows.get(&id).cloned() else { continue };
                let runs = |sent: Vec<(_, Pieces)>, layout| -> io::Result<_> {
                    sent.into_iter()
                        .map(|(time, it)| Ok((time, it.into_run(layout, worker)?)))
                        .collect()
                };
                let (rows, errors) =
                    (runs(rows, &dataflow.spec.layout)?, runs(errors, &crate::errors::LAYOUT)?);
                reporter.seal(id, Sealed { worker, upper, due, rows, errors });
            }
            Report::Tap { id, time, rows } => reporter.tap(id, time, &message::rows(&rows)?),
            Report::Ask { id, input, time, ticket } => {
                let version = reporter.input_after(id, input, time);
                let _ = answers.send(Outgoing::Answer { id, input, ticket, version });
            }
            Report::Fail { id, error } => reporter.fail(id, error),
            Report::Exhaust { id, error, is_contended } => {
                reporter.exhaust(id, error, is_contended)
            }
            Report::Crash { culprit, error } => reporter.crash(culprit, error),
            Report::Measured { ticket, workers } => {
                let Some((dataflow, reply)) = known.lock().measuring.remove(&ticket) else {
                    continue;
                };
                workers.into_iter().for_each(|measures| reply(dataflow.readings(measures)));
            }
        }
    }
}
