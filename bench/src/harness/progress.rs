//! The progress bar. It draws on standard error, and only on a terminal.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// Counts the stages of a benchmark, and clears itself when dropped.
pub(crate) struct Progress(ProgressBar);

impl Progress {
    pub(crate) fn new(stages: usize) -> Self {
        let style =
            ProgressStyle::with_template("{elapsed:>4} [{bar:24}] {pos}/{len} {prefix} {msg}")
                .expect("the template is valid")
                .progress_chars("=> ");
        let bar =
            ProgressBar::new(stages as u64).with_style(style).with_finish(ProgressFinish::AndClear);
        bar.enable_steady_tick(Duration::from_millis(500));
        Self(bar)
    }

    /// Runs one of the stages.
    pub(crate) async fn stage<T>(
        &self,
        name: impl Into<String>,
        work: impl Future<Output = T>,
    ) -> T {
        self.0.set_prefix(name.into());
        self.0.set_message("");
        let result = work.await;
        self.0.inc(1);
        result
    }

    /// Says what the current stage is doing.
    pub(crate) fn detail(&self, detail: impl Into<String>) {
        self.0.set_message(format!("({})", detail.into()));
    }
}
