//! Loops in a plan that runs once. Each round is one more time for the kernels, so a round costs
//! what changed in it, and no history is kept.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;

use tidewell_data::{Batch, Diff, Error, Result, interrupt};
use tidewell_plan::physical::{Loop, Node, Operator, Stagger, Step};
use tidewell_plan::{Expr, LocalId, RecursionLimit};

use super::{Builder, Local, Run, Source};
use crate::errors::{self, Errors};
use crate::recursion::{self, Phases};

/// A monotone loop keeps the order of its rows, as PostgreSQL does, in rounds up to this size.
/// Larger ones are consolidated, which tames rows that multiply.
const ORDERED_ROUND_ROWS: usize = 4096;

/// After this many rounds, a smaller one is consolidated too if it repeats a row.
const LONG_LOOP_ROUNDS: u32 = 1000;

/// What the builder knows of the loop that it is in.
#[derive(Default)]
pub(super) struct Looping {
    /// The names whose rows change from round to round.
    varying: Vec<LocalId>,
    pub(super) errors: Rc<RefCell<Errors>>,
    seeds: Vec<Rc<RefCell<Seeds>>>,
}

/// Staggered rows that wait for the loop to fall quiet.
#[derive(Default)]
struct Seeds {
    phases: VecDeque<Batch>,
    released: Option<Batch>,
}

/// One queue for each reader of a binding inside the loop.
type Inboxes = Rc<RefCell<Vec<VecDeque<Batch>>>>;

struct Rounds {
    run: Rc<Run>,
    bindings: Vec<Binding>,
    looping: Looping,
    limit: RecursionLimit,
    /// No round retracts a row, so the body can read them as they come.
    monotone: bool,
    round: u32,
    done: bool,
}

struct Binding {
    value: Box<dyn Source>,
    width: usize,
    inboxes: Inboxes,
    /// The changes so far, which sum to the value.
    log: Vec<Batch>,
    /// The rows in the log after its first batch.
    appended: usize,
}

impl Looping {
    pub(super) fn varies(&self, node: &Node) -> bool {
        node.any(&|operator| matches!(operator, Operator::Get(id) if self.varying.contains(id)))
            || node.has_own_stagger()
    }

    pub(super) fn bind(&mut self, id: LocalId, value: &Node) {
        if self.varies(value) {
            self.varying.push(id);
        }
    }

    fn is_volatile(&self, node: &Node) -> bool {
        let calls_volatile = match &node.operator {
            Operator::Stage(_, stage) => {
                stage.steps.iter().flat_map(Step::exprs).any(Expr::is_volatile)
            }
            Operator::FlatMap(_, call) => call.args.iter().any(Expr::is_volatile),
            _ => false,
        };
        self.varies(node)
            && (calls_volatile || node.children().into_iter().any(|n| self.is_volatile(n)))
    }

    fn is_monotone(&self, node: &Node) -> bool {
        let keeps_rows = match &node.operator {
            Operator::Reduce(_, reduce) => reduce.aggregates.is_empty(),
            Operator::TopK(..) | Operator::Window(..) | Operator::Loop(_) => false,
            _ => true,
        };
        !self.varies(node) || keeps_rows && node.children().into_iter().all(|n| self.is_monotone(n))
    }
}

impl Builder {
    pub(super) fn build_loop(&mut self, of: &Arc<Loop>) -> Result<Box<dyn Source>> {
        match &self.looping {
            Some(looping) => {
                let errors = Rc::clone(&looping.errors);
                self.build_inner_loop(of, errors)
            }
            None => {
                self.start_loop(of, None)?;
                self.build(&of.body)
            }
        }
    }

    pub(super) fn build_stagger(&mut self, input: &Node, plan: Stagger) -> Result<Box<dyn Source>> {
        let (mut source, width) = (Some(self.build(input)?), input.width());
        let seeds = Rc::<RefCell<Seeds>>::default();
        if let Some(looping) = &mut self.looping {
            looping.seeds.push(Rc::clone(&seeds));
        }
        Ok(Box::new(move || {
            if let Some(mut source) = source.take() {
                let rows = source.drain(width)?;
                let phases = Phases::of_all(plan, &rows).split(&rows);
                seeds.borrow_mut().phases = phases.into_iter().map(|(_, rows)| rows).collect();
            }
            Ok(seeds.borrow_mut().released.take())
        }))
    }

    /// Builds the bindings, and binds their names to their final values. Errors that stand at the
    /// end go to `held` if there is one, and else fail the read.
    fn start_loop(&mut self, of: &Loop, held: Option<Rc<RefCell<Errors>>>) -> Result<()> {
        let inboxes: Vec<Inboxes> = of.bindings.iter().map(|_| Inboxes::default()).collect();
        for ((id, value), inboxes) in of.bindings.iter().zip(&inboxes) {
            let inboxes = Rc::clone(inboxes);
            let new_reader = Box::new(move || read_inbox(&inboxes));
            self.locals.push(Local { id: *id, width: value.width(), new_reader });
        }
        let varying = of.bindings.iter().map(|(id, _)| *id).collect();
        self.looping = Some(Looping { varying, ..Looping::default() });
        let mut bindings = Vec::new();
        for ((_, node), inboxes) in of.bindings.iter().zip(inboxes) {
            let (value, width) = (self.build(node)?, node.width());
            bindings.push(Binding { value, width, inboxes, log: Vec::new(), appended: 0 });
        }
        let looping = self.looping.take().unwrap_or_default();
        let monotone = of.bindings.iter().all(|(_, value)| looping.is_monotone(value));
        // A retraction would draw a new value, and never cancel its insertion.
        if !monotone && of.bindings.iter().any(|(_, value)| looping.is_volatile(value)) {
            return Err(Error::unsupported("a volatile function in a loop that replaces rows"));
        }
        let (run, limit) = (Rc::clone(&self.run), of.limit);
        let rounds = Rounds { run, bindings, looping, limit, monotone, round: 0, done: false };
        let rounds = Rc::new(RefCell::new(rounds));
        for (at, (id, value)) in of.bindings.iter().enumerate() {
            let (rounds, held) = (Rc::clone(&rounds), held.clone());
            let new_reader = Box::new(move || read_result(Rc::clone(&rounds), at, held.clone()));
            self.locals.push(Local { id: *id, width: value.width(), new_reader });
        }
        Ok(())
    }

    /// A loop in a loop starts afresh whenever the outer one changes what it reads.
    fn build_inner_loop(
        &mut self,
        of: &Arc<Loop>,
        outer_errors: Rc<RefCell<Errors>>,
    ) -> Result<Box<dyn Source>> {
        let reads = |id| of.body.reads(id) || of.bindings.iter().any(|(_, value)| value.reads(id));
        let mut ids: Vec<_> =
            self.locals.iter().map(|local| local.id).filter(|&id| reads(id)).collect();
        ids.sort_unstable();
        ids.dedup();
        let mut free = Vec::new();
        for id in ids {
            let local = self.local(id)?;
            let reader = (local.new_reader)();
            let varies = self.looping.as_ref().is_some_and(|looping| looping.varying.contains(&id));
            let reader = if varies { reader } else { super::first_round_only(reader) };
            free.push((id, reader, Batch::empty(local.width)));
        }
        let (of, run) = (Arc::clone(of), Rc::clone(&self.run));
        let mut last: Option<Outcome> = None;
        let mut answered = false;
        Ok(Box::new(move || {
            if std::mem::take(&mut answered) {
                return Ok(None);
            }
            let mut changed = last.is_none();
            for (_, reader, rows) in &mut free {
                let change = reader.drain(rows.width())?;
                if !change.is_empty() {
                    changed = true;
                    *rows =
                        consolidate(Batch::concat(rows.width(), [std::mem::take(rows), change]));
                }
            }
            if !changed {
                return Ok(None);
            }
            let new = Outcome::of(&of, &run, free.iter().map(|(id, _, rows)| (*id, rows.clone())))?;
            let mut change = new.count(1, &mut outer_errors.borrow_mut());
            if let Some(old) = last.replace(new) {
                change.append(old.count(-1, &mut outer_errors.borrow_mut()));
            }
            answered = true;
            Ok(Some(consolidate(change)))
        }))
    }
}

/// What an inner loop gave for one value of the names that it reads.
struct Outcome {
    rows: Batch,
    errors: Vec<(Error, Diff)>,
}

impl Outcome {
    fn of(of: &Loop, run: &Rc<Run>, free: impl Iterator<Item = (LocalId, Batch)>) -> Result<Self> {
        let constant = |(id, rows): (LocalId, Batch)| Local {
            id,
            width: rows.width(),
            new_reader: Box::new(move || {
                let mut rows = Some(rows.clone());
                Box::new(move || Ok(rows.take()))
            }),
        };
        let mut builder =
            Builder { run: Rc::clone(run), locals: free.map(constant).collect(), looping: None };
        let held = Rc::<RefCell<Errors>>::default();
        let rows = (builder.start_loop(of, Some(Rc::clone(&held))))
            .and_then(|()| builder.build(&of.body)?.drain(of.body.width()));
        run.cancel.check()?;
        let mut errors = held.borrow_mut().take_net();
        let rows = rows.unwrap_or_else(|error| {
            errors.push((error, 1));
            Batch::empty(of.body.width())
        });
        Ok(Self { rows, errors })
    }

    fn count(&self, sign: Diff, errors: &mut Errors) -> Batch {
        self.errors.iter().for_each(|(error, count)| errors.add(error.clone(), sign * count.abs()));
        if sign < 0 { self.rows.clone().negate() } else { self.rows.clone() }
    }
}

impl Rounds {
    fn step(&mut self, held: Option<&RefCell<Errors>>) -> Result<()> {
        self.run.cancel.check()?;
        interrupt::poll();
        let mut changed = false;
        for binding in &mut self.bindings {
            let mut change = binding.value.drain(binding.width)?;
            if !self.monotone || change.len() > ORDERED_ROUND_ROWS {
                change = consolidate(change);
            } else if self.round > LONG_LOOP_ROUNDS && change.len() > 1 {
                let summed = consolidate(change.clone());
                change = if summed.len() < change.len() { summed } else { change };
            }
            if change.diffs.iter().any(|diff| diff.abs() > errors::MAX_COPIES) {
                return Err(errors::too_many_copies());
            }
            if !change.is_empty() {
                changed = true;
                binding.record(change, self.monotone);
            }
        }
        self.round += 1;
        let mut errors = self.looping.errors.borrow_mut();
        if let Some(fatal) = errors.fatal.take() {
            return Err(fatal);
        }
        if changed && self.round >= self.limit.rounds() {
            match recursion::limit_error(self.limit) {
                // An endless inner loop gives no rows, on which the outer one would run it again.
                Some(error) if held.is_some() && matches!(self.limit, RecursionLimit::Guard(_)) => {
                    return Err(error);
                }
                error => error.into_iter().for_each(|error| errors.add(error, 1)),
            }
            self.done = true;
        } else if !changed {
            self.round = 0;
            self.done = true;
            for mut seeds in self.looping.seeds.iter().map(|seeds| seeds.borrow_mut()) {
                seeds.released = seeds.phases.pop_front();
                self.done &= seeds.released.is_none();
            }
        }
        if self.done && !self.monotone {
            self.bindings.iter_mut().for_each(Binding::compact);
        }
        match held {
            Some(held) if self.done => {
                let mut held = held.borrow_mut();
                errors.take_net().into_iter().for_each(|(error, count)| held.add(error, count));
                Ok(())
            }
            None if self.done || self.monotone => errors.check(),
            _ => Ok(()),
        }
    }
}

impl Binding {
    fn record(&mut self, change: Batch, monotone: bool) {
        self.inboxes.borrow_mut().iter_mut().for_each(|inbox| inbox.push_back(change.clone()));
        self.appended += change.len();
        self.log.push(change);
        if !monotone && self.appended > 2 * self.log[0].len() + ORDERED_ROUND_ROWS {
            self.compact();
        }
    }

    fn compact(&mut self) {
        self.log = vec![consolidate(Batch::concat(self.width, self.log.drain(..)))];
        self.appended = 0;
    }
}

fn read_inbox(inboxes: &Inboxes) -> Box<dyn Source> {
    let (inboxes, reader) = (Rc::clone(inboxes), inboxes.borrow().len());
    inboxes.borrow_mut().push(VecDeque::new());
    Box::new(move || Ok(inboxes.borrow_mut()[reader].pop_front()))
}

fn read_result(
    rounds: Rc<RefCell<Rounds>>,
    binding: usize,
    held: Option<Rc<RefCell<Errors>>>,
) -> Box<dyn Source> {
    let mut read = 0;
    Box::new(move || {
        let mut rounds = rounds.borrow_mut();
        while !(rounds.done || rounds.monotone && read < rounds.bindings[binding].log.len()) {
            rounds.step(held.as_deref())?;
        }
        let next = rounds.bindings[binding].log.get(read).cloned();
        read += usize::from(next.is_some());
        Ok(next)
    })
}

fn consolidate(rows: Batch) -> Batch {
    let order: Vec<usize> = (0..rows.width()).collect();
    rows.consolidate(&order)
}
