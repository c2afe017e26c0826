//! Gathers the changes of one table in columns, until they are committed.

use std::sync::Arc;

use tidewell_data::{Batch, Column, Env, Result};
use tidewell_dataflow::Pinned;
use tidewell_functions::format::read_text;
use tidewell_planner::Table;

use super::drift::check_column;
use super::resolve::{Edits, Step, unidentified};
use super::unfit;
use super::upstream::pgoutput::{Attribute, Cell, Old, Tuple};

/// Any error means that the table cannot follow upstream further.
pub(super) struct Changes {
    pub(super) table: Arc<Table>,
    /// For each stored column, its place among the table's visible ones and in upstream's rows.
    /// It is empty until upstream has described the table.
    places: Vec<Option<(usize, usize)>>,
    edits: Edits,
    is_truncated: bool,
    env: Env,
}

impl Changes {
    pub(super) fn new(table: &Arc<Table>) -> Self {
        let (edits, table) = (Edits::new(table), Arc::clone(table));
        Self { table, places: Vec::new(), edits, is_truncated: false, env: Env::default() }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.edits.steps.is_empty() && !self.is_truncated
    }

    pub(super) fn adds_rows(&self) -> bool {
        !self.edits.added[0].is_empty()
    }

    /// Finds the table's columns among upstream's, which may be more.
    pub(super) fn describe(&mut self, sent: &[Attribute<'_>]) -> Result<()> {
        self.places = vec![None; self.table.layout.width()];
        let has_identity = sent.iter().any(|it| it.identifies);
        let origins = self.table.origin.iter().flat_map(|origin| &origin.columns);
        for (visible, (column, origin)) in self.table.columns.iter().zip(origins).enumerate() {
            let place = sent.iter().position(|it| it.name == origin.name.as_bytes());
            check_column(origin, place.map(|at| (sent[at].type_oid, sent[at].modifier)))?;
            if column.not_null && has_identity && place.is_some_and(|at| !sent[at].identifies) {
                return Err(unfit("its replica identity has changed upstream"));
            }
            self.places[column.stored] = place.map(|place| (visible, place));
        }
        Ok(())
    }

    pub(super) fn push<'a>(
        &mut self,
        old: Option<Old<'a>>,
        mut new: Option<Tuple<'a>>,
    ) -> Result<()> {
        if self.places.is_empty() {
            return Err(unfit("upstream sent a change before it described the table"));
        }
        let old = match (&old, &mut new) {
            (None, _) => None,
            (Some(Old::SameKey), _) if self.table.has_row_id() => return Err(unidentified()),
            (Some(Old::SameKey), new) => new.as_ref(),
            (Some(Old::Sent(old)), new) => {
                for (new, old) in new.iter_mut().flatten().zip(old) {
                    if *new == Cell::Unchanged && matches!(old, Cell::Text(_)) {
                        *new = *old;
                    }
                }
                Some(old)
            }
        };
        let removed = old.map(|row| self.read(row, Side::Old)).transpose()?;
        let added = new.as_ref().map(|row| self.read(row, Side::New)).transpose()?;
        self.edits.steps.push(Step { removed, added });
        Ok(())
    }

    pub(super) fn truncate(&mut self) -> Result<()> {
        (self.edits, self.is_truncated) = (Edits::new(&self.table), true);
        Ok(())
    }

    /// The change to the table's `stored` rows.
    pub(super) fn take(&mut self, stored: &Pinned) -> Result<Batch> {
        let edits = std::mem::replace(&mut self.edits, Edits::new(&self.table));
        if !std::mem::take(&mut self.is_truncated) {
            return edits.resolve(&self.table, Some(stored));
        }
        let mut change = stored.rows(self.table.id)?.negate();
        change.append(edits.resolve(&self.table, None)?);
        Ok(change)
    }

    /// Appends a row to one side, and gives its number there. A key alone stands for an old row.
    fn read(&mut self, row: &[Cell<'_>], side: Side) -> Result<u32> {
        let Edits { removed, added, gaps, .. } = &mut self.edits;
        let (columns, is_bag) =
            (if side == Side::Old { removed } else { added }, self.table.has_row_id());
        let number =
            u32::try_from(columns[0].len()).map_err(|_| unfit("a transaction is too large"))?;
        for (stored, (column, place)) in columns.iter_mut().zip(&self.places).enumerate() {
            let Some((visible, place)) = *place else {
                push_hidden(&self.table, stored, column);
                continue;
            };
            let own = &self.table.columns[visible];
            let name = &own.field.name;
            match row.get(place) {
                _ if side == Side::Old && !is_bag && !own.not_null => column.push_null(),
                Some(Cell::Text(text)) => {
                    read_text(text, &own.field.ty, &self.env, column).map_err(|error| {
                        unfit(format!("a value of column \"{name}\" cannot be read"))
                            .with_detail(&error.message)
                    })?;
                }
                Some(Cell::Null) if !own.not_null => column.push_null(),
                Some(Cell::Null) => return Err(unfit(format!("key column \"{name}\" is NULL"))),
                Some(Cell::Unchanged) if !is_bag && !own.not_null => {
                    gaps.push((stored, number));
                    column.push_null();
                }
                _ => return Err(unidentified()),
            }
        }
        Ok(number)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Old,
    New,
}

/// Turns rows that have the table's visible columns into stored ones.
pub(crate) fn stored_rows(table: &Table, rows: Batch) -> Batch {
    let column = |stored| match table.columns.iter().position(|it| it.stored == stored) {
        Some(visible) => Arc::clone(&rows.columns[visible]),
        None => {
            let mut one = Column::default();
            push_hidden(table, stored, &mut one);
            Arc::new(Column::repeat(one.get(0), rows.len()))
        }
    };
    Batch { columns: (0..table.layout.width()).map(column).collect(), diffs: rows.diffs }
}

/// A bag's row id is 0, and a dropped column is NULL.
fn push_hidden(table: &Table, stored: usize, column: &mut Column) {
    if table.row_id == Some(stored) { column.push_word(0) } else { column.push_null() }
}
