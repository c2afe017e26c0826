//! What travels between operators.

use serde::{Deserialize, Serialize};

/// The time of a commit, in microseconds since 1970. Each commit has a later one than the last.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Time(pub u64);

/// The times at which a delta counts: from one, and up to but not at another.
///
/// Most deltas last. But if an element of a set is sent for time 5 and then turns up at time 3, it
/// is sent again for `[3, 5)`. So at each time it counts once, and nothing is ever taken back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span {
    pub from: Time,
    pub until: Time,
}

/// Some growth of a value. It may be given only to what distributes over merging.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Delta<T> {
    pub span: Span,
    pub value: T,
}

/// All that is known so far of a value at one time. Only a state-merge makes one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cumulative<T> {
    pub(super) time: Time,
    pub(super) value: T,
}

impl Time {
    /// After every commit.
    pub const NEVER: Self = Self(u64::MAX);

    #[inline]
    pub fn next(self) -> Self {
        Self(self.0 + 1)
    }
}

impl Span {
    #[inline]
    pub fn lasting(from: Time) -> Self {
        Self { from, until: Time::NEVER }
    }

    #[inline]
    pub fn lasts(self) -> bool {
        self.until == Time::NEVER
    }

    #[inline]
    pub fn intersect(self, other: Self) -> Option<Self> {
        let (from, until) = (self.from.max(other.from), self.until.min(other.until));
        (from < until).then_some(Self { from, until })
    }
}

impl<T> Delta<T> {
    pub fn at(time: Time, value: T) -> Self {
        Self { span: Span::lasting(time), value }
    }

    pub fn map<U>(self, morphism: impl FnOnce(T) -> U) -> Delta<U> {
        Delta { span: self.span, value: morphism(self.value) }
    }
}

impl<T> Cumulative<T> {
    pub fn map<U>(self, monotone: impl FnOnce(T) -> U) -> Cumulative<U> {
        Cumulative { time: self.time, value: monotone(self.value) }
    }

    /// A value is also a delta, for a consumer whose merge is idempotent.
    pub fn into_delta(self) -> Delta<T> {
        Delta::at(self.time, self.value)
    }
}
