//! Rows that wait to be stored, so that those of one key can be stored together.
//!
//! Storing scattered rows one by one misses the cache for each, and moves a bucket whenever it fills.
//! Here they are dealt by hash to piles, each small enough to be sorted within the cache.

use tidewell_data::interrupt;

const PILES: usize = 256;
const PAGE_UNITS: usize = 2048;

/// A pile is sorted by two digits of this many bits, from the top of the hash.
const DIGIT_BITS: u32 = 11;

/// Rows in the units of a table, with their keys and those keys' hashes.
#[derive(Default)]
pub(super) struct Encoded {
    pub(super) hashes: Vec<u32>,
    pub(super) keys: Vec<u32>,
    pub(super) rows: Vec<u32>,
}

#[derive(Default)]
pub(super) struct Backlog {
    piles: Vec<Pile>,
}

/// Records of a hash, a key and a row. It grows by pages, so that nothing is moved.
#[derive(Default)]
struct Pile {
    full: Vec<Vec<u32>>,
    last: Vec<u32>,
}

impl Backlog {
    pub(super) fn is_empty(&self) -> bool {
        self.piles.is_empty()
    }

    pub(super) fn bytes(&self) -> usize {
        let pages = self.piles.iter().flat_map(|pile| pile.full.iter().chain([&pile.last]));
        pages.map(|page| page.capacity() * size_of::<u32>()).sum()
    }

    pub(super) fn push(&mut self, more: &Encoded, [key_width, stride]: [usize; 2]) {
        interrupt::poll();
        self.piles.resize_with(PILES, Pile::default);
        for (at, (&hash, row)) in more.hashes.iter().zip(more.rows.chunks_exact(stride)).enumerate()
        {
            let Pile { full, last: pile } = &mut self.piles[hash as usize % PILES];
            if pile.capacity() - pile.len() < 1 + key_width + stride {
                let page = Vec::with_capacity(PAGE_UNITS.max(1 + key_width + stride));
                full.push(std::mem::replace(pile, page));
            }
            pile.push(hash);
            more.keys[at * key_width..][..key_width].iter().for_each(|&unit| pile.push(unit));
            row.iter().for_each(|&unit| pile.push(unit));
        }
    }

    /// A pile, in which the rows of a key keep their order. Only a key of nearly the same hash parts them.
    pub(super) fn pop(&mut self, [key_width, stride]: [usize; 2]) -> Option<Encoded> {
        let Pile { mut full, last } = self.piles.pop()?;
        full.push(last);
        let (pile, width) = (full.concat(), 1 + key_width + stride);
        let records = (0..).zip(pile.chunks_exact(width));
        let order: Vec<(u32, u32)> = records.map(|(at, record)| (record[0], at)).collect();
        let order = by_digit(&by_digit(&order, 32 - 2 * DIGIT_BITS), 32 - DIGIT_BITS);
        let [mut keys, mut rows] =
            [key_width, stride].map(|it| Vec::with_capacity(it * order.len()));
        for &(_, at) in &order {
            let (key, row) = pile[at as usize * width..][1..width].split_at(key_width);
            key.iter().for_each(|&unit| keys.push(unit));
            row.iter().for_each(|&unit| rows.push(unit));
        }
        Some(Encoded { hashes: order.into_iter().map(|(hash, _)| hash).collect(), keys, rows })
    }
}

/// A stable counting sort.
fn by_digit(items: &[(u32, u32)], shift: u32) -> Vec<(u32, u32)> {
    let digit = |hash: u32| (hash >> shift) as usize % (1 << DIGIT_BITS);
    let mut places = [0_u32; 1 << DIGIT_BITS];
    items.iter().for_each(|item| places[digit(item.0)] += 1);
    places.iter_mut().fold(0, |start, place| start + std::mem::replace(place, start));
    let mut sorted = vec![(0, 0); items.len()];
    for &item in items {
        let place = &mut places[digit(item.0)];
        sorted[*place as usize] = item;
        *place += 1;
    }
    sorted
}
