//! Views and subscriptions that outgrow memory.

use futures_util::TryStreamExt;
use tokio_postgres::error::SqlState;

use crate::{Connection, HOGS, LIMIT_MB, Server};

/// `pairs` is as large as `scale` makes it.
const VIEWS: &str = "
    CREATE TABLE scale (k int);
    INSERT INTO scale VALUES (1);
    CREATE MATERIALIZED VIEW pairs AS SELECT k, n, repeat('x', 1000) || k AS s FROM scale, t;
    CREATE INDEX ON pairs (n);
    CREATE MATERIALIZED VIEW reader AS SELECT count(*) FROM pairs;
    CREATE MATERIALIZED VIEW total AS SELECT sum(k) FROM scale";

async fn statuses(connection: &Connection) -> Vec<String> {
    connection.run("SELECT name || ' ' || status FROM tidewell.views ORDER BY 1").await
}

#[tokio::test]
async fn a_view_that_is_too_large_is_not_created() {
    let (server, connection) = Server::with_numbers(&["--memory"]).await;
    for query in HOGS {
        connection.runs_out(&format!("CREATE MATERIALIZED VIEW v AS {query}")).await;
        server.assert_stayed_near_the_limit(query);
        assert_eq!(statuses(&connection).await, [""; 0]);
    }
    connection.runs_out(&format!("SUBSCRIBE ({})", HOGS[0])).await;
    connection.run("CREATE MATERIALIZED VIEW v AS SELECT count(*) FROM t a, t b, t c, t d").await;
    assert_eq!(connection.run("TABLE v").await, ["1000000000000"]);
}

#[tokio::test]
async fn a_view_that_grows_fails_alone_until_it_is_refreshed() {
    let (server, connection) = Server::with_numbers(&["--memory"]).await;
    connection.run(VIEWS).await;
    connection.run("INSERT INTO scale SELECT n + 1 FROM t").await;
    for view in ["pairs", "pairs WHERE n = 1", "reader"] {
        let error = connection.runs_out(&format!("SELECT * FROM {view}")).await;
        assert!(error.message().contains("\"pairs\""), "{error}");
        assert!(error.hint().unwrap().contains("REFRESH"), "{error}");
    }
    assert_eq!(connection.run("TABLE total").await, ["501501"]);
    connection.runs_out("REFRESH MATERIALIZED VIEW pairs").await;

    connection.run("DELETE FROM scale WHERE k > 2").await;
    assert_eq!(connection.run("TABLE total").await, ["3"]);
    assert_eq!(statuses(&connection).await, ["pairs failed", "reader failed", "total ready"]);
    connection.run("REFRESH MATERIALIZED VIEW pairs").await;
    assert_eq!(connection.run("TABLE reader").await, ["2000"]);
    assert_eq!(connection.run("SELECT k FROM pairs WHERE n = 7 ORDER BY k").await, ["1", "2"]);
    assert_eq!(statuses(&connection).await, ["pairs ready", "reader ready", "total ready"]);
    server.assert_stayed_near_the_limit("a view");
}

#[tokio::test]
async fn a_view_that_creeps_up_fails_before_writes_do() {
    let (server, connection) = Server::with_numbers(&["--memory"]).await;
    connection.run(&VIEWS.replace("'x', 1000", "'x', 200")).await;
    for k in 2.. {
        connection.run(&format!("INSERT INTO scale VALUES ({k})")).await;
        if connection.attempt("TABLE reader").await.is_err() {
            break;
        }
    }
    connection.runs_out("TABLE reader").await;
    connection.run("DROP MATERIALIZED VIEW pairs CASCADE; INSERT INTO scale VALUES (0)").await;
    assert_eq!(statuses(&connection).await, ["total ready"]);
    server.assert_stayed_near_the_limit("a view");
}

#[tokio::test]
async fn after_a_restart_only_the_view_that_is_too_large_fails() {
    let folder = tempfile::tempdir().unwrap();
    let data = ["--data", folder.path().to_str().unwrap()];
    let (server, connection) = Server::with_numbers(&data).await;
    connection.run(VIEWS).await;
    let fair = "SELECT a.n AS a, b.n AS b FROM t a, t b WHERE a.n <= 100";
    connection.run(&format!("CREATE MATERIALIZED VIEW fair AS {fair}")).await;
    connection.run("INSERT INTO scale SELECT n + 1 FROM t").await;
    drop(server);

    let server = Server::start(&data, LIMIT_MB);
    let connection = server.connect().await;
    connection.runs_out("TABLE reader").await;
    assert_eq!(connection.run("SELECT count(*) FROM fair").await, ["100000"]);
    assert_eq!(connection.run("TABLE total").await, ["501501"]);
    server.assert_stayed_near_the_limit("the restart");
}

#[tokio::test]
async fn a_restart_does_not_replay_the_past_in_which_a_view_failed() {
    let folder = tempfile::tempdir().unwrap();
    let data = ["--data", folder.path().to_str().unwrap()];
    let (server, connection) = Server::with_numbers(&data).await;
    connection.run(VIEWS).await;
    connection.run("ALTER MATERIALIZED VIEW reader SET (retain_history = '1 hour')").await;
    connection.run("INSERT INTO scale SELECT n + 1 FROM t").await;
    connection.runs_out("TABLE reader").await;
    connection.run("DELETE FROM scale WHERE k > 2").await;
    connection.run("REFRESH MATERIALIZED VIEW pairs").await;
    drop(server);

    let server = Server::start(&data, LIMIT_MB);
    assert_eq!(server.connect().await.run("TABLE reader").await, ["2000"]);
}

#[tokio::test]
async fn a_subscriber_that_does_not_read_is_cut_off() {
    let (server, connection) = Server::with_numbers(&["--memory"]).await;
    connection.run("CREATE TABLE wide AS SELECT n, repeat('x', 300) || n AS s FROM t").await;
    let subscriber = server.connect().await;
    let changes = subscriber.0.copy_out("COPY (SUBSCRIBE wide) TO STDOUT").await.unwrap();
    for _ in 0..60 {
        connection.run("UPDATE wide SET n = n + 1000").await;
    }
    server.assert_stayed_near_the_limit("a backlog");
    let error = changes.try_for_each(async |_| Ok(())).await.unwrap_err();
    assert_eq!(error.code(), Some(&SqlState::INSUFFICIENT_RESOURCES));
}
