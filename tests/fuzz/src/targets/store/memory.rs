//! A disk in memory.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::{Arc, Mutex};

use tidewell_store::{Access, Disk, File};

/// It has one folder.
#[derive(Debug, Default)]
pub(super) struct Memory(Mutex<BTreeMap<String, Bytes>>);

#[derive(Clone, Debug, Default)]
struct Bytes(Arc<Mutex<Vec<u8>>>);

impl Memory {
    pub(super) fn put(&self, name: &str, bytes: Vec<u8>) {
        self.0.lock().unwrap().insert(name.into(), Bytes(Arc::new(bytes.into())));
    }

    pub(super) fn get(&self, name: &str) -> Vec<u8> {
        self.0.lock().unwrap()[name].0.lock().unwrap().clone()
    }
}

impl Disk for Memory {
    fn open(&self, path: &Path, access: Access) -> io::Result<Box<dyn File>> {
        if access == Access::Create {
            self.put(name(path), Vec::new());
        }
        Ok(Box::new(self.0.lock().unwrap().get(name(path)).ok_or(ErrorKind::NotFound)?.clone()))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.put(name(to), self.get(name(from)));
        self.remove(from)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.0.lock().unwrap().remove(name(path));
        Ok(())
    }

    fn sync_folder(&self, _: &Path) -> io::Result<()> {
        Ok(())
    }
}

impl File for Bytes {
    fn read(&self, bytes: &mut [u8], offset: u64) -> io::Result<()> {
        bytes.copy_from_slice(&self.0.lock().unwrap()[offset as usize..][..bytes.len()]);
        Ok(())
    }

    fn write(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        self.set_size(self.size()?.max(offset + bytes.len() as u64))?;
        self.0.lock().unwrap()[offset as usize..][..bytes.len()].copy_from_slice(bytes);
        Ok(())
    }

    fn size(&self) -> io::Result<u64> {
        Ok(self.0.lock().unwrap().len() as u64)
    }

    fn set_size(&self, size: u64) -> io::Result<()> {
        let mut bytes = self.0.lock().unwrap();
        let zeros = vec![0; (size as usize).saturating_sub(bytes.len())];
        bytes.truncate(size as usize);
        bytes.extend(zeros);
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        Ok(())
    }
}

fn name(path: &Path) -> &str {
    path.file_name().unwrap().to_str().unwrap()
}
