//! A default, a check or an index's expression, written as PostgreSQL writes it.
//!
//! A bound expression has lost some of its syntax. So what is written here is bound again, and unless
//! that gives the same expression, its author's own text is shown instead.

use tidewell_data::{Datum, Type};
use tidewell_functions::{CastContext, apply_modifier, format};
use tidewell_plan::{ArrangementId, Comparison, Expr, Op};
use tidewell_syntax::quote_identifier;

use super::Style;
use crate::statement::define::{NEXT_VALUE, Purpose, Row};
use crate::stored::form::Expression;
use crate::system::Inspector;
use crate::{Field, NO_TYPMOD, Object};

/// Functions that SQL writes as keywords.
const KEYWORDS: [&str; 8] = [
    "current_date",
    "current_timestamp",
    "localtime",
    "localtimestamp",
    "current_user",
    "session_user",
    "current_role",
    "current_schema",
];

/// How tightly a written expression holds together.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Binding {
    Or,
    And,
    Not,
    Operator,
    Sum,
    Product,
    Atom,
}

struct Writer<'a> {
    inspector: &'a Inspector<'a>,
    row: Row,
    style: Style,
}

impl Inspector<'_> {
    /// A value that is not NULL, and whether its text tells its type.
    pub(super) fn constant(&self, value: Datum<'_>, ty: &Type) -> (String, bool) {
        let mut bytes = Vec::new();
        format::write_text(value, ty, &(self.context.env)(), &mut bytes);
        let text = String::from_utf8_lossy(&bytes);
        let is_unsigned = text.starts_with(|first: char| first.is_ascii_digit());
        match ty {
            Type::Bool => ((value.word() != 0).to_string(), true),
            Type::Int4 if is_unsigned => (text.into(), true),
            Type::Numeric if is_unsigned && text.contains('.') => (text.into(), true),
            _ => (quoted(&text), false),
        }
    }

    /// One that has no text of its own.
    pub(super) fn condition(&self, relation: &Object, expr: &Expr) -> Option<String> {
        Writer { inspector: self, row: Row::of(relation), style: Style::Explicit }.whole(expr)
    }

    pub(in crate::system) fn key_expression(&self, source: &Expression) -> Option<Expr> {
        self.as_host(None, |host| source.bind(Purpose::Key, host)).ok()
    }

    pub(super) fn expression(
        &self,
        relation: &Object,
        source: &Expression,
        purpose: Purpose<'_>,
        style: Style,
    ) -> Option<String> {
        let expr = self.as_host(None, |host| source.bind(purpose, host)).ok()?;
        let writer = Writer { inspector: self, row: Row::of(relation), style };
        let means_it = |text: &String| {
            let bind =
                |written| writer.row.bind(self.context, self.catalog(), "", purpose, &written);
            tidewell_syntax::parse_expression(text).and_then(bind).is_ok_and(|again| again == expr)
        };
        let written = match purpose {
            Purpose::Value(field) => writer.assigned(&expr, field),
            _ => vec![writer.whole(&expr)],
        };
        let mut written = written.into_iter().flatten().peekable();
        // A sequence's default has no text, and may have had other types since.
        let first = written.peek().cloned();
        written.find(means_it).or_else(|| self.expression_text(relation, source, purpose)).or(first)
    }
}

impl Writer<'_> {
    fn whole(&self, expr: &Expr) -> Option<String> {
        self.operand(expr, Binding::Or)
    }

    /// Ways to write a column's value, first without the casts that assigning it implies.
    fn assigned(&self, value: &Expr, field: &Field) -> Vec<Option<String>> {
        let fitted = |inner: &&Expr| {
            apply_modifier((*inner).clone(), field.typmod, CastContext::Assignment) == *value
        };
        let value = value.args.first().filter(fitted).unwrap_or(value);
        let mut bare = match (&value.op, &value.args[..]) {
            (Op::Call(function, _), [inner]) if function.name == "::" => inner.clone(),
            _ => value.clone(),
        };
        bare.ty = match (&bare.op, bare.as_literal()) {
            (_, Some(Datum::Word(word)))
                if bare.ty == Type::Int8 && i32::try_from(word).is_ok() =>
            {
                Type::Int4
            }
            _ => self.own_type(&bare).clone(),
        };
        vec![self.whole(&bare), self.whole(value)]
    }

    /// The type that it has before any cast that changes no value.
    fn own_type<'e>(&'e self, expr: &'e Expr) -> &'e Type {
        match &expr.op {
            Op::Call(_, ty) => ty,
            Op::Column(id) => self.field(id.0).map_or(&expr.ty, |field| &field.ty),
            _ => &expr.ty,
        }
    }

    fn field(&self, stored: usize) -> Option<&Field> {
        self.row.columns.iter().find(|column| column.stored == stored).map(|column| &column.field)
    }

    fn operand(&self, expr: &Expr, least: Binding) -> Option<String> {
        let (text, binding) = match &expr.op {
            Op::Key => return self.operand(&expr.args[0], least),
            _ if *self.own_type(expr) != expr.ty => {
                self.cast(&expr.clone().retype(self.own_type(expr).clone()), &expr.ty)?
            }
            _ => self.node(expr)?,
        };
        let least = if self.style == Style::Explicit { Binding::Atom } else { least };
        Some(if binding < least { format!("({text})") } else { text })
    }

    fn node(&self, expr: &Expr) -> Option<(String, Binding)> {
        let list = |separator: &str, least| {
            let operands = expr.args.iter().map(|arg| self.operand(arg, least));
            Some(operands.collect::<Option<Vec<_>>>()?.join(separator))
        };
        Some(match (&expr.op, &expr.args[..]) {
            (Op::Column(_), _) if self.row.name.is_empty() => ("VALUE".into(), Binding::Atom),
            (Op::Column(id), _) => {
                (quote_identifier(&self.field(id.0)?.name).into(), Binding::Atom)
            }
            (Op::Literal(value), _) => (self.literal(value.datum(), &expr.ty), Binding::Atom),
            (Op::And, _) => (list(" AND ", Binding::And)?, Binding::And),
            (Op::Or, _) => (list(" OR ", Binding::Or)?, Binding::Or),
            (Op::Not, [Expr { op: Op::IsNull, args, .. }]) => {
                (self.operand(&args[0], Binding::Atom)? + " IS NOT NULL", Binding::Operator)
            }
            (Op::Not, _) => (format!("NOT {}", list("", Binding::Not)?), Binding::Not),
            (Op::IsNull, _) => (list("", Binding::Atom)? + " IS NULL", Binding::Operator),
            (Op::Coalesce, _) => (format!("COALESCE({})", list(", ", Binding::Or)?), Binding::Atom),
            (Op::Compare(comparison), _) => {
                let symbol = match comparison {
                    Comparison::Eq => " = ",
                    Comparison::Ne => " <> ",
                    Comparison::Lt => " < ",
                    Comparison::Le => " <= ",
                    Comparison::Gt => " > ",
                    Comparison::Ge => " >= ",
                    Comparison::Same => " IS NOT DISTINCT FROM ",
                };
                (list(symbol, Binding::Atom)?, Binding::Operator)
            }
            (Op::Call(function, _), arguments) => match (function.name, arguments) {
                ("::", [value]) => self.cast(value, &expr.ty)?,
                (NEXT_VALUE, [id]) if let Some(Datum::Word(id)) = id.as_literal() => {
                    let sequence = self.inspector.catalog().get(ArrangementId(id as u64))?;
                    (
                        format!("nextval({}::regclass)", quoted(&self.inspector.name_of(sequence))),
                        Binding::Atom,
                    )
                }
                (name, []) if KEYWORDS.contains(&name) => {
                    (name.to_ascii_uppercase(), Binding::Atom)
                }
                (name, _) if name.starts_with(char::is_alphabetic) => (
                    format!("{}({})", quote_identifier(name), list(", ", Binding::Or)?),
                    Binding::Atom,
                ),
                (name, [operand]) => {
                    (format!("{name} {}", self.operand(operand, Binding::Atom)?), Binding::Operator)
                }
                (name, [left, right]) => {
                    let (own, [before, after]) = match name {
                        "+" | "-" => (Binding::Sum, [Binding::Sum, Binding::Product]),
                        "*" | "/" | "%" => (Binding::Product, [Binding::Product, Binding::Atom]),
                        _ => (Binding::Operator, [Binding::Atom; 2]),
                    };
                    (
                        format!(
                            "{} {name} {}",
                            self.operand(left, before)?,
                            self.operand(right, after)?
                        ),
                        own,
                    )
                }
                _ => return None,
            },
            _ => return None,
        })
    }

    fn cast(&self, value: &Expr, to: &Type) -> Option<(String, Binding)> {
        let (value, to) =
            (self.operand(value, Binding::Atom)?, self.inspector.type_name(to, Some(NO_TYPMOD)));
        let text = if self.style == Style::Explicit {
            format!("({value})::{to}")
        } else {
            format!("{value}::{to}")
        };
        Some((text, Binding::Atom))
    }

    fn literal(&self, value: Datum<'_>, ty: &Type) -> String {
        let name = self.inspector.type_name(ty, Some(NO_TYPMOD));
        if value.is_null() {
            return format!("NULL::{name}");
        }
        match self.inspector.constant(value, ty) {
            (text, true) => text,
            (text, false) => format!("{text}::{name}"),
        }
    }
}

pub(super) fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}
