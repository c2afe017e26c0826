//! The worker threads of a dataflow, which wait for commands.

use std::time::Duration;

use anyhow::{Context, Error, Result, ensure};
use crossbeam_channel::{Receiver, Sender, unbounded};
use foldhash::HashMap;
use timely::communication::WorkerGuards;
use timely::dataflow::Scope;
use timely::worker::Worker;

use crate::Input;
use crate::circuit::{Batch, Circuit, Diff, Lines};

/// Workers poll this long before they sleep, so that an exchange costs no wake-up.
const IDLE_SPIN: Duration = Duration::from_micros(200);

/// Dropping it ends the workers, and waits for them.
pub struct Running {
    /// One for each worker. They are dropped before the guards, which ends the workers.
    commands: Vec<Sender<Request>>,
    _guards: WorkerGuards<()>,
}

#[derive(Clone)]
enum Command {
    Play { input: Input, in_flight: usize },
    Read,
}

type Request = (Command, Sender<Result<Lines>>);

impl Running {
    pub(crate) fn start<B: Batch>(
        workers: usize,
        build: fn(Scope<'_, u64>, &mut Circuit<B>),
    ) -> Result<Self> {
        let mut config =
            if workers == 1 { timely::Config::thread() } else { timely::Config::process(workers) };
        config.worker = config.worker.idle_spin(IDLE_SPIN);
        let (commands, requests): (_, Vec<Receiver<_>>) = (0..workers).map(|_| unbounded()).unzip();
        let guards = timely::execute(config, move |worker| {
            let mut circuit = Circuit::new(worker.index(), worker.peers());
            worker.dataflow(|scope| build(scope, &mut circuit));
            serve(worker, circuit, &requests[worker.index()]);
        });
        let running = Self { commands, _guards: guards.map_err(Error::msg)? };
        running.ask(&Command::Read)?;
        Ok(running)
    }

    /// Feeds each batch at a time of its own, with at most `in_flight` of them unfinished, and waits
    /// for the last.
    pub fn play(&self, input: &Input, in_flight: usize) -> Result<()> {
        self.ask(&Command::Play { input: input.clone(), in_flight }).map(drop)
    }

    /// The answer, in no order, with tabs between columns.
    pub fn rows(&self) -> Result<Vec<String>> {
        let mut counts = HashMap::<String, Diff>::default();
        for (line, count) in self.ask(&Command::Read)? {
            *counts.entry(line).or_default() += count;
        }
        let mut rows = Vec::new();
        for (line, count) in counts {
            ensure!(count >= 0, "the dataflow has this row {count} times: {line}");
            rows.extend(std::iter::repeat_n(line, count as usize));
        }
        Ok(rows)
    }

    fn ask(&self, command: &Command) -> Result<Lines> {
        let (reply, replies) = unbounded();
        for worker in &self.commands {
            worker.send((command.clone(), reply.clone())).ok().context("a worker has panicked")?;
        }
        drop(reply);
        let mut lines = Vec::new();
        for _ in &self.commands {
            lines.extend(replies.recv().context("a worker has panicked")??);
        }
        Ok(lines)
    }
}

fn serve<B: Batch>(worker: &mut Worker, mut circuit: Circuit<B>, requests: &Receiver<Request>) {
    let mut fed = 0_usize;
    let mut run = |command| {
        let Command::Play { input, in_flight } = command else { return Ok(circuit.lines()) };
        let batches: &Vec<B> = input.0.downcast_ref().context("the input is of another schema")?;
        for batch in batches {
            circuit.feed(batch);
            fed += 1;
            while !circuit.has_finished((fed + 1).saturating_sub(in_flight.max(1))) {
                worker.step_or_park(None);
            }
        }
        while !circuit.has_finished(fed) {
            worker.step_or_park(None);
        }
        // Other workers may still wait for the progress that this one has made.
        worker.step();
        Ok(Lines::new())
    };
    for (command, reply) in requests {
        // The caller stops listening at the first error.
        let _ = reply.send(run(command));
    }
}
