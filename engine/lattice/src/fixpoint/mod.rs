//! Kernels for loops of the form `x = best by key (seeds ∪ step(x ⋈ edges))`.
//!
//! With a monotone step the fixed point does not depend on the order of work, so a kernel needs no
//! rounds and no history. A key is a *group*, which edges leave alone, and a *node*. Both are numbered
//! densely by the caller. The least value is the best.
//!
//! | Kernel | For |
//! |---|---|
//! | [`Worklist`] | Any step. With [`Deletes::Repair`] it keeps a support for each key, and repairs |
//! | [`Components`] | A step that passes its value on, over symmetric edges that are never deleted |
//!
//! ```
//! use tidewell_lattice::fixpoint::{Deletes, Key, Progress, Shape, Solver, Worklist};
//!
//! let mut paths = Worklist::new(Shape::default(), Deletes::Repair);
//! let mut add = |_group, distance: &u32, length: &u32| Ok(Some(distance + length));
//! paths.seed(Key::from(0), 0, 1);
//! for (from, to, length) in [(0, 1, 5), (0, 2, 1), (2, 1, 1)] {
//!     paths.edge(from, to, length, 1);
//! }
//! assert_eq!(paths.solve(&mut add, usize::MAX), Ok(Progress::Settled));
//! assert_eq!(std::iter::from_fn(|| paths.next_change()).count(), 3);
//!
//! paths.edge(2, 1, 1, -1);
//! assert_eq!(paths.solve(&mut add, usize::MAX), Ok(Progress::Settled));
//! let change = paths.next_change().unwrap();
//! assert_eq!((change.key.node, change.old, change.new), (1, Some(2), Some(5)));
//! ```

mod components;
mod cycle;
mod facts;
mod graph;
mod queue;
mod repair;
#[cfg(test)]
mod tests;
mod worklist;

pub use components::Components;
pub use worklist::{Deletes, Shape, Worklist};

/// How many copies are added, or removed if negative.
pub type Diff = i64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub group: u32,
    pub node: u32,
}

impl From<u32> for Key {
    #[inline]
    fn from(node: u32) -> Self {
        Self { group: 0, node }
    }
}

/// For each commit: give it the changes to seeds and edges in any order, [`solve`](Self::solve)
/// until that is no longer [`Progress::Working`], and then take every change.
pub trait Solver<V, W> {
    fn seed(&mut self, key: Key, value: V, diff: Diff);

    fn edge(&mut self, from: u32, to: u32, weight: W, diff: Diff);

    /// A hint that these nodes are about to get edges. Fetching their state together is several
    /// times faster than missing the cache for each in turn.
    fn expect(&self, nodes: &[u32]);

    /// Says, before its first edge, that no edge is followed away from this node.
    fn dead_end(&mut self, node: u32);

    /// Follows about `budget` edges. `step` is given a group, a value and a weight, and returns what
    /// the edge's other end gets, if anything. After an error the solver is of no more use.
    fn solve(&mut self, step: &mut impl Step<V, W>, budget: usize) -> Result<Progress, Unfit>;

    fn next_change(&mut self) -> Option<Change<V>>;

    /// Between commits, if half of what it holds is no longer in use: forgets those nodes and groups.
    fn tidy(&mut self) -> Option<Kept> {
        None
    }

    /// About how much memory it takes, apart from what values and weights point to.
    fn bytes(&self) -> usize;
}

/// A better value must never give a worse result, and no result is the worst.
pub trait Step<V, W>: FnMut(u32, &V, &W) -> Result<Option<V>, Unfit> {}

impl<V, W, F: FnMut(u32, &V, &W) -> Result<Option<V>, Unfit>> Step<V, W> for F {}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    Working,
    Settled,
    /// A cycle improves for ever. Changes are held back until a later commit settles.
    Endless,
}

/// The data breaks a condition of the kernel, so the loop must be run by rounds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unfit(pub &'static str);

/// `None` is a key that is not reached.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change<V> {
    pub key: Key,
    pub old: Option<V>,
    pub new: Option<V>,
}

/// The old numbers of what remains, in ascending order. Their positions are the new numbers.
pub struct Kept {
    pub groups: Vec<u32>,
    pub nodes: Vec<u32>,
}

/// From old numbers to new ones.
struct Renumbering(Vec<u32>);

impl Renumbering {
    fn of(kept: &[u32]) -> Self {
        let mut numbers = vec![u32::MAX; kept.last().map_or(0, |&last| last as usize + 1)];
        (0..).zip(kept).for_each(|(new, &old)| numbers[old as usize] = new);
        Self(numbers)
    }

    fn get(&self, old: u32) -> Option<u32> {
        self.0.get(old as usize).copied().filter(|&new| new != u32::MAX)
    }

    /// For a number that is known to remain.
    fn new_number(&self, old: u32) -> u32 {
        self.0[old as usize]
    }

    fn retain<T>(&self, items: &mut Vec<T>) {
        let mut old = 0..;
        items.retain(|_| old.next().is_some_and(|old| self.get(old).is_some()));
        items.shrink_to(2 * items.len());
    }
}

/// Lists that a large commit has grown give their memory back beyond this many items.
const SCRATCH: usize = 4096;

fn bytes_of<T>(items: &Vec<T>) -> usize {
    items.capacity() * size_of::<T>()
}
