//! Adds rows to the table, and takes them back.

use std::hint::black_box;
use std::sync::Arc;

use tidewell_data::{Batch, Diff};

use super::Rows;
use crate::kernel::table::backlog::Encoded;
use crate::kernel::table::bucket::{Header, Large, cancel, count, write};
use crate::kernel::table::{PASS_ROWS, reserve, same};

/// A bucket is large if it has more rows than this, or several rows of more units than this.
const SMALL_ROWS: usize = 128;
const SMALL_UNITS: usize = 2048;

/// Rows are put off only once this many have come since the table was last settled.
const BULK_ROWS: usize = 1 << 16;

impl Rows {
    /// The batch's first columns are the key.
    pub(crate) fn insert(&mut self, batch: &Batch) {
        self.store_backlog();
        let encoded = self.encode(batch);
        let done = self.store(&encoded, &batch.diffs);
        if done < batch.len() {
            self.rebuild([None; 2], 1);
            self.insert(&batch.slice(done..batch.len(), &(0..batch.width()).collect::<Vec<_>>()));
        }
        self.tidy();
    }

    /// Like [`Self::insert`], but the rows may not be found until [`Self::settle`] has finished.
    pub(crate) fn insert_lazily(&mut self, batch: &Batch) {
        self.recent += batch.len();
        let is_bulk = self.is_scattered && self.recent > BULK_ROWS.max(self.slots.len());
        if !is_bulk || self.count_width == 0 && batch.diffs.iter().any(|&diff| diff != 1) {
            return self.insert(batch);
        }
        let encoded = self.encode(batch);
        self.backlog.push(&encoded, self.widths());
    }

    /// Stores some of the rows that were put off. Returns false if there were none.
    pub(crate) fn settle(&mut self) -> bool {
        self.recent = 0;
        let Some(pile) = self.backlog.pop(self.widths()) else { return false };
        self.store(&pile, &[]);
        self.tidy();
        true
    }

    /// After inserting `batch`, replaces the rows of each key that it has taken past a power of two.
    pub(crate) fn thin(&mut self, batch: &Batch, thin: impl Fn(Batch) -> Batch) {
        let mut found = self.find(batch).buckets;
        found.sort_unstable_by_key(|&(_, address)| address);
        let keys = &batch.columns[..self.key_columns];
        let (units, width) = (self.keys.seek(keys, batch.len(), |_| {}), self.keys.width());
        let (mut kept, mut finders) = (Batch::default(), Vec::new());
        for new in found.chunk_by(|a, b| a.1 == b.1) {
            let ((finder, address), stride) = (new[0], self.stride());
            let now = self.bucket(address).len() / stride;
            if now > 2 && now.ilog2() > now.saturating_sub(new.len()).max(1).ilog2() {
                kept.append(thin(self.decode(self.bucket(address))));
                finders.resize(kept.len(), finder);
                self.clear(&units[finder as usize * width..][..width]);
            }
        }
        if !kept.is_empty() {
            kept.columns.splice(0..0, keys.iter().map(|key| Arc::new(key.gather(&finders))));
            self.insert(&kept);
        }
    }

    fn encode(&mut self, batch: &Batch) -> Encoded {
        let (key_columns, value_columns) = batch.columns.split_at(self.key_columns);
        let add = |sum: u64, diff: &Diff| sum.saturating_add(diff.unsigned_abs());
        self.traffic = batch.diffs.iter().fold(self.traffic, add);
        let (keys, mut rows) = loop {
            // Any rebuild may give the table counts, if it finds repeats.
            if self.traffic > i32::MAX as u64 && self.count_width == 1 {
                self.rebuild([None; 2], 2);
            }
            let keys = self.keys.encode(key_columns, batch.len(), 0);
            match (keys, self.values.encode(value_columns, batch.len(), self.count_width)) {
                (Ok(keys), Ok(values)) => break (keys, values),
                (keys, values) => self.rebuild([keys.err(), values.err()], self.count_width),
            }
        };
        if self.count_width > 0 {
            for (row, &diff) in rows.chunks_exact_mut(self.stride()).zip(&batch.diffs) {
                write(&mut row[self.values.width()..], &[], diff);
            }
        }
        Encoded { hashes: self.slots.hashes(&keys, self.keys.width(), batch.len()), keys, rows }
    }

    pub(super) fn store_backlog(&mut self) {
        while let Some(pile) = self.backlog.pop(self.widths()) {
            self.store(&pile, &[]);
        }
    }

    /// Without `diffs`, the rows have their own counts. Returns how many it has stored, before one
    /// that needs a count where the table has none.
    fn store(&mut self, Encoded { hashes, keys, rows }: &Encoded, diffs: &[Diff]) -> usize {
        let ([key_width, stride], width) = (self.widths(), self.values.width());
        let key = |row: usize| &keys[row * key_width..][..key_width];
        let diff = |row: usize| {
            diffs.get(row).copied().unwrap_or_else(|| count(&rows[row * stride..][width..stride]))
        };
        let has_counts = self.count_width > 0;
        let adds = |row: usize| {
            if has_counts { diff(row) > 0 } else { diffs.get(row).is_none_or(|&it| it == 1) }
        };
        let (known, mut visits, mut row) = (self.slots.len(), 0, 0);
        while row < hashes.len() {
            let end = hashes.len().min(row + PASS_ROWS);
            self.slots.fit(end - row);
            self.prefetch(&hashes[row..end], self.is_scattered || !(row..end).all(adds));
            while row < end {
                let (first, hash) = (row, hashes[row]);
                (row, visits) = (row + 1, visits + 1);
                if !adds(first) {
                    let units = &rows[first * stride..row * stride];
                    if has_counts {
                        self.add(hash, key(first), units);
                    } else if diff(first) != -1 || !self.take_back(hash, key(first), units) {
                        return first;
                    }
                    continue;
                }
                while hashes.get(row) == Some(&hash)
                    && adds(row)
                    && (key_width < 2 || same(key(first), key(row)))
                {
                    row += 1;
                }
                self.append(hash, key(first), &rows[first * stride..row * stride], row - first);
            }
        }
        self.is_scattered = 2 * (visits + known).saturating_sub(self.slots.len()) > hashes.len();
        hashes.len()
    }

    /// The buckets are loaded too if many of them may exist.
    fn prefetch(&self, hashes: &[u32], with_buckets: bool) {
        if self.slots.is_cached() {
            return;
        }
        self.slots.prefetch(hashes);
        if !with_buckets {
            return;
        }
        let (mut addresses, mut count, mut last) = ([0; PASS_ROWS], 0, None);
        for &hash in hashes.iter().filter(|&&hash| last.replace(hash) != Some(hash)) {
            if let Ok(at) = self.slots.find(hash, |_| true) {
                addresses[count] = self.slots.value(at);
                count += 1;
            }
        }
        black_box(addresses[..count].iter().fold(0, |all, &it| all ^ self.arena.at(it)[0]));
    }

    /// For `more` rows of one key, whose counts are positive.
    #[inline]
    fn append(&mut self, hash: u32, key: &[u32], rows: &[u32], more: usize) {
        let (head, stride) = (self.head(), self.stride());
        // Rows with no values are all equal, and so are summed.
        let most = if self.values.width() == 0 { 1 } else { SMALL_ROWS };
        let is_small = |len: usize| len <= most && head + len * stride <= SMALL_UNITS;
        let found = self.slot(hash, key).map(|slot| (slot, self.slots.value(slot)));
        match found.map(|(slot, address)| (slot, address, self.arena.at(address)[0].into())) {
            Err(slot) if is_small(more) => {
                let header = Header::Small { len: more, capacity: more, owes: false };
                let address = self.arena.push(header.into(), &key[..head - 1], rows);
                self.keys.retain(key);
                self.slots.insert(slot, hash, address);
            }
            Ok((slot, mut address, Header::Small { len, mut capacity, owes: false }))
                if is_small(len + more) =>
            {
                if len + more > capacity {
                    let wanted = [len + more, (len + more.max(len.div_ceil(2))).min(SMALL_ROWS)];
                    let extra = wanted.map(|rows| (rows - capacity) * stride);
                    let moved = self.arena.lengthen(address, head + capacity * stride, extra);
                    (capacity, address) = (wanted[usize::from(moved != address)], moved);
                    self.slots.set(slot, address);
                }
                let block = self.arena.at_mut(address);
                block[0] = Header::Small { len: len + more, capacity, owes: false }.into();
                block[head + len * stride..][..rows.len()].copy_from_slice(rows);
            }
            Ok((.., Header::Large(at))) if !self.large[at].owes => {
                reserve(&mut self.large[at].units, rows.len());
                self.large[at].units.extend_from_slice(rows);
                self.values.retain_all(rows, stride);
                return self.sum_repeats(at);
            }
            _ => return rows.chunks_exact(stride).for_each(|row| self.add(hash, key, row)),
        }
        self.values.retain_all(rows, stride);
    }

    /// Removes a row that has no count, unless it is absent or would take long to find.
    #[inline]
    fn take_back(&mut self, hash: u32, key: &[u32], row: &[u32]) -> bool {
        let (head, Ok(slot)) = (self.head(), self.slot(hash, key)) else { return false };
        let block = self.arena.at_mut(self.slots.value(slot));
        let Header::Small { len, capacity, owes } = block[0].into() else { return false };
        let rows = &mut block[head..][..len * row.len()];
        let Some(at) = (0..len).find(|at| same(&rows[at * row.len()..], row)) else { return false };
        (0..row.len())
            .for_each(|unit| rows[at * row.len() + unit] = rows[(len - 1) * row.len() + unit]);
        block[0] = Header::Small { len: len - 1, capacity, owes }.into();
        self.values.release(row);
        if len == 1 {
            self.remove(slot, key, capacity);
        }
        true
    }

    /// For any one row.
    fn add(&mut self, hash: u32, key: &[u32], row: &[u32]) {
        let (head, stride) = (self.head(), self.stride());
        let (value, diff) = (&row[..self.values.width()], count(&row[self.values.width()..]));
        let slot = match self.slot(hash, key) {
            Ok(slot) => slot,
            Err(slot) => {
                let address = self.arena.allocate(head + stride);
                let block = self.arena.at_mut(address);
                block[0] = Header::Small { len: 0, capacity: 1, owes: false }.into();
                block[1..head].iter_mut().zip(key).for_each(|(cell, &unit)| *cell = unit);
                self.keys.retain(key);
                self.slots.insert(slot, hash, address);
                slot
            }
        };
        let mut address = self.slots.value(slot);
        let mut block = self.arena.at_mut(address);
        let (mut len, mut capacity, mut owes) = match Header::from(block[0]) {
            Header::Small { len, capacity, owes } => (len, capacity, owes),
            Header::Large(at) => return self.add_to_large(key, at, value, diff),
        };
        let mut diff = diff;
        if diff < 0 || owes || value.is_empty() {
            let rows = &mut block[head..][..len * stride];
            (len, owes) = cancel(rows, stride, value, &mut diff, &mut self.values);
        }
        if diff != 0 {
            if len == capacity {
                let units = head + len * stride;
                if len >= SMALL_ROWS || units > SMALL_UNITS {
                    let at = self.enlarge(address, len, owes);
                    return self.add_to_large(key, at, value, diff);
                }
                let more = len.div_ceil(2).min(SMALL_ROWS - len);
                let moved = self.arena.lengthen(address, units, [stride, more * stride]);
                capacity += if moved == address { 1 } else { more };
                address = moved;
                self.slots.set(slot, address);
                block = self.arena.at_mut(address);
            }
            write(&mut block[head + len * stride..][..stride], value, diff);
            self.values.retain(value);
            (len, owes) = (len + 1, owes | (diff < 0));
        }
        block[0] = Header::Small { len, capacity, owes }.into();
        if len == 0 {
            self.remove(slot, key, capacity);
        }
    }

    fn clear(&mut self, key: &[u32]) {
        let Ok(slot) = self.slot(self.slots.hash(key), key) else { return };
        let (address, stride) = (self.slots.value(slot), self.stride());
        self.bucket(address).to_vec().chunks_exact(stride).for_each(|row| self.values.release(row));
        match Header::from(self.arena.at(address)[0]) {
            Header::Small { capacity, .. } => self.remove(slot, key, capacity),
            Header::Large(at) => {
                self.large[at] = Large::default();
                self.free_large.push(at as u32);
                self.remove(slot, key, 0);
            }
        }
    }

    fn remove(&mut self, slot: usize, key: &[u32], capacity: usize) {
        self.slots.remove(slot);
        self.keys.release(key);
        self.arena.give_up(self.head() + capacity * self.stride());
    }

    /// Moves a full bucket out of the arena.
    #[cold]
    fn enlarge(&mut self, address: u32, len: usize, owes: bool) -> usize {
        let large = Large { units: self.bucket(address).to_vec(), doubtful: 0, owes, checked: 0 };
        let at = self.free_large.pop().map_or(self.large.len(), |at| at as usize);
        self.large.resize_with(self.large.len().max(at + 1), Large::default);
        self.large[at] = large;
        self.arena.give_up(len * self.stride());
        self.arena.at_mut(address)[0] = Header::Large(at).into();
        at
    }

    fn add_to_large(&mut self, key: &[u32], at: usize, value: &[u32], diff: Diff) {
        let (stride, large) = (self.stride(), &mut self.large[at]);
        let end = large.units.len();
        reserve(&mut large.units, stride);
        large.units.resize(end + stride, 0);
        write(&mut large.units[end..], value, diff);
        self.values.retain(value);
        large.doubtful += usize::from(diff < 0 || large.owes);
        if large.doubtful > 0 && 4 * large.doubtful * stride >= end {
            large.consolidate(stride, &mut self.values);
            if large.units.is_empty() {
                self.clear(key);
            }
        } else if diff > 0 && !large.owes && large.doubtful == 0 {
            self.sum_repeats(at);
        }
    }

    /// Each copy would be matched on its own. A table without counts gets them when it is tidied.
    #[inline]
    fn sum_repeats(&mut self, at: usize) {
        let (stride, large) = (self.stride(), &mut self.large[at]);
        if large.doubtful == 0 && large.has_begun_to_repeat(stride, self.values.width()) {
            match self.count_width {
                0 => self.needs_counts = true,
                _ => large.consolidate(stride, &mut self.values),
            }
        }
    }
}
