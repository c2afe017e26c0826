//! `COPY` and `SUBSCRIBE`: the statements that stream rows.

use tidewell_data::Result;

use super::names::option;
use super::{Parser, malformed};
use crate::ast::{
    CopyDirection, CopyEndpoint, CopyStatement, CopySubject, NamedOption, OptionValue, Subscribe,
    SubscribeSubject,
};

impl Parser<'_> {
    pub(super) fn at_subscribe(&self) -> bool {
        matches!(self.word, "subscribe" | "tail")
    }

    pub(super) fn subscribe(&mut self) -> Result<Box<Subscribe>> {
        let tail = self.take(self.word == "tail");
        self.eat("to");
        let subject = match self.word {
            "(" => SubscribeSubject::Query(self.paren_query()?),
            _ => SubscribeSubject::Relation(self.name()?),
        };
        let options = self.with_options()?;
        let (as_of, up_to) = (self.after("as of", Self::expr)?, self.after("up to", Self::expr)?);
        Ok(Box::new(Subscribe { tail, subject, options, as_of, up_to }))
    }

    pub(super) fn copy(&mut self) -> Result<CopyStatement> {
        const DIRECTIONS: [(&str, CopyDirection); 2] =
            [("to", CopyDirection::To), ("from", CopyDirection::From)];
        let mut options = Vec::new();
        if self.word == "binary" {
            options.extend(self.old_copy_option()?);
        }
        let (subject, directions) = if self.word == "(" {
            (self.in_parens(Self::copied_statement)?, &DIRECTIONS[..1])
        } else {
            (
                CopySubject::Table { name: self.name()?, columns: self.column_list()? },
                &DIRECTIONS[..],
            )
        };
        let direction = self.expect_choice(directions)?;
        let endpoint = if self.eat_any(&["stdin", "stdout"]) {
            CopyEndpoint::Client
        } else if self.eat("program") {
            CopyEndpoint::Program(self.string()?)
        } else {
            CopyEndpoint::File(self.string()?)
        };
        let position = self.position();
        if self.eat_phrase("using delimiters") || self.eat("delimiters") {
            options.push(option("delimiter", position, Some(OptionValue::Text(self.string()?))));
        }
        self.eat("with");
        if self.word == "(" {
            options.extend(self.options()?);
        } else {
            while let Some(option) = self.old_copy_option()? {
                options.push(option);
            }
        }
        if self.word == "where" && direction == CopyDirection::To {
            return malformed("WHERE clause not allowed with COPY TO", self.position());
        }
        let filter = self.after("where", Self::expr)?;
        Ok(CopyStatement { subject, direction, endpoint, options, filter })
    }

    fn copied_statement(&mut self) -> Result<CopySubject> {
        if self.at_subscribe() {
            self.subscribe().map(CopySubject::Subscribe)
        } else {
            self.dml().map(CopySubject::Dml)
        }
    }

    /// An option in the syntax without parentheses.
    fn old_copy_option(&mut self) -> Result<Option<NamedOption>> {
        let position = self.position();
        let (name, value) = match self.word {
            "binary" | "csv" => ("format", OptionValue::Text(self.take(self.word).to_owned())),
            "delimiter" | "null" | "quote" | "escape" | "encoding" => {
                let name = self.take(self.word);
                self.eat("as");
                (name, OptionValue::Text(self.string()?))
            }
            "force" => {
                self.skip(1);
                let name = self.expect_choice(&[
                    ("quote", "force_quote"),
                    ("not null", "force_not_null"),
                    ("null", "force_null"),
                ])?;
                if name == "force_quote" && self.eat("*") {
                    (name, OptionValue::Star)
                } else {
                    (name, OptionValue::List(self.list(|p| Ok(p.ident()?.name))?))
                }
            }
            _ => return Ok(self.flag_option(&["freeze", "header"])),
        };
        Ok(Some(option(name, position, Some(value))))
    }
}
