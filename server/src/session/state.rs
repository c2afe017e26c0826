//! The rows of the relations in the schema `tidewell`.

use std::time::Duration;

use tidewell_data::{Env, Value};
use tidewell_dataflow::Health;
use tidewell_planner::{Object, ObjectKind, Sheet, row};

use super::facts::Facts;
use super::violation::render;

impl Facts {
    pub(super) fn filler_of(relation: &str) -> Option<fn(&Self, &mut Sheet)> {
        Some(match relation {
            "arrangements" => Self::arrangements,
            "operators" => Self::operators,
            "sources" => Self::sources,
            "source_tables" => Self::source_tables,
            "subscriptions" => Self::subscriptions,
            "views" => Self::views,
            "workers" => Self::workers,
            _ => return None,
        })
    }

    fn materialized_views(&self) -> impl Iterator<Item = &Object> {
        let objects = self.catalog.objects();
        objects.filter(|it| matches!(it.kind, ObjectKind::MaterializedView(_))).map(|it| &**it)
    }

    fn arrangements(&self, sheet: &mut Sheet) {
        for object in self.catalog.objects() {
            let kind = match object.kind {
                ObjectKind::Table(_) => "table",
                ObjectKind::Index(_) => "index",
                ObjectKind::MaterializedView(_) => "view",
                _ => continue,
            };
            let (rows, bytes) = self.database.engine.size(object.id);
            let Object { schema, name, .. } = &**object;
            row!(sheet, schema = *schema, name = *name, kind = kind, rows = rows, bytes = bytes);
        }
    }

    fn operators(&self, sheet: &mut Sheet) {
        let (engine, env) = (&self.database.engine, Env::default());
        for view in self.materialized_views() {
            let plan = engine.describe_view(view.id, &|datum, ty| render(datum, ty, &env));
            let usage = engine.operator_usage(view.id);
            for operator in plan.iter().flat_map(|plan| plan.list()) {
                let used = operator.node.and_then(|it| usage.get(&it).copied()).unwrap_or_default();
                row!(
                    sheet,
                    schema = view.schema,
                    view = view.name,
                    id = operator.id,
                    kind = operator.kind,
                    steps = operator.steps,
                    point_of_order = operator.point_of_order,
                    state_bytes = used.state_bytes,
                    busy = used.busy.map(interval),
                );
            }
        }
    }

    /// A query, or a relation of another database, has no name here.
    fn subscriptions(&self, sheet: &mut Sheet) {
        for subscriber in self.database.engine.subscribers() {
            let relation = self.catalog.get(subscriber.of);
            row!(
                sheet,
                schema = relation.map(|it| it.schema.as_str()),
                name = relation.map(|it| it.name.as_str()),
                eager = subscriber.is_eager,
                waiting_changes = subscriber.waiting_changes,
                waiting_bytes = subscriber.waiting_bytes,
            );
        }
    }

    fn workers(&self, sheet: &mut Sheet) {
        for (id, used) in self.database.engine.worker_usage().into_iter().enumerate() {
            row!(
                sheet,
                id = id,
                dataflows = used.dataflows,
                state_bytes = used.state_bytes,
                busy = interval(used.busy),
            );
        }
    }

    /// A view that this transaction has made may not be in the engine before it commits.
    fn views(&self, sheet: &mut Sheet) {
        let engine = &self.database.engine;
        for view in self.materialized_views() {
            let status = engine.view_status(view.id);
            let word = match status.as_ref().map(|status| status.health) {
                None | Some(Health::Building) => "building",
                Some(Health::Ready) => "ready",
                Some(Health::Failing) => "error",
                Some(Health::Failed) => "failed",
            };
            let lag = status.as_ref().map(|it| interval(it.lag));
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

/// An interval is its microseconds, and then days and months.
pub(super) fn interval(time: Duration) -> Value {
    Value::Bytes((time.as_micros() << 64).to_be_bytes().into())
}
