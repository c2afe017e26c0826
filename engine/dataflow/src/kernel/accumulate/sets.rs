//! `set_union` and `set_intersect` under deletes, from how many arrays have each element.

use std::ops::Bound::{Included, Unbounded};

use tidewell_data::{Batch, Column, Datum, Diff, Result, Type, packed};
use tidewell_lattice::lattices::Spelled;

use super::Function;
use crate::kernel::multiset::Multiset;

/// Of arrays of this type of element.
pub(super) struct Union(pub(super) Type);

pub(super) struct Intersection(pub(super) Type);

#[derive(Default)]
pub(super) struct Arrays {
    count: Diff,
    /// An array counts once for each of its keys, under the least spelling that it has.
    elements: Multiset,
}

impl Arrays {
    /// The spellings of one key, from the least.
    fn spellings<'a>(&'a self, key: &'a [u8]) -> impl Iterator<Item = (&'a [u8], Diff)> {
        let from_key = self.elements.range(Included(key), Unbounded);
        from_key.take_while(move |(element, _)| element.starts_with(key))
    }

    fn write<'a>(&self, elements: impl Iterator<Item = (&'a [u8], Diff)>, out: &mut Column) {
        if self.count == 0 {
            out.push_null();
        } else {
            Spelled::unpack_set(elements.map(|(element, _)| element), out);
        }
    }
}

impl Function for Union {
    type State = Arrays;

    fn add(&mut self, arrays: &mut Arrays, array: Datum<'_>, batch: &Batch, row: usize) {
        arrays.count += batch.diffs[row];
        for element in Spelled::elements(array.bytes(), &self.0) {
            arrays.elements.add(&element, batch.diffs[row]);
        }
    }

    fn finish(&self, arrays: &Arrays, out: &mut Column) -> Result<()> {
        arrays.write(arrays.elements.iter(), out);
        Ok(())
    }

    fn heap_bytes(arrays: &Arrays) -> usize {
        arrays.elements.heap_bytes()
    }
}

impl Function for Intersection {
    /// The second has each key after the number of arrays that hold it, so that finding the common
    /// keys does not visit the others.
    type State = (Arrays, Multiset);

    fn add(&mut self, state: &mut Self::State, array: Datum<'_>, batch: &Batch, row: usize) {
        let ((arrays, by_count), diff, mut entry) = (state, batch.diffs[row], Vec::new());
        arrays.count += diff;
        for element in Spelled::elements(array.bytes(), &self.0) {
            let key = Spelled::packed_key(&element);
            let before: Diff = arrays.spellings(key).map(|(_, count)| count).sum();
            arrays.elements.add(&element, diff);
            for (count, change) in [(before, -1), (before + diff, 1)] {
                if count != 0 {
                    entry.clear();
                    packed::pack(Datum::Word(count), &mut entry);
                    entry.extend_from_slice(key);
                    by_count.add(&entry, change);
                }
            }
        }
    }

    fn finish(&self, (arrays, by_count): &Self::State, out: &mut Column) -> Result<()> {
        let mut all = Vec::new();
        packed::pack(Datum::Word(arrays.count), &mut all);
        let common = by_count.range(Included(&all), Unbounded);
        let least = common.filter_map(|(entry, _)| arrays.spellings(packed::skip(entry, 1)).next());
        arrays.write(least, out);
        Ok(())
    }

    fn heap_bytes((arrays, by_count): &Self::State) -> usize {
        arrays.elements.heap_bytes() + by_count.heap_bytes()
    }
}
