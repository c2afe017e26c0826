//! Errors as an HTTP status and a JSON body.

use axum::http::header::{CONTENT_TYPE, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use tokio_postgres::error::{DbError, ErrorPosition};

pub(super) struct Failure {
    status: StatusCode,
    pub(super) report: Value,
}

impl Failure {
    fn new(status: StatusCode, code: &str, message: &str) -> Self {
        Self { status, report: json!({ "code": code, "message": message }) }
    }

    pub(super) fn invalid(message: &str) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "22023", message)
    }

    pub(super) fn unauthorized(message: &str) -> Self {
        Self::new(StatusCode::UNAUTHORIZED, "28000", message)
    }

    pub(super) fn forbidden(message: &str) -> Self {
        Self::new(StatusCode::FORBIDDEN, "42501", message)
    }

    pub(super) fn too_large(message: &str) -> Self {
        Self::new(StatusCode::PAYLOAD_TOO_LARGE, "54000", message)
    }

    pub(super) fn left_open() -> Self {
        let message = "the script left a transaction open, so that was rolled back";
        let mut failure = Self::new(StatusCode::BAD_REQUEST, "25001", message);
        failure.report["hint"] = "Send BEGIN and COMMIT in one request.".into();
        failure
    }

    /// For a statement that the user did not write.
    pub(super) fn without_position(mut self) -> Self {
        if let Some(fields) = self.report.as_object_mut() {
            fields.remove("position");
        }
        self
    }

    /// For a statement that has `characters` before the user's text.
    pub(super) fn shifted(mut self, characters: usize) -> Self {
        if let Some(position) = self.report["position"].as_u64() {
            self.report["position"] = position.saturating_sub(characters as u64).max(1).into();
        }
        self
    }
}

impl From<tokio_postgres::Error> for Failure {
    fn from(error: tokio_postgres::Error) -> Self {
        let Some(error) = error.as_db_error() else {
            // The driver has no variant for this error, and gives it for a COPY in a simple query.
            if error.to_string().starts_with("unexpected message") {
                let message = "COPY and TAIL are not supported over HTTP; use /rows or /subscribe";
                return Self::new(StatusCode::BAD_REQUEST, "0A000", message);
            }
            return Self::new(StatusCode::SERVICE_UNAVAILABLE, "08006", &error.to_string());
        };
        let status = match error.code().code() {
            "28000" | "28P01" => StatusCode::UNAUTHORIZED,
            "42501" => StatusCode::FORBIDDEN,
            "42P01" | "3D000" | "3F000" => StatusCode::NOT_FOUND,
            "23505" | "40001" | "40P01" => StatusCode::CONFLICT,
            code if code.starts_with("53") || code.starts_with("57P") => {
                StatusCode::SERVICE_UNAVAILABLE
            }
            code if code.starts_with("58") || code.starts_with("XX") => {
                StatusCode::INTERNAL_SERVER_ERROR
            }
            _ => StatusCode::BAD_REQUEST,
        };
        Self { status, report: report(error) }
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let mut response = (self.status, answer(&json!({ "error": self.report }))).into_response();
        if self.status == StatusCode::UNAUTHORIZED {
            let challenge = HeaderValue::from_static("Basic realm=\"Tidewell\", charset=\"UTF-8\"");
            response.headers_mut().insert(WWW_AUTHENTICATE, challenge);
        }
        response
    }
}

pub(super) fn answer(body: &Value) -> Response {
    ([(CONTENT_TYPE, "application/json")], format!("{body}\n")).into_response()
}

/// An error or a notice.
pub(super) fn report(of: &DbError) -> Value {
    let mut report = json!({ "code": of.code().code(), "message": of.message() });
    for (key, text) in [("detail", of.detail()), ("hint", of.hint())] {
        if let Some(text) = text {
            report[key] = text.into();
        }
    }
    if let Some(ErrorPosition::Original(position)) = of.position() {
        report["position"] = (*position).into();
    }
    report
}
