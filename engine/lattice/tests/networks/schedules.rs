//! A coordination-free network gives one answer under every schedule: that of a direct evaluation.

use std::collections::{BTreeMap, BTreeSet};

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use tidewell_lattice::network::{Delivery, Fault, Scheduler};
use tidewell_lattice::operator::{Delta, Operator, Outlet, Time};

use crate::blocks::{self, Bag, DOMAIN, Network, Row, Rows, TIMES, bag_at, map, random_input, sum};

/// A network with one output, its inputs, and what it should give at each time.
struct Case {
    network: Network,
    inputs: Vec<Vec<Delta<Rows>>>,
    expected: Vec<Bag>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Edge {
    Bag,
    Max,
}

#[test]
fn random_networks_end_the_same_under_every_schedule() {
    let seed = crate::seed();
    let (mut random, mut scheduler) = (StdRng::seed_from_u64(seed), Scheduler::new(seed));
    let (mut spans_ended, mut with_rows) = (0, 0);
    for number in 0..90 {
        let edge = if number % 2 == 0 { Edge::Bag } else { Edge::Max };
        let Case { network, inputs, expected } = Case::random(edge, 1 + number % 3, &mut random);
        let sealed = if edge == Edge::Bag { blocks::sealed_bag() } else { blocks::sealed_max() };
        let both = network.then(&Network::copy()).then(&sealed.beside(&Network::identity(1)));
        assert!(both.is_coordination_free());
        with_rows += usize::from(expected.iter().any(|bag| !bag.is_empty()));
        for _ in 0..4 {
            let [sealed, deltas] = scheduler.run(&both, &inputs).unwrap().try_into().unwrap();
            let values: Vec<_> = TIMES.map(|time| bag_at(&sealed, Time(time))).collect();
            assert_eq!(values, expected, "the sealed values of network {number}");
            let merged = edge.merge(bag_at(&deltas, Time(TIMES.end)));
            assert_eq!(Some(&merged), expected.last(), "the lasting deltas of network {number}");
            assert!(deltas.iter().flat_map(|delta| &delta.value).all(|(_, copies)| *copies > 0));
            spans_ended += deltas.iter().filter(|delta| !delta.span.lasts()).count();
        }
    }
    assert!(spans_ended > 100 && with_rows > 70, "the cases are too easy");
}

#[test]
fn a_point_of_order_makes_schedules_differ() {
    let mut scheduler = Scheduler::new(crate::seed());
    let network = Network::of(2, 1, Except::default).then(&blocks::sealed_bag());
    assert!(!network.is_coordination_free());
    let inputs = vec![vec![Delta::at(Time(1), vec![((1, 1), 1)])]; 2];
    let ends = (0..64).map(|_| bag_at(&scheduler.run(&network, &inputs).unwrap()[0], Time(1)));
    assert_eq!(ends.collect::<BTreeSet<_>>().len(), 2);
}

#[test]
fn a_bag_must_be_delivered_exactly_once() {
    let mut scheduler = Scheduler::new(crate::seed());
    let repeating = map(Some).sending(Delivery::AtLeastOnce);
    let inputs = [vec![Delta::at(Time(1), vec![((1, 1), 1)]); 8]];
    let mut ends = |merge: Network| {
        let network = repeating.then(&merge).then(&blocks::sealed_max());
        let ends = (0..32).map(|_| bag_at(&scheduler.run(&network, &inputs).unwrap()[0], Time(1)));
        ends.collect::<BTreeSet<_>>().len()
    };
    assert!(ends(blocks::count()) > 1);
    assert_eq!(ends(blocks::count_distinct()), 1);
}

#[test]
fn an_endless_loop_is_caught() {
    let climb = Network::identity(1).beside(&map(|(key, value)| Some((key, value + 1))));
    let body = climb.then(&Network::merge()).then(&blocks::max()).then(&Network::copy());
    let inputs = [vec![Delta::at(Time(1), vec![((1, 1), 1)])]];
    assert_eq!(Scheduler::new(crate::seed()).run(&body.feedback(1), &inputs), Err(Fault::Endless));
}

impl Edge {
    /// The value that rows on such an edge stand for.
    fn merge(self, rows: Bag) -> Bag {
        match self {
            Self::Bag => rows,
            Self::Max => by_key(&rows, |values| values.last().map_or(0, |(value, _)| *value)),
        }
    }
}

impl Case {
    fn random(edge: Edge, depth: usize, random: &mut StdRng) -> Self {
        if depth == 0 {
            let input = random_input(random);
            let expected = TIMES.map(|time| edge.merge(bag_at(&input, Time(time)))).collect();
            let delivery =
                if edge == Edge::Bag { Delivery::ExactlyOnce } else { Delivery::AtLeastOnce };
            return Self { network: map(Some).sending(delivery), inputs: vec![input], expected };
        }
        let (choice, bound) = (random.random_range(0..6), random.random_range(1..DOMAIN));
        let has_workers = random.random();
        let keyed = |one: Network| if has_workers { blocks::exchanged(&one) } else { one };
        let join = match edge {
            Edge::Bag => keyed(blocks::join()),
            Edge::Max => keyed(blocks::join().sending(Delivery::AtLeastOnce)),
        };
        let mut below = |edge| Self::random(edge, depth - 1, random);
        let case = match (choice, edge) {
            (0, _) => below(edge).with(below(edge), &Network::merge(), |a, b| sum([a, b].concat())),
            (1, _) => below(edge).with(below(Edge::Bag), &join, |a, b| blocks::pairs(&a, &b)),
            (2, _) => {
                // Rows of one key meet on one worker, which a distinct needs too.
                let merge =
                    keyed(if edge == Edge::Bag { blocks::distinct() } else { blocks::max() });
                let closure = blocks::closure(&merge, &join);
                below(edge).with(below(Edge::Bag), &closure, |seeds, edges| {
                    let mut all = distinct(&sum(seeds));
                    loop {
                        let step = blocks::pairs(&Rows::from_iter(all.clone()), &edges);
                        let next = distinct(&sum(all.clone().into_iter().chain(step)));
                        if std::mem::replace(&mut all, next) == all {
                            return all;
                        }
                    }
                })
            }
            (3, Edge::Bag) => {
                below(edge).mapped(move |(a, b)| (a != bound).then_some((b, (a + b) % DOMAIN)))
            }
            (4, Edge::Bag) => below(edge).then(&keyed(blocks::distinct()), distinct),
            (_, Edge::Bag) => below(Edge::Max)
                .mapped(move |(key, value)| (value >= bound).then_some((key, key % 2)))
                .then(&keyed(blocks::distinct()), distinct),
            (3, Edge::Max) => below(edge)
                .mapped(move |(key, value)| (value >= bound).then_some((key / 2, value + key)))
                .then(&keyed(blocks::max()), Bag::clone),
            (4, Edge::Max) => below(Edge::Bag).then(&keyed(blocks::count()), |rows| {
                by_key(rows, |values| values.iter().map(|(_, copies)| *copies as u64).sum())
            }),
            (_, Edge::Max) => below(Edge::Bag).then(&keyed(blocks::count_distinct()), |rows| {
                by_key(rows, |values| values.len() as u64)
            }),
        };
        Self { expected: case.expected.into_iter().map(|bag| edge.merge(bag)).collect(), ..case }
    }

    fn then(self, next: &Network, model: impl Fn(&Bag) -> Bag) -> Self {
        let expected = self.expected.iter().map(model).collect();
        Self { network: self.network.then(next), expected, ..self }
    }

    fn mapped(self, function: impl Fn(Row) -> Option<Row> + Copy + 'static) -> Self {
        self.then(&map(function), |bag| {
            sum(bag.iter().filter_map(|(row, copies)| Some((function(*row)?, *copies))))
        })
    }

    fn with(self, other: Self, next: &Network, model: impl Fn(Rows, Rows) -> Bag) -> Self {
        let both = self.expected.into_iter().zip(other.expected);
        Self {
            network: self.network.beside(&other.network).then(next),
            inputs: [self.inputs, other.inputs].concat(),
            expected: both.map(|(a, b)| model(Rows::from_iter(a), Rows::from_iter(b))).collect(),
        }
    }
}

fn distinct(rows: &Bag) -> Bag {
    rows.keys().map(|&row| (row, 1)).collect()
}

/// `aggregate` is given a key's values in order, with their copies.
fn by_key(rows: &Bag, aggregate: impl Fn(&[(u64, i64)]) -> u64) -> Bag {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    rows.iter().for_each(|(row, copies)| groups.entry(row.0).or_default().push((row.1, *copies)));
    groups.into_iter().map(|(key, values)| ((key, aggregate(&values)), 1)).collect()
}

/// Negation that does not wait: it passes the left's rows that the right has not brought so far.
#[derive(Default)]
struct Except(BTreeSet<Row>);

impl Operator for Except {
    type Input = Delta<Rows>;
    type Output = Delta<Rows>;

    const COMMUTATIVE: bool = false;

    fn push(&mut self, port: usize, mut delta: Delta<Rows>, send: Outlet<'_, Delta<Rows>>) {
        if port == 1 {
            return self.0.extend(delta.value.iter().map(|(row, _)| *row));
        }
        delta.value.retain(|(row, _)| !self.0.contains(row));
        send(0, delta);
    }
}
