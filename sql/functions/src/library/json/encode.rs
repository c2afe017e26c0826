//! Writes any SQL value as JSON text. A `jsonb` result is that text, parsed.

use tidewell_data::calendar::{Calendar, DateStyle};
use tidewell_data::{Array, Column, Datum, Dimension, Env, Result, Type, record_fields};

use super::document::as_str;
use crate::errors::{check_size, invalid_parameter};
use crate::format::json::lex::{Lexer, Token};
use crate::format::json::{parse, print};
use crate::format::write_text;

/// What goes between the elements of an array or the fields of a record.
pub(super) const COMPACT: &str = ",";

pub(super) struct Encoder<'a> {
    env: &'a Env,
    out: Vec<u8>,
    scalar: Vec<u8>,
}

impl<'a> Encoder<'a> {
    pub(super) fn new(env: &'a Env) -> Self {
        Self { env, out: Vec::new(), scalar: Vec::new() }
    }

    pub(super) fn punctuate(&mut self, text: &str) {
        self.out.extend_from_slice(text.as_bytes());
    }

    /// `separator` serves the outermost array or record alone.
    pub(super) fn value(&mut self, datum: Datum<'_>, ty: &Type, separator: &str) -> Result<()> {
        match ty {
            _ if datum.is_null() => self.punctuate("null"),
            Type::Bool => self.punctuate(if datum.word() != 0 { "true" } else { "false" }),
            Type::Json | Type::Jsonb => write_text(datum, ty, self.env, &mut self.out),
            Type::Array(element) => {
                let Array { dimensions, elements } = Array::decode(datum.bytes());
                self.array(&dimensions, &mut elements.iter(), element, separator)?;
            }
            Type::Record(record) => {
                self.punctuate("{");
                let fields = record_fields(datum.bytes());
                for (at, (field, (name, ty))) in fields.iter().zip(&record.fields).enumerate() {
                    self.punctuate(if at == 0 { "" } else { separator });
                    print::string(name.as_bytes(), &mut self.out);
                    self.punctuate(":");
                    self.value(field.get(0), ty, COMPACT)?;
                }
                self.punctuate("}");
            }
            _ => {
                self.spell(datum, ty);
                let numeric = matches!(ty, Type::Float4 | Type::Float8 | Type::Numeric);
                // NaN and the infinities become strings.
                let finite =
                    || matches!(Lexer::new(as_str(&self.scalar)).token(), Ok(Token::Number(_)));
                if ty.is_integer() || (numeric && finite()) {
                    self.out.extend_from_slice(&self.scalar);
                } else {
                    print::string(&self.scalar, &mut self.out);
                }
            }
        }
        check_size(self.out.len())
    }

    /// The key of a member, which is not NULL.
    pub(super) fn key(&mut self, datum: Datum<'_>, ty: &Type) -> Result<()> {
        if matches!(ty, Type::Array(_) | Type::Record(_) | Type::Json | Type::Jsonb) {
            let message = "key value must be scalar, not array, composite, or json";
            return Err(invalid_parameter(message));
        }
        self.spell(datum, ty);
        print::string(&self.scalar, &mut self.out);
        Ok(())
    }

    pub(super) fn finish(self, ty: &Type, column: &mut Column) -> Result<()> {
        if *ty == Type::Jsonb {
            return column.try_push_with(|out| parse::to_jsonb(as_str(&self.out), out));
        }
        column.push(Datum::Bytes(&self.out));
        Ok(())
    }

    fn array(
        &mut self,
        dimensions: &[Dimension],
        elements: &mut dyn Iterator<Item = Datum<'_>>,
        ty: &Type,
        separator: &str,
    ) -> Result<()> {
        self.punctuate("[");
        for at in 0..dimensions.first().map_or(0, |outer| outer.length) {
            self.punctuate(if at == 0 { "" } else { separator });
            match &dimensions[1..] {
                [] => self.value(elements.next().unwrap_or(Datum::Null), ty, COMPACT)?,
                inner => self.array(inner, elements, ty, COMPACT)?,
            }
        }
        self.punctuate("]");
        Ok(())
    }

    fn spell(&mut self, datum: Datum<'_>, ty: &Type) {
        let out = &mut self.scalar;
        out.clear();
        match ty {
            Type::Bool => out.extend_from_slice(if datum.word() != 0 { b"true" } else { b"false" }),
            Type::Date | Type::Timestamp | Type::TimestampTz => write_iso(datum, ty, self.env, out),
            _ => write_text(datum, ty, self.env, out),
        }
    }
}

/// ISO 8601, whatever `DateStyle` says: a `T` comes before the time, and an offset has minutes.
fn write_iso(datum: Datum<'_>, ty: &Type, env: &Env, out: &mut Vec<u8>) {
    let calendar = Calendar { date_style: DateStyle::Iso, ..env.calendar.clone() };
    write_text(datum, ty, &Env { calendar, ..Env::default() }, out);
    let end = out.strip_suffix(b" BC").unwrap_or(out).len();
    let Some(space) = out[..end].iter().position(|&byte| byte == b' ') else { return };
    out[space] = b'T';
    if matches!(out[..end], [.., b'+' | b'-', _, _]) {
        out.splice(end..end, *b":00");
    }
}
