//! Small networks over rows of two numbers. An edge is a bag, or a maximum for each first number.

use std::collections::BTreeMap;
use std::marker::PhantomData;

use rand::Rng;
use rand::rngs::StdRng;
use tidewell_lattice::lattices::{Max, SetUnion};
use tidewell_lattice::network::{self, Delivery};
use tidewell_lattice::operator::{
    Counts, Delta, Demand, Join, Merged, Morphism, Operator, Outlet, Seal, Split, State,
    StateMerge, Table, Time, Versions, cardinality,
};

pub(crate) type Row = (u64, u64);
pub(crate) type Rows = Vec<(Row, i64)>;
pub(crate) type Network = network::Network<Rows>;
pub(crate) type Bag = BTreeMap<Row, i64>;

/// Keys and values of inputs are below this.
pub(crate) const DOMAIN: u64 = 4;
pub(crate) const TIMES: std::ops::Range<u64> = 1..6;

pub(crate) fn random_input(random: &mut StdRng) -> Vec<Delta<Rows>> {
    let delta = |_| {
        let time = Time(random.random_range(TIMES));
        let row = |_| {
            let [key, value] = [(); 2].map(|()| random.random_range(0..DOMAIN));
            ((key, value), 1 + i64::from(random.random_ratio(1, 5)))
        };
        Delta::at(time, (0..2).map(row).collect())
    };
    (0..4).map(delta).collect()
}

pub(crate) fn sum(rows: impl IntoIterator<Item = (Row, i64)>) -> Bag {
    let mut bag = Bag::new();
    rows.into_iter().for_each(|(row, copies)| *bag.entry(row).or_default() += copies);
    bag.retain(|_, copies| *copies != 0);
    bag
}

/// The bag that the deltas make at `time`.
pub(crate) fn bag_at(deltas: &[Delta<Rows>], time: Time) -> Bag {
    let counted = deltas.iter().filter(|it| (it.span.from..it.span.until).contains(&time));
    sum(counted.flat_map(|delta| delta.value.clone()))
}

pub(crate) fn map(function: impl Fn(Row) -> Option<Row> + Copy + 'static) -> Network {
    Network::of(1, 1, move || {
        Morphism::new(move |rows: Rows| {
            let mapped =
                rows.into_iter().filter_map(|(row, copies)| Some((function(row)?, copies)));
            Some(mapped.collect::<Rows>()).filter(|rows| !rows.is_empty())
        })
    })
}

/// Cuts by the first number.
pub(crate) fn split() -> Network {
    Network::of(1, 2, || {
        Split::new(|rows: Rows| {
            let (even, odd) = rows.into_iter().partition(|((key, _), _)| key % 2 == 0);
            vec![even, odd]
        })
    })
}

/// Runs a keyed operator of one input or two on two workers.
pub(crate) fn exchanged(keyed: &Network) -> Network {
    let deal = if keyed.inputs() == 1 { split() } else { split().beside(&split()).then(&cross()) };
    deal.then(&keyed.beside(keyed)).then(&Network::merge())
}

/// Swaps the middle two of four wires.
pub(crate) fn cross() -> Network {
    let wire = Network::identity(1);
    wire.beside(&Network::transposition(1, 1)).beside(&wire)
}

pub(crate) fn distinct() -> Network {
    let key = |merged| if let Merged::Key(row) = merged { Some(row.map(one)) } else { None };
    state_merge::<_, _, Versions<Max<()>>>(|row, _| (row, ()), Demand::Unwanted, key)
        .sending(Delivery::ExactlyOnce)
}

pub(crate) fn count() -> Network {
    let show = |merged| {
        let Merged::Value(version) = merged else { return None };
        Some(version.map(|(key, count)| one((key, count as u64))).into_delta())
    };
    state_merge::<_, _, Counts>(|(key, _), copies| (key, copies), Demand::Unwanted, show)
        .sending(Delivery::AtLeastOnce)
}

pub(crate) fn count_distinct() -> Network {
    let show = |merged| {
        let Merged::Value(version) = merged else { return None };
        let mut key = 0;
        let set = version.map(|(own, set)| {
            key = own;
            set
        });
        Some(cardinality(set).map(|size| one((key, size as u64))))
    };
    state_merge::<_, _, Versions<SetUnion<u64>>>(|row, _| row, Demand::Unwanted, show)
        .sending(Delivery::AtLeastOnce)
}

pub(crate) fn max() -> Network {
    let show = |merged| {
        let Merged::Value(version) = merged else { return None };
        Some(version.map(|(key, max)| one(shown(key, &max))).into_delta())
    };
    state_merge::<_, _, Versions<Max<u64>>>(|row, _| row, Demand::Unwanted, show)
        .sending(Delivery::AtLeastOnce)
}

/// Ordinary changes, from the deltas of a maximum.
pub(crate) fn sealed_max() -> Network {
    let show = |merged| {
        let Merged::Sealed(time, key, change) = merged else { return None };
        let before = change.before.iter().map(|max| (shown(key, max), -1));
        Some(Delta::at(time, before.chain(one(shown(key, &change.after))).collect()))
    };
    state_merge::<_, _, Versions<Max<u64>>>(|row, _| row, Demand::Wanted, show)
        .sending(Delivery::ExactlyOnce)
}

/// Ordinary changes, from the deltas of a bag.
pub(crate) fn sealed_bag() -> Network {
    let show = |(time, rows): (Time, Rows)| Some(Delta::at(time, sum(rows).into_iter().collect()));
    Network::of(1, 1, move || Seal::default().then(Show(show, PhantomData)))
}

/// From `(key, a)` and `(key, b)` it makes `(b, a)`.
pub(crate) fn join() -> Network {
    Network::of(2, 1, || {
        Join::new([false, true].map(|is_right| List { is_right, rows: Vec::new() }))
    })
}

/// `x = merge(seeds ∪ x ⋈ edges)`. It takes seeds, and then edges.
pub(crate) fn closure(merge: &Network, join: &Network) -> Network {
    let wire = Network::identity(1);
    let step = Network::transposition(1, 1).then(join);
    wire.beside(&step).then(&Network::merge()).then(merge).then(&Network::copy()).feedback(1)
}

fn one(row: Row) -> Rows {
    vec![(row, 1)]
}

fn shown(key: u64, max: &Max<u64>) -> Row {
    (key, *max.get().expect("a key is there only with a value"))
}

fn state_merge<Key, Item, S>(
    item: fn(Row, i64) -> (Key, Item),
    sealed: Demand,
    show: impl Fn(Merged<Key, S::Reading>) -> Option<Delta<Rows>> + Copy + 'static,
) -> Network
where
    Key: Clone + Eq + std::hash::Hash + 'static,
    Item: 'static,
    S: for<'a> State<Item<'a> = Item> + Default + 'static,
{
    Network::of(1, 1, move || {
        let mut merge = StateMerge::<Key, S>::default();
        merge.sealed = sealed;
        let items = move |rows: Rows| Some(rows.into_iter().map(|(r, n)| item(r, n)).collect());
        Morphism::new(items).then(merge).then(Show(show, PhantomData))
    })
}

/// Puts one of an operator's outputs on an edge.
struct Show<T, F>(F, PhantomData<T>);

impl<T, F: Fn(T) -> Option<Delta<Rows>>> Operator for Show<T, F> {
    type Input = T;
    type Output = Delta<Rows>;

    const COMMUTATIVE: bool = true;

    fn push(&mut self, _port: usize, input: T, send: Outlet<'_, Delta<Rows>>) {
        (self.0)(input).into_iter().for_each(|delta| send(0, delta));
    }
}

struct List {
    is_right: bool,
    rows: Rows,
}

impl Table for List {
    type Rows = Rows;
    type Search = Option<Rows>;

    fn empty(&self) -> Self {
        Self { rows: Vec::new(), ..*self }
    }

    fn insert(&mut self, rows: &Rows) {
        self.rows.extend(rows);
    }

    /// Some keys collide.
    fn hashes(&self, rows: &Rows) -> Vec<u64> {
        rows.iter().map(|((key, _), _)| key % 3).collect()
    }

    fn pick(rows: &Rows, positions: &[u32]) -> Rows {
        positions.iter().map(|&at| rows[at as usize]).collect()
    }

    fn search(rows: Rows) -> Option<Rows> {
        Some(rows)
    }

    fn pairs(&mut self, search: &mut Option<Rows>) -> Option<Rows> {
        let others = search.take()?;
        let pairs =
            if self.is_right { pairs(&others, &self.rows) } else { pairs(&self.rows, &others) };
        Some(Rows::from_iter(pairs)).filter(|pairs| !pairs.is_empty())
    }
}

pub(crate) fn pairs(left: &Rows, right: &Rows) -> Bag {
    sum(left.iter().flat_map(|&((key, a), copies)| {
        let matching = right.iter().filter(move |((other, _), _)| *other == key);
        matching.map(move |&((_, b), times)| ((b, a), copies * times))
    }))
}
