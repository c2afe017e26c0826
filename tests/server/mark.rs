//! The mark on the log is synced soon after a commit, whatever else goes wrong.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use tidewell::{Access, Config, Disk, File, FileSystem, Point};

use crate::support::{TestServer, eventually};

#[derive(Debug, Default)]
struct Switches {
    holds_checkpoints: AtomicBool,
    is_holding: AtomicBool,
    fails_next_sync: AtomicBool,
    syncs: AtomicUsize,
}

#[derive(Debug)]
struct Watched(Arc<Switches>);

struct Control(Box<dyn File>, Arc<Switches>);

impl Disk for Watched {
    fn open(&self, path: &Path, access: Access) -> io::Result<Box<dyn File>> {
        let file = FileSystem.open(path, access)?;
        let is_control = path.file_stem().is_some_and(|stem| stem == "control");
        Ok(if is_control { Box::new(Control(file, Arc::clone(&self.0))) } else { file })
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        FileSystem.rename(from, to)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        FileSystem.remove(path)
    }

    fn sync_folder(&self, path: &Path) -> io::Result<()> {
        FileSystem.sync_folder(path)
    }

    fn reach(&self, point: Point) {
        while point == Point::CheckpointSynced && self.0.holds_checkpoints.load(SeqCst) {
            self.0.is_holding.store(true, SeqCst);
            std::thread::sleep(std::time::Duration::from_millis(5));
        }
    }
}

impl File for Control {
    fn read(&self, bytes: &mut [u8], offset: u64) -> io::Result<()> {
        self.0.read(bytes, offset)
    }

    fn write(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        self.0.write(bytes, offset)
    }

    fn size(&self) -> io::Result<u64> {
        self.0.size()
    }

    fn set_size(&self, size: u64) -> io::Result<()> {
        self.0.set_size(size)
    }

    fn sync(&self) -> io::Result<()> {
        if self.1.fails_next_sync.swap(false, SeqCst) {
            return Err(io::ErrorKind::Other.into());
        }
        self.0.sync().inspect(|()| _ = self.1.syncs.fetch_add(1, SeqCst))
    }
}

/// Lets the checkpoint go even if the test fails, since the server waits for it.
struct Release<'a>(&'a Switches);

impl Drop for Release<'_> {
    fn drop(&mut self) {
        self.0.holds_checkpoints.store(false, SeqCst);
    }
}

#[tokio::test]
async fn it_is_synced_during_a_checkpoint_and_again_after_a_failure() {
    let (folder, switches) = (tempfile::tempdir().unwrap(), Arc::<Switches>::default());
    let (data, disk) = (Some(folder.path().into()), Arc::new(Watched(Arc::clone(&switches))));
    let server =
        TestServer::on(1, &Config { data, disk, checkpoint_slack: 0, ..Config::default() });
    let (sql, _release) = (server.connect().await, Release(&switches));
    switches.holds_checkpoints.store(true, SeqCst);
    sql.run("CREATE TABLE t AS SELECT generate_series(1, 50000) AS n").await;
    sql.run("DELETE FROM t").await;
    eventually("a checkpoint is held", async || switches.is_holding.load(SeqCst)).await;
    for fails in [false, false, true] {
        let before = switches.syncs.load(SeqCst);
        switches.fails_next_sync.store(fails, SeqCst);
        sql.run("INSERT INTO t VALUES (1)").await;
        eventually("the mark is synced", async || switches.syncs.load(SeqCst) > before).await;
    }
}
