//! `tidewell demo`: a graph streams into a server in this process, and its components are shown.
//!
//! The demo is an ordinary client. It writes with SQL on one connection and follows the view on
//! another, so what a guest does from psql shows up as well.

mod board;
mod screen;

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::pin::pin;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use futures_util::TryStreamExt;
use tidewell::{Config, Server};
use tokio::signal::unix::{SignalKind, signal};
use tokio_postgres::{Client, NoTls};

use board::{Board, Label};
use screen::Screen;

const SCHEMA: &str = "\
CREATE TABLE edges (src bigint, dst bigint, PRIMARY KEY (src, dst));

CREATE MATERIALIZED VIEW components AS
WITH MUTUALLY RECURSIVE
  links (src bigint, dst bigint) AS (
    SELECT src, dst FROM edges UNION ALL SELECT dst, src FROM edges),
  label (node bigint, component bigint) AS (
    SELECT node, min(component) FROM (
      SELECT src AS node, src AS component FROM links
      UNION ALL
      SELECT dst, component FROM label JOIN links ON src = node
    ) candidates GROUP BY node)
SELECT node, component FROM label;";

/// With one edge for two nodes a giant component is about to form, so merges and splits are large.
const NODES: i32 = 1000;
const EDGES: usize = 550;
const EDGES_PER_COMMIT: i32 = 10;
const COMMIT_INTERVAL: Duration = Duration::from_millis(200);

/// Returns after `length`, at a signal, or when nothing reads the output any more.
pub(crate) fn run(length: Duration) -> Result<()> {
    let server = Server::start(&Config::default())?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    match runtime.block_on(show(server.address(), length)) {
        Err(error) if error.downcast_ref().is_some_and(is_broken_pipe) => Ok(()),
        outcome => outcome,
    }
}

fn is_broken_pipe(error: &io::Error) -> bool {
    error.kind() == ErrorKind::BrokenPipe
}

async fn show(address: SocketAddr, length: Duration) -> Result<()> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let (writer, reader) = (connect(address).await?, connect(address).await?);
    writer.batch_execute(SCHEMA).await?;
    let mut screen = Screen::new();
    screen.say(&introduction(address, length))?;
    tokio::select! {
        outcome = stream(&writer) => outcome.context("cannot write to edges")?,
        outcome = follow(&reader, |board| Ok(screen.draw(board)?)) => outcome?,
        _ = interrupt.recv() => {}
        _ = terminate.recv() => {}
        () = tokio::time::sleep(length) => {}
    }
    Ok(screen.say("\nThe demo is over. For a server of your own, run: tidewell serve")?)
}

fn introduction(address: SocketAddr, length: Duration) -> String {
    format!(
        "{SCHEMA}\n\n\
         Random edges now come and go, and the view keeps up. Join in from another terminal:\n\n    \
         psql -h {} -p {} -U postgres tidewell\n\n\
         and try  TAIL components;  or  DELETE FROM edges;\n\
         The demo ends in {} s (see --seconds) or at Ctrl-C, and keeps nothing.\n",
        address.ip(),
        address.port(),
        length.as_secs()
    )
}

async fn connect(address: SocketAddr) -> Result<Client> {
    let url = format!("postgresql://postgres@{address}/tidewell");
    let (client, connection) = tokio_postgres::connect(&url, NoTls).await?;
    tokio::spawn(connection);
    Ok(client)
}

async fn stream(client: &Client) -> Result<()> {
    let mut window = Window::default();
    loop {
        window.slide(client).await?;
        tokio::time::sleep(COMMIT_INTERVAL).await;
    }
}

/// The edges that the demo has added, oldest first. A guest's edges stay.
#[derive(Default)]
struct Window(VecDeque<(i64, i64)>);

impl Window {
    /// Adds some edges, and removes the oldest beyond [`EDGES`].
    async fn slide(&mut self, client: &Client) -> Result<()> {
        let insert = "INSERT INTO edges
            SELECT floor(random() * $1::int), floor(random() * $1::int) FROM generate_series(1, $2::int)
            ON CONFLICT DO NOTHING RETURNING src, dst";
        for row in client.query(insert, &[&NODES, &EDGES_PER_COMMIT]).await? {
            self.0.push_back((row.try_get(0)?, row.try_get(1)?));
        }
        let surplus = self.0.len().saturating_sub(EDGES);
        if surplus > 0 {
            let (sources, targets): (Vec<_>, Vec<_>) = self.0.drain(..surplus).unzip();
            let delete = "DELETE FROM edges
                WHERE (src, dst) IN (SELECT * FROM unnest($1::bigint[], $2::bigint[]))";
            client.execute(delete, &[&sources, &targets]).await?;
        }
        Ok(())
    }
}

/// Shows the board at each progress row, when a commit's changes are all there. Ends only by error.
async fn follow(client: &Client, mut show: impl FnMut(&Board) -> Result<()>) -> Result<()> {
    let rows = client.query_raw("SUBSCRIBE components WITH (PROGRESS)", [0; 0]).await?;
    let mut rows = pin!(rows);
    let (mut board, mut labels) = (Board::default(), Vec::new());
    while let Some(row) = rows.try_next().await.context("cannot follow components")? {
        if row.try_get("_progress")? {
            board.apply(&std::mem::take(&mut labels));
            show(&board)?;
        } else {
            labels.push(Label {
                node: row.try_get("node")?,
                component: row.try_get("component")?,
                diff: row.try_get("_diff")?,
            });
        }
    }
    bail!("the subscription to components ended")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn the_board_agrees_with_the_view_once_edges_have_come_and_gone() -> Result<()> {
        let server = Server::start(&Config::default())?;
        let client = connect(server.address()).await?;
        client.batch_execute(SCHEMA).await?;
        let mut window = Window::default();
        for _ in 0..EDGES / EDGES_PER_COMMIT as usize + 5 {
            window.slide(&client).await?;
        }
        let counts = "SELECT (SELECT count(*) FROM edges), count(*), count(DISTINCT component)
            FROM components";
        let row = client.query_one(counts, &[]).await?;
        let [edges, nodes, components] = [0, 1, 2].map(|at| row.get::<_, i64>(at));
        assert_eq!(edges, EDGES as i64);
        let first = follow(&client, |board| bail!(board.summary())).await.unwrap_err().to_string();
        assert!(first.starts_with(&format!("{nodes} nodes in {components} components")), "{first}");
        Ok(())
    }
}
