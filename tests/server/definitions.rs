//! Changes of the catalog, as other connections and subscribers see them.

use tokio_postgres::error::SqlState;

use crate::support::{Subscriber, TestServer, patiently};

const STOCK: &str = "
    CREATE TABLE stock (k numeric PRIMARY KEY, v int);
    INSERT INTO stock VALUES (1, 10);
    CREATE MATERIALIZED VIEW total AS SELECT sum(v) FROM stock";

#[tokio::test]
async fn subscriptions_keep_their_columns_when_a_table_gains_one() {
    let (server, writer) = TestServer::with(STOCK).await;
    let mut early = Subscriber::start(&server, "stock").await;
    let mut total = Subscriber::start(&server, "total").await;
    writer.run("BEGIN; ALTER TABLE stock ADD note text DEFAULT 'x'").await;
    let mut late = Subscriber::start(&server, "stock").await;
    assert_eq!(late.rows(), ["1 10"]);
    writer.run("ROLLBACK").await;
    writer.run("INSERT INTO stock VALUES (2, 20)").await;
    writer.run("ALTER TABLE stock ADD note text DEFAULT 'y'").await;
    writer.run("INSERT INTO stock VALUES (3, 30)").await;
    for subscriber in [&mut early, &mut late] {
        assert_eq!(subscriber.next_commit().await, ["+1 2 20"]);
        assert_eq!(subscriber.next_commit().await, ["+1 3 30"]);
    }
    assert_eq!(total.next_commit().await, ["+1 30", "-1 10"]);
    assert_eq!(total.next_commit().await, ["+1 60", "-1 30"]);
}

#[tokio::test]
async fn temporary_objects_are_private_and_go_with_their_session() {
    let (server, other) = TestServer::with("CREATE TABLE kept (n int)").await;
    let owner = server.connect().await;
    owner.run("CREATE TEMP VIEW mine AS TABLE kept").await;
    let schema = owner.rows("SELECT (current_schemas(true))[1]").await.remove(0);
    for name in ["mine".to_owned(), "pg_temp.mine".to_owned(), format!("{schema}.mine")] {
        assert_eq!(other.error(&format!("TABLE {name}")).await.code(), &SqlState::UNDEFINED_TABLE);
    }
    let error = other.error("DROP TABLE kept").await;
    assert_eq!(error.code(), &SqlState::DEPENDENT_OBJECTS_STILL_EXIST);
    drop(owner);
    patiently("the view's removal", async {
        while other.batch_execute("DROP TABLE kept").await.is_err() {}
    })
    .await;
}

#[tokio::test]
async fn nothing_maintained_may_ask_the_session() {
    let (_server, user) = TestServer::with("CREATE VIEW who AS SELECT current_user").await;
    for statement in
        ["CREATE MATERIALIZED VIEW m AS TABLE who", "CREATE INDEX ON who ((1))", "SUBSCRIBE who"]
    {
        let error = user.error(statement).await;
        assert_eq!(error.code(), &SqlState::FEATURE_NOT_SUPPORTED, "{statement}");
        assert!(error.hint().is_some(), "{statement}");
    }
}
