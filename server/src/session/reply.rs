//! What a statement answers.

use std::cell::RefCell;
use std::fmt;
use std::rc::Rc;
use std::time::Instant;

use tidewell_data::{Batch, Column, Error, Result, Type};
use tidewell_dataflow::Cancel;
use tidewell_planner::Field;

use super::feed::{Feed, Pull, Source};
use super::{Formats, Load};
use crate::copy::CopyFormat;

pub(crate) enum Reply {
    /// The text held no statement.
    Empty,
    Done(Tag),
    Rows(Results),
    CopyOut(Results, CopyFormat),
    /// Feed it the client's data, and hand it to [`super::Session::finish_load`].
    CopyIn(Box<Load>),
}

/// Names a command that has completed.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Tag {
    Plain(&'static str),
    Counted(&'static str, u64),
}

/// Rows that are computed as they are taken.
pub(crate) struct Results {
    pub(crate) fields: Rc<[Field]>,
    /// How to send them if the client has no other way to choose.
    pub(crate) formats: Formats,
    /// Its count is filled in at the end.
    pub(super) tag: Tag,
    /// A cursor shares it with each `FETCH`.
    pub(super) feed: Rc<RefCell<Feed>>,
    pub(super) remaining: u64,
    pub(super) patience: Patience,
}

/// What to do when a subscription has no row ready.
#[derive(Clone, Copy)]
pub(super) enum Patience {
    Endless,
    /// Wait, until the deadline if there is one, but only for the first row.
    FirstRow(Option<Instant>),
    Spent,
}

pub(crate) struct Notice {
    pub(crate) severity: Severity,
    pub(crate) report: Error,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Severity {
    Notice,
    Warning,
    Error,
    Fatal,
}

impl Results {
    pub(super) fn new(fields: Rc<[Field]>, source: Source) -> Self {
        Self {
            fields,
            formats: Formats::default(),
            tag: Tag::Counted("SELECT", 0),
            feed: Rc::new(RefCell::new(Feed::new(source))),
            remaining: u64::MAX,
            patience: Patience::Endless,
        }
    }

    /// Rows of text that are known already, given a column at a time.
    pub(super) fn listing(
        command: &'static str,
        fields: Rc<[Field]>,
        columns: Vec<Column>,
    ) -> Self {
        let rows = columns.first().map_or(0, Column::len);
        let source = Source::Listed(Some(Batch::new(columns, vec![1; rows])));
        Self { tag: Tag::Plain(command), ..Self::new(fields, source) }
    }

    pub(crate) fn tag(&self, rows: u64) -> Tag {
        match self.tag {
            Tag::Counted(command, _) => Tag::Counted(command, rows),
            plain @ Tag::Plain(_) => plain,
        }
    }

    /// Takes at most `limit` rows. After [`Pull::Idle`], call [`Self::wait`].
    pub(crate) fn pull(&mut self, limit: u64, cancel: &Cancel) -> Result<Pull> {
        cancel.check()?;
        if self.remaining == 0 {
            return Ok(Pull::End);
        }
        let pulled = self.feed.borrow_mut().pull(limit.min(self.remaining), cancel)?;
        match (&pulled, self.patience) {
            (Pull::Idle, Patience::Spent) => return Ok(Pull::End),
            (Pull::Rows { .. }, Patience::FirstRow(_)) => self.patience = Patience::Spent,
            _ => {}
        }
        if let Pull::Rows { count, .. } = pulled {
            self.remaining -= count;
        }
        Ok(pulled)
    }

    pub(crate) fn wait(&mut self, cancel: &Cancel) -> Result<()> {
        let mut deadline = None;
        if let Patience::FirstRow(until) = self.patience {
            (deadline, self.patience) = (until, Patience::Spent);
        }
        self.feed.borrow_mut().wait(deadline, cancel)
    }
}

pub(super) fn text_fields(names: &[&str]) -> Rc<[Field]> {
    names.iter().map(|&name| Field::new(name, Type::Text)).collect()
}

impl fmt::Display for Tag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Plain(command) => f.write_str(command),
            Self::Counted(command, rows) => write!(f, "{command} {rows}"),
        }
    }
}
