//! Query levels, the names that are visible in each, and the look-up of columns.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use tidewell_data::{Error, Result, SqlState, TableFunction, Type, Value};
use tidewell_plan::{Aggregate, ArrangementId, ColumnId, Expr};
use tidewell_syntax::ast::Ident;

use super::Binder;
use super::expr::{GroupingCall, Windows};
use crate::suggest::closest;
use crate::system::relation_oid;

/// The state of one `SELECT`, or of one statement that is no query.
#[derive(Default)]
pub(crate) struct Level {
    /// One for each item of `FROM` so far. A join replaces those of its two sides.
    pub(crate) scopes: Vec<Scope>,
    /// The scopes before this one are out of sight, as they are in `ON`.
    pub(crate) first_visible: usize,
    pub(crate) clause: Clause,
    pub(crate) aggregates: Vec<(ColumnId, Aggregate)>,
    pub(crate) groupings: Vec<GroupingCall>,
    pub(crate) windows: Windows,
    /// What the columns that `USING` computes stand for.
    pub(crate) merged: HashMap<ColumnId, Expr>,
    pub(crate) set_calls: Vec<SetCall>,
    /// It is an `INSERT` of one row of `VALUES`, which allows sets though it is no output.
    pub(crate) single_row: bool,
    /// The columns of the levels around it that it reads, itself or in a subquery.
    pub(crate) correlated: HashSet<ColumnId>,
    /// The columns named outside aggregates, and where: what a grouping error points at.
    pub(crate) mentions: Vec<(ColumnId, usize)>,
    /// The columns that have names, and that no star lists.
    pub(crate) unlisted: Vec<ColumnId>,
    /// Whether `FROM` names the recursive query whose recursive term this is in.
    pub(crate) reads_recursion: bool,
}

/// Where an expression stands, which decides what it may contain.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Clause {
    /// The select list and `ORDER BY`.
    #[default]
    Output,
    /// A `CASE` or `COALESCE` in the output, which may skip its operands.
    Conditional(&'static str),
    Having,
    AggregateArgument,
    WindowArgument,
    /// Allows neither aggregates nor sets. It has the name that messages give it.
    Scalar(&'static str),
}

/// A call of a set-returning function.
pub(crate) struct SetCall {
    pub(crate) function: &'static TableFunction,
    pub(crate) args: Vec<Expr>,
    pub(crate) columns: Vec<ColumnId>,
    /// How deeply other such calls nest in its arguments.
    pub(crate) depth: usize,
}

#[derive(Clone, Default)]
pub(crate) struct Scope {
    pub(crate) tables: Vec<ScopeTable>,
    /// What needs no qualifier, in the order of `*`.
    pub(crate) columns: Vec<ScopeColumn>,
    /// Its names are found, and are then an error, as on the right of a `RIGHT JOIN`.
    pub(crate) closed_to_lateral: bool,
}

#[derive(Clone, Default)]
pub(crate) struct ScopeTable {
    pub(crate) name: String,
    /// Set for a catalog object that has no alias.
    pub(crate) schema: Option<String>,
    pub(crate) object: Option<ArrangementId>,
    /// The name that an alias has replaced.
    pub(crate) original: Option<String>,
    pub(crate) columns: Vec<ScopeColumn>,
    pub(crate) primary_key: Vec<ColumnId>,
    pub(crate) whole: WholeRow,
    /// A column that is NULL where an outer join has found no row of it.
    pub(crate) present: Option<ColumnId>,
}

/// What a table's name stands for in an expression.
#[derive(Clone, Default)]
pub(crate) enum WholeRow {
    #[default]
    Anonymous,
    Named(Type),
    /// Its one column, as for a function that returns no record.
    Scalar,
}

#[derive(Clone)]
pub(crate) struct ScopeColumn {
    pub(crate) name: Arc<str>,
    pub(crate) id: ColumnId,
    pub(crate) typmod: i32,
}

impl From<ScopeTable> for Scope {
    fn from(table: ScopeTable) -> Self {
        Self { columns: table.columns.clone(), tables: vec![table], closed_to_lateral: false }
    }
}

impl Scope {
    fn has(&self, id: ColumnId) -> bool {
        let among = |columns: &[ScopeColumn]| columns.iter().any(|column| column.id == id);
        among(&self.columns)
            || self.tables.iter().any(|table| among(&table.columns) || table.present == Some(id))
    }

    fn check_open(&self) -> Result<()> {
        if !self.closed_to_lateral {
            return Ok(());
        }
        let name = self.tables.first().map_or("", |table| &table.name);
        let message = format!("invalid reference to FROM-clause entry for table \"{name}\"");
        Err(Error::new(SqlState::INVALID_COLUMN_REFERENCE, message)
            .with_detail("The combining JOIN type must be INNER or LEFT for a LATERAL reference."))
    }
}

impl Level {
    pub(crate) fn tables(&self) -> impl Iterator<Item = &ScopeTable> {
        self.visible().iter().flat_map(|scope| &scope.tables)
    }

    pub(crate) fn columns(&self) -> impl Iterator<Item = &ScopeColumn> {
        self.visible().iter().flat_map(|scope| &scope.columns)
    }

    /// Whether an item of its `FROM` has this column.
    pub(crate) fn owns(&self, id: ColumnId) -> bool {
        self.scopes.iter().any(|scope| scope.has(id))
    }

    fn visible(&self) -> &[Scope] {
        &self.scopes[self.first_visible..]
    }
}

impl Binder<'_> {
    /// Runs `bind` in a new level, from which the present one is an outer level.
    pub(crate) fn in_level<T>(&mut self, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.outer.push(std::mem::take(&mut self.level));
        let result = bind(self);
        self.level = self.outer.pop().unwrap_or_default();
        result
    }

    pub(crate) fn in_clause<T>(&mut self, clause: Clause, bind: impl FnOnce(&mut Self) -> T) -> T {
        let before = std::mem::replace(&mut self.level.clause, clause);
        let result = bind(self);
        self.level.clause = before;
        result
    }

    /// Runs `bind` with only the last `count` scopes of this level in sight.
    pub(crate) fn seeing_last<T>(&mut self, count: usize, bind: impl FnOnce(&mut Self) -> T) -> T {
        let first = self.level.scopes.len() - count;
        let before = std::mem::replace(&mut self.level.first_visible, first);
        let result = bind(self);
        self.level.first_visible = before;
        result
    }

    /// Resolves `a`, `t.a` or `s.t.a`.
    pub(crate) fn find_column(&self, path: &[Ident]) -> Result<ScopeColumn> {
        let Some((Ident { name, .. }, qualifiers)) = path.split_last() else {
            return Err(Error::internal("a column reference has no name"));
        };
        if !qualifiers.is_empty() {
            let table = self.find_table(qualifiers)?;
            return only_match(table.columns.iter(), name)?.ok_or_else(|| {
                let message = format!("column {}.{name} does not exist", table.name);
                unknown_column(message, name, [table].into_iter())
            });
        }
        for level in self.levels() {
            if let Some(column) = only_match(level.columns(), name)? {
                let closed = level.visible().iter().filter(|scope| scope.closed_to_lateral);
                closed.filter(|scope| scope.has(column.id)).try_for_each(Scope::check_open)?;
                return Ok(column);
            }
        }
        let tables = || self.levels().flat_map(Level::tables);
        Err(unknown_column(format!("column \"{name}\" does not exist"), name, tables()))
    }

    /// The system column `tableoid`, if that is what a path names.
    pub(crate) fn table_oid(&mut self, path: &[Ident]) -> Option<Expr> {
        let (Ident { position, .. }, qualifiers) =
            path.split_last().filter(|it| it.0.name == "tableoid")?;
        let mut stored = self.level.tables().filter(|table| table.object.is_some());
        let table = match qualifiers {
            [] => stored.next().filter(|_| stored.next().is_none())?,
            _ => self.find_table(qualifiers).ok()?,
        };
        drop(stored);
        let (id, present) = (table.object?, table.present);
        let parent =
            self.context.catalog.table(id).and_then(|it| Some((&**it, &**it.partitioning()?)));
        let oid = match parent {
            // A stored query would not know of later partitions.
            Some(_) if self.defining => return None,
            Some(parent) => {
                let ids: Vec<_> = table.columns.iter().map(|column| column.id).collect();
                self.partition_oid(parent, &ids, *position)
            }
            None => Expr::literal(Value::Word(relation_oid(id).into()), Type::Oid),
        };
        Some(match present {
            Some(present) => {
                Expr::case(vec![(self.mention(present, *position), oid)], Expr::null(Type::Oid))
            }
            None => oid,
        })
    }

    /// The columns of `*`, `t.*` or `s.t.*`.
    pub(crate) fn find_star(&self, qualifiers: &[Ident]) -> Result<Vec<ScopeColumn>> {
        let listed =
            |column: &&ScopeColumn| self.levels().all(|it| !it.unlisted.contains(&column.id));
        if !qualifiers.is_empty() {
            return Ok(self
                .find_table(qualifiers)?
                .columns
                .iter()
                .filter(listed)
                .cloned()
                .collect());
        }
        if self.level.visible().is_empty() {
            fail!(SYNTAX_ERROR, "SELECT * with no tables specified is not valid");
        }
        Ok(self.level.columns().filter(listed).cloned().collect())
    }

    /// Whether a bare name is a table's and no column's, and so stands for a whole row.
    pub(crate) fn names_whole_row(&self, name: &str) -> bool {
        self.levels().flat_map(Level::tables).any(|table| table.name == name)
            && !self.levels().flat_map(Level::columns).any(|column| *column.name == *name)
    }

    /// Uses a column in an expression. The mention is kept by the level that has the column.
    pub(crate) fn mention(&mut self, column: ColumnId, position: usize) -> Expr {
        self.read_anyway.extend(self.unreadable.get(&column));
        let outside = self.outer.iter().any(|level| !level.scopes.is_empty());
        let owner = if outside { self.levels().position(|level| level.owns(column)) } else { None };
        let mut levels = std::iter::once(&mut self.level).chain(self.outer.iter_mut().rev());
        for level in levels.by_ref().take(owner.unwrap_or(0)) {
            level.correlated.insert(column);
        }
        if let Some(level) = levels.next()
            && !matches!(level.clause, Clause::AggregateArgument | Clause::Scalar(_))
        {
            level.mentions.push((column, position));
        }
        self.pool.expr(column)
    }

    /// This level, and then those around it.
    pub(crate) fn levels(&self) -> impl Iterator<Item = &Level> {
        std::iter::once(&self.level).chain(self.outer.iter().rev())
    }

    pub(crate) fn find_table(&self, path: &[Ident]) -> Result<&ScopeTable> {
        let (schema, name) = match path {
            [table] => (None, &table.name),
            [schema, table] => (Some(&schema.name), &table.name),
            [database, schema, table] if database.name == self.context.database => {
                (Some(&schema.name), &table.name)
            }
            [_, _, _] => return Err(Error::unsupported("a reference to another database")),
            _ => fail!(SYNTAX_ERROR, "improper qualified name (too many dotted names)"),
        };
        for level in self.levels() {
            let scopes = level.visible().iter();
            let tables = scopes.flat_map(|scope| scope.tables.iter().map(move |it| (scope, it)));
            let mut found = tables.filter(|(_, table)| {
                table.name == *name && (schema.is_none() || table.schema.as_ref() == schema)
            });
            match (found.next(), found.next()) {
                (Some((scope, table)), None) => return scope.check_open().map(|()| table),
                (Some(_), _) => fail!(AMBIGUOUS_ALIAS, "table reference \"{name}\" is ambiguous"),
                (None, _) => {}
            }
        }
        Err(self.unknown_table(name))
    }

    fn unknown_table(&self, name: &str) -> Error {
        let all = || self.levels().flat_map(|level| &level.scopes).flat_map(|scope| &scope.tables);
        let hint = if all().any(|table| table.name == name) {
            format!(
                "There is an entry for table \"{name}\", but it cannot be referenced from this \
                 part of the query."
            )
        } else if let Some(table) = all().find(|table| table.original.as_deref() == Some(name)) {
            format!("Perhaps you meant to reference the table alias \"{}\".", table.name)
        } else {
            return error!(UNDEFINED_TABLE, "missing FROM-clause entry for table \"{name}\"");
        };
        error!(UNDEFINED_TABLE, "invalid reference to FROM-clause entry for table \"{name}\"")
            .with_hint(hint)
    }
}

fn only_match<'a>(
    columns: impl Iterator<Item = &'a ScopeColumn>,
    name: &str,
) -> Result<Option<ScopeColumn>> {
    let mut found = columns.filter(|column| *column.name == *name);
    let first = found.next();
    if found.next().is_some() {
        fail!(AMBIGUOUS_COLUMN, "column reference \"{name}\" is ambiguous");
    }
    Ok(first.cloned())
}

fn unknown_column<'a>(
    message: String,
    name: &str,
    tables: impl Iterator<Item = &'a ScopeTable>,
) -> Error {
    let error = Error::new(SqlState::UNDEFINED_COLUMN, message);
    let columns = tables.flat_map(|table| table.columns.iter().map(move |column| (table, column)));
    match closest(name, columns, |(_, column)| &column.name) {
        Some((table, column)) => error.with_hint(format!(
            "Perhaps you meant to reference the column \"{}.{}\".",
            table.name, column.name
        )),
        None => error,
    }
}
