//! Two ways in which a small commit reaches its readers sooner.
//!
//! An idle view gets a *head start*: its dataflow works on the commit while that is being synced. What
//! it reports is kept aside until the commit has been applied, and if the write fails the dataflow is
//! dropped. And a small change to a view goes into that view's indexes at once, with no worker.

use std::sync::Arc;

use tidewell_plan::physical::{Node, Operator, Path};
use tidewell_plan::{Arrangement, ArrangementId, Expr, Op};

use super::state::{Entry, Kind, State};
use super::{Grain, Time, ViewSpec};
use crate::arrangement::{Snapshot, Version};
use crate::kernel::Input;
use crate::worker::Command;

const FEW_ROWS: usize = 64;

/// With more readers, the workers would be behind before the sync ends anyway.
const FEW_VIEWS: usize = 16;

impl State {
    /// Returns the views that have started on a commit which is not in the journal yet.
    pub(super) fn start_early(
        &mut self,
        time: Time,
        changes: &[(ArrangementId, Snapshot)],
    ) -> Vec<ArrangementId> {
        let readers =
            changes.iter().filter_map(|(id, _)| self.entries.get(id)).flat_map(|it| &it.readers);
        let mut views: Vec<_> = readers.copied().take(FEW_VIEWS + 1).collect();
        if views.len() > FEW_VIEWS || changes.iter().any(|(_, rows)| rows.entries() > FEW_ROWS) {
            return Vec::new();
        }
        views.retain(|&id| self.start_one(id, time, changes).is_some());
        views
    }

    /// The commit has failed. The views get new dataflows when their inputs next change.
    pub(super) fn take_back(&mut self, views: &[ArrangementId]) {
        for id in views {
            if let Some(Entry { kind: Kind::View(view), .. }) = self.entries.get_mut(id) {
                view.stop(&self.instance);
            }
        }
    }

    fn start_one(
        &mut self,
        id: ArrangementId,
        time: Time,
        changes: &[(ArrangementId, Snapshot)],
    ) -> Option<()> {
        let entry = self.entries.get(&id)?;
        let view = entry.view().filter(|view| view.may_start_early && view.head_start.is_none())?;
        let dataflow = view.dataflow.filter(|_| view.last_unpublished().is_none())?;
        let input = |source: &Arrangement| {
            let before = Arc::clone(&self.entries.get(&source.id)?.version);
            let change = changes.iter().find(|(id, rows)| *id == source.id && rows.entries() > 0);
            let change = change.map(|(_, rows)| Arc::new(Version::of(rows.clone())));
            let after = change.as_ref().map_or(Arc::clone(&before), |it| Arc::new(before.plus(it)));
            Some(Input { before, change, after })
        };
        let inputs: Arc<[Input]> =
            view.spec.plan.inputs.iter().map(input).collect::<Option<_>>()?;
        inputs.iter().find(|input| input.change.is_some())?;
        let reported = Version::empty(Arc::clone(&view.spec.layout), entry.version.rows.shards);
        self.instance.send(&Command::Feed { id: dataflow, time, grain: Grain::Exact, inputs });
        self.view_mut(id)?.head_start = Some((time, reported));
        Some(())
    }
}

/// The lattice path asks for published versions and shows its deltas at once, so it must wait. So
/// must a temporal filter, whose changes need the step that follows them.
pub(super) fn may_start_early(spec: &ViewSpec) -> bool {
    is_ordinary(spec) && !spec.plan.is_timed() && !spec.plan.inputs.iter().any(|it| it.is_view)
}

/// Whether no part of the view is on the lattice path.
pub(super) fn is_ordinary(spec: &ViewSpec) -> bool {
    fn is_off_path(node: &Node) -> bool {
        node.path == Path::Differential && node.children().into_iter().all(is_off_path)
    }
    !spec.plan.root.growth.is_monotone() && is_off_path(&spec.plan.root)
}

/// The change to a view that only sorts its input anew. Its dataflow has no state, so it can miss one.
pub(super) fn rearranged(spec: &ViewSpec, inputs: &[Input]) -> Option<Version> {
    let Node { operator: Operator::Scan(scan), growth, .. } = &spec.plan.root else { return None };
    let change = inputs[scan.input].change.as_ref()?;
    let is_cheap = |part: &Expr| part.op == Op::Key && part.args[0].as_column().is_some();
    if growth.is_monotone()
        || change.rows.entries() > FEW_ROWS
        || change.errors.entries() > 0
        || !spec.layout.computed().all(is_cheap)
    {
        return None;
    }
    let rows = change.rows.collect(change.rows.layout.width()).project(&scan.columns);
    Snapshot::arrange(&spec.layout, change.rows.shards, rows).ok().map(Version::of)
}
