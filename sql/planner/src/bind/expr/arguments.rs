//! The arguments of a call, as a list by position: named ones are put in their places.

use tidewell_data::{Result, Type, Value};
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

/// The name in `nextval('name'::regclass)`, which is how dumps write it.
fn sequence_name(call: &ast::Call) -> Option<&ast::Expr> {
    let ast::ExprKind::Cast { operand, to } = &call.args.first()?.kind else { return None };
    let takes_sequence = ["nextval", "currval", "setval"].contains(&&*call.name.name);
    (takes_sequence && to.name.name == "regclass" && !to.array).then_some(operand)
}
