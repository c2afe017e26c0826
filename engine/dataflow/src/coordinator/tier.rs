//! What a view's plan assumes, and how the view goes on when an assumption ends.
//!
//! A lattice plan assumes that some inputs only grow, and a fixed-point kernel that its step is
//! monotone for the data. When either ends, a new dataflow that assumes less takes over at the first
//! unpublished step, so readers never see a wrong row.

use std::collections::BTreeSet;

use tidewell_plan::physical::{Node, Operator, Plan};
use tidewell_plan::{ArrangementId, Growth};

use super::state::{Entry, Kind, State};
use super::{DataflowId, Engine};

/// How much of its plan a dataflow relies on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tier {
    Lattice,
    /// Every node is off the lattice path, and any input may lose rows.
    Kernels,
    /// The same, with differential's loops in place of the kernels, for this cause.
    Plain(&'static str),
}

impl Tier {
    pub(crate) fn root(self, plan: &Plan) -> &Node {
        let plain = plan.plain.as_ref().filter(|_| matches!(self, Self::Plain(_)));
        plain.or(plan.unmerged.as_ref().filter(|_| self != Self::Lattice)).unwrap_or(&plan.root)
    }

    /// Whether the plan is coordination-free at this tier.
    pub(crate) fn is_free(self, plan: &Plan) -> bool {
        self == Self::Lattice && plan.root.growth.is_monotone()
    }
}

impl Engine {
    /// How a table, index or view is known to change.
    pub fn growth(&self, id: ArrangementId) -> Growth {
        self.0.state.lock().growth(id)
    }

    /// Declares how a table changes from now on. A commit that breaks this ends it.
    pub fn set_growth(&self, table: ArrangementId, growth: Growth) {
        let mut state = self.0.state.lock();
        if state.growth(table) != growth {
            let restarted = state.end_growth(table);
            state.entries.entry(table).and_modify(|entry| entry.growth = growth);
            state.advance(restarted);
        }
    }

    /// Why a view has left the plan that it was made with, if it has.
    pub(crate) fn fallback_cause(&self, view: ArrangementId) -> Option<&'static str> {
        match self.0.state.lock().view_mut(view)?.tier {
            Tier::Lattice => None,
            Tier::Kernels => Some("an assumption of its plan has ended"),
            Tier::Plain(cause) => Some(cause),
        }
    }
}

impl State {
    pub(super) fn growth(&self, id: ArrangementId) -> Growth {
        match self.entries.get(&id) {
            Some(Entry { kind: Kind::Index { table, .. }, .. }) => self.growth(*table),
            entry => entry.map(|entry| entry.growth.clone()).unwrap_or_default(),
        }
    }

    /// Whether every input still grows, if the plan takes it to.
    pub(super) fn bears_out(&self, plan: &Plan, node: &Node) -> bool {
        match &node.operator {
            Operator::Scan(scan) if node.growth.is_monotone() => {
                let growth = self.growth(plan.inputs[scan.input].id);
                growth.is_monotone()
                    && (growth == Growth::Appends) == (node.growth == Growth::Appends)
            }
            _ => node.children().into_iter().all(|child| self.bears_out(plan, child)),
        }
    }

    /// Stops the views that relied on its growth. Returns them: the caller must advance them.
    pub(super) fn end_growth(&mut self, id: ArrangementId) -> BTreeSet<ArrangementId> {
        let mut stopped = BTreeSet::new();
        let Some(entry) = self.entries.get_mut(&id) else { return stopped };
        if !std::mem::take(&mut entry.growth).is_monotone() {
            return stopped;
        }
        entry.stop_growing();
        let mut changed = vec![id];
        if let Kind::Table { indexes, .. } = &entry.kind {
            changed.extend(indexes);
        }
        for reader in self.affected(changed.into_iter()) {
            let Some(view) = self.entries.get(&reader).and_then(Entry::view) else { continue };
            if view.tier == Tier::Lattice && !self.bears_out(&view.spec.plan, &view.spec.plan.root)
            {
                stopped.append(&mut self.set_tier(reader, Tier::Kernels));
            }
        }
        stopped
    }

    pub(super) fn unfit(&mut self, dataflow: DataflowId, cause: &'static str) {
        if self.fed_by(dataflow).is_some() {
            let stopped = self.set_tier(self.view_of(dataflow), Tier::Plain(cause));
            self.advance(stopped);
        }
    }

    /// Like [`Self::end_growth`], it returns the views that it has stopped.
    pub(super) fn set_tier(&mut self, id: ArrangementId, tier: Tier) -> BTreeSet<ArrangementId> {
        if let Some(Entry { kind: Kind::View(view), .. }) = self.entries.get_mut(&id) {
            view.tier = tier;
            view.stop(&self.instance);
        }
        let mut stopped = self.end_growth(id);
        stopped.insert(id);
        stopped
    }
}
