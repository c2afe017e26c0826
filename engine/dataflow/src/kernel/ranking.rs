//! A bag of packed rows of which only the least is ever asked for.
//!
//! The least few are kept in order. The others lie unsorted, end to end, so a row that loses costs
//! one comparison and its own bytes. When the ordered ones run out, a share of the others is sorted
//! in, which keeps the work for each row constant on average.

use tidewell_data::packed::Packed;
use tidewell_data::{Diff, interrupt};

use super::multiset::Multiset;

/// One row in this many is put in order at a time.
const ORDERED_SHARE: usize = 16;

/// The rest is summed when it has had this many more rows, or three times its own number.
const LEAST_CREDIT: usize = 1024;

/// What a retraction takes of that credit, so that at most a quarter of many rows are dead.
const RETRACTION_COST: u32 = 12;

/// A count may be negative while a time is open.
#[derive(Default)]
pub(crate) struct Ranking {
    ordered: Multiset,
    /// Each row after its length and its count. All are greater than the ordered ones.
    rest: Vec<u8>,
    /// What has been added to the rest since it was summed, and what may be besides the least credit.
    spent: u32,
    credit: u32,
}

impl Ranking {
    #[inline]
    pub(crate) fn add(&mut self, row: &[u8], diff: Diff) {
        match self.ordered.last() {
            _ if diff == 0 => {}
            Some((last, count)) if row < last && self.ordered.is_single() => {
                let last = Packed::from_slice(last);
                self.ordered = Multiset::default();
                self.ordered.add(row, diff);
                self.put_aside(&last, count);
            }
            Some((last, _)) if row <= last => self.ordered.add(row, diff),
            None if self.rest.is_empty() => self.ordered.add(row, diff),
            _ => self.put_aside(row, diff),
        }
        if self.ordered.is_empty() && !self.rest.is_empty() {
            self.sum_rest();
        }
    }

    pub(crate) fn first(&self) -> Option<(&[u8], Diff)> {
        self.ordered.first()
    }

    /// About how much memory it holds outside itself.
    pub(crate) fn heap_bytes(&self) -> usize {
        self.ordered.heap_bytes() + self.rest.capacity()
    }

    #[inline]
    fn put_aside(&mut self, row: &[u8], diff: Diff) {
        write(&mut self.rest, row, diff);
        self.spent = self.spent.saturating_add(if diff < 0 { RETRACTION_COST } else { 1 });
        if self.spent as usize >= LEAST_CREDIT.max(self.credit as usize) {
            self.sum_rest();
        }
    }

    /// Cancels what it can, and puts more rows in order if none is.
    fn sum_rest(&mut self) {
        let old = std::mem::take(&mut self.rest);
        let (mut rows, mut unread) = (Vec::new(), &old[..]);
        while !unread.is_empty() {
            let (length, count) = (read_number(&mut unread), read_number(&mut unread));
            let row = unread.split_off(..length as usize).unwrap_or_default();
            interrupt::reserve_in(&rows, 1);
            rows.push((row, (count >> 1) as Diff ^ -((count & 1) as Diff)));
        }
        // Most are in order since last time, which this sort makes use of.
        rows.sort_by_key(|&(row, _)| row);
        rows.dedup_by(|next, kept| {
            let is_same = next.0 == kept.0;
            kept.1 = kept.1.saturating_add(if is_same { next.1 } else { 0 });
            is_same
        });
        rows.retain(|&(_, count)| count != 0);
        let moved = if self.ordered.is_empty() { rows.len().div_ceil(ORDERED_SHARE) } else { 0 };
        rows[..moved].iter().for_each(|&(row, count)| self.ordered.add(row, count));
        rows[moved..].iter().for_each(|&(row, count)| write(&mut self.rest, row, count));
        (self.spent, self.credit) = (0, (3 * rows.len()).try_into().unwrap_or(u32::MAX));
    }
}

#[inline]
fn write(out: &mut Vec<u8>, row: &[u8], count: Diff) {
    if out.capacity() - out.len() < row.len() + 2 {
        let more = (4 * (row.len() + 2)).min(64).max(row.len() + 2).max(out.len() / 3);
        interrupt::reserve(out.len() + more);
        out.reserve_exact(more);
    }
    for mut number in [row.len() as u64, (count << 1 ^ count >> 63) as u64] {
        while number >= 0x80 {
            out.push(number as u8 | 0x80);
            number >>= 7;
        }
        out.push(number as u8);
    }
    out.extend_from_slice(row);
}

fn read_number(bytes: &mut &[u8]) -> u64 {
    let length = bytes.iter().position(|&byte| byte < 0x80).map_or(0, |last| last + 1);
    let digits = bytes.split_off(..length).unwrap_or_default();
    digits.iter().rev().fold(0, |number, &byte| number << 7 | u64::from(byte & 0x7F))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 40, ..Default::default() })]

        #[test]
        fn the_least_row_is_known_throughout(
            changes in prop::collection::vec((0..900_usize, prop_oneof![-2..4_i64, Just(1 << 40)]), 0..3000),
        ) {
            let (mut ranking, mut model) = (Ranking::default(), BTreeMap::<Vec<u8>, Diff>::new());
            let mut undone: Vec<_> = changes.iter().map(|&(number, diff)| (number, -diff)).collect();
            undone.sort_unstable();
            for (number, diff) in changes.into_iter().chain(undone) {
                let row = format!("{number:03}{}", "x".repeat(number % 200)).into_bytes();
                ranking.add(&row, diff);
                let count = model.remove(&row).unwrap_or(0) + diff;
                model.extend((count != 0).then_some((row, count)));
                prop_assert_eq!(ranking.first(), model.first_key_value().map(|(row, &n)| (&row[..], n)));
            }
            prop_assert_eq!(ranking.rest.len(), 0);
        }
    }
}
