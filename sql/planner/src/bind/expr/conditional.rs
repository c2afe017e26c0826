//! `CASE` and its abbreviations.

use tidewell_data::{Result, Type};
use tidewell_functions::resolve_function;
use tidewell_plan::{Expr, Op};
use tidewell_syntax::ast;

use super::{Operand, common_typmod};
use crate::NO_TYPMOD;
use crate::bind::Binder;
use crate::bind::scope::Clause;

impl<'a> Binder<'a> {
    pub(super) fn case(&mut self, case: &'a ast::Case) -> Result<Operand> {
        self.conditionally("CASE", |binder| {
            let subject = case.operand.as_ref().map(|operand| binder.resolved(operand));
            let subject = subject.transpose()?.map(Operand::from);
            subject.iter().try_for_each(|subject| binder.check_repeatable(subject, "CASE"))?;
            let (mut conditions, mut results) = (Vec::new(), Vec::new());
            for ast::When { condition, result } in &case.branches {
                conditions.push(match &subject {
                    Some(subject) => {
                        let pair = vec![binder.copy(subject)?, binder.operand(condition)?];
                        binder.apply_operator("=", pair).map_err(|e| e.at(condition.position))?
                    }
                    None => binder.condition(condition, "CASE/WHEN")?,
                });
                results.push(binder.operand(result)?);
            }
            // The ELSE has the first say in the type of the result.
            let otherwise = case.otherwise.as_ref().map(|otherwise| binder.operand(otherwise));
            results.insert(0, otherwise.unwrap_or_else(|| Ok(Expr::null(Type::Unknown).into()))?);
            let typmod = common_typmod(&results);
            let (mut results, _) = binder.unify("CASE", results)?;
            let otherwise = results.remove(0);
            let expr = Expr::case(conditions.into_iter().zip(results).collect(), otherwise);
            Ok(Operand { typmod, ..expr.into() })
        })
    }

    pub(super) fn coalesce(&mut self, list: &'a [ast::Expr]) -> Result<Operand> {
        let operands = self.conditionally("COALESCE", |binder| binder.operands(list))?;
        let typmod = common_typmod(&operands);
        let (args, ty) = self.unify("COALESCE", operands)?;
        Ok(Operand { typmod, ..Expr::new(Op::Coalesce, args, ty).into() })
    }

    /// The result has the type that `=` gives its left operand.
    pub(super) fn null_if(&mut self, left: &'a ast::Expr, right: &'a ast::Expr) -> Result<Operand> {
        let (left, right) = (self.operand(left)?, self.operand(right)?);
        self.check_repeatable(&left, "NULLIF")?;
        let (ty, typmod) = (left.expr.ty.clone(), left.typmod);
        let (equals, pair) = self.resolve_operator("=", vec![left, right])?;
        self.charge_for(&pair[0])?;
        let value = pair[0].clone();
        let typmod = if value.ty == ty { typmod } else { NO_TYPMOD };
        let expr = Expr::case(vec![(equals.call(pair)?, Expr::null(value.ty.clone()))], value);
        Ok(Operand { typmod, ..expr.into() })
    }

    /// `GREATEST` or `LEAST`.
    pub(super) fn extreme(&mut self, name: &str, list: &'a [ast::Expr]) -> Result<Operand> {
        let operands = self.operands(list)?;
        let typmod = common_typmod(&operands);
        let (args, ty) = self.unify(&name.to_ascii_uppercase(), operands)?;
        let expr = resolve_function(name, &vec![ty; args.len()])?.call(args)?;
        Ok(Operand { typmod, ..expr.into() })
    }

    fn conditionally<T>(
        &mut self,
        construct: &'static str,
        bind: impl FnOnce(&mut Self) -> T,
    ) -> T {
        match self.level.clause {
            Clause::Output => self.in_clause(Clause::Conditional(construct), bind),
            _ => bind(self),
        }
    }
}
