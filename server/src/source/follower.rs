//! Reads a slot's stream, and decides when to commit and what to confirm.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use postgres_protocol::escape::escape_identifier;
use tidewell_data::Result;
use tidewell_data::interrupt::{self, Intent, Serving, Task};
use tidewell_dataflow::{Cancel, Clock};
use tidewell_functions::format::Lsn;

use super::mirror::Mirror;
use super::runner::Assignment;
use super::upstream::pgoutput::{Message, status_update};
use super::upstream::{Link, Purpose};
use super::{Phase, slot};

/// Under load, transactions gather for this long after a commit began, so that they share the next.
const SHORTEST_GAP: Duration = Duration::from_millis(5);

/// With a backlog, they gather for this long.
const LONGEST_GATHERING: Duration = Duration::from_millis(25);

/// How often upstream is told the position, and how often that is stored if no row changes.
const REPORT_EVERY: Duration = Duration::from_secs(1);

struct Follower<'a> {
    mirror: Mirror<'a>,
    /// It is charged for the changes that have not been committed.
    task: Arc<Task>,
    until: Lsn,
    /// The mirror has been given just the transactions that commit before it.
    received: Lsn,
    is_in_transaction: bool,
    /// Upstream has asked for a reply, as it does before a timeout and before it shuts down.
    owes_reply: bool,
    /// When the last commit began and ended.
    committed: (Instant, Instant),
}

/// Returns at `until`, or if the slot is lost. After an error, what was not committed comes again.
pub(super) fn follow(assignment: &Assignment, until: Option<Lsn>, cancel: &Cancel) -> Result<()> {
    let Assignment { source, address, status, .. } = assignment;
    let (mut mirror, start) = (Mirror::new(assignment, cancel), status.position());
    let mut link = Link::open(address, Purpose::Replication, cancel)?;
    if let Some(loss) = slot::loss(&mut link, source, start)? {
        let loss = mirror.lose_all(loss)?;
        status.enter(Phase::Failed, Some(loss));
        return Ok(());
    }
    if until.is_none() {
        slot::drop_strays(&mut link, &source.slot);
    }
    // A command of replication has no escapes but the doubled quote.
    let publication = escape_identifier(&source.publication).replace('\'', "''");
    link.start_copy(&format!(
        "START_REPLICATION SLOT {} LOGICAL {start} (proto_version '1', publication_names '{publication}')",
        escape_identifier(&source.slot)
    ))?;
    if until.is_none() {
        status.begin_stream();
    }
    let follower = Follower {
        mirror,
        task: Arc::default(),
        until: until.unwrap_or(Lsn(u64::MAX)),
        received: start,
        is_in_transaction: false,
        owes_reply: false,
        committed: (Instant::now(), Instant::now()),
    };
    follower.run(&mut link, REPORT_EVERY.min(address.longest_silence / 4))
}

impl Follower<'_> {
    fn run(mut self, link: &mut Link, report_every: Duration) -> Result<()> {
        self.task.set_intent(Intent::Store);
        let (_serving, mut reported) = (Serving::new(&self.task), Instant::now());
        while self.received < self.until {
            if let Some(data) = link.streamed()? {
                self.take(Message::decode(data)?);
                if !self.is_in_transaction && self.committed.1.elapsed() > LONGEST_GATHERING {
                    self.commit(link, false)?;
                }
                continue;
            }
            if self.owes_reply || reported.elapsed() >= report_every {
                if !self.is_in_transaction {
                    self.commit(link, true)?;
                }
                let is_quiet = link.silence() >= report_every;
                link.stream(&status_update(
                    self.mirror.durable(),
                    Clock::default().timestamp(),
                    is_quiet,
                ))?;
                (reported, self.owes_reply) = (Instant::now(), false);
            }
            self.mirror.check_room()?;
            if link.receive_now()? {
                continue;
            }
            if !self.is_in_transaction {
                let early = SHORTEST_GAP.checked_sub(self.committed.0.elapsed());
                if let Some(early) = early.filter(|_| self.mirror.has_changes()) {
                    thread::sleep(early);
                    continue;
                }
                self.commit(link, false)?;
            }
            link.receive()?;
        }
        self.commit(link, true)
    }

    fn take(&mut self, message: Message<'_>) {
        match message {
            Message::Keepalive { sent, wants_reply } => {
                self.owes_reply |= wants_reply;
                if !self.is_in_transaction {
                    self.received = self.received.max(sent).min(self.until);
                }
            }
            Message::Begin(commit) if commit >= self.until => self.received = self.until,
            Message::Begin(_) => self.is_in_transaction = true,
            Message::Commit(end) => {
                (self.received, self.is_in_transaction) = (self.received.max(end), false);
            }
            change => self.mirror.take(change),
        }
    }

    /// A position that no row comes with is stored only if it `must_last`.
    fn commit(&mut self, link: &mut Link, must_last: bool) -> Result<()> {
        let (began, has_changes) = (Instant::now(), self.mirror.has_changes());
        self.mirror.commit(self.received, must_last)?;
        if has_changes {
            self.committed = (began, Instant::now());
            interrupt::charge();
            self.task.settle();
        }
        link.excuse_silence(began.elapsed());
        Ok(())
    }
}
