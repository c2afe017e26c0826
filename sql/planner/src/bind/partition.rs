//! Reads of partitions, whose rows their parents store.

use tidewell_data::{Error, Result, Type, Value};
use tidewell_plan::{ArrangementId, ColumnId, Expr, Rel, Source};
use tidewell_syntax::ast;

use super::Binder;
use crate::system::relation_oid;
use crate::{Object, ObjectKind, Partitioning, Table};

impl Binder<'_> {
    /// What stands for a read of these columns, if the relation is a partition.
    pub(super) fn read_partition(
        &mut self,
        id: ArrangementId,
        columns: &[(usize, ColumnId)],
    ) -> Result<Option<Rel>> {
        let catalog = self.context.catalog;
        let Some(own) = catalog.table(id).filter(|it| it.parent().is_some()) else {
            return Ok(None);
        };
        let facade = catalog.as_stored(own);
        let (mut ids, mut hidden) = (vec![None; facade.stored_types.len()], Vec::new());
        for &(at, id) in columns {
            match own.position_in(facade, at) {
                Some(at) => ids[at] = Some(id),
                None => hidden.push((id, Expr::null(self.pool.ty(id).clone()))),
            }
        }
        let ids = ids.into_iter().zip(&facade.stored_types);
        let ids: Vec<_> =
            ids.map(|(id, ty)| id.unwrap_or_else(|| self.pool.add("", ty.clone()))).collect();
        Ok(Some(self.read_stored(facade, &ids)?.map(hidden)))
    }

    /// Reads whole stored rows, and through a facade only its partition's.
    pub(crate) fn read_stored(&mut self, table: &Table, ids: &[ColumnId]) -> Result<Rel> {
        let columns = ids.iter().copied().enumerate().collect();
        let rel = Rel::Get { source: Source::Stored(table.id), columns };
        let Some(mut share) = table.share() else { return Ok(rel) };
        self.charge(share.size() + ids.len())?;
        share.rename(|at| ids[at.0]);
        Ok(rel.filter(share.conjuncts()))
    }

    /// `tableoid` of a parent's row, whose visible columns are `ids`.
    pub(super) fn partition_oid(
        &mut self,
        (table, partitioning): (&Table, &Partitioning),
        ids: &[ColumnId],
        position: usize,
    ) -> Expr {
        let oid = |id| Expr::literal(Value::Word(relation_oid(id).into()), Type::Oid);
        let mut key = Vec::new();
        for (column, &id) in table.columns.iter().zip(ids) {
            if partitioning.key.iter().any(|(at, _)| *at == column.stored) {
                key.push((ColumnId(column.stored), self.mention(id, position)));
            }
        }
        let arms =
            partitioning.ranges.iter().map(|it| (partitioning.within(it), oid(it.partition)));
        let mut expr = Expr::case(arms.collect(), oid(partitioning.default.unwrap_or(table.id)));
        expr.rewrite(&mut |expr| {
            if let Some((_, value)) = key.iter().find(|(at, _)| expr.as_column() == Some(*at)) {
                *expr = value.clone();
            }
        });
        expr
    }
}

/// A parent has no rows apart from its partitions'.
pub(crate) fn check_not_only(name: &ast::Name, object: &Object) -> Result<()> {
    match &object.kind {
        ObjectKind::Table(table) if name.only && table.partitioning().is_some() => {
            Err(Error::unsupported("ONLY before a partitioned table").at(name.position))
        }
        _ => Ok(()),
    }
}
