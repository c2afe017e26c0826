//! Finding the parents and the children that keys have, and failing on a child with no parent.

use foldhash::HashMap;
use tidewell_data::packed::Packed;
use tidewell_data::{Batch, Result, SqlState, interrupt};
use tidewell_dataflow::{Matches, Pinned};
use tidewell_syntax::ast::LockStrength;

use super::link::{KeyRows, Link, Side, distinct, packed};
use crate::session::Session;

/// The rows of the child that have some keys.
pub(super) struct Children {
    pub(super) seen: Pinned,
    pub(super) rows: Batch,
    /// For each row, the position of its key.
    pub(super) keys: Vec<u32>,
}

/// Where a child that has no fitting index had each key, at one moment.
pub(super) struct Directory {
    /// The keys of the child's own arrangement.
    places: Batch,
    rows: HashMap<Packed, Vec<u32>>,
}

impl Session {
    /// The positions of the values that no parent has. It locks the keys of the others.
    pub(super) fn parentless(
        &mut self,
        link: &Link,
        side: Side,
        values: &Batch,
    ) -> Result<Vec<u32>> {
        if values.is_empty() {
            return Ok(Vec::new());
        }
        let keys = link.in_parent_order(&link.keys(side, values)?);
        Ok(unmatched(values.len(), &self.share_keys(&link.parent, link.key.key, &keys)?))
    }

    /// The first of the values that a child still has, though no parent does.
    pub(super) fn first_orphan(
        &mut self,
        link: &Link,
        side: Side,
        values: &Batch,
    ) -> Result<Option<u32>> {
        let missing = self.parentless(link, side, values)?;
        let keys = link.keys(side, &values.gather(&missing))?;
        Ok(self.first_referenced(link, &keys, None)?.map(|at| missing[at as usize]))
    }

    /// The first of the keys that a child has. It waits for whoever is deleting that child.
    pub(super) fn first_referenced(
        &mut self,
        link: &Link,
        keys: &Batch,
        directory: Option<&Directory>,
    ) -> Result<Option<u32>> {
        if keys.is_empty() {
            return Ok(None);
        }
        loop {
            let Children { seen, rows, keys: found } = self.children(link, keys, directory)?;
            let Some((row, &first)) = (0..).zip(&found).min_by_key(|&(_, key)| key) else {
                return Ok(None);
            };
            match self.lock_rows(&link.child, &seen, rows.gather(&[row]), LockStrength::KeyShare) {
                Ok(newest) if newest.changed == [false] => return Ok(Some(first)),
                Ok(_) => self.cancel.check()?,
                // A child that is newer than the snapshot stands in the way like any other.
                Err(error) if error.state == SqlState::SERIALIZATION_FAILURE => {
                    let still = self.children(link, keys, directory)?.keys.into_iter().min();
                    return still.map(Some).ok_or(error);
                }
                Err(error) => return Err(error),
            }
        }
    }

    /// As they are now. Through a directory, it misses the rows that have got their key since.
    pub(super) fn children(
        &mut self,
        link: &Link,
        keys: &Batch,
        directory: Option<&Directory>,
    ) -> Result<Children> {
        let child = link.child.id;
        let has_nulls = keys.columns.iter().any(|column| column.iter().any(|it| it.is_null()));
        let sought = match (directory, link.access(&self.catalog())?) {
            _ if has_nulls => None,
            (Some(directory), _) => Some((child, directory.places(keys))),
            (None, access) => access.map(|it| (it.id, keys.clone().project(&it.prefix))),
        };
        let ids: Vec<_> = sought.iter().map(|(id, _)| *id).filter(|&id| id != child).collect();
        let seen = self.read_newest(&[&[child], &ids[..]].concat())?;
        let (wanted, mut rows, mut found) = (KeyRows::of(keys), Batch::default(), Vec::new());
        let mut sift = |candidates: Batch| {
            let (kept, keys) = wanted.matches(&link.child_keys(&candidates)?);
            if !kept.is_empty() {
                rows.append(candidates.gather(&kept));
                found.extend(keys);
            }
            interrupt::check()
        };
        match sought {
            Some((id, prefixes)) => sift(seen.seek(id, &distinct(&prefixes))?.rows)?,
            None => seen.batches(child)?.try_for_each(sift)?,
        }
        Ok(Children { seen, rows, keys: found })
    }

    pub(super) fn directory(&mut self, link: &Link) -> Result<Directory> {
        let (layout, mut buffer) = (&link.child.layout, Vec::new());
        let (mut places, mut rows) =
            (Batch::empty(layout.key().len()), HashMap::<_, Vec<_>>::default());
        for batch in self.read_newest(&[link.child.id])?.batches(link.child.id)? {
            let keys = link.child_keys(&batch)?;
            for row in 0..keys.len() {
                let place = (places.len() + row) as u32;
                rows.entry(packed(&keys, row, &mut buffer)).or_default().push(place);
            }
            places.append(layout.keys(&batch)?);
            interrupt::check()?;
        }
        Ok(Directory { places, rows })
    }
}

impl Directory {
    fn places(&self, keys: &Batch) -> Batch {
        let mut buffer = Vec::new();
        let rows = (0..keys.len()).filter_map(|row| self.rows.get(&packed(keys, row, &mut buffer)));
        self.places.gather(&rows.flatten().copied().collect::<Vec<_>>())
    }
}

/// The positions, among `count` keys, of those that found no row.
pub(super) fn unmatched(count: usize, found: &Matches) -> Vec<u32> {
    let mut is_found = vec![false; count];
    found.keys.iter().for_each(|&key| is_found[key as usize] = true);
    (0..count as u32).filter(|&key| !is_found[key as usize]).collect()
}
