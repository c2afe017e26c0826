//! Operators, and the predicates that are spelled with keywords. Rows compare field by field.

use tidewell_data::{Datum, Result, Type};
use tidewell_functions::{self as functions, Resolved, composite};
use tidewell_plan::{Comparison, Expr, Op};
use tidewell_syntax::ast::{self, ExprKind, IsTest};

use super::subquery::check_subquery_width;
use super::type_name::is_built_in;
use super::{Operand, negate_if};
use crate::bind::Binder;

/// One side of a comparison.
pub(super) enum Side {
    Scalar(Operand),
    Row(Vec<Operand>),
}

impl Side {
    pub(super) fn fields(&self) -> &[Operand] {
        match self {
            Self::Scalar(operand) => std::slice::from_ref(operand),
            Self::Row(fields) => fields,
        }
    }
}

impl<'a> Binder<'a> {
    pub(super) fn operator(
        &mut self,
        name: &ast::Name,
        left: Option<&'a ast::Expr>,
        right: &'a ast::Expr,
    ) -> Result<Expr> {
        let name = operator_name(name)?;
        let Some(left) = left else {
            let operand = self.operand(right)?;
            return self.apply_operator(name, vec![operand]);
        };
        let left = self.side(left)?;
        let right = match (&left, &right.kind) {
            (Side::Row(fields), ExprKind::Subquery(query)) => {
                let row = self.row_subquery(query)?;
                check_subquery_width(row.len(), fields.len())?;
                Side::Row(row.iter().map(Operand::from).collect())
            }
            _ => self.side(right)?,
        };
        self.infix(name, left, right)
    }

    pub(crate) fn apply_operator(&mut self, name: &str, operands: Vec<Operand>) -> Result<Expr> {
        let (operator, operands) = self.resolve_operator(name, operands)?;
        operator.call(operands)
    }

    pub(super) fn resolve_operator(
        &mut self,
        name: &str,
        operands: Vec<Operand>,
    ) -> Result<(Resolved, Vec<Expr>)> {
        let types: Vec<_> = operands.iter().map(|operand| operand.expr.ty.clone()).collect();
        let operator = functions::resolve_operator(name, &types)?;
        let operands = self.cast_all(operands, &operator.arguments)?;
        Ok((operator, operands))
    }

    pub(super) fn is(
        &mut self,
        source: &'a ast::Expr,
        test: IsTest,
        negated: bool,
    ) -> Result<Expr> {
        let (word, truth) = match test {
            IsTest::Null => {
                let test = |field: Operand| negate_if(negated, field.expr.test_null());
                return Ok(match self.side(source)? {
                    Side::Scalar(record) if matches!(record.expr.ty, Type::Record(_)) => {
                        composite::every_field_is(record.expr, !negated)
                    }
                    Side::Scalar(operand) => test(operand),
                    Side::Row(fields) => all(fields.into_iter().map(test).collect()),
                });
            }
            IsTest::True => ("TRUE", Some(true)),
            IsTest::False => ("FALSE", Some(false)),
            IsTest::Unknown => ("UNKNOWN", None),
        };
        let value =
            self.condition(source, &format!("IS {}{word}", if negated { "NOT " } else { "" }))?;
        let test = match truth {
            Some(truth) => Expr::compare(Comparison::Same, value, Expr::boolean(truth)),
            None => value.test_null(),
        };
        Ok(negate_if(negated, test))
    }

    pub(super) fn not_distinct(
        &mut self,
        left: &'a ast::Expr,
        right: &'a ast::Expr,
    ) -> Result<Expr> {
        let (left, right) = (self.side(left)?, self.side(right)?);
        let terms = self.pairs(left, right)?.into_iter().map(|pair| self.same(pair));
        terms.collect::<Result<_>>().map(all)
    }

    /// As in PostgreSQL, the operand is evaluated for each bound.
    pub(super) fn between(
        &mut self,
        source: &'a ast::Expr,
        [low, high]: [&'a ast::Expr; 2],
        negated: bool,
        symmetric: bool,
    ) -> Result<Expr> {
        let (subject, low, high) = (self.side(source)?, self.side(low)?, self.side(high)?);
        let mut range = |low, high| -> Result<Expr> {
            let [above, below] = if negated { ["<", ">"] } else { [">=", "<="] };
            let terms = vec![
                self.infix_copies(above, &subject, low)?,
                self.infix_copies(below, &subject, high)?,
            ];
            Ok(if negated { any(terms) } else { all(terms) })
        };
        if !symmetric {
            return range(&low, &high);
        }
        let ranges = vec![range(&low, &high)?, range(&high, &low)?];
        Ok(if negated { all(ranges) } else { any(ranges) })
    }

    pub(super) fn in_list(
        &mut self,
        source: &'a ast::Expr,
        list: &'a [ast::Expr],
        negated: bool,
    ) -> Result<Expr> {
        let subject = self.side(source)?;
        let list = list.iter().map(|entry| self.side(entry)).collect::<Result<Vec<_>>>()?;
        if compares_in_one_type(&subject, &list) {
            let sides = std::iter::once(subject).chain(list);
            let scalar = |side| if let Side::Scalar(operand) = side { Some(operand) } else { None };
            let (mut exprs, _) = self.unify("IN", sides.filter_map(scalar).collect())?;
            return Ok(negate_if(negated, exprs.remove(0).in_list(exprs)));
        }
        let mut terms = Vec::new();
        for entry in list {
            let subject = self.copy_side(&subject)?;
            terms.push(self.infix(if negated { "<>" } else { "=" }, subject, entry)?);
        }
        Ok(if negated { all(terms) } else { any(terms) })
    }

    pub(super) fn side(&mut self, source: &'a ast::Expr) -> Result<Side> {
        match &source.kind {
            ExprKind::Row { fields, .. } => self.row_fields(fields).map(Side::Row),
            _ => self.operand(source).map(Side::Scalar),
        }
    }

    fn copy_side(&mut self, side: &Side) -> Result<Side> {
        match side {
            Side::Scalar(operand) => self.copy(operand).map(Side::Scalar),
            Side::Row(fields) => {
                fields.iter().map(|field| self.copy(field)).collect::<Result<_>>().map(Side::Row)
            }
        }
    }

    fn infix_copies(&mut self, name: &str, left: &Side, right: &Side) -> Result<Expr> {
        let (left, right) = (self.copy_side(left)?, self.copy_side(right)?);
        self.infix(name, left, right)
    }

    pub(super) fn infix(&mut self, name: &str, left: Side, right: Side) -> Result<Expr> {
        let pairs = match (left, right) {
            (left @ Side::Row(_), right @ Side::Row(_)) => self.pairs(left, right)?,
            (left, right) => {
                let operands = vec![self.single(left)?, self.single(right)?];
                return self.apply_operator(name, operands);
            }
        };
        if pairs.is_empty() {
            fail!(FEATURE_NOT_SUPPORTED, "cannot compare rows of zero length");
        }
        match name {
            "=" | "<>" => {
                let terms = pairs.into_iter().map(|pair| self.apply_operator(name, pair.into()));
                terms.collect::<Result<_>>().map(if name == "=" { all } else { any })
            }
            "<" | "<=" | ">" | ">=" => self.order_rows(name, pairs),
            _ => fail!(
                FEATURE_NOT_SUPPORTED,
                "could not determine interpretation of row comparison operator {name}"
            ),
        }
    }

    /// The side as one value.
    fn single(&mut self, side: Side) -> Result<Operand> {
        match side {
            Side::Scalar(operand) => Ok(operand),
            Side::Row(fields) => self.row(fields).map(Operand::from),
        }
    }

    fn pairs(&mut self, left: Side, right: Side) -> Result<Vec<[Operand; 2]>> {
        match (left, right) {
            (Side::Row(left), Side::Row(right)) if left.len() == right.len() => {
                Ok(left.into_iter().zip(right).map(Into::into).collect())
            }
            (Side::Row(_), Side::Row(_)) => {
                fail!(SYNTAX_ERROR, "unequal number of entries in row expressions")
            }
            (left, right) => Ok(vec![[self.single(left)?, self.single(right)?]]),
        }
    }

    /// `IS NOT DISTINCT FROM`, for single values.
    fn same(&mut self, pair: [Operand; 2]) -> Result<Expr> {
        let is_null =
            |it: &Operand| it.expr.ty == Type::Unknown && it.expr.as_literal() == Some(Datum::Null);
        if let Some(at) = pair.iter().position(is_null) {
            return Ok(pair[1 - at].expr.clone().test_null());
        }
        let (equals, operands) = self.resolve_operator("=", pair.into())?;
        let mut equal = equals.call(operands.clone())?;
        if equal.op == Op::Compare(Comparison::Eq) {
            equal.op = Op::Compare(Comparison::Same);
            return Ok(equal);
        }
        self.charge_for(&equal)?;
        self.check_repeatable(&equal.clone().into(), "IS DISTINCT FROM")?;
        let both_null = all(operands.into_iter().map(Expr::test_null).collect());
        Ok(Expr::new(Op::Coalesce, vec![equal, both_null], Type::Bool))
    }

    /// The first pair that is not equal decides.
    fn order_rows(&mut self, name: &str, pairs: Vec<[Operand; 2]>) -> Result<Expr> {
        let (last, mut equal, mut ways) = (pairs.len() - 1, Vec::new(), Vec::new());
        for (at, pair) in pairs.into_iter().enumerate() {
            equal.iter().try_for_each(|term| self.charge_for(term))?;
            let mut way = equal.clone();
            if at < last {
                pair.iter()
                    .try_for_each(|field| self.check_repeatable(field, "a row comparison"))?;
                let copies = vec![self.copy(&pair[0])?, self.copy(&pair[1])?];
                equal.push(self.apply_operator("=", copies)?);
            }
            way.push(self.apply_operator(if at < last { &name[..1] } else { name }, pair.into())?);
            ways.push(all(way));
        }
        Ok(any(ways))
    }
}

pub(super) fn operator_name(name: &ast::Name) -> Result<&str> {
    if !is_built_in(name) {
        fail!(UNDEFINED_FUNCTION, "operator does not exist: {name}");
    }
    Ok(&name.name)
}

/// Whether one `IN` over the common type compares each entry as `=` would.
fn compares_in_one_type(subject: &Side, list: &[Side]) -> bool {
    let sides = || std::iter::once(subject).chain(list);
    let types = || sides().flat_map(Side::fields).map(|operand| &operand.expr.ty);
    let constants =
        || list.iter().flat_map(Side::fields).all(|entry| entry.expr.reads_only(|_| false));
    sides().all(|side| matches!(side, Side::Scalar(_)))
        && functions::common_type(types(), "IN").is_ok_and(|common: Type| {
            let same = |ty: &Type| *ty == common || (ty.is_integer() && common.is_integer());
            common.is_comparable() && ((list.len() > 1 && constants()) || types().all(same))
        })
}

fn all(terms: Vec<Expr>) -> Expr {
    connect(terms, Expr::and, true)
}

fn any(terms: Vec<Expr>) -> Expr {
    connect(terms, Expr::or, false)
}

fn connect(mut terms: Vec<Expr>, connective: fn(Vec<Expr>) -> Expr, identity: bool) -> Expr {
    if terms.len() > 1 { connective(terms) } else { terms.pop().unwrap_or(Expr::boolean(identity)) }
}
