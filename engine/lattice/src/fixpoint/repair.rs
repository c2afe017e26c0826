//! Repair on delete.
//!
//! A fact whose support has gone looks for another that does not depend on it: one that is lower in
//! value and rank, or can be made so. Failing that it is lost, and its dependents are in doubt. Facts
//! are examined lowest first, so each is examined once. The lost ones then take what their neighbours
//! offer, and the worklist goes on from there.

use std::hash::Hash;

use smallvec::SmallVec;

use super::facts::{FactId, Rank, SEEDED};
use super::worklist::{Offer, Order};
use super::{Key, Step, Unfit, Worklist};

/// When more than one fact in this many is lost, starting afresh is cheaper than going on.
const MOST_LOST: usize = 8;
const FEW: usize = 64;
const LONGEST_CHAIN: usize = 256;

/// Some neighbours that give a fact its value, though their rank is not lower.
type Peers = SmallVec<[FactId; 4]>;

impl<V: Clone + Default + Ord, W: Clone + Ord + Hash> Worklist<V, W> {
    /// Takes out the commit's deleted edges, and queues the facts that rested on what is gone.
    pub(super) fn begin(&mut self) {
        self.patience = FEW + self.facts.ids().len();
        self.walked = 0;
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
        let mut peers = Peers::new();
        if let Some(support) = self.other_support(id, step, &mut peers, &mut cost)? {
            self.facts[id].support = support;
            return Ok(Some(cost));
        }
        peers.sort_unstable_by_key(|&peer| self.facts[peer].rank);
        if peers.into_iter().any(|peer| self.lean_on(id, peer)) {
            return Ok(Some(cost));
        }
        self.facts.reset(id);
        self.lost.push(id);
        self.deleted += 1;
        if self.lost.len() + self.walked / MOST_LOST > FEW + self.facts.reached / MOST_LOST {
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
        peers: &mut Peers,
        cost: &mut usize,
    ) -> Result<Option<u32>, Unfit> {
        let (key, fact) = (self.facts.key(id), &self.facts[id]);
        if self.facts.best_seed(id).is_some_and(|seed| *seed <= fact.value) {
            return Ok(Some(SEEDED));
        }
        for &(node, ref weight) in self.graph.leading_to(key.node) {
            *cost += 1;
            let Some(other) = self.facts.find(Key { node, ..key }) else { continue };
            let from = &self.facts[other];
            if let Some(held) = from.reached().filter(|&held| *held <= fact.value)
                && from.support != key.node
                && step(key.group, held, weight)?.is_some_and(|value| value <= fact.value)
            {
                if (held, from.rank) < (&fact.value, fact.rank) {
                    return Ok(Some(node));
                }
                peers.extend((peers.len() < peers.inline_size()).then_some(other));
            }
        }
        Ok(None)
    }

    /// Makes a fact of the same value, but no lower rank, the support, if that one's own supports
    /// are beyond doubt. Their ranks are lowered to fit, so the fact's dependents need not change.
    fn lean_on(&mut self, id: FactId, peer: FactId) -> bool {
        let (key, rank) = (self.facts.key(id), self.facts[id].rank);
        let mut chain = SmallVec::<[FactId; 16]>::new();
        let mut next = Some(peer);
        let floor = loop {
            let Some(above) = next else { break 0 };
            let fact = &self.facts[above];
            self.walked += 1;
            if above == id || fact.queued || fact.reached().is_none() || chain.len() > LONGEST_CHAIN
            {
                return false;
            } else if fact.value != self.facts[id].value {
                break 0;
            } else if fact.rank < rank {
                break fact.rank;
            }
            chain.push(above);
            next = (fact.support != SEEDED)
                .then(|| self.facts.find(Key { node: fact.support, ..key }))
                .flatten();
        };
        let gap = (rank - floor) / (chain.len() as Rank + 1);
        if gap > 0 {
            (1..).zip(chain).for_each(|(steps, above)| self.facts[above].rank = rank - steps * gap);
            self.facts[id].support = self.facts.key(peer).node;
        }
        gap > 0
    }

    fn start_afresh(&mut self) {
        self.queue.clear(&mut self.facts);
        self.deleted += self.facts.reached;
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
