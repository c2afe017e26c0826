//! Functions that SQL gives a syntax of their own.

use tidewell_data::Result;

use super::Parser;
use super::call::{call_expr, system_call};
use super::primary::{cast, integer_literal, string_literal};
use crate::ast::{Expr, ExprKind, Name, TypeName};
use crate::keywords::WordClass;
use crate::lexer::TokenKind;

impl Parser<'_> {
    /// One of these functions, if one comes next.
    pub(super) fn special_call(&mut self) -> Result<Option<Expr>> {
        let (name, position) = (self.word, self.position());
        if self.kind() == TokenKind::Word(WordClass::Free) {
            return Ok(None);
        }
        let args = match (name, self.peek(1)) {
            ("current_time" | "current_timestamp" | "localtime" | "localtimestamp", _) => {
                let precision = self.take_then(Self::precision)?;
                Vec::from_iter(precision.map(|digits| integer_literal(digits.into(), position)))
            }
            ("current_schema", "(") => return Ok(None),
            ("current_date" | "current_catalog" | "current_schema", _)
            | ("current_role" | "current_user" | "session_user" | "user", _) => {
                self.take(Vec::new())
            }
            ("collation", "for") => {
                self.skip(2);
                let operand = self.in_parens(Self::expr)?;
                return Ok(Some(system_call("pg_collation_for", vec![operand], position)));
            }
            ("substring" | "overlay", "(") if self.peek(2) == ")" || self.is_named_argument(2) => {
                let call = self.take_then(|p| p.arguments(Name::bare(name, position)))?;
                return Ok(Some(call_expr(call)));
            }
            ("substring", "(") => self.inside(Self::substring)?,
            ("overlay", "(") => self.inside(Self::overlay)?,
            ("extract", "(") => self.inside(Self::extract)?,
            ("position", "(") => self.inside(Self::position_arguments)?,
            ("normalize", "(") => self.inside(Self::normalize)?,
            ("trim", "(") => return self.inside(|p| p.trim(position)).map(Some),
            ("cast", _) => return self.inside(|p| p.cast_arguments(position)).map(Some),
            ("coalesce" | "greatest" | "least" | "nullif", "(") => {
                return Ok(Some(Expr { kind: self.inside(|p| p.conditional(name))?, position }));
            }
            (_, "(") if name == "treat" || (name.starts_with("xml") && self.is_ident(0)) => {
                return self.unsupported(name.to_ascii_uppercase());
            }
            _ => return Ok(None),
        };
        Ok(Some(system_call(name, args, position)))
    }

    /// Applies `rule` to what is in the parentheses after the current word.
    fn inside<T>(&mut self, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.take_then(|p| p.in_parens(rule))
    }

    pub(super) fn expr_after(&mut self, word: &str) -> Result<Expr> {
        self.expect(word)?;
        self.expr()
    }

    fn conditional(&mut self, name: &str) -> Result<ExprKind> {
        Ok(match name {
            "coalesce" => ExprKind::Coalesce(self.list(Self::expr)?),
            "greatest" => ExprKind::Greatest(self.list(Self::expr)?),
            "least" => ExprKind::Least(self.list(Self::expr)?),
            _ => ExprKind::NullIf(Box::new(self.expr()?), Box::new(self.expr_after(",")?)),
        })
    }

    fn cast_arguments(&mut self, position: usize) -> Result<Expr> {
        let operand = self.expr()?;
        self.expect("as")?;
        Ok(cast(operand, self.type_name()?, position))
    }

    fn extract(&mut self) -> Result<Vec<Expr>> {
        let position = self.position();
        let field = if self.is_ident(0) { self.ident()?.name } else { self.string()? };
        Ok(vec![string_literal(field, position), self.expr_after("from")?])
    }

    fn position_arguments(&mut self) -> Result<Vec<Expr>> {
        let needle = self.restricted_expr()?;
        self.expect("in")?;
        Ok(vec![self.restricted_expr()?, needle])
    }

    fn normalize(&mut self) -> Result<Vec<Expr>> {
        let mut args = vec![self.expr()?];
        args.extend(self.after(",", |p| p.normal_form().map_or_else(|| p.unexpected(), Ok))?);
        Ok(args)
    }

    fn substring(&mut self) -> Result<Vec<Expr>> {
        let position = self.position();
        let mut args = vec![self.expr()?];
        if let Some(start) = self.after("from", Self::expr)? {
            args.push(start);
            args.extend(self.after("for", Self::expr)?);
        } else if let Some(length) = self.after("for", Self::expr)? {
            if let Some(start) = self.after("from", Self::expr)? {
                args.extend([start, length]);
            } else {
                // Without the cast, a string for a length would select the pattern variant.
                self.deepen()?;
                let int4 = TypeName::plain(Name::system("int4", position));
                args.extend([integer_literal(1, position), cast(length, int4, position)]);
            }
        } else if let Some(pattern) = self.after("similar", Self::expr)? {
            args.extend([pattern, self.expr_after("escape")?]);
        } else {
            args.extend(self.list_after(",", Self::expr)?);
        }
        Ok(args)
    }

    fn overlay(&mut self) -> Result<Vec<Expr>> {
        let mut args = vec![self.expr()?];
        if let Some(replacement) = self.after("placing", Self::expr)? {
            args.extend([replacement, self.expr_after("from")?]);
            args.extend(self.after("for", Self::expr)?);
        } else {
            args.extend(self.list_after(",", Self::expr)?);
        }
        Ok(args)
    }

    fn trim(&mut self, position: usize) -> Result<Expr> {
        let sides = [("both", "btrim"), ("leading", "ltrim"), ("trailing", "rtrim")];
        let name = self.choose(&sides).unwrap_or("btrim");
        let characters_may_lead = !self.eat("from");
        let mut args = self.list(Self::expr)?;
        if characters_may_lead && args.len() == 1 {
            args.splice(..0, self.list_after("from", Self::expr)?);
        }
        Ok(system_call(name, args, position))
    }
}
