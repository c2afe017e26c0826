//! What views on the lattice path keep, and how their loops end.

use tokio_postgres::error::SqlState;

use crate::support::{Connection, TestServer, WORKER_COUNTS};

const VOTES: &str = "
    CREATE TABLE votes (poll int, voter int) WITH (append_only = true);
    CREATE TABLE best (poll int PRIMARY KEY, score int MERGE max)";

#[tokio::test]
async fn only_winners_are_kept() {
    let (_server, connection) = TestServer::with(VOTES).await;
    let queries = [
        "SELECT poll, min(voter), max(voter) FROM votes GROUP BY poll",
        "SELECT poll, min(voter), sum(voter) FROM votes GROUP BY poll",
        "SELECT poll, voter FROM votes ORDER BY voter DESC, poll LIMIT 3",
        "SELECT poll, voter FROM votes ORDER BY voter, poll LIMIT 3 OFFSET 2",
        "SELECT poll FROM votes GROUP BY poll HAVING count(DISTINCT voter) >= 10",
        "SELECT poll, max(voter) FROM votes GROUP BY poll HAVING count(DISTINCT voter) >= 10",
    ];
    for (at, query) in queries.iter().enumerate() {
        let create = |name| format!("CREATE MATERIALIZED VIEW {name}{at} AS {query}");
        connection.run(&format!("{}; SET lattice_paths = off", create("lean"))).await;
        connection.run(&format!("{}; RESET lattice_paths", create("whole"))).await;
    }
    connection.run("INSERT INTO votes SELECT n % 4, n FROM generate_series(1, 40000) n").await;
    for (at, query) in queries.iter().enumerate() {
        let [lean, whole] = [format!("lean{at}"), format!("whole{at}")];
        let rows =
            async |view| connection.rows(&format!("SELECT * FROM {view} v ORDER BY v")).await;
        assert_eq!(rows(&lean).await, rows(&whole).await, "{query}");
        let (lean, whole) = (bytes(&connection, &lean).await, bytes(&connection, &whole).await);
        assert!(0 < lean && 20 * lean < whole, "{query} keeps {lean} bytes, against {whole}");
    }
}

#[tokio::test]
async fn a_join_drops_the_rows_that_have_been_replaced() {
    let (_server, connection) = TestServer::with(VOTES).await;
    let tallies = "SELECT poll, count(*) AS n FROM votes GROUP BY poll";
    let view = format!("SELECT poll, n, score FROM ({tallies}) t JOIN best USING (poll)");
    connection.run(&format!("CREATE MATERIALIZED VIEW polls AS {view}")).await;
    let mut sizes = Vec::new();
    for scores in [0..20, 20..420] {
        let vote = |n| format!("INSERT INTO votes VALUES (1, 1); INSERT INTO best VALUES (1, {n})");
        connection.run_pipelined(&scores.clone().map(vote).collect::<Vec<_>>()).await;
        assert_eq!(
            connection.rows("TABLE polls").await,
            [format!("1 {} {}", scores.end, scores.end - 1)]
        );
        sizes.push(bytes(&connection, "polls").await);
    }
    assert!(sizes[1] < sizes[0] + 800, "{sizes:?}");
}

#[tokio::test]
async fn an_endless_loop_is_an_error() {
    for workers in WORKER_COUNTS {
        let server = TestServer::start(workers);
        let connection = server.connect().await;
        connection.run(&format!("{VOTES}; SET recursion_limit = 200")).await;
        // The first makes ever new rows, and the second ever more copies of the same ones.
        for (name, step) in [
            ("climbs", "UNION SELECT n + 1 FROM r, votes WHERE poll = voter"),
            ("doubles", "UNION ALL SELECT voter FROM r JOIN votes ON poll = n"),
        ] {
            let query = format!("WITH RECURSIVE r (n) AS (SELECT 1 {step}) TABLE r");
            connection.run(&format!("CREATE MATERIALIZED VIEW {name} AS {query}")).await;
        }
        connection.run("INSERT INTO votes VALUES (1, 1), (1, 2), (2, 1), (2, 2)").await;
        for read in ["TABLE climbs", "TABLE doubles"] {
            assert_eq!(connection.error(read).await.code(), &SqlState::STATEMENT_TOO_COMPLEX);
        }
    }
}

async fn bytes(connection: &Connection, view: &str) -> u64 {
    let query = format!("SELECT state_bytes FROM tidewell.views WHERE name = '{view}'");
    connection.rows(&query).await[0].parse().unwrap()
}
