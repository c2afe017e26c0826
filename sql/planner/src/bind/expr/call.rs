//! Calls of functions, and the choice among their kinds.

use tidewell_data::{Error, Result, Type, Value};
use tidewell_functions::{
    CastContext, Resolved, can_cast, composite, function_names, is_aggregate, is_set_returning,
    resolve_function, types,
};
use tidewell_plan::Expr;
use tidewell_syntax::ast;

use super::type_name::is_built_in;
use super::window::is_window_function;
use crate::Field;
use crate::bind::Binder;
use crate::suggest::closest;

impl<'a> Binder<'a> {
    pub(super) fn call(&mut self, call: &'a ast::Call) -> Result<Expr> {
        let name = &call.name.name;
        if call.over.is_some() || (is_window_function(&call.name) && !call.within_group) {
            return self.window_call(call);
        }
        if call.within_group || is_aggregate(name) {
            return self.aggregate(call);
        }
        if is_set_returning(name) {
            return self.set_in_output(call);
        }
        if let ([argument], Ok(ty)) = (call.args.as_slice(), types::by_name(name))
            && is_built_in(&call.name)
            && call.named_args.is_empty()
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
        self.type_of_domain(call)?.map_or_else(|| function.call(args), Ok)
    }

    pub(super) fn resolve_call(&mut self, call: &'a ast::Call) -> Result<(Resolved, Vec<Expr>)> {
        let operands = self.arguments(call)?;
        let types: Vec<_> = operands.iter().map(|operand| operand.expr.ty.clone()).collect();
        let name =
            if is_built_in(&call.name) { call.name.name.clone() } else { call.name.to_string() };
        let name = call
            .variadic
            .then(|| tidewell_functions::variadic_name(&name))
            .flatten()
            .unwrap_or(name);
        let mut resolved =
            resolve_function(&name, &types).map_err(|error| suggest(error, &name))?;
        let mut args = self.cast_all(operands, &resolved.arguments)?;
        if name.contains("_populate_record")
            && let Some(modifiers) = self.field_modifiers(&resolved.result)?
        {
            resolved.arguments.push(modifiers.ty.clone());
            args.push(modifiers);
        }
        Ok((resolved, args))
    }

    /// The array of the type modifiers of a named record's fields, which its type does not hold.
    fn field_modifiers(&self, record: &Type) -> Result<Option<Expr>> {
        let mut objects = self.context.catalog.objects();
        let owner = objects.find(|object| object.as_type().as_ref() == Some(record));
        let modifier = |field: Field| Expr::literal(Value::Word(field.typmod.into()), Type::Int4);
        (owner.and_then(|object| object.fields()))
            .map(|fields| fields.into_iter().map(modifier).collect())
            .map(|modifiers| composite::array(modifiers, Some(&Type::Int4.array())))
            .transpose()
    }
}

/// Refuses what only an aggregate may have.
pub(super) fn check_plain(call: &ast::Call) -> Result<()> {
    let name = &call.name;
    let clause = match call {
        ast::Call { star: true, .. } => format!("{name}(*)"),
        ast::Call { distinct: true, .. } => "DISTINCT".to_owned(),
        ast::Call { filter: Some(_), .. } => "FILTER".to_owned(),
        ast::Call { over: Some(_), .. } => "OVER".to_owned(),
        ast::Call { within_group: true, .. } => "WITHIN GROUP".to_owned(),
        _ if !call.order_by.is_empty() => "ORDER BY".to_owned(),
        _ => return Ok(()),
    };
    fail!(WRONG_OBJECT_TYPE, "{clause} specified, but {name} is not an aggregate function")
}

fn suggest(error: Error, name: &str) -> Error {
    match closest(name, function_names().chain(super::window::NAMES), |candidate| candidate) {
        Some(near) if near != name => {
            error.with_hint(format!("Perhaps you meant the function \"{near}\"."))
        }
        _ => error,
    }
}

pub(super) fn mixed_overloads(call: &ast::Call) -> Error {
    Error::internal(format!("the overloads of {} are of different kinds", call.name))
}
