//! Latency statistics, and the fixed schedule of an open loop.

use std::time::{Duration, Instant};

use tokio::sync::mpsc;

/// Every sample is kept, so quantiles are exact.
#[derive(Default)]
pub(crate) struct Latencies(Vec<Duration>);

impl Latencies {
    pub(crate) fn record(&mut self, latency: Duration) {
        self.0.push(latency);
    }

    /// The nearest-rank quantile in milliseconds, or `None` without samples.
    pub(crate) fn quantile_ms(&self, quantile: f64) -> Option<f64> {
        let mut sorted = self.0.clone();
        sorted.sort_unstable();
        let rank = (quantile * sorted.len() as f64).ceil() as usize;
        let sample = sorted.get(rank.saturating_sub(1))?;
        Some(sample.as_secs_f64() * 1e3)
    }

    pub(crate) fn mean_ms(&self) -> Option<f64> {
        let total: Duration = self.0.iter().sum();
        (!self.0.is_empty()).then(|| total.as_secs_f64() * 1e3 / self.0.len() as f64)
    }
}

/// Evenly spaced moments that do not move when the system under test falls behind.
#[derive(Clone, Copy)]
pub(crate) struct Schedule {
    pub(crate) start: Instant,
    pub(crate) per_second: u32,
}

impl Schedule {
    pub(crate) fn due(&self, index: usize) -> Instant {
        self.start + Duration::from_secs_f64(index as f64 / f64::from(self.per_second))
    }

    /// How many are due by then.
    pub(crate) fn due_by(&self, time: Instant) -> usize {
        (time.saturating_duration_since(self.start).as_secs_f64() * f64::from(self.per_second))
            as usize
            + 1
    }

    /// Yields `0..count`, each when it is due. A thread keeps the time, as tokio's timer rounds up
    /// to a millisecond, which is more than the latencies being measured.
    pub(crate) fn ticks(self, count: usize) -> mpsc::UnboundedReceiver<usize> {
        let (sender, receiver) = mpsc::unbounded_channel();
        std::thread::spawn(move || {
            for index in 0..count {
                std::thread::sleep(self.due(index).saturating_duration_since(Instant::now()));
                if sender.send(index).is_err() {
                    break;
                }
            }
        });
        receiver
    }

    /// Measures each request from when it was due, so that queueing counts.
    pub(crate) fn outcome(&self, completions: &[Instant]) -> OpenLoop {
        let mut latencies = Latencies::default();
        for (index, completed) in completions.iter().enumerate() {
            latencies.record(completed.saturating_duration_since(self.due(index)));
        }
        let planned_end = self.due(completions.len());
        let end = completions.last().map_or(planned_end, |&last| last.max(planned_end));
        OpenLoop {
            offered: self.per_second,
            achieved: completions.len() as f64 / (end - self.start).as_secs_f64(),
            latencies,
        }
    }
}

/// How a system coped with a [`Schedule`]. Rates are requests a second.
pub(crate) struct OpenLoop {
    pub(crate) offered: u32,
    pub(crate) achieved: f64,
    pub(crate) latencies: Latencies,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_take_the_nearest_rank() {
        let latencies = Latencies((1..=100).rev().map(Duration::from_secs).collect());
        assert_eq!(latencies.quantile_ms(0.5), Some(50_000.0));
        assert_eq!(latencies.quantile_ms(0.99), Some(99_000.0));
        assert_eq!(latencies.mean_ms(), Some(50_500.0));
        assert_eq!(Latencies::default().quantile_ms(0.5), None);
    }

    #[test]
    fn a_backlog_counts_against_latency_and_rate() {
        let start = Instant::now();
        let completions = [2, 4, 6, 8].map(|seconds| start + Duration::from_secs(seconds));
        let outcome = Schedule { start, per_second: 1 }.outcome(&completions);
        assert_eq!(outcome.achieved, 0.5);
        assert_eq!(outcome.latencies.quantile_ms(1.0), Some(5_000.0));
    }
}
