//! The hand-written differential dataflow that the SQL view is measured against.
//!
//! Both queries are label propagation over `u32` nodes, using the loop that differential's authors
//! tuned: it joins against the arrangement that `reduce` keeps, and lets small labels in first.

use std::cell::RefCell;
use std::num::NonZeroUsize;
use std::rc::Rc;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use anyhow::{Context, Error, Result};
use differential_dataflow::algorithms::graphs::propagate::propagate_at;
use differential_dataflow::input::{Input, InputSession};
use timely::dataflow::ProbeHandle;
use timely::worker::Worker;

use super::baseline::EdgeFile;
use super::generate::Update;
use super::model::{Digest, Edge, Query, REACHED};
use super::script::{Offer, Outcome, Script, Timings};
use crate::harness::latency::{OpenLoop, Schedule};
use crate::harness::report::Figures;
use crate::harness::resident::Resident;

/// Workers poll this long before they sleep, so that the rounds of a loop cost no wake-ups.
const IDLE_SPIN: Duration = Duration::from_micros(200);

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
    let shared = Shared { query, edges, script, start: Instant::now(), offer_starts };
    let guards =
        timely::execute(config, move |worker| work(worker, &shared)).map_err(Error::msg)?;
    let mut parts = guards.join().into_iter().map(|part| part.map_err(Error::msg)?);
    // Every worker sees the same frontier, so the first one's timings stand for all.
    let mut outcome = parts.next().context("no worker ran")??;
    for part in parts {
        let part = part?;
        outcome.loaded += part.loaded;
        *outcome.updated.get_or_insert_default() += part.updated.unwrap_or_default();
    }
    Ok(outcome)
}

struct Shared {
    query: Query,
    edges: EdgeFile,
    script: Script,
    start: Instant,
    /// The first worker to reach an offer starts its schedule for all.
    offer_starts: Vec<OnceLock<Instant>>,
}

/// One worker's run, with the digests of its share of the answer.
fn work(worker: &mut Worker, shared: &Shared) -> Result<Outcome> {
    let edges = shared.edges.share(worker.index(), worker.peers())?;
    let mut driver = Driver::new(worker, &shared.query);
    let mut timings = Timings::default();

    driver.load(edges);
    timings.load = shared.start.elapsed();
    timings.peak_after_load = Resident::own()?.peak;
    let loaded = *driver.answer.borrow();

    for update in &shared.script.singles {
        timings.singles.record(driver.commit_and_wait(&[*update]));
    }
    for batch in &shared.script.batches {
        timings.batches += driver.commit_and_wait(batch);
    }
    timings.peak = Resident::own()?.peak;
    for (offer, start) in shared.script.offers.iter().zip(&shared.offer_starts) {
        timings.offers.push(driver.open_loop(offer, *start.get_or_init(Instant::now)));
    }
    timings.peak_after_offers = Resident::own()?.peak;

    let mut figures = Figures::default();
    timings.add_to(&mut figures, &shared.script);
    let updated = Some(*driver.answer.borrow());
    Ok(Outcome { figures, loaded, updated })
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
        let (index, peers) = (worker.index(), worker.peers());
        let edges = worker.dataflow(|scope| {
            let (input, edges) = scope.new_collection::<Edge, isize>();
            let (links, seeds) = match query {
                Query::Components => {
                    let links = edges.flat_map(|(src, dst)| [(src, dst), (dst, src)]);
                    (links.clone(), links.map(|(src, _)| (src, src)))
                }
                Query::Reach { roots } => {
                    let share = roots.iter().skip(index).step_by(peers);
                    let seeds: Vec<_> = share.map(|&root| (root, REACHED)).collect();
                    (edges, scope.new_collection_from(seeds).1)
                }
            };
            propagate_at(links, seeds, |&label| u64::from(label))
                .consolidate()
                .inspect(move |&((node, label), _, diff)| {
                    observed.borrow_mut().update(node, label, diff as i64)
                })
                .probe_with(&probe);
            input
        });
        Self { worker, edges, probe, answer }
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
                self.edges.remove(update.removed);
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
