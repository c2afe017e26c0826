//! A loop of the form `x = merge by key (seeds ∪ step(x ⋈ edges))`, taken apart for its kernel.
//!
//! The key of `x` is a *group*, which the step carries along, and a *node*, which it moves along an
//! edge. Reachability from given roots has no group, and a transitive closure has the start as one.

use tidewell_data::{Datum, Numeric, Type};

use crate::Expr;

/// The operator's first input has the seeds, and its output the fixed point: the group's columns,
/// the node's, and the value if there is one. Its second input has the edges: the columns of the
/// source node, those of the target node, and the weights. None of these is a canonical key.
#[derive(Clone, Debug, PartialEq)]
pub struct Fixpoint {
    pub name: String,
    pub group: Vec<Type>,
    pub node: Vec<Type>,
    /// The node's columns in which NULL leads nowhere.
    pub strict: Vec<usize>,
    pub value: Option<Best>,
    pub weights: Vec<Type>,
    pub step: Step,
    /// Each edge also stands for the one in the opposite direction.
    pub symmetric: bool,
    /// Each end of an edge is also a seed, with itself as the value if there is one.
    pub ends_are_seeds: bool,
    /// Only paths that visit no node twice count. So no step may improve, and no node be NULL.
    pub simple_paths: bool,
    /// The rounds after which a cycle that still improves is an error.
    pub guard: u32,
}

/// The value that each key keeps. NULL is the worst.
#[derive(Clone, Debug, PartialEq)]
pub struct Best {
    pub ty: Type,
    pub greatest: bool,
}

/// What an edge does to a value. The expressions read the group's columns, then the value if there
/// is one, and then the weights. A better value never makes either of them worse, provided that
/// what is listed here holds when the loop runs.
#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    /// The edge is followed if all of these are true.
    pub conditions: Vec<Expr>,
    pub value: Option<Expr>,
    /// The step is `least` or the like, which ignores NULL, so no value may be NULL.
    pub selects: bool,
    /// The weights that must be neither infinite nor NaN.
    pub finite: Vec<usize>,
    /// The weights that must not be negative.
    pub factors: Vec<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// One value, one supporting edge and a rank for each key, repaired on delete.
    Repair,
    Worklist,
    UnionFind,
}

impl Fixpoint {
    /// `appends` says that neither input ever loses a row.
    pub fn method(&self, appends: bool) -> Method {
        if !appends {
            Method::Repair
        } else if self.symmetric && self.group.is_empty() && self.passes_value_on() {
            Method::UnionFind
        } else {
            Method::Worklist
        }
    }

    /// Whether every edge is followed, and changes no value.
    pub fn passes_value_on(&self) -> bool {
        let is_value = |expr: &Expr| expr.as_column().is_some_and(|id| id.0 == self.group.len());
        self.step.conditions.is_empty() && self.step.value.iter().all(is_value)
    }

    /// The number of the key's columns.
    pub fn keys(&self) -> usize {
        self.group.len() + self.node.len()
    }

    pub fn width(&self) -> usize {
        self.keys() + usize::from(self.value.is_some())
    }
}

/// -1, 0 or 1 for a number, and 0 for NULL. `None` for NaN and the infinities.
pub fn sign_if_finite(number: Datum<'_>, ty: &Type) -> Option<i64> {
    match ty {
        _ if number.is_null() => Some(0),
        Type::Float4 | Type::Float8 => {
            let float = number.float();
            float.is_finite().then(|| i64::from(float > 0.0) - i64::from(float < 0.0))
        }
        Type::Numeric => match Numeric::read(number) {
            Numeric::Finite(decimal) => Some(decimal.units.signum().into()),
            _ => None,
        },
        _ => Some(number.word().signum()),
    }
}
