//! A temporal filter. It passes each row as the clock stands, and notes the changes still to come.
//!
//! A row whose truth will not change again takes no memory, so the state follows the window.

mod dial;

use std::sync::Arc;

use tidewell_data::{BATCH_ROWS, Batch, Column, Datum, Env, Result, Value, packed};
use tidewell_plan::{Comparison, physical, temporal};

use self::dial::{ALWAYS, Dial, flip};
use super::Kernel;
use super::multiset::Multiset;
use crate::Time;
use crate::clock::{EPOCH_MICROSECONDS, timestamp};
use crate::errors::Errors;

pub(crate) struct Timed {
    plan: Arc<physical::Timed>,
    /// None if the clock's side is NULL.
    dial: Option<Dial>,
}

/// Changes to the output that are yet to come, each packed behind its time.
#[derive(Default)]
pub(crate) struct Agenda(Multiset);

/// The filter with the clock stopped.
pub(crate) struct Stopped {
    pub(crate) filter: Timed,
    pub(crate) time: Time,
    pub(crate) ready: Option<Batch>,
}

impl Timed {
    pub(crate) fn new(plan: &Arc<physical::Timed>, env: &Arc<Env>) -> Self {
        let is_null = matches!(Self::try_at(plan, env, Time(0)), Ok(Value::Null));
        let dial = temporal::turns(&plan.clock).filter(|_| !is_null).map(|it| Dial::new(it, env));
        Self { plan: Arc::clone(plan), dial }
    }

    /// The clock's side at one time.
    pub(crate) fn try_at(plan: &physical::Timed, env: &Env, time: Time) -> Result<Value> {
        let mut shown = Batch::new([Column::from_words(vec![timestamp(time)])], vec![1]);
        for turn in temporal::turns(&plan.clock).unwrap_or_default() {
            shown.columns[0] = turn.expr.try_evaluate(&shown, env)?;
        }
        Ok(shown.columns[0].get(0).to_value())
    }

    /// Gives the change to the output at `time`, and adds the later ones to `agenda`.
    pub(crate) fn admit(
        &mut self,
        mut batch: Batch,
        time: Time,
        mut agenda: Option<&mut Agenda>,
    ) -> Batch {
        let (values, now) = (batch.columns.remove(0), timestamp(time));
        let physical::Timed { comparison, marks, .. } = *self.plan;
        let passes_equal = matches!(comparison, Comparison::Lt | Comparison::Ge);
        let is_negated = matches!(comparison, Comparison::Gt | Comparison::Ge);
        self.dial.iter_mut().for_each(|dial| dial.start_at(now));
        let (mut truths, mut bytes) = (Column::with_capacity(batch.len()), Vec::new());
        for (row, &diff) in batch.diffs.iter().enumerate() {
            let (Datum::Word(value), Some(dial)) = (values.get(row), &mut self.dial) else {
                truths.push_null();
                continue;
            };
            let mut flips = dial.reaches(value.saturating_add(passes_equal.into()));
            if is_negated {
                flip(&mut flips, ALWAYS);
            }
            let past = flips.partition_point(|&at| at <= now);
            truths.push((past % 2 == 1).into());
            let Some(Agenda(agenda)) = &mut agenda else { continue };
            for (count, at) in flips.into_iter().enumerate().skip(past) {
                let Some(due) = at.checked_add(EPOCH_MICROSECONDS) else { break };
                let gained = if count % 2 == 0 { diff } else { -diff };
                bytes.clear();
                packed::pack(Datum::Word(due), &mut bytes);
                packed::pack_row(&batch.columns, row, &mut bytes);
                let unmarked = bytes.len();
                if marks {
                    packed::pack(false.into(), &mut bytes);
                    agenda.add(&bytes, -gained);
                    bytes.truncate(unmarked);
                    packed::pack(true.into(), &mut bytes);
                }
                agenda.add(&bytes, gained);
            }
        }
        if marks {
            batch.columns.push(Arc::new(truths));
            return batch;
        }
        batch.retain(|_, row| truths.get(row) == true.into())
    }
}

impl Agenda {
    pub(crate) fn next_due(&self) -> Option<Time> {
        let mut due = Column::default();
        packed::unpack(self.0.first()?.0, &mut due);
        Some(Time(due.get(0).word() as u64))
    }

    /// Takes up to a batch of the changes that are due by `last`.
    pub(crate) fn take(&mut self, last: Time, width: usize) -> Batch {
        let (mut columns, mut diffs, mut end) =
            (vec![Column::default(); width], Vec::new(), Vec::new());
        packed::pack(Datum::Word(last.next().0 as i64), &mut end);
        while diffs.len() < BATCH_ROWS
            && let Some((change, diff)) = self.0.pop_first_below(&end)
        {
            packed::unpack_row(packed::skip(&change, 1), &mut columns);
            diffs.push(diff);
        }
        Batch::new(columns, diffs)
    }

    pub(crate) fn heap_bytes(&self) -> usize {
        self.0.heap_bytes()
    }
}

impl Kernel for Stopped {
    fn push(&mut self, _port: usize, batch: Batch, _errors: &mut Errors) {
        self.ready = Some(self.filter.admit(batch, self.time, None));
    }

    fn pull(&mut self, _errors: &mut Errors) -> Option<Batch> {
        self.ready.take()
    }
}
