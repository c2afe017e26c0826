//! Broken constraints, worded as PostgreSQL words them.

use std::sync::Arc;

use tidewell_data::{Batch, Column, Datum, Env, Error, Fault, SqlState, Type, Value};
use tidewell_dataflow::WriteError;
use tidewell_functions::format::write_text;
use tidewell_plan::{ColumnId, Expr};
use tidewell_planner::{Catalog, Check, Table, UniqueKey};

use super::Session;

/// How much of each value the report of a failing row shows.
const SHOWN_BYTES: usize = 64;

impl Session {
    pub(super) fn word(&self, error: WriteError) -> Error {
        self.word_with(error, &self.catalog(), |name, key| {
            let message = format!("duplicate key value violates unique constraint \"{name}\"");
            Error::new(SqlState::UNIQUE_VIOLATION, message)
                .with_detail(format!("{key} already exists."))
        })
    }

    pub(super) fn word_for_new_index(&self, error: WriteError, catalog: &Catalog) -> Error {
        self.word_with(error, catalog, |name, key| {
            let message = format!("could not create unique index \"{name}\"");
            Error::new(SqlState::UNIQUE_VIOLATION, message)
                .with_detail(format!("{key} is duplicated."))
        })
    }

    /// Which of the new rows in `columns` is a duplicate: the second with its key, or the only one.
    pub(super) fn find_duplicate(
        &self,
        error: &WriteError,
        columns: Vec<Arc<Column>>,
    ) -> Option<usize> {
        let WriteError::Duplicate { arrangement, row } = error else { return None };
        let (catalog, env) = (self.catalog(), self.env(Vec::new()));
        let key = catalog.get(*arrangement)?.unique_key()?;
        let parts: Vec<Expr> = key.parts.iter().map(|part| part.value.clone().key()).collect();
        let keys = |rows: Batch| {
            let columns = parts.iter().map(|part| part.try_evaluate(&rows, &env).ok());
            Some(Batch { columns: columns.collect::<Option<_>>()?, diffs: rows.diffs })
        };
        let diffs = vec![1; columns.first()?.len()];
        let (wanted, all) = (keys(single(row))?, keys(Batch { columns, diffs })?);
        (0..all.len()).filter(|&at| all.row(at).eq(wanted.row(0))).take(2).last()
    }

    fn word_with(
        &self,
        error: WriteError,
        catalog: &Catalog,
        report: fn(&str, &str) -> Error,
    ) -> Error {
        let (arrangement, row) = match error {
            WriteError::Duplicate { arrangement, row } => (arrangement, row),
            WriteError::Failed(error) => return error,
        };
        match catalog.get(arrangement).and_then(|object| object.unique_key()) {
            Some(key) => report(&key.name, &describe_key(key, &row, &self.env(Vec::new()))),
            None => {
                let message = "duplicate key value violates a unique index that is being created";
                Error::new(SqlState::UNIQUE_VIOLATION, message)
            }
        }
    }
}

/// Reports the first row that has a NULL where it must not.
pub(super) fn check_not_null(table: &Table, rows: &Batch, env: &Env) -> Result<(), Fault> {
    let nulls = table.columns.iter().filter(|column| column.not_null).filter_map(|column| {
        let values = Some(&rows.columns[column.stored]).filter(|values| values.may_have_nulls())?;
        Some((values.iter().position(Datum::is_null)?, &column.field.name))
    });
    let Some((row, name)) = nulls.min_by_key(|&(row, _)| row) else { return Ok(()) };
    let message = format!(
        "null value in column \"{name}\" of relation \"{}\" violates not-null constraint",
        table.name
    );
    Err(failing_row(Error::new(SqlState::NOT_NULL_VIOLATION, message), table, rows, row, env))
}

/// Reports the first row that breaks each `CHECK`.
pub(super) fn check_conditions(table: &Table, rows: &Batch, env: &Env, faults: &mut Vec<Fault>) {
    for Check { name, condition } in &table.checks {
        let verdicts = condition.evaluate(rows, env, faults);
        if let Some(row) = verdicts.iter().position(|verdict| verdict == Datum::Word(0)) {
            let message = format!(
                "new row for relation \"{}\" violates check constraint \"{name}\"",
                table.name
            );
            let error = Error::new(SqlState::CHECK_VIOLATION, message);
            faults.push(failing_row(error, table, rows, row, env));
        }
    }
}

/// Reports the first row that breaks each rule of each column's domain.
pub(super) fn check_domains(table: &Table, rows: &Batch, env: &Env, faults: &mut Vec<Fault>) {
    for column in &table.columns {
        let Some(domain) = &column.domain else { continue };
        let value = Expr::column(ColumnId(column.stored), column.field.ty.clone());
        for (condition, error) in domain.rules(value) {
            let verdicts = condition.evaluate(rows, env, faults);
            let broken = verdicts.iter().position(|verdict| verdict == Datum::Word(0));
            faults.extend(broken.map(|row| Fault { row: row as u32, error }));
        }
    }
}

pub(super) fn failing_row(
    error: Error,
    table: &Table,
    rows: &Batch,
    row: usize,
    env: &Env,
) -> Fault {
    let values = table.columns.iter().map(|column| {
        let text = render(rows.columns[column.stored].get(row), &column.field.ty, env);
        let end = text.floor_char_boundary(SHOWN_BYTES);
        if end < text.len() { format!("{}...", &text[..end]) } else { text }
    });
    let detail = format!("Failing row contains ({}).", values.collect::<Vec<_>>().join(", "));
    Fault { row: row as u32, error: error.with_detail(detail) }
}

/// A value as a message shows it.
pub(super) fn render(datum: Datum<'_>, ty: &Type, env: &Env) -> String {
    if datum.is_null() {
        return "null".into();
    }
    let mut text = Vec::new();
    write_text(datum, ty, env, &mut text);
    String::from_utf8_lossy(&text).into_owned()
}

fn describe_key(key: &UniqueKey, row: &[Value], env: &Env) -> String {
    let row = single(row);
    let labels: Vec<&str> = key.parts.iter().map(|part| part.label.as_str()).collect();
    let values = key.parts.iter().map(|part| {
        render(part.value.evaluate(&row, env, &mut Vec::new()).get(0), &part.value.ty, env)
    });
    format!("Key ({})=({})", labels.join(", "), values.collect::<Vec<_>>().join(", "))
}

fn single(row: &[Value]) -> Batch {
    Batch::new(row.iter().map(|value| Column::repeat(value.datum(), 1)), vec![1])
}
