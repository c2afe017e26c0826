//! `CREATE`, `ALTER` and `DROP DATABASE`.

use std::sync::Arc;

use tidewell_data::{Error, Result};
use tidewell_syntax::ast::{NamedOption, OptionValue, RoleSpec};

use super::draft::Draft;
use crate::access::{DatabaseEntry, Rights, Swap};
use crate::catalog::named_type;
use crate::statement::options;
use crate::{Action, Edit};

const LOCALES: &[&str] = &["c", "posix", "c.utf-8", "c.utf8"];

/// The options that can only say what holds of every database, and the ways to say it.
const FIXED_OPTIONS: [(&str, &[&str]); 11] = [
    ("allow_connections", &["true", "on"]),
    ("connection_limit", &["-1"]),
    ("encoding", &["utf8", "utf-8", "unicode"]),
    ("is_template", &["false", "off"]),
    ("lc_collate", LOCALES),
    ("lc_ctype", LOCALES),
    ("locale", LOCALES),
    ("locale_provider", &["libc"]),
    ("strategy", &["wal_log", "file_copy"]),
    ("tablespace", &["pg_default"]),
    ("template", &["template0", "template1"]),
];

impl Draft<'_> {
    pub(super) fn create_database(&mut self, name: &str, list: &[NamedOption]) -> Result<()> {
        options::check_distinct(list)?;
        let mut owner = RoleSpec::CurrentUser;
        for option in list {
            let (key, word) = (&option.name.name, options::word(option).unwrap_or_default());
            match (FIXED_OPTIONS.iter().find(|it| it.0 == key), &option.value) {
                (Some((_, honoured)), _) if honoured.contains(&word.as_str()) => {}
                (Some(_), _) => {
                    let feature = format!("a database with the {key} \"{word}\"");
                    return Err(Error::unsupported(feature).at(option.name.position));
                }
                (_, Some(OptionValue::Text(role))) if key == "owner" => {
                    owner = RoleSpec::Named(role.clone());
                }
                _ => return Err(options::unrecognized("CREATE DATABASE", option)),
            }
        }
        let owner = self.database_owner(&owner)?;
        if self.catalog.cluster().database_named(name).is_ok() {
            fail!(DUPLICATE_DATABASE, "database \"{name}\" already exists");
        }
        let database = DatabaseEntry::new(named_type(self.new_id(), "").oid, name, owner);
        self.edit(Edit::Database(Swap::new(None, Some(database))))
    }

    pub(super) fn give_database(&mut self, name: &str, owner: &RoleSpec) -> Result<()> {
        let (database, owner) = (self.own_database(name)?, self.database_owner(owner)?);
        let mut rights = database.rights.clone();
        rights.give(owner);
        self.set_database_rights(&database, rights)
    }

    pub(super) fn drop_database(&mut self, name: &str, if_exists: bool, force: bool) -> Result<()> {
        if let Err(error) = self.catalog.cluster().database_named(name) {
            return self.excuse(error, if_exists);
        }
        let database = self.own_database(name)?;
        if name == self.context.database {
            fail!(OBJECT_IN_USE, "cannot drop the currently open database");
        }
        if database.is_built_in() {
            return Err(Error::unsupported(format!("dropping the database {name}")));
        }
        self.actions.push(Action::CloseDatabase { oid: database.oid, force });
        self.edit(Edit::Database(Swap::new(Some(&database), None)))
    }

    pub(super) fn set_database_rights(
        &mut self,
        database: &Arc<DatabaseEntry>,
        rights: Rights,
    ) -> Result<()> {
        let after = DatabaseEntry { rights, ..DatabaseEntry::clone(database) };
        self.edit(Edit::Database(Swap::new(Some(database), Some(after))))
    }

    pub(super) fn own_database(&self, name: &str) -> Result<Arc<DatabaseEntry>> {
        let database = self.catalog.cluster().database_named(name)?;
        self.context.authority().check_owner(&database.rights, "database", name)?;
        Ok(Arc::clone(database))
    }

    fn database_owner(&self, spec: &RoleSpec) -> Result<crate::RoleId> {
        if !self.user_has(|user| user.create_db) {
            fail!(INSUFFICIENT_PRIVILEGE, "permission denied to create database");
        }
        self.new_owner(spec)
    }
}
