//! Arrays in expressions: constructors, subscripts, and `ANY` and `ALL`.

use tidewell_data::sort::SortKey;
use tidewell_data::{Error, Result, Type};
use tidewell_functions::composite::{self, Quantifier, Subscript};
use tidewell_functions::{AggregateCall, CastContext, Routine, resolve_function};
use tidewell_plan::{ColumnId, Expr, Op, Rel};
use tidewell_syntax::ast::{self, ExprKind, Step};

use super::compare::operator_name;
use super::{Operand, common_typmod};
use crate::bind::Binder;

impl<'a> Binder<'a> {
    /// Binds the subscripts among `steps`.
    pub(crate) fn subscripts(&mut self, steps: &'a [Step]) -> Result<Vec<Subscript>> {
        let mut index = |source| {
            let Operand { expr, .. } = self.operand(source)?;
            if expr.ty == Type::Unknown { self.convert(expr, &Type::Int4) } else { Ok(expr) }
        };
        let mut subscripts = Vec::new();
        for step in steps {
            match step {
                Step::Index(source) => subscripts.push(Subscript::Index(index(source)?)),
                Step::Slice { lower, upper } => subscripts.push(Subscript::Slice {
                    lower: lower.as_ref().map(&mut index).transpose()?,
                    upper: upper.as_ref().map(&mut index).transpose()?,
                }),
                Step::Field(_) | Step::Star => {}
            }
        }
        Ok(subscripts)
    }

    /// `ARRAY[…]`. `target` is the type to which it is cast, if it is.
    pub(super) fn array(
        &mut self,
        sources: &'a [ast::Expr],
        target: Option<&Type>,
    ) -> Result<Operand> {
        let elements = sources.iter().map(|source| match &source.kind {
            ExprKind::Array(inner) => self.array(inner, target),
            _ => self.operand(source),
        });
        let elements = elements.collect::<Result<Vec<_>>>()?;
        let nested = elements.iter().any(|element| element.expr.ty.element().is_some());
        let typmod = common_typmod(&elements);
        let Some(target) = target else {
            let array = composite::array(self.unify("ARRAY", elements)?.0, None)?;
            return Ok(Operand { typmod, ..array.into() });
        };
        let ty = target.element().filter(|_| !nested).unwrap_or(target);
        let elements = elements.into_iter().map(|it| self.cast(it, ty, CastContext::Explicit));
        composite::array(elements.collect::<Result<_>>()?, Some(target)).map(Operand::from)
    }

    /// Applies a run of subscripts.
    pub(super) fn subscript(&mut self, value: Operand, steps: &'a [Step]) -> Result<Operand> {
        if let (Type::Name, [Step::Index(at)]) = (&value.expr.ty, steps) {
            let at = self.argument_of(at, &Type::Int4, "a subscript")?;
            return Ok(composite::byte_of_name(value.expr, at).into());
        }
        if value.expr.ty != Type::Jsonb {
            let expr = composite::subscript(value.expr, self.subscripts(steps)?)?;
            return Ok(Operand { expr, ..value });
        }
        let path = composite::array(self.jsonb_path(steps)?, Some(&Type::Text.array()))?;
        self.apply_operator("#>", vec![value, path.into()]).map(Operand::from)
    }

    /// The subscripts of a `jsonb`, each an integer or a string.
    pub(crate) fn jsonb_path(&mut self, steps: &'a [Step]) -> Result<Vec<Expr>> {
        let mut path = Vec::new();
        for step in steps {
            let Step::Index(source) = step else {
                fail!(DATATYPE_MISMATCH, "jsonb subscript does not support slices")
            };
            let key = self.resolved(source)?;
            if !matches!(key.ty, Type::Int2 | Type::Int4 | Type::Text | Type::Varchar) {
                let error = error!(DATATYPE_MISMATCH, "subscript type {} is not supported", key.ty);
                return Err(error.at(source.position));
            }
            path.push(key);
        }
        Ok(path)
    }

    /// `left operator ANY | ALL (array)`.
    pub(super) fn quantified_array(
        &mut self,
        quantified: &'a ast::Quantified,
        array: &'a ast::Expr,
    ) -> Result<Expr> {
        let operator = operator_name(&quantified.operator)?;
        let (value, array) = (self.operand(&quantified.left)?, self.operand(array)?);
        let types = composite::quantified_types(operator, &value.expr.ty, &array.expr.ty)?;
        let value = self.cast(value, &types.0, CastContext::Implicit)?;
        let array = self.cast(array, &types.1, CastContext::Implicit)?;
        let quantifier = match quantified.quantifier {
            ast::Quantifier::Any => Quantifier::Any,
            ast::Quantifier::All => Quantifier::All,
        };
        composite::quantified(operator, quantifier, value, array)
    }

    /// A relation of one row, and over it the array of `element` for each row of `rel`.
    pub(super) fn collect_array(
        &mut self,
        rel: Rel,
        element: Expr,
        order: Vec<SortKey<ColumnId>>,
    ) -> Result<(Rel, Expr)> {
        let resolved = resolve_function("array_agg", std::slice::from_ref(&element.ty))?;
        let Routine::Aggregate(function) = resolved.routine else {
            return Err(Error::internal("array_agg is no aggregate"));
        };
        let by_value = |key: SortKey<ColumnId>| SortKey {
            column: self.pool.expr(key.column),
            direction: key.direction,
        };
        let call = AggregateCall {
            arguments: vec![element],
            distinct: false,
            filter: None,
            order: order.into_iter().map(by_value).collect(),
            direct: Vec::new(),
            result: resolved.result.clone(),
        };
        let mut aggregates = Vec::new();
        let array = function.expand(call, &mut |aggregate, ty| {
            let id = self.pool.add("array", ty);
            aggregates.push((id, aggregate));
            self.pool.expr(id)
        })?;
        let or_empty = vec![array, composite::empty_array(resolved.result.clone())];
        let array = Expr::new(Op::Coalesce, or_empty, resolved.result);
        Ok((rel.reduce_all(aggregates, &mut self.pool), array))
    }
}
