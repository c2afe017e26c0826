//! Drives the hand-written differential dataflow that the SQL view is measured against.

use std::cell::RefCell;
use std::num::NonZeroUsize;
use std::rc::Rc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use anyhow::{Error, Result, bail};
use differential_dataflow::input::InputSession;
use tidewell_baselines::graph::{self, Labels};
use timely::dataflow::ProbeHandle;
use timely::worker::Worker;

use super::baseline::EdgeFile;
use super::generate::Update;
use super::model::{BASE_RANK, Digest, Edge, Query, REACHED, weight};
use super::script::{Offer, Outcome, Script, Timings};
use crate::harness::latency::{OpenLoop, Schedule};
use crate::harness::report::Figures;
use crate::harness::resident::Resident;

/// Workers poll this long before they sleep, so that the rounds of a loop cost no wake-ups.
const IDLE_SPIN: Duration = Duration::from_micros(200);

/// Workers that run out of time go on until the process ends.
pub(crate) fn run(
    query: Query,
    edges: EdgeFile,
    script: Script,
    workers: NonZeroUsize,
) -> Result<Outcome> {
    let mut config = timely::Config::process(workers.get());
    if workers == NonZeroUsize::MIN {
        config = timely::Config::thread();
    }
    config.worker = config.worker.idle_spin(IDLE_SPIN);
    let offer_starts = script.offers.iter().map(|_| OnceLock::new()).collect();
    let logs = (0..workers.get()).map(|_| Mutex::default()).collect();
    let shared =
        Arc::new(Shared { query, edges, script, start: Instant::now(), offer_starts, logs });
    let (report, reports) = mpsc::channel();
    let guards = timely::execute(config, {
        let shared = Arc::clone(&shared);
        move |worker| drop(report.send(work(worker, &shared)))
    });
    // Dropping the guards would wait for the workers.
    std::mem::forget(guards.map_err(Error::msg)?);
    for _ in 0..workers.get() {
        match reports.recv_timeout(shared.script.time_limit.saturating_sub(shared.start.elapsed()))
        {
            Ok(result) => result?,
            Err(RecvTimeoutError::Timeout) => break,
            Err(RecvTimeoutError::Disconnected) => bail!("a worker has panicked"),
        }
    }
    shared.outcome()
}

struct Shared {
    query: Query,
    edges: EdgeFile,
    script: Script,
    start: Instant,
    /// The first worker to reach an offer starts its schedule for all.
    offer_starts: Vec<OnceLock<Instant>>,
    /// One for each worker.
    logs: Vec<Mutex<Log>>,
}

#[derive(Default)]
struct Log {
    timings: Timings,
    /// The worker's share of the answer, after the load and after each step.
    answers: Vec<Digest>,
}

impl Shared {
    fn outcome(&self) -> Result<Outcome> {
        let mut logs: Vec<_> = self.logs.iter().filter_map(|log| log.lock().ok()).collect();
        let finished = logs.iter().map(|log| log.answers.len()).min().unwrap_or(0);
        let Some(steps) = finished.checked_sub(1) else { return Ok(Outcome::default()) };
        let answer = |steps: usize| {
            let mut sum = Digest::default();
            logs.iter().for_each(|log| sum += log.answers[steps]);
            (steps, sum)
        };
        let (answers, mut figures) = (vec![answer(0), answer(steps)], Figures::default());
        // Every worker sees the same frontier, so the first one's timings stand for all.
        let (timings, peak) = (&mut logs[0].timings, Resident::own()?.peak);
        if timings.peak == 0.0 {
            timings.peak = peak;
        }
        timings.peak_after_offers = peak;
        timings.add_to(&mut figures, &self.script);
        Ok(Outcome { figures, answers })
    }
}

fn work(worker: &mut Worker, shared: &Shared) -> Result<()> {
    let index = worker.index();
    let edges = shared.edges.share(index, worker.peers())?;
    let log = || shared.logs[index].lock().expect("no one panics while holding a log");
    let mut driver = Driver::new(worker, &shared.query);

    driver.load(edges);
    let (load, peak_after_load) = (shared.start.elapsed(), Resident::own()?.peak);
    let timings = Timings { load, peak_after_load, ..Timings::default() };
    *log() = Log { timings, answers: vec![driver.answer()] };

    for update in &shared.script.singles {
        let time = driver.commit_and_wait(&[*update]);
        log().step(driver.answer()).singles.record(time);
    }
    for batch in &shared.script.batches {
        let time = driver.commit_and_wait(batch);
        log().step(driver.answer()).batches.push(time);
    }
    log().timings.peak = Resident::own()?.peak;
    for (offer, start) in shared.script.offers.iter().zip(&shared.offer_starts) {
        let outcome = driver.open_loop(offer, *start.get_or_init(Instant::now));
        log().step(driver.answer()).offers.push(outcome);
    }
    Ok(())
}

impl Log {
    /// Notes the answer after a step, and gives the place for its time.
    fn step(&mut self, answer: Digest) -> &mut Timings {
        self.answers.push(answer);
        &mut self.timings
    }
}

struct Driver<'a> {
    worker: &'a mut Worker,
    edges: InputSession<u64, Edge, isize>,
    probe: ProbeHandle<u64>,
    answer: Rc<RefCell<Digest>>,
}

impl<'a> Driver<'a> {
    fn new(worker: &'a mut Worker, query: &Query) -> Self {
        let probe = ProbeHandle::new();
        let answer = Rc::new(RefCell::new(Digest::default()));
        let observed = Rc::clone(&answer);
        let observe =
            move |node, label, diff| observed.borrow_mut().update(node, label, diff as i64);
        let labels = match query {
            Query::Components => Labels::Components,
            Query::Reach { roots } => Labels::Reach { roots, label: REACHED },
            Query::Paths { roots } => Labels::Distances { roots, weight },
            &Query::Ranks { rounds } => Labels::Ranks { rounds, base: BASE_RANK },
            Query::Triangles => Labels::Triangles,
            Query::Strong => Labels::Strong,
        };
        let edges = graph::build(worker, &labels, &probe, Box::new(observe));
        Self { worker, edges, probe, answer }
    }

    fn answer(&self) -> Digest {
        *self.answer.borrow()
    }

    fn load(&mut self, edges: impl Iterator<Item = Edge>) {
        for (count, edge) in edges.enumerate() {
            self.edges.insert(edge);
            // Stepping lets the arrangements consolidate input as it comes, which lowers the peak.
            if count % (1 << 16) == 0 {
                self.worker.step();
            }
        }
        self.commit_and_wait(&[]);
    }

    /// Feeds this worker's share of `updates`, and closes their time.
    fn commit(&mut self, updates: &[Update]) {
        let time = *self.edges.time();
        for (turn, update) in (time as usize..).zip(updates) {
            if turn % self.worker.peers() == self.worker.index() {
                update.removed.into_iter().for_each(|edge| self.edges.remove(edge));
                self.edges.insert(update.added);
            }
        }
        self.edges.advance_to(time + 1);
    }

    fn commit_and_wait(&mut self, updates: &[Update]) -> Duration {
        let start = Instant::now();
        self.commit(updates);
        self.edges.flush();
        while self.probe.less_than(self.edges.time()) {
            self.worker.step_or_park(None);
        }
        start.elapsed()
    }

    /// Each update keeps a time of its own, as a commit does, and all that are due enter together.
    fn open_loop(&mut self, offer: &Offer, start: Instant) -> OpenLoop {
        let schedule = Schedule { start, per_second: offer.per_second };
        let first_time = *self.edges.time();
        let count = offer.updates.len();
        let mut sent = 0;
        let mut completions = Vec::with_capacity(count);
        while completions.len() < count {
            let now = Instant::now();
            while sent < count && schedule.due(sent) <= now {
                self.commit(&offer.updates[sent..=sent]);
                sent += 1;
            }
            self.edges.flush();
            self.worker.step_or_park((sent < count).then(|| schedule.due(sent) - now));
            while completions.len() < sent
                && !self.probe.less_equal(&(first_time + completions.len() as u64))
            {
                completions.push(Instant::now());
            }
        }
        schedule.outcome(&completions)
    }
}
