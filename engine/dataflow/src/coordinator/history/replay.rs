//! Views that start in the past, and are led through their inputs' histories to the present.
//!
//! Such a view has a step for each past commit, and later commits queue behind those as usual. A
//! thread supplies the past steps' inputs a few at a time, since each is a version that must be made.

use std::collections::BTreeSet;
use std::sync::Arc;

use tidewell_data::{Error, Result};
use tidewell_plan::ArrangementId;

use super::{Bookmark, Past};
use crate::Cancel;
use crate::arrangement::Version;
use crate::coordinator::{Engine, Tier, Time, ViewSpec};
use crate::kernel::Input;

/// How many steps are supplied between two waits for the view.
const WINDOW: usize = 256;

impl Engine {
    /// Like [`Self::create_view`], but the view has a past that goes back to `start`, for as long
    /// as the bookmark lives. Its inputs must hold that time.
    pub fn create_view_as_of(
        &self,
        id: ArrangementId,
        spec: ViewSpec,
        start: Time,
        cancel: &Cancel,
    ) -> Result<Bookmark> {
        let (ids, held) = (spec.check(start)?, Bookmark::new(start));
        let standstill = self.standstill(&ids)?;
        for input in &spec.plan.inputs {
            self.0.state.lock().place(&held, input.id, &input.relation)?;
        }
        drop(standstill);
        self.reach(start, cancel)?;

        let _standstill = self.standstill(&[])?;
        let mut state = self.0.state.lock();
        let has_shrunk = |&id: &ArrangementId| {
            let entry = state.entries.get(&state.table_of(id));
            entry.is_some_and(|it| it.growth.is_monotone() && it.history.shrunk > start)
        };
        let has_shrunk = ids.iter().any(has_shrunk);
        let end = state.clock;
        state.begin_steps(end, BTreeSet::new(), &[]);
        state.add_view(id, Arc::new(spec), self.0.workers, start)?;
        if has_shrunk {
            state.set_tier(id, Tier::Kernels);
        }
        let bookmark = Bookmark::new(start);
        state.place(&bookmark, id, "")?;
        state.view_mut(id).into_iter().for_each(|view| view.defer(&BTreeSet::from([start, end])));
        drop(state);
        let engine = self.clone();
        let run = move || {
            // A view that is dropped meanwhile needs no more.
            if let Err(error) = engine.replay(id, &ids, held, end) {
                tracing::debug!("a replay has ended early: {error}");
            }
        };
        if let Err(error) = std::thread::Builder::new().name("replay".to_owned()).spawn(run) {
            self.0.state.lock().remove(id);
            return Err(Error::internal(format!("could not start a thread: {error}")));
        }
        Ok(bookmark)
    }

    fn replay(
        &self,
        view: ArrangementId,
        inputs: &[ArrangementId],
        held: Bookmark,
        end: Time,
    ) -> Result<()> {
        let never = Cancel::default();
        let pasts = inputs.iter().map(|&input| self.past(input, &held, &never));
        let mut pasts = pasts.collect::<Result<Vec<_>>>()?;
        let changes = pasts.iter().flat_map(|past| &past.changes).map(|(time, _)| *time);
        let times: BTreeSet<_> =
            changes.filter(|&time| time < end).chain([held.time(), end]).collect();
        drop(held);
        self.0.state.lock().view_mut(view).into_iter().for_each(|view| view.defer(&times));
        let mut awaited = None;
        for window in times.into_iter().collect::<Vec<_>>().chunks(WINDOW) {
            let step = |&time| (time, pasts.iter_mut().map(|past| past.step(time)).collect());
            let steps: Vec<(Time, Vec<Input>)> = window.iter().map(step).collect();
            let mut state = self.0.state.lock();
            let Some(fed) = state.view_mut(view) else { return Ok(()) };
            for (time, inputs) in steps {
                inputs.into_iter().enumerate().for_each(|(at, input)| fed.supply(time, at, input));
            }
            let first = fed.first_unpublished();
            let earlier = std::mem::replace(&mut awaited, window.last().copied());
            let earlier = earlier.filter(|&time| first.is_some_and(|first| first <= time));
            let hold = earlier.and_then(|time| Some(state.entries.get_mut(&view)?.hold_at(time)));
            state.advance(BTreeSet::from([view]));
            drop(state);
            hold.map(|hold| hold.wait(&never)).transpose()?;
        }
        Ok(())
    }
}

impl Past {
    /// Moves on to `time`, which is not after the next change.
    fn step(&mut self, time: Time) -> Input {
        let before = Arc::clone(&self.start);
        let change = self.changes.pop_front_if(|(at, _)| *at == time).and_then(|(_, it)| it);
        if let Some(change) = &change {
            let mut after = Version::plus(&before, change);
            after.compact_all();
            self.start = Arc::new(after);
        }
        Input { before, change, after: Arc::clone(&self.start) }
    }
}
