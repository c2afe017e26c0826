//! The demo: a small graph that keeps changing, and its components as a subscriber sees them.

use std::collections::{HashMap, VecDeque};
use std::num::NonZeroUsize;
use std::time::{Duration, Instant};

use anyhow::Result;
use console::Term;
use tokio::signal::unix::{SignalKind, signal};
use tokio_postgres::error::SqlState;
use tokio_postgres::{Client, Row};

use super::generate::{Churn, Shape, Writes};
use super::model::{Ids, Query};
use super::schema::{Schema, SchemaOptions};
use super::sql;
use crate::harness::feed::{Change, Feed};
use crate::harness::report::counted;
use crate::harness::server::{Server, ServerOptions};
use crate::harness::wire;

const PORT: u16 = 7432;
/// With one edge for two nodes a giant component is about to form, so merges and splits are large.
const NODES: u32 = 2000;
const EDGES: usize = 1000;
const SEED: u64 = 1;
/// Slow enough to read in `TAIL`.
const UPDATE_INTERVAL: Duration = Duration::from_millis(200);
const LARGEST_SHOWN: usize = 5;
const EVENTS_SHOWN: usize = 6;
const BAR_WIDTH: i64 = 30;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Stop after this long [default: at Ctrl-C]
    #[arg(long)]
    seconds: Option<u32>,
    /// The server's workers
    #[arg(long, default_value = "1")]
    workers: NonZeroUsize,
    #[command(flatten)]
    server: ServerOptions,
}

pub(crate) async fn run(options: &Options) -> Result<()> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let server = options.server.start_preferring(PORT, options.workers).await?;
    let limit =
        options.seconds.map_or(Duration::MAX, |seconds| Duration::from_secs(seconds.into()));
    let show = async {
        let result = show(&server).await;
        // Ctrl-C reaches the server too, and its going must not be reported as a failure.
        tokio::time::sleep(Duration::from_millis(100)).await;
        result
    };
    tokio::select! {
        result = show => result?,
        _ = interrupt.recv() => {}
        _ = terminate.recv() => {}
        () = tokio::time::sleep(limit) => {}
    }
    server.stop();
    println!("\nThe server has stopped.");
    Ok(())
}

async fn show(server: &Server) -> Result<()> {
    let client = server.connect().await?;
    let churn = Churn::generate(Shape::Uniform, NODES, EDGES, SEED)?;
    let options = SchemaOptions::default();
    let schema = Schema { query: &Query::Components, ids: &Ids::Same, options: &options };
    sql::load(&client, schema, churn.edges()).await?;
    let mut board = Board::default();
    wire::for_each_row(&client, "SELECT node, component FROM components", |row| {
        board.apply(&[Label::read(row, 0, 1)?]);
        Ok(())
    })
    .await?;
    let feed = Feed::open(server, "components").await?;
    println!(
        "Edges come and go in the table edges, and the view components keeps up.\n\
         Join in from another terminal:\n\n    psql -h 127.0.0.1 -p {} -U postgres tidewell\n\n\
         and try  TAIL components;  or  INSERT INTO edges VALUES (-1, 7);\nCtrl-C stops the demo.\n",
        server.port()
    );
    tokio::try_join!(write(&client, schema, churn), watch(feed, board)).map(drop)
}

async fn write(client: &Client, schema: Schema<'_>, mut churn: Churn) -> Result<()> {
    let move_edge = wire::prepare(client, &schema.update()).await?;
    loop {
        tokio::time::sleep(UPDATE_INTERVAL).await;
        // A guest may have removed the old edge or added the new one already.
        if let Err(error) =
            client.execute_raw(&move_edge, schema.parameters(&churn.update(Writes::Replace)?)).await
            && error.code() != Some(&SqlState::UNIQUE_VIOLATION)
        {
            return Err(error.into());
        }
    }
}

/// Redraws the board in place on a terminal, and elsewhere prints a line a second.
async fn watch(mut feed: Feed, mut board: Board) -> Result<()> {
    let terminal = Term::buffered_stdout();
    let mut drawn = 0;
    let mut next_line = Instant::now();
    loop {
        if terminal.is_term() {
            let (lines, width) = (board.lines(), usize::from(terminal.size().1));
            terminal.clear_last_lines(drawn)?;
            for line in &lines {
                terminal.write_line(&format!("{line:.width$}"))?;
            }
            drawn = lines.len();
        } else if Instant::now() >= next_line {
            let latest = board.events.front().map_or("no change yet", String::as_str);
            terminal.write_line(&format!("{}; {latest}", board.summary()))?;
            next_line += Duration::from_secs(1);
        }
        terminal.flush()?;
        feed.advance().await?;
        let read =
            |change: &Change| Label::read(change.row(), Change::FIRST_COLUMN, change.diff()?);
        let labels = feed.take_changes().iter().map(read).collect::<Result<Vec<_>>>()?;
        board.apply(&labels);
        board.narrate(&labels);
    }
}

/// A row of `components` that came or went.
struct Label {
    node: i64,
    component: i64,
    diff: i64,
}

impl Label {
    fn read(row: &Row, first_column: usize, diff: i64) -> Result<Self> {
        Ok(Self {
            node: row.try_get(first_column)?,
            component: row.try_get(first_column + 1)?,
            diff,
        })
    }
}

#[derive(Default)]
struct Board {
    sizes: HashMap<i64, i64>,
    /// The newest first.
    events: VecDeque<String>,
}

impl Board {
    fn apply(&mut self, labels: &[Label]) {
        for label in labels {
            *self.sizes.entry(label.component).or_default() += label.diff;
        }
        self.sizes.retain(|_, size| *size != 0);
    }

    /// Describes the nodes that one commit moved from one component to another.
    fn narrate(&mut self, labels: &[Label]) {
        let left: HashMap<i64, i64> = labels
            .iter()
            .filter(|label| label.diff < 0)
            .map(|label| (label.node, label.component))
            .collect();
        let mut moves: Vec<(i64, i64)> = labels
            .iter()
            .filter(|label| label.diff > 0)
            .filter_map(|label| Some((*left.get(&label.node)?, label.component)))
            .collect();
        moves.sort_unstable();
        for group in moves.chunk_by(PartialEq::eq) {
            let ((from, to), nodes) = (group[0], counted(group.len(), "node"));
            self.events.push_front(format!("{nodes} moved from component {from} to {to}"));
        }
        self.events.truncate(EVENTS_SHOWN);
    }

    fn summary(&self) -> String {
        let nodes = counted(self.sizes.values().sum::<i64>() as usize, "node");
        let largest = self.sizes.values().max().unwrap_or(&0);
        format!("{nodes} in {}, the largest of {largest}", counted(self.sizes.len(), "component"))
    }

    fn lines(&self) -> Vec<String> {
        let mut ranked: Vec<(i64, i64)> =
            self.sizes.iter().map(|(&component, &size)| (component, size)).collect();
        ranked.sort_unstable_by_key(|&(component, size)| (-size, component));
        let mut lines = vec![self.summary()];
        for (component, size) in ranked.iter().take(LARGEST_SHOWN) {
            let bar = "#".repeat((size * BAR_WIDTH / ranked[0].1) as usize);
            lines.push(format!("  component {component:>4} {size:>5} {bar}"));
        }
        lines.push("Latest changes".to_owned());
        lines.extend(self.events.iter().map(|event| format!("  {event}")));
        lines
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_board_follows_a_merge() {
        let label = |(node, component, diff)| Label { node, component, diff };
        let mut board = Board::default();
        board.apply(&[(1, 1, 1), (2, 1, 1), (5, 5, 1), (6, 5, 1)].map(label));
        let merge = [(5, 5, -1), (6, 5, -1), (5, 1, 1), (6, 1, 1), (9, 1, 1)].map(label);
        board.apply(&merge);
        board.narrate(&merge);
        let lines = board.lines();
        assert_eq!(lines[0], "5 nodes in 1 component, the largest of 5");
        assert_eq!(lines[3], "  2 nodes moved from component 5 to 1");
    }
}
