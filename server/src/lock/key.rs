//! What a lock is on, as one word.

use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::LazyLock;

use foldhash::quality::RandomState;
use tidewell_data::{Batch, Datum};
use tidewell_plan::ArrangementId;

/// A value that is one word is its own key, and any other is hashed with a secret seed. Two that
/// collide share a lock, which can cause a wait but never a wrong result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Key(i64);

static SEED: LazyLock<RandomState> = LazyLock::new(RandomState::default);

impl Key {
    pub(super) const LEAST: Self = Self(i64::MIN);
    pub(super) const GREATEST: Self = Self(i64::MAX);

    pub(crate) fn of(name: impl Hash) -> Self {
        Self(SEED.hash_one(name) as i64)
    }

    /// One for each row that has no NULL.
    pub(crate) fn of_rows(rows: &Batch) -> Vec<Self> {
        let dense: Option<Vec<_>> = rows.columns.iter().map(|it| it.dense_words()).collect();
        match dense.as_deref() {
            Some([only]) => return only.iter().copied().map(Self).collect(),
            Some(columns) => {
                let start = SEED.build_hasher();
                let key = |row: usize| {
                    let mut hasher = start.clone();
                    columns.iter().for_each(|words| words[row].hash(&mut hasher));
                    Self(hasher.finish() as i64)
                };
                return (0..rows.len()).map(key).collect();
            }
            None => {}
        }
        let mut keys = Vec::with_capacity(rows.len());
        keys.extend((0..rows.len()).filter_map(|row| Self::of_row(rows, row)));
        keys
    }

    pub(crate) fn of_row(rows: &Batch, row: usize) -> Option<Self> {
        let mut hasher = SEED.build_hasher();
        for datum in rows.row(row) {
            match datum {
                Datum::Null => return None,
                Datum::Word(word) if rows.width() == 1 => return Some(Self(word)),
                Datum::Word(word) => word.hash(&mut hasher),
                Datum::Bytes(bytes) => bytes.hash(&mut hasher),
            }
        }
        Some(Self(hasher.finish() as i64))
    }
}

impl From<ArrangementId> for Key {
    fn from(id: ArrangementId) -> Self {
        Self(id.0 as i64)
    }
}

#[cfg(test)]
mod tests {
    use tidewell_data::Column;

    use super::*;

    #[test]
    fn a_row_has_the_same_key_alone_and_in_a_batch() {
        for width in 1..=4 {
            let columns = (0..width).map(|at| Column::from_words(vec![at, -7 * at, i64::MAX]));
            let rows = Batch::new(columns, vec![1; 3]);
            let alone: Vec<_> = (0..3).filter_map(|row| Key::of_row(&rows, row)).collect();
            assert_eq!(Key::of_rows(&rows), alone);
        }
    }
}
