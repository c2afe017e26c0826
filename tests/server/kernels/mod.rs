//! The loop kernels, each beside a twin view that has `lattice_paths` off.

mod conditions;
mod spellings;

use crate::support::Connection;

/// What `EXPLAIN` says of a view whose data has broken a condition of its kernel.
const FELL_BACK: &str = "has left its first plan";

/// Makes the view `name`, and its twin `name_plain`.
async fn create_twins(connection: &Connection, name: &str, query: &str) {
    connection.run(&format!("CREATE MATERIALIZED VIEW {name} AS {query}")).await;
    let twin = format!("CREATE MATERIALIZED VIEW {name}_plain AS {query}");
    connection.run(&format!("SET lattice_paths = off; {twin}; RESET lattice_paths")).await;
}

/// The sorted rows of a view, which its twin must have too.
async fn agreed_rows(connection: &Connection, name: &str) -> Vec<String> {
    let mut both = Vec::new();
    for suffix in ["", "_plain"] {
        let mut rows = connection.rows(&format!("SELECT * FROM {name}{suffix}")).await;
        rows.sort();
        both.push(rows);
    }
    assert_eq!(both[0], both[1], "{}", plan_of(connection, name).await);
    both.remove(0)
}

async fn plan_of(connection: &Connection, name: &str) -> String {
    connection.rows(&format!("EXPLAIN MATERIALIZED VIEW {name}")).await.join("\n")
}
