//! Keeps web pages from driving a server on their visitor's machine.
//!
//! A page of another origin can send requests here, and the browser adds any password that it has
//! been given. A page can also point its own name at loopback, and so become the same origin.

use std::net::IpAddr;

use axum::extract::Request;
use axum::http::header::{self, HeaderName};
use axum::http::uri::Authority;
use axum::http::{HeaderValue, Method};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::failure::Failure;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'";

const HEADERS: [(HeaderName, &str); 4] = [
    (header::CONTENT_SECURITY_POLICY, POLICY),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::CACHE_CONTROL, "no-store"),
    (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
];

pub(super) async fn protect(request: Request, next: Next) -> Response {
    let mut response = match check(&request) {
        Ok(()) => next.run(request).await,
        Err(failure) => failure.into_response(),
    };
    let headers = HEADERS.map(|(name, value)| (name, HeaderValue::from_static(value)));
    response.headers_mut().extend(headers);
    response
}

fn check(request: &Request) -> Result<(), Failure> {
    let header = |name| request.headers().get(name).map(|it| it.to_str().unwrap_or_default());
    let Some(host) = header("host").filter(|host| is_loopback(host)) else {
        return Err(Failure::forbidden("the Host header must be localhost or a loopback address"));
    };
    // Only a browser can set Sec-Fetch-Site, and it stays true behind a proxy that rewrites Host.
    let is_allowed = match (header("sec-fetch-site"), header("origin")) {
        (Some("same-origin"), _) | (Some("none") | None, None) => true,
        (None, Some(origin)) => origin.strip_prefix("http://") == Some(host),
        // A link may lead to the console, which runs nothing that a URL says.
        _ => request.method() == Method::GET && request.uri().path() == "/",
    };
    is_allowed.then_some(()).ok_or_else(|| Failure::forbidden("cross-origin requests are refused"))
}

fn is_loopback(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost")
            || name.parse::<IpAddr>().is_ok_and(|ip| ip.to_canonical().is_loopback())
    })
}
