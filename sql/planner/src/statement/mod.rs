//! Statements, one family a file.

mod copy;
mod create;
mod drop;
mod explain;
mod index;
mod options;
mod subscribe;
mod table;
mod view;
mod write;

use tidewell_data::{Error, Result, Type};
use tidewell_plan::Expr;
use tidewell_syntax::ast::{self, Dml, StatementKind};

use crate::bind::Binder;
use crate::bind::query::Relation;
use crate::bind::scope::Clause;
use crate::{Select, Work};

impl<'a> Binder<'a> {
    pub(crate) fn statement(&mut self, statement: &'a ast::Statement) -> Result<Work> {
        let sql = self.context.text.get(statement.span.clone()).unwrap_or_default();
        let feature = match &statement.kind {
            StatementKind::Dml(dml) => return self.dml(dml),
            StatementKind::Copy(copy) => return self.copy_statement(copy),
            StatementKind::Subscribe(subscribe) => {
                return self.subscribe(subscribe).map(Work::Subscribe);
            }
            StatementKind::Explain { options, subject } => {
                return self.explain(options, subject).map(Work::Explain);
            }
            StatementKind::CreateTable(table) => {
                return self.create_table(table, sql).map(Work::Ddl);
            }
            StatementKind::CreateView(view) => return self.create_view(view, sql).map(Work::Ddl),
            StatementKind::CreateIndex(index) => {
                return self.create_index(index, sql).map(Work::Ddl);
            }
            StatementKind::Refresh { view, with_data } => {
                return self.refresh(view, *with_data).map(Work::Ddl);
            }
            StatementKind::Drop(objects) => {
                return drop::plan(objects, &self.context).map(Work::Ddl);
            }
            StatementKind::Truncate(_) => "TRUNCATE",
            StatementKind::CreateTableAs(_) => "CREATE TABLE AS",
            StatementKind::CreateSchema { .. } => "CREATE SCHEMA",
            StatementKind::CreateType(_) => "CREATE TYPE",
            StatementKind::CreateSequence(_) => "CREATE SEQUENCE",
            StatementKind::Alter(_) => "ALTER",
            StatementKind::Vacuum { .. } => "VACUUM",
            StatementKind::Analyze { .. } => "ANALYZE",
            _ => "planning a statement that acts on the session",
        };
        Err(Error::unsupported(feature))
    }

    pub(crate) fn execute_arguments(
        &mut self,
        arguments: &'a [ast::Expr],
        types: &[Type],
    ) -> Result<Vec<Expr>> {
        if arguments.len() != types.len() {
            let detail =
                format!("Expected {} parameters but got {}.", types.len(), arguments.len());
            return Err(error!(SYNTAX_ERROR, "wrong number of parameters for prepared statement")
                .with_detail(detail));
        }
        self.level.clause = Clause::Scalar("EXECUTE parameters");
        let argument = |(argument, ty)| self.argument_of(argument, ty, "EXECUTE");
        arguments.iter().zip(types).map(argument).collect()
    }

    fn dml(&mut self, dml: &'a Dml) -> Result<Work> {
        match dml {
            Dml::Query(query) => {
                let relation = self.query(query)?;
                self.result(relation).map(Work::Select)
            }
            Dml::Insert(insert) => self.insert(insert).map(Work::Write),
            Dml::Update(update) => self.update(update).map(Work::Write),
            Dml::Delete(delete) => self.delete(delete).map(Work::Write),
        }
    }

    fn result(&mut self, relation: Relation) -> Result<Select> {
        Ok(Select { fields: relation.fields(), query: self.finish(relation)? })
    }

    /// `SELECT * FROM object`.
    fn whole(&mut self, object: &crate::Object, position: usize) -> Result<Relation> {
        let (rel, table) = self.read_object(object).map_err(|error| error.at(position))?;
        Ok(Relation { rel, items: self.items(&table.columns, position), order: Vec::new() })
    }
}
