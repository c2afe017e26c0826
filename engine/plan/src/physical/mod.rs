//! The physical plan: every decision is made, so running it is mechanical.
//!
//! Expressions here read columns by position. Each operator that groups rows finds its key in the
//! first columns of its input, and keys are canonical, so operators know nothing of types.

mod operators;

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tidewell_data::{Type, interrupt};

pub use operators::*;

use crate::fixpoint::Fixpoint;
use crate::monotone::{Fact, Point};
use crate::{Arrangement, ColumnId, Columns, Expr, Growth, LocalId};

#[derive(Debug, Serialize, Deserialize)]
pub struct Plan {
    pub root: Node,
    /// If the root has a [`Fixpoint`], the same query without any: for data that breaks a condition
    /// of the kernel.
    pub plain: Option<Node>,
    /// If the analysis has added reductions to the root, the root as it was. They rely on unique
    /// keys, which are assumed only along with the marks.
    pub unmerged: Option<Node>,
    /// Why a loop got no kernel, and what would give it one.
    #[serde(skip)]
    pub(crate) missed_kernels: Vec<(LocalId, Miss)>,
    /// The arrangements that it reads, each once.
    pub inputs: Vec<Arrangement>,
    pub(crate) names: Columns,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Node {
    pub operator: Operator,
    /// What each output column was in the relational plan.
    pub(crate) columns: Vec<ColumnId>,
    /// What the monotonicity analysis has proved of its output.
    pub growth: Growth,
    pub path: Path,
    /// Only for a reduction on the lattice path.
    pub top: Option<Arc<Top>>,
    /// All that was proved, of which the marks above have what is worth relying on.
    #[serde(skip)]
    pub(crate) fact: Fact,
    #[serde(skip)]
    pub(crate) point: Option<Point>,
}

/// What an operator reads and sends.
///
/// Where a node on the lattice path is the root, or has a consumer that is not on it, its output is
/// *sealed*: turned into ordinary updates. Unless it only appends, such a node keeps the cumulative
/// value itself: it is a scan, reduction, top-k or fixed point, or a name for one of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Path {
    /// Ordinary updates, with retractions.
    #[default]
    Differential,
    /// Deltas, in any order. All its inputs are on this path too, except that a fixed point may
    /// read updates that only append.
    Lattice,
}

/// The consumer of a reduction keeps a group only once these predicates hold, and they then hold for
/// good. They read the reduction's output, and cannot fail. From then on nothing reads the `unread`
/// aggregates but these predicates, so they need not grow any further.
#[derive(Debug, Serialize, Deserialize)]
pub struct Top {
    pub predicates: Vec<Expr>,
    /// Indexes into [`Reduce::aggregates`].
    pub unread: Vec<usize>,
}

/// Why something is not on a faster path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Miss {
    pub(crate) cause: &'static str,
    pub(crate) remedy: &'static str,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Operator {
    Values(Arc<Vec<Vec<Expr>>>),
    Scan(Arc<Scan>),
    Get(LocalId),
    Let {
        id: LocalId,
        value: Box<Node>,
        body: Box<Node>,
    },
    Loop(Arc<Loop>),
    Stage(Box<Node>, Arc<Stage>),
    FlatMap(Box<Node>, Arc<FlatMap>),
    Join(Box<[Node; 2]>, Arc<Join>),
    Threshold(Box<[Node; 2]>, Threshold),
    /// Only a view has it.
    Timed(Box<Node>, Arc<Timed>),
    Reduce(Box<Node>, Arc<Reduce>),
    TopK(Box<Node>, Arc<TopK>),
    /// Orders rows, and keeps a range of them. Only a plan that runs once has it, outside loops.
    Sort(Box<Node>, Arc<Sort>),
    Window(Box<Node>, Arc<Window>),
    Union(Vec<Node>),
    Stagger(Box<Node>, Stagger),
    /// Reads seeds and edges. It is not used in loops, nor in a cluster.
    #[serde(skip)]
    Fixpoint(Box<[Node; 2]>, Arc<Fixpoint>),
}

impl Plan {
    /// Whether its rows can change with no change to its inputs.
    pub fn is_timed(&self) -> bool {
        self.root.any(&|operator| matches!(operator, Operator::Timed(..)))
    }

    /// The type of each of a node's columns.
    pub fn types(&self, node: &Node) -> Vec<Type> {
        node.columns.iter().map(|&id| self.names.ty(id).clone()).collect()
    }
}

impl Node {
    pub(crate) fn new(operator: Operator, columns: Vec<ColumnId>) -> Self {
        Self {
            operator,
            columns,
            growth: Growth::Changes,
            path: Path::Differential,
            top: None,
            fact: Fact::default(),
            point: None,
        }
    }

    pub fn width(&self) -> usize {
        self.columns.len()
    }

    pub fn children(&self) -> Vec<&Self> {
        interrupt::poll();
        match &self.operator {
            Operator::Values(_) | Operator::Scan(_) | Operator::Get(_) => Vec::new(),
            Operator::Let { value, body, .. } => vec![value, body],
            Operator::Loop(of) => of.bindings.iter().map(|(_, v)| v).chain([&of.body]).collect(),
            Operator::Stage(input, _)
            | Operator::FlatMap(input, _)
            | Operator::Reduce(input, _)
            | Operator::TopK(input, _)
            | Operator::Sort(input, _)
            | Operator::Window(input, _)
            | Operator::Timed(input, _)
            | Operator::Stagger(input, _) => vec![input],
            Operator::Join(sides, _)
            | Operator::Threshold(sides, _)
            | Operator::Fixpoint(sides, _) => sides.iter().collect(),
            Operator::Union(inputs) => inputs.iter().collect(),
        }
    }

    pub(crate) fn children_mut(&mut self) -> Vec<&mut Self> {
        match &mut self.operator {
            Operator::Values(_) | Operator::Scan(_) | Operator::Get(_) => Vec::new(),
            Operator::Let { value, body, .. } => vec![value, body],
            Operator::Loop(of) => {
                let Loop { bindings, body, .. } = Arc::make_mut(of);
                bindings.iter_mut().map(|(_, value)| value).chain([body]).collect()
            }
            Operator::Stage(input, _)
            | Operator::FlatMap(input, _)
            | Operator::Reduce(input, _)
            | Operator::TopK(input, _)
            | Operator::Sort(input, _)
            | Operator::Window(input, _)
            | Operator::Timed(input, _)
            | Operator::Stagger(input, _) => vec![input],
            Operator::Join(sides, _)
            | Operator::Threshold(sides, _)
            | Operator::Fixpoint(sides, _) => sides.iter_mut().collect(),
            Operator::Union(inputs) => inputs.iter_mut().collect(),
        }
    }

    /// It and all the nodes below it, parents first.
    pub fn descendants(&self) -> Vec<&Self> {
        let (mut found, mut next) = (vec![self], 0);
        while let Some(node) = found.get(next).copied() {
            found.extend(node.children());
            next += 1;
        }
        found
    }

    pub fn any(&self, test: &impl Fn(&Operator) -> bool) -> bool {
        test(&self.operator) || self.children().into_iter().any(|child| child.any(test))
    }

    /// Whether it staggers seeds for the loop around it.
    pub fn has_own_stagger(&self) -> bool {
        match &self.operator {
            Operator::Stagger(..) => true,
            Operator::Loop(_) => false,
            _ => self.children().into_iter().any(Self::has_own_stagger),
        }
    }

    pub fn reads(&self, local: LocalId) -> bool {
        self.any(&|operator| matches!(operator, Operator::Get(id) if *id == local))
    }
}
