//! Sorts numbers by their bits: the leading ones until a part fits in the cache, and then two more
//! digits, the lower first. That leaves few numbers out of place, so branches are seldom mispredicted.

/// Below this many numbers, counting them costs more than comparing them.
const FEW: usize = 128;
/// This many numbers and their copy fit in a core's own cache.
const CACHED: usize = 1 << 14;
/// Beyond the cache, writing to more places at once than these bits can name is slow.
const DIGIT_BITS: u32 = 8;
const DIGITS: usize = 1 << DIGIT_BITS;

pub(super) fn sort(numbers: &mut Vec<u64>) {
    if numbers.len() < FEW {
        return numbers.sort_unstable();
    }
    let mut spare = vec![0; numbers.len()];
    if numbers.len() <= CACHED {
        return sort_part(numbers, &mut spare);
    }
    spread(numbers, &mut spare);
    *numbers = spare;
}

/// Each level uses up a digit, which bounds the depth.
fn sort_part(numbers: &mut [u64], spare: &mut [u64]) {
    if numbers.len() < FEW {
        return numbers.sort_unstable();
    }
    let spare = &mut spare[..numbers.len()];
    if numbers.len() > CACHED {
        spare.copy_from_slice(numbers);
        return spread(spare, numbers);
    }
    let shift = differing_bits(numbers).saturating_sub(2 * DIGIT_BITS);
    deal(numbers, spare, shift);
    deal(spare, numbers, shift + DIGIT_BITS);
    if shift == 0 {
        return;
    }
    let mut at = 1;
    while at < numbers.len() {
        if numbers[at - 1] <= numbers[at] {
            at += 1;
            continue;
        }
        let leading = numbers[at] >> shift;
        let ties = |number: &&u64| **number >> shift == leading;
        let start = at - numbers[..at].iter().rev().take_while(ties).count();
        at += numbers[at..].iter().take_while(ties).count();
        sort_part(&mut numbers[start..at], spare);
    }
}

/// Sorts into `sorted`, and spoils `source`.
fn spread(source: &mut [u64], sorted: &mut [u64]) {
    let shift = differing_bits(source).saturating_sub(DIGIT_BITS);
    let ends = deal(source, sorted, shift);
    if shift > 0 {
        let mut start = 0;
        for end in ends {
            sort_part(&mut sorted[start..end], source);
            start = end;
        }
    }
}

/// Orders by the digit at `shift`, keeping the order of ties. Returns where each digit ends.
fn deal(source: &[u64], dealt: &mut [u64], shift: u32) -> [usize; DIGITS] {
    crate::interrupt::poll();
    let digit = |number: u64| (number >> shift) as usize % DIGITS;
    let mut places = [0; DIGITS];
    source.iter().for_each(|&number| places[digit(number)] += 1);
    let mut start = 0;
    for place in &mut places {
        start += std::mem::replace(place, start);
    }
    for &number in source {
        let place = &mut places[digit(number)];
        dealt[*place] = number;
        *place += 1;
    }
    places
}

/// All the numbers agree above this many low bits.
fn differing_bits(numbers: &[u64]) -> u32 {
    u64::BITS - numbers.iter().fold(0, |bits, number| bits | (number ^ numbers[0])).leading_zeros()
}
