//! How a view is kept up to date, as `EXPLAIN` tells it.

use super::Connection;

#[derive(Debug)]
pub(crate) struct Methods {
    /// Some of it runs on lattices.
    pub(crate) has_lattices: bool,
    pub(crate) is_coordination_free: bool,
    /// A loop runs in a fixed-point kernel.
    pub(crate) has_kernel: bool,
}

impl Methods {
    pub(crate) async fn of(connection: &Connection, view: &str) -> Self {
        let lines = connection.rows(&format!("EXPLAIN MATERIALIZED VIEW {view}")).await;
        let says = |words: &str| lines.iter().any(|line| line.contains(words));
        let is_on_lattices = |line: &String| {
            let is_marked = line.contains("[delta") || line.contains("[cumulative");
            is_marked && !line.contains(", as updates") && !line.contains(", tainted")
        };
        Self {
            has_lattices: lines.iter().any(is_on_lattices),
            is_coordination_free: says("coordination-free"),
            has_kernel: says("Fixpoint"),
        }
    }
}
