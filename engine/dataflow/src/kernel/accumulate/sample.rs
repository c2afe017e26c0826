//! `sample`: each copy of a value draws a ticket by a seeded hash, and the least tickets win.
//!
//! The copies of a value are numbered from zero, and a delete takes back the last one's ticket. So
//! the tickets depend on the live values alone, and a value with more copies has more chances.

use tidewell_data::stable_hash::Seeded;
use tidewell_data::{
    Array, Batch, Column, Datum, Diff, Error, Result, SqlState, interrupt, packed,
};

use super::Function;
use super::collect::MOST_BYTES;
use crate::kernel::Retractions;
use crate::kernel::multiset::Multiset;

/// A value with more copies draws no tickets, and puts its group in error.
const MOST_COPIES: Diff = 1 << 28;

const HASH_BYTES: usize = size_of::<u64>();

pub(super) struct Sample {
    retractions: Retractions,
    fields: Column,
    ticket: Vec<u8>,
}

#[derive(Default)]
pub(super) struct Draw {
    /// Records of a size, a seed and a value. So the first has the least size.
    copies: Multiset,
    /// A hash and a packed value. Where no row is taken back, only those that win.
    tickets: Multiset,
    held: i64,
    /// How many values have over [`MOST_COPIES`].
    oversized: i64,
}

impl Sample {
    pub(super) fn new(retractions: Retractions) -> Self {
        Self { retractions, fields: Column::default(), ticket: Vec::new() }
    }
}

impl Draw {
    fn add_ticket(&mut self, ticket: &[u8], diff: Diff) {
        self.tickets.add(ticket, diff);
        self.held += diff;
    }

    /// Adds a ticket only if it is among the least `size`, and drops the one that it beats.
    fn offer(&mut self, ticket: &[u8], size: i64) {
        if self.held >= size {
            let Some((last, _)) = self.tickets.last().filter(|&(last, _)| ticket < last) else {
                return;
            };
            self.add_ticket(&packed::Packed::from_slice(last), -1);
        }
        self.add_ticket(ticket, 1);
    }
}

impl Function for Sample {
    type State = Draw;

    fn add(&mut self, draw: &mut Draw, record: Datum<'_>, batch: &Batch, row: usize) {
        let record = record.bytes();
        let (mut size_and_seed, value) = (record, packed::skip(record, 2));
        self.fields.clear();
        for _ in 0..2 {
            size_and_seed = packed::unpack(size_and_seed, &mut self.fields);
        }
        if self.fields.iter().any(Datum::is_null) {
            return;
        }
        let (size, seed) = (self.fields.get(0).word(), self.fields.get(1).word());
        self.fields.clear();
        packed::unpack(value, &mut self.fields);
        if self.fields.is_null(0) {
            return;
        }
        let hash = Seeded::new(seed).and(self.fields.get(0));

        let had = draw.copies.count(record);
        let has = had + batch.diffs[row];
        draw.copies.add(record, batch.diffs[row]);
        draw.oversized += i64::from(has > MOST_COPIES) - i64::from(had > MOST_COPIES);
        let [had, has] = [had, has].map(|count| if count > MOST_COPIES { 0 } else { count.max(0) });
        self.ticket.resize(HASH_BYTES, 0);
        self.ticket.extend_from_slice(value);
        for copy in had.min(has)..had.max(has) {
            interrupt::poll();
            let drawn = hash.and(Datum::Word(copy)).get();
            self.ticket[..HASH_BYTES].copy_from_slice(&drawn.to_be_bytes());
            match self.retractions {
                Retractions::Possible => draw.add_ticket(&self.ticket, (has - had).signum()),
                Retractions::Never => draw.offer(&self.ticket, size),
            }
        }
    }

    fn finish(&self, draw: &Draw, out: &mut Column) -> Result<()> {
        let too_large = |message| Err(Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message));
        if draw.oversized > 0 {
            return too_large(format!("sample has over {MOST_COPIES} copies of one value"));
        }
        let Some((least, _)) = draw.copies.first() else {
            out.push_null();
            return Ok(());
        };
        let (mut size, mut elements) = (Column::default(), Column::default());
        packed::unpack(least, &mut size);
        let tickets = draw.tickets.iter();
        let tickets = tickets.flat_map(|(ticket, count)| (0..count).map(move |_| ticket));
        let mut bytes = 0;
        for ticket in tickets.take(size.get(0).word() as usize) {
            bytes += (ticket.len() - HASH_BYTES) as u64;
            if bytes > MOST_BYTES {
                return too_large("a sample's values exceed 256 MiB".to_owned());
            }
            packed::unpack(&ticket[HASH_BYTES..], &mut elements);
        }
        out.push_with(|bytes| Array::list(elements).encode(bytes));
        Ok(())
    }

    fn heap_bytes(draw: &Draw) -> usize {
        draw.copies.heap_bytes() + draw.tickets.heap_bytes()
    }
}
