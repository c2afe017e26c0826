//! The library, as `pg_proc` lists it.

use std::sync::LazyLock;

use tidewell_data::Volatility;

use crate::library::library;
use crate::routine::{Implementation, Pattern, Routine, Scalar, list};
use crate::types::info;

/// The type of a parameter or result that is no one type.
const ANY_OID: u32 = 2276;

/// One overload of a function.
pub struct Listed {
    pub name: &'static str,
    pub is_aggregate: bool,
    pub returns_set: bool,
    pub volatility: Volatility,
    pub parameters: Vec<u32>,
    pub result: u32,
    /// As SQL writes them.
    pub parameters_text: String,
    pub result_text: String,
}

/// Those that a call can name, in order of name.
pub fn listed_functions() -> &'static [Listed] {
    static ALL: LazyLock<Vec<Listed>> = LazyLock::new(|| {
        let overloads = |name| library().overloads(name).iter().map(move |it| (name, it));
        let oid = |pattern: &Pattern| pattern.exact().map_or(ANY_OID, |ty| info(ty).oid);
        let all = crate::function_names().flat_map(overloads).map(|(name, overload)| {
            let (signature, returns_set) =
                (&overload.signature, matches!(overload.routine, Routine::Table(_)));
            Listed {
                name,
                is_aggregate: matches!(overload.routine, Routine::Aggregate(_)),
                returns_set,
                volatility: match &overload.routine {
                    Routine::Scalar(Scalar(Implementation::Function(it))) => it.volatility,
                    _ => Volatility::Immutable,
                },
                parameters: signature.parameters.iter().map(oid).collect(),
                result: oid(&signature.result),
                parameters_text: list(&signature.parameters),
                result_text: format!(
                    "{}{}",
                    if returns_set { "SETOF " } else { "" },
                    signature.result
                ),
            }
        });
        all.collect()
    });
    &ALL
}
