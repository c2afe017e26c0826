//! Runs the sqllogictest scripts in `tests/slt`, each on a new server.

use std::path::Path;

use async_trait::async_trait;
use sqllogictest::{AsyncDB, DBOutput, DefaultColumnType, Runner};
use tidewell::Config;
use tokio_postgres::{Error, SimpleQueryMessage};

use crate::support::{Connection, TestServer, WORKER_COUNTS, patiently, row_of, values};

#[tokio::test]
async fn every_script_passes() {
    for workers in WORKER_COUNTS {
        run_all(1, workers).await;
    }
}

pub(crate) async fn run_all(processes: usize, workers: usize) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("slt");
    let scripts: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!scripts.is_empty());
    let mut failures = String::new();
    for script in &scripts {
        let server = TestServer::on(processes, &Config { workers, ..Config::default() });
        let mut runner = Runner::new(|| async { Ok(server.connect().await) });
        // A record after `skipif cluster` shows a plan with a kernel, or says why it has none.
        if processes > 1 {
            runner.add_label("cluster");
        }
        for record in sqllogictest::parse_file(script).unwrap() {
            if let Err(error) = runner.run_async(record).await {
                failures += &format!("{}\n", error.display(false));
            }
        }
    }
    assert!(failures.is_empty(), "on {processes} process(es) of {workers} worker(s):\n{failures}");
}

#[async_trait]
impl AsyncDB for Connection {
    type Error = Error;
    type ColumnType = DefaultColumnType;

    async fn run(&mut self, sql: &str) -> Result<DBOutput<DefaultColumnType>, Error> {
        let messages = patiently(sql, self.simple_query(sql)).await?;
        if let [.., SimpleQueryMessage::CommandComplete(count)] = messages[..]
            && !messages.iter().any(|m| matches!(m, SimpleQueryMessage::RowDescription(_)))
        {
            return Ok(DBOutput::StatementComplete(count));
        }
        let rows: Vec<_> = messages.iter().filter_map(row_of).map(values).collect();
        let types = vec![DefaultColumnType::Any; rows.first().map_or(0, Vec::len)];
        Ok(DBOutput::Rows { types, rows })
    }

    async fn shutdown(&mut self) {}

    fn error_sql_state(error: &Error) -> Option<String> {
        error.code().map(|state| state.code().to_owned())
    }
}
