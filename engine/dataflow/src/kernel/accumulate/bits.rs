//! `bit_or` and `bit_and` under deletes, from how many rows have each bit set.

use tidewell_data::{Batch, Column, Datum, Diff, Result};

use super::Function;

pub(super) enum Bits {
    Or,
    And,
}

#[derive(Default)]
pub(super) struct BitCounts {
    rows: Diff,
    negative_rows: Diff,
    /// Each bit's count less `negative_rows`. So small words of either sign keep it short.
    excess: Vec<Diff>,
}

impl Function for Bits {
    type State = BitCounts;

    fn add(&mut self, counts: &mut BitCounts, value: Datum<'_>, batch: &Batch, row: usize) {
        let (mut bits, mut diff) = (value.word(), batch.diffs[row]);
        counts.rows += diff;
        if bits < 0 {
            counts.negative_rows += diff;
            (bits, diff) = (!bits, -diff);
        }
        let width = (i64::BITS - bits.leading_zeros()) as usize;
        counts.excess.resize(width.max(counts.excess.len()), 0);
        while bits != 0 {
            counts.excess[bits.trailing_zeros() as usize] += diff;
            bits &= bits - 1;
        }
    }

    fn finish(&self, counts: &BitCounts, out: &mut Column) -> Result<()> {
        let bit = |excess: Diff| match self {
            Self::Or => i64::from(counts.negative_rows + excess > 0),
            Self::And => i64::from(counts.negative_rows + excess == counts.rows),
        };
        let word = counts.excess.iter().rfold(-bit(0), |word, &excess| word << 1 | bit(excess));
        out.push(if counts.rows == 0 { Datum::Null } else { Datum::Word(word) });
        Ok(())
    }

    fn heap_bytes(counts: &BitCounts) -> usize {
        counts.excess.capacity() * size_of::<Diff>()
    }
}
