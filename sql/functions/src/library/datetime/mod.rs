//! Functions of dates, times and intervals.

mod arithmetic;
mod clock;
mod construct;
mod convert;
mod extract;
mod from_char;
pub(crate) mod literal;
mod series;
mod template;
mod to_char;
mod truncate;

use tidewell_data::{Column, Datum, Error, Result, Type};

use super::Library;
use crate::format::datetime::value::{Date, Instant, Interval, Time, Timestamp};
use crate::lift::{Definition, Input, Output, Row};
use crate::routine::{Implementation, Signature};

pub(super) fn register(library: &mut Library) {
    arithmetic::register(library);
    clock::register(library);
    construct::register(library);
    convert::register(library);
    extract::register(library);
    from_char::register(library);
    literal::register(library);
    series::register(library);
    to_char::register(library);
    truncate::register(library);

    // These give a `timetz`.
    let refuse = |_, _: &Type| Err(Error::unsupported("type time with time zone"));
    for (name, parameters) in [
        ("current_time", &[][..]),
        ("current_time", &[Type::Int4]),
        ("timezone", &[Type::Text, Type::Time]),
    ] {
        let signature = Signature::new(parameters, Type::Time);
        library.implement(name, signature, Implementation::Inline(refuse));
    }
}

macro_rules! stored {
    ($($rust:ident as $ty:ident: $read:expr, $write:expr;)*) => {$(
        impl Input for $rust {
            type Value<'a> = Self;

            fn declare(definition: &mut Definition) {
                definition.declare(Type::$ty);
            }

            fn read<'a>(row: &mut Row<'a>) -> Self::Value<'a> {
                let read: fn(Datum<'_>) -> Self = $read;
                read(row.take())
            }
        }

        impl Output for $rust {
            const TYPE: Type = Type::$ty;

            fn push(self, column: &mut Column) -> Result<()> {
                let write: fn(Self, &mut Column) = $write;
                write(self, column);
                Ok(())
            }
        }
    )*};
}

stored! {
    Date as Date: |it| Date(it.word()), |it, column| column.push_word(it.0);
    Time as Time: |it| Time(it.word()), |it, column| column.push_word(it.0);
    Timestamp as Timestamp: |it| Timestamp(it.word()), |it, column| column.push_word(it.0);
    Instant as TimestampTz: |it| Instant(Timestamp(it.word())),
        |it, column| column.push_word(it.0.0);
    Interval as Interval: |it| Interval::decode(it.bytes()),
        |it, column| column.push(Datum::Bytes(&it.encode()));
}
