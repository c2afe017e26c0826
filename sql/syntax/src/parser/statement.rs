//! Tells statements apart by their first words.

use tidewell_data::Result;

use super::Parser;
use crate::ast::{
    CreateTableAs, Dml, ExplainSubject, NamedOption, Statement, StatementKind, TableColumns,
    ViewKind,
};
use crate::lexer::error_near;

/// The first words of PostgreSQL's other statements.
const OTHER_STATEMENTS: &[&str] = &[
    "call",
    "cluster",
    "commit prepared",
    "do",
    "import foreign schema",
    "listen",
    "load",
    "notify",
    "reassign owned",
    "reindex",
    "rollback prepared",
    "security label",
];

impl Parser<'_> {
    pub(crate) fn statements(&mut self) -> Result<Vec<Statement>> {
        let mut statements = Vec::new();
        loop {
            if !self.at_statement_end() {
                statements.push(self.statement(Self::any_statement)?);
            }
            if !self.eat(";") {
                return Ok(statements);
            }
        }
    }

    pub(super) fn statement(
        &mut self,
        rule: impl FnOnce(&mut Self) -> Result<StatementKind>,
    ) -> Result<Statement> {
        let (kind, span) = self.spanned(rule)?;
        let as_of = match kind {
            StatementKind::Dml(Dml::Query(_)) => self.after("as of", Self::expr)?.map(Box::new),
            _ => None,
        };
        Ok(Statement { kind, as_of, span })
    }

    fn any_statement(&mut self) -> Result<StatementKind> {
        self.refuse(OTHER_STATEMENTS)?;
        let rule: fn(&mut Self) -> Result<StatementKind> = match self.word {
            _ if self.at_access() => return self.access(),
            _ if self.at_source() => return self.source(),
            "subscribe" | "tail" => return self.subscribe().map(StatementKind::Subscribe),
            "begin" | "start" | "commit" | "end" | "rollback" | "abort" | "savepoint"
            | "release" => return self.transaction().map(StatementKind::Transaction),
            "copy" => |p| Ok(StatementKind::Copy(Box::new(p.copy()?))),
            "truncate" => |p| p.truncate().map(StatementKind::Truncate),
            "create" => Self::create,
            "refresh" => Self::refresh,
            "alter" => |p| Ok(StatementKind::Alter(Box::new(p.alter()?))),
            "drop" => |p| p.drop_objects().map(StatementKind::Drop),
            "comment" => |p| Ok(StatementKind::Comment(Box::new(p.comment()?))),
            "unlisten" => {
                |p| (!p.eat("*")).then(|| p.ident()).transpose().map(|_| StatementKind::Unlisten)
            }
            "lock" => |p| p.lock_table().map(StatementKind::Lock),
            "set" => Self::set,
            "reset" => |p| p.setting_or_all().map(StatementKind::Reset),
            "show" => |p| p.setting_or_all().map(StatementKind::Show),
            "checkpoint" => |_| Ok(StatementKind::Checkpoint),
            "discard" => Self::discard,
            "prepare" => Self::prepare,
            "execute" => Self::execute,
            "deallocate" => Self::deallocate,
            "declare" => Self::declare,
            "fetch" => |p| p.fetch().map(StatementKind::Fetch),
            "move" => |p| p.fetch().map(StatementKind::Move),
            "close" => |p| p.ident_or_all().map(StatementKind::Close),
            "explain" => Self::explain,
            "vacuum" => |p| {
                let options = p.utility_options(&["full", "freeze", "verbose", "analyze"])?;
                Ok(StatementKind::Vacuum { options, tables: p.maintained_tables()? })
            },
            "analyze" | "analyse" => |p| {
                let options = p.utility_options(&["verbose"])?;
                Ok(StatementKind::Analyze { options, tables: p.maintained_tables()? })
            },
            _ => return self.nested(Self::dml_or_select_into),
        };
        self.take_then(rule)
    }

    fn dml_or_select_into(&mut self) -> Result<StatementKind> {
        let with = self.with_clause()?;
        self.outermost_select = Some(self.index + self.opening_parens());
        Ok(match (self.dml_after(with)?, self.select_into.take()) {
            (Dml::Query(query), Some(table)) => {
                let create = CreateTableAs { table, columns: Vec::new(), query, with_data: true };
                StatementKind::CreateTableAs(Box::new(create))
            }
            (dml, _) => StatementKind::Dml(dml),
        })
    }

    fn explain(&mut self) -> Result<StatementKind> {
        let options = self.utility_options(&["analyze", "verbose"])?;
        if let Some(name) = self.after("materialized view", Self::name)? {
            let subject = ExplainSubject::MaterializedView(name);
            return Ok(StatementKind::Explain { options, subject });
        }
        if self.word == "explain" {
            return self.unexpected();
        }
        let first_word = self.written();
        let statement = self.statement(Self::any_statement)?;
        if !has_plan(&statement.kind) {
            return Err(error_near("syntax error", first_word, statement.span.start));
        }
        let subject = ExplainSubject::Statement(Box::new(statement));
        Ok(StatementKind::Explain { options, subject })
    }

    /// A list in parentheses, or any of `flags` in their order.
    fn utility_options(&mut self, flags: &[&str]) -> Result<Vec<NamedOption>> {
        if self.word != "(" || self.peek(1) == "(" || self.is_query_keyword(1) {
            return Ok(flags.iter().filter_map(|flag| self.flag_option(&[flag])).collect());
        }
        let mut options = self.options()?;
        for option in options.iter_mut().filter(|option| option.name.name == "analyse") {
            "analyze".clone_into(&mut option.name.name);
        }
        Ok(options)
    }

    fn maintained_tables(&mut self) -> Result<Vec<TableColumns>> {
        if self.at_statement_end() {
            return Ok(Vec::new());
        }
        self.list(|p| Ok(TableColumns { table: p.name()?, columns: p.column_list()? }))
    }
}

fn has_plan(statement: &StatementKind) -> bool {
    match statement {
        StatementKind::CreateView(view) => matches!(view.kind, ViewKind::Materialized { .. }),
        StatementKind::Dml(_)
        | StatementKind::Subscribe(_)
        | StatementKind::CreateTableAs(_)
        | StatementKind::Refresh { .. }
        | StatementKind::Declare(_)
        | StatementKind::Execute { .. } => true,
        _ => false,
    }
}
