//! `CREATE [MATERIALIZED] VIEW` and `REFRESH`.

use std::collections::HashSet;
use std::sync::Arc;

use tidewell_data::{Error, Result, Volatility};
use tidewell_plan::{ArrangementId, Op, Query};
use tidewell_syntax::ast::{self, ViewKind};

use super::create::check_column_count;
use super::drop::with_dependents;
use super::options;
use crate::bind::Binder;
use crate::bind::expr::type_text;
use crate::bind::query::rename_fields;
use crate::lookup::duplicate_column;
use crate::{Action, Command, Ddl, Edit, Field, Object, ObjectKind, View, refuse};

impl<'a> Binder<'a> {
    pub(super) fn create_view(&mut self, create: &'a ast::CreateView, sql: &str) -> Result<Ddl> {
        options::check_storage(&create.options)?;
        let (schema, name) = (self.context.creation_schema(&create.name)?, &create.name.name);
        let existing = self.context.catalog.find(&schema, name);
        let view = self.view_definition(create)?;
        let dependencies: Vec<_> = self.reads.iter().copied().collect();
        let object = |id, kind| Object {
            id,
            schema,
            name: name.clone(),
            sql: sql.to_owned(),
            dependencies,
            kind,
        };
        match (create.kind, existing) {
            (ViewKind::Plain { temporary: true, .. }, _) => {
                Err(Error::unsupported("a temporary view"))
            }
            (ViewKind::Plain { or_replace: false, .. }, Some(_)) => {
                Ddl::taken(Command::CreateView, name, false)
            }
            (ViewKind::Plain { .. }, _) => {
                // A view that could never be read is refused now.
                check_no_parameters(&self.expand(view.query.clone())?, "a view")?;
                let Some(old) = existing else {
                    let object = object((self.context.new_id)(), ObjectKind::View(view));
                    return Ok(Ddl::create(Command::CreateView, object, None));
                };
                self.check_replacement(old, &view.fields)?;
                let edits = vec![Edit::Replace(Arc::new(object(old.id, ObjectKind::View(view))))];
                Ok(Ddl { edits, ..Ddl::new(Command::CreateView) })
            }
            (ViewKind::Materialized { if_not_exists, .. }, Some(_)) => {
                Ddl::taken(Command::CreateMaterializedView, name, if_not_exists)
            }
            (ViewKind::Materialized { with_data, .. }, None) => {
                refuse([(!with_data, "WITH NO DATA")])?;
                let query =
                    check_maintainable(self.expand(view.query.clone())?, "a materialized view")?;
                let id = (self.context.new_id)();
                let action =
                    Action::CreateView { id, name: name.clone(), query, layout: view.layout() };
                let object = object(id, ObjectKind::MaterializedView(view));
                Ok(Ddl::create(Command::CreateMaterializedView, object, Some(action)))
            }
        }
    }

    pub(super) fn refresh(&self, name: &ast::Name, with_data: bool) -> Result<Ddl> {
        self.materialized_view(name)?;
        refuse([(!with_data, "WITH NO DATA")])?;
        Ok(Ddl::new(Command::Refresh))
    }

    pub(super) fn materialized_view(&self, name: &ast::Name) -> Result<(ArrangementId, &'a View)> {
        let object = self.context.relation(name)?;
        match &object.kind {
            ObjectKind::MaterializedView(view) => Ok((object.id, view)),
            _ => fail!(WRONG_OBJECT_TYPE, "\"{}\" is not a materialized view", object.name),
        }
    }

    fn view_definition(&mut self, create: &'a ast::CreateView) -> Result<View> {
        let mut relation = match create.kind {
            ViewKind::Plain { .. } => self.subquery(&create.query)?,
            ViewKind::Materialized { .. } => self.query(&create.query)?,
        };
        relation.order.clear();
        if create.columns.len() > relation.items.len() {
            fail!(SYNTAX_ERROR, "CREATE VIEW specifies more column names than columns");
        }
        let fields = rename_fields(relation.fields(), &create.columns);
        check_column_count(fields.len())?;
        let mut names = HashSet::new();
        if let Some(field) = fields.iter().find(|field| !names.insert(&field.name)) {
            return Err(duplicate_column(&field.name));
        }
        Ok(View { fields, query: self.definition(relation)? })
    }

    /// Other views read a view's columns by position, and dataflows have its query built in.
    fn check_replacement(&self, old: &Object, fields: &[Field]) -> Result<()> {
        let ObjectKind::View(view) = &old.kind else {
            fail!(WRONG_OBJECT_TYPE, "\"{}\" is not a view", old.name);
        };
        if fields.len() < view.fields.len() {
            fail!(INVALID_TABLE_DEFINITION, "cannot drop columns from view");
        }
        if let Some((old, new)) = view.fields.iter().zip(fields).find(|(old, new)| old != new) {
            let name = &old.name;
            if *name != new.name {
                fail!(
                    INVALID_TABLE_DEFINITION,
                    "cannot change name of view column \"{name}\" to \"{}\"",
                    new.name
                );
            }
            let [from, to] = [old, new].map(|field| type_text(&field.ty, field.typmod));
            fail!(
                INVALID_TABLE_DEFINITION,
                "cannot change data type of view column \"{name}\" from {from} to {to}"
            );
        }
        for reached in with_dependents(self.context.catalog, [old]) {
            let object = reached.object;
            if self.reads.contains(&object.id) {
                fail!(INVALID_OBJECT_DEFINITION, "view \"{}\" would depend on itself", old.name);
            }
            if object.has_arrangement() {
                let hint = format!("Drop {} {} first.", object.noun(), object.name);
                return Err(
                    Error::unsupported("replacing a view that is being maintained").with_hint(hint)
                );
            }
        }
        Ok(())
    }
}

/// A maintained query must depend on the data alone.
pub(super) fn check_maintainable(query: Query, what: &str) -> Result<Query> {
    check_no_parameters(&query, what)?;
    let volatile = find_op(&query, |op| match op {
        Op::Call(function, _) if function.volatility == Volatility::Volatile => Some(function.name),
        _ => None,
    });
    match volatile {
        Some(name) => Err(Error::unsupported(format!("the volatile function {name}() in {what}"))
            .with_hint(
                "Its rows must depend on the data alone. Store the function's results in a table.",
            )),
        None => Ok(query),
    }
}

fn check_no_parameters(query: &Query, what: &str) -> Result<()> {
    match find_op(query, |op| matches!(op, Op::Parameter(_)).then_some(())) {
        Some(()) => Err(Error::unsupported(format!("a parameter in {what}"))
            .with_hint("Write the value in the query, or join with a table that holds it.")),
        None => Ok(()),
    }
}

fn find_op<T>(query: &Query, test: impl Fn(&Op) -> Option<T>) -> Option<T> {
    let mut found = None;
    query.output.rel.walk(&mut |rel| {
        for expr in rel.exprs() {
            expr.walk(&mut |expr| found = found.take().or_else(|| test(&expr.op)));
        }
    });
    found
}
