//! The names of the files, and errors that give them.

use std::fmt::{self, Display};
use std::io::{self, ErrorKind};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tidewell_data::{Error, Result, SqlState};

use crate::{Access, Disk, File};

pub(crate) struct Folder {
    pub(crate) disk: Arc<dyn Disk>,
    pub(crate) path: PathBuf,
}

/// Checkpoint `n` holds all that came before log `n`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Name {
    Control,
    /// The first control file, until it is whole.
    NewControl,
    Checkpoint(u64),
    Log(u64),
}

/// An open file.
pub(crate) struct Handle {
    pub(crate) name: Name,
    path: PathBuf,
    file: Box<dyn File>,
}

impl Folder {
    /// Makes the folder and those above it, if they do not exist.
    pub(crate) fn create(disk: Arc<dyn Disk>, path: &Path) -> Result<Self> {
        let path = std::path::absolute(path).map_err(failed("find", path))?;
        let missing = path.ancestors().take_while(|it| !it.exists()).count();
        let made = std::fs::DirBuilder::new().recursive(true).mode(0o700).create(&path);
        made.map_err(failed("create the folder", &path))?;
        for parent in path.ancestors().skip(1).take(missing) {
            disk.sync_folder(parent).map_err(failed("sync", parent))?;
        }
        Ok(Self { disk, path })
    }

    /// The files that are the store's. It leaves any others alone.
    pub(crate) fn names(&self) -> Result<Vec<Name>> {
        let entries = std::fs::read_dir(&self.path).and_then(Iterator::collect);
        let entries: Vec<_> = entries.map_err(failed("list", &self.path))?;
        Ok(entries.iter().filter_map(|it| Name::parse(it.file_name().to_str()?)).collect())
    }

    pub(crate) fn open(&self, name: Name, access: Access) -> Result<Handle> {
        let path = self.path_of(name);
        match self.disk.open(&path, access) {
            Ok(file) => Ok(Handle { name, path, file }),
            Err(error) if error.kind() == ErrorKind::NotFound && access != Access::Create => {
                Err(damaged(&path, "it is missing"))
            }
            Err(error) => Err(failed("open", &path)(error)),
        }
    }

    pub(crate) fn rename(&self, from: Name, to: Name) -> Result<()> {
        let from = self.path_of(from);
        self.disk.rename(&from, &self.path_of(to)).map_err(failed("rename", &from))
    }

    /// A file that stays behind is never read, and goes with the next checkpoint or start.
    pub(crate) fn discard(&self, name: Name) {
        let _ = self.disk.remove(&self.path_of(name));
    }

    pub(crate) fn sync(&self) -> Result<()> {
        self.disk.sync_folder(&self.path).map_err(failed("sync", &self.path))
    }

    fn path_of(&self, name: Name) -> PathBuf {
        self.path.join(name.to_string())
    }
}

impl Name {
    fn parse(text: &str) -> Option<Self> {
        let number = text.rsplit('-').next()?.parse().unwrap_or(0);
        let names = [Self::Control, Self::NewControl, Self::Checkpoint(number), Self::Log(number)];
        names.into_iter().find(|name| name.to_string() == text)
    }
}

impl Display for Name {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Control => write!(out, "control"),
            Self::NewControl => write!(out, "control.new"),
            Self::Checkpoint(number) => write!(out, "checkpoint-{number:08}"),
            Self::Log(number) => write!(out, "log-{number:08}"),
        }
    }
}

impl Handle {
    pub(crate) fn read(&self, bytes: &mut [u8], offset: u64) -> Result<()> {
        self.file.read(bytes, offset).map_err(failed("read", &self.path))
    }

    pub(crate) fn write(&self, bytes: &[u8], offset: u64) -> Result<()> {
        self.file.write(bytes, offset).map_err(failed("write to", &self.path))
    }

    pub(crate) fn size(&self) -> Result<u64> {
        self.file.size().map_err(failed("measure", &self.path))
    }

    pub(crate) fn set_size(&self, size: u64) -> Result<()> {
        self.file.set_size(size).map_err(failed("truncate", &self.path))
    }

    pub(crate) fn sync(&self) -> Result<()> {
        self.file.sync().map_err(failed("sync", &self.path))
    }

    pub(crate) fn damaged(&self, problem: impl Display) -> Error {
        damaged(&self.path, problem)
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }
}

pub(crate) fn failed(action: &str, path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |error| {
        let message = format!("could not {action} {}: {error}", path.display());
        match error.kind() {
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge => {
                Error::new(SqlState::DISK_FULL, message).with_hint("Check free disk space.")
            }
            _ => Error::new(SqlState::IO_ERROR, message),
        }
    }
}

fn damaged(path: &Path, problem: impl Display) -> Error {
    Error::new(SqlState::DATA_CORRUPTED, format!("{} is damaged: {problem}", path.display()))
        .with_hint("Nothing has been changed. Restore the folder from a backup.")
}
