//! The tables of a source, and the commits that bring them up to date or put them in error.

use foldhash::HashMap;
use tidewell_data::interrupt::{self, Budget};
use tidewell_data::{Error, Result, SqlState};
use tidewell_dataflow::{Cancel, WriteError, Writes};
use tidewell_functions::format::Lsn;
use tidewell_plan::ArrangementId;
use tidewell_syntax::quote_identifier;

use super::changes::Changes;
use super::ledger::Fault;
use super::resolve::{duplicate, row_missing};
use super::runner::Assignment;
use super::status::Finding;
use super::upstream::pgoutput::Message;
use super::{Ledger, unfit};
use crate::lock::{Key, Mode, Scope};

/// It must not be used again after an error.
pub(super) struct Mirror<'a> {
    assignment: &'a Assignment,
    cancel: &'a Cancel,
    /// By their upstream OIDs. A table in error is not here.
    tables: HashMap<u32, Changes>,
    /// Those that have changes.
    touched: Vec<u32>,
    /// Its position is the stored one.
    ledger: Ledger,
    /// The tables that the next commit puts in error.
    failing: Vec<ArrangementId>,
}

impl<'a> Mirror<'a> {
    pub(super) fn new(assignment: &'a Assignment, cancel: &'a Cancel) -> Self {
        let ledger = assignment.status.ledger();
        let sound = assignment.tables.iter().filter(|table| ledger.fault(table.id).is_none());
        let tables = sound.filter_map(|it| Some((it.origin.as_ref()?.oid, Changes::new(it))));
        let (tables, touched, failing) = (tables.collect(), Vec::new(), Vec::new());
        Self { assignment, cancel, tables, touched, ledger, failing }
    }

    pub(super) fn durable(&self) -> Lsn {
        self.ledger.position
    }

    pub(super) fn has_changes(&self) -> bool {
        !(self.touched.is_empty() && self.failing.is_empty())
    }

    /// Fails where a statement with these changes would, for lack of memory. Upstream keeps them.
    pub(super) fn check_room(&self) -> Result<()> {
        let mut touched = self.touched.iter().filter_map(|oid| self.tables.get(oid));
        if touched.any(Changes::adds_rows) {
            interrupt::check().and_then(|()| Budget::get().check_room_for_rows())?;
        }
        Ok(())
    }

    pub(super) fn take(&mut self, message: Message<'_>) {
        match message {
            Message::Relation { table, columns } => self.change(table, |it| it.describe(&columns)),
            Message::Change { table, old, new } => self.change(table, |it| it.push(old, new)),
            Message::Truncate(tables) => {
                tables.into_iter().for_each(|table| self.change(table, Changes::truncate));
            }
            _ => {}
        }
    }

    /// Puts every table in error, for a cause that only a new slot mends. Returns that with its hint.
    pub(super) fn lose_all(&mut self, cause: Error) -> Result<Error> {
        let name = quote_identifier(&self.assignment.name);
        let hint = format!("Run ALTER SOURCE {name} REFRESH.");
        for oid in self.tables.keys().copied().collect::<Vec<_>>() {
            self.fail_with(oid, &cause, |_| hint.clone());
        }
        self.commit_findings().map(|()| cause.with_hint(hint))
    }

    pub(super) fn commit_findings(&mut self) -> Result<()> {
        self.commit(self.assignment.status.position(), false)
    }

    /// Commits the changes, which must be those of whole transactions up to `position`.
    pub(super) fn commit(&mut self, position: Lsn, must_last: bool) -> Result<()> {
        let Assignment { database, name, status, .. } = self.assignment;
        let findings = status.findings();
        findings.iter().for_each(|(table, finding)| self.note(*table, finding));
        if self.has_changes() || !findings.is_empty() || must_last && position > self.durable() {
            self.check_room()?;
            // Like any writer, it keeps out those who index its tables.
            let mut locks = database.locks.new_owner();
            let touched = self.touched.iter().filter_map(|oid| self.tables.get(oid));
            let keys: Vec<Key> = touched.map(|it| it.table.id.into()).collect();
            locks.acquire(Scope::Objects, &keys, Mode::RowExclusive, self.cancel, None)?;
            let mut writes = self.stage()?;
            let is_whole = !(self.failing.is_empty() && findings.is_empty());
            let failing = std::mem::take(&mut self.failing);
            failing.iter().for_each(|&table| writes.set_fault(table, self.ledger.fault(table)));
            self.ledger.position = position;
            let entries = match is_whole {
                true => self.ledger.entries(database.keys(), name),
                false => vec![Ledger::put_position(position, database.keys(), name)],
            };
            database.engine.commit(writes, entries, self.cancel).map_err(plain)?;
            status.note_stored(position, is_whole.then_some(&self.ledger), findings.len());
            for fault in failing.into_iter().filter_map(|table| self.ledger.fault(table)) {
                log!("{:?}", fault.message);
            }
        }
        status.advance(position);
        Ok(())
    }

    fn stage(&mut self) -> Result<Writes> {
        let (engine, mut writes) = (&self.assignment.database.engine, Writes::default());
        for oid in std::mem::take(&mut self.touched) {
            let Some(changes) = self.tables.get_mut(&oid) else { continue };
            let id = changes.table.id;
            let stored = engine.pin(&[id], &mut Writes::default(), self.cancel)?;
            let staged = changes.take(&stored).and_then(|rows| {
                engine.stage(&mut writes, id, rows).map_err(|error| match plain(error) {
                    error if error.state == SqlState::SERIALIZATION_FAILURE => row_missing(),
                    error if error.state.code().starts_with("22") => {
                        let hint = "Drop the index.";
                        unfit("an index cannot take a row")
                            .with_detail(&error.message)
                            .with_hint(hint)
                    }
                    error => error,
                })
            });
            match staged {
                Err(cause) if cause.state == SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE => {
                    self.fail(oid, &cause);
                }
                outcome => outcome?,
            }
        }
        Ok(writes)
    }

    fn change(&mut self, oid: u32, change: impl FnOnce(&mut Changes) -> Result<()>) {
        let Some(changes) = self.tables.get_mut(&oid) else { return };
        let was_empty = changes.is_empty();
        match change(changes) {
            Ok(()) => self.touched.extend((was_empty && !changes.is_empty()).then_some(oid)),
            Err(cause) => self.fail(oid, &cause),
        }
    }

    fn note(&mut self, table: ArrangementId, finding: &Finding) {
        let Some((&oid, _)) = self.tables.iter().find(|it| it.1.table.id == table) else { return };
        match finding {
            Finding::Drift(cause) => self.fail(oid, cause),
            Finding::Partitions(all) => {
                self.ledger.tables.entry(table.0).or_default().partitions.clone_from(all);
            }
        }
    }

    fn fail(&mut self, oid: u32, cause: &Error) {
        let source = quote_identifier(&self.assignment.name);
        self.fail_with(oid, cause, |table| {
            let refresh = format!("ALTER SOURCE {source} REFRESH TABLE {table}");
            match &cause.hint {
                Some(first) => format!("{first} Then run {refresh}."),
                None => format!("Run {refresh}."),
            }
        });
    }

    /// The table's changes since the last commit go with it, since no one can read it from then on.
    fn fail_with(&mut self, oid: u32, cause: &Error, hint: impl FnOnce(&str) -> String) {
        let Some(Changes { table, .. }) = self.tables.remove(&oid) else { return };
        let [source, name] = [&self.assignment.name, &table.name].map(|it| quote_identifier(it));
        let message = format!("source table {source}.{name} is out of date: {}", cause.message);
        let fault = Fault { message, detail: cause.detail.clone(), hint: hint(&name) };
        self.ledger.tables.entry(table.id.0).or_default().fault = Some(fault);
        self.failing.push(table.id);
    }
}

fn plain(error: WriteError) -> Error {
    match error {
        WriteError::Duplicate { .. } => duplicate(),
        WriteError::Failed(error) => error,
    }
}
