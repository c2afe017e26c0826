//! What is stored of a source besides its definition, in the same commits as its rows.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tidewell_data::{Error, Result, SqlState};
use tidewell_functions::format::Lsn;
use tidewell_plan::ArrangementId;
use tidewell_store::Entry;

use super::publication::Partitions;
use crate::storage::Keys;

const POSITION: &str = "position";
const TABLES: &str = "tables";

#[derive(Clone, Default)]
pub(crate) struct Ledger {
    /// The rows have just the transactions that commit before it.
    pub(crate) position: Lsn,
    /// A table that is not here has the default.
    pub(super) tables: BTreeMap<u64, Condition>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Condition {
    pub(super) fault: Option<Fault>,
    /// The upstream partitions whose rows it has.
    pub(super) partitions: Partitions,
}

/// Why a table follows upstream no longer.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Fault {
    pub(super) message: String,
    /// Only this may show a value, since every role can read the message.
    pub(super) detail: Option<String>,
    pub(super) hint: String,
}

impl Ledger {
    pub(crate) fn read<'a>(
        keys: Keys<'_>,
        source: &str,
        value: impl Fn(&str) -> Option<&'a [u8]>,
    ) -> Result<Self> {
        let read = || {
            let [position, tables] = [POSITION, TABLES].map(|it| value(&keys.source(it, source)));
            let position = Lsn::parse(str::from_utf8(position?).ok()?)?;
            Some(Self { position, tables: serde_json::from_slice(tables?).ok()? })
        };
        read().ok_or_else(|| {
            Error::new(SqlState::DATA_CORRUPTED, format!("the source {source:?} has no position"))
        })
    }

    pub(crate) fn entries(&self, keys: Keys<'_>, source: &str) -> Vec<Entry> {
        let tables = serde_json::to_vec(&self.tables).expect("the keys are numbers");
        let tables = Entry::Put(keys.source(TABLES, source), tables);
        vec![Self::put_position(self.position, keys, source), tables]
    }

    pub(crate) fn erasure(keys: Keys<'_>, source: &str) -> [Entry; 2] {
        [POSITION, TABLES].map(|part| Entry::Delete(keys.source(part, source)))
    }

    pub(super) fn put_position(position: Lsn, keys: Keys<'_>, source: &str) -> Entry {
        Entry::Put(keys.source(POSITION, source), position.to_string().into_bytes())
    }

    /// What a read of the table fails with.
    pub(crate) fn fault(&self, table: ArrangementId) -> Option<Error> {
        self.tables.get(&table.0)?.fault.as_ref().map(Fault::error)
    }

    /// For a table that has a new snapshot, or with no partitions for one that has gone.
    pub(crate) fn renew(&mut self, table: ArrangementId, partitions: Partitions) {
        self.tables.remove(&table.0);
        if !partitions.is_empty() {
            self.tables.insert(table.0, Condition { fault: None, partitions });
        }
    }
}

impl Fault {
    pub(super) fn error(&self) -> Error {
        let error = super::unfit(&self.message).with_hint(&self.hint);
        self.detail.iter().fold(error, Error::with_detail)
    }
}
