//! Drops the array of visited nodes by which a `WITH RECURSIVE` stops at cycles.
//!
//! If no step improves a value, the best walk visits no node twice, so the test changes nothing but
//! the time taken. The kernel checks that as it runs. The test may be a filter, or a column that
//! marks the row and is filtered in the next round, as `CYCLE` writes it.

use foldhash::HashMap;
use tidewell_data::{Array, Datum, Env, packed};

use super::legs::{Leg, Legs};
use crate::{ColumnId, Expr, LocalId, Op, Rel, Source};

/// If the legs keep such a trail, and `body` does not read it, takes it out of them and `columns`.
pub(super) fn remove(
    legs: &mut Legs,
    columns: &mut Vec<usize>,
    binding: LocalId,
    body: &mut Rel,
    mentions: &HashMap<ColumnId, usize>,
) {
    let arrays = |&&at: &&usize| legs.legs.iter().any(|leg| leg.output[at].ty.element().is_some());
    let found = columns.iter().filter(arrays).find_map(|&trail| {
        let (mut legs, mut body) = (legs.clone(), body.clone());
        let mark = strip(&mut legs, trail)?;
        if let Some((mark, unmarked)) = &mark {
            forget_mark(&mut body, binding, *mark, unmarked, mentions);
        }
        let dropped: Vec<usize> = mark.map(|(at, _)| at).into_iter().chain([trail]).collect();
        let read = super::positions_read(&body, binding);
        (!dropped.iter().any(|at| read.contains(at))).then_some((legs, body, dropped))
    });
    if let Some((plain_legs, plain_body, dropped)) = found {
        (*legs, *body) = (plain_legs, plain_body);
        columns.retain(|at| !dropped.contains(at));
    }
}

/// Whether a trail's element is the node: its one column, or a row of them all.
pub(super) fn names(element: &Expr, node: &[Expr]) -> bool {
    let are = |parts: &[Expr]| {
        parts.len() == node.len() && parts.iter().zip(node).all(|(a, b)| a.same_as(b))
    };
    let row = node.iter().try_fold(Vec::new(), |mut row, part| {
        packed::pack(part.as_literal()?, &mut row);
        Some(row)
    });
    are(std::slice::from_ref(element))
        || call("row", element).is_some_and(are)
        || row.is_some_and(|row| element.as_literal() == Some(Datum::Bytes(&row)))
}

/// Takes the tests out of the legs. Gives the mark's position and first value, if there is a mark.
fn strip(legs: &mut Legs, trail: usize) -> Option<Option<(usize, Expr)>> {
    let trail_column = legs.variable[trail];
    let visit = |leg: &Leg| match (leg.recursive, &leg.output[trail]) {
        (true, extended) => match call("||", extended).or(call("array_append", extended))? {
            [before, next]
                if before.as_column() == Some(trail_column) && next.ty.element().is_none() =>
            {
                Some(next.clone())
            }
            _ => None,
        },
        (false, first) => only_element(first),
    };
    let visits: Vec<Expr> = legs.legs.iter().map(visit).collect::<Option<_>>()?;
    let tests = |name, operator: &str, expr: &Expr, next: &Expr| {
        matches!(call(name, expr), Some([value, array, how]) if value.same_as(next)
            && array.as_column() == Some(trail_column)
            && how.as_literal() == Some(operator.into()))
    };
    let is_seen = |expr: &Expr, next: &Expr| tests("any", "=", expr, next);
    let mut mark = None;
    for (leg, next) in legs.legs.iter_mut().zip(&visits).filter(|(leg, _)| leg.recursive) {
        leg.predicates.retain(|it| {
            !(tests("all", "<>", it, next) || it.op == Op::Not && is_seen(&it.args[0], next))
        });
        let unmarked = |expr: &Expr| match (&expr.op, &expr.args[..]) {
            (Op::Case, [test, _, otherwise]) if is_seen(test, next) => Some(otherwise.clone()),
            _ => is_seen(expr, next).then(|| Expr::boolean(false)),
        };
        let own = leg.output.iter().enumerate().find_map(|(at, it)| Some((at, unmarked(it)?)));
        if *mark.get_or_insert(own.clone()) != own {
            return None;
        }
    }
    let mark = mark?;
    if let Some((at, unmarked)) = &mark {
        unmarked.as_literal()?;
        for leg in &mut legs.legs {
            (leg.recursive || leg.output[*at].same_as(unmarked)).then_some(())?;
            leg.predicates.retain(|predicate| !passes(predicate, legs.variable[*at], unmarked));
        }
    }
    legs.visits = Some(visits);
    Some(mark)
}

/// Stops reading the mark where it only filters, and lets every unmarked row pass.
fn forget_mark(
    body: &mut Rel,
    binding: LocalId,
    mark: usize,
    unmarked: &Expr,
    mentions: &HashMap<ColumnId, usize>,
) {
    body.rewrite(&mut |rel| {
        if let Rel::Filter { input, predicates } = rel
            && let Rel::Get { source, columns } = &mut **input
            && *source == Source::Local(binding)
            && let Some(&(_, id)) = columns.iter().find(|(at, _)| *at == mark)
        {
            let tests = predicates.iter().filter(|predicate| passes(predicate, id, unmarked));
            if mentions.get(&id) == Some(&(1 + tests.flat_map(Expr::columns).count())) {
                predicates.retain(|predicate| !passes(predicate, id, unmarked));
                columns.retain(|(_, read)| *read != id);
                *rel = input.take().filter(std::mem::take(predicates));
            }
        }
    });
}

/// Whether it reads only the mark, and holds for an unmarked row.
fn passes(predicate: &Expr, mark: ColumnId, unmarked: &Expr) -> bool {
    let mut test = predicate.clone();
    test.substitute(mark, unmarked);
    test != *predicate
        && test.is_constant()
        && test.evaluate_constant(&Env::default()).is_ok_and(|truth| truth.datum() == true.into())
}

fn only_element(array: &Expr) -> Option<Expr> {
    if let Some([only]) = call("array", array) {
        return Some(only.clone());
    }
    let (Datum::Bytes(bytes), Some(ty)) = (array.as_literal()?, array.ty.element()) else {
        return None;
    };
    let elements = Array::decode(bytes).elements;
    (elements.len() == 1).then(|| Expr::literal(elements.get(0).to_value(), ty.clone()))
}

fn call<'a>(name: &str, expr: &'a Expr) -> Option<&'a [Expr]> {
    matches!(expr.op, Op::Call(function, _) if function.name == name).then_some(&expr.args)
}
