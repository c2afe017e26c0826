//! The leader's end of a link.

use std::collections::HashMap;
use std::io::{self, BufReader, BufWriter, ErrorKind, Write};
use std::net::TcpStream;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use parking_lot::Mutex;
use tidewell_data::{Error, interrupt};
use tidewell_plan::explain::NodeKey;

use super::epoch::Epoch;
use super::message::{self, Measures, Order, Pieces, Report};
use super::shipper::{Demand, Doomed, Shipper};
use super::{BEAT, Peers};
use crate::ViewSpec;
use crate::arrangement::Version;
use crate::coordinator::{DataflowId, Reporter, Sealed, Tier};
use crate::render::Readings;
use crate::worker::{Command, Install, Reply, STACK_BYTES};

/// What the coordinator has of a follower. Dropping it ends the epoch.
pub(crate) struct Downlink {
    outbox: Sender<Outgoing>,
    doomed: Doomed,
}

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
    demands: Vec<Demand>,
    listeners: Arc<AtomicBool>,
}

struct Writer {
    shipper: Shipper<BufWriter<TcpStream>>,
    known: Arc<Mutex<Known>>,
    reporter: Reporter,
    last_ticket: u64,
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
    let doomed = Doomed::default();
    let mut writer = Writer {
        shipper: Shipper::new(
            BufWriter::with_capacity(1 << 16, socket.try_clone()?),
            process * peers.workers..(process + 1) * peers.workers,
            Arc::clone(&doomed),
        ),
        known: Arc::clone(&known),
        reporter: Arc::clone(reporter),
        last_ticket: 0,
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
    Ok(Downlink { outbox, doomed })
}

impl Downlink {
    pub(crate) fn send(&self, command: &Command) {
        if let Command::Drop(id) = command {
            self.doomed.lock().insert(*id);
        }
        // If the link has ended, the next epoch gets the work again.
        let _ = self.outbox.send(Outgoing::Command(command.clone()));
    }
}

impl Drop for Downlink {
    fn drop(&mut self) {
        let _ = self.outbox.send(Outgoing::Close);
    }
}

impl Writer {
    fn run(&mut self, outgoing: &Receiver<Outgoing>) -> io::Result<()> {
        loop {
            if outgoing.is_empty() {
                self.shipper.out.flush()?;
            }
            let order = match outgoing.recv_timeout(BEAT) {
                Ok(Outgoing::Command(command)) => self.order(command)?,
                Ok(Outgoing::Answer { id, input, ticket, version }) => {
                    let dataflow = self.known.lock().dataflows.get(&id).cloned();
                    let share = |(it, of): (Arc<Version>, Arc<Dataflow>)| {
                        self.shipper.share(&it, &of.demands[input])
                    };
                    let version = version.zip(dataflow).map(share).transpose()?;
                    Some(Order::Answer { id, input, ticket, version })
                }
                Err(RecvTimeoutError::Timeout) => Some(Order::Beat),
                Ok(Outgoing::Close) | Err(RecvTimeoutError::Disconnected) => return Ok(()),
            };
            match (
                message::send(&mut self.shipper.out, order.as_ref().unwrap_or(&Order::Beat)),
                order,
            ) {
                (Err(error), Some(Order::Install { id, .. }))
                    if error.kind() == ErrorKind::InvalidInput =>
                {
                    self.refuse(id, &error)?;
                }
                (outcome, _) => outcome?,
            }
            self.shipper.tidy()?;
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
        if let Command::Install(install) = &command {
            self.known.lock().dataflows.insert(install.id, Arc::new(Dataflow::of(install)));
        }
        let Some(dataflow) = self.known.lock().dataflows.get(&command.dataflow()).cloned() else {
            return Ok(None);
        };
        let (shipper, demands) = (&mut self.shipper, &dataflow.demands);
        let is_heard = dataflow.listeners.load(Ordering::Acquire);
        let is_step = matches!(command, Command::Feed { .. } | Command::FeedAhead { .. });
        if is_step && shipper.is_doomed(command.dataflow()) {
            return Ok(None);
        }
        Ok(Some(match command {
            Command::Install(install) => {
                let inputs = install.inputs.iter().zip(demands);
                Order::Install {
                    id: install.id,
                    spec: Arc::clone(&install.spec),
                    is_on_lattices: install.tier == Tier::Lattice,
                    time: install.time,
                    inputs: inputs
                        .map(|(it, demand)| shipper.share(it, demand))
                        .collect::<Result<_, _>>()?,
                    already: shipper.share(
                        &install.already,
                        &Demand::of_all(install.id, &install.already.rows),
                    )?,
                    is_heard,
                }
            }
            Command::Feed { id, time, grain, inputs } => {
                let inputs =
                    inputs.iter().zip(demands).map(|(it, demand)| shipper.input(it, demand));
                Order::Feed { id, time, grain, inputs: inputs.collect::<Result<_, _>>()?, is_heard }
            }
            Command::FeedAhead { id, time, at, input } => Order::FeedAhead {
                id,
                time,
                at,
                input: shipper.input(&input, &demands[at])?,
                is_heard,
            },
            Command::Measure { id, reply } => {
                self.last_ticket += 1;
                self.known
                    .lock()
                    .measuring
                    .insert(self.last_ticket, (Arc::clone(&dataflow), reply));
                Order::Measure { id, ticket: self.last_ticket }
            }
            Command::Drop(id) => {
                self.known.lock().dataflows.remove(&id);
                shipper.release(id);
                Order::Drop(id)
            }
        }))
    }
}

impl Dataflow {
    fn of(Install { id, spec, tier, listeners, .. }: &Install) -> Self {
        let demands = Demand::of_each_input(*id, tier.root(&spec.plan), spec.plan.inputs.len());
        Self { spec: Arc::clone(spec), tier: *tier, demands, listeners: Arc::clone(listeners) }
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
