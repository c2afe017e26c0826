//! `GRANT` and `REVOKE` of privileges. Only an owner grants, so no grant has another grantor.

use std::sync::Arc;

use tidewell_data::Result;
use tidewell_syntax::ast::{self, Guarded, Ident, Name, RoleSpec, Verb};

use super::draft::Draft;
use super::drop::check_kind;
use crate::access::{Privileges, Rights, RoleId};
use crate::{Object, ObjectKind};

struct Change {
    verb: Verb,
    privileges: Privileges,
    roles: Vec<RoleId>,
}

impl Draft<'_> {
    pub(super) fn change_privileges(
        &mut self,
        verb: Verb,
        named: &[Ident],
        on: &Guarded,
        roles: &[RoleSpec],
    ) -> Result<()> {
        let (noun, all) = match on {
            // `ON TABLE` also serves a sequence.
            Guarded::Tables(_) => ("relation", Privileges::OF_TABLE | Privileges::USAGE),
            Guarded::TablesIn(_) => ("relation", Privileges::OF_TABLE),
            Guarded::Sequences(_) | Guarded::SequencesIn(_) => {
                ("sequence", Privileges::OF_SEQUENCE)
            }
            Guarded::Schemas(_) => ("schema", Privileges::OF_SCHEMA),
            Guarded::Databases(_) => ("database", Privileges::OF_DATABASE),
        };
        let role = |spec: &RoleSpec| match spec {
            RoleSpec::Public => Ok(RoleId::PUBLIC),
            _ => self.role(spec).map(|role| role.id),
        };
        let roles = roles.iter().map(role).collect::<Result<_>>()?;
        let change = Change { verb, privileges: privileges(named, all, noun)?, roles };
        match on {
            Guarded::Tables(names) | Guarded::Sequences(names) => {
                for name in names {
                    let object = self.context.relation(name)?;
                    if noun == "sequence" {
                        check_kind(object, ast::ObjectKind::Sequence)?;
                    } else if !has_rows(object) && object.as_sequence().is_err() {
                        check_kind(object, ast::ObjectKind::Table)?;
                    } else if has_rows(object) {
                        privileges(named, Privileges::OF_TABLE, "table")?;
                    }
                    self.change_relation(object, &change)?;
                }
            }
            Guarded::TablesIn(schemas) | Guarded::SequencesIn(schemas) => {
                let is_meant = |it: &&Arc<Object>| match noun {
                    "sequence" => it.as_sequence().is_ok(),
                    _ => has_rows(it),
                };
                for Ident { name, position } in schemas {
                    let schema = self.schema(&Name::bare(name, *position))?;
                    for object in self.context.catalog.contents(&schema).filter(is_meant) {
                        self.change_relation(object, &change)?;
                    }
                }
            }
            Guarded::Schemas(schemas) => {
                for Ident { name, position } in schemas {
                    let schema = self.own_schema(&Name::bare(name, *position))?;
                    self.change_schema(schema, |it| change.make(&mut it.rights, all))?;
                }
            }
            Guarded::Databases(names) => {
                for name in names {
                    let database = self.own_database(&name.name)?;
                    let mut rights = database.spelled_rights();
                    change.make(&mut rights, all);
                    self.set_database_rights(&database, rights)?;
                }
            }
        }
        Ok(())
    }

    fn change_relation(&mut self, object: &Object, change: &Change) -> Result<()> {
        self.context.authority().check_owns(object)?;
        self.change(object.id, |it| change.make(&mut it.rights, object.privileges()))
    }
}

impl Change {
    fn make(&self, rights: &mut Rights, all: Privileges) {
        for &role in &self.roles {
            match self.verb {
                Verb::Grant => rights.grant(role, self.privileges.within(all), all),
                Verb::Revoke => rights.revoke(role, self.privileges, all),
            }
        }
    }
}

fn has_rows(object: &Object) -> bool {
    use ObjectKind::{MaterializedView, Table, View};
    matches!(object.kind, Table(_) | View(_) | MaterializedView(_))
}

fn privileges(named: &[Ident], all: Privileges, noun: &str) -> Result<Privileges> {
    let start = if named.is_empty() { all } else { Privileges::default() };
    named.iter().try_fold(start, |found, Ident { name, .. }| match Privileges::named(name) {
        Some(one) if one.meets(all) => Ok(found | one),
        Some(_) => {
            let name = name.to_ascii_uppercase();
            fail!(INVALID_GRANT_OPERATION, "invalid privilege type {name} for {noun}")
        }
        None => fail!(SYNTAX_ERROR, "unrecognized privilege type \"{name}\""),
    })
}
