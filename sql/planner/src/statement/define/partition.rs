//! Partitions as they come and go: `PARTITION BY`, `PARTITION OF`, `ATTACH PARTITION` and `DROP`.

use std::sync::Arc;

use tidewell_data::{Error, Result, Value};
use tidewell_plan::ArrangementId;
use tidewell_syntax::ast::{self, ExprKind, Ident, PartitionBound};

use super::draft::Draft;
use super::drop::{describe, with_dependents};
use super::expression::{Purpose, Row};
use super::index::{MAX_KEY_PARTS, check_key_type};
use crate::catalog::{Bound, Limit, Range};
use crate::{Action, Field, Kinship, Object, ObjectKind, Partitioning, Table, refuse};

impl Draft<'_> {
    pub(super) fn partition_by(&mut self, id: ArrangementId, key: &[Ident]) -> Result<()> {
        if key.len() > MAX_KEY_PARTS {
            fail!(TOO_MANY_COLUMNS, "cannot partition using more than {MAX_KEY_PARTS} columns");
        }
        let table = self.table(id)?;
        let part = |Ident { name, position }: &Ident| {
            let error = match table.column(name) {
                None => error!(
                    UNDEFINED_COLUMN,
                    "column \"{name}\" named in partition key does not exist"
                ),
                Some(column) if column.generated.is_some() => {
                    error!(
                        INVALID_OBJECT_DEFINITION,
                        "cannot use generated column in partition key"
                    )
                }
                Some(column) => {
                    let ty = &column.field.ty;
                    return check_key_type(ty).map(|()| (column.stored, ty.clone()));
                }
            };
            Err(error.at(*position))
        };
        let partitioning = Partitioning::new(key.iter().map(part).collect::<Result<_>>()?);
        self.set_partitioning(id, partitioning)
    }

    pub(super) fn attach(
        &mut self,
        parent: &Object,
        name: &ast::Name,
        bound: &PartitionBound,
    ) -> Result<()> {
        let (object, table) = (self.context.relation(name)?, self.partitioned(parent)?);
        let ObjectKind::Table(own) = &object.kind else {
            fail!(WRONG_OBJECT_TYPE, "\"{}\" is not a table", object.name);
        };
        if own.parent().is_some() {
            fail!(WRONG_OBJECT_TYPE, "\"{}\" is already a partition", own.name);
        }
        check_same_columns(own, &table)?;
        self.adopt(parent, own.id, bound)?;
        self.check_unmaintained(own.id)?;
        self.actions.push(Action::Attach(own.id));
        Ok(())
    }

    /// Makes a table that has the parent's columns a partition. It does not move the table's rows.
    pub(super) fn adopt(
        &mut self,
        parent: &Object,
        id: ArrangementId,
        bound: &PartitionBound,
    ) -> Result<()> {
        let (object, table) = (self.object(id)?, self.partitioned(parent)?);
        [parent, &object].into_iter().try_for_each(|it| self.context.authority().check_owns(it))?;
        refuse([(self.table(id)?.partitioning().is_some(), "a partition that is partitioned")])?;
        let is_temporary = |object: &Object| object.schema == self.context.temporary_schema;
        if is_temporary(&object) != is_temporary(parent) {
            fail!(WRONG_OBJECT_TYPE, "a table and its partitions must all be temporary, or none");
        }
        let (name, mut partitioning) = (&object.name, partitioning(&table)?);
        if let PartitionBound::Range { from, to } = bound {
            let from = self.bound(&table, &partitioning, "FROM", from)?;
            let range =
                Range { partition: id, from, to: self.bound(&table, &partitioning, "TO", to)? };
            if range.from.key >= range.to.key {
                fail!(
                    INVALID_OBJECT_DEFINITION,
                    "empty range bound specified for partition \"{name}\""
                );
            }
            let at = partitioning.ranges.partition_point(|it| it.to.key <= range.from.key);
            if let Some(next) = partitioning.ranges.get(at).filter(|it| it.from.key < range.to.key)
            {
                let other = &self.object(next.partition)?.name;
                fail!(
                    INVALID_OBJECT_DEFINITION,
                    "partition \"{name}\" would overlap partition \"{other}\""
                );
            }
            if let Some(default) = partitioning.default {
                self.check_unmaintained(default)?;
                let error = error!(
                    CHECK_VIOLATION,
                    "updated partition constraint for default partition \"{}\" would be violated by some row",
                    self.object(default)?.name
                );
                self.verify(table.id, partitioning.within(&range).negate(), error);
            }
            partitioning.ranges.insert(at, range);
        } else if let Some(other) = partitioning.default.replace(id) {
            let other = &self.object(other)?.name;
            fail!(
                INVALID_OBJECT_DEFINITION,
                "partition \"{name}\" conflicts with existing default partition \"{other}\""
            );
        }
        self.set_partitioning(table.id, partitioning)?;
        self.change_table(id, |own| own.kinship = Kinship::Partition { parent: table.id })
    }

    /// Takes a partition that is being dropped, and its rows, from a parent that stays.
    pub(super) fn disown(&mut self, parent: ArrangementId, partition: &Object) -> Result<()> {
        if let Some((child, key)) = self.catalog.references_to(parent).next() {
            let error =
                Error::unsupported("dropping a partition of a table that a foreign key references");
            return Err(error.with_hint(format!(
                "Drop constraint {} on table {} first.",
                key.name, child.name
            )));
        }
        let mut partitioning = partitioning(&*self.table(parent)?)?;
        partitioning.ranges.retain(|range| range.partition != partition.id);
        partitioning.default.take_if(|default| *default == partition.id);
        partitioning.default.into_iter().try_for_each(|id| self.check_unmaintained(id))?;
        self.actions.push(Action::Truncate(partition.id));
        self.set_partitioning(parent, partitioning)
    }

    pub(super) fn partitioned(&self, object: &Object) -> Result<Arc<Table>> {
        match self.catalog.table(object.id).filter(|table| table.partitioning().is_some()) {
            Some(table) => Ok(Arc::clone(table)),
            None => fail!(INVALID_OBJECT_DEFINITION, "\"{}\" is not partitioned", object.name),
        }
    }

    fn set_partitioning(&mut self, id: ArrangementId, partitioning: Partitioning) -> Result<()> {
        self.change_table(id, |table| table.kinship = Kinship::Parent(Arc::new(partitioning)))
    }

    /// A dataflow has built in where it finds a table's rows.
    fn check_unmaintained(&self, id: ArrangementId) -> Result<()> {
        let table = self.object(id)?;
        let users = with_dependents(&self.catalog, [&*table]);
        let is_view = |it: &&Object| it.has_arrangement() && it.id != id && it.owner() != Some(id);
        let Some(view) = users.iter().map(|it| it.object).find(is_view) else { return Ok(()) };
        let feature =
            format!("changing the bounds of {}, which a maintained view reads,", describe(&table));
        Err(Error::unsupported(feature).with_hint(format!("Drop {} first.", describe(view))))
    }

    fn bound(
        &self,
        table: &Table,
        partitioning: &Partitioning,
        clause: &str,
        written: &[ast::Expr],
    ) -> Result<Bound> {
        if written.len() != partitioning.key.len() {
            fail!(
                INVALID_TABLE_DEFINITION,
                "{clause} must specify exactly one value per partitioning column"
            );
        }
        let mut limits: Vec<Limit<Value>> = Vec::new();
        for (column, written) in table.key_columns().zip(written) {
            let limit = self.limit(&column.field, written).map_err(|it| it.at(written.position))?;
            if limits.last().is_some_and(|last| !matches!(last, Limit::At(_)) && *last != limit) {
                let error = error!(
                    DATATYPE_MISMATCH,
                    "every bound following MINVALUE or MAXVALUE must be the same"
                );
                return Err(error.at(written.position));
            }
            limits.push(limit);
        }
        Ok(partitioning.bound(limits))
    }

    fn limit(&self, field: &Field, written: &ast::Expr) -> Result<Limit<Value>> {
        if let ExprKind::Column(path) = &written.kind {
            return match &path[..] {
                [word] if word.name == "minvalue" => Ok(Limit::Min),
                [word] if word.name == "maxvalue" => Ok(Limit::Max),
                _ => fail!(
                    FEATURE_NOT_SUPPORTED,
                    "cannot use column reference in partition bound expression"
                ),
            };
        }
        let row = Row { schema: String::new(), name: String::new(), columns: Vec::new() };
        let value = row.bind(
            self.context,
            &self.catalog,
            "partition bound",
            Purpose::Value(field),
            written,
        )?;
        refuse([(value.is_volatile(), "a volatile function in a partition bound")])?;
        match value.evaluate_constant(&(self.context.env)())? {
            Value::Null => fail!(INVALID_OBJECT_DEFINITION, "cannot specify NULL in range bound"),
            value => Ok(Limit::At(value)),
        }
    }
}

fn partitioning(parent: &Table) -> Result<Partitioning> {
    let found = parent.partitioning().map(|it| Partitioning::clone(it));
    found.ok_or_else(|| Error::internal("a partition has lost its parent"))
}

fn check_same_columns(own: &Table, parent: &Table) -> Result<()> {
    let table = &own.name;
    if let Some(extra) = own.columns.iter().find(|it| parent.column(&it.field.name).is_none()) {
        fail!(
            DATATYPE_MISMATCH,
            "table \"{table}\" contains column \"{}\" not found in parent \"{}\"",
            extra.field.name,
            parent.name
        );
    }
    for wanted in &parent.columns {
        let name = &wanted.field.name;
        let Some(column) = own.column(name) else {
            fail!(DATATYPE_MISMATCH, "child table is missing column \"{name}\"");
        };
        let generated = column.generated.as_ref().map(|it| own.translate(parent, it));
        if (&column.field, column.domain_id()) != (&wanted.field, wanted.domain_id()) {
            fail!(
                DATATYPE_MISMATCH,
                "child table \"{table}\" has different type for column \"{name}\""
            );
        } else if wanted.not_null && !column.not_null {
            fail!(DATATYPE_MISMATCH, "column \"{name}\" in child table must be marked NOT NULL");
        } else if generated != wanted.generated {
            fail!(
                DATATYPE_MISMATCH,
                "column \"{name}\" in child table has a conflicting generation expression"
            );
        }
    }
    Ok(())
}
