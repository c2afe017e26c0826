//! PostgreSQL's protocol, version 3.0. No other module knows it.
//!
//! Messages are decoded in place, and rows are encoded straight from columns into the buffer that
//! is written. A query, or a pipeline up to its `Sync`, takes one read and one write unless it or
//! its answer outgrows a buffer.

mod channel;
mod connection;
mod decode;
mod extended;
mod inbox;
mod login;
mod outbox;
mod results;
mod scram;
mod startup;

use std::net::TcpStream;
use std::sync::Arc;

use tidewell_data::{Error, SqlState};

use crate::server::Shared;
use crate::session::Severity;
use channel::Channel;
use connection::Connection;
use inbox::Inbox;
use outbox::Outbox;

/// Serves one client until it leaves.
pub(crate) fn serve(socket: &Arc<TcpStream>, shared: &Arc<Shared>) {
    let channel = Channel::new(socket);
    let (mut inbox, mut outbox) = (Inbox::new(&channel), Outbox::new(&channel));
    match startup::greet(socket, &mut inbox, &mut outbox, shared) {
        Ok(Some((admission, session))) => {
            Connection::new(inbox, outbox, session, &admission, shared).serve();
        }
        Ok(None) => {}
        Err(error) => say_farewell(&mut outbox, &error),
    }
}

fn say_farewell(outbox: &mut Outbox<'_>, error: &Error) {
    if error.state != SqlState::CONNECTION_FAILURE {
        outbox.report(Severity::Fatal, error, "");
    }
    // The client may have gone, and there is no one else to tell.
    let _ = outbox.flush();
}

fn violation(message: impl Into<String>) -> Error {
    Error::new(SqlState::PROTOCOL_VIOLATION, message)
}
