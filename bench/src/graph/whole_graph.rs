//! PageRank, triangles and strongly connected components, computed once with no dataflow.

use super::model::{BASE_RANK, Digest, Edge, Node};
use super::plain::{Adjacency, Slot};

fn adjacency(first: &[Node], edges: impl Iterator<Item = Edge>) -> Adjacency<()> {
    Adjacency::new(first, edges.map(|edge| (edge, ())))
}

pub(super) fn ranks(rounds: u32, edges: impl Iterator<Item = Edge>) -> Digest {
    let graph = adjacency(&[], edges);
    let base = vec![u64::from(BASE_RANK); graph.slots().len()];
    let round = |ranks: Vec<u64>, _| {
        let mut next = base.clone();
        for (slot, rank) in graph.slots().zip(ranks) {
            let leaving = graph.leaving(slot);
            leaving
                .iter()
                .for_each(|it| next[it.0 as usize] += rank * 85 / (100 * leaving.len() as u64));
        }
        next
    };
    let ranks = (1..rounds).fold(base.clone(), round);
    graph.slots().zip(ranks).map(|(slot, rank)| (graph.node(slot), rank as u32)).collect()
}

pub(super) fn triangles(edges: impl Iterator<Item = Edge>) -> Digest {
    let (graph, turned) = both_ways(edges);
    let mut leads_to = vec![Slot::MAX; graph.slots().len()];
    let count = |first| {
        turned.leaving(first).iter().for_each(|it| leads_to[it.0 as usize] = first);
        let thirds = graph.leaving(first).iter().flat_map(|second| graph.leaving(second.0));
        (
            graph.node(first),
            thirds.filter(|third| leads_to[third.0 as usize] == first).count() as u32,
        )
    };
    graph.slots().map(count).filter(|(_, count)| *count > 0).collect()
}

/// Kosaraju's: a search against the edges, in the reverse of the order in which one along them ends.
pub(super) fn strong_components(edges: impl Iterator<Item = Edge>) -> Digest {
    let (graph, turned) = both_ways(edges);
    let (mut is_seen, mut order) = (vec![false; graph.slots().len()], Vec::new());
    graph.slots().for_each(|start| search(&graph, start, &mut is_seen, &mut order));
    is_seen.fill(false);
    let (mut answer, mut members) = (Digest::default(), Vec::new());
    for start in order.into_iter().rev() {
        members.clear();
        search(&turned, start, &mut is_seen, &mut members);
        let is_cycle = members.len() > 1 || graph.leaving(start).contains(&(start, ()));
        if let Some(least) = members.iter().map(|&it| graph.node(it)).min().filter(|_| is_cycle) {
            members.iter().for_each(|&it| answer.update(graph.node(it), least, 1));
        }
    }
    answer
}

/// Both give a node the same slot.
fn both_ways(edges: impl Iterator<Item = Edge>) -> (Adjacency<()>, Adjacency<()>) {
    let edges: Vec<_> = edges.collect();
    let graph = adjacency(&[], edges.iter().copied());
    let nodes: Vec<_> = graph.slots().map(|slot| graph.node(slot)).collect();
    (graph, adjacency(&nodes, edges.into_iter().map(|(src, dst)| (dst, src))))
}

/// Depth first. Adds each unseen node to `ended` when all that it leads to has been seen.
fn search(graph: &Adjacency<()>, start: Slot, is_seen: &mut [bool], ended: &mut Vec<Slot>) {
    let mut enter = |slot: Slot| {
        (!std::mem::replace(&mut is_seen[slot as usize], true))
            .then(|| (slot, graph.leaving(slot).iter()))
    };
    let mut path = Vec::from_iter(enter(start));
    while let Some((_, rest)) = path.last_mut() {
        match rest.next() {
            Some(next) => path.extend(enter(next.0)),
            None => ended.extend(path.pop().map(|(slot, _)| slot)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const EDGES: [Edge; 7] = [(3, 4), (4, 5), (5, 3), (5, 6), (6, 7), (7, 6), (1, 3)];

    #[test]
    fn small_answers_are_right() {
        let strong = [(3, 3), (4, 3), (5, 3), (6, 6), (7, 6)];
        assert_eq!(strong_components(EDGES.into_iter()), strong.into_iter().collect());
        assert_eq!(triangles(EDGES.into_iter()), [(3, 1), (4, 1), (5, 1)].into_iter().collect());
        let second = [(1, 1500), (3, 3412), (4, 2775), (5, 2775), (6, 3412), (7, 2775)];
        assert_eq!(ranks(2, EDGES.into_iter()), second.into_iter().collect());
    }
}
