//! Reads a snapshot: finds a range in each run, and merges the ranges into their sum.

use std::cmp::Ordering;
use std::ops::Range;
use std::sync::Arc;

use tidewell_data::sort::abbreviate;
use tidewell_data::{BATCH_ROWS, Batch, Column, Compact, Datum, Diff, Stretch, interrupt};

use super::Snapshot;

/// Shorter runs share a batch, even where they need not be merged.
const FEW_ROWS: usize = 64;

/// Open some rows, [`fill`](Self::fill) to pick them, and [`take`](Self::take) their columns. The
/// picks of several openings can be taken together.
pub(crate) struct Cursor {
    snapshot: Snapshot,
    /// What is left to read, none of it empty, ordered by first row with the least last.
    spans: Vec<Span>,
    pub(super) merges: bool,
    picks: Vec<Stretch>,
    diffs: Vec<Diff>,
    /// Where each run was last sought, since keys often come in order.
    hints: Vec<usize>,
}

struct Span {
    run: usize,
    rows: Range<usize>,
    /// The abbreviation of the first row's leading value, which decides most comparisons.
    head: u64,
}

impl Cursor {
    pub(super) fn new(snapshot: Snapshot) -> Self {
        Self {
            snapshot,
            spans: Vec::new(),
            merges: true,
            picks: Vec::new(),
            diffs: Vec::new(),
            hints: Vec::new(),
        }
    }

    pub(crate) fn snapshot(&self) -> &Snapshot {
        &self.snapshot
    }

    pub(super) fn open_all(&mut self) {
        let whole = |run: usize| Span {
            run,
            rows: 0..self.snapshot.runs[run].len(),
            head: head(self.leading(run), 0),
        };
        let mut spans: Vec<_> = (0..self.snapshot.runs.len()).map(whole).collect();
        spans.sort_by(|span, other| self.compare(span.run, 0, span.head, other).reverse());
        self.spans = spans;
    }

    /// Opens the rows whose key starts with `prefix`.
    pub(crate) fn seek(&mut self, prefix: &[Datum<'_>]) {
        self.seek_range(prefix, None, None);
    }

    /// Like [`Self::seek`], with inclusive bounds on the next part of the key.
    pub(crate) fn seek_range(
        &mut self,
        prefix: &[Datum<'_>],
        lower: Option<Datum<'_>>,
        upper: Option<Datum<'_>>,
    ) {
        self.spans.clear();
        self.hints.resize(self.snapshot.runs.len(), 0);
        let shard = prefix.first().map(|&first| self.snapshot.shard_of(first));
        for run in 0..self.snapshot.runs.len() {
            let (order, of) = (self.snapshot.layout.order(), &self.snapshot.runs[run]);
            if shard.is_some_and(|shard| shard != of.shard) {
                continue;
            }
            let column = |part: usize| &of.columns[order[part]];
            let mut rows = match (&of.directory, prefix.first()) {
                (Some(directory), Some(&first)) => directory.around(first),
                _ => 0..of.len(),
            };
            if rows.is_empty() {
                continue;
            }
            for (part, &wanted) in prefix.iter().enumerate() {
                rows = equal_range(column(part), rows, wanted, self.hints[run]);
                if part == 0 {
                    self.hints[run] = rows.start;
                }
                if rows.is_empty() {
                    break;
                }
            }
            if let Some(lower) = lower {
                rows.start = bisect(rows.clone(), |row| column(prefix.len()).get(row) < lower);
            }
            if let Some(upper) = upper {
                rows.end = bisect(rows.clone(), |row| column(prefix.len()).get(row) <= upper);
            }
            self.insert(run, rows);
        }
    }

    /// Whether open rows remain to be picked.
    pub(crate) fn is_open(&self) -> bool {
        !self.spans.is_empty()
    }

    /// The counts of the rows picked so far.
    pub(crate) fn picked(&self) -> &[Diff] {
        &self.diffs
    }

    pub(crate) fn forget_picks(&mut self) {
        self.picks.clear();
        self.diffs.clear();
    }

    /// Picks open rows until there are `limit` picks, leaving out those whose counts sum to zero.
    pub(crate) fn fill(&mut self, limit: usize) {
        while self.diffs.len() < limit
            && let Some(mut span) = self.spans.pop()
        {
            let room = limit - self.diffs.len();
            let ahead = span.rows.start..span.rows.end.min(span.rows.start + room);
            let end = match self.spans.last() {
                Some(next) => {
                    let keys = self.leading(span.run);
                    gallop(ahead, |row| self.compare(span.run, row, head(keys, row), next).is_lt())
                }
                None => ahead.end,
            };
            if end > span.rows.start {
                self.pick(Stretch::new(span.run, span.rows.start..end));
                span.rows.start = end;
            } else {
                self.pick_shared_row(&mut span);
            }
            self.insert(span.run, span.rows);
        }
    }

    /// Picks all the open rows, which may be most of the snapshot's.
    pub(super) fn fill_all(&mut self) {
        let most = self.spans.iter().map(|span| span.rows.len()).sum();
        interrupt::reserve(most * size_of::<Diff>());
        self.diffs.reserve_exact(most);
        self.fill(self.diffs.len() + most);
    }

    /// Picks from the start of a stretch that [`Snapshot::find`] gave, until there are `limit` picks.
    #[inline]
    pub(crate) fn pick_from(&mut self, stretch: &mut Stretch, limit: usize) {
        let end = stretch.end.min(stretch.start + (limit - self.diffs.len()) as u32);
        self.pick(Stretch { end, ..*stretch });
        stretch.start = end;
    }

    /// The given columns of the rows picked.
    pub(crate) fn take(&mut self, columns: &[usize]) -> Batch {
        let (columns, diffs) = self.take_lazily(columns.iter().copied());
        Batch { columns: columns.collect(), diffs }
    }

    /// Like [`Self::take`], but each column is made when it is asked for.
    pub(super) fn take_lazily(
        &mut self,
        columns: impl Iterator<Item = usize>,
    ) -> (impl Iterator<Item = Arc<Column>>, Vec<Diff>) {
        let (picks, diffs) = (std::mem::take(&mut self.picks), std::mem::take(&mut self.diffs));
        let (runs, count, mut sources) = (&self.snapshot.runs, diffs.len(), Vec::new());
        let column = move |at: usize| {
            sources.clear();
            sources.extend(runs.iter().map(|run| &run.columns[at]));
            Arc::new(Compact::pick(&sources, &picks, count))
        };
        (columns.map(column), diffs)
    }

    pub(crate) fn next_batch(&mut self, columns: &[usize]) -> Option<Batch> {
        if self.picks.is_empty()
            && let is_last = self.spans.len() == 1
            && let Some(span) = self.spans.last_mut()
            && (is_last || !self.merges && span.rows.len() >= FEW_ROWS)
        {
            let rows = span.rows.start..span.rows.end.min(span.rows.start + BATCH_ROWS);
            span.rows.start = rows.end;
            let batch = self.snapshot.runs[span.run].slice(rows, columns);
            self.spans.pop_if(|span| span.rows.is_empty());
            return Some(batch);
        }
        if self.merges {
            self.fill(BATCH_ROWS);
        }
        while !self.merges
            && self.diffs.len() + FEW_ROWS <= BATCH_ROWS
            && let Some(span) = self.spans.pop_if(|span| span.rows.len() < FEW_ROWS)
        {
            self.pick(Stretch::new(span.run, span.rows));
        }
        (!self.picks.is_empty()).then(|| self.take(columns))
    }

    #[inline]
    fn pick(&mut self, stretch: Stretch) {
        self.snapshot.runs[stretch.source as usize]
            .diffs
            .append_to(stretch.rows(), &mut self.diffs);
        self.picks.push(stretch);
    }

    /// Sums the first row of `span` with its copies in the other spans.
    fn pick_shared_row(&mut self, span: &mut Span) {
        let row = span.rows.start;
        span.rows.start += 1;
        let mut sum = self.snapshot.runs[span.run].diffs.get(row);
        while let Some(next) = self.spans.last()
            && self.compare(span.run, row, span.head, next).is_eq()
            && let Some(next) = self.spans.pop()
        {
            sum += self.snapshot.runs[next.run].diffs.get(next.rows.start);
            self.insert(next.run, next.rows.start + 1..next.rows.end);
        }
        if sum != 0 {
            self.picks.push(Stretch::new(span.run, row..row + 1));
            self.diffs.push(sum);
        }
    }

    #[inline]
    fn insert(&mut self, run: usize, rows: Range<usize>) {
        if !rows.is_empty() {
            let head = head(self.leading(run), rows.start);
            let greater = |other: &Span| self.compare(run, rows.start, head, other).is_le();
            let at = self.spans.iter().rposition(greater).map_or(0, |at| at + 1);
            self.spans.insert(at, Span { run, rows, head });
        }
    }

    /// Compares a row, whose leading value abbreviates to `head`, with the first of a span.
    #[inline]
    fn compare(&self, run: usize, row: usize, head: u64, span: &Span) -> Ordering {
        if head == span.head { self.compare_in_full(run, row, span) } else { head.cmp(&span.head) }
    }

    fn compare_in_full(&self, run: usize, row: usize, span: &Span) -> Ordering {
        let (runs, order) = (&self.snapshot.runs, self.snapshot.layout.order());
        runs[run].compare(row, &runs[span.run], span.rows.start, order)
    }

    /// A relation may have no columns.
    #[inline]
    fn leading(&self, run: usize) -> Option<&Compact> {
        Some(&self.snapshot.runs[run].columns[*self.snapshot.layout.order().first()?])
    }
}

#[inline(always)]
fn head(keys: Option<&Compact>, row: usize) -> u64 {
    keys.map_or(0, |keys| match keys.dense_words() {
        Some(words) => abbreviate(Datum::Word(words[row])),
        None => abbreviate(keys.get(row)),
    })
}

/// Those of `rows` that equal `wanted`, looking just after `hint` first.
#[inline]
pub(super) fn equal_range(
    column: &Compact,
    rows: Range<usize>,
    wanted: Datum<'_>,
    hint: usize,
) -> Range<usize> {
    const NEARBY: usize = 32;
    let is_nearby = rows.start < hint
        && hint + NEARBY < rows.end
        && column.get(hint - 1) < wanted
        && wanted <= column.get(hint + NEARBY);
    let starts = if is_nearby { hint..hint + NEARBY } else { rows.clone() };
    if let (Some(words), Datum::Word(wanted)) = (column.dense_words(), wanted) {
        let start = starts.start + words[starts].partition_point(|&word| word < wanted);
        return start..gallop(start..rows.end, |row| words[row] == wanted);
    }
    let start = bisect(starts, |row| column.get(row) < wanted);
    start..gallop(start..rows.end, |row| column.get(row) == wanted)
}

/// The end of the prefix of `rows` for which `holds`.
#[inline]
fn bisect(Range { mut start, mut end }: Range<usize>, holds: impl Fn(usize) -> bool) -> usize {
    while start < end {
        let middle = start + (end - start) / 2;
        if holds(middle) { start = middle + 1 } else { end = middle }
    }
    start
}

/// Like [`bisect`], at a cost that follows the length of the prefix.
#[inline]
pub(crate) fn gallop(mut rows: Range<usize>, holds: impl Fn(usize) -> bool) -> usize {
    let mut step = 1;
    while step <= rows.len() && holds(rows.start + step - 1) {
        rows.start += step;
        step *= 2;
    }
    bisect(rows.start..rows.end.min(rows.start + step - 1), holds)
}
