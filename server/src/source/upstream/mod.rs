//! A client of PostgreSQL, for queries, `COPY` and logical replication. It blocks, and can be cancelled.

mod address;
mod link;
mod login;
pub(super) mod pgoutput;
mod socket;
mod tls;

use tidewell_data::{Error, SqlState};

pub(crate) use address::Address;
pub(super) use link::{Link, Purpose};

pub(super) fn malformed(what: &str) -> Error {
    Error::new(SqlState::PROTOCOL_VIOLATION, format!("upstream sent {what}"))
}

/// Its state is not `08006`, which would mean that the client's own connection has failed.
fn disconnected(cause: impl std::fmt::Display) -> Error {
    Error::new(SqlState::UNABLE_TO_CONNECT, format!("the connection to upstream failed: {cause}"))
}
