//! `DROP`, and what goes with the objects that it names.
//!
//! Removal always cascades, and notes its casualties. Without `CASCADE`, any is then an error.

use std::collections::HashSet;
use std::sync::Arc;

use tidewell_data::{Error, Result, SqlState};
use tidewell_plan::{ArrangementId, Expr};
use tidewell_syntax::{ast, quote_identifier};

use super::constraint::is_constraint;
use super::draft::Draft;
use super::expression::named_objects;
use super::types::field_objects;
use crate::{Action, Catalog, Edit, Field, Object, ObjectKind, TableColumn};

/// How many dependents a message lists, as in PostgreSQL.
const MAX_LISTED: usize = 100;

/// Something that was removed because what it depends on was, both as messages describe them.
pub(super) struct Casualty {
    lost: String,
    cause: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Behavior {
    Restrict,
    Cascade,
}

pub(super) struct Reached<'a> {
    pub(super) object: &'a Object,
    /// The object that it depends on. The search started from those that have none.
    through: Option<&'a Object>,
}

impl Behavior {
    pub(super) fn of(cascade: bool) -> Self {
        if cascade { Self::Cascade } else { Self::Restrict }
    }
}

impl Draft<'_> {
    pub(super) fn drop_objects(&mut self, drop: &ast::DropObjects) -> Result<()> {
        let subjects = match drop.kind {
            ast::ObjectKind::Schema => self.drop_schemas(drop)?,
            _ => self.drop_named(drop)?,
        };
        let only = <[String; 1]>::try_from(subjects).ok().map(|[only]| only);
        self.settle(only, Behavior::of(drop.cascade))
    }

    /// Removes objects, and what depends on them. A table or a composite type only loses the part
    /// that does.
    pub(super) fn remove(&mut self, roots: &[ArrangementId]) -> Result<()> {
        let before = self.catalog.clone();
        let doomed =
            with_dependents(&before, roots.iter().filter_map(|&id| Some(&**before.get(id)?)));
        let ids: HashSet<_> = doomed.iter().map(|reached| reached.object.id).collect();
        for Reached { object, through } in doomed.iter().rev() {
            if let Some(cause) =
                through.filter(|it| object.owner().or(object.parent()) != Some(it.id))
            {
                self.lose(describe(object), &describe(cause));
            }
        }
        for Reached { object, .. } in &doomed {
            for user in before.dependents(object.id).filter(|user| has_parts(user)) {
                match self.catalog.get(user.id).cloned() {
                    Some(_) if ids.contains(&user.id) => {
                        self.change(user.id, |user| user.dependencies.clear())?;
                    }
                    Some(user) => self.detach(&user, object)?,
                    None => {}
                }
            }
            if self.catalog.get(object.id).is_some() {
                if let Some(parent) = object.parent().filter(|parent| !ids.contains(parent)) {
                    self.disown(parent, object)?;
                }
                self.edit(Edit::Drop(object.id))?;
                self.actions.extend(object.has_arrangement().then_some(Action::Remove(object.id)));
            }
        }
        Ok(())
    }

    pub(super) fn lose(&mut self, lost: String, cause: &str) {
        self.casualties.push(Casualty { lost, cause: cause.to_owned() });
    }

    /// Reports the casualties of dropping `subject`, or several things.
    pub(super) fn settle(&mut self, subject: Option<String>, behavior: Behavior) -> Result<()> {
        let casualties = std::mem::take(&mut self.casualties);
        if casualties.is_empty() {
            return Ok(());
        }
        if behavior == Behavior::Restrict {
            let message = match subject {
                Some(only) => format!("cannot drop {only} because other objects depend on it"),
                None => "cannot drop desired object(s) because other objects depend on them".into(),
            };
            let lines = casualties.iter().map(|it| format!("{} depends on {}", it.lost, it.cause));
            return Err(Error::new(SqlState::DEPENDENT_OBJECTS_STILL_EXIST, message)
                .with_detail(listing(lines))
                .with_hint("Use DROP ... CASCADE to drop the dependent objects too."));
        }
        let lines = listing(casualties.iter().map(|it| format!("drop cascades to {}", it.lost)));
        self.notices.push(match casualties.len() {
            1 => error!(SUCCESSFUL_COMPLETION, "{lines}"),
            count => error!(SUCCESSFUL_COMPLETION, "drop cascades to {count} other objects")
                .with_detail(lines),
        });
        Ok(())
    }

    /// Returns their descriptions.
    fn drop_named(&mut self, drop: &ast::DropObjects) -> Result<Vec<String>> {
        let mut named = Vec::new();
        for name in &drop.names {
            if let Some(object) = self.context.find(name)? {
                self.check_droppable(object, drop.kind)?;
                named.push(object);
                continue;
            }
            let message = format!("{} \"{}\" does not exist", noun(drop.kind), name.name);
            let error = match drop.kind {
                _ if drop.if_exists => error!(SUCCESSFUL_COMPLETION, "{message}"),
                _ if name.schema.is_some()
                    && let Err(error) = self.context.creation_schema(name) =>
                {
                    error
                }
                ast::ObjectKind::Index | ast::ObjectKind::Type | ast::ObjectKind::Domain => {
                    error!(UNDEFINED_OBJECT, "{message}")
                }
                _ => error!(UNDEFINED_TABLE, "{message}"),
            };
            self.excuse(error, drop.if_exists)?;
        }
        if drop.kind == ast::ObjectKind::Index {
            named.iter().try_for_each(|index| self.drop_index(index))?;
        } else {
            self.remove(&named.iter().map(|object| object.id).collect::<Vec<_>>())?;
        }
        Ok(named.into_iter().map(|object| describe(object)).collect())
    }

    fn drop_schemas(&mut self, drop: &ast::DropObjects) -> Result<Vec<String>> {
        let (mut schemas, mut contents) = (Vec::new(), Vec::new());
        for ast::Name { name, .. } in &drop.names {
            if name.starts_with("pg_") {
                fail!(INSUFFICIENT_PRIVILEGE, "cannot drop system schema \"{name}\"");
            } else if !self.catalog.has_schema(name) {
                let error = error!(INVALID_SCHEMA_NAME, "schema \"{name}\" does not exist");
                self.excuse(error, drop.if_exists)?;
            } else if !schemas.contains(&name) {
                schemas.push(name);
                let mut objects: Vec<_> = self.context.catalog.contents(name).collect();
                objects.sort_by_key(|object| object.id);
                for object in objects.into_iter().filter(|object| object.owner().is_none()) {
                    self.lose(describe(object), &format!("schema {name}"));
                    contents.push(object.id);
                }
            }
        }
        self.remove(&contents)?;
        schemas.iter().try_for_each(|&name| self.edit(Edit::DropSchema(name.clone())))?;
        Ok(schemas.iter().map(|name| format!("schema {name}")).collect())
    }

    /// Removes the parts of a table or a composite type that need `doomed`.
    fn detach(&mut self, user: &Object, doomed: &Object) -> Result<()> {
        let (whole, cause) = (describe(user), describe(doomed));
        let has_type =
            |field: &Field| field_objects(std::slice::from_ref(field)).contains(&doomed.id);
        let needs = |expr: &Expr| named_objects(expr).contains(&doomed.id);
        let ObjectKind::Table(table) = &user.kind else {
            let fields = user.fields().unwrap_or_default();
            let (lost, kept): (Vec<_>, Vec<_>) = fields.into_iter().partition(has_type);
            lost.iter().for_each(|it| self.lose(format!("column {} of {whole}", it.name), &cause));
            return self.change(user.id, |user| {
                user.dependencies = field_objects(&kept).into_iter().collect();
                user.kind = ObjectKind::Composite(kept);
            });
        };
        for column in &table.columns {
            let name = &column.field.name;
            if has_type(&column.field)
                || column.domain_id() == Some(doomed.id)
                || column.generated.iter().any(needs)
            {
                self.lose(format!("column {name} of {whole}"), &cause);
                self.drop_column(table.id, name)?;
            } else if column.default.iter().any(needs) {
                self.lose(format!("default value for column {name} of {whole}"), &cause);
                self.put_column(
                    table.id,
                    TableColumn { default: None, source: None, ..column.clone() },
                )?;
            }
        }
        for check in self.table(table.id)?.checks.iter().filter(|check| needs(&check.condition)) {
            self.lose(format!("constraint {} on {whole}", check.name), &cause);
            self.drop_constraint(table.id, &check.name)?;
        }
        for key in self.table(table.id)?.foreign_keys.iter().filter(|key| key.parent == doomed.id) {
            self.lose(format!("constraint {} on {whole}", key.name), &cause);
            self.drop_constraint(table.id, &key.name)?;
        }
        Ok(())
    }

    fn check_droppable(&mut self, object: &Arc<Object>, kind: ast::ObjectKind) -> Result<()> {
        let (name, actual) = (&object.name, object.noun());
        let required = |by: String| {
            let subject = format!("{} {name}", noun(kind));
            error!(DEPENDENT_OBJECTS_STILL_EXIST, "cannot drop {subject} because {by} requires it")
        };
        if kind == ast::ObjectKind::Type && actual != "type" && object.fields().is_some() {
            return Err(required(describe(object)));
        }
        check_kind(object, kind).map_err(|error| {
            let command = actual.to_uppercase();
            error.with_hint(format!("Use DROP {command} to remove {}.", with_article(actual)))
        })?;
        let Some(table) = object.owner().and_then(|id| self.context.catalog.get(id)) else {
            return Ok(());
        };
        if is_constraint(object) {
            return Err(required(format!("constraint {name} on {}", describe(table))));
        }
        if let (ObjectKind::Sequence(_), ObjectKind::Table(of)) = (&object.kind, &table.kind) {
            let draws = |it: &&TableColumn| {
                it.default.iter().any(|e| named_objects(e).contains(&object.id))
            };
            if let Some(column) = of.columns.iter().filter(draws).find(|it| it.identity.is_some()) {
                return Err(required(format!(
                    "column {} of {}",
                    column.field.name,
                    describe(table)
                )));
            }
            self.detach(&*self.object(table.id)?, object)?;
        }
        Ok(())
    }
}

/// The objects and those that cannot do without them, each before those that it depends on.
pub(super) fn with_dependents<'a>(
    catalog: &'a Catalog,
    roots: impl IntoIterator<Item = &'a Object>,
) -> Vec<Reached<'a>> {
    enum Visit<'a> {
        Enter(Reached<'a>),
        Leave(Reached<'a>),
    }
    let roots: Vec<_> = roots.into_iter().collect();
    let root_ids: HashSet<_> = roots.iter().map(|root| root.id).collect();
    let mut stack: Vec<_> =
        roots.into_iter().map(|object| Visit::Enter(Reached { object, through: None })).collect();
    let (mut seen, mut order) = (HashSet::new(), Vec::new());
    while let Some(visit) = stack.pop() {
        match visit {
            Visit::Enter(reached) if seen.insert(reached.object.id) => {
                let parent = reached.object;
                stack.push(Visit::Leave(reached));
                let whole = catalog
                    .dependents(parent.id)
                    .filter(|it| !has_parts(it) || it.parent() == Some(parent.id));
                stack.extend(whole.map(|object| {
                    let through = (!root_ids.contains(&object.id)).then_some(parent);
                    Visit::Enter(Reached { object, through })
                }));
            }
            Visit::Enter(_) => {}
            Visit::Leave(reached) => order.push(reached),
        }
    }
    order
}

pub(super) fn check_kind(object: &Object, kind: ast::ObjectKind) -> Result<()> {
    if kind == ast::ObjectKind::Domain && object.as_domain().is_none() {
        fail!(WRONG_OBJECT_TYPE, "\"{}\" is not a domain", object.name);
    }
    if object.noun() != noun(kind) {
        fail!(WRONG_OBJECT_TYPE, "\"{}\" is not {}", object.name, with_article(noun(kind)));
    }
    Ok(())
}

pub(super) fn describe(object: &Object) -> String {
    format!("{} {}", object.noun(), quote_identifier(&object.name))
}

/// Whether it outlives what it depends on, by losing a column, a default or a constraint.
fn has_parts(object: &Object) -> bool {
    matches!(object.kind, ObjectKind::Table(_) | ObjectKind::Composite(_))
}

fn noun(kind: ast::ObjectKind) -> &'static str {
    match kind {
        ast::ObjectKind::Table => "table",
        ast::ObjectKind::View => "view",
        ast::ObjectKind::MaterializedView => "materialized view",
        ast::ObjectKind::Index => "index",
        ast::ObjectKind::Sequence => "sequence",
        ast::ObjectKind::Schema => "schema",
        ast::ObjectKind::Type | ast::ObjectKind::Domain => "type",
    }
}

fn with_article(noun: &str) -> String {
    format!("{} {noun}", if noun == "index" { "an" } else { "a" })
}

fn listing(lines: impl ExactSizeIterator<Item = String>) -> String {
    let omitted = lines.len().saturating_sub(MAX_LISTED);
    let rest = (omitted > 0).then(|| format!("and {omitted} other objects"));
    lines.take(MAX_LISTED).chain(rest).collect::<Vec<_>>().join("\n")
}
