//! Shrinks a batch on its way to a reduction, before it is exchanged, if it has few groups.
//!
//! To counts and sums, `n` rows of one group that sum to `s` are the same as one row of `s` and
//! `n - 1` rows of zero. So the output is ordinary rows, and the reduction need not know.

use std::sync::Arc;

use tidewell_data::numeric::short;
use tidewell_data::{Batch, Column, Diff, bounds};
use tidewell_plan::physical::{Accumulate, Reduce};

use super::Kernel;
use crate::errors::Errors;

const LEAST_ROWS: usize = 64;

/// Groups are found by arithmetic on their values, in a table of at most this many cells.
const MOST_CELLS: u64 = 1 << 14;

/// A group has several sums that take turns, so that no addition waits for the one before it.
const LANES: usize = 4;

/// After a batch that it could not shrink, it lets ever more pass untried, up to this many.
const LONGEST_PAUSE: usize = 64;

pub(crate) struct Combine {
    roles: Vec<Role>,
    /// The batches still to let pass, and how many that was last time.
    paused: usize,
    pause: usize,
    ready: Option<Batch>,
}

/// What a reduction asks of a column. A later role serves an earlier one too.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Role {
    Counted,
    Integers,
    Numerics,
    /// Rows that differ in it stay apart.
    Kept,
}

/// The rows of a batch, by their kept columns.
struct Grouping {
    /// Each row's group times [`LANES`], plus its lane.
    lanes: Vec<u32>,
    /// A row of each group.
    samples: Vec<u32>,
}

impl Combine {
    /// `None` if the reduction depends on the order of its rows.
    pub(crate) fn new(plan: &Reduce, width: usize) -> Option<Self> {
        let mut roles = vec![None; width];
        for of in &plan.aggregates {
            let role = match &of.function {
                Accumulate::Collect(collect) if collect.in_arrival_order => return None,
                _ if of.distinct.is_some() => Role::Kept,
                Accumulate::Count => Role::Counted,
                Accumulate::SumInt | Accumulate::SumWideInt => Role::Integers,
                Accumulate::SumNumeric => Role::Numerics,
                _ => Role::Kept,
            };
            for (at, role) in
                of.other_columns().map(|at| (at, Role::Kept)).chain([(of.value, role)])
            {
                roles[at] = roles[at].max(Some(role));
            }
        }
        roles[..plan.keys].fill(None);
        let roles = roles.into_iter().map(|role| role.unwrap_or(Role::Kept)).collect();
        Some(Self { roles, paused: 0, pause: 0, ready: None })
    }

    pub(crate) fn apply(&mut self, batch: Batch) -> Batch {
        if batch.len() < LEAST_ROWS || self.paused > 0 {
            self.paused = self.paused.saturating_sub(1);
            return batch;
        }
        let combined = self.combine(&batch);
        self.pause = if combined.is_some() { 0 } else { (2 * self.pause).clamp(1, LONGEST_PAUSE) };
        self.paused = self.pause;
        combined.unwrap_or(batch)
    }

    fn combine(&self, batch: &Batch) -> Option<Batch> {
        let has_role = |kept| {
            (self.roles.iter().zip(&batch.columns)).filter(move |it| (*it.0 == Role::Kept) == kept)
        };
        if has_role(false).any(|(_, column)| column.may_have_nulls()) {
            return None;
        }
        let grouping = Grouping::of(has_role(true).map(|(_, column)| &**column), batch.len())?;
        let (least, most) = bounds(&batch.diffs);
        let weight =
            least.unsigned_abs().max(most.unsigned_abs()).checked_mul(batch.len() as u64)?;
        i64::try_from(weight).ok()?;
        let counts = grouping.sums(batch.diffs.iter().copied());
        let has_sums =
            self.roles.iter().any(|role| matches!(role, Role::Integers | Role::Numerics));
        let diffs: Vec<Diff> = match has_sums {
            true => counts.iter().flat_map(|count| [1, count - 1]).collect(),
            false => counts.clone(),
        };
        let copies = 1 + usize::from(has_sums);
        let samples = grouping.samples.iter().flat_map(|&row| std::iter::repeat_n(row, copies));
        let samples: Vec<u32> = samples.collect();
        let column = |(&role, column): (&Role, &Arc<Column>)| {
            if matches!(role, Role::Counted | Role::Kept) {
                return Some(column.gather(&samples));
            }
            let words = column.dense_words()?;
            let is_tight = |&(low, high): &(i64, i64)| high.abs_diff(low) < 1 << 42;
            let (low, high) =
                column.known_bounds().filter(is_tight).unwrap_or_else(|| bounds(words));
            let zero = if role == Role::Numerics { short::zero(short::split(low).1) } else { 0 };
            let greatest = (low - zero).unsigned_abs().max((high - zero).unsigned_abs());
            // This also rules out a second scale.
            (short::excess(greatest.checked_mul(weight)?.try_into().ok()?) == 0).then_some(())?;
            let sums = match (least, most) {
                (1, 1) => grouping.sums(words.iter().map(|word| word - zero)),
                _ => grouping
                    .sums(words.iter().zip(&batch.diffs).map(|(word, diff)| (word - zero) * diff)),
            };
            Some(Column::from_words(sums.iter().flat_map(|sum| [zero + sum, zero]).collect()))
        };
        let columns: Option<Vec<_>> = self.roles.iter().zip(&batch.columns).map(column).collect();
        Some(Batch::new(columns?, diffs).retain(|batch, row| batch.diffs[row] != 0))
    }
}

impl Kernel for Combine {
    fn push(&mut self, _port: usize, batch: Batch, _errors: &mut Errors) {
        self.ready = Some(self.apply(batch));
    }

    fn pull(&mut self, _errors: &mut Errors) -> Option<Batch> {
        self.ready.take()
    }
}

impl Grouping {
    /// `None` unless an average group has many rows.
    fn of<'a>(columns: impl Iterator<Item = &'a Column>, rows: usize) -> Option<Self> {
        let (mut cells, mut count) = (vec![0_u32; rows], 1);
        let mut seen: Vec<&[i64]> = Vec::new();
        for column in columns {
            // A key and its spelling have the same codes.
            if let Some((codes, _)) = column.codes() {
                if seen.contains(&codes) {
                    continue;
                }
                seen.push(codes);
            }
            let encoded = column.encoded();
            let column = encoded.as_ref().unwrap_or(column);
            let (words, (least, most)) = match column.codes() {
                Some((codes, dictionary)) => (codes, (0, dictionary.len() as i64 - 1)),
                None => column.dense_words().map(|words| (words, bounds(words)))?,
            };
            let range = most.abs_diff(least).min(MOST_CELLS) + 1;
            if count * range > MOST_CELLS {
                count = renumber(&mut cells, count).len() as u64;
            }
            count = Some(count * range).filter(|&count| count <= MOST_CELLS)?;
            for (cell, word) in cells.iter_mut().zip(words) {
                *cell = *cell * range as u32 + (word - least) as u32;
            }
        }
        let samples = renumber(&mut cells, count);
        (0..)
            .zip(&mut cells)
            .for_each(|(row, cell)| *cell = *cell * LANES as u32 + row % LANES as u32);
        (8 * samples.len() <= rows).then_some(Self { lanes: cells, samples })
    }

    /// The sum of each group's terms, which the caller has shown to fit.
    fn sums(&self, terms: impl Iterator<Item = i64>) -> Vec<i64> {
        let mut sums = vec![0; self.samples.len() * LANES];
        self.lanes.iter().zip(terms).for_each(|(&lane, term)| sums[lane as usize] += term);
        sums.as_chunks::<LANES>().0.iter().map(|lanes| lanes.iter().sum()).collect()
    }
}

/// Numbers the cells that are used in order of their first rows, and returns those.
fn renumber(cells: &mut [u32], count: u64) -> Vec<u32> {
    let (mut numbers, mut firsts) = (vec![u32::MAX; count as usize], Vec::new());
    for (row, cell) in (0..).zip(cells) {
        let number = &mut numbers[*cell as usize];
        if *number == u32::MAX {
            *number = firsts.len() as u32;
            firsts.push(row);
        }
        *cell = *number;
    }
    firsts
}
