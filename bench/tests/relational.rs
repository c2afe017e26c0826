//! Runs the program on tiny tables. It fails unless each view agrees with its hand-written dataflow.

use std::process::{Command, Output};

use serde_json::Value;

fn bench(arguments: &str) -> Output {
    Command::new(env!("CARGO_BIN_EXE_tidewell-bench")).args(arguments.split(' ')).output().unwrap()
}

fn assert_agreement(suite: &str, scale: f64, queries: &[&str]) {
    let arguments =
        format!("{suite} --parts dataflows,loaded --scale {scale} --batch 700 --workers 2 --json");
    let output = bench(&arguments);
    assert!(output.status.success(), "{arguments}: {}", String::from_utf8_lossy(&output.stderr));
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert!(!report["title"].as_str().unwrap().contains("no rows to check"), "{}", report["title"]);
    for part in ["in process, 700 rows a batch", "over loaded data"] {
        let ratios = &report["tables"][format!("{part}, scale {scale}, 2 workers")]["ratio"];
        for query in queries {
            assert!(ratios[query]["value"].is_f64(), "{query} is missing from {report}");
        }
    }
}

#[test]
fn tpch_views_agree_with_the_dataflows() {
    assert_agreement("tpch", 0.002, &["Q1", "Q3", "Q5", "Q13", "Q18"]);
}

#[test]
fn nexmark_views_agree_with_the_dataflows() {
    assert_agreement("nexmark", 0.005, &["Q3", "Q4", "Q9"]);
}

#[test]
fn a_missing_duckdb_is_named_with_its_remedy() {
    let output = bench("tpch --parts create --python no-such-python");
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(!output.status.success());
    assert!(
        message.contains("cannot run DuckDB with no-such-python. Run `make venv`"),
        "{message}"
    );
}
