//! A column at rest. Its numbers are narrow and its few strings are coded, so it takes less memory
//! and is read faster. Work is done on ordinary columns, a batch at a time.

use std::cell::LazyCell;
use std::cmp::Ordering;
use std::ops::Range;
use std::sync::Arc;

use super::dictionary::Builder;
use super::{Column, Content, Integers, Mark};
use crate::{Datum, interrupt};

#[derive(Clone, Debug)]
pub struct Compact(Form);

#[derive(Clone, Debug)]
enum Form {
    Plain(Arc<Column>),
    Narrow(Arc<Narrow>),
}

/// As [`Column`], but a NULL among words may be any word.
#[derive(Debug)]
struct Narrow {
    words: Integers,
    content: Content,
    marks: Vec<Mark>,
}

/// Some consecutive rows of one of several sources.
#[derive(Clone, Copy, Debug)]
pub struct Stretch {
    pub source: u32,
    pub start: u32,
    pub end: u32,
}

impl Stretch {
    #[inline]
    pub fn new(source: usize, rows: Range<usize>) -> Self {
        Self { source: source as u32, start: rows.start as u32, end: rows.end as u32 }
    }

    #[inline]
    pub fn rows(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

impl Compact {
    /// Keeps a column as it is, which costs nothing and is fastest to search.
    pub fn plain(column: Arc<Column>) -> Self {
        Self(Form::Plain(column))
    }

    pub fn new(column: Arc<Column>) -> Self {
        let column = column.encoded().map_or(column, Arc::new);
        let words = match column.nullable_words().filter(|_| column.may_have_nulls()) {
            Some(words) => {
                let filler = column.iter().find(|datum| !datum.is_null()).map_or(0, Datum::word);
                let filled = |(&word, &mark)| if mark == Mark::Null { filler } else { word };
                Integers::narrow(&words.iter().zip(&column.marks).map(filled).collect::<Vec<_>>())
            }
            None => Integers::narrow(&column.words),
        };
        let (mut content, mut marks) = match Arc::try_unwrap(column) {
            Ok(Column { content, marks, .. }) => (content, marks),
            Err(shared) => (shared.content.clone(), shared.marks.clone()),
        };
        marks.shrink_to_fit();
        if let Content::Bytes(bytes) = &mut content {
            bytes.shrink_to_fit();
        }
        Self(Form::Narrow(Arc::new(Narrow { words, content, marks })))
    }

    /// About how much memory it takes.
    pub fn bytes(&self) -> usize {
        let (words, content, marks) = match &self.0 {
            Form::Plain(it) => (size_of_val(&it.words[..]), &it.content, &it.marks),
            Form::Narrow(it) => (it.words.bytes(), &it.content, &it.marks),
        };
        let content = match content {
            Content::Words => 0,
            Content::Bytes(bytes) => bytes.len(),
            Content::Coded(values) => size_of_val(values.words()) + values.byte_count(),
        };
        words + content + marks.len()
    }

    /// About how much memory it would take as an ordinary column.
    pub fn plain_bytes(&self, rows: usize) -> usize {
        let content = match self.content() {
            Content::Words => 0,
            Content::Bytes(bytes) => bytes.len(),
            Content::Coded(_) => self.unpacked_bytes(rows),
        };
        rows * size_of::<i64>() + content
    }

    /// About what so many rows' strings would take without their dictionary.
    fn unpacked_bytes(&self, rows: usize) -> usize {
        self.dictionary().map_or(0, |values| values.byte_count() / values.len() * rows)
    }

    #[inline]
    pub fn dense_words(&self) -> Option<&[i64]> {
        if let Form::Plain(column) = &self.0 { column.dense_words() } else { None }
    }

    #[inline]
    pub fn get(&self, row: usize) -> Datum<'_> {
        match &self.0 {
            Form::Plain(column) => column.get(row),
            Form::Narrow(narrow) => narrow.get(row),
        }
    }

    #[inline]
    pub fn compare(&self, row: usize, other: &Self, other_row: usize) -> Ordering {
        match (self.dense_words(), other.dense_words()) {
            (Some(mine), Some(theirs)) => mine[row].cmp(&theirs[other_row]),
            _ => self.get(row).cmp(&other.get(other_row)),
        }
    }

    pub fn slice(&self, rows: Range<usize>) -> Arc<Column> {
        match &self.0 {
            Form::Plain(column) if rows.len() == column.len() => Arc::clone(column),
            _ => Arc::new(Self::pick(&[self], &[Stretch::new(0, rows.clone())], rows.len())),
        }
    }

    /// Stretches of `sources`, which come to `count` rows.
    pub fn pick(sources: &[&Self], stretches: &[Stretch], count: usize) -> Column {
        interrupt::reserve(count * size_of::<i64>());
        if let Some(coded) = Self::pick_coded(sources, stretches, count) {
            return coded;
        }
        let mut out = Column::with_capacity(count);
        let source = |stretch: &Stretch| sources[stretch.source as usize];
        if sources.iter().any(|source| matches!(source.content(), Content::Bytes(_))) {
            // Growing by steps would copy the bytes again, and leave as much memory behind.
            let sizes = stretches.iter().map(|it| source(it).span(it.rows()).len());
            let size: usize = sizes.sum();
            if size > 0 {
                interrupt::reserve(size);
                out.content = Content::Bytes(Vec::with_capacity(size));
            }
        }
        for stretch in stretches {
            match &source(stretch).0 {
                Form::Plain(column) => match (column.dense_words(), stretch.rows()) {
                    (Some(words), rows) if rows.len() == 1 => out.push_word(words[rows.start]),
                    (_, rows) => out.extend_from(column, rows),
                },
                Form::Narrow(narrow) => narrow.append_to(stretch.rows(), &mut out),
            }
        }
        let bounds = match (sources, out.dense_words()) {
            ([Self(Form::Narrow(only))], Some(_)) if only.marks.is_empty() => {
                only.words.known_bounds()
            }
            _ => None,
        };
        out.within(bounds)
    }

    /// Picks codes, if most of the rows are coded and a small dictionary can serve them all, or if
    /// they would otherwise take over twice the memory of their sources.
    fn pick_coded(sources: &[&Self], stretches: &[Stretch], count: usize) -> Option<Column> {
        let first = stretches.first()?.source;
        let source = |stretch: &Stretch| sources[stretch.source as usize];
        sources.iter().find_map(|source| source.dictionary())?;
        if stretches.iter().all(|stretch| stretch.source == first) {
            let only = sources[first as usize];
            let (dictionary, mut codes) = (only.dictionary()?, Vec::with_capacity(count));
            stretches.iter().for_each(|stretch| only.append_words(stretch.rows(), &mut codes));
            return Some(Column::coded(codes, dictionary));
        }
        let coded = stretches.iter().filter(|stretch| source(stretch).dictionary().is_some());
        let entries = sources.iter().filter_map(|source| Some(source.dictionary()?.len()));
        let would_swell = LazyCell::new(|| {
            let strings = |it: &Stretch| source(it).unpacked_bytes(it.rows().len());
            let held: usize = sources.iter().map(|source| source.bytes()).sum();
            coded.clone().map(strings).sum::<usize>() > 2 * held
        });
        let coded_rows: usize = coded.clone().map(|it| it.rows().len()).sum();
        if 2 * coded_rows < count.max(entries.sum()) && !*would_swell {
            return None;
        }
        const UNSEEN: i64 = -1;
        let unseen = |of: &&Self| vec![UNSEEN; of.dictionary().map_or(0, |values| values.len())];
        let mut renumbered: Vec<_> = sources.iter().map(unseen).collect();
        let (mut builder, mut codes) = (Builder::default(), Vec::with_capacity(count));
        for stretch in stretches {
            let (source, start) = (source(stretch), codes.len());
            if let Some(dictionary) = source.dictionary() {
                source.append_words(stretch.rows(), &mut codes);
                let known = &mut renumbered[stretch.source as usize];
                for code in &mut codes[start..] {
                    if known[*code as usize] == UNSEEN {
                        known[*code as usize] = builder.code(dictionary.get(*code as usize));
                    }
                    *code = known[*code as usize];
                }
            } else {
                codes.extend(stretch.rows().map(|row| builder.code(source.get(row))));
            }
            if builder.is_full() && !*would_swell {
                return None;
            }
        }
        Some(Column::coded(codes, &Arc::new(builder.entries)))
    }

    fn content(&self) -> &Content {
        match &self.0 {
            Form::Plain(column) => &column.content,
            Form::Narrow(narrow) => &narrow.content,
        }
    }

    fn dictionary(&self) -> Option<&Arc<Column>> {
        if let Content::Coded(dictionary) = self.content() { Some(dictionary) } else { None }
    }

    fn append_words(&self, rows: Range<usize>, out: &mut Vec<i64>) {
        match &self.0 {
            Form::Plain(column) => out.extend_from_slice(&column.words[rows]),
            Form::Narrow(narrow) => narrow.words.append_to(rows, out),
        }
    }

    /// Where the bytes of some rows are, if it keeps them end to end.
    fn span(&self, rows: Range<usize>) -> Range<usize> {
        match (&self.0, self.content()) {
            (Form::Plain(column), Content::Bytes(_)) => column.span(rows),
            (Form::Narrow(narrow), Content::Bytes(_)) => narrow.span(rows),
            _ => 0..0,
        }
    }
}

impl Narrow {
    #[inline]
    fn get(&self, row: usize) -> Datum<'_> {
        let mark = self.marks.get(row).copied().unwrap_or(Mark::Plain);
        match &self.content {
            Content::Words if mark == Mark::Null => Datum::Null,
            Content::Words => Datum::Word(self.words.get(row)),
            Content::Bytes(bytes) => mark.read(&bytes[self.span(row..row + 1)]),
            Content::Coded(dictionary) => dictionary.get(self.words.get(row) as usize),
        }
    }

    #[inline]
    fn span(&self, rows: Range<usize>) -> Range<usize> {
        let start = |row: usize| row.checked_sub(1).map_or(0, |it| self.words.get(it) as usize);
        start(rows.start)..start(rows.end)
    }

    #[inline]
    fn append_to(&self, rows: Range<usize>, out: &mut Column) {
        let (first, marks) = (out.len(), self.marks.get(rows.clone()).unwrap_or_default());
        match (&self.content, &out.content) {
            (Content::Words, Content::Words) => {
                self.words.append_to(rows, &mut out.words);
                for (word, &mark) in out.words[first..].iter_mut().zip(marks) {
                    *word = if mark == Mark::Null { 0 } else { *word };
                }
            }
            (Content::Bytes(bytes), _) => {
                let (span, mine) = (self.span(rows.clone()), out.bytes_mut());
                let shift = mine.len() as i64 - span.start as i64;
                mine.extend_from_slice(&bytes[span]);
                self.words.append_to(rows, &mut out.words);
                out.words[first..].iter_mut().for_each(|end| *end += shift);
            }
            _ => return out.extend(rows.map(|row| self.get(row))),
        }
        out.extend_marks(first, marks);
    }
}
