//! Counts and sums, which undo an update by subtracting it.

use foldhash::HashMap;
use tidewell_data::numeric::short::{self, Uniform};
use tidewell_data::numeric::{Decimal, Integer};
use tidewell_data::{
    Batch, Column, Datum, Diff, Error, FloatSum, Numeric, NumericSum, Result, SqlState,
};

use super::tallies::Tallies;
use super::{Accumulators, Census, Function, each};

pub(super) struct Count {
    value: usize,
    census: Census,
    counts: Tallies,
}

pub(super) struct Sum {
    value: usize,
    kind: SumOf,
    groups: usize,
    /// With a census of gaps, the rows that are not in the first lane, which then counts none.
    gaps: Option<Tallies>,
    /// One for each scale among the short values. Integers have scale zero.
    lanes: Vec<Lane>,
    /// For the groups that have any other values, their sum.
    long: HashMap<u32, NumericSum>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum SumOf {
    IntegersAsBigint,
    IntegersAsNumeric,
    Numerics,
}

struct Lane {
    scale: u32,
    counts: Tallies,
    units: Tallies,
}

pub(super) struct SumFloat;

impl Count {
    pub(super) fn new(value: usize, census: Census) -> Self {
        Self { value, census, counts: Tallies::new(0) }
    }
}

impl Accumulators for Count {
    fn resize(&mut self, groups: usize) {
        self.counts.resize(groups);
    }

    fn update(&mut self, groups: &[u32], batch: &Batch) {
        if self.census == Census::Values || batch.columns[self.value].may_have_nulls() {
            self.counts.add(groups, &copies(batch, self.value, self.census));
        }
    }

    fn update_one(&mut self, batch: &Batch, row: usize) {
        if batch.columns[self.value].is_null(row) == (self.census == Census::Gaps) {
            self.counts.add_one(0, batch.diffs[row].into());
        }
    }

    fn finish_all(&self, groups: &[u32], rows: &[Diff], _: &mut dyn FnMut(usize, Error)) -> Column {
        let mut counts = self.counts.gather(groups);
        if self.census == Census::Gaps {
            counts.iter_mut().zip(rows).for_each(|(count, rows)| *count = rows - *count);
        }
        Column::from_words(counts)
    }

    fn finish(&self, group: u32, out: &mut Column) -> Result<()> {
        out.push_word(self.counts.get(group) as i64);
        Ok(())
    }

    fn swap_remove(&mut self, group: u32) {
        self.counts.swap_remove(group);
    }

    fn state_bytes(&self) -> usize {
        self.counts.bytes()
    }
}

impl Sum {
    pub(super) fn new(kind: SumOf, value: usize, census: Census) -> Self {
        let gaps = (census == Census::Gaps).then(|| Tallies::new(0));
        Self { value, kind, groups: 0, gaps, lanes: Vec::new(), long: HashMap::default() }
    }

    fn lane(&mut self, scale: u32) -> usize {
        self.lanes.iter().position(|lane| lane.scale == scale).unwrap_or_else(|| {
            let [counts, units] = [self.groups; 2].map(Tallies::new);
            self.lanes.push(Lane { scale, counts, units });
            self.lanes.len() - 1
        })
    }

    /// How many of a group's `rows` rows are in a lane.
    #[inline]
    fn count(&self, lane: usize, group: u32, rows: Diff) -> i128 {
        match &self.gaps {
            Some(gaps) if lane == 0 => i128::from(rows) - gaps.get(group),
            _ => self.lanes[lane].counts.get(group),
        }
    }

    /// Declines unless the values have one scale, and each row's term fits in a word.
    fn add_all(&mut self, groups: &[u32], batch: &Batch) -> Option<()> {
        let (values, mut overflowed) = (&*batch.columns[self.value], false);
        let mut term = |(units, &diff): (i64, &Diff)| {
            let (term, overflow) = units.overflowing_mul(diff);
            overflowed |= overflow;
            term
        };
        let (scale, terms): (_, Vec<i64>) = if self.kind == SumOf::Numerics {
            let Uniform { words, scale, .. } = Uniform::of(values)?;
            (
                scale,
                words.iter().copied().map(short::units).zip(&batch.diffs).map(&mut term).collect(),
            )
        } else {
            (0, values.nullable_words()?.iter().copied().zip(&batch.diffs).map(&mut term).collect())
        };
        if overflowed {
            return None;
        }
        let lane = values.iter().any(|value| !value.is_null()).then(|| self.lane(scale));
        match (&mut self.gaps, lane) {
            (Some(_), Some(0)) if !values.may_have_nulls() => {}
            (Some(gaps), Some(0)) => gaps.add(groups, &copies(batch, self.value, Census::Gaps)),
            (gaps, lane) => {
                gaps.iter_mut().for_each(|gaps| gaps.add(groups, &batch.diffs));
                if let Some(lane) = lane {
                    self.lanes[lane].counts.add(groups, &copies(batch, self.value, Census::Values));
                }
            }
        }
        lane.into_iter().for_each(|lane| self.lanes[lane].units.add(groups, &terms));
        Some(())
    }

    fn add(&mut self, group: u32, value: Datum<'_>, diff: Diff) {
        let short = match value {
            Datum::Null => None,
            Datum::Word(word) if self.kind == SumOf::Numerics => Some(short::split(word)),
            Datum::Word(word) => Some((word, 0)),
            Datum::Bytes(_) => {
                let sum = self.long.entry(group).or_default();
                sum.add(&Numeric::read(value), diff);
                if sum.is_empty() {
                    self.long.remove(&group);
                }
                None
            }
        };
        let place = short.map(|(units, scale)| (units, self.lane(scale)));
        if let Some(gaps) = self.gaps.as_mut().filter(|_| !matches!(place, Some((_, 0)))) {
            gaps.add_one(group, diff.into());
        }
        if let Some((units, lane)) = place {
            if lane > 0 || self.gaps.is_none() {
                self.lanes[lane].counts.add_one(group, diff.into());
            }
            self.lanes[lane].units.add_one(group, i128::from(units) * i128::from(diff));
        }
    }

    #[inline]
    fn push(&self, group: u32, rows: Diff, out: &mut Column) -> Result<()> {
        match &self.lanes[..] {
            [] if self.long.is_empty() => out.push_null(),
            [_] if self.long.is_empty() && self.count(0, group, rows) == 0 => out.push_null(),
            [lane] if self.kind == SumOf::IntegersAsBigint => {
                let overflow =
                    |_| Error::new(SqlState::NUMERIC_VALUE_OUT_OF_RANGE, "bigint out of range");
                out.push_word(lane.units.get(group).try_into().map_err(overflow)?);
            }
            [lane]
                if self.long.is_empty()
                    && let Some(word) = short::join(lane.units.get(group), lane.scale) =>
            {
                out.push_word(word);
            }
            _ => match self.total(group, rows)? {
                Some(total) => total.store(out),
                None => out.push_null(),
            },
        }
        Ok(())
    }

    /// It has the greatest scale that is still present.
    fn total(&self, group: u32, rows: Diff) -> Result<Option<Numeric>> {
        let lanes =
            self.lanes.iter().enumerate().filter(|&(at, _)| self.count(at, group, rows) != 0);
        let parts = lanes
            .map(|(_, it)| Decimal { units: Integer::new(it.units.get(group)), scale: it.scale });
        let short = parts.reduce(|total, part| &total + &part).map(Numeric::Finite);
        let Some(mut long) = self.long.get(&group).cloned() else { return Ok(short) };
        short.inspect(|short| long.add(short, 1));
        long.total()
    }

    fn tallies(&mut self) -> impl Iterator<Item = &mut Tallies> {
        self.lanes.iter_mut().flat_map(|it| [&mut it.counts, &mut it.units]).chain(&mut self.gaps)
    }
}

impl Accumulators for Sum {
    fn resize(&mut self, groups: usize) {
        self.groups = groups;
        self.tallies().for_each(|tallies| tallies.resize(groups));
        if crate::kernel::is_sparse(self.long.len(), self.long.capacity()) {
            self.long.shrink_to_fit();
        }
    }

    fn update(&mut self, groups: &[u32], batch: &Batch) {
        if self.add_all(groups, batch).is_none() {
            for (row, &group) in groups.iter().enumerate() {
                self.add(group, batch.columns[self.value].get(row), batch.diffs[row]);
            }
        }
    }

    fn update_one(&mut self, batch: &Batch, row: usize) {
        self.add(0, batch.columns[self.value].get(row), batch.diffs[row]);
    }

    fn finish(&self, group: u32, out: &mut Column) -> Result<()> {
        self.push(group, 0, out)
    }

    fn finish_all(
        &self,
        groups: &[u32],
        rows: &[Diff],
        fail: &mut dyn FnMut(usize, Error),
    ) -> Column {
        if let ([lane], Some(Tallies::Zero(_))) = (&self.lanes[..], &self.gaps)
            && !matches!(lane.units, Tallies::Huge(_))
        {
            let mut words = lane.units.gather(groups);
            let excess = words.iter().fold(0, |all, &units| all | short::excess(units));
            if excess == 0 {
                words.iter_mut().for_each(|word| *word += short::zero(lane.scale));
                return Column::from_words(words);
            }
        }
        each(groups, rows, fail, |group, rows, out| self.push(group, rows, out))
    }

    fn swap_remove(&mut self, group: u32) {
        self.groups -= 1;
        self.tallies().for_each(|tallies| tallies.swap_remove(group));
        if let Some(moved) = self.long.remove(&(self.groups as u32)) {
            self.long.insert(group, moved);
        }
    }

    fn state_bytes(&self) -> usize {
        let lanes = self.lanes.iter().map(|lane| lane.counts.bytes() + lane.units.bytes());
        lanes.chain(self.gaps.iter().map(Tallies::bytes)).sum::<usize>()
            + self.long.capacity() * size_of::<(u32, NumericSum)>()
    }
}

impl Function for SumFloat {
    type State = FloatSum;

    fn add(&mut self, sum: &mut FloatSum, value: Datum<'_>, batch: &Batch, row: usize) {
        sum.add(value.float(), batch.diffs[row]);
    }

    fn finish(&self, sum: &FloatSum, out: &mut Column) -> Result<()> {
        out.push(sum.total()?.map_or(Datum::Null, Datum::from));
        Ok(())
    }
}

/// Each row's count, or zero where the census leaves it out.
fn copies(batch: &Batch, column: usize, census: Census) -> std::borrow::Cow<'_, [Diff]> {
    let values = &*batch.columns[column];
    if census == Census::Values && !values.may_have_nulls() {
        return (&batch.diffs).into();
    }
    let copies =
        |(row, &diff)| if values.is_null(row) == (census == Census::Gaps) { diff } else { 0 };
    batch.diffs.iter().enumerate().map(copies).collect()
}
