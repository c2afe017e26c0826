//! `LIMIT` and `OFFSET`, evaluated.

use tidewell_data::{Diff, Env, Error, Result, SqlState, Value};
use tidewell_plan::{Expr, physical};

#[derive(Clone, Copy)]
pub(crate) struct RowRange {
    pub(crate) offset: Diff,
    pub(crate) limit: Diff,
}

impl RowRange {
    pub(crate) fn evaluate(range: &physical::RowRange, env: &Env) -> Result<Self> {
        let count = |expr: &Expr, clause, state, absent| match expr.evaluate_constant(env)? {
            Value::Word(..0) => Err(Error::new(state, format!("{clause} must not be negative"))),
            Value::Word(count) => Ok(count),
            _ => Ok(absent),
        };
        let bad_offset = SqlState::INVALID_ROW_COUNT_IN_RESULT_OFFSET_CLAUSE;
        let bad_limit = SqlState::INVALID_ROW_COUNT_IN_LIMIT_CLAUSE;
        Ok(Self {
            offset: count(&range.offset, "OFFSET", bad_offset, 0)?,
            limit: count(&range.limit, "LIMIT", bad_limit, Diff::MAX)?,
        })
    }
}
