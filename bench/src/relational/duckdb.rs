//! An in-memory DuckDB, in a Python process that lives as long as its [`DuckDb`].

use std::io::{BufRead, BufReader, BufWriter, Write};
use std::num::NonZeroUsize;
use std::path::Path;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;
use tempfile::NamedTempFile;

use super::answer::Answer;
use super::suite::{Keys, Table};

const SCRIPT: &str = include_str!("../../python/duckdb_peer.py");

/// COPY's text format, for values that need no escapes.
const FORMAT: &str = r"FORMAT csv, DELIMITER '\t', QUOTE '', ESCAPE '', NULLSTR '\N', HEADER false";

pub(super) struct DuckDb {
    child: Child,
    requests: ChildStdin,
    replies: BufReader<ChildStdout>,
}

#[derive(Deserialize)]
struct Reply {
    seconds: f64,
    rows: Vec<Vec<String>>,
}

impl DuckDb {
    pub(super) fn start(python: &Path) -> Result<Self> {
        let start = || {
            let mut command = Command::new(python);
            command.args(["-c", SCRIPT]).stdin(Stdio::piped()).stdout(Stdio::piped());
            let mut child = command.spawn()?;
            let requests = child.stdin.take().context("it has no input")?;
            let replies = BufReader::new(child.stdout.take().context("it has no output")?);
            let mut duckdb = Self { child, requests, replies };
            duckdb.run("SELECT 1")?;
            anyhow::Ok(duckdb)
        };
        start().with_context(|| {
            format!(
                "cannot run DuckDB with {}. Run `make venv` and pass --python target/venv/bin/python, \
                 or leave DuckDB out with --peers",
                python.display()
            )
        })
    }

    /// The table gets no key, since DuckDB's plans would not use it.
    pub(super) fn load(&mut self, table: &Table, rows: &[u32]) -> Result<()> {
        let mut file = BufWriter::new(NamedTempFile::new()?);
        rows.iter().try_for_each(|&row| writeln!(file, "{}", table.row(row)))?;
        file.flush()?;
        let (name, path) = (table.schema.name, literal(file.get_ref().path()));
        self.run(&table.schema.create(Keys::Omitted))?;
        self.run(&format!("COPY {name} FROM {path} ({FORMAT}, AUTO_DETECT false)")).map(drop)
    }

    pub(super) fn set_threads(&mut self, threads: NonZeroUsize) -> Result<()> {
        self.run(&format!("SET threads = {threads}")).map(drop)
    }

    /// Keeps the query's rows, and returns the seconds that this took.
    pub(super) fn compute(&mut self, query: &str) -> Result<f64> {
        self.run("DROP TABLE IF EXISTS answer")?;
        Ok(self.run(&format!("CREATE TABLE answer AS {query}"))?.seconds)
    }

    /// The rows that were last computed.
    pub(super) fn answer(&mut self) -> Result<Answer> {
        let columns = self.run("SELECT column_type FROM (DESCRIBE answer)")?.rows.concat();
        let floats = (0..columns.len()).filter(|&at| columns[at] == "DOUBLE").collect();
        let file = NamedTempFile::new()?;
        self.run(&format!("COPY answer TO {} ({FORMAT})", literal(file.path())))?;
        Ok(Answer::new("DuckDB", &std::fs::read_to_string(file.path())?, floats))
    }

    fn run(&mut self, sql: &str) -> Result<Reply> {
        writeln!(self.requests, "{}", serde_json::to_string(sql)?)?;
        let mut line = String::new();
        ensure!(self.replies.read_line(&mut line)? > 0, "Python has ended");
        let reply: Result<Reply, String> = serde_json::from_str(&line)?;
        reply.map_err(|error| anyhow!("DuckDB failed on {sql:.200}: {error}"))
    }
}

impl Drop for DuckDb {
    fn drop(&mut self) {
        // These fail only when it is already gone.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn literal(path: &Path) -> String {
    format!("'{}'", path.to_string_lossy().replace('\'', "''"))
}
