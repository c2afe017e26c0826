//! Finds the rows of a growing edge that other rows have made redundant.

use tidewell_data::{Batch, Datum, Type, key};
use tidewell_lattice::Lattice as _;
use tidewell_lattice::lattices::{Cell, CellKind, Spelled};
use tidewell_plan::{Growth, Lattice, Role};

/// A row is compared with only so many others. Unrelated rows may share their fixed columns.
const MOST_RIVALS: usize = 8;

pub(crate) struct Dominance {
    /// The columns that do not grow, and then those that do.
    order: Vec<usize>,
    growing: Vec<Growing>,
    types: Vec<Type>,
}

struct Growing {
    kind: CellKind,
    column: usize,
    rank: usize,
}

/// The lattice of a column of type `ty`.
pub(crate) fn cell_kind(lattice: Lattice, ty: &Type) -> CellKind {
    let element = || ty.element().unwrap_or(ty).clone();
    match lattice {
        Lattice::Min => CellKind::Min,
        Lattice::Max => CellKind::Max,
        Lattice::MinBy(_) => CellKind::MinBy,
        Lattice::MaxBy(_) => CellKind::MaxBy,
        Lattice::BitOr => CellKind::BitOr,
        Lattice::BitAnd => CellKind::BitAnd,
        Lattice::SetUnion => CellKind::SetUnion(element()),
        Lattice::SetIntersect => CellKind::SetIntersect(element()),
    }
}

impl Dominance {
    /// For rows without their first `keys` columns, which are fixed. `None` if the edge is a bag.
    pub(crate) fn new(growth: &Growth, types: &[Type], keys: usize) -> Option<Self> {
        let Growth::Grows(_) = growth else { return None };
        let (mut order, mut growing) = (Vec::new(), Vec::new());
        for (column, ty) in types[keys..].iter().enumerate() {
            let Role::Grows(lattice) = growth.role(keys + column) else {
                order.push(column);
                continue;
            };
            let rank = match lattice {
                // A rank among the keys is the same in all these rows, so the payload decides.
                Lattice::MinBy(rank) | Lattice::MaxBy(rank) => rank.checked_sub(keys),
                _ => None,
            };
            let (kind, rank) = (cell_kind(lattice, ty), rank.unwrap_or(column));
            growing.push(Growing { kind, column, rank });
        }
        order.extend(growing.iter().map(|it| it.column));
        Some(Self { order, growing, types: types[keys..].to_vec() })
    }

    /// Leaves one copy of each row that no other is found to be above.
    pub(crate) fn thin(&self, rows: Batch) -> Batch {
        let rows = rows.consolidate(&self.order);
        let fixed = &self.order[..self.order.len() - self.growing.len()];
        let canonical = |(column, ty): (&std::sync::Arc<_>, &Type)| {
            (!ty.is_own_key()).then(|| key::canonical(column, ty))
        };
        let keys: Vec<_> = rows.columns.iter().zip(&self.types).map(canonical).collect();
        let key = |column: usize, row| -> Datum<'_> {
            keys[column].as_ref().unwrap_or(&rows.columns[column]).get(row)
        };
        let cell = |it: &Growing, row| {
            let value = Spelled::new(key(it.column, row), rows.columns[it.column].get(row));
            Cell::from_deltas(it.kind.delta(value, key(it.rank, row)))
        };
        let is_above = |a: &[Cell], b: &[Cell]| a.iter().zip(b).all(|(a, b)| a.includes(b));
        let (mut kept, mut rivals) = (Vec::new(), Vec::<(u32, Vec<Cell>)>::new());
        for row in 0..rows.len() {
            let is_new = row > 0 && rows.compare(row - 1, &rows, row, fixed).is_ne();
            let settled = if is_new { rivals.len() } else { rivals.len() / MOST_RIVALS };
            kept.extend(rivals.drain(..settled).map(|(row, _)| row));
            let cells: Vec<_> = self.growing.iter().map(|it| cell(it, row)).collect();
            if !rivals.iter().any(|(_, rival)| is_above(rival, &cells)) {
                rivals.retain(|(_, rival)| !is_above(&cells, rival));
                rivals.push((row as u32, cells));
            }
        }
        kept.extend(rivals.into_iter().map(|(row, _)| row));
        Batch { diffs: vec![1; kept.len()], ..rows.gather(&kept) }
    }
}
