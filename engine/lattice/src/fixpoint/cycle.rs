//! Finds a cycle that improves for ever.
//!
//! While supports form no cycle, no value is better than that of some path without repeats, and there
//! are only so many of those. So if values go on improving, the supports come to form a cycle.

use std::hash::Hash;

use super::facts::{FactId, SEEDED};
use super::worklist::Order;
use super::{Key, Step, Unfit, Worklist};

/// However high the guard is, a cycle is followed for no more steps than this.
const MOST_STEPS: usize = 100_000;

impl<V: Clone + Default + Ord, W: Clone + Ord + Hash> Worklist<V, W> {
    /// Looks once for each time that as many facts have been worked on as there are.
    pub(super) fn watch_for_cycle(&mut self, step: &mut impl Step<V, W>) -> Result<(), Unfit> {
        if self.shape.simple_paths {
            return Err(Unfit("a step improved on its input, and paths may not repeat a node"));
        }
        if let Some(less) = self.patience.checked_sub(1) {
            self.patience = less;
            return Ok(());
        }
        self.patience = self.facts.ids().len();
        let Some(cycle) = self.support_cycle() else { return Ok(()) };
        if !self.improves_for_ever(&cycle, step) {
            return Err(Unfit("a cycle improved its own values for a while"));
        }
        self.order = Order::Endless;
        Ok(())
    }

    /// Its facts, each before the one that it supports.
    fn support_cycle(&self) -> Option<Vec<FactId>> {
        let support = |&id: &FactId| {
            let node = Some(self.facts[id].support).filter(|&node| node < SEEDED)?;
            self.facts.find(Key { node, ..self.facts.key(id) })
        };
        let mut walks = vec![None; self.facts.ids().len()];
        let on_cycle = self.facts.ids().find_map(|start| {
            let mut path = std::iter::successors(Some(start), support);
            let end = path.find(|&id| {
                let seen = walks[id as usize].is_some();
                walks[id as usize].get_or_insert(start);
                seen
            })?;
            (walks[end as usize] == Some(start)).then_some(end)
        })?;
        let before = |id: &FactId| support(id).filter(|&id| id != on_cycle);
        let mut cycle: Vec<_> = std::iter::successors(Some(on_cycle), before).collect();
        cycle.reverse();
        Some(cycle)
    }

    /// A value that improves until it overflows counts, since it has no fixed point either.
    fn improves_for_ever(&self, cycle: &[FactId], step: &mut impl Step<V, W>) -> bool {
        let nodes = || cycle.iter().map(|&id| self.facts.key(id).node);
        let weights = |(from, to): (u32, u32)| -> Vec<&W> {
            let links = self.graph.out_of(from).iter();
            links.filter(|(node, _)| *node == to).map(|(_, weight)| weight).collect()
        };
        let hops: Vec<_> = nodes().zip(nodes().cycle().skip(1)).map(weights).collect();
        let (group, mut value) =
            (self.facts.key(cycle[0]).group, self.facts[cycle[0]].value.clone());
        let laps =
            (self.shape.guard as usize).min(MOST_STEPS) / hops.iter().flatten().count().max(1);
        for lap in 0..laps.max(2) {
            let mut next = Some(value.clone());
            for weights in &hops {
                let Some(from) = next.take() else { return false };
                for weight in weights {
                    match step(group, &from, weight) {
                        Ok(offer) => next = next.into_iter().chain(offer).min(),
                        Err(_) => return lap > 0,
                    }
                }
            }
            match next {
                Some(next) if next < value => value = next,
                _ => return false,
            }
        }
        true
    }
}
