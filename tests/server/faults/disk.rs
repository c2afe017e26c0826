//! The child's disk: real files, a record of what has been synced, and one fault.
//!
//! It syncs to the [`Platter`] and not to the real disk, which would only be slow.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use rand::prelude::*;
use tidewell::{Access, Disk, File, FileSystem, Point};

use super::fault::{Fault, Lie, Mishap, Site};
use super::platter::{Platter, SECTOR};
use super::process::{STRUCK, tell};

/// Lets commits queue behind a sync, and lets an answer that was sent too early get out.
const PAUSE: Duration = Duration::from_micros(500);

#[derive(Clone, Debug)]
pub(super) struct FaultyDisk(Arc<Mutex<State>>);

#[derive(Debug)]
struct State {
    platter: Platter,
    /// Until it strikes.
    fault: Option<Fault>,
    failing: Option<Mishap>,
    lie: Option<Lie>,
    /// What the next sync of each inode writes.
    dirty: BTreeMap<u64, Vec<Range<u64>>>,
    random: StdRng,
}

struct FaultyFile {
    disk: FaultyDisk,
    file: Box<dyn File>,
    inode: u64,
    name: String,
}

impl FaultyDisk {
    pub(super) fn new(
        platter: Platter,
        fault: Option<Fault>,
        lie: Option<Lie>,
        random: StdRng,
    ) -> Self {
        let state = State { platter, fault, failing: None, lie, dirty: BTreeMap::new(), random };
        Self(Arc::new(Mutex::new(state)))
    }

    /// From the next sync on, nothing can change until it is healed.
    pub(super) fn break_at_sync(&self) {
        self.state().fault =
            Some(Fault { mishap: Mishap::BrokenDisk, site: Site::Sync, passes: 0 });
    }

    pub(super) fn heal(&self) {
        let mut state = self.state();
        (state.fault, state.failing) = (None, None);
    }

    /// Ends the process between two operations.
    pub(super) fn die(&self) -> ! {
        self.state().die()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    /// The lock must be held for the operation, so that the process does not end in its midst.
    fn begin(&self, site: Site) -> io::Result<MutexGuard<'_, State>> {
        let mut state = self.state();
        state.pass(site, |_| {})?;
        Ok(state)
    }
}

impl State {
    /// If the operation is not to succeed, `partly` may do some of it.
    fn pass(&mut self, site: Site, partly: impl FnOnce(&mut StdRng)) -> io::Result<()> {
        if let Some(fault) = self.fault.as_mut().filter(|fault| fault.site == site) {
            if fault.passes > 0 {
                fault.passes -= 1;
            } else {
                tell(STRUCK);
                self.failing = self.fault.take().map(|fault| fault.mishap);
            }
        }
        let error = match (self.failing, site) {
            (Some(mishap), _) if !mishap.is_failure() => {
                partly(&mut self.random);
                self.die()
            }
            (None, _) | (_, Site::At(_)) => return Ok(()),
            (Some(Mishap::FullDisk), Site::Create | Site::Write) => ErrorKind::StorageFull,
            // Some file systems find out only now.
            (Some(Mishap::FullDisk), Site::Sync) if self.random.random() => ErrorKind::StorageFull,
            (Some(Mishap::FullDisk), _) => return Ok(()),
            _ => ErrorKind::Other,
        };
        if self.failing == Some(Mishap::Glitch) && self.random.random() {
            self.failing = None;
        }
        partly(&mut self.random);
        Err(error.into())
    }

    fn die(&self) -> ! {
        std::thread::sleep(4 * PAUSE);
        std::process::exit(0)
    }

    fn touch(&mut self, inode: u64, range: Range<u64>) {
        self.dirty_in(inode).push(range);
    }

    /// At first nothing tells what an earlier process left unsynced.
    fn dirty_in(&mut self, inode: u64) -> &mut Vec<Range<u64>> {
        self.dirty.entry(inode).or_insert_with(|| Vec::from_iter(Some(0..u64::MAX)))
    }
}

impl Disk for FaultyDisk {
    fn open(&self, path: &Path, access: Access) -> io::Result<Box<dyn File>> {
        let creates = access == Access::Create;
        let mut state = if creates { self.begin(Site::Create)? } else { self.state() };
        let (file, inode) = (FileSystem.open(path, access)?, state.platter.track(path));
        if creates {
            state.touch(inode, 0..u64::MAX);
        }
        let name = path.file_name().unwrap().to_str().unwrap().into();
        Ok(Box::new(FaultyFile { disk: self.clone(), file, inode, name }))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let _state = self.begin(Site::Rename)?;
        FileSystem.rename(from, to)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        let _state = self.begin(Site::Remove)?;
        FileSystem.remove(path)
    }

    fn sync_folder(&self, path: &Path) -> io::Result<()> {
        let state = self.begin(Site::SyncFolder)?;
        if path == state.platter.data && state.lie != Some(Lie::Folder) {
            state.platter.sync_folder();
        }
        Ok(())
    }

    fn reach(&self, point: Point) {
        drop(self.begin(Site::At(point)));
    }
}

impl File for FaultyFile {
    fn read(&self, bytes: &mut [u8], offset: u64) -> io::Result<()> {
        let _state = self.disk.begin(Site::Read)?;
        self.file.read(bytes, offset)
    }

    fn write(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        let (mut state, end) = (self.disk.state(), offset + bytes.len() as u64);
        state.touch(self.inode, offset..end);
        // A short write stops at the edge of a sector. One that fails may also have been made whole.
        state.pass(Site::Write, |random| {
            let edge = random.random_range(offset..=end) / SECTOR as u64 * SECTOR as u64;
            let stop = if random.random_ratio(1, 4) { end } else { edge.max(offset) };
            self.file.write(&bytes[..(stop - offset) as usize], offset).unwrap();
        })?;
        self.file.write(bytes, offset)
    }

    fn size(&self) -> io::Result<u64> {
        self.file.size()
    }

    fn set_size(&self, size: u64) -> io::Result<()> {
        let mut state = self.disk.begin(Site::SetSize)?;
        state.touch(self.inode, size..u64::MAX);
        self.file.set_size(size)
    }

    fn sync(&self) -> io::Result<()> {
        std::thread::sleep(PAUSE);
        let mut state = self.disk.state();
        let outcome = state.pass(Site::Sync, |_| {});
        // As on Linux, no later sync writes what a failed one did not.
        let ranges = std::mem::take(state.dirty_in(self.inode));
        let is_inherited = ranges.first() == Some(&(0..u64::MAX));
        let is_pretended = match state.lie {
            Some(Lie::Logs) => self.name.starts_with("log"),
            Some(Lie::Checkpoints) => self.name.starts_with("checkpoint"),
            _ => false,
        };
        if !is_pretended && (outcome.is_ok() || is_inherited || state.random.random()) {
            state.platter.sync(self.inode, &ranges);
        }
        outcome
    }
}
