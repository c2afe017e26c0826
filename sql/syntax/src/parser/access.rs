//! Roles, `GRANT` and `REVOKE`, and databases.

use tidewell_data::{Error, Result, SqlState};

use super::names::option;
use super::{Parser, malformed};
use crate::ast::{
    Access, Guarded, Ident, OptionValue, RoleAttribute, RoleOptions, RoleSpec, Secret,
    StatementKind, Verb,
};
use crate::lexer::TokenKind;

const ATTRIBUTES: [(&str, RoleAttribute); 5] = [
    ("superuser", RoleAttribute::Superuser),
    ("createdb", RoleAttribute::CreateDb),
    ("createrole", RoleAttribute::CreateRole),
    ("inherit", RoleAttribute::Inherit),
    ("login", RoleAttribute::Login),
];

const OTHER_ROLE_OPTIONS: &[&str] = &[
    "admin",
    "bypassrls",
    "connection limit",
    "in database",
    "rename",
    "replication",
    "reset",
    "role",
    "set",
    "sysid",
    "user",
    "valid until",
];

const OTHER_GUARDED: &[&str] = &[
    "all functions",
    "all procedures",
    "all routines",
    "domain",
    "foreign",
    "function",
    "language",
    "large object",
    "parameter",
    "procedure",
    "routine",
    "tablespace",
    "type",
];

impl Parser<'_> {
    /// Whether a statement about roles, privileges or databases comes next.
    pub(super) fn at_access(&self) -> bool {
        match self.word {
            "grant" | "revoke" => true,
            "create" | "alter" | "drop" => match self.peek(1) {
                "user" => self.peek(2) != "mapping" || !matches!(self.peek(3), "for" | "if"),
                noun => matches!(noun, "role" | "group" | "database"),
            },
            _ => false,
        }
    }

    pub(super) fn access(&mut self) -> Result<StatementKind> {
        let access = match self.take(self.word) {
            "grant" => self.grant(Verb::Grant)?,
            "revoke" => self.grant(Verb::Revoke)?,
            verb => match (verb, self.take(self.word)) {
                ("create", "database") => self.create_database()?,
                ("alter", "database") => {
                    let name = self.ident()?;
                    match self.after("owner to", Self::role_spec)? {
                        Some(owner) => Access::GiveDatabase { name, owner },
                        None => return self.unsupported("ALTER DATABASE other than OWNER TO"),
                    }
                }
                (_, "database") => {
                    let (if_exists, name) = (self.eat_phrase("if exists"), self.ident()?);
                    let force = self.eat_phrase("with ( force )") || self.eat_phrase("( force )");
                    Access::DropDatabase { name, if_exists, force }
                }
                ("create", noun) => {
                    let (name, mut options) = (self.ident()?, self.role_options()?);
                    if options.attributes.iter().all(|it| it.0 != RoleAttribute::Login) {
                        options.attributes.push((RoleAttribute::Login, noun == "user"));
                    }
                    Access::CreateRole { name, options }
                }
                ("alter", "group") => return self.unsupported("ALTER GROUP"),
                ("alter", _) => {
                    self.refuse_after("alter role ", &["all"])?;
                    Access::AlterRole { role: self.role_spec()?, options: self.role_options()? }
                }
                _ => {
                    let if_exists = self.eat_phrase("if exists");
                    Access::DropRole { names: self.list(Self::ident)?, if_exists }
                }
            },
        };
        Ok(StatementKind::Access(Box::new(access)))
    }

    pub(super) fn role_spec(&mut self) -> Result<RoleSpec> {
        Ok(match self.word {
            "current_user" | "current_role" => self.take(RoleSpec::CurrentUser),
            "session_user" => self.take(RoleSpec::SessionUser),
            _ => match self.ident()?.name {
                name if name == "public" => RoleSpec::Public,
                name => RoleSpec::Named(name),
            },
        })
    }

    fn role_options(&mut self) -> Result<RoleOptions> {
        let mut options = RoleOptions::default();
        self.eat("with");
        while !self.at_statement_end() {
            // These say what holds of every role.
            if self.eat_any(&["noreplication", "nobypassrls"])
                || self.eat_phrase("connection limit - 1")
            {
                continue;
            }
            self.refuse_after("role option ", OTHER_ROLE_OPTIONS)?;
            let (position, word) = (self.position(), self.word.trim_start_matches("no"));
            let is_repeated = if self.eat("password") || self.eat_phrase("encrypted password") {
                let password = self.password()?;
                options.password.replace(password).is_some()
            } else if self.eat_phrase("in role") || self.eat_phrase("in group") {
                let groups = self.list(Self::ident)?;
                !std::mem::replace(&mut options.groups, groups).is_empty()
            } else if let Some(&(_, attribute)) = ATTRIBUTES.iter().find(|it| it.0 == word) {
                options.attributes.push((attribute, self.take(word == self.word)));
                options.attributes.iter().filter(|it| it.0 == attribute).count() > 1
            } else {
                return Err(unquoted("an option of the role is not recognized"));
            };
            if is_repeated {
                return malformed("conflicting or redundant options", position);
            }
        }
        Ok(options)
    }

    fn password(&mut self) -> Result<Option<Secret>> {
        match self.kind() {
            TokenKind::String => Ok(Some(Secret::new(self.take_quoted()))),
            _ if self.eat("null") => Ok(None),
            _ => Err(unquoted("PASSWORD needs a string in single quotes, or NULL")),
        }
    }

    fn grant(&mut self, verb: Verb) -> Result<Access> {
        self.refuse_after("revoke ", &["grant option", "admin option"])?;
        let is_all = self.eat_phrase("all privileges") || self.eat("all");
        let names = if is_all { Vec::new() } else { self.list(Self::label)? };
        if self.word == "(" {
            return self.unsupported("a privilege on columns");
        }
        let on = self.after("on", Self::guarded)?;
        if is_all && on.is_none() {
            return self.unexpected();
        }
        self.expect(if verb == Verb::Grant { "to" } else { "from" })?;
        let roles = self.list(|p| {
            p.eat("group");
            p.role_spec()
        })?;
        self.refuse(&["with grant option", "with admin option", "granted by"])?;
        // No grant depends on another.
        if verb == Verb::Revoke {
            self.cascade();
        }
        Ok(match on {
            Some(on) => Access::Privileges { verb, privileges: names, on, roles },
            None => Access::Membership { verb, groups: names, members: roles },
        })
    }

    fn guarded(&mut self) -> Result<Guarded> {
        if !matches!(self.peek(1), "to" | "from" | "," | ".") {
            self.refuse_after("grant on ", OTHER_GUARDED)?;
            type ByName = fn(Vec<Ident>) -> Guarded;
            let by_name: [(&str, ByName); 4] = [
                ("all tables in schema", Guarded::TablesIn),
                ("all sequences in schema", Guarded::SequencesIn),
                ("schema", Guarded::Schemas),
                ("database", Guarded::Databases),
            ];
            if let Some(guarded) = self.choose(&by_name) {
                return self.list(Self::ident).map(guarded);
            }
            if self.eat("sequence") {
                return self.list(Self::name).map(Guarded::Sequences);
            }
            self.eat("table");
        }
        self.list(Self::name).map(Guarded::Tables)
    }

    fn create_database(&mut self) -> Result<Access> {
        let (name, mut options) = (self.ident()?, Vec::new());
        self.eat("with");
        while !self.at_statement_end() {
            let position = self.position();
            let name = match self.eat_phrase("connection limit") {
                true => "connection_limit".to_owned(),
                false => self.label()?.name,
            };
            self.eat("=");
            if !self.eat("default") {
                options.push(option(&name, position, Some(OptionValue::Text(self.text_value()?))));
            }
        }
        Ok(Access::CreateDatabase { name, options })
    }
}

/// A syntax error that does not repeat the text, which may be a password.
fn unquoted(message: &str) -> Error {
    Error::new(SqlState::SYNTAX_ERROR, format!("syntax error: {message}"))
}
