//! The rows of one shard in a layout's order: distinct, with non-zero counts, and never empty.

use std::cmp::Ordering;
use std::ops::Range;
use std::sync::Arc;

use tidewell_data::{Batch, Column, Compact, Diff, Integers, sort};
use tidewell_plan::Layout;

use super::directory::Directory;

/// A shorter run is soon merged, so making its columns compact would not pay.
const COMPACT_ROWS: usize = 256;

#[derive(Clone)]
pub(crate) struct Run {
    pub(crate) columns: Vec<Compact>,
    pub(crate) diffs: Integers,
    pub(super) shard: usize,
    pub(super) net: Diff,
    pub(super) retractions: usize,
    pub(super) directory: Option<Directory>,
}

impl Run {
    pub(crate) fn sort(rows: Batch, layout: &Layout, shard: usize) -> Option<Arc<Self>> {
        if rows.is_empty() {
            return None;
        }
        let Batch { columns, diffs } = rows.consolidate(layout.order());
        Self::sorted(columns.into_iter(), diffs, layout, shard)
    }

    /// Each column is made compact before the next is asked for. The key's stay plain, for seeks.
    pub(super) fn sorted(
        columns: impl Iterator<Item = Arc<Column>>,
        diffs: Vec<Diff>,
        layout: &Layout,
        shard: usize,
    ) -> Option<Arc<Self>> {
        if diffs.is_empty() {
            return None;
        }
        let net = diffs.iter().fold(0, |sum: Diff, &diff| sum.saturating_add(diff));
        let retractions = diffs.iter().filter(|&&diff| diff < 0).count();
        let (is_short, mut directory) = (diffs.len() < COMPACT_ROWS, None);
        let key = &layout.order()[..layout.key().len().max(1).min(layout.order().len())];
        let store = |(at, mut column): (usize, Arc<Column>)| {
            if key.first() == Some(&at) {
                directory = Directory::new(&column);
            }
            if !is_short && !key.contains(&at) {
                return Compact::new(column);
            }
            Arc::get_mut(&mut column)
                .filter(|_| !is_short)
                .into_iter()
                .for_each(Column::shrink_to_fit);
            Compact::plain(column)
        };
        let columns = columns.enumerate().map(store).collect();
        let diffs = if is_short { Integers::wide(diffs) } else { Integers::narrow(&diffs) };
        Some(Arc::new(Self { columns, diffs, shard, net, retractions, directory }))
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.diffs.len()
    }

    pub(super) fn bytes(&self) -> usize {
        let columns: usize = self.columns.iter().map(Compact::bytes).sum();
        columns + self.diffs.bytes() + self.directory.as_ref().map_or(0, Directory::bytes)
    }

    pub(crate) fn slice(&self, rows: Range<usize>, columns: &[usize]) -> Batch {
        let columns = columns.iter().map(|&at| self.columns[at].slice(rows.clone())).collect();
        Batch { columns, diffs: self.diffs.to_vec(rows) }
    }

    /// All the rows, with their first `width` columns.
    pub(super) fn rows(&self, width: usize) -> Batch {
        self.slice(0..self.len(), &(0..width).collect::<Vec<_>>())
    }

    /// Compares a row with a row of `other`, by the columns `order` of both.
    #[inline]
    pub(crate) fn compare(
        &self,
        row: usize,
        other: &Self,
        other_row: usize,
        order: &[usize],
    ) -> Ordering {
        let mut each =
            order.iter().map(|&at| self.columns[at].compare(row, &other.columns[at], other_row));
        each.find(|ordering| ordering.is_ne()).unwrap_or(Ordering::Equal)
    }

    /// Its leading columns `key`, if it only adds rows and no two agree in those.
    pub(crate) fn distinct_additions(&self, key: &[usize]) -> Option<Batch> {
        let adds_once = self.retractions == 0 && self.net == self.len() as Diff;
        let keys = adds_once.then(|| self.slice(0..self.len(), key))?;
        sort::worst_step(&keys, &(0..key.len()).collect::<Vec<_>>()).is_lt().then_some(keys)
    }
}
