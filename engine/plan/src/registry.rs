//! A plan that goes to another process names its functions by id.

use std::collections::HashMap;
use std::sync::OnceLock;

use tidewell_data::{ScalarFunction, TableFunction};

use crate::optimize::{decorrelate, group_join};

struct Registry {
    scalar: HashMap<&'static str, &'static ScalarFunction>,
    table: HashMap<&'static str, &'static TableFunction>,
}

static REGISTRY: OnceLock<Registry> = OnceLock::new();

/// Lets this process read plans that call these functions, or the optimizer's own.
pub fn install(
    scalars: impl Iterator<Item = &'static ScalarFunction>,
    tables: impl Iterator<Item = &'static TableFunction>,
) {
    REGISTRY.get_or_init(|| {
        let scalars = scalars.chain([&*group_join::TIMES, &*decorrelate::ONLY_VALUE]);
        Registry {
            scalar: scalars.map(|function| (function.id.as_str(), function)).collect(),
            table: tables.map(|function| (function.id.as_str(), function)).collect(),
        }
    });
}

macro_rules! by_id {
    ($kind:ident, $function:ty) => {
        pub(crate) mod $kind {
            use serde::{Deserialize, Deserializer, Serializer, de, ser};

            fn find(id: &str) -> Option<&'static $function> {
                super::REGISTRY.get()?.$kind.get(id).copied()
            }

            /// Fails unless the id leads back to this very function.
            pub(crate) fn serialize<S: Serializer>(
                function: &$function,
                out: S,
            ) -> Result<S::Ok, S::Error> {
                match find(&function.id) {
                    Some(found) if std::ptr::eq(found, function) => out.serialize_str(&function.id),
                    _ => Err(ser::Error::custom(format!("{} is not registered", function.id))),
                }
            }

            pub(crate) fn deserialize<'de, D: Deserializer<'de>>(
                input: D,
            ) -> Result<&'static $function, D::Error> {
                let id = String::deserialize(input)?;
                find(&id).ok_or_else(|| de::Error::custom(format!("{id} is not registered")))
            }
        }
    };
}

by_id!(scalar, tidewell_data::ScalarFunction);
by_id!(table, tidewell_data::TableFunction);
