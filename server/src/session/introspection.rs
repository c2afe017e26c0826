//! The rows of the relations in the schema `tidewell`.

use tidewell_data::{Column, Datum, Error, Result};
use tidewell_dataflow::{Engine, Health};
use tidewell_planner::{Catalog, ObjectKind};

pub(super) fn rows(relation: &str, catalog: &Catalog, engine: &Engine) -> Result<Vec<Column>> {
    match relation {
        "views" => Ok(views(catalog, engine)),
        _ => Err(Error::internal("a relation of the schema tidewell has no rows")),
    }
}

/// A view that this transaction has made may not be in the engine before it commits.
fn views(catalog: &Catalog, engine: &Engine) -> Vec<Column> {
    let mut columns = vec![Column::default(); 6];
    for view in catalog.objects().filter(|it| matches!(it.kind, ObjectKind::MaterializedView(_))) {
        let status = engine.view_status(view.id);
        let word = match status.as_ref().map(|status| status.health) {
            None | Some(Health::Building) => "building",
            Some(Health::Ready) => "ready",
            Some(Health::Failing) => "error",
            Some(Health::Failed) => "failed",
        };
        // An interval is its microseconds, and then days and months.
        let lag = status.as_ref().map(|status| (status.lag.as_micros() << 64).to_be_bytes());
        let row = [
            view.schema.as_str().into(),
            view.name.as_str().into(),
            word.into(),
            lag.as_ref().map_or(Datum::Null, |bytes| Datum::Bytes(bytes)),
            Datum::Word(engine.state_bytes(view.id) as i64),
            status.map_or(Datum::Null, |_| engine.growth(view.id).is_monotone().into()),
        ];
        columns.iter_mut().zip(row).for_each(|(column, datum)| column.push(datum));
    }
    columns
}
