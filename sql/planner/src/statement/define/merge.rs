//! `MERGE` columns, and what a table that has them must keep to.
//!
//! A merge must never fail, whichever rows meet. So a constraint is allowed only if the merge of
//! two rows that satisfy it does too, and it is then enough to check each row as it is written.

use std::collections::BTreeSet;

use tidewell_data::{Error, Result, Type};
use tidewell_plan::{ArrangementId, Expr, Lattice, Role};
use tidewell_syntax::ast::{ColumnDefinition, ConstraintKind, Ident, Merge};

use super::column::is_in_primary_key;
use super::draft::Draft;
use crate::{Action, KeyRole, ObjectKind, Table, TableColumn};

impl Draft<'_> {
    /// Gives a column that is in the table its `MERGE`, if it has one.
    pub(super) fn define_merge(
        &mut self,
        id: ArrangementId,
        written: &ColumnDefinition,
    ) -> Result<()> {
        let mut clauses = written.constraints.iter().filter_map(|it| match &it.kind {
            ConstraintKind::Merge(merge) => Some(merge),
            _ => None,
        });
        let Some(merge) = clauses.next() else { return Ok(()) };
        let name = &written.name.name;
        if let Some(second) = clauses.next() {
            let error = error!(SYNTAX_ERROR, "multiple MERGE clauses for column \"{name}\"");
            return Err(error.at(second.function.position));
        }
        let table = self.table(id)?;
        let column = table.existing_column(name)?;
        let lattice = lattice(&table, column, merge).map_err(|it| it.at(merge.function.position));
        self.set_lattice(id, column.stored, lattice?)
    }

    pub(super) fn set_lattice(
        &mut self,
        id: ArrangementId,
        stored: usize,
        lattice: Lattice,
    ) -> Result<()> {
        self.actions.push(Action::Declare(id));
        self.change_table(id, |table| {
            table.roles.resize(table.layout.width(), Role::Fixed);
            table.roles[stored] = Role::Grows(lattice);
        })
    }

    /// Checks each `MERGE` table that the statement has changed or indexed.
    pub(super) fn check_merges(&self) -> Result<()> {
        let subjects = self.edited().map(|object| object.owner().unwrap_or(object.id));
        for id in subjects.collect::<BTreeSet<_>>() {
            if let Some(ObjectKind::Table(table)) = self.catalog.get(id).map(|it| &it.kind)
                && table.merges()
            {
                self.check_keys(table)?;
                table.columns.iter().try_for_each(|column| check_column(table, column))?;
                check_conditions(table)?;
            }
        }
        Ok(())
    }

    fn check_keys(&self, table: &Table) -> Result<()> {
        let name = &table.name;
        if table.append_only {
            fail!(INVALID_TABLE_DEFINITION, "MERGE table \"{name}\" cannot be append-only");
        }
        if table.has_row_id() {
            let error =
                error!(INVALID_TABLE_DEFINITION, "MERGE table \"{name}\" must have a primary key");
            return Err(error.with_hint("Declare the key in CREATE TABLE, and keep it."));
        }
        if self.catalog.unique_keys(table.id).any(|(_, key)| key.role != KeyRole::Primary) {
            return Err(Error::unsupported("a second unique key on a MERGE table")
                .with_detail("A merge could give two rows the same key."));
        }
        Ok(())
    }
}

fn lattice(table: &Table, column: &TableColumn, merge: &Merge) -> Result<Lattice> {
    let (function, ty) = (merge.function.name.as_str(), &column.field.ty);
    let position = |Ident { name, .. }: &Ident| table.existing_column(name).map(|it| it.stored);
    let is_set = ty.element().is_some() && ty.is_comparable();
    let (lattice, fits) = match (function, merge.rank.as_ref().map(position).transpose()?) {
        ("min", None) => (Lattice::Min, ty.is_comparable()),
        ("max", None) => (Lattice::Max, ty.is_comparable()),
        ("bool_and", None) => (Lattice::Min, *ty == Type::Bool),
        ("bool_or", None) => (Lattice::Max, *ty == Type::Bool),
        ("bit_and", None) => (Lattice::BitAnd, ty.is_integer()),
        ("bit_or", None) => (Lattice::BitOr, ty.is_integer()),
        ("set_intersect", None) => (Lattice::SetIntersect, is_set),
        ("set_union", None) => (Lattice::SetUnion, is_set),
        ("min_by", Some(rank)) => (Lattice::MinBy(rank), ty.is_comparable()),
        ("max_by", Some(rank)) => (Lattice::MaxBy(rank), ty.is_comparable()),
        _ => {
            let rank = merge.rank.as_ref().map(|it| format!("({})", it.name)).unwrap_or_default();
            let error = error!(UNDEFINED_FUNCTION, "MERGE {function}{rank} does not exist");
            return Err(error.with_hint(
                "Use min, max, bool_or, bool_and, bit_or, bit_and, set_union, set_intersect, \
                 min_by(column) or max_by(column).",
            ));
        }
    };
    if !fits {
        let name = &column.field.name;
        fail!(DATATYPE_MISMATCH, "MERGE {function} cannot merge column \"{name}\" of type {ty}");
    }
    Ok(lattice)
}

fn check_column(table: &Table, column: &TableColumn) -> Result<()> {
    let (name, role) = (&column.field.name, table.roles[column.stored]);
    if let Some(value) = &column.generated {
        if role != Role::Fixed || !merged_columns(table, value).is_empty() {
            return Err(Error::unsupported(
                "a generated column that merges or reads one that does",
            ));
        }
        return Ok(());
    }
    let (rank, wanted, function) = match (role, is_in_primary_key(table, column.stored)) {
        (Role::Grows(_), true) => {
            fail!(INVALID_TABLE_DEFINITION, "primary key column \"{name}\" cannot have MERGE")
        }
        (Role::Fixed, false) => {
            let error = error!(INVALID_TABLE_DEFINITION, "column \"{name}\" must have MERGE");
            return Err(error.with_detail("In a MERGE table, every column outside the key merges."));
        }
        (Role::Grows(Lattice::MinBy(rank)), _) => (rank, Lattice::Min, "min"),
        (Role::Grows(Lattice::MaxBy(rank)), _) => (rank, Lattice::Max, "max"),
        _ => return Ok(()),
    };
    if table.roles[rank] != Role::Grows(wanted) {
        fail!(
            INVALID_TABLE_DEFINITION,
            "column \"{name}\" has MERGE {function}_by, so its rank must have MERGE {function}"
        );
    }
    Ok(())
}

/// A condition survives a merge if all that it reads comes from one of the two rows.
fn check_conditions(table: &Table) -> Result<()> {
    for check in &table.checks {
        let is_sound = match merged_columns(table, &check.condition)[..] {
            [] => true,
            [only] => {
                table.rank_of(only).is_some()
                    || matches!(table.roles[only], Role::Grows(Lattice::Min | Lattice::Max))
            }
            [a, b] => table.rank_of(a) == Some(b) || table.rank_of(b) == Some(a),
            _ => false,
        };
        if !is_sound {
            return Err(Error::unsupported("a check constraint that a merge could break")
                .with_detail(format!("The constraint is \"{}\".", check.name))
                .with_hint(
                    "Besides the key, a check may read one min, max, bool_or or bool_and column, \
                     or one min_by or max_by column and its rank.",
                ));
        }
    }
    Ok(())
}

fn merged_columns(table: &Table, expr: &Expr) -> Vec<usize> {
    let read: BTreeSet<usize> = expr.columns().into_iter().map(|id| id.0).collect();
    read.into_iter().filter(|&at| table.roles[at] != Role::Fixed).collect()
}
