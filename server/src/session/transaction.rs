//! Transactions. Dropping one rolls it back.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tidewell_data::{Env, Error, Result, SqlState};
use tidewell_dataflow::{Rows, Writes};
use tidewell_plan::ArrangementId;
use tidewell_plan::physical::Plan;
use tidewell_planner::Catalog;
use tidewell_syntax::ast::{Isolation, StatementKind, Transaction as Command, TransactionMode};

use super::ddl::CatalogChange;
use super::settings::Scope;
use super::{Company, Prepared, Session, Severity};
use crate::lock::{Access, Lock, Resource};

pub(super) struct Transaction {
    block: Block,
    /// That of the latest statement.
    pub(super) company: Company,
    pub(super) writes: Writes,
    /// The tables from which `writes` may remove rows.
    pub(super) contended: BTreeSet<ArrangementId>,
    pub(super) change: Option<CatalogChange>,
    /// When its first statement began, as a value of `timestamptz`.
    pub(super) started: Option<i64>,
    /// `writes` were planned with this version of the committed catalog, or a later one.
    planned_since: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Block {
    /// It ends with the query or the pipeline.
    Implicit,
    Explicit,
    /// It has been rolled back, and the client has yet to end it.
    Failed,
}

impl Default for Transaction {
    fn default() -> Self {
        Self {
            block: Block::Implicit,
            company: Company::Alone,
            writes: Writes::default(),
            contended: BTreeSet::new(),
            change: None,
            started: None,
            planned_since: 0,
        }
    }
}

impl Session {
    pub(crate) fn block(&self) -> Block {
        self.transaction.block
    }

    /// Commits, unless the client has begun a transaction.
    pub(crate) fn end_batch(&mut self) -> Result<()> {
        if self.block() == Block::Implicit { self.commit() } else { Ok(()) }
    }

    pub(crate) fn fail(&mut self) {
        let block = if self.block() == Block::Implicit { Block::Implicit } else { Block::Failed };
        self.roll_back();
        self.transaction.block = block;
    }

    /// A failed transaction accepts only its end.
    pub(crate) fn check_usable(&self, prepared: &Prepared) -> Result<()> {
        use Command::{Commit, Rollback};
        let ends =
            |kind| matches!(kind, &StatementKind::Transaction(Commit { .. } | Rollback { .. }));
        if self.block() != Block::Failed || prepared.kind().is_none_or(ends) {
            return Ok(());
        }
        let message =
            "current transaction is aborted, commands ignored until end of transaction block";
        Err(Error::new(SqlState::IN_FAILED_SQL_TRANSACTION, message))
    }

    pub(super) fn check_writable(&self, command: &str) -> Result<()> {
        if self.settings.is_read_only() { Err(read_only(command)) } else { Ok(()) }
    }

    pub(super) fn check_outside_block(&self, command: &str) -> Result<()> {
        if self.in_block() {
            let message = format!("{command} cannot run inside a transaction block");
            return Err(Error::new(SqlState::ACTIVE_SQL_TRANSACTION, message));
        }
        Ok(())
    }

    pub(super) fn begin_statement(&mut self, company: Company) {
        self.statement_start = super::facts::now();
        self.transaction.started.get_or_insert(self.statement_start);
        self.statement_catalog = self.catalog().version();
        self.transaction.company = company;
        self.begin_planning();
    }

    pub(super) fn begin_planning(&mut self) {
        if self.transaction.writes.is_empty() {
            self.transaction.planned_since = self.database.catalog().version();
        }
    }

    /// Whether the transaction is more than the current statement.
    pub(super) fn in_block(&self) -> bool {
        self.block() != Block::Implicit || self.transaction.company == Company::Accompanied
    }

    pub(super) fn warn_outside_block(&mut self, command: &str) {
        if !self.in_block() {
            self.notify(Severity::Warning, outside_block(command));
        }
    }

    /// The committed catalog, with this transaction's changes.
    pub(super) fn catalog(&self) -> Arc<Catalog> {
        match &self.transaction.change {
            Some(change) => Arc::clone(&change.catalog),
            None => self.database.catalog(),
        }
    }

    /// Reads every commit so far, and this transaction's writes.
    pub(super) fn query(&mut self, plan: Arc<Plan>, env: Env) -> Result<Rows> {
        self.database.engine.query(plan, env, &mut self.transaction.writes, &self.cancel)
    }

    pub(super) fn control(&mut self, command: &Command) -> Result<&'static str> {
        match command {
            Command::Begin(modes) => self.begin(modes).map(|()| "BEGIN"),
            Command::Start(modes) => self.begin(modes).map(|()| "START TRANSACTION"),
            Command::Commit { chain } | Command::Rollback { chain } => {
                let commits =
                    matches!(command, Command::Commit { .. }) && self.block() != Block::Failed;
                let tag = if commits { "COMMIT" } else { "ROLLBACK" };
                if self.block() == Block::Implicit {
                    if *chain {
                        return Err(outside_block(&format!("{tag} AND CHAIN")));
                    }
                    let message = "there is no transaction in progress";
                    self.notify(
                        Severity::Warning,
                        Error::new(SqlState::NO_ACTIVE_SQL_TRANSACTION, message),
                    );
                }
                let mode = TransactionMode::ReadOnly(self.settings.is_read_only());
                if commits {
                    self.commit()?;
                } else {
                    self.roll_back();
                }
                if *chain {
                    self.begin(&[mode])?;
                }
                Ok(tag)
            }
            Command::SetModes(modes) => {
                self.warn_outside_block("SET TRANSACTION");
                self.set_modes(modes, "", Scope::Transaction).map(|()| "SET")
            }
            Command::SetDefaultModes(modes) => {
                self.set_modes(modes, "default_", Scope::Session).map(|()| "SET")
            }
            Command::Savepoint(_) | Command::Release(_) | Command::RollbackTo(_) => {
                Err(Error::unsupported("SAVEPOINT"))
            }
        }
    }

    /// Takes the locks for removing rows of some tables, and for merging rows into others.
    pub(super) fn lock_rows(
        &self,
        contended: &BTreeSet<ArrangementId>,
        merged: impl IntoIterator<Item = ArrangementId>,
    ) -> Result<Vec<Lock>> {
        let mut wanted: BTreeMap<_, _> =
            merged.into_iter().map(|table| (table, Access::Shared)).collect();
        wanted.extend(contended.iter().map(|&table| (table, Access::Exclusive)));
        let lock = |(table, access)| {
            self.database.locks.acquire_for(Resource::Rows(table), access, &self.cancel)
        };
        wanted.into_iter().map(lock).collect()
    }

    /// The caller holds the locks of [`Self::lock_rows`].
    pub(super) fn commit_writes(&self, writes: Writes) -> Result<()> {
        let Transaction { change, planned_since, .. } = &self.transaction;
        let shared = writes.tables().filter(|&id| !change.iter().any(|own| own.has_fenced(id)));
        let _passage = self.database.fences.pass(shared, *planned_since)?;
        let change = change.as_ref().map(|change| (&change.unsaved[..], &*change.catalog));
        self.commit_durably(writes, change).map(drop).map_err(|error| self.word(error))
    }

    fn begin(&mut self, modes: &[TransactionMode]) -> Result<()> {
        if self.block() == Block::Explicit {
            let message = "there is already a transaction in progress";
            self.notify(Severity::Warning, Error::new(SqlState::ACTIVE_SQL_TRANSACTION, message));
        }
        self.set_modes(modes, "", Scope::Transaction)?;
        self.transaction.block = Block::Explicit;
        Ok(())
    }

    /// Modes are settings, whose names start with `prefix`.
    fn set_modes(&mut self, modes: &[TransactionMode], prefix: &str, scope: Scope) -> Result<()> {
        let switch = |on| if on { "on" } else { "off" };
        for mode in modes {
            let (name, value) = match *mode {
                TransactionMode::ReadOnly(on) => ("read_only", switch(on)),
                TransactionMode::Deferrable(on) => ("deferrable", switch(on)),
                TransactionMode::Isolation(level) => (
                    "isolation",
                    match level {
                        Isolation::ReadUncommitted => "read uncommitted",
                        Isolation::ReadCommitted => "read committed",
                        Isolation::RepeatableRead => "repeatable read",
                        Isolation::Serializable => "serializable",
                    },
                ),
            };
            self.settings.assign(&format!("{prefix}transaction_{name}"), value, scope)?;
        }
        Ok(())
    }

    /// The block ends even if this fails.
    fn commit(&mut self) -> Result<()> {
        self.portals.clear();
        self.transaction.block = Block::Implicit;
        self.act_on_commit()?;
        let Transaction { contended, writes, .. } = &self.transaction;
        let locks = self.lock_rows(contended, writes.merged_tables())?;
        let writes = std::mem::take(&mut self.transaction.writes);
        self.commit_writes(writes)?;
        drop(locks);
        if let Some(change) = std::mem::take(&mut self.transaction).change {
            change.commit();
        }
        self.settings.commit();
        Ok(())
    }

    pub(super) fn roll_back(&mut self) {
        self.portals.clear();
        self.transaction = Transaction::default();
        self.settings.roll_back();
    }
}

pub(super) fn read_only(command: &str) -> Error {
    let message = format!("cannot execute {command} in a read-only transaction");
    Error::new(SqlState::READ_ONLY_SQL_TRANSACTION, message)
}

pub(super) fn outside_block(command: &str) -> Error {
    let message = format!("{command} can only be used in transaction blocks");
    Error::new(SqlState::NO_ACTIVE_SQL_TRANSACTION, message)
}
