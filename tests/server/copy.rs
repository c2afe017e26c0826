//! `COPY` in and out, and what a bad line does.

use std::pin::pin;

use bytes::Bytes;
use futures_util::{SinkExt, TryStreamExt};

use crate::support::{Connection, TestServer, server_error};

const TABLE: &str = "
    CREATE TABLE t (id int PRIMARY KEY, name text NOT NULL, score float8);
    CREATE MATERIALIZED VIEW size AS SELECT count(*) FROM t";

#[tokio::test]
async fn text_survives_a_round_trip() {
    const TEXT: &str = "1\ttab\\there\t\\N\n2\tback\\\\slash\\n\tNaN\n3\tnaïve\t-0\n";
    let (_server, connection) = TestServer::with(TABLE).await;
    assert_eq!(copy_in(&connection, "COPY t FROM STDIN", TEXT).await.unwrap(), 3);
    let rows = connection.rows("SELECT * FROM t ORDER BY id").await;
    assert_eq!(rows, ["1 tab\there NULL", "2 back\\slash\n NaN", "3 naïve -0"]);

    let output = connection.copy_out("COPY (SELECT * FROM t ORDER BY id) TO STDOUT").await.unwrap();
    assert_eq!(output.try_collect::<Vec<_>>().await.unwrap().concat(), TEXT.as_bytes());
}

#[tokio::test]
async fn a_filtered_load_fills_in_and_checks_the_rows_that_it_keeps() {
    const COPY: &str = "COPY t (n) FROM STDIN WHERE n <> 0";
    let table = "CREATE TABLE t (
        id serial, n int CHECK (n > 0), twice int GENERATED ALWAYS AS (n * 2) STORED)";
    let (_server, connection) = TestServer::with(table).await;
    assert_eq!(copy_in(&connection, COPY, "5\n0\n6\n").await.unwrap(), 2);
    assert_eq!(connection.rows("SELECT * FROM t ORDER BY id").await, ["1 5 10", "3 6 12"]);

    let error = server_error(copy_in(&connection, COPY, "0\n0\n-1\n").await.unwrap_err());
    assert_eq!((error.code().code(), error.where_()), ("23514", Some("COPY t, line 3")));
}

#[tokio::test]
async fn a_bad_line_is_named_and_changes_nothing() {
    let (_server, connection) = TestServer::with(TABLE).await;
    for (line, state, place) in [
        ("three,c,3", "22P02", "COPY t, line 3, column id: \"three\""),
        ("3000000000,c,3", "22003", "COPY t, line 3, column id"),
        ("3,c,high", "22P02", "COPY t, line 3, column score"),
        ("3,c", "22P04", "COPY t, line 3"),
        ("3,c,3,extra", "22P04", "COPY t, line 3"),
        ("3,\"unclosed,3", "22P04", "COPY t, line "),
        ("3,,3", "23502", "COPY t, line 3"),
        ("1,again,3", "23505", "COPY t, line 3"),
    ] {
        let csv = format!("1,a,1\n2,b,2\n{line}\n4,d,4\n");
        let error = copy_in(&connection, "COPY t FROM STDIN CSV", &csv).await.expect_err(line);
        let error = server_error(error);
        assert_eq!(error.code().code(), state, "{error:?}");
        assert!(error.where_().is_some_and(|context| context.starts_with(place)), "{error:?}");
        assert_eq!(connection.rows("SELECT * FROM size").await, ["0"]);
    }
}

#[tokio::test]
async fn an_abandoned_copy_changes_nothing() {
    let (_server, connection) = TestServer::with(TABLE).await;
    let mut sink = Box::pin(connection.copy_in("COPY t FROM STDIN CSV").await.unwrap());
    sink.send(Bytes::from("1,a,1\n")).await.unwrap();
    drop(sink);
    assert_eq!(connection.rows("SELECT * FROM size").await, ["0"]);
}

/// Sends the data in pieces that split lines, fields and characters.
async fn copy_in(to: &Connection, sql: &str, data: &str) -> Result<u64, tokio_postgres::Error> {
    let mut sink = pin!(to.copy_in(sql).await?);
    for piece in data.as_bytes().chunks(3) {
        sink.send(Bytes::copy_from_slice(piece)).await?;
    }
    sink.finish().await
}
