//! Deletes the rows that have outlived their table's `ttl`.
//!
//! Each sweep is an ordinary `DELETE`, so it is stored, takes its locks, and follows foreign keys.

use std::collections::HashMap;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use tidewell_data::{Result, SqlState, interrupt};
use tidewell_dataflow::Cancel;
use tidewell_plan::ArrangementId;
use tidewell_planner::{Object, ObjectKind};
use tidewell_syntax::quote_identifier;

use super::{Company, Prepared, Session, Settings};
use crate::background::Background;
use crate::database::Database;
use crate::server::Shared;

const ROUND: Duration = Duration::from_millis(250);

/// A table rests this many times as long as its sweep took, up to a share of its `ttl`.
const REST_FACTOR: u32 = 20;
const TTL_SHARE: u32 = 10;
const LONGEST_REST: Duration = Duration::from_secs(60);

/// What is remembered of a table's last sweep.
struct Swept {
    next: Instant,
    /// Each failure is logged once.
    failure: Option<SqlState>,
}

pub(crate) fn expire_rows(shared: Arc<Shared>) -> io::Result<Background> {
    let mut swept = HashMap::<ArrangementId, Swept>::new();
    Background::every(ROUND, "expiry", move |stop| {
        let mut before = std::mem::take(&mut swept);
        for database in shared.databases.all() {
            for object in database.catalog().objects() {
                let Some((ttl, sql)) = deletion(object) else { continue };
                let mut last = before.remove(&object.id);
                if last.as_ref().is_none_or(|last| last.next <= Instant::now()) {
                    let started = Instant::now();
                    let sweep = AssertUnwindSafe(|| sweep(&database, object, &sql, stop));
                    let error =
                        catch_unwind(sweep).unwrap_or_else(|it| Err(interrupt::cause(it))).err();
                    let failure = error.as_ref().map(|error| error.state);
                    if let Some(error) = error.filter(|_| stop.check().is_ok())
                        && last.is_none_or(|last| last.failure != failure)
                    {
                        log!(
                            "cannot delete the expired rows of {:?}: {:?}",
                            object.name,
                            error.message
                        );
                    }
                    let rest =
                        (started.elapsed() * REST_FACTOR).min(ttl / TTL_SHARE).min(LONGEST_REST);
                    last = Some(Swept { next: Instant::now() + rest, failure });
                }
                swept.extend(last.map(|last| (object.id, last)));
            }
        }
    })
}

impl Session {
    /// A dump adds foreign keys after the rows, so no parent may expire while it is restored.
    pub(super) fn spare_if_restoring(&self, table: ArrangementId) {
        if self.settings.restores_dump() {
            self.database.spare(table, &self.restoring);
        }
    }
}

/// A table's `ttl`, and the statement that deletes by it.
fn deletion(object: &Object) -> Option<(Duration, String)> {
    let ObjectKind::Table(table) = &object.kind else { return None };
    let (ttl, column) = (table.expiry?.ttl, table.time_column()?);
    let [schema, name, column] = [&*object.schema, &object.name, column].map(quote_identifier);
    let age = format!("interval '{} microseconds'", ttl.as_micros());
    Some((ttl, format!("DELETE FROM {schema}.{name} WHERE {column} <= now() - {age}")))
}

fn sweep(database: &Arc<Database>, table: &Arc<Object>, sql: &str, stop: &Cancel) -> Result<()> {
    if database.is_spared(table.id) {
        return Ok(());
    }
    let mut session = Session::new(Arc::clone(database), Settings::new("", [])?, stop.clone());
    session.locks.never_waits = true;
    let prepared = Prepared::new(sql.into(), tidewell_syntax::parse(sql)?.pop());
    let outcome = session.execute(&prepared, Vec::new(), Company::Alone, &mut drop);
    // The names may have come to mean something else before the table was locked.
    if !session.catalog().get(table.id).is_some_and(|now| Arc::ptr_eq(now, table)) {
        return Ok(());
    }
    outcome.and_then(|_| session.end_batch())
}
