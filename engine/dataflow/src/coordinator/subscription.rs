//! Following an arrangement: its rows at one time, and then each published change.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tidewell_data::{Batch, Error, Result, SqlState};
use tidewell_plan::ArrangementId;

use super::history::{Change, Past};
use super::inbox::{Inbox, Letter};
use super::state::dropped;
use super::{Bookmark, Engine, Time};
use crate::Cancel;
use crate::arrangement::{Cursor, Snapshot, Version};

const IDLE_PROGRESS: Duration = Duration::from_secs(1);

/// Idle subscribers share a closed time for this long, since closing one takes a sync.
const FRESH: Duration = Duration::from_millis(100);

pub struct Request {
    pub start: Start,
    /// Placed in the relation. Without one, the subscription starts now.
    pub as_of: Option<Bookmark>,
    /// The first time that is left out.
    pub up_to: Option<Time>,
    pub on_error: OnError,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Start {
    Snapshot,
    Changes,
}

/// What to do when the view has an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnError {
    End,
    /// Send nothing until it recovers, and then the net change.
    Skip,
}

#[derive(Debug)]
pub enum Event {
    /// Never empty, and consolidated within the time, with all retractions first. A time may take several events.
    Changes { time: Time, batch: Batch },
    /// Nothing before this time will follow.
    Progress(Time),
}

pub struct Subscription {
    engine: Engine,
    id: ArrangementId,
    name: String,
    columns: Vec<usize>,
    up_to: Time,
    on_error: OnError,
    /// The changes from before the inbox.
    replay: VecDeque<Change>,
    inbox: Arc<Inbox>,
    /// The view's errors as of the last change taken, and the rows that they hold back.
    held: Version,
    reading: Option<Reading>,
    progress: Time,
    next_idle_progress: Instant,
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
        Request { start, as_of, up_to, on_error }: Request,
        cancel: &Cancel,
    ) -> Result<Subscription> {
        as_of.iter().try_for_each(|bookmark| self.reach(bookmark.time(), cancel))?;
        let standstill = self.standstill(&[id])?;
        // If the journal fails, the last closed time has the same rows.
        let _ = self.close_time(&standstill);
        let mut state = self.0.state.lock();
        let (name, hold) = (state.entry(id)?.name().to_owned(), state.hold(id)?);
        let (now, time) = (state.clock, as_of.as_ref().map_or(state.closed, Bookmark::time));
        let up_to = up_to.unwrap_or(Time(u64::MAX));
        if up_to < time {
            let message =
                format!("UP TO {} is before the subscription's start, {}", up_to.0, time.0);
            return Err(Error::new(SqlState::INVALID_PARAMETER_VALUE, message));
        }
        let inbox = Inbox::new(&name, now, None);
        state.entries.get_mut(&id).ok_or_else(dropped)?.add_subscriber(&inbox);
        drop((state, standstill));
        let Past { start: version, mut changes } = match as_of {
            Some(bookmark) => self.past(id, &bookmark, cancel)?,
            None => Past { start: hold.wait(cancel)?, changes: VecDeque::new() },
        };
        changes.retain(|(time, _)| *time <= now);
        let mut first = Version::clone(&version);
        let held = Version::empty(Arc::clone(&first.rows.layout), first.rows.shards);
        if start == Start::Changes {
            first.rows = held.rows.clone();
        }
        let mut subscription = Subscription {
            engine: self.clone(),
            id,
            name,
            columns: (0..first.rows.layout.width()).collect(),
            up_to,
            on_error,
            replay: changes,
            inbox,
            held,
            reading: None,
            progress: Time(0),
            next_idle_progress: Instant::now() + IDLE_PROGRESS,
        };
        subscription.take(time, Some(&first), &[1])?;
        Ok(subscription)
    }
}

impl Subscription {
    /// Leaves out the last columns, such as one that another transaction is adding to a table.
    pub fn with_width(mut self, width: usize) -> Self {
        self.columns.truncate(width);
        self
    }

    /// Whether it has reached the time that it was to go up to.
    pub fn is_finished(&self) -> bool {
        self.progress >= self.up_to
    }

    /// The next event, or `None` at the deadline or the end. Call it on the thread that subscribed.
    pub fn next(&mut self, deadline: Option<Instant>, cancel: &Cancel) -> Result<Option<Event>> {
        while !self.is_finished() {
            cancel.check()?;
            if let Some(reading) = &mut self.reading {
                let time = reading.time;
                if let Some(batch) = reading.next(&self.columns) {
                    return Ok(Some(Event::Changes { time, batch }));
                }
                self.reading = None;
                return Ok(Some(self.report_progress(time.next())));
            }
            if let Some((time, change)) = self.replay.pop_front() {
                self.take(time, change.as_deref(), &[1, -1])?;
                continue;
            }
            let idle = self.next_idle_progress.min(self.engine.clock().instant_of(self.up_to));
            let wake = deadline.map_or(idle, |deadline| deadline.min(idle));
            if let Some(letter) = cancel.wait(Some(wake), || self.inbox.take())? {
                if let Letter::Published { time, change, .. } = letter? {
                    self.take(time, change.as_deref(), &[1, -1])?;
                }
            } else if Instant::now() < idle {
                break;
            } else if let Some(event) = self.idle_progress()? {
                return Ok(Some(event));
            } else if self.up_to <= self.engine.clock().now() {
                // It is only waiting for a view or the journal, which wakes no one when it is done.
                let pause = Instant::now() + FRESH;
                let pause = deadline.map_or(pause, |deadline| deadline.min(pause));
                cancel.wait(Some(pause), || (!self.inbox.is_empty()).then_some(()))?;
                if deadline.is_some_and(|deadline| deadline <= Instant::now()) {
                    break;
                }
            }
        }
        Ok(None)
    }

    /// Starts to read the change at `time`, once for each of `signs` from the last.
    fn take(&mut self, time: Time, change: Option<&Version>, signs: &[i64]) -> Result<()> {
        if time >= self.up_to {
            self.held.error(&self.name).map_or(Ok(()), Err)?;
            self.reading = Some(Reading { time, passes: Vec::new() });
            return Ok(());
        }
        let mut rows = change.map(|change| change.rows.clone());
        if !self.held.is_empty() || change.is_some_and(|it| it.errors.entries() > 0) {
            self.held = change.iter().fold(self.held.clone(), |held, change| held.plus(change));
            match (self.held.error(&self.name), self.on_error) {
                (Some(error), OnError::End) => return Err(error),
                (Some(_), OnError::Skip) => {
                    self.held.compact_all();
                    return Ok(());
                }
                (None, _) => {
                    let Snapshot { layout, shards, .. } = &self.held.rows;
                    let none = Version::empty(Arc::clone(layout), *shards);
                    rows = Some(std::mem::replace(&mut self.held, none).rows);
                }
            }
        }
        let passes = rows.iter().flat_map(|rows| signs.iter().map(|&sign| (rows.scan(), sign)));
        self.reading = Some(Reading { time, passes: passes.collect() });
        Ok(())
    }

    fn idle_progress(&mut self) -> Result<Option<Event>> {
        self.next_idle_progress = Instant::now() + IDLE_PROGRESS;
        let shared = &self.engine.0;
        let wanted = if self.up_to <= shared.clock.now() {
            self.up_to
        } else {
            shared.clock.earliest_within(FRESH)
        };
        if shared.state.lock().closed < wanted
            && let Some(standstill) = shared.committer.try_lock()
        {
            // Progress stands still for as long as the journal fails.
            let _ = self.engine.close_time(&standstill);
        }
        let state = shared.state.lock();
        if !self.inbox.is_empty() {
            return Ok(None);
        }
        let entry = state.entry(self.id)?;
        let unpublished = entry.view().and_then(|view| view.first_unpublished());
        // A temporal filter may yet make a change at any time before that.
        if entry.follows_clock && unpublished.is_some() {
            return Ok(None);
        }
        let time = unpublished.into_iter().fold(state.closed.next(), Time::min);
        drop(state);
        match self.held.error(&self.name) {
            Some(error) if time >= self.up_to => Err(error),
            None if time > self.progress => Ok(Some(self.report_progress(time))),
            _ => Ok(None),
        }
    }

    fn report_progress(&mut self, time: Time) -> Event {
        self.progress = time.min(self.up_to);
        self.next_idle_progress = Instant::now() + IDLE_PROGRESS;
        Event::Progress(self.progress)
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
