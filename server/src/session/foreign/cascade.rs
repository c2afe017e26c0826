//! One statement's changes, and those that they lead to, taken in turn from a queue.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use foldhash::HashSet;
use tidewell_data::packed::Packed;
use tidewell_data::{Batch, Column, Datum, Error, Result, SqlState};
use tidewell_functions::{CastContext, apply_modifier, cast};
use tidewell_plan::{ArrangementId, ColumnId, Expr};
use tidewell_planner::{ForeignKey, NO_TYPMOD};
use tidewell_syntax::ast::{LockStrength, ReferentialAction};

use super::check::{Children, Directory};
use super::link::{KeyRows, Link, Side, column, packed};
use crate::lock::Mode;
use crate::session::Session;
use crate::session::write::TableChange;

pub(super) struct Cascade<'a> {
    session: &'a mut Session,
    queue: VecDeque<TableChange>,
    /// By child and name, the keys that have been followed.
    visits: BTreeMap<(ArrangementId, String), Visits>,
    /// The keys that were followed through a directory, which may have missed a child.
    doubts: Vec<(Link, Loss)>,
}

/// A long chain of rows follows one key once for each of them.
#[derive(Default)]
struct Visits {
    count: usize,
    /// Saves a scan on each visit but the first.
    directory: Option<Directory>,
    /// The old and new values that later visits have carried to children.
    moves: HashSet<Packed>,
}

/// Values that the parent no longer has.
#[derive(Clone)]
struct Loss {
    old: Batch,
    /// After an update, what each has become.
    new: Option<Batch>,
}

impl<'a> Cascade<'a> {
    pub(super) fn new(session: &'a mut Session, changes: Vec<TableChange>) -> Self {
        Self { session, queue: changes.into(), visits: BTreeMap::new(), doubts: Vec::new() }
    }

    pub(super) fn run(mut self) -> Result<()> {
        while !self.queue.is_empty() {
            while let Some(change) = self.queue.pop_front() {
                self.session.cancel.check()?;
                self.as_parent(&change)?;
                self.as_child(&change)?;
            }
            // All the lost keys are locked by now, so one more scan finds every child.
            self.visits.clear();
            for (link, loss) in std::mem::take(&mut self.doubts) {
                let loss = loss.gather(&self.session.parentless(&link, Side::Parent, &loss.old)?);
                self.follow(link.holder, &link.key, loss)?;
            }
        }
        Ok(())
    }

    fn as_parent(&mut self, TableChange { table, removed, added }: &TableChange) -> Result<()> {
        if removed.is_empty() {
            return Ok(());
        }
        let catalog = self.session.catalog();
        for (child, key) in catalog.references_to(table.id) {
            let old = removed.clone().project(&key.referenced);
            let new = (!added.is_empty()).then(|| added.clone().project(&key.referenced));
            let is_lost = |&row: &u32| {
                let row = row as usize;
                !old.row(row).any(Datum::is_null)
                    && new.as_ref().is_none_or(|new| !new.row(row).eq(old.row(row)))
            };
            let lost: Vec<_> = (0..old.len() as u32).filter(is_lost).collect();
            self.follow(child.id, key, Loss { old, new }.gather(&lost))?;
        }
        Ok(())
    }

    /// As PostgreSQL does, it reports the first row that breaks any key.
    fn as_child(&mut self, TableChange { table, removed, added }: &TableChange) -> Result<()> {
        if added.is_empty() {
            return Ok(());
        }
        let (catalog, mut faults) = (self.session.catalog(), Vec::new());
        let holders = table.residents().filter_map(|id| catalog.table(id));
        for (holder, key) in holders.flat_map(|it| it.foreign_keys.iter().map(move |key| (it, key)))
        {
            let link = Link::new(&catalog, holder, key)?;
            let mut values = link.values(Side::Child, added);
            // The counts carry each row's position through the filters.
            values.diffs = (0..values.len() as i64).collect();
            if !removed.is_empty() {
                let (old, new) = (link.child_keys(removed)?, link.child_keys(added)?);
                values = values.retain(|_, row| !old.row(row).eq(new.row(row)));
            }
            let mut values = link.demands(values);
            let ones = vec![1; values.len()];
            let positions = std::mem::replace(&mut values.diffs, ones);
            if self.session.defers(&link) {
                self.session.defer(&link, Side::Child, values);
            } else if let Some(row) = self.session.first_orphan(&link, Side::Child, &values)? {
                let error =
                    link.violation(Side::Child, &values, row, &self.session.env(Vec::new()));
                faults.push((positions[row as usize], error));
            }
        }
        faults.into_iter().min_by_key(|(row, _)| *row).map_or(Ok(()), |(_, error)| Err(error))
    }

    /// Does what the key says to the children of lost values.
    fn follow(&mut self, child: ArrangementId, key: &Arc<ForeignKey>, loss: Loss) -> Result<()> {
        use ReferentialAction::{NoAction, Restrict, SetDefault};
        if loss.old.is_empty() {
            return Ok(());
        }
        let action = if loss.new.is_some() { key.on_update } else { key.on_delete };
        let only_reads = matches!(action, NoAction | Restrict);
        self.session.lock_with_parent(
            child,
            if only_reads { Mode::RowShare } else { Mode::RowExclusive },
        )?;
        let Some(link) = Link::find(&self.session.catalog(), child, key)? else { return Ok(()) };
        if action == NoAction && self.session.defers(&link) {
            self.session.defer(&link, Side::Parent, loss.old);
            return Ok(());
        }
        let name = (child, link.key.name.clone());
        let mut visits = self.visits.remove(&name).unwrap_or_default();
        visits.count += 1;
        if visits.count == 2 && link.access(&self.session.catalog())?.is_none() {
            visits.directory = Some(self.session.directory(&link)?);
        }
        if !only_reads {
            self.change_children(&link, action, &loss, &mut visits)?;
        }
        // A default may be the very value that was lost.
        if only_reads || action == SetDefault {
            let old = match action {
                Restrict => loss.old.clone(),
                _ => loss.old.gather(&self.session.parentless(&link, Side::Parent, &loss.old)?),
            };
            let (keys, directory) = (link.keys(Side::Parent, &old)?, visits.directory.as_ref());
            if let Some(row) = self.session.first_referenced(&link, &keys, directory)? {
                return Err(link.violation(Side::Parent, &old, row, &self.session.env(Vec::new())));
            }
        }
        if visits.directory.is_some() {
            self.doubt(link, loss);
        }
        self.visits.insert(name, visits);
        Ok(())
    }

    fn change_children(
        &mut self,
        link: &Link,
        action: ReferentialAction,
        loss: &Loss,
        visits: &mut Visits,
    ) -> Result<()> {
        let keys = link.keys(Side::Parent, &loss.old)?;
        let Children { seen, rows, .. } =
            self.session.children(link, &keys, visits.directory.as_ref())?;
        if rows.is_empty() {
            return Ok(());
        }
        let deletes = action == ReferentialAction::Cascade && loss.new.is_none();
        let strength = if deletes { LockStrength::Update } else { LockStrength::NoKeyUpdate };
        let rows = self.session.lock_rows(&link.child, &seen, rows, strength)?.rows;
        let (kept, parents) = KeyRows::of(&keys).matches(&link.child_keys(&rows)?);
        if kept.is_empty() {
            return Ok(());
        }
        let removed = rows.gather(&kept);
        let added = match (action, &loss.new) {
            _ if deletes => Batch::default(),
            (ReferentialAction::Cascade, Some(new)) => {
                visits.check_progress(link, &loss.old, new)?;
                self.with_values(link, &removed, &new.gather(&parents))?
            }
            (_, Some(_)) => self.cleared(link, action, &removed, &link.stored.columns)?,
            (_, None) => self.cleared(link, action, &removed, &link.stored.cleared)?,
        };
        self.queue.push_back(self.session.replace_rows(&link.child, removed, added)?);
        Ok(())
    }

    /// The rows, each with its parent's new values.
    fn with_values(&self, link: &Link, rows: &Batch, values: &Batch) -> Result<Batch> {
        let (mut rows, env) = (rows.clone(), self.session.env(Vec::new()));
        for (at, (&to, &from)) in link.stored.columns.iter().zip(&link.key.referenced).enumerate() {
            let value = Expr::column(ColumnId(at), link.parent.stored_types[from].clone());
            let value = cast(value, &link.child.stored_types[to], CastContext::Explicit)?;
            let typmod = column(&link.child, to).map_or(NO_TYPMOD, |it| it.field.typmod);
            let value = apply_modifier(value, typmod, CastContext::Assignment);
            rows.columns[to] = value.try_evaluate(values, &env)?;
        }
        Ok(rows)
    }

    /// The rows with NULL, or the default, at some positions.
    fn cleared(
        &self,
        link: &Link,
        action: ReferentialAction,
        rows: &Batch,
        positions: &[usize],
    ) -> Result<Batch> {
        let (mut rows, env) = (rows.clone(), self.session.env(Vec::new()));
        for &at in positions {
            let default = column(&link.child, at).and_then(|column| column.effective_default());
            rows.columns[at] = match default.filter(|_| action == ReferentialAction::SetDefault) {
                Some(default) => default.try_evaluate(&rows, &env)?,
                None => Arc::new(Column::repeat(Datum::Null, rows.len())),
            };
        }
        Ok(rows)
    }

    fn doubt(&mut self, link: Link, loss: Loss) {
        let alike = self.doubts.iter_mut().find(|(other, earlier)| {
            Arc::ptr_eq(&other.key, &link.key) && earlier.new.is_some() == loss.new.is_some()
        });
        let Some((_, earlier)) = alike else { return self.doubts.push((link, loss)) };
        earlier.old.append(loss.old);
        earlier.new.iter_mut().zip(loss.new).for_each(|(earlier, new)| earlier.append(new));
    }
}

impl Visits {
    /// Keys that trade places in a cycle of cascades would do so for ever.
    fn check_progress(&mut self, link: &Link, old: &Batch, new: &Batch) -> Result<()> {
        let (mut moves, mut buffer) = (old.clone(), Vec::new());
        moves.columns.extend_from_slice(&new.columns);
        let mut rows = 0..moves.len();
        if self.count == 1 || rows.all(|row| self.moves.insert(packed(&moves, row, &mut buffer))) {
            return Ok(());
        }
        let message = format!("foreign key constraint \"{}\" cascades without end", link.key.name);
        Err(Error::new(SqlState::TRIGGERED_DATA_CHANGE_VIOLATION, message))
    }
}

impl Loss {
    fn gather(&self, rows: &[u32]) -> Self {
        Self { old: self.old.gather(rows), new: self.new.as_ref().map(|new| new.gather(rows)) }
    }
}
