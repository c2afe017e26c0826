//! How many commits a loop works on at once.
//!
//! Light commits are best run together, since they then share each round's fixed cost. Heavy ones
//! are best run alone: a key that `n` of them change must be visited at up to `n²` joins of their
//! times. So commits enter a loop in groups, which grow for as long as they turn out light.

use std::time::{Duration, Instant};

/// A group that takes longer than this for each commit is heavy.
const LIGHT_COMMIT: Duration = Duration::from_millis(5);
const LARGEST_GROUP: usize = 128;

pub(super) struct Pace {
    size: usize,
    /// When the group in flight was sent, and how many commits it has.
    running: Option<(Instant, usize)>,
}

impl Default for Pace {
    fn default() -> Self {
        Self { size: 1, running: None }
    }
}

impl Pace {
    /// How many more commits may be sent, given how many are in flight.
    pub(super) fn allowance(&mut self, in_flight: usize) -> usize {
        if in_flight > 0 {
            return 0;
        }
        match self.running.take() {
            Some((sent, commits)) if sent.elapsed() > LIGHT_COMMIT * commits as u32 => {
                self.size = 1
            }
            Some((_, commits)) => self.size = (2 * commits).min(LARGEST_GROUP),
            None => {}
        }
        self.size
    }

    pub(super) fn note_sent(&mut self) {
        self.running.get_or_insert((Instant::now(), 0)).1 += 1;
    }
}
