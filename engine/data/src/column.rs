//! A growable column of values of one type.

use std::cmp::Ordering;
use std::ops::Range;

use crate::{Datum, Value, interrupt};

/// A column holds words until it is first given bytes, so building one needs no type, and a column
/// of only NULLs suits every type. A NULL is stored as the word 0 or as no bytes.
#[derive(Clone, Debug, Default)]
pub struct Column {
    /// The values, or where each value ends in `bytes`.
    pub(crate) words: Vec<i64>,
    pub(crate) bytes: Option<Vec<u8>>,
    /// Empty if the column has never held a NULL, otherwise as long as `words`.
    pub(crate) nulls: Vec<bool>,
}

impl Column {
    pub fn with_capacity(rows: usize) -> Self {
        Self::from_words(Vec::with_capacity(rows))
    }

    pub fn from_words(words: Vec<i64>) -> Self {
        Self { words, bytes: None, nulls: Vec::new() }
    }

    /// The arguments are as the fields describe them.
    pub fn from_parts(words: Vec<i64>, bytes: Option<Vec<u8>>, nulls: Vec<bool>) -> Self {
        Self { words, bytes, nulls }
    }

    pub fn repeat(datum: Datum<'_>, rows: usize) -> Self {
        match datum {
            Datum::Word(word) => Self::from_words(vec![word; rows]),
            other => {
                interrupt::reserve(other.bytes().len().saturating_mul(rows));
                std::iter::repeat_n(other, rows).collect()
            }
        }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.words.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    /// False promises that no value is NULL.
    #[inline]
    pub fn may_have_nulls(&self) -> bool {
        !self.nulls.is_empty()
    }

    #[inline]
    pub fn is_null(&self, row: usize) -> bool {
        self.nulls.get(row).is_some_and(|&null| null)
    }

    /// The values of a column of a word type, with 0 for NULL.
    #[inline]
    pub fn words(&self) -> &[i64] {
        &self.words
    }

    /// The values, if they are all words: the fast path of most loops.
    #[inline]
    pub fn dense_words(&self) -> Option<&[i64]> {
        (self.bytes.is_none() && self.nulls.is_empty()).then_some(&self.words)
    }

    /// A value of a column of a byte type, empty for NULL.
    #[inline]
    pub fn bytes(&self, row: usize) -> &[u8] {
        match &self.bytes {
            Some(bytes) => &bytes[self.start(row)..self.words[row] as usize],
            None => &[],
        }
    }

    /// Some values one after another, if it holds bytes.
    pub fn bytes_of(&self, rows: Range<usize>) -> Option<&[u8]> {
        Some(&self.bytes.as_ref()?[self.start(rows.start)..self.start(rows.end)])
    }

    #[inline]
    pub fn get(&self, row: usize) -> Datum<'_> {
        if self.is_null(row) {
            Datum::Null
        } else if self.bytes.is_some() {
            Datum::Bytes(self.bytes(row))
        } else {
            Datum::Word(self.words[row])
        }
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = Datum<'_>> {
        (0..self.len()).map(|row| self.get(row))
    }

    #[inline]
    pub fn compare(&self, row: usize, other: &Self, other_row: usize) -> Ordering {
        match (self.dense_words(), other.dense_words()) {
            (Some(mine), Some(theirs)) => mine[row].cmp(&theirs[other_row]),
            _ => self.get(row).cmp(&other.get(other_row)),
        }
    }

    #[inline]
    pub fn push(&mut self, datum: Datum<'_>) {
        match datum {
            Datum::Word(word) => self.push_word(word),
            Datum::Bytes(bytes) => self.push_with(|out| {
                interrupt::reserve_in(out, bytes.len());
                out.extend_from_slice(bytes);
            }),
            Datum::Null => self.push_null(),
        }
    }

    #[inline]
    pub fn push_word(&mut self, word: i64) {
        self.words.push(word);
        if self.may_have_nulls() {
            self.nulls.push(false);
        }
    }

    /// Pushes the bytes that `write` appends to its argument.
    #[inline]
    pub fn push_with(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        let bytes = self.bytes.get_or_insert_default();
        write(bytes);
        let end = bytes.len() as i64;
        self.push_word(end);
    }

    /// Like [`Self::push_with`], but pushes nothing if `write` fails.
    #[inline]
    pub fn try_push_with<E>(
        &mut self,
        write: impl FnOnce(&mut Vec<u8>) -> Result<(), E>,
    ) -> Result<(), E> {
        let bytes = self.bytes.get_or_insert_default();
        let start = bytes.len();
        write(bytes).inspect_err(|_| bytes.truncate(start))?;
        self.push_with(|_| {});
        Ok(())
    }

    pub fn push_null(&mut self) {
        self.nulls.resize(self.words.len(), false);
        self.nulls.push(true);
        self.words.push(self.bytes.as_ref().map_or(0, |bytes| bytes.len() as i64));
    }

    pub fn extend_from(&mut self, other: &Self, rows: Range<usize>) {
        interrupt::reserve_in(&self.words, rows.len());
        match &other.bytes {
            _ if self.may_have_nulls() || other.may_have_nulls() || rows.is_empty() => {
                self.extend(rows.map(|row| other.get(row)));
            }
            None => self.words.extend_from_slice(&other.words[rows]),
            Some(theirs) => {
                let (mine, start) = (self.bytes.get_or_insert_default(), other.start(rows.start));
                let shift = mine.len() as i64 - start as i64;
                let theirs = &theirs[start..other.start(rows.end)];
                interrupt::reserve_in(mine, theirs.len());
                mine.extend_from_slice(theirs);
                self.words.extend(other.words[rows].iter().map(|end| end + shift));
            }
        }
    }

    pub fn gather(&self, rows: &[u32]) -> Self {
        interrupt::reserve(rows.len() * size_of::<i64>());
        match self.dense_words() {
            Some(words) => Self::from_words(rows.iter().map(|&row| words[row as usize]).collect()),
            None => Self::picked(&[self], rows.iter().map(|&row| (self, row as usize))),
        }
    }

    /// Gathers from several columns. Each pick is an index into `sources` and a row there.
    pub fn interleave(sources: &[&Self], picks: &[(u32, u32)]) -> Self {
        let picks = picks.iter().map(|&(source, row)| (sources[source as usize], row as usize));
        if sources.iter().all(|source| source.dense_words().is_some()) {
            Self::from_words(picks.map(|(source, row)| source.words[row]).collect())
        } else {
            Self::picked(sources, picks)
        }
    }

    /// The total length of its values, if they are bytes.
    pub fn byte_count(&self) -> usize {
        self.bytes.as_ref().map_or(0, Vec::len)
    }

    /// Makes room for more bytes, if it has any.
    #[inline]
    pub fn reserve_bytes(&mut self, more: usize) {
        if let Some(bytes) = &mut self.bytes {
            interrupt::reserve_in(bytes, more);
            bytes.reserve(more);
        }
    }

    /// Empties a column of one value, and gives that without copying it.
    #[inline]
    pub fn take_only(&mut self) -> Value {
        let value = match self.bytes.take() {
            _ if self.is_null(0) => Value::Null,
            Some(bytes) => Value::Bytes(bytes.into()),
            None => Value::Word(self.words[0]),
        };
        self.clear();
        value
    }

    pub fn clear(&mut self) {
        self.words.clear();
        self.nulls.clear();
        self.bytes = None;
    }

    pub fn shrink_to_fit(&mut self) {
        self.words.shrink_to_fit();
        self.nulls.shrink_to_fit();
        if let Some(bytes) = &mut self.bytes {
            bytes.shrink_to_fit();
        }
    }

    /// Some rows of `sources`, which are not all dense words.
    fn picked<'a>(
        sources: &[&Self],
        picks: impl ExactSizeIterator<Item = (&'a Self, usize)> + Clone,
    ) -> Self {
        let is_plain = |source: &&Self| source.bytes.is_some() && !source.may_have_nulls();
        if picks.len() == 0 || !sources.iter().all(is_plain) {
            return picks.map(|(source, row)| source.get(row)).collect();
        }
        // Finding the ends first gives the exact size, and lets the cache misses overlap.
        let mut end = 0;
        let ends = picks.clone().map(|(source, row)| {
            end += source.words[row] - source.start(row) as i64;
            end
        });
        let words = ends.collect();
        interrupt::reserve(end as usize);
        let mut bytes = Vec::with_capacity(end as usize);
        picks.for_each(|(source, row)| bytes.extend_from_slice(source.bytes(row)));
        Self { words, bytes: Some(bytes), nulls: Vec::new() }
    }

    #[inline]
    fn start(&self, row: usize) -> usize {
        row.checked_sub(1).map_or(0, |before| self.words[before] as usize)
    }
}

impl<'a> Extend<Datum<'a>> for Column {
    fn extend<I: IntoIterator<Item = Datum<'a>>>(&mut self, datums: I) {
        let datums = datums.into_iter();
        self.words.reserve(datums.size_hint().0);
        datums.for_each(|datum| self.push(datum));
    }
}

impl<'a> FromIterator<Datum<'a>> for Column {
    fn from_iter<I: IntoIterator<Item = Datum<'a>>>(datums: I) -> Self {
        let mut column = Self::default();
        column.extend(datums);
        column
    }
}

impl PartialEq for Column {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}
