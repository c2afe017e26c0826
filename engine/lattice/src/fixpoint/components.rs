//! Union-find: every node of a component has the best of the component's seeds.

use foldhash::{HashMap, HashSet};

use super::{Change, Diff, Key, Progress, SCRATCH, Solver, Step, Unfit, bytes_of};
use crate::lattices::Partition;

/// Keeps no edges. A commit costs its own size, and the nodes whose label changes.
pub struct Components<V> {
    partition: Partition,
    /// For a root, its component's. For a root that has just been absorbed, what that was.
    labels: Vec<Option<V>>,
    /// The members of each component form a ring. Rings are joined once their changes are taken.
    rings: Vec<u32>,
    seeds: Vec<(u32, V)>,
    absorbed: Vec<u32>,
    /// The roots whose label has improved, with the label that they last showed.
    improved: Vec<(u32, Option<V>)>,
    is_improved: Vec<bool>,
    dead_ends: HashSet<u32>,
    /// The dead ends that the edges of each root's component lead to. They join no component.
    outlets: HashMap<u32, HashSet<u32>>,
    /// Members of the components that have gained outlets.
    opened: Vec<u32>,
    walk: Option<Walk<V>>,
}

/// Goes round the ring of `first`, whose label changes.
struct Walk<V> {
    first: u32,
    next: u32,
    root: u32,
    old: Option<V>,
}

impl<V> Default for Components<V> {
    fn default() -> Self {
        let (partition, labels, rings, seeds, absorbed) = Default::default();
        let (improved, is_improved, dead_ends, outlets, opened, walk) = Default::default();
        Self {
            partition,
            labels,
            rings,
            seeds,
            absorbed,
            improved,
            is_improved,
            dead_ends,
            outlets,
            opened,
            walk,
        }
    }
}

impl<V: Clone + Ord> Components<V> {
    #[inline]
    fn cover(&mut self, node: u32) {
        if node as usize >= self.rings.len() {
            self.rings.extend(self.rings.len() as u32..=node);
        }
    }

    #[inline]
    fn offer(&mut self, node: u32, label: V) {
        let root = self.partition.root(node) as usize;
        if self.labels[root].as_ref().is_none_or(|held| label < *held) {
            let old = self.labels[root].replace(label);
            if !std::mem::replace(&mut self.is_improved[root], true) {
                self.improved.push((root as u32, old));
            }
        }
    }

    fn feed_outlets(&mut self) {
        for &absorbed in &self.absorbed {
            if let Some(mut moved) = self.outlets.remove(&absorbed) {
                let kept = self.outlets.entry(self.partition.root(absorbed)).or_default();
                if kept.len() < moved.len() {
                    std::mem::swap(kept, &mut moved);
                }
                kept.extend(moved);
                self.opened.push(absorbed);
            }
        }
        let members = self.opened.drain(..).chain(self.improved.iter().map(|(root, _)| *root));
        let roots: HashSet<u32> = members.map(|node| self.partition.root(node)).collect();
        for root in roots {
            let Some(label) = self.labels[root as usize].clone() else { continue };
            for outlet in self.outlets.get(&root).cloned().into_iter().flatten() {
                self.offer(outlet, label.clone());
            }
        }
    }

    /// A root's own ring goes before those that it has absorbed, since they are then joined to it.
    fn next_walk(&mut self) -> Option<Walk<V>> {
        if let Some((root, old)) = self.improved.pop() {
            self.is_improved[root as usize] = false;
            return Some(Walk { first: root, next: root, root, old });
        }
        while let Some(first) = self.absorbed.pop() {
            let (root, old) = (self.partition.root(first), self.labels[first as usize].take());
            if old != self.labels[root as usize] {
                return Some(Walk { first, next: first, root, old });
            }
            self.rings.swap(first as usize, root as usize);
        }
        self.improved.shrink_to(SCRATCH);
        self.absorbed.shrink_to(SCRATCH);
        None
    }
}

impl<V: Clone + Ord> Solver<V, ()> for Components<V> {
    #[inline]
    fn seed(&mut self, key: Key, value: V, _diff: Diff) {
        self.cover(key.node);
        self.seeds.push((key.node, value));
    }

    #[inline]
    fn edge(&mut self, a: u32, b: u32, (): (), _diff: Diff) {
        self.cover(a.max(b));
        let is_dead_end = |node| !self.dead_ends.is_empty() && self.dead_ends.contains(&node);
        let (inside, outlet) = match (is_dead_end(a), is_dead_end(b)) {
            (false, false) => {
                return self.absorbed.extend(self.partition.unite(a, b).map(|(_, gone)| gone));
            }
            (true, true) => return,
            (true, false) => (b, a),
            (false, true) => (a, b),
        };
        self.outlets.entry(self.partition.root(inside)).or_default().insert(outlet);
        self.opened.push(inside);
    }

    fn expect(&self, nodes: &[u32]) {
        self.partition.fetch(nodes);
    }

    fn dead_end(&mut self, node: u32) {
        self.dead_ends.insert(node);
    }

    /// It takes the step to pass its value on, and does not call it.
    fn solve(&mut self, _: &mut impl Step<V, ()>, budget: usize) -> Result<Progress, Unfit> {
        self.labels.resize(self.rings.len(), None);
        self.is_improved.resize(self.rings.len(), false);
        for _ in 0..budget.min(self.seeds.len()) {
            self.seeds.pop().into_iter().for_each(|(node, label)| self.offer(node, label));
        }
        if !self.seeds.is_empty() {
            return Ok(Progress::Working);
        }
        self.seeds.shrink_to(SCRATCH);
        for at in 0..self.absorbed.len() {
            let absorbed = self.absorbed[at];
            self.labels[absorbed as usize]
                .clone()
                .into_iter()
                .for_each(|it| self.offer(absorbed, it));
        }
        if !self.outlets.is_empty() {
            self.feed_outlets();
        }
        Ok(Progress::Settled)
    }

    #[inline]
    fn next_change(&mut self) -> Option<Change<V>> {
        let mut walk = self.walk.take().or_else(|| self.next_walk())?;
        let new = self.labels[walk.root as usize].clone();
        let change = Change { key: walk.next.into(), old: walk.old.clone(), new };
        walk.next = self.rings[walk.next as usize];
        if walk.next == walk.first {
            self.rings.swap(walk.first as usize, walk.root as usize);
        } else {
            self.walk = Some(walk);
        }
        Some(change)
    }

    fn bytes(&self) -> usize {
        self.partition.bytes()
            + bytes_of(&self.labels)
            + bytes_of(&self.rings)
            + self.is_improved.len()
    }
}
