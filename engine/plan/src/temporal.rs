//! Temporal filters: comparisons of a row's value with the clock, which a view follows with no write.
//!
//! The optimizer moves one like any other predicate. Lowering then gives it an operator of its own.

use tidewell_data::Type;

use crate::{ColumnId, Comparison, Expr, Op, Rel};

/// One function on the way from `now()` to what a row is compared with.
#[derive(Clone, Debug)]
pub struct Turn {
    /// Reads the time as column 0, and nothing else that varies.
    pub expr: Expr,
    pub motion: Motion,
    pub from: Type,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Motion {
    /// Adds an offset, which changes only with a zone's offset or a month's length.
    Shift,
    /// Never gives an earlier result for a later time.
    Rise,
}

impl Expr {
    pub fn reads_clock(&self) -> bool {
        self.any(&is_now)
    }

    /// Whether it is a condition that reads the clock only in ways that a view can follow.
    pub fn is_temporal_filter(&self) -> bool {
        match self.op {
            Op::And | Op::Or | Op::Not => self.args.iter().all(Self::is_temporal_filter),
            _ => !self.reads_clock() || clock_side(self).is_some(),
        }
    }
}

/// The functions that `clock` applies to `now()`, the innermost first.
pub fn turns(clock: &Expr) -> Option<Vec<Turn>> {
    if is_now(clock) {
        return Some(Vec::new());
    }
    let Op::Call(function, _) = clock.op else { return None };
    let at = clock.args.iter().position(Expr::reads_clock)?;
    let from = clock.args[at].ty.clone();
    let motion = match (function.name, at) {
        ("+", _) | ("-" | "::" | "timestamp_as_timestamptz", 0) | ("timezone", 1) => Motion::Shift,
        ("date_trunc" | "date_bin", 1) | ("date" | "date_as_timestamp", 0) => Motion::Rise,
        // With more arguments, they round to a precision.
        ("timestamp" | "timestamptz", 0) if clock.args.len() == 1 => Motion::Shift,
        ("timestamp" | "timestamptz", 0) => Motion::Rise,
        _ => return None,
    };
    let motion = if from == Type::Date || clock.ty == Type::Date { Motion::Rise } else { motion };
    let mut expr = clock.clone();
    let inner = std::mem::replace(&mut expr.args[at], Expr::column(ColumnId(0), from.clone()));
    let is_fixed = |(other, arg): (usize, &Expr)| other == at || arg.is_constant();
    let fits = matches!(clock.ty, Type::Date | Type::Timestamp | Type::TimestampTz)
        && !expr.reads_clock()
        && expr.args.iter().enumerate().all(is_fixed);
    let mut turns = turns(&inner).filter(|_| fits)?;
    turns.push(Turn { expr, motion, from });
    Some(turns)
}

/// Of a comparison with the clock, the argument that reads it.
pub(crate) fn clock_side(expr: &Expr) -> Option<usize> {
    let Op::Compare(comparison) = expr.op else { return None };
    let at = expr.args.iter().position(Expr::reads_clock)?;
    let fits = comparison != Comparison::Same && !expr.args[1 - at].reads_clock();
    (fits && turns(&expr.args[at]).is_some()).then_some(at)
}

/// Writes each `=` and `<>` with the clock as two bounds, so that no pass takes it for a join's key.
pub(crate) fn write_as_bounds(rel: &mut Rel) {
    use Comparison::{Eq, Ge, Gt, Le, Lt, Ne};
    let rewrite = &mut |expr: &mut Expr| {
        if matches!(expr.op, Op::Compare(Eq | Ne)) && clock_side(expr).is_some() {
            let bound = |comparison| Expr { op: Op::Compare(comparison), ..expr.clone() };
            *expr = match expr.op {
                Op::Compare(Eq) => Expr::and(vec![bound(Le), bound(Ge)]),
                _ => Expr::or(vec![bound(Lt), bound(Gt)]),
            };
        }
    };
    rel.rewrite(&mut |rel| rel.exprs_mut().into_iter().for_each(|expr| expr.rewrite(rewrite)));
}

fn is_now(expr: &Expr) -> bool {
    matches!(expr.op, Op::Call(function, _) if function.name == "now")
}
