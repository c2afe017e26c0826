//! Edits of the catalog as changes of stored values.

use std::collections::BTreeMap;
use std::sync::Arc;

use tidewell_plan::{Lattice, Role};
use tidewell_syntax::ast::{ReferentialAction, Timing};

use super::cluster::{DATABASE_PREFIX, ROLE_PREFIX, encode};
use super::form::{self, Definition, Merge, Provision, Reaction, VERSION};
use super::types::TypeWriter;
use super::{OBJECT_PREFIX, SCHEMA_PREFIX};
use crate::catalog::SequenceRange;
use crate::system::is_system_schema;
use crate::{
    Catalog, DEFAULT_SCHEMA, Edit, ForeignKey, Identity, KeyRole, Object, ObjectKind, SchemaInfo,
    TEMPORARY_PREFIX, Table, TableColumn, View,
};

/// The net effect of [`Edit::stored`] for each edit in turn. Only a key's last value is encoded.
pub fn stored_changes<'a>(
    edits: impl IntoIterator<Item = &'a Edit>,
) -> Vec<(String, Option<Vec<u8>>)> {
    let last: BTreeMap<_, _> = edits.into_iter().map(|edit| (edit.key(), edit)).collect();
    last.into_values().filter_map(Edit::stored).collect()
}

impl Edit {
    /// The key that it changes, and the new value, or `None` to delete the key. There is nothing
    /// for what is temporary, except that any `Drop` deletes a key, whether or not it was stored.
    pub fn stored(&self) -> Option<(String, Option<Vec<u8>>)> {
        let schema = |exists, info: Option<&SchemaInfo>| {
            let comment = info.and_then(|info| info.comment.clone());
            let rights = info.map(|info| info.rights.clone());
            let source = info.and_then(|info| info.source.clone());
            serde_json::to_vec(&form::Schema { version: VERSION, exists, comment, rights, source })
        };
        let value = match self {
            Self::Create(object) | Self::Replace(object) if !is_stored(&object.schema) => {
                return None;
            }
            Self::CreateSchema(name) | Self::DropSchema(name) | Self::DescribeSchema(name, _)
                if !is_stored(name) =>
            {
                return None;
            }
            Self::Create(object) | Self::Replace(object) => Some(serde_json::to_vec(&save(object))),
            Self::CreateSchema(_) => Some(schema(true, None)),
            Self::DescribeSchema(_, info) => Some(schema(true, Some(info))),
            Self::Role(swap) => encode(swap),
            Self::Database(swap) => encode(swap),
            Self::DropSchema(name) if name == DEFAULT_SCHEMA => Some(schema(false, None)),
            Self::DropSchema(_) | Self::Drop(_) => None,
        };
        Some((self.key(), value.map(|json| json.expect("every map's keys are strings"))))
    }

    fn key(&self) -> String {
        match self {
            Self::Create(it) | Self::Replace(it) => format!("{OBJECT_PREFIX}{}", it.id.0),
            Self::Drop(id) => format!("{OBJECT_PREFIX}{}", id.0),
            Self::CreateSchema(name) | Self::DropSchema(name) | Self::DescribeSchema(name, _) => {
                format!("{SCHEMA_PREFIX}{name}")
            }
            Self::Role(swap) => format!("{ROLE_PREFIX}{}", swap.subject().id.0),
            Self::Database(swap) => format!("{DATABASE_PREFIX}{}", swap.subject().oid),
        }
    }
}

impl Catalog {
    /// Every key that may have a value.
    pub fn stored_keys(&self) -> impl Iterator<Item = String> {
        let objects = self.objects().filter(|it| is_stored(&it.schema)).map(|it| Edit::Drop(it.id));
        let schemas = self.schemas().filter(|it| is_stored(it)).chain([DEFAULT_SCHEMA]);
        objects.chain(schemas.map(|name| Edit::DropSchema(name.to_owned()))).map(|it| it.key())
    }
}

pub(super) fn is_stored(schema: &str) -> bool {
    !schema.starts_with(TEMPORARY_PREFIX) && !is_system_schema(schema)
}

fn save(object: &Object) -> form::Object {
    let mut types = TypeWriter::default();
    let definition = match &object.kind {
        ObjectKind::Table(of) => Definition::Table(table(of, &mut types)),
        ObjectKind::View(of) => Definition::View(view(of)),
        ObjectKind::MaterializedView(of) => Definition::MaterializedView(view(of)),
        ObjectKind::Index(index) => Definition::Index(form::Index {
            relation: index.relation.0,
            key: Arc::clone(&index.source),
            columns: index.columns.clone(),
            unique: index.unique.as_ref().map(|key| form::Unique {
                name: key.name.clone(),
                role: match key.role {
                    KeyRole::Primary => form::KeyRole::Primary,
                    KeyRole::Constraint => form::KeyRole::Constraint,
                    KeyRole::Index => form::KeyRole::Index,
                },
                labels: key.parts.iter().map(|part| part.label.clone()).collect(),
            }),
        }),
        ObjectKind::PrimaryKey { table } => Definition::PrimaryKey { table: table.0 },
        ObjectKind::Sequence(sequence) => {
            let SequenceRange { start, increment, min, max, cycle } = sequence.range;
            let owner = sequence.owner.map(|(table, at)| (table.0, at));
            Definition::Sequence(form::Sequence { start, increment, min, max, cycle, owner })
        }
        ObjectKind::Domain(of) => Definition::Domain(Arc::clone(&of.source)),
        ObjectKind::Enum(ty) => Definition::Enum(types.ty(ty)),
        ObjectKind::Composite(fields) => Definition::Composite(types.fields(fields)),
    };
    form::Object {
        version: VERSION,
        id: object.id.0,
        schema: object.schema.clone(),
        name: object.name.clone(),
        dependencies: object.dependencies.iter().map(|id| id.0).collect(),
        retention_microseconds: object.retention.as_micros() as u64,
        definition,
        comments: object.comments.iter().map(|(on, text)| (on.clone(), text.clone())).collect(),
        withheld: object.is_withheld,
        rights: object.rights.clone(),
        types: types.listed,
    }
}

fn view(view: &View) -> form::View {
    let source = view.source.clone().expect("a view that a statement made has its source");
    form::View { columns: view.fields.iter().map(|field| field.name.clone()).collect(), source }
}

fn table(table: &Table, types: &mut TypeWriter) -> form::Table {
    let check = |(name, source): (&String, _)| form::Check {
        name: name.clone(),
        condition: Arc::clone(source),
    };
    form::Table {
        shape: types.shape(table),
        rules: table.columns.iter().map(rules).collect(),
        checks: table.check_sources.iter().map(check).collect(),
        foreign_keys: table.foreign_keys.iter().map(|key| foreign_key(key)).collect(),
        append_only: table.append_only,
        expiry: table.expiry.map(|it| form::Expiry {
            ttl_microseconds: it.ttl.as_micros() as u64,
            column: it.column,
        }),
        merges: table.roles.iter().copied().map(merge).collect(),
        kinship: super::kinship::save(&table.kinship).map(Box::new),
        origin: table.origin.clone(),
    }
}

fn rules(column: &TableColumn) -> form::ColumnRules {
    let provision = match column.identity {
        _ if column.generated.is_some() => Some(Provision::Generated),
        _ if column.default.is_none() => None,
        Some(Identity::Always) => Some(Provision::IdentityAlways),
        Some(Identity::ByDefault) => Some(Provision::IdentityByDefault),
        None => Some(Provision::Default),
    };
    let domain = column.domain.as_ref().map(|domain| Arc::clone(&domain.source));
    form::ColumnRules {
        not_null: column.not_null,
        value: provision.zip(column.source.clone()),
        domain,
    }
}

fn foreign_key(key: &ForeignKey) -> form::ForeignKey {
    let [on_delete, on_update] = [key.on_delete, key.on_update].map(|action| match action {
        ReferentialAction::NoAction => Reaction::NoAction,
        ReferentialAction::Restrict => Reaction::Restrict,
        ReferentialAction::Cascade => Reaction::Cascade,
        ReferentialAction::SetNull => Reaction::SetNull,
        ReferentialAction::SetDefault => Reaction::SetDefault,
    });
    form::ForeignKey {
        name: key.name.clone(),
        columns: key.columns.clone(),
        parent: key.parent.0,
        key: key.key.0,
        referenced: key.referenced.clone(),
        match_full: key.match_full,
        on_delete,
        on_update,
        cleared: key.cleared.clone(),
        timing: match key.timing {
            Timing::NotDeferrable => form::Timing::NotDeferrable,
            Timing::InitiallyImmediate => form::Timing::InitiallyImmediate,
            Timing::InitiallyDeferred => form::Timing::InitiallyDeferred,
        },
        validated: key.validated,
    }
}

fn merge(role: Role) -> Merge {
    match role {
        Role::Fixed => Merge::Fixed,
        Role::Spelling => Merge::Spelling,
        Role::Grows(Lattice::Min) => Merge::Min,
        Role::Grows(Lattice::Max) => Merge::Max,
        Role::Grows(Lattice::BitOr) => Merge::BitOr,
        Role::Grows(Lattice::BitAnd) => Merge::BitAnd,
        Role::Grows(Lattice::SetUnion) => Merge::SetUnion,
        Role::Grows(Lattice::SetIntersect) => Merge::SetIntersect,
        Role::Grows(Lattice::MinBy(rank)) => Merge::MinBy(rank),
        Role::Grows(Lattice::MaxBy(rank)) => Merge::MaxBy(rank),
    }
}
