//! Expressions that need no precedence: constants, names, parentheses, rows, arrays and `CASE`.

use tidewell_data::Result;

use super::call::system_call;
use super::names::qualify;
use super::{Parser, malformed};
use crate::ast::{Case, Expr, ExprKind, Literal, Name, Step, TypeName, When};
use crate::lexer::TokenKind;

impl Parser<'_> {
    /// A constant of one token.
    pub(super) fn literal(&mut self) -> Option<Expr> {
        let (position, word) = (self.position(), self.word);
        let numeric = || Literal::Numeric(word.to_owned());
        let literal = match self.kind() {
            TokenKind::Integer => {
                self.take(word.parse().map_or_else(|_| numeric(), Literal::Integer))
            }
            TokenKind::Decimal => self.take(numeric()),
            TokenKind::String => Literal::String(self.take_quoted()),
            TokenKind::BitString => Literal::BitString(self.take_quoted()),
            _ => match word {
                "null" => self.take(Literal::Null),
                "true" | "false" => self.take(Literal::Boolean(word == "true")),
                _ => return None,
            },
        };
        Some(Expr { kind: ExprKind::Literal(literal), position })
    }

    pub(super) fn primary(&mut self) -> Result<Expr> {
        if let Some(literal) = self.literal() {
            return Ok(literal);
        }
        let position = self.position();
        let kind = match (self.word, self.peek(1)) {
            ("(", _) => return self.parenthesized(),
            ("row", "(") => return self.row_or_overlaps(),
            ("case", _) => self.case()?,
            ("array", "(") => ExprKind::ArraySubquery(self.take_then(Self::paren_query)?),
            ("array", _) => self.take_then(Self::array)?.kind,
            ("exists", "(") => ExprKind::Exists(self.take_then(Self::paren_query)?),
            ("grouping", "(") => ExprKind::Grouping(self.take_then(|p| p.paren_list(Self::expr))?),
            ("unique", "(") => return self.unsupported("the UNIQUE predicate"),
            _ if self.kind() == TokenKind::Parameter => {
                let Ok(number) = self.word[1..].parse() else {
                    return malformed("parameter number too large", position);
                };
                self.skip(1);
                return self.indirection(Expr { kind: ExprKind::Parameter(number), position });
            }
            _ if self.kind() == TokenKind::NationalString => {
                let to = TypeName::plain(Name::system("bpchar", position));
                return Ok(cast(string_literal(self.take_quoted(), position), to, position));
            }
            _ if self.at_keyword_typed_literal() => return self.keyword_typed_literal(),
            _ => return self.special_call()?.map_or_else(|| self.named(), Ok),
        };
        Ok(Expr { kind, position })
    }

    /// Subscripts and field selections.
    pub(super) fn steps(&mut self) -> Result<Vec<Step>> {
        let mut steps = Vec::new();
        while matches!(self.word, "." | "[") {
            if matches!(steps.last(), Some(Step::Star)) {
                return malformed("improper use of \"*\"", self.position());
            }
            // Each step nests once it is bound, so it counts as a level.
            self.deepen()?;
            steps.push(if self.eat_phrase(". *") {
                Step::Star
            } else if self.eat(".") {
                Step::Field(self.label()?)
            } else {
                self.subscript()?
            });
        }
        Ok(steps)
    }

    fn subscript(&mut self) -> Result<Step> {
        self.expect("[")?;
        let step = match (self.word != ":").then(|| self.expr()).transpose()? {
            Some(index) if self.word != ":" => Step::Index(index),
            lower => {
                self.expect(":")?;
                Step::Slice { lower, upper: (self.word != "]").then(|| self.expr()).transpose()? }
            }
        };
        self.expect("]")?;
        Ok(step)
    }

    fn indirection(&mut self, base: Expr) -> Result<Expr> {
        let (position, steps) = (base.position, self.steps()?);
        if steps.is_empty() {
            return Ok(base);
        }
        Ok(Expr { kind: ExprKind::Indirection { base: Box::new(base), steps }, position })
    }

    /// A column, a call or a typed literal: whatever begins with an ordinary name.
    fn named(&mut self) -> Result<Expr> {
        let position = self.position();
        let (names_column, names_function) = (self.is_ident(0), self.at_function_name());
        if !names_column && !names_function {
            return self.unexpected();
        }
        let first = self.label()?;
        let parts = if names_column { self.dotted_from(first)? } else { vec![first] };
        if names_function || parts.len() > 1 {
            if self.word == "(" {
                return self.call_or_typed_literal(qualify(parts)?);
            }
            if self.kind() == TokenKind::String {
                return self.typed_literal(TypeName::plain(qualify(parts)?));
            }
        }
        if !names_column {
            return self.unexpected();
        }
        if self.eat_phrase(". *") {
            return Ok(Expr { kind: ExprKind::Star(parts), position });
        }
        self.indirection(Expr { kind: ExprKind::Column(parts), position })
    }

    /// The string after a type's name.
    pub(super) fn typed_literal(&mut self, to: TypeName) -> Result<Expr> {
        let (start, position) = (to.name.position, self.position());
        Ok(cast(string_literal(self.string()?, position), to, start))
    }

    fn parenthesized(&mut self) -> Result<Expr> {
        let position = self.position();
        if self.at_paren_query() {
            let kind = ExprKind::Subquery(self.paren_query()?);
            return self.indirection(Expr { kind, position });
        }
        self.expect("(")?;
        let first = self.expr()?;
        if self.eat(")") {
            return self.indirection(first);
        }
        self.expect(",")?;
        let mut fields = self.list(Self::expr)?;
        self.expect(")")?;
        fields.insert(0, first);
        self.after_row(fields, false, position)
    }

    fn row_or_overlaps(&mut self) -> Result<Expr> {
        let position = self.position();
        let fields = self.row_fields()?;
        self.after_row(fields, true, position)
    }

    fn row_fields(&mut self) -> Result<Vec<Expr>> {
        self.eat("row");
        self.paren_list_or_empty(Self::expr)
    }

    fn after_row(&mut self, mut fields: Vec<Expr>, explicit: bool, start: usize) -> Result<Expr> {
        let position = self.position();
        if !self.eat("overlaps") {
            return Ok(Expr { kind: ExprKind::Row { fields, explicit }, position: start });
        }
        let right_start = self.position();
        let right = self.row_fields()?;
        for (side, row, at) in [("left", &fields, start), ("right", &right, right_start)] {
            if row.len() != 2 {
                let place = format!("on {side} side of OVERLAPS expression");
                return malformed(format!("wrong number of parameters {place}"), at);
            }
        }
        fields.extend(right);
        Ok(system_call("overlaps", fields, position))
    }

    /// `[…]`, whose elements are either all expressions or all `[…]`.
    fn array(&mut self) -> Result<Expr> {
        let position = self.position();
        self.expect("[")?;
        let elements = match self.word {
            "]" => Vec::new(),
            "[" => self.list(|p| p.nested(Self::array))?,
            _ => self.list(Self::expr)?,
        };
        self.expect("]")?;
        Ok(Expr { kind: ExprKind::Array(elements), position })
    }

    fn case(&mut self) -> Result<ExprKind> {
        self.expect("case")?;
        let operand = (self.word != "when").then(|| self.expr()).transpose()?;
        let mut branches = Vec::new();
        while branches.is_empty() || self.word == "when" {
            self.expect("when")?;
            let condition = self.expr()?;
            self.expect("then")?;
            branches.push(When { condition, result: self.expr()? });
        }
        let otherwise = self.after("else", Self::expr)?;
        self.expect("end")?;
        Ok(ExprKind::Case(Box::new(Case { operand, branches, otherwise })))
    }
}

pub(super) fn cast(operand: Expr, to: TypeName, position: usize) -> Expr {
    Expr { kind: ExprKind::Cast { operand: Box::new(operand), to: Box::new(to) }, position }
}

pub(super) fn string_literal(value: String, position: usize) -> Expr {
    Expr { kind: ExprKind::Literal(Literal::String(value)), position }
}

pub(super) fn integer_literal(value: i64, position: usize) -> Expr {
    Expr { kind: ExprKind::Literal(Literal::Integer(value)), position }
}
