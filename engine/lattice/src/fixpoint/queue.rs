//! The facts that wait for work, best first.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use super::SCRATCH;
use super::facts::{FactId, Facts, Rank};

/// A fact may be listed several times. Its flag `queued` says whether it still waits.
pub(super) struct Queue<V> {
    /// Facts that need no sorting. They go first, in the order in which they came.
    line: VecDeque<FactId>,
    heap: BinaryHeap<Reverse<(V, Rank, FactId)>>,
    /// How many facts the line has yielded since the heap was last swept.
    unswept: usize,
}

impl<V: Clone + Default + Ord> Queue<V> {
    pub(super) fn new() -> Self {
        Self { line: VecDeque::new(), heap: BinaryHeap::new(), unswept: 0 }
    }

    #[inline]
    pub(super) fn push_sorted(&mut self, id: FactId, facts: &mut Facts<V>) {
        let fact = &mut facts[id];
        fact.queued = true;
        self.heap.push(Reverse((fact.value.clone(), fact.rank, id)));
    }

    #[inline]
    pub(super) fn push_in_line(&mut self, id: FactId, facts: &mut Facts<V>) {
        facts[id].queued = true;
        self.line.push_back(id);
    }

    /// The next facts in line, once for each so many that it yields.
    #[inline]
    pub(super) fn upcoming(&self) -> Option<impl Iterator<Item = FactId> + Clone> {
        const AHEAD: usize = 32;
        let is_due = self.unswept.is_multiple_of(AHEAD) && self.line.len() >= AHEAD;
        is_due.then(|| self.line.range(..AHEAD).copied())
    }

    /// Gives up the order by value.
    pub(super) fn line_up(&mut self) {
        self.line.extend(self.heap.drain().map(|Reverse((.., id))| id));
    }

    #[inline]
    pub(super) fn pop(&mut self, facts: &mut Facts<V>) -> Option<FactId> {
        loop {
            let id = match self.line.pop_front() {
                Some(id) => {
                    self.unswept += 1;
                    id
                }
                None => self.pop_best(facts)?,
            };
            if std::mem::take(&mut facts[id].queued) {
                return Some(id);
            }
        }
    }

    pub(super) fn clear(&mut self, facts: &mut Facts<V>) {
        self.line_up();
        self.line.drain(..).for_each(|id| facts[id].queued = false);
        self.line.shrink_to(SCRATCH);
        self.heap.shrink_to(SCRATCH);
    }

    fn pop_best(&mut self, facts: &Facts<V>) -> Option<FactId> {
        // One good value can overrun most of the others, and a sweep is cheaper than popping those.
        if self.unswept > self.heap.len() / 2 {
            self.heap.retain(|Reverse((.., id))| facts[*id].queued);
            self.unswept = 0;
        }
        self.heap.pop().map(|Reverse((.., id))| id)
    }
}
