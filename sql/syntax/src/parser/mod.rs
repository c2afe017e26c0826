//! Tokens to trees. This file is the cursor; each other file is one part of the grammar.
//!
//! Keywords and punctuation are matched by their spelling in lower case. A string or a quoted
//! name never matches, because its spelling includes its quotes. The parser looks ahead but never
//! goes back.

mod access;
mod alter;
mod call;
mod copy;
mod create;
mod from;
mod names;
mod operators;
mod partition;
mod primary;
mod query;
mod select;
mod session;
mod source;
mod special;
mod statement;
mod table;
mod types;
mod window;
mod write;

use std::fmt::Display;

use tidewell_data::{Error, Result, SqlState};

use crate::MAX_DEPTH;
use crate::ast::{NewTable, Span};
use crate::lexer::{Token, TokenKind, Tokens, error_near, tokenize};

/// Applies one rule of the grammar to the whole of `text`.
pub(crate) fn run<T>(text: &str, rule: impl FnOnce(&mut Parser<'_>) -> Result<T>) -> Result<T> {
    let folded = text.to_ascii_lowercase();
    let tokens = tokenize(text, &folded)?;
    let mut parser = Parser {
        text,
        folded: &folded,
        tokens: &tokens,
        index: 0,
        word: "",
        depth: 0,
        peak: 0,
        outermost_select: None,
        select_into: None,
    };
    parser.skip(0);
    let result = rule(&mut parser)?;
    if parser.kind() == TokenKind::End { Ok(result) } else { parser.unexpected() }
}

pub(crate) struct Parser<'a> {
    text: &'a str,
    folded: &'a str,
    tokens: &'a Tokens,
    /// The current token; never past `End`.
    index: usize,
    /// The current token's spelling in lower case; empty at the end.
    word: &'a str,
    /// The level of the node being built.
    depth: usize,
    /// The level of that node's deepest descendant so far.
    peak: usize,
    /// The index of the one `SELECT` token that may have an `INTO` clause.
    outermost_select: Option<usize>,
    /// What that clause said.
    select_into: Option<NewTable>,
}

impl<'a> Parser<'a> {
    fn token(&self, ahead: usize) -> Token {
        let list = &self.tokens.list;
        list[(self.index + ahead).min(list.len() - 1)]
    }

    fn kind(&self) -> TokenKind {
        self.token(0).kind
    }

    /// The spelling of a later token, in lower case.
    fn peek(&self, ahead: usize) -> &'a str {
        let token = self.token(ahead);
        &self.folded[token.start()..token.end()]
    }

    /// The current token as written.
    fn written(&self) -> &'a str {
        &self.text[self.position()..self.token(0).end()]
    }

    fn position(&self) -> usize {
        self.token(0).start()
    }

    fn skip(&mut self, count: usize) {
        self.index = (self.index + count).min(self.tokens.list.len() - 1);
        self.word = self.peek(0);
    }

    /// Steps over the current token, which stands for `meaning`.
    fn take<T>(&mut self, meaning: T) -> T {
        self.skip(1);
        meaning
    }

    /// Steps over the current token, and applies the rule that it introduces.
    fn take_then<T>(&mut self, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.skip(1);
        rule(self)
    }

    #[inline]
    fn eat(&mut self, word: &str) -> bool {
        self.word == word && self.take(true)
    }

    fn eat_any(&mut self, words: &[&str]) -> bool {
        words.contains(&self.word) && self.take(true)
    }

    #[inline]
    fn expect(&mut self, word: &str) -> Result<()> {
        if self.eat(word) { Ok(()) } else { self.unexpected() }
    }

    /// Whether the words of `phrase`, which single spaces separate, come next.
    fn at_phrase(&self, phrase: &str) -> bool {
        phrase.starts_with(self.word)
            && phrase.split(' ').enumerate().all(|(ahead, word)| self.peek(ahead) == word)
    }

    fn eat_phrase(&mut self, phrase: &str) -> bool {
        let found = self.at_phrase(phrase);
        if found {
            self.skip(phrase.split(' ').count());
        }
        found
    }

    fn expect_phrase(&mut self, phrase: &str) -> Result<()> {
        phrase.split(' ').try_for_each(|word| self.expect(word))
    }

    /// Reads the first of the phrases that comes next, and gives its meaning.
    fn choose<T: Copy>(&mut self, choices: &[(&str, T)]) -> Option<T> {
        choices.iter().find(|(phrase, _)| self.eat_phrase(phrase)).map(|(_, meaning)| *meaning)
    }

    fn expect_choice<T: Copy>(&mut self, choices: &[(&str, T)]) -> Result<T> {
        self.choose(choices).map_or_else(|| self.unexpected(), Ok)
    }

    fn at_statement_end(&self) -> bool {
        matches!(self.word, "" | ";")
    }

    /// Applies `rule` if `phrase` introduces it.
    fn after<T>(
        &mut self,
        phrase: &str,
        rule: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<Option<T>> {
        if self.eat_phrase(phrase) { rule(self).map(Some) } else { Ok(None) }
    }

    /// As `after`, for a list that is empty when it is not there.
    fn list_after<T>(
        &mut self,
        phrase: &str,
        item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        if self.eat_phrase(phrase) { self.list(item) } else { Ok(Vec::new()) }
    }

    /// One or more items, separated by commas.
    fn list<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.sized_list(0, item)
    }

    fn sized_list<T>(
        &mut self,
        capacity: usize,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = Vec::with_capacity(capacity);
        loop {
            items.push(item(self)?);
            if !self.eat(",") {
                return Ok(items);
            }
        }
    }

    fn in_parens<T>(&mut self, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect("(")?;
        let inner = rule(self)?;
        self.expect(")")?;
        Ok(inner)
    }

    fn paren_list<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.in_parens(|p| p.list(item))
    }

    /// `(a, b)` or `()`.
    fn paren_list_or_empty<T>(
        &mut self,
        item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        if self.eat_phrase("( )") { Ok(Vec::new()) } else { self.paren_list(item) }
    }

    /// `(a, b)` or nothing.
    fn optional_paren_list<T>(
        &mut self,
        item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        if self.word == "(" { self.paren_list(item) } else { Ok(Vec::new()) }
    }

    /// Applies a rule that reads at least one token, and gives the text that it covered.
    fn spanned<T>(&mut self, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<(T, Span)> {
        let start = self.position();
        let result = rule(self)?;
        Ok((result, start..self.tokens.list[self.index.saturating_sub(1)].end()))
    }

    /// Builds a node one level down. Every cycle in the grammar passes through here.
    fn nested<T>(&mut self, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let outer_peak = std::mem::replace(&mut self.peak, self.depth);
        self.depth += 1;
        self.deepen()?;
        let node = rule(self);
        self.depth -= 1;
        self.peak = self.peak.max(outer_peak);
        node
    }

    /// Notes that all that was built at this level goes under a new node, as a left operand does.
    fn deepen(&mut self) -> Result<()> {
        tidewell_data::interrupt::check()?;
        self.peak += 1;
        if self.peak <= MAX_DEPTH {
            return Ok(());
        }
        let message = format!("the statement nests more than {MAX_DEPTH} levels deep");
        Err(Error::new(SqlState::STATEMENT_TOO_COMPLEX, message).at(self.position()))
    }

    #[cold]
    fn unexpected<T>(&self) -> Result<T> {
        Err(error_near("syntax error", self.written(), self.position()))
    }

    fn unsupported<T>(&self, feature: impl Display) -> Result<T> {
        Err(Error::unsupported(feature).at(self.position()))
    }

    /// Refuses by name any of these phrases that comes next.
    fn refuse(&self, phrases: &[&str]) -> Result<()> {
        self.refuse_after("", phrases)
    }

    /// As `refuse`, with the name beginning with `prefix`.
    fn refuse_after(&self, prefix: &str, phrases: &[&str]) -> Result<()> {
        match phrases.iter().find(|phrase| self.at_phrase(phrase)) {
            Some(phrase) => self.unsupported(format!("{prefix}{phrase}").to_ascii_uppercase()),
            None => Ok(()),
        }
    }
}

/// A `42601` error with a message of its own.
fn malformed<T>(message: impl Into<String>, position: usize) -> Result<T> {
    Err(Error::new(SqlState::SYNTAX_ERROR, message).at(position))
}
