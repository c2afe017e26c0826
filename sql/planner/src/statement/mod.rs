//! Statements, one family a file.

mod copy;
pub(crate) mod define;
mod explain;
pub(crate) mod maintainable;
mod options;
mod past;
mod subscribe;
mod write;

pub use define::{SourceChange, plan_removal, plan_source};
pub(crate) use write::Drafts;

use tidewell_data::{Result, Type};
use tidewell_plan::Expr;
use tidewell_syntax::ast::{self, StatementKind};

use crate::bind::Binder;
use crate::bind::query::Relation;
use crate::bind::scope::Clause;
use crate::{Select, Work};

impl<'a> Binder<'a> {
    pub(crate) fn statement(&mut self, statement: &'a ast::Statement) -> Result<Work> {
        let sql = self.context.text.get(statement.span.clone()).unwrap_or_default();
        match &statement.kind {
            StatementKind::Dml(dml) => match &statement.as_of {
                Some(time) => self.select_as_of(dml, time).map(Work::Select),
                None => self.dml(dml),
            },
            StatementKind::Copy(copy) => self.copy_statement(copy),
            StatementKind::Subscribe(subscribe) => self.subscribe(subscribe).map(Work::Subscribe),
            StatementKind::Explain { options, subject } => {
                self.explain(options, subject).map(Work::Explain)
            }
            other => {
                self.defining = true;
                self.ddl(other, sql).map(Work::Ddl)
            }
        }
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

    fn result(&mut self, relation: Relation) -> Result<Select> {
        Ok(Select { fields: relation.fields(), query: self.finish(relation)?, as_of: None })
    }

    /// `SELECT * FROM object`.
    fn whole(&mut self, object: &crate::Object, position: usize) -> Result<Relation> {
        let (rel, table) = self.read_object(object).map_err(|error| error.at(position))?;
        Ok(Relation { rel, items: self.items(&table.columns, position), order: Vec::new() })
    }
}
