//! `FROM`: its list, and the items that are tables or subqueries.

use std::collections::HashSet;

use tidewell_data::Result;
use tidewell_plan::{ColumnId, Expr, Rel, Source};
use tidewell_syntax::ast::{self, FromItem};

use crate::bind::partition::check_not_only;
use crate::bind::scope::{Clause, Scope, ScopeColumn, ScopeTable, WholeRow};
use crate::bind::{Binder, too_complex};
use crate::catalog::Use;
use crate::system::read_sequence;
use crate::{Field, Object, ObjectKind, Sequence, Table};

/// Each item's names are checked against all the others'.
const MAX_FROM_ITEMS: usize = 1000;

/// An inner join under construction. Its inputs stay side by side however the text nests them, and
/// none reads another's columns.
#[derive(Default)]
pub(super) struct Product {
    pub(super) inputs: Vec<Rel>,
    pub(super) predicates: Vec<Expr>,
}

impl Product {
    pub(super) fn into_rel(mut self) -> Rel {
        if self.inputs.len() > 1 {
            return Rel::Join { inputs: self.inputs, predicates: self.predicates };
        }
        self.inputs.pop().unwrap_or_else(Rel::unit).filter(self.predicates)
    }
}

impl<'a> Binder<'a> {
    /// Brings the items' names into the present level.
    pub(crate) fn bind_from(&mut self, items: &'a [FromItem]) -> Result<Rel> {
        if items.len() > MAX_FROM_ITEMS {
            return Err(too_complex(format!("FROM may list {MAX_FROM_ITEMS} items.")));
        }
        let mut product = Product::default();
        for item in items {
            let scope = self.join_item(item, &mut product)?;
            self.level.scopes.iter().try_for_each(|earlier| check_names(earlier, &scope))?;
            self.level.scopes.push(scope);
        }
        Ok(product.into_rel())
    }

    /// Reads a table or a view: all its stored columns, and the names of those that have one.
    pub(crate) fn read_object(&mut self, object: &Object) -> Result<(Rel, ScopeTable)> {
        let read = self.read_unchecked(object)?;
        let authority = self.context.authority();
        // A dump defines its views before it grants their owners anything. Each read checks them.
        if self.defining && authority.is_superuser() {
            return Ok(read);
        }
        authority.check_read(object).map(|()| read)
    }

    /// The same, whatever the user's privileges.
    pub(crate) fn read_unchecked(&mut self, object: &Object) -> Result<(Rel, ScopeTable)> {
        let source = Source::Stored(object.id);
        let (rel, mut table) = match &object.kind {
            ObjectKind::Table(table) => self.read_table(table)?,
            _ if object.is_withheld && !self.defining => {
                let error = error!(
                    OBJECT_NOT_IN_PREREQUISITE_STATE,
                    "materialized view \"{}\" has not been populated", object.name
                );
                return Err(error.with_hint("Use the REFRESH MATERIALIZED VIEW command."));
            }
            ObjectKind::View(view) | ObjectKind::MaterializedView(view) => {
                self.read(source, &view.fields)?
            }
            ObjectKind::Sequence(_) => {
                let (_, table) = self.read(source, &Sequence::fields())?;
                (read_sequence(object.id, table.columns.iter().map(|it| it.id).collect()), table)
            }
            ObjectKind::Composite(_) | ObjectKind::Enum(_) => {
                fail!(WRONG_OBJECT_TYPE, "\"{}\" is a type", object.name)
            }
            _ => fail!(WRONG_OBJECT_TYPE, "\"{}\" is an index", object.name),
        };
        self.reads.insert(object.id);
        table.name.clone_from(&object.name);
        table.whole = object.as_type().map_or(WholeRow::Anonymous, WholeRow::Named);
        (table.schema, table.object) = (Some(object.schema.clone()), Some(object.id));
        Ok((rel, table))
    }

    pub(crate) fn read(&mut self, source: Source, fields: &[Field]) -> Result<(Rel, ScopeTable)> {
        self.count_relation()?;
        self.charge(fields.len())?;
        let columns: Vec<_> = fields.iter().map(|field| self.new_column(field)).collect();
        let ids = columns.iter().map(|column| column.id).enumerate().collect();
        Ok((Rel::Get { source, columns: ids }, ScopeTable { columns, ..ScopeTable::default() }))
    }

    pub(crate) fn new_column(&mut self, field: &Field) -> ScopeColumn {
        let name: std::sync::Arc<str> = field.name.as_str().into();
        let id = self.pool.add(name.clone(), field.ty.clone());
        ScopeColumn { name, id, typmod: field.typmod }
    }

    /// Adds an input, which may be lateral to those before it.
    pub(super) fn add_input(&mut self, product: &mut Product, rel: Rel) -> Result<()> {
        if product.inputs.len() >= MAX_FROM_ITEMS {
            return Err(too_complex(format!("A query may join {MAX_FROM_ITEMS} relations.")));
        }
        let mut exprs = Vec::new();
        rel.walk(&mut |rel| exprs.extend(rel.exprs()));
        let read = self.columns_read(exprs)?;
        self.extend(product, read, |left| match left {
            Some(left) => left.join(rel, Vec::new()),
            None => rel,
        })
    }

    /// Adds an input that is built on the join of those whose columns it reads, if there are any.
    /// The others stay apart, so that no product of them all is formed before `WHERE` applies.
    pub(super) fn extend(
        &mut self,
        product: &mut Product,
        mut read: HashSet<ColumnId>,
        build: impl FnOnce(Option<Rel>) -> Rel,
    ) -> Result<()> {
        let is_read =
            |input: &Rel, read: &HashSet<_>| input.columns().iter().any(|id| read.contains(id));
        let mut left = None;
        if !read.is_empty() && product.inputs.iter().any(|input| is_read(input, &read)) {
            self.stack(1)?;
            read.extend(self.columns_read(&product.predicates)?);
            let inputs = product.inputs.extract_if(.., |input| is_read(input, &read)).collect();
            left = Some(
                Product { inputs, predicates: std::mem::take(&mut product.predicates) }.into_rel(),
            );
        }
        product.inputs.push(build(left));
        Ok(())
    }

    /// Looks into subqueries too.
    pub(super) fn columns_read<'e>(
        &mut self,
        exprs: impl IntoIterator<Item = &'e Expr>,
    ) -> Result<HashSet<ColumnId>> {
        let mut read: HashSet<_> = exprs.into_iter().flat_map(Expr::columns).collect();
        for id in read.clone() {
            self.visit_subquery(id, &mut |_, expr| {
                read.extend(expr.columns());
                Ok(())
            })?;
        }
        Ok(read)
    }

    fn read_table(&mut self, table: &Table) -> Result<(Rel, ScopeTable)> {
        self.charge(table.columns.len())?;
        let mut stored: Vec<(usize, ColumnId)> = Vec::new();
        let mut scope = ScopeTable::default();
        let key = table.primary_key.iter().flat_map(|key| &key.parts);
        let key: Vec<_> = key.filter_map(|part| part.value.as_column()).collect();
        for column in &table.columns {
            let named = self.new_column(&column.field);
            stored.push((column.stored, named.id));
            if key.contains(&ColumnId(column.stored)) {
                scope.primary_key.push(named.id);
            }
            scope.columns.push(named);
        }
        stored.sort_unstable();
        for (at, ty) in table.stored_types.iter().enumerate() {
            if stored.get(at).is_none_or(|&(visible, _)| visible != at) {
                let name = if table.row_id == Some(at) { "row_id" } else { "dropped" };
                stored.insert(at, (at, self.pool.add(name, ty.clone())));
            }
        }
        Ok((Rel::Get { source: Source::Stored(table.id), columns: stored }, scope))
    }

    pub(super) fn join_item(&mut self, item: &'a FromItem, product: &mut Product) -> Result<Scope> {
        let (mut rel, table, alias) = match item {
            FromItem::Table { name, alias, sample } => {
                let (mut rel, table) =
                    self.named_relation(name).map_err(|e| e.at(name.position))?;
                if let Some(id) = table.object {
                    let alias_columns = alias.as_ref().map(|alias| alias.columns.len());
                    let sample = sample.as_ref().map(|sample| sample.span.clone());
                    let used = Use::From { id, alias_columns, sample };
                    self.context.catalog.note_use(name.position, used);
                }
                if let Some(sample) = sample {
                    rel = rel.filter(vec![self.in_sample(name, &table, sample)?]);
                }
                (rel, table, alias.as_ref())
            }
            FromItem::Subquery { query, lateral, alias } => {
                let visible = if *lateral { self.level.scopes.len() } else { 0 };
                let clause = Clause::Scalar("FROM clause of their own query level");
                let relation = self.in_clause(clause, |binder| {
                    binder.seeing_last(visible, |binder| binder.subquery(query))
                })?;
                let (rel, columns) = self.name_columns(relation)?;
                (rel, ScopeTable { columns, ..ScopeTable::default() }, Some(alias))
            }
            FromItem::Functions { functions, ordinality, alias } => {
                return self.join_functions(functions, *ordinality, alias.as_ref(), product);
            }
            FromItem::Join(join) => return self.join(join, product),
        };
        let table = rename(table, alias)?;
        self.mark(&table.name, &mut rel)?;
        self.add_input(product, rel)?;
        Ok(table.into())
    }

    fn named_relation(&mut self, name: &ast::Name) -> Result<(Rel, ScopeTable)> {
        match self.read_cte(name)? {
            Some(found) => Ok(found),
            None => {
                let object = self.context.relation(name)?;
                check_not_only(name, object).and_then(|()| self.read_object(object))
            }
        }
    }
}

/// Two tables may share a name only if their schemas tell them apart.
pub(crate) fn check_names(earlier: &Scope, later: &Scope) -> Result<()> {
    for table in &later.tables {
        let clashes = |other: &ScopeTable| {
            other.name == table.name
                && (other.schema.is_none()
                    || table.schema.is_none()
                    || other.schema == table.schema)
        };
        if earlier.tables.iter().any(clashes) {
            fail!(DUPLICATE_ALIAS, "table name \"{}\" specified more than once", table.name);
        }
    }
    Ok(())
}

pub(crate) fn rename(mut table: ScopeTable, alias: Option<&ast::Alias>) -> Result<ScopeTable> {
    let Some(ast::Alias { name, columns }) = alias else { return Ok(table) };
    let (name, available, given) = (&name.name, table.columns.len(), columns.len());
    if given > available {
        fail!(
            INVALID_COLUMN_REFERENCE,
            "table \"{name}\" has {available} columns available but {given} columns specified"
        );
    }
    for (column, alias) in table.columns.iter_mut().zip(columns) {
        column.name = alias.name.as_str().into();
    }
    table.original = Some(std::mem::replace(&mut table.name, name.clone()));
    table.schema = None;
    Ok(table)
}
