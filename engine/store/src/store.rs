//! An open folder, and the log to which commits are appended.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use tidewell_data::{Batch, Result};

use crate::contents::COMMIT_WEIGHT;
use crate::control::Control;
use crate::folder::{Folder, Handle, Name};
use crate::frame::Writer;
use crate::item::Item;
use crate::{Access, Claim, Contents, Entry, Point, Record, StoredValue, rows};

/// Zeros are written this far ahead of small commits, whose syncs then change no file's size.
const AHEAD_BYTES: usize = 512 << 10;

pub struct Store {
    pub(crate) claim: Claim,
    pub(crate) state: Mutex<State>,
}

pub(crate) struct State {
    /// What has been acknowledged.
    pub(crate) control: Control,
    log: Handle,
    log_size: u64,
    /// The files may differ from `control`, and must be put right before the next write.
    pub(crate) is_in_doubt: bool,
    is_mark_synced: bool,
    pub(crate) summary: Summary,
}

/// All that is stored, but for rows.
#[derive(Clone)]
pub(crate) struct Summary {
    pub(crate) values: BTreeMap<String, StoredValue>,
    pub(crate) widths: BTreeMap<u64, usize>,
    pub(crate) last_time: u64,
    pub(crate) weight: usize,
}

impl Store {
    /// Returns once the records are durable. After an error they are not stored, unless the error
    /// says otherwise, and a later write may succeed.
    pub fn write(&self, mut records: Vec<Record>) -> Result<()> {
        let (mut state, disk) = (self.state.lock(), &self.claim.folder.disk);
        disk.reach(Point::CommitBegun);
        state.resolve_doubt(&self.claim)?;
        state.summary.keep_known(&mut records);
        let appended = state.append(&records).and_then(|end| {
            disk.reach(Point::CommitWritten);
            state.log.sync().map(|()| end)
        });
        state.control.log_bytes = appended.map_err(|error| {
            state.is_in_doubt = true;
            match state.resolve_doubt(&self.claim) {
                Ok(()) => error,
                Err(_) => error.with_detail("The commit may yet appear if the server stops now."),
            }
        })?;
        disk.reach(Point::CommitSynced);
        // The commit stands without its mark.
        state.is_in_doubt = state.control.write(&self.claim.control_file).is_err();
        state.is_mark_synced = false;
        records.into_iter().for_each(|record| state.summary.add(record));
        disk.reach(Point::CommitMarked);
        Ok(())
    }

    pub fn tables(&self) -> Vec<u64> {
        self.state.lock().summary.widths.keys().copied().collect()
    }

    /// Whether the files take half as long again to load as a checkpoint would, and `slack` more.
    /// Both are weighed by the memory that their rows take. The tables now take `live_bytes`, and
    /// keep `past_commits` in their histories.
    pub fn is_due(&self, live_bytes: usize, past_commits: usize, slack: usize) -> bool {
        let Summary { values, widths, weight, .. } = &self.state.lock().summary;
        let commits = past_commits + values.len() + 2 * widths.len() + 1;
        let values: usize = values.values().map(|value| value.bytes.len()).sum();
        let live = live_bytes + values + commits * COMMIT_WEIGHT;
        *weight > live + live / 2 + slack
    }

    /// Makes the mark on the log durable, and retries the undoing of a failed write.
    pub fn rest(&self) -> Result<()> {
        let mut state = self.state.lock();
        state.resolve_doubt(&self.claim)?;
        let is_synced = std::mem::replace(&mut state.is_mark_synced, true);
        drop(state);
        if is_synced {
            return Ok(());
        }
        let syncing = self.claim.syncing.lock();
        let outcome = self.claim.control_file.sync();
        drop(syncing);
        outcome.inspect_err(|_| self.state.lock().is_in_doubt = true)
    }

    /// Leaves the files at their exact lengths, so that any later loss of bytes is seen as damage.
    pub fn close(&self) -> Result<()> {
        let mut state = self.state.lock();
        state.is_in_doubt = true;
        state.resolve_doubt(&self.claim)
    }

    pub(crate) fn new(claim: Claim, mut control: Control, contents: &Contents) -> Result<Self> {
        let log = match control.log {
            0 => begin_log(&claim.folder, &mut control)?,
            number => claim.folder.open(Name::Log(number), Access::Write)?,
        };
        let summary = Summary {
            values: contents.values.clone(),
            widths: contents.tables.iter().map(|(&id, table)| (id, table.width())).collect(),
            last_time: contents.last_time,
            weight: contents.weight,
        };
        let mut state =
            State { control, log, log_size: 0, is_in_doubt: true, is_mark_synced: true, summary };
        // What has been read may be in the operating system's cache alone.
        claim.folder.sync()?;
        state.resolve_doubt(&claim)?;
        control.clean(&claim.folder)?;
        claim.folder.disk.reach(Point::FolderRepaired);
        Ok(Self { claim, state: Mutex::new(state) })
    }
}

impl State {
    /// Cuts off whatever follows the last commit, and makes `control` durable.
    pub(crate) fn resolve_doubt(&mut self, claim: &Claim) -> Result<()> {
        if self.is_in_doubt {
            self.log.set_size(self.control.log_bytes)?;
            self.log_size = self.control.log_bytes;
            self.log.sync()?;
            let _syncing = claim.syncing.lock();
            self.control.write(&claim.control_file)?;
            claim.control_file.sync()?;
            self.is_in_doubt = false;
        }
        Ok(())
    }

    /// Later commits go to a new log.
    pub(crate) fn rotate(&mut self, claim: &Claim) -> Result<()> {
        self.is_in_doubt = true;
        self.resolve_doubt(claim)?;
        self.log = begin_log(&claim.folder, &mut self.control)?;
        self.is_in_doubt = true;
        self.resolve_doubt(claim)
    }

    /// Writes one group, and returns its end.
    fn append(&mut self, records: &[Record]) -> Result<u64> {
        let mut frames = Writer::at(self.control.log_bytes);
        for record in records {
            Item::Time(record.time).encode(frames.payload());
            for entry in &record.entries {
                encode(entry, &mut frames, |frames| frames.spill(&self.log))?;
            }
        }
        let end = frames.finish(&self.log)?;
        if end > self.log_size {
            let is_small = end - self.control.log_bytes < AHEAD_BYTES as u64 / 16;
            // Without room for the zeros, commits are only slower.
            let is_ahead = is_small && self.log.write(&vec![0; AHEAD_BYTES], end).is_ok();
            self.log_size = end + if is_ahead { AHEAD_BYTES as u64 } else { 0 };
        }
        Ok(end)
    }
}

impl Summary {
    /// Removes the entries for tables that are not stored, such as temporary ones.
    fn keep_known(&self, records: &mut [Record]) {
        let mut changed = BTreeMap::new();
        for record in records {
            record.entries.retain(|entry| match *entry {
                Entry::Put(..) | Entry::Delete(_) => true,
                Entry::Create { table, .. } => changed.insert(table, true).is_none(),
                Entry::Drop { table } => {
                    changed.insert(table, false).unwrap_or(self.widths.contains_key(&table))
                }
                Entry::Widen { table, .. } | Entry::Rows { table, .. } => {
                    changed.get(&table).copied().unwrap_or(self.widths.contains_key(&table))
                }
            });
        }
    }

    fn add(&mut self, Record { time, entries }: Record) {
        self.last_time = time;
        self.weight += COMMIT_WEIGHT;
        for entry in entries {
            match entry {
                Entry::Put(key, bytes) => {
                    self.weight += bytes.len();
                    self.values.insert(key, StoredValue { time, bytes });
                }
                Entry::Delete(key) => drop(self.values.remove(&key)),
                Entry::Create { table, width } => drop(self.widths.insert(table, width)),
                Entry::Widen { table, .. } => {
                    self.widths.entry(table).and_modify(|it| *it += 1);
                }
                Entry::Drop { table } => drop(self.widths.remove(&table)),
                Entry::Rows { rows, .. } => self.weight += rows.bytes(),
            }
        }
    }
}

/// Adds an entry's items to `frames`, and calls `flush` whenever a frame is full.
pub(crate) fn encode(
    entry: &Entry,
    frames: &mut Writer,
    mut flush: impl FnMut(&mut Writer) -> Result<()>,
) -> Result<()> {
    let mut add = |item: Item<'_>| {
        item.encode(frames.payload());
        if frames.is_full() { flush(frames) } else { Ok(()) }
    };
    match *entry {
        Entry::Put(ref key, ref value) => add(Item::Put(key, value)),
        Entry::Delete(ref key) => add(Item::Delete(key)),
        Entry::Create { table, width } => add(Item::Create { table, width: width as u64 }),
        Entry::Widen { table, ref value } => add(Item::Widen { table, value: value.datum() }),
        Entry::Drop { table } => add(Item::Drop { table }),
        Entry::Rows { table, effect, rows: ref all } => {
            each_piece(all, |rows| add(Item::Rows { table, effect, rows }))
        }
    }
}

fn each_piece(all: &Batch, mut take: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
    let mut bytes = Vec::with_capacity(128);
    rows::pieces(all).try_for_each(|piece| {
        bytes.clear();
        rows::encode(all, piece, &mut bytes);
        take(&bytes)
    })
}

/// Makes the next log durable, and only then names it in `control`.
fn begin_log(folder: &Folder, control: &mut Control) -> Result<Handle> {
    let (log, mut frames) =
        (folder.open(Name::Log(control.log + 1), Access::Create)?, Writer::at(0));
    Item::Follows(control.log_bytes).encode(frames.payload());
    let log_bytes = frames.finish(&log)?;
    log.sync()?;
    folder.sync()?;
    folder.disk.reach(Point::LogCreated);
    *control = Control { log: control.log + 1, log_bytes, ..*control };
    Ok(log)
}
