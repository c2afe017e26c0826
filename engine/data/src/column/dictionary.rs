//! Columns that name a few distinct strings by number, so that work is done once for each string.

use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::Arc;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::{Column, Content};
use crate::Datum;

/// Only merging dictionaries makes a larger one.
const MOST_ENTRIES: usize = 1024;

/// A dictionary is made only if its average entry serves this many rows.
const LEAST_USES: usize = 4;

/// Numbers distinct values.
#[derive(Default)]
pub(super) struct Builder {
    pub(super) entries: Column,
    codes: HashTable<u32>,
    hasher: RandomState,
}

impl Column {
    /// The rows `codes` of `values`. They stay coded where that is shorter.
    pub fn coded(codes: Vec<i64>, values: &Arc<Self>) -> Self {
        if matches!(values.content, Content::Bytes(_)) && values.len() < codes.len() {
            return Self {
                words: codes,
                content: Content::Coded(Arc::clone(values)),
                ..Self::default()
            };
        }
        match values.dense_words() {
            Some(words) => {
                Self::from_words(codes.into_iter().map(|code| words[code as usize]).collect())
            }
            None => values.gather(&codes.iter().map(|&code| code as u32).collect::<Vec<_>>()),
        }
    }

    /// Its codes and their dictionary, if it is coded. An entry may be unused, or equal to another.
    #[inline]
    pub fn codes(&self) -> Option<(&[i64], &Arc<Self>)> {
        let Content::Coded(dictionary) = &self.content else { return None };
        Some((&self.words, dictionary))
    }

    /// A coded copy, if it holds bytes and few of them differ.
    pub fn encoded(&self) -> Option<Self> {
        let Content::Bytes(_) = self.content else { return None };
        let (mut builder, mut codes) = (Builder::default(), Vec::new());
        let most = MOST_ENTRIES.min(self.len() / LEAST_USES);
        let mut last = None;
        for datum in self.iter() {
            let code = match last {
                Some((value, code)) if value == datum => code,
                _ => builder.code(datum),
            };
            if code as usize >= most {
                return None;
            }
            last = Some((datum, code));
            codes.push(code);
        }
        Some(Self::coded(codes, &Arc::new(builder.entries)))
    }

    /// Appends to a coded column, unless that would take too many entries.
    pub(super) fn extend_coded(&mut self, other: &Self, rows: Range<usize>) -> Option<()> {
        let (_, mine) = self.codes()?;
        if let Some((codes, _)) = other.codes().filter(|(_, theirs)| Arc::ptr_eq(mine, theirs)) {
            self.words.extend_from_slice(&codes[rows]);
            return Some(());
        }
        let mut builder = Builder { entries: Self::clone(mine), ..Builder::default() };
        builder.index_entries();
        let mut known = vec![None; other.codes().map_or(0, |(_, theirs)| theirs.len())];
        let code = |row: usize| {
            let code = match other.codes() {
                Some((codes, _)) => {
                    *known[codes[row] as usize].get_or_insert_with(|| builder.code(other.get(row)))
                }
                None => builder.code(other.get(row)),
            };
            (!builder.is_full()).then_some(code)
        };
        let codes: Vec<i64> = rows.map(code).collect::<Option<_>>()?;
        self.words.extend(codes);
        self.content = Content::Coded(Arc::new(builder.entries));
        Some(())
    }
}

impl Builder {
    fn index_entries(&mut self) {
        let Self { entries, codes, hasher } = self;
        let hash = |&code: &u32| hash(hasher, entries.get(code as usize));
        (0..entries.len() as u32).for_each(|code| _ = codes.insert_unique(hash(&code), code, hash));
    }

    #[inline]
    pub(super) fn code(&mut self, datum: Datum<'_>) -> i64 {
        let Self { entries, codes, hasher } = self;
        let hash = |datum: Datum<'_>| hash(hasher, datum);
        if let Some(&code) = codes.find(hash(datum), |&code| entries.get(code as usize) == datum) {
            return code.into();
        }
        entries.push(datum);
        let code = entries.len() as u32 - 1;
        codes.insert_unique(hash(datum), code, |&code| hash(entries.get(code as usize)));
        code.into()
    }

    pub(super) fn is_full(&self) -> bool {
        self.entries.len() > MOST_ENTRIES
    }
}

#[inline]
fn hash(hasher: &RandomState, datum: Datum<'_>) -> u64 {
    hasher.hash_one(datum.bytes()) ^ datum.word() as u64
}
