//! Copies a data folder, whether or not a server has it open.
//!
//! A log only grows, and a file that a checkpoint removes stays readable while it is open. So the
//! files that one reading of the control file names are a consistent state, and take no lock.

use std::path::Path;
use std::sync::Arc;

use tidewell_data::{Error, Result, SqlState};

use crate::control::Control;
use crate::folder::{Folder, Handle, Name};
use crate::recover::{Tail, open_files, scan};
use crate::{Access, Disk};

/// The server may rewrite the control file, or finish a checkpoint, as the files are being opened.
const ATTEMPTS: usize = 20;
const COPY_BYTES: u64 = 1 << 20;

/// Makes `to` a data folder with every commit acknowledged before the call, and returns its size.
pub fn back_up(disk: Arc<dyn Disk>, from: &Path, to: &Path) -> Result<u64> {
    let source = Folder { disk: Arc::clone(&disk), path: from.to_owned() };
    if source.names()?.is_empty() {
        return Err(refusal(from, "is not a data folder"));
    }
    if std::fs::read_dir(to).is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(refusal(to, "is not empty"));
    }
    let mut survey = self::survey(&source);
    for _ in 1..ATTEMPTS {
        survey = survey.or_else(|_| self::survey(&source));
    }
    let (control, files, lengths) = survey?;
    let target = Folder::create(disk, to)?;
    for (file, &length) in files.iter().zip(&lengths) {
        copy(file, length, &target.open(file.name, Access::Create)?)?;
    }
    let control = Control { log_bytes: lengths.last().copied().unwrap_or(0), ..control };
    scan(&open_files(&target, &control)?, &control, Tail::Still, |_| Some(()))?;
    // Without a control file no server opens the copy, so an unfinished one cannot pass for whole.
    target.sync()?;
    control.install(&target)?;
    Ok(lengths.iter().sum())
}

/// Opens and checks the files, and finds how much of each counts.
fn survey(folder: &Folder) -> Result<(Control, Vec<Handle>, Vec<u64>)> {
    let control = Control::read(&folder.open(Name::Control, Access::Read)?)?;
    let files = open_files(folder, &control)?;
    let lengths = scan(&files, &control, Tail::Growing, |_| Some(()))?;
    Ok((control, files, lengths))
}

fn copy(from: &Handle, length: u64, to: &Handle) -> Result<()> {
    let mut buffer = Vec::new();
    for offset in (0..length).step_by(COPY_BYTES as usize) {
        buffer.resize(COPY_BYTES.min(length - offset) as usize, 0);
        from.read(&mut buffer, offset)?;
        to.write(&buffer, offset)?;
    }
    to.sync()
}

fn refusal(path: &Path, problem: &str) -> Error {
    Error::new(SqlState::INVALID_PARAMETER_VALUE, format!("{} {problem}", path.display()))
}
