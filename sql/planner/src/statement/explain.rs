//! `EXPLAIN`: which query to print, and how it would run.

use tidewell_data::{Error, Result};
use tidewell_plan::explain::Format;
use tidewell_syntax::ast::{self, ExplainSubject, NamedOption, StatementKind, SubscribeSubject};

use super::maintainable::check_maintainable;
use super::options;
use crate::bind::{Binder, settle_all_literals};
use crate::{Explain, Explained, Work, refuse};

impl<'a> Binder<'a> {
    pub(super) fn explain(
        &mut self,
        list: &[NamedOption],
        subject: &'a ExplainSubject,
    ) -> Result<Explain> {
        let mut format = Format::Text;
        for option in list {
            match option.name.name.as_str() {
                "format" => format = read_format(option)?,
                _ => check_option(option)?,
            }
        }
        Ok(Explain { format, subject: self.explained(subject)? })
    }

    fn explained(&mut self, subject: &'a ExplainSubject) -> Result<Explained> {
        let statement = match subject {
            ExplainSubject::MaterializedView(name) => return self.explain_existing(name),
            ExplainSubject::Statement(statement) => statement,
        };
        let relation = match &statement.kind {
            StatementKind::Refresh { view, .. } => return self.explain_existing(view),
            StatementKind::CreateView(create) => {
                self.defining = true;
                let query = self.view_definition(create)?.query;
                let query = check_maintainable(self.expand(query)?, "a materialized view")?;
                return Ok(Explained::Maintained(query));
            }
            StatementKind::Subscribe(subscribe) => match &subscribe.subject {
                SubscribeSubject::Query(query) => self.query(query)?,
                SubscribeSubject::Relation(name) => {
                    self.whole(self.context.relation(name)?, name.position)?
                }
            },
            StatementKind::CreateTableAs(table) => {
                self.defining = !table.with_data;
                let relation = self.query(&table.query)?;
                return self.finish(relation).map(Explained::Once);
            }
            StatementKind::Declare(_) => return Err(Error::unsupported("EXPLAIN DECLARE")),
            StatementKind::Execute { .. } => return Err(Error::unsupported("EXPLAIN EXECUTE")),
            _ => {
                return match self.statement(statement)? {
                    Work::Select(select) => {
                        let mut view = select.query.clone();
                        let view = settle_all_literals(&mut view.output.rel, &(self.context.env)())
                            .and_then(|()| check_maintainable(view, "a materialized view"));
                        Ok(Explained::Select { query: select.query, view: view.map(Box::new) })
                    }
                    Work::Write(write) => Ok(Explained::Write(write)),
                    _ => Err(Error::unsupported("EXPLAIN of this statement")),
                };
            }
        };
        check_maintainable(self.finish(relation)?, "a maintained query").map(Explained::Maintained)
    }

    fn explain_existing(&mut self, name: &ast::Name) -> Result<Explained> {
        let (view, definition) = self.materialized_view(name)?;
        self.context.authority().check_read(self.context.relation(name)?)?;
        Ok(Explained::Existing { view, query: self.expand(definition.query.clone())? })
    }
}

fn read_format(option: &NamedOption) -> Result<Format> {
    match options::word(option).as_deref() {
        Some("text") => Ok(Format::Text),
        Some("json") => Ok(Format::Json),
        Some("dot") => Ok(Format::Dot),
        Some(known @ ("xml" | "yaml")) => {
            Err(Error::unsupported(format!("the EXPLAIN format {known}"))
                .with_hint("Use TEXT, JSON or DOT."))
        }
        other => Err(error!(
            INVALID_PARAMETER_VALUE,
            "unrecognized value for EXPLAIN option \"format\": \"{}\"",
            other.unwrap_or_default()
        )
        .at(option.name.position)),
    }
}

fn check_option(option: &NamedOption) -> Result<()> {
    match option.name.name.as_str() {
        "analyze" => refuse([(options::boolean(option)?, "EXPLAIN ANALYZE")]),
        "verbose" | "costs" | "settings" | "buffers" | "wal" | "timing" | "summary" => {
            options::boolean(option).map(drop)
        }
        _ => Err(options::unrecognized("EXPLAIN", option)),
    }
}
