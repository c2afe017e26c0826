//! Casts, and the inference of the types of parameters from them.

use tidewell_data::{Datum, Error, Reg, Result, Type, Value};
use tidewell_functions::{self as functions, CastContext, apply_modifier, can_cast};
use tidewell_plan::{Expr, Op};
use tidewell_syntax::ast::{self, ExprKind};

use super::type_name::names_any_record;
use super::{Operand, placed};
use crate::bind::Binder;
use crate::catalog::Use;
use crate::system::relation_oid;
use crate::{Field, NO_TYPMOD};

impl<'a> Binder<'a> {
    /// An implicit cast.
    pub(crate) fn convert(&mut self, expr: Expr, to: &Type) -> Result<Expr> {
        self.cast(expr.into(), to, CastContext::Implicit)
    }

    /// The value that a column stores for `value`.
    pub(crate) fn assign(
        &mut self,
        value: Operand,
        Field { name, ty, typmod }: &Field,
    ) -> Result<Expr> {
        let from = &value.expr.ty;
        if !can_cast(from, ty, CastContext::Assignment) {
            let error = error!(
                DATATYPE_MISMATCH,
                "column \"{name}\" is of type {ty} but expression is of type {from}"
            );
            return Err(placed(
                error.with_hint("You will need to rewrite or cast the expression."),
                value.position,
            ));
        }
        self.fit(value, ty, *typmod, CastContext::Assignment)
    }

    /// An expression whose type the grammar demands.
    pub(crate) fn argument_of(
        &mut self,
        source: &'a ast::Expr,
        ty: &Type,
        construct: &str,
    ) -> Result<Expr> {
        let operand = self.operand(source)?;
        let from = &operand.expr.ty;
        if !can_cast(from, ty, CastContext::Assignment) {
            let error = error!(
                DATATYPE_MISMATCH,
                "argument of {construct} must be type {ty}, not type {from}"
            );
            return Err(placed(error, operand.position));
        }
        self.cast(operand, ty, CastContext::Assignment)
    }

    /// Casts the branches of a construct to their common type.
    pub(crate) fn unify(
        &mut self,
        construct: &str,
        operands: Vec<Operand>,
    ) -> Result<(Vec<Expr>, Type)> {
        let ty = common_type(construct, operands.iter().map(|it| (&it.expr.ty, it.position)))?;
        let exprs = operands.into_iter().map(|it| self.cast(it, &ty, CastContext::Implicit));
        Ok((exprs.collect::<Result<_>>()?, ty))
    }

    pub(super) fn explicit_cast(
        &mut self,
        source: &'a ast::Expr,
        to: &ast::TypeName,
    ) -> Result<Operand> {
        if names_any_record(to) {
            let operand = self.operand(source)?;
            return match operand.expr.ty.element().filter(|_| to.array).unwrap_or(&operand.expr.ty)
            {
                Type::Record(_) => Ok(operand),
                Type::Unknown if operand.expr.as_literal() == Some(Datum::Null) => {
                    Ok(Expr::null(self.context.resolve_type(to)?.0).into())
                }
                _ => Err(Error::unsupported("a cast to an anonymous composite type")),
            };
        }
        let domain = self.context.domain(to)?;
        let (ty, typmod) = match &domain {
            Some(domain) => (domain.base.ty.clone(), domain.base.typmod),
            None => self.context.resolve_type(to)?,
        };
        let operand = match &source.kind {
            ExprKind::Array(elements) if ty.element().is_some() => {
                self.array(elements, Some(&ty)).map_err(|error| error.at(source.position))?
            }
            _ => self.operand(source)?,
        };
        let mut expr = self.fit(operand, &ty, typmod, CastContext::Explicit)?;
        if let Some(domain) = domain {
            expr = self.as_domain(expr, &domain)?;
        }
        Ok(Operand { typmod, ..expr.into() })
    }

    /// Casts arguments to the types that resolution has chosen.
    pub(super) fn cast_all(&mut self, operands: Vec<Operand>, types: &[Type]) -> Result<Vec<Expr>> {
        let pairs = operands.into_iter().zip(types);
        pairs.map(|(operand, ty)| self.cast(operand, ty, CastContext::Implicit)).collect()
    }

    pub(crate) fn cast(
        &mut self,
        operand: Operand,
        to: &Type,
        context: CastContext,
    ) -> Result<Expr> {
        let Operand { expr, position, .. } = operand;
        match (&expr.op, &expr.ty) {
            _ if expr.ty == *to => Ok(expr),
            (&Op::Parameter(at), Type::Unknown) => {
                let known = &mut self.parameters[at];
                if *known != Type::Unknown && known != to {
                    let error = error!(
                        AMBIGUOUS_PARAMETER,
                        "inconsistent types deduced for parameter ${}",
                        at + 1
                    );
                    return Err(placed(
                        error.with_detail(format!("{known} versus {to}")),
                        position,
                    ));
                }
                *known = to.clone();
                Ok(expr.retype(to.clone()))
            }
            (Op::Literal(Value::Bytes(text)), Type::Unknown)
                if let Some(value) =
                    self.named_by(text, to, position).map_err(|e| placed(e, position))? =>
            {
                Ok(Expr::literal(value, to.clone()))
            }
            (_, Type::Unknown) => {
                functions::cast(expr, to, context).map_err(|e| placed(e, position))
            }
            _ => functions::cast(expr, to, context),
        }
    }

    /// The value of a `regclass` literal. A plan lasts only while such names keep their meaning.
    fn named_by(&self, text: &[u8], ty: &Type, position: Option<usize>) -> Result<Option<Value>> {
        let text = str::from_utf8(text).unwrap_or_default();
        Ok(match ty {
            _ if text == "-" || text.starts_with(|first: char| first.is_ascii_digit()) => None,
            Type::Reg(Reg::Class) => {
                let id = self.context.path().written(text)?.id;
                position
                    .into_iter()
                    .for_each(|at| self.context.catalog.note_use(at, Use::Literal(id)));
                Some(Value::Word(relation_oid(id).into()))
            }
            _ => None,
        })
    }

    pub(crate) fn fit(
        &mut self,
        mut operand: Operand,
        ty: &Type,
        typmod: i32,
        context: CastContext,
    ) -> Result<Expr> {
        let fits = typmod == NO_TYPMOD || (operand.typmod == typmod && operand.expr.ty == *ty);
        if *ty == Type::Interval {
            operand.expr = functions::interval_literal(operand.expr, typmod)
                .map_err(|error| placed(error, operand.position))?;
        }
        let expr = self.cast(operand, ty, context)?;
        Ok(if fits { expr } else { apply_modifier(expr, typmod, context) })
    }
}

/// An error points at the first branch that does not match those before it.
pub(crate) fn common_type<'t>(
    construct: &str,
    branches: impl IntoIterator<Item = (&'t Type, Option<usize>)>,
) -> Result<Type> {
    let mut last = None;
    let types = branches.into_iter().map(|(ty, position)| {
        last = position;
        ty
    });
    functions::common_type(types, construct).map_err(|error| placed(error, last))
}

/// The modifier that all the operands share, with their type.
pub(crate) fn common_typmod(operands: &[Operand]) -> i32 {
    let agree =
        |pair: &[Operand]| pair[0].typmod == pair[1].typmod && pair[0].expr.ty == pair[1].expr.ty;
    operands
        .first()
        .filter(|_| operands.windows(2).all(agree))
        .map_or(NO_TYPMOD, |first| first.typmod)
}
