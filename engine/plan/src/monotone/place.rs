//! Marks the nodes that run on the lattice path.
//!
//! A fact is not enough. What grows can be sealed only where its cumulative value is kept, and a mark
//! is an assumption that costs a rebuild when it ends, so one that saves nothing is left out.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use crate::physical::{Node, Operator, Path};
use crate::{Growth, LocalId};

/// Returns the bindings that cannot be sealed for a reader that needs it. If there are any, the marks
/// are void.
pub(super) fn run(root: &mut Node) -> Vec<LocalId> {
    let mut placer =
        Placer { bindings: Bindings::of(root), readers: HashSet::new(), unsealable: Vec::new() };
    placer.place(root, if root.fact.tainted { Demand::Updates } else { Demand::Root });
    placer.unsealable
}

/// What is known of each binding's value.
#[derive(Default)]
pub(super) struct Bindings(HashMap<LocalId, Summary>);

#[derive(Clone, Copy)]
struct Summary {
    sealable: bool,
    has_state: bool,
}

impl Bindings {
    pub(super) fn of(root: &Node) -> Self {
        let mut bindings = Self::default();
        bindings.collect(root);
        bindings
    }

    fn collect(&mut self, node: &Node) {
        match &node.operator {
            Operator::Let { id, value, body } => {
                self.collect(value);
                let summary =
                    Summary { sealable: self.sealable(value), has_state: self.has_state(value) };
                self.0.insert(*id, summary);
                return self.collect(body);
            }
            Operator::Loop(of) => {
                for (id, value) in &of.bindings {
                    let sealable = !value.fact.is_growing() || value.ends_in_merge();
                    self.0.insert(*id, Summary { sealable, has_state: true });
                }
            }
            _ => {}
        }
        node.children().into_iter().for_each(|child| self.collect(child));
    }

    /// Whether its deltas can be turned into ordinary updates.
    pub(super) fn sealable(&self, node: &Node) -> bool {
        match &node.operator {
            _ if node.fact.growth == Growth::Appends => true,
            Operator::Scan(_) | Operator::TopK(..) | Operator::Fixpoint(..) => true,
            Operator::Get(id) => self.0[id].sealable,
            Operator::Let { body, .. } => self.sealable(body),
            Operator::Loop(of) => self.sealable(&of.body),
            Operator::Stage(input, stage) => stage.steps.is_empty() && self.sealable(input),
            _ => node.is_merge(),
        }
    }

    /// Whether it or something below it keeps less state on the lattice path.
    fn has_state(&self, node: &Node) -> bool {
        match &node.operator {
            Operator::Get(id) => self.0[id].has_state,
            Operator::Reduce(..)
            | Operator::Join(..)
            | Operator::TopK(..)
            | Operator::Fixpoint(..) => true,
            _ => node.children().into_iter().any(|child| self.has_state(child)),
        }
    }
}

/// What a node's consumer asks of it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Demand {
    Deltas,
    /// Updates. It is the root of a coordination-free plan, or lies under its tail.
    Root,
    /// Updates, and the consumer gains if it knows that they only append.
    Appends,
    Updates,
    /// Updates, in a loop that has rounds.
    Rounds,
}

struct Placer {
    bindings: Bindings,
    /// The paths of each binding's readers.
    readers: HashSet<(LocalId, Path)>,
    unsealable: Vec<LocalId>,
}

impl Placer {
    fn place(&mut self, node: &mut Node, demand: Demand) {
        let off = if demand == Demand::Rounds { demand } else { Demand::Updates };
        let body = match &mut node.operator {
            Operator::Let { id, value, body } => {
                self.place(body, demand);
                let is_read = |path| self.readers.contains(&(*id, path));
                let on_path = is_read(Path::Lattice);
                if on_path && is_read(Path::Differential) && !self.bindings.sealable(value) {
                    self.unsealable.push(*id);
                }
                self.place(value, if on_path { Demand::Deltas } else { off });
                &**body
            }
            Operator::Loop(of) => {
                let of = Arc::make_mut(of);
                self.place(&mut of.body, demand);
                let is_monotone = of.bindings.iter().all(|(_, value)| value.fact.allows_path());
                let on_path = is_monotone && demand != Demand::Rounds;
                for (id, value) in &mut of.bindings {
                    let is_sealed = self.readers.contains(&(*id, Path::Differential));
                    if on_path && is_sealed && !self.bindings.0[id].sealable {
                        self.unsealable.push(*id);
                    }
                    self.place(value, if on_path { Demand::Deltas } else { Demand::Rounds });
                }
                &of.body
            }
            _ => return self.operator(node, demand, off),
        };
        (node.growth, node.path) = (body.growth.clone(), body.path);
    }

    fn operator(&mut self, node: &mut Node, demand: Demand, off: Demand) {
        let on_path = node.fact.allows_path()
            && match demand {
                Demand::Deltas => true,
                Demand::Root => self.bindings.sealable(node),
                Demand::Appends if node.fact.growth == Growth::Appends => true,
                Demand::Appends | Demand::Updates => {
                    self.bindings.sealable(node) && self.bindings.has_state(node)
                }
                Demand::Rounds => false,
            };
        node.path = if on_path { Path::Lattice } else { Path::Differential };
        let is_marked = on_path || demand == Demand::Root;
        node.growth = if is_marked { node.fact.growth.clone() } else { Growth::Changes };
        node.top = node.top.take().filter(|_| on_path);
        let below = match &node.operator {
            Operator::Get(id) => {
                self.readers.insert((*id, node.path));
                return;
            }
            _ if on_path => Demand::Deltas,
            _ if matches!(demand, Demand::Root | Demand::Rounds) => demand,
            Operator::Reduce(_, reduce) if reduce.has_losers() => Demand::Appends,
            Operator::TopK(..) | Operator::Fixpoint(..) => Demand::Appends,
            _ => off,
        };
        node.children_mut().into_iter().for_each(|child| self.place(child, below));
    }
}
