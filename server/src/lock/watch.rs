//! What commits have done to rows since a snapshot was taken.
//!
//! Stored rows have no versions, so their values cannot tell whether a row was replaced by an equal
//! one, or where it went when its key changed. A commit tells that to whoever is watching, before
//! it releases its locks. With nobody watching, nothing is kept.

use std::sync::{Arc, Weak};

use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;
use tidewell_data::{Batch, Result};
use tidewell_dataflow::Time;
use tidewell_plan::ArrangementId;

use super::Key;

#[derive(Default)]
pub(crate) struct Watchers(Mutex<Vec<Weak<Mutex<Heard>>>>);

/// It hears of commits until it is dropped.
pub(crate) struct Watch(Arc<Mutex<Heard>>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Interest {
    /// Which rows have lost their identities, and in what order.
    Departures,
    /// Which rows have been updated or deleted at all.
    Changes,
}

/// The rows of one table that one statement has updated or deleted.
pub(crate) struct Replaced {
    pub(crate) table: ArrangementId,
    pub(crate) rows: Vec<Key>,
    pub(crate) departure: Option<Arc<Departure>>,
}

/// Rows that have lost their identities, all at once.
pub(crate) struct Departure {
    pub(crate) from: Batch,
    /// Their new identities, unless they were deleted.
    pub(crate) to: Option<Batch>,
}

struct Heard {
    interest: Interest,
    /// Commits up to this time are of no interest.
    since: Time,
    departures: Vec<(Time, ArrangementId, Arc<Departure>)>,
    changes: HashMap<ArrangementId, HashSet<Key>>,
}

impl Watchers {
    /// `snapshot` gives the time after which to watch. No commit can slip by while it runs.
    pub(crate) fn watch(
        &self,
        interest: Interest,
        snapshot: impl FnOnce() -> Result<Time>,
    ) -> Result<Watch> {
        let (departures, changes) = Default::default();
        let heard = Arc::new(Mutex::new(Heard { interest, since: Time(0), departures, changes }));
        let mut locked = heard.lock();
        let mut watchers = self.0.lock();
        watchers.retain(|watcher| watcher.strong_count() > 0);
        watchers.push(Arc::downgrade(&heard));
        drop(watchers);
        locked.since = snapshot()?;
        drop(locked);
        Ok(Watch(heard))
    }

    pub(crate) fn tell(&self, time: Time, commit: &[Replaced]) {
        if commit.is_empty() {
            return;
        }
        let watchers: Vec<_> = self.0.lock().iter().filter_map(Weak::upgrade).collect();
        for watcher in watchers {
            let heard = &mut *watcher.lock();
            for Replaced { table, rows, departure } in commit.iter().filter(|_| time > heard.since)
            {
                match heard.interest {
                    Interest::Changes => heard.changes.entry(*table).or_default().extend(rows),
                    Interest::Departures => {
                        heard.departures.extend(departure.clone().map(|it| (time, *table, it)));
                    }
                }
            }
        }
    }
}

impl Watch {
    pub(crate) fn has_changed(&self, table: ArrangementId, rows: &[Key]) -> bool {
        let heard = self.0.lock();
        heard.changes.get(&table).is_some_and(|set| rows.iter().any(|row| set.contains(row)))
    }

    /// Those of the commits after `time`, in order for each row.
    pub(crate) fn departures(&self, table: ArrangementId, time: Time) -> Vec<Arc<Departure>> {
        let heard = self.0.lock();
        let wanted = heard.departures.iter().filter(|it| it.0 > time && it.1 == table);
        wanted.map(|(_, _, departure)| Arc::clone(departure)).collect()
    }
}
