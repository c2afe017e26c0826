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
    name: String,
    reader: Thread,
    queue: Mutex<Queue>,
}

#[derive(Default)]
struct Queue {
    commits: VecDeque<(Time, Option<Arc<Version>>)>,
    backlog: usize,
    /// Follows the commits.
    end: Option<Error>,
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
        let name = state.entry(id)?.view().map(|view| view.spec.name.clone()).unwrap_or_default();
        let (hold, time) = (state.hold(id)?, state.tick());
        let inbox = Arc::new(Inbox {
            start: time,
            name,
            reader: thread::current(),
            queue: Mutex::default(),
        });
        let subscribers = &mut state.entries.get_mut(&id).ok_or_else(dropped)?.subscribers;
        subscribers.retain(|inbox| inbox.strong_count() > 0);
        subscribers.push(Arc::downgrade(&inbox));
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
            if let Some(reading) = cancel.wait(Some(wake), || self.inbox.take())? {
                self.reading = Some(reading?);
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
        if !self.inbox.queue.lock().commits.is_empty() {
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
    /// Returns whether the subscription goes on.
    pub(super) fn deliver(&self, time: Time, published: &Input) -> bool {
        if time <= self.start {
            return true;
        }
        let mut queue = self.queue.lock();
        if let Some(error) = published.after.error(&self.name) {
            queue.end = Some(error);
        } else if queue
            .commits
            .front()
            .is_some_and(|next| queue.backlog - weight(&next.1) > MOST_BACKLOG)
        {
            let message = format!("the subscription fell more than {MOST_BACKLOG} rows behind");
            let error = Error::new(SqlState::INSUFFICIENT_RESOURCES, message);
            *queue = Queue { end: Some(error), ..Queue::default() };
        } else {
            queue.backlog += weight(&published.change);
            queue.commits.push_back((time, published.change.clone()));
        }
        let goes_on = queue.end.is_none();
        drop(queue);
        self.reader.unpark();
        goes_on
    }

    pub(super) fn end(&self, error: Error) {
        self.queue.lock().end = Some(error);
        self.reader.unpark();
    }

    fn take(&self) -> Option<Result<Reading>> {
        let mut queue = self.queue.lock();
        let Some((time, change)) = queue.commits.pop_front() else {
            return queue.end.clone().map(Err);
        };
        queue.backlog -= weight(&change);
        let passes =
            change.iter().flat_map(|change| [1, -1].map(|sign| (change.rows.scan(), sign)));
        Some(Ok(Reading { time, passes: passes.collect() }))
    }
}

fn weight(change: &Option<Arc<Version>>) -> usize {
    COMMIT_WEIGHT + change.as_ref().map_or(0, |change| change.rows.entries())
}
