//! What a transaction sees of others' commits: one snapshot, or a new one for each statement.

use tidewell_data::Result;
use tidewell_dataflow::Time;
use tidewell_syntax::ast::StatementKind;

use crate::lock::Interest;
use crate::session::{Prepared, Session};

impl Session {
    /// The first statement that may read fixes the isolation level, and the snapshot with it.
    pub(in crate::session) fn begin_reading(&mut self, prepared: &Prepared) -> Result<()> {
        use StatementKind::{Fetch, Lock, Move, Reset, Set, Show, Transaction};
        let Some(kind) = prepared.kind() else { return Ok(()) };
        if !matches!(kind, Transaction(_)) {
            self.refresh_catalog()?;
        }
        let reads_nothing = matches!(
            kind,
            Transaction(_) | Set { .. } | Reset(_) | Show(_) | Lock(_) | Fetch(_) | Move(_)
        );
        if reads_nothing {
            return Ok(());
        }
        self.settings.fix_modes();
        let transaction = &mut self.transaction;
        // A subscription has times of its own, and would hold the snapshot for ever.
        if transaction.writes.is_frozen() || !self.settings.repeats_reads() || prepared.subscribes()
        {
            return Ok(());
        }
        let watch = self.database.locks.watchers.watch(Interest::Changes, || {
            let frozen = self.database.engine.freeze()?;
            let saved = transaction.savepoints.iter_mut().map(|savepoint| &mut savepoint.writes);
            saved
                .chain([&mut transaction.writes])
                .for_each(|it| it.read_from(Some(frozen.clone())));
            Ok(frozen.time())
        })?;
        transaction.watch = Some(watch);
        Ok(())
    }

    /// Comes before reading rows that may have to be followed, and lasts for the statement.
    pub(in crate::session) fn watch_departures(&mut self) -> Result<()> {
        if self.transaction.watch.is_none() {
            let watch = self.database.locks.watchers.watch(Interest::Departures, || Ok(Time(0)))?;
            self.transaction.watch = Some(watch);
        }
        Ok(())
    }

    /// Lets go of what only the last statement needed.
    pub(super) fn end_statement(&mut self) {
        self.transaction.fetched = None;
        if !self.transaction.writes.is_frozen() {
            self.transaction.watch = None;
        }
    }
}
