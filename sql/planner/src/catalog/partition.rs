//! Partitioned tables and their partitions.
//!
//! The parent stores every row, so its keys and its views need know nothing of partitions. A
//! partition is a table whose own arrangement stays empty. It is read as a filter of the parent, and
//! written through its *facade*: the parent's table, with the partition's name, columns and rules.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use tidewell_plan::{ArrangementId, ColumnId, Expr};

use super::{Catalog, Check, Object, ObjectKind, Partitioning, Table, TableColumn};

/// By partition.
pub(super) type Facades = HashMap<ArrangementId, Arc<Table>>;

/// A table's part in partitioning.
#[derive(Clone, Debug)]
pub enum Kinship {
    None,
    Parent(Arc<Partitioning>),
    Partition {
        parent: ArrangementId,
    },
    /// No object has this one. [`Catalog::as_stored`] gives it.
    Facade {
        partition: ArrangementId,
        partitioning: Arc<Partitioning>,
    },
}

impl Table {
    /// Of a parent.
    pub fn partitioning(&self) -> Option<&Arc<Partitioning>> {
        if let Kinship::Parent(partitioning) = &self.kinship { Some(partitioning) } else { None }
    }

    /// The tables whose rows its arrangement has: itself, or a parent and all its partitions.
    pub fn residents(&self) -> impl Iterator<Item = ArrangementId> {
        let partitioning = match &self.kinship {
            Kinship::Parent(partitioning) | Kinship::Facade { partitioning, .. } => {
                Some(partitioning)
            }
            _ => None,
        };
        [self.id].into_iter().chain(partitioning.into_iter().flat_map(|it| it.partitions()))
    }

    /// Of a partition.
    pub fn parent(&self) -> Option<ArrangementId> {
        if let Kinship::Partition { parent } = self.kinship { Some(parent) } else { None }
    }

    /// Of a facade, which of the stored rows are its partition's.
    pub fn share(&self) -> Option<Expr> {
        let Kinship::Facade { partition, partitioning } = &self.kinship else { return None };
        Some(partitioning.condition(*partition))
    }

    /// Where `other` stores the column that has this one's name.
    pub fn position_in(&self, other: &Self, stored: usize) -> Option<usize> {
        let column = self.columns.iter().find(|column| column.stored == stored)?;
        Some(other.column(&column.field.name)?.stored)
    }

    /// The expression over the stored row of `other`, which has the columns that it reads.
    pub(crate) fn translate(&self, other: &Self, expr: &Expr) -> Expr {
        let mut expr = expr.clone();
        expr.rename(|id| self.position_in(other, id.0).map_or(id, ColumnId));
        expr
    }

    /// The columns by which a parent is partitioned.
    pub fn key_columns(&self) -> impl Iterator<Item = &TableColumn> {
        let key = self.partitioning().into_iter().flat_map(|it| &it.key);
        key.filter_map(|(at, _)| self.columns.iter().find(|column| column.stored == *at))
    }

    pub(crate) fn partitions(&self) -> Vec<ArrangementId> {
        self.partitioning().iter().flat_map(|it| it.partitions()).collect()
    }

    fn facade(&self, parent: &Self) -> Option<Self> {
        let column = |own: &TableColumn| {
            let TableColumn { stored, not_null, generated, .. } = parent.column(&own.field.name)?;
            let (not_null, generated) = (*not_null || own.not_null, generated.clone());
            Some(TableColumn { stored: *stored, not_null, generated, ..own.clone() })
        };
        let own = self.checks.iter().map(|Check { name, condition }| Check {
            name: name.clone(),
            condition: self.translate(parent, condition),
        });
        let mut checks: Vec<_> = own.chain(parent.checks.iter().cloned()).collect();
        checks.sort_by(|a, b| a.name.cmp(&b.name));
        let partitioning = Arc::clone(parent.partitioning()?);
        Some(Self {
            name: self.name.clone(),
            columns: self.columns.iter().filter_map(column).collect(),
            checks,
            kinship: Kinship::Facade { partition: self.id, partitioning },
            ..parent.clone()
        })
    }
}

impl Object {
    /// The table of which it is a partition.
    pub fn parent(&self) -> Option<ArrangementId> {
        if let ObjectKind::Table(table) = &self.kind { table.parent() } else { None }
    }
}

impl Catalog {
    /// The table through which a table's rows are changed: a partition's facade, or else itself.
    pub fn as_stored<'a>(&'a self, table: &'a Arc<Table>) -> &'a Arc<Table> {
        if table.parent().is_none() {
            return table;
        }
        let facade = |object: &Arc<Object>| {
            let (own, parent) = (self.table(object.id)?, self.table(object.parent()?)?);
            Some((own.id, Arc::new(own.facade(parent)?)))
        };
        let facades = self.facades.get_or_init(|| self.objects().filter_map(facade).collect());
        facades.get(&table.id).unwrap_or(table)
    }

    /// Whether a read of a relation that was planned `before` now looks for the wrong stored rows.
    pub fn has_new_bounds(&self, relation: ArrangementId, before: &Self) -> bool {
        let (mut seen, mut unvisited) = (BTreeSet::new(), vec![relation]);
        while let Some(id) = unvisited.pop() {
            let share = |catalog: &Self| catalog.as_stored(catalog.table(id)?).share();
            match before.get(id) {
                Some(view) if matches!(view.kind, ObjectKind::View(_)) => {
                    unvisited.extend(view.dependencies.iter().filter(|&&read| seen.insert(read)));
                }
                Some(_) if share(self) != share(before) => return true,
                _ => {}
            }
        }
        false
    }
}
