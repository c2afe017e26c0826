//! What goes over a link. Both ends are one build, so none of this is a format that must last.

use std::io::{self, Read, Write};
use std::sync::Arc;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use tidewell_data::{Batch, Error};
use tidewell_plan::Layout;

use crate::arrangement::{Run, Version};
use crate::coordinator::{DataflowId, Grain};
use crate::{Time, ViewSpec};

/// Names a run that a follower has been sent.
pub(super) type RunId = u64;

#[derive(Serialize, Deserialize)]
pub(super) enum Order {
    Beat,
    /// Every process has called, and the epoch has this number.
    Form(u64),
    /// A run will come, with only these of its columns.
    Run {
        id: RunId,
        shard: usize,
        columns: Vec<usize>,
    },
    /// The next rows of a run.
    Piece {
        run: RunId,
        rows: ByteBuf,
    },
    Forget(Vec<RunId>),
    Install {
        id: DataflowId,
        spec: Arc<ViewSpec>,
        is_on_lattices: bool,
        time: Time,
        inputs: Vec<Share>,
        already: Share,
        is_heard: bool,
    },
    Feed {
        id: DataflowId,
        time: Time,
        grain: Grain,
        inputs: Vec<InputShare>,
        is_heard: bool,
    },
    FeedAhead {
        id: DataflowId,
        time: Time,
        at: usize,
        input: InputShare,
        is_heard: bool,
    },
    Measure {
        id: DataflowId,
        ticket: u64,
    },
    Drop(DataflowId),
    /// For [`Report::Ask`].
    Answer {
        id: DataflowId,
        input: usize,
        ticket: u64,
        version: Option<Share>,
    },
}

#[derive(Serialize, Deserialize)]
pub(super) enum Report {
    Beat,
    Seal {
        id: DataflowId,
        worker: usize,
        upper: Time,
        due: Time,
        rows: Vec<(Time, Pieces)>,
        errors: Vec<(Time, Pieces)>,
    },
    Tap {
        id: DataflowId,
        time: Time,
        rows: ByteBuf,
    },
    /// For an input after its change at `time`.
    Ask {
        id: DataflowId,
        input: usize,
        time: Time,
        ticket: u64,
    },
    Fail {
        id: DataflowId,
        error: Error,
    },
    Exhaust {
        id: DataflowId,
        error: Error,
        is_contended: bool,
    },
    Crash {
        culprit: Option<DataflowId>,
        error: Error,
    },
    Measured {
        ticket: u64,
        workers: Vec<Measures>,
    },
}

/// A follower's shards of a version.
#[derive(Serialize, Deserialize)]
pub(super) struct Share {
    /// A table may have gained columns since the plan was made.
    pub(super) width: usize,
    pub(super) rows: Vec<RunId>,
    pub(super) errors: Vec<RunId>,
}

/// `before` and `after` have no runs unless the plan seeks in them.
#[derive(Serialize, Deserialize)]
pub(super) struct InputShare {
    pub(super) before: Share,
    pub(super) change: Option<Share>,
    pub(super) after: Share,
}

/// A whole run.
#[derive(Serialize, Deserialize)]
pub(super) struct Pieces(Vec<ByteBuf>);

/// Readings, with each node as its place among the descendants of the plan's root.
#[derive(Serialize, Deserialize)]
pub(super) struct Measures {
    pub(super) worker: usize,
    pub(super) busy: Duration,
    pub(super) sizes: Vec<(Option<usize>, usize)>,
    pub(super) times: Vec<(Option<usize>, Duration)>,
}

impl Share {
    pub(super) fn empty(of: &Version) -> Self {
        Self { width: of.rows.layout.width(), rows: Vec::new(), errors: Vec::new() }
    }
}

impl Pieces {
    pub(super) fn of(run: &Run) -> Self {
        Self(run.pieces(&Vec::from_iter(0..run.columns.len())).map(ByteBuf::from).collect())
    }

    pub(super) fn into_run(self, layout: &Layout, shard: usize) -> io::Result<Arc<Run>> {
        let mut all = Batch::default();
        self.0.into_iter().try_for_each(|piece| rows(&piece).map(|rows| all.append(rows)))?;
        let run = Run::sorted(all.columns.into_iter(), all.diffs, layout, shard);
        run.ok_or_else(|| io::Error::other("a run has no rows"))
    }
}

pub(super) fn rows(bytes: &[u8]) -> io::Result<Batch> {
    tidewell_store::from_bytes(bytes).ok_or_else(|| io::Error::other("some rows were garbled"))
}

/// It writes nothing of a message that cannot be encoded.
pub(super) fn send(out: &mut impl Write, message: &impl Serialize) -> io::Result<()> {
    out.write_all(
        &bincode::serialize(message)
            .map_err(|error| io::Error::new(io::ErrorKind::InvalidInput, error))?,
    )
}

pub(super) fn receive<T: DeserializeOwned>(input: &mut impl Read) -> io::Result<T> {
    bincode::deserialize_from(input).map_err(|error| match *error {
        bincode::ErrorKind::Io(error) => error,
        error => io::Error::other(error),
    })
}
