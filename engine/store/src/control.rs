//! The control file says which files count, and how much of them must be whole.
//!
//! Its mark on the last log moves after each sync of that, and is not itself synced at once. So it
//! may lag after a power cut, but is never ahead.

use tidewell_data::{Error, Result, SqlState};

use crate::Access;
use crate::folder::{Folder, Handle, Name};

/// Every version starts with these, and then its number.
const MAGIC: &[u8; 8] = b"TIDEWELL";
const VERSION: u64 = 1;
const BYTES: usize = MAGIC.len() + 5 * 8 + 4;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Control {
    /// 0 before the first.
    pub(crate) checkpoint: u64,
    pub(crate) checkpoint_bytes: u64,
    /// The last log, or 0 before the first.
    pub(crate) log: u64,
    pub(crate) log_bytes: u64,
}

impl Control {
    pub(crate) fn read(file: &Handle) -> Result<Self> {
        let mut bytes = vec![0; file.size()?.min(BYTES as u64 + 1) as usize];
        file.read(&mut bytes, 0)?;
        let (words, _) = bytes.strip_prefix(MAGIC).unwrap_or_default().as_chunks();
        let words: Vec<_> = words.iter().map(|word| u64::from_le_bytes(*word)).collect();
        match words[..] {
            [VERSION, checkpoint, checkpoint_bytes, log, log_bytes] => {
                let control = Self { checkpoint, checkpoint_bytes, log, log_bytes };
                let is_whole = control.encode() == bytes && checkpoint <= log;
                is_whole.then_some(control).ok_or_else(|| file.damaged("its checksum is wrong"))
            }
            [version, ..] if version > VERSION => {
                let message = format!(
                    "{} has format version {version}, and this Tidewell reads up to {VERSION}",
                    file.path().display()
                );
                let error = Error::new(SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE, message);
                Err(error.with_hint("A newer Tidewell wrote it, or else it is damaged."))
            }
            _ => Err(file.damaged("it is not a whole control file")),
        }
    }

    pub(crate) fn write(&self, file: &Handle) -> Result<()> {
        file.write(&self.encode(), 0)
    }

    /// Gives a folder its control file, whole or not at all.
    pub(crate) fn install(&self, folder: &Folder) -> Result<()> {
        let file = folder.open(Name::NewControl, Access::Create)?;
        self.write(&file)?;
        file.sync()?;
        folder.rename(Name::NewControl, Name::Control)?;
        folder.sync()
    }

    /// The files that hold data, in order.
    pub(crate) fn files(&self) -> impl Iterator<Item = Name> + use<> {
        let checkpoint = (self.checkpoint > 0).then_some(Name::Checkpoint(self.checkpoint));
        checkpoint.into_iter().chain((self.checkpoint.max(1)..=self.log).map(Name::Log))
    }

    /// Removes the other files. It must be durable, and no checkpoint may be under way.
    pub(crate) fn clean(&self, folder: &Folder) -> Result<()> {
        let is_stray = |name: &Name| *name != Name::Control && self.files().all(|it| it != *name);
        folder.names()?.into_iter().filter(is_stray).for_each(|name| folder.discard(name));
        Ok(())
    }

    fn encode(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(BYTES);
        bytes.extend(MAGIC);
        for word in [VERSION, self.checkpoint, self.checkpoint_bytes, self.log, self.log_bytes] {
            bytes.extend(word.to_le_bytes());
        }
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        bytes
    }
}
