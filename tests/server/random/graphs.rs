//! Recursive views, against graph searches. An edge of `e` goes from `a` to `b`, and `c` is its
//! length.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};

use super::model::{Model, Row, Table, Value};
use super::{Scenario, View};

const SETUP: &str = "
    CREATE VIEW edges AS SELECT a, b, c FROM e WHERE a IS NOT NULL AND b IS NOT NULL;
    CREATE VIEW links AS SELECT a, b FROM edges UNION ALL SELECT b, a FROM edges";

const BAG: Table = Table { name: "e", ty: "bigint", key: 0, values: 16, size: 26 };
const KEYED: Table = Table { key: 2, ..BAG };
const ROOTS: Table = Table { name: "roots", size: 3, ..BAG };

/// Each node, and where its edges lead.
type Graph = BTreeMap<i64, BTreeSet<i64>>;

#[tokio::test]
async fn reachability() {
    scenario(&[BAG, ROOTS], vec![reached(), closure()]).check().await;
    scenario(&[KEYED, ROOTS], vec![reached()]).check().await;
}

#[tokio::test]
async fn shortest_paths() {
    scenario(&[BAG, ROOTS], vec![distances()]).check().await;
    scenario(&[KEYED, ROOTS], vec![distances(), hops()]).check().await;
}

#[tokio::test]
async fn widest_paths() {
    scenario(&[BAG, ROOTS], vec![widths()]).check().await;
}

#[tokio::test]
async fn components_with_integer_labels() {
    scenario(&[Table { size: 14, ..KEYED }], components("bigint")).check().await;
}

#[tokio::test]
async fn components_with_text_labels() {
    scenario(&[Table { ty: "text", size: 14, ..BAG }], components("text")).check().await;
}

/// Large enough for the seeds to be staggered.
#[tokio::test]
async fn components_of_a_large_graph() {
    let table = Table { values: 1500, size: 1500, ..KEYED };
    Scenario { commits: 8, ..scenario(&[table], components("bigint")) }.check().await;
}

#[tokio::test]
async fn negation_in_a_loop() {
    scenario(&[BAG], vec![winners()]).check().await;
}

#[tokio::test]
async fn count_in_a_loop() {
    scenario(&[Table { size: 36, ..BAG }], vec![core()]).check().await;
}

#[tokio::test]
async fn strongly_connected_components() {
    let table = Table { size: 30, ..KEYED };
    Scenario { commits: 24, ..scenario(&[table], vec![strong_components()]) }.check().await;
}

#[tokio::test]
async fn pipelined_commits() {
    let mut views = vec![reached(), closure(), distances(), widths(), hops()];
    views.extend([winners(), core(), strong_components()]);
    views.extend(components("bigint"));
    Scenario { commits: 40, ..scenario(&[KEYED, ROOTS], views) }.check_in_bursts(20).await;
}

fn scenario(tables: &[Table], views: Vec<View>) -> Scenario {
    Scenario { tables: tables.to_vec(), setup: SETUP, views, commits: 40 }
}

fn reached() -> View {
    let query = "WITH RECURSIVE seen (node) AS (
            SELECT a FROM roots WHERE a IS NOT NULL
            UNION SELECT b FROM seen JOIN edges ON a = node)
        SELECT node FROM seen";
    View::new("reached", query, |model| {
        search(&graph(edges(model)), roots(model)).into_iter().map(|node| row([node])).collect()
    })
    .monotone()
    .in_kernel()
}

fn closure() -> View {
    let query = "WITH RECURSIVE path (src, dst) AS (
            SELECT a, b FROM edges UNION SELECT src, b FROM path JOIN edges ON a = dst)
        SELECT src, dst FROM path";
    View::new("closure", query, |model| {
        let graph = graph(edges(model));
        let from = |(&src, next): (&i64, &BTreeSet<i64>)| {
            search(&graph, next.clone()).into_iter().map(move |dst| row([src, dst]))
        };
        graph.iter().flat_map(from).collect()
    })
    .monotone()
    .in_kernel()
}

fn distances() -> View {
    let query = "WITH MUTUALLY RECURSIVE best (node bigint, distance int) AS (
            SELECT node, min(distance) FROM (
                SELECT a AS node, 0 AS distance FROM roots WHERE a IS NOT NULL
                UNION ALL
                SELECT b, distance + c FROM best JOIN edges ON a = node WHERE c IS NOT NULL
            ) candidates GROUP BY node)
        SELECT * FROM best";
    let expect = |model: &Model| least_costs(model, 0, |distance, c| Some(distance + c?));
    View::new("distances", query, expect).monotone().in_kernel()
}

/// The bound makes the loop end in PostgreSQL too.
fn hops() -> View {
    let query = "WITH RECURSIVE walk (node, hops) AS (
            SELECT a, 0 FROM roots WHERE a IS NOT NULL
            UNION SELECT b, hops + 1 FROM walk JOIN edges ON a = node WHERE hops < 3)
        SELECT node, min(hops) FROM walk GROUP BY node";
    let expect = |model: &Model| least_costs(model, 0, |hops, _| (hops < 3).then_some(hops + 1));
    View::new("hops", query, expect).monotone().in_kernel()
}

/// A path is as wide as its narrowest edge, and `least` passes over a NULL.
fn widths() -> View {
    let query = "WITH MUTUALLY RECURSIVE best (node bigint, width int) AS (
            SELECT node, max(width) FROM (
                SELECT a AS node, 9 AS width FROM roots WHERE a IS NOT NULL
                UNION ALL SELECT b, least(width, c) FROM best JOIN edges ON a = node
            ) candidates GROUP BY node)
        SELECT node, -width AS cost FROM best";
    let expect = |model: &Model| least_costs(model, -9, |cost, c| Some(cost.max(-c.unwrap_or(9))));
    View::new("widths", query, expect).in_kernel()
}

/// Dijkstra's algorithm. `step` gives the cost beyond an edge, if the edge may be taken.
fn least_costs(model: &Model, start: i64, step: fn(i64, Value) -> Value) -> Vec<Row> {
    let mut settled = BTreeMap::new();
    let mut queue: BinaryHeap<_> = roots(model).map(|root| Reverse((start, root))).collect();
    while let Some(Reverse((cost, node))) = queue.pop() {
        if settled.contains_key(&node) {
            continue;
        }
        settled.insert(node, cost);
        let leaving = model.table("e").iter().filter(|edge| edge[0] == Some(node));
        queue.extend(leaving.filter_map(|&[_, b, c]| Some(Reverse((step(cost, c)?, b?)))));
    }
    settled.into_iter().map(|(node, cost)| row([node, cost])).collect()
}

fn components(ty: &str) -> Vec<View> {
    let view = |name, function, pick: fn(&BTreeSet<i64>) -> Option<&i64>| {
        View::new(name, labels(function, ty, "links"), move |model| {
            let graph = graph(links(model));
            let mut labels = BTreeMap::new();
            for &node in graph.keys() {
                if !labels.contains_key(&node) {
                    let members = search(&graph, [node]);
                    labels.extend(members.iter().map(|&member| (member, *pick(&members).unwrap())));
                }
            }
            labels.into_iter().map(|(node, label)| row([node, label])).collect()
        })
        .monotone()
        .in_kernel()
    };
    vec![view("by_least", "min", BTreeSet::first), view("by_greatest", "max", BTreeSet::last)]
}

/// A game in which each move goes to a smaller node, and whoever cannot move loses.
fn winners() -> View {
    let query = "WITH MUTUALLY RECURSIVE wins (node bigint) AS (
            SELECT DISTINCT a FROM edges
            JOIN (SELECT b AS lost FROM edges EXCEPT SELECT node FROM wins) losses ON b = lost
            WHERE b < a)
        SELECT node FROM wins";
    View::new("winners", query, |model| {
        let mut wins = BTreeSet::new();
        for (node, moves) in graph(edges(model).filter(|(a, b)| b < a)) {
            if !moves.is_subset(&wins) {
                wins.insert(node);
            }
        }
        wins.into_iter().map(|node| row([node])).collect()
    })
}

/// The 3-core: what remains after repeatedly removing the nodes with fewer than three neighbours.
fn core() -> View {
    let query = "WITH MUTUALLY RECURSIVE
        alive (node bigint) AS (SELECT a FROM links EXCEPT SELECT node FROM removed),
        removed (node bigint) AS (
            SELECT a FROM links
            EXCEPT
            SELECT a FROM links JOIN alive ON b = node GROUP BY a HAVING count(DISTINCT b) >= 3)
        SELECT node FROM alive";
    View::new("core", query, |model| {
        let mut graph = graph(links(model));
        while let Some((&weak, _)) = graph.iter().find(|(_, neighbours)| neighbours.len() < 3) {
            graph.remove(&weak);
            graph.values_mut().for_each(|neighbours| neighbours.retain(|&node| node != weak));
        }
        graph.into_keys().map(|node| row([node])).collect()
    })
}

/// The edges that lie on a cycle, each with the least node of its strongly connected component.
/// The outer loop removes edges whose ends get different labels from an inner loop.
fn strong_components() -> View {
    let (forward, backward) = (labels("min", "bigint", "kept"), labels("min", "bigint", "flipped"));
    let query = format!(
        "WITH MUTUALLY RECURSIVE
        kept (a bigint, b bigint) AS (SELECT a, b FROM edges EXCEPT SELECT a, b FROM removed),
        flipped (a bigint, b bigint) AS (SELECT b, a FROM kept),
        forward (node bigint, label bigint) AS ({forward}),
        backward (node bigint, label bigint) AS ({backward}),
        inside (a bigint, b bigint, label bigint) AS (
            SELECT a, b, fa.label FROM kept, forward fa, forward fb, backward ba, backward bb
            WHERE fa.node = a AND fb.node = b AND fa.label = fb.label
              AND ba.node = a AND bb.node = b AND ba.label = bb.label),
        removed (a bigint, b bigint) AS (SELECT a, b FROM edges EXCEPT SELECT a, b FROM inside)
        SELECT * FROM inside"
    );
    View::new("strong_components", query, |model| {
        let graph = graph(edges(model));
        let reaches = |from, to| search(&graph, [from]).contains(&to);
        let least = |node| search(&graph, [node]).into_iter().find(|&other| reaches(other, node));
        let on_cycles: BTreeSet<_> = edges(model).filter(|&(a, b)| reaches(b, a)).collect();
        on_cycles.into_iter().map(|(a, b)| vec![Some(a), Some(b), least(a)]).collect()
    })
}

/// Labels each node with itself, and spreads the best labels along the edges.
fn labels(function: &str, ty: &str, edges: &str) -> String {
    format!(
        "WITH MUTUALLY RECURSIVE labels (node {ty}, label {ty}) AS (
            SELECT node, {function}(label) FROM (
                SELECT a AS node, a AS label FROM links
                UNION ALL SELECT b, label FROM labels JOIN {edges} ON a = node
            ) candidates GROUP BY node)
        SELECT * FROM labels"
    )
}

fn edges(model: &Model) -> impl Iterator<Item = (i64, i64)> {
    model.table("e").iter().filter_map(|&[a, b, _]| a.zip(b))
}

fn links(model: &Model) -> impl Iterator<Item = (i64, i64)> {
    edges(model).flat_map(|(a, b)| [(a, b), (b, a)])
}

fn roots(model: &Model) -> impl Iterator<Item = i64> {
    model.table("roots").iter().filter_map(|root| root[0])
}

fn graph(edges: impl Iterator<Item = (i64, i64)>) -> Graph {
    let mut graph = Graph::new();
    for (from, to) in edges {
        graph.entry(from).or_default().insert(to);
    }
    graph
}

/// The starting nodes, and all that can be reached from them.
fn search(graph: &Graph, start: impl IntoIterator<Item = i64>) -> BTreeSet<i64> {
    let (mut seen, mut pending) = (BTreeSet::new(), Vec::from_iter(start));
    while let Some(node) = pending.pop() {
        if seen.insert(node) {
            pending.extend(graph.get(&node).into_iter().flatten());
        }
    }
    seen
}

fn row<const N: usize>(values: [i64; N]) -> Row {
    values.map(Some).to_vec()
}
