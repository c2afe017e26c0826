//! The named values that a database keeps in the store. Each key starts with the database's prefix.

use std::collections::BTreeMap;

use tidewell_plan::ArrangementId;
use tidewell_planner::Counter;
use tidewell_store::{Entry, StoredValue};

#[derive(Clone, Copy)]
pub(crate) struct Keys<'a>(pub(crate) &'a str);

pub(super) type Values = BTreeMap<String, StoredValue>;

impl Keys<'_> {
    /// Those of the roles and the list of databases.
    pub(crate) const SERVER: Self = Keys("server");

    /// One of the catalog's own keys.
    pub(crate) fn catalog(self, key: &str) -> String {
        format!("{}/catalog/{key}", self.0)
    }

    pub(crate) fn counter(self, sequence: ArrangementId) -> String {
        format!("{}/counter/{}", self.0, sequence.0)
    }

    /// An empty value, which is put at the time when the relation begins to keep its past.
    pub(crate) fn history(self, relation: ArrangementId) -> String {
        format!("{}/history/{}", self.0, relation.0)
    }

    /// A part of a source's ledger.
    pub(crate) fn source(self, part: &str, source: &str) -> String {
        format!("{}/source/{part}/{source}", self.0)
    }

    pub(crate) fn put_counter(self, sequence: ArrangementId, counter: Counter) -> Entry {
        let text = match counter {
            Counter::Before(value) => format!("before {value}"),
            Counter::After(value) => format!("after {value}"),
        };
        Entry::Put(self.counter(sequence), text.into_bytes())
    }

    /// No object has had a greater id, dropped ones included.
    pub(crate) fn put_last_id(self, id: ArrangementId) -> Entry {
        Entry::Put(self.last_id(), id.0.to_string().into_bytes())
    }

    pub(super) fn read_catalog(self, values: &Values) -> BTreeMap<String, Vec<u8>> {
        let prefix = self.catalog("");
        let own = |(key, value): (&String, &StoredValue)| {
            Some((key.strip_prefix(&prefix)?.to_owned(), value.bytes.clone()))
        };
        values.iter().filter_map(own).collect()
    }

    pub(super) fn read_counter(self, values: &Values, sequence: ArrangementId) -> Option<Counter> {
        match text(values, &self.counter(sequence))?.split_once(' ')? {
            ("before", value) => value.parse().ok().map(Counter::Before),
            ("after", value) => value.parse().ok().map(Counter::After),
            _ => None,
        }
    }

    pub(super) fn read_last_id(self, values: &Values) -> Option<ArrangementId> {
        text(values, &self.last_id())?.parse().ok().map(ArrangementId)
    }

    pub(crate) fn last_id(self) -> String {
        format!("{}/last-id", self.0)
    }
}

fn text<'a>(values: &'a Values, key: &str) -> Option<&'a str> {
    str::from_utf8(&values.get(key)?.bytes).ok()
}
