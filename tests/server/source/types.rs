//! Values and names, whatever upstream's settings are, and the type `pg_lsn`.

use tokio_postgres::types::PgLsn;

use super::{Upstream, connect, notices};
use crate::support::{TestServer, outcome};

const COLUMNS: &str = "t text, b bool, i2 int2, i8 int8, f4 real, f8 float8, n numeric(9, 3), c char(3),
    vc varchar(5), bytes bytea, u uuid, d date, tm time, ts timestamp, tz timestamptz, span interval,
    j json, jb jsonb, a int[], ta text[], lsn pg_lsn, words tsvector, price cents";

/// The first starts with what could pass for a byte-order mark.
const ROWS: &str = r#"(E'\uFEFFa\tb\\N\n\\.é', true, -32768, 9223372036854775807, 0.1, 0.1::float8 + 0.2,
    -1.5, 'a', '', '\x00ff5c', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', '2024-02-03', '24:00',
    '0044-03-15 01:02:03.456789 BC', '1880-01-01 00:00+00', '-1 year 2 days -3.5 seconds', '{"a":  1}',
    '{"b": [1.0, null]}', '[0:1]={1,NULL}', '{"a,b",""}', 'FFFFFFFF/1', 'fat:2 cat', 12.5),
    ('\N', NULL, 0, 0, 'NaN', '-Infinity', 'NaN', NULL, NULL, '', NULL, 'infinity', NULL, '-infinity',
    NULL, '0', 'null', NULL, '{}', NULL, '0/0', '', NULL)"#;

#[tokio::test]
async fn values_arrive_the_same_whatever_upstream_is_set_to() {
    let upstream = Upstream::start(&format!(
        "CREATE DOMAIN amount AS numeric(6, 2); CREATE DOMAIN cents AS amount;
         CREATE TABLE t ({COLUMNS}); ALTER TABLE t REPLICA IDENTITY FULL; INSERT INTO t VALUES {ROWS}"
    ))
    .await;
    for setting in [
        "DateStyle = 'SQL, DMY'",
        "IntervalStyle = sql_standard",
        "extra_float_digits = -10",
        "bytea_output = escape",
        "TimeZone = 'Asia/Kolkata'",
        "client_encoding = LATIN1",
        "standard_conforming_strings = off",
        "statement_timeout = 1",
        "default_transaction_read_only = on",
    ] {
        upstream.there.run(&format!("ALTER ROLE postgres SET {setting}")).await;
    }
    let server = TestServer::start(2);
    let here = connect(&server).await;
    assert_eq!(notices(&server, &upstream.create_source()).await, "");
    assert_eq!(upstream.agree(&here, "TABLE t").await.len(), 2);
    upstream.there.run(&format!("INSERT INTO t VALUES {ROWS}")).await;
    assert_eq!(upstream.agree(&here, "TABLE t").await.len(), 4);
    let types = "SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute
        WHERE attrelid = 't'::regclass AND attnum > 0";
    upstream.agree(&here, &format!("{types} AND attname <> 'price'")).await;
    assert_eq!(here.rows(&format!("{types} AND attname = 'price'")).await, ["price numeric(6,2)"]);
    // Each old row must equal one that the snapshot or the stream has brought.
    upstream.there.run("DELETE FROM t").await;
    assert_eq!(upstream.agree(&here, "SELECT count(*) FROM t").await, ["0"]);
}

#[tokio::test]
async fn lacking_types_arrive_as_text_and_generated_columns_not_at_all() {
    let upstream = Upstream::start(
        "CREATE TYPE mood AS ENUM ('sad', 'ok'); CREATE TYPE pair AS (a int, b text);
         CREATE TABLE t (ip inet PRIMARY KEY, m mood, ms mood[], p pair, r int4range, rel regclass,
           n int, twice int GENERATED ALWAYS AS (2 * n) STORED);
         INSERT INTO t VALUES ('10.0.0.1', 'ok', '{sad}', (1, 'a b'), '[1,5)', 'pg_class', 1)",
    )
    .await;
    let server = TestServer::start(2);
    let said = notices(&server, &upstream.create_source()).await;
    assert!(
        said.contains("column \"ip\" of public.t has type inet, and arrives as text"),
        "{said}"
    );
    assert!(said.contains("column \"twice\" of public.t is generated, and is left out"), "{said}");
    assert_eq!(said.matches("arrives as text").count(), 6, "{said}");
    let here = connect(&server).await;
    upstream.there.run("UPDATE t SET m = 'sad', n = 2").await;
    upstream.sync(&here).await;
    let row = "10.0.0.1 sad {sad} (1,\"a b\") [1,5) pg_class 2 text";
    assert_eq!(here.rows("SELECT *, pg_typeof(m) FROM t").await, [row]);
}

#[tokio::test]
async fn odd_names_stay_names() {
    let (table, publication) = (r#""Odd ""'\;--"."select. $1""#, r#"P, '"\ $1"#);
    let upstream = Upstream::start(&format!(
        r#"CREATE SCHEMA "Odd ""'\;--"; CREATE TABLE {table} ("a"", b" int PRIMARY KEY, "É\" text);
           INSERT INTO {table} VALUES (1, '\'), (2, 'no');
           CREATE PUBLICATION "P, '""\ $1" FOR TABLE {table};
           CREATE TABLE "select. $1_pkey" (id int); ALTER PUBLICATION "P, '""\ $1" ADD TABLE "select. $1_pkey""#
    ))
    .await;
    let (_server, here) = TestServer::with("").await;
    let (url, publication) = (upstream.postgres.url(), publication.replace('\'', "''"));
    here.run(&format!(r#"CREATE SOURCE "S/'é" FROM POSTGRES '{url}' PUBLICATION '{publication}'"#))
        .await;
    upstream.there.run(&format!("DELETE FROM {table} WHERE \"É\\\" = 'no'")).await;
    let position = upstream.there.rows("SELECT pg_current_wal_insert_lsn()").await.concat();
    here.run(&format!("SELECT tidewell.wait_for_lsn('S/''é', '{position}')")).await;
    assert_eq!(here.rows(r#"SELECT "a"", b", "É\" FROM "S/'é"."select. $1""#).await, [r"1 \"]);
    here.run(r#"ALTER SOURCE "S/'é" REFRESH TABLE "select. $1""#).await;
    here.run(r#"DROP SOURCE "S/'é""#).await;
    assert!(upstream.slots().await.is_empty());
}

#[tokio::test]
async fn pg_lsn_is_as_in_postgres() {
    let (upstream, (_server, here)) = (Upstream::start("").await, TestServer::with("").await);
    let all = "(VALUES ('0/0'::pg_lsn), ('0/16b3748'), ('7FFFFFFF/FFFFFFFF'), ('80000000/0'), \
               ('ffffffff/ffffffff')) t (l)";
    let queries = [
        format!(
            "SELECT l, l::text, l - '0/10', l < '80000000/0', pg_typeof(l - l) FROM {all} ORDER BY l"
        ),
        format!(
            "SELECT min(l), max(l), array_agg(l ORDER BY l DESC), count(DISTINCT l) FROM {all}"
        ),
        "SELECT '0/10'::pg_lsn + 16, 1.5 + '0/10'::pg_lsn, '0/10'::pg_lsn - 1.5".to_owned(),
        "SELECT pg_wal_lsn_diff('1/0', '2/0'), 'pg_lsn'::regtype::oid, to_json('1/A'::pg_lsn)"
            .to_owned(),
        "SELECT '0/1'::pg_lsn - 2".to_owned(),
        "SELECT 'FFFFFFFF/FFFFFFFF'::pg_lsn + 1".to_owned(),
        "SELECT '0/1'::pg_lsn + 'NaN'::numeric".to_owned(),
    ];
    let bad = ["", "1", "1/", " 1/1", "+1/1", "1/1/1", "123456789/0", "g/0"];
    for sql in queries.into_iter().chain(bad.map(|text| format!("SELECT '{text}'::pg_lsn"))) {
        assert_eq!(outcome(&here, &sql).await, outcome(&upstream.there, &sql).await, "{sql}");
    }
    let sent = PgLsn::from(0x8000_0001_0000_00FF);
    let row = here.query_one("SELECT $1::pg_lsn + 1, $1::pg_lsn::text", &[&sent]).await.unwrap();
    assert_eq!(
        (u64::from(row.get::<_, PgLsn>(0)), row.get(1)),
        (0x8000_0001_0000_0100, "80000001/FF")
    );
}
