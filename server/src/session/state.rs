//! The rows of the relations in the schema `tidewell`.

use tidewell_data::Value;
use tidewell_dataflow::Health;
use tidewell_planner::{ObjectKind, Sheet, row};

use super::facts::Facts;

impl Facts {
    pub(super) fn filler_of(relation: &str) -> Option<fn(&Self, &mut Sheet)> {
        (relation == "views").then_some(Self::views)
    }

    /// A view that this transaction has made may not be in the engine before it commits.
    fn views(&self, sheet: &mut Sheet) {
        let engine = &self.database.engine;
        for view in
            self.catalog.objects().filter(|it| matches!(it.kind, ObjectKind::MaterializedView(_)))
        {
            let status = engine.view_status(view.id);
            let word = match status.as_ref().map(|status| status.health) {
                None | Some(Health::Building) => "building",
                Some(Health::Ready) => "ready",
                Some(Health::Failing) => "error",
                Some(Health::Failed) => "failed",
            };
            // An interval is its microseconds, and then days and months.
            let lag = status
                .as_ref()
                .map(|it| Value::Bytes((it.lag.as_micros() << 64).to_be_bytes().into()));
            row!(
                sheet,
                schema = view.schema,
                name = view.name,
                status = word,
                lag = lag,
                state_bytes = engine.state_bytes(view.id),
                coordination_free = status.map(|_| engine.growth(view.id).is_monotone()),
            );
        }
    }
}
