//! Multiplies a binding out into a union of joins, of which each reads the binding once or never.
//!
//! Copies do not matter under the binding's merge, so a `DISTINCT` on the way is dropped. So is a
//! `min` or `max` like the merge's own, if all that is done with its result is monotone.

use foldhash::HashMap;
use tidewell_data::Type;

use super::demand::Extreme;
use crate::optimize::improving::Improving;
use crate::physical::Miss;
use crate::{
    AggregateKind, Binding, ColumnId, Columns, Comparison, Expr, LocalId, Op, OuterKind, Output,
    Rel, Source,
};

pub(super) const NO_MERGE: Miss = Miss {
    cause: "it does not keep one min or max, or one distinct row, for each key",
    remedy: "group by all its other columns, and take the min or max of one",
};
pub(super) const NOT_MONOTONE: Miss = Miss {
    cause: "its step is not monotone in the value that it keeps",
    remedy: "only add to the value, take least or greatest, or bound it on its worse side",
};
const READ_TWICE: Miss = Miss {
    cause: "its step reads the loop's result twice",
    remedy: "extend a result by one edge at a time",
};
const NOT_A_JOIN: Miss = Miss {
    cause: "its step negates, counts, orders or expands the loop's result",
    remedy: "write the step with inner joins, filters and UNION alone",
};
const TOO_LARGE: Miss = Miss {
    cause: "its step is too large to take apart",
    remedy: "compute more of it before the loop",
};

const MOST_LEGS: usize = 64;
const LARGEST_EXPR: usize = 200;

/// One row for each key, with the best value if there is one. Both are given by position.
#[derive(Clone)]
pub(super) struct Merge {
    pub(super) keys: Vec<usize>,
    pub(super) value: Option<Extreme>,
}

#[derive(Clone)]
pub(super) struct Legs {
    /// The columns of the binding as its legs read them.
    pub(super) variable: Vec<ColumnId>,
    pub(super) legs: Vec<Leg>,
    /// What is defined inside the binding, and does not depend on it.
    pub(super) lets: Vec<Binding>,
    /// The legs stop at a node that they have visited. It has each leg's name for where it leads.
    pub(super) visits: Option<Vec<Expr>>,
}

/// The join of `inputs`, and of the variable if it is `recursive`.
#[derive(Clone, Default)]
pub(super) struct Leg {
    pub(super) recursive: bool,
    pub(super) inputs: Vec<Rel>,
    pub(super) predicates: Vec<Expr>,
    /// One for each position of the binding.
    pub(super) output: Vec<Expr>,
    computed: HashMap<ColumnId, Expr>,
    /// It has the rows of an outer join that are padded with NULL.
    is_padded: bool,
}

impl Merge {
    pub(super) fn over(positions: &[usize], value: Option<Extreme>) -> Self {
        let is_key = |at: &usize| value.is_none_or(|value| value.column.0 != *at);
        Self { keys: positions.iter().copied().filter(is_key).collect(), value }
    }

    /// The merge that a binding ends in, perhaps under row-by-row work on its value.
    pub(super) fn of(value: &Output) -> Option<Self> {
        let mut rel = &value.rel;
        loop {
            rel = match rel {
                Rel::Map { input, .. }
                | Rel::Filter { input, .. }
                | Rel::Let { body: input, .. } => input,
                Rel::TopK { input, top } if top.keeps_all() => input,
                _ => break,
            };
        }
        let (keys, best) = merge_at(rel)?;
        let positions: Vec<usize> = (0..value.columns.len()).collect();
        let others: Vec<_> =
            positions.iter().filter(|&&at| !keys.contains(&value.columns[at])).collect();
        let value = match (best, &others[..]) {
            (None, []) => None,
            (Some((best, _)), [at]) => Some(Extreme { column: ColumnId(**at), ..best }),
            _ => return None,
        };
        Some(Self::over(&positions, value)).filter(|merge| merge.keys.len() == keys.len())
    }
}

/// A node's best column, and for an aggregate what that selects from.
type Selection<'a> = (Extreme, Option<&'a Expr>);

/// The keys of a node that keeps one row for each.
pub(super) fn merge_at(rel: &Rel) -> Option<(&[ColumnId], Option<Selection<'_>>)> {
    match rel {
        Rel::Reduce { keys, aggregates, .. } => match &aggregates[..] {
            [] => Some((keys, None)),
            [(column, of)] if matches!(of.kind, AggregateKind::Min | AggregateKind::Max) => {
                let greatest = of.kind == AggregateKind::Max;
                let best = Extreme { column: *column, greatest, ignores_nulls: true };
                Some((keys, Some((best, Some(&of.argument)))))
            }
            _ => None,
        },
        Rel::TopK { top, .. } => Some((&top.group, Some((Extreme::of_top(top)?, None)))),
        _ => None,
    }
}

impl Legs {
    pub(super) fn of(
        binding: &Binding,
        value: Option<Extreme>,
        pool: &mut Columns,
    ) -> Result<Self, Miss> {
        let columns = &binding.value.columns;
        let variable: Vec<_> = columns.iter().map(|&id| pool.add_like(id)).collect();
        let (merged, lets) = Default::default();
        let mut walk = Walk { name: binding.id, variable: &variable, value, merged, lets, pool };
        let mut legs = walk.legs(&binding.value.rel)?;
        let is_key = |at: usize| value.is_none_or(|value| value.column.0 != at);
        if columns.iter().enumerate().any(|(at, id)| is_key(at) && walk.merged.contains(id)) {
            return Err(NOT_MONOTONE);
        }
        for leg in &mut legs {
            let output = columns.iter().map(|&id| leg.resolve(&walk.pool.expr(id)));
            leg.output = output.collect::<Result<_, _>>()?;
        }
        let lets = walk.lets;
        Ok(Self { variable, legs, lets, visits: None })
    }
}

impl Leg {
    /// Writes it in the columns of the inputs and the variable.
    fn resolve(&self, expr: &Expr) -> Result<Expr, Miss> {
        let mut expr = expr.clone();
        expr.rewrite(&mut |expr| {
            if let Some(value) = expr.as_column().and_then(|id| self.computed.get(&id)) {
                *expr = value.clone().retype(expr.ty.clone());
            }
        });
        if expr.size() > LARGEST_EXPR { Err(TOO_LARGE) } else { Ok(expr) }
    }

    fn define(&mut self, id: ColumnId, expr: &Expr) -> Result<(), Miss> {
        self.computed.insert(id, self.resolve(expr)?);
        Ok(())
    }
}

struct Walk<'a> {
    name: LocalId,
    variable: &'a [ColumnId],
    value: Option<Extreme>,
    /// The columns that had the best of a group, and now have each of its values in turn.
    merged: Vec<ColumnId>,
    lets: Vec<Binding>,
    pool: &'a mut Columns,
}

impl Walk<'_> {
    fn recurses(&self, rel: &Rel) -> bool {
        rel.locals_read().contains(&self.name)
    }

    fn legs(&mut self, rel: &Rel) -> Result<Vec<Leg>, Miss> {
        match rel {
            Rel::Map { input, computed } => {
                let mut legs = self.legs(input)?;
                for (id, expr) in computed {
                    self.define(&mut legs, *id, expr)?;
                }
                Ok(legs)
            }
            Rel::Values { columns, rows } if rows.len() == 1 => {
                let computed = columns.iter().copied().zip(rows[0].iter().cloned()).collect();
                Ok(vec![Leg { computed, ..Leg::default() }])
            }
            _ if !self.recurses(rel) => {
                Ok(vec![Leg { inputs: vec![rel.clone()], ..Leg::default() }])
            }
            Rel::Get { source: Source::Local(_), columns } => {
                let read = columns.iter().map(|&(at, id)| (id, self.pool.expr(self.variable[at])));
                Ok(vec![Leg { recursive: true, computed: read.collect(), ..Leg::default() }])
            }
            Rel::Let { binding, body } if !self.recurses(&binding.value.rel) => {
                self.lets.push((**binding).clone());
                self.legs(body)
            }
            Rel::Filter { input, predicates } => {
                let legs = self.legs(input)?;
                self.filter(legs, predicates)
            }
            Rel::Join { inputs, predicates } => {
                let (own, others): (Vec<_>, Vec<_>) =
                    inputs.iter().partition(|it| self.recurses(it));
                let [own] = own[..] else { return Err(READ_TWICE) };
                let mut legs = self.legs(own)?;
                legs.iter_mut().for_each(|leg| leg.inputs.extend(others.iter().copied().cloned()));
                self.filter(legs, predicates)
            }
            // A padded row is no better than a matched one, so it may as well always be there.
            Rel::OuterJoin { left, right, kind: OuterKind::Left, on } if !self.recurses(left) => {
                let mut legs = self.legs(right)?;
                legs.iter_mut().for_each(|leg| leg.inputs.push((**left).clone()));
                let mut legs = self.filter(legs, on)?;
                let null = |id| (id, Expr::null(self.pool.ty(id).clone()));
                let (inputs, computed) =
                    (vec![(**left).clone()], right.columns().into_iter().map(null).collect());
                legs.push(Leg { inputs, computed, is_padded: true, ..Leg::default() });
                self.merged.extend(right.columns());
                Ok(legs)
            }
            // It cannot fail, so it may as well run for the edges that are not reached.
            Rel::FlatMap { input, function, args, columns, ordinal }
                if function.name == "unnest" =>
            {
                let mut legs = self.legs(input)?;
                for leg in &mut legs {
                    let args: Vec<_> =
                        args.iter().map(|arg| leg.resolve(arg)).collect::<Result<_, _>>()?;
                    let has_args = |it: &&mut Rel| {
                        let own = it.columns();
                        args.iter()
                            .all(|arg| !arg.is_fallible() && arg.reads_only(|id| own.contains(&id)))
                    };
                    let edges = leg.inputs.iter_mut().find(has_args).ok_or(NOT_A_JOIN)?;
                    let (input, columns) = (Box::new(edges.take()), columns.clone());
                    *edges = Rel::FlatMap { input, function, args, columns, ordinal: *ordinal };
                }
                args.iter().try_for_each(|arg| self.check_use(&legs, arg, false))?;
                Ok(legs)
            }
            Rel::Union { inputs, columns } => {
                let mut all = Vec::new();
                for input in inputs {
                    let mut legs = self.legs(&input.rel)?;
                    for (&id, &own) in columns.iter().zip(&input.columns) {
                        self.define(&mut legs, id, &self.pool.expr(own))?;
                    }
                    all.extend(legs);
                }
                if all.len() > MOST_LEGS { Err(TOO_LARGE) } else { Ok(all) }
            }
            Rel::TopK { input, top } if top.keeps_all() => self.legs(input),
            Rel::Reduce { input, .. } | Rel::TopK { input, .. } => self.merge(rel, input),
            _ => Err(NOT_A_JOIN),
        }
    }

    fn merge(&mut self, rel: &Rel, input: &Rel) -> Result<Vec<Leg>, Miss> {
        let (keys, best) = merge_at(rel).ok_or(NO_MERGE)?;
        let mut legs = self.legs(input)?;
        let Some((best, argument)) = best else { return Ok(legs) };
        let is_alike = |own: Extreme| {
            own.greatest == best.greatest && (best.ignores_nulls || !own.ignores_nulls)
        };
        if !self.value.is_some_and(is_alike) || keys.iter().any(|key| self.merged.contains(key)) {
            return Err(NO_MERGE);
        }
        match (argument, rel) {
            (Some(argument), _) => self.define(&mut legs, best.column, argument)?,
            // Any other column of the best row is a payload, which a better row may make worse.
            (None, Rel::TopK { top, .. })
                if (top.order.iter().map(|key| &key.column).chain(&top.tiebreak))
                    .all(|id| *id == best.column || keys.contains(id)) => {}
            _ => return Err(NO_MERGE),
        }
        self.merged.push(best.column);
        Ok(legs)
    }

    fn improving(&self) -> Improving<'_> {
        Improving {
            columns: &self.merged,
            greatest: self.value.is_some_and(|value| value.greatest),
        }
    }

    /// A seed that would have lost must not raise an error.
    fn check_use(&self, legs: &[Leg], expr: &Expr, is_monotone: bool) -> Result<(), Miss> {
        let can_fail =
            expr.is_fallible() && legs.iter().any(|leg| !leg.recursive && !leg.is_padded);
        if self.improving().is_read_by(expr) && (!is_monotone || can_fail) {
            return Err(NOT_MONOTONE);
        }
        Ok(())
    }

    fn define(&mut self, legs: &mut [Leg], id: ColumnId, expr: &Expr) -> Result<(), Miss> {
        self.check_use(legs, expr, self.improving().always_follows(expr))?;
        if self.improving().is_read_by(expr) {
            self.merged.push(id);
        }
        legs.iter_mut().try_for_each(|leg| leg.define(id, expr))
    }

    fn filter(&self, mut legs: Vec<Leg>, predicates: &[Expr]) -> Result<Vec<Leg>, Miss> {
        for predicate in predicates {
            self.check_use(&legs, predicate, self.improving().always_stays_true(predicate))?;
            for leg in std::mem::take(&mut legs) {
                for arm in self.arms(leg.resolve(predicate)?) {
                    let predicates = [leg.predicates.clone(), arm.conjuncts()].concat();
                    legs.push(Leg { predicates, ..leg.clone() });
                }
            }
            if legs.len() > MOST_LEGS {
                return Err(TOO_LARGE);
            }
        }
        Ok(legs)
    }

    /// The alternatives of a predicate such as `node IN (src, dst)`, if each is a way to join.
    fn arms(&self, predicate: Expr) -> Vec<Expr> {
        let equal = |list: &[Expr], item: &Expr| {
            Expr::new(Op::Compare(Comparison::Eq), vec![list[0].clone(), item.clone()], Type::Bool)
        };
        let arms = match &predicate.op {
            Op::Or => predicate.args.clone(),
            Op::In => predicate.args[1..].iter().map(|item| equal(&predicate.args, item)).collect(),
            _ => Vec::new(),
        };
        let of_edge = |expr: &Expr| expr.reads_only(|id| !self.variable.contains(&id));
        let joins = |term: &Expr| {
            term.op == Op::Compare(Comparison::Eq)
                && !of_edge(term)
                && term.args.iter().any(|side| of_edge(side) && !side.is_constant())
        };
        let can_split = !arms.is_empty()
            && !predicate.is_fallible()
            && arms.iter().all(|arm| arm.clone().conjuncts().iter().any(joins));
        if can_split { arms } else { vec![predicate] }
    }
}
