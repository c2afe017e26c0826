//! A source's second connection, since one that streams can ask nothing.

use std::time::{Duration, Instant};

use tidewell_data::{Result, SqlState};
use tidewell_dataflow::Cancel;
use tidewell_functions::format::Lsn;

use super::runner::Assignment;
use super::slot::position_in;
use super::upstream::{Link, Purpose};
use super::{Phase, drift};

const PROBE_EVERY: Duration = Duration::from_millis(250);
const INSPECT_EVERY: Duration = Duration::from_secs(1);

/// Reading a large catalog may take no more than this share of the time.
const INSPECTION_SHARE: u32 = 20;

/// Only what upstream has flushed is streamed, and WAL that no commit follows may stay in its memory
/// for many seconds. This commits a record that changes nothing, and so flushes all before it.
const FLUSH: &str = "SELECT pg_logical_emit_message(true, 'tidewell', '')";

/// Returns when the source has failed.
pub(super) fn watch(assignment: &Assignment, stop: &Cancel) -> Result<()> {
    let status = &assignment.status;
    let mut link = Link::open(&assignment.address, Purpose::Queries, stop)?;
    let (mut next_probe, mut next_inspection) = (Instant::now(), Instant::now());
    let (mut inspected, mut flushed, mut last_probe) = (None, None, None);
    while status.report().phase != Phase::Failed {
        let wanted = status.wanted(next_probe, stop)?;
        if !wanted.is_empty() {
            let list: Vec<_> = wanted.iter().map(Lsn::to_string).collect();
            let condition = format!(
                "EXISTS (SELECT FROM unnest('{{{}}}'::pg_lsn[]) wanted WHERE wanted > \
                 pg_current_wal_flush_lsn() AND wanted <= pg_current_wal_insert_lsn())",
                list.join(",")
            );
            flush(&mut link, &condition)?;
        }
        let asked = Instant::now();
        if asked < next_probe {
            continue;
        }
        let [upstream] = link.row("SELECT pg_current_wal_flush_lsn()")?;
        let (upstream, report) = (position_in(&upstream)?, status.report());
        status.note_probe(asked, upstream);
        // A flush of whole pages can end inside a record, and the stream then stops short of it.
        let (own, is_streaming) = (report.position, report.phase == Phase::Streaming);
        let is_stuck = last_probe.is_some_and(|(then, goal)| then == own && own < goal);
        if is_stuck && is_streaming && flushed.replace(own) != Some(own) {
            flush(&mut link, "true")?;
        }
        last_probe = Some((own, upstream));
        if asked >= next_inspection && inspected != Some(upstream) {
            match drift::inspect(&mut link, assignment) {
                Err(error) if error.state == SqlState::LOCK_NOT_AVAILABLE => {}
                // A commit is flushed a moment before it is seen, so each position gets two looks.
                outcome => {
                    outcome?;
                    inspected = report.upstream.filter(|&before| before == upstream);
                }
            }
            next_inspection = asked + INSPECT_EVERY.max(asked.elapsed() * INSPECTION_SHARE);
        }
        next_probe = asked + PROBE_EVERY;
    }
    Ok(())
}

/// A role that may not do so has to wait for upstream's own next flush.
fn flush(link: &mut Link, condition: &str) -> Result<()> {
    match link.query(&format!("{FLUSH} WHERE {condition}")) {
        Err(error) if error.state != SqlState::INSUFFICIENT_PRIVILEGE => Err(error),
        _ => Ok(()),
    }
}
