//! `AS OF` and `UP TO`.

use tidewell_data::{Env, Error, Result, SqlState, Type, Value};
use tidewell_dataflow::{EPOCH_MICROSECONDS, Rows, Time};
use tidewell_plan::physical::Plan;
use tidewell_plan::{ArrangementId, Expr, Mode, Query, Storage, StoredRelation};
use tidewell_planner::CatalogStorage;

use super::Session;

/// An index, and the key that it keeps unique, may be newer than the time that is read.
struct Unindexed<'a>(CatalogStorage<'a>);

impl Session {
    /// Reads commits alone, whatever the transaction has written or seen.
    pub(super) fn query_as_of(&self, query: &Query, time: &Expr, env: &Env) -> Result<Rows> {
        let (plan, time) =
            (self.optimize_for_past(query.clone(), Mode::Once), evaluate(time, env)?);
        self.database.engine.query_as_of(&plan, env.clone(), time, &self.cancel)
    }

    pub(super) fn optimize_for_past(&self, query: Query, mode: Mode) -> Plan {
        let contents = |id| self.database.engine.contents(id);
        let storage = CatalogStorage { catalog: &self.catalog(), contents: &contents };
        self.optimize_over(query, mode, &Unindexed(storage))
    }
}

impl Storage for Unindexed<'_> {
    fn describe(&self, relation: ArrangementId) -> StoredRelation {
        let mut stored = self.0.describe(relation);
        stored.arrangements.truncate(1);
        stored
    }
}

/// A time before 1970 is as early as any.
pub(super) fn evaluate(time: &Expr, env: &Env) -> Result<Time> {
    let Value::Word(word) = time.evaluate_constant(env)? else {
        let message = "the time in AS OF or UP TO must not be null";
        return Err(Error::new(SqlState::NULL_VALUE_NOT_ALLOWED, message));
    };
    let offset = if time.ty == Type::TimestampTz { EPOCH_MICROSECONDS } else { 0 };
    Ok(Time(word.saturating_add(offset).max(0) as u64))
}
