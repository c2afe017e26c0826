//! Random changes, with each kernel checked against rounds from scratch after every commit.

use std::collections::BTreeMap;

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use super::*;

type Apply = fn(i64, i64) -> Option<i64>;

const PASS_ON: Apply = |value, _| Some(value);
const ADD: Apply = |value, weight| Some(value + weight);
const STEPS: [Apply; 4] = [
    PASS_ON,
    ADD,
    |value, cap| Some(value.max(cap)),
    |value, by| Some(value + by).filter(|&v| v < 9),
];

/// No edge leads away from it.
const DEAD_END: u32 = 3;

struct Trial {
    rng: StdRng,
    shape: Shape,
    deletes: Deletes,
    apply: Apply,
    nodes: u32,
    least_weight: i64,
    seeds: Vec<(Key, i64)>,
    edges: Vec<(u32, u32, i64)>,
    shown: BTreeMap<Key, i64>,
}

impl Trial {
    fn new(seed: u64, deletes: Deletes) -> Self {
        let mut rng = StdRng::seed_from_u64(seed);
        let shape = Shape { grouped: rng.random(), symmetric: rng.random(), ..Shape::default() };
        let (apply, nodes) = (STEPS[rng.random_range(0..STEPS.len())], rng.random_range(4..48));
        let (seeds, edges, shown) = Default::default();
        Self { rng, shape, deletes, apply, nodes, least_weight: 0, seeds, edges, shown }
    }

    /// `None` if it has no fixed point.
    fn by_rounds(&self) -> Option<BTreeMap<Key, i64>> {
        let back = self.edges.iter().filter(|_| self.shape.symmetric).map(|&(a, b, w)| (b, a, w));
        let edges: Vec<_> = self.edges.iter().copied().chain(back).collect();
        let mut values = BTreeMap::new();
        for _ in 0..self.nodes + 2 {
            let mut offers = self.seeds.clone();
            for &(from, node, weight) in edges.iter().filter(|edge| edge.0 != DEAD_END) {
                for group in 0..3 {
                    let held = values.get(&Key { group, node: from });
                    let value = held.and_then(|&held| (self.apply)(held, weight));
                    offers.extend(value.map(|value| (Key { group, node }, value)));
                }
            }
            offers.sort_unstable_by(|a, b| b.cmp(a));
            let next: BTreeMap<_, _> = offers.into_iter().collect();
            if next == values {
                return Some(values);
            }
            values = next;
        }
        None
    }

    fn change<W>(&mut self, solver: &mut impl Solver<i64, W>, weigh: fn(i64) -> W) {
        let (rng, nodes) = (&mut self.rng, self.nodes);
        let deletes = self.deletes == Deletes::Repair;
        let copies = if rng.random_ratio(1, 10) { 2 } else { 1 };
        match rng.random_range(0..10) {
            0 if deletes && !self.seeds.is_empty() => {
                let (key, value) = self.seeds.swap_remove(rng.random_range(0..self.seeds.len()));
                solver.seed(key, value, -1);
            }
            1 if self.seeds.len() < 8 => {
                let group = if self.shape.grouped { rng.random_range(0..3) } else { 0 };
                let seed = (
                    Key { group, node: rng.random_range(0..nodes.min(9)) },
                    rng.random_range(0..6),
                );
                solver.seed(seed.0, seed.1, copies);
                self.seeds.extend((0..copies).map(|_| seed));
            }
            2..6 if deletes && self.edges.len() > nodes as usize => {
                let (a, b, weight) = self.edges.swap_remove(rng.random_range(0..self.edges.len()));
                solver.edge(a, b, weigh(weight), -1);
            }
            _ => {
                let [a, b] = [(); 2].map(|()| rng.random_range(0..nodes));
                let weight = rng.random_range(self.least_weight..6);
                solver.edge(a, b, weigh(weight), copies);
                self.edges.extend((0..copies).map(|_| (a, b, weight)));
            }
        }
    }

    /// Returns how many commits had no fixed point.
    fn run<W>(
        mut self,
        mut solver: impl Solver<i64, W>,
        weigh: fn(i64) -> W,
        mut step: impl Step<i64, W>,
    ) -> usize {
        solver.dead_end(DEAD_END);
        let mut endless = 0;
        for _ in 0..40 {
            for _ in 0..[1, 1, 4, self.nodes][self.rng.random_range(0..4)] {
                self.change(&mut solver, weigh);
            }
            let progress = std::iter::repeat_with(|| solver.solve(&mut step, 7).unwrap())
                .find(|progress| *progress != Progress::Working);
            while let Some(Change { key, old, new }) = solver.next_change() {
                assert_ne!(old, new);
                assert_eq!(self.shown.remove(&key), old);
                self.shown.extend(new.map(|new| (key, new)));
            }
            let found = (progress == Some(Progress::Settled)).then(|| self.shown.clone());
            assert_eq!(found, self.by_rounds());
            endless += usize::from(found.is_none());
        }
        endless
    }

    fn run_worklist(self) -> usize {
        let (solver, apply) = (Worklist::new(self.shape, self.deletes), self.apply);
        self.run(solver, |weight| weight, |_, &value: &i64, &weight: &i64| Ok(apply(value, weight)))
    }
}

fn seeds() -> impl Iterator<Item = u64> {
    let first = std::env::var("TIDEWELL_TEST_SEED").map_or(1, |seed| seed.parse().unwrap());
    (first..first + 24).inspect(|seed| println!("TIDEWELL_TEST_SEED={seed}"))
}

#[test]
fn the_worklist_agrees_with_rounds() {
    seeds().for_each(|seed| assert_eq!(Trial::new(seed, Deletes::Never).run_worklist(), 0));
}

#[test]
fn repair_agrees_with_rounds() {
    seeds().for_each(|seed| assert_eq!(Trial::new(seed, Deletes::Repair).run_worklist(), 0));
}

#[test]
fn negative_cycles_come_and_go() {
    let trial = |seed| {
        let (trial, shape) = (Trial::new(seed, Deletes::Repair), Shape::default());
        Trial { apply: ADD, least_weight: -3, nodes: 12, shape, ..trial }.run_worklist()
    };
    let endless: Vec<usize> = seeds().map(trial).collect();
    assert!(endless.iter().any(|commits| (1..30).contains(commits)));
}

#[test]
fn union_find_agrees_with_rounds() {
    for seed in seeds() {
        let shape = Shape { symmetric: true, ..Shape::default() };
        let trial = Trial { apply: PASS_ON, shape, ..Trial::new(seed, Deletes::Never) };
        trial.run(Components::default(), drop, |_, &value: &i64, (): &()| Ok(Some(value)));
    }
}

#[test]
fn a_cycle_that_stops_improving_is_not_endless() {
    let mut solver = Worklist::new(Shape::default(), Deletes::Repair);
    solver.seed(0.into(), 500, 1);
    solver.edge(0, 0, (), 1);
    let mut count_down = |_, &value: &i64, (): &()| Ok(Some((value - 1).max(0)));
    assert!(solver.solve(&mut count_down, usize::MAX).is_err());
}

/// Counts steps, so no clock is involved.
#[test]
fn no_delete_costs_much_more_than_loading() {
    const NODES: u32 = 2000;
    let ring: Vec<_> = (0..NODES).map(|node| (node, (node + 1) % NODES)).collect();
    let wheel = ring.iter().copied().chain((1..NODES).map(|node| (0, node))).collect();
    for edges in [ring, wheel] {
        let mut solver =
            Worklist::new(Shape { symmetric: true, ..Shape::default() }, Deletes::Repair);
        let settle = |solver: &mut Worklist<u32, ()>| {
            let mut steps = 0;
            let mut step = |_, &label: &u32, (): &()| {
                steps += 1;
                Ok(Some(label))
            };
            assert_eq!(solver.solve(&mut step, usize::MAX), Ok(Progress::Settled));
            while solver.next_change().is_some() {}
            steps
        };
        (0..NODES).for_each(|node| solver.seed(node.into(), node, 1));
        edges.iter().for_each(|&(a, b)| solver.edge(a, b, (), 1));
        let load = settle(&mut solver);
        solver.edge(0, 1, (), -1);
        assert!(settle(&mut solver) <= 2 * load);
        solver.seed(0.into(), 0, -1);
        assert!(settle(&mut solver) <= 2 * load);
    }
}

#[test]
fn tidying_forgets_what_is_gone_and_keeps_the_rest() {
    for grouped in [false, true] {
        let mut solver = Worklist::new(Shape { grouped, ..Shape::default() }, Deletes::Repair);
        let settle = |solver: &mut Worklist<i64, i64>| {
            solver.solve(&mut |_, value: &i64, by: &i64| Ok(Some(value + by)), usize::MAX).unwrap();
            std::iter::from_fn(|| solver.next_change()).collect::<Vec<_>>()
        };
        let group = 7 * u32::from(grouped);
        solver.seed(Key { group, node: 5000 }, 0, 1);
        solver.seed(Key { group, node: 5000 }, 3, 1);
        (0..5000).for_each(|node| solver.edge(node + 1, node, 1, 2));
        let before = (settle(&mut solver).len(), solver.bytes());
        (0..4999).for_each(|node| solver.edge(node + 1, node, 1, -2));
        assert_eq!(settle(&mut solver).len(), before.0 - 2);
        let kept = solver.tidy().unwrap();
        assert_eq!((kept.groups, kept.nodes), (vec![group], vec![4999, 5000]));
        assert!(solver.bytes() < before.1 / 4);
        solver.edge(1, 0, 1, -1);
        solver.seed(1.into(), 0, -1);
        let mut values: Vec<_> =
            settle(&mut solver).iter().map(|it| (it.key.node, it.new)).collect();
        values.sort_unstable();
        assert_eq!(values, [(0, Some(4)), (1, Some(3))]);
    }
}

#[test]
fn a_sliding_window_is_tidied_only_once_half_of_it_is_dead() {
    const WINDOW: u32 = 4000;
    for renews_nodes in [false, true] {
        let mut solver = Worklist::<i64, i64>::new(Shape::default(), Deletes::Repair);
        let ends = |edge: u32| if renews_nodes { 2 * edge } else { 2 * (edge % WINDOW) };
        let tidied = (0..5 * WINDOW).find(|&edge| {
            solver.edge(ends(edge), ends(edge) + 1, 1, 1);
            if let Some(old) = edge.checked_sub(WINDOW) {
                solver.edge(ends(old), ends(old) + 1, 1, -1);
            }
            solver.solve(&mut |_, value: &i64, _: &i64| Ok(Some(*value)), usize::MAX).unwrap();
            solver.tidy().is_some()
        });
        assert_eq!(tidied.is_some(), renews_nodes);
        assert!(tidied.is_none_or(|edge| edge > 2 * WINDOW));
    }
}
