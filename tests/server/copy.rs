//! `COPY` in and out, and what a bad line does.

use std::pin::pin;

use bytes::Bytes;
use futures_util::{SinkExt, StreamExt, TryStreamExt, stream};
use tokio_postgres::binary_copy::{BinaryCopyInWriter, BinaryCopyOutStream};
use tokio_postgres::types::Type;
use tokio_postgres::{AsyncMessage, Client, NoTls};

use crate::support::{TestServer, server_error};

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

#[tokio::test]
async fn a_driver_copies_in_binary_both_ways() {
    const TYPES: [Type; 3] = [Type::INT4, Type::TEXT, Type::FLOAT8];
    const OUT: &str = "COPY (SELECT * FROM t ORDER BY id) TO STDOUT (FORMAT binary)";
    let (_server, connection) = TestServer::with(TABLE).await;
    let read = async || -> Vec<(i32, String, Option<f64>)> {
        let rows = BinaryCopyOutStream::new(connection.copy_out(OUT).await.unwrap(), &TYPES);
        rows.map_ok(|row| (row.get(0), row.get(1), row.get(2))).try_collect().await.unwrap()
    };
    assert_eq!(read().await, []);

    let row = |id: i32| (id, format!("é\t{id}"), (id % 3 > 0).then_some(f64::from(id) / 4.0));
    let rows: Vec<_> = (0..2000).map(row).collect();
    let sink = connection.copy_in("COPY t FROM STDIN BINARY").await.unwrap();
    let mut writer = pin!(BinaryCopyInWriter::new(sink, &TYPES));
    for (id, name, score) in &rows {
        writer.as_mut().write(&[id, name, score]).await.unwrap();
    }
    assert_eq!(writer.finish().await.unwrap(), 2000);
    assert_eq!(read().await, rows);
}

#[tokio::test]
async fn an_encoding_applies_both_ways() {
    const DATA: &[u8] = b"1,caf\xE9 \x80,\r\n";
    let (_server, connection) = TestServer::with(TABLE).await;
    copy_in(&connection, "COPY t FROM STDIN CSV ENCODING 'windows-1252'", DATA).await.unwrap();
    assert_eq!(connection.rows("SELECT name FROM t").await, ["café €"]);

    let write = async |encoding: &str| {
        let sql = format!("COPY t (name) TO STDOUT (ENCODING '{encoding}')");
        connection.copy_out(&sql).await?.try_collect::<Vec<_>>().await
    };
    assert_eq!(write("LATIN9").await.unwrap().concat(), b"caf\xE9 \xA4\n");
    assert_eq!(server_error(write("LATIN1").await.unwrap_err()).code().code(), "22P05");
    assert_eq!(connection.rows("SELECT * FROM size").await, ["1"]);
}

#[tokio::test]
async fn on_error_ignore_skips_bad_values_but_not_broken_constraints() {
    const COPY: &str = "COPY t (code, n) FROM STDIN
        (FORMAT csv, ON_ERROR ignore, LOG_VERBOSITY verbose) WHERE n <> 0";
    let table = "CREATE TABLE t (id serial, code varchar(2), n int CHECK (n >= 0))";
    let (server, connection) = TestServer::with(table).await;
    let (client, mut messages) = tokio_postgres::connect(&server.url(), NoTls).await.unwrap();
    let notices =
        stream::poll_fn(move |cx| messages.poll_message(cx)).filter_map(async |it| match it {
            Ok(AsyncMessage::Notice(notice)) => Some(notice.message().to_owned()),
            _ => None,
        });
    let notices = tokio::spawn(notices.collect::<Vec<_>>());
    assert_eq!(copy_in(&client, COPY, "a,1\nlong,x\nb,y\nc,0\nd,4\n").await.unwrap(), 2);
    drop(client);
    assert_eq!(connection.rows("SELECT * FROM t ORDER BY id").await, ["1 a 1", "3 d 4"]);
    assert_eq!(
        notices.await.unwrap(),
        [
            "skipping row due to data type incompatibility at line 2 for column \"code\": \"long\"",
            "skipping row due to data type incompatibility at line 3 for column \"n\": \"y\"",
            "2 rows were skipped due to data type incompatibility",
        ]
    );

    let error = server_error(copy_in(&connection, COPY, "a,x\nb,0\nc,-1\n").await.unwrap_err());
    assert_eq!((error.code().code(), error.where_()), ("23514", Some("COPY t, line 3")));
}

#[tokio::test]
async fn a_row_that_the_table_refuses_is_explained() {
    const COPY: &str = "COPY t FROM STDIN CSV";
    let (_server, connection) =
        TestServer::with("CREATE TABLE t (id int NOT NULL, code char(2))").await;
    let error = server_error(copy_in(&connection, COPY, "1,a\n2,long\n").await.unwrap_err());
    assert_eq!(error.where_(), Some("COPY t, line 2, column code: \"long\""));
    let error = server_error(copy_in(&connection, COPY, "1,a\n,\n").await.unwrap_err());
    assert!(error.hint().is_some_and(|hint| hint.contains("empty fields")), "{error:?}");
}

#[tokio::test]
async fn the_files_of_the_server_are_out_of_reach() {
    let (_server, connection) = TestServer::with(TABLE).await;
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("rows").display().to_string();
    for end in ["TO '{}'", "FROM '{}'", "TO PROGRAM 'touch {}'", "FROM PROGRAM 'touch {}'"] {
        let error = connection.error(&format!("COPY t {}", end.replace("{}", &path))).await;
        assert_eq!(error.code().code(), "0A000");
        assert!(error.hint().is_some_and(|hint| hint.contains("\\copy")), "{error:?}");
    }
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

/// Sends the data in pieces that split lines, fields and characters.
async fn copy_in(
    to: &Client,
    sql: &str,
    data: impl AsRef<[u8]>,
) -> Result<u64, tokio_postgres::Error> {
    let mut sink = pin!(to.copy_in(sql).await?);
    for piece in data.as_ref().chunks(3) {
        sink.send(Bytes::copy_from_slice(piece)).await?;
    }
    sink.finish().await
}
