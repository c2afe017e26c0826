//! Query levels, the names that are visible in each, and the look-up of columns.

use std::sync::Arc;

use tidewell_data::{Error, Result, SqlState, TableFunction};
use tidewell_plan::{Aggregate, ColumnId, Expr};
use tidewell_syntax::ast::Ident;

use super::Binder;
use crate::suggest::closest;

/// The state of one `SELECT`, or of one statement that is no query.
#[derive(Default)]
pub(crate) struct Level {
    /// One for each item of `FROM` so far. A join replaces those of its two sides.
    pub(crate) scopes: Vec<Scope>,
    /// The scopes before this one are out of sight, as they are in `ON`.
    pub(crate) first_visible: usize,
    pub(crate) clause: Clause,
    pub(crate) aggregates: Vec<(ColumnId, Aggregate)>,
    pub(crate) set_call: Option<SetCall>,
    /// The columns named outside aggregates, and where: what a grouping error points at.
    pub(crate) mentions: Vec<(ColumnId, usize)>,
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
    /// Allows neither aggregates nor sets. It has the name that messages give it.
    Scalar(&'static str),
}

/// A call of a set-returning function.
pub(crate) struct SetCall {
    pub(crate) function: &'static TableFunction,
    pub(crate) args: Vec<Expr>,
    pub(crate) columns: Vec<ColumnId>,
}

#[derive(Clone, Default)]
pub(crate) struct Scope {
    pub(crate) tables: Vec<ScopeTable>,
    /// What needs no qualifier, in the order of `*`.
    pub(crate) columns: Vec<ScopeColumn>,
}

#[derive(Clone, Default)]
pub(crate) struct ScopeTable {
    pub(crate) name: String,
    /// Set for a catalog object that has no alias.
    pub(crate) schema: Option<String>,
    /// The name that an alias has replaced.
    pub(crate) original: Option<String>,
    pub(crate) columns: Vec<ScopeColumn>,
    pub(crate) primary_key: Vec<ColumnId>,
}

#[derive(Clone)]
pub(crate) struct ScopeColumn {
    pub(crate) name: Arc<str>,
    pub(crate) id: ColumnId,
    pub(crate) typmod: i32,
}

impl From<ScopeTable> for Scope {
    fn from(table: ScopeTable) -> Self {
        Self { columns: table.columns.clone(), tables: vec![table] }
    }
}

impl Level {
    pub(crate) fn tables(&self) -> impl Iterator<Item = &ScopeTable> {
        self.visible().iter().flat_map(|scope| &scope.tables)
    }

    pub(crate) fn columns(&self) -> impl Iterator<Item = &ScopeColumn> {
        self.visible().iter().flat_map(|scope| &scope.columns)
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
        for (distance, level) in self.levels().enumerate() {
            if let Some(column) = only_match(level.columns(), name)? {
                return reach(distance).map(|()| column);
            }
        }
        let tables = || self.levels().flat_map(Level::tables);
        if tables().any(|table| table.name == *name) {
            return Err(Error::unsupported("a reference to a whole row"));
        }
        Err(unknown_column(format!("column \"{name}\" does not exist"), name, tables()))
    }

    /// The columns of `*`, `t.*` or `s.t.*`.
    pub(crate) fn find_star(&self, qualifiers: &[Ident]) -> Result<Vec<ScopeColumn>> {
        if !qualifiers.is_empty() {
            return Ok(self.find_table(qualifiers)?.columns.clone());
        }
        if self.level.visible().is_empty() {
            fail!(SYNTAX_ERROR, "SELECT * with no tables specified is not valid");
        }
        Ok(self.level.columns().cloned().collect())
    }

    /// Uses a column in an expression.
    pub(crate) fn mention(&mut self, column: ColumnId, position: usize) -> Expr {
        if !matches!(self.level.clause, Clause::AggregateArgument | Clause::Scalar(_)) {
            self.level.mentions.push((column, position));
        }
        self.pool.expr(column)
    }

    /// This level, and then those around it.
    fn levels(&self) -> impl Iterator<Item = &Level> {
        std::iter::once(&self.level).chain(self.outer.iter().rev())
    }

    fn find_table(&self, path: &[Ident]) -> Result<&ScopeTable> {
        let (schema, name) = match path {
            [table] => (None, &table.name),
            [schema, table] => (Some(&schema.name), &table.name),
            [database, schema, table] if database.name == self.context.database => {
                (Some(&schema.name), &table.name)
            }
            [_, _, _] => return Err(Error::unsupported("a reference to another database")),
            _ => fail!(SYNTAX_ERROR, "improper qualified name (too many dotted names)"),
        };
        for (distance, level) in self.levels().enumerate() {
            let mut found = level.tables().filter(|table| {
                table.name == *name && (schema.is_none() || table.schema.as_ref() == schema)
            });
            match (found.next(), found.next()) {
                (Some(table), None) => return reach(distance).map(|()| table),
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

/// Checks that a name may be used `distance` levels inside the one that defines it.
fn reach(distance: usize) -> Result<()> {
    if distance == 0 { Ok(()) } else { Err(Error::unsupported("a correlated LATERAL subquery")) }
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
