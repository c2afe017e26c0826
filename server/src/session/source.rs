//! `CREATE`, `ALTER` and `DROP SOURCE`.
//!
//! Each acts upstream too, which no rollback could undo, so each commits by itself.

use std::sync::Arc;
use std::time::Instant;

use tidewell_data::{Batch, Env, Error, Result};
use tidewell_planner::{Catalog, Replica, Source, SourceChange, plan_source};
use tidewell_syntax::ast::{Name, SourceAction, SourceStatement};

use super::durable::Unsaved;
use super::{Notice, Prepared, Session, Severity, Tell};
use crate::lock::{Key, Mode, Scope};
use crate::source::choice::{self, Choice};
use crate::source::publication::Published;
use crate::source::{Ledger, Pause, Snapshot, missing, slot, stored_rows};

/// A statement about one source.
struct Request<'a> {
    name: &'a str,
    prepared: &'a Prepared,
    env: &'a Env,
    tell: Tell<'a>,
}

/// The sources of a database that is being dropped, which stand still meanwhile.
pub(super) struct Doomed(Vec<(Pause, Arc<Source>)>);

impl Session {
    pub(super) fn act_on_source(
        &mut self,
        prepared: &Prepared,
        SourceStatement { name, action }: &SourceStatement,
        env: &Env,
        tell: Tell<'_>,
    ) -> Result<&'static str> {
        let (name, tag) = (name.name.as_str(), action.tag());
        self.check_superuser(&format!("run {tag}"))?;
        self.check_outside_block(tag)?;
        self.check_writable(tag)?;
        self.lock(Scope::Names, &[Key::of(["source", name])], Mode::AccessExclusive)?;
        let (catalog, request) = (self.catalog(), &mut Request { name, prepared, env, tell });
        match (action, catalog.source(name)) {
            (SourceAction::Create { connection, publication, tables }, _) => {
                let source = Source {
                    connection: connection.clone(),
                    publication: publication.clone(),
                    slot: String::new(),
                    system: String::new(),
                    is_listed: !tables.is_empty(),
                };
                self.create_source(request, &source, |all| choice::first(all, tables))?;
            }
            (SourceAction::Drop { if_exists: true, .. }, None) => {
                let message = format!("{}, skipping", missing(name).message);
                self.notify(Severity::Notice, missing(name).with_message(message));
            }
            (_, None) => return Err(missing(name)),
            (SourceAction::Refresh(table), Some(source)) => {
                self.refresh_source(request, &catalog, source, table.as_ref())?;
            }
            (SourceAction::Reconnect(connection), Some(source)) => {
                let source = Source { connection: connection.clone(), ..Source::clone(source) };
                let pause = Pause::new(&self.database, name);
                let warning = slot::try_out(&source, pause.status.report().position, &self.cancel)?;
                let change = SourceChange::Alter { source: &source, replicas: &[], gone: &[] };
                self.change_source(request, change)?;
                self.commit_paused(pause, |_| {})?;
                warning.into_iter().for_each(|warning| self.notify(Severity::Warning, warning));
            }
            (&SourceAction::Drop { cascade, .. }, Some(source)) => {
                self.change_source(request, SourceChange::Drop { cascade })?;
                let entries = Ledger::erasure(self.database.keys(), name);
                self.change().unsaved.extend(entries.map(Unsaved::Entry));
                self.commit_paused(Pause::new(&self.database, name), |_| {})?;
                self.release_slot(source);
            }
        }
        Ok(tag)
    }

    pub(super) fn doom_sources(&self, steps: &[Unsaved]) -> Doomed {
        let mut doomed = Vec::new();
        for database in &self.dropped_databases(steps) {
            let pause = |(name, source)| (Pause::new(database, name), Arc::clone(source));
            doomed.extend(database.catalog().sources().map(pause));
        }
        Doomed(doomed)
    }

    /// Comes after the commit that has dropped their databases.
    pub(super) fn release_slots(&mut self, Doomed(sources): Doomed) {
        sources.iter().for_each(|(_, source)| self.release_slot(source));
    }

    fn create_source(
        &mut self,
        request: &mut Request<'_>,
        source: &Source,
        choose: impl Fn(&[Published]) -> Result<Choice>,
    ) -> Result<()> {
        let check = |session: &Self, replicas| {
            let change = SourceChange::Create(source, replicas);
            session.with_context(request.prepared, |it| plan_source(request.name, change, it))
        };
        // The schema's name may be taken, and by a source that must not be disturbed.
        check(self, &[])?;
        let mut snapshot = Snapshot::prepare(source, request.name, &self.cancel)?;
        snapshot.claim(&choose(&snapshot.published)?.replicas)?;
        let pause = Pause::new(&self.database, request.name);
        let (taken, mut ledger) = (Instant::now(), Ledger::default());
        ledger.position = snapshot.begin(&mut |it| self.tell_now(request, it))?;
        let choice = choose(&snapshot.published)?;
        let rows = self.copy_tables(&mut snapshot, &choice)?;
        self.change_source(request, SourceChange::Create(&snapshot.source, &choice.replicas))?;
        self.commit_snapshot(pause, snapshot, (&choice.replicas, rows), (ledger, taken), request)
    }

    /// A refresh moves to a new slot. Any tables that it leaves alone are first brought to its start.
    fn refresh_source(
        &mut self,
        request: &mut Request<'_>,
        catalog: &Catalog,
        source: &Source,
        only: Option<&Name>,
    ) -> Result<()> {
        let name = request.name;
        let choose = |published: &[Published]| match only {
            Some(table) => choice::one(published, catalog, name, table),
            None => choice::all(published, catalog, name),
        };
        let mut snapshot = Snapshot::prepare(source, name, &self.cancel)?;
        let Choice { replicas, gone, .. } = &choose(&snapshot.published)?;
        let change = SourceChange::Alter { source, replicas, gone };
        self.with_context(request.prepared, |context| plan_source(name, change, context))?;
        snapshot.claim(replicas)?;

        let (pause, taken) = (Pause::new(&self.database, name), Instant::now());
        let position = snapshot.begin(&mut |it| self.tell_now(request, it))?;
        let choice = choose(&snapshot.published)?;
        let rows = self.copy_tables(&mut snapshot, &choice)?;
        let (ledger, mut tables) = (pause.status.ledger(), catalog.source_tables(name));
        let is_left = |table: &str| only.is_some_and(|only| only.name != table);
        if tables.any(|(table, _)| is_left(&table.name) && ledger.fault(table.id).is_none()) {
            pause.catch_up(position, &self.cancel).map_err(|error| match error.hint {
                None if self.cancel.check().is_ok() => error.with_hint("Refresh the whole source."),
                _ => error,
            })?;
        }
        let mut ledger = pause.status.ledger();
        ledger.position = position;
        for (table, _) in catalog.source_tables(name).filter(|it| !is_left(&it.0.name)) {
            ledger.renew(table.id, Default::default());
        }
        let Choice { replicas, gone, .. } = &choice;
        self.change_source(
            request,
            SourceChange::Alter { source: &snapshot.source, replicas, gone },
        )?;
        self.commit_snapshot(pause, snapshot, (replicas, rows), (ledger, taken), request)?;
        self.release_slot(source);
        Ok(())
    }

    fn copy_tables(&mut self, snapshot: &mut Snapshot, choice: &Choice) -> Result<Vec<Batch>> {
        snapshot.claim(&choice.replicas)?;
        let notices = choice.replicas.iter().filter_map(|it| snapshot.described(it).ok());
        for notice in notices.flat_map(Published::notices).chain(choice.notices.clone()) {
            self.notify(Severity::Notice, notice);
        }
        choice.replicas.iter().map(|replica| snapshot.copy(replica, &self.cancel)).collect()
    }

    fn change_source(&mut self, request: &mut Request<'_>, change: SourceChange<'_>) -> Result<()> {
        let name = request.name;
        let ddl = self.plan_locked(request.prepared, |_, it| plan_source(name, change, it))?;
        self.carry_out(ddl, request.env, request.tell).map(drop)
    }

    /// Commits the difference between the tables and their new rows, and ends any error of theirs.
    fn commit_snapshot(
        &mut self,
        pause: Pause,
        mut snapshot: Snapshot,
        (replicas, rows): (&[Replica], Vec<Batch>),
        (mut ledger, taken): (Ledger, Instant),
        request: &Request<'_>,
    ) -> Result<()> {
        let catalog = self.catalog();
        for (replica, rows) in replicas.iter().zip(rows) {
            let table =
                catalog.find(request.name, &replica.name).and_then(|it| catalog.table(it.id));
            let table = table.ok_or_else(|| Error::internal("a source table has vanished"))?;
            let mut change = self.table_rows(table.id)?.negate();
            change.append(stored_rows(table, rows));
            self.stage_rows(table.id, change)?;
            self.transaction.writes.set_fault(table.id, None);
            ledger.renew(table.id, snapshot.described(replica)?.partition_identities());
        }
        let entries = ledger.entries(self.database.keys(), request.name);
        self.change().unsaved.extend(entries.into_iter().map(Unsaved::Entry));
        snapshot.finish()?;
        self.commit_paused(pause, |pause| {
            snapshot.keep();
            pause.status.reset(ledger, Some(taken));
        })
    }

    /// The source goes on, or ends, before the lock on its name lets another statement at it.
    fn commit_paused(&mut self, pause: Pause, then: impl FnOnce(&Pause)) -> Result<()> {
        let status = Arc::clone(&pause.status);
        self.commit_then(move || then(&pause))?;
        status.await_attempt(&self.cancel);
        Ok(())
    }

    fn release_slot(&mut self, source: &Source) {
        slot::release(source).unwrap_or_else(|warning| self.notify(Severity::Warning, warning));
    }

    fn tell_now(&self, request: &mut Request<'_>, report: Error) {
        if self.settings.shows(Severity::Notice) {
            (request.tell)(Notice { severity: Severity::Notice, report });
        }
    }
}
