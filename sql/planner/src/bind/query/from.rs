//! `FROM`: tables, subqueries, functions and joins.

use tidewell_data::{Error, Result, Type};
use tidewell_plan::{ColumnId, Expr, Rel, Source};
use tidewell_syntax::ast::{self, FromItem, JoinCondition, JoinKind};

use crate::bind::expr::{common_type, output_name};
use crate::bind::scope::{Clause, Scope, ScopeColumn, ScopeTable};
use crate::bind::{Binder, too_complex};
use crate::{Field, NO_TYPMOD, Object, ObjectKind, Table};

/// Each item's names are checked against all the others'.
const MAX_FROM_ITEMS: usize = 1000;

/// An inner join under construction. Its inputs stay side by side however the text nests them.
#[derive(Default)]
struct Product {
    inputs: Vec<Rel>,
    predicates: Vec<Expr>,
}

impl Product {
    fn into_rel(mut self) -> Rel {
        if self.inputs.len() > 1 {
            return Rel::Join { inputs: self.inputs, predicates: self.predicates };
        }
        self.inputs.pop().unwrap_or_else(Rel::unit).filter(self.predicates)
    }

    /// Puts an operator over all that has been joined so far.
    fn extend(&mut self, operator: impl FnOnce(Rel) -> Rel) {
        let rel = operator(std::mem::take(self).into_rel());
        self.inputs.push(rel);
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
        let source = Source::Stored(object.id);
        let (rel, mut table) = match &object.kind {
            ObjectKind::Table(table) => self.read_table(table)?,
            ObjectKind::View(view) | ObjectKind::MaterializedView(view) => {
                self.read(source, &view.fields)?
            }
            _ => fail!(WRONG_OBJECT_TYPE, "\"{}\" is an index", object.name),
        };
        self.reads.insert(object.id);
        table.name.clone_from(&object.name);
        table.schema = Some(object.schema.clone());
        Ok((rel, table))
    }

    pub(crate) fn read(&mut self, source: Source, fields: &[Field]) -> Result<(Rel, ScopeTable)> {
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

    fn read_table(&mut self, table: &Table) -> Result<(Rel, ScopeTable)> {
        self.charge(table.columns.len())?;
        let mut stored: Vec<(usize, ColumnId)> = Vec::new();
        if table.has_row_id() {
            stored.push((0, self.pool.add("row_id", Type::Int8)));
        }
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
        Ok((Rel::Get { source: Source::Stored(table.id), columns: stored }, scope))
    }

    fn join_item(&mut self, item: &'a FromItem, product: &mut Product) -> Result<Scope> {
        let (rel, table, alias) = match item {
            FromItem::Table { name, alias } => {
                let (rel, table) = self.named_relation(name).map_err(|e| e.at(name.position))?;
                (rel, table, alias.as_ref())
            }
            FromItem::Subquery { query, lateral, alias } => {
                let visible = if *lateral { self.level.scopes.len() } else { 0 };
                let relation = self.seeing_last(visible, |binder| binder.subquery(query))?;
                let (rel, columns) = self.name_columns(relation)?;
                (rel, ScopeTable { columns, ..ScopeTable::default() }, Some(alias))
            }
            FromItem::Functions { functions, ordinality, alias } => {
                let [function] = functions.as_slice() else {
                    return Err(Error::unsupported("ROWS FROM with several functions"));
                };
                if *ordinality {
                    return Err(Error::unsupported("WITH ORDINALITY").at(function.call.position));
                }
                return self.join_function(function, alias.as_ref(), product);
            }
            FromItem::Join(join) => return self.join(join, product),
        };
        product.inputs.push(rel);
        Ok(rename(table, alias)?.into())
    }

    fn named_relation(&mut self, name: &ast::Name) -> Result<(Rel, ScopeTable)> {
        match self.read_cte(name)? {
            Some(found) => Ok(found),
            None => self.read_object(self.context.relation(name)?),
        }
    }

    fn join_function(
        &mut self,
        function: &'a ast::FromFunction,
        alias: Option<&ast::Alias>,
        product: &mut Product,
    ) -> Result<Scope> {
        if let Some(column) = function.columns.first() {
            let message =
                "a column definition list is only allowed for functions returning \"record\"";
            return Err(error!(SYNTAX_ERROR, "{message}").at(column.name.position));
        }
        let name = output_name(&function.call);
        let column_name = alias.map_or(name, |alias| &alias.name.name);
        let clause = Clause::Scalar("functions in FROM");
        let set = self.in_clause(clause, |binder| binder.set_call(&function.call, column_name))?;
        let ids = match set {
            Some(call) => {
                let ids = call.columns.clone();
                if call.args.iter().all(|arg| arg.reads_only(|_| false)) {
                    product.inputs.push(call.over(Rel::unit()));
                } else {
                    self.stack(1)?;
                    product.extend(|input| call.over(input));
                }
                ids
            }
            None => {
                let value = self.in_clause(clause, |binder| binder.resolved(&function.call))?;
                let id = self.pool.add(column_name, value.ty.clone());
                if value.reads_only(|_| false) {
                    product.inputs.push(Rel::unit().map(vec![(id, value)]));
                } else {
                    self.stack(1)?;
                    product.extend(|input| input.map(vec![(id, value)]));
                }
                vec![id]
            }
        };
        let column = |id| ScopeColumn { name: self.pool.name(id).into(), id, typmod: NO_TYPMOD };
        let columns = ids.into_iter().map(column).collect();
        let table = ScopeTable { name: name.to_owned(), columns, ..ScopeTable::default() };
        Ok(rename(table, alias)?.into())
    }

    fn join(&mut self, join: &'a ast::Join, product: &mut Product) -> Result<Scope> {
        let outer = match join.kind {
            JoinKind::Inner => None,
            JoinKind::Left => Some("LEFT JOIN"),
            JoinKind::Right => Some("RIGHT JOIN"),
            JoinKind::Full => Some("FULL JOIN"),
        };
        if let Some(kind) = outer {
            return Err(Error::unsupported(kind).at(join.position));
        }
        let left = self.join_item(&join.left, product)?;
        self.level.scopes.push(left);
        let right = self.join_item(&join.right, product)?;
        self.level.scopes.push(right);
        if let JoinCondition::On(condition) = &join.condition {
            let on = |binder: &mut Self| binder.predicate(condition, "JOIN conditions", "JOIN/ON");
            product.predicates.push(self.seeing_last(2, on)?);
        }
        let mut right = self.level.scopes.pop().unwrap_or_default();
        let mut scope = self.level.scopes.pop().unwrap_or_default();
        check_names(&scope, &right)?;

        let shared = shared_names(&join.condition, &scope, &right)?;
        let mut merged = Vec::new();
        for name in &shared {
            let sides =
                [take_column(&mut scope, name, "left")?, take_column(&mut right, name, "right")?];
            merged.push(self.merge_columns(sides, product)?);
        }
        scope.tables.append(&mut right.tables);
        if let JoinCondition::Using { alias: Some(alias), .. } = &join.condition {
            let (name, columns) = (alias.name.clone(), merged.clone());
            let mut named = Scope::from(ScopeTable { name, columns, ..ScopeTable::default() });
            check_names(&scope, &named)?;
            scope.tables.append(&mut named.tables);
        }
        scope.columns.splice(0..0, merged);
        scope.columns.append(&mut right.columns);
        if join.alias.is_none() {
            return Ok(scope);
        }
        let table = ScopeTable { columns: scope.columns, ..ScopeTable::default() };
        Ok(rename(table, join.alias.as_ref())?.into())
    }

    /// Equates a pair of `USING` columns, and gives the one column that stands for both.
    fn merge_columns(
        &mut self,
        sides: [ScopeColumn; 2],
        product: &mut Product,
    ) -> Result<ScopeColumn> {
        let [left, right] = sides.each_ref().map(|side| self.pool.expr(side.id));
        let ty = common_type("JOIN/USING", [(&left.ty, None), (&right.ty, None)])?;
        product.predicates.push(self.apply_operator("=", vec![left.clone().into(), right.into()])?);
        let typmod = if sides[0].typmod == sides[1].typmod { sides[0].typmod } else { NO_TYPMOD };
        let id = match sides.iter().find(|side| *self.pool.ty(side.id) == ty) {
            Some(side) => side.id,
            None => {
                let value = self.convert(left, &ty)?;
                let id = self.pool.add(sides[0].name.clone(), ty);
                self.stack(1)?;
                product.extend(|input| input.map(vec![(id, value)]));
                id
            }
        };
        Ok(ScopeColumn { name: sides[0].name.clone(), id, typmod })
    }
}

fn shared_names(condition: &JoinCondition, left: &Scope, right: &Scope) -> Result<Vec<String>> {
    let mut names = Vec::new();
    match condition {
        JoinCondition::Cross | JoinCondition::On(_) => {}
        JoinCondition::Natural => {
            let in_right = |name: &str| right.columns.iter().any(|other| *other.name == *name);
            let all = left.columns.iter().map(|column| column.name.to_string());
            names.extend(all.filter(|name| in_right(name)));
        }
        JoinCondition::Using { columns, .. } => {
            for ast::Ident { name, .. } in columns {
                if names.contains(name) {
                    fail!(
                        DUPLICATE_COLUMN,
                        "column name \"{name}\" appears more than once in USING clause"
                    );
                }
                names.push(name.clone());
            }
        }
    }
    Ok(names)
}

fn take_column(scope: &mut Scope, name: &str, side: &str) -> Result<ScopeColumn> {
    let mut found = scope.columns.extract_if(.., |column| *column.name == *name);
    match (found.next(), found.next()) {
        (Some(column), None) => Ok(column),
        (Some(_), _) => {
            fail!(
                AMBIGUOUS_COLUMN,
                "common column name \"{name}\" appears more than once in {side} table"
            )
        }
        (None, _) => fail!(
            UNDEFINED_COLUMN,
            "column \"{name}\" specified in USING clause does not exist in {side} table"
        ),
    }
}

/// Two tables may share a name only if their schemas tell them apart.
fn check_names(earlier: &Scope, later: &Scope) -> Result<()> {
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
