//! Checks that wait for the commit, and `SET CONSTRAINTS`.

use std::collections::BTreeMap;
use std::sync::Arc;

use tidewell_data::{Batch, Error, Result, SqlState};
use tidewell_plan::ArrangementId;
use tidewell_planner::{ForeignKey, SearchPath};
use tidewell_syntax::ast::{Name, Timing};

use super::link::{Link, Side};
use crate::lock::Mode;
use crate::session::Session;

#[derive(Clone, Default)]
pub(in crate::session) struct Deferred {
    pending: Vec<Pending>,
    /// Whether `SET CONSTRAINTS ALL` has said `DEFERRED`.
    all: Option<bool>,
    /// The same for the keys that have been named since, by child and name.
    named: BTreeMap<(ArrangementId, String), bool>,
}

/// Values that a child has gained or a parent has lost. Only the rows at the time of the check
/// decide whether they break the key.
#[derive(Clone)]
struct Pending {
    child: ArrangementId,
    key: Arc<ForeignKey>,
    side: Side,
    values: Batch,
}

impl Session {
    pub(in crate::session) fn check_deferred(&mut self) -> Result<()> {
        let pending = std::mem::take(&mut self.transaction.deferred.pending);
        pending.iter().try_for_each(|pending| self.check_pending(pending))
    }

    /// No `names` stands for `ALL`. What becomes immediate is checked now.
    pub(in crate::session) fn set_constraints(
        &mut self,
        names: &[Name],
        defer: bool,
    ) -> Result<()> {
        if names.is_empty() {
            let deferred = &mut self.transaction.deferred;
            deferred.all = Some(defer);
            deferred.named.clear();
        }
        for name in names {
            for key in self.deferrable_keys(name, defer)? {
                self.transaction.deferred.named.insert(key, defer);
            }
        }
        for pending in std::mem::take(&mut self.transaction.deferred.pending) {
            match Link::find(&self.catalog(), pending.child, &pending.key)? {
                Some(link) if self.defers(&link) => self.transaction.deferred.pending.push(pending),
                _ => self.check_pending(&pending)?,
            }
        }
        Ok(())
    }

    pub(super) fn defers(&self, Link { key, holder, .. }: &Link) -> bool {
        let Deferred { all, named, .. } = &self.transaction.deferred;
        key.timing != Timing::NotDeferrable
            && (named.get(&(*holder, key.name.clone())).copied().or(*all))
                .unwrap_or(key.timing == Timing::InitiallyDeferred)
    }

    pub(super) fn defer(&mut self, link: &Link, side: Side, values: Batch) {
        let pending = &mut self.transaction.deferred.pending;
        match pending.iter_mut().find(|it| Arc::ptr_eq(&it.key, &link.key) && it.side == side) {
            _ if values.is_empty() => {}
            Some(earlier) => earlier.values.append(values),
            None => {
                let (child, key) = (link.holder, Arc::clone(&link.key));
                pending.push(Pending { child, key, side, values });
            }
        }
    }

    fn check_pending(&mut self, Pending { child, key, side, values }: &Pending) -> Result<()> {
        if self.catalog().get(*child).is_some() {
            self.lock_with_parent(*child, Mode::RowShare)?;
        }
        let Some(link) = Link::find(&self.catalog(), *child, key)? else { return Ok(()) };
        match self.first_orphan(&link, *side, values)? {
            Some(row) => Err(link.violation(*side, values, row, &self.env(Vec::new()))),
            None => Ok(()),
        }
    }

    /// The keys of this name, in the first schema that has a constraint of this name.
    fn deferrable_keys(&self, written: &Name, defer: bool) -> Result<Vec<(ArrangementId, String)>> {
        let (catalog, name) = (self.catalog(), &written.name);
        let setting = match &written.schema {
            Some(schema) => std::slice::from_ref(schema),
            None => &self.settings.planning().search_path,
        };
        let path = SearchPath {
            catalog: &catalog,
            authority: self.authority(&catalog),
            setting,
            temporary: &self.temporary_schema,
        };
        let schemas = if written.schema.is_some() { path.listed() } else { path.searched() };
        if let (Some(schema), []) = (&written.schema, &schemas[..]) {
            let message = format!("schema \"{schema}\" does not exist");
            return Err(Error::new(SqlState::INVALID_SCHEMA_NAME, message));
        }
        let holders = |schema| {
            let tables = catalog.contents(schema).filter_map(|object| catalog.table(object.id));
            tables.filter(|table| catalog.has_constraint(table.id, name)).collect::<Vec<_>>()
        };
        let Some(tables) = schemas.into_iter().map(holders).find(|tables| !tables.is_empty())
        else {
            let message = format!("constraint \"{name}\" does not exist");
            return Err(Error::new(SqlState::UNDEFINED_OBJECT, message));
        };
        let can_wait =
            |key: &Arc<ForeignKey>| key.name == *name && key.timing != Timing::NotDeferrable;
        if defer && !tables.iter().all(|table| table.foreign_keys.iter().any(can_wait)) {
            let message = format!("constraint \"{name}\" is not deferrable");
            return Err(Error::new(SqlState::WRONG_OBJECT_TYPE, message));
        }
        Ok(tables.into_iter().map(|table| (table.id, name.clone())).collect())
    }
}
