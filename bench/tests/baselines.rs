//! Runs the program on small graphs. It fails unless the baselines agree before and after the updates.

use std::process::{Command, Output};

use serde_json::Value;

const QUICK: &str =
    "--only differential --workers 1,3 --seed 5 --updates 10 --batches 2 --batch-size 3 --json";

fn bench(arguments: &str, last: &[&str]) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tidewell-bench"));
    command.args(arguments.split(' ')).args(last).output().unwrap()
}

fn report(arguments: &str, last: &[&str]) -> Value {
    let output = bench(&format!("{arguments} {QUICK}"), last);
    assert!(
        output.status.success(),
        "{arguments} {QUICK}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    serde_json::from_slice(&output.stdout).unwrap()
}

#[test]
fn baselines_agree_on_generated_graphs() {
    for workload in ["cc", "reach --shape power-law", "paths", "paths --shape path --append-only"] {
        let report =
            report(&format!("{workload} --nodes 60 --edges 70 --rates 20 --rate-seconds 1"), &[]);
        let figures = &report["tables"]["3 workers"]["differential"];
        for name in ["load", "update p50", "updates in batches", "open loop at 20/s: p99"] {
            assert!(figures[name]["value"].is_f64(), "{name} is missing from {report}");
        }
    }
}

#[test]
fn a_run_that_the_time_limit_stops_is_reported() {
    let report = report("cc --shape path --nodes 50000 --rate-seconds 0 --time-limit 0", &[]);
    let note = "stopped differential on 3 workers before it had loaded the graph";
    assert!(report["title"].as_str().unwrap().contains(note), "{report}");
    assert!(report["tables"]["3 workers"]["differential"].is_null(), "{report}");
}

#[test]
fn a_file_may_have_large_ids_and_repeated_edges() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "# ids\n99000000000 1\n1 2\n1 2\n5 6\n7 7\n").unwrap();
    let report = report("cc --rate-seconds 0", &["--file", file.path().to_str().unwrap()]);
    assert!(report["title"].as_str().unwrap().contains("4 edges, 6 rows"), "{report}");
}

#[test]
fn a_bad_file_is_named_with_line_and_value() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "1 2\n3 four\n").unwrap();
    let path = file.path().to_str().unwrap();
    let output = bench("cc --file", &[path]);
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(!output.status.success());
    assert!(message.contains(&format!("{path}: line 2: \"four\"")), "{message}");
}
