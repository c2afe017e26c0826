//! Queries that give each node of a graph a label.
//!
//! Components and reachability are label propagation over `u32` nodes, using the loop that
//! differential's authors tuned: it joins against the arrangement that `reduce` keeps, and lets small
//! labels in first. Shortest paths have a loop of the same form.

use differential_dataflow::algorithms::graphs::propagate::propagate_at;
use differential_dataflow::algorithms::graphs::scc::strongly_connected_at;
use differential_dataflow::input::{Input, InputSession};
use differential_dataflow::operators::iterate::Variable;
use differential_dataflow::trace::implementations::{ValBuilder, ValSpine};
use differential_dataflow::{AsCollection, VecCollection};
use timely::dataflow::ProbeHandle;
use timely::dataflow::operators::vec::Filter;
use timely::order::Product;
use timely::worker::Worker;

type Node = u32;
type Edge = (Node, Node);
type Pairs<'scope> = VecCollection<'scope, u64, (Node, u32), isize>;

pub enum Labels<'a> {
    /// The least node of its component.
    Components,
    /// `label`, if a root reaches it.
    Reach { roots: &'a [Node], label: u32 },
    /// Its least distance from a root.
    Distances { roots: &'a [Node], weight: fn(Edge) -> u32 },
    /// Its PageRank in whole numbers, where the first round gives `base`.
    Ranks { rounds: u32, base: u32 },
    /// The number of cycles of three edges that it is on.
    Triangles,
    /// The least node of its strongly connected component, if it is on a cycle.
    Strong,
}

/// Builds the dataflow on `worker`, and returns its input of edges. `observe` gets each change to
/// this worker's share of the labels.
pub fn build(
    worker: &mut Worker,
    labels: &Labels<'_>,
    probe: &ProbeHandle<u64>,
    mut observe: Box<dyn FnMut(Node, u32, isize)>,
) -> InputSession<u64, Edge, isize> {
    let (index, peers) = (worker.index(), worker.peers());
    worker.dataflow(|scope| {
        let (input, edges) = scope.new_collection::<Edge, isize>();
        let seeds = |roots: &[Node], label| {
            let share = roots.iter().skip(index).step_by(peers);
            scope.new_collection_from(share.map(|&root| (root, label)).collect::<Vec<_>>()).1
        };
        let propagate = |links, seeds| propagate_at(links, seeds, |&label| u64::from(label));
        let labels = match *labels {
            Labels::Components => {
                let links = edges.flat_map(|(src, dst)| [(src, dst), (dst, src)]);
                propagate(links.clone(), links.map(|(src, _)| (src, src)))
            }
            Labels::Reach { roots, label } => propagate(edges, seeds(roots, label)),
            Labels::Distances { roots, weight } => distances(edges, seeds(roots, 0), weight),
            Labels::Ranks { rounds, base } => ranks(edges, rounds, base),
            Labels::Triangles => triangles(edges),
            Labels::Strong => {
                let within = strongly_connected_at(edges, |&label| u64::from(label));
                propagate(within.clone(), within.map(|(src, _)| (src, src)))
            }
        };
        labels
            .consolidate()
            .inspect(move |&((node, label), _, diff)| observe(node, label, diff))
            .probe_with(probe);
        input
    })
}

/// Shares travel as counts, so that they are summed wherever updates are consolidated.
fn ranks(edges: Pairs<'_>, rounds: u32, base: u32) -> Pairs<'_> {
    let outer = edges.scope();
    let nodes = edges.clone().flat_map(|(src, dst)| [src, dst]).distinct();
    let bases = nodes.explode(move |node| Some((node, base as isize)));
    let (degrees, edges) =
        (edges.clone().map(|edge| edge.0).count().arrange_by_key(), edges.arrange_by_key());
    outer.scoped::<Product<_, u32>, _, _>("Ranks", |scope| {
        let (feedback, gifts) = Variable::new(scope, Product::new(0, 1));
        let ranks = gifts.concat(bases.enter(scope)).count();
        let early =
            ranks.clone().inner.filter(move |(_, time, _)| time.inner + 1 < rounds).as_collection();
        let shares = early.join_core(degrees.enter(scope), |&node, rank: &isize, degree| {
            Some((node, rank * 85 / (100 * degree)))
        });
        let given = shares.join_core(edges.enter(scope), |_, &share, &dst| Some((dst, share)));
        feedback.set(given.explode(Some));
        ranks.map(|(node, rank)| (node, rank as u32)).leave(outer)
    })
}

fn triangles(edges: Pairs<'_>) -> Pairs<'_> {
    let entering = edges.clone().map(|(src, dst)| (dst, src));
    let paths = entering
        .join_core(edges.clone().arrange_by_key(), |_, &first, &third| Some(((third, first), ())));
    let closed = paths.join_core(edges.arrange_by_self(), |&(_, first), (), ()| Some(first));
    closed.count().map(|(node, count)| (node, count as u32))
}

/// The least distance of each node from the seeds.
fn distances<'scope>(
    edges: Pairs<'scope>,
    seeds: Pairs<'scope>,
    weight: fn(Edge) -> u32,
) -> Pairs<'scope> {
    let outer = seeds.scope();
    let edges = edges.map(move |edge| (edge.0, (edge.1, weight(edge)))).arrange_by_key();
    outer.scoped::<Product<_, u32>, _, _>("Distances", |scope| {
        let (feedback, offered) = Variable::new(scope, Product::new(0, 1));
        let best = offered
            .concat(seeds.enter(scope))
            .reduce_abelian::<_, ValBuilder<_, _, _, _>, ValSpine<_, _, _, _>>(
                "Least",
                |_, offers, least| least.push((*offers[0].0, 1)),
            );
        feedback.set(best.clone().join_core(edges.enter(scope), |_, distance: &u32, edge| {
            Some((edge.0, distance + edge.1))
        }));
        best.as_collection(|&node, &distance| (node, distance)).leave(outer)
    })
}
