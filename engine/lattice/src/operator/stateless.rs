//! The operators that keep nothing. Each passes an input on at once, so all are commutative.

use std::marker::PhantomData;

use super::{Cumulative, Delta, Operator, Outlet};
use crate::lattices::SetUnion;

/// A function that distributes over merging, such as a map or a filter, and so can run on deltas.
pub struct Morphism<T, F>(F, PhantomData<fn(T)>);

/// A function that never falls as its argument grows. It needs the whole argument. `None` is bottom.
pub struct Monotone<T, F>(F, PhantomData<fn(T)>);

/// Sends what comes to any port on one edge.
pub struct Merge<T>(PhantomData<fn(T)>);

/// Copies each delta to two ports.
pub struct Fork<T>(PhantomData<fn(T)>);

/// Cuts each delta by key into a part for each port. With a port for each worker, it is the
/// exchange: it takes only deltas, so cumulative values never cross workers.
pub struct Split<T, F>(F, PhantomData<fn(T)>);

/// The edge back to the start of a loop. It is no barrier: each delta counts its own rounds, only so
/// that an endless loop is caught. One that has used them up leaves by [`Self::EXHAUSTED`].
pub struct Feedback<T> {
    rounds: u32,
    value: PhantomData<fn(T)>,
}

/// The number of a set's elements, as a delta of a maximum.
pub fn cardinality<T>(set: Cumulative<SetUnion<T>>) -> Delta<usize> {
    set.map(|set| set.len()).into_delta()
}

impl<T, U, F: FnMut(T) -> Option<U>> Morphism<T, F> {
    /// `None` is bottom, which need not be sent.
    pub fn new(function: F) -> Self {
        Self(function, PhantomData)
    }
}

impl<T, U, F: FnMut(T) -> Option<U>> Operator for Morphism<T, F> {
    type Input = Delta<T>;
    type Output = Delta<U>;

    const COMMUTATIVE: bool = true;

    fn push(&mut self, _port: usize, input: Delta<T>, send: Outlet<'_, Delta<U>>) {
        if let Some(value) = (self.0)(input.value) {
            send(0, Delta { span: input.span, value });
        }
    }
}

impl<T, U, F: FnMut(T) -> Option<U>> Monotone<T, F> {
    pub fn new(function: F) -> Self {
        Self(function, PhantomData)
    }
}

impl<T, U, F: FnMut(T) -> Option<U>> Operator for Monotone<T, F> {
    type Input = Cumulative<T>;
    type Output = Delta<U>;

    const COMMUTATIVE: bool = true;

    fn push(&mut self, port: usize, input: Cumulative<T>, send: Outlet<'_, Delta<U>>) {
        Morphism::new(&mut self.0).push(port, input.into_delta(), send);
    }
}

impl<T> Default for Merge<T> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<T> Operator for Merge<T> {
    type Input = Delta<T>;
    type Output = Delta<T>;

    const COMMUTATIVE: bool = true;

    fn push(&mut self, _port: usize, input: Delta<T>, send: Outlet<'_, Delta<T>>) {
        send(0, input);
    }
}

impl<T> Default for Fork<T> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<T: Clone> Operator for Fork<T> {
    type Input = Delta<T>;
    type Output = Delta<T>;

    const COMMUTATIVE: bool = true;

    fn push(&mut self, _port: usize, input: Delta<T>, send: Outlet<'_, Delta<T>>) {
        send(0, input.clone());
        send(1, input);
    }
}

impl<T, F: FnMut(T) -> Vec<T>> Split<T, F> {
    /// `cut` gives the part for each port in turn.
    pub fn new(cut: F) -> Self {
        Self(cut, PhantomData)
    }
}

impl<T, F: FnMut(T) -> Vec<T>> Operator for Split<T, F> {
    type Input = Delta<T>;
    type Output = Delta<T>;

    const COMMUTATIVE: bool = true;

    fn push(&mut self, _port: usize, input: Delta<T>, send: Outlet<'_, Delta<T>>) {
        for (port, value) in (self.0)(input.value).into_iter().enumerate() {
            send(port, Delta { span: input.span, value });
        }
    }
}

impl<T> Feedback<T> {
    pub const AROUND: usize = 0;
    pub const EXHAUSTED: usize = 1;

    pub fn new(rounds: u32) -> Self {
        Self { rounds, value: PhantomData }
    }
}

impl<T> Operator for Feedback<T> {
    /// With the round that made it, counted from zero.
    type Input = (u32, Delta<T>);
    type Output = (u32, Delta<T>);

    const COMMUTATIVE: bool = true;

    fn push(&mut self, _port: usize, (round, delta): Self::Input, send: Outlet<'_, Self::Output>) {
        let next = round.saturating_add(1);
        send(if next < self.rounds { Self::AROUND } else { Self::EXHAUSTED }, (next, delta));
    }
}
