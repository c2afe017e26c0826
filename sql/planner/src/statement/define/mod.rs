//! Statements that change the catalog. Each works on a [`Draft`], which records what it does.

mod alter;
mod column;
mod comment;
mod constraint;
mod database;
mod domain;
mod draft;
mod drop;
mod expiry;
mod expression;
mod family;
mod grant;
mod index;
mod maintenance;
mod materialized;
mod merge;
mod names;
mod owner;
mod parameters;
mod partition;
mod reference;
mod roles;
mod sequence;
mod source;
mod table;
mod types;
mod view;

use tidewell_data::{Error, Result};
use tidewell_plan::ArrangementId;
use tidewell_syntax::ast::{self, Access, StatementKind, Verb};

pub(crate) use expression::{NEXT_VALUE, Purpose, Row, named_objects, next_value, stored_columns};
pub(crate) use index::sort_key;
pub use source::{SourceChange, plan_source};

use self::draft::Draft;
use crate::bind::Binder;
use crate::{Command, Context, Ddl};

/// Drops objects that exist, with all that depends on them, as the end of a session does.
pub fn plan_removal(objects: &[ArrangementId], context: &Context<'_>) -> Result<Ddl> {
    let mut draft = Draft::new(*context, "");
    draft.remove(objects)?;
    Ok(draft.finish(Command::Drop(ast::ObjectKind::Table)))
}

impl<'a> Binder<'a> {
    pub(super) fn ddl(&mut self, statement: &'a StatementKind, sql: &'a str) -> Result<Ddl> {
        use StatementKind as Kind;
        let mut draft = Draft::new(self.context, sql);
        draft.check_ownership(statement)?;
        let (command, outcome) = match statement {
            Kind::CreateTable(table) => (Command::CreateTable, draft.create_table(table)),
            Kind::CreateTableAs(table) => {
                (Command::CreateTableAs, draft.create_table_as(table, self))
            }
            Kind::CreateView(view) => {
                let command = match view.kind {
                    ast::ViewKind::Plain { .. } => Command::CreateView,
                    ast::ViewKind::Materialized { .. } => Command::CreateMaterializedView,
                };
                (command, draft.create_view(view, self))
            }
            Kind::CreateIndex(index) => (Command::CreateIndex, draft.create_index(index, self)),
            Kind::CreateSchema { name, if_not_exists, owner } => {
                (Command::CreateSchema, draft.create_schema(&name.name, owner, *if_not_exists))
            }
            Kind::CreateType(ty) if matches!(ty.definition, ast::TypeDefinition::Domain(_)) => {
                (Command::CreateDomain, draft.create_type(ty))
            }
            Kind::CreateType(ty) => (Command::CreateType, draft.create_type(ty)),
            Kind::CreateSequence(new) => (Command::CreateSequence, draft.create_sequence(new)),
            Kind::Refresh { view, with_data } => {
                (Command::Refresh, draft.refresh(view, *with_data, self))
            }
            Kind::Alter(alter) => (Command::Alter(alter.kind), draft.alter(alter)),
            Kind::Drop(objects) => (Command::Drop(objects.kind), draft.drop_objects(objects)),
            Kind::Comment(comment) => (Command::Comment, draft.comment(comment)),
            Kind::Access(access) => draft.access(access),
            Kind::Truncate(truncate) => (Command::Truncate, draft.truncate(truncate)),
            Kind::Vacuum { options, tables } => (Command::Vacuum, draft.vacuum(options, tables)),
            Kind::Analyze { options, tables } => (Command::Analyze, draft.vacuum(options, tables)),
            _ => return Err(Error::unsupported("planning a statement that acts on the session")),
        };
        outcome?;
        draft.add_references()?;
        draft.check_sources()?;
        draft.check_references()?;
        draft.check_merges()?;
        draft.check_families()?;
        draft.check_expiries()?;
        draft.check_permanence()?;
        Ok(draft.finish(command))
    }
}

impl Draft<'_> {
    fn access(&mut self, statement: &Access) -> (Command, Result<()>) {
        let tag = |verb, tags: [_; 2]| Command::Access(tags[usize::from(verb == Verb::Revoke)]);
        match statement {
            Access::CreateRole { name, options } => {
                (Command::Access("CREATE ROLE"), self.create_role(&name.name, options))
            }
            Access::AlterRole { role, options } => {
                (Command::Access("ALTER ROLE"), self.alter_role(role, options))
            }
            Access::DropRole { names, if_exists } => {
                let dropped = names.iter().try_for_each(|it| self.drop_role(&it.name, *if_exists));
                (Command::Access("DROP ROLE"), dropped)
            }
            Access::Membership { verb, groups, members } => (
                tag(*verb, ["GRANT ROLE", "REVOKE ROLE"]),
                self.change_membership(*verb, groups, members),
            ),
            Access::Privileges { verb, privileges, on, roles } => (
                tag(*verb, ["GRANT", "REVOKE"]),
                self.change_privileges(*verb, privileges, on, roles),
            ),
            Access::CreateDatabase { name, options } => {
                (Command::CreateDatabase, self.create_database(&name.name, options))
            }
            Access::GiveDatabase { name, owner } => {
                (Command::Access("ALTER DATABASE"), self.give_database(&name.name, owner))
            }
            Access::DropDatabase { name, if_exists, force } => {
                (Command::DropDatabase, self.drop_database(&name.name, *if_exists, *force))
            }
        }
    }
}
