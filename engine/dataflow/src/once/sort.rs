//! `ORDER BY`, `LIMIT` and `OFFSET` for a result that keeps its order.

use std::sync::Arc;

use tidewell_data::{BATCH_ROWS, Batch, Result, sort};
use tidewell_plan::physical::Sort;

use super::Source;
use crate::kernel::RowRange;

pub(super) fn source(
    input: Box<dyn Source>,
    width: usize,
    plan: Arc<Sort>,
    mut range: RowRange,
) -> Box<dyn Source> {
    let mut input = if plan.order.is_empty() { input } else { sorted(input, width, plan, range) };
    Box::new(move || {
        if range.limit == 0 {
            return Ok(None);
        }
        let Some(mut batch) = input.next()? else { return Ok(None) };
        for count in &mut batch.diffs {
            let skipped = range.offset.min(*count);
            *count = range.limit.min(*count - skipped);
            range.offset -= skipped;
            range.limit -= *count;
        }
        Ok(Some(batch.retain(|batch, row| batch.diffs[row] > 0)))
    })
}

fn sorted(
    mut input: Box<dyn Source>,
    width: usize,
    plan: Arc<Sort>,
    range: RowRange,
) -> Box<dyn Source> {
    let wanted = usize::try_from(range.offset.saturating_add(range.limit)).unwrap_or(usize::MAX);
    let mut sort = move || -> Result<(Batch, Vec<u32>)> {
        let mut rows = Batch::empty(width);
        while let Some(batch) = input.next()? {
            rows.append(batch);
            if rows.len() > wanted.saturating_mul(2).max(BATCH_ROWS) {
                rows = rows.gather(&sort::permutation(&rows, &plan.order)[..wanted]);
            }
        }
        let order = sort::permutation(&rows, &plan.order);
        Ok((rows, order))
    };
    let (mut result, mut at) = (None, 0);
    Box::new(move || {
        let (rows, order) = match &result {
            Some(result) => result,
            None => result.insert(sort()?),
        };
        let next = &order[at..order.len().min(at + BATCH_ROWS)];
        at += next.len();
        Ok((!next.is_empty()).then(|| rows.gather(next)))
    })
}
