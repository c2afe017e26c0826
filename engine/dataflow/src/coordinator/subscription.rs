//! Following an arrangement: its rows at one time, and then each published change.

use std::collections::VecDeque;
use std::sync::Arc;
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tidewell_data::{Batch, Error, Result, SqlState};
use tidewell_plan::ArrangementId;

use super::state::dropped;
use super::{Engine, Time};
use crate::Cancel;
use crate::arrangement::{Cursor, Version};
use crate::kernel::Input;

/// How many changed rows may wait behind the commit that a subscriber is to read next.
const MOST_BACKLOG: usize = 10_000_000;
/// What a waiting commit counts for, besides its rows.
const COMMIT_WEIGHT: usize = 20;
const IDLE_PROGRESS: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Start {
    Snapshot,
    Changes,
}

#[derive(Debug)]
pub enum Event {
    /// Consolidated within the time, with all retractions first. A time may take several events.
    Changes { time: Time, batch: Batch },
    /// Nothing before this time will follow.
    Progress(Time),
}

pub struct Subscription {
    engine: Engine,
    id: ArrangementId,
    columns: Vec<usize>,
    inbox: Arc<Inbox>,
    reading: Option<Reading>,
    progress: Time,
    next_idle_progress: Instant,
}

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

/// One commit's change, which is read twice: for retractions, and then for insertions.
struct Reading {
    time: Time,
    /// Each with the sign that it is read for. The next is last.
    passes: Vec<(Cursor, i64)>,
}

impl Engine {
    pub fn subscribe(
        &self,
        id: ArrangementId,
        start: Start,
        cancel: &Cancel,
    ) -> Result<Subscription> {
        let mut state = self.settled(&[id])?;
        let (name, hold, time) =
            (state.entry(id)?.name().to_owned(), state.hold(id)?, state.tick());
        let inbox = Inbox::new(&name, time, None);
        state.entries.get_mut(&id).ok_or_else(dropped)?.add_subscriber(&inbox);
        drop(state);
        let version = hold.wait(cancel)?;
        version.error(&inbox.name).map_or(Ok(()), Err)?;
        let passes =
            if start == Start::Snapshot { vec![(version.rows.scan(), 1)] } else { Vec::new() };
        Ok(Subscription {
            engine: self.clone(),
            id,
            columns: (0..version.rows.layout.width()).collect(),
            inbox,
            reading: Some(Reading { time, passes }),
            progress: time,
            next_idle_progress: Instant::now() + IDLE_PROGRESS,
        })
    }
}

impl Subscription {
    /// Leaves out the last columns, such as one that another transaction is adding to a table.
    pub fn with_width(mut self, width: usize) -> Self {
        self.columns.truncate(width);
        self
    }

    /// The next event, or `None` at the deadline. Call it on the thread that subscribed.
    pub fn next(&mut self, deadline: Option<Instant>, cancel: &Cancel) -> Result<Option<Event>> {
        loop {
            cancel.check()?;
            if let Some(reading) = &mut self.reading {
                let time = reading.time;
                if let Some(batch) = reading.next(&self.columns) {
                    return Ok(Some(Event::Changes { time, batch }));
                }
                self.reading = None;
                return Ok(self.report_progress(time.next()));
            }
            let wake = deadline.map_or(self.next_idle_progress, |d| d.min(self.next_idle_progress));
            if let Some(letter) = cancel.wait(Some(wake), || self.inbox.take())? {
                if let Letter::Published { time, change, .. } = letter? {
                    let passes =
                        change.iter().flat_map(|it| [1, -1].map(|sign| (it.rows.scan(), sign)));
                    self.reading = Some(Reading { time, passes: passes.collect() });
                }
            } else if wake < self.next_idle_progress {
                return Ok(None);
            } else if let Some(event) = self.idle_progress() {
                return Ok(Some(event));
            }
        }
    }

    fn idle_progress(&mut self) -> Option<Event> {
        self.next_idle_progress = Instant::now() + IDLE_PROGRESS;
        let mut state = self.engine.0.state.lock();
        if !self.inbox.queue.lock().letters.is_empty() {
            return None;
        }
        let unpublished =
            state.entry(self.id).ok()?.view().and_then(|view| view.first_unpublished());
        let time = unpublished.unwrap_or_else(|| state.tick());
        drop(state);
        (time > self.progress).then(|| self.report_progress(time)).flatten()
    }

    fn report_progress(&mut self, time: Time) -> Option<Event> {
        self.progress = time;
        self.next_idle_progress = Instant::now() + IDLE_PROGRESS;
        Some(Event::Progress(time))
    }
}

impl Reading {
    fn next(&mut self, columns: &[usize]) -> Option<Batch> {
        while let Some((cursor, sign)) = self.passes.last_mut() {
            match cursor.next_batch(columns) {
                Some(batch) => {
                    let batch = batch.retain(|batch, row| batch.diffs[row].signum() == *sign);
                    if !batch.is_empty() {
                        return Some(batch);
                    }
                }
                None => drop(self.passes.pop()),
            }
        }
        None
    }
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
        if let Some(error) = published.after.error(&self.name) {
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
