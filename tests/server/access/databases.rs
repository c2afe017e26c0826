//! `CREATE` and `DROP DATABASE`.

use super::refusal;
use crate::support::TestServer;

const FILL: &str = "
    CREATE SCHEMA s; CREATE TABLE s.t (id serial PRIMARY KEY, v text UNIQUE);
    CREATE MATERIALIZED VIEW m WITH (retain_history = '1 hour') AS SELECT count(*) FROM s.t;
    INSERT INTO s.t (v) VALUES ('a'), ('b')";

#[tokio::test]
async fn databases_are_apart_and_outlast_a_restart() {
    let folder = tempfile::tempdir().unwrap();
    let server = TestServer::open(folder.path(), 2);
    let main = server.connect().await;
    for name in ["server", "gone", "again"] {
        main.run(&format!("CREATE DATABASE {name}")).await;
        server.log_in("postgres", name).await.unwrap().run(FILL).await;
    }
    assert_eq!(main.error("TABLE m").await.code().code(), "42P01");
    for sql in ["DROP DATABASE gone", "DROP DATABASE again", "CREATE DATABASE again"] {
        main.run(sql).await;
    }
    drop(server);

    for _ in 0..2 {
        let server = TestServer::open(folder.path(), 1);
        let kept = server.log_in("postgres", "server").await.unwrap();
        assert_eq!(kept.rows("SELECT current_database(), * FROM m").await, ["server 2"]);
        let again = server.log_in("postgres", "again").await.unwrap();
        assert_eq!(again.error("TABLE s.t").await.code().code(), "42P01");
        assert_eq!(refusal(server.log_in("postgres", "gone").await), "3D000");
        kept.run("CHECKPOINT").await;
    }
}

#[tokio::test]
async fn a_database_in_use_is_dropped_only_by_force() {
    let (server, main) = TestServer::with("CREATE DATABASE shop").await;
    let inside = server.log_in("postgres", "shop").await.unwrap();
    inside.run(FILL).await;
    inside.run("CREATE TEMP TABLE own (); BEGIN; DECLARE c CURSOR FOR SUBSCRIBE m").await;
    let error = main.error("DROP DATABASE shop").await;
    assert_eq!(error.detail(), Some("There is 1 other session using the database."));
    assert_eq!(server.log_in("postgres", "shop").await.unwrap().rows("TABLE m").await, ["2"]);

    main.run("DROP DATABASE shop WITH (FORCE)").await;
    assert!(inside.simple_query("SELECT 1").await.is_err());
    assert_eq!(main.rows("SELECT count(*) FROM tidewell.subscriptions").await, ["0"]);
    assert_eq!(refusal(server.log_in("postgres", "shop").await), "3D000");
}

#[tokio::test]
async fn roles_belong_to_all_databases() {
    let (server, main) = TestServer::with("CREATE DATABASE shop").await;
    let shop = server.log_in("postgres", "shop").await.unwrap();
    shop.run("BEGIN; CREATE TABLE t ()").await;
    main.run("CREATE USER ada").await;
    shop.run("GRANT SELECT ON t TO ada; CREATE USER bob; COMMIT").await;
    assert_eq!(main.error("DROP ROLE ada").await.code().code(), "2BP01");

    main.run("REVOKE CONNECT ON DATABASE shop FROM PUBLIC; GRANT CONNECT ON DATABASE shop TO ada")
        .await;
    assert_eq!(refusal(server.log_in("bob", "shop").await), "42501");
    assert!(server.log_in("ada", "shop").await.unwrap().rows("TABLE t").await.is_empty());

    shop.run("BEGIN; ALTER ROLE bob CREATEDB").await;
    main.run("DROP ROLE bob").await;
    assert_eq!(shop.error("COMMIT").await.code().code(), "40001");
}
