//! What a disk would hold if the power went. It is kept beside the data folder, so it outlives a
//! killed process, as the difference between a disk and its cache does.
//!
//! For each inode there is a copy of its synced bytes, and a link that keeps it from being reused.
//! `listing` has the names and inodes of the folder as it was last synced.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use rand::prelude::*;

pub(super) const SECTOR: usize = 512;

#[derive(Debug)]
pub(super) struct Platter {
    pub(super) data: PathBuf,
    synced: PathBuf,
}

impl Platter {
    pub(super) fn within(root: &Path) -> Self {
        let synced = root.join("synced");
        fs::create_dir_all(&synced).unwrap();
        Self { data: root.join("data"), synced }
    }

    /// Returns the file's inode.
    pub(super) fn track(&self, path: &Path) -> u64 {
        let inode = path.metadata().unwrap().ino();
        if !self.link(inode).exists() {
            fs::hard_link(path, self.link(inode)).unwrap();
        }
        inode
    }

    /// Makes the file's size durable, and its bytes in these ranges.
    pub(super) fn sync(&self, inode: u64, ranges: &[Range<u64>]) {
        let cached = File::open(self.link(inode)).unwrap();
        let size = cached.metadata().unwrap().len();
        let copy = File::options().write(true).create(true).truncate(false).open(self.copy(inode));
        let copy = copy.unwrap();
        copy.set_len(size).unwrap();
        for range in ranges.iter().filter(|range| range.start < size) {
            let mut bytes = vec![0; (range.end.min(size) - range.start) as usize];
            cached.read_exact_at(&mut bytes, range.start).unwrap();
            copy.write_all_at(&bytes, range.start).unwrap();
        }
    }

    pub(super) fn sync_folder(&self) {
        let lines = self.listing().into_iter().map(|(inode, name)| format!("{inode} {name}\n"));
        fs::write(self.synced.join("listing.new"), lines.collect::<String>()).unwrap();
        fs::rename(self.synced.join("listing.new"), self.synced.join("listing")).unwrap();
    }

    /// Each creation, rename, removal, size and sector that was not synced stands or falls by itself.
    pub(super) fn cut_power(&self, random: &mut StdRng) {
        let text = fs::read_to_string(self.synced.join("listing")).unwrap_or_default();
        let entry =
            |line: &str| line.split_once(' ').map(|(n, name)| (n.parse().unwrap(), name.into()));
        let old: BTreeMap<u64, String> = text.lines().filter_map(entry).collect();
        let new = self.listing();
        let odds = *[0.0, 0.0, 0.5, 0.5, 0.95].choose(random).unwrap();
        let mut files = BTreeMap::new();
        for inode in old.keys().chain(new.keys().filter(|inode| !old.contains_key(inode))) {
            if let Some(name) = if random.random_bool(odds) { &new } else { &old }.get(inode) {
                files.insert(self.data.join(name), self.remains(*inode, odds, random));
            }
        }
        new.values().for_each(|name| fs::remove_file(self.data.join(name)).unwrap());
        fs::remove_dir_all(&self.synced).unwrap();
        fs::create_dir(&self.synced).unwrap();
        for (path, bytes) in files {
            fs::write(&path, &bytes).unwrap();
            fs::write(self.copy(self.track(&path)), bytes).unwrap();
        }
        self.sync_folder();
    }

    /// The name of each inode in the data folder.
    pub(super) fn listing(&self) -> BTreeMap<u64, String> {
        let entries = self.data.read_dir().into_iter().flatten().map(Result::unwrap);
        entries.map(|it| (self.track(&it.path()), it.file_name().into_string().unwrap())).collect()
    }

    fn remains(&self, inode: u64, odds: f64, random: &mut StdRng) -> Vec<u8> {
        let mut bytes = fs::read(self.copy(inode)).unwrap_or_default();
        let cached = fs::read(self.link(inode)).unwrap();
        let between =
            random.random_range(bytes.len().min(cached.len())..=bytes.len().max(cached.len()));
        let size = *[bytes.len(), between, cached.len()].choose(random).unwrap();
        bytes.extend(vec![0; size.saturating_sub(bytes.len())]);
        bytes.truncate(size);
        for (old, new) in bytes.chunks_mut(SECTOR).zip(cached.chunks(SECTOR)) {
            if random.random_bool(odds) {
                let common = old.len().min(new.len());
                old[..common].copy_from_slice(&new[..common]);
            }
        }
        bytes
    }

    fn link(&self, inode: u64) -> PathBuf {
        self.synced.join(format!("link-{inode}"))
    }

    fn copy(&self, inode: u64) -> PathBuf {
        self.synced.join(format!("copy-{inode}"))
    }
}
