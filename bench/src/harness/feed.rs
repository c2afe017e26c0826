//! A subscription on a connection of its own, which tells when each commit reached the subscriber.
//!
//! The server sends one progress row for each commit, with the commit's time plus one, and an idle
//! one after a second with none. So only a row that follows a silence can be idle, and only then
//! does [`Feed::arrivals`] have to look further.

use std::pin::pin;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, ensure};
use futures_util::TryStreamExt;
use tokio::sync::mpsc;
use tokio_postgres::{Client, Row};

use super::server::Server;
use super::wire;

/// Well under the server's second, since delivery can delay one row more than the next.
const SILENCE: Duration = Duration::from_millis(500);

/// Microseconds since 1970, as in `_time`. The server runs on this machine, so the clocks agree.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(crate) struct WallTime(pub(crate) i64);

impl WallTime {
    pub(crate) fn now() -> Self {
        let since_epoch = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        Self(since_epoch.as_micros() as i64)
    }
}

/// A row that entered or left the relation.
pub(crate) struct Change(Row);

impl Change {
    /// Where the relation's own columns start, after `_time`, `_progress` and `_diff`.
    pub(crate) const FIRST_COLUMN: usize = 3;

    pub(crate) fn diff(&self) -> Result<i64> {
        Ok(self.0.try_get(2)?)
    }

    pub(crate) fn row(&self) -> &Row {
        &self.0
    }
}

pub(crate) struct Feed {
    steps: mpsc::UnboundedReceiver<Result<Step>>,
    changes: Vec<Change>,
}

impl Feed {
    /// Subscribes to the changes of `relation`, and returns once the subscription is in place.
    pub(crate) async fn open(server: &Server, relation: &str) -> Result<Self> {
        let client = server.connect().await?;
        let sql = format!("SUBSCRIBE {relation} WITH (SNAPSHOT = false, PROGRESS)");
        let (sender, steps) = mpsc::unbounded_channel();
        tokio::spawn(async move {
            if let Err(error) = forward(&client, &sql, &sender).await {
                // Nobody is left to tell if the feed was dropped.
                let _ = sender.send(Err(error));
            }
        });
        let mut feed = Self { steps, changes: Vec::new() };
        feed.next_mark().await?;
        Ok(feed)
    }

    /// Runs `commit`, and returns the time from its start until its progress row arrived.
    pub(crate) async fn latency_of(
        &mut self,
        commit: impl Future<Output = Result<()>>,
    ) -> Result<Duration> {
        let (sent, start) = (WallTime::now(), Instant::now());
        commit.await?;
        Ok(self.arrivals(1, sent).await?[0] - start)
    }

    /// When the progress row of each of `commits` commits arrived. They must be the only ones sent
    /// since `sent`, and all be acknowledged.
    pub(crate) async fn arrivals(
        &mut self,
        commits: usize,
        sent: WallTime,
    ) -> Result<Vec<Instant>> {
        let latest = WallTime(WallTime::now().0 + 1);
        let mut marks = Vec::with_capacity(commits);
        let mut in_doubt = false;
        while marks.len() < commits || in_doubt {
            let mark = self.next_mark().await?;
            if mark.time <= sent {
                continue;
            }
            if mark.after_silence && mark.time > latest {
                break;
            }
            in_doubt |= mark.after_silence;
            marks.push(mark);
        }
        without_idle_rows(marks, commits)
    }

    /// Takes the changes that precede the last progress row waited for.
    pub(crate) fn take_changes(&mut self) -> Vec<Change> {
        std::mem::take(&mut self.changes)
    }

    /// The next progress row's time, and when it arrived. The changes before it are dropped.
    pub(crate) async fn next_progress(&mut self) -> Result<(WallTime, Instant)> {
        let mark = self.next_mark().await?;
        self.changes.clear();
        Ok((mark.time, mark.arrived))
    }

    async fn next_mark(&mut self) -> Result<Mark> {
        let step = self.steps.recv().await.context("the subscription ended")??;
        self.changes.extend(step.changes);
        Ok(step.mark)
    }
}

/// A progress row and the changes before it.
struct Step {
    changes: Vec<Change>,
    mark: Mark,
}

/// A progress row.
struct Mark {
    time: WallTime,
    arrived: Instant,
    after_silence: bool,
}

/// Stamps progress rows as they arrive, whatever the writer is waiting for.
async fn forward(
    client: &Client,
    sql: &str,
    steps: &mpsc::UnboundedSender<Result<Step>>,
) -> Result<()> {
    let mut rows = pin!(wire::stream(client, sql).await?);
    let mut changes = Vec::new();
    let mut previous = Instant::now();
    while let Some(row) = rows.try_next().await.context("the subscription failed")? {
        if !row.try_get::<_, bool>(1)? {
            changes.push(Change(row));
            continue;
        }
        let arrived = Instant::now();
        let mark = Mark {
            time: WallTime(row.try_get(0)?),
            arrived,
            after_silence: arrived - previous >= SILENCE,
        };
        previous = arrived;
        let changes = std::mem::take(&mut changes);
        if steps.send(Ok(Step { changes, mark })).is_err() {
            break;
        }
    }
    Ok(())
}

/// Drops the surplus from the earliest rows that can be idle, which never understates a latency.
fn without_idle_rows(mut marks: Vec<Mark>, commits: usize) -> Result<Vec<Instant>> {
    let mut surplus = marks.len().saturating_sub(commits);
    marks.retain(|mark| {
        let idle = mark.after_silence && surplus > 0;
        surplus -= usize::from(idle);
        !idle
    });
    ensure!(
        marks.len() == commits,
        "the subscriber got {} progress rows for {commits} commits",
        marks.len()
    );
    Ok(marks.iter().map(|mark| mark.arrived).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Which of `rows`, each a time and whether a silence preceded it, are taken for the commits'.
    async fn chosen(commits: usize, rows: &[(i64, bool)]) -> Result<Vec<u64>> {
        let start = Instant::now();
        let (sender, steps) = mpsc::unbounded_channel();
        for (index, &(time, after_silence)) in (0..).zip(rows) {
            let mark = Mark {
                time: WallTime(time),
                arrived: start + Duration::from_secs(index),
                after_silence,
            };
            sender.send(Ok(Step { changes: Vec::new(), mark })).unwrap();
        }
        drop(sender);
        let arrivals = Feed { steps, changes: Vec::new() }.arrivals(commits, WallTime(100)).await?;
        Ok(arrivals.iter().map(|&arrived| (arrived - start).as_secs()).collect())
    }

    const NEXT_IDLE: (i64, bool) = (i64::MAX, true);

    #[tokio::test]
    async fn idle_rows_are_not_taken_for_commits() {
        let before_the_write = [(90, true), (101, false), (102, false)];
        assert_eq!(chosen(2, &before_the_write).await.unwrap(), [1, 2]);
        let during_the_write = [(101, true), (105, false), NEXT_IDLE];
        assert_eq!(chosen(1, &during_the_write).await.unwrap(), [1]);
        let slow_commit = [(101, true), NEXT_IDLE];
        assert_eq!(chosen(1, &slow_commit).await.unwrap(), [0]);
    }

    #[tokio::test]
    async fn a_missing_progress_row_is_an_error() {
        let error = chosen(2, &[(101, false), NEXT_IDLE]).await.unwrap_err();
        assert_eq!(error.to_string(), "the subscriber got 1 progress rows for 2 commits");
    }
}
