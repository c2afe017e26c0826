//! A connection's timeouts, and the watch for its hang-up.
//!
//! The connection only notes what it is doing, which takes no system call. The accepting thread
//! patrols: it ends what is overdue, and watches the socket of a statement that has run for long.

use std::net::Shutdown;
use std::os::fd::AsRawFd;
use std::time::{Duration, Instant};

use mio::unix::SourceFd;
use mio::{Interest, Token};
use tidewell_data::{Error, Result, SqlState};

use super::{Admission, Client, Clients};

/// The longest pause between patrols, and how long a statement runs before it is watched.
pub(super) const PATROL: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Activity {
    Statement,
    /// Working, but on nothing that a timeout ends, such as a commit.
    Between,
    Idle,
    IdleInTransaction,
}

pub(super) struct Clock {
    pub(super) activity: Activity,
    since: Instant,
    timeout: Option<Duration>,
    /// No longer than any timeout that the connection has had, so that a patrol comes before it.
    pause: Duration,
    is_watched: bool,
    has_timed_out: bool,
    /// Why the connection must end.
    pub(super) end: Option<Error>,
}

impl Default for Clock {
    fn default() -> Self {
        Self {
            activity: Activity::Idle,
            since: Instant::now(),
            timeout: None,
            pause: PATROL,
            is_watched: false,
            has_timed_out: false,
            end: None,
        }
    }
}

impl Admission<'_> {
    /// Fails if the connection must end.
    pub(crate) fn begin(&self, activity: Activity, timeout: Option<Duration>) -> Result<()> {
        let mut clock = self.client.clock.lock();
        clock.end.clone().map_or(Ok(()), Err)?;
        // A timeout that came too late is void, and so is a cancel of an idle connection.
        if std::mem::take(&mut clock.has_timed_out) || !clock.activity.is_busy() {
            self.client.cancel.reset();
        }
        if timeout.is_some() || activity.is_busy() && !clock.activity.is_busy() {
            clock.since = Instant::now();
        }
        (clock.activity, clock.timeout) = (activity, timeout);
        if let Some(timeout) = timeout.filter(|&timeout| timeout < clock.pause) {
            clock.pause = timeout;
            self.clients.wake();
        }
        Ok(())
    }

    /// Why the server has ended the connection, if it has.
    pub(crate) fn end(&self) -> Option<Error> {
        self.client.clock.lock().end.clone()
    }
}

impl Client {
    /// Returns how soon the next patrol must come.
    pub(super) fn patrol(&self, clients: &Clients, now: Instant) -> Duration {
        let mut clock = self.clock.lock();
        let elapsed = now.saturating_duration_since(clock.since);
        let is_long = clock.activity.is_busy() && elapsed >= PATROL;
        if clock.is_watched != is_long {
            let (source, token) = (&mut SourceFd(&self.socket.as_raw_fd()), self.key.id as usize);
            let changed = match is_long {
                true => clients.hang_ups.register(source, Token(token), Interest::READABLE),
                false => clients.hang_ups.deregister(source),
            };
            clock.is_watched ^= changed.is_ok();
        }
        match clock.timeout.map(|timeout| timeout.saturating_sub(elapsed)) {
            Some(Duration::ZERO) => self.time_out(&mut clock),
            Some(left) => return left.min(clock.pause),
            None => {}
        }
        clock.pause
    }

    fn time_out(&self, clock: &mut Clock) {
        clock.timeout = None;
        let (state, cause) = match clock.activity {
            Activity::Statement | Activity::Between => {
                clock.has_timed_out = true;
                let message = "canceling statement due to statement timeout";
                return self.cancel.cancel(Error::new(SqlState::QUERY_CANCELED, message));
            }
            Activity::Idle => (SqlState::IDLE_SESSION_TIMEOUT, "idle-session"),
            Activity::IdleInTransaction => {
                (SqlState::IDLE_IN_TRANSACTION_SESSION_TIMEOUT, "idle-in-transaction")
            }
        };
        clock.end =
            Some(Error::new(state, format!("terminating connection due to {cause} timeout")));
        // That wakes the thread. It fails only if the client has gone already.
        let _ = self.socket.shutdown(Shutdown::Read);
    }
}

impl Activity {
    fn is_busy(self) -> bool {
        matches!(self, Self::Statement | Self::Between)
    }
}
