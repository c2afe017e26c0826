//! Every lattice in the library goes through the checker, and some that are none are caught.

use std::collections::BTreeSet;

use tidewell_data::{Array, Column, Datum, Type, key};

use super::*;
use crate::lattices::*;

pub(super) fn small(random: &mut StdRng) -> u8 {
    random.random_range(0..6)
}

pub(super) fn any_update(random: &mut StdRng) -> RegisterUpdate {
    RegisterUpdate::of(Datum::Word(random.random_range(0..20_000)))
}

fn check<L: Lattice>(delta: impl Fn(&mut StdRng) -> L::Delta) {
    Checker::<L>::new(delta).lattice().unwrap();
}

fn subset(random: &mut StdRng) -> BTreeSet<u8> {
    (0..5).filter(|_| random.random_bool(0.7)).collect()
}

#[test]
fn the_plain_lattices_keep_the_laws() {
    check::<Max<u8>>(small);
    check::<Min<u8>>(small);
    check::<Or>(|random| random.random_range(-8..8));
    check::<And>(|random| random.random_range(-8..8));
    check::<Or<bool>>(Rng::random);
    check::<And<bool>>(Rng::random);
    check::<SetUnion<u8>>(small);
    check::<SetIntersection<u8>>(subset);
    check::<Partition>(|random| (random.random_range(0..9), random.random_range(0..9)));
}

#[test]
fn the_composed_lattices_keep_the_laws() {
    let maybe = |random: &mut StdRng| random.random_bool(0.8).then(|| small(random));
    check::<MapUnion<u8, Max<u8>>>(|random| (small(random), small(random)));
    // A partition's delta may be bottom, which must leave no key behind.
    check::<MapUnion<bool, Partition>>(|random| {
        (random.random(), (small(random).into(), small(random).into()))
    });
    check::<MapIntersection<u8, Min<u8>>>(|random| {
        subset(random).into_iter().map(|key| (key, Min::from_deltas(maybe(random)))).collect()
    });
    check::<Pair<Or<bool>, SetIntersection<u8>>>(|random| {
        if random.random() { Side::First(random.random()) } else { Side::Second(subset(random)) }
    });
    check::<DominatingPair<u8, SetUnion<u8>>>(|random| (small(random) / 2, maybe(random)));
    check::<WithTop<SetUnion<u8>>>(|random| maybe(random).map_or(WithTop::Top, WithTop::Below));
}

#[test]
fn a_sketch_keeps_the_laws_while_sparse_and_while_dense() {
    check::<HyperLogLog>(|random| RegisterUpdate::of(Datum::Word(small(random).into())));
    Checker::<HyperLogLog>::new(any_update).sized(12, 3000).lattice().unwrap();
}

#[test]
fn a_cell_of_every_kind_keeps_the_laws() {
    use CellKind::{BitAnd, BitOr, Max, MaxBy, Min, MinBy, SetIntersect, SetUnion, Sketch};
    let words = (-3..4).map(Datum::Word).collect();
    let floats = [0.0, -0.0, 1.5, f64::NAN, -f64::NAN].map(Datum::from).into_iter().collect();
    let padded = ["", "a", "a ", "a  ", "b"].map(Datum::from).into_iter().collect();
    let types: [(_, Column); 3] =
        [(Type::Int8, words), (Type::Float8, floats), (Type::Bpchar, padded)];
    for (ty, mut values) in types {
        values.push_null();
        let keys = key::canonical(&values, &ty);
        let any = |random: &mut StdRng| random.random_range(0..values.len());
        for kind in [Min, Max, MinBy, MaxBy, BitOr, BitAnd, Sketch] {
            check::<Cell>(|random| {
                let mut rows = std::iter::repeat_with(|| (any(random), any(random)));
                let delta = |(value, rank)| {
                    kind.delta(Spelled::new(keys.get(value), values.get(value)), keys.get(rank))
                };
                rows.find_map(delta).unwrap()
            });
        }
        for kind in [SetUnion(ty.clone()), SetIntersect(ty.clone())] {
            check::<Cell>(|random| {
                let elements = (0..2 * small(random)).map(|_| values.get(any(random)));
                let mut array = Vec::new();
                Array::list(elements.collect()).encode(&mut array);
                kind.delta(Spelled::plain(Datum::Bytes(&array)), Datum::Null).unwrap()
            });
        }
    }
}

#[test]
fn a_cell_takes_three_words() {
    assert_eq!(size_of::<Cell>(), 3 * size_of::<u64>());
}

#[test]
fn a_sum_is_no_lattice() {
    #[derive(Clone, Debug, Default, PartialEq)]
    struct Sum(u32);

    impl Lattice for Sum {
        type Delta = u32;

        fn merge(&mut self, delta: &u32) -> bool {
            self.0 += delta;
            !self.covers(delta)
        }

        fn covers(&self, delta: &u32) -> bool {
            *delta == 0
        }

        fn deltas(&self) -> impl Iterator<Item = u32> {
            std::iter::once(self.0)
        }
    }

    let outcome = Checker::<Sum>::new(|random| small(random).into()).lattice();
    assert_eq!(outcome.unwrap_err().law, Law::Idempotent);
}

#[test]
fn a_dominating_pair_over_partly_ordered_versions_is_no_lattice() {
    /// Versions are sets of bits. If neither includes the other, both sides are merged.
    #[derive(Clone, Copy, Debug, Default, PartialEq)]
    struct Versioned {
        version: u8,
        value: u8,
    }

    impl Lattice for Versioned {
        type Delta = Self;

        fn merge(&mut self, other: &Self) -> bool {
            let (old, version) = (*self, self.version | other.version);
            let value = match (version == old.version, version == other.version) {
                (true, false) => old.value,
                (false, true) => other.value,
                _ => old.value.max(other.value),
            };
            *self = Self { version, value };
            *self != old
        }

        fn covers(&self, other: &Self) -> bool {
            !{ *self }.merge(other)
        }

        fn deltas(&self) -> impl Iterator<Item = Self> {
            std::iter::once(*self)
        }
    }

    let over = |versions: [u8; 3]| {
        let version = move |random: &mut StdRng| versions[random.random_range(0..3)];
        let delta =
            move |random: &mut _| Versioned { version: version(random), value: small(random) };
        Checker::<Versioned>::new(delta).sized(400, 1).lattice().map_err(|broken| broken.law)
    };
    assert_eq!(over([0b001, 0b011, 0b111]), Ok(()));
    assert_eq!(over([0b01, 0b10, 0b11]), Err(Law::Associative));
}
