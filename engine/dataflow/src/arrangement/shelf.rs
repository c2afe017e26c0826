//! Runs whose rows are in a file.
//!
//! In a cluster the serving process keeps only its own workers' shards in memory. It *shelves* the
//! long runs of the others, and reads them a page at a time. So no read of a table needs another
//! process, and one that returns can be given its shards again.

use std::cmp::Ordering;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use tidewell_data::{Batch, Column, Compact, Datum, Integers};
use tidewell_plan::Layout;

use super::cursor::bisect;
use super::{Run, Snapshot};

pub(super) const PAGE_ROWS: usize = 512;

/// A shorter run stays in memory.
const SHELVED_ROWS: usize = 8 * PAGE_ROWS;

/// So does one that is a small part of its shard, up to this many rows over all shards. It will soon
/// be merged, which costs three times as much from a shelf.
const YOUNG_ROWS: usize = 1 << 18;

/// For each run, so that a hot key costs no read.
const CACHED_PAGES: usize = 8;

/// Which runs are shelved, and where.
pub(crate) struct Shelving {
    /// The files in it have no names, so they go with the process.
    pub(crate) folder: PathBuf,
    /// The shards below this are the process's own.
    pub(crate) own_shards: usize,
}

pub(super) struct Shelf {
    file: File,
    /// Each page's place in the file, and its checksum.
    pages: Vec<(Range<u64>, u32)>,
    /// The key of each page's first row, and then that of the last row.
    bounds: Batch,
    pub(super) plain_bytes: usize,
    cache: Mutex<Vec<(usize, Arc<Run>)>>,
}

impl Shelving {
    /// Some run of the snapshot that ought to be shelved.
    pub(crate) fn due(&self, rows: &Snapshot) -> Option<Snapshot> {
        let least = rows.least_shelved();
        let run = rows.runs.iter().find(|run| self.wants(run, least))?;
        Some(Snapshot {
            runs: vec![Arc::clone(run)],
            ..Snapshot::empty(Arc::clone(&rows.layout), rows.shards)
        })
    }

    /// The run on a shelf, if it belongs there. `least` is from [`Snapshot::least_shelved`].
    pub(crate) fn shelve(
        &self,
        run: Arc<Run>,
        layout: &Layout,
        least: usize,
    ) -> io::Result<Arc<Run>> {
        if !self.wants(&run, least) {
            return Ok(run);
        }
        let file = tempfile::tempfile_in(&self.folder)?;
        let (mut out, mut pages, mut end) = (BufWriter::new(&file), Vec::new(), 0);
        let (columns, key) = (Vec::from_iter(0..run.columns.len()), Run::key_of(layout));
        let mut bounds = Batch::empty(key.len());
        for start in (0..run.len()).step_by(PAGE_ROWS) {
            let page = run.slice(start..run.len().min(start + PAGE_ROWS), &columns);
            let bytes = tidewell_store::to_bytes(&page);
            out.write_all(&bytes)?;
            pages.push((end..end + bytes.len() as u64, crc32fast::hash(&bytes)));
            end += bytes.len() as u64;
            bounds.append(run.slice(start..start + 1, key));
        }
        bounds.append(run.slice(run.len() - 1..run.len(), key));
        out.flush()?;
        drop(out);
        let shelf =
            Shelf { file, pages, bounds, plain_bytes: run.plain_bytes(), cache: Mutex::default() };
        Ok(Arc::new(Run {
            columns: vec![Compact::plain(Arc::new(Column::default())); columns.len()],
            diffs: Integers::wide(Vec::new()),
            directory: None,
            shelf: Some(Arc::new(shelf)),
            ..*run
        }))
    }

    /// Shelves all that is due. What cannot be written stays in memory.
    pub(crate) fn shelve_all(&self, rows: &mut Snapshot) {
        let least = rows.least_shelved();
        for run in &mut rows.runs {
            self.shelve(Arc::clone(run), &rows.layout, least).into_iter().for_each(|it| *run = it);
        }
    }

    fn wants(&self, run: &Run, least: usize) -> bool {
        run.shard >= self.own_shards && run.len() >= least && run.shelf.is_none()
    }
}

impl Snapshot {
    /// The length from which its runs are shelved.
    pub(crate) fn least_shelved(&self) -> usize {
        SHELVED_ROWS.max(YOUNG_ROWS.min(self.entries() / 8) / self.shards)
    }
}

impl Shelf {
    pub(super) fn pages(&self) -> Range<usize> {
        0..self.pages.len()
    }

    /// The pages that may have keys from `low` to `high`, both of which are prefixes.
    pub(super) fn pages_between(&self, low: &[Datum<'_>], high: &[Datum<'_>]) -> Range<usize> {
        let compare = |bound: usize, key: &[Datum<'_>]| {
            let mut each = self.bounds.row(bound).zip(key).map(|(own, other)| own.cmp(other));
            each.find(|ordering| ordering.is_ne()).unwrap_or(Ordering::Equal)
        };
        let start = bisect(self.pages(), |page| compare(page + 1, low).is_lt());
        start..bisect(start..self.pages.len(), |page| compare(page, high).is_le())
    }

    pub(super) fn page(&self, number: usize, shard: usize) -> Arc<Run> {
        if let Some((_, page)) = self.cache.lock().iter().find(|(cached, _)| *cached == number) {
            return Arc::clone(page);
        }
        let page = Arc::new(Run::plain(self.rows(number), shard));
        let mut cache = self.cache.lock();
        cache.truncate(CACHED_PAGES - 1);
        cache.insert(0, (number, Arc::clone(&page)));
        page
    }

    pub(super) fn rows(&self, page: usize) -> Batch {
        tidewell_store::from_bytes(&self.bytes(page)).expect("a shelved page has its checksum")
    }

    /// A failure of the disk fails the statement or the view in hand.
    fn bytes(&self, page: usize) -> Vec<u8> {
        let (place, checksum) = &self.pages[page];
        let mut bytes = vec![0; (place.end - place.start) as usize];
        self.file.read_exact_at(&mut bytes, place.start).expect("cannot read a shelved page");
        assert!(crc32fast::hash(&bytes) == *checksum, "a shelved page is damaged");
        bytes
    }

    pub(super) fn held_bytes(&self) -> usize {
        self.bounds.bytes() + size_of_val(&self.pages[..])
    }
}
