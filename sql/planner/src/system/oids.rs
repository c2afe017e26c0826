//! OIDs. An object's follows from its id. A schema or a part of an object has no id, so its OID is a
//! hash of its name, which lasts through restarts and other changes of the catalog.

use std::collections::HashMap;
use std::sync::Arc;

use tidewell_functions::types::FIRST_USER_OID;
use tidewell_plan::ArrangementId;

use super::{INFORMATION_SCHEMA, INTROSPECTION_SCHEMA, Inspector, SYSTEM_SCHEMA};
use crate::catalog::{named_type, object_id};
use crate::{Catalog, DEFAULT_SCHEMA, KeyRole, Object, ObjectKind};

/// Far above the ids that the engine hands out, and low enough for their types to have OIDs.
const FIRST_SYSTEM_ID: u64 = 1 << 30;

/// Hashes lie above those of objects, and are positive as `integer`s.
const FIRST_HASHED: u32 = 1 << 30;

pub(super) const SYSTEM_SCHEMA_OID: u32 = 11;

const SCHEMAS: [(&str, u32); 4] = [
    (SYSTEM_SCHEMA, SYSTEM_SCHEMA_OID),
    (DEFAULT_SCHEMA, 2200),
    (INFORMATION_SCHEMA, 13_000),
    (INTROSPECTION_SCHEMA, 13_001),
];

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Part {
    Schema(String),
    /// Of this table.
    Constraint(ArrangementId, String),
    /// Of the column at this stored position.
    Default(ArrangementId, usize),
    Label(ArrangementId, usize),
}

#[derive(Debug, Default)]
pub(crate) struct PartOids {
    oids: HashMap<Part, u32>,
    parts: HashMap<u32, Part>,
}

pub(super) fn system_id(oid: u32) -> ArrangementId {
    ArrangementId(FIRST_SYSTEM_ID + u64::from(oid))
}

/// A user's relation shares its OID with its row type.
pub(crate) fn relation_oid(id: ArrangementId) -> u32 {
    match id.0.saturating_sub(FIRST_SYSTEM_ID) {
        0 => named_type(id, "").oid,
        oid => oid as u32,
    }
}

impl PartOids {
    pub(crate) fn of(catalog: &Catalog) -> Self {
        let mut all = Self::default();
        for schema in catalog.schemas() {
            let fixed = SCHEMAS.iter().find(|it| it.0 == schema).map(|it| it.1);
            all.add(Part::Schema(schema.to_owned()), fixed);
        }
        for object in catalog.objects() {
            let id = object.id;
            let parts: Vec<_> = match &object.kind {
                ObjectKind::Enum(tidewell_data::Type::Enum(of)) => {
                    (0..of.labels.len()).map(|at| Part::Label(id, at)).collect()
                }
                ObjectKind::Domain(of) => {
                    let checks = of.checks.iter().map(|it| Part::Constraint(id, it.name.clone()));
                    checks.chain([Part::Default(id, 0)]).collect()
                }
                ObjectKind::Table(table) => {
                    let keys = catalog.unique_keys(id).filter(|it| it.1.role != KeyRole::Index);
                    let names = (keys.map(|it| &it.1.name))
                        .chain(table.checks.iter().map(|it| &it.name))
                        .chain(table.foreign_keys.iter().map(|it| &it.name));
                    let valued = table.columns.iter().filter(|it| it.source.is_some());
                    let constraints = names.map(|name| Part::Constraint(id, name.clone()));
                    constraints.chain(valued.map(|it| Part::Default(id, it.stored))).collect()
                }
                _ => continue,
            };
            parts.into_iter().for_each(|part| all.add(part, None));
        }
        all
    }

    fn add(&mut self, part: Part, fixed: Option<u32>) {
        let mut oid = fixed.unwrap_or_else(|| FIRST_HASHED + part.hash() % FIRST_HASHED);
        while self.parts.contains_key(&oid) {
            oid += 1;
        }
        self.parts.insert(oid, part.clone());
        self.oids.insert(part, oid);
    }
}

impl Part {
    /// FNV-1a, since users may store the OID, and the standard hash can change.
    fn hash(&self) -> u32 {
        let text = match self {
            Self::Schema(name) => format!("s{name}"),
            Self::Constraint(id, name) => format!("c{} {name}", id.0),
            Self::Default(id, at) => format!("d{} {at}", id.0),
            Self::Label(id, at) => format!("l{} {at}", id.0),
        };
        text.bytes()
            .fold(0x811C_9DC5, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
    }
}

impl<'a> Inspector<'a> {
    pub(super) fn catalog(&self) -> &'a Catalog {
        self.context.catalog
    }

    pub(super) fn oid(&self, part: &Part) -> u32 {
        self.catalog().part_oids().oids.get(part).copied().unwrap_or(0)
    }

    pub(super) fn schema_oid(&self, schema: &str) -> u32 {
        self.oid(&Part::Schema(schema.to_owned()))
    }

    pub(super) fn part(&self, oid: u32) -> Option<&'a Part> {
        self.catalog().part_oids().parts.get(&oid)
    }

    /// The relation or the type that has this OID, or whose array type has it.
    pub(super) fn object(&self, oid: u32) -> Option<&'a Arc<Object>> {
        self.catalog()
            .get(if oid < FIRST_USER_OID { system_id(oid) } else { object_id(oid) })
            .filter(|_| oid != 0)
    }

    pub(super) fn relation(&self, oid: u32) -> Option<&'a Arc<Object>> {
        let is_it = |it: &&Arc<Object>| {
            relation_oid(it.id) == oid
                && !matches!(it.kind, ObjectKind::Enum(_) | ObjectKind::Domain(_))
        };
        self.object(oid).filter(is_it)
    }

    /// The OID of a relation of `pg_catalog`.
    pub(super) fn class(&self, name: &str) -> u32 {
        self.catalog().find(SYSTEM_SCHEMA, name).map_or(0, |it| relation_oid(it.id))
    }
}
