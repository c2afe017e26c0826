//! Runs a baseline in a process of its own, so that its peak memory compares with the server's.
//!
//! The child is this program again. It gets a [`Job`] on standard input, streams the edges from a
//! file so that it holds no copy of the graph, and prints an [`Outcome`].

use std::fs::File;
use std::io::{BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use tempfile::TempPath;

use super::model::{Edge, Node, Query};
use super::script::{LOAD, Outcome, PEAK_MEMORY, Script};
use super::{differential, plain};
use crate::harness::report::{Figures, Unit};
use crate::harness::resident::Resident;

/// The hidden subcommand that calls [`serve`].
pub(crate) const SUBCOMMAND: &str = "graph-baseline";

const EDGE_BYTES: usize = size_of::<u64>();

#[derive(Serialize, Deserialize)]
pub(crate) struct Job {
    pub(crate) query: Query,
    pub(crate) edges: EdgeFile,
    pub(crate) method: Method,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Method {
    Plain,
    Differential { workers: NonZeroUsize, script: Script },
}

impl Job {
    pub(crate) fn run_in_child(&self) -> Result<Outcome> {
        let mut child = Command::new(std::env::current_exe()?)
            .arg(SUBCOMMAND)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .context("cannot start the baseline")?;
        let mut input = child.stdin.take().context("the baseline has no input")?;
        input.write_all(&serde_json::to_vec(self)?)?;
        drop(input);
        let output = child.wait_with_output()?;
        ensure!(output.status.success(), "the baseline failed ({})", output.status);
        Ok(serde_json::from_slice(&output.stdout)?)
    }
}

/// The child's side of [`Job::run_in_child`].
pub(crate) fn serve() -> Result<()> {
    let Job { query, edges, method } = serde_json::from_reader(std::io::stdin().lock())?;
    let outcome = match method {
        Method::Differential { workers, script } => {
            differential::run(query, edges, script, workers)?
        }
        Method::Plain => {
            let start = Instant::now();
            let loaded = plain::answer(&query, edges.share(0, 1)?);
            let mut figures = Figures::default();
            figures.add(LOAD, Unit::Seconds, start.elapsed().as_secs_f64());
            figures.add(PEAK_MEMORY, Unit::Megabytes, Resident::own()?.peak);
            Outcome { figures, answers: vec![(0, loaded)] }
        }
    };
    serde_json::to_writer(std::io::stdout(), &outcome)?;
    Ok(std::io::stdout().flush()?)
}

/// Edges in a file, as fixed-width binary.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct EdgeFile {
    path: PathBuf,
    count: usize,
}

impl EdgeFile {
    /// The file lasts until the returned path is dropped.
    pub(crate) fn create(edges: &[Edge]) -> Result<(Self, TempPath)> {
        let (file, path) = tempfile::NamedTempFile::new()?.into_parts();
        let mut writer = BufWriter::new(file);
        for &(src, dst) in edges {
            writer.write_all(&(u64::from(src) << 32 | u64::from(dst)).to_le_bytes())?;
        }
        writer.flush()?;
        Ok((Self { path: path.to_path_buf(), count: edges.len() }, path))
    }

    /// Streams one of `parts` equal shares. A read that fails ends it early, which the comparison
    /// of answers then reports.
    pub(crate) fn share(
        &self,
        part: usize,
        parts: usize,
    ) -> Result<impl Iterator<Item = Edge> + use<>> {
        let range = self.count * part / parts..self.count * (part + 1) / parts;
        let mut reader = BufReader::with_capacity(64 << 10, File::open(&self.path)?);
        reader.seek(SeekFrom::Start((range.start * EDGE_BYTES) as u64))?;
        Ok(range.map_while(move |_| {
            let mut bytes = [0; EDGE_BYTES];
            reader.read_exact(&mut bytes).ok()?;
            let packed = u64::from_le_bytes(bytes);
            Some(((packed >> 32) as Node, packed as Node))
        }))
    }
}
