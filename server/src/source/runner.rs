//! The two threads of a source, each of which tries again for as long as it fails.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use tidewell_data::{Error, Result, SqlState, interrupt};
use tidewell_dataflow::Cancel;
use tidewell_planner::{Source, Table};

use super::mirror::Mirror;
use super::{Address, Phase, Status, follower, monitor};
use crate::background::Background;
use crate::database::Database;

/// The pause after a failure doubles from the first to the second.
const SHORTEST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// What a source is to follow. None of it changes but under a [`super::Pause`].
pub(super) struct Assignment {
    pub(super) database: Arc<Database>,
    pub(super) name: String,
    pub(super) source: Arc<Source>,
    pub(super) address: Address,
    pub(super) tables: Vec<Arc<Table>>,
    pub(super) status: Arc<Status>,
}

/// Dropping it stops the threads.
pub(super) struct Runner {
    _threads: [Background; 2],
}

impl Assignment {
    /// There is none if the committed catalog has no such source.
    pub(super) fn new(
        database: &Arc<Database>,
        name: &str,
        status: &Arc<Status>,
    ) -> Result<Option<Self>> {
        let catalog = database.catalog();
        let Some(source) = catalog.source(name) else { return Ok(None) };
        Ok(Some(Self {
            database: Arc::clone(database),
            name: name.to_owned(),
            address: Address::parse(&source.connection)?,
            source: Arc::clone(source),
            tables: catalog.source_tables(name).map(|(table, _)| Arc::clone(table)).collect(),
            status: Arc::clone(status),
        }))
    }
}

impl Runner {
    pub(super) fn start(assignment: Assignment) -> Result<Self> {
        assignment.status.enter(Phase::Connecting, None);
        let assignment = Arc::new(assignment);
        let start = |name, job: fn(&Assignment, &Cancel)| {
            let assignment = Arc::clone(&assignment);
            let started = Background::every(Duration::ZERO, name, move |stop| {
                job(&assignment, stop);
                interrupt::flush();
                // Only a new runner takes up a job that has ended.
                let _ = stop.wait(None, || None::<()>);
            });
            started.map_err(|error| Error::internal(format!("could not start a thread: {error}")))
        };
        Ok(Self { _threads: [start("follower", follow)?, start("monitor", watch)?] })
    }
}

fn follow(assignment: &Assignment, stop: &Cancel) {
    let attempt = || follower::follow(assignment, None, stop);
    persist(stop, attempt, |error| {
        if assignment.status.enter_anew(Phase::Connecting, error) {
            log!("source {:?}: {:?}; trying again", assignment.name, error.message);
        }
        // What the monitor has found may be why there is no stream. It is kept if this fails.
        let _ = Mirror::new(assignment, stop).commit_findings();
    });
}

fn watch(assignment: &Assignment, stop: &Cancel) {
    let attempt = || monitor::watch(assignment, stop);
    persist(stop, attempt, |error| assignment.status.note_blindness(Some(error.clone())));
}

/// Returns when an attempt succeeds, or at `stop`.
fn persist(stop: &Cancel, attempt: impl Fn() -> Result<()>, report: impl Fn(&Error)) {
    let mut pause = SHORTEST_PAUSE;
    loop {
        let began = Instant::now();
        let outcome = catch_unwind(AssertUnwindSafe(&attempt)).map_err(interrupt::cause).flatten();
        let (Err(error), Ok(())) = (outcome, stop.check()) else { return };
        report(&error);
        if error.state == SqlState::OUT_OF_MEMORY {
            // Upstream will decode the same transaction again, so spare it.
            pause = LONGEST_PAUSE;
        } else if began.elapsed() > LONGEST_PAUSE {
            pause = SHORTEST_PAUSE;
        }
        if stop.wait(Some(Instant::now() + pause), || None::<()>).is_err() {
            return;
        }
        pause = LONGEST_PAUSE.min(2 * pause);
    }
}

#[cfg(test)]
mod tests {
    use std::cell::{Cell, RefCell};

    use super::*;

    /// A pause may run long, so only its least length is checked.
    #[test]
    fn failures_are_reported_and_tried_again_after_pauses_that_double() {
        let (starts, reports) = (RefCell::new(Vec::new()), Cell::new(0));
        let attempt = || {
            starts.borrow_mut().push(Instant::now());
            if starts.borrow().len() > 3 { Ok(()) } else { Err(Error::internal("cut off")) }
        };
        persist(&Cancel::new(), attempt, |_| reports.set(reports.get() + 1));
        let starts = starts.into_inner();
        assert_eq!((starts.len(), reports.get()), (4, 3));
        for (pair, factor) in starts.windows(2).zip([1, 2, 4]) {
            assert!(pair[1] - pair[0] >= factor * SHORTEST_PAUSE);
        }
    }
}
