//! Follows a subscription one commit at a time, and checks the order that it promises.

use std::collections::{BTreeMap, HashSet};
use std::iter::repeat_n;
use std::pin::Pin;

use futures_util::TryStreamExt;
use tokio_postgres::SimpleQueryStream;
use tokio_postgres::error::DbError;

use super::{Connection, TestServer, patiently, row_of, server_error, values};

pub(crate) struct Subscriber {
    statement: String,
    stream: Pin<Box<SimpleQueryStream>>,
    /// The row that showed the commit before it to be complete.
    ahead: Option<Result<Update, DbError>>,
    /// No row may have an earlier time.
    frontier: u64,
    sum: BTreeMap<String, i64>,
    _connection: Connection,
}

/// A row, and the change in its number of copies.
type Change = (String, i64);

struct Update {
    time: u64,
    /// `None` in a progress row.
    change: Option<Change>,
}

impl Subscriber {
    /// Returns once the snapshot of `subject` has arrived.
    pub(crate) async fn start(server: &TestServer, subject: &str) -> Self {
        Self::with_options(server, subject, "PROGRESS").await
    }

    /// The options must include `PROGRESS`.
    pub(crate) async fn with_options(server: &TestServer, subject: &str, options: &str) -> Self {
        let statement = format!("SUBSCRIBE {subject} WITH ({options})");
        let connection = server.connect().await;
        let stream = Box::pin(connection.simple_query_raw(&statement).await.unwrap());
        let sum = BTreeMap::new();
        let mut subscriber =
            Self { statement, stream, ahead: None, frontier: 0, sum, _connection: connection };
        patiently(subject, subscriber.read_one_time()).await.unwrap();
        subscriber
    }

    /// The sum of the changes so far, sorted.
    pub(crate) fn rows(&self) -> Vec<String> {
        let copies = |(row, &count): (&String, &i64)| {
            assert!(count >= 0, "{}: ({row}) has {count} copies", self.statement);
            repeat_n(row.clone(), count as usize)
        };
        self.sum.iter().flat_map(copies).collect()
    }

    /// The changes of the next commit that has any, sorted, each like `+1 a row`.
    pub(crate) async fn next_commit(&mut self) -> Vec<String> {
        let changes = self.next_changes().await;
        let changes = changes.unwrap_or_else(|error| panic!("{}: {error}", self.statement));
        let mut lines: Vec<_> = changes.iter().map(|(row, n)| format!("{n:+} {row}")).collect();
        lines.sort();
        lines
    }

    /// The error that ends the subscription, with no change before it.
    pub(crate) async fn end(mut self) -> DbError {
        self.next_changes().await.expect_err(&self.statement)
    }

    async fn next_changes(&mut self) -> Result<Vec<Change>, DbError> {
        let statement = self.statement.clone();
        patiently(&statement, async {
            loop {
                let changes = self.read_one_time().await?;
                if !changes.is_empty() {
                    return Ok(changes);
                }
            }
        })
        .await
    }

    /// Reads the changes of one time, or one progress row.
    async fn read_one_time(&mut self) -> Result<Vec<Change>, DbError> {
        let Update { time, change } = match self.ahead.take() {
            Some(update) => update?,
            None => self.read().await?,
        };
        assert!(time >= self.frontier, "{}: time went back", self.statement);
        self.frontier = time;
        let Some(first) = change else { return Ok(Vec::new()) };
        self.frontier += 1;
        let mut changes = vec![first];
        while self.ahead.is_none() {
            match self.read().await {
                Ok(Update { time: at, change: Some(change) }) if at == time => changes.push(change),
                later => self.ahead = Some(later),
            }
        }
        let mut seen = HashSet::new();
        for (row, diff) in &changes {
            assert!(*diff != 0 && seen.insert(row), "not consolidated: {changes:?}");
            *self.sum.entry(row.clone()).or_default() += diff;
        }
        assert!(changes.is_sorted_by_key(|(_, diff)| *diff > 0), "late retraction: {changes:?}");
        Ok(changes)
    }

    async fn read(&mut self) -> Result<Update, DbError> {
        loop {
            let message = self.stream.try_next().await.map_err(server_error)?;
            let message = message.expect("a subscription ends only with an error");
            let Some(row) = row_of(&message).map(values) else { continue };
            let change = if row[1] == "t" {
                assert!(row[2..].iter().all(|value| value == "NULL"), "progress with data");
                None
            } else {
                Some((row[3..].join(" "), row[2].parse().unwrap()))
            };
            return Ok(Update { time: row[0].parse().unwrap(), change });
        }
    }
}
