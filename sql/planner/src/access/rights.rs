//! Privileges, and who holds them on one thing.

use std::fmt;
use std::ops::BitOr;

use serde::{Deserialize, Serialize};
use tidewell_data::Result;

use super::RoleId;

/// Each privilege's letter and name, in the order of their bits. The letters are stored.
const NAMES: [(char, &str); 12] = [
    ('a', "insert"),
    ('r', "select"),
    ('w', "update"),
    ('d', "delete"),
    ('D', "truncate"),
    ('x', "references"),
    ('t', "trigger"),
    ('X', "execute"),
    ('U', "usage"),
    ('C', "create"),
    ('T', "temporary"),
    ('c', "connect"),
];

/// A set.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Privileges(u16);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rights {
    pub owner: RoleId,
    /// In the order of granting. Without a list, the owner has every privilege and others none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) grants: Option<Vec<(RoleId, Privileges)>>,
}

impl Privileges {
    pub const INSERT: Self = Self(1);
    pub const SELECT: Self = Self(1 << 1);
    pub const UPDATE: Self = Self(1 << 2);
    pub const DELETE: Self = Self(1 << 3);
    pub const TRUNCATE: Self = Self(1 << 4);
    pub const USAGE: Self = Self(1 << 8);
    pub const CONNECT: Self = Self(1 << 11);
    pub(crate) const REFERENCES: Self = Self(1 << 5);
    pub(crate) const CREATE: Self = Self(1 << 9);
    pub(crate) const TEMPORARY: Self = Self(1 << 10);

    pub(crate) const OF_TABLE: Self = Self((1 << 7) - 1);
    pub(crate) const OF_SEQUENCE: Self = Self(Self::SELECT.0 | Self::UPDATE.0 | Self::USAGE.0);
    pub(crate) const OF_SCHEMA: Self = Self(Self::USAGE.0 | Self::CREATE.0);
    pub(crate) const OF_DATABASE: Self = Self(Self::CREATE.0 | Self::TEMPORARY.0 | Self::CONNECT.0);

    /// The one that has this name, in any case.
    pub(crate) fn named(name: &str) -> Option<Self> {
        let name = if name.eq_ignore_ascii_case("temp") { "temporary" } else { name };
        NAMES.iter().position(|it| it.1.eq_ignore_ascii_case(name)).map(|at| Self(1 << at))
    }

    pub(crate) fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub(crate) fn within(self, all: Self) -> Self {
        Self(self.0 & all.0)
    }
}

impl BitOr for Privileges {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl fmt::Display for Privileges {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut held = (0..).zip(NAMES).filter(|(at, _)| self.meets(Self(1 << at)));
        held.try_for_each(|(_, (letter, _))| write!(out, "{letter}"))
    }
}

impl From<Privileges> for String {
    fn from(privileges: Privileges) -> Self {
        privileges.to_string()
    }
}

impl TryFrom<String> for Privileges {
    type Error = &'static str;

    fn try_from(letters: String) -> Result<Self, Self::Error> {
        letters.chars().try_fold(Self(0), |all, letter| {
            let at = NAMES.iter().position(|it| it.0 == letter).ok_or("an unknown privilege")?;
            Ok(all | Self(1 << at))
        })
    }
}

impl Default for Rights {
    fn default() -> Self {
        Self::of(RoleId::SUPERUSER)
    }
}

impl Rights {
    pub(crate) fn of(owner: RoleId) -> Self {
        Self { owner, grants: None }
    }

    pub(crate) fn is_default(&self) -> bool {
        *self == Self::default()
    }

    /// `all` is every privilege that its kind of thing has, here and below.
    pub(crate) fn held(&self, all: Privileges) -> impl Iterator<Item = (RoleId, Privileges)> {
        let own = self.grants.is_none().then_some((self.owner, all));
        own.into_iter().chain(self.grants.iter().flatten().copied())
    }

    pub(crate) fn grant(&mut self, role: RoleId, privileges: Privileges, all: Privileges) {
        let mut grants: Vec<_> = self.held(all).collect();
        match grants.iter_mut().find(|it| it.0 == role) {
            Some((_, held)) => *held = *held | privileges,
            None => grants.extend(privileges.meets(all).then_some((role, privileges))),
        }
        self.grants = Some(grants);
    }

    pub(crate) fn revoke(&mut self, role: RoleId, privileges: Privileges, all: Privileges) {
        let left = |(holder, held): (RoleId, Privileges)| {
            (holder, if holder == role { Privileges(held.0 & !privileges.0) } else { held })
        };
        self.grants = Some(self.held(all).map(left).filter(|it| it.1.meets(all)).collect());
    }

    /// The new owner takes over the old one's privileges.
    pub(crate) fn give(&mut self, owner: RoleId) {
        let old = std::mem::replace(&mut self.owner, owner);
        let Some(grants) = self.grants.as_mut().map(std::mem::take) else { return };
        for (holder, held) in grants {
            self.grant(if holder == old { owner } else { holder }, held, held);
        }
    }

    /// The owner, and each grantee but `PUBLIC`.
    pub(crate) fn roles(&self) -> Vec<RoleId> {
        let grantees = self.grants.iter().flatten().map(|it| it.0);
        grantees.filter(|&role| role != RoleId::PUBLIC).chain([self.owner]).collect()
    }

    /// How the thing called `what` depends on a role, as a message says it.
    pub(crate) fn dependence(&self, role: RoleId, what: impl Fn() -> String) -> Option<String> {
        if self.owner == role {
            return Some(format!("owner of {}", what()));
        }
        let is_held = self.grants.iter().flatten().any(|it| it.0 == role);
        is_held.then(|| format!("privileges for {}", what()))
    }
}
