//! What travels on a dataflow edge, and how it is dealt to workers.

use std::io::Write;

use columnar::Borrow;
use columnar::bytes::indexed;
use columnar::bytes::stash::Stash;
use tidewell_data::{Batch, wire};
use tidewell_plan::MAX_LOOP_DEPTH;
use timely::Accountable;
use timely::bytes::arc::Bytes;
use timely::communication::Push;
use timely::dataflow::channels::pact::DistributorPact;
use timely::dataflow::channels::pushers::exchange::Distributor;
use timely::dataflow::channels::{ContainerBytes, Message};
use timely::progress::Stamp;

use crate::recursion::LoopTime;

/// Batches, none of them empty, each with its time.
#[derive(Clone, Default)]
pub(crate) struct Updates(Vec<(LoopTime, Batch)>);

impl Updates {
    pub(crate) fn one(time: LoopTime, batch: Batch) -> Self {
        [(time, batch)].into_iter().collect()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn drain(&mut self) -> impl Iterator<Item = (LoopTime, Batch)> {
        self.0.drain(..)
    }
}

impl FromIterator<(LoopTime, Batch)> for Updates {
    fn from_iter<I: IntoIterator<Item = (LoopTime, Batch)>>(batches: I) -> Self {
        Self(batches.into_iter().filter(|(_, batch)| !batch.is_empty()).collect())
    }
}

impl Accountable for Updates {
    fn record_count(&self) -> i64 {
        self.0.iter().map(|(_, batch)| batch.len() as i64).sum()
    }
}

/// Updates as a `columnar` container: the commits, all their rounds, and the batches.
type Encoded = (Vec<u64>, Vec<u32>, wire::Batches);

impl Updates {
    fn encode(&self) -> Encoded {
        let mut encoded = Encoded::default();
        for (time, batch) in &self.0 {
            encoded.0.push(time.commit);
            encoded.1.extend(time.rounds);
            wire::push(&mut encoded.2, batch);
        }
        encoded
    }
}

impl ContainerBytes for Updates {
    fn from_bytes(bytes: Bytes) -> Self {
        let stash =
            Stash::<Encoded, _>::try_from_bytes(bytes).expect("a worker sent whole updates");
        let (commits, rounds, batches) = stash.borrow();
        let times = commits.iter().zip(rounds.as_chunks::<MAX_LOOP_DEPTH>().0);
        let times = times.map(|(&commit, &rounds)| LoopTime { commit, rounds });
        Self(times.zip(wire::read(batches)).collect())
    }

    fn length_in_bytes(&self) -> usize {
        indexed::length_in_bytes(&self.encode().borrow())
    }

    fn into_bytes<W: Write>(&self, writer: &mut W) {
        indexed::write(writer, &self.encode().borrow()).expect("timely's buffers take every write");
    }
}

pub(crate) type Exchange = DistributorPact<Box<dyn FnOnce(usize) -> Dealer>>;

/// Sends each row to the worker that a hash of the columns `key` chooses.
pub(crate) fn exchange(key: Vec<usize>) -> Exchange {
    DistributorPact(Box::new(|_| Dealer { key }))
}

pub(crate) struct Dealer {
    key: Vec<usize>,
}

impl Distributor<Updates> for Dealer {
    fn partition<T: Clone, P: Push<Message<T, Updates>>>(
        &mut self,
        updates: &mut Updates,
        stamp: &Stamp<T>,
        pushers: &mut [P],
    ) {
        let mut parts = vec![Updates::default(); pushers.len()];
        for (time, batch) in updates.drain() {
            for (part, batch) in parts.iter_mut().zip(batch.partition(&self.key, pushers.len())) {
                part.0.extend((!batch.is_empty()).then_some((time, batch)));
            }
        }
        for (part, pusher) in parts.iter_mut().zip(pushers).filter(|(part, _)| !part.0.is_empty()) {
            Message::push_at(part, stamp.clone(), pusher);
        }
    }

    fn flush<T: Clone, P: Push<Message<T, Updates>>>(&mut self, _: &Stamp<T>, _: &mut [P]) {}
}
