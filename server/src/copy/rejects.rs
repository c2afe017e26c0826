//! The rows that `ON_ERROR ignore` leaves out, and the notices about them.

use tidewell_data::{Error, SqlState};

use super::format::{OnError, Verbosity};
use super::notice;
use super::places::{Places, shown};

#[derive(Default)]
pub(super) struct Rejects {
    on_error: OnError,
    verbosity: Verbosity,
    /// In any order, and perhaps several for a row.
    values: Vec<Reject>,
    /// The likely cause of the first one. It may be why all the others were skipped.
    pub(super) hint: Option<String>,
}

struct Reject {
    row: usize,
    column: usize,
    /// The column's name and the value, if each row gets a notice.
    note: Option<Box<str>>,
}

impl Rejects {
    pub(super) fn new(on_error: OnError, verbosity: Verbosity) -> Self {
        Self { on_error, verbosity, ..Self::default() }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    /// Whether this failure to read a value costs only its row. A bad encoding is the file's fault,
    /// and a lack of resources the server's.
    pub(super) fn tolerates(&self, error: &Error) -> bool {
        self.on_error == OnError::Ignore
            && error.state != SqlState::CHARACTER_NOT_IN_REPERTOIRE
            && matches!(error.state.code().get(..2), Some("22" | "42"))
    }

    pub(super) fn add(&mut self, row: usize, column: usize, name: &str, value: &[u8]) {
        let is_verbose = self.verbosity == Verbosity::Verbose;
        let note = is_verbose.then(|| format!("\"{name}\": {}", shown(value)).into());
        self.values.push(Reject { row, column, note });
    }

    /// Which of `count` rows stay, unless all do. It adds the notices about the others.
    pub(super) fn settle(
        mut self,
        count: usize,
        places: &Places,
        notices: &mut Vec<Error>,
    ) -> Option<Vec<u32>> {
        self.values.sort_unstable_by_key(|it| (it.row, it.column));
        self.values.dedup_by_key(|it| it.row);
        let summary = match self.values.len() {
            0 => return None,
            1 => "1 row was".to_owned(),
            skipped => format!("{skipped} rows were"),
        };
        notices.extend(self.values.iter().filter_map(|it| {
            let (note, line) = (it.note.as_ref()?, places.line_of(it.row));
            Some(notice(format!(
                "skipping row due to data type incompatibility at line {line} for column {note}"
            )))
        }));
        let summary = notice(format!("{summary} skipped due to data type incompatibility"));
        notices.push(self.hint.into_iter().fold(summary, Error::with_hint));
        let mut skipped = self.values.iter().map(|it| it.row).peekable();
        let kept = (0..count).filter(|row| skipped.next_if_eq(row).is_none());
        Some(kept.map(|row| row as u32).collect())
    }
}
