//! The settings that are a transaction's modes, and what savepoints do to settings.

use std::rc::Rc;

use tidewell_data::{Error, Result, SqlState};

use super::table::known;
use super::{MODES, Settings, Values};

const ISOLATION: usize = known("transaction_isolation");
const READ_ONLY: usize = known("transaction_read_only");
const DEFERRABLE: usize = known("transaction_deferrable");

/// How far the transaction has got, which limits how its modes may change.
#[derive(Clone, Copy, Default)]
pub(super) struct Stage {
    has_queried: bool,
    has_savepoint: bool,
}

/// The settings at some point of a transaction.
pub(in crate::session) struct Mark {
    lasting: Rc<Values>,
    current: Rc<Values>,
    had_savepoint: bool,
}

impl Settings {
    pub(in crate::session) fn repeats_reads(&self) -> bool {
        self.current.texts[ISOLATION] == "repeatable read"
    }

    /// For the transaction's first query.
    pub(in crate::session) fn fix_modes(&mut self) {
        self.stage.has_queried = true;
    }

    pub(in crate::session) fn mark(&self) -> Mark {
        let (lasting, current) = (Rc::clone(&self.lasting), Rc::clone(&self.current));
        Mark { lasting, current, had_savepoint: self.stage.has_savepoint }
    }

    /// For a new savepoint.
    pub(in crate::session) fn nest(&mut self) -> Mark {
        let mark = self.mark();
        self.stage.has_savepoint = true;
        mark
    }

    /// Only the modes go back to what they were at the savepoint.
    pub(in crate::session) fn release(&mut self, mark: &Mark) {
        self.take_modes(mark);
        self.stage.has_savepoint = mark.had_savepoint;
    }

    pub(in crate::session) fn roll_back_to(&mut self, mark: &Mark) {
        (self.lasting, self.current) = (Rc::clone(&mark.lasting), Rc::clone(&mark.current));
    }

    pub(in crate::session) fn take_modes(&mut self, mark: &Mark) {
        for (mode, _) in MODES {
            if self.current.texts[mode] != mark.current.texts[mode] {
                Rc::make_mut(&mut self.current).texts[mode] = mark.current.texts[mode].clone();
            }
        }
    }

    /// Refuses to give the setting `at` a value if that is a mode, and it is too late.
    pub(super) fn check_mode(&self, at: usize, text: &str) -> Result<()> {
        let subject = match at {
            DEFERRABLE => "SET TRANSACTION [NOT] DEFERRABLE",
            _ if self.current.texts[at] == text => return Ok(()),
            ISOLATION => "SET TRANSACTION ISOLATION LEVEL",
            READ_ONLY if text == "off" => "SET TRANSACTION READ WRITE",
            _ => return Ok(()),
        };
        let rule = match self.stage {
            Stage { has_queried: true, .. } => "must be called before any query",
            Stage { has_savepoint: true, .. } => "must not be called in a subtransaction",
            _ => return Ok(()),
        };
        Err(Error::new(SqlState::ACTIVE_SQL_TRANSACTION, format!("{subject} {rule}")))
    }
}
