//! The parts of a request that several endpoints read.

use std::collections::HashMap;
use std::str::FromStr;

use axum::body::{Body, Bytes};
use axum::extract::{FromRequestParts, Path, Query};
use axum::http::request::Parts;

use super::failure::Failure;

const MOST_SQL_MEGABYTES: usize = 1;

/// Editors on Windows start a file with it.
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// The URL's query string.
pub(super) struct Options(HashMap<String, String>);

/// The relation that the URL's path names, quoted for SQL.
pub(super) struct Relation(pub(super) String);

impl Options {
    pub(super) fn get<T: FromStr>(&self, name: &str) -> Result<Option<T>, Failure> {
        let parsed = self.0.get(name).map(|text| text.parse()).transpose();
        parsed.map_err(|_| Failure::invalid(&format!("invalid value for \"{name}\"")))
    }
}

impl<S: Send + Sync> FromRequestParts<S> for Options {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Failure> {
        let query = Query::try_from_uri(&parts.uri);
        query.map(|query| Self(query.0)).map_err(|error| Failure::invalid(&error.body_text()))
    }
}

impl<S: Send + Sync> FromRequestParts<S> for Relation {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Failure> {
        let path = Path::<Vec<String>>::from_request_parts(parts, state).await;
        let Path(names) = path.map_err(|error| Failure::invalid(&error.body_text()))?;
        let quoted: Vec<_> = names.iter().map(|name| quote(name)).collect::<Result<_, _>>()?;
        Ok(Self(quoted.join(".")))
    }
}

pub(super) fn quote(name: &str) -> Result<String, Failure> {
    Ok(format!("\"{}\"", without_zero(name)?.replace('"', "\"\"")))
}

/// The protocol ends its strings with a zero byte, so none can hold one.
pub(super) fn without_zero(text: &str) -> Result<&str, Failure> {
    if text.contains('\0') {
        Err(Failure::invalid("text cannot hold a zero byte"))
    } else {
        Ok(text)
    }
}

pub(super) async fn read(body: Body, most_megabytes: usize) -> Result<Bytes, Failure> {
    // Any other failure means that the client has gone, and reads no answer.
    let too_large = |_| Failure::too_large(&format!("the body is over {most_megabytes} MiB"));
    let bytes = axum::body::to_bytes(body, most_megabytes << 20).await.map_err(too_large)?;
    Ok(bytes.slice_ref(bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&bytes)))
}

pub(super) async fn read_sql(body: Body) -> Result<String, Failure> {
    let bytes = read(body, MOST_SQL_MEGABYTES).await?;
    let text = str::from_utf8(&bytes).map_err(|_| Failure::invalid("the body is not UTF-8"))?;
    without_zero(text).map(str::to_owned)
}
