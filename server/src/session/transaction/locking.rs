//! A transaction's locks on tables and other objects, and `LOCK TABLE`.
//!
//! Writers share a table, and a change of its definition excludes them. Readers take no lock.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use tidewell_data::{Batch, Error, Result, SqlState};
use tidewell_plan::ArrangementId;
use tidewell_planner::{
    Action, Catalog, Command, Context, Ddl, Edit, Object, ObjectKind, Privileges, Table, Work,
};
use tidewell_syntax::ast::{LockTable, LockWait};

use super::outside_block;
use crate::lock::{Key, Mode, Scope};
use crate::session::compile::write_of;
use crate::session::write::rows::ascending;
use crate::session::{Prepared, Session};

impl Session {
    /// The catalog may be newer afterwards.
    pub(in crate::session) fn lock_table(
        &mut self,
        table: ArrangementId,
        mode: Mode,
    ) -> Result<()> {
        self.lock(Scope::Objects, &[table.into()], mode)?;
        self.transaction.written.extend((mode == Mode::RowExclusive).then_some(table));
        self.refresh_catalog()
    }

    /// Also locks the parent that stores the table's rows, if it has one.
    pub(in crate::session) fn lock_with_parent(
        &mut self,
        table: ArrangementId,
        mode: Mode,
    ) -> Result<()> {
        self.lock_table(table, mode)?;
        let parent = self.catalog().get(table).and_then(|object| object.parent());
        parent.map_or(Ok(()), |parent| self.lock_table(parent, mode))
    }

    /// Locks the tables that a statement writes. Returns whether any of the locks is new.
    pub(in crate::session) fn lock_written(&mut self, work: &Work) -> Result<bool> {
        let before = self.locks.mark();
        if let Work::CopyIn(copy) = work {
            self.lock_table(copy.table.id, Mode::RowExclusive)?;
        }
        for step in write_of(work).into_iter().flat_map(|write| &write.steps) {
            if let Some(change) = step.as_change() {
                self.lock_table(change.table.id, Mode::RowExclusive)?;
            }
            for target in step.as_lock().into_iter().flat_map(|lock| &lock.targets) {
                self.lock_table(target.table.id, Mode::RowShare)?;
            }
        }
        Ok(self.locks.mark() != before)
    }

    /// Gives a change of the catalog that no other transaction can put out of date.
    pub(in crate::session) fn plan_locked(
        &mut self,
        prepared: &Prepared,
        plan: impl Fn(&Self, &Context<'_>) -> Result<Ddl>,
    ) -> Result<Ddl> {
        let mut held = BTreeSet::new();
        loop {
            let (needed, ddl, version) = self.with_context(prepared, |context| {
                let ddl = plan(self, context)?;
                Ok((Needs::of(&ddl, context.catalog), ddl, context.catalog.version()))
            })?;
            if needed.is_subset(&held) {
                return Ok(ddl);
            }
            for &(scope, key, Reverse(mode)) in &needed {
                self.lock(scope, &[key], mode)?;
            }
            self.refresh_catalog()?;
            if self.catalog().version() == version {
                return Ok(ddl);
            }
            held.extend(needed);
        }
    }

    /// `LOCK TABLE`.
    pub(in crate::session) fn lock_named(
        &mut self,
        prepared: &Prepared,
        request: &LockTable,
    ) -> Result<&'static str> {
        if !self.in_block() {
            return Err(outside_block("LOCK TABLE"));
        }
        for name in &request.tables {
            let mut locked = BTreeSet::new();
            loop {
                let named = self.with_context(prepared, |context| {
                    let relation = context.relation(name)?;
                    context
                        .authority()
                        .check_through(relation, privileges_to_lock(request.mode))?;
                    lockable(relation, context.catalog)
                })?;
                if named == locked {
                    break;
                }
                for &id in &named {
                    if request.wait == LockWait::NoWait
                        && !self.locks.try_all(Scope::Objects, &[id.into()], request.mode)
                    {
                        let message =
                            format!("could not obtain lock on relation \"{}\"", name.name);
                        return Err(Error::new(SqlState::LOCK_NOT_AVAILABLE, message));
                    }
                    self.lock_table(id, request.mode)?;
                }
                locked = named;
            }
        }
        Ok("LOCK TABLE")
    }

    pub(in crate::session) fn lock(
        &mut self,
        scope: Scope,
        keys: &[Key],
        mode: Mode,
    ) -> Result<()> {
        if self.locks.try_all(scope, keys, mode) {
            return Ok(());
        }
        self.locks.acquire(scope, keys, mode, &self.cancel, self.settings.lock_timeout())
    }

    /// Locks the keys in some batches. If it has to wait, it takes them in ascending order.
    pub(in crate::session) fn lock_sorted(
        &mut self,
        scope: Scope,
        parts: &[&Batch],
        mode: Mode,
    ) -> Result<()> {
        let (mut keys, mut all) = (Vec::new(), Batch::default());
        for part in parts {
            let own = Key::of_rows(part);
            if keys.is_empty() { keys = own } else { keys.extend(own) }
        }
        if self.locks.try_all(scope, &keys, mode) {
            return Ok(());
        }
        parts.iter().filter(|part| !part.is_empty()).for_each(|&part| all.append(part.clone()));
        self.lock(scope, &Key::of_rows(&all.gather(&ascending(&all))), mode)
    }

    /// Comes before any row lock: from now on, commits that merge into the table ask for their rows.
    pub(in crate::session) fn hold_off_merges(&mut self, table: &Table) -> Result<()> {
        if !table.merges() {
            return Ok(());
        }
        self.lock(Scope::Merges, &[table.id.into()], Mode::Share)
    }

    /// Keeps the commit of operands from changing a row that another transaction has locked.
    pub(super) fn lock_merged(&mut self) -> Result<()> {
        let tables: Vec<_> = self.transaction.writes.merged_tables().collect();
        let whole: Vec<Key> = tables.iter().map(|&table| table.into()).collect();
        if self.locks.try_all(Scope::Merges, &whole, Mode::RowExclusive) {
            return Ok(());
        }
        for table in tables {
            let catalog = self.catalog();
            let Some(Table { layout, .. }) = catalog.table(table).map(|it| &**it) else { continue };
            let keys = self.transaction.writes.operands(table).iter().map(|rows| layout.keys(rows));
            let keys = keys.collect::<Result<Vec<_>>>()?;
            self.lock_sorted(
                Scope::Rows(table),
                &keys.iter().collect::<Vec<_>>(),
                Mode::RowExclusive,
            )?;
        }
        Ok(())
    }
}

/// The locks under which a change of the catalog commutes with every other.
struct Needs<'a> {
    catalog: &'a Catalog,
    /// In the order in which to take them: an object's strongest first.
    locks: BTreeSet<(Scope, Key, Reverse<Mode>)>,
}

impl<'a> Needs<'a> {
    fn of(ddl: &'a Ddl, catalog: &'a Catalog) -> BTreeSet<(Scope, Key, Reverse<Mode>)> {
        let mut needs = Self { catalog, locks: BTreeSet::new() };
        let stored = |id| catalog.get(id).map(|object| &**object);
        for edit in &ddl.edits {
            match edit {
                // A change of privileges holds up no writer, and no reader can hold it up.
                Edit::Replace(new) if matches!(ddl.command, Command::Access(_)) => {
                    needs.object(new.id, Mode::ShareUpdateExclusive);
                }
                Edit::Create(new) | Edit::Replace(new) => needs.edit(stored(new.id), Some(new)),
                Edit::Drop(id) => needs.edit(stored(*id), None),
                Edit::CreateSchema(name)
                | Edit::DropSchema(name)
                | Edit::DescribeSchema(name, _) => {
                    needs.name(Key::of(name), Mode::AccessExclusive);
                }
                // Two such changes are not waited for: the later commit fails.
                Edit::Role(_) | Edit::Database(_) => {}
            }
        }
        for action in &ddl.actions {
            match action {
                Action::Truncate(table) | Action::Verify { table, .. } => {
                    needs.object(*table, Mode::AccessExclusive);
                }
                Action::VerifyForeignKey { key, .. } => {
                    needs.object(key.parent, Mode::ShareRowExclusive);
                }
                _ => {}
            }
        }
        needs.locks
    }

    fn edit(&mut self, old: Option<&Object>, new: Option<&Object>) {
        let lists =
            |object: Option<&Object>, id| object.is_some_and(|it| it.dependencies.contains(&id));
        if let Some(old) = old {
            let lost = old.dependencies.iter().filter(|&&id| !lists(new, id));
            let lost: Vec<_> = lost.copied().filter(|&id| self.constrains(old, id)).collect();
            for id in lost.into_iter().chain([old.id]).chain(old.owner()) {
                self.object(id, Mode::AccessExclusive);
            }
        }
        let Some(new) = new else { return };
        if old.is_none_or(|old| (&old.schema, &old.name) != (&new.schema, &new.name)) {
            self.name(Key::of(&new.schema), Mode::AccessShare);
            self.name(Key::of((&new.schema, &new.name)), Mode::AccessExclusive);
        }
        for &id in &new.dependencies {
            match new.kind {
                _ if lists(old, id) => {}
                ObjectKind::Index(_) if new.owner() == Some(id) => self.object(id, Mode::Share),
                _ if self.constrains(new, id) => self.object(id, Mode::ShareRowExclusive),
                _ => {}
            }
            for id in through_views(id, self.catalog) {
                self.object(id, Mode::AccessShare);
            }
        }
    }

    /// Whether `id` is a table whose writers must know of an object that depends on it.
    fn constrains(&self, object: &Object, id: ArrangementId) -> bool {
        let is_view = matches!(object.kind, ObjectKind::View(_) | ObjectKind::MaterializedView(_));
        !is_view && self.catalog.table(id).is_some()
    }

    /// No one else can name an object that is new.
    fn object(&mut self, id: ArrangementId, mode: Mode) {
        // A partition's writers lock only its parent.
        for id in
            self.catalog.get(id).into_iter().flat_map(|it| it.parent().into_iter().chain([id]))
        {
            self.locks.insert((Scope::Objects, id.into(), Reverse(mode)));
        }
    }

    fn name(&mut self, key: Key, mode: Mode) {
        self.locks.insert((Scope::Names, key, Reverse(mode)));
    }
}

/// Any one of them will do.
fn privileges_to_lock(mode: Mode) -> Privileges {
    let changing = Privileges::UPDATE | Privileges::DELETE | Privileges::TRUNCATE;
    match mode {
        Mode::AccessShare => Privileges::SELECT,
        Mode::RowExclusive => changing | Privileges::INSERT,
        _ => changing,
    }
}

fn lockable(object: &Object, catalog: &Catalog) -> Result<BTreeSet<ArrangementId>> {
    if !matches!(object.kind, ObjectKind::Table(_) | ObjectKind::View(_)) {
        let message = format!("cannot lock relation \"{}\"", object.name);
        return Err(Error::new(SqlState::WRONG_OBJECT_TYPE, message));
    }
    let mut named = through_views(object.id, catalog);
    named.extend(named.clone().into_iter().filter_map(|id| catalog.get(id)?.parent()));
    Ok(named)
}

/// An object and, if it is a plain view, all that a read of it reads.
fn through_views(id: ArrangementId, catalog: &Catalog) -> BTreeSet<ArrangementId> {
    let (mut found, mut unvisited) = (BTreeSet::from([id]), vec![id]);
    while let Some(id) = unvisited.pop() {
        if let Some(view) = catalog.get(id).filter(|it| matches!(it.kind, ObjectKind::View(_))) {
            unvisited.extend(view.dependencies.iter().filter(|&&read| found.insert(read)));
        }
    }
    found
}
