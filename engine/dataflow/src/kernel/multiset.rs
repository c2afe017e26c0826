//! An ordered bag of packed rows. Most groups are small, so a small bag is a sorted list.

use std::collections::BTreeMap;
use std::ops::{Bound, RangeBounds};

use smallvec::SmallVec;
use tidewell_data::Diff;
use tidewell_data::packed::Packed;

const LONGEST_LIST: usize = 32;

/// No count is zero. One may be negative while a time is open.
pub(crate) enum Multiset {
    List(SmallVec<[(Packed, Diff); 1]>),
    Tree(BTreeMap<Packed, Diff>),
}

impl Default for Multiset {
    fn default() -> Self {
        Self::List(SmallVec::new())
    }
}

impl Multiset {
    pub(crate) fn add(&mut self, row: &[u8], diff: Diff) {
        match self {
            _ if diff == 0 => {}
            Self::List(list) => match list.binary_search_by(|(other, _)| other[..].cmp(row)) {
                Ok(at) if list[at].1 + diff == 0 => drop(list.remove(at)),
                Ok(at) => list[at].1 += diff,
                Err(at) => {
                    list.insert(at, (Packed::from_slice(row), diff));
                    if list.len() > LONGEST_LIST {
                        *self = Self::Tree(list.drain(..).collect());
                    }
                }
            },
            Self::Tree(tree) => {
                use std::collections::btree_map::Entry;
                match tree.entry(Packed::from_slice(row)) {
                    Entry::Occupied(entry) if *entry.get() + diff == 0 => drop(entry.remove()),
                    Entry::Occupied(mut entry) => *entry.get_mut() += diff,
                    Entry::Vacant(entry) => drop(entry.insert(diff)),
                }
            }
        }
    }

    /// About how much memory it holds outside itself.
    pub(crate) fn heap_bytes(&self) -> usize {
        let entry = size_of::<(Packed, Diff)>();
        match self {
            Self::List(list) => {
                let entries = if list.spilled() { list.capacity() * entry } else { 0 };
                entries + list.iter().map(|(row, _)| spilled_bytes(row)).sum::<usize>()
            }
            // A tree's nodes are about two thirds full.
            Self::Tree(tree) => tree.keys().map(|row| entry * 3 / 2 + spilled_bytes(row)).sum(),
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        match self {
            Self::List(list) => list.is_empty(),
            Self::Tree(tree) => tree.is_empty(),
        }
    }

    pub(crate) fn is_single(&self) -> bool {
        matches!(self, Self::List(list) if list.len() == 1)
    }

    pub(crate) fn count(&self, row: &[u8]) -> Diff {
        self.first_from(row).filter(|(found, _)| *found == row).map_or(0, |(_, count)| count)
    }

    pub(crate) fn first(&self) -> Option<(&[u8], Diff)> {
        match self {
            Self::List(list) => list.first().map(|(row, count)| (&row[..], *count)),
            Self::Tree(tree) => tree.first_key_value().map(|(row, count)| (&row[..], *count)),
        }
    }

    pub(crate) fn pop_first_below(&mut self, bound: &[u8]) -> Option<(Packed, Diff)> {
        self.first().filter(|(row, _)| *row < bound)?;
        match self {
            Self::List(list) => Some(list.remove(0)),
            Self::Tree(tree) => tree.pop_first(),
        }
    }

    /// The least row that is not below `bound`.
    pub(crate) fn first_from(&self, bound: &[u8]) -> Option<(&[u8], Diff)> {
        match self {
            Self::List(list) => {
                let at = list.partition_point(|(row, _)| &row[..] < bound);
                list.get(at).map(|(row, count)| (&row[..], *count))
            }
            Self::Tree(tree) => {
                let mut from = tree.range::<[u8], _>((Bound::Included(bound), Bound::Unbounded));
                from.next().map(|(row, count)| (&row[..], *count))
            }
        }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&[u8], Diff)> {
        self.range(Bound::Unbounded, Bound::Unbounded)
    }

    pub(crate) fn range<'a>(
        &'a self,
        from: Bound<&[u8]>,
        to: Bound<&[u8]>,
    ) -> impl DoubleEndedIterator<Item = (&'a [u8], Diff)> + use<'a> {
        let (list, tree) = match self {
            Self::List(list) => {
                let start =
                    list.partition_point(|(row, _)| !(from, Bound::Unbounded).contains(&&row[..]));
                let end =
                    list.partition_point(|(row, _)| (Bound::Unbounded, to).contains(&&row[..]));
                (&list[start..end.max(start)], None)
            }
            Self::Tree(tree) => (&[][..], Some(tree.range::<[u8], _>((from, to)))),
        };
        let tree = tree.into_iter().flatten().map(|(row, count)| (&row[..], *count));
        list.iter().map(|(row, count)| (&row[..], *count)).chain(tree)
    }

    #[inline]
    pub(crate) fn last(&self) -> Option<(&[u8], Diff)> {
        match self {
            Self::List(list) => list.last().map(|(row, count)| (&row[..], *count)),
            Self::Tree(tree) => tree.last_key_value().map(|(row, count)| (&row[..], *count)),
        }
    }
}

/// The memory that a row holds outside itself.
pub(crate) fn spilled_bytes(row: &Packed) -> usize {
    if row.spilled() { row.capacity() } else { 0 }
}
