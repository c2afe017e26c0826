//! Proves that a reduction is a state-merge, and that a top-k needs only its winners.

use tidewell_data::Datum;

use super::fact::{Fact, Key};
use super::point::Point;
use super::prove::{Position, Prover};
use crate::physical::{Accumulate, Aggregation, FirstBy, Node, Reduce, TopK};
use crate::{Growth, Lattice, Role};

impl Prover<'_> {
    pub(super) fn reduce(&self, plan: &Reduce, input: &Node, node: &Node) -> Result<Fact, Point> {
        if let Some(at) = (0..plan.keys).find(|&at| input.fact.role(at) != Role::Fixed) {
            if !plan.aggregates.is_empty() {
                return Err(Point::growing_key("a grouping", self.name(input, at)));
            }
            // It drops only repeats, which mean nothing on such an edge.
            let keys: Vec<usize> = (0..plan.keys).collect();
            let lost = |at| Point::payload_alone(self.name(input, at));
            return input.fact.project(&keys, |at| at).map_err(lost);
        }
        let (mut roles, mut key) = (vec![Role::Fixed; plan.keys], Key::of(0..plan.keys));
        let mut present = input.fact.present.clone();
        present.retain(|&at| at < plan.keys);
        for (at, of) in (plan.keys..).zip(&plan.aggregates) {
            let spelled = spelled_key(of, plan, input);
            spelled.iter().for_each(|&part| key.alias(part, at));
            roles.push(match spelled {
                Some(_) => Role::Spelling,
                None => Role::Grows(self.lattice(of, plan, input, self.name(node, at))?),
            });
            let is_present = match of.function {
                Accumulate::Count => true,
                Accumulate::First(_) => input.fact.present.contains(&of.value),
                _ => false,
            };
            present.extend(is_present.then_some(at));
        }
        let fact = if plan.aggregates.is_empty() {
            Fact::new(Growth::Appends)
        } else {
            Fact::grows(roles)
        };
        Ok(Fact { key: Some(key), present, ..fact })
    }

    fn lattice(
        &self,
        of: &Aggregation,
        plan: &Reduce,
        input: &Node,
        name: &str,
    ) -> Result<Lattice, Point> {
        let role = |at| input.fact.role(at);
        let absorbs =
            |lattice, at| role(at).either(Role::Grows(lattice)) == Some(Role::Grows(lattice));
        let merging = |lattice| (lattice, absorbs(lattice, of.value));
        let (lattice, fits) = match &of.function {
            Accumulate::Count => match of.distinct {
                Some(key) => (Lattice::Max, role(key) == Role::Fixed),
                None if input.fact.is_growing() => return Err(Point::counts_replaced()),
                None => (Lattice::Max, true),
            },
            Accumulate::Sketch => (Lattice::Max, role(of.value) == Role::Fixed),
            Accumulate::First(by) => {
                let is_own_key = self.names.ty(input.columns[of.value]).is_own_key();
                if !(input.is_key_of(by.column, of.value) || by.column == of.value && is_own_key) {
                    return Err(Point::not_a_lattice("the one value of a subquery"));
                }
                merging(extreme(by.direction.descending))
            }
            Accumulate::FirstBy(by) => {
                let rank = rank_beside(of, by, plan).ok_or_else(|| Point::payload_alone(name))?;
                let lattice = if by.greatest { Lattice::MaxBy } else { Lattice::MinBy };
                let follows_rank = |at| match role(at) {
                    Role::Grows(own @ (Lattice::MinBy(other) | Lattice::MaxBy(other))) => {
                        own == lattice(other)
                            && (other == of.value || input.is_key_of(of.value, other))
                    }
                    _ => absorbs(extreme(by.greatest), at),
                };
                let fits = absorbs(extreme(by.greatest), of.value) && follows_rank(by.payload);
                (lattice(rank), fits)
            }
            Accumulate::BitOr => merging(Lattice::BitOr),
            Accumulate::BitAnd => merging(Lattice::BitAnd),
            Accumulate::SetUnion(_) => merging(Lattice::SetUnion),
            Accumulate::SetIntersect(_) => merging(Lattice::SetIntersect),
            Accumulate::Collect(_) => return Err(Point::not_a_lattice("a list of all the values")),
            Accumulate::Sample => return Err(Point::sample()),
            Accumulate::SumInt if name == crate::build::NET_COPIES => return Err(Point::negation()),
            Accumulate::SumInt
            | Accumulate::SumWideInt
            | Accumulate::SumNumeric
            | Accumulate::SumFloat => {
                return Err(Point::not_a_lattice("sum"));
            }
        };
        let wrong = || Point::wrong_lattice(of.function.name(), self.name(input, of.value));
        fits.then_some(lattice).ok_or_else(wrong)
    }
}

pub(super) fn top_k(plan: &TopK, input: &Node, position: Position) -> Result<Fact, Point> {
    if !matches!(plan.range.offset.as_literal(), Some(Datum::Null | Datum::Word(0))) {
        return Err(Point::offset());
    }
    if input.fact.is_growing() {
        return Err(Point::ranks_growing());
    }
    if position == Position::Inner {
        return Err(Point::displaced());
    }
    let ordered = 0..plan.keys + plan.directions.len();
    let mut key = Key::of(ordered.clone());
    for at in ordered {
        (0..plan.width)
            .filter(|&value| input.is_key_of(at, value))
            .for_each(|it| key.alias(at, it));
    }
    Ok(Fact { key: Some(key), ..Fact::new(Growth::Best) })
}

fn extreme(greatest: bool) -> Lattice {
    if greatest { Lattice::Max } else { Lattice::Min }
}

/// The key column of which an aggregate keeps the least spelling.
fn spelled_key(of: &Aggregation, plan: &Reduce, input: &Node) -> Option<usize> {
    let is_least = matches!(of.function, Accumulate::First(by)
        if by.column == of.value && !by.direction.descending);
    (0..plan.keys).find(|&key| is_least && input.is_key_of(key, of.value))
}

/// The output column that has the rank by which `min_by` or `max_by` chooses.
fn rank_beside(of: &Aggregation, by: &FirstBy, plan: &Reduce) -> Option<usize> {
    let is_rank = |other: &Aggregation| {
        matches!(other.function, Accumulate::First(order)
            if order.column == of.value && order.direction.descending == by.greatest)
    };
    plan.aggregates.iter().position(is_rank).map(|at| plan.keys + at)
}
