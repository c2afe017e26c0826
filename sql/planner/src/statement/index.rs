//! `CREATE INDEX`. An index holds whole rows, and is read in either direction, so `INCLUDE` and
//! `DESC` need nothing.

use std::sync::Arc;

use tidewell_data::{Error, Result, Volatility};
use tidewell_plan::{Expr, Layout, Op};
use tidewell_syntax::ast;

use super::create::choose_name;
use super::options;
use super::view::check_maintainable;
use crate::bind::Binder;
use crate::bind::expr::{NO_NAME, check_collation, output_name};
use crate::bind::scope::Clause;
use crate::{Action, Command, Ddl, Index, KeyPart, Object, ObjectKind, UniqueKey, refuse};

/// As in PostgreSQL.
const MAX_KEY_PARTS: usize = 32;

impl<'a> Binder<'a> {
    pub(super) fn create_index(&mut self, create: &'a ast::CreateIndex, sql: &str) -> Result<Ddl> {
        let (relation, catalog) = (self.context.relation(&create.table)?, self.context.catalog);
        let on_table = matches!(relation.kind, ObjectKind::Table(_));
        check_clauses(create)?;
        refuse([(create.unique && !on_table, "a unique index on a view")])?;
        let name = match &create.name {
            Some(name) => name.name.clone(),
            None => {
                let names = create.keys.iter().map(|key| output_name(&key.expr));
                let names: Vec<_> =
                    names.map(|name| if name == NO_NAME { "expr" } else { name }).collect();
                choose_name(catalog, &relation.schema, [&relation.name, &names.join("_")], "idx")
            }
        };
        if catalog.find(&relation.schema, &name).is_some() {
            return Ddl::taken(Command::CreateIndex, &name, create.if_not_exists);
        }

        // These are the first columns of the statement, so their ids are their stored positions.
        let (rel, scope) = self.read_object(relation)?;
        self.level.scopes.push(scope.into());
        let parts = create.keys.iter().map(|key| self.key_part(key)).collect::<Result<Vec<_>>>()?;
        for name in &create.include {
            self.find_column(std::slice::from_ref(name))
                .map_err(|error| error.at(name.position))?;
        }
        let mut key: Vec<Expr> = Vec::new();
        for part in &parts {
            if !key.iter().any(|earlier| earlier.same_as(&part.value)) {
                key.push(part.value.clone());
            }
        }
        let layout = Arc::new(Layout::new(rel.columns().len(), key));

        let (id, table) = ((self.context.new_id)(), relation.id);
        let unique = create.unique.then(|| Arc::new(UniqueKey { name: name.clone(), role: crate::KeyRole::Index, parts, predicate: None }));
        let kind =
            ObjectKind::Index(Index { relation: table, layout: Arc::clone(&layout), unique });
        let action = if on_table {
            Action::CreateIndex { id, table, layout, unique: create.unique }
        } else {
            let rows = self.whole(relation, create.table.position)?;
            let query = check_maintainable(self.finish(rows)?, "an indexed view")?;
            Action::CreateView { id, name: relation.name.clone(), query, layout }
        };
        let schema = relation.schema.clone();
        let object =
            Object { id, schema, name, sql: sql.to_owned(), dependencies: vec![table], kind };
        Ok(Ddl::create(Command::CreateIndex, object, Some(action)))
    }

    fn key_part(&mut self, key: &'a ast::IndexKey) -> Result<KeyPart> {
        refuse([(key.operator_class.is_some(), "an operator class")])?;
        let value = self
            .in_clause(Clause::Scalar("index expressions"), |binder| binder.resolved(&key.expr))?;
        key.collation.iter().try_for_each(|collation| check_collation(collation, &value.ty))?;
        let changes = |expr: &Expr| match expr.op {
            Op::Call(function, _) => function.volatility != Volatility::Immutable,
            Op::Parameter(_) => true,
            _ => false,
        };
        if value.any(&changes) {
            fail!(
                INVALID_OBJECT_DEFINITION,
                "functions in index expression must be marked IMMUTABLE"
            );
        }
        let label = self.context.text.get(key.span.clone()).unwrap_or_default().to_owned();
        Ok(KeyPart { label, value })
    }
}

fn check_clauses(create: &ast::CreateIndex) -> Result<()> {
    refuse([
        (create.filter.is_some(), "a partial index"),
        (create.nulls_not_distinct, "NULLS NOT DISTINCT"),
    ])?;
    if let Some(ast::Ident { name, position }) = &create.method
        && name != "btree"
        && name != "hash"
    {
        return Err(Error::unsupported(format!("the index method \"{name}\"")).at(*position));
    }
    if create.keys.len() > MAX_KEY_PARTS {
        fail!(TOO_MANY_COLUMNS, "cannot use more than {MAX_KEY_PARTS} columns in an index");
    }
    options::check_storage(&create.options)
}
