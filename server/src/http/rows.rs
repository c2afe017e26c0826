//! `POST /rows/table`: inserts JSON objects, all or none.

use std::collections::{BTreeMap, BTreeSet};
use std::error::Error;

use axum::body::Body;
use axum::response::Response;
use bytes::BytesMut;
use serde_json::json;
use serde_json::value::RawValue;
use tokio_postgres::types::{Format, IsNull, Kind, ToSql, Type, to_sql_checked};

use super::failure::{Failure, answer};
use super::link::Link;
use super::request::{Relation, quote, read};

const MOST_MEGABYTES: usize = 16;

/// Well under the protocol's limit on parameters.
const VALUES_IN_A_STATEMENT: usize = 8192;

/// PostgreSQL's limit on an array's dimensions. It bounds the recursion.
const MOST_DIMENSIONS: usize = 6;

/// Values stay as they were written, so numbers keep all their digits.
type Object<'a> = BTreeMap<String, &'a RawValue>;

/// Goes to the server as text, which it reads as the column's type.
#[derive(Debug)]
struct Parameter(Option<String>);

pub(super) async fn insert(
    Relation(table): Relation,
    mut link: Link,
    body: Body,
) -> Result<Response, Failure> {
    let body = read(body, MOST_MEGABYTES).await?;
    let objects = parse(&body).map_err(|error| {
        Failure::invalid(&format!("the body must be JSON objects, or an array of them: {error}"))
    })?;
    let names: BTreeSet<&String> = objects.iter().flat_map(Object::keys).collect();
    if names.is_empty() && !objects.is_empty() {
        return Err(Failure::invalid("the rows name no column"));
    }
    let columns: Vec<_> = names.iter().map(|name| quote(name)).collect::<Result<_, _>>()?;
    let head = format!("INSERT INTO {table} ({}) VALUES ", columns.join(", "));
    let (transaction, mut count) = (link.client.transaction().await?, 0);
    for chunk in objects.chunks((VALUES_IN_A_STATEMENT / names.len().max(1)).max(1)) {
        let (tuples, values) = tuples(chunk, &names);
        let statement = transaction.prepare(&format!("{head}{tuples}")).await;
        let statement = statement.map_err(|error| Failure::from(error).without_position())?;
        let typed = values.iter().zip(statement.params());
        let parameters = typed.map(|(value, ty)| text(value, ty).map(Parameter));
        let parameters: Vec<_> = (parameters.collect::<Result<_, _>>())
            .map_err(|error| Failure::invalid(&format!("invalid JSON string: {error}")))?;
        count += transaction.execute_raw(&statement, parameters).await?;
    }
    transaction.commit().await?;
    Ok(answer(&json!({ "count": count })))
}

fn parse(body: &[u8]) -> serde_json::Result<Vec<Object<'_>>> {
    if body.trim_ascii_start().starts_with(b"[") {
        return serde_json::from_slice(body);
    }
    serde_json::Deserializer::from_slice(body).into_iter().collect()
}

/// The rows of a `VALUES`, and the values of its parameters.
fn tuples<'a>(objects: &[Object<'a>], names: &BTreeSet<&String>) -> (String, Vec<&'a RawValue>) {
    let (mut rows, mut values) = (Vec::new(), Vec::new());
    for object in objects {
        let cells = names.iter().map(|&name| match object.get(name) {
            Some(&value) => {
                values.push(value);
                format!("${}", values.len())
            }
            None => "DEFAULT".to_owned(),
        });
        rows.push(format!("({})", Vec::from_iter(cells).join(", ")));
    }
    (rows.join(", "), values)
}

fn text(value: &RawValue, ty: &Type) -> serde_json::Result<Option<String>> {
    let json = value.get();
    Ok(match (json.as_bytes().first(), ty.kind()) {
        (Some(b'n'), _) => None,
        _ if [Type::JSON, Type::JSONB].contains(ty) => Some(json.to_owned()),
        (Some(b'"'), _) => Some(serde_json::from_str(json)?),
        (Some(b'['), Kind::Array(element)) => Some(array(json, element, 1)?),
        _ => Some(json.to_owned()),
    })
}

fn array(json: &str, element: &Type, dimension: usize) -> serde_json::Result<String> {
    let nests = dimension < MOST_DIMENSIONS && ![Type::JSON, Type::JSONB].contains(element);
    let mut elements = Vec::new();
    for value in serde_json::from_str::<Vec<&RawValue>>(json)? {
        elements.push(if nests && value.get().starts_with('[') {
            array(value.get(), element, dimension + 1)?
        } else if let Some(text) = text(value, element)? {
            format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
        } else {
            "NULL".to_owned()
        });
    }
    Ok(format!("{{{}}}", elements.join(",")))
}

impl ToSql for Parameter {
    fn to_sql(&self, _: &Type, out: &mut BytesMut) -> Result<IsNull, Box<dyn Error + Sync + Send>> {
        let Some(text) = &self.0 else { return Ok(IsNull::Yes) };
        out.extend_from_slice(text.as_bytes());
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    fn encode_format(&self, _: &Type) -> Format {
        Format::Text
    }

    to_sql_checked!();
}
