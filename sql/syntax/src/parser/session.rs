//! Transactions, settings, prepared statements and cursors.

use tidewell_data::{Error, Result, SqlState};

use super::Parser;
use crate::ast::{
    Declare, Discard, Dml, Fetch, FetchDirection, Ident, Isolation, LockMode, LockTable, LockWait,
    SetValue, StatementKind, Transaction, TransactionMode,
};
use crate::lexer::TokenKind;

impl Parser<'_> {
    pub(super) fn transaction(&mut self) -> Result<Transaction> {
        let keyword = self.take(self.word);
        match keyword {
            "savepoint" => return self.ident().map(Transaction::Savepoint),
            "release" => return self.savepoint_name().map(Transaction::Release),
            "start" => self.expect("transaction")?,
            _ => _ = self.eat_any(&["work", "transaction"]),
        }
        Ok(match keyword {
            "begin" => Transaction::Begin(self.optional_modes()?),
            "start" => Transaction::Start(self.optional_modes()?),
            "commit" | "end" => Transaction::Commit { chain: self.chain() },
            "rollback" if self.eat("to") => Transaction::RollbackTo(self.savepoint_name()?),
            _ => Transaction::Rollback { chain: self.chain() },
        })
    }

    pub(super) fn lock_table(&mut self) -> Result<LockTable> {
        self.eat("table");
        let (tables, mut mode) = (self.list(Self::relation)?, LockMode::AccessExclusive);
        if self.eat("in") {
            mode = self.expect_choice(&[
                ("access share mode", LockMode::AccessShare),
                ("row share mode", LockMode::RowShare),
                ("row exclusive mode", LockMode::RowExclusive),
                ("share update exclusive mode", LockMode::ShareUpdateExclusive),
                ("share mode", LockMode::Share),
                ("share row exclusive mode", LockMode::ShareRowExclusive),
                ("exclusive mode", LockMode::Exclusive),
                ("access exclusive mode", LockMode::AccessExclusive),
            ])?;
        }
        let wait = if self.eat("nowait") { LockWait::NoWait } else { LockWait::Block };
        Ok(LockTable { tables, mode, wait })
    }

    fn chain(&mut self) -> bool {
        self.choose(&[("and chain", true), ("and no chain", false)]) == Some(true)
    }

    fn savepoint_name(&mut self) -> Result<Ident> {
        if self.is_ident(1) {
            self.eat("savepoint");
        }
        self.ident()
    }

    fn optional_modes(&mut self) -> Result<Vec<TransactionMode>> {
        if self.at_statement_end() { Ok(Vec::new()) } else { self.modes() }
    }

    /// One or more modes, with or without commas.
    fn modes(&mut self) -> Result<Vec<TransactionMode>> {
        let mut modes = Vec::new();
        loop {
            modes.push(if self.eat_phrase("isolation level") {
                TransactionMode::Isolation(self.expect_choice(&[
                    ("read uncommitted", Isolation::ReadUncommitted),
                    ("read committed", Isolation::ReadCommitted),
                    ("repeatable read", Isolation::RepeatableRead),
                    ("serializable", Isolation::Serializable),
                ])?)
            } else {
                self.expect_choice(&[
                    ("read only", TransactionMode::ReadOnly(true)),
                    ("read write", TransactionMode::ReadOnly(false)),
                    ("deferrable", TransactionMode::Deferrable(true)),
                    ("not deferrable", TransactionMode::Deferrable(false)),
                ])?
            });
            if !self.eat(",") && self.at_statement_end() {
                return Ok(modes);
            }
        }
    }

    pub(super) fn set(&mut self) -> Result<StatementKind> {
        let at_plain_name = |p: &Self| matches!(p.peek(1), "=" | "to" | "." | "from");
        let has_scope =
            !at_plain_name(self) && !matches!(self.peek(1), "authorization" | "characteristics");
        let local = has_scope && self.choose(&[("local", true), ("session", false)]) == Some(true);
        if !at_plain_name(self) {
            self.refuse_after("set ", &["catalog", "transaction snapshot"])?;
            if self.eat("constraints") {
                let names = if self.eat("all") { Vec::new() } else { self.list(Self::name)? };
                let deferred = self.expect_choice(&[("deferred", true), ("immediate", false)])?;
                return Ok(StatementKind::SetConstraints { names, deferred });
            }
            if let Some(modes) = self.after("transaction", Self::modes)? {
                return Ok(StatementKind::Transaction(Transaction::SetModes(modes)));
            }
            if let Some(modes) =
                self.after("session characteristics as transaction", Self::modes)?
            {
                return Ok(StatementKind::Transaction(Transaction::SetDefaultModes(modes)));
            }
            if let Some(name) = self.setting_phrase(&[
                ("time zone", "timezone"),
                ("schema", "search_path"),
                ("names", "client_encoding"),
                ("role", "role"),
                ("session authorization", "session_authorization"),
                ("xml option", "xmloption"),
            ]) {
                let value = self.phrase_value(&name.name)?;
                return Ok(StatementKind::Set { name, value, local });
            }
        }
        let name = self.setting_name()?;
        let value = if self.eat_phrase("from current") {
            SetValue::Current
        } else if !self.eat_any(&["=", "to"]) {
            return self.unexpected();
        } else if self.eat("default") {
            SetValue::Default
        } else {
            SetValue::List(self.list(Self::text_value)?)
        };
        Ok(StatementKind::Set { name, value, local })
    }

    /// The value after a phrase that names `setting`, such as `TIME ZONE`.
    fn phrase_value(&mut self, setting: &str) -> Result<SetValue> {
        let is_zone = setting == "timezone";
        if self.eat("default")
            || (is_zone && self.eat("local"))
            || (setting == "client_encoding" && self.at_statement_end())
        {
            return Ok(SetValue::Default);
        }
        if !(is_zone && self.eat("interval")) {
            return Ok(SetValue::List(vec![self.text_value()?]));
        }
        self.precision()?;
        let offset = self.string()?;
        // A bare number counts the field that follows it; any other text says its own units.
        let is_number = offset.trim().parse::<i32>().is_ok();
        let unit = self.choose(&[("hour to minute", " minutes"), ("hour", " hours")]);
        let unit = unit.filter(|_| is_number).unwrap_or("");
        Ok(SetValue::List(vec![format!("INTERVAL '{offset}{unit}'")]))
    }

    /// What follows `SHOW` or `RESET`.
    pub(super) fn setting_or_all(&mut self) -> Result<Option<Ident>> {
        if self.eat("all") {
            return Ok(None);
        }
        let phrase = self.setting_phrase(&[
            ("time zone", "timezone"),
            ("transaction isolation level", "transaction_isolation"),
            ("session authorization", "session_authorization"),
        ]);
        phrase.map_or_else(|| self.setting_name(), Ok).map(Some)
    }

    fn setting_phrase(&mut self, phrases: &[(&str, &str)]) -> Option<Ident> {
        let position = self.position();
        self.choose(phrases).map(|name| Ident { name: name.to_owned(), position })
    }

    fn setting_name(&mut self) -> Result<Ident> {
        let first = self.ident()?;
        self.joined_from(first)
    }

    pub(super) fn discard(&mut self) -> Result<StatementKind> {
        Ok(StatementKind::Discard(self.expect_choice(&[
            ("all", Discard::All),
            ("plans", Discard::Plans),
            ("sequences", Discard::Sequences),
            ("temp", Discard::Temporary),
            ("temporary", Discard::Temporary),
        ])?))
    }

    pub(super) fn prepare(&mut self) -> Result<StatementKind> {
        if self.word == "transaction" && self.token(1).kind == TokenKind::String {
            return self.unsupported("PREPARE TRANSACTION");
        }
        let (name, parameter_types) = (self.ident()?, self.optional_paren_list(Self::type_name)?);
        self.expect("as")?;
        let statement = Box::new(self.statement(|p| p.dml().map(StatementKind::Dml))?);
        Ok(StatementKind::Prepare { name, parameter_types, statement })
    }

    pub(super) fn execute(&mut self) -> Result<StatementKind> {
        let name = self.ident()?;
        Ok(StatementKind::Execute { name, arguments: self.optional_paren_list(Self::expr)? })
    }

    pub(super) fn deallocate(&mut self) -> Result<StatementKind> {
        if !matches!(self.peek(1), "" | ";") {
            self.eat("prepare");
        }
        self.ident_or_all().map(StatementKind::Deallocate)
    }

    pub(super) fn declare(&mut self) -> Result<StatementKind> {
        let name = self.ident()?;
        let (mut binary, mut scroll) = (false, None);
        while !self.eat("cursor") {
            if self.eat("binary") {
                binary = true;
            } else if !self.eat_any(&["insensitive", "asensitive"]) {
                let scrolls = self.expect_choice(&[("scroll", true), ("no scroll", false)])?;
                if scroll.replace(scrolls) == Some(!scrolls) {
                    let state = SqlState::from_code("42P11").unwrap_or(SqlState::SYNTAX_ERROR);
                    let message = "cannot specify both SCROLL and NO SCROLL";
                    return Err(Error::new(state, message).at(name.position));
                }
            }
        }
        let hold = self.choose(&[("with hold", true), ("without hold", false)]) == Some(true);
        self.expect("for")?;
        let statement = self.statement(|p| {
            if p.at_subscribe() {
                p.subscribe().map(StatementKind::Subscribe)
            } else {
                Ok(StatementKind::Dml(Dml::Query(p.query()?)))
            }
        })?;
        Ok(StatementKind::Declare(Box::new(Declare { name, binary, scroll, hold, statement })))
    }

    pub(super) fn fetch(&mut self) -> Result<Fetch> {
        let only_name = matches!(self.peek(1), "" | ";" | "with") && self.is_ident(0);
        let direction = if only_name { FetchDirection::Forward(1) } else { self.direction()? };
        self.eat_any(&["from", "in"]);
        Ok(Fetch { cursor: self.ident()?, direction, options: self.with_options()? })
    }

    fn direction(&mut self) -> Result<FetchDirection> {
        use FetchDirection::{Absolute, Backward, BackwardAll, Forward, ForwardAll, Relative};
        if let Some(direction) = self.choose(&[
            ("next", Forward(1)),
            ("prior", Backward(1)),
            ("first", Absolute(1)),
            ("last", Absolute(-1)),
            ("all", ForwardAll),
            ("forward all", ForwardAll),
            ("backward all", BackwardAll),
        ]) {
            return Ok(direction);
        }
        let counted = match self.word {
            "absolute" => return self.take_then(Self::signed_integer).map(Absolute),
            "relative" => return self.take_then(Self::signed_integer).map(Relative),
            "backward" => self.take(Backward as fn(i64) -> FetchDirection),
            "forward" => self.take(Forward),
            _ => Forward,
        };
        Ok(counted(if self.at_signed_number() { self.signed_integer()? } else { 1 }))
    }
}
