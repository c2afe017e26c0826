//! A foreign key with its two tables: the keys that rows have, and how a violation is worded.
//!
//! *Values* are the constraint's columns of one side, in its order. *Keys* are values in the
//! parent's canonical form, so the keys of both sides compare as stored.

use std::sync::Arc;

use foldhash::HashMap;
use tidewell_data::packed::{Packed, pack_row};
use tidewell_data::{Batch, Env, Error, Result, SqlState};
use tidewell_plan::{ArrangementId, ColumnId, Expr, Layout};
use tidewell_planner::{Catalog, ForeignKey, ObjectKind, Table, TableColumn, as_parent_key};

use crate::session::violation::render;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Side {
    Child,
    Parent,
}

pub(super) struct Link {
    pub(super) key: Arc<ForeignKey>,
    /// The table that has the key.
    pub(super) holder: ArrangementId,
    /// The same, or its facade if it is a partition.
    pub(super) child: Arc<Table>,
    /// The key as it is of the rows that `child` stores.
    pub(super) stored: Arc<ForeignKey>,
    /// Which of those rows a partition has.
    share: Option<Expr>,
    pub(super) parent: Arc<Table>,
    /// For each part of the parent's unique key, its place in the constraint.
    parent_order: Vec<usize>,
}

/// An arrangement of the child whose key starts with some of the constraint's columns.
pub(super) struct Access {
    pub(super) id: ArrangementId,
    /// The place in the constraint of each of those.
    pub(super) prefix: Vec<usize>,
}

/// For each distinct key, the first row that has it.
pub(super) struct KeyRows(HashMap<Packed, u32>);

impl Link {
    /// The key as the catalog has it now, whatever it is called, unless it has been dropped.
    pub(super) fn find(
        catalog: &Catalog,
        child: ArrangementId,
        key: &Arc<ForeignKey>,
    ) -> Result<Option<Self>> {
        let Some(child) = catalog.table(child) else { return Ok(None) };
        let alike = child.foreign_keys.iter().filter(|it| {
            (it.key, &it.columns, &it.referenced) == (key.key, &key.columns, &key.referenced)
        });
        let found = alike.min_by_key(|it| it.name != key.name);
        found.map(|key| Self::new(catalog, child, key)).transpose()
    }

    pub(super) fn new(
        catalog: &Catalog,
        child: &Arc<Table>,
        key: &Arc<ForeignKey>,
    ) -> Result<Self> {
        let place = |part: &Expr| {
            key.referenced.iter().position(|&at| part.columns().contains(&ColumnId(at)))
        };
        let order = layout(catalog, key.key).and_then(|it| it.key().iter().map(place).collect());
        let (parent, parent_order) = (catalog.table(key.parent).cloned().zip(order))
            .ok_or_else(|| Error::internal("a foreign key has lost its parent"))?;
        let (own, child) = (child, Arc::clone(catalog.as_stored(child)));
        let (share, mut stored) = (child.share(), Arc::clone(key));
        if share.is_some() {
            let ForeignKey { columns, cleared, .. } = Arc::make_mut(&mut stored);
            for at in columns.iter_mut().chain(cleared) {
                *at = own
                    .position_in(&child, *at)
                    .ok_or_else(|| Error::internal("a partition differs from its parent"))?;
            }
        }
        Ok(Self {
            key: Arc::clone(key),
            holder: own.id,
            child,
            stored,
            share,
            parent,
            parent_order,
        })
    }

    /// Of whole stored rows. Those of other partitions get NULLs, and so need no parent and have none.
    pub(super) fn values(&self, side: Side, rows: &Batch) -> Batch {
        let positions = self.side(side).1;
        if rows.is_empty() {
            Batch::empty(positions.len())
        } else if let (Side::Child, Some(share)) = (side, &self.share) {
            let masked = |&at: &usize| {
                let ty = &self.child.stored_types[at];
                let arm = (share.clone(), Expr::column(ColumnId(at), ty.clone()));
                Expr::case(vec![arm], Expr::null(ty.clone())).evaluate(
                    rows,
                    &Env::default(),
                    &mut Vec::new(),
                )
            };
            Batch { columns: positions.iter().map(masked).collect(), diffs: rows.diffs.clone() }
        } else {
            rows.clone().project(positions)
        }
    }

    pub(super) fn keys(&self, side: Side, values: &Batch) -> Result<Batch> {
        let env = Env::default();
        let part = |at| self.key_part(side, at, at)?.try_evaluate(values, &env);
        let columns = (0..values.width()).map(part).collect::<Result<_>>()?;
        Ok(Batch { columns, diffs: values.diffs.clone() })
    }

    /// Of whole stored rows of the child.
    pub(super) fn child_keys(&self, rows: &Batch) -> Result<Batch> {
        self.keys(Side::Child, &self.values(Side::Child, rows))
    }

    /// Those of a child's values that need a parent. None can have one that includes a NULL.
    pub(super) fn demands(&self, values: Batch) -> Batch {
        if !values.columns.iter().any(|column| column.may_have_nulls()) {
            return values;
        }
        let least = if self.key.match_full { 1 } else { values.width() };
        values.retain(|values, row| values.row(row).filter(|it| !it.is_null()).count() >= least)
    }

    pub(super) fn in_parent_order(&self, keys: &Batch) -> Batch {
        keys.clone().project(&self.parent_order)
    }

    /// The arrangement of the child that narrows a search the most.
    pub(super) fn access(&self, catalog: &Catalog) -> Result<Option<Access>> {
        let parts = self.stored.columns.iter().enumerate();
        let parts = parts.map(|(at, &stored)| self.key_part(Side::Child, at, stored));
        let parts = parts.collect::<Result<Vec<_>>>()?;
        let ids = [self.child.id].into_iter().chain(catalog.indexes(self.child.id).map(|it| it.id));
        let accesses = ids.filter_map(|id| {
            let place = |part: &Expr| parts.iter().position(|it| it.same_as(part));
            let prefix: Vec<_> = layout(catalog, id)?.key().iter().map_while(place).collect();
            (!prefix.is_empty()).then_some(Access { id, prefix })
        });
        Ok(accesses.max_by_key(|access| access.prefix.len()))
    }

    /// The error for a row of one side's values.
    pub(super) fn violation(&self, side: Side, values: &Batch, row: u32, env: &Env) -> Error {
        let (name, child, parent) = (&self.key.name, &self.child.name, &self.parent.name);
        let (table, positions) = self.side(side);
        let fields = positions.iter().filter_map(|&at| column(table, at)).map(|it| &it.field);
        let (names, texts): (Vec<_>, Vec<_>) = (fields.zip(values.row(row as usize)))
            .map(|(field, value)| (field.name.as_str(), render(value, &field.ty, env)))
            .unzip();
        let key = format!("Key ({})=({})", names.join(", "), texts.join(", "));
        let violates = format!("violates foreign key constraint \"{name}\"");
        let message = match side {
            Side::Child => format!("insert or update on table \"{child}\" {violates}"),
            Side::Parent => {
                format!("update or delete on table \"{parent}\" {violates} on table \"{child}\"")
            }
        };
        let detail = match side {
            Side::Parent => format!("{key} is still referenced from table \"{child}\"."),
            Side::Child if values.row(row as usize).any(|value| value.is_null()) => {
                "MATCH FULL does not allow mixing of null and nonnull key values.".to_owned()
            }
            Side::Child => format!("{key} is not present in table \"{parent}\"."),
        };
        Error::new(SqlState::FOREIGN_KEY_VIOLATION, message).with_detail(detail)
    }

    fn side(&self, side: Side) -> (&Table, &[usize]) {
        match side {
            Side::Child => (&self.child, &self.stored.columns),
            Side::Parent => (&self.parent, &self.key.referenced),
        }
    }

    /// The key of the constraint's column number `at`, read from the position `from`.
    fn key_part(&self, side: Side, at: usize, from: usize) -> Result<Expr> {
        let (table, positions) = self.side(side);
        let value = Expr::column(ColumnId(from), table.stored_types[positions[at]].clone());
        as_parent_key(value, &self.parent.stored_types[self.key.referenced[at]])
    }
}

impl KeyRows {
    pub(super) fn of(keys: &Batch) -> Self {
        let rows = (0..keys.len() as u32).rev();
        let mut buffer = Vec::new();
        Self(rows.map(|row| (packed(keys, row as usize, &mut buffer), row)).collect())
    }

    /// In order.
    pub(super) fn rows(&self) -> Vec<u32> {
        let mut rows: Vec<_> = self.0.values().copied().collect();
        rows.sort_unstable();
        rows
    }

    /// The rows of `keys` that have one of these keys, and for each the row that had it first.
    pub(super) fn matches(&self, keys: &Batch) -> (Vec<u32>, Vec<u32>) {
        let mut buffer = Vec::new();
        let found = |row| Some((row as u32, *self.0.get(&packed(keys, row, &mut buffer))?));
        (0..keys.len()).filter_map(found).unzip()
    }
}

pub(super) fn packed(keys: &Batch, row: usize, buffer: &mut Vec<u8>) -> Packed {
    buffer.clear();
    pack_row(&keys.columns, row, buffer);
    Packed::from_slice(buffer)
}

pub(super) fn distinct(keys: &Batch) -> Batch {
    keys.gather(&KeyRows::of(keys).rows())
}

pub(super) fn column(table: &Table, stored: usize) -> Option<&TableColumn> {
    table.columns.iter().find(|column| column.stored == stored)
}

fn layout(catalog: &Catalog, id: ArrangementId) -> Option<&Layout> {
    match &catalog.get(id)?.kind {
        ObjectKind::Table(table) => Some(&table.layout),
        ObjectKind::Index(index) => Some(&index.layout),
        _ => None,
    }
}
