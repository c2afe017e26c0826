//! Sends a follower its shards of the runs that an order names.
//!
//! Each run goes before the first order that names it, with only its key and the columns that the plan
//! reads. The follower keeps a run that a join seeks in for as long as the leader has it and that join
//! runs, and forgets any other at once.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::io::{self, BufWriter};
use std::net::TcpStream;
use std::ops::Range;
use std::sync::{Arc, Weak};
use std::time::Instant;

use tidewell_plan::physical::{Node, Operator};

use super::RETRY;
use super::message::{self, InputShare, Order, RunId, Share};
use crate::arrangement::{Run, Snapshot, Version};
use crate::coordinator::DataflowId;
use crate::kernel::Input;

pub(super) struct Shipper {
    pub(super) out: BufWriter<TcpStream>,
    shards: Range<usize>,
    /// By the run's address, which no other run gets meanwhile, and the columns that were sent.
    kept: HashMap<(usize, Arc<[usize]>), Kept>,
    /// The runs that only the order in hand needs.
    passing: Vec<RunId>,
    last_id: RunId,
    swept: Instant,
}

/// What a dataflow needs of one of its inputs.
#[derive(Clone, Default)]
pub(super) struct Demand {
    columns: BTreeSet<usize>,
    /// Set if a join seeks in the input.
    seeker: Option<DataflowId>,
}

struct Kept {
    id: RunId,
    run: Weak<Run>,
    seekers: HashSet<DataflowId>,
}

impl Demand {
    pub(super) fn of_each_input(id: DataflowId, root: &Node, inputs: usize) -> Vec<Self> {
        let mut demands = vec![Self::default(); inputs];
        for node in root.descendants() {
            match &node.operator {
                Operator::Scan(scan) => demands[scan.input].columns.extend(&scan.columns),
                Operator::Join(_, join) => {
                    for scan in join.shared.iter().flatten().map(|side| &side.scan) {
                        demands[scan.input].columns.extend(&scan.columns);
                        demands[scan.input].seeker = Some(id);
                    }
                }
                _ => {}
            }
        }
        demands
    }

    pub(super) fn of_all(rows: &Snapshot) -> Self {
        Self { columns: (0..rows.layout.stored_width()).collect(), seeker: None }
    }
}

impl Shipper {
    pub(super) fn new(socket: TcpStream, shards: Range<usize>) -> Self {
        let (out, swept) = (BufWriter::with_capacity(1 << 16, socket), Instant::now());
        Self { out, shards, kept: HashMap::new(), passing: Vec::new(), last_id: 0, swept }
    }

    pub(super) fn input(&mut self, input: &Input, demand: &Demand) -> io::Result<InputShare> {
        let mut whole = |version: &Version| match demand.seeker {
            Some(_) => self.share(version, demand),
            None => Ok(Share { width: version.rows.layout.width(), ..Share::default() }),
        };
        let (before, after) = (whole(&input.before)?, whole(&input.after)?);
        let change = input.change.as_ref().map(|it| self.send(it, &demand.columns, None));
        Ok(InputShare { before, change: change.transpose()?, after })
    }

    pub(super) fn share(&mut self, version: &Version, demand: &Demand) -> io::Result<Share> {
        self.send(version, &demand.columns, demand.seeker)
    }

    pub(super) fn release(&mut self, dataflow: DataflowId) {
        self.kept.values_mut().for_each(|kept| kept.seekers.retain(|&it| it != dataflow));
    }

    /// Follows an order, and tells the follower which runs it no longer needs.
    pub(super) fn tidy(&mut self) -> io::Result<()> {
        let mut forgotten = std::mem::take(&mut self.passing);
        if self.swept.elapsed() > RETRY {
            self.swept = Instant::now();
            let is_unused = |it: &Kept| it.run.strong_count() == 0 || it.seekers.is_empty();
            forgotten.extend(self.kept.extract_if(|_, it| is_unused(it)).map(|it| it.1.id));
        }
        if forgotten.is_empty() {
            return Ok(());
        }
        message::send(&mut self.out, &Order::Forget(forgotten))
    }

    fn send(
        &mut self,
        version: &Version,
        read: &BTreeSet<usize>,
        seeker: Option<DataflowId>,
    ) -> io::Result<Share> {
        let Version { rows, errors } = version;
        Ok(Share {
            width: rows.layout.width(),
            rows: self.runs(rows, read, seeker)?,
            errors: self.runs(errors, &Demand::of_all(errors).columns, seeker)?,
        })
    }

    fn runs(
        &mut self,
        rows: &Snapshot,
        read: &BTreeSet<usize>,
        seeker: Option<DataflowId>,
    ) -> io::Result<Vec<RunId>> {
        let is_needed = |at: &usize| read.contains(at) || Run::key_of(&rows.layout).contains(at);
        let columns = (0..rows.layout.stored_width()).filter(is_needed).collect();
        let shards = self.shards.clone();
        let own = rows.runs().iter().filter(|run| shards.contains(&run.shard));
        own.map(|run| self.run(run, &columns, seeker)).collect()
    }

    fn run(
        &mut self,
        run: &Arc<Run>,
        columns: &Arc<[usize]>,
        seeker: Option<DataflowId>,
    ) -> io::Result<RunId> {
        let key = (Arc::as_ptr(run).addr(), Arc::clone(columns));
        if let Some(kept) = self.kept.get_mut(&key) {
            kept.seekers.extend(seeker);
            return Ok(kept.id);
        }
        self.last_id += 1;
        let id = self.last_id;
        message::send(
            &mut self.out,
            &Order::Run { id, shard: run.shard, columns: columns.to_vec() },
        )?;
        for rows in run.pieces(columns) {
            message::send(&mut self.out, &Order::Piece { run: id, rows: rows.into() })?;
        }
        match seeker {
            Some(seeker) => {
                self.kept.insert(
                    key,
                    Kept { id, run: Arc::downgrade(run), seekers: HashSet::from([seeker]) },
                );
            }
            None => self.passing.push(id),
        }
        Ok(id)
    }
}
