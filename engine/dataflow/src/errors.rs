//! Errors as a collection: they have counts, and retract like the rows that caused them.

use std::sync::{Arc, LazyLock};

use tidewell_data::{Batch, Column, Datum, Diff, Error, Fault, SqlState};
use tidewell_plan::Layout;

use crate::arrangement::{Run, Snapshot};

/// The most copies of one row. It leaves room to sum counts without overflow.
pub(crate) const MAX_COPIES: Diff = 1 << 48;

/// The columns of an error: state, message, detail, hint, the view where it arose, and a number
/// that keeps errors about different rows from cancelling.
pub(crate) const WIDTH: usize = 6;

/// Stands for the view where a table's error arose.
pub(crate) const NO_VIEW: &str = "";

pub(crate) static LAYOUT: LazyLock<Arc<Layout>> =
    LazyLock::new(|| Arc::new(Layout::new(WIDTH, Vec::new())));

/// What an operator has raised and retracted.
#[derive(Default)]
pub(crate) struct Errors {
    raised: Vec<Raised>,
    /// An error that no retraction can undo, because rows were lost with it.
    pub(crate) fatal: Option<Error>,
    /// The data has broken a condition of a fixed-point kernel, so the plain plan must take over.
    pub(crate) unfit: Option<&'static str>,
}

struct Raised {
    error: Error,
    about: i64,
    diff: Diff,
}

impl Errors {
    pub(crate) fn is_empty(&self) -> bool {
        self.raised.is_empty() && self.fatal.is_none() && self.unfit.is_none()
    }

    pub(crate) fn add(&mut self, error: Error, diff: Diff) {
        self.add_about(error, 0, diff);
    }

    pub(crate) fn add_about(&mut self, error: Error, about: i64, diff: Diff) {
        match self.raised.last_mut() {
            Some(last) if last.error == error && last.about == about => last.diff += diff,
            _ => self.raised.push(Raised { error, about, diff }),
        }
    }

    /// Takes the first fault of each row, and returns those rows in order.
    pub(crate) fn add_faults(&mut self, faults: &mut Vec<Fault>, diffs: &[Diff]) -> Vec<u32> {
        faults.sort_by_key(|fault| fault.row);
        faults.dedup_by_key(|fault| fault.row);
        let take = |Fault { row, error }| {
            self.add(error, diffs[row as usize]);
            row
        };
        faults.drain(..).map(take).collect()
    }

    /// The count of a row that is made from two others.
    #[inline]
    pub(crate) fn multiply(&mut self, left: Diff, right: Diff) -> Diff {
        match left.checked_mul(right) {
            Some(product) if (-MAX_COPIES..=MAX_COPIES).contains(&product) => product,
            _ => {
                self.fatal.get_or_insert_with(too_many_copies);
                0
            }
        }
    }

    /// The errors that have not been retracted, with their counts, earliest first.
    pub(crate) fn take_net(&mut self) -> Vec<(Error, Diff)> {
        let mut sums = foldhash::HashMap::<_, Diff>::default();
        for raised in &self.raised {
            *sums.entry((&raised.error, raised.about)).or_default() += raised.diff;
        }
        let net = (self.raised.iter())
            .filter_map(|raised| {
                let sum = sums.remove(&(&raised.error, raised.about)).filter(|&sum| sum != 0)?;
                Some((raised.error.clone(), sum))
            })
            .collect();
        self.raised.clear();
        net
    }

    /// Fails with the first error that stands.
    pub(crate) fn check(&mut self) -> Result<(), Error> {
        if self.is_empty() {
            return Ok(());
        }
        if let Some(cause) = self.unfit.take() {
            return Err(Error::internal(format!("a loop's kernel cannot go on: {cause}")));
        }
        let first = self.take_net().into_iter().next().map(|(error, _)| error);
        self.fatal.take().or(first).map_or(Ok(()), Err)
    }

    pub(crate) fn take_rows(&mut self, view: &str) -> Batch {
        let mut columns = vec![Column::default(); WIDTH];
        let mut diffs = Vec::new();
        for Raised { error, about, diff } in self.raised.drain(..) {
            let (detail, hint) = (error.detail.as_deref(), error.hint.as_deref());
            let texts = [Some(error.state.code()), Some(&error.message), detail, hint, Some(view)];
            for (column, text) in columns.iter_mut().zip(texts) {
                column.push(text.map_or(Datum::Null, Datum::from));
            }
            columns[WIDTH - 1].push_word(about);
            diffs.push(diff);
        }
        Batch::new(columns, diffs)
    }
}

/// The first of some error rows, worded for a reader of the view `read`.
pub(crate) fn report(rows: &Batch, read: &str) -> Error {
    let text = |at: usize| match rows.columns[at].get(0) {
        Datum::Null => None,
        datum => Some(String::from_utf8_lossy(datum.bytes()).into_owned()),
    };
    let state = text(0).and_then(|code| SqlState::from_code(&code));
    let (message, origin) = (text(1).unwrap_or_default(), text(4).unwrap_or_default());
    let mut error = Error::new(state.unwrap_or(SqlState::INTERNAL_ERROR), message);
    error = text(2).into_iter().fold(error, Error::with_detail);
    error = text(3).into_iter().fold(error, Error::with_hint);
    if origin == NO_VIEW { error } else { in_view(error, &origin, read) }
}

pub(crate) fn in_view(error: Error, origin: &str, read: &str) -> Error {
    let message = if origin == read {
        format!("{} (in view \"{origin}\")", error.message)
    } else {
        format!("{} (in view \"{origin}\", which \"{read}\" reads)", error.message)
    };
    error.with_message(message)
}

#[cold]
pub(crate) fn too_many_copies() -> Error {
    Error::new(SqlState::STATEMENT_TOO_COMPLEX, "the query makes more than 2^48 copies of a row")
        .with_hint(
            "A recursive UNION ALL over a cycle never ends. Use UNION, or stop at the cycle.",
        )
}

/// One error that arose in the view `origin`, or none.
pub(crate) fn arranged(error: Option<Error>, origin: &str, shards: usize) -> Snapshot {
    let mut raised = Errors::default();
    error.into_iter().for_each(|error| raised.add(error, 1));
    let mut errors = Snapshot::empty(Arc::clone(&LAYOUT), shards);
    errors.extend(Run::sort(raised.take_rows(origin), &LAYOUT, 0));
    errors
}
