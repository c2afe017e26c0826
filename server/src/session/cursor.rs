//! Portals and cursors: statements that have their parameters, and may be partly read.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Instant;

use tidewell_data::{Batch, Env, Error, Result, SqlState, Value};
use tidewell_planner::{Field, Work};
use tidewell_syntax::ast::{Declare, Fetch, FetchDirection, Ident};

use super::feed::Source;
use super::reply::Patience;
use super::{Prepared, Pull, Reply, Results, Session, Tag};
use crate::options;

pub(crate) struct Portal {
    pub(crate) fields: Option<Rc<[Field]>>,
    pub(crate) formats: Formats,
    /// Whoever runs the portal takes this, and puts back what is left.
    pub(crate) state: Cell<PortalState>,
    pub(crate) lifetime: Cell<Lifetime>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Lifetime {
    Transaction,
    /// `WITH HOLD`, in a transaction that has yet to commit.
    Promised,
    Session,
}

#[derive(Default)]
pub(crate) enum PortalState {
    Bound(Rc<Prepared>, Vec<Value>),
    Open(Results),
    #[default]
    Finished,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Text,
    Binary,
}

/// A format for each value, or one for all, or none for text.
#[derive(Clone, Debug, Default)]
pub(crate) struct Formats(pub(crate) Vec<Format>);

impl Formats {
    #[inline]
    pub(crate) fn get(&self, at: usize) -> Format {
        self.0.get(at).or(self.0.first()).copied().unwrap_or(Format::Text)
    }

    pub(crate) fn suits(&self, values: usize) -> bool {
        self.0.len() <= 1 || self.0.len() == values
    }
}

impl Session {
    pub(crate) fn open_portal(&mut self, name: &str, portal: Portal) -> Result<()> {
        if !name.is_empty() && self.portals.contains_key(name) {
            let message = format!("cursor \"{name}\" already exists");
            return Err(Error::new(SqlState::DUPLICATE_CURSOR, message));
        }
        self.portals.insert(name.to_owned(), Rc::new(portal));
        Ok(())
    }

    pub(crate) fn portal(&self, name: &str) -> Result<Rc<Portal>> {
        self.portals.get(name).cloned().ok_or_else(|| missing("portal", name))
    }

    pub(crate) fn close_portal(&mut self, name: &str) {
        self.portals.remove(name);
    }

    pub(super) fn declare(
        &mut self,
        prepared: &Prepared,
        declare: &Declare,
        env: &Env,
    ) -> Result<&'static str> {
        if declare.scroll == Some(true) {
            return Err(Error::unsupported("a SCROLL cursor"));
        }
        if !declare.hold && !self.in_block() {
            return Err(super::transaction::outside_block("DECLARE CURSOR"));
        }
        match &self.compile(prepared)?.work {
            Work::Write(write) if write.changes().next().is_some() => {
                let message = "DECLARE CURSOR must not contain data-modifying statements in WITH";
                return Err(Error::new(SqlState::FEATURE_NOT_SUPPORTED, message));
            }
            Work::Write(_) if declare.hold => {
                return Err(Error::unsupported("a cursor WITH HOLD that locks rows"));
            }
            Work::Subscribe(_) if declare.hold => {
                return Err(Error::unsupported("a cursor WITH HOLD for a subscription"));
            }
            _ => {}
        }
        let (Reply::Rows(results) | Reply::CopyOut(results, _)) = self.run(prepared, env)? else {
            let message = "a cursor needs a statement that returns rows";
            return Err(Error::new(SqlState::SYNTAX_ERROR, message));
        };
        let (results, lifetime) = if declare.hold {
            (self.compute_whole(results)?, Lifetime::Promised)
        } else {
            (results, Lifetime::Transaction)
        };
        let portal = Portal {
            lifetime: Cell::new(lifetime),
            fields: Some(Rc::clone(&results.fields)),
            formats: Formats(vec![if declare.binary { Format::Binary } else { Format::Text }]),
            state: Cell::new(PortalState::Open(results)),
        };
        self.open_portal(&declare.name.name, portal)?;
        Ok("DECLARE CURSOR")
    }

    /// A held cursor keeps only its rows, so that it pins no table and cannot fail later.
    fn compute_whole(&self, mut results: Results) -> Result<Results> {
        let mut all = Batch::empty(results.fields.len());
        while let Pull::Rows { batch, .. } = results.pull(u64::MAX, &self.cancel)? {
            all.append(batch);
        }
        Ok(Results::new(results.fields, Source::Listed(Some(all))))
    }

    /// Comes before a commit, which may yet fail.
    pub(super) fn close_unheld_portals(&mut self) {
        self.portals.retain(|_, portal| portal.lifetime.get() != Lifetime::Transaction);
    }

    /// Comes after a commit.
    pub(super) fn hold_portals(&mut self) {
        self.portals.values().for_each(|portal| portal.lifetime.set(Lifetime::Session));
    }

    pub(super) fn roll_back_portals(&mut self) {
        self.portals.retain(|_, portal| portal.lifetime.get() == Lifetime::Session);
    }

    pub(super) fn fetch(&mut self, fetch: &Fetch) -> Result<Results> {
        let name = &fetch.cursor.name;
        let cursor = self.portal(name).map_err(|_| missing("cursor", name))?;
        let remaining = match fetch.direction {
            FetchDirection::Forward(rows @ 1..) => rows as u64,
            FetchDirection::ForwardAll => u64::MAX,
            _ => return Err(Error::unsupported("moving a cursor other than forward")),
        };
        let patience = Patience::FirstRow(deadline(fetch)?);
        let PortalState::Open(open) = cursor.state.take() else {
            let message = format!("portal \"{name}\" cannot be run");
            return Err(Error::new(SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE, message));
        };
        let (fields, feed) = (Rc::clone(&open.fields), Rc::clone(&open.feed));
        cursor.state.set(PortalState::Open(open));
        self.transaction.fetched = Some(Rc::downgrade(&cursor));
        let (formats, tag) = (cursor.formats.clone(), Tag::Counted("FETCH", 0));
        Ok(Results { fields, formats, tag, feed, remaining, patience })
    }

    /// `MOVE`. On a subscription, it skips what is ready.
    pub(super) fn skip(&mut self, fetch: &Fetch) -> Result<Tag> {
        let (mut results, mut skipped) = (self.fetch(fetch)?, 0);
        while let Pull::Rows { count, .. } = results.pull(u64::MAX, &self.cancel)? {
            skipped += count;
        }
        Ok(Tag::Counted("MOVE", skipped))
    }

    pub(super) fn close_cursors(&mut self, name: Option<&Ident>) -> Result<&'static str> {
        let Some(Ident { name, .. }) = name else {
            self.portals.clear();
            return Ok("CLOSE CURSOR ALL");
        };
        self.portals.remove(name).map(|_| "CLOSE CURSOR").ok_or_else(|| missing("cursor", name))
    }
}

fn deadline(fetch: &Fetch) -> Result<Option<Instant>> {
    let mut deadline = None;
    for option in &fetch.options {
        if option.name.name != "timeout" {
            return Err(options::unrecognized(option));
        }
        let text = options::text(option)?;
        let timeout = options::duration(text).ok_or_else(|| {
            Error::new(SqlState::INVALID_PARAMETER_VALUE, format!("invalid timeout: \"{text}\""))
                .with_hint("Write a number and a unit, such as '500ms' or '2 seconds'.")
        })?;
        deadline = Instant::now().checked_add(timeout);
    }
    Ok(deadline)
}

fn missing(noun: &str, name: &str) -> Error {
    Error::new(SqlState::INVALID_CURSOR_NAME, format!("{noun} \"{name}\" does not exist"))
}
