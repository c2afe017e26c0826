//! What the analysis knows of one node's output.

use crate::physical::{Node, Operator, Step};
use crate::{Growth, Lattice, Op, Role};

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Fact {
    /// If it is tainted, what would hold without the points of order below it. That lets one
    /// analysis find them all. It is `Changes` only in a plan that has not been analyzed.
    pub(crate) growth: Growth,
    pub(crate) tainted: bool,
    /// It is monotone, but only as part of the root's tail.
    pub(super) in_tail: bool,
    /// The columns that are never NULL.
    pub(super) present: Vec<usize>,
    /// For `Best`, the columns by which rows are grouped and ordered.
    pub(super) key: Option<Key>,
}

/// No two rows agree in all the parts, where NULL agrees with NULL.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Key {
    /// For each part, the columns of which any one determines it.
    pub(super) parts: Vec<Vec<usize>>,
}

impl Key {
    pub(super) fn of(columns: impl IntoIterator<Item = usize>) -> Self {
        Self { parts: columns.into_iter().map(|at| vec![at]).collect() }
    }

    /// Notes that `other` determines whatever `column` does.
    pub(super) fn alias(&mut self, column: usize, other: usize) {
        self.parts
            .iter_mut()
            .filter(|part| part.contains(&column))
            .for_each(|part| part.push(other));
    }
}

impl Fact {
    pub(super) fn new(growth: Growth) -> Self {
        Self { growth, ..Self::default() }
    }

    pub(super) fn grows(roles: impl IntoIterator<Item = Role>) -> Self {
        Self::new(Growth::Grows(roles.into_iter().collect()))
    }

    pub(super) fn is_growing(&self) -> bool {
        matches!(self.growth, Growth::Grows(_))
    }

    /// Whether no two rows are equal.
    pub(crate) fn is_set(&self) -> bool {
        self.key.is_some()
    }

    pub(super) fn role(&self, column: usize) -> Role {
        self.growth.role(column)
    }

    /// Whether the node could run on the lattice path.
    pub(super) fn allows_path(&self) -> bool {
        !self.tainted && !self.in_tail
    }

    /// Keeps the `output` columns. `origin` gives the column of which one is a copy or the
    /// canonical key. Fails with the position of a payload that has lost its rank.
    pub(super) fn project(
        &self,
        output: &[usize],
        origin: impl Fn(usize) -> usize,
    ) -> Result<Self, usize> {
        let positions = |columns: &[usize]| -> Vec<usize> {
            (0..output.len()).filter(|&at| columns.contains(&output[at])).collect()
        };
        let role = |at: usize| {
            let moved = |rank| output.iter().position(|&other| origin(other) == origin(rank));
            self.role(output[at]).with_rank(moved).ok_or(at)
        };
        let growth = match &self.growth {
            Growth::Grows(_) => {
                Growth::Grows((0..output.len()).map(role).collect::<Result<_, _>>()?)
            }
            other => other.clone(),
        };
        let key = self
            .key
            .as_ref()
            .map(|key| Key { parts: key.parts.iter().map(|part| positions(part)).collect() });
        let key = key.filter(|key| !key.parts.iter().any(Vec::is_empty));
        Ok(Self { growth, key, present: positions(&self.present), ..*self })
    }
}

impl Role {
    /// The same role, where columns have moved. None if it needs a rank that is gone.
    pub(super) fn with_rank(self, moved: impl Fn(usize) -> Option<usize>) -> Option<Self> {
        Some(match self {
            Self::Grows(Lattice::MinBy(rank)) => Self::Grows(Lattice::MinBy(moved(rank)?)),
            Self::Grows(Lattice::MaxBy(rank)) => Self::Grows(Lattice::MaxBy(moved(rank)?)),
            other => other,
        })
    }

    /// The role of a column that has one role in some rows, and the other in the rest.
    pub(super) fn either(self, other: Self) -> Option<Self> {
        match (self, other) {
            _ if self == other => Some(self),
            (Self::Fixed, role) | (role, Self::Fixed) => Some(role),
            (Self::Spelling, role @ Self::Grows(Lattice::Min | Lattice::Max))
            | (role @ Self::Grows(Lattice::Min | Lattice::Max), Self::Spelling) => Some(role),
            _ => None,
        }
    }
}

impl Node {
    /// Whether the node itself computes its column `key` as the canonical key of its column `value`.
    pub(super) fn is_key_of(&self, key: usize, value: usize) -> bool {
        let Operator::Stage(input, stage) = &self.operator else { return false };
        let mut computed = stage.steps.iter().filter(|step| matches!(step, Step::Compute(_)));
        let step = stage.output[key].checked_sub(input.width()).and_then(|at| computed.nth(at));
        matches!(step, Some(Step::Compute(expr)) if expr.op == Op::Key
            && expr.args[0].as_column().is_some_and(|id| id.0 == stage.output[value]))
    }

    /// Whether it is a merge, or some columns of one.
    pub(super) fn ends_in_merge(&self) -> bool {
        match &self.operator {
            Operator::Stage(input, stage) => stage.steps.is_empty() && input.ends_in_merge(),
            Operator::Let { body, .. } => body.ends_in_merge(),
            _ => self.is_merge(),
        }
    }

    /// Whether it keeps the cumulative value of each group.
    pub(super) fn is_merge(&self) -> bool {
        matches!(&self.operator, Operator::Reduce(_, reduce) if !reduce.aggregates.is_empty())
    }
}
