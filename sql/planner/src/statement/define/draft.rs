//! A catalog as a statement has changed it so far, and the steps that have led there.

use std::collections::BTreeSet;
use std::sync::Arc;

use tidewell_data::{Error, Result};
use tidewell_plan::{ArrangementId, Expr};

use super::drop::Casualty;
use super::expression::named_objects;
use super::reference::Reference;
use crate::catalog::{Commented, type_objects};
use crate::{Action, Catalog, Command, Context, Ddl, Edit, Object, ObjectKind, Table};

pub(super) struct Draft<'a> {
    /// Has the catalog from before the statement.
    pub(super) context: Context<'a>,
    pub(super) catalog: Catalog,
    pub(super) actions: Vec<Action>,
    pub(super) notices: Vec<Error>,
    /// What has been removed that needs `CASCADE`.
    pub(super) casualties: Vec<Casualty>,
    pub(super) references: Vec<Reference<'a>>,
    pub(super) edits: Vec<Edit>,
    pub(super) sql: &'a str,
}

/// The name of a new object.
#[derive(Clone)]
pub(super) struct Place {
    pub(super) schema: String,
    pub(super) name: String,
}

impl<'a> Draft<'a> {
    pub(super) fn new(context: Context<'a>, sql: &'a str) -> Self {
        let (actions, notices, casualties, references, edits) = Default::default();
        Self {
            context,
            catalog: context.catalog.clone(),
            actions,
            notices,
            casualties,
            references,
            edits,
            sql,
        }
    }

    pub(super) fn finish(self, command: Command) -> Ddl {
        Ddl { command, edits: self.edits, actions: self.actions, notices: self.notices }
    }

    pub(super) fn edit(&mut self, edit: Edit) -> Result<()> {
        self.catalog.apply(std::slice::from_ref(&edit))?;
        self.edits.push(edit);
        Ok(())
    }

    pub(super) fn new_id(&self) -> ArrangementId {
        (self.context.new_id)()
    }

    pub(super) fn create(
        &mut self,
        id: ArrangementId,
        Place { schema, name }: Place,
        dependencies: impl IntoIterator<Item = ArrangementId>,
        kind: ObjectKind,
    ) -> Result<()> {
        if schema == self.context.temporary_schema && !self.catalog.has_schema(&schema) {
            self.edit(Edit::CreateSchema(schema.clone()))?;
        }
        let dependencies = dependencies.into_iter().collect();
        let mut object = Object { dependencies, ..Object::new(id, schema, name, kind) };
        let whole = object.owner().and_then(|id| self.catalog.get(id));
        object.rights.owner = whole.map_or(self.context.user.current, |it| it.rights.owner);
        self.edit(Edit::Create(Arc::new(object)))
    }

    /// The objects that the statement has made or changed, as they now are.
    pub(super) fn edited(&self) -> impl Iterator<Item = &Arc<Object>> {
        let ids = self.edits.iter().filter_map(|edit| match edit {
            Edit::Create(object) | Edit::Replace(object) => Some(object.id),
            _ => None,
        });
        ids.collect::<BTreeSet<_>>().into_iter().filter_map(|id| self.catalog.get(id))
    }

    /// What is stored must be whole after a restart, which no temporary object outlives.
    pub(super) fn check_permanence(&self) -> Result<()> {
        let is_temporary = |object: &Object| object.schema == self.context.temporary_schema;
        for object in self.edited().filter(|object| !is_temporary(object)) {
            let mut needed = object.dependencies.iter().filter_map(|&id| self.catalog.get(id));
            if let Some(needed) = needed.find(|it| is_temporary(it)) {
                let (user, used) = (object.noun(), needed.noun());
                let feature = format!("a permanent {user} that depends on a temporary {used}");
                return Err(Error::unsupported(feature));
            }
        }
        Ok(())
    }

    pub(super) fn object(&self, id: ArrangementId) -> Result<Arc<Object>> {
        self.catalog.get(id).cloned().ok_or_else(|| Error::internal("an object has vanished"))
    }

    pub(super) fn change(
        &mut self,
        id: ArrangementId,
        change: impl FnOnce(&mut Object),
    ) -> Result<()> {
        let mut object = Arc::unwrap_or_clone(self.object(id)?);
        change(&mut object);
        self.edit(Edit::Replace(Arc::new(object)))
    }

    pub(super) fn table(&self, id: ArrangementId) -> Result<Arc<Table>> {
        match &self.object(id)?.kind {
            ObjectKind::Table(table) => Ok(Arc::clone(table)),
            _ => Err(Error::internal("an object is not a table")),
        }
    }

    /// Also brings the table's dependencies up to date. Its own sequences depend on it instead.
    pub(super) fn change_table(
        &mut self,
        id: ArrangementId,
        change: impl FnOnce(&mut Table),
    ) -> Result<()> {
        let mut table = Arc::unwrap_or_clone(self.table(id)?);
        change(&mut table);
        let Table { checks, check_sources, .. } = &mut table;
        check_sources.retain(|name, _| checks.binary_search_by(|it| it.name.cmp(name)).is_ok());
        let mut named = BTreeSet::new();
        for column in &table.columns {
            type_objects(&column.field.ty, &mut named);
            named.extend(column.domain_id());
            named.extend(column.default.iter().chain(&column.generated).flat_map(named_objects));
        }
        named.extend(table.checks.iter().flat_map(|check| named_objects(&check.condition)));
        named.extend(table.foreign_keys.iter().map(|key| key.parent).chain(table.parent()));
        let is_apart = |object: &Arc<Object>| object.id != id && object.owner() != Some(id);
        named.retain(|&other| self.catalog.get(other).is_some_and(is_apart));
        self.change(id, |object| {
            let lasts = |on: &Commented| match on {
                Commented::Constraint(name) => {
                    table.check_sources.contains_key(name)
                        || table.foreign_keys.iter().any(|it| it.name == *name)
                }
                _ => true,
            };
            if !object.comments.keys().all(lasts) {
                Arc::make_mut(&mut object.comments).retain(|on, _| lasts(on));
            }
            object.dependencies = named.into_iter().collect();
            object.kind = ObjectKind::Table(Arc::new(table));
        })
    }

    /// The statement fails with `error` if `condition` is false for some row.
    pub(super) fn verify(&mut self, table: ArrangementId, condition: Expr, error: Error) {
        let stored = self.catalog.table(table).map(|own| (own, self.catalog.as_stored(own)));
        let (table, condition) = match stored {
            Some((own, facade)) if let Some(share) = facade.share() => {
                let arm = (share, own.translate(facade, &condition));
                (facade.id, Expr::case(vec![arm], Expr::boolean(true)))
            }
            _ => (table, condition),
        };
        self.actions.push(Action::Verify { table, condition, error });
    }

    /// Under `IF [NOT] EXISTS` an error is only a notice.
    pub(super) fn excuse(&mut self, error: Error, excused: bool) -> Result<()> {
        if !excused {
            return Err(error);
        }
        self.notices.push(Error::new(error.state, format!("{}, skipping", error.message)));
        Ok(())
    }
}
