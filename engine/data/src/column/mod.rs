//! A growable column of values of one type.

mod compact;
mod dictionary;
mod integers;
#[cfg(test)]
mod tests;

use std::cmp::Ordering;
use std::ops::Range;
use std::sync::Arc;

pub use compact::{Compact, Stretch};
pub use integers::{Integers, bounds};

use crate::{Datum, Value, interrupt};

/// A column holds words until it is first given bytes, so building one needs no type, and a column
/// of only NULLs suits every type. A NULL is stored as the word 0 or as no bytes.
#[derive(Clone, Debug, Default)]
pub struct Column {
    /// What these are depends on `content`.
    pub(crate) words: Vec<i64>,
    pub(crate) content: Content,
    /// Empty if every value has been plain, otherwise as long as `words`.
    pub(crate) marks: Vec<Mark>,
    pub(crate) limits: Limits,
}

/// Bounds on a column's words, which spare arithmetic its checks. They lapse when the length changes.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Limits {
    len: usize,
    bounds: (i64, i64),
}

#[derive(Clone, Debug, Default)]
pub(crate) enum Content {
    /// The words are the values.
    #[default]
    Words,
    /// The words are where each value ends.
    Bytes(Vec<u8>),
    /// The words are rows of this dictionary, which holds bytes and has all the marks.
    Coded(Arc<Column>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mark {
    Plain,
    Null,
    /// A word among bytes, as a short `numeric` is among long ones.
    Word,
}

impl Column {
    pub fn with_capacity(rows: usize) -> Self {
        Self::from_words(Vec::with_capacity(rows))
    }

    pub fn from_words(words: Vec<i64>) -> Self {
        Self { words, ..Self::default() }
    }

    /// Each value ends at the next of `ends`.
    pub fn from_bytes(ends: Vec<i64>, bytes: Vec<u8>) -> Self {
        Self { words: ends, content: Content::Bytes(bytes), ..Self::default() }
    }

    pub fn repeat(datum: Datum<'_>, rows: usize) -> Self {
        match datum {
            Datum::Word(word) => Self::from_words(vec![word; rows]).within(Some((word, word))),
            Datum::Null => {
                Self { marks: vec![Mark::Null; rows], ..Self::from_words(vec![0; rows]) }
            }
            Datum::Bytes(bytes) => {
                interrupt::reserve(bytes.len().saturating_mul(rows));
                std::iter::repeat_n(datum, rows).collect()
            }
        }
    }

    /// Records that no word lies outside these bounds.
    #[inline]
    pub fn within(mut self, bounds: Option<(i64, i64)>) -> Self {
        if let Some(bounds @ (least, most)) = bounds {
            debug_assert!(self.words.iter().all(|word| (least..=most).contains(word)));
            self.limits = Limits { len: self.len(), bounds };
        }
        self
    }

    /// Bounds on its values, perhaps loose ones, if they are all words and no scan is needed.
    #[inline]
    pub fn known_bounds(&self) -> Option<(i64, i64)> {
        match *self.dense_words()? {
            [] => None,
            [only] => Some((only, only)),
            _ => (self.limits.len == self.len()).then_some(self.limits.bounds),
        }
    }

    /// Makes some rows of a column of words NULL.
    pub fn with_nulls(mut self, is_null: impl Fn(usize) -> bool) -> Self {
        debug_assert!(matches!(self.content, Content::Words));
        for row in (0..self.len()).filter(|&row| is_null(row)) {
            self.marks.resize(self.words.len(), Mark::Plain);
            (self.words[row], self.marks[row]) = (0, Mark::Null);
        }
        self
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
        match &self.content {
            Content::Coded(dictionary) => !dictionary.marks.is_empty(),
            _ => !self.marks.is_empty(),
        }
    }

    #[inline]
    pub fn is_null(&self, row: usize) -> bool {
        let (column, row) = self.locate(row);
        column.marks.get(row) == Some(&Mark::Null)
    }

    /// The values of a column of a word type, with 0 for NULL.
    #[inline]
    pub fn words(&self) -> &[i64] {
        &self.words
    }

    /// The same, unless it has been given bytes.
    #[inline]
    pub fn nullable_words(&self) -> Option<&[i64]> {
        matches!(self.content, Content::Words).then_some(&self.words)
    }

    /// The values, if they are all words: the fast path of most loops.
    #[inline]
    pub fn dense_words(&self) -> Option<&[i64]> {
        self.nullable_words().filter(|_| self.marks.is_empty())
    }

    /// Where each value ends and all their bytes, if it is stored so and has nothing else.
    #[inline]
    pub fn dense_bytes(&self) -> Option<(&[i64], &[u8])> {
        match &self.content {
            Content::Bytes(bytes) if self.marks.is_empty() => Some((&self.words, bytes)),
            _ => None,
        }
    }

    #[inline]
    pub fn get(&self, row: usize) -> Datum<'_> {
        let (column, row) = self.locate(row);
        let mark = column.marks.get(row).copied().unwrap_or(Mark::Plain);
        match &column.content {
            Content::Bytes(bytes) => mark.read(&bytes[column.span(row..row + 1)]),
            _ if mark == Mark::Null => Datum::Null,
            _ => Datum::Word(column.words[row]),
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
        match self.content {
            Content::Words => self.push_plain(word),
            _ => self.push_word_among_bytes(word),
        }
    }

    /// Pushes the bytes that `write` appends to its argument.
    #[inline]
    pub fn push_with(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        let bytes = self.bytes_mut();
        write(bytes);
        let end = bytes.len() as i64;
        self.push_plain(end);
    }

    /// Like [`Self::push_with`], but pushes nothing if `write` fails.
    #[inline]
    pub fn try_push_with<E>(
        &mut self,
        write: impl FnOnce(&mut Vec<u8>) -> Result<(), E>,
    ) -> Result<(), E> {
        let bytes = self.bytes_mut();
        let start = bytes.len();
        write(bytes).inspect_err(|_| bytes.truncate(start))?;
        self.push_with(|_| {});
        Ok(())
    }

    pub fn push_null(&mut self) {
        let word = match self.content {
            Content::Words => 0,
            _ => self.bytes_mut().len() as i64,
        };
        self.push_marked(word, Mark::Null);
    }

    /// A coded column stays so while its entries are few, and no other becomes so.
    pub fn extend_from(&mut self, other: &Self, rows: Range<usize>) {
        interrupt::reserve_in(&self.words, rows.len());
        if self.codes().is_some() && self.extend_coded(other, rows.clone()).is_some() {
            return;
        }
        let count = self.len();
        match (&self.content, &other.content) {
            _ if rows.is_empty() => return,
            (Content::Words, Content::Words) => {
                self.words.extend_from_slice(&other.words[rows.clone()])
            }
            (_, Content::Bytes(theirs)) => {
                let (mine, span) = (self.bytes_mut(), other.span(rows.clone()));
                let shift = mine.len() as i64 - span.start as i64;
                interrupt::reserve_in(mine, span.len());
                mine.extend_from_slice(&theirs[span]);
                self.words.extend(other.words[rows.clone()].iter().map(|end| end + shift));
            }
            _ => return self.extend(rows.map(|row| other.get(row))),
        }
        self.extend_marks(count, other.marks.get(rows).unwrap_or_default());
    }

    pub fn slice(&self, rows: Range<usize>) -> Self {
        if let Content::Coded(dictionary) = &self.content {
            return Self::coded(self.words[rows].to_vec(), dictionary);
        }
        let mut column = Self::default();
        column.extend_from(self, rows);
        column
    }

    pub fn gather(&self, rows: &[u32]) -> Self {
        interrupt::reserve(rows.len() * size_of::<i64>());
        let words = || rows.iter().map(|&row| self.words[row as usize]).collect();
        match &self.content {
            Content::Words if self.marks.is_empty() => {
                Self::from_words(words()).within(self.known_bounds())
            }
            Content::Words => {
                let mut column = Self::from_words(words());
                let marks: Vec<_> = rows.iter().map(|&row| self.marks[row as usize]).collect();
                column.extend_marks(0, &marks);
                column
            }
            Content::Coded(dictionary) => Self::coded(words(), dictionary),
            Content::Bytes(_) => {
                Self::picked(&[self], rows.iter().map(|&row| (self, row as usize)))
            }
        }
    }

    /// Like [`Self::gather`], for `count` rows in a few long ranges.
    pub fn gather_ranges(&self, ranges: &[Range<usize>], count: usize) -> Self {
        let mut column = Self::with_capacity(count);
        if self.dense_words().is_none() && self.codes().is_none() {
            ranges.iter().for_each(|rows| column.extend_from(self, rows.clone()));
            return column;
        }
        ranges.iter().for_each(|rows| column.words.extend_from_slice(&self.words[rows.clone()]));
        match &self.content {
            Content::Coded(dictionary) => Self::coded(column.words, dictionary),
            _ => column.within(self.known_bounds()),
        }
    }

    /// Gathers from several columns. Each pick is an index into `sources` and a row there.
    pub fn interleave(sources: &[&Self], picks: &[(u32, u32)]) -> Self {
        let picks = picks.iter().map(|&(source, row)| (sources[source as usize], row as usize));
        if sources.iter().all(|source| source.nullable_words().is_some()) {
            let column = Self::from_words(picks.clone().map(|(of, row)| of.words[row]).collect());
            if sources.iter().all(|source| source.marks.is_empty()) {
                return column;
            }
            let nulls: Vec<bool> = picks.map(|(source, row)| source.is_null(row)).collect();
            return column.with_nulls(|row| nulls[row]);
        }
        Self::picked(sources, picks)
    }

    /// The total length of its values, if they are bytes.
    pub fn byte_count(&self) -> usize {
        match &self.content {
            Content::Words => 0,
            Content::Bytes(bytes) => bytes.len(),
            Content::Coded(_) => self.iter().map(|datum| datum.bytes().len()).sum(),
        }
    }

    /// Makes room for more bytes, if it has any.
    #[inline]
    pub fn reserve_bytes(&mut self, more: usize) {
        if let Content::Bytes(bytes) = &mut self.content {
            interrupt::reserve_in(bytes, more);
            bytes.reserve(more);
        }
    }

    /// Empties a column of one value, and gives that without copying it.
    #[inline]
    pub fn take_only(&mut self) -> Value {
        let value = match &mut self.content {
            Content::Bytes(bytes) if self.marks.is_empty() => {
                Value::Bytes(std::mem::take(bytes).into())
            }
            _ => self.get(0).to_value(),
        };
        self.clear();
        value
    }

    pub fn clear(&mut self) {
        self.words.clear();
        self.marks.clear();
        (self.content, self.limits) = Default::default();
    }

    pub fn shrink_to_fit(&mut self) {
        self.words.shrink_to_fit();
        self.marks.shrink_to_fit();
        if let Content::Bytes(bytes) = &mut self.content {
            bytes.shrink_to_fit();
        }
    }

    /// Some rows of `sources`, which do not all hold words.
    fn picked<'a>(
        sources: &[&Self],
        picks: impl ExactSizeIterator<Item = (&'a Self, usize)> + Clone,
    ) -> Self {
        if picks.len() == 0 || !sources.iter().all(|source| source.dense_bytes().is_some()) {
            return picks.map(|(source, row)| source.get(row)).collect();
        }
        // Finding the ends first gives the exact size, and lets the cache misses overlap.
        let mut end = 0;
        let ends = picks.clone().map(|(source, row)| {
            end += source.span(row..row + 1).len() as i64;
            end
        });
        let ends = ends.collect();
        interrupt::reserve(end as usize);
        let mut bytes = Vec::with_capacity(end as usize);
        picks.for_each(|(source, row)| bytes.extend_from_slice(source.get(row).bytes()));
        Self::from_bytes(ends, bytes)
    }

    /// The column that has a row's value, and the row there.
    #[inline]
    fn locate(&self, row: usize) -> (&Self, usize) {
        match &self.content {
            Content::Coded(dictionary) => (dictionary, self.words[row] as usize),
            _ => (self, row),
        }
    }

    /// Where the bytes of some rows are.
    #[inline]
    fn span(&self, rows: Range<usize>) -> Range<usize> {
        let start = |row: usize| row.checked_sub(1).map_or(0, |before| self.words[before] as usize);
        start(rows.start)..start(rows.end)
    }

    #[inline]
    fn bytes_mut(&mut self) -> &mut Vec<u8> {
        if !matches!(self.content, Content::Bytes(_)) {
            self.turn_into_bytes();
        }
        let Content::Bytes(bytes) = &mut self.content else { unreachable!("it has been turned") };
        bytes
    }

    #[cold]
    fn turn_into_bytes(&mut self) {
        let room = Vec::with_capacity(self.words.capacity());
        let old = std::mem::replace(self, Self::from_bytes(room, Vec::new()));
        old.iter().for_each(|datum| self.push(datum));
    }

    #[inline]
    fn push_plain(&mut self, word: i64) {
        self.words.push(word);
        if !self.marks.is_empty() {
            self.marks.push(Mark::Plain);
        }
    }

    fn push_marked(&mut self, word: i64, mark: Mark) {
        self.marks.resize(self.words.len(), Mark::Plain);
        self.marks.push(mark);
        self.words.push(word);
    }

    #[cold]
    fn push_word_among_bytes(&mut self, word: i64) {
        let bytes = self.bytes_mut();
        bytes.extend_from_slice(&word.to_le_bytes());
        let end = bytes.len() as i64;
        self.push_marked(end, Mark::Word);
    }

    /// Gives the rows from `first` on their marks, which are all plain if there are none.
    fn extend_marks(&mut self, first: usize, marks: &[Mark]) {
        if marks.iter().any(|&mark| mark != Mark::Plain) {
            self.marks.resize(first, Mark::Plain);
            self.marks.extend_from_slice(marks);
        } else if !self.marks.is_empty() {
            self.marks.resize(self.words.len(), Mark::Plain);
        }
    }
}

impl Mark {
    /// The value that has this mark and these bytes.
    #[inline]
    fn read(self, bytes: &[u8]) -> Datum<'_> {
        match self {
            Self::Plain => Datum::Bytes(bytes),
            Self::Null => Datum::Null,
            Self::Word => Datum::Word(bytes.try_into().map_or(0, i64::from_le_bytes)),
        }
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
