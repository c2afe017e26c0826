//! Merges operands with the stored rows of their keys, a column at a time.

use std::cmp::Ordering;
use std::sync::Arc;

use tidewell_data::sort::{self, SortKey};
use tidewell_data::{Batch, Column, Datum, Result, Type, key};
use tidewell_lattice::Lattice as _;
use tidewell_lattice::lattices::{Cell, Spelled};
use tidewell_plan::{Lattice, Layout, Role};

use crate::arrangement::Snapshot;
use crate::coordinator::write::conflict;
use crate::lattice::cell_kind;

/// How each stored column of a table merges.
#[derive(Clone)]
pub struct Merging(Vec<(Role, Type)>);

/// The rows that meet, for each key in order.
struct Groups {
    /// The operands, and then the stored rows.
    rows: Batch,
    operands: usize,
    /// A group's stored row comes first.
    members: Vec<u32>,
    /// Where each group starts in `members`, and then where the last ends.
    starts: Vec<u32>,
}

impl Merging {
    pub fn new(roles: &[Role], types: &[Type]) -> Self {
        Self(roles.iter().copied().zip(types.iter().cloned()).collect())
    }

    /// Puts each set in order, without repeats.
    pub fn sort_sets(&self, rows: &mut Batch) {
        for ((role, ty), values) in self.0.iter().zip(&mut rows.columns) {
            if let Role::Grows(lattice @ (Lattice::SetUnion | Lattice::SetIntersect)) = *role {
                let (kind, mut sorted) = (cell_kind(lattice, ty), Column::default());
                for set in values.iter() {
                    let delta = kind.delta(Spelled::plain(set), Datum::Null);
                    kind.write(&Cell::from_deltas(delta), &mut sorted);
                }
                *values = Arc::new(sorted);
            }
        }
    }

    /// Makes NULL each value that has no rank, and so can never be stored.
    pub fn clear_unranked(&self, rows: &mut Batch) {
        for (at, (role, _)) in self.0.iter().enumerate() {
            if let Role::Grows(Lattice::MinBy(rank) | Lattice::MaxBy(rank)) = *role
                && rows.columns[rank].may_have_nulls()
            {
                let pairs = rows.columns[at].iter().zip(rows.columns[rank].iter());
                let kept = pairs.map(|(value, rank)| if rank.is_null() { rank } else { value });
                rows.columns[at] = Arc::new(kept.collect());
            }
        }
    }

    /// The change that takes `current` to its merge with `operands`, in order of key.
    pub(in crate::coordinator) fn resolve(
        &self,
        operands: &[Batch],
        current: &Snapshot,
    ) -> Result<Batch> {
        let width = current.layout.width();
        if self.0.len() != width {
            return Err(conflict());
        }
        let groups = Groups::new(operands, current)?;
        let canonical = |((_, ty), values): (&(Role, Type), &Arc<Column>)| match ty.is_own_key() {
            true => Arc::clone(values),
            false => Arc::new(key::canonical(values, ty)),
        };
        let keys: Vec<_> = self.0.iter().zip(&groups.rows.columns).map(canonical).collect();
        let columns = (0..width).map(|at| self.merge_column(at, &groups, &keys));
        let merged = Batch::new(columns, vec![1; groups.starts.len() - 1]);
        Ok(groups.changes(&merged, &current.layout))
    }

    /// `keys` has the canonical form of each column.
    fn merge_column(&self, at: usize, groups: &Groups, keys: &[Arc<Column>]) -> Column {
        let ((role, ty), values) = (&self.0[at], &*groups.rows.columns[at]);
        let Role::Grows(lattice) = *role else {
            return values.gather(&groups.iter().map(|members| members[0]).collect::<Vec<_>>());
        };
        let (rank, better) = match lattice {
            Lattice::Min => (at, Some(Ordering::Less)),
            Lattice::Max => (at, Some(Ordering::Greater)),
            Lattice::MinBy(rank) => (rank, Some(Ordering::Less)),
            Lattice::MaxBy(rank) => (rank, Some(Ordering::Greater)),
            _ => (at, None),
        };
        let (kind, ranks, own_key) = (cell_kind(lattice, ty), &*keys[rank], ty.is_own_key());
        let delta = |&row: &u32| {
            let (row, value) = (row as usize, values.get(row as usize));
            let spelled = match own_key {
                true => Spelled::plain(value),
                false => Spelled::new(keys[at].get(row), value),
            };
            kind.delta(spelled, ranks.get(row))
        };
        let (mut merged, mut leaders) = (Column::with_capacity(groups.starts.len()), Vec::new());
        for members in groups.iter() {
            let contenders = match better {
                Some(better) if members.len() > 1 => best(members, ranks, better, &mut leaders),
                _ => members,
            };
            match contenders {
                [] => merged.push(values.get(members[0] as usize)),
                [only] => merged.push(values.get(*only as usize)),
                _ => {
                    let cell = Cell::from_deltas(contenders.iter().filter_map(delta));
                    kind.write(&cell, &mut merged);
                }
            }
        }
        merged
    }
}

impl Groups {
    fn new(operands: &[Batch], current: &Snapshot) -> Result<Self> {
        let mut rows = concat(current.layout.width(), operands);
        let (keys, count) = (current.layout.keys(&rows)?, rows.len());
        let parts: Vec<usize> = (0..keys.width()).collect();
        let order: Vec<_> = parts.iter().copied().map(SortKey::ascending).collect();
        let sorted = sort::permutation(&keys, &order);
        let same = |&a: &u32, &b: &u32| keys.compare(a as usize, &keys, b as usize, &parts).is_eq();
        let groups: Vec<&[u32]> = sorted.chunk_by(same).collect();
        let firsts: Vec<u32> = groups.iter().map(|group| group[0]).collect();
        let (stored, found) = current.look_up(&keys.gather(&firsts));
        // They share columns with `rows`, which would have to be copied to grow.
        drop(keys);
        let mut members = Vec::with_capacity(count + stored.len());
        let (mut starts, mut places) = (vec![0], count as u32..);
        for (group, found) in groups.into_iter().zip(found) {
            members.extend(places.by_ref().take(found.into()));
            members.extend_from_slice(group);
            starts.push(members.len() as u32);
        }
        rows.append(stored);
        Ok(Self { rows, operands: count, members, starts })
    }

    fn iter(&self) -> impl Iterator<Item = &[u32]> {
        self.starts.windows(2).map(|ends| &self.members[ends[0] as usize..ends[1] as usize])
    }

    /// Replaces each stored row with its group's row in `merged`, if they differ.
    fn changes(&self, merged: &Batch, layout: &Layout) -> Batch {
        const OLD: u32 = 0;
        const NEW: u32 = 1;
        // The columns of the key are equal, and those that are computed are not here.
        let rest = &layout.order()[layout.key().len()..];
        let mut picks = Vec::with_capacity(2 * merged.len());
        for (group, members) in self.iter().enumerate() {
            let (old, new) = ((OLD, members[0]), (NEW, group as u32));
            if (members[0] as usize) < self.operands {
                picks.push(new);
                continue;
            }
            match self.rows.compare(members[0] as usize, merged, group, rest) {
                Ordering::Less => picks.extend([old, new]),
                Ordering::Equal => {}
                Ordering::Greater => picks.extend([new, old]),
            }
        }
        let diffs = picks.iter().map(|&(source, _)| if source == NEW { 1 } else { -1 }).collect();
        let pairs = self.rows.columns.iter().zip(&merged.columns);
        Batch::new(pairs.map(|(old, new)| Column::interleave(&[old, new], &picks)), diffs)
    }
}

/// All the rows, with room for as many again.
fn concat(width: usize, batches: &[Batch]) -> Batch {
    let count: usize = batches.iter().map(Batch::len).sum();
    let whole = |at: usize| {
        let parts = batches.iter().map(|batch| &*batch.columns[at]);
        let bytes: usize = parts.clone().map(Column::byte_count).sum();
        let mut whole = Column::with_capacity(2 * count);
        for part in parts {
            whole.extend_from(part, 0..part.len());
            whole.reserve_bytes((2 * bytes).saturating_sub(whole.byte_count()));
        }
        whole
    };
    Batch::new((0..width).map(whole), vec![1; count])
}

/// The members with the best rank that is not NULL. The others cannot change the result, and
/// most often one is left, which needs no cell.
#[inline]
fn best<'a>(
    members: &[u32],
    ranks: &Column,
    better: Ordering,
    leaders: &'a mut Vec<u32>,
) -> &'a [u32] {
    leaders.clear();
    for &row in members.iter().rev().filter(|&&row| !ranks.is_null(row as usize)) {
        match leaders.first().map(|&leader| ranks.compare(row as usize, ranks, leader as usize)) {
            None | Some(Ordering::Equal) => {}
            Some(ordering) if ordering == better => leaders.clear(),
            Some(_) => continue,
        }
        leaders.push(row);
    }
    leaders
}
