//! Timeouts and hang-ups end work that would never end.

use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_postgres::error::SqlState;

use crate::support::{TestServer, patiently};

const TABLE: &str = "CREATE TABLE t (n bigint PRIMARY KEY); INSERT INTO t VALUES (0)";

const LOOP: &str =
    "WITH MUTUALLY RECURSIVE (RETURN AT RECURSION LIMIT 2000000000) c (n bigint) AS (
    SELECT max(n) + 1 FROM (TABLE t UNION ALL TABLE c) both_sides) TABLE c";

const SILENT: &str = "SELECT 1 FROM generate_series(1, 1000000000000000) n WHERE n % 2 = 3";

/// A client that can leave in the middle of a statement, and see why the server closed.
struct Raw(TcpStream);

impl Raw {
    async fn sending(server: &TestServer, queries: &[&str]) -> Self {
        let framed = |body: &[u8]| [&(body.len() as u32 + 4).to_be_bytes(), body].concat();
        let mut bytes = framed(b"\0\x03\0\0user\0tidewell\0\0");
        for query in queries {
            bytes.push(b'Q');
            bytes.extend(framed(format!("{query}\0").as_bytes()));
        }
        let mut socket = TcpStream::connect(server.address()).await.unwrap();
        socket.write_all(&bytes).await.unwrap();
        Self(socket)
    }

    async fn read_until(&mut self, wanted: &str) {
        let mut seen = Vec::new();
        while !String::from_utf8_lossy(&seen).contains(wanted) {
            let read = patiently(wanted, self.0.read_buf(&mut seen)).await.unwrap();
            assert_ne!(read, 0, "closed after {}", String::from_utf8_lossy(&seen));
        }
    }
}

#[tokio::test]
async fn timeouts_are_written_as_in_postgresql() {
    let (_server, connection) = TestServer::with("").await;
    for (value, shown) in [
        ("0", "0"),
        ("1500", "1500ms"),
        ("60000", "1min"),
        ("'1.5 h'", "90min"),
        ("'24h'", "1d"),
        ("'2500us'", "2ms"),
        ("'100us'", "0"),
    ] {
        let sql = format!("SET lock_timeout = {value}; SHOW lock_timeout");
        assert_eq!(connection.rows(&sql).await, [shown], "{value}");
    }
    for value in ["-1", "'1 second'", "'1S'", "'30d'", "'soon'"] {
        let error = connection.error(&format!("SET statement_timeout = {value}")).await;
        assert_eq!(error.code(), &SqlState::INVALID_PARAMETER_VALUE, "{value}");
    }
}

#[tokio::test]
async fn a_statement_timeout_ends_any_work() {
    let (server, connection) = TestServer::with(TABLE).await;
    let subqueries = vec!["NOT EXISTS (SELECT FROM t u WHERE u.n > t.n)"; 900].join(" AND ");
    let planned = vec![format!("SELECT n FROM t WHERE {subqueries}"); 5].join(" UNION ");
    let mut statements = vec![
        format!("EXPLAIN {planned}"),
        format!("INSERT INTO t {SILENT}"),
        format!("COPY ({SILENT}) TO STDOUT"),
        "SELECT count(*) FROM generate_series(1, 100000) n
            WHERE repeat('a', 100000) || n LIKE '%' || repeat('a', 1000) || 'b'"
            .to_owned(),
        "SELECT count(*) FROM generate_series(1, 100000) n WHERE factorial(30000 + n % 2) = 0"
            .into(),
    ];
    for query in [LOOP, SILENT] {
        statements.push(query.to_owned());
        statements.push(format!("CREATE MATERIALIZED VIEW v AS {query}"));
        statements.push(format!("SUBSCRIBE ({query})"));
    }
    for sql in statements {
        let queries = ["SET statement_timeout = 30", &sql];
        Raw::sending(&server, &queries).await.read_until("due to statement timeout").await;
    }
    connection.run("SET statement_timeout = 30").await;
    let error = connection.query(SILENT, &[]).await.unwrap_err();
    assert_eq!(error.code(), Some(&SqlState::QUERY_CANCELED));

    let queries = ["SET statement_timeout = 30", "COPY t FROM STDIN"];
    Raw::sending(&server, &queries).await.read_until("57014").await;
}

#[tokio::test]
async fn a_hang_up_ends_the_statement_and_its_transaction() {
    let (server, connection) = TestServer::with(TABLE).await;
    for sql in [SILENT.to_owned(), format!("CREATE MATERIALIZED VIEW v AS {LOOP}")] {
        let mut client = Raw::sending(&server, &["BEGIN; UPDATE t SET n = 1", &sql]).await;
        client.read_until("UPDATE 1").await;
        drop(client);
        assert_eq!(connection.rows("UPDATE t SET n = n RETURNING n").await, ["0"]);
    }
}

#[tokio::test]
async fn an_idle_connection_is_ended_unless_it_subscribes() {
    let (server, connection) = TestServer::with(TABLE).await;
    let set = "SET idle_in_transaction_session_timeout = 20";
    connection.run(&format!("{set}; BEGIN; DECLARE c CURSOR FOR SUBSCRIBE t")).await;
    let mut client = Raw::sending(&server, &[set, "BEGIN; DELETE FROM t"]).await;
    client.read_until("FATAL\0C25P03").await;
    let mut client = Raw::sending(&server, &["SET idle_session_timeout = 20"]).await;
    client.read_until("FATAL\0C57P05").await;
    tokio::time::sleep(Duration::from_millis(100)).await;
    assert_eq!(connection.rows("FETCH 1 c").await.len(), 1);
    assert_eq!(connection.rows("COMMIT; TABLE t").await, ["0"]);
}
