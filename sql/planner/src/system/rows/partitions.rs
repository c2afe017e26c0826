//! `pg_inherits` and `pg_partitioned_table`.

use super::attribute_number;
use super::types::Physical;
use crate::row;
use crate::system::sheet::vector;
use crate::system::{Inspector, Sheet, relation_oid};

impl Inspector<'_> {
    pub(super) fn partitions(&self, sheet: &mut Sheet) {
        for (id, parent) in self.catalog().objects().filter_map(|it| Some((it.id, it.parent()?))) {
            row!(
                sheet,
                inhrelid = relation_oid(id),
                inhparent = relation_oid(parent),
                inhseqno = 1
            );
        }
    }

    pub(super) fn partitioned_tables(&self, sheet: &mut Sheet) {
        for table in self.catalog().objects().filter_map(|it| self.catalog().table(it.id)) {
            let Some(partitioning) = table.partitioning() else { continue };
            let key = &partitioning.key;
            row!(
                sheet,
                partrelid = relation_oid(table.id),
                partstrat = 'r',
                partnatts = key.len(),
                partdefid = partitioning.default.map_or(0, relation_oid),
                partattrs = vector(key.iter().map(|(at, _)| attribute_number(&table.columns, *at))),
                partclass = vector(vec![0; key.len()]),
                partcollation = vector(key.iter().map(|(_, ty)| Physical::of(ty).collation)),
            );
        }
    }
}
