//! What the engine can tell of a view without waiting for it.

use std::sync::Arc;
use std::time::Duration;

use tidewell_data::SqlState;
use tidewell_plan::ArrangementId;
use tidewell_plan::explain::{Description, Render, Running};

use super::{Engine, Tier};

pub struct ViewStatus {
    pub health: Health,
    /// The age of the oldest commit that it does not show yet.
    pub lag: Duration,
}

pub struct SubscriberStatus {
    pub of: ArrangementId,
    pub is_eager: bool,
    /// The commits and deltas that it has yet to take.
    pub waiting_changes: usize,
    pub waiting_bytes: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Health {
    /// It has published nothing yet.
    Building,
    Ready,
    /// A read of what it last published would fail.
    Failing,
    /// It, or a view that it reads, has run out of memory, and waits to be refreshed.
    Failed,
}

impl Engine {
    pub fn view_status(&self, id: ArrangementId) -> Option<ViewStatus> {
        let state = self.0.state.lock();
        let entry = state.entry(id).ok()?;
        let view = entry.view()?;
        let health = match entry.version.error(&view.spec.name) {
            _ if view.is_building() => Health::Building,
            Some(error) if error.state == SqlState::OUT_OF_MEMORY => Health::Failed,
            Some(_) => Health::Failing,
            None => Health::Ready,
        };
        let age = view.oldest_unshown_commit().map(|it| self.0.clock.now().0.saturating_sub(it.0));
        Some(ViewStatus { health, lag: Duration::from_micros(age.unwrap_or(0)) })
    }

    pub fn subscribers(&self) -> Vec<SubscriberStatus> {
        let state = self.0.state.lock();
        let inboxes = state.entries.iter().flat_map(|(&id, entry)| {
            entry.subscribers.iter().filter_map(move |inbox| Some(inbox.upgrade()?.status(id)))
        });
        inboxes.collect()
    }

    /// The rows that an arrangement last published, and about how many bytes they take.
    pub fn size(&self, id: ArrangementId) -> (usize, usize) {
        let version = self.0.state.lock().entry(id).map(|entry| Arc::clone(&entry.version));
        version.map_or((0, 0), |it| (it.rows.count().max(0) as usize, it.rows.bytes()))
    }

    /// Describes the plan that a view runs now.
    pub fn describe_view(&self, id: ArrangementId, render: Render<'_>) -> Option<Description> {
        let (plan, tier) = {
            let state = self.0.state.lock();
            let view = state.entry(id).ok()?.view()?;
            (Arc::clone(&view.spec.plan), view.tier)
        };
        let running = match self.fallback_cause(id).filter(|_| tier != Tier::Lattice) {
            Some(cause) => Running::FallenBack { root: tier.root(&plan), cause },
            None => Running::Maintained,
        };
        Some(plan.describe(running, render))
    }
}
