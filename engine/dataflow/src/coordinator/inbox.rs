//! The letters that wait for one subscriber.

use std::collections::VecDeque;
use std::sync::Arc;
use std::thread::{self, Thread};

use parking_lot::Mutex;
use tidewell_data::interrupt::Budget;
use tidewell_data::{Batch, Error, Result, SqlState};
use tidewell_plan::ArrangementId;

use super::{SubscriberStatus, Time};
use crate::arrangement::Version;
use crate::kernel::Input;

/// How much may wait behind the commit that a subscriber is to read next.
const MOST_ROWS: usize = 10_000_000;
const MOST_BYTES: usize = 256 << 20;
/// The bytes are also at most this part of the memory limit.
const MEMORY_SHARE: usize = 8;

/// What a waiting commit counts for, besides its rows.
const COMMIT: Weight = Weight { rows: 20, bytes: 512 };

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
    backlog: Weight,
    /// Follows the letters.
    end: Option<Error>,
}

#[derive(Clone, Copy, Default)]
struct Weight {
    rows: usize,
    bytes: usize,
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

    pub(super) fn status(&self, of: ArrangementId) -> SubscriberStatus {
        let queue = self.queue.lock();
        SubscriberStatus {
            of,
            is_eager: self.is_eager(),
            waiting_changes: queue.letters.len(),
            waiting_bytes: queue.backlog.bytes,
        }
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
        queue.backlog = queue.backlog.minus(letter.weight());
        Some(Ok(letter))
    }

    /// Returns whether the subscription goes on.
    fn post(&self, letter: Letter) -> bool {
        let mut queue = self.queue.lock();
        let behind = queue.letters.front().map(|next| queue.backlog.minus(next.weight()));
        if let Some(error) = behind.and_then(Weight::excess) {
            *queue = Queue { end: Some(error), ..Queue::default() };
        } else if queue.end.is_none() {
            queue.backlog = queue.backlog.plus(letter.weight());
            queue.letters.push_back(letter);
        }
        let goes_on = queue.end.is_none();
        drop(queue);
        self.reader.unpark();
        goes_on
    }
}

impl Letter {
    fn weight(&self) -> Weight {
        COMMIT.plus(match self {
            Self::Published { change: None, .. } => Weight::default(),
            Self::Published { change: Some(change), .. } => {
                Weight { rows: change.rows.entries(), bytes: change.rows.bytes() }
            }
            Self::Delta { rows, .. } => Weight { rows: rows.len(), bytes: rows.bytes() },
        })
    }
}

impl Weight {
    fn plus(self, other: Self) -> Self {
        Self { rows: self.rows + other.rows, bytes: self.bytes + other.bytes }
    }

    fn minus(self, other: Self) -> Self {
        Self { rows: self.rows - other.rows, bytes: self.bytes - other.bytes }
    }

    /// The error for a backlog of this size, if it is too long.
    fn excess(self) -> Option<Error> {
        let most_bytes = MOST_BYTES.min(Budget::get().limit / MEMORY_SHARE);
        let limit = if self.rows > MOST_ROWS {
            format!("{MOST_ROWS} rows")
        } else if self.bytes > most_bytes {
            format!("{} MB", most_bytes >> 20)
        } else {
            return None;
        };
        let message = format!("the subscription fell more than {limit} behind");
        Some(Error::new(SqlState::INSUFFICIENT_RESOURCES, message))
    }
}
