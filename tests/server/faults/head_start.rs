//! An idle view starts on a small commit while that is being synced, and the sync may fail.

use std::pin::pin;

use futures_util::{Stream, StreamExt};

use super::{Answer, Client, Failure, Process};
use crate::support::{WORKER_COUNTS, patiently};

/// A view on the lattice path gets no head start, so the table is one that loses rows.
const SETUP: [&str; 4] = [
    "CREATE TABLE sales (id int PRIMARY KEY, shop text, amount int)",
    "INSERT INTO sales VALUES (0, 'a', 0), (1, 'a', 1), (2, 'b', 2)",
    "DELETE FROM sales WHERE id = 0",
    "CREATE MATERIALIZED VIEW totals AS SELECT shop, sum(amount) FROM sales GROUP BY shop",
];

const READ: &str = "SELECT * FROM totals ORDER BY shop";

struct Round {
    failed: &'static str,
    /// It changes a group that `failed` would have, so it shows what the view's operators hold.
    later: &'static str,
    changes: [&'static str; 2],
    rows: [&'static str; 2],
}

const ROUNDS: [Round; 3] = [
    Round {
        failed: "INSERT INTO sales VALUES (3, 'a', 100), (4, 'c', 100)",
        later: "INSERT INTO sales VALUES (3, 'a', 10)",
        changes: ["-1 a 1", "1 a 11"],
        rows: ["a 11", "b 2"],
    },
    Round {
        failed: "DELETE FROM sales WHERE shop = 'b'",
        later: "INSERT INTO sales VALUES (4, 'b', 20)",
        changes: ["-1 b 2", "1 b 22"],
        rows: ["a 11", "b 22"],
    },
    Round {
        failed: "UPDATE sales SET amount = amount + 100",
        later: "DELETE FROM sales WHERE id = 1",
        changes: ["-1 a 11", "1 a 10"],
        rows: ["a 10", "b 22"],
    },
];

#[tokio::test]
async fn a_failed_write_leaves_no_trace_in_a_view_that_started_on_it() {
    for workers in WORKER_COUNTS {
        let root = tempfile::tempdir().unwrap();
        let (mut process, address) = Process::sound(root.path(), workers).await;
        let client = Client::connect(address).await.unwrap();
        for sql in SETUP {
            client.rows(sql).await.unwrap();
        }
        let plan = client.rows("EXPLAIN MATERIALIZED VIEW totals").await.unwrap().join("\n");
        let mut operators = plan.lines().take_while(|line| !line.starts_with("Verdict"));
        assert!(operators.all(|line| line.contains("updates with retractions")), "{plan}");
        let subscriber = Client::connect(address).await.unwrap();
        let mut updates = pin!(subscriber.stream("SUBSCRIBE totals").await.unwrap());
        assert_eq!(next_two(&mut updates).await, ["1 a 1", "1 b 2"]);

        let mut before = ["a 1", "b 2"];
        for Round { failed, later, changes, rows } in ROUNDS {
            process.break_at_sync().await;
            let answer = client.rows(failed).await;
            assert!(matches!(answer, Err(Failure::Refused(_))), "{failed}: {answer:?}");
            assert_eq!(client.rows(READ).await.unwrap(), before, "after {failed}");

            process.heal().await;
            client.rows(later).await.unwrap();
            assert_eq!(next_two(&mut updates).await, changes, "after {later}");
            // The read also waits until the view is idle again.
            assert_eq!(client.rows(READ).await.unwrap(), rows, "after {later}");
            before = rows;
        }

        client.rows("INSERT INTO sales VALUES (5, 'c', 5), (6, 'd', 6)").await.unwrap();
        assert_eq!(next_two(&mut updates).await, ["1 c 5", "1 d 6"]);
        process.stop().await;
    }
}

/// Two updates without their times, sorted.
async fn next_two(updates: &mut (impl Stream<Item = Answer<Vec<String>>> + Unpin)) -> Vec<String> {
    let lines = updates.take(2).map(|update| update.unwrap()[1..].join(" "));
    let mut lines: Vec<_> = patiently("the subscription", lines.collect()).await;
    lines.sort();
    lines
}
