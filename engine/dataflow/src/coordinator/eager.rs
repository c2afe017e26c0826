//! Following a relation as it grows, without waiting for times to close.
//!
//! A subscriber hears of each commit twice. The dataflow's *tap* sends deltas as they are made, and
//! publication brings the insertions of each closed time. It delivers whichever comes first, and
//! keeps a ledger so that the other is left out. So it misses nothing while the tap is muted, which
//! it is for commits from before the subscription, and while a new dataflow takes over.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use tidewell_data::{Batch, Diff, Error, Result, SqlState, packed};
use tidewell_plan::ArrangementId;

use super::inbox::{Inbox, Letter};
use super::state::{Entry, State, dropped};
use super::{DataflowId, Engine, Start, Time};
use crate::Cancel;
use crate::arrangement::Cursor;
use crate::kernel::KeyMap;
use crate::lattice::insertions;

/// How long a new subscription gives a view to catch up, so that the first rows that a client
/// fetches are, as a rule, the whole snapshot.
const GRACE: Duration = Duration::from_millis(100);

/// A relation's rows and then its deltas. Merged in any order, they give the relation.
pub struct EagerSubscription {
    columns: Vec<usize>,
    inbox: Arc<Inbox>,
    reading: Option<Reading>,
    /// Rows that the tap has delivered, and that a publication is yet to bring.
    ahead: Ledger,
    /// Rows that a publication has delivered, and that the tap may yet send for a later time.
    behind: Ledger,
}

struct Reading {
    rows: Cursor,
    time: Time,
    horizon: Time,
}

#[derive(Default)]
struct Ledger {
    /// Copies of each row, and the last time for which they can be matched.
    rows: KeyMap<(Diff, Time)>,
    last: Time,
    /// How many rows were left when it was last swept.
    swept: usize,
}

/// A view's side of its tap.
#[derive(Default)]
pub(super) struct Tap {
    /// Whether anyone listens. Dataflows read it.
    pub(super) open: Arc<AtomicBool>,
    muting: Muting,
}

#[derive(Clone, Copy, Default)]
enum Muting {
    #[default]
    Unused,
    /// A new dataflow is sending everything again, until it has published this time.
    Until(Time),
    /// Deltas up to this time are dropped.
    Through(Time),
}

impl Engine {
    /// Fails unless the relation is coordination-free. `name` is for that error.
    pub fn subscribe_eagerly(
        &self,
        id: ArrangementId,
        name: &str,
        start: Start,
        cancel: &Cancel,
    ) -> Result<EagerSubscription> {
        let standstill = self.standstill(&[id])?;
        let mut state = self.0.state.lock();
        let (time, entry) = (state.clock, state.entry(id)?);
        if !entry.growth.is_monotone() {
            return Err(not_coordination_free(entry, name));
        }
        let (version, own_name) = (Arc::clone(&entry.version), entry.name());
        version.error(own_name).map_or(Ok(()), Err)?;
        let published_after = if start == Start::Snapshot { Time::default() } else { time };
        let inbox = Inbox::new(own_name, published_after, Some(time));
        entry.view().inspect(|view| view.tap.open.store(true, Ordering::Release));
        let awaited = entry.awaited_time().filter(|_| start == Start::Snapshot);
        state.entries.get_mut(&id).ok_or_else(dropped)?.add_subscriber(&inbox);
        drop((state, standstill));
        if let Some(awaited) = awaited {
            cancel
                .wait(Some(Instant::now() + GRACE), || inbox.has_reached(awaited).then_some(()))?;
        }
        let (time, horizon) = Default::default();
        Ok(EagerSubscription {
            columns: (0..version.rows.layout.width()).collect(),
            inbox,
            reading: (start == Start::Snapshot).then(|| Reading {
                rows: version.rows.scan(),
                time,
                horizon,
            }),
            ahead: Ledger::default(),
            behind: Ledger::default(),
        })
    }
}

impl EagerSubscription {
    /// Leaves out the last columns, such as one that another transaction is adding to a table.
    pub fn with_width(mut self, width: usize) -> Self {
        self.columns.truncate(width);
        self
    }

    /// Some rows, or `None` at the deadline. Call it on the thread that subscribed.
    pub fn next(&mut self, deadline: Option<Instant>, cancel: &Cancel) -> Result<Option<Batch>> {
        loop {
            cancel.check()?;
            let rows = if let Some(mut reading) = self.reading.take() {
                let Some(rows) = reading.rows.next_batch(&self.columns) else {
                    self.published(reading.time);
                    continue;
                };
                let rows = self.ahead.settle(insertions(rows), reading.time);
                if reading.horizon > reading.time {
                    self.behind.add(&rows, reading.horizon);
                }
                self.reading = Some(reading);
                rows
            } else {
                match cancel.wait(deadline, || self.inbox.take())?.transpose()? {
                    None => return Ok(None),
                    Some(Letter::Delta { time, rows }) => {
                        let rows = self.behind.settle(rows.project(&self.columns), time);
                        self.ahead.add(&rows, time);
                        rows
                    }
                    Some(Letter::Published { time, change, horizon }) => {
                        match change {
                            Some(it) => {
                                self.reading =
                                    Some(Reading { rows: it.rows.scan(), time, horizon });
                            }
                            None => self.published(time),
                        }
                        continue;
                    }
                }
            };
            if !rows.is_empty() {
                return Ok(Some(rows));
            }
        }
    }

    fn published(&mut self, time: Time) {
        self.ahead.expire(time);
        self.behind.expire(time);
    }
}

impl Ledger {
    fn add(&mut self, rows: &Batch, until: Time) {
        let mut key = Vec::new();
        for (row, &copies) in rows.diffs.iter().enumerate() {
            key.clear();
            packed::pack_row(&rows.columns, row, &mut key);
            let entry = self.rows.entry_ref(&key[..]).or_default();
            *entry = (entry.0.saturating_add(copies), entry.1.max(until));
        }
        self.last = self.last.max(until);
    }

    /// The rows of `time`, less the copies that are entered here.
    fn settle(&mut self, mut rows: Batch, time: Time) -> Batch {
        if self.rows.is_empty() {
            return rows;
        }
        let mut key = Vec::new();
        for (row, copies) in rows.diffs.iter_mut().enumerate() {
            key.clear();
            packed::pack_row(&rows.columns, row, &mut key);
            if let Some((entered, _)) = self.rows.get_mut(&key[..]).filter(|it| time <= it.1) {
                let matched = (*entered).min(*copies);
                *copies -= matched;
                *entered -= matched;
                if *entered == 0 {
                    self.rows.remove(&key[..]);
                }
            }
        }
        insertions(rows)
    }

    fn expire(&mut self, published: Time) {
        if self.last <= published {
            *self = Self::default();
        } else if self.rows.len() > 2 * self.swept {
            self.rows.retain(|_, (_, until)| *until > published);
            self.swept = self.rows.len();
        }
    }
}

impl Tap {
    /// A dataflow starts, and has the steps up to `horizon` before it.
    pub(super) fn install(&mut self, horizon: Time) {
        self.muting = match self.muting {
            Muting::Unused => Muting::Through(Time::default()),
            _ => Muting::Until(horizon),
        };
    }

    /// A delta for a step that is already under way may repeat a row of `time`.
    pub(super) fn publish(&mut self, time: Time, horizon: Time) {
        self.muting = match self.muting {
            Muting::Until(until) if until <= time => Muting::Through(horizon),
            Muting::Through(through) => Muting::Through(through.max(time)),
            other => other,
        };
    }
}

impl State {
    pub(super) fn tap(&mut self, dataflow: DataflowId, time: Time, rows: &Batch) {
        let Some(view) = self.fed_by(dataflow) else { return };
        let is_heard = matches!(view.tap.muting, Muting::Through(through) if through < time);
        let open = Arc::clone(&view.tap.open);
        let Some(entry) = self.entries.get_mut(&self.view_of(dataflow)) else { return };
        let mut listeners = entry
            .subscribers
            .iter()
            .filter_map(|it| it.upgrade())
            .filter(|it| it.is_eager())
            .peekable();
        open.store(listeners.peek().is_some(), Ordering::Release);
        listeners.filter(|_| is_heard).for_each(|inbox| inbox.deliver_delta(time, rows));
    }
}

impl Entry {
    /// Ends its eager subscriptions.
    pub(super) fn stop_growing(&mut self) {
        let message = "the eager subscription has ended, since its relation may now lose rows";
        let error = Error::new(SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE, message)
            .with_hint("Subscribe without EAGER.");
        for inbox in self.subscribers.iter().filter_map(|it| it.upgrade()) {
            if inbox.is_eager() {
                inbox.end(error.clone());
            }
        }
    }
}

fn not_coordination_free(entry: &Entry, name: &str) -> Error {
    let cause = match entry.view() {
        Some(view) => view.spec.plan.point_of_order().unwrap_or_else(|| {
            "its plan relied on something that no longer holds; create it again".to_owned()
        }),
        None => tidewell_plan::point_of_order_in_table(name),
    };
    let message = format!(
        "EAGER needs a coordination-free relation, but {name} has a point of order: {cause}"
    );
    Error::new(SqlState::FEATURE_NOT_SUPPORTED, message).with_hint("Subscribe without EAGER.")
}
