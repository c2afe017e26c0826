//! One worker's dataflow, between the batches that it reads and the answer that it keeps.

use std::cell::RefCell;
use std::collections::hash_map::Entry;
use std::hash::Hash;
use std::rc::Rc;
use std::sync::Arc;

use anyhow::{Context, Result};
use differential_dataflow::difference::Semigroup;
use differential_dataflow::input::Input as _;
use differential_dataflow::{Data, VecCollection};
use foldhash::HashMap;
use timely::dataflow::{ProbeHandle, Scope};

use crate::{Batches, Change, Input};

pub(crate) type Diff = i64;
pub(crate) type Collection<'scope, D, R = Diff> = VecCollection<'scope, u64, D, R>;

/// One table's part of a batch.
pub(crate) type Rows<T> = Vec<(T, i8)>;

/// The changes that all tables of a schema take at one time.
pub(crate) trait Batch: Default + Send + Sync + 'static {
    fn push(&mut self, change: &Change<'_>) -> Result<()>;
}

pub(crate) fn decode<B: Batch>(batches: Batches<'_, '_>) -> Result<Input> {
    let decode = |changes: Vec<Change<'_>>| {
        let mut batch = B::default();
        for change in &changes {
            batch.push(change).with_context(|| format!("in {}: {}", change.table, change.row))?;
        }
        Ok(batch)
    };
    Ok(Input(Arc::new(batches.map(decode).collect::<Result<Vec<B>>>()?)))
}

type Feeder<B> = Box<dyn FnMut(&B)>;

/// Lines of text, each with its count.
pub(crate) type Lines = Vec<(String, Diff)>;

pub(crate) struct Circuit<B> {
    index: usize,
    peers: usize,
    feeders: Vec<Feeder<B>>,
    probe: ProbeHandle<u64>,
    lines: Box<dyn Fn() -> Lines>,
}

impl<B: Batch> Circuit<B> {
    pub(crate) fn new(index: usize, peers: usize) -> Self {
        let (feeders, probe) = (Vec::new(), ProbeHandle::new());
        Self { index, peers, feeders, probe, lines: Box::new(Vec::new) }
    }

    /// A table after its filter and projection. They read the shared rows in place, so only what
    /// passes them is copied.
    pub(crate) fn scan<'scope, T: 'static, D: Data, R: Semigroup + 'static>(
        &mut self,
        scope: Scope<'scope, u64>,
        table: fn(&B) -> &Rows<T>,
        logic: impl Fn(&T, Diff) -> Option<(D, R)> + 'static,
    ) -> Collection<'scope, D, R> {
        let (mut input, collection) = scope.new_collection();
        let (index, peers) = (self.index, self.peers);
        self.feeders.push(Box::new(move |batch| {
            let rows = table(batch);
            for (row, diff) in &rows[rows.len() * index / peers..rows.len() * (index + 1) / peers] {
                if let Some((data, diff)) = logic(row, Diff::from(*diff)) {
                    input.update(data, diff);
                }
            }
            input.advance_to(input.time() + 1);
            input.flush();
        }));
        collection
    }

    /// Keeps `answer` as a view keeps its rows. `line` runs only when they are read.
    pub(crate) fn keep<D: Data + Hash>(
        &mut self,
        answer: Collection<'_, D>,
        line: fn(&D) -> String,
    ) {
        let kept = Rc::new(RefCell::new(HashMap::<D, Diff>::default()));
        let written = Rc::clone(&kept);
        let write =
            move |(row, _, diff): &(D, u64, Diff)| match written.borrow_mut().entry(row.clone()) {
                Entry::Vacant(entry) => _ = entry.insert(*diff),
                Entry::Occupied(entry) if entry.get() + diff == 0 => _ = entry.remove(),
                Entry::Occupied(entry) => *entry.into_mut() += diff,
            };
        answer.inspect(write).probe_with(&self.probe);
        self.lines = Box::new(move || {
            kept.borrow().iter().map(|(row, &count)| (line(row), count)).collect()
        });
    }

    /// Feeds this worker's share of `batch`, and closes its time.
    pub(crate) fn feed(&mut self, batch: &B) {
        self.feeders.iter_mut().for_each(|feeder| feeder(batch));
    }

    pub(crate) fn has_finished(&self, batches: usize) -> bool {
        !self.probe.less_than(&(batches as u64))
    }

    pub(crate) fn lines(&self) -> Lines {
        (self.lines)()
    }
}
