//! A connection to a server that may end at any moment.

use std::net::SocketAddr;
use std::pin::pin;

use bytes::Bytes;
use futures_util::{SinkExt, Stream, TryStreamExt};
use tokio_postgres::NoTls;
use tokio_postgres::error::{DbError, Severity};

use crate::support::{patiently, row_of, values};

pub(crate) struct Client(tokio_postgres::Client);

#[derive(Debug)]
pub(crate) enum Failure {
    /// The statement had no effect.
    Refused(Box<DbError>),
    /// The server has gone, and nothing tells whether the statement took effect.
    Lost,
}

pub(crate) type Answer<T> = Result<T, Failure>;

impl Client {
    pub(crate) async fn connect(address: SocketAddr) -> Answer<Self> {
        let url = format!("postgresql://postgres@{address}/tidewell");
        let (client, driver) = patiently(&url, tokio_postgres::connect(&url, NoTls)).await?;
        tokio::spawn(driver);
        Ok(Self(client))
    }

    /// Each row as its values in text, separated by spaces.
    pub(crate) async fn rows(&self, sql: &str) -> Answer<Vec<String>> {
        let messages = patiently(sql, self.0.simple_query(sql)).await?;
        Ok(messages.iter().filter_map(row_of).map(|row| values(row).join(" ")).collect())
    }

    /// Each row as its values in text, as it arrives.
    pub(crate) async fn stream(
        &self,
        sql: &str,
    ) -> Answer<impl Stream<Item = Answer<Vec<String>>>> {
        let messages = self.0.simple_query_raw(sql).await?.map_err(Failure::from);
        Ok(messages.try_filter_map(async |message| Ok(row_of(&message).map(values))))
    }

    pub(crate) async fn copy(&self, table: &str, text: String) -> Answer<()> {
        let sql = format!("COPY {table} FROM STDIN");
        patiently(&sql, async {
            let mut sink = pin!(self.0.copy_in(&sql).await?);
            sink.send(Bytes::from(text)).await?;
            sink.finish().await?;
            Ok(())
        })
        .await
    }
}

impl From<tokio_postgres::Error> for Failure {
    fn from(error: tokio_postgres::Error) -> Self {
        let is_farewell = |error: &DbError| {
            error.parsed_severity() == Some(Severity::Fatal) || error.code().code() == "57P01"
        };
        match error.as_db_error() {
            Some(error) if !is_farewell(error) => Self::Refused(error.clone().into()),
            _ => Self::Lost,
        }
    }
}

/// `None` if the server has gone. It must not have refused.
#[track_caller]
pub(crate) fn unless_lost<T>(answer: Answer<T>) -> Option<T> {
    match answer {
        Ok(value) => Some(value),
        Err(Failure::Lost) => None,
        Err(Failure::Refused(error)) => panic!("{}: {error}", error.code().code()),
    }
}
