//! Calls of scalar, aggregate and set-returning functions.

use tidewell_data::{Error, Result, TableFunction, Type};
use tidewell_functions::{
    AggregateCall, CastContext, Resolved, Routine, can_cast, function_names, is_aggregate,
    is_set_returning, resolve_function, types,
};
use tidewell_plan::{Aggregate, Expr, Rel};
use tidewell_syntax::ast::{self, ExprKind};

use super::type_name::is_built_in;
use crate::bind::scope::{Clause, SetCall};
use crate::bind::{Binder, too_complex};
use crate::suggest::closest;

/// PostgreSQL allows as many.
const MAX_ARGUMENTS: usize = 100;

/// The distinct aggregates of one `SELECT`, of which `avg` is two.
const MAX_AGGREGATES: usize = 4096;

impl SetCall {
    pub(crate) fn over(self, input: Rel) -> Rel {
        let Self { function, args, columns } = self;
        Rel::FlatMap { input: Box::new(input), function, args, columns }
    }
}

impl<'a> Binder<'a> {
    pub(super) fn call(&mut self, call: &'a ast::Call) -> Result<Expr> {
        check_syntax(call)?;
        let name = &call.name.name;
        if is_aggregate(name) {
            return self.aggregate(call);
        }
        if is_set_returning(name) {
            return self.set_in_output(call);
        }
        if let ([argument], Ok(ty)) = (call.args.as_slice(), types::by_name(name))
            && is_built_in(&call.name)
        {
            // A type's name is a function that casts to it.
            check_plain(call)?;
            let operand = self.operand(argument)?;
            if !can_cast(&operand.expr.ty, &ty, CastContext::Explicit) {
                fail!(UNDEFINED_FUNCTION, "function {name}({}) does not exist", operand.expr.ty);
            }
            return self.cast(operand, &ty, CastContext::Explicit);
        }
        let (function, args) = self.resolve_call(call)?;
        check_plain(call)?;
        function.call(args)
    }

    /// Binds `source` if it is a call of a set-returning function.
    pub(crate) fn set_call(
        &mut self,
        source: &'a ast::Expr,
        column: &str,
    ) -> Result<Option<SetCall>> {
        match &source.kind {
            ExprKind::Call(call) if is_set_returning(&call.name.name) => {
                let bound = check_syntax(call).and_then(|()| self.table_function(call));
                let (function, args, ty) = bound.map_err(|error| error.at(source.position))?;
                Ok(Some(SetCall { function, args, columns: vec![self.pool.add(column, ty)] }))
            }
            _ => Ok(None),
        }
    }

    fn table_function(
        &mut self,
        call: &'a ast::Call,
    ) -> Result<(&'static TableFunction, Vec<Expr>, Type)> {
        let (resolved, args) = self.resolve_call(call)?;
        check_plain(call)?;
        match resolved.routine {
            Routine::Table(function) => Ok((function, args, resolved.result)),
            _ => Err(mixed_overloads(call)),
        }
    }

    fn set_in_output(&mut self, call: &'a ast::Call) -> Result<Expr> {
        let place = match self.level.clause {
            Clause::Output => None,
            Clause::Conditional(place) | Clause::Scalar(place) => Some(place),
            Clause::Having => Some("HAVING"),
            Clause::AggregateArgument => Some("aggregate function calls"),
        };
        if let Some(place) = place {
            fail!(FEATURE_NOT_SUPPORTED, "set-returning functions are not allowed in {place}");
        }
        let (function, args, ty) = self.table_function(call)?;
        let set = self.level.set_call.get_or_insert_with(|| {
            let columns = vec![self.pool.add(function.name, ty)];
            SetCall { function, args: args.clone(), columns }
        });
        if set.function != function || set.args != args {
            return Err(Error::unsupported(
                "more than one set-returning function in a select list",
            ));
        }
        Ok(self.pool.expr(set.columns[0]))
    }

    fn aggregate(&mut self, call: &'a ast::Call) -> Result<Expr> {
        let (resolved, arguments) =
            self.in_clause(Clause::AggregateArgument, |binder| binder.resolve_call(call))?;
        let (Routine::Aggregate(function), name) = (resolved.routine, &call.name) else {
            return Err(mixed_overloads(call));
        };
        if arguments.is_empty() && !call.star {
            fail!(
                WRONG_OBJECT_TYPE,
                "{name}(*) must be used to call a parameterless aggregate function"
            );
        }
        if !call.order_by.is_empty() {
            return Err(Error::unsupported("ORDER BY in an aggregate"));
        }
        let filter = call.filter.as_ref().map(|filter| self.predicate(filter, "FILTER", "FILTER"));
        let bound =
            AggregateCall { arguments, distinct: call.distinct, filter: filter.transpose()? };
        match self.level.clause {
            Clause::Output | Clause::Conditional(_) | Clause::Having => {}
            Clause::AggregateArgument => {
                fail!(GROUPING_ERROR, "aggregate function calls cannot be nested")
            }
            Clause::Scalar(place) => {
                fail!(GROUPING_ERROR, "aggregate functions are not allowed in {place}")
            }
        }
        if self.level.reads_recursion {
            fail!(
                INVALID_RECURSION,
                "aggregate functions are not allowed in a recursive query's recursive term"
            );
        }
        if self.level.aggregates.len() >= MAX_AGGREGATES {
            return Err(too_complex(format!("A SELECT may have {MAX_AGGREGATES} aggregates.")));
        }
        function
            .expand(bound, &mut |aggregate, ty| self.aggregate_column(&name.name, aggregate, ty))
    }

    fn aggregate_column(&mut self, name: &str, aggregate: Aggregate, ty: Type) -> Expr {
        let aggregates = &mut self.level.aggregates;
        if let Some((id, _)) = aggregates.iter().find(|(_, other)| *other == aggregate) {
            return Expr::column(*id, ty);
        }
        let id = self.pool.add(name, ty.clone());
        aggregates.push((id, aggregate));
        Expr::column(id, ty)
    }

    fn resolve_call(&mut self, call: &'a ast::Call) -> Result<(Resolved, Vec<Expr>)> {
        let operands = self.operands(&call.args)?;
        let types: Vec<_> = operands.iter().map(|operand| operand.expr.ty.clone()).collect();
        let name =
            if is_built_in(&call.name) { call.name.name.clone() } else { call.name.to_string() };
        let resolved = resolve_function(&name, &types).map_err(|error| suggest(error, &name))?;
        let args = self.cast_all(operands, &resolved.arguments)?;
        Ok((resolved, args))
    }
}

fn check_syntax(call: &ast::Call) -> Result<()> {
    if call.args.len() > MAX_ARGUMENTS {
        fail!(
            PROGRAM_LIMIT_EXCEEDED,
            "cannot pass more than {MAX_ARGUMENTS} arguments to a function"
        );
    }
    crate::refuse([
        (call.over.is_some(), "a window function"),
        (call.within_group, "WITHIN GROUP"),
        (!call.named_args.is_empty(), "a named argument"),
        (call.variadic, "VARIADIC"),
    ])
}

/// Refuses what only an aggregate may have.
fn check_plain(call: &ast::Call) -> Result<()> {
    let name = &call.name;
    let clause = match call {
        ast::Call { star: true, .. } => format!("{name}(*)"),
        ast::Call { distinct: true, .. } => "DISTINCT".to_owned(),
        ast::Call { filter: Some(_), .. } => "FILTER".to_owned(),
        _ if !call.order_by.is_empty() => "ORDER BY".to_owned(),
        _ => return Ok(()),
    };
    fail!(WRONG_OBJECT_TYPE, "{clause} specified, but {name} is not an aggregate function")
}

fn suggest(error: Error, name: &str) -> Error {
    match closest(name, function_names(), |candidate| candidate) {
        Some(near) if near != name => {
            error.with_hint(format!("Perhaps you meant the function \"{near}\"."))
        }
        _ => error,
    }
}

fn mixed_overloads(call: &ast::Call) -> Error {
    Error::internal(format!("the overloads of {} are of different kinds", call.name))
}
