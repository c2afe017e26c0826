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

use super::reply::{Reply, Tag};
use super::{Company, Prepared, Session, Settings};
use crate::background::Background;
use crate::database::Database;
use crate::server::Shared;

const ROUND: Duration = Duration::from_millis(50);

/// A table rests this many times as long as its sweep took, up to a share of its `ttl`.
const REST_FACTOR: u32 = 20;
const TTL_SHARE: u32 = 10;
const USUAL_REST: Duration = Duration::from_millis(200);
const LONGEST_REST: Duration = Duration::from_secs(60);

/// A large sweep holds up the table's views, and so their readers. Where rows expire fast, the next one
/// comes once about this many have, as long as the table rests this many times as long as it is swept.
const SWEPT_ROWS: f64 = 1500.0;
const LEAST_REST_FACTOR: u32 = 4;

/// What is remembered of a table's last sweep.
struct Swept {
    started: Instant,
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
                    let outcome =
                        catch_unwind(sweep).unwrap_or_else(|it| Err(interrupt::cause(it)));
                    let since = last.as_ref().map_or(ttl, |last| started - last.started);
                    let rate = *outcome.as_ref().unwrap_or(&0) as f64 / since.as_secs_f64();
                    let error = outcome.err();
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
                    let next = Instant::now() + rest(ttl, started.elapsed(), rate);
                    last = Some(Swept { started, next, failure });
                }
                swept.extend(last.map(|last| (object.id, last)));
            }
        }
    })
}

/// After a sweep that `took` so long, of a table whose rows expire at `rate` a second.
fn rest(ttl: Duration, took: Duration, rate: f64) -> Duration {
    let usual = (took * REST_FACTOR).min(ttl / TTL_SHARE).clamp(USUAL_REST, LONGEST_REST);
    let until_enough = Duration::try_from_secs_f64(SWEPT_ROWS / rate).unwrap_or(usual);
    usual.min(until_enough.max(took * LEAST_REST_FACTOR))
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

/// Returns how many rows it has deleted.
fn sweep(database: &Arc<Database>, table: &Arc<Object>, sql: &str, stop: &Cancel) -> Result<u64> {
    if database.is_spared(table.id) {
        return Ok(0);
    }
    let mut session = Session::new(Arc::clone(database), Settings::new("", [])?, stop.clone());
    session.locks.never_waits = true;
    let prepared = Prepared::new(sql.into(), tidewell_syntax::parse(sql)?.pop());
    let outcome = session.execute(&prepared, Vec::new(), Company::Alone, &mut drop);
    // The names may have come to mean something else before the table was locked.
    if !session.catalog().get(table.id).is_some_and(|now| Arc::ptr_eq(now, table)) {
        return Ok(0);
    }
    let deleted = if let Reply::Done(Tag::Counted(_, rows)) = outcome? { rows } else { 0 };
    session.end_batch().map(|()| deleted)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_busy_table_is_swept_sooner_but_mostly_rests() {
        let rest = |took, rate| {
            rest(Duration::from_secs(3600), Duration::from_millis(took), rate).as_millis()
        };
        assert_eq!([rest(1, 0.0), rest(100, 0.0), rest(100, 10.0)], [200, 2000, 2000]);
        assert_eq!([rest(100, 1500.0), rest(100, 1e6), rest(50_000, 1e6)], [1000, 400, 60_000]);
    }
}
