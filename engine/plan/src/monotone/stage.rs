//! Proves row-by-row work monotone, and finds the thresholds at which a group reaches top.

use tidewell_data::Type;

use super::fact::Fact;
use super::point::Point;
use super::prove::{Position, Prover};
use super::trend::{Trend, can_fail, orders_alike};
use crate::physical::{FlatMap, Node, Operator, Stage, Step, Top};
use crate::{Comparison, Expr, Growth, Lattice, Op, Role};

/// The most nodes in a predicate of a [`Top`], once the computed columns are written out in it.
const LARGEST_PREDICATE: usize = 1_000;

impl Prover<'_> {
    pub(super) fn stage(
        &self,
        stage: &Stage,
        input: &Node,
        position: Position,
    ) -> Result<Fact, Point> {
        let mut fact = input.fact.clone();
        let mut row = self.row(input);
        for step in &stage.steps {
            for expr in step.exprs() {
                let trend = Trend::of(expr, &row.columns);
                match step {
                    Step::Compute(_) => row.push(expr, trend, &mut fact),
                    _ if fact.growth == Growth::Best => return Err(Point::displaced()),
                    Step::Filter(_) if trend.stays_true => row.pin(expr, &mut fact),
                    Step::Filter(_) => return Err(self.blame(&row, expr, Point::filter)),
                    Step::Repeat(_) if trend.is_fixed() => fact.key = None,
                    Step::Repeat(_) => return Err(self.blame(&row, expr, Point::copies)),
                }
                if !trend.is_fixed() && can_fail(expr) {
                    if position == Position::Inner {
                        let is_monotone = trend.role.is_some() || trend.stays_true;
                        let point = if is_monotone { Point::fallible } else { Point::expression };
                        return Err(self.blame(&row, expr, point));
                    }
                    fact.in_tail = true;
                }
            }
        }
        if let Some(&at) = stage.output.iter().find(|&&at| row.columns[at].0.role.is_none()) {
            return Err(Point::expression(self.name(input, row.sources[at])));
        }
        if fact.is_growing() {
            let roles = row.columns.iter().map(|(trend, _)| trend.role.unwrap_or(Role::Fixed));
            fact.growth = Growth::Grows(roles.collect());
        }
        fact.present = (0..row.columns.len()).filter(|&at| row.columns[at].0.never_null).collect();
        let lost =
            |at: usize| Point::payload_alone(self.name(input, row.sources[stage.output[at]]));
        let mut fact = fact.project(&stage.output, |at| row.origins[at]).map_err(lost)?;
        let is_settled = (0..stage.output.len()).all(|at| fact.role(at) == Role::Fixed);
        if is_settled && !fact.in_tail && self.top(stage, input).is_some() {
            fact.growth = Growth::Appends;
        }
        Ok(fact)
    }

    /// For a monotone stage: when it starts to keep a group of the reduction below it, and which
    /// aggregates cannot change its output from then on.
    pub(super) fn top(&self, stage: &Stage, input: &Node) -> Option<Top> {
        let Operator::Reduce(_, reduce) = &input.operator else { return None };
        if !input.is_merge() || !input.fact.is_growing() {
            return None;
        }
        let row = self.row(input);
        let own =
            |(at, (_, ty)): (usize, &(Trend, Type))| Expr::column(crate::ColumnId(at), ty.clone());
        let mut written: Vec<Expr> = row.columns.iter().enumerate().map(own).collect();
        let (mut predicates, mut may_have_failed) = (Vec::new(), false);
        for step in &stage.steps {
            for expr in step.exprs() {
                let expr = written_out(expr, &written)?;
                may_have_failed |= can_fail(&expr);
                match step {
                    Step::Compute(_) => written.push(expr),
                    _ if Trend::of(&expr, &row.columns).is_fixed() => {}
                    // A group below the threshold would have raised that error.
                    _ if may_have_failed => return None,
                    _ => predicates.push(expr),
                }
            }
        }
        let shown = stage.output.iter().map(|&at| &written[at]);
        let moving = shown.filter(|expr| !Trend::of(expr, &row.columns).is_fixed());
        let read: Vec<usize> = moving.flat_map(Expr::columns).map(|id| id.0).collect();
        let unread: Vec<usize> =
            (0..reduce.aggregates.len()).filter(|at| !read.contains(&(reduce.keys + at))).collect();
        let has_use = read.is_empty() || !(predicates.is_empty() || unread.is_empty());
        has_use.then_some(Top { predicates, unread })
    }

    pub(super) fn flat_map(&self, plan: &FlatMap, input: &Node) -> Result<Fact, Point> {
        let row = self.row(input);
        let mut lists_set = false;
        for arg in &plan.args {
            match Trend::of(arg, &row.columns).role {
                Some(Role::Fixed) => {}
                // An element stays in a set, though not in its place or spelling.
                Some(Role::Grows(Lattice::SetUnion))
                    if plan.function.name == "unnest"
                        && (plan.args.len(), plan.width, plan.numbered) == (1, 1, false)
                        && arg.ty.element().is_some_and(Type::is_own_key)
                        && !can_fail(arg) =>
                {
                    lists_set = arg.as_column().is_some();
                }
                _ => return Err(self.blame(&row, arg, Point::expression)),
            }
        }
        let kept: Vec<usize> = (0..plan.kept).collect();
        let lost = |at| Point::payload_alone(self.name(input, at));
        let mut fact = input.fact.project(&kept, |at| at).map_err(lost)?;
        if fact.is_growing() {
            let width = plan.kept + plan.width + usize::from(plan.numbered);
            fact.growth = Growth::Grows((0..width).map(|at| fact.role(at)).collect());
        }
        fact.key = fact.key.filter(|_| lists_set);
        fact.key.iter_mut().for_each(|key| key.parts.push(vec![plan.kept]));
        Ok(fact)
    }

    fn row<'n>(&self, input: &'n Node) -> Row<'n> {
        let column = |(at, &id)| {
            let trend = Trend::new(Some(input.fact.role(at)), input.fact.present.contains(&at));
            (trend, self.names.ty(id).clone())
        };
        let own: Vec<usize> = (0..input.width()).collect();
        let columns = input.columns.iter().enumerate().map(column).collect();
        Row { input, columns, origins: own.clone(), sources: own }
    }

    /// Names the growing column that an expression reads.
    fn blame(&self, row: &Row<'_>, expr: &Expr, point: fn(&str) -> Point) -> Point {
        match self.name(row.input, row.source(expr)) {
            crate::build::RIGHT_TALLY if row.input.is_merge() => Point::negation(),
            name => point(name),
        }
    }
}

/// The input's columns, and those computed so far.
struct Row<'n> {
    input: &'n Node,
    columns: Vec<(Trend, Type)>,
    /// The column of which each is a copy or the canonical key.
    origins: Vec<usize>,
    /// A column of the input that makes each move.
    sources: Vec<usize>,
}

impl Row<'_> {
    fn source(&self, expr: &Expr) -> usize {
        let moving = expr.columns().into_iter().find(|id| !self.columns[id.0].0.is_fixed());
        moving.map_or(0, |id| self.sources[id.0])
    }

    /// The column that an expression is, under a cast that changes nothing.
    fn plain(&self, expr: &Expr) -> Option<usize> {
        expr.as_column().map(|id| id.0).filter(|&at| orders_alike(&self.columns[at].1, &expr.ty))
    }

    fn push(&mut self, expr: &Expr, trend: Trend, fact: &mut Fact) {
        let at = self.columns.len();
        let is_key = expr.op == Op::Key;
        let original = self.plain(if is_key { &expr.args[0] } else { expr });
        if let (Some(original), Some(key)) = (original, &mut fact.key)
            && (!is_key || self.columns[original].0.role == Some(Role::Spelling))
        {
            key.alias(original, at);
        }
        self.origins.push(original.map_or(at, |original| self.origins[original]));
        self.sources.push(self.source(expr));
        self.columns.push((trend, expr.ty.clone()));
    }

    /// A part of the key that a filter makes equal to a constant tells no rows apart.
    fn pin(&self, predicate: &Expr, fact: &mut Fact) {
        let (Op::Compare(Comparison::Eq), Some(key)) = (&predicate.op, &mut fact.key) else {
            return;
        };
        for at in (0..2).filter(|&at| predicate.args[1 - at].is_constant()) {
            if let Some(column) = self.plain(&predicate.args[at]) {
                key.parts.retain(|part| !part.contains(&column));
            }
        }
    }
}

/// The expression with each column replaced by its entry in `columns`.
fn written_out(expr: &Expr, columns: &[Expr]) -> Option<Expr> {
    let size = expr.size() + expr.columns().iter().map(|id| columns[id.0].size()).sum::<usize>();
    let mut expr = (size <= LARGEST_PREDICATE).then(|| expr.clone())?;
    expr.rewrite(&mut |expr| {
        if let Some(id) = expr.as_column() {
            *expr = columns[id.0].clone().retype(expr.ty.clone());
        }
    });
    Some(expr)
}
