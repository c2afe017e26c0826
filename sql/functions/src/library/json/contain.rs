//! Containment and existence in `jsonb`: `@>`, `<@`, `?`, `?|` and `?&`.

use tidewell_data::Numeric;
use tidewell_data::jsonb::{Container, Jsonb, compare_keys};

use super::Library;
use super::document::Texts;

pub(super) fn register(library: &mut Library) {
    library.aliased(&["@>", "jsonb_contains"], contains);
    library.aliased(&["<@", "jsonb_contained"], |a: Jsonb<'_>, b: Jsonb<'_>| contains(b, a));
    library.aliased(&["?", "jsonb_exists"], |of: Jsonb<'_>, key: &str| exists(of, key.as_bytes()));
    library.aliased(&["?|", "jsonb_exists_any"], |of: Jsonb<'_>, keys: Texts| {
        keys.present().any(|key| exists(of, key))
    });
    library.aliased(&["?&", "jsonb_exists_all"], |of: Jsonb<'_>, keys: Texts| {
        keys.present().all(|key| exists(of, key))
    });
}

/// At the top level alone, an array contains a bare scalar that it holds.
fn contains(whole: Jsonb<'_>, part: Jsonb<'_>) -> bool {
    match whole {
        Jsonb::Array(array) if part.is_scalar() => holds(array, part),
        _ => covers(whole, part),
    }
}

fn covers(whole: Jsonb<'_>, part: Jsonb<'_>) -> bool {
    match (whole, part) {
        (Jsonb::Null, Jsonb::Null) => true,
        (Jsonb::Bool(a), Jsonb::Bool(b)) => a == b,
        (Jsonb::String(a), Jsonb::String(b)) => a == b,
        (Jsonb::Number(a), Jsonb::Number(b)) => a == b || same_number(a, b),
        (Jsonb::Array(whole), Jsonb::Array(part)) => part.elements().all(|one| holds(whole, one)),
        (Jsonb::Object(whole), Jsonb::Object(part)) => {
            // Both have their keys in order, so one pass finds them all.
            let mut rest = whole.members();
            part.members().all(|(key, wanted)| {
                let found = rest.find(|(name, _)| compare_keys(name, key).is_ge());
                found.is_some_and(|(name, value)| name == key && covers(value, wanted))
            })
        }
        _ => false,
    }
}

fn holds(array: Container<'_>, part: Jsonb<'_>) -> bool {
    array.elements().any(|element| covers(element, part))
}

fn same_number(a: &[u8], b: &[u8]) -> bool {
    matches!(
        (Numeric::decode(a), Numeric::decode(b)),
        (Numeric::Finite(a), Numeric::Finite(b)) if a.compare(&b).is_eq()
    )
}

fn exists(of: Jsonb<'_>, key: &[u8]) -> bool {
    match of {
        Jsonb::Object(object) => object.get(key).is_some(),
        _ => contains(of, Jsonb::String(key)),
    }
}
