//! Sends a follower its shards of the runs that an order names.
//!
//! Each run goes before the first order that names it, with only its key and the columns that the plan
//! reads. The follower keeps a run that a join seeks in for as long as the leader has it and that join
//! runs, and forgets any other at once.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::io::{self, Write};
use std::ops::Range;
use std::sync::{Arc, Weak};
use std::time::Instant;

use parking_lot::Mutex;
use tidewell_plan::physical::{Node, Operator};

use super::RETRY;
use super::message::{self, InputShare, Order, RunId, Share};
use crate::arrangement::{Run, Snapshot, Version};
use crate::coordinator::DataflowId;
use crate::kernel::Input;

/// The dataflows whose `Drop` is on its way. No more of their rows need to be sent.
pub(super) type Doomed = Arc<Mutex<HashSet<DataflowId>>>;

pub(super) struct Shipper<W> {
    pub(super) out: W,
    doomed: Doomed,
    shards: Range<usize>,
    /// By the run's address, which no other run gets meanwhile, and the columns that were sent.
    kept: HashMap<(usize, Arc<[usize]>), Kept>,
    /// The runs that only the order in hand needs.
    passing: Vec<RunId>,
    last_id: RunId,
    swept: Instant,
}

/// What a dataflow needs of one of its inputs.
#[derive(Clone)]
pub(super) struct Demand {
    dataflow: DataflowId,
    columns: BTreeSet<usize>,
    /// Whether a join seeks in the input.
    seeks: bool,
}

struct Kept {
    id: RunId,
    run: Weak<Run>,
    seekers: HashSet<DataflowId>,
}

impl Demand {
    pub(super) fn of_each_input(id: DataflowId, root: &Node, inputs: usize) -> Vec<Self> {
        let mut demands =
            vec![Self { dataflow: id, columns: BTreeSet::new(), seeks: false }; inputs];
        for node in root.descendants() {
            match &node.operator {
                Operator::Scan(scan) => demands[scan.input].columns.extend(&scan.columns),
                Operator::Join(_, join) => {
                    for scan in join.shared.iter().flatten().map(|side| &side.scan) {
                        demands[scan.input].columns.extend(&scan.columns);
                        demands[scan.input].seeks = true;
                    }
                }
                _ => {}
            }
        }
        demands
    }

    pub(super) fn of_all(dataflow: DataflowId, rows: &Snapshot) -> Self {
        Self { dataflow, columns: (0..rows.layout.stored_width()).collect(), seeks: false }
    }
}

impl<W: Write> Shipper<W> {
    pub(super) fn new(out: W, shards: Range<usize>, doomed: Doomed) -> Self {
        let (kept, passing, last_id) = Default::default();
        Self { out, doomed, shards, kept, passing, last_id, swept: Instant::now() }
    }

    pub(super) fn input(&mut self, input: &Input, demand: &Demand) -> io::Result<InputShare> {
        let mut whole = |version: &Version| match demand.seeks {
            true => self.share(version, demand),
            false => Ok(Share::empty(version)),
        };
        let (before, after) = (whole(&input.before)?, whole(&input.after)?);
        let passing = Demand { seeks: false, ..demand.clone() };
        let change = input.change.as_ref().map(|it| self.share(it, &passing));
        Ok(InputShare { before, change: change.transpose()?, after })
    }

    /// A doomed dataflow's share is empty.
    pub(super) fn share(&mut self, version: &Version, demand: &Demand) -> io::Result<Share> {
        let of_errors =
            Demand { seeks: demand.seeks, ..Demand::of_all(demand.dataflow, &version.errors) };
        let (rows, errors) =
            (self.runs(&version.rows, demand)?, self.runs(&version.errors, &of_errors)?);
        let (rows, errors) = rows.zip(errors).unwrap_or_default();
        Ok(Share { rows, errors, ..Share::empty(version) })
    }

    pub(super) fn is_doomed(&self, dataflow: DataflowId) -> bool {
        self.doomed.lock().contains(&dataflow)
    }

    pub(super) fn release(&mut self, dataflow: DataflowId) {
        self.doomed.lock().remove(&dataflow);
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

    fn runs(&mut self, rows: &Snapshot, demand: &Demand) -> io::Result<Option<Vec<RunId>>> {
        let is_needed =
            |at: &usize| demand.columns.contains(at) || Run::key_of(&rows.layout).contains(at);
        let columns = (0..rows.layout.stored_width()).filter(is_needed).collect();
        let shards = self.shards.clone();
        let own = rows.runs().iter().filter(|run| shards.contains(&run.shard));
        own.map(|run| self.run(run, &columns, demand)).collect()
    }

    /// `None` if it is given up, since the dataflow is doomed.
    fn run(
        &mut self,
        run: &Arc<Run>,
        columns: &Arc<[usize]>,
        demand: &Demand,
    ) -> io::Result<Option<RunId>> {
        let key = (Arc::as_ptr(run).addr(), Arc::clone(columns));
        if let Some(kept) = self.kept.get_mut(&key) {
            kept.seekers.extend(demand.seeks.then_some(demand.dataflow));
            return Ok(Some(kept.id));
        }
        self.last_id += 1;
        let id = self.last_id;
        message::send(
            &mut self.out,
            &Order::Run { id, shard: run.shard, columns: columns.to_vec() },
        )?;
        for rows in run.pieces(columns) {
            if self.is_doomed(demand.dataflow) {
                self.passing.push(id);
                return Ok(None);
            }
            message::send(&mut self.out, &Order::Piece { run: id, rows: rows.into() })?;
        }
        if demand.seeks {
            let seekers = HashSet::from([demand.dataflow]);
            self.kept.insert(key, Kept { id, run: Arc::downgrade(run), seekers });
        } else {
            self.passing.push(id);
        }
        Ok(Some(id))
    }
}

#[cfg(test)]
mod tests {
    use tidewell_data::{Batch, Column};
    use tidewell_plan::{ArrangementId, Layout};

    use super::*;

    fn setup() -> (Shipper<Vec<u8>>, Version, [Demand; 2]) {
        let rows = Batch::new([Column::from_words((0..100).collect())], vec![1; 100]);
        let rows = Snapshot::arrange(&Arc::new(Layout::new(1, Vec::new())), 1, rows).unwrap();
        let demands = [1, 2].map(|id| Demand {
            seeks: true,
            ..Demand::of_all(DataflowId::new(ArrangementId(1), id), &rows)
        });
        (Shipper::new(Vec::new(), 0..1, Doomed::default()), Version::of(rows), demands)
    }

    /// How many pieces have been sent since the last call, and which runs are to be forgotten.
    fn sent(shipper: &mut Shipper<Vec<u8>>) -> (usize, Vec<RunId>) {
        shipper.swept -= 2 * RETRY;
        shipper.tidy().unwrap();
        let (bytes, mut pieces, mut forgotten) = (std::mem::take(&mut shipper.out), 0, Vec::new());
        let mut unread = &bytes[..];
        while !unread.is_empty() {
            match message::receive(&mut unread).unwrap() {
                Order::Piece { .. } => pieces += 1,
                Order::Forget(ids) => forgotten.extend(ids),
                _ => {}
            }
        }
        (pieces, forgotten)
    }

    #[test]
    fn a_run_is_sent_once_and_kept_until_its_last_seeker_is_dropped() {
        let (mut shipper, version, demands) = setup();
        let ids = demands.each_ref().map(|demand| shipper.share(&version, demand).unwrap().rows);
        assert_eq!((&ids[0], sent(&mut shipper)), (&ids[1], (1, vec![])));
        shipper.release(demands[0].dataflow);
        assert_eq!(sent(&mut shipper), (0, vec![]));
        shipper.release(demands[1].dataflow);
        assert_eq!(sent(&mut shipper), (0, ids[0].clone()));
    }

    #[test]
    fn a_doomed_dataflow_gets_no_rows_and_leaves_no_part_of_a_run_to_others() {
        let (mut shipper, version, [doomed, other]) = setup();
        shipper.doomed.lock().insert(doomed.dataflow);
        assert!(shipper.share(&version, &doomed).unwrap().rows.is_empty());
        assert_eq!(sent(&mut shipper), (0, vec![1]));
        assert_eq!(shipper.share(&version, &other).unwrap().rows, [2]);
        assert_eq!(sent(&mut shipper), (1, vec![]));
    }
}
