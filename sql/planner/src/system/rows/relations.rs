//! `pg_class`, `pg_attribute`, `pg_attrdef`, `pg_sequence` and `pg_rewrite`.

use tidewell_data::Type;
use tidewell_functions::types::info;

use super::types::Physical;
use super::{HEAP_OID, INDEX_METHODS};
use crate::catalog::{SequenceRange, named_type};
use crate::statement::define::stored_columns;
use crate::system::oids::Part;
use crate::system::relations::heading;
use crate::system::{Inspector, Sheet, is_system_schema, relation_oid};
use crate::{Field, Identity, NO_TYPMOD, Object, ObjectKind, TEMPORARY_PREFIX, TableColumn, row};

const PAGE_BYTES: usize = 8192;

impl Inspector<'_> {
    pub(super) fn classes(&self, sheet: &mut Sheet) {
        for object in self.catalog().objects() {
            let Some(kind) = kind(object) else { continue };
            let (id, table) = (object.id, self.catalog().table(object.id));
            let (rows, bytes) = if object.has_arrangement() { (self.size)(id) } else { (0, 0) };
            let method = match self.indexed(object) {
                Some(index) => INDEX_METHODS.iter().find(|it| it.0 == index.method).map(|it| it.1),
                None => matches!(kind, 'r' | 'm').then_some(HEAP_OID),
            };
            let has_type = object.fields().is_some() && !is_system_schema(&object.schema);
            row!(
                sheet,
                oid = relation_oid(id),
                relname = object.name,
                relkind = kind,
                relowner = object.rights.owner.0,
                relacl = self.acl(&object.rights),
                relnamespace = self.schema_oid(&object.schema),
                relam = method.unwrap_or(0),
                reltype = if has_type { named_type(id, "").oid } else { 0 },
                reltuples = rows as f32,
                relpages = bytes.div_ceil(PAGE_BYTES),
                relhasindex = self
                    .catalog()
                    .dependents(id)
                    .any(|it| it.owner() == Some(id) && it.noun() == "index"),
                relpersistence =
                    if object.schema.starts_with(TEMPORARY_PREFIX) { 't' } else { 'p' },
                relnatts = self.columns(object).len(),
                relchecks = table.map_or(0, |it| it.checks.len()),
                relhasrules = matches!(kind, 'v' | 'm'),
                relispopulated = !object.is_withheld,
                // Clients look for foreign keys only where there are triggers.
                relhastriggers = self.catalog().has_foreign_keys(id),
                relhassubclass = table.is_some_and(|it| !it.partitions().is_empty()),
                relispartition = object.parent().is_some(),
                relpartbound = object.parent().map(|_| format!("bound {}", relation_oid(id))),
                relreplident = if matches!(kind, 'r' | 'p' | 'm') { 'd' } else { 'n' },
                reloptions = Some(self.options(object)).filter(|options| !options.is_empty()),
            );
        }
    }

    pub(super) fn attributes(&self, sheet: &mut Sheet) {
        for object in self.catalog().objects() {
            for (number, column) in (1_i32..).zip(self.columns(object)) {
                let (Field { name, ty, typmod }, stored) =
                    (&column.field, Physical::of(&column.field.ty));
                row!(
                    sheet,
                    attrelid = relation_oid(object.id),
                    attname = name,
                    attnum = number,
                    atttypid = column.domain_id().map_or(info(ty).oid, relation_oid),
                    atttypmod = column.domain_id().map_or(*typmod, |_| NO_TYPMOD),
                    attlen = info(ty).length,
                    attstattarget = -1,
                    attcacheoff = -1,
                    attislocal = true,
                    attndims = matches!(ty, Type::Array(_)),
                    attbyval = stored.by_value,
                    attalign = stored.align,
                    attstorage = stored.storage,
                    attcollation = stored.collation,
                    attnotnull = column.not_null,
                    atthasdef = has_default(&column),
                    attgenerated = if column.generated.is_some() { 's' } else { '\0' },
                    attidentity = match column.identity {
                        Some(Identity::Always) => 'a',
                        Some(Identity::ByDefault) => 'd',
                        None => '\0',
                    },
                );
            }
        }
    }

    pub(super) fn defaults(&self, sheet: &mut Sheet) {
        for table in self.catalog().objects().filter_map(|it| self.catalog().table(it.id)) {
            for (number, column) in (1_i32..).zip(&table.columns).filter(|it| has_default(it.1)) {
                let oid = self.oid(&Part::Default(table.id, column.stored));
                row!(
                    sheet,
                    oid = oid,
                    adrelid = relation_oid(table.id),
                    adnum = number,
                    adbin = format!("part {oid}"),
                );
            }
        }
    }

    pub(super) fn sequences(&self, sheet: &mut Sheet) {
        for object in self.catalog().objects() {
            let Ok(sequence) = object.as_sequence() else { continue };
            let SequenceRange { start, increment, min, max, cycle } = sequence.range;
            // Its type only gave it its bounds.
            let ty = match if increment > 0 { max } else { !min } {
                0x7FFF if min >= i16::MIN.into() && max <= i16::MAX.into() => Type::Int2,
                0x7FFF_FFFF if min >= i32::MIN.into() && max <= i32::MAX.into() => Type::Int4,
                _ => Type::Int8,
            };
            row!(
                sheet,
                seqrelid = relation_oid(object.id),
                seqtypid = info(&ty).oid,
                seqstart = start,
                seqincrement = increment,
                seqmax = max,
                seqmin = min,
                seqcache = 1,
                seqcycle = cycle,
            );
        }
    }

    /// A view's rule has the view's OID.
    pub(super) fn rules(&self, sheet: &mut Sheet) {
        for view in self.catalog().objects().filter(|it| matches!(kind(it), Some('v' | 'm'))) {
            let oid = relation_oid(view.id);
            row!(
                sheet,
                oid = oid,
                ev_class = oid,
                rulename = "_RETURN",
                ev_type = '1',
                ev_enabled = 'O',
                is_instead = true,
                ev_qual = "<>",
            );
        }
    }

    fn columns(&self, object: &Object) -> Vec<TableColumn> {
        let fields = match self.indexed(object) {
            Some(index) => index.fields(),
            None if object.as_sequence().is_ok() => crate::Sequence::fields(),
            None => return stored_columns(object),
        };
        fields.into_iter().map(|field| TableColumn::new(field, 0)).collect()
    }

    fn options(&self, object: &Object) -> Vec<String> {
        let table = self.catalog().table(object.id);
        let interval = |length: std::time::Duration| {
            let (seconds, micros) = (length.as_secs(), length.subsec_micros());
            let fraction = if micros == 0 { String::new() } else { format!(".{micros:06}") };
            format!("{:02}:{:02}:{:02}{fraction}", seconds / 3600, seconds / 60 % 60, seconds % 60)
        };
        let options = [
            ("append_only", table.filter(|it| it.append_only).map(|_| "true".to_owned())),
            ("retain_history", Some(object.retention).filter(|it| !it.is_zero()).map(interval)),
            ("ttl", table.and_then(|it| it.expiry).map(|it| interval(it.ttl))),
            ("time_column", table.and_then(|it| it.time_column()).map(str::to_owned)),
            ("merge", table.and_then(|it| it.merge_option())),
        ];
        options.into_iter().filter_map(|(name, value)| Some(format!("{name}={}", value?))).collect()
    }
}

/// `relkind`, unless it is no relation.
pub(super) fn kind(object: &Object) -> Option<char> {
    Some(match object.kind {
        ObjectKind::Table(ref table) if table.partitioning().is_some() => 'p',
        ObjectKind::Table(_) => 'r',
        // PostgreSQL's own catalogs are tables.
        ObjectKind::View(_)
            if relation_oid(object.id) < 10_000 && heading(&object.name).is_some() =>
        {
            'r'
        }
        ObjectKind::View(_) => 'v',
        ObjectKind::MaterializedView(_) => 'm',
        ObjectKind::Index(_) | ObjectKind::PrimaryKey { .. } => 'i',
        ObjectKind::Sequence(_) => 'S',
        ObjectKind::Composite(_) => 'c',
        ObjectKind::Enum(_) | ObjectKind::Domain(_) => return None,
    })
}

pub(super) fn has_default(column: &TableColumn) -> bool {
    column.source.is_some() && column.identity.is_none()
}
