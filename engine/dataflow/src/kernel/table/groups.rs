//! Numbers distinct keys densely from zero.

use std::sync::Arc;

use tidewell_data::{BATCH_ROWS, Column};

use super::codec::{Codec, Misfit};
use super::slots::Slots;
use super::{PASS_ROWS, reserve, same};

pub(in crate::kernel) struct Groups {
    codec: Codec,
    slots: Slots,
    /// The key of each group in turn.
    keys: Vec<u32>,
}

impl Groups {
    pub(in crate::kernel) fn new(columns: usize) -> Self {
        Self::with(Codec::new(columns))
    }

    pub(in crate::kernel) fn len(&self) -> usize {
        self.slots.len()
    }

    pub(in crate::kernel) fn bytes(&self) -> usize {
        self.codec.bytes() + self.slots.bytes() + self.keys.capacity() * size_of::<u32>()
    }

    /// The group of each of `count` rows. New keys get the next numbers, in order.
    pub(in crate::kernel) fn number(&mut self, columns: &[Arc<Column>], count: usize) -> Vec<u32> {
        let keys = loop {
            match self.codec.encode(columns, count, 0) {
                Ok(keys) => break keys,
                Err(misfit) => self.rebuild(Some(misfit)),
            }
        };
        let width = self.codec.width();
        let mut numbers = self.slots.hashes(&keys, width, count);
        for (pass, hashes) in numbers.chunks_mut(PASS_ROWS).enumerate() {
            self.slots.fit(hashes.len());
            self.slots.prefetch(hashes);
            reserve(&mut self.keys, hashes.len() * width);
            let mut last = None;
            for (row, cell) in (pass * PASS_ROWS..).zip(hashes) {
                let number = match last {
                    Some((hash, number)) if hash == *cell && width < 2 => number,
                    _ => self.number_one(*cell, &keys[row * width..][..width]),
                };
                last = Some((std::mem::replace(cell, number), number));
            }
        }
        numbers
    }

    /// The group of each of `count` rows, if it has one.
    pub(in crate::kernel) fn find(
        &self,
        columns: &[Arc<Column>],
        count: usize,
    ) -> Vec<Option<u32>> {
        let mut absent = Vec::new();
        let (keys, width) =
            (self.codec.seek(columns, count, |row| absent.push(row)), self.codec.width());
        let find = |(row, hash): (usize, u32)| {
            let at = self.slot(hash, &keys[row * width..][..width]).ok()?;
            Some(self.slots.value(at))
        };
        let hashes = self.slots.hashes(&keys, width, count);
        let mut groups: Vec<_> = hashes.into_iter().enumerate().map(find).collect();
        absent.into_iter().for_each(|row| groups[row] = None);
        groups
    }

    pub(in crate::kernel) fn columns(&self, groups: &[u32]) -> Vec<Arc<Column>> {
        let units: Vec<u32> = match self.codec.width() {
            1 => groups.iter().map(|&group| self.keys[group as usize]).collect(),
            _ => groups.iter().flat_map(|&group| self.key(group)).copied().collect(),
        };
        self.codec.decode(&units, self.codec.width())
    }

    /// Removes a group, and gives the last one its number. Call [`Self::tidy`] after some.
    pub(in crate::kernel) fn swap_remove(&mut self, group: u32) {
        let (width, last) = (self.codec.width(), self.len() as u32 - 1);
        let slot_of =
            |of: &Self, group| of.slots.find(of.slots.hash(of.key(group)), |it| it == group);
        if let Ok(at) = slot_of(self, group) {
            self.slots.remove(at);
        }
        if let Ok(at) = slot_of(self, last) {
            self.slots.set(at, group);
        }
        let [start, end] = [group, last].map(|number| number as usize * width);
        self.codec.release(&self.keys[start..start + width]);
        self.keys.copy_within(end.., start);
        self.keys.truncate(end);
    }

    /// Gives back the memory of removed groups.
    pub(in crate::kernel) fn tidy(&mut self) {
        self.codec.sweep();
        if self.codec.is_sparse() || crate::kernel::is_sparse(self.keys.len(), self.keys.capacity())
        {
            self.rebuild(None);
        }
    }

    fn with(codec: Codec) -> Self {
        Self { codec, slots: Slots::default(), keys: Vec::new() }
    }

    #[inline]
    fn key(&self, group: u32) -> &[u32] {
        &self.keys[group as usize * self.codec.width()..][..self.codec.width()]
    }

    #[inline]
    fn slot(&self, hash: u32, key: &[u32]) -> Result<usize, usize> {
        self.slots.find(hash, |group| key.len() < 2 || same(self.key(group), key))
    }

    #[inline]
    fn number_one(&mut self, hash: u32, key: &[u32]) -> u32 {
        match self.slot(hash, key) {
            Ok(at) => self.slots.value(at),
            Err(at) => {
                let group = self.len() as u32;
                self.slots.insert(at, hash, group);
                key.iter().for_each(|&unit| self.keys.push(unit));
                self.codec.retain(key);
                group
            }
        }
    }

    /// Every group keeps its number.
    #[cold]
    fn rebuild(&mut self, misfit: Option<Misfit>) {
        let old = std::mem::replace(self, Self::with(self.codec.renewed(misfit)));
        for first in (0..old.len()).step_by(BATCH_ROWS) {
            let groups: Vec<u32> =
                (first as u32..old.len().min(first + BATCH_ROWS) as u32).collect();
            self.number(&old.columns(&groups), groups.len());
        }
    }
}
