//! The updates that every contestant applies, and the figures that each reports.

use std::num::{NonZeroU32, NonZeroUsize};
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::generate::{Churn, Update, Writes};
use super::model::Digest;
use crate::harness::latency::{Latencies, OpenLoop};
use crate::harness::report::{Figures, Unit};

/// The time from an empty system to a readable answer.
pub(crate) const LOAD: &str = "load";
pub(crate) const PEAK_MEMORY: &str = "peak memory";
pub(crate) const UPDATE_MEDIAN: &str = "update p50";
pub(crate) const BATCHED: &str = "updates in batches";

#[derive(clap::Args)]
#[command(next_help_heading = "Phases")]
pub(crate) struct ScriptOptions {
    /// Commits of one update, each awaited; an update removes one edge and adds one, or only adds one
    #[arg(long, default_value_t = 1000)]
    updates: usize,
    /// Commits of many updates
    #[arg(long, default_value_t = 10)]
    batches: usize,
    /// Updates in each batch
    #[arg(long, default_value_t = 1000, value_parser = clap::value_parser!(u16).range(1..=16_000))]
    batch_size: u16,
    /// Commits a second to offer in the open loop
    #[arg(long, value_delimiter = ',', default_value = "250,1000,4000")]
    rates: Vec<NonZeroU32>,
    /// How long to offer each rate; 0 skips the open loop
    #[arg(long, default_value_t = 2)]
    rate_seconds: u16,
    /// Skip all updates
    #[arg(long)]
    load_only: bool,
    /// Stop a contestant's run after this long, and report what it has finished
    #[arg(long, value_name = "SECONDS", default_value_t = 120)]
    time_limit: u32,
}

/// The phases that follow the load, in order.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Script {
    pub(crate) singles: Vec<Update>,
    /// All of one size.
    pub(crate) batches: Vec<Vec<Update>>,
    pub(crate) offers: Vec<Offer>,
    /// For the load and the phases together.
    pub(crate) time_limit: Duration,
}

/// Updates to commit one by one at a fixed rate, without waiting for them.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Offer {
    pub(crate) per_second: u32,
    pub(crate) updates: Vec<Update>,
}

impl Script {
    pub(crate) fn draw(options: &ScriptOptions, writes: Writes, churn: &mut Churn) -> Result<Self> {
        let time_limit = Duration::from_secs(options.time_limit.into());
        let mut script = Script { time_limit, ..Script::default() };
        if options.load_only {
            return Ok(script);
        }
        let singles = |churn: &mut Churn, count| {
            (0..count).map(|_| churn.update(writes)).collect::<Result<_>>()
        };
        script.singles = singles(churn, options.updates)?;
        for _ in 0..options.batches {
            script.batches.push(churn.batch(writes, options.batch_size.into())?);
        }
        if let Some(seconds) = NonZeroUsize::new(options.rate_seconds.into()) {
            for rate in &options.rates {
                let updates = singles(churn, rate.get() as usize * seconds.get())?;
                script.offers.push(Offer { per_second: rate.get(), updates });
            }
        }
        Ok(script)
    }

    /// A step is a single update, a batch or a whole offer.
    pub(crate) fn steps(&self) -> impl Iterator<Item = &[Update]> {
        let offers = self.offers.iter().map(|offer| &offer.updates);
        self.singles.chunks(1).chain(self.batches.iter().chain(offers).map(Vec::as_slice))
    }

    /// How far a contestant got, unless it finished.
    pub(crate) fn shortfall(&self, outcome: &Outcome) -> Option<String> {
        let Some(&(mut steps, _)) = outcome.answers.last() else {
            return Some("before it had loaded the graph".to_owned());
        };
        let phases = [
            (self.singles.len(), "single updates"),
            (self.batches.len(), "batches"),
            (self.offers.len(), "open loops"),
        ];
        for (count, name) in phases {
            if steps < count {
                return Some(format!("after {steps} of the {count} {name}"));
            }
            steps -= count;
        }
        None
    }
}

/// What a contestant measured while it loaded the graph and followed a [`Script`].
#[derive(Default)]
pub(crate) struct Timings {
    pub(crate) load: Duration,
    pub(crate) peak_after_load: f64,
    pub(crate) singles: Latencies,
    pub(crate) batches: Vec<Duration>,
    pub(crate) offers: Vec<OpenLoop>,
    /// The peak after the single updates and the batches. An overloaded open loop queues work in
    /// proportion to the overload, so its peak is reported apart.
    pub(crate) peak: f64,
    pub(crate) peak_after_offers: f64,
}

impl Timings {
    pub(crate) fn add_to(&self, figures: &mut Figures, script: &Script) {
        let add_quantiles = |figures: &mut Figures, name: &str, latencies: &Latencies| {
            figures.add(format!("{name} p50"), Unit::Milliseconds, latencies.quantile_ms(0.5));
            figures.add(format!("{name} p99"), Unit::Milliseconds, latencies.quantile_ms(0.99));
        };
        figures.add(LOAD, Unit::Seconds, self.load.as_secs_f64());
        figures.add("peak memory of load", Unit::Megabytes, self.peak_after_load);
        figures.add(PEAK_MEMORY, Unit::Megabytes, self.peak);
        add_quantiles(figures, "update", &self.singles);
        let batched: usize = script.batches.iter().take(self.batches.len()).map(Vec::len).sum();
        let seconds = self.batches.iter().sum::<Duration>().as_secs_f64();
        figures.add(BATCHED, Unit::PerSecond, (batched > 0).then(|| batched as f64 / seconds));
        for offer in &self.offers {
            let name = format!("open loop at {}/s:", offer.offered);
            figures.add(format!("{name} achieved"), Unit::PerSecond, offer.achieved);
            add_quantiles(figures, &name, &offer.latencies);
        }
        if !self.offers.is_empty() {
            figures.add("peak memory with open loop", Unit::Megabytes, self.peak_after_offers);
        }
    }
}

/// One run of one contestant.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Outcome {
    pub(crate) figures: Figures,
    /// The answer after the load and after the last step that it finished, each with the number of
    /// steps taken. There is none if the load ran out of time.
    pub(crate) answers: Vec<(usize, Digest)>,
}
