//! The extended protocol, its formats, and the fields of errors.

use std::error::Error;

use bytes::BytesMut;
use tokio_postgres::error::{ErrorPosition, SqlState};
use tokio_postgres::types::{Format, FromSql, IsNull, ToSql, Type, to_sql_checked};

use crate::support::{TestServer, server_error};

const TABLE: &str =
    "CREATE TABLE t (b bool, s int2, i int4 PRIMARY KEY, l int8, f float8, t text, n numeric)";
const INSERT: &str = "INSERT INTO t VALUES ($1, $2, $3, $4, $5, $6, $7)";

/// -12345.670: three base-10000 digits, weight 1, negative, scale 3, and then 1, 2345 and 6700.
const NUMERIC: &[u8] = &[0, 3, 0, 1, 0x40, 0, 0, 3, 0, 1, 0x09, 0x29, 0x1a, 0x2c];

#[tokio::test]
async fn binary_values_survive_a_round_trip() {
    let (_server, connection) = TestServer::with(TABLE).await;
    let insert = connection.prepare(INSERT).await.unwrap();
    let types =
        [Type::BOOL, Type::INT2, Type::INT4, Type::INT8, Type::FLOAT8, Type::TEXT, Type::NUMERIC];
    assert_eq!(insert.params(), types);
    let numeric = Raw::Binary(NUMERIC);
    let values: [&(dyn ToSql + Sync); 7] =
        [&true, &i16::MIN, &7, &i64::MAX, &0.1, &"naïve", &numeric];
    assert_eq!(connection.execute(&insert, &values).await.unwrap(), 1);
    let text = connection.rows("SELECT * FROM t").await;
    assert_eq!(text, ["t -32768 7 9223372036854775807 0.1 naïve -12345.670"]);

    let row = connection.query_one("SELECT *, NULL::int FROM t WHERE i = $1", &[&7]).await.unwrap();
    assert_eq!((row.get("b"), row.get("s"), row.get("l")), (true, i16::MIN, i64::MAX));
    assert_eq!((row.get("f"), row.get("t"), row.get("n")), (0.1, "naïve", numeric));
    assert_eq!(row.get::<_, Option<i32>>(7), None);
}

#[tokio::test]
async fn parameters_may_be_text_or_null() {
    let (_server, connection) = TestServer::with(TABLE).await;
    let [b, s, i, l, f, n] = ["yes", " 2", "3", "-4", "1e3", "2.50"].map(Raw::Text);
    connection.execute(INSERT, &[&b, &s, &i, &l, &f, &None::<&str>, &n]).await.unwrap();
    assert_eq!(connection.rows("SELECT * FROM t").await, ["t 2 3 -4 1000 NULL 2.50"]);
}

#[tokio::test]
async fn a_malformed_parameter_fails_only_its_statement() {
    let (_server, connection) = TestServer::with(TABLE).await;
    let select = connection.prepare("SELECT $1::int + 1").await.unwrap();
    for (value, state) in [(Raw::Text("one"), "22P02"), (Raw::Binary(&[0; 5]), "22P03")] {
        let error = server_error(connection.query(&select, &[&value]).await.unwrap_err());
        assert_eq!(error.code().code(), state);
        assert_eq!(connection.query_one(&select, &[&1]).await.unwrap().get::<_, i32>(0), 2);
    }
}

#[tokio::test]
async fn portals_return_rows_in_the_amounts_asked() {
    let (_server, mut connection) = TestServer::with(TABLE).await;
    let transaction = connection.transaction().await.unwrap();
    let query = "SELECT n / 3 FROM generate_series(1, $1::int) n ORDER BY 1";
    let first = transaction.bind(query, &[&7]).await.unwrap();
    let second = transaction.bind(query, &[&3]).await.unwrap();
    for (portal, limit, expected) in [
        (&first, 3, &[0, 0, 1][..]),
        (&second, 1, &[0]),
        (&first, 1, &[1]),
        (&second, 0, &[0, 1]),
        (&first, 9, &[1, 2, 2]),
        (&first, 9, &[]),
    ] {
        let rows = transaction.query_portal(portal, limit).await.unwrap();
        assert_eq!(rows.iter().map(|row| row.get(0)).collect::<Vec<i32>>(), expected);
    }
}

#[tokio::test]
async fn a_prepared_statement_follows_the_catalog() {
    let (_server, connection) = TestServer::with(TABLE).await;
    let count = connection.prepare("SELECT count(*) FROM t").await.unwrap();
    connection.run("DROP TABLE t").await;
    let error = connection.query(&count, &[]).await.unwrap_err();
    assert_eq!(error.code(), Some(&SqlState::UNDEFINED_TABLE));
    connection.run("CREATE TABLE t (x int); INSERT INTO t VALUES (1), (1)").await;
    assert_eq!(connection.query_one(&count, &[]).await.unwrap().get::<_, i64>(0), 2);
}

#[tokio::test]
async fn errors_have_a_state_and_a_position() {
    let (_server, connection) = TestServer::with(TABLE).await;
    // The caret marks the position, which counts characters and not bytes.
    for (marked, state) in [
        ("^SELEC 1", "42601"),
        ("SELECT i FROM t WHERE^", "42601"),
        ("SELECT 'ééé', ^nope FROM t", "42703"),
        ("SELECT i\nFROM ^nowhere", "42P01"),
        ("SELECT ^nothing(1)", "42883"),
        ("SELECT i ^+ t FROM t", "42883"),
        ("SELECT ^l, count(*) FROM t", "42803"),
        ("SELECT ^i FROM t x, t y", "42702"),
        ("INSERT INTO t (i) VALUES (^'one')", "22P02"),
    ] {
        let sql = marked.replace('^', "");
        let position = marked.chars().position(|c| c == '^').unwrap() as u32 + 1;
        let extended = server_error(connection.execute(&sql, &[]).await.unwrap_err());
        for error in [connection.error(&sql).await, extended] {
            assert_eq!(error.code().code(), state, "{sql}");
            assert_eq!(error.position(), Some(&ErrorPosition::Original(position)), "{sql}");
        }
    }
}

/// A value of any type, as it is on the wire.
#[derive(Debug, PartialEq)]
enum Raw<'a> {
    Text(&'a str),
    Binary(&'a [u8]),
}

type Converted<T> = Result<T, Box<dyn Error + Sync + Send>>;

impl ToSql for Raw<'_> {
    fn to_sql(&self, _: &Type, out: &mut BytesMut) -> Converted<IsNull> {
        out.extend_from_slice(match self {
            Self::Text(text) => text.as_bytes(),
            Self::Binary(bytes) => bytes,
        });
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    fn encode_format(&self, _: &Type) -> Format {
        match self {
            Self::Text(_) => Format::Text,
            Self::Binary(_) => Format::Binary,
        }
    }

    to_sql_checked!();
}

impl<'a> FromSql<'a> for Raw<'a> {
    fn from_sql(_: &Type, bytes: &'a [u8]) -> Converted<Self> {
        Ok(Self::Binary(bytes))
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}
