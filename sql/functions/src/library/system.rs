//! Functions of the server, and of what is known of their arguments besides their values.

use tidewell_data::{Column, Datum, Type, Volatility};
use tidewell_plan::Expr;

use super::Library;
use super::convert::typed;
use super::spread::spread;
use crate::lift::{Definition, Lift, Output, Row};
use crate::routine::{Implementation, Pattern, Signature};

pub(super) fn register(library: &mut Library) {
    library.scalar("version", || {
        concat!("PostgreSQL 15.0 (Tidewell ", env!("CARGO_PKG_VERSION"), ")")
    });
    let uuid = typed(random_uuid, &[], Type::Uuid);
    for (name, mut random) in [("random", rand::random::<f64>.lift()), ("gen_random_uuid", uuid)] {
        random.volatility = Volatility::Volatile;
        library.define(name, random);
    }
    for parameter in [Pattern::Any, Pattern::Exact(Type::Unknown)] {
        let type_of = Implementation::Inline(|arguments, result| {
            let name = Datum::from(arguments[0].ty.to_string().as_str()).to_value();
            Ok(Expr::literal(name, result.clone()))
        });
        library.implement("pg_typeof", Signature::of(vec![parameter], Type::RegType), type_of);
    }
    let counters =
        [("num_nulls", "...num_nulls", true), ("num_nonnulls", "...num_nonnulls", false)];
    for (name, spread_name, wanted) in counters {
        let count = move |row: &Row<'_>| {
            Ok(row.arguments.iter().filter(|of| of.get(row.at).is_null() == wanted).count() as i32)
        };
        let signature = Signature::of(vec![Pattern::Any], Type::Int4);
        let listed = move |row: Row<'_>, column: &mut Column| count(&row).push(column);
        library.define(name, Definition::by_row(signature.clone().repeating(), Box::new(listed)));
        let in_array = move |row: Row<'_>, column: &mut Column| spread(&row, count).push(column);
        let mut definition = Definition::by_row(signature, Box::new(in_array));
        definition.strict = vec![0];
        definition.fallible = true;
        library.define(spread_name, definition);
    }
}

/// Of version 4.
fn random_uuid() -> Vec<u8> {
    let mut uuid: [u8; 16] = rand::random();
    uuid[6] = uuid[6] & 0x0F | 0x40;
    uuid[8] = uuid[8] & 0x3F | 0x80;
    uuid.into()
}
