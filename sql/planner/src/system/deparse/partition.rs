//! A table's partition key, and a partition's bounds.

use tidewell_data::{Type, Value};

use super::column_list;
use crate::catalog::{Bound, Limit};
use crate::system::{Inspector, relation_oid};

impl Inspector<'_> {
    pub(in crate::system) fn partition_key(&self, oid: u32) -> Option<String> {
        let table = self.catalog().table(self.relation(oid)?.id)?;
        let key: Vec<_> = table.partitioning()?.key.iter().map(|(at, _)| *at).collect();
        Some(format!("RANGE ({})", column_list(&table.columns, &key)))
    }

    pub(in crate::system) fn partition_condition(&self, oid: u32) -> Option<String> {
        let own = self.relation(oid)?;
        let share = self.catalog().as_stored(self.catalog().table(own.id)?).share()?;
        self.condition(self.catalog().get(own.parent()?)?, &share)
    }

    /// The table and its parent, if it has a part in partitioning.
    pub(in crate::system) fn partition_ancestors(&self, oid: u32) -> Vec<u32> {
        let table = self.relation(oid).and_then(|it| self.catalog().table(it.id));
        let table = table.filter(|it| it.parent().is_some() || it.partitioning().is_some());
        table.iter().flat_map(|it| [Some(it.id), it.parent()]).flatten().map(relation_oid).collect()
    }

    pub(super) fn partition_bound(&self, oid: u32) -> Option<String> {
        let own = self.relation(oid)?;
        let partitioning = self.catalog().table(own.parent()?)?.partitioning()?;
        let Some(range) = partitioning.range(own.id) else { return Some("DEFAULT".to_owned()) };
        let limit = |(limit, (_, ty)): (&Limit<Value>, &(usize, Type))| match limit {
            Limit::Min => "MINVALUE".to_owned(),
            Limit::At(value) => self.constant(value.datum(), ty).0,
            Limit::Max => "MAXVALUE".to_owned(),
        };
        let list = |bound: &Bound| {
            bound.limits.iter().zip(&partitioning.key).map(limit).collect::<Vec<_>>().join(", ")
        };
        Some(format!("FOR VALUES FROM ({}) TO ({})", list(&range.from), list(&range.to)))
    }
}
