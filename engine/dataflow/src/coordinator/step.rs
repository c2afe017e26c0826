//! One time of a view, from its commit until it is published.

use std::sync::Arc;

use tidewell_data::{BATCH_ROWS, Error};

use super::{Grain, Time};
use crate::arrangement::Version;
use crate::kernel::Input;

/// A writer waits when a view is this many commits behind, or this many changed rows.
pub(super) const MOST_COMMITS: usize = 256;
pub(super) const MOST_ROWS: usize = 1 << 18;

pub(super) struct Step {
    pub(super) time: Time,
    pub(super) inputs: Vec<Option<Input>>,
    pub(super) outcome: Outcome,
    /// Its own, and the earlier ones that it has absorbed.
    pub(super) commits: usize,
    /// The time of the first of them.
    pub(super) oldest: Time,
    pub(super) grain: Grain,
    /// What temporal filters have done to its inputs since the step before it, each with its position.
    pub(super) between: Vec<(Time, usize, Input)>,
}

pub(super) enum Outcome {
    Unchanged,
    /// What the workers have reported so far.
    Computing(Version),
    /// It needed no dataflow.
    Known(Version),
    Failed(Error),
}

impl Step {
    pub(super) fn new(time: Time, inputs: Vec<Option<Input>>) -> Self {
        let (outcome, grain, between) = (Outcome::Unchanged, Grain::Exact, Vec::new());
        Self { time, inputs, outcome, commits: 1, oldest: time, grain, between }
    }

    /// A step just before this one, which no commit has caused and in which no input changes.
    pub(super) fn preceded_at(&self, time: Time) -> Self {
        let inputs = self.inputs.iter().map(|input| input.as_ref().map(Input::earlier)).collect();
        Self { commits: 0, grain: self.grain, ..Self::new(time, inputs) }
    }

    /// Makes a step for each time in `between`, the latest first. It has all its inputs.
    pub(super) fn take_between(&mut self) -> Vec<Self> {
        let (mut between, mut steps) = (std::mem::take(&mut self.between), Vec::<Self>::new());
        between.sort_by_key(|(time, ..)| std::cmp::Reverse(*time));
        for changes in between.chunk_by(|a, b| a.0 == b.0) {
            let mut step = steps.last().unwrap_or(self).preceded_at(changes[0].0);
            changes.iter().for_each(|(_, at, input)| step.inputs[*at] = Some(input.clone()));
            steps.push(step);
        }
        steps
    }

    pub(super) fn changed_rows(&self) -> usize {
        let changes = self.inputs.iter().flatten().filter_map(|input| input.change.as_ref());
        changes.map(|change| change.rows.entries()).sum()
    }

    pub(super) fn has_all_inputs(&self) -> bool {
        self.inputs.iter().all(Option::is_some)
    }

    /// Neither may have been sent. Beyond a batch of rows, a step's fixed cost no longer matters.
    pub(super) fn can_absorb(&self, earlier: &Self) -> bool {
        let width = |version: &Version| version.rows.layout.width();
        let follows = |pair: (&Option<Input>, &Option<Input>)| match pair {
            (Some(first), Some(next)) => width(&first.before) == width(&next.after),
            _ => false,
        };
        let has_failed = |step: &Self| matches!(step.outcome, Outcome::Failed(_));
        !(has_failed(self) || has_failed(earlier))
            && self.commits + earlier.commits <= MOST_COMMITS
            && self.changed_rows() + earlier.changed_rows() <= BATCH_ROWS
            && earlier.inputs.iter().zip(&self.inputs).all(follows)
    }

    /// Takes on the changes of the step before it, whose time is then never published.
    pub(super) fn absorb(&mut self, earlier: Self) {
        (self.commits, self.oldest) = (self.commits + earlier.commits, earlier.oldest);
        for (input, first) in
            self.inputs.iter_mut().flatten().zip(earlier.inputs.into_iter().flatten())
        {
            input.before = first.before;
            let Some(mut sum) = first.change else { continue };
            if let Some(next) = &input.change {
                Arc::make_mut(&mut sum).add(next);
            }
            input.change = Some(sum);
        }
    }
}
