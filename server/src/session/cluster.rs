//! What a change of roles or databases takes, beyond that of one database's catalog.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tidewell_data::{Error, Result, SqlState};
use tidewell_planner::{Catalog, Edit};

use super::Session;
use super::change::Undo;
use super::durable::{Unsaved, edits};
use super::identity::check_interrupts;
use crate::clients::Interruption;
use crate::database::Database;
use crate::server::Shared;

/// How long `DROP DATABASE` waits for its clients to leave, as in PostgreSQL, and how often it looks.
const PATIENCE: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(10);

impl Session {
    /// The server, if the transaction has changed its roles or databases.
    pub(super) fn changed_server(&self) -> Option<Arc<Shared>> {
        let (change, server) = self.transaction.change.as_ref().zip(self.server.as_ref())?;
        edits(&change.unsaved).any(Edit::is_shared).then(|| Arc::clone(&server.shared))
    }

    /// Comes before a commit, under the cluster's lock.
    pub(super) fn check_roles(&self) -> Result<()> {
        self.check_dropped_roles()?;
        self.transaction.change.iter().try_for_each(|change| {
            edits(&change.unsaved).try_for_each(|edit| change.catalog.check_roles_of(edit))
        })
    }

    /// Fails if any database has need of a role that the transaction drops.
    pub(super) fn check_dropped_roles(&self) -> Result<()> {
        let (Some(change), Some(server)) = (&self.transaction.change, self.changed_server()) else {
            return Ok(());
        };
        for edit in edits(&change.unsaved) {
            let Edit::Role(swap) = edit else { continue };
            let Some(role) = swap.dropped() else { continue };
            change.catalog.check_independent_of(role)?;
            for other in server.databases.all().iter().filter(|it| it.oid != self.database.oid) {
                let catalog = other.catalog().in_cluster(Arc::clone(change.catalog.cluster()));
                let place = format!("They are in the database {}.", other.name);
                catalog.check_independent_of(role).map_err(|error| error.with_hint(place))?;
            }
        }
        Ok(())
    }

    pub(super) fn dropped_databases(&self, steps: &[Unsaved]) -> Vec<Arc<Database>> {
        let dropped = |edit: &Edit| match edit {
            Edit::Database(swap) => self.server.as_ref()?.shared.databases.get(swap.dropped()?.oid),
            _ => None,
        };
        edits(steps).filter_map(dropped).collect()
    }

    /// Returns when the database has no clients. It gets none until the transaction rolls back.
    pub(super) fn close_database(
        &mut self,
        oid: u32,
        force: bool,
        catalog: &Catalog,
    ) -> Result<()> {
        let Some(server) = self.server.clone() else { return Ok(()) };
        let Shared { databases, clients, .. } = &*server.shared;
        let missing =
            || Error::new(SqlState::INVALID_CATALOG_NAME, "the database has been dropped");
        let database = databases.get(oid).ok_or_else(missing)?;
        database.close()?;
        self.change().undo.push(Undo::Reopen(Arc::clone(&database)));
        let deadline = Instant::now() + PATIENCE;
        while let visits @ 1.. = database.visits() {
            if Instant::now() >= deadline {
                let message =
                    format!("database \"{}\" is being accessed by other users", database.name);
                let detail = match visits {
                    1 => "There is 1 other session using the database.".to_owned(),
                    _ => format!("There are {visits} other sessions using the database."),
                };
                return Err(Error::new(SqlState::OBJECT_IN_USE, message).with_detail(detail));
            }
            let mut ended = if force { clients.census() } else { Vec::new() };
            ended.retain(|(_, _, client)| client.database.1 == oid);
            ended.iter().try_for_each(|it| check_interrupts(self.authority(catalog), &it.2))?;
            ended.iter().for_each(|it| _ = clients.interrupt(it.0, Interruption::Terminate));
            self.cancel.wait(Some(Instant::now() + POLL), || None::<()>)?;
        }
        Ok(())
    }
}
