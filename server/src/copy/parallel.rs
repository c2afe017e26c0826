//! Reads many plain lines on several threads.

use std::sync::LazyLock;
use std::thread;

use tidewell_data::{Column, Env, interrupt};

use super::format::CopyFormat;
use super::plain::PlainRows;

/// What a thread must get for its start to pay.
const PART_BYTES: usize = 256 << 10;

/// Nested values are read recursively. Only the pages that are touched take memory.
const STACK_BYTES: usize = 32 << 20;

static THREADS: LazyLock<usize> =
    LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from).min(8));

pub(super) fn worthwhile_bytes() -> usize {
    if *THREADS > 1 { (*THREADS + 1) * PART_BYTES } else { 0 }
}

/// Appends all the lines to `columns`, and returns their number. It changes nothing if they are too
/// few, or if one is bad.
pub(super) fn read(
    reader: &PlainRows,
    mut lines: &[u8],
    format: &CopyFormat,
    env: &Env,
    columns: &mut [Column],
) -> Option<usize> {
    let (count, width) =
        (Some((lines.len() / PART_BYTES).min(*THREADS)).filter(|&it| it > 1)?, columns.len());
    let cut = |left: usize| {
        let share = lines.len() / left;
        let end = memchr::memchr(b'\n', &lines[share..]).map_or(lines.len(), |at| share + at + 1);
        lines.split_off(..end).unwrap_or_default()
    };
    let parts: Vec<&[u8]> = (1..=count).rev().map(cut).collect();
    let read_part = |mut part: &[u8]| {
        let mut columns = vec![Column::default(); width];
        while !part.is_empty() {
            part = reader.read(part, format, env, &mut columns)?;
        }
        Some(columns)
    };
    let parts = thread::scope(|scope| {
        let spawn = |&part| {
            thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, move || {
                let columns = read_part(part);
                interrupt::flush();
                columns
            })
        };
        let others: Vec<_> = parts[1..].iter().map(spawn).collect();
        let first = read_part(parts[0]);
        let others: Vec<_> = others.into_iter().map(|it| it.ok()?.join().ok()?).collect();
        [first].into_iter().chain(others).collect::<Option<Vec<_>>>()
    })?;
    for part in &parts {
        columns.iter_mut().zip(part).for_each(|(all, more)| all.extend_from(more, 0..more.len()));
    }
    Some(parts.iter().map(|part| part[0].len()).sum())
}
