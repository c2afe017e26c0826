//! A connection's loop over messages, its recovery from errors, and the simple protocol.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::time::{Duration, Instant};

use tidewell_data::interrupt::{self, Intent, Serving};
use tidewell_data::{Error, Result, SqlState, Value};

use super::decode::{Message, tag};
use super::outbox::Signal;
use super::{Channel, Inbox, Outbox, say_farewell};
use crate::clients::{Activity, Admission};
use crate::memory;
use crate::server::Shared;
use crate::session::{Block, Company, Prepared, Reply, Session, Severity};

/// After a batch that took this long, the time to tidy the thread's memory does not matter.
const LONG_BATCH: Duration = Duration::from_millis(20);

pub(super) struct Connection<'a> {
    pub(super) inbox: Inbox<&'a Channel<'a>>,
    pub(super) outbox: Outbox<'a>,
    pub(super) session: Session,
    pub(super) admission: &'a Admission<'a>,
    /// What the position of an error refers to.
    pub(super) text: Option<Rc<str>>,
    pub(super) batch: Batch,
    /// Whether the time of a statement is running.
    is_timed: bool,
    shared: &'a Shared,
}

/// How far the messages since the last `ReadyForQuery` have got.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Batch {
    Fresh,
    /// A statement has been executed.
    Begun,
    /// All is skipped until `Sync`.
    Failed,
}

impl<'a> Connection<'a> {
    pub(super) fn new(
        inbox: Inbox<&'a Channel<'a>>,
        outbox: Outbox<'a>,
        session: Session,
        admission: &'a Admission<'a>,
        shared: &'a Shared,
    ) -> Self {
        Self {
            inbox,
            outbox,
            session,
            admission,
            text: None,
            batch: Batch::Fresh,
            is_timed: false,
            shared,
        }
    }

    pub(super) fn serve(mut self) {
        let _serving = Serving::new(self.admission.cancel().task());
        let mut body = Vec::new();
        let error = loop {
            if let Err(error) = self.serve_batch(&mut body) {
                let ended = self.shared.clients.check_running().err().or(self.admission.end());
                break ended.unwrap_or(error);
            }
        };
        // Whoever sees the connection close must find its transaction gone.
        drop(self.session);
        say_farewell(&mut self.outbox, &error);
    }

    /// Runs a statement up to where it has rows to send, or wants data.
    pub(super) fn start(
        &mut self,
        prepared: &Prepared,
        parameters: Vec<Value>,
        company: Company,
    ) -> Result<Reply> {
        self.session.declare_intent(prepared)?;
        let reply = self.session.execute(prepared, parameters, company, &mut |notice| {
            self.outbox.report(notice.severity, &notice.report, &prepared.text);
            // The hang-up of a client that has gone stops the statement.
            let _ = self.outbox.flush();
        });
        self.send_notices(&prepared.text);
        reply
    }

    fn send_notices(&mut self, text: &str) {
        for notice in self.session.take_notices() {
            self.outbox.report(notice.severity, &notice.report, text);
        }
    }

    /// Serves messages up to a `ReadyForQuery`. An error ends the connection.
    fn serve_batch(&mut self, body: &mut Vec<u8>) -> Result<()> {
        let (idleness, timeout) = self.session.idleness();
        self.admission.begin(idleness, timeout)?;
        self.inbox.peek()?;
        self.admission.begin(Activity::Between, None)?;
        self.shared.clients.check_running()?;
        let started = Instant::now();
        loop {
            let tag = self.inbox.read(body)?;
            if self.batch == Batch::Failed && !matches!(tag, tag::SYNC | tag::TERMINATE) {
                continue;
            }
            let ends_batch = matches!(tag, tag::QUERY | tag::SYNC | tag::FUNCTION_CALL);
            let outcome = catch_unwind(AssertUnwindSafe(|| {
                self.inbox.check_whole()?;
                self.handle(Message::decode(tag, body)?)
            }));
            if let Err(error) = outcome.unwrap_or_else(|unwound| Err(interrupt::cause(unwound))) {
                self.recover(error)?;
                if !ends_batch {
                    // The client's `Flush` would be skipped.
                    self.outbox.flush()?;
                }
            }
            if ends_batch {
                break;
            }
            self.outbox.flush_if_full()?;
        }
        (self.batch, self.text) = (Batch::Fresh, None);
        self.session.settings().report(|name, value| self.outbox.parameter_status(name, value));
        self.outbox.ready(self.session.block());
        self.outbox.flush()?;
        if started.elapsed() > LONG_BATCH {
            *body = Vec::new();
            memory::release_thread_cache();
        }
        self.shared.trimmer.note_activity();
        let task = self.admission.cancel().task();
        interrupt::charge();
        task.set_intent(Intent::Compute);
        if self.session.block() == Block::Implicit {
            task.settle();
        }
        Ok(())
    }

    /// A statement's time starts with the first message about it.
    fn start_time(&mut self) -> Result<()> {
        if std::mem::replace(&mut self.is_timed, true) {
            return Ok(());
        }
        self.admission.begin(Activity::Statement, self.session.settings().statement_timeout())
    }

    fn stop_time(&mut self) -> Result<()> {
        if !std::mem::take(&mut self.is_timed) {
            return Ok(());
        }
        self.admission.begin(Activity::Between, None)
    }

    /// As in PostgreSQL, the statement's timeout does not apply to the commit.
    pub(super) fn end_batch(&mut self) -> Result<()> {
        self.stop_time()?;
        let outcome = self.session.end_batch();
        self.send_notices("");
        outcome
    }

    fn handle(&mut self, message: Message<'_>) -> Result<()> {
        use Message::{Bind, Describe, Execute, Parse, Query};
        if matches!(message, Query(_) | Parse { .. } | Bind(_) | Describe(_) | Execute { .. }) {
            self.start_time()?;
        }
        match message {
            Message::Query(text) => self.query(text),
            Message::Parse { name, text, oids } => self.parse(name, text, &oids),
            Message::Bind(bind) => self.bind(bind),
            Message::Describe(target) => self.describe(target),
            Message::Execute { portal, limit } => {
                self.execute(portal, limit).and_then(|()| self.stop_time())
            }
            Message::Close(target) => {
                self.close(target);
                Ok(())
            }
            Message::Flush => self.outbox.flush(),
            Message::Sync => self.end_batch(),
            Message::Terminate => Err(crate::clients::connection_lost()),
            // What was on its way when a `COPY` failed.
            Message::CopyData(_) | Message::CopyDone | Message::CopyFail(_) => Ok(()),
        }
    }

    /// Reports an error, or passes it on if the connection cannot outlive it.
    fn recover(&mut self, error: Error) -> Result<()> {
        if [SqlState::CONNECTION_FAILURE, SqlState::ADMIN_SHUTDOWN].contains(&error.state) {
            return Err(error);
        }
        self.stop_time()?;
        let error = self.session.censor(error);
        self.session.fail();
        self.batch = Batch::Failed;
        self.outbox.report(Severity::Error, &error, self.text.as_deref().unwrap_or_default());
        Ok(())
    }

    fn query(&mut self, text: &str) -> Result<()> {
        let text = Rc::clone(self.text.insert(text.into()));
        self.session.close_statement("");
        self.session.close_portal("");
        let statements = tidewell_syntax::parse(&text)?;
        let count = statements.len();
        let alone = count == 1 && self.batch == Batch::Fresh;
        let company = if alone { Company::Alone } else { Company::Accompanied };
        if count == 0 {
            self.outbox.signal(Signal::EmptyQuery);
            return self.end_batch();
        }
        for (number, statement) in (1..).zip(statements) {
            let prepared = Prepared::new(Rc::clone(&text), Some(statement));
            let reply = self.start(&prepared, Vec::new(), company)?;
            if let Reply::Rows(results) = &reply {
                self.outbox.row_description(Some(&results.fields), &results.formats);
            }
            let tag = self.answer(reply)?;
            // A commit that fails takes the place of the last statement's completion.
            if number == count {
                self.end_batch()?;
            } else {
                self.stop_time()?;
                self.start_time()?;
            }
            self.complete(tag);
            self.outbox.flush_if_full()?;
        }
        Ok(())
    }
}
