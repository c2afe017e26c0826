//! Every morphism and monotone function in the library goes through the checker.

use tidewell_data::Datum;

use super::lattice_tests::{any_update, small};
use super::*;
use crate::lattices::{HyperLogLog, MapUnion, Max, Min, Or, RegisterUpdate, SetUnion};
use crate::operator::{
    Delta, Feedback, Fork, Join, Merge, Monotone, Morphism, Operator, Split, StateMerge, Table,
    Time, Versions, cardinality,
};

fn sets() -> Checker<'static, SetUnion<u8>> {
    Checker::new(small)
}

fn delta<T>(value: T) -> Delta<T> {
    Delta::at(Time(1), value)
}

/// What an operator sends for inputs at its ports, with the port of each output.
fn run<O: Operator>(
    mut operator: O,
    inputs: impl IntoIterator<Item = (usize, O::Input)>,
) -> Vec<(usize, O::Output)> {
    let mut sent = Vec::new();
    for (port, input) in inputs {
        operator.push(port, input, &mut |port, output| sent.push((port, output)));
    }
    sent
}

/// The set that each port of a stateless operator ends with.
fn by_port(
    operator: impl Operator<Input = Delta<u8>, Output = Delta<u8>>,
    elements: Vec<u8>,
) -> MapUnion<usize, SetUnion<u8>> {
    let sent = run(operator, elements.into_iter().map(|element| (0, delta(element))));
    MapUnion::from_deltas(sent.into_iter().map(|(port, delta)| (port, delta.value)))
}

#[test]
fn the_stateless_operators_are_morphisms() {
    let halve_odd = |n: u8| (n % 2 == 1).then_some(n / 2);
    sets().morphism_of_deltas(|all| by_port(Morphism::new(halve_odd), all)).unwrap();
    sets().morphism_of_deltas(|all| by_port(Merge::default(), all)).unwrap();
    sets().morphism_of_deltas(|all| by_port(Fork::default(), all)).unwrap();
    sets().morphism_of_deltas(|all| by_port(Split::new(|n| vec![n & 1, n & 6]), all)).unwrap();
    let around = |all: Vec<u8>| {
        let sent = run(Feedback::new(3), all.into_iter().map(|n| (0, (n.into(), delta(n)))));
        SetUnion::from_deltas(sent.into_iter().map(|(port, (_, delta))| (port, delta.value)))
    };
    sets().morphism_of_deltas(around).unwrap();
}

/// Pairs the numbers of equal parity. A joined row has one as its tens, and one as its units.
struct ByParity {
    scale: [u8; 2],
    rows: Vec<u8>,
}

impl Table for ByParity {
    type Rows = Vec<u8>;
    type Search = Vec<u8>;

    fn empty(&self) -> Self {
        Self { scale: self.scale, rows: Vec::new() }
    }

    fn insert(&mut self, rows: &Vec<u8>) {
        self.rows.extend(rows);
    }

    fn hashes(&self, rows: &Vec<u8>) -> Vec<u64> {
        rows.iter().map(|&row| u64::from(row % 2)).collect()
    }

    fn pick(rows: &Vec<u8>, positions: &[u32]) -> Vec<u8> {
        positions.iter().map(|&at| rows[at as usize]).collect()
    }

    fn search(rows: Vec<u8>) -> Vec<u8> {
        rows
    }

    fn pairs(&mut self, search: &mut Vec<u8>) -> Option<Vec<u8>> {
        let (other, [own_scale, other_scale]) = (search.pop()?, self.scale);
        let matches = self.rows.iter().filter(|&own| own % 2 == other % 2);
        Some(matches.map(|own| own * own_scale + other * other_scale).collect())
    }
}

#[test]
fn a_join_is_a_morphism_in_each_argument_but_not_in_both() {
    let join = |sides: [Vec<u8>; 2]| {
        let tables = [[10, 1], [1, 10]].map(|scale| ByParity { scale, rows: Vec::new() });
        let sent = run(Join::new(tables), sides.map(delta).into_iter().enumerate());
        SetUnion::from_deltas(sent.into_iter().flat_map(|(_, pairs)| pairs.value))
    };
    assert!(join([vec![1, 2], vec![3, 4]]).iter().eq(&[13, 24]));
    sets().morphism_of_deltas(|left| join([left, vec![1, 2, 3]])).unwrap();
    sets().morphism_of_deltas(|right| join([vec![1, 2, 3], right])).unwrap();
    let with_itself = sets().morphism_of_deltas(|both| join([both.clone(), both]));
    assert_eq!(with_itself.unwrap_err().law, Law::Morphism);
}

#[test]
fn only_a_map_that_keeps_order_is_a_morphism_of_minimums() {
    let distances = Checker::<Min<u8>>::new(small);
    let mapped = |step: fn(u8) -> u8| {
        distances.morphism_of_deltas(|all| Min::from_deltas(all.into_iter().map(step)))
    };
    mapped(|distance| distance + 3).unwrap();
    assert_eq!(mapped(|distance| 9 - distance).unwrap_err().law, Law::Morphism);
}

#[test]
fn cardinality_and_a_threshold_on_it_are_monotone_but_no_morphisms() {
    let cumulative = |set: &SetUnion<u8>| {
        let mut state = StateMerge::<(), Versions<SetUnion<u8>>>::default();
        for Delta { span, value } in set.deltas().map(delta) {
            state.merge(&(), span, value);
        }
        state.next_cumulative().map(|whole| whole.map(|(_, set)| set))
    };
    let size = |set: &_| Max::from_deltas(cumulative(set).map(|set| cardinality(set).value));
    let quorum = |set: &_| {
        let at_least_three = Monotone::new(|set: SetUnion<u8>| Some(set.len() >= 3));
        let sent = run(at_least_three, cumulative(set).map(|set| (0, set)));
        Or::from_deltas(sent.into_iter().map(|(_, reached)| reached.value))
    };
    sets().monotone(size).unwrap();
    sets().monotone(quorum).unwrap();
    assert_eq!(sets().morphism(size).unwrap_err().law, Law::Morphism);
    assert_eq!(sets().morphism(quorum).unwrap_err().law, Law::Morphism);
}

#[test]
fn emptiness_is_not_monotone() {
    assert_eq!(sets().monotone(|set| Or::new(set.is_empty())).unwrap_err().law, Law::Monotone);
}

#[test]
fn sketching_a_set_is_a_morphism() {
    let sketch = |words: Vec<i64>| {
        HyperLogLog::from_deltas(words.into_iter().map(Datum::Word).map(RegisterUpdate::of))
    };
    let words = Checker::<SetUnion<i64>>::new(|random| random.random_range(0..9000));
    words.sized(10, 3000).morphism_of_deltas(sketch).unwrap();
}

#[test]
fn an_estimate_never_falls() {
    let estimate = |sketch: &HyperLogLog| Max::new(sketch.estimate());
    Checker::new(any_update).sized(60, 4000).monotone(estimate).unwrap();
    let wide = |random: &mut StdRng| RegisterUpdate::of(Datum::Word(random.random()));
    Checker::new(wide).sized(2, 200_000).monotone(estimate).unwrap();
}

#[test]
fn an_estimate_is_close_at_every_size() {
    let of_word = |n: u64| RegisterUpdate::of(Datum::Word(n as i64));
    let of_text = |n: u64| RegisterUpdate::of(format!("visitor-{n}").as_str().into());
    for update in [of_word, of_text] {
        let mut sketch = HyperLogLog::default();
        for count in 1..=300_000 {
            sketch.merge(&update(count));
            let allowed = if count <= 2000 { 0 } else { count / 40 };
            assert!(sketch.estimate().abs_diff(count) <= allowed, "at {count}");
        }
        assert_eq!(sketch.heap_bytes(), 16 << 10);
    }
}
