//! The operators between lattices, as plain state machines.
//!
//! An edge carries either [`Delta`]s or [`Cumulative`] values. A delta has the time of its commit,
//! and deltas may come in any order, of times too. No operator waits before it sends one on. A
//! *frontier*, the earliest time that may still come, only lets an operator forget versions and
//! send *sealed* output: the ordinary changes of each closed time.
//!
//! | Operator | Reads | Sends |
//! |---|---|---|
//! | [`Morphism`] | deltas | deltas |
//! | [`Monotone`] | cumulative values | deltas |
//! | [`StateMerge`] | deltas | minimized deltas, cumulative values, sealed changes |
//! | [`Join`] | deltas of two sides | deltas |
//! | [`Merge`], [`Fork`], [`Split`], [`Feedback`] | deltas | the same deltas |
//! | [`Seal`] | deltas of a bag | sealed changes |
//!
//! A count of distinct elements reads the cumulative side of a state-merge:
//!
//! ```
//! use tidewell_lattice::lattices::SetUnion;
//! use tidewell_lattice::operator::{Delta, StateMerge, Time, Versions, cardinality};
//!
//! let mut voters = StateMerge::<&str, Versions<SetUnion<u32>>>::default();
//! let delta = Delta::at(Time(1), 7);
//! voters.merge(&"poll", delta.span, delta.value);
//! let set = voters.next_cumulative().unwrap().map(|(_, set)| set);
//! assert_eq!(cardinality(set), Delta::at(Time(1), 1));
//! ```
//!
//! The size of a delta says nothing of the size of the set, so this twin does not compile:
//!
//! ```compile_fail,E0308
//! use tidewell_lattice::lattices::SetUnion;
//! use tidewell_lattice::operator::{Delta, StateMerge, Time, Versions, cardinality};
//!
//! let mut voters = StateMerge::<&str, Versions<SetUnion<u32>>>::default();
//! let delta = Delta::at(Time(1), 7);
//! voters.merge(&"poll", delta.span, delta.value);
//! let set = voters.next_cumulative().unwrap().map(|(_, set)| set);
//! assert_eq!(cardinality(set.into_delta()), Delta::at(Time(1), 1));
//! ```

mod edge;
mod join;
mod seal;
mod state_merge;
mod stateless;
mod versions;

pub use edge::{Cumulative, Delta, Span, Time};
pub use join::{Join, Table};
pub use seal::{Seal, Signed};
pub use state_merge::{Change, Demand, Merged, Slot, State, StateMerge};
pub use stateless::{Feedback, Fork, Merge, Monotone, Morphism, Split, cardinality};
pub use versions::{Counts, Versions};

/// Where an operator puts each output, with the number of its port.
pub type Outlet<'a, T> = &'a mut dyn FnMut(usize, T);

/// A state machine between edges. Those with state also have methods that do the same work a
/// bounded piece at a time.
pub trait Operator {
    type Input;
    type Output;

    /// Whether its outputs merge to the same value for every order of its inputs. An operator
    /// that is not commutative is a point of order.
    const COMMUTATIVE: bool;

    fn push(&mut self, port: usize, input: Self::Input, send: Outlet<'_, Self::Output>);

    /// No input will have a time before `frontier`.
    fn advance(&mut self, _frontier: Time, _send: Outlet<'_, Self::Output>) {}

    /// The earliest time at which it may send without any further input.
    fn held(&self) -> Option<Time> {
        None
    }

    /// Gives each output to `next`.
    fn then<Next: Operator<Input = Self::Output>>(self, next: Next) -> Then<Self, Next>
    where
        Self: Sized,
    {
        Then(self, next)
    }
}

/// Two operators with no edge between them. See [`Operator::then`].
pub struct Then<First, Next>(First, Next);

impl<First: Operator, Next: Operator<Input = First::Output>> Operator for Then<First, Next> {
    type Input = First::Input;
    type Output = Next::Output;

    const COMMUTATIVE: bool = First::COMMUTATIVE && Next::COMMUTATIVE;

    fn push(&mut self, port: usize, input: Self::Input, send: Outlet<'_, Self::Output>) {
        self.0.push(port, input, &mut |port, between| self.1.push(port, between, send));
    }

    fn advance(&mut self, frontier: Time, send: Outlet<'_, Self::Output>) {
        self.0.advance(frontier, &mut |port, between| self.1.push(port, between, send));
        self.1.advance(frontier, send);
    }

    fn held(&self) -> Option<Time> {
        self.0.held().into_iter().chain(self.1.held()).min()
    }
}
