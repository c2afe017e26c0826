//! SQL on three processes. The tests of their failures are in `server/tests/cluster.rs`.

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use tidewell::Config;

use crate::support::{Subscriber, TestServer, eventually, seed, work_if_child};

fn three_processes(workers: usize) -> TestServer {
    TestServer::on(3, &Config { workers, ..Config::default() })
}

#[tokio::test]
async fn every_script_passes_on_three_processes() {
    work_if_child();
    crate::scripts::run_all(3, 1).await;
}

#[tokio::test]
async fn views_agree_with_postgresql_on_three_processes() {
    crate::comparison::compare([1, 2].map(three_processes)).await;
}

/// Most rows here are on the serving process's shelves, and a single process must give the same answers.
#[tokio::test]
async fn large_relations_are_read_and_changed_as_in_one_process() {
    let (servers, mut rng) =
        ([TestServer::start(1), three_processes(1)], StdRng::seed_from_u64(seed()));
    let [one, three] = [servers[0].connect().await, servers[1].connect().await];
    let agree = async |sql: &str| {
        // Which of several duplicates an error's detail names depends on the number of workers.
        let first_line = |error: String| error.lines().take(1).collect::<String>();
        let mut answers =
            [one.try_rows(sql).await, three.try_rows(sql).await].map(|it| it.map_err(first_line));
        answers.iter_mut().flatten().for_each(|rows| rows.sort());
        assert!(answers[0] == answers[1], "{sql}");
        answers[0].as_ref().map(Vec::len).map_err(String::clone)
    };
    let setup = "
        CREATE TABLE t (k int, n int, label text, PRIMARY KEY (k, n)) WITH (retain_history = '1 hour');
        INSERT INTO t SELECT g % 6, g, 'row ' || g % 50 FROM generate_series(1, 30000) g;
        CREATE UNIQUE INDEX ON t (n);
        CREATE TABLE best (k int PRIMARY KEY, n int MERGE max);
        INSERT INTO best SELECT n, k FROM t;
        CREATE TABLE wanted (n int);
        CREATE MATERIALIZED VIEW found AS SELECT * FROM wanted JOIN t USING (n);
        CREATE MATERIALIZED VIEW copy AS SELECT k, n, label FROM t";
    for statement in setup.split(';') {
        agree(statement).await.unwrap();
    }
    let bytes = "SELECT sum(bytes) FROM tidewell.arrangements";
    let whole: u64 = one.rows(bytes).await[0].parse().unwrap();
    eventually("most rows are shelved", async || {
        three.rows(bytes).await[0].parse::<u64>().unwrap() < whole * 2 / 3
    })
    .await;

    for round in 0..12 {
        let (k, n, width) =
            (rng.random_range(0..6), rng.random_range(0..30_000), rng.random_range(0..9000));
        let range = format!("n BETWEEN {n} AND {n} + {width}");
        let statements = [
            format!("SELECT * FROM t WHERE k = {k} AND {range}"),
            format!("SELECT * FROM t WHERE {range}"),
            format!("SELECT * FROM copy WHERE k = {k} AND {range}"),
            format!("SELECT * FROM t WHERE n IN (1, {n}, {width}, 30000)"),
            format!("SELECT * FROM generate_series({n}, {n} + 600, 3) g JOIN t ON n = g"),
            format!("INSERT INTO t SELECT 9, g FROM generate_series({n}, {n} + 99) g"),
            format!("INSERT INTO wanted SELECT generate_series({n}, {n} + 99)"),
            format!("INSERT INTO best SELECT g, {k} FROM generate_series({n}, {n} + 99) g"),
            format!("SELECT * FROM best WHERE k BETWEEN {n} - 9 AND {n} + 200"),
            [
                format!("UPDATE t SET label = 'new' WHERE {range}"),
                format!("DELETE FROM t WHERE k = {k} AND {range}"),
            ][round % 2]
                .clone(),
            "TABLE found".to_owned(),
        ];
        for statement in statements {
            agree(&statement).await.ok();
        }
    }
    for statement in [
        "ALTER TABLE t ADD more int DEFAULT 7",
        "INSERT INTO wanted VALUES (1), (2), (29999)",
        "CREATE OR REPLACE MATERIALIZED VIEW copy AS SELECT k, n, label FROM t WHERE n % 9 > 0",
    ] {
        agree(statement).await.unwrap();
    }
    servers[1].engine().rebuild().unwrap();
    for relation in ["t", "found", "copy"] {
        assert!(agree(&format!("TABLE {relation}")).await.unwrap() > 0);
    }
    assert_eq!(Subscriber::start(&servers[1], "copy").await.rows(), one.sorted("TABLE copy").await);
}

#[tokio::test]
async fn a_loop_is_partitioned_and_its_deltas_need_no_barrier() {
    let server = three_processes(1);
    let sql = server.connect().await;
    let setup = "CREATE TABLE edges (src int, dst int) WITH (append_only = true);
        INSERT INTO edges SELECT g / 2, g FROM generate_series(1, 20000) g;
        CREATE MATERIALIZED VIEW reached AS WITH RECURSIVE r (node) AS
            (SELECT 0 UNION SELECT dst FROM r JOIN edges ON src = node) SELECT * FROM r";
    sql.run(setup).await;
    assert_eq!(sql.rows("SELECT coordination_free FROM tidewell.views").await, ["t"]);
    let shares =
        "SELECT count(*), max(state_bytes) < 0.45 * sum(state_bytes) FROM tidewell.workers";
    // A worker keeps more until it has seen that the time is complete.
    eventually("the state is even", async || sql.rows(shares).await == ["3 t"]).await;
    sql.run("BEGIN; DECLARE c CURSOR FOR SUBSCRIBE reached WITH (EAGER, SNAPSHOT = false)").await;
    sql.run("FETCH 1 c WITH (timeout = '1ms')").await;
    server
        .connect()
        .await
        .run("INSERT INTO edges SELECT g - 1, g FROM generate_series(20001, 20009) g")
        .await;
    let mut nodes = Vec::new();
    while nodes.len() < 9 {
        nodes.extend(sql.rows("FETCH ALL c").await);
    }
    nodes.sort();
    assert_eq!(nodes, Vec::from_iter((20001..=20009).map(|node| node.to_string())));
}
