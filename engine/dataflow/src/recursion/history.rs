//! The batch of a trace in a loop: updates sorted by key and value, each with its time.

use std::cmp::Ordering;
use std::ops::Range;
use std::rc::Rc;

use differential_dataflow::consolidation::consolidate;
use differential_dataflow::lattice::Lattice;
use differential_dataflow::operators::arrange::TraceAgent;
use differential_dataflow::trace::TraceReader;
use differential_dataflow::trace::implementations::spine_fueled::{self, Spine, SpineBatch};
use tidewell_data::Diff;
use timely::progress::frontier::AntichainRef;

use super::LoopTime;
use super::rows::{Head, Row, Rows};
use crate::arrangement::gallop;
use crate::render::Context;

const FAN_OUT: usize = 16;

pub(super) type Trace = Spine<Rc<History>>;

pub(crate) type Arranged<'scope> =
    differential_dataflow::operators::arrange::Arranged<'scope, TraceAgent<Trace>>;

/// A batch has few distinct times, so an update keeps the number of its time, and compaction
/// advances each time once.
#[derive(Default)]
pub(crate) struct History {
    pub(super) keys: Rows,
    /// Every [`FAN_OUT`]th head of the keys, then every such one of those, and so on. A search
    /// reads a few neighbours on each level, in place of a cache line for each halving.
    fences: Vec<Vec<Head>>,
    /// Where each key's updates end.
    ends: Vec<usize>,
    pub(super) values: Rows,
    pub(super) stamps: Vec<u32>,
    pub(super) diffs: Vec<Diff>,
    pub(super) times: Vec<LoopTime>,
}

/// Counts a trace toward a view's memory. A reader's handle would hold its compaction back.
pub(crate) fn measure(arranged: &Arranged<'_>, context: &Context) {
    context.measure(&arranged.trace.trace_box_unstable(), |shared| {
        let mut bytes = 0;
        shared.trace().map_spans(|span| bytes += span.inner.as_ref().map_or(0, |it| it.bytes()));
        bytes
    });
}

impl History {
    fn bytes(&self) -> usize {
        let lists = size_of_val(&self.ends[..])
            + size_of_val(&self.stamps[..])
            + size_of_val(&self.diffs[..]);
        self.keys.bytes() + self.values.bytes() + lists + size_of_val(&self.times[..])
    }

    pub(super) fn with_capacity(times: Vec<LoopTime>, keys: usize, updates: usize) -> Self {
        // A head and an end for each key; a head, a stamp and a count for each update.
        tidewell_data::interrupt::reserve(16 * keys + 20 * updates);
        let mut history = Self { times, ..Self::default() };
        history.keys.reserve(keys);
        history.ends.reserve_exact(keys);
        history.values.reserve(updates);
        history.stamps.reserve_exact(updates);
        history.diffs.reserve_exact(updates);
        history
    }

    #[inline]
    pub(super) fn updates(&self, key: usize) -> Range<usize> {
        key.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[key]
    }

    #[inline]
    pub(super) fn time(&self, update: usize) -> &LoopTime {
        &self.times[self.stamps[update] as usize]
    }

    /// The updates of `key`. Keys are sought in order, and `from` remembers how far that has got.
    #[inline]
    pub(super) fn seek(&self, from: &mut usize, key: Row<'_>) -> Range<usize> {
        let heads = self.keys.heads();
        if heads.get(*from + 2 * FAN_OUT).is_some_and(|&head| head < key.head) {
            *from = self.descend(key.head);
        }
        while heads.get(*from).is_some_and(|&head| head < key.head) {
            *from += 1;
        }
        if Row::is_long(key.head) {
            *from = gallop(*from..self.keys.len(), |at| self.keys.get(at) < key);
        }
        if *from < self.keys.len() && self.keys.get(*from) == key {
            self.updates(*from)
        } else {
            0..0
        }
    }

    /// A key that is at most [`FAN_OUT`] before the first whose head is not below `head`.
    fn descend(&self, head: Head) -> usize {
        self.fences.iter().rev().fold(0, |start, level| {
            let near = &level[start..level.len().min(start + FAN_OUT)];
            let below = near.iter().filter(|&&fence| fence < head).count();
            (start + below.saturating_sub(1)) * FAN_OUT
        })
    }

    /// Adds an update to the key that the next [`Self::end_key`] names. Values come in order.
    #[inline]
    pub(super) fn push(&mut self, value: Row<'_>, stamp: u32, diff: Diff) {
        self.values.push(value);
        self.stamps.push(stamp);
        self.diffs.push(diff);
    }

    #[inline]
    pub(super) fn end_key(&mut self, key: Row<'_>) {
        if self.diffs.len() > self.ends.last().copied().unwrap_or(0) {
            self.keys.push(key);
            self.ends.push(self.diffs.len());
        }
    }

    /// Drops the times that no update has, and gives nothing if there are no updates.
    pub(super) fn finish(mut self) -> Option<Self> {
        if self.diffs.is_empty() {
            return None;
        }
        let mut used = vec![false; self.times.len()];
        self.stamps.iter().for_each(|&stamp| used[stamp as usize] = true);
        if used.contains(&false) {
            let mut kept = 0;
            let mut renumbered = Vec::with_capacity(used.len());
            for (at, used) in used.into_iter().enumerate() {
                renumbered.push(kept as u32);
                self.times[kept] = self.times[at];
                kept += usize::from(used);
            }
            self.times.truncate(kept);
            self.stamps.iter_mut().for_each(|stamp| *stamp = renumbered[*stamp as usize]);
        }
        while let below = self.fences.last().map_or(self.keys.heads(), Vec::as_slice)
            && below.len() > FAN_OUT
        {
            self.fences.push(below.iter().step_by(FAN_OUT).copied().collect());
        }
        if self.diffs.capacity() > tidewell_data::BATCH_ROWS {
            self.keys.shrink_to_fit();
            self.ends.shrink_to_fit();
            self.values.shrink_to_fit();
            self.stamps.shrink_to_fit();
            self.diffs.shrink_to_fit();
            self.times.shrink_to_fit();
        }
        Some(self)
    }
}

impl SpineBatch for History {
    type Time = LoopTime;
    type Merger = Merger;

    fn len(&self) -> usize {
        self.diffs.len()
    }
}

pub(crate) struct Merger {
    merged: History,
    /// For each source, the next key, and the stamp in `merged` of each of its times.
    next: [usize; 2],
    stamps: [Vec<u32>; 2],
}

impl spine_fueled::Merger<History> for Merger {
    fn new(first: &History, second: &History, frontier: AntichainRef<'_, LoopTime>) -> Self {
        let advanced = |time: &LoopTime| {
            let mut time = *time;
            time.advance_by(frontier);
            time
        };
        let mut times: Vec<_> = first.times.iter().chain(&second.times).map(advanced).collect();
        times.sort_unstable();
        times.dedup();
        let stamp = |time: &LoopTime| {
            let time = advanced(time);
            times.partition_point(|other| *other < time) as u32
        };
        let stamps = [first, second].map(|source| source.times.iter().map(stamp).collect());
        let (keys, updates) = (first.keys.len() + second.keys.len(), first.len() + second.len());
        Self { merged: History::with_capacity(times, keys, updates), next: [0; 2], stamps }
    }

    fn work(&mut self, first: &History, second: &History, fuel: &mut isize) {
        let sources = [first, second];
        let mut scratch = Vec::new();
        while *fuel > 0 {
            let keys = [0, 1].map(|side| {
                let keys = &sources[side].keys;
                (self.next[side] < keys.len()).then(|| keys.get(self.next[side]))
            });
            let Some((key, has_key)) = least(keys) else { return };
            let mut updates = [0, 1].map(|side| {
                self.next[side] += usize::from(has_key[side]);
                if has_key[side] { sources[side].updates(self.next[side] - 1) } else { 0..0 }
            });
            *fuel -= (updates[0].len() + updates[1].len()) as isize;
            let first_value = |side: usize, updates: &Range<usize>| {
                (!updates.is_empty()).then(|| sources[side].values.get(updates.start))
            };
            while let Some((value, _)) = least([0, 1].map(|side| first_value(side, &updates[side])))
            {
                scratch.clear();
                for (side, updates) in updates.iter_mut().enumerate() {
                    while first_value(side, updates) == Some(value) {
                        let stamp = self.stamps[side][sources[side].stamps[updates.start] as usize];
                        scratch.push((stamp, sources[side].diffs[updates.start]));
                        updates.start += 1;
                    }
                }
                if scratch.len() > 1 {
                    consolidate(&mut scratch);
                }
                scratch.iter().for_each(|&(stamp, diff)| self.merged.push(value, stamp, diff));
            }
            self.merged.end_key(key);
        }
    }

    fn done(self) -> Option<History> {
        self.merged.finish()
    }
}

/// The lesser of two rows, and which of them equal it.
#[inline]
fn least(rows: [Option<Row<'_>>; 2]) -> Option<(Row<'_>, [bool; 2])> {
    match rows {
        [Some(first), Some(second)] => Some(match first.cmp(&second) {
            Ordering::Less => (first, [true, false]),
            Ordering::Equal => (first, [true, true]),
            Ordering::Greater => (second, [false, true]),
        }),
        [Some(first), None] => Some((first, [true, false])),
        [None, second] => second.map(|second| (second, [false, true])),
    }
}
