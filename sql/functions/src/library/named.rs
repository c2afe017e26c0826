//! The names under which operators and binary formats can be called as functions, such as `int4pl`
//! and `float8send`.

use tidewell_data::{Column, Result, Type};
use tidewell_plan::Expr;

use super::Library;
use crate::format::write_binary;
use crate::lift::{Definition, Row};
use crate::resolve_operator;
use crate::routine::{Implementation, Signature};

type Build = fn(Vec<Expr>, &Type) -> Result<Expr>;

macro_rules! operator {
    ($symbol:literal) => {
        |operands, _| apply($symbol, operands)
    };
}

/// Each operator with its names for the types in [`TYPES`], as far as it has them.
#[rustfmt::skip]
const NAMES: &[(Build, &str)] = &[
    (operator!("="), "int2eq int4eq int8eq float4eq float8eq numeric_eq texteq booleq"),
    (operator!("<>"), "int2ne int4ne int8ne float4ne float8ne numeric_ne textne boolne"),
    (operator!("<"), "int2lt int4lt int8lt float4lt float8lt numeric_lt text_lt boollt"),
    (operator!("<="), "int2le int4le int8le float4le float8le numeric_le text_le boolle"),
    (operator!(">"), "int2gt int4gt int8gt float4gt float8gt numeric_gt text_gt boolgt"),
    (operator!(">="), "int2ge int4ge int8ge float4ge float8ge numeric_ge text_ge boolge"),
    (operator!("+"), "int2pl int4pl int8pl float4pl float8pl numeric_add"),
    (operator!("-"), "int2mi int4mi int8mi float4mi float8mi numeric_sub"),
    (operator!("*"), "int2mul int4mul int8mul float4mul float8mul numeric_mul"),
    (operator!("/"), "int2div int4div int8div float4div float8div numeric_div"),
    (operator!("%"), "int2mod int4mod int8mod"),
];

const TYPES: [Type; 8] = {
    use Type::{Bool, Float4, Float8, Int2, Int4, Int8, Numeric, Text};
    [Int2, Int4, Int8, Float4, Float8, Numeric, Text, Bool]
};

pub(super) fn register(library: &mut Library) {
    let senders = "int2send int4send int8send float4send float8send numeric_send textsend boolsend";
    for (name, ty) in senders.split(' ').zip(TYPES) {
        let mut definition = Definition::by_row(Signature::new(&[ty], Type::Bytea), Box::new(send));
        definition.strict = vec![0];
        library.define(name, definition);
    }
    let increment = Implementation::Inline(|mut operands, _| {
        operands.push(Expr::bigint(1));
        apply("+", operands)
    });
    library.implement("numeric_inc", Signature::new(&[Type::Numeric], Type::Numeric), increment);
    for &(build, names) in NAMES {
        let compares = names.contains("bool");
        for (name, ty) in names.split(' ').zip(TYPES) {
            let result = if compares { Type::Bool } else { ty.clone() };
            let signature = Signature::new(&[ty.clone(), ty], result);
            library.implement(name, signature, Implementation::Inline(build));
        }
    }
}

fn send(mut row: Row<'_>, column: &mut Column) -> Result<()> {
    let ty = row.arguments[0].ty;
    column.push_with(|out| write_binary(row.take(), ty, row.env, out));
    Ok(())
}

fn apply(symbol: &str, operands: Vec<Expr>) -> Result<Expr> {
    let types: Vec<_> = operands.iter().map(|operand| operand.ty.clone()).collect();
    resolve_operator(symbol, &types)?.call(operands)
}
