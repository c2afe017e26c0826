//! Reads the name of a type that is built in.

use tidewell_data::{Error, Result, SqlState, Type};

use crate::types;

pub(crate) fn parse(text: &str) -> Result<Type> {
    if let Ok(oid) = text.parse() {
        return types::by_oid(oid);
    }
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
        name => match types::ALL.iter().find(|ty| ty.to_string() == name) {
            Some(ty) => ty.clone(),
            None => types::by_name(name).map_err(|error| match error.state {
                SqlState::UNDEFINED_OBJECT => {
                    Error::unsupported(format_args!("regtype \"{name}\", which is not built in,"))
                }
                _ => error,
            })?,
        },
    };
    Ok(if element.len() < text.len() { ty.array() } else { ty })
}

pub(crate) fn oid(name: &str) -> Result<u32> {
    parse(name).map(|ty| types::info(&ty).oid)
}
