//! Between the names of types and their OIDs. Those that users made need a session.

use tidewell_data::{Datum, Env, Error, Result, SqlState, Type};

use crate::format::catalog::ask;
use crate::types;

/// No type has the OID zero.
const NONE: &str = "-";

pub(crate) fn oid(name: &str, env: &Env) -> Result<u32> {
    if let Some(oid) = name.parse().ok().or((name == NONE).then_some(0)) {
        return Ok(oid);
    }
    match built_in(name) {
        Err(_) if env.session.is_some() => {
            Ok(ask("regtypein", &[name.into()], env)?.datum().word() as u32)
        }
        found => found.map(|ty| types::info(&ty).oid),
    }
}

pub(crate) fn name(oid: u32, env: &Env) -> Result<String> {
    match types::by_oid(oid) {
        _ if oid == 0 => Ok(NONE.to_owned()),
        Err(_) if env.session.is_some() => {
            let name = ask("regtypeout", &[Datum::Word(oid.into())], env)?;
            Ok(String::from_utf8_lossy(name.datum().bytes()).into_owned())
        }
        found => found.map(|ty| ty.to_string()),
    }
}

fn built_in(text: &str) -> Result<Type> {
    let text = text.trim().to_ascii_lowercase();
    let element = text.trim_end_matches("[]");
    let bare = match element.split_once('(').zip(element.split_once(')')) {
        Some(((before, _), (_, after))) => format!("{before} {after}"),
        None => element.into(),
    };
    let name = bare.split_whitespace().collect::<Vec<_>>().join(" ");
    let ty = match name.strip_prefix("pg_catalog.").unwrap_or(&name) {
        "int" => Type::Int4,
        "float" if element == "float" => Type::Float8,
        "dec" | "decimal" => Type::Numeric,
        "char" => Type::Bpchar,
        "record" => Type::record([]),
        name => {
            match types::ALL.iter().chain(types::OF_CATALOG).find(|ty| ty.to_string() == name) {
                Some(ty) => ty.clone(),
                None => types::by_name(name).map_err(|error| match error.state {
                    SqlState::UNDEFINED_OBJECT => Error::unsupported(format_args!(
                        "regtype \"{name}\", which is not built in,"
                    )),
                    _ => error,
                })?,
            }
        }
    };
    Ok(if element.len() < text.len() { ty.array() } else { ty })
}
