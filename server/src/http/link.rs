//! A request's own connection to the database.

use std::future::poll_fn;
use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::HeaderValue;
use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;
use base64::prelude::{BASE64_STANDARD, Engine};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::task::JoinHandle;
use tokio_postgres::{AsyncMessage, Client, Config, NoTls};

use super::WireAddress;
use super::failure::{Failure, report};
use super::request::{Options, without_zero};

const MOST_NOTICES: usize = 100;

/// Dropping it closes the socket, which stops its statement and rolls back its transaction.
pub(super) struct Link {
    pub(super) client: Client,
    notices: Arc<Mutex<Vec<Value>>>,
    driver: JoinHandle<()>,
}

impl Link {
    pub(super) fn take_notices(&self) -> Vec<Value> {
        std::mem::take(&mut self.notices.lock())
    }
}

impl FromRequestParts<WireAddress> for Link {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, wire: &WireAddress) -> Result<Self, Failure> {
        let (user, password) = match parts.headers.get(AUTHORIZATION) {
            None => ("postgres".to_owned(), String::new()),
            Some(header) => credentials(header).ok_or_else(|| {
                Failure::unauthorized("Authorization must be Basic, with a user and a password")
            })?,
        };
        let database = Options::from_request_parts(parts, wire).await?.get::<String>("database")?;
        let mut config = Config::new();
        config.hostaddr(wire.0.ip()).port(wire.0.port()).application_name("tidewell-http");
        config.dbname(without_zero(database.as_deref().unwrap_or("tidewell"))?);
        let (client, mut connection) = config.user(user).password(password).connect(NoTls).await?;
        let notices = Arc::<Mutex<Vec<Value>>>::default();
        let heard = Arc::clone(&notices);
        let driver = tokio::spawn(async move {
            while let Some(Ok(message)) = poll_fn(|context| connection.poll_message(context)).await
            {
                let mut heard = heard.lock();
                if let AsyncMessage::Notice(notice) = message
                    && heard.len() < MOST_NOTICES
                {
                    heard.push(report(&notice));
                }
            }
        });
        Ok(Self { client, notices, driver })
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.driver.abort();
    }
}

fn credentials(header: &HeaderValue) -> Option<(String, String)> {
    let (scheme, encoded) = header.to_str().ok()?.split_once(' ')?;
    let pair = String::from_utf8(BASE64_STANDARD.decode(encoded.trim()).ok()?).ok()?;
    let (user, password) = without_zero(&pair).ok()?.split_once(':')?;
    (scheme.eq_ignore_ascii_case("basic") && !user.is_empty())
        .then(|| (user.to_owned(), password.to_owned()))
}
