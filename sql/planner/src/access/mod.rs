//! Who may do what: roles, databases, and the owners and grants of objects.
//!
//! Privileges are checked when a statement is planned. Any change of them gives the catalog a new
//! version, so no plan outlives the privileges that it was made with.

mod authority;
mod cluster;
mod rights;
mod verifier;

pub use authority::{Authority, User};
pub use cluster::{Cluster, DatabaseEntry, Role, RoleId, Swap};
pub use rights::{Privileges, Rights};
pub use verifier::Verifier;
