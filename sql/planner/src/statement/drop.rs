//! `DROP`, and the objects that go with what it names.

use std::collections::HashSet;

use tidewell_data::{Error, Result, SqlState};
use tidewell_syntax::{ast, quote_identifier};

use super::create::skipping;
use crate::{Action, Catalog, Command, Context, Ddl, Edit, Object, ObjectKind};

/// How many dependents a message lists, as in PostgreSQL.
const MAX_LISTED: usize = 100;

pub(super) struct Reached<'a> {
    pub(super) object: &'a Object,
    /// The object that it depends on. The search started from those that have none.
    through: Option<&'a Object>,
}

pub(super) fn plan(drop: &ast::DropObjects, context: &Context<'_>) -> Result<Ddl> {
    let (command, noun) = match drop.kind {
        ast::ObjectKind::Table => (Command::DropTable, "table"),
        ast::ObjectKind::View => (Command::DropView, "view"),
        ast::ObjectKind::MaterializedView => (Command::DropMaterializedView, "materialized view"),
        ast::ObjectKind::Index => (Command::DropIndex, "index"),
        ast::ObjectKind::Sequence => return Err(Error::unsupported("DROP SEQUENCE")),
        ast::ObjectKind::Schema => return Err(Error::unsupported("DROP SCHEMA")),
        ast::ObjectKind::Type => return Err(Error::unsupported("DROP TYPE")),
    };
    let (mut ddl, mut named) = (Ddl::new(command), Vec::new());
    for name in &drop.names {
        if let Some(object) = context.find(name)? {
            check_droppable(object, noun, context.catalog)?;
            named.push(&**object);
            continue;
        }
        let state = if command == Command::DropIndex {
            SqlState::UNDEFINED_OBJECT
        } else {
            SqlState::UNDEFINED_TABLE
        };
        let message = format!("{noun} \"{}\" does not exist", name.name);
        if !drop.if_exists {
            return Err(Error::new(state, message));
        }
        ddl.notices.push(skipping(Error::new(SqlState::SUCCESSFUL_COMPLETION, message)));
    }

    let doomed = with_dependents(context.catalog, named.iter().copied());
    let unnamed = doomed.iter().rev().filter(|reached| reached.object.owner().is_none());
    let unnamed: Vec<_> =
        unnamed.filter_map(|reached| Some((reached.object, reached.through?))).collect();
    if !unnamed.is_empty() {
        if !drop.cascade {
            return Err(restricted(&named, &unnamed));
        }
        let lines =
            unnamed.iter().map(|(object, _)| format!("drop cascades to {}", describe(object)));
        ddl.notices.push(match unnamed.len() {
            1 => error!(SUCCESSFUL_COMPLETION, "{}", listing(lines)),
            count => error!(SUCCESSFUL_COMPLETION, "drop cascades to {count} other objects")
                .with_detail(listing(lines)),
        });
    }
    for Reached { object, .. } in doomed {
        ddl.edits.push(Edit::Drop(object.id));
        ddl.actions.extend(object.has_arrangement().then_some(Action::Remove(object.id)));
    }
    Ok(ddl)
}

/// The objects and all that depend on them, each before those that it depends on.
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
                stack.extend(catalog.dependents(parent.id).map(|object| {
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

fn check_droppable(object: &Object, noun: &str, catalog: &Catalog) -> Result<()> {
    let (name, actual) = (&object.name, object.noun());
    if actual != noun {
        let article = |noun: &str| if noun == "index" { "an" } else { "a" };
        let hint =
            format!("Use DROP {} to remove {} {actual}.", actual.to_uppercase(), article(actual));
        return Err(
            error!(WRONG_OBJECT_TYPE, "\"{name}\" is not {} {noun}", article(noun)).with_hint(hint)
        );
    }
    if let ObjectKind::PrimaryKey { table } = object.kind
        && let Some(table) = catalog.get(table)
    {
        let table = describe(table);
        fail!(
            DEPENDENT_OBJECTS_STILL_EXIST,
            "cannot drop index {name} because constraint {name} on {table} requires it"
        );
    }
    Ok(())
}

fn restricted(named: &[&Object], dependents: &[(&Object, &Object)]) -> Error {
    let message = match named {
        [only] => format!("cannot drop {} because other objects depend on it", describe(only)),
        _ => "cannot drop desired object(s) because other objects depend on them".to_owned(),
    };
    let lines = dependents
        .iter()
        .map(|(object, on)| format!("{} depends on {}", describe(object), describe(on)));
    Error::new(SqlState::DEPENDENT_OBJECTS_STILL_EXIST, message)
        .with_detail(listing(lines))
        .with_hint("Use DROP ... CASCADE to drop the dependent objects too.")
}

fn listing(lines: impl ExactSizeIterator<Item = String>) -> String {
    let omitted = lines.len().saturating_sub(MAX_LISTED);
    let rest = (omitted > 0).then(|| format!("and {omitted} other objects"));
    lines.take(MAX_LISTED).chain(rest).collect::<Vec<_>>().join("\n")
}

fn describe(object: &Object) -> String {
    format!("{} {}", object.noun(), quote_identifier(&object.name))
}
