//! Opening a folder. It yields every commit that was acknowledged, or an error that names a file.

use std::fs::TryLockError;
use std::path::Path;
use std::sync::Arc;

use tidewell_data::{Error, Result, SqlState};

use crate::control::Control;
use crate::folder::{Folder, Handle, Name, failed};
use crate::frame::Reader;
use crate::item::{Input, Item};
use crate::{Access, Contents, Disk, Point, Store};

/// The sole right to a data folder, until it or its [`Store`] is dropped.
pub struct Claim {
    pub(crate) folder: Folder,
    pub(crate) control_file: Handle,
    /// Held around a sync of the control file. Only one of two at once would be told of a failure.
    pub(crate) syncing: parking_lot::Mutex<()>,
    control: Control,
    _lock: std::fs::File,
}

/// Whether a server may be appending to the last log.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Tail {
    Still,
    Growing,
}

impl Claim {
    /// Makes the folder if there is none. Fails if it is in use, or of a newer format.
    pub fn new(disk: Arc<dyn Disk>, path: &Path) -> Result<Self> {
        let folder = Folder::create(disk, path)?;
        let lock = std::fs::File::open(&folder.path).map_err(failed("open", &folder.path))?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::Error(error) => failed("lock", &folder.path)(error),
            TryLockError::WouldBlock => {
                let message = format!("{} is in use by another server", folder.path.display());
                Error::new(SqlState::OBJECT_IN_USE, message)
            }
        })?;
        if folder.names()?.iter().all(|name| *name == Name::NewControl) {
            Control::default().install(&folder)?;
        }
        let control_file = folder.open(Name::Control, Access::Write)?;
        let control = Control::read(&control_file)?;
        folder.disk.reach(Point::FolderClaimed);
        Ok(Self { folder, control_file, syncing: Default::default(), control, _lock: lock })
    }

    /// Reads and checks every file, and only then drops a torn tail. `progress` is told how many
    /// bytes have been read, and of how many.
    pub fn open(self, mut progress: impl FnMut(u64, u64)) -> Result<(Store, Contents)> {
        let files = open_files(&self.folder, &self.control)?;
        let total = files.iter().map(Handle::size).sum::<Result<u64>>()?;
        let (mut contents, mut read) = (Contents::default(), 0);
        let lengths = scan(&files, &self.control, Tail::Still, |payload| {
            read += payload.len() as u64;
            progress(read, total);
            contents.add(payload)
        })?;
        self.folder.disk.reach(Point::FolderRead);
        let control = Control { log_bytes: lengths.last().copied().unwrap_or(0), ..self.control };
        Ok((Store::new(self, control, &contents)?, contents))
    }
}

pub(crate) fn open_files(folder: &Folder, control: &Control) -> Result<Vec<Handle>> {
    control.files().map(|name| folder.open(name, Access::Read)).collect()
}

/// Hands `add` the payloads of all whole groups, and returns where they end in each file.
pub(crate) fn scan(
    files: &[Handle],
    control: &Control,
    tail: Tail,
    mut add: impl FnMut(&[u8]) -> Option<()>,
) -> Result<Vec<u64>> {
    let mut lengths = Vec::new();
    for (at, file) in files.iter().enumerate() {
        // A file that is closed has an exact length, and the last log a least one.
        let exact = match (file.name, files.get(at + 1)) {
            (Name::Checkpoint(_), _) => Some(control.checkpoint_bytes),
            (_, next) => next.map(length_before).transpose()?,
        };
        let mut reader = Reader::new(file)?;
        while exact.is_none_or(|length| reader.end() < length) {
            let start = reader.end();
            let Some(payloads) = reader.next_group()? else { break };
            if payloads.into_iter().try_for_each(|payload| add(&payload)).is_none() {
                return Err(file.damaged(format!("the record at byte {start} makes no sense")));
            }
        }
        let (end, least) = (reader.end(), exact.unwrap_or(control.log_bytes));
        if reader.size() < least {
            return Err(file.damaged(format!("it has {} of its {least} bytes", reader.size())));
        }
        if end < least || exact.is_none() && tail == Tail::Still && reader.has_later_group()? {
            return Err(file.damaged(format!("the record at byte {end} fails its checksum")));
        }
        lengths.push(end);
    }
    Ok(lengths)
}

/// The length of the log that this one follows.
fn length_before(log: &Handle) -> Result<u64> {
    let payloads = Reader::new(log)?.next_group()?.unwrap_or_default();
    match payloads.first().and_then(|payload| Item::decode(&mut Input(payload))) {
        Some(Item::Follows(length)) => Ok(length),
        _ => Err(log.damaged("its first record is not whole")),
    }
}
