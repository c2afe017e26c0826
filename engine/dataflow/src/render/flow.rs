//! The output of a node on the lattice path, which is read as deltas, or sealed, or both.

use std::rc::Rc;
use std::sync::Arc;

use tidewell_lattice::operator::Seal;
use tidewell_plan::{Growth, physical};
use timely::dataflow::channels::pact::Pipeline;
use timely::dataflow::operators::generic::builder_rc::OperatorBuilder;
use timely::progress::operate::FrontierInterest;

use super::machine::{Outputs, Readers};
use super::tail::OpenEnd;
use super::{Collection, Context, Updates, operator};
use crate::errors::Errors;
use crate::kernel::{self, Retractions};
use crate::lattice::insertions;
use crate::recursion::{self, Level};

#[derive(Clone)]
pub(super) struct Flow<'scope> {
    rows: Collection<'scope>,
    pub(super) kind: Kind<'scope>,
    /// The loop that `rows` are still in, though their readers are not.
    pub(super) leaves: Option<Level>,
}

#[derive(Clone)]
pub(super) enum Kind<'scope> {
    /// The rows are deltas. They can be sealed only if they make a bag.
    Plain,
    /// The rows are ordinary changes, whose insertions are the deltas.
    Changes,
    /// The rows are the deltas of a machine, which makes the sealed changes too.
    Kept { sealed: Box<Collection<'scope>>, readers: Rc<Readers> },
}

impl<'scope> Flow<'scope> {
    pub(super) fn plain(rows: Collection<'scope>) -> Self {
        Self { rows, kind: Kind::Plain, leaves: None }
    }

    pub(super) fn of_changes(rows: Collection<'scope>, growth: &Growth) -> Self {
        match growth {
            Growth::Appends => Self::plain(rows.appending()),
            _ => Self { rows, kind: Kind::Changes, leaves: None },
        }
    }

    pub(super) fn kept(Outputs { deltas, sealed, readers }: Outputs<'scope>) -> Self {
        Self { rows: deltas, kind: Kind::Kept { sealed: Box::new(sealed), readers }, leaves: None }
    }

    pub(super) fn project(mut self, columns: &[usize]) -> Self {
        if let Kind::Kept { sealed, .. } = &mut self.kind {
            sealed.project(columns);
        }
        self.rows.project(columns);
        self
    }

    pub(super) fn deltas(&self, context: &Rc<Context>) -> Collection<'scope> {
        match &self.kind {
            Kind::Plain => {}
            Kind::Changes => {
                let (rows, width) = (self.rows.clone(), self.rows.columns.len());
                let added = operator::map(rows, Box::new(|it, _| insertions(it)), width, context);
                return added.appending();
            }
            Kind::Kept { readers, .. } => readers.deltas.set(true),
        }
        self.outside()
    }

    /// Ordinary updates.
    pub(super) fn sealed(&self) -> Collection<'scope> {
        match &self.kind {
            Kind::Plain if self.rows.retractions == Retractions::Possible => seal(self.outside()),
            Kind::Plain | Kind::Changes => self.outside(),
            Kind::Kept { sealed, readers } => {
                readers.sealed.set(true);
                (**sealed).clone()
            }
        }
    }

    /// Gives a machine's deltas to eager subscribers, through `tail`. A row that fails there is left
    /// out: its value may not be final, and if it is, the sealed output fails too.
    pub(super) fn tap(&self, tail: &[Arc<physical::Stage>], context: &Rc<Context>) {
        if let Kind::Kept { readers, .. } = &self.kind {
            readers.tap.set(true);
        }
        let stage = |plan| kernel::Stage::new(Arc::clone(plan), Arc::clone(&context.env));
        let tail: Vec<_> = tail.iter().map(stage).collect();
        let Collection { stream, columns, .. } = self.rows.clone();
        let mut builder = OperatorBuilder::new("Tap".to_owned(), stream.scope());
        let (mut input, context) = (builder.new_input(stream, Pipeline), Rc::clone(context));
        builder.set_notify_for(0, FrontierInterest::Never);
        builder.build(move |_| {
            move |_| {
                input.for_each(|_, updates| {
                    for (time, rows) in updates.drain().filter(|_| context.has_listeners()) {
                        let apply =
                            |rows, stage: &kernel::Stage| stage.apply(rows, &mut Errors::default());
                        context.tap(time.time(), tail.iter().fold(rows.project(&columns), apply));
                    }
                });
            }
        });
    }

    fn outside(&self) -> Collection<'scope> {
        self.leaves.into_iter().fold(self.rows.clone(), recursion::leave)
    }
}

/// Its consumers wait for each time to close, so it need not.
fn seal(bag: Collection<'_>) -> Collection<'_> {
    let mut builder = OperatorBuilder::new("Seal".to_owned(), bag.stream.scope());
    let mut input = builder.new_input(bag.stream, Pipeline);
    let (mut output, stream) = builder.new_output();
    builder.set_notify_for(0, FrontierInterest::Never);
    builder.build(move |_| {
        move |_| {
            let mut output = output.activate();
            input.for_each(|capability, updates| {
                for (time, rows) in updates.drain_deltas().flat_map(|it| Seal::changes(it.1)) {
                    output.give(&capability, &mut Updates::one(time.into(), rows));
                }
            });
        }
    });
    Collection { stream, end: OpenEnd::default(), ..bag }
}
