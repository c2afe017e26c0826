//! Real pgbench: its load, and each built-in script by each protocol.

use tokio::process::Command;

use crate::support::{Connection, TestServer, patiently};

const CLIENTS: i64 = 3;
const TRANSACTIONS_EACH: i64 = 10;

const BALANCES: &str = "SELECT bid, bbalance, sum(abalance)
    FROM pgbench_branches JOIN pgbench_accounts USING (bid) GROUP BY bid, bbalance";

#[tokio::test]
async fn the_balances_agree_with_the_history() {
    let server = TestServer::start(2);
    let connection = server.connect().await;
    pgbench(&server, "--initialize").await;
    assert_eq!(total(&connection, "count(*)", "accounts").await, 100_000);
    connection.run(&format!("CREATE MATERIALIZED VIEW balances AS {BALANCES}")).await;

    let (mut accounts, mut branches) = (0, 0);
    for script in ["tpcb-like", "simple-update", "select-only"] {
        for protocol in ["simple", "extended", "prepared"] {
            // Each run starts by emptying the history.
            let run = format!("-b {script} -M {protocol} -c {CLIENTS} -t {TRANSACTIONS_EACH}");
            let report = pgbench(&server, &run).await;
            let all = CLIENTS * TRANSACTIONS_EACH;
            assert!(report.contains(&format!("processed: {all}/{all}\n")), "{run}: {report}");

            let writes = if script == "select-only" { 0 } else { all };
            assert_eq!(total(&connection, "count(*)", "history").await, writes, "{run}");
            let moved = total(&connection, "sum(delta)", "history").await;
            accounts += moved;
            branches += if script == "tpcb-like" { moved } else { 0 };
            assert_eq!(total(&connection, "sum(abalance)", "accounts").await, accounts, "{run}");
            assert_eq!(total(&connection, "sum(tbalance)", "tellers").await, branches, "{run}");
            assert_eq!(total(&connection, "sum(bbalance)", "branches").await, branches, "{run}");
            let view = connection.rows("TABLE balances").await;
            assert_eq!(view, [format!("1 {branches} {accounts}")], "{run}");
        }
    }
}

async fn pgbench(server: &TestServer, arguments: &str) -> String {
    let mut command = Command::new("pgbench");
    command.args(arguments.split(' ')).arg(server.url()).kill_on_drop(true);
    let output = patiently(arguments, command.output()).await;
    let output = output.expect("`make test` installs pgbench with PostgreSQL");
    assert!(output.status.success(), "{arguments}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

async fn total(connection: &Connection, aggregate: &str, table: &str) -> i64 {
    let sql = format!("SELECT coalesce({aggregate}, 0) FROM pgbench_{table}");
    connection.rows(&sql).await[0].parse().unwrap()
}
