//! Finds the parts of a physical plan that are monotone, and puts them on the lattice path.
//!
//! `prove` works upward, and gives each node a [`Fact`] or a [`Point`] of order. `place` then works
//! downward, and marks the nodes that can use their facts and gain by it. Between them, `settle` and
//! `merge` may add a reduction that changes no row, if that makes the plan coordination-free.
//!
//! # What the marks mean
//!
//! - An edge that `Appends` carries each row exactly once.
//! - An edge that `Grows` carries whole rows. Every row of the relation is sent, and so may be any
//!   row that it has replaced, any number of times. Its `Fixed` columns need not be a key.
//! - A `Let` or `Loop` has the marks of its body. A loop itself runs on lattices just if its bindings
//!   are on the path, and then so is every node in them. No node in any other loop is marked.
//! - A loop's binding may grow without ending in a merge, if every cycle through it has one and nothing
//!   reads it sealed.
//! - A `Get` that is off the path reads its binding sealed.
//! - Off the path, `growth` is `Changes`, except in the root's tail.
//!
//! # What may be assumed of `root.growth`
//!
//! The view is coordination-free just if that is monotone. The root is then on the path, or is a
//! *tail* of stages, `Let`s and `Loop`s off the path, over one node that is on it. The tail may be
//! applied to that node's deltas, though it may fail on a value that is not final. Of the view's rows
//! from one commit to the next:
//!
//! - `Appends`: no row ever goes.
//! - `Grows`: the `Fixed` columns as stored, and the `Spelling` columns as SQL compares them, are a
//!   unique key, in which NULL equals NULL. A key goes only while the view is in error. Each other
//!   column only rises in its lattice, and between equal values moves only to a lesser spelling.
//! - `Best`: the view shows the columns by which its top-k groups and orders. Other views take it
//!   to change freely.

mod fact;
mod merge;
mod place;
mod point;
mod prove;
mod reduce;
mod settle;
mod stage;
mod trend;

use std::collections::HashSet;

pub(crate) use self::fact::Fact;
pub(crate) use self::point::Point;
use crate::physical::{Node, Plan};
use crate::{ArrangementId, Growth};

impl Plan {
    /// Marks every node, given how each stored relation changes.
    pub fn analyze(&mut self, stored: &dyn Fn(ArrangementId) -> Growth) {
        // Asked once, so that every scan of an input assumes the same.
        let stored: Vec<Growth> = self.inputs.iter().map(|input| stored(input.id)).collect();
        let mut unsealable = HashSet::new();
        loop {
            prove::run(self, &stored, &unsealable);
            if let Some(settled) = settle::run(&self.root, &stored, &mut self.names) {
                let before = std::mem::replace(&mut self.root, settled);
                prove::run(self, &stored, &unsealable);
                if self.root.fact.tainted {
                    self.root = before;
                } else {
                    self.unmerged.get_or_insert(before);
                }
            }
            if let Some(before) = merge::run(&mut self.root, &mut self.names) {
                self.unmerged.get_or_insert(before);
                prove::run(self, &stored, &unsealable);
            }
            let known = unsealable.len();
            unsealable.extend(place::run(&mut self.root));
            if unsealable.len() == known {
                return;
            }
            // What was added may no longer be on the path, where the keys that it needs are assumed.
            if let Some(before) = self.unmerged.take() {
                self.root = before;
            }
        }
    }

    /// The first cause for which the plan is not coordination-free, and its remedy.
    pub fn point_of_order(&self) -> Option<String> {
        if self.root.growth.is_monotone() {
            return None;
        }
        Some(
            first_point(&self.root)
                .map_or_else(|| Point::switched_off().to_string(), Point::to_string),
        )
    }
}

/// Like [`physical::Plan::point_of_order`], for a table whose rows may change.
pub fn point_of_order_in_table(name: &str) -> String {
    Point::changing_table(name).to_string()
}

fn first_point(node: &Node) -> Option<&Point> {
    node.children().into_iter().find_map(first_point).or(node.point.as_ref())
}
