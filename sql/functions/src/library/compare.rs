//! Comparisons, for every type.

use std::cmp::Ordering;

use tidewell_data::{Column, Datum, Type, key};
use tidewell_plan::Comparison::{Eq, Ge, Gt, Le, Lt, Ne};

use super::Library;
use crate::lift::{Definition, Row};
use crate::routine::{Implementation, Pattern, Signature};
use crate::types;

pub(super) fn register(library: &mut Library) {
    for (name, how) in [("=", Eq), ("<>", Ne), ("<", Lt), ("<=", Le), (">", Gt), (">=", Ge)] {
        for left in types::ALL {
            let comparable = |ty: &&Type| *ty == left || (ty.is_integer() && left.is_integer());
            for right in types::ALL.iter().filter(comparable) {
                let signature = Signature::new(&[left.clone(), right.clone()], Type::Bool);
                library.implement(name, signature, Implementation::Compare(how));
            }
        }
    }
    for (name, better) in [("least", Ordering::Less), ("greatest", Ordering::Greater)] {
        let signature = Signature {
            parameters: vec![Pattern::Common],
            variadic: true,
            result: Pattern::Common,
        };
        let definition = Definition::by_row(
            signature,
            Box::new(move |row, column| {
                column.push(extreme(&row, better));
                Ok(())
            }),
        );
        library.define(name, definition);
    }
}

/// Ignores NULLs, and keeps the first of equal values.
fn extreme<'a>(row: &Row<'a>, better: Ordering) -> Datum<'a> {
    let compare = |a: Datum<'_>, b: Datum<'_>| {
        if row.result.is_own_key() {
            return a.cmp(&b);
        }
        let mut keys = Column::default();
        [a, b].into_iter().for_each(|datum| key::push_key(datum, row.result, &mut keys));
        keys.get(0).cmp(&keys.get(1))
    };
    let values = row.arguments.iter().map(|argument| argument.get(row.at));
    (values.filter(|datum| !datum.is_null()))
        .reduce(|best, next| if compare(next, best) == better { next } else { best })
        .unwrap_or(Datum::Null)
}
