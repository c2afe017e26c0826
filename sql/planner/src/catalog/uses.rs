//! Where a text names things, as its binding finds.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tidewell_plan::ArrangementId;

use super::Catalog;

/// By position in the text.
#[derive(Clone, Debug, Default)]
pub(crate) struct Uses(Arc<Mutex<BTreeMap<usize, Use>>>);

#[derive(Clone, Debug)]
pub(crate) enum Use {
    Name(ArrangementId),
    /// An item of `FROM`, and how many columns its alias names, if it has one.
    From {
        id: ArrangementId,
        alias_columns: Option<usize>,
        /// Where its `TABLESAMPLE` clause stands.
        sample: Option<Range<usize>>,
    },
    /// A `regclass`.
    Literal(ArrangementId),
    /// The column at this place in an expression's row.
    Column(usize),
}

impl Uses {
    pub(crate) fn take(&self) -> BTreeMap<usize, Use> {
        std::mem::take(&mut self.lock())
    }

    fn lock(&self) -> MutexGuard<'_, BTreeMap<usize, Use>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Catalog {
    pub(crate) fn note_use(&self, position: usize, used: Use) {
        self.uses.iter().for_each(|uses| _ = uses.lock().insert(position, used.clone()));
    }
}
