//! Sorts rows of words as one number each.
//!
//! A column takes only the bits that the range of its values needs, so several often fit in a word.

use super::{SortKey, radix};
use crate::{Batch, Column};

/// The rows' numbers, with the leading keys in their high bits and the row in their low bits.
pub(super) struct Ranked {
    pub(super) numbers: Vec<u64>,
    pub(super) row_bits: u32,
    /// Rows whose high bits are equal are equal in this many keys.
    pub(super) settled: usize,
}

/// Sorts by as much of the keys as fits. Fails unless the first has only words.
pub(super) fn rank(batch: &Batch, keys: &[SortKey]) -> Option<Ranked> {
    batch.columns[keys.first()?.column].dense_words()?;
    let row_bits = bits_of(batch.len() as u64);
    let (mut numbers, mut free, mut settled) = (vec![0; batch.len()], u64::BITS - row_bits, 0);
    for key in keys {
        let Some(words) = batch.columns[key.column].dense_words() else { break };
        let range = Range::of(words);
        let kept = range.bits.min(free);
        let flip = if key.direction.descending { low_bits(range.bits) } else { 0 };
        for (number, &word) in numbers.iter_mut().zip(words) {
            *number =
                *number << kept | (range.offset(word) ^ flip).unbounded_shr(range.bits - kept);
        }
        free -= kept;
        if kept < range.bits {
            break;
        }
        settled += 1;
    }
    (0..).zip(&mut numbers).for_each(|(row, number)| *number = *number << row_bits | row);
    radix::sort(&mut numbers);
    Some(Ranked { numbers, row_bits, settled })
}

/// Sorts by `order`, which lists every column, if a whole row and its count fit in a word. No row
/// is then gathered from its old place, which is what costs most in a large batch.
pub(super) fn sort_whole(batch: Batch, order: &[usize]) -> Result<Batch, Batch> {
    let Some(ranges) = ranges(&batch, order) else { return Err(batch) };
    let Batch { mut columns, mut diffs } = batch;
    let mut numbers = vec![0_u64; diffs.len()];
    let sources = order.iter().map(|&at| columns[at].words()).chain([&diffs[..]]);
    for (words, range) in sources.zip(&ranges).filter(|(_, range)| range.bits > 0) {
        for (number, &word) in numbers.iter_mut().zip(words) {
            *number = number.unbounded_shl(range.bits) | range.offset(word);
        }
    }
    // The old columns go first, so that their memory serves again.
    columns.fill(Default::default());
    radix::sort(&mut numbers);
    let counts = &ranges[order.len()];
    if counts.bits > 0 {
        diffs.clear();
        diffs.extend(numbers.iter().copied().map(counts.decoder(0)));
    }
    let mut shift = counts.bits;
    for (place, (&at, range)) in order.iter().zip(&ranges).enumerate().rev() {
        let word = range.decoder(shift);
        shift += range.bits;
        let words = match place {
            // The last to be made takes over the numbers' memory.
            0 => std::mem::take(&mut numbers).into_iter().map(word).collect(),
            _ => numbers.iter().copied().map(word).collect(),
        };
        columns[at] = Column::from_words(words).into();
    }
    Ok(Batch { columns, diffs })
}

pub(super) fn low_bits(count: u32) -> u64 {
    !u64::MAX.unbounded_shl(count)
}

/// Those of the columns in order and then of the counts, if together they fit in a word.
fn ranges(batch: &Batch, order: &[usize]) -> Option<Vec<Range>> {
    if !(0..batch.width()).all(|at| order.contains(&at)) {
        return None;
    }
    let columns = order.iter().map(|&at| batch.columns[at].dense_words());
    let columns: Vec<&[i64]> = columns.chain([Some(&batch.diffs[..])]).collect::<Option<_>>()?;
    let mut free = u64::BITS;
    let fit = |words| {
        let range = Range::of(words);
        free = free.checked_sub(range.bits)?;
        Some(range)
    };
    columns.into_iter().map(fit).collect()
}

/// Some words as offsets from the least of them.
struct Range {
    least: i64,
    bits: u32,
}

impl Range {
    fn of(words: &[i64]) -> Self {
        let (least, most) = crate::bounds(words);
        Self { least, bits: bits_of(most.abs_diff(least)) }
    }

    #[inline]
    fn offset(&self, word: i64) -> u64 {
        word.wrapping_sub(self.least) as u64
    }

    /// Undoes [`Self::offset`], for offsets that lie above `shift` bits.
    fn decoder(&self, shift: u32) -> impl Fn(u64) -> i64 {
        let (least, mask) = (self.least, low_bits(self.bits));
        move |number| least.wrapping_add_unsigned(number.wrapping_shr(shift) & mask)
    }
}

fn bits_of(number: u64) -> u32 {
    u64::BITS - number.leading_zeros()
}
