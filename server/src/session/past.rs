//! `AS OF` and `UP TO`.

use tidewell_data::{Env, Error, Result, SqlState, Type, Value};
use tidewell_dataflow::{EPOCH_MICROSECONDS, Rows, Time};
use tidewell_plan::{Expr, Mode, Query};

use super::Session;

impl Session {
    /// Reads commits alone, whatever the transaction has written or seen.
    pub(super) fn query_as_of(&self, query: &Query, time: &Expr, env: &Env) -> Result<Rows> {
        let (plan, time) =
            (self.optimize_for_past(query.clone(), Mode::Once), evaluate(time, env)?);
        self.database.engine.query_as_of(&plan, env.clone(), time, &self.cancel)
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
