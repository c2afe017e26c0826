//! The arguments of a call, as a list by position: named ones are put in their places, and a
//! `VARIADIC` array is spread out.

use tidewell_data::{Array, Datum, Error, Result, Type, Value};
use tidewell_functions::composite::is_call_of;
use tidewell_plan::Expr;
use tidewell_syntax::ast;

use super::Operand;
use crate::bind::Binder;
use crate::lookup::repeated;

/// PostgreSQL allows as many.
const MAX_ARGUMENTS: usize = 100;

/// The functions whose parameters have names.
const PARAMETER_NAMES: &[(&str, &[&str])] = &[
    ("make_interval", &["years", "months", "weeks", "days", "hours", "mins", "secs"]),
    ("make_date", &["year", "month", "day"]),
    ("make_time", &["hour", "min", "sec"]),
    ("make_timestamp", &["year", "month", "mday", "hour", "min", "sec"]),
    ("make_timestamptz", &["year", "month", "mday", "hour", "min", "sec", "timezone"]),
    ("jsonb_set", &["jsonb_in", "path", "replacement", "create_if_missing"]),
    (
        "jsonb_set_lax",
        &["jsonb_in", "path", "replacement", "create_if_missing", "null_value_treatment"],
    ),
    ("jsonb_insert", &["jsonb_in", "path", "replacement", "insert_after"]),
    ("parse_ident", &["str", "strict"]),
];

/// The functions whose last parameter repeats.
const VARIADIC: &[&str] = &["concat", "concat_ws", "format", "num_nonnulls", "num_nulls"];

impl<'a> Binder<'a> {
    pub(crate) fn arguments(&mut self, call: &'a ast::Call) -> Result<Vec<Operand>> {
        if call.args.len() + call.named_args.len() > MAX_ARGUMENTS {
            fail!(
                TOO_MANY_ARGUMENTS,
                "cannot pass more than {MAX_ARGUMENTS} arguments to a function"
            );
        }
        let mut operands = match sequence_name(call) {
            Some(name) => [vec![self.operand(name)?], self.operands(&call.args[1..])?].concat(),
            None => self.operands(&call.args)?,
        };
        if !call.named_args.is_empty() {
            self.place_named(call, &mut operands)?;
        }
        if call.variadic
            && VARIADIC.contains(&&*call.name.name)
            && tidewell_functions::variadic_name(&call.name.name).is_none()
            && let Some(array) = operands.pop()
        {
            operands.extend(spread(&array)?);
        }
        Ok(operands)
    }

    fn place_named(&mut self, call: &'a ast::Call, operands: &mut Vec<Operand>) -> Result<()> {
        if let Some(ident) = repeated(call.named_args.iter().map(|(name, _)| name)) {
            let error =
                error!(SYNTAX_ERROR, "argument name \"{}\" used more than once", ident.name);
            return Err(error.at(ident.position));
        }
        let function = &*call.name.name;
        let known = PARAMETER_NAMES.iter().find(|(name, _)| *name == function);
        let mut names = known.into_iter().flat_map(|(_, names)| *names).skip(operands.len());
        let mut remaining = call.named_args.len();
        while remaining > 0 {
            let name = names.next();
            let given = call.named_args.iter().find(|(ident, _)| Some(&&*ident.name) == name);
            remaining -= usize::from(given.is_some());
            operands.push(match (given, name.copied()) {
                (Some((_, value)), _) => self.operand(value)?,
                (None, Some("create_if_missing")) => Expr::boolean(true).into(),
                (None, Some(_)) if function == "make_interval" => {
                    Expr::literal(Value::Word(0), Type::Int4).into()
                }
                _ => fail!(
                    UNDEFINED_FUNCTION,
                    "function {} does not exist with these named arguments",
                    call.name
                ),
            });
        }
        Ok(())
    }
}

fn spread(array: &Operand) -> Result<Vec<Operand>> {
    if array.expr.ty.element().is_none() {
        fail!(DATATYPE_MISMATCH, "VARIADIC argument must be an array");
    }
    match known_elements(&array.expr) {
        Some(elements) if !elements.is_empty() => {
            Ok(elements.into_iter().map(Operand::from).collect())
        }
        _ => Err(Error::unsupported("VARIADIC with an array that is empty or not written out")),
    }
}

/// The elements of an array that is a literal, or a constructor of one dimension.
fn known_elements(array: &Expr) -> Option<Vec<Expr>> {
    let element = array.ty.element()?;
    if let Some(Datum::Bytes(bytes)) = array.as_literal() {
        let literal = |datum: Datum<'_>| Expr::literal(datum.to_value(), element.clone());
        return Some(Array::decode(bytes).elements.iter().map(literal).collect());
    }
    let flat = array.args.iter().all(|arg| arg.ty == *element);
    (is_call_of("array", array) && flat).then(|| array.args.clone())
}

/// The name in `nextval('name'::regclass)`, which is how dumps write it.
fn sequence_name(call: &ast::Call) -> Option<&ast::Expr> {
    let ast::ExprKind::Cast { operand, to } = &call.args.first()?.kind else { return None };
    let takes_sequence = ["nextval", "currval", "setval"].contains(&&*call.name.name);
    (takes_sequence && to.name.name == "regclass" && !to.array).then_some(operand)
}
