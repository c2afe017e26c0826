//! `INSERT`, `UPDATE`, `DELETE` and `TRUNCATE`.

use tidewell_data::Result;

use super::{Parser, malformed};
use crate::ast::{
    Assignment, ConflictAction, ConflictTarget, Delete, Dml, Expr, Ident, Insert, OnConflict,
    Overriding, SelectItem, Target, Truncate, Update, With,
};

impl Parser<'_> {
    pub(super) fn dml(&mut self) -> Result<Dml> {
        self.nested(|p| {
            let with = p.with_clause()?;
            p.dml_after(with)
        })
    }

    /// The rest of a statement whose `WITH` clause, if any, has been read.
    pub(super) fn dml_after(&mut self, with: Option<With>) -> Result<Dml> {
        Ok(match self.word {
            "insert" => Dml::Insert(Box::new(self.insert(with)?)),
            "update" => Dml::Update(Box::new(self.update(with)?)),
            "delete" => Dml::Delete(Box::new(self.delete(with)?)),
            "merge" => return self.unsupported("MERGE"),
            _ => Dml::Query(self.query_after(with)?),
        })
    }

    pub(super) fn truncate(&mut self) -> Result<Truncate> {
        self.eat("table");
        let tables = self.list(Self::relation)?;
        let identity = self.choose(&[("restart identity", true), ("continue identity", false)]);
        Ok(Truncate { tables, restart_identity: identity == Some(true), cascade: self.cascade() })
    }

    fn insert(&mut self, with: Option<With>) -> Result<Insert> {
        self.expect_phrase("insert into")?;
        let (table, alias) = (self.name()?, self.after("as", Self::ident)?);
        let columns = if self.at_paren_query() {
            Vec::new()
        } else {
            self.optional_paren_list(Self::target)?
        };
        let overriding = self.choose(&[
            ("overriding system value", Overriding::SystemValue),
            ("overriding user value", Overriding::UserValue),
        ]);
        let all_defaults = columns.is_empty() && self.eat_phrase("default values");
        let source = if all_defaults { None } else { Some(self.query()?) };
        let on_conflict = (self.word == "on").then(|| self.on_conflict()).transpose()?;
        let returning = self.returning()?;
        Ok(Insert { with, table, alias, columns, overriding, source, on_conflict, returning })
    }

    fn on_conflict(&mut self) -> Result<OnConflict> {
        let position = self.position();
        self.expect_phrase("on conflict")?;
        let target = if self.word == "(" {
            let keys = self.paren_list(Self::index_key)?;
            Some(ConflictTarget::Keys { keys, filter: self.after("where", Self::expr)? })
        } else {
            self.after("on constraint", Self::ident)?.map(ConflictTarget::Constraint)
        };
        self.expect("do")?;
        if self.eat("nothing") {
            return Ok(OnConflict { target, action: ConflictAction::Nothing, position });
        }
        self.expect("update")?;
        if target.is_none() {
            let needed = "inference specification or constraint name";
            return malformed(format!("ON CONFLICT DO UPDATE requires {needed}"), position);
        }
        let (assignments, filter) = (self.assignments()?, self.after("where", Self::expr)?);
        Ok(OnConflict { target, action: ConflictAction::Update { assignments, filter }, position })
    }

    fn update(&mut self, with: Option<With>) -> Result<Update> {
        let (table, alias) = (self.take_then(Self::relation)?, self.written_table_alias()?);
        let assignments = self.assignments()?;
        let from = self.list_after("from", Self::joined_tables)?;
        let (filter, returning) = (self.row_filter()?, self.returning()?);
        Ok(Update { with, table, alias, assignments, from, filter, returning })
    }

    fn delete(&mut self, with: Option<With>) -> Result<Delete> {
        self.expect_phrase("delete from")?;
        let (table, alias) = (self.relation()?, self.written_table_alias()?);
        let using = self.list_after("using", Self::joined_tables)?;
        let (filter, returning) = (self.row_filter()?, self.returning()?);
        Ok(Delete { with, table, alias, using, filter, returning })
    }

    fn written_table_alias(&mut self) -> Result<Option<Ident>> {
        match self.word {
            "as" => self.after("as", Self::ident),
            "set" => Ok(None),
            _ => self.optional_ident(),
        }
    }

    fn assignments(&mut self) -> Result<Vec<Assignment>> {
        self.expect("set")?;
        self.list(|p| {
            if p.word == "(" {
                let targets = p.paren_list(Self::target)?;
                Ok(Assignment::Multiple { targets, source: p.expr_after("=")? })
            } else {
                Ok(Assignment::Single { target: p.target()?, value: p.expr_after("=")? })
            }
        })
    }

    fn target(&mut self) -> Result<Target> {
        self.nested(|p| Ok(Target { column: p.ident()?, steps: p.steps()? }))
    }

    fn row_filter(&mut self) -> Result<Option<Expr>> {
        self.refuse(&["where current of"])?;
        self.after("where", Self::expr)
    }

    fn returning(&mut self) -> Result<Vec<SelectItem>> {
        self.list_after("returning", Self::select_item)
    }
}
