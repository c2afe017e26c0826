//! An integer for each group, all as narrow as the greatest allows.

use crate::kernel::{is_sparse, table};

pub(in crate::kernel) enum Tallies {
    /// So many zeros.
    Zero(usize),
    Narrow(Vec<i32>),
    Wide(Vec<i64>),
    /// A reduction bounds its groups' rows, so these cannot overflow.
    Huge(Vec<i128>),
}

macro_rules! with_vector {
    ($tallies:expr, |$vector:ident| $body:expr, |$count:pat_param| $none:expr) => {
        match $tallies {
            Tallies::Zero($count) => $none,
            Tallies::Narrow($vector) => $body,
            Tallies::Wide($vector) => $body,
            Tallies::Huge($vector) => $body,
        }
    };
}

impl Tallies {
    pub(in crate::kernel) fn new(groups: usize) -> Self {
        Self::Zero(groups)
    }

    pub(in crate::kernel) fn resize(&mut self, groups: usize) {
        with_vector!(
            self,
            |tallies| {
                table::reserve(tallies, groups.saturating_sub(tallies.len()));
                tallies.resize(groups, 0);
                if is_sparse(groups, tallies.capacity()) {
                    tallies.shrink_to_fit();
                }
            },
            |count| *count = groups
        );
    }

    #[inline]
    pub(in crate::kernel) fn get(&self, group: u32) -> i128 {
        with_vector!(self, |tallies| widened(tallies[group as usize]), |_| 0)
    }

    /// For tallies that fit in words.
    pub(in crate::kernel) fn gather(&self, groups: &[u32]) -> Vec<i64> {
        with_vector!(
            self,
            |tallies| groups.iter().map(|&group| widened(tallies[group as usize]) as i64).collect(),
            |_| vec![0; groups.len()]
        )
    }

    /// Adds each term to the group at the same position.
    pub(in crate::kernel) fn add(&mut self, groups: &[u32], terms: &[i64]) {
        let done = match self {
            Self::Zero(_) => terms.iter().take_while(|&&term| term == 0).count(),
            Self::Narrow(tallies) => add(tallies, groups, terms, |sum, term| {
                term.checked_add(sum.into())?.try_into().ok()
            }),
            Self::Wide(tallies) => add(tallies, groups, terms, i64::checked_add),
            Self::Huge(tallies) => {
                add(tallies, groups, terms, |sum, term| Some(sum.wrapping_add(term.into())))
            }
        };
        if done < groups.len() {
            self.widen();
            self.add(&groups[done..], &terms[done..]);
        }
    }

    #[inline]
    pub(in crate::kernel) fn add_one(&mut self, group: u32, term: i128) {
        let sum = self.get(group).wrapping_add(term);
        while !with_vector!(self, |tallies| set(&mut tallies[group as usize], sum), |_| sum == 0) {
            self.widen();
        }
    }

    pub(in crate::kernel) fn swap_remove(&mut self, group: u32) {
        with_vector!(
            self,
            |tallies| {
                tallies.swap_remove(group as usize);
            },
            |count| *count -= 1
        );
    }

    pub(in crate::kernel) fn bytes(&self) -> usize {
        fn bytes<T>(vector: &Vec<T>) -> usize {
            vector.capacity() * size_of::<T>()
        }
        with_vector!(self, |tallies| bytes(tallies), |_| 0)
    }

    #[cold]
    fn widen(&mut self) {
        tidewell_data::interrupt::reserve(2 * self.bytes());
        *self = match self {
            Self::Zero(count) => Self::Narrow(vec![0; *count]),
            Self::Narrow(tallies) => Self::Wide(tallies.iter().map(|&it| it.into()).collect()),
            Self::Wide(tallies) => Self::Huge(tallies.iter().map(|&it| it.into()).collect()),
            Self::Huge(_) => return,
        };
    }
}

/// Returns how many terms it has added before one that does not fit.
#[inline]
fn add<T: Copy>(
    tallies: &mut [T],
    groups: &[u32],
    terms: &[i64],
    plus: impl Fn(T, i64) -> Option<T>,
) -> usize {
    let fits = |&(&group, &term): &(&u32, &i64)| {
        let tally = &mut tallies[group as usize];
        plus(*tally, term).map(|sum| *tally = sum).is_some()
    };
    groups.iter().zip(terms).take_while(fits).count()
}

#[inline]
fn widened(tally: impl Into<i128>) -> i128 {
    tally.into()
}

#[inline]
fn set<T: TryFrom<i128>>(tally: &mut T, sum: i128) -> bool {
    T::try_from(sum).map(|sum| *tally = sum).is_ok()
}
