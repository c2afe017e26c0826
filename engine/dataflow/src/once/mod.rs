//! Runs a plan once, on the caller's thread, over snapshots.
//!
//! It drives the same kernels as a dataflow does, but pulls rows through them, so a `LIMIT` stops
//! the work and a query never queues behind the workers.

mod loops;
mod scan;
mod sort;

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;

use tidewell_data::{Batch, Env, Result, interrupt};
use tidewell_plan::physical::{self, Node, Operator};
use tidewell_plan::{LocalId, Passage};

use crate::errors::Errors;
use crate::kernel::{self, Input, Kernel, LEFT, RIGHT, Retractions, RowRange, SideState};
use crate::{Cancel, Time};

/// The result of a query, computed as it is read. Every count is positive.
pub struct Rows(Box<dyn Source>);

impl Rows {
    pub(crate) fn new(root: &Node, env: Env, inputs: Vec<Input>, cancel: Cancel) -> Result<Self> {
        Self::at(Time::default(), root, env, inputs, cancel)
    }

    /// For a view's plan, whose temporal filters are given `time`.
    pub(crate) fn at(
        time: Time,
        root: &Node,
        env: Env,
        inputs: Vec<Input>,
        cancel: Cancel,
    ) -> Result<Self> {
        let run = Rc::new(Run { time, env: Arc::new(env), inputs, cancel });
        let mut builder = Builder { run, locals: Vec::new(), looping: None };
        interrupt::catch(|| builder.build(root)).map(Self)
    }

    /// An error frees the query's state, and every later call repeats it.
    pub fn next_batch(&mut self) -> Result<Option<Batch>> {
        interrupt::catch(|| self.next_filled()).inspect_err(|error| {
            let error = error.clone();
            self.0 = Box::new(move || Err(error.clone()));
        })
    }

    fn next_filled(&mut self) -> Result<Option<Batch>> {
        interrupt::poll();
        while let Some(batch) = self.0.next()? {
            if batch.diffs.iter().any(|&count| count < 0) {
                return Err(tidewell_data::Error::internal("a result has a negative count"));
            }
            if !batch.is_empty() {
                return Ok(Some(batch));
            }
        }
        Ok(None)
    }
}

trait Source {
    /// `None` ends the rows. In a loop it ends one round's changes, and the next call starts on
    /// the next round's.
    fn next(&mut self) -> Result<Option<Batch>>;

    fn drain(&mut self, width: usize) -> Result<Batch> {
        let mut all = Batch::empty(width);
        while let Some(batch) = self.next()? {
            all.append(batch);
        }
        Ok(all)
    }
}

impl<F: FnMut() -> Result<Option<Batch>>> Source for F {
    fn next(&mut self) -> Result<Option<Batch>> {
        self()
    }
}

struct Run {
    time: Time,
    env: Arc<Env>,
    inputs: Vec<Input>,
    cancel: Cancel,
}

struct Builder {
    run: Rc<Run>,
    locals: Vec<Local>,
    /// The loop whose rounds the sources being built follow.
    looping: Option<loops::Looping>,
}

struct Local {
    id: LocalId,
    width: usize,
    new_reader: Box<dyn Fn() -> Box<dyn Source>>,
}

impl Builder {
    fn build(&mut self, node: &Node) -> Result<Box<dyn Source>> {
        if self.looping.as_ref().is_some_and(|looping| !looping.varies(node)) {
            let looping = self.looping.take();
            let invariant = self.build(node);
            self.looping = looping;
            return Ok(first_round_only(invariant?));
        }
        let env = Arc::clone(&self.run.env);
        let retractions =
            self.looping.as_ref().map_or(Retractions::Never, |_| Retractions::Possible);
        match &node.operator {
            Operator::Values(rows) => {
                let mut errors = Errors::default();
                let batch = kernel::evaluate_values(rows, &env, &mut errors);
                let mut result = Some(errors.check().map(|()| batch));
                Ok(Box::new(move || result.take().transpose()))
            }
            Operator::Scan(scan) => scan::source(scan, &self.run),
            Operator::Get(id) => Ok((self.local(*id)?.new_reader)()),
            Operator::Let { id, value, body } => {
                let tee =
                    Rc::new(RefCell::new(Tee { source: self.build(value)?, inboxes: Vec::new() }));
                if let Some(looping) = &mut self.looping {
                    looping.bind(*id, value);
                }
                let new_reader = Box::new(move || Tee::reader(&tee));
                self.locals.push(Local { id: *id, width: value.width(), new_reader });
                self.build(body)
            }
            Operator::Loop(of) => self.build_loop(of),
            Operator::Stagger(input, stagger) => self.build_stagger(input, *stagger),
            Operator::Union(inputs) => {
                let inputs: Result<Vec<_>> = inputs.iter().map(|input| self.build(input)).collect();
                Ok(union(inputs?))
            }
            Operator::Sort(input, plan) => {
                let range = RowRange::evaluate(&plan.range, &env)?;
                Ok(sort::source(self.build(input)?, input.width(), Arc::clone(plan), range))
            }
            Operator::Stage(input, plan) => {
                self.unary(input, kernel::Stage::new(Arc::clone(plan), env))
            }
            Operator::FlatMap(input, plan) => {
                self.unary(input, kernel::FlatMap::new(Arc::clone(plan), env))
            }
            Operator::Reduce(input, plan) => {
                let mut rows = self.build(input)?;
                if let Some(combine) = kernel::Combine::new(plan, input.width()) {
                    rows = self.drive(vec![(0, rows)], Box::new(combine));
                }
                Ok(self.drive(vec![(0, rows)], Box::new(kernel::Reduce::new(plan, retractions))))
            }
            Operator::TopK(input, plan) => {
                let range = RowRange::evaluate(&plan.range, &env)?;
                self.unary(input, kernel::TopK::new(Arc::clone(plan), range, Retractions::Possible))
            }
            Operator::Window(input, plan) => {
                self.unary(input, kernel::Window::new(kernel::Frames::new(plan, &env)?))
            }
            Operator::Threshold(sides, plan) => {
                let inputs =
                    vec![(RIGHT, self.build(&sides[RIGHT])?), (LEFT, self.build(&sides[LEFT])?)];
                Ok(self.drive(inputs, Box::new(kernel::Threshold::new(*plan))))
            }
            Operator::Timed(input, plan) => {
                let (filter, time) = (kernel::Timed::new(plan, &env), self.run.time);
                self.unary(input, kernel::Stopped { filter, time, ready: None })
            }
            Operator::Fixpoint(sides, plan) => {
                let inputs =
                    vec![(RIGHT, self.build(&sides[RIGHT])?), (LEFT, self.build(&sides[LEFT])?)];
                Ok(self.drive(inputs, kernel::fixpoint(plan, plan.method(true), &env)))
            }
            Operator::Join(sides, plan) => self.join(sides, plan),
        }
    }

    fn local(&self, id: LocalId) -> Result<&Local> {
        let found = self.locals.iter().rfind(|local| local.id == id);
        found.ok_or_else(|| tidewell_data::Error::internal("a plan reads an unbound name"))
    }

    fn unary(&mut self, input: &Node, kernel: impl Kernel + 'static) -> Result<Box<dyn Source>> {
        let input = self.build(input)?;
        Ok(self.drive(vec![(0, input)], Box::new(kernel)))
    }

    fn join(&mut self, sides: &[Node; 2], plan: &Arc<physical::Join>) -> Result<Box<dyn Source>> {
        if plan.passage.is_some_and(|passage| passage != Passage::Always) {
            return Ok(union(Vec::new()));
        }
        let mut inputs = Vec::new();
        if plan.shared[RIGHT].is_none() {
            inputs.push((RIGHT, self.build(&sides[RIGHT])?));
        }
        inputs.push((LEFT, self.build(&sides[LEFT])?));
        let right_varies =
            self.looping.as_ref().is_some_and(|looping| looping.varies(&sides[RIGHT]));
        let left = if right_varies { SideState::private(plan, LEFT) } else { SideState::Forgotten };
        let right = SideState::planned(plan, RIGHT, &self.run.env);
        Ok(self.drive(inputs, Box::new(kernel::Join::new(Arc::clone(plan), [left, right]))))
    }

    fn drive(
        &self,
        inputs: Vec<(usize, Box<dyn Source>)>,
        kernel: Box<dyn Kernel>,
    ) -> Box<dyn Source> {
        let held = self.looping.as_ref().map(|looping| Rc::clone(&looping.errors));
        Box::new(Driver { run: Rc::clone(&self.run), kernel, inputs, step: None, held })
    }
}

/// Feeds a kernel from its inputs.
struct Driver {
    run: Rc<Run>,
    kernel: Box<dyn Kernel>,
    /// With their ports, in the order in which the kernel takes them.
    inputs: Vec<(usize, Box<dyn Source>)>,
    /// The input being read, or one past the last once closed. `None` between rounds.
    step: Option<usize>,
    /// In a loop, a later round may retract an error. Elsewhere it fails the query at once.
    held: Option<Rc<RefCell<Errors>>>,
}

impl Driver {
    fn call<T>(&mut self, call: impl FnOnce(&mut dyn Kernel, &mut Errors) -> T) -> Result<T> {
        self.run.cancel.check()?;
        interrupt::poll();
        if let Some(held) = &self.held {
            return Ok(call(&mut *self.kernel, &mut held.borrow_mut()));
        }
        let mut errors = Errors::default();
        let result = call(&mut *self.kernel, &mut errors);
        errors.check().map(|()| result)
    }
}

impl Source for Driver {
    fn next(&mut self) -> Result<Option<Batch>> {
        loop {
            let Some(step) = self.step else {
                self.kernel.open(&self.run.inputs);
                self.step = Some(0);
                continue;
            };
            match self.call(|kernel, errors| kernel.pull(errors))? {
                Some(batch) if batch.is_empty() => continue,
                Some(batch) => return Ok(Some(batch)),
                None => {}
            }
            let Some((port, input)) = self.inputs.get_mut(step) else {
                self.step = None;
                return Ok(None);
            };
            let port = *port;
            match input.next()? {
                Some(batch) if batch.is_empty() => {}
                Some(batch) => self.call(|kernel, errors| kernel.push(port, batch, errors))?,
                None => {
                    self.step = Some(step + 1);
                    if step + 1 == self.inputs.len() {
                        self.kernel.close();
                    }
                }
            }
        }
    }
}

/// One source for several readers, each of which gets every batch and every end of a round.
struct Tee {
    source: Box<dyn Source>,
    inboxes: Vec<VecDeque<Option<Batch>>>,
}

impl Tee {
    fn reader(tee: &Rc<RefCell<Self>>) -> Box<dyn Source> {
        let tee = Rc::clone(tee);
        let reader = tee.borrow().inboxes.len();
        tee.borrow_mut().inboxes.push(VecDeque::new());
        Box::new(move || {
            let tee = &mut *tee.borrow_mut();
            if tee.inboxes[reader].is_empty() {
                let next = tee.source.next()?;
                tee.inboxes.iter_mut().for_each(|inbox| inbox.push_back(next.clone()));
            }
            Ok(tee.inboxes[reader].pop_front().flatten())
        })
    }
}

fn union(mut inputs: Vec<Box<dyn Source>>) -> Box<dyn Source> {
    let mut at = 0;
    Box::new(move || {
        while let Some(input) = inputs.get_mut(at) {
            match input.next()? {
                Some(batch) => return Ok(Some(batch)),
                None => at += 1,
            }
        }
        at = 0;
        Ok(None)
    })
}

/// Frees the source at its end, and has nothing for later rounds.
fn first_round_only(source: Box<dyn Source>) -> Box<dyn Source> {
    let mut source = Some(source);
    Box::new(move || {
        let next = source.as_mut().map_or(Ok(None), |source| source.next())?;
        if next.is_none() {
            source = None;
        }
        Ok(next)
    })
}
