//! A checkpoint holds the same items as a log, but only those that still matter. Commits go on
//! while it is written, and it counts once the control file names it.

use tidewell_data::Result;

use crate::contents::COMMIT_WEIGHT;
use crate::folder::{Handle, Name};
use crate::frame::Writer;
use crate::item::Item;
use crate::store::{Summary, encode};
use crate::{Access, Entry, Part, Point, Store};

/// The file is synced at this interval, so that no commit's sync waits behind much of it.
const SYNC_BYTES: u64 = 8 << 20;

/// Only one may be under way. Dropping it gives it up.
pub struct Checkpoint<'a> {
    store: &'a Store,
    /// The store as it was at the cut.
    cut: Summary,
    number: u64,
    file: Handle,
    frames: Writer,
    synced: u64,
    time: u64,
    weight: usize,
    is_adopted: bool,
}

impl Store {
    /// Starts a checkpoint of all commits so far.
    pub fn cut(&self) -> Result<Checkpoint<'_>> {
        let mut state = self.state.lock();
        state.rotate(&self.claim)?;
        let (number, folder) = (state.control.log, &self.claim.folder);
        let file = folder.open(Name::Checkpoint(number), Access::Create)?;
        folder.disk.reach(Point::CheckpointCut);
        Ok(Checkpoint {
            store: self,
            cut: state.summary.clone(),
            number,
            file,
            frames: Writer::at(0),
            synced: 0,
            time: 0,
            weight: 0,
            is_adopted: false,
        })
    }
}

impl Checkpoint<'_> {
    /// The tables that must each be written, and their widths.
    pub fn tables(&self) -> Vec<(u64, usize)> {
        self.cut.widths.iter().map(|(&table, &width)| (table, width)).collect()
    }

    /// `parts` add up to the table's rows at `since` and at each later time up to the cut.
    pub fn write_table(
        &mut self,
        table: u64,
        since: u64,
        parts: impl Iterator<Item = Result<Part>>,
    ) -> Result<()> {
        let last = self.cut.last_time;
        self.write(since.min(last), &Entry::Create { table, width: self.cut.widths[&table] })?;
        for part in parts {
            let Part { time, effect, rows } = part?;
            self.weight += rows.bytes();
            self.write(time.min(last), &Entry::Rows { table, effect, rows })?;
        }
        self.store.claim.folder.disk.reach(Point::CheckpointTableWritten);
        Ok(())
    }

    /// Puts it in the place of the older files.
    pub fn finish(mut self) -> Result<()> {
        for (key, value) in std::mem::take(&mut self.cut.values) {
            self.weight += value.bytes.len();
            self.write(value.time, &Entry::Put(key, value.bytes))?;
        }
        Item::Time(self.cut.last_time).encode(self.frames.payload());
        let (bytes, claim) = (self.frames.finish(&self.file)?, &self.store.claim);
        self.file.sync()?;
        claim.folder.sync()?;
        claim.folder.disk.reach(Point::CheckpointSynced);

        // If the control file cannot be written, either checkpoint may be the one that it names.
        self.is_adopted = true;
        let mut state = self.store.state.lock();
        (state.control.checkpoint, state.control.checkpoint_bytes) = (self.number, bytes);
        state.summary.weight = state.summary.weight - self.cut.weight + self.weight;
        state.is_in_doubt = true;
        state.resolve_doubt(claim)?;
        let control = state.control;
        drop(state);
        claim.folder.disk.reach(Point::CheckpointAdopted);
        control.clean(&claim.folder)?;
        claim.folder.disk.reach(Point::CheckpointCleaned);
        Ok(())
    }

    fn write(&mut self, time: u64, entry: &Entry) -> Result<()> {
        if std::mem::replace(&mut self.time, time) != time {
            Item::Time(time).encode(self.frames.payload());
            self.weight += COMMIT_WEIGHT;
        }
        encode(entry, &mut self.frames, |frames| {
            let end = frames.finish(&self.file)?;
            if end - self.synced >= SYNC_BYTES {
                self.file.sync()?;
                self.synced = end;
            }
            Ok(())
        })
    }
}

impl Drop for Checkpoint<'_> {
    fn drop(&mut self) {
        if !self.is_adopted {
            self.store.claim.folder.discard(self.file.name);
        }
    }
}
