//! Repair on delete.
//!
//! A fact whose support has gone looks for another that is lower in value and rank, and so cannot
//! depend on it. Failing that it is lost, and its dependents are in doubt. Facts are examined lowest
//! first, so each is examined once. The lost ones then take what their neighbours offer, and the
//! worklist goes on from there.

use std::hash::Hash;

use super::facts::{FactId, SEEDED};
use super::worklist::{Offer, Order};
use super::{Key, Step, Unfit, Worklist};

/// When more than one fact in this many is lost, starting afresh is cheaper than going on.
const MOST_LOST: usize = 8;
const FEW: usize = 64;

impl<V: Clone + Default + Ord, W: Clone + Ord + Hash> Worklist<V, W> {
    /// Takes out the commit's deleted edges, and queues the facts that rested on what is gone.
    pub(super) fn begin(&mut self) {
        self.patience = FEW + self.facts.ids().len();
        self.reseeded = self.facts.take_reseeded();
        let mut edges = std::mem::take(&mut self.edges);
        let deletes_edges = edges.iter().any(|(_, diff)| *diff < 0);
        if deletes_edges {
            let deleted = edges.iter().filter(|(_, diff)| *diff < 0);
            self.deleted += deleted.clone().count();
            self.graph.remove(deleted.map(|(edge, diff)| (edge, -diff)));
            edges.sort_unstable();
            edges.dedup_by(|(edge, diff), (first, sum)| {
                (edge == first).then(|| *sum = sum.saturating_add(*diff)).is_some()
            });
        }
        if self.order != Order::Rising {
            // Supports may then form a cycle, so they say nothing of what a delete affects.
            if deletes_edges || std::mem::take(&mut self.deletes_seeds) {
                return self.start_afresh();
            }
        } else {
            let mut doubted = Vec::new();
            for &((a, b, _), _) in edges.iter().filter(|(_, diff)| *diff < 0) {
                for (from, to) in self.graph.directions(a, b) {
                    doubted.extend(
                        self.facts.reached_at(to).filter(|&id| self.facts[id].support == from),
                    );
                }
            }
            if std::mem::take(&mut self.deletes_seeds) {
                doubted
                    .extend(self.reseeded.iter().filter(|&&id| self.facts[id].support == SEEDED));
            }
            doubted.into_iter().for_each(|id| self.queue.push_sorted(id, &mut self.facts));
        }
        edges.retain(|(_, diff)| *diff > 0);
        self.edges = edges;
    }

    /// Decides the lowest fact in doubt. Returns the cost, or `None` if there is none.
    pub(super) fn examine_next(
        &mut self,
        step: &mut impl Step<V, W>,
    ) -> Result<Option<usize>, Unfit> {
        let Some(id) = self.queue.pop(&mut self.facts) else { return Ok(None) };
        let (key, mut cost) = (self.facts.key(id), 1);
        if let Some(support) = self.other_support(id, step, &mut cost)? {
            self.facts[id].support = support;
            return Ok(Some(cost));
        }
        self.facts.reset(id);
        self.lost.push(id);
        self.deleted += 1;
        if self.lost.len() > FEW + self.facts.reached / MOST_LOST {
            self.start_afresh();
            return Ok(Some(cost));
        }
        let links = self.graph.out_of(key.node);
        for &(node, _) in links {
            let found = self.facts.find(Key { node, ..key });
            if let Some(dependent) = found.filter(|&id| self.facts[id].support == key.node) {
                self.queue.push_sorted(dependent, &mut self.facts);
            }
        }
        Ok(Some(cost + links.len()))
    }

    /// Gives a lost fact the best that its seeds and neighbours offer. Returns the cost.
    pub(super) fn refill(
        &mut self,
        id: FactId,
        step: &mut impl Step<V, W>,
    ) -> Result<usize, Unfit> {
        let (key, mut cost) = (self.facts.key(id), 1);
        let mut best = self.facts.best_seed(id).cloned().map(Offer::of_seed);
        for &(node, ref weight) in self.graph.leading_to(key.node) {
            cost += 1;
            let Some(from) = self.facts.find(Key { node, ..key }).map(|id| &self.facts[id]) else {
                continue;
            };
            if let Some(held) = from.reached()
                && let Some(value) = step(key.group, held, weight)?
            {
                let offer = Offer::along(value, node, held, from.rank);
                if best.as_ref().is_none_or(|it| (&offer.value, offer.rank) < (&it.value, it.rank))
                {
                    best = Some(offer);
                }
            }
        }
        best.into_iter().for_each(|offer| self.offer(id, offer));
        Ok(cost)
    }

    /// One that gives a better value is new in this commit, and will offer that later.
    fn other_support(
        &self,
        id: FactId,
        step: &mut impl Step<V, W>,
        cost: &mut usize,
    ) -> Result<Option<u32>, Unfit> {
        let (key, fact) = (self.facts.key(id), &self.facts[id]);
        if self.facts.best_seed(id).is_some_and(|seed| *seed <= fact.value) {
            return Ok(Some(SEEDED));
        }
        for &(node, ref weight) in self.graph.leading_to(key.node) {
            *cost += 1;
            if let Some(from) = self.facts.find(Key { node, ..key }).map(|id| &self.facts[id])
                && let Some(held) = from.reached()
                && (held, from.rank) < (&fact.value, fact.rank)
                && step(key.group, held, weight)?.is_some_and(|value| value <= fact.value)
            {
                return Ok(Some(node));
            }
        }
        Ok(None)
    }

    fn start_afresh(&mut self) {
        self.queue.clear(&mut self.facts);
        self.deleted += self.facts.reached / MOST_LOST;
        for id in self.facts.ids() {
            if self.facts[id].reached().is_some() {
                self.facts.reset(id);
            }
        }
        self.reseeded = self.facts.ids().filter(|&id| self.facts.best_seed(id).is_some()).collect();
        self.lost.clear();
        self.edges.clear();
        (self.order, self.deletes_seeds) = (Order::Rising, false);
    }
}
