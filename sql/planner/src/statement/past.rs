//! `AS OF` and `UP TO`.

use tidewell_data::{Datum, Error, Result, Type};
use tidewell_functions::CastContext;
use tidewell_plan::Expr;
use tidewell_syntax::ast;

use crate::bind::Binder;
use crate::bind::scope::Clause;
use crate::{Select, Work};

impl<'a> Binder<'a> {
    pub(super) fn select_as_of(
        &mut self,
        dml: &'a ast::Dml,
        time: &'a ast::Expr,
    ) -> Result<Select> {
        let as_of = Some(self.time(time, "AS OF")?);
        self.in_past = true;
        match self.dml(dml)? {
            Work::Select(select) => Ok(Select { as_of, ..select }),
            _ => Err(Error::unsupported("AS OF in a statement that writes or locks rows")),
        }
    }

    /// A `bigint` or a `timestamptz`. A parameter of unknown type is the first.
    pub(super) fn time(&mut self, source: &'a ast::Expr, clause: &'static str) -> Result<Expr> {
        let time = self.in_clause(Clause::Scalar(clause), |binder| {
            let operand = binder.operand(source)?;
            let is_number = |text| String::from_utf8_lossy(text).trim().parse::<i64>().is_ok();
            let ty = match (&operand.expr.ty, operand.expr.as_literal()) {
                (Type::Unknown, Some(Datum::Bytes(text))) if !is_number(text) => Type::TimestampTz,
                (Type::TimestampTz | Type::Timestamp | Type::Date, _) => Type::TimestampTz,
                (ty, _) if ty.is_integer() || matches!(ty, Type::Unknown | Type::Numeric) => {
                    Type::Int8
                }
                (ty, _) => fail!(
                    DATATYPE_MISMATCH,
                    "argument of {clause} must be type bigint or timestamp with time zone, not type {ty}"
                ),
            };
            binder.cast(operand, &ty, CastContext::Assignment)
        })?;
        if !time.reads_only(|_| false) {
            fail!(FEATURE_NOT_SUPPORTED, "cannot use subquery in {clause}");
        }
        Ok(time)
    }
}
