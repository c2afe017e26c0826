//! Reads an arrangement: all of it, or the keys that a seek names.

use std::rc::Rc;
use std::sync::Arc;

use tidewell_data::{BATCH_ROWS, Result, Value};
use tidewell_plan::Expr;
use tidewell_plan::physical::{Scan, Seek};

use super::{Run, Source};
use crate::arrangement::PREFETCHED_KEYS;

/// Up to this size a scan merges the shards, so that rows come in key order whatever the number of
/// workers. A larger one reads them in turn, which is faster.
const ORDERED_SCAN_ENTRIES: usize = 100_000;

pub(super) fn source(scan: &Arc<Scan>, run: &Rc<Run>) -> Result<Box<dyn Source>> {
    let (scan, run) = (Arc::clone(scan), Rc::clone(run));
    if let Some(seek) = &scan.seek {
        return seeking(seek, Arc::clone(&scan), run);
    }
    let rows = &run.inputs[scan.input].after.rows;
    let mut cursors: Vec<_> = if rows.entries() <= ORDERED_SCAN_ENTRIES {
        vec![rows.scan()]
    } else {
        (0..rows.shards).rev().map(|shard| rows.shard(shard).scan_unordered()).collect()
    };
    Ok(Box::new(move || {
        run.cancel.check()?;
        while let Some(cursor) = cursors.last_mut() {
            match cursor.next_batch(&scan.columns) {
                Some(batch) => return Ok(Some(batch)),
                None => drop(cursors.pop()),
            }
        }
        Ok(None)
    }))
}

fn seeking(seek: &Seek, scan: Arc<Scan>, run: Rc<Run>) -> Result<Box<dyn Source>> {
    let evaluate = |expr: &Expr| expr.evaluate_constant(&run.env);
    let lower = seek.lower.as_ref().map(evaluate).transpose()?;
    let upper = seek.upper.as_ref().map(evaluate).transpose()?;
    let mut prefixes: Vec<Vec<Value>> = seek
        .prefixes
        .iter()
        .map(|key| key.iter().map(evaluate).collect())
        .collect::<Result<_>>()?;
    prefixes.retain(|key| !key.iter().chain(&lower).chain(&upper).any(|v| *v == Value::Null));
    prefixes.sort_unstable_by(|a, b| b.cmp(a));
    prefixes.dedup();
    let mut cursor = run.inputs[scan.input].after.rows.cursor();
    let mut prefetched = 0;
    Ok(Box::new(move || {
        run.cancel.check()?;
        while cursor.picked().len() < BATCH_ROWS {
            if !cursor.is_open() {
                if prefetched == 0 {
                    prefetched = PREFETCHED_KEYS;
                    let next = prefixes.iter().rev().take(prefetched).filter_map(|key| key.first());
                    run.inputs[scan.input].after.rows.prefetch(next.map(Value::datum));
                }
                prefetched -= 1;
                let Some(prefix) = prefixes.pop() else { break };
                let prefix: Vec<_> = prefix.iter().map(Value::datum).collect();
                let [lower, upper] = [&lower, &upper].map(|bound| bound.as_ref().map(Value::datum));
                cursor.seek_range(&prefix, lower, upper);
            }
            cursor.fill(BATCH_ROWS);
        }
        Ok((!cursor.picked().is_empty()).then(|| cursor.take(&scan.columns)))
    }))
}
