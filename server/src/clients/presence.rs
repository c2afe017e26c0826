//! What other connections can see of one, and how they stop it.

use std::net::{Shutdown, SocketAddr};
use std::sync::Arc;

use parking_lot::Mutex;
use tidewell_planner::RoleId;

use super::{Activity, Admission, Clients, cancelled, shutting_down};

/// As much of a statement as PostgreSQL shows.
const QUERY_BYTES: usize = 1023;

/// Times are values of `timestamptz`.
#[derive(Clone, Default)]
pub(crate) struct Presence {
    /// Its name and its OID.
    pub(crate) database: (String, u32),
    pub(crate) user: String,
    /// There is none until its session has begun.
    pub(crate) role: Option<RoleId>,
    pub(crate) application: String,
    pub(crate) address: Option<SocketAddr>,
    pub(crate) connected: i64,
    pub(crate) transaction_start: Option<i64>,
    pub(crate) query_start: Option<i64>,
    /// The latest statement.
    query: String,
}

#[derive(Clone, Copy)]
pub(crate) enum Interruption {
    Cancel,
    Terminate,
}

impl Presence {
    pub(super) fn at(address: Option<SocketAddr>) -> Self {
        Self { address, ..Self::default() }
    }

    pub(crate) fn set_query(&mut self, text: &str) {
        text[..text.floor_char_boundary(QUERY_BYTES)].clone_into(&mut self.query);
    }

    /// A text that may set a password is cut short.
    pub(crate) fn query(&self) -> String {
        let lower = self.query.to_ascii_lowercase();
        let after = |keyword: &str| {
            let defines =
                |&at: &usize| ["create", "alter"].iter().any(|it| lower[..at].contains(it));
            Some(lower.match_indices(keyword).map(|it| it.0).find(defines)? + keyword.len())
        };
        let of_source = |keyword: &str| {
            after("source").and_then(|at| Some(at + lower[at..].find(keyword)? + keyword.len()))
        };
        let cuts = [after("password"), of_source("postgres"), of_source("connection")];
        match cuts.into_iter().flatten().min() {
            Some(end) => format!("{} ********", &self.query[..end]),
            None => self.query.clone(),
        }
    }
}

impl Admission<'_> {
    pub(crate) fn presence(&self) -> Arc<Mutex<Presence>> {
        Arc::clone(&self.client.presence)
    }
}

impl Clients {
    /// In order of id.
    pub(crate) fn census(&self) -> Vec<(u32, Activity, Presence)> {
        let open = self.open.lock();
        let clients = open.clients.values();
        let mut all: Vec<_> = clients
            .map(|it| (it.key.id, it.clock.lock().activity, it.presence.lock().clone()))
            .collect();
        all.sort_unstable_by_key(|it| it.0);
        all
    }

    /// Returns whether there is such a connection.
    pub(crate) fn interrupt(&self, id: u32, how: Interruption) -> bool {
        let Some(client) = self.open.lock().clients.get(&id).cloned() else { return false };
        match how {
            Interruption::Cancel => client.cancel.cancel(cancelled()),
            Interruption::Terminate => {
                client.clock.lock().end = Some(shutting_down());
                client.cancel.cancel(shutting_down());
                // That wakes the thread. It fails only if the client has gone already.
                let _ = client.socket.shutdown(Shutdown::Read);
            }
        }
        true
    }
}
