//! One group's packed rows in order, cut into zones. Most groups use one or two, so the others are
//! allocated when they get a row.

use tidewell_data::Diff;
use tidewell_data::packed::{self, Packed};

use crate::kernel::RowRange;
use crate::kernel::multiset::Multiset;
use crate::kernel::ranking::Ranking;

/// Which rows of a group are shown.
#[derive(Clone, Copy)]
pub(super) struct Cut {
    pub(super) range: RowRange,
    /// If ties with the last row are shown too, how many columns decide a tie.
    pub(super) peers: Option<usize>,
}

#[derive(Default)]
pub(super) struct Group {
    shown: Counted<Multiset>,
    /// The skipped rows, and the tied ones.
    margins: Option<Box<[Counted<Multiset>; 2]>>,
    beyond: Option<Box<Counted<Ranking>>>,
    pending: Option<Box<Pending>>,
}

#[derive(Default)]
struct Counted<T> {
    rows: T,
    count: Diff,
}

/// What the open time has done to a group.
#[derive(Default)]
struct Pending {
    /// To the rows that are shown.
    changes: Vec<(Packed, Diff)>,
    /// They wait for the close, since one may arrive before the row that it takes back.
    retractions: Vec<(Packed, Diff)>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd)]
enum Zone {
    Skipped,
    Shown,
    /// The rows past the limit that tie with the last one, if those are shown too.
    Tied,
    Beyond,
}

use Zone::{Beyond, Shown, Skipped, Tied};

impl Group {
    /// Whether it must be settled when the time closes.
    #[inline]
    pub(super) fn is_touched(&self) -> bool {
        self.pending.is_some()
    }

    pub(super) fn is_empty(&self) -> bool {
        [Skipped, Shown, Tied, Beyond].into_iter().all(|zone| self.count(zone) == 0)
    }

    /// Whether the zones, which must have their sizes, leave no room for the row.
    #[inline]
    pub(super) fn beats(&self, row: &[u8], cut: Cut) -> bool {
        let is_before = |(last, _): (&[u8], Diff)| last <= row && !cut.ties(row, last);
        self.shown.count == cut.range.limit && self.shown.rows.last().is_some_and(is_before)
    }

    #[inline]
    pub(super) fn update(&mut self, row: &[u8], diff: Diff, cut: Cut) {
        if diff <= 0 {
            return self.touch().retractions.push((Packed::from_slice(row), -diff));
        }
        let zone = self.zone_for(row, cut);
        if zone != Beyond || self.shown.count < cut.range.limit {
            self.touch();
        }
        self.add(zone, row, diff);
    }

    /// For a row that will never be taken back, so that no loser need be kept.
    #[inline]
    pub(super) fn compete(&mut self, row: &[u8], diff: Diff, cut: Cut) {
        if self.beats(row, cut) {
            return;
        }
        self.update(row, diff, cut);
        self.size_zones(cut);
        self.beyond = None;
        // Rows that come in order from worst to best each enter and leave.
        let changes = &mut self.touch().changes;
        if changes.len() > 32 && changes.len() + 4 > changes.capacity() {
            differential_dataflow::consolidation::consolidate(changes);
            changes.reserve(changes.len());
        }
    }

    /// Applies the retractions, gives each zone its size, and returns the change to the output.
    pub(super) fn settle(&mut self, cut: Cut) -> Vec<(Packed, Diff)> {
        for (row, mut left) in std::mem::take(&mut self.touch().retractions) {
            for zone in [Tied, Shown, Skipped] {
                let here = self.ordered(zone).map_or(0, |it| it.rows.count(&row)).min(left);
                self.add(zone, &row, -here);
                left -= here;
            }
            self.add(Beyond, &row, -left);
        }
        self.size_zones(cut);
        self.margins.take_if(|margins| margins.iter().all(|zone| zone.rows.is_empty()));
        self.beyond.take_if(|beyond| beyond.rows.first().is_none());
        let mut changes = self.pending.take().map(|it| it.changes).unwrap_or_default();
        differential_dataflow::consolidation::consolidate(&mut changes);
        changes
    }

    /// About how much memory it holds outside itself.
    pub(super) fn heap_bytes(&self) -> usize {
        let margins = self.margins.iter().flat_map(|margins| margins.iter());
        let margins: usize = margins.map(|it| size_of_val(it) + it.rows.heap_bytes()).sum();
        let beyond = self.beyond.as_deref().map_or(0, |it| size_of_val(it) + it.rows.heap_bytes());
        self.shown.rows.heap_bytes() + margins + beyond
    }

    fn touch(&mut self) -> &mut Pending {
        self.pending.get_or_insert_default()
    }

    #[inline]
    fn ordered(&self, zone: Zone) -> Option<&Counted<Multiset>> {
        match zone {
            Shown => Some(&self.shown),
            Skipped | Tied => Some(&self.margins.as_ref()?[usize::from(zone == Tied)]),
            Beyond => None,
        }
    }

    fn count(&self, zone: Zone) -> Diff {
        match zone {
            Beyond => self.beyond.as_ref().map_or(0, |it| it.count),
            _ => self.ordered(zone).map_or(0, |it| it.count),
        }
    }

    fn first(&self, zone: Zone) -> Option<(&[u8], Diff)> {
        let first = match zone {
            Beyond => self.beyond.as_ref()?.rows.first(),
            _ => self.ordered(zone)?.rows.first(),
        };
        first.filter(|&(_, count)| count > 0)
    }

    #[inline]
    fn last(&self, zone: Zone) -> Option<(&[u8], Diff)> {
        self.ordered(zone)?.rows.last()
    }

    #[inline]
    fn zone_for(&self, row: &[u8], cut: Cut) -> Zone {
        let ends_later = |&zone: &Zone| self.last(zone).is_some_and(|last| row < last.0);
        let ties = || self.last(Shown).is_some_and(|(last, _)| cut.ties(row, last));
        let last = || if ties() { Tied } else { Beyond };
        [Skipped, Shown, Tied].into_iter().find(ends_later).unwrap_or_else(last)
    }

    fn size_zones(&mut self, cut: Cut) {
        let past = if cut.peers.is_some() { Tied } else { Beyond };
        for (zone, next, size) in
            [(Skipped, Shown, cut.range.offset), (Shown, past, cut.range.limit)]
        {
            while self.count(zone) > size
                && let Some((row, count)) = self.last(zone)
            {
                let count = count.min(self.count(zone) - size);
                self.shift(&Packed::from_slice(row), count, zone, next);
            }
            let has_next = |of: &Self, from: Zone| from > zone && of.count(from) > 0;
            while self.count(zone) < size
                && let Some(from) = [Shown, Tied, Beyond].into_iter().find(|&it| has_next(self, it))
                && let Some((row, count)) = self.first(from)
            {
                let count = count.min(size - self.count(zone));
                self.shift(&Packed::from_slice(row), count, from, zone);
            }
        }
        if cut.peers.is_none() {
            return;
        }
        let ties = |of: &Self, row: &[u8]| of.last(Shown).is_some_and(|last| cut.ties(row, last.0));
        while let Some((row, count)) = self.last(Tied).filter(|(row, _)| !ties(self, row)) {
            self.shift(&Packed::from_slice(row), count, Tied, Beyond);
        }
        while let Some((row, count)) = self.first(Beyond).filter(|(row, _)| ties(self, row)) {
            self.shift(&Packed::from_slice(row), count, Beyond, Tied);
        }
    }

    fn shift(&mut self, row: &[u8], count: Diff, from: Zone, to: Zone) {
        self.add(from, row, -count);
        self.add(to, row, count);
    }

    #[inline]
    fn add(&mut self, zone: Zone, row: &[u8], diff: Diff) {
        let ordered = match zone {
            _ if diff == 0 => return,
            Shown => &mut self.shown,
            Skipped | Tied => &mut self.margins.get_or_insert_default()[usize::from(zone == Tied)],
            Beyond => {
                let beyond = self.beyond.get_or_insert_default();
                beyond.count += diff;
                return beyond.rows.add(row, diff);
            }
        };
        ordered.count += diff;
        ordered.rows.add(row, diff);
        if zone != Skipped {
            self.touch().changes.push((Packed::from_slice(row), diff));
        }
    }
}

impl Cut {
    /// Whether `row` is shown if `last` is.
    #[inline]
    fn ties(self, row: &[u8], last: &[u8]) -> bool {
        let edge = |peers| &last[..last.len() - packed::skip(last, peers).len()];
        self.peers.is_some_and(|peers| row.starts_with(edge(peers)))
    }
}
