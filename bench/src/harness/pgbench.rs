//! Runs the real pgbench, and reads its report.

use std::process::Command;
use std::str::FromStr;

use anyhow::{Context, Result, ensure};

pub(crate) async fn run(url: &str, arguments: Vec<String>) -> Result<String> {
    let mut command = Command::new("pgbench");
    command.args(&arguments).arg(url);
    let output = tokio::task::spawn_blocking(move || command.output()).await?;
    let output = output.context("cannot run pgbench; `make test` installs PostgreSQL")?;
    let errors = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "pgbench {} {url}: {errors}", arguments.join(" "));
    Ok(String::from_utf8(output.stdout)?)
}

pub(crate) fn number_after<T: FromStr>(output: &str, label: &str) -> Result<T> {
    let word = output.split_once(label).and_then(|(_, rest)| rest.split_whitespace().next());
    word.and_then(|word| word.parse().ok())
        .with_context(|| format!("no number after {label:?} in pgbench's output:\n{output}"))
}
