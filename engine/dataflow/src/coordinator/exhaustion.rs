//! What becomes of a view that runs out of memory.
//!
//! Retracting its rows would take as much memory again, in it and in every view that reads it. So
//! all of them drop their dataflows and their rows at once, and show the error until a refresh.

use std::collections::BTreeSet;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use tidewell_data::{Error, Result, interrupt};
use tidewell_plan::ArrangementId;

use super::state::{Entry, Kind, State};
use super::view::in_error;
use super::{DataflowId, Engine, Shared};
use crate::Cancel;
use crate::arrangement::Version;

/// How often a deferred view looks for its turn, and how long it waits for statements to end.
const RETRY_POLL: Duration = Duration::from_millis(100);
const RETRY_PATIENCE: Duration = Duration::from_secs(30);

/// Whether a view has the memory that it needs.
#[derive(Clone, PartialEq, Eq)]
pub(super) enum Supply {
    Ample,
    /// It ran out while it was being built and others were growing too. It waits for them.
    Deferred,
    /// It has had its second try, or is having it.
    Retrying,
    /// `origin` ran out: the view itself, or one that it reads.
    Exhausted {
        origin: ArrangementId,
        error: Error,
    },
}

impl Engine {
    /// Builds again a view that has failed, and its readers. Any other view is up to date already.
    pub fn refresh(&self, id: ArrangementId, cancel: &Cancel) -> Result<()> {
        let inputs = self.0.state.lock().view_mut(id).map(|view| view.inputs().collect::<Vec<_>>());
        let standstill = self.standstill(&inputs.unwrap_or_default())?;
        let before = self.0.state.lock().revive(id);
        drop(standstill);
        self.wait_ready(id, cancel).inspect_err(|_| {
            if let Some(error) = before {
                let freed = self.0.state.lock().halt(id, error);
                drop(freed);
            }
        })
    }
}

/// `is_contended` if other work was growing too, and so may be the one that is too large.
pub(super) fn exhaust(
    shared: &Arc<Shared>,
    dataflow: DataflowId,
    error: Error,
    is_contended: bool,
) {
    let mut state = shared.state.lock();
    let id = state.view_of(dataflow);
    let Some(view) = state.fed_by(dataflow) else { return };
    if is_contended && view.is_building() && view.supply == Supply::Ample {
        let shared = Arc::downgrade(shared);
        if std::thread::Builder::new().spawn(move || retry_when_calm(&shared, id)).is_ok() {
            view.supply = Supply::Deferred;
            return state.stop_view(id);
        }
    }
    let hint = "Drop the view. Or free some memory or raise --memory-limit, and then use \
                REFRESH MATERIALIZED VIEW.";
    let freed = state.halt(id, error.with_hint(hint));
    drop(state);
    drop(freed);
}

/// Deferred views take their second tries one at a time.
fn retry_when_calm(shared: &Weak<Shared>, id: ArrangementId) -> Option<()> {
    let start = Instant::now();
    loop {
        std::thread::sleep(RETRY_POLL);
        let shared = shared.upgrade()?;
        let mut state = shared.state.lock();
        state.view_mut(id).filter(|view| view.supply == Supply::Deferred)?;
        let mut views = state.entries.values().filter_map(Entry::view);
        let is_busy = views.any(|view| view.dataflow.is_some() && view.is_building())
            || interrupt::is_contended(None);
        if !is_busy || start.elapsed() > RETRY_PATIENCE {
            state.view_mut(id)?.supply = Supply::Retrying;
            state.advance(BTreeSet::from([id]));
            return Some(());
        }
    }
}

impl State {
    fn stop_view(&mut self, id: ArrangementId) {
        if let Some(Entry { kind: Kind::View(view), .. }) = self.entries.get_mut(&id) {
            view.stop(&self.instance);
        }
    }

    /// Those of `views` that were halted with `culprit` get new dataflows at their next step.
    pub(super) fn resupply(&mut self, views: &BTreeSet<ArrangementId>, culprit: ArrangementId) {
        for &id in views {
            if let Some(view) = self.view_mut(id)
                && matches!(view.supply, Supply::Exhausted { origin, .. } if origin == culprit)
            {
                (view.supply, view.failed, view.has_published) = (Supply::Ample, false, false);
            }
        }
    }

    /// Returns what can be freed, so that the caller can do that outside the lock.
    fn halt(&mut self, origin: ArrangementId, error: Error) -> Vec<Arc<Version>> {
        let Some(name) = self.entries.get(&origin).map(|entry| entry.name().to_owned()) else {
            return Vec::new();
        };
        let (views, mut freed) = (self.downstream(origin), Vec::new());
        for id in &views {
            if let Some(Entry { kind: Kind::View(view), version, history, subscribers, .. }) =
                self.entries.get_mut(id)
                && !matches!(view.supply, Supply::Exhausted { .. })
            {
                view.stop(&self.instance);
                view.supply = Supply::Exhausted { origin, error: error.clone() };
                let failed = in_error(&view.spec, version.rows.shards, error.clone(), &name);
                for inbox in subscribers.drain(..).filter_map(|inbox| inbox.upgrade()) {
                    failed.error(&view.spec.name).into_iter().for_each(|error| inbox.end(error));
                }
                history.forget(self.clock);
                freed.push(std::mem::replace(version, Arc::new(failed)));
            }
        }
        self.advance(views);
        freed
    }

    /// Returns the error that the view had, if it had run out of memory itself.
    fn revive(&mut self, id: ArrangementId) -> Option<Error> {
        let view = self.view_mut(id)?;
        let error = match view.supply.clone() {
            Supply::Exhausted { origin, error } if origin == id => Some(error),
            _ if view.failed => None,
            _ => return None,
        };
        view.failed = false;
        let views = self.downstream(id);
        self.resupply(&views, id);
        let time = self.tick();
        self.begin_steps(time, views, &[]);
        error
    }
}
