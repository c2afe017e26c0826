//! One connection's state, and the execution of its statements. Nothing here knows the protocol.
//!
//! Statements join the current transaction. Outside `BEGIN`, the caller ends that with
//! [`Session::end_batch`]. After any error it calls [`Session::fail`].

mod change;
mod cluster;
mod compile;
mod cursor;
mod ddl;
mod durable;
mod execute;
mod expiry;
mod explain;
mod facts;
mod feed;
mod foreign;
mod freshness;
mod identity;
mod introspection;
mod limits;
mod optimize;
mod past;
mod prepared;
mod reply;
mod reshape;
pub(crate) mod restore;
mod settings;
mod source;
mod state;
mod subscribe;
mod temporary;
mod transaction;
mod violation;
mod write;

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use parking_lot::Mutex;
use tidewell_data::{Env, Error, Value};
use tidewell_dataflow::Cancel;
use tidewell_plan::ArrangementId;
use tidewell_syntax::ast::OnCommit;

pub(crate) use cursor::{Format, Formats, Lifetime, Portal, PortalState};
pub(crate) use execute::Company;
pub(crate) use expiry::expire_rows;
pub(crate) use feed::Pull;
pub(crate) use identity::Login;
pub(crate) use prepared::{Prepared, RESULT_TYPE_CHANGED};
pub(crate) use reply::{Notice, Reply, Results, Severity, Tag};
pub(crate) use settings::Settings;
pub(crate) use transaction::Block;
pub(crate) use write::Load;

use crate::database::{Database, Visit};

/// Sends the client a notice in the midst of a statement.
type Tell<'a> = &'a mut dyn FnMut(Notice);

pub(crate) struct Session {
    database: Arc<Database>,
    /// A session that only plans has none.
    server: Option<Arc<facts::Attendance>>,
    cancel: Cancel,
    settings: Settings,
    statements: HashMap<String, Rc<Prepared>>,
    /// Cursors are among them. Declared before the transaction, whose objects they may read.
    portals: HashMap<String, Rc<Portal>>,
    transaction: transaction::Transaction,
    /// Declared after the transaction, which must be undone before they go.
    locks: crate::lock::Owner,
    notices: Vec<Notice>,
    /// As a value of `timestamptz`.
    statement_start: i64,
    /// The version of the catalog when the statement began.
    statement_catalog: u64,
    snapshots: settings::Snapshots,
    drawn: Arc<Mutex<facts::Drawn>>,
    temporary_schema: Arc<str>,
    /// Some of these tables may have been dropped, or rolled back.
    on_commit: Vec<(ArrangementId, OnCommit)>,
    /// While it lives, the tables that this session has restored keep their expired rows.
    restoring: Arc<()>,
    /// Declared last, so that all else has gone when the database can be dropped.
    visit: Option<Visit>,
}

impl Session {
    pub(crate) fn new(database: Arc<Database>, settings: Settings, cancel: Cancel) -> Self {
        Self {
            locks: database.locks.new_owner(),
            statement_start: database.engine.clock().timestamp(),
            database,
            server: None,
            cancel,
            settings,
            statements: HashMap::new(),
            portals: HashMap::new(),
            transaction: transaction::Transaction::default(),
            notices: Vec::new(),
            statement_catalog: 0,
            snapshots: settings::Snapshots::default(),
            drawn: Arc::default(),
            temporary_schema: temporary::new_schema_name(),
            on_commit: Vec::new(),
            restoring: Arc::default(),
            visit: None,
        }
    }

    pub(crate) fn settings(&mut self) -> &mut Settings {
        &mut self.settings
    }

    pub(crate) fn take_notices(&mut self) -> Vec<Notice> {
        std::mem::take(&mut self.notices)
    }

    /// What expressions and value formats may read of this connection.
    pub(crate) fn env(&self, parameters: Vec<Value>) -> Env {
        let session = Some(self.facts(self.catalog()));
        Env { parameters: parameters.into(), session, ..self.settings.env() }
    }

    fn notify(&mut self, severity: Severity, report: Error) {
        if self.settings.shows(severity) {
            self.notices.push(Notice { severity, report });
        }
    }
}
