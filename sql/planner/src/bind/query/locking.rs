//! `FOR UPDATE` and its kin.
//!
//! The rows of `FROM` and `WHERE` become a query of their own, in the order of `ORDER BY`. The
//! server locks them, and passes them on to the rest of the `SELECT`.

use std::sync::Arc;

use tidewell_data::sort::SortKey;
use tidewell_data::{Error, Result};
use tidewell_plan::{ColumnId, OuterKind, Rel, Source};
use tidewell_syntax::ast::{self, LockStrength, LockWait, Locking, QueryBody};

use super::order::Ordering;
use super::{Item, Relation};
use crate::bind::Binder;
use crate::{Lock, LockTarget, ObjectKind, Privileges};

/// The clauses of the `SELECT` whose `FROM` is being bound, and what they have applied to so far.
#[derive(Default)]
pub(crate) struct Marks<'a> {
    clauses: &'a [Locking],
    targets: Vec<LockTarget>,
    /// The tables and subqueries of `FROM`.
    names: Vec<String>,
}

/// The strongest of the clauses that apply to one item.
#[derive(Clone, Copy)]
struct Request {
    strength: LockStrength,
    wait: LockWait,
}

impl<'a> Binder<'a> {
    pub(super) fn check_lockable_body(&self, query: &ast::Query) -> Result<()> {
        let Some(Locking { strength, .. }) = query.locking.first() else { return Ok(()) };
        match query.body {
            QueryBody::SetOperation { .. } => Err(not_allowed(*strength, SET_OPERATIONS)),
            QueryBody::Values(_) => Err(inapplicable(*strength, "VALUES")),
            QueryBody::Select(_) if self.drafts.is_open => Ok(()),
            QueryBody::Select(_) => {
                Err(Error::unsupported(format!("{strength} in a definition or a subscription")))
            }
        }
    }

    /// Binds `FROM`, and finds the tables in it whose rows are to be locked.
    pub(super) fn marked_from(
        &mut self,
        select: &'a ast::Select,
        clauses: &'a [Locking],
    ) -> Result<(Rel, Marks<'a>)> {
        let outer =
            std::mem::replace(&mut self.drafts.marks, Marks { clauses, ..Marks::default() });
        let rel = self.bind_from(&select.from);
        Ok((rel?, std::mem::replace(&mut self.drafts.marks, outer)))
    }

    /// For an item of `FROM` that is a table, a view, a `WITH` query or a subquery.
    pub(super) fn mark(&mut self, name: &str, rel: &mut Rel) -> Result<()> {
        let Marks { clauses, names, .. } = &mut self.drafts.marks;
        if clauses.is_empty() || matches!(rel, Rel::Get { source: Source::Local(_), .. }) {
            return Ok(());
        }
        names.push(name.to_owned());
        let applies =
            |it: &&Locking| it.tables.is_empty() || it.tables.iter().any(|it| it.name == name);
        let request = |it: &Locking| Request { strength: it.strength, wait: it.wait };
        let strongest = clauses.iter().filter(applies).map(request).reduce(|one, other| Request {
            strength: one.strength.max(other.strength),
            wait: one.wait.max(other.wait),
        });
        strongest.map_or(Ok(()), |request| self.mark_tables(rel, request))
    }

    /// Gives a read of those rows of `rel` that the server has locked.
    pub(super) fn lock(
        &mut self,
        rel: Rel,
        marks: Marks<'a>,
        select: &ast::Select,
        items: &[Item],
        ordering: &Ordering,
    ) -> Result<Rel> {
        let Some(&Locking { strength, .. }) = marks.clauses.first() else { return Ok(rel) };
        self.check_lockable(select, strength)?;
        self.check_named(&marks)?;
        let mut targets = marks.targets;
        check_not_padded(&rel, &targets)?;
        let has_ties = ordering.counts.as_ref().is_some_and(|top| top.ties);
        if has_ties && marks.clauses.iter().any(|it| it.wait == LockWait::SkipLocked) {
            fail!(SYNTAX_ERROR, "SKIP LOCKED and WITH TIES options cannot be used together");
        }
        if targets.is_empty() {
            return Ok(rel);
        }
        let columns = rel.columns();
        for target in &mut targets {
            let table = self.context.catalog.get(target.table.id);
            table
                .iter()
                .try_for_each(|it| self.context.authority().check(it, Privileges::UPDATE))?;
            target.table.check_own("lock rows in")?;
            let first = columns.iter().position(|&id| id == target.marker);
            target.first = first.ok_or_else(|| Error::internal("a locked row is out of reach"))?;
        }
        let (mut computed, mut order, mut outputs) = (Vec::new(), Vec::new(), columns.clone());
        for &SortKey { column, direction } in &ordering.keys {
            let key = items[column].expr.clone().key();
            self.charge_for(&key)?;
            let column = self.pool.add("", key.ty.clone());
            computed.push((column, key));
            order.push(SortKey { column, direction });
            outputs.extend(has_ties.then_some(column));
        }
        let counts = ordering.counts.as_ref().map(|top| {
            let counts = [&top.limit, &top.offset].map(Clone::clone);
            let output = Rel::unit().select(counts.into(), &mut self.pool);
            let items = self.column_items(&output.columns);
            self.drafts.add_query(Relation { rel: output.rel, items, order: Vec::new() })
        });
        let (ties, items) = (outputs.len() - columns.len(), self.column_items(&outputs));
        let query = self.drafts.add_query(Relation { rel: rel.map(computed), items, order });
        let (passed, locked) = self.drafts.pass("locked", outputs.into_iter(), None);
        self.drafts.add_lock(Lock { query, passed, targets, counts, ties })?;
        Ok(locked)
    }

    fn check_lockable(&self, select: &ast::Select, strength: LockStrength) -> Result<()> {
        let obstacles = [
            (select.distinct.is_some(), "DISTINCT clause"),
            (!select.group_by.is_empty(), "GROUP BY clause"),
            (select.having.is_some(), "HAVING clause"),
            (!self.level.aggregates.is_empty(), AGGREGATES),
            (!self.level.windows.is_empty(), WINDOWS),
            (!self.level.set_calls.is_empty(), "set-returning functions in the target list"),
        ];
        let present = obstacles.into_iter().find(|(present, _)| *present);
        present.map_or(Ok(()), |(_, obstacle)| Err(not_allowed(strength, obstacle)))
    }

    /// Checks the names after `OF`.
    fn check_named(&self, marks: &Marks<'_>) -> Result<()> {
        for Locking { strength, tables, .. } in marks.clauses {
            for ast::Name { schema, name, position, .. } in tables {
                let error = if schema.is_some() {
                    error!(SYNTAX_ERROR, "{strength} must specify unqualified relation names")
                } else if marks.names.contains(name) {
                    continue;
                } else if self.level.tables().any(|table| table.name == *name) {
                    inapplicable(*strength, "a WITH query, a function or a join")
                } else {
                    error!(
                        UNDEFINED_TABLE,
                        "relation \"{name}\" in {strength} clause not found in FROM clause"
                    )
                };
                return Err(error.at(*position));
            }
        }
        Ok(())
    }

    /// Makes targets of the tables whose rows make up those of `rel`, through views too.
    fn mark_tables(&mut self, rel: &mut Rel, request: Request) -> Result<()> {
        let Request { strength, wait } = request;
        let inputs = match rel {
            Rel::Get { source: Source::Stored(id), columns } => {
                let Some(object) = self.context.catalog.get(*id) else { return Ok(()) };
                match &object.kind {
                    _ if let Some(read) = self.read_partition(*id, columns)? => {
                        *rel = read;
                        vec![rel]
                    }
                    ObjectKind::Table(table) => {
                        // A view does not read the columns that its table has gained since.
                        let added = table.stored_types.iter().enumerate().skip(columns.len());
                        columns.extend(added.map(|(at, ty)| (at, self.pool.add("", ty.clone()))));
                        let (table, marker) = (Arc::clone(table), columns[0].1);
                        let target = LockTarget { table, marker, first: 0, strength, wait };
                        self.drafts.marks.targets.push(target);
                        return Ok(());
                    }
                    ObjectKind::View(view) => {
                        self.stack(1)?;
                        self.charge(view.query.columns.count())?;
                        let output = self.pool.import(&view.query);
                        let read =
                            |&(at, id): &(usize, _)| (id, self.pool.expr(output.columns[at]));
                        let renamed = columns.iter().map(read).collect();
                        *rel = output.rel.map(renamed);
                        vec![rel]
                    }
                    _ => {
                        let (noun, name) = (object.noun(), &object.name);
                        fail!(WRONG_OBJECT_TYPE, "cannot lock rows in {noun} \"{name}\"")
                    }
                }
            }
            Rel::Reduce { aggregates, .. } if aggregates.is_empty() => {
                return Err(not_allowed(strength, "DISTINCT or GROUP BY"));
            }
            Rel::TopK { top, .. } if !top.group.is_empty() => {
                return Err(not_allowed(strength, "DISTINCT clause"));
            }
            Rel::Reduce { .. } => return Err(not_allowed(strength, AGGREGATES)),
            Rel::Window { .. } => return Err(not_allowed(strength, WINDOWS)),
            Rel::Union { .. } => return Err(not_allowed(strength, SET_OPERATIONS)),
            Rel::Let { body, .. } | Rel::Loop { body, .. } | Rel::Apply { input: body, .. } => {
                vec![&mut **body]
            }
            _ => rel.children_mut(),
        };
        inputs.into_iter().try_for_each(|input| self.mark_tables(input, request))
    }
}

const AGGREGATES: &str = "aggregate functions";
const WINDOWS: &str = "window functions";
const SET_OPERATIONS: &str = "UNION/INTERSECT/EXCEPT";

fn check_not_padded(rel: &Rel, targets: &[LockTarget]) -> Result<()> {
    let mut padded: Vec<ColumnId> = Vec::new();
    rel.walk(&mut |rel| {
        if let Rel::OuterJoin { left, right, kind, .. } = rel {
            padded.extend(right.columns());
            padded.extend(if *kind == OuterKind::Full { left.columns() } else { Vec::new() });
        }
    });
    match targets.iter().find(|target| padded.contains(&target.marker)) {
        Some(target) => Err(inapplicable(target.strength, "the nullable side of an outer join")),
        None => Ok(()),
    }
}

fn not_allowed(strength: LockStrength, obstacle: &str) -> Error {
    error!(FEATURE_NOT_SUPPORTED, "{strength} is not allowed with {obstacle}")
}

fn inapplicable(strength: LockStrength, subject: &str) -> Error {
    error!(FEATURE_NOT_SUPPORTED, "{strength} cannot be applied to {subject}")
}
