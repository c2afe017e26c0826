//! Stored values back to a catalog, and to the actions that make its arrangements again.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use tidewell_data::{Env, Error, Result, Type};
use tidewell_plan::{ArrangementId, Expr, Lattice, Layout, Rel, Role, Source};
use tidewell_syntax::ast::{ReferentialAction, Timing};

use super::form::{self, Definition, Merge, Provision, Reaction, StoredSettings, VERSION};
use super::save::is_stored;
use super::source::Host;
use super::types::{TypeReader, column};
use super::{OBJECT_PREFIX, SCHEMA_PREFIX, damaged};
use crate::bind::Binder;
use crate::catalog::SequenceRange;
use crate::statement::define::{Purpose, sort_key};
use crate::statement::maintainable::check_maintainable;
use crate::{
    Action, Catalog, Check, Edit, Expiry, ForeignKey, Identity, Index, KeyPart, KeyRole, Object,
    ObjectKind, SchemaInfo, Sequence, Table, UniqueKey, View,
};

/// How to make one arrangement again.
#[derive(Clone, Debug)]
pub struct Restored {
    /// `CreateTable`, `CreateIndex` or `CreateView`. A query reads only those before it.
    pub action: Action,
    /// For `CreateView`, what it was made under.
    pub settings: Option<StoredSettings>,
    /// To optimize its query with: it has no index that was made later.
    pub catalog: Catalog,
}

/// The catalog that has made the edits whose [`Edit::stored`] left these values, and its
/// arrangements in an order in which to make them. Keys of other kinds are skipped. Every sequence is at its start.
///
/// `env_of` need give no session. Like planning, this needs a large stack.
pub fn restore(
    database: &str,
    values: &BTreeMap<String, Vec<u8>>,
    env_of: &dyn Fn(&StoredSettings) -> Result<Env>,
) -> Result<(Catalog, Vec<Restored>)> {
    let host = Host { database, env_of, uses: None };
    let (mut schemas, mut edits, mut objects) = (Vec::new(), Vec::new(), Vec::new());
    let (mut stored, mut catalog) = (BTreeMap::new(), Catalog::default());
    for (key, bytes) in values {
        if let Some(name) = key.strip_prefix(SCHEMA_PREFIX) {
            match decode(bytes).map_err(within(key))? {
                form::Schema { exists: true, comment, rights, source, .. } => {
                    schemas.push(name);
                    let rights = rights.unwrap_or_else(|| catalog.schema_info(name).rights);
                    edits.push(Edit::DescribeSchema(
                        name.to_owned(),
                        SchemaInfo { comment, rights, source },
                    ));
                }
                _ => edits.push(Edit::DropSchema(name.to_owned())),
            }
        } else if let Some(id) = key.strip_prefix(OBJECT_PREFIX) {
            let object: form::Object = decode(bytes).map_err(within(key))?;
            if id != object.id.to_string() || !is_stored(&object.schema) {
                return Err(within(key)(damaged("the value is not that of its key")));
            }
            stored.insert(object.id, (key, object));
        }
    }
    let is_index = |object: &form::Object| matches!(object.definition, Definition::Index(_));
    for (key, object) in stored.values().filter(|(_, object)| !is_index(object)) {
        objects.push(load(object, &catalog, host).map_err(within(key))?);
    }
    let whole = within("catalog");
    catalog = catalog.with(schemas, objects).map_err(&whole)?;
    catalog.apply(&edits).map_err(&whole)?;
    (catalog.objects().filter(|object| is_stored(&object.schema)))
        .try_for_each(|object| check_reads(object, &catalog))
        .map_err(&whole)?;

    // Indexes join one by one, so that no query reads a view through a later index.
    let (mut restored, mut order) = (Vec::new(), Vec::new());
    while let Some(&id) = stored.keys().next() {
        take_in_order(id, &mut stored, &mut order);
    }
    for (key, stored) in &order {
        let object = match catalog.get(ArrangementId(stored.id)) {
            Some(object) if !is_index(stored) => Arc::clone(object),
            _ => Arc::new(load(stored, &catalog, host).map_err(within(key))?),
        };
        restored.extend(arrangement(&object, &catalog, host).map_err(within(key))?);
        if is_index(stored) {
            catalog.apply(&[Edit::Create(object)]).map_err(within(key))?;
        }
    }
    catalog
        .objects()
        .try_for_each(|object| check_foreign_keys(object, &catalog))
        .map_err(&whole)?;
    Ok((catalog, restored))
}

/// Moves an object to `order`, after what it reads: a view that was replaced may read later ids.
fn take_in_order<K>(
    id: u64,
    stored: &mut BTreeMap<u64, (K, form::Object)>,
    order: &mut Vec<(K, form::Object)>,
) {
    let Some((key, object)) = stored.remove(&id) else { return };
    if !matches!(object.definition, Definition::Table(_)) {
        object.dependencies.iter().for_each(|&read| take_in_order(read, stored, order));
    }
    order.push((key, object));
}

pub(super) fn within(key: &str) -> impl Fn(Error) -> Error {
    move |error| damaged(format_args!("cannot restore the stored {key}: {}", error.message))
}

pub(super) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }
    let Versioned { version } = serde_json::from_slice(bytes).map_err(damaged)?;
    if version != VERSION {
        return Err(damaged(format_args!("it has version {version}, and this is {VERSION}")));
    }
    serde_json::from_slice(bytes).map_err(damaged)
}

/// Only an index looks at the catalog, for its relation.
fn load(stored: &form::Object, catalog: &Catalog, host: Host<'_>) -> Result<Object> {
    let types = TypeReader::new(&stored.types)?;
    let kind = match &stored.definition {
        Definition::Table(of) => {
            let bare = types.table(stored.id, &stored.name, &of.shape)?;
            ObjectKind::Table(Arc::new(table(bare, of, host)?))
        }
        Definition::View(of) => ObjectKind::View(view(of, host)?),
        Definition::MaterializedView(of) => ObjectKind::MaterializedView(view(of, host)?),
        Definition::Index(of) => ObjectKind::Index(index(of, catalog, host)?),
        Definition::PrimaryKey { table } => ObjectKind::PrimaryKey { table: ArrangementId(*table) },
        &Definition::Sequence(form::Sequence { start, increment, min, max, cycle, owner }) => {
            let range = SequenceRange { start, increment, min, max, cycle };
            let owner = owner.map(|(table, at)| (ArrangementId(table), at));
            ObjectKind::Sequence(Sequence::new(range, owner))
        }
        Definition::Domain(of) => ObjectKind::Domain(Arc::clone(of).bind(host)?),
        Definition::Enum(ty) => ObjectKind::Enum(types.ty(ty)?),
        Definition::Composite(fields) => ObjectKind::Composite(types.fields(fields)?),
    };
    Ok(Object {
        dependencies: stored.dependencies.iter().copied().map(ArrangementId).collect(),
        comments: Arc::new(stored.comments.iter().cloned().collect()),
        is_withheld: stored.withheld,
        rights: stored.rights.clone(),
        retention: Duration::from_micros(stored.retention_microseconds),
        ..Object::new(ArrangementId(stored.id), stored.schema.clone(), stored.name.clone(), kind)
    })
}

fn table(mut table: Table, stored: &form::Table, host: Host<'_>) -> Result<Table> {
    let types = &table.stored_types;
    let merged = stored.merges.len();
    if stored.rules.len() != table.columns.len() || ![0, types.len()].contains(&merged) {
        return Err(damaged("the rules are not those of the columns"));
    }
    for (column, rules) in table.columns.iter_mut().zip(&stored.rules) {
        column.not_null = rules.not_null;
        column.domain = rules.domain.clone().map(|domain| domain.bind(host)).transpose()?;
        let Some((provision, source)) = &rules.value else { continue };
        let value = Some(expression(source, Purpose::Key, types, host)?);
        column.source = Some(Arc::clone(source));
        match provision {
            Provision::Generated => column.generated = value,
            _ => column.default = value,
        }
        column.identity = match provision {
            Provision::IdentityAlways => Some(Identity::Always),
            Provision::IdentityByDefault => Some(Identity::ByDefault),
            Provision::Default | Provision::Generated => None,
        };
    }
    for form::Check { name, condition: source } in &stored.checks {
        let condition = expression(source, Purpose::Condition("CHECK"), types, host)?;
        table.checks.push(Check { name: name.clone(), condition });
        table.check_sources.insert(name.clone(), Arc::clone(source));
    }
    table.roles = stored.merges.iter().map(|&it| role(it, types)).collect::<Result<_>>()?;
    table.kinship = super::kinship::restore(stored.kinship.as_deref(), types)?;
    table.foreign_keys = stored.foreign_keys.iter().map(foreign_key).collect();
    table.expiry = stored
        .expiry
        .map(|it| Expiry { ttl: Duration::from_micros(it.ttl_microseconds), column: it.column });
    Ok(Table { append_only: stored.append_only, origin: stored.origin.clone(), ..table })
}

/// Over a row of these types.
pub(super) fn expression(
    source: &form::Expression,
    purpose: Purpose<'_>,
    types: &[Type],
    host: Host<'_>,
) -> Result<Expr> {
    let expr = source.bind(purpose, host)?;
    expr.columns().into_iter().try_for_each(|id| column(types, id.0).map(drop))?;
    Ok(expr)
}

fn role(merge: Merge, types: &[Type]) -> Result<Role> {
    Ok(Role::Grows(match merge {
        Merge::Fixed => return Ok(Role::Fixed),
        Merge::Spelling => return Ok(Role::Spelling),
        Merge::Min => Lattice::Min,
        Merge::Max => Lattice::Max,
        Merge::BitOr => Lattice::BitOr,
        Merge::BitAnd => Lattice::BitAnd,
        Merge::SetUnion => Lattice::SetUnion,
        Merge::SetIntersect => Lattice::SetIntersect,
        Merge::MinBy(rank) => column(types, rank).map(|_| Lattice::MinBy(rank))?,
        Merge::MaxBy(rank) => column(types, rank).map(|_| Lattice::MaxBy(rank))?,
    }))
}

fn foreign_key(key: &form::ForeignKey) -> Arc<ForeignKey> {
    let [on_delete, on_update] = [key.on_delete, key.on_update].map(|action| match action {
        Reaction::NoAction => ReferentialAction::NoAction,
        Reaction::Restrict => ReferentialAction::Restrict,
        Reaction::Cascade => ReferentialAction::Cascade,
        Reaction::SetNull => ReferentialAction::SetNull,
        Reaction::SetDefault => ReferentialAction::SetDefault,
    });
    Arc::new(ForeignKey {
        name: key.name.clone(),
        columns: key.columns.clone(),
        parent: ArrangementId(key.parent),
        key: ArrangementId(key.key),
        referenced: key.referenced.clone(),
        match_full: key.match_full,
        on_delete,
        on_update,
        cleared: key.cleared.clone(),
        timing: match key.timing {
            form::Timing::NotDeferrable => Timing::NotDeferrable,
            form::Timing::InitiallyImmediate => Timing::InitiallyImmediate,
            form::Timing::InitiallyDeferred => Timing::InitiallyDeferred,
        },
        validated: key.validated,
    })
}

fn view(stored: &form::View, host: Host<'_>) -> Result<View> {
    let mut view = stored.source.bind_view(host)?;
    if view.fields.len() != stored.columns.len() {
        return Err(damaged("the names are not those of the columns"));
    }
    view.fields.iter_mut().zip(&stored.columns).for_each(|(it, name)| it.name.clone_from(name));
    Ok(View { source: Some(Arc::clone(&stored.source)), ..view })
}

fn index(stored: &form::Index, catalog: &Catalog, host: Host<'_>) -> Result<Index> {
    let relation = ArrangementId(stored.relation);
    let types = row_types(catalog, relation).ok_or_else(|| damaged("the relation is missing"))?;
    let values = stored.key.parts.iter().map(|part| match part {
        form::KeyPart::Column(at) => column(&types, *at),
        form::KeyPart::Expression(source) => expression(source, Purpose::Key, &types, host),
    });
    let values = values.collect::<Result<Vec<_>>>()?;
    let condition = |source: &Arc<_>| expression(source, Purpose::Condition("WHERE"), &types, host);
    let predicate = stored.key.predicate.as_ref().map(condition).transpose()?;
    let key = sort_key(&values, predicate.as_ref(), stored.unique.is_some());
    if stored.unique.as_ref().is_some_and(|unique| unique.labels.len() != values.len()) {
        return Err(damaged("the labels are not those of the key"));
    }
    let unique = stored.unique.as_ref().map(|form::Unique { name, role, labels }| {
        let parts = labels.iter().cloned().zip(values);
        let parts = parts.map(|(label, value)| KeyPart { label, value }).collect();
        let role = match role {
            form::KeyRole::Primary => KeyRole::Primary,
            form::KeyRole::Constraint => KeyRole::Constraint,
            form::KeyRole::Index => KeyRole::Index,
        };
        Arc::new(UniqueKey { name: name.clone(), role, parts, predicate })
    });
    let (layout, source) = (Arc::new(Layout::new(types.len(), key)), Arc::clone(&stored.key));
    Ok(Index { relation, layout, unique, columns: stored.columns.clone(), source })
}

fn arrangement(object: &Object, catalog: &Catalog, host: Host<'_>) -> Result<Option<Restored>> {
    let id = object.id;
    let (action, settings) = match &object.kind {
        ObjectKind::Table(table) => {
            let (layout, unique) = (Arc::clone(&table.layout), !table.has_row_id());
            (Action::CreateTable { id, layout, unique }, None)
        }
        ObjectKind::MaterializedView(view @ View { source: Some(source), .. }) => {
            let expand =
                |context: crate::Context<'_>| Binder::new(context).expand(view.query.clone());
            let query =
                check_maintainable(source.settings.enter(catalog, host, expand)?, "a view")?;
            let (name, layout) = (object.name.clone(), view.layout());
            (Action::CreateView { id, name, query, layout }, Some(source.settings.clone()))
        }
        ObjectKind::Index(index) => {
            let layout = Arc::clone(&index.layout);
            let relation = catalog.get(index.relation).ok_or_else(|| damaged("no relation"))?;
            match (&relation.kind, &index.source.settings) {
                (ObjectKind::Table(table), _) => {
                    let unique = index.unique.is_some();
                    (Action::CreateIndex { id, table: table.id, layout, unique }, None)
                }
                (_, Some(settings)) => {
                    let query = settings.enter(catalog, host, |context| {
                        Binder::new(context).indexed_rows(relation, 0)
                    })?;
                    let name = relation.name.clone();
                    (Action::CreateView { id, name, query, layout }, Some(settings.clone()))
                }
                (_, None) => return Err(damaged("the index of a view has no settings")),
            }
        }
        _ => return Ok(None),
    };
    Ok(Some(Restored { action, settings, catalog: catalog.clone() }))
}

/// A view was bound against outlines, and what it reads must be there in fact.
fn check_reads(object: &Object, catalog: &Catalog) -> Result<()> {
    let (ObjectKind::View(view) | ObjectKind::MaterializedView(view)) = &object.kind else {
        return Ok(());
    };
    let mut is_whole = true;
    view.query.output.rel.walk(&mut |rel| {
        if let Rel::Get { source: Source::Stored(id), columns } = rel {
            let width = row_types(catalog, *id).map(|types| types.len());
            is_whole &= object.dependencies.contains(id)
                && width.is_some_and(|width| columns.iter().all(|&(at, _)| at < width));
        }
    });
    match is_whole {
        true => Ok(()),
        false => Err(damaged(format_args!("view \"{}\" reads what is missing", object.name))),
    }
}

fn row_types(catalog: &Catalog, relation: ArrangementId) -> Option<Vec<Type>> {
    match &catalog.get(relation)?.kind {
        ObjectKind::Table(table) => Some(table.stored_types.clone()),
        ObjectKind::View(view) | ObjectKind::MaterializedView(view) => {
            Some(view.fields.iter().map(|field| field.ty.clone()).collect())
        }
        _ => None,
    }
}

fn check_foreign_keys(object: &Object, catalog: &Catalog) -> Result<()> {
    let ObjectKind::Table(child) = &object.kind else { return Ok(()) };
    for key in &child.foreign_keys {
        let is_unique = catalog.unique_keys(key.parent).any(|(id, _)| id == key.key);
        let fits = |table: &Table, at: &[usize]| at.iter().all(|&at| at < table.layout.width());
        let is_whole = is_unique
            && key.columns.len() == key.referenced.len()
            && fits(child, &key.columns)
            && fits(child, &key.cleared)
            && catalog.table(key.parent).is_some_and(|parent| fits(parent, &key.referenced));
        if !is_whole {
            return Err(damaged(format_args!("foreign key \"{}\" references no key", key.name)));
        }
    }
    Ok(())
}
