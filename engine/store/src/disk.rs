//! Files, behind a trait so that tests can fail writes and lose what was not synced.

use std::fmt::Debug;
use std::fs::{self, OpenOptions};
use std::io;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;

/// The store assumes that a write within one sector happens whole or not at all.
pub trait Disk: Debug + Send + Sync {
    fn open(&self, path: &Path, access: Access) -> io::Result<Box<dyn File>>;

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;

    fn remove(&self, path: &Path) -> io::Result<()>;

    /// Makes the folder's creations, renames and removals durable.
    fn sync_folder(&self, path: &Path) -> io::Result<()>;

    /// Tells how far some work has got.
    fn reach(&self, _: Point) {}
}

pub trait File: Send + Sync {
    /// Fills all of `bytes`.
    fn read(&self, bytes: &mut [u8], offset: u64) -> io::Result<()>;

    fn write(&self, bytes: &[u8], offset: u64) -> io::Result<()>;

    fn size(&self) -> io::Result<u64>;

    fn set_size(&self, size: u64) -> io::Result<()>;

    /// Makes its bytes and its size durable.
    fn sync(&self) -> io::Result<()>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
    /// Makes the file, or empties it.
    Create,
}

macro_rules! points {
    ($($point:ident,)*) => {
        /// The places between the steps of a commit, a checkpoint and a start.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Point {
            $($point,)*
        }

        impl Point {
            pub const ALL: &[Self] = &[$(Self::$point,)*];
        }
    };
}

points! {
    CommitBegun, CommitWritten, CommitSynced, CommitMarked,
    DdlBegun, DdlStored,
    LogCreated, CheckpointCut, CheckpointTableWritten, CheckpointSynced, CheckpointAdopted,
    CheckpointCleaned,
    FolderClaimed, FolderRead, FolderRepaired, TableLoaded, ViewRestored,
}

/// The operating system's files.
#[derive(Debug)]
pub struct FileSystem;

impl Disk for FileSystem {
    fn open(&self, path: &Path, access: Access) -> io::Result<Box<dyn File>> {
        let (writes, creates) = (access != Access::Read, access == Access::Create);
        let mut options = OpenOptions::new();
        options.read(true).write(writes).create(creates).truncate(creates).mode(0o600);
        Ok(Box::new(options.open(path)?))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        fs::remove_file(path)
    }

    fn sync_folder(&self, path: &Path) -> io::Result<()> {
        fs::File::open(path)?.sync_all()
    }
}

impl File for fs::File {
    fn read(&self, bytes: &mut [u8], offset: u64) -> io::Result<()> {
        self.read_exact_at(bytes, offset)
    }

    fn write(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        self.write_all_at(bytes, offset)
    }

    fn size(&self) -> io::Result<u64> {
        Ok(self.metadata()?.len())
    }

    fn set_size(&self, size: u64) -> io::Result<()> {
        self.set_len(size)
    }

    fn sync(&self) -> io::Result<()> {
        self.sync_data()
    }
}
