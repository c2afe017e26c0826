//! Runs a view's dataflow on changes that no table keeps, so that it can be measured alone.

use std::sync::Arc;

use tidewell_data::{Batch, Error, Result};
use tidewell_plan::ArrangementId;
use tidewell_plan::physical::Operator;

use super::{Engine, Uniqueness, ViewSpec};
use crate::Cancel;
use crate::arrangement::{Snapshot, Version};
use crate::kernel::Input;

/// The calling thread wakes this seldom, so that it leaves the cores to the workers.
const CUES_AT_ONCE: usize = 16;

/// An engine of its own, with one view.
pub struct Rehearsal {
    engine: Engine,
    view: ArrangementId,
    spec: ViewSpec,
}

/// The rows of one commit, as a table would hand them to its views.
#[derive(Clone)]
pub struct Cue(Vec<(ArrangementId, Input)>);

impl Engine {
    /// Starts the view of this name again, over empty tables. It must read tables alone, and hold
    /// all its state itself.
    pub fn rehearse(&self, name: &str, workers: usize) -> Result<Rehearsal> {
        let state = self.0.state.lock();
        let mut views = state.entries.values().filter_map(|entry| entry.view());
        let view = views.find(|view| view.spec.name == name);
        let spec = ViewSpec::clone(&view.ok_or_else(super::state::dropped)?.spec);
        drop(state);
        let seeks = |it: &Operator| matches!(it, Operator::Join(_, join) if join.shared.iter().any(Option::is_some));
        if spec.plan.root.any(&seeks) || spec.plan.inputs.iter().any(|input| input.is_view) {
            return Err(Error::unsupported("a rehearsal of a view that seeks, or reads a view"));
        }
        let engine = Self::start(workers, self.0.clock.clone(), || {})?;
        for input in &spec.plan.inputs {
            engine.create_table(input.id, Arc::clone(&input.layout), Uniqueness::Repeats);
            engine.set_growth(input.id, self.growth(input.id));
            engine.skip_ids(input.id, 0);
        }
        let view = engine.new_id();
        engine.create_view(view, spec.clone())?;
        engine.wait_ready(view, &Cancel::default())?;
        Ok(Rehearsal { engine, view, spec })
    }
}

impl Rehearsal {
    pub const IN_FLIGHT: usize = super::view::WINDOW;

    /// Each change names a table, and has its stored columns: the row id, if it has no key, and then
    /// its own. A table that the view does not read is left out.
    pub fn cue<'a>(&self, changes: impl IntoIterator<Item = (&'a str, Batch)>) -> Result<Cue> {
        let mut inputs = Vec::new();
        for (table, rows) in changes {
            let Some(input) = self.spec.plan.inputs.iter().find(|it| it.name == table) else {
                continue;
            };
            let change = Snapshot::arrange(&input.layout, self.engine.0.workers, rows)?;
            let empty = Arc::new(Version::empty(Arc::clone(&input.layout), change.shards));
            let change = Some(Arc::new(Version::of(change)));
            inputs.push((input.id, Input { change, ..Input::unchanged(empty) }));
        }
        Ok(Cue(inputs))
    }

    /// Gives the view each cue at a time of its own, and waits for the last. Each time is held, so
    /// each is computed and published, with at most [`Self::IN_FLIGHT`] under way.
    pub fn play(&self, cues: &[Cue]) -> Result<()> {
        let (cancel, mut earlier) = (Cancel::default(), Vec::new());
        for cues in cues.chunks(CUES_AT_ONCE) {
            let mut state = self.engine.0.state.lock();
            let begin = |Cue(inputs): &Cue| {
                let time = state.tick();
                state.begin_steps(time, [self.view].into(), inputs);
                state.hold(self.view)
            };
            let holds = cues.iter().map(begin).collect::<Result<Vec<_>>>()?;
            drop(state);
            std::mem::replace(&mut earlier, holds).pop().map(|it| it.wait(&cancel)).transpose()?;
        }
        self.engine.wait_ready(self.view, &cancel)
    }

    /// The view's rows, or its error.
    pub fn rows(&self) -> Result<Batch> {
        let hold = self.engine.0.state.lock().hold(self.view)?;
        let version = hold.wait(&Cancel::default())?;
        version.error(&self.spec.name).map_or(Ok(()), Err)?;
        Ok(version.rows.collect(self.spec.layout.width()))
    }
}
