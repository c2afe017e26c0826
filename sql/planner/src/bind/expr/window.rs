//! Calls of window functions. Each becomes a column, which is computed after any grouping.

use std::cmp::Reverse;

use tidewell_data::sort::SortKey;
use tidewell_data::{Error, Result, Type, Value};
use tidewell_functions::{CastContext, can_cast, is_aggregate};
use tidewell_plan::{ColumnId, Expr, Rel, Window, WindowCall, WindowFunction};
use tidewell_syntax::ast;

use super::Operand;
use super::filter::check_window;
use super::frame::Definition;
use super::type_name::is_built_in;
use crate::bind::scope::Clause;
use crate::bind::{Binder, too_complex};

/// The distinct calls of one `SELECT`, of which `avg` is two.
const MAX_CALLS: usize = 4096;

pub(super) const NAMES: [&str; 13] = [
    "row_number",
    "rank",
    "dense_rank",
    "percent_rank",
    "cume_dist",
    "ntile",
    "lag",
    "lead",
    "first_value",
    "last_value",
    "nth_value",
    "ewma",
    "kalman",
];

/// The windows of one `SELECT`.
#[derive(Default)]
pub(crate) struct Windows {
    pub(super) named: Vec<(String, Definition)>,
    /// What they are partitioned and ordered by.
    pub(super) keys: Vec<(ColumnId, Expr)>,
    used: Vec<Window>,
}

impl Windows {
    pub(crate) fn is_empty(&self) -> bool {
        self.used.is_empty()
    }

    pub(crate) fn defines(&self, id: ColumnId) -> bool {
        self.calls().any(|(result, _)| *result == id)
    }

    pub(crate) fn key_exprs(&self) -> Vec<Expr> {
        self.keys.iter().map(|(_, expr)| expr.clone()).collect()
    }

    pub(crate) fn exprs_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        let calls = self.used.iter_mut().flat_map(|window| &mut window.calls);
        let keys = self.keys.iter_mut().map(|(_, expr)| expr);
        keys.chain(calls.flat_map(|(_, call)| call.exprs_mut()))
    }

    /// Computes the calls. `read` has the columns of `input` that the query goes on to use.
    pub(crate) fn over(mut self, input: Rel, mut read: Vec<ColumnId>) -> Rel {
        // As in PostgreSQL, an order comes before its prefixes, and the first key written comes last.
        // Filters come before the other calls of their order, whose results so break no ties for them.
        self.used.sort_by_cached_key(|window| {
            Reverse((keys_of(window).collect::<Vec<_>>(), window.has_filters()))
        });
        let used = |id| self.used.iter().flat_map(keys_of).any(|key| key == id);
        self.keys.retain(|(id, _)| used(*id));
        let mut rel = input.map(self.keys.clone());
        for mut window in self.used {
            let keys = self.keys.iter().filter(|(id, _)| keys_of(&window).any(|key| key == *id));
            let ordered: Vec<_> = keys.filter_map(|(_, expr)| expr.as_column()).collect();
            window.tiebreak = read
                .iter()
                .copied()
                .filter(|id| !ordered.contains(id))
                .map(SortKey::ascending)
                .collect();
            read.extend(window.calls.iter().map(|(id, _)| *id));
            rel = Rel::Window { input: Box::new(rel), window: Box::new(window) };
        }
        rel
    }

    fn calls(&self) -> impl Iterator<Item = &(ColumnId, WindowCall)> {
        self.used.iter().flat_map(|window| &window.calls)
    }

    fn find_or_add(&mut self, definition: &Definition, call: &WindowCall) -> &mut Window {
        let Definition { partition, order, .. } = definition;
        let is_filter = matches!(call.function, WindowFunction::Filter(_));
        let same = |it: &Window| {
            it.partition == *partition && it.order == *order && it.has_filters() == is_filter
        };
        let at = self.used.iter().position(same).unwrap_or_else(|| {
            let (partition, order) = (partition.to_vec(), order.to_vec());
            self.used.push(Window { partition, order, tiebreak: Vec::new(), calls: Vec::new() });
            self.used.len() - 1
        });
        &mut self.used[at]
    }
}

pub(super) fn is_window_function(name: &ast::Name) -> bool {
    is_built_in(name) && NAMES.contains(&name.name.as_str())
}

impl<'a> Binder<'a> {
    /// A call with `OVER`, or one that should have had it.
    pub(super) fn window_call(&mut self, call: &'a ast::Call) -> Result<Expr> {
        let name = &call.name.name;
        let inside = Clause::WindowArgument;
        if is_window_function(&call.name) && !call.within_group {
            let operands = self.in_clause(inside, |binder| binder.arguments(call))?;
            let (function, ty) = self.window_function(name, operands)?;
            let over = call.over.as_ref().ok_or_else(|| {
                error!(WRONG_OBJECT_TYPE, "window function {name} requires an OVER clause")
            })?;
            check_clauses(call)?;
            if call.filter.is_some() {
                return Err(Error::unsupported("FILTER for a non-aggregate window function"));
            }
            let window = self.window_of(over)?;
            if let WindowFunction::Filter(_) = function {
                check_window(name, &window)?;
            }
            return self.window_column(name, &window, function, ty);
        }
        let Some(over) = call.over.as_ref().filter(|_| is_aggregate(name)) else {
            self.resolve_call(call)?;
            fail!(
                WRONG_OBJECT_TYPE,
                "OVER specified, but {name} is not a window function nor an aggregate function"
            );
        };
        let (function, bound) = self.aggregate_call(call, inside)?;
        check_clauses(call)?;
        let window = self.window_of(over)?;
        let mut failure = None;
        let finished = function.expand(bound, &mut |part, ty| {
            let column = if part.distinct || !part.order.is_empty() {
                Err(Error::unsupported(format!("{name} as a window function")))
            } else {
                self.window_column(name, &window, WindowFunction::Aggregate(part), ty.clone())
            };
            column.unwrap_or_else(|error| {
                failure = Some(error);
                Expr::null(ty)
            })
        });
        failure.map_or(finished, Err)
    }

    fn window_of(&mut self, over: &'a ast::Over) -> Result<Definition> {
        match self.level.clause {
            Clause::Output | Clause::Conditional(_) => {}
            Clause::AggregateArgument => fail!(
                GROUPING_ERROR,
                "aggregate function calls cannot contain window function calls"
            ),
            Clause::Having => fail!(WINDOWING_ERROR, "window functions are not allowed in HAVING"),
            Clause::WindowArgument => {
                fail!(WINDOWING_ERROR, "window function calls cannot be nested")
            }
            Clause::Scalar(place) => {
                fail!(WINDOWING_ERROR, "window functions are not allowed in {place}")
            }
        }
        match over {
            ast::Over::Named(name) => self.named_window(name),
            ast::Over::Window(window) => self.window_definition(window),
        }
    }

    fn window_column(
        &mut self,
        name: &str,
        definition: &Definition,
        function: WindowFunction,
        ty: Type,
    ) -> Result<Expr> {
        let call = WindowCall { function, frame: definition.frame() };
        call.exprs().into_iter().try_for_each(|expr| self.charge_for(expr))?;
        let windows = &mut self.level.windows;
        if windows.calls().count() >= MAX_CALLS {
            return Err(too_complex(format!("A SELECT may have {MAX_CALLS} window functions.")));
        }
        let calls = &mut windows.find_or_add(definition, &call).calls;
        let repeatable = !call.exprs().into_iter().any(Expr::is_volatile);
        if let Some((id, _)) = calls.iter().find(|(_, other)| repeatable && *other == call) {
            return Ok(Expr::column(*id, ty));
        }
        let id = self.pool.add(name, ty.clone());
        calls.push((id, call));
        if calls.len() == 1 {
            self.stack(1)?;
        }
        Ok(Expr::column(id, ty))
    }

    fn window_function(
        &mut self,
        name: &str,
        operands: Vec<Operand>,
    ) -> Result<(WindowFunction, Type)> {
        let fits = |count: &Operand| can_cast(&count.expr.ty, &Type::Int4, CastContext::Implicit);
        let one = || Expr::literal(Value::Word(1), Type::Int4);
        let integer = |binder: &mut Self, count: &Operand| {
            binder.cast(count.clone(), &Type::Int4, CastContext::Implicit)
        };
        let typed = |value: &Operand| match value.expr.ty {
            Type::Unknown => fail!(
                DATATYPE_MISMATCH,
                "could not determine polymorphic type because input has type unknown"
            ),
            _ => Ok((value.expr.clone(), value.expr.ty.clone())),
        };
        let backward = name == "lag";
        Ok(match (name, &operands[..]) {
            ("row_number", []) => (WindowFunction::RowNumber, Type::Int8),
            ("rank", []) => (WindowFunction::Rank, Type::Int8),
            ("dense_rank", []) => (WindowFunction::DenseRank, Type::Int8),
            ("percent_rank", []) => (WindowFunction::PercentRank, Type::Float8),
            ("cume_dist", []) => (WindowFunction::CumeDist, Type::Float8),
            ("ntile", [buckets]) if fits(buckets) => {
                (WindowFunction::Ntile(integer(self, buckets)?), Type::Int4)
            }
            ("last_value", [value]) => {
                typed(value).map(|(value, ty)| (WindowFunction::Last(value), ty))?
            }
            ("first_value", [value]) => typed(value)
                .map(|(value, ty)| (WindowFunction::Nth { value, number: one() }, ty))?,
            ("nth_value", [value, number]) if fits(number) => {
                let ((value, ty), number) = (typed(value)?, integer(self, number)?);
                (WindowFunction::Nth { value, number }, ty)
            }
            ("lag" | "lead", [value, rest @ ..]) if rest.len() < 2 && rest.iter().all(fits) => {
                let (value, ty) = typed(value)?;
                let offset = rest.first().map_or(Ok(one()), |offset| integer(self, offset))?;
                let default = Expr::null(ty.clone());
                (WindowFunction::Shift { value, offset, default, backward }, ty)
            }
            ("lag" | "lead", [value, offset, default]) if fits(offset) => {
                let types = [&value.expr.ty, &default.expr.ty];
                let ty = tidewell_functions::common_type(types, name)
                    .map_err(|_| no_such_function(name, &operands))?;
                let value = self.cast(value.clone(), &ty, CastContext::Implicit)?;
                let default = self.cast(default.clone(), &ty, CastContext::Implicit)?;
                let offset = integer(self, offset)?;
                (WindowFunction::Shift { value, offset, default, backward }, ty)
            }
            ("rank" | "dense_rank" | "percent_rank" | "cume_dist", _) => fail!(
                WRONG_OBJECT_TYPE,
                "WITHIN GROUP is required for ordered-set aggregate {name}"
            ),
            _ => match self.stateful_filter(name, &operands)? {
                Some(filter) => (WindowFunction::Filter(filter), Type::Float8),
                None => return Err(no_such_function(name, &operands)),
            },
        })
    }
}

fn keys_of(window: &Window) -> impl Iterator<Item = ColumnId> {
    window.partition.iter().copied().chain(window.order.iter().map(|key| key.column))
}

fn check_clauses(call: &ast::Call) -> Result<()> {
    crate::refuse([
        (call.within_group, "OVER for an ordered-set aggregate"),
        (call.distinct, "DISTINCT in a window function"),
        (!call.order_by.is_empty(), "an aggregate's ORDER BY in a window function"),
    ])
}

fn no_such_function(name: &str, operands: &[Operand]) -> Error {
    let types: Vec<_> = operands.iter().map(|operand| operand.expr.ty.to_string()).collect();
    error!(UNDEFINED_FUNCTION, "function {name}({}) does not exist", types.join(", "))
}
