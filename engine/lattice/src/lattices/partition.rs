//! Partitions of the integers, ordered from fine to coarse.

use crate::Lattice;

/// A union-find forest. A delta says that two elements are in one part, and bottom keeps them all
/// apart. It takes five bytes for each integer up to the greatest that it has been given.
///
/// ```
/// use tidewell_lattice::{Lattice, lattices::Partition};
///
/// let mut parts = Partition::default();
/// assert!(parts.merge(&(1, 2)) && parts.merge(&(2, 3)));
/// assert!(parts.covers(&(3, 1)) && !parts.covers(&(0, 1)));
/// ```
#[derive(Clone, Debug, Default)]
pub struct Partition {
    parents: Vec<u32>,
    /// For a root, a bound on the height of its tree.
    heights: Vec<u8>,
}

impl Partition {
    /// The element that stands for the part, until that is next united with another.
    #[inline]
    pub fn root(&mut self, mut element: u32) -> u32 {
        while let Some(&parent) = self.parents.get(element as usize).filter(|&&up| up != element) {
            let above = self.parents[parent as usize];
            self.parents[element as usize] = above;
            element = above;
        }
        element
    }

    /// If they were apart, returns the root of the whole and the root that it has absorbed.
    #[inline]
    pub fn unite(&mut self, a: u32, b: u32) -> Option<(u32, u32)> {
        let (a, b) = (self.root(a), self.root(b));
        if a == b {
            return None;
        }
        let size = a.max(b) as usize + 1;
        if size > self.parents.len() {
            self.parents.extend(self.parents.len() as u32..size as u32);
            self.heights.resize(size, 0);
        }
        let (of_a, of_b) = (self.heights[a as usize], self.heights[b as usize]);
        let (kept, absorbed) = if of_a < of_b { (b, a) } else { (a, b) };
        self.heights[kept as usize] += u8::from(of_a == of_b);
        self.parents[absorbed as usize] = kept;
        Some((kept, absorbed))
    }

    /// Brings the elements and their parents into the cache.
    #[inline]
    pub(crate) fn fetch(&self, elements: &[u32]) {
        let parents = elements.iter().filter_map(|&element| self.parents.get(element as usize));
        std::hint::black_box(parents.fold(0, |all, &parent| all ^ self.parents[parent as usize]));
    }

    pub fn bytes(&self) -> usize {
        4 * self.parents.capacity() + self.heights.capacity()
    }

    fn find(&self, element: u32) -> u32 {
        let up = |&at: &u32| self.parents.get(at as usize).copied().filter(|&parent| parent != at);
        std::iter::successors(Some(element), up).last().unwrap_or(element)
    }
}

impl Lattice for Partition {
    type Delta = (u32, u32);

    fn merge(&mut self, &(a, b): &Self::Delta) -> bool {
        self.unite(a, b).is_some()
    }

    fn covers(&self, &(a, b): &Self::Delta) -> bool {
        self.find(a) == self.find(b)
    }

    fn deltas(&self) -> impl Iterator<Item = Self::Delta> {
        (0..).zip(self.parents.iter().copied()).filter(|(element, parent)| element != parent)
    }
}

/// Forests of different shapes may hold the same parts.
impl PartialEq for Partition {
    fn eq(&self, other: &Self) -> bool {
        self.deltas().all(|pair| other.covers(&pair))
            && other.deltas().all(|pair| self.covers(&pair))
    }
}
