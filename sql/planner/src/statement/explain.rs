//! `EXPLAIN`: which query to print, and how it would run.

use tidewell_data::{Error, Result};
use tidewell_syntax::ast::{self, ExplainSubject, NamedOption, StatementKind, SubscribeSubject};

use super::define::check_maintainable;
use super::options;
use crate::bind::Binder;
use crate::{Explain, Work, refuse};

impl<'a> Binder<'a> {
    pub(super) fn explain(
        &mut self,
        list: &[NamedOption],
        subject: &'a ExplainSubject,
    ) -> Result<Explain> {
        list.iter().try_for_each(check_option)?;
        let statement = match subject {
            ExplainSubject::MaterializedView(name) => return self.explain_existing(name),
            ExplainSubject::Statement(statement) => statement,
        };
        let relation = match &statement.kind {
            StatementKind::Refresh { view, .. } => return self.explain_existing(view),
            StatementKind::CreateView(view) => self.query(&view.query)?,
            StatementKind::Subscribe(subscribe) => match &subscribe.subject {
                SubscribeSubject::Query(query) => self.query(query)?,
                SubscribeSubject::Relation(name) => {
                    self.whole(self.context.relation(name)?, name.position)?
                }
            },
            StatementKind::CreateTableAs(table) => {
                let relation = self.query(&table.query)?;
                return self.finish(relation).map(Explain::Once);
            }
            StatementKind::Declare(_) => return Err(Error::unsupported("EXPLAIN DECLARE")),
            StatementKind::Execute { .. } => return Err(Error::unsupported("EXPLAIN EXECUTE")),
            _ => {
                return match self.statement(statement)? {
                    Work::Select(select) => Ok(Explain::Once(select.query)),
                    Work::Write(write) => Ok(Explain::Write(write)),
                    _ => Err(Error::unsupported("EXPLAIN of this statement")),
                };
            }
        };
        check_maintainable(self.finish(relation)?, "a maintained query").map(Explain::Maintained)
    }

    fn explain_existing(&mut self, name: &ast::Name) -> Result<Explain> {
        let (view, definition) = self.materialized_view(name)?;
        Ok(Explain::Existing { view, query: self.expand(definition.query.clone())? })
    }
}

fn check_option(option: &NamedOption) -> Result<()> {
    match option.name.name.as_str() {
        "analyze" => refuse([(options::boolean(option)?, "EXPLAIN ANALYZE")]),
        "format" => refuse([(
            options::word(option).as_deref() != Some("text"),
            "an EXPLAIN format other than text",
        )]),
        "verbose" | "costs" | "settings" | "buffers" | "wal" | "timing" | "summary" => {
            options::boolean(option).map(drop)
        }
        _ => Err(options::unrecognized("EXPLAIN", option)),
    }
}
