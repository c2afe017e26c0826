//! Roles, privileges and databases.

use std::fmt;

use super::{Ident, Name, NamedOption};

#[derive(Clone, Debug, PartialEq)]
pub enum Access {
    /// `CREATE USER` has the attribute `Login`, unless it says otherwise.
    CreateRole {
        name: Ident,
        options: RoleOptions,
    },
    AlterRole {
        role: RoleSpec,
        options: RoleOptions,
    },
    DropRole {
        names: Vec<Ident>,
        if_exists: bool,
    },
    /// `GRANT` or `REVOKE` of roles.
    Membership {
        verb: Verb,
        groups: Vec<Ident>,
        members: Vec<RoleSpec>,
    },
    /// No `privileges` stands for `ALL`.
    Privileges {
        verb: Verb,
        privileges: Vec<Ident>,
        on: Guarded,
        roles: Vec<RoleSpec>,
    },
    CreateDatabase {
        name: Ident,
        options: Vec<NamedOption>,
    },
    /// `ALTER DATABASE … OWNER TO`.
    GiveDatabase {
        name: Ident,
        owner: RoleSpec,
    },
    DropDatabase {
        name: Ident,
        if_exists: bool,
        force: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    Grant,
    Revoke,
}

/// What privileges are on.
#[derive(Clone, Debug, PartialEq)]
pub enum Guarded {
    Tables(Vec<Name>),
    Sequences(Vec<Name>),
    TablesIn(Vec<Ident>),
    SequencesIn(Vec<Ident>),
    Schemas(Vec<Ident>),
    Databases(Vec<Ident>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum RoleSpec {
    Named(String),
    Public,
    CurrentUser,
    SessionUser,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct RoleOptions {
    /// Each is there at most once, and is false if it was written with `NO`.
    pub attributes: Vec<(RoleAttribute, bool)>,
    /// The inner `None` is `PASSWORD NULL`.
    pub password: Option<Option<Secret>>,
    /// `IN ROLE`.
    pub groups: Vec<Ident>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RoleAttribute {
    Superuser,
    CreateDb,
    CreateRole,
    Inherit,
    Login,
}

/// A password, which no formatting shows.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret(String);

impl Secret {
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    pub fn reveal(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("********")
    }
}
