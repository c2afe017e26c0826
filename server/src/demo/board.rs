//! What the demo knows of the components, from the view's changes alone.

use std::collections::{BTreeMap, HashMap, VecDeque};

const LARGEST_SHOWN: usize = 5;
const EVENTS_SHOWN: usize = 4;
const BAR_WIDTH: i64 = 40;

/// A row of `components` that came or went.
pub(super) struct Label {
    pub(super) node: i64,
    pub(super) component: i64,
    pub(super) diff: i64,
}

#[derive(Default)]
pub(super) struct Board {
    sizes: HashMap<i64, i64>,
    /// The newest first.
    events: VecDeque<String>,
}

impl Board {
    /// Takes all the changes of one commit.
    pub(super) fn apply(&mut self, labels: &[Label]) {
        for label in labels {
            *self.sizes.entry(label.component).or_default() += label.diff;
        }
        self.sizes.retain(|_, size| *size != 0);
        if let Some(event) = largest_move(labels) {
            self.events.push_front(event);
            self.events.truncate(EVENTS_SHOWN);
        }
    }

    pub(super) fn summary(&self) -> String {
        let nodes = counted(self.sizes.values().sum(), "node");
        let components = counted(self.sizes.len() as i64, "component");
        let largest = self.sizes.values().max().unwrap_or(&0);
        format!("{nodes} in {components}, the largest of {largest}")
    }

    pub(super) fn latest(&self) -> Option<&str> {
        self.events.front().map(String::as_str)
    }

    pub(super) fn lines(&self) -> Vec<String> {
        let mut ranked: Vec<(i64, i64)> =
            self.sizes.iter().map(|(&component, &size)| (component, size)).collect();
        ranked.sort_unstable_by_key(|&(component, size)| (-size, component));
        let mut lines = vec![self.summary()];
        for (component, size) in ranked.iter().take(LARGEST_SHOWN) {
            let bar = "#".repeat((size * BAR_WIDTH / ranked[0].1) as usize);
            lines.push(format!("  component {component:>4} {size:>5} {bar}"));
        }
        lines.push("Latest merges and splits".to_owned());
        lines.extend(self.events.iter().map(|event| format!("  {event}")));
        lines
    }
}

/// Describes the largest group of nodes that went from one component to another.
fn largest_move(labels: &[Label]) -> Option<String> {
    let left: HashMap<i64, i64> =
        labels.iter().filter(|it| it.diff < 0).map(|it| (it.node, it.component)).collect();
    let mut moves = BTreeMap::new();
    for label in labels.iter().filter(|it| it.diff > 0) {
        if let Some(&from) = left.get(&label.node) {
            *moves.entry((from, label.component)).or_insert(0) += 1;
        }
    }
    let ((from, to), nodes) = moves.into_iter().max_by_key(|&(_, nodes)| nodes)?;
    Some(format!("{} moved from component {from} to {to}", counted(nodes, "node")))
}

fn counted(count: i64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_board_follows_a_merge() {
        let label = |(node, component, diff)| Label { node, component, diff };
        let mut board = Board::default();
        board.apply(&[(1, 1, 1), (2, 1, 1), (5, 5, 1), (6, 5, 1)].map(label));
        assert_eq!(board.latest(), None);
        board.apply(&[(5, 5, -1), (6, 5, -1), (5, 1, 1), (6, 1, 1), (9, 1, 1)].map(label));
        let lines = board.lines();
        assert_eq!(lines[0], "5 nodes in 1 component, the largest of 5");
        assert_eq!(lines[3], "  2 nodes moved from component 5 to 1");
    }
}
