//! `FOREIGN KEY` and `REFERENCES`. A key is a part of its child, which depends on the parent.

use std::sync::Arc;

use tidewell_data::{Error, Result};
use tidewell_plan::{ArrangementId, ColumnId, Role};
use tidewell_syntax::ast::{self, Ident, ReferentialAction, Timing};

use super::draft::Draft;
use super::drop::describe;
use super::expression::{is_immutable, read};
use super::index::MAX_KEY_PARTS;
use super::names::choose_name;
use crate::catalog::as_parent_key;
use crate::lookup::repeated;
use crate::{Action, Context, ForeignKey, KeyRole, Object, Table, TableColumn, UniqueKey};

/// A foreign key waits for the end of its statement, which may yet make what it references.
pub(super) struct Reference<'a> {
    pub(super) child: ArrangementId,
    pub(super) name: Option<&'a str>,
    pub(super) written: &'a ast::ForeignKey,
    pub(super) not_valid: bool,
}

impl Draft<'_> {
    pub(super) fn add_references(&mut self) -> Result<()> {
        std::mem::take(&mut self.references).iter().try_for_each(|it| self.add_reference(it))
    }

    pub(super) fn foreign_key(&self, child: ArrangementId, name: &str) -> Option<Arc<ForeignKey>> {
        self.catalog.table(child)?.foreign_keys.iter().find(|key| key.name == name).cloned()
    }

    pub(super) fn change_foreign_key(
        &mut self,
        child: ArrangementId,
        name: &str,
        change: impl FnOnce(&mut ForeignKey),
    ) -> Result<()> {
        self.change_table(child, |table| {
            if let Some(key) = table.foreign_keys.iter_mut().find(|key| key.name == name) {
                change(Arc::make_mut(key));
            }
        })
    }

    /// Removes those of the foreign keys to `parent` that `need` something that is being dropped.
    pub(super) fn lose_references(
        &mut self,
        parent: ArrangementId,
        cause: &str,
        need: impl Fn(&ForeignKey) -> bool,
    ) -> Result<()> {
        let lost = self.catalog.references_to(parent).filter(|(_, key)| need(key));
        for (child, name) in lost.map(|(it, key)| (it.id, key.name.clone())).collect::<Vec<_>>() {
            self.lose(format!("constraint {name} on {}", describe(&*self.object(child)?)), cause);
            self.drop_constraint(child, &name)?;
        }
        Ok(())
    }

    /// Refuses the keys that the kind of their child cannot keep.
    pub(super) fn check_references(&self) -> Result<()> {
        for table in self.edited().filter_map(|object| self.catalog.table(object.id)) {
            for key in &table.foreign_keys {
                let merges = |&at: &usize| table.roles.get(at).is_some_and(|it| *it != Role::Fixed);
                let writes = [key.on_delete, key.on_update].into_iter().any(changes_child);
                let feature = if key.columns.iter().any(merges) {
                    "a foreign key on a column that has MERGE"
                } else if writes && table.append_only {
                    "a foreign key that changes the rows of an append-only table"
                } else {
                    continue;
                };
                let detail = format!("The constraint is \"{}\".", key.name);
                return Err(Error::unsupported(feature).with_detail(detail));
            }
        }
        Ok(())
    }

    fn add_reference(&mut self, reference: &Reference<'_>) -> Result<()> {
        let &Reference { child: id, written, .. } = reference;
        let child = self.table(id)?;
        let listed: Vec<_> = written.columns.iter().map(|it| it.name.as_str()).collect();
        let taken = |name: &str| self.check_unused(id, name).is_err();
        let chosen = || choose_name([&child.name, &listed.join("_")], "fkey", taken);
        let name = reference.name.map_or_else(chosen, str::to_owned);
        self.check_unused(id, &name)?;

        let parent = self.parent(&*self.object(id)?, &written.table)?;
        let columns = listed_columns(&child, &written.columns)?;
        let cleared = cleared_columns(&child, written)?;
        let (key, referenced) = self.referenced_key(&parent, &written.referenced)?;
        if columns.iter().any(|column| column.generated.is_some()) {
            check_generated(written)?;
        }
        if columns.len() != referenced.len() {
            fail!(
                INVALID_FOREIGN_KEY,
                "number of referencing and referenced columns for foreign key disagree"
            );
        }
        columns.iter().zip(&referenced).try_for_each(|(from, to)| check_types(&name, from, to))?;

        let positions = |columns: &[&TableColumn]| columns.iter().map(|it| it.stored).collect();
        let is_new = self.context.catalog.get(id).is_none();
        let key = Arc::new(ForeignKey {
            name,
            columns: positions(&columns),
            parent: parent.id,
            key,
            referenced: positions(&referenced),
            match_full: written.match_full,
            on_delete: written.on_delete,
            on_update: written.on_update,
            cleared: positions(&cleared),
            timing: written.timing,
            validated: is_new || !reference.not_valid,
        });
        if key.validated && !is_new {
            self.actions.push(Action::VerifyForeignKey { table: id, key: Arc::clone(&key) });
        }
        self.change_table(id, |table| table.foreign_keys.push(key))
    }

    fn parent(&self, child: &Object, name: &ast::Name) -> Result<Arc<Table>> {
        let object = Context { catalog: &self.catalog, ..self.context }.relation(name)?;
        let Some(parent) = self.catalog.table(object.id) else {
            fail!(WRONG_OBJECT_TYPE, "referenced relation \"{}\" is not a table", object.name);
        };
        self.context.authority().check(object, crate::Privileges::REFERENCES)?;
        let is_temporary = |object: &Object| object.schema == self.context.temporary_schema;
        if is_temporary(child) != is_temporary(object) {
            let kind = if is_temporary(child) { "temporary" } else { "permanent" };
            fail!(
                INVALID_TABLE_DEFINITION,
                "constraints on {kind} tables may reference only {kind} tables"
            );
        }
        Ok(Arc::clone(parent))
    }

    /// The arrangement that keeps the columns unique, and the columns.
    fn referenced_key<'t>(
        &self,
        parent: &'t Table,
        listed: &[Ident],
    ) -> Result<(ArrangementId, Vec<&'t TableColumn>)> {
        let name = &parent.name;
        let columns_of = |key: &UniqueKey| {
            let find = |id| parent.columns.iter().find(|it| ColumnId(it.stored) == id);
            key.parts.iter().map(|part| find(part.value.as_column()?)).collect::<Option<Vec<_>>>()
        };
        let keys = self.catalog.unique_keys(parent.id).filter(|(_, key)| key.predicate.is_none());
        let mut keys = keys.filter_map(|(id, key)| Some((id, key.role, columns_of(key)?)));
        if listed.is_empty() {
            let primary = keys.find(|(_, role, _)| *role == KeyRole::Primary);
            return primary.map(|(id, _, columns)| (id, columns)).ok_or_else(|| {
                error!(UNDEFINED_OBJECT, "there is no primary key for referenced table \"{name}\"")
            });
        }
        let wanted = listed_columns(parent, listed)?;
        if repeated(listed).is_some() {
            fail!(
                INVALID_FOREIGN_KEY,
                "foreign key referenced-columns list must not contain duplicates"
            );
        }
        let covers = |columns: &[&TableColumn]| {
            columns.len() == wanted.len()
                && wanted.iter().all(|it| columns.iter().any(|other| other.stored == it.stored))
        };
        match keys.find(|(_, _, columns)| covers(columns)) {
            Some((id, ..)) => Ok((id, wanted)),
            None => fail!(
                INVALID_FOREIGN_KEY,
                "there is no unique constraint matching given keys for referenced table \"{name}\""
            ),
        }
    }

    /// `ALTER CONSTRAINT`.
    pub(super) fn retime(&mut self, id: ArrangementId, name: &str, timing: Timing) -> Result<()> {
        if self.foreign_key(id, name).is_none() {
            return Err(self.wrong_constraint(id, name, "a foreign key constraint"));
        }
        self.change_foreign_key(id, name, |key| key.timing = timing)
    }
}

fn changes_child(action: ReferentialAction) -> bool {
    !matches!(action, ReferentialAction::NoAction | ReferentialAction::Restrict)
}

fn listed_columns<'t>(table: &'t Table, listed: &[Ident]) -> Result<Vec<&'t TableColumn>> {
    let find = |Ident { name, .. }: &Ident| {
        table.column(name).ok_or_else(|| {
            error!(
                UNDEFINED_COLUMN,
                "column \"{name}\" referenced in foreign key constraint does not exist"
            )
        })
    };
    let columns = listed.iter().map(find).collect::<Result<Vec<_>>>()?;
    if columns.len() > MAX_KEY_PARTS {
        fail!(TOO_MANY_COLUMNS, "cannot have more than {MAX_KEY_PARTS} keys in a foreign key");
    }
    Ok(columns)
}

fn cleared_columns<'t>(child: &'t Table, key: &ast::ForeignKey) -> Result<Vec<&'t TableColumn>> {
    let listed = if key.cleared.is_empty() { &key.columns } else { &key.cleared };
    let columns = listed_columns(child, listed)?;
    match listed.iter().find(|it| key.columns.iter().all(|other| other.name != it.name)) {
        Some(Ident { name, .. }) => fail!(
            INVALID_COLUMN_REFERENCE,
            "column \"{name}\" referenced in ON DELETE SET action must be part of foreign key"
        ),
        None => Ok(columns),
    }
}

/// No action may set a generated column.
fn check_generated(key: &ast::ForeignKey) -> Result<()> {
    let event = match key.on_delete {
        _ if changes_child(key.on_update) => "UPDATE",
        ReferentialAction::SetNull | ReferentialAction::SetDefault => "DELETE",
        _ => return Ok(()),
    };
    fail!(
        SYNTAX_ERROR,
        "invalid ON {event} action for foreign key constraint containing generated column"
    )
}

fn check_types(constraint: &str, from: &TableColumn, to: &TableColumn) -> Result<()> {
    use tidewell_data::Type::{Date, Timestamp, TimestampTz};
    let (value, (from, to)) = (read(from), (&from.field, &to.field));
    if as_parent_key(value, &to.ty).is_ok_and(|key| is_immutable(&key)) {
        return Ok(());
    }
    if [&from.ty, &to.ty].into_iter().all(|ty| matches!(ty, Date | Timestamp | TimestampTz)) {
        return Err(Error::unsupported(format!("a foreign key from {} to {}", from.ty, to.ty)));
    }
    let detail = format!(
        "Key columns \"{}\" and \"{}\" are of incompatible types: {} and {}.",
        from.name, to.name, from.ty, to.ty
    );
    Err(error!(DATATYPE_MISMATCH, "foreign key constraint \"{constraint}\" cannot be implemented")
        .with_detail(detail))
}
