//! Where commit times and `now()` come from.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use crate::Time;

/// From 1970, where times count from, to 2000, where timestamps do.
pub const EPOCH_MICROSECONDS: i64 = 946_684_800_000_000;

/// How long a wait may go without a look at the clock, which may have been set meanwhile.
const SYSTEM_GLANCE: Duration = Duration::from_secs(1);
const MANUAL_GLANCE: Duration = Duration::from_millis(5);

/// The system's clock, by default. Clones show the same time.
#[derive(Clone, Debug, Default)]
pub struct Clock(Option<Arc<AtomicU64>>);

impl Clock {
    /// A clock that moves only by [`Self::set`].
    pub fn manual(start: Time) -> Self {
        Self(Some(Arc::new(AtomicU64::new(start.0))))
    }

    /// It does nothing to the system's clock.
    pub fn set(&self, time: Time) {
        self.0.iter().for_each(|shown| shown.store(time.0, Ordering::SeqCst));
    }

    pub fn now(&self) -> Time {
        Time(match &self.0 {
            Some(shown) => shown.load(Ordering::SeqCst),
            None => {
                SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |it| it.as_micros() as u64)
            }
        })
    }

    /// As a value of `timestamptz`.
    pub fn timestamp(&self) -> i64 {
        timestamp(self.now())
    }

    /// The start of a stretch of this length that ends now.
    pub fn earliest_within(&self, length: Duration) -> Time {
        before(self.now(), length)
    }

    /// When to look whether `time` has come.
    pub(crate) fn instant_of(&self, time: Time) -> Instant {
        let left = Duration::from_micros(time.0.saturating_sub(self.now().0));
        Instant::now() + left.min(if self.0.is_some() { MANUAL_GLANCE } else { SYSTEM_GLANCE })
    }
}

pub(crate) fn before(time: Time, length: Duration) -> Time {
    Time(time.0.saturating_sub(length.as_micros().try_into().unwrap_or(u64::MAX)))
}

pub(crate) fn timestamp(time: Time) -> i64 {
    time.0 as i64 - EPOCH_MICROSECONDS
}
