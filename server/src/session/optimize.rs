//! Runs the optimizer with the session's settings, and says what it may know of storage.

use tidewell_plan::physical::Plan;
use tidewell_plan::{Arrangement, ArrangementId, Contents, Mode, Query, Storage, StoredRelation};
use tidewell_planner::CatalogStorage;

use super::Session;

/// Below this many rows, sizes hardly matter to a plan.
pub(super) const SMALL_ROWS: usize = 16;

impl Session {
    pub(super) fn optimize(&self, query: Query, mode: Mode) -> Plan {
        let contents = |id| self.database.engine.contents(id);
        let storage = CatalogStorage { catalog: &self.catalog(), contents: &contents };
        self.optimize_over(query, mode, &storage)
    }

    pub(super) fn optimize_over(&self, query: Query, mode: Mode, storage: &dyn Storage) -> Plan {
        let planning = self.settings.planning();
        let lattices = planning.lattice_paths && mode == Mode::Maintained;
        // A kernel runs on one worker, so a cluster's loops go by partitioned rounds or deltas.
        let kernels = lattices && !self.database.engine.is_cluster();
        let mut plan = match (planning.optimizer, kernels) {
            (true, true) => tidewell_plan::optimize_with_kernels(query, storage),
            (true, false) => tidewell_plan::optimize(query, mode, storage),
            (false, _) => tidewell_plan::plan_plainly(query, mode, storage),
        };
        if lattices {
            plan.analyze(&|id| self.database.engine.growth(id));
        }
        plan
    }

    pub(super) fn optimize_for_past(&self, query: Query, mode: Mode) -> Plan {
        let contents = |id| self.database.engine.contents(id);
        let storage = CatalogStorage { catalog: &self.catalog(), contents: &contents };
        self.optimize_over(query, mode, &Unindexed(storage))
    }
}

/// The catalog, and the relations that the steps of a write pass on.
pub(super) struct WithPassed<'a> {
    pub(super) catalog: CatalogStorage<'a>,
    pub(super) passed: &'a [Arrangement],
}

impl Storage for WithPassed<'_> {
    fn describe(&self, relation: ArrangementId) -> StoredRelation {
        match self.passed.iter().find(|passed| passed.id == relation) {
            Some(passed) => StoredRelation {
                arrangements: vec![passed.clone()],
                contents: Contents::sized(SMALL_ROWS),
            },
            None => self.catalog.describe(relation),
        }
    }
}

/// The relations, with none but some of their indexes.
pub(super) struct Only<'a> {
    pub(super) all: WithPassed<'a>,
    pub(super) indexes: &'a [ArrangementId],
}

impl Storage for Only<'_> {
    fn describe(&self, relation: ArrangementId) -> StoredRelation {
        let mut stored = self.all.describe(relation);
        stored.arrangements.retain(|it| it.id == relation || self.indexes.contains(&it.id));
        stored
    }
}

/// An index, and the key that it keeps unique, may be newer than the time that is read.
struct Unindexed<'a>(CatalogStorage<'a>);

impl Storage for Unindexed<'_> {
    fn describe(&self, relation: ArrangementId) -> StoredRelation {
        let mut stored = self.0.describe(relation);
        stored.arrangements.truncate(1);
        stored
    }
}
