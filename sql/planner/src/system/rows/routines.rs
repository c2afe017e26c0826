//! `pg_proc` and `pg_language`. A function's OID is its place in the library, so it may change in an upgrade.

use tidewell_data::Volatility;
use tidewell_functions::{Listed, listed_functions};

use crate::row;
use crate::system::oids::SYSTEM_SCHEMA_OID;
use crate::system::sheet::vector;
use crate::system::{Inspector, OWNER_OID, Sheet};

const FIRST_OID: u32 = 7000;
const INTERNAL_LANGUAGE: u32 = 12;

/// Clients tell kinds of type apart by these names in `typinput`.
const INPUTS: [(&str, u32); 3] = [("array_in", 750), ("record_in", 2290), ("enum_in", 3506)];

pub(in crate::system) fn function_at(oid: u32) -> Option<&'static Listed> {
    listed_functions().get(oid.checked_sub(FIRST_OID)? as usize)
}

pub(in crate::system) fn function_name(oid: u32) -> Option<&'static str> {
    let input = INPUTS.iter().find(|it| it.1 == oid).map(|it| it.0);
    input.or_else(|| Some(function_at(oid)?.name))
}

/// That of its first overload.
pub(in crate::system) fn function_oid(name: &str) -> Option<u32> {
    let at = listed_functions().partition_point(|it| it.name < name);
    let listed =
        listed_functions().get(at).filter(|it| it.name == name).map(|_| FIRST_OID + at as u32);
    listed.or(INPUTS.iter().find(|it| it.0 == name).map(|it| it.1))
}

impl Inspector<'_> {
    pub(super) fn functions(&self, sheet: &mut Sheet) {
        for (oid, function) in (FIRST_OID..).zip(listed_functions()) {
            row!(
                sheet,
                oid = oid,
                proname = function.name,
                pronamespace = SYSTEM_SCHEMA_OID,
                proowner = OWNER_OID,
                prolang = INTERNAL_LANGUAGE,
                procost = 1.0_f32,
                prokind = if function.is_aggregate { 'a' } else { 'f' },
                proretset = function.returns_set,
                proparallel = 's',
                prosrc = function.name,
                pronargs = function.parameters.len(),
                prorettype = function.result,
                proargtypes = vector(&function.parameters),
                provolatile = match function.volatility {
                    Volatility::Immutable => 'i',
                    Volatility::Stable | Volatility::Statement => 's',
                    Volatility::Volatile => 'v',
                },
            );
        }
    }

    pub(super) fn languages(&self, sheet: &mut Sheet) {
        row!(sheet, oid = INTERNAL_LANGUAGE, lanname = "internal", lanowner = OWNER_OID);
    }
}
