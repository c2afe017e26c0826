//! The letters that wait for one subscriber.

use std::collections::VecDeque;
use std::sync::Arc;
use std::thread::{self, Thread};

use parking_lot::Mutex;
use tidewell_data::{Batch, Error, Result, SqlState};

use super::Time;
use crate::arrangement::Version;
use crate::kernel::Input;

/// How many changed rows may wait behind the commit that a subscriber is to read next.
const MOST_BACKLOG: usize = 10_000_000;
/// What a waiting commit counts for, besides its rows.
const COMMIT_WEIGHT: usize = 20;

pub(super) struct Inbox {
    /// The snapshot's time. Earlier commits may be published later, but are part of it.
    start: Time,
    /// For an eager subscriber, the time after which it takes deltas from the tap.
    deltas_after: Option<Time>,
    name: String,
    reader: Thread,
    queue: Mutex<Queue>,
}

#[derive(Default)]
struct Queue {
    letters: VecDeque<Letter>,
    backlog: usize,
    /// Follows the letters.
    end: Option<Error>,
}

pub(super) enum Letter {
    /// `horizon` is the last commit that was under way when this one was published.
    Published {
        time: Time,
        change: Option<Arc<Version>>,
        horizon: Time,
    },
    Delta {
        time: Time,
        rows: Batch,
    },
}

impl Inbox {
    /// It is read on the calling thread.
    pub(super) fn new(name: &str, start: Time, deltas_after: Option<Time>) -> Arc<Self> {
        let (name, reader) = (name.to_owned(), thread::current());
        Arc::new(Self { start, deltas_after, name, reader, queue: Mutex::default() })
    }

    pub(super) fn is_eager(&self) -> bool {
        self.deltas_after.is_some()
    }

    /// Returns whether the subscription goes on.
    pub(super) fn deliver(&self, time: Time, published: &Input, horizon: Time) -> bool {
        if time <= self.start {
            return true;
        }
        if self.is_eager()
            && let Some(error) = published.after.error(&self.name)
        {
            self.end(error);
            return false;
        }
        self.post(Letter::Published { time, change: published.change.clone(), horizon })
    }

    pub(super) fn deliver_delta(&self, time: Time, rows: &Batch) {
        if self.deltas_after.is_some_and(|after| after < time) {
            self.post(Letter::Delta { time, rows: rows.clone() });
        }
    }

    pub(super) fn end(&self, error: Error) {
        self.queue.lock().end.get_or_insert(error);
        self.reader.unpark();
    }

    /// Whether it holds the publication of `time` or a later one, or has ended.
    pub(super) fn has_reached(&self, time: Time) -> bool {
        let queue = self.queue.lock();
        let reaches = |it: &Letter| matches!(it, Letter::Published { time: at, .. } if *at >= time);
        queue.end.is_some() || queue.letters.iter().any(reaches)
    }

    pub(super) fn is_empty(&self) -> bool {
        let queue = self.queue.lock();
        queue.letters.is_empty() && queue.end.is_none()
    }

    pub(super) fn take(&self) -> Option<Result<Letter>> {
        let mut queue = self.queue.lock();
        let Some(letter) = queue.letters.pop_front() else { return queue.end.clone().map(Err) };
        queue.backlog -= letter.weight();
        Some(Ok(letter))
    }

    /// Returns whether the subscription goes on.
    fn post(&self, letter: Letter) -> bool {
        let mut queue = self.queue.lock();
        if queue.letters.front().is_some_and(|next| queue.backlog - next.weight() > MOST_BACKLOG) {
            let message = format!("the subscription fell more than {MOST_BACKLOG} rows behind");
            let error = Error::new(SqlState::INSUFFICIENT_RESOURCES, message);
            *queue = Queue { end: Some(error), ..Queue::default() };
        } else if queue.end.is_none() {
            queue.backlog += letter.weight();
            queue.letters.push_back(letter);
        }
        let goes_on = queue.end.is_none();
        drop(queue);
        self.reader.unpark();
        goes_on
    }
}

impl Letter {
    fn weight(&self) -> usize {
        COMMIT_WEIGHT
            + match self {
                Self::Published { change, .. } => change.as_ref().map_or(0, |it| it.rows.entries()),
                Self::Delta { rows, .. } => rows.len(),
            }
    }
}
