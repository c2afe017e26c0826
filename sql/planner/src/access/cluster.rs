//! What the databases of a server share: the roles, and the list of databases.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tidewell_data::Result;

use super::{Privileges, Rights, Verifier};

/// Also the role's OID. None is used twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct RoleId(pub u32);

/// The names of the fields are stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Role {
    pub id: RoleId,
    pub name: String,
    pub superuser: bool,
    pub create_db: bool,
    pub create_role: bool,
    /// Whether it has the privileges of its groups without `SET ROLE`.
    pub inherit: bool,
    pub login: bool,
    pub(crate) verifier: Option<Verifier>,
    /// Takes the place of `verifier` until the server stops.
    #[serde(skip)]
    pub(crate) passing_verifier: Option<Verifier>,
    /// The roles of which it is a direct member.
    pub groups: BTreeSet<RoleId>,
}

/// The names of the fields are stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DatabaseEntry {
    pub oid: u32,
    pub name: String,
    pub rights: Rights,
}

/// A change of a role or a database, which holds only if nothing else has changed it.
#[derive(Clone, Debug)]
pub struct Swap<T> {
    pub before: Option<Arc<T>>,
    pub after: Option<Arc<T>>,
}

#[derive(Clone, Debug)]
pub struct Cluster {
    roles: BTreeMap<RoleId, Arc<Role>>,
    databases: BTreeMap<u32, Arc<DatabaseEntry>>,
}

impl RoleId {
    /// Every role. As the role that acts, it has only what all have.
    pub const PUBLIC: Self = Self(0);
    /// `postgres`, which stays a superuser.
    pub const SUPERUSER: Self = Self(10);
    /// Stands for the owner of the current database.
    pub(crate) const DATABASE_OWNER: Self = Self(6171);
}

impl Role {
    pub fn verifier(&self) -> Option<&Verifier> {
        self.passing_verifier.as_ref().or(self.verifier.as_ref())
    }

    pub(crate) fn new(id: RoleId, name: &str) -> Self {
        Self {
            id,
            name: name.to_owned(),
            superuser: false,
            create_db: false,
            create_role: false,
            inherit: true,
            login: false,
            verifier: None,
            passing_verifier: None,
            groups: BTreeSet::new(),
        }
    }
}

impl DatabaseEntry {
    /// The database of a client that names none.
    pub const DEFAULT: &str = "tidewell";

    const BUILT_IN: [(u32, &str); 2] = [(5, "postgres"), (6, Self::DEFAULT)];

    pub(crate) fn new(oid: u32, name: &str, owner: RoleId) -> Self {
        Self { oid, name: name.to_owned(), rights: Rights::of(owner) }
    }

    pub fn is_built_in(&self) -> bool {
        Self::BUILT_IN.iter().any(|it| it.0 == self.oid)
    }

    /// Its rights, with the grants that a database has until some are changed.
    pub(crate) fn spelled_rights(&self) -> Rights {
        let public = (RoleId::PUBLIC, Privileges::CONNECT | Privileges::TEMPORARY);
        let initial = || vec![public, (self.rights.owner, Privileges::OF_DATABASE)];
        Rights { grants: Some(self.rights.grants.clone().unwrap_or_else(initial)), ..self.rights }
    }
}

impl<T> Swap<T> {
    pub(crate) fn new(before: Option<&Arc<T>>, after: Option<T>) -> Self {
        Self { before: before.cloned(), after: after.map(Arc::new) }
    }

    /// The value after the change, or else before it.
    pub(crate) fn subject(&self) -> &T {
        self.after.as_ref().or(self.before.as_ref()).expect("a change has a side")
    }

    /// What it removes.
    pub fn dropped(&self) -> Option<&T> {
        self.before.as_deref().filter(|_| self.after.is_none())
    }
}

impl Default for Cluster {
    fn default() -> Self {
        let postgres = Role {
            superuser: true,
            create_db: true,
            create_role: true,
            login: true,
            ..Role::new(RoleId::SUPERUSER, "postgres")
        };
        let mut cluster = Self { roles: BTreeMap::new(), databases: BTreeMap::new() };
        cluster.put_role(postgres);
        cluster.put_role(Role::new(RoleId::DATABASE_OWNER, "pg_database_owner"));
        for (oid, name) in DatabaseEntry::BUILT_IN {
            cluster.put_database(DatabaseEntry::new(oid, name, RoleId::SUPERUSER));
        }
        cluster
    }
}

impl Cluster {
    pub fn roles(&self) -> impl Iterator<Item = &Arc<Role>> {
        self.roles.values()
    }

    pub fn role(&self, id: RoleId) -> Option<&Arc<Role>> {
        self.roles.get(&id)
    }

    pub fn role_named(&self, name: &str) -> Result<&Arc<Role>> {
        let found = self.roles().find(|role| role.name == name);
        found.ok_or_else(|| error!(UNDEFINED_OBJECT, "role \"{name}\" does not exist"))
    }

    pub fn databases(&self) -> impl Iterator<Item = &Arc<DatabaseEntry>> {
        self.databases.values()
    }

    pub(crate) fn database_named(&self, name: &str) -> Result<&Arc<DatabaseEntry>> {
        let found = self.databases().find(|database| database.name == name);
        found.ok_or_else(|| error!(INVALID_CATALOG_NAME, "database \"{name}\" does not exist"))
    }

    pub fn has_password(&self) -> bool {
        self.roles().any(|role| role.verifier().is_some())
    }

    pub fn superuser_has_password(&self) -> bool {
        self.role(RoleId::SUPERUSER).is_some_and(|role| role.verifier().is_some())
    }

    pub fn is_superuser(&self, id: RoleId) -> bool {
        id == RoleId::SUPERUSER || self.role(id).is_some_and(|role| role.superuser)
    }

    /// Whether `role` is `group`, or is in it through any number of others.
    pub fn is_member(&self, role: RoleId, group: RoleId) -> bool {
        self.reach(role, |_| true).contains(&group)
    }

    /// Gives `postgres` a password that is not stored.
    pub fn set_superuser_password(&mut self, verifier: Verifier) {
        if let Some(role) = self.roles.get_mut(&RoleId::SUPERUSER) {
            Arc::make_mut(role).passing_verifier = Some(verifier);
        }
    }

    /// Whether there is any role but the two that are built in.
    pub(crate) fn has_own_roles(&self) -> bool {
        self.roles.len() > 2
    }

    /// The role, and the groups of each role on the way that `passes`.
    pub(super) fn reach(&self, role: RoleId, passes: fn(&Role) -> bool) -> BTreeSet<RoleId> {
        let (mut found, mut unvisited) = (BTreeSet::from([role]), vec![role]);
        while let Some(id) = unvisited.pop() {
            let groups =
                self.role(id).filter(|it| passes(it)).into_iter().flat_map(|it| &it.groups);
            unvisited.extend(groups.filter(|&&group| found.insert(group)));
        }
        found
    }

    pub(crate) fn put_role(&mut self, role: Role) {
        self.roles.insert(role.id, Arc::new(role));
    }

    pub(crate) fn put_database(&mut self, database: DatabaseEntry) {
        self.databases.insert(database.oid, Arc::new(database));
    }

    /// Returns whether the change still holds.
    pub(crate) fn swap_role(&mut self, swap: &Swap<Role>) -> bool {
        let is_free = swap.before.is_some() || self.role_named(&swap.subject().name).is_err();
        is_free && replace(&mut self.roles, swap.subject().id, swap)
    }

    pub(crate) fn swap_database(&mut self, swap: &Swap<DatabaseEntry>) -> bool {
        let is_free = swap.before.is_some() || self.database_named(&swap.subject().name).is_err();
        is_free && replace(&mut self.databases, swap.subject().oid, swap)
    }
}

fn replace<K: Ord, T: PartialEq>(all: &mut BTreeMap<K, Arc<T>>, key: K, swap: &Swap<T>) -> bool {
    let before = match &swap.after {
        Some(after) => all.insert(key, Arc::clone(after)),
        None => all.remove(&key),
    };
    before == swap.before
}
