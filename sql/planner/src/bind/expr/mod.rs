//! Scalar expressions.

mod aggregate;
mod arguments;
mod array;
mod call;
mod coerce;
mod compare;
mod conditional;
mod domain;
mod filter;
mod frame;
mod name;
mod row;
mod set;
mod subquery;
mod type_name;
mod window;

use tidewell_data::{Env, Error, Result, Type, Value};
use tidewell_functions::format;
use tidewell_plan::{Expr, Op};
use tidewell_syntax::ast::{self, ExprKind, Literal, QuantifiedSet};

pub(crate) use aggregate::GroupingCall;
pub(crate) use coerce::{common_type, common_typmod};
pub(crate) use name::{NO_NAME, output_name};
pub(crate) use set::RowSource;
pub(crate) use type_name::{check_collation, is_built_in, type_text};
pub(crate) use window::Windows;

use super::Binder;
use super::query::Item;
use super::scope::Clause;
use crate::catalog::Use;
use crate::{NO_TYPMOD, Parameters};

/// The protocol counts parameters in 16 bits.
const MAX_PARAMETERS: usize = u16::MAX as usize;

/// A bound expression, with what a plan does not record of it.
#[derive(Clone)]
pub(crate) struct Operand {
    pub(crate) expr: Expr,
    pub(crate) typmod: i32,
    pub(crate) position: Option<usize>,
}

impl From<Expr> for Operand {
    fn from(expr: Expr) -> Self {
        Self { expr, typmod: NO_TYPMOD, position: None }
    }
}

impl From<&Item> for Operand {
    fn from(item: &Item) -> Self {
        Self { expr: item.expr.clone(), typmod: item.typmod, position: Some(item.position) }
    }
}

impl<'a> Binder<'a> {
    /// A literal or a parameter may still be of unknown type.
    pub(crate) fn operand(&mut self, source: &'a ast::Expr) -> Result<Operand> {
        tidewell_data::interrupt::check()?;
        let operand = self.unplaced(source).map_err(|error| error.at(source.position))?;
        Ok(Operand { position: Some(start(source)), ..operand })
    }

    /// An expression that is text if nothing in it says otherwise.
    pub(crate) fn resolved(&mut self, source: &'a ast::Expr) -> Result<Expr> {
        let Operand { expr, .. } = self.operand(source)?;
        if expr.ty == Type::Unknown { self.convert(expr, &Type::Text) } else { Ok(expr) }
    }

    /// The condition of a clause that allows no aggregates.
    pub(crate) fn predicate(
        &mut self,
        source: &'a ast::Expr,
        clause: &'static str,
        construct: &str,
    ) -> Result<Expr> {
        self.in_clause(Clause::Scalar(clause), |binder| binder.condition(source, construct))
    }

    pub(crate) fn condition(&mut self, source: &'a ast::Expr, construct: &str) -> Result<Expr> {
        self.argument_of(source, &Type::Bool, construct)
    }

    fn operands(&mut self, sources: &'a [ast::Expr]) -> Result<Vec<Operand>> {
        sources.iter().map(|source| self.operand(source)).collect()
    }

    fn conditions(&mut self, sources: &'a [ast::Expr], construct: &str) -> Result<Vec<Expr>> {
        sources.iter().map(|source| self.condition(source, construct)).collect()
    }

    fn unplaced(&mut self, source: &'a ast::Expr) -> Result<Operand> {
        let expr = match &source.kind {
            ExprKind::Column(path) if path.len() == 1 && self.names_whole_row(&path[0].name) => {
                self.whole_row(path, source.position)
            }
            ExprKind::Column(path) => {
                let column = match self.find_column(path) {
                    Err(error) => return self.table_oid(path).map(Operand::from).ok_or(error),
                    Ok(column) => column,
                };
                self.context.catalog.note_use(path[0].position, Use::Column(column.id.0));
                let expr = self.mention(column.id, source.position);
                return Ok(Operand { typmod: column.typmod, ..expr.into() });
            }
            ExprKind::Cast { operand, to } => return self.explicit_cast(operand, to),
            ExprKind::Collate { operand, collation } => {
                let operand = self.operand(operand)?;
                return check_collation(collation, &operand.expr.ty).map(|()| operand);
            }
            ExprKind::Case(case) => return self.case(case),
            ExprKind::Coalesce(list) => return self.coalesce(list),
            ExprKind::NullIf(left, right) => return self.null_if(left, right),
            ExprKind::Greatest(list) => return self.extreme("greatest", list),
            ExprKind::Least(list) => return self.extreme("least", list),
            ExprKind::Literal(value) => literal(value),
            ExprKind::Parameter(number) => self.parameter(*number as usize),
            ExprKind::Operator { name, left, right } => self.operator(name, left.as_deref(), right),
            ExprKind::And(terms) => self.conditions(terms, "AND").map(Expr::and),
            ExprKind::Or(terms) => self.conditions(terms, "OR").map(Expr::or),
            ExprKind::Not(term) => self.condition(term, "NOT").map(Expr::negate),
            ExprKind::Is { operand, test, negated } => self.is(operand, *test, *negated),
            ExprKind::IsDistinct { left, right, negated } => {
                self.not_distinct(left, right).map(|same| negate_if(!negated, same))
            }
            ExprKind::Between { operand, low, high, negated, symmetric } => {
                self.between(operand, [low, high], *negated, *symmetric)
            }
            ExprKind::InList { operand, list, negated } => self.in_list(operand, list, *negated),
            ExprKind::Call(call) => self.call(call),
            ExprKind::Default => fail!(SYNTAX_ERROR, "DEFAULT is not allowed in this context"),
            ExprKind::Star(table) => self.whole_row(table, source.position),
            ExprKind::Quantified(quantified) => match &quantified.right {
                QuantifiedSet::Array(array) => self.quantified_array(quantified, array),
                QuantifiedSet::Query(query) => self.quantified_query(quantified, query),
            },
            ExprKind::Subquery(query) => return self.scalar_subquery(query).map(|it| (&it).into()),
            ExprKind::Exists(query) => self.exists(query),
            ExprKind::ArraySubquery(query) => return self.array_subquery(query),
            ExprKind::Array(elements) => return self.array(elements, None),
            ExprKind::Row { fields, .. } => self.row_fields(fields).and_then(|it| self.row(it)),
            ExprKind::Indirection { base, steps } => return self.indirection(base, steps),
            ExprKind::Grouping(arguments) => self.grouping(arguments, source.position),
        };
        expr.map(Operand::from)
    }

    fn parameter(&mut self, number: usize) -> Result<Expr> {
        if matches!(self.context.parameters, Parameters::None)
            || !(1..=MAX_PARAMETERS).contains(&number)
        {
            fail!(UNDEFINED_PARAMETER, "there is no parameter ${number}");
        }
        if self.parameters.len() < number {
            self.parameters.resize(number, Type::Unknown);
        }
        Ok(Expr::new(Op::Parameter(number - 1), Vec::new(), self.parameters[number - 1].clone()))
    }

    /// An operand that the plan repeats must give the same value each time.
    fn check_repeatable(&mut self, operand: &Operand, construct: &str) -> Result<()> {
        let mut check = |_: &mut Self, expr: &mut Expr| {
            if !expr.is_volatile() {
                return Ok(());
            }
            let error =
                Error::unsupported(format!("a volatile function as the operand of {construct}"));
            Err(placed(error.with_hint("Compute it in a subquery in FROM."), operand.position))
        };
        check(self, &mut operand.expr.clone())?;
        operand.expr.columns().into_iter().try_for_each(|id| self.visit_subquery(id, &mut check))
    }

    /// A further use of an operand. A parameter in it has the type that earlier uses gave it.
    fn copy(&mut self, operand: &Operand) -> Result<Operand> {
        self.charge_for(&operand.expr)?;
        let mut copy = operand.clone();
        self.settle(&mut copy.expr);
        Ok(copy)
    }
}

fn literal(literal: &Literal) -> Result<Expr> {
    Ok(match literal {
        Literal::Null => Expr::null(Type::Unknown),
        Literal::Boolean(truth) => Expr::boolean(*truth),
        Literal::Integer(number) if i32::try_from(*number).is_ok() => {
            Expr::literal(Value::Word(*number), Type::Int4)
        }
        Literal::Integer(number) => Expr::bigint(*number),
        Literal::Numeric(text) => Expr::literal(
            format::parse(text.as_bytes(), &Type::Numeric, &Env::default())?,
            Type::Numeric,
        ),
        Literal::String(text) => Expr::literal(Value::Bytes(text.as_bytes().into()), Type::Unknown),
        Literal::BitString(_) => return Err(Error::unsupported("a bit string")),
    })
}

/// Where an expression's text begins, which is where an error about all of it points.
pub(crate) fn start(mut expr: &ast::Expr) -> usize {
    let mut position = expr.position;
    loop {
        expr = match &expr.kind {
            ExprKind::Operator { left: Some(first), .. }
            | ExprKind::IsDistinct { left: first, .. }
            | ExprKind::Is { operand: first, .. }
            | ExprKind::Between { operand: first, .. }
            | ExprKind::InList { operand: first, .. }
            | ExprKind::Cast { operand: first, .. }
            | ExprKind::Collate { operand: first, .. } => first,
            ExprKind::Quantified(quantified) => &quantified.left,
            ExprKind::And(terms) | ExprKind::Or(terms) if !terms.is_empty() => &terms[0],
            _ => return position,
        };
        position = position.min(expr.position);
    }
}

fn negate_if(negated: bool, expr: Expr) -> Expr {
    if negated { expr.negate() } else { expr }
}

fn placed(error: Error, position: Option<usize>) -> Error {
    match position {
        Some(position) => error.at(position),
        None => error,
    }
}
