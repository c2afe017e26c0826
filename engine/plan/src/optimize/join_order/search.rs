//! Finds a cheap tree of joins: the cheapest of all for a few inputs, and greedily for more.

use foldhash::HashMap;
use tidewell_data::interrupt;

use super::graph::Graph;
use crate::Mode;

/// The search takes time in three to the power of the inputs.
const MOST_SEARCHED: usize = 9;

/// What a row costs in each part of a join, where passing through costs 1.
const SCAN: f64 = 0.2;
const SEEK: f64 = 3.0;
const STORE: f64 = 3.0;

pub(super) enum Tree {
    Input(usize),
    Join(Box<[Tree; 2]>),
}

/// Inputs, as bits.
type Set = usize;

/// The best way found to join a set.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
struct Choice {
    /// It comes first, since estimates may be wrong, and a view outlives them. A product that no
    /// predicate follows at once counts twice.
    products: usize,
    cost: f64,
    left: Set,
}

struct Search<'a> {
    graph: &'a Graph<'a>,
    classes: Vec<Set>,
    tests: Vec<Set>,
    rows: Vec<f64>,
    /// Whether an input has an arrangement for the keys of these classes.
    arranged: HashMap<(usize, Vec<bool>), bool>,
}

pub(super) fn best(graph: &Graph<'_>) -> Option<Tree> {
    if (3..=MOST_SEARCHED).contains(&graph.inputs.len()) {
        return Some(Search::new(graph).run());
    }
    let first = (0..graph.inputs.len())
        .min_by(|&a, &b| graph.inputs[a].rows.total_cmp(&graph.inputs[b].rows));
    let inputs = greedy(graph, first?).into_iter().map(Tree::Input);
    inputs.reduce(|left, right| Tree::Join(Box::new([left, right])))
}

/// Keeps the result small, and makes a cross product only when no key connects.
pub(super) fn greedy(graph: &Graph<'_>, first: usize) -> Vec<usize> {
    let (mut sequence, mut joined) = (vec![first], vec![false; graph.inputs.len()]);
    joined[first] = true;
    loop {
        interrupt::poll();
        let is_joined = |at: usize| joined[at];
        let candidates = (0..joined.len()).filter(|&at| !joined[at]);
        let costs = candidates
            .map(|at| (!graph.connects(at, &is_joined), graph.fan_out(at, &is_joined), at));
        let Some((.., next)) = costs.min_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1))) else {
            return sequence;
        };
        joined[next] = true;
        sequence.push(next);
    }
}

impl<'a> Search<'a> {
    fn new(graph: &'a Graph<'a>) -> Self {
        let set_of =
            |inputs: &mut dyn Iterator<Item = usize>| inputs.fold(0, |set, at| set | 1 << at);
        let classes = graph.classes.iter().map(|class| set_of(&mut class.inputs())).collect();
        let tests =
            graph.tests.iter().map(|test| set_of(&mut test.inputs.iter().copied())).collect();
        let mut rows = vec![1.0];
        for set in 1..1_usize << graph.inputs.len() {
            let last = set.ilog2() as usize;
            let rest = set ^ 1 << last;
            rows.push(rows[rest] * graph.fan_out(last, &among(rest)));
        }
        Self { graph, classes, tests, rows, arranged: HashMap::default() }
    }

    fn run(mut self) -> Tree {
        let mut best = vec![Choice { products: 0, cost: 0.0, left: 0 }; self.rows.len()];
        for set in (1..best.len()).filter(|set| !set.is_power_of_two()) {
            interrupt::poll();
            best[set].products = usize::MAX;
            // The last input is always on the right, so each split is seen once.
            let rest = set ^ 1 << set.ilog2();
            for left in
                std::iter::successors(Some(rest), |it| Some((it - 1) & rest).filter(|&it| it > 0))
            {
                let sides = [left, set ^ left];
                let products = best[left].products + best[sides[1]].products + self.products(sides);
                let below = best[left].cost + best[sides[1]].cost + self.rows[set];
                if (products, below) <= (best[set].products, best[set].cost) {
                    let choice = Choice { products, cost: below + self.cost(sides), left };
                    best[set] = if choice < best[set] { choice } else { best[set] };
                }
            }
        }
        self.tree(&best, best.len() - 1)
    }

    /// The smaller side is on the left.
    fn tree(&self, best: &[Choice], set: Set) -> Tree {
        if set.is_power_of_two() {
            return Tree::Input(set.ilog2() as usize);
        }
        let mut sides = [best[set].left, set ^ best[set].left];
        sides.sort_by(|&a, &b| self.rows[a].total_cmp(&self.rows[b]));
        Tree::Join(Box::new(sides.map(|side| self.tree(best, side))))
    }

    fn products(&self, [left, right]: [Set; 2]) -> usize {
        let spans = |set: Set| set & left != 0 && set & right != 0;
        if self.classes.iter().any(|&class| spans(class)) {
            return 0;
        }
        let tests = self.graph.tests.iter().zip(&self.tests);
        let ready = tests.filter(|&(_, &set)| spans(set) && set & !(left | right) == 0);
        let sides = [left, right].map(among);
        let count = |(test, _): (&super::graph::Test, _)| {
            test.key_order([&sides[0], &sides[1]]).map_or(1, |_| 0)
        };
        ready.map(count).min().unwrap_or(2)
    }

    fn cost(&mut self, sides: [Set; 2]) -> f64 {
        let estimator = self.graph.estimator;
        let arranged = [0, 1].map(|at| self.is_arranged(sides[at], sides[1 - at]));
        let rows = sides.map(|side| self.rows[side]);
        let read = |at: usize| match sides[at].is_power_of_two() {
            true => rows[at] + SCAN * self.graph.inputs[sides[at].ilog2() as usize].unfiltered,
            false => rows[at],
        };
        let is_view = estimator.mode == Mode::Maintained;
        let seeking = |sought: usize| {
            let seeker = 1 - sought;
            let kept = if is_view && !arranged[seeker] { STORE * rows[seeker] } else { 0.0 };
            // A view still reads every change to the side that it seeks.
            let changes = if is_view { SCAN * rows[sought] } else { 0.0 };
            (arranged[sought]
                && estimator.prefers_seeks(rows[sought], rows[seeker], arranged[seeker]))
            .then(|| read(seeker) + SEEK * rows[seeker] + kept + changes)
        };
        let stored = if is_view { rows[0] + rows[1] } else { rows[0].min(rows[1]) };
        (0..2)
            .filter_map(seeking)
            .reduce(f64::min)
            .unwrap_or_else(|| read(0) + read(1) + STORE * stored)
    }

    fn is_arranged(&mut self, side: Set, other: Set) -> bool {
        if !side.is_power_of_two() {
            return false;
        }
        let (graph, input) = (self.graph, side.ilog2() as usize);
        let linking = self.classes.iter().map(|&class| class & side != 0 && class & other != 0);
        let entry = self.arranged.entry((input, linking.collect()));
        *entry.or_insert_with(|| graph.is_arranged(input, &among(other)))
    }
}

impl Tree {
    pub(super) fn inputs(&self) -> Vec<usize> {
        match self {
            Self::Input(input) => vec![*input],
            Self::Join(sides) => sides.iter().flat_map(Self::inputs).collect(),
        }
    }
}

fn among(set: Set) -> impl Fn(usize) -> bool {
    move |at| set >> at & 1 == 1
}
