//! Reads a snapshot: finds a range in each run, and merges the ranges into their sum.

use std::cmp::Ordering;
use std::ops::Range;
use std::sync::Arc;

use tidewell_data::sort::abbreviate;
use tidewell_data::{BATCH_ROWS, Batch, Column, Compact, Datum, Diff, Stretch, interrupt};

use super::shelf::PAGE_ROWS;
use super::{Run, Snapshot};

/// Shorter runs share a batch, even where they need not be merged.
const FEW_ROWS: usize = 64;

/// After so many rows in turn have cancelled, those that follow are compared in bulk.
const STREAK: usize = 16;

/// Open some rows, [`fill`](Self::fill) to pick them, and [`take`](Self::take) their columns. The
/// picks of several openings can be taken together.
pub(crate) struct Cursor {
    snapshot: Snapshot,
    /// Of shelved runs. They are numbered on from the snapshot's runs.
    pages: Vec<Page>,
    /// What is left to read, none of it empty, ordered by first row with the least last.
    spans: Vec<Span>,
    pub(super) merges: bool,
    picks: Vec<Stretch>,
    diffs: Vec<Diff>,
    /// Where each run was last sought, since keys often come in order.
    hints: Vec<usize>,
}

#[derive(Clone)]
struct Page {
    rows: Arc<Run>,
    /// The shelved run, and its pages that are to be opened after this one.
    of: usize,
    next: Range<usize>,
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
            pages: Vec::new(),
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
        for run in 0..self.snapshot.runs.len() {
            match &self.snapshot.runs[run].shelf {
                Some(shelf) => self.open_pages(run, shelf.pages()),
                None => self.insert(run, 0..self.run(run).len()),
            }
        }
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
        self.drop_spent_pages();
        self.hints.resize(self.snapshot.runs.len(), 0);
        let shard = prefix.first().map(|&first| self.snapshot.shard_of(first));
        for run in 0..self.snapshot.runs.len() {
            let (order, of) = (self.snapshot.layout.order(), &self.snapshot.runs[run]);
            if shard.is_some_and(|shard| shard != of.shard) {
                continue;
            }
            if of.shelf.is_some() {
                self.seek_on_shelf(run, prefix, lower, upper);
                continue;
            }
            let rows = narrow(of, order, prefix, (lower, upper), &mut self.hints[run]);
            self.insert(run, rows);
        }
    }

    /// The first and the last page are searched, and those between are read as they are reached.
    #[cold]
    fn seek_on_shelf(
        &mut self,
        run: usize,
        prefix: &[Datum<'_>],
        lower: Option<Datum<'_>>,
        upper: Option<Datum<'_>>,
    ) {
        let of = Arc::clone(&self.snapshot.runs[run]);
        let Some(shelf) = &of.shelf else { return };
        let [low, high] = [lower, upper].map(|bound| [prefix, bound.as_slice()].concat());
        let mut pages = shelf.pages_between(&low, &high);
        // The shelf knows fewer parts of a key than may be sought.
        let is_exact = low.len().max(high.len()) <= Run::key_of(&self.snapshot.layout).len();
        let ends = [pages.next(), pages.next_back()].into_iter().flatten();
        let searched: Vec<_> =
            ends.chain(pages.by_ref().take(if is_exact { 0 } else { usize::MAX })).collect();
        for number in searched {
            let page = shelf.page(number, of.shard);
            let rows = narrow(&page, self.snapshot.layout.order(), prefix, (lower, upper), &mut 0);
            if !rows.is_empty() {
                let at = self.add_page(Page { rows: page, of: run, next: 0..0 });
                self.insert(at, rows);
            }
        }
        self.open_pages(run, pages);
    }

    /// Opens the first of some whole pages of a shelved run. Each of the others follows in turn.
    fn open_pages(&mut self, of: usize, mut next: Range<usize>) {
        let run = &self.snapshot.runs[of];
        if let Some((shelf, number)) = run.shelf.as_ref().zip(next.next()) {
            let at = self.add_page(Page { rows: shelf.page(number, run.shard), of, next });
            self.insert(at, 0..self.run(at).len());
        }
    }

    /// Gives the page its number among the runs.
    fn add_page(&mut self, page: Page) -> usize {
        let is_again = |last: &Page| Arc::ptr_eq(&last.rows, &page.rows) && last.next == page.next;
        if !self.pages.last().is_some_and(is_again) {
            self.pages.push(page);
        }
        self.snapshot.runs.len() + self.pages.len() - 1
    }

    /// For a run whose open rows have all been picked.
    #[inline]
    fn turn_page(&mut self, run: usize) {
        if let Some(page) = run.checked_sub(self.snapshot.runs.len()) {
            let Page { of, next, .. } = &mut self.pages[page];
            let (of, next) = (*of, std::mem::take(next));
            self.open_pages(of, next);
        }
    }

    /// Lets go of the pages that no pick and no span needs.
    #[inline]
    fn drop_spent_pages(&mut self) {
        if self.pages.is_empty() || !self.picks.is_empty() {
            return;
        }
        let (first, pages) = (self.snapshot.runs.len(), std::mem::take(&mut self.pages));
        for span in self.spans.iter_mut().filter(|span| span.run >= first) {
            self.pages.push(pages[span.run - first].clone());
            span.run = first + self.pages.len() - 1;
        }
    }

    #[inline]
    fn run(&self, at: usize) -> &Run {
        let runs = &self.snapshot.runs;
        runs.get(at).unwrap_or_else(|| &self.pages[at - runs.len()].rows)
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
        self.drop_spent_pages();
        let mut streak = 0;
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
            streak = if room == limit - self.diffs.len() { streak + 1 } else { 0 };
            if streak == STREAK {
                self.skip_cancelling();
                streak = 0;
            }
        }
    }

    /// Passes over the rows in which the first two spans cancel, as they do after a range is deleted.
    #[cold]
    fn skip_cancelling(&mut self) {
        let Some(at) = self.spans.len().checked_sub(2) else { return };
        let [a, b] = [at, at + 1].map(|at| &self.spans[at]);
        let count = self.run(a.run).cancels(a.rows.clone(), self.run(b.run), b.rows.clone());
        for span in self.spans.split_off(at) {
            self.insert(span.run, span.rows.start + count..span.rows.end);
        }
        self.drop_spent_pages();
    }

    /// Picks all the open rows, which may be most of the snapshot's.
    pub(super) fn fill_all(&mut self) {
        let unread = self.pages.iter().map(|page| page.next.len() * PAGE_ROWS);
        let most = self.spans.iter().map(|span| span.rows.len()).chain(unread).sum();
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
        let runs = self.snapshot.runs.iter().chain(self.pages.iter().map(|page| &page.rows));
        let (count, mut sources) = (diffs.len(), Vec::new());
        let column = move |at: usize| {
            sources.clear();
            sources.extend(runs.clone().map(|run| &run.columns[at]));
            Arc::new(Compact::pick(&sources, &picks, count))
        };
        (columns.map(column), diffs)
    }

    pub(crate) fn next_batch(&mut self, columns: &[usize]) -> Option<Batch> {
        self.drop_spent_pages();
        if self.picks.is_empty()
            && let is_last = self.spans.len() == 1
            && let Some(span) = self.spans.last_mut()
            && (is_last || !self.merges && span.rows.len() >= FEW_ROWS)
        {
            let rows = span.rows.start..span.rows.end.min(span.rows.start + BATCH_ROWS);
            span.rows.start = rows.end;
            let run = span.run;
            let batch = self.run(run).slice(rows, columns);
            if self.spans.pop_if(|span| span.rows.is_empty()).is_some() {
                self.turn_page(run);
            }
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
            self.turn_page(span.run);
        }
        (!self.picks.is_empty()).then(|| self.take(columns))
    }

    #[inline]
    fn pick(&mut self, stretch: Stretch) {
        let mut diffs = std::mem::take(&mut self.diffs);
        self.run(stretch.source as usize).diffs.append_to(stretch.rows(), &mut diffs);
        self.diffs = diffs;
        self.picks.push(stretch);
    }

    /// Sums the first row of `span` with its copies in the other spans.
    fn pick_shared_row(&mut self, span: &mut Span) {
        let row = span.rows.start;
        span.rows.start += 1;
        let mut sum = self.run(span.run).diffs.get(row);
        while let Some(next) = self.spans.last()
            && self.compare(span.run, row, span.head, next).is_eq()
            && let Some(next) = self.spans.pop()
        {
            sum += self.run(next.run).diffs.get(next.rows.start);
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
        } else {
            self.turn_page(run);
        }
    }

    /// Compares a row, whose leading value abbreviates to `head`, with the first of a span.
    #[inline]
    fn compare(&self, run: usize, row: usize, head: u64, span: &Span) -> Ordering {
        if head == span.head { self.compare_in_full(run, row, span) } else { head.cmp(&span.head) }
    }

    fn compare_in_full(&self, run: usize, row: usize, span: &Span) -> Ordering {
        self.run(run).compare(
            row,
            self.run(span.run),
            span.rows.start,
            self.snapshot.layout.order(),
        )
    }

    /// A relation may have no columns.
    #[inline]
    fn leading(&self, run: usize) -> Option<&Compact> {
        Some(&self.run(run).columns[*self.snapshot.layout.order().first()?])
    }
}

/// The rows whose key starts with `prefix`, and has its next part within the inclusive bounds. `hint`
/// is where the run was last sought.
#[inline]
fn narrow(
    run: &Run,
    order: &[usize],
    prefix: &[Datum<'_>],
    (lower, upper): (Option<Datum<'_>>, Option<Datum<'_>>),
    hint: &mut usize,
) -> Range<usize> {
    let column = |part: usize| &run.columns[order[part]];
    let mut rows = match (&run.directory, prefix.first()) {
        (Some(directory), Some(&first)) => directory.around(first),
        _ => 0..run.len(),
    };
    for (part, &wanted) in prefix.iter().enumerate() {
        if rows.is_empty() {
            return rows;
        }
        rows = equal_range(column(part), rows, wanted, *hint);
        if part == 0 {
            *hint = rows.start;
        }
    }
    if let Some(lower) = lower {
        rows.start = bisect(rows.clone(), |row| column(prefix.len()).get(row) < lower);
    }
    if let Some(upper) = upper {
        rows.end = bisect(rows.clone(), |row| column(prefix.len()).get(row) <= upper);
    }
    rows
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
pub(super) fn bisect(
    Range { mut start, mut end }: Range<usize>,
    holds: impl Fn(usize) -> bool,
) -> usize {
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
