//! `CREATE`, `ALTER` and `DROP SOURCE`.

use tidewell_data::{Error, Result, SqlState};

use super::Parser;
use crate::ast::{ListedTable, Secret, SourceAction, SourceStatement, StatementKind};

const CREATE: &str = "CREATE SOURCE name FROM POSTGRES 'connection' PUBLICATION 'name' \
                      [FOR TABLES (table [AS name], ...)]";
const ALTER: &str = "ALTER SOURCE name {REFRESH [TABLE name] | CONNECTION 'connection'}";
const DROP: &str = "DROP SOURCE [IF EXISTS] name [CASCADE | RESTRICT]";

impl Parser<'_> {
    pub(super) fn at_source(&self) -> bool {
        matches!(self.word, "create" | "alter" | "drop") && self.peek(1) == "source"
    }

    /// An error gives the form in place of the offending token, which may hold a password.
    pub(super) fn source(&mut self) -> Result<StatementKind> {
        let verb = self.word;
        self.skip(2);
        let (form, statement) = match verb {
            "create" => (CREATE, self.create_source()),
            "alter" => (ALTER, self.alter_source()),
            _ => (DROP, self.drop_source()),
        };
        match statement {
            Ok(it) if self.at_statement_end() => Ok(StatementKind::Source(Box::new(it))),
            _ => {
                let message = format!("syntax error in {} SOURCE", verb.to_uppercase());
                Err(Error::new(SqlState::SYNTAX_ERROR, message).with_hint(format!("Write {form}.")))
            }
        }
    }

    fn create_source(&mut self) -> Result<SourceStatement> {
        let name = self.ident()?;
        self.expect_phrase("from postgres")?;
        let connection = Secret::new(self.string()?);
        self.expect("publication")?;
        let publication = self.string()?;
        let table = |p: &mut Self| {
            Ok(ListedTable { upstream: p.name()?, alias: p.after("as", Self::ident)? })
        };
        let tables = self.after("for tables", |p| p.paren_list(table))?.unwrap_or_default();
        Ok(SourceStatement {
            name,
            action: SourceAction::Create { connection, publication, tables },
        })
    }

    fn alter_source(&mut self) -> Result<SourceStatement> {
        let name = self.ident()?;
        let action = match self.after("connection", Self::string)? {
            Some(connection) => SourceAction::Reconnect(Secret::new(connection)),
            None => {
                self.expect("refresh")?;
                SourceAction::Refresh(self.after("table", Self::name)?)
            }
        };
        Ok(SourceStatement { name, action })
    }

    fn drop_source(&mut self) -> Result<SourceStatement> {
        let (if_exists, name) = (self.eat_phrase("if exists"), self.ident()?);
        let cascade = self.choose(&[("cascade", true), ("restrict", false)]).unwrap_or(false);
        Ok(SourceStatement { name, action: SourceAction::Drop { if_exists, cascade } })
    }
}
