//! Operators, and the predicates that are spelled with keywords. Rows compare field by field.

use tidewell_data::{Error, Result, Type};
use tidewell_functions::{self as functions, Resolved};
use tidewell_plan::{Comparison, Expr, Op};
use tidewell_syntax::ast::{self, ExprKind, IsTest};

use super::type_name::is_built_in;
use super::{Operand, check_repeatable, negate_if};
use crate::bind::Binder;

/// One side of a comparison.
enum Side {
    Scalar(Operand),
    Row(Vec<Operand>),
}

impl Side {
    fn fields(&self) -> &[Operand] {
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
        if !is_built_in(name) {
            fail!(UNDEFINED_FUNCTION, "operator does not exist: {name}");
        }
        let Some(left) = left else {
            let operand = self.operand(right)?;
            return self.apply_operator(&name.name, vec![operand]);
        };
        let (left, right) = (self.side(left)?, self.side(right)?);
        self.infix(&name.name, left, right)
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
        let mut terms = Vec::new();
        for pair in pairs(left, right)? {
            let mut equal = self.apply_operator("=", pair.into())?;
            if equal.op != Op::Compare(Comparison::Eq) {
                return Err(Error::unsupported("IS DISTINCT FROM on these types"));
            }
            equal.op = Op::Compare(Comparison::Same);
            terms.push(equal);
        }
        Ok(all(terms))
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

    fn side(&mut self, source: &'a ast::Expr) -> Result<Side> {
        match &source.kind {
            ExprKind::Row { fields, .. } => self.operands(fields).map(Side::Row),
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

    fn infix(&mut self, name: &str, left: Side, right: Side) -> Result<Expr> {
        let pairs = match (left, right) {
            (Side::Scalar(left), Side::Scalar(right)) => {
                return self.apply_operator(name, vec![left, right]);
            }
            (left, right) => pairs(left, right)?,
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

    /// The first pair that is not equal decides.
    fn order_rows(&mut self, name: &str, pairs: Vec<[Operand; 2]>) -> Result<Expr> {
        let (last, mut equal, mut ways) = (pairs.len() - 1, Vec::new(), Vec::new());
        for (at, pair) in pairs.into_iter().enumerate() {
            equal.iter().try_for_each(|term| self.charge_for(term))?;
            let mut way = equal.clone();
            if at < last {
                pair.iter().try_for_each(|field| check_repeatable(field, "a row comparison"))?;
                let copies = vec![self.copy(&pair[0])?, self.copy(&pair[1])?];
                equal.push(self.apply_operator("=", copies)?);
            }
            way.push(self.apply_operator(if at < last { &name[..1] } else { name }, pair.into())?);
            ways.push(all(way));
        }
        Ok(any(ways))
    }
}

/// Whether one `IN` over the common type compares each entry as `=` would.
fn compares_in_one_type(subject: &Side, list: &[Side]) -> bool {
    let sides = || std::iter::once(subject).chain(list);
    let types = || sides().flat_map(Side::fields).map(|operand| &operand.expr.ty);
    let constants =
        || list.iter().flat_map(Side::fields).all(|entry| entry.expr.reads_only(|_| false));
    sides().all(|side| matches!(side, Side::Scalar(_)))
        && functions::common_type(types(), "IN").is_ok_and(|common: Type| {
            constants()
                || types().all(|ty| *ty == common || (ty.is_integer() && common.is_integer()))
        })
}

fn pairs(left: Side, right: Side) -> Result<Vec<[Operand; 2]>> {
    match (left, right) {
        (Side::Scalar(left), Side::Scalar(right)) => Ok(vec![[left, right]]),
        (Side::Row(left), Side::Row(right)) if left.len() == right.len() => {
            Ok(left.into_iter().zip(right).map(Into::into).collect())
        }
        (Side::Row(_), Side::Row(_)) => {
            fail!(SYNTAX_ERROR, "unequal number of entries in row expressions")
        }
        _ => Err(Error::unsupported("comparing a row with a single value")),
    }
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
