//! Type names. SQL's spellings become the catalog's names.

use tidewell_data::{Error, Result, SqlState};

use super::Parser;
use super::primary::{cast, string_literal};
use crate::ast::{
    Expr, ExprKind, IntervalField, IntervalFields, Literal, Name, TypeName, TypedColumn,
};
use crate::lexer::TokenKind;

/// The families of types that keywords spell, by what may follow the keyword.
#[derive(Clone, Copy)]
enum Family {
    Fixed(&'static str),
    Double,
    Float,
    Numeric,
    Bit,
    Character,
    Time,
    Interval,
}

impl Parser<'_> {
    pub(crate) fn type_name(&mut self) -> Result<TypeName> {
        self.refuse(&["setof"])?;
        let mut type_name = match self.type_family() {
            Some(family) => {
                let mut type_name = self.keyword_type(family)?;
                // Unlike the same words before a literal, these mean a length of one.
                if type_name.modifiers.is_empty() {
                    match type_name.name.name.as_str() {
                        "bpchar" | "bit" => type_name.modifiers.push(1),
                        "interval" => self.interval_fields(&mut type_name)?,
                        _ => {}
                    }
                }
                type_name
            }
            None if self.at_function_name() => {
                let first = self.label()?;
                let name = self.name_from(first)?;
                TypeName { modifiers: self.modifiers()?, ..TypeName::plain(name) }
            }
            None => return self.unexpected(),
        };
        type_name.array = self.eat("array");
        while self.eat("[") {
            if self.word != "]" {
                self.unsigned::<i32>()?;
            }
            self.expect("]")?;
            type_name.array = true;
        }
        Ok(type_name)
    }

    pub(super) fn typed_column(&mut self) -> Result<TypedColumn> {
        let (name, type_name) = (self.ident()?, self.type_name()?);
        Ok(TypedColumn { name, type_name, collation: self.after("collate", Self::name)? })
    }

    /// Whether a keyword begins a typed literal here; it might instead name a column.
    pub(super) fn at_keyword_typed_literal(&self) -> bool {
        self.type_family().is_some()
            && (self.token(1).kind == TokenKind::String
                || matches!(self.peek(1), "(" | "precision" | "varying" | "char" | "character")
                || matches!((self.peek(1), self.peek(2)), ("with" | "without", "time")))
    }

    pub(super) fn keyword_typed_literal(&mut self) -> Result<Expr> {
        let start = self.position();
        let Some(family) = self.type_family() else { return self.unexpected() };
        let mut to = self.keyword_type(family)?;
        let position = self.position();
        let value = string_literal(self.string()?, position);
        if matches!(family, Family::Interval) && to.modifiers.is_empty() {
            self.interval_fields(&mut to)?;
        }
        Ok(cast(value, to, start))
    }

    /// `(n)`, or nothing.
    pub(super) fn precision(&mut self) -> Result<Option<i32>> {
        (self.word == "(").then(|| self.in_parens(Self::unsigned)).transpose()
    }

    fn modifiers(&mut self) -> Result<Vec<i32>> {
        type_modifiers(&self.optional_paren_list(Self::expr)?)
    }

    fn type_family(&self) -> Option<Family> {
        Some(match self.word {
            "int" | "integer" => Family::Fixed("int4"),
            "smallint" => Family::Fixed("int2"),
            "bigint" => Family::Fixed("int8"),
            "real" => Family::Fixed("float4"),
            "boolean" => Family::Fixed("bool"),
            "double" if self.peek(1) == "precision" => Family::Double,
            "float" => Family::Float,
            "numeric" | "decimal" | "dec" => Family::Numeric,
            "bit" => Family::Bit,
            "character" | "char" | "nchar" | "varchar" => Family::Character,
            "national" if matches!(self.peek(1), "character" | "char") => Family::Character,
            "time" | "timestamp" => Family::Time,
            "interval" => Family::Interval,
            _ => return None,
        })
    }

    fn keyword_type(&mut self, family: Family) -> Result<TypeName> {
        let position = self.position();
        self.eat("national");
        let keyword = self.take(self.word);
        let (name, modifiers) = match family {
            Family::Fixed(name) => (name, Vec::new()),
            Family::Double => self.take(("float8", Vec::new())),
            Family::Float => (self.float_type()?, Vec::new()),
            Family::Numeric => ("numeric", self.modifiers()?),
            Family::Bit => (if self.eat("varying") { "varbit" } else { "bit" }, self.modifiers()?),
            Family::Character => {
                let varying = keyword == "varchar" || self.eat("varying");
                (if varying { "varchar" } else { "bpchar" }, Vec::from_iter(self.precision()?))
            }
            Family::Time => {
                let modifiers = Vec::from_iter(self.precision()?);
                let zones = [("with time zone", true), ("without time zone", false)];
                match (keyword, self.choose(&zones)) {
                    ("time", Some(true)) => ("timetz", modifiers),
                    (_, Some(true)) => ("timestamptz", modifiers),
                    _ => (keyword, modifiers),
                }
            }
            Family::Interval => ("interval", Vec::from_iter(self.precision()?)),
        };
        Ok(TypeName { modifiers, ..TypeName::plain(Name::system(name, position)) })
    }

    fn float_type(&mut self) -> Result<&'static str> {
        let position = self.token(1).start();
        let bound = match self.precision()? {
            Some(1..=24) => return Ok("float4"),
            Some(25..=53) | None => return Ok("float8"),
            Some(..=0) => "at least 1 bit",
            Some(_) => "less than 54 bits",
        };
        let message = format!("precision for type float must be {bound}");
        Err(Error::new(SqlState::INVALID_PARAMETER_VALUE, message).at(position))
    }

    fn interval_fields(&mut self, interval: &mut TypeName) -> Result<()> {
        use IntervalField::{Day, Hour, Minute, Month, Second, Year};
        const FIELDS: [(&str, IntervalField); 6] = [
            ("year", Year),
            ("month", Month),
            ("day", Day),
            ("hour", Hour),
            ("minute", Minute),
            ("second", Second),
        ];
        let Some(first) = self.choose(&FIELDS) else { return Ok(()) };
        let ends = match first {
            Year => &FIELDS[1..2],
            Month | Second => &[],
            Day | Hour | Minute => &FIELDS[first as usize + 1..],
        };
        let last =
            if !ends.is_empty() && self.eat("to") { self.expect_choice(ends)? } else { first };
        if last == Second {
            interval.modifiers.extend(self.precision()?);
        }
        interval.interval_fields = Some(IntervalFields { first, last });
        Ok(())
    }
}

/// The integers that the expressions after a type's name stand for.
pub(super) fn type_modifiers(exprs: &[Expr]) -> Result<Vec<i32>> {
    let modifier = |expr: &Expr| {
        let value = match &expr.kind {
            ExprKind::Literal(Literal::Integer(value)) => i32::try_from(*value).ok(),
            ExprKind::Literal(Literal::String(text)) => text.trim().parse().ok(),
            _ => None,
        };
        let message = "type modifiers must be integer constants";
        value.ok_or_else(|| Error::new(SqlState::SYNTAX_ERROR, message).at(expr.position))
    };
    exprs.iter().map(modifier).collect()
}
