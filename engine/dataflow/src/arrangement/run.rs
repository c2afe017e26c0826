//! The rows of one shard in a layout's order: distinct, with non-zero counts, and never empty.

use std::cmp::Ordering;
use std::ops::Range;
use std::sync::Arc;

use tidewell_data::{BATCH_ROWS, Batch, Column, Compact, Diff, Integers, sort};
use tidewell_plan::Layout;

use super::directory::Directory;
use super::shelf::Shelf;

/// A shorter run is soon merged, so making its columns compact would not pay.
const COMPACT_ROWS: usize = 256;

#[derive(Clone)]
pub(crate) struct Run {
    pub(crate) columns: Vec<Compact>,
    pub(crate) diffs: Integers,
    pub(super) len: usize,
    pub(crate) shard: usize,
    pub(super) net: Diff,
    pub(super) retractions: usize,
    pub(super) directory: Option<Directory>,
    /// If it has one, the rows are there, and the columns are empty.
    pub(super) shelf: Option<Arc<Shelf>>,
}

impl Run {
    pub(crate) fn sort(rows: Batch, layout: &Layout, shard: usize) -> Option<Arc<Self>> {
        if rows.is_empty() {
            return None;
        }
        let Batch { columns, diffs } = rows.consolidate(layout.order());
        Self::sorted(columns.into_iter(), diffs, layout, shard)
    }

    /// Of rows that have only these of the layout's columns. The others are all zero.
    pub(crate) fn padded(
        rows: Batch,
        columns: &[usize],
        layout: &Layout,
        shard: usize,
    ) -> Option<Arc<Self>> {
        let place = |at: usize| columns.iter().position(|&it| it == at);
        let order: Vec<_> = layout.order().iter().filter_map(|&at| place(at)).collect();
        let Batch { columns: own, diffs } = rows.consolidate(&order);
        let zeros = Arc::new(Column::from_words(vec![0; diffs.len()]));
        let column = |at| Arc::clone(place(at).map_or(&zeros, |place| &own[place]));
        Self::sorted((0..layout.stored_width()).map(column), diffs, layout, shard)
    }

    /// Each column is made compact before the next is asked for. The key's stay plain, for seeks.
    pub(crate) fn sorted(
        columns: impl Iterator<Item = Arc<Column>>,
        diffs: Vec<Diff>,
        layout: &Layout,
        shard: usize,
    ) -> Option<Arc<Self>> {
        if diffs.is_empty() {
            return None;
        }
        let (is_short, mut directory) = (diffs.len() < COMPACT_ROWS, None);
        let key = Self::key_of(layout);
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
        Some(Arc::new(Self { directory, ..Self::of(columns, diffs, shard) }))
    }

    /// Of sorted rows that will not be kept for long.
    pub(super) fn plain(rows: Batch, shard: usize) -> Self {
        Self::of(rows.columns.into_iter().map(Compact::plain).collect(), rows.diffs, shard)
    }

    fn of(columns: Vec<Compact>, diffs: Vec<Diff>, shard: usize) -> Self {
        let net = diffs.iter().fold(0, |sum: Diff, &diff| sum.saturating_add(diff));
        let (len, retractions) = (diffs.len(), diffs.iter().filter(|&&diff| diff < 0).count());
        let diffs =
            if len < COMPACT_ROWS { Integers::wide(diffs) } else { Integers::narrow(&diffs) };
        Self { columns, diffs, len, shard, net, retractions, directory: None, shelf: None }
    }

    /// The columns by which rows are sought.
    pub(crate) fn key_of(layout: &Layout) -> &[usize] {
        &layout.order()[..layout.key().len().max(1).min(layout.order().len())]
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn bytes(&self) -> usize {
        let columns: usize = self.columns.iter().map(Compact::bytes).sum();
        let shelf = self.shelf.as_deref().map_or(0, Shelf::held_bytes);
        columns + self.diffs.bytes() + self.directory.as_ref().map_or(0, Directory::bytes) + shelf
    }

    pub(super) fn plain_bytes(&self) -> usize {
        if let Some(shelf) = &self.shelf {
            return shelf.plain_bytes;
        }
        let columns = self.columns.iter().map(|column| column.plain_bytes(self.len));
        columns.sum::<usize>() + self.len * size_of::<Diff>()
    }

    /// Some columns of its rows in order, a few rows at a time, as [`tidewell_store::to_bytes`] gives them.
    pub(crate) fn pieces(&self, columns: &[usize]) -> impl Iterator<Item = Vec<u8>> {
        let pages = self
            .shelf
            .iter()
            .flat_map(|shelf| shelf.pages().map(|it| shelf.rows(it).project(columns)));
        let slice = |start| self.slice(start..self.len.min(start + BATCH_ROWS), columns);
        let slices = (0..self.diffs.len()).step_by(BATCH_ROWS).map(slice);
        pages.chain(slices).map(|rows| tidewell_store::to_bytes(&rows))
    }

    /// It is not shelved.
    pub(crate) fn slice(&self, rows: Range<usize>, columns: &[usize]) -> Batch {
        let columns = columns.iter().map(|&at| self.columns[at].slice(rows.clone())).collect();
        Batch { columns, diffs: self.diffs.to_vec(rows) }
    }

    /// All the rows, with their first `width` columns.
    pub(super) fn rows(&self, width: usize) -> Batch {
        let columns = Vec::from_iter(0..width);
        match &self.shelf {
            Some(shelf) => {
                Batch::concat(width, shelf.pages().map(|it| shelf.rows(it).project(&columns)))
            }
            None => self.slice(0..self.len, &columns),
        }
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

    /// How many of `rows`, from the first on, are those of `others` with the opposite counts.
    pub(super) fn cancels(&self, rows: Range<usize>, other: &Self, others: Range<usize>) -> usize {
        let (most, mut done) = (rows.len().min(others.len()), 0);
        while done < most {
            let step = (most - done).min(done.clamp(8, BATCH_ROWS));
            let ahead = |of: &Range<usize>, count| of.start + done..of.start + done + count;
            let diffs = self.diffs.to_vec(ahead(&rows, step)).into_iter();
            let diffs = diffs.zip(other.diffs.to_vec(ahead(&others, step)));
            let mut same = diffs.take_while(|(a, b)| a.checked_add(*b) == Some(0)).count();
            for (mine, theirs) in self.columns.iter().zip(&other.columns) {
                if same == 0 {
                    break;
                }
                let (mine, theirs) =
                    (mine.slice(ahead(&rows, same)), theirs.slice(ahead(&others, same)));
                same = match mine.dense_words().zip(theirs.dense_words()) {
                    Some((mine, theirs)) => {
                        mine.iter().zip(theirs).take_while(|(a, b)| a == b).count()
                    }
                    None => mine.iter().zip(theirs.iter()).take_while(|(a, b)| a == b).count(),
                };
            }
            done += same;
            if same < step {
                break;
            }
        }
        done
    }

    /// Its leading columns `key`, if it only adds rows and no two agree in those.
    pub(crate) fn distinct_additions(&self, key: &[usize]) -> Option<Batch> {
        let adds_once = self.retractions == 0 && self.net == self.len() as Diff;
        let keys = adds_once.then(|| self.slice(0..self.len(), key))?;
        sort::worst_step(&keys, &(0..key.len()).collect::<Vec<_>>()).is_lt().then_some(keys)
    }
}
