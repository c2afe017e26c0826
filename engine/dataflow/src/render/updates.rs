//! What travels on a dataflow edge, and how it is dealt to workers.

use std::borrow::Cow;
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
pub(crate) struct Updates {
    batches: Vec<(LoopTime, Batch)>,
    /// Set in place of `batches` between one worker and another.
    parcel: Option<Box<Parcel>>,
}

/// Updates as a `columnar` container: the commits, all their rounds, and the batches. It is a few
/// flat arrays, whatever it holds, and goes to another thread or onto the network as it is.
type Parcel = (Vec<u64>, Vec<u32>, wire::Batches);

impl Updates {
    pub(crate) fn one(time: LoopTime, batch: Batch) -> Self {
        [(time, batch)].into_iter().collect()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.batches.is_empty() && self.parcel.is_none()
    }

    pub(crate) fn drain(&mut self) -> impl Iterator<Item = (LoopTime, Batch)> {
        if let Some(parcel) = self.parcel.take() {
            self.batches = open(Borrow::borrow(&*parcel));
        }
        self.batches.drain(..)
    }

    fn to_parcel(&self) -> Cow<'_, Parcel> {
        self.parcel.as_deref().map_or_else(|| Cow::Owned(wrap(&self.batches)), Cow::Borrowed)
    }
}

fn wrap(batches: &[(LoopTime, Batch)]) -> Parcel {
    let mut parcel = Parcel::default();
    for (time, batch) in batches {
        parcel.0.push(time.commit);
        parcel.1.extend(time.rounds);
        wire::push(&mut parcel.2, batch);
    }
    parcel
}

fn open((commits, rounds, batches): <Parcel as Borrow>::Borrowed<'_>) -> Vec<(LoopTime, Batch)> {
    let times = commits.iter().zip(rounds.as_chunks::<MAX_LOOP_DEPTH>().0);
    times.map(|(&commit, &rounds)| LoopTime { commit, rounds }).zip(wire::read(batches)).collect()
}

impl FromIterator<(LoopTime, Batch)> for Updates {
    fn from_iter<I: IntoIterator<Item = (LoopTime, Batch)>>(batches: I) -> Self {
        let batches = batches.into_iter().filter(|(_, batch)| !batch.is_empty()).collect();
        Self { batches, parcel: None }
    }
}

impl Accountable for Updates {
    fn record_count(&self) -> i64 {
        let wrapped = self.parcel.as_ref().map_or(0, |parcel| wire::rows(&parcel.2));
        self.batches.iter().fold(wrapped, |rows, (_, batch)| rows + batch.len()) as i64
    }
}

impl ContainerBytes for Updates {
    fn from_bytes(bytes: Bytes) -> Self {
        let stash = Stash::<Parcel, _>::try_from_bytes(bytes).expect("a worker sent whole updates");
        Self { batches: open(stash.borrow()), parcel: None }
    }

    fn length_in_bytes(&self) -> usize {
        indexed::length_in_bytes(&Borrow::borrow(&*self.to_parcel()))
    }

    fn into_bytes<W: Write>(&self, writer: &mut W) {
        let written = indexed::write(writer, &Borrow::borrow(&*self.to_parcel()));
        written.expect("timely's buffers take every write");
    }
}

pub(crate) type Exchange = DistributorPact<Box<dyn FnOnce(usize) -> Dealer>>;

/// Sends each row to the worker that a hash of the columns `key` chooses.
pub(crate) fn exchange(key: Vec<usize>, sender: usize) -> Exchange {
    DistributorPact(Box::new(move |_| Dealer { key, sender }))
}

pub(crate) struct Dealer {
    key: Vec<usize>,
    sender: usize,
}

impl Distributor<Updates> for Dealer {
    fn partition<T: Clone, P: Push<Message<T, Updates>>>(
        &mut self,
        updates: &mut Updates,
        stamp: &Stamp<T>,
        pushers: &mut [P],
    ) {
        let mut parts = vec![Vec::new(); pushers.len()];
        for (time, batch) in updates.drain() {
            for (part, batch) in parts.iter_mut().zip(batch.partition(&self.key, pushers.len())) {
                part.extend((!batch.is_empty()).then_some((time, batch)));
            }
        }
        for (worker, batches) in parts.into_iter().enumerate().filter(|(_, part)| !part.is_empty())
        {
            let mut part = if worker == self.sender {
                Updates { batches, parcel: None }
            } else {
                Updates { batches: Vec::new(), parcel: Some(Box::new(wrap(&batches))) }
            };
            Message::push_at(&mut part, stamp.clone(), &mut pushers[worker]);
        }
    }

    fn flush<T: Clone, P: Push<Message<T, Updates>>>(&mut self, _: &Stamp<T>, _: &mut [P]) {}
}

#[cfg(test)]
mod tests {
    use tidewell_data::{Column, Datum};
    use timely::bytes::arc::BytesMut;

    use super::*;

    #[test]
    fn updates_survive_being_bytes() {
        let words = Column::from_words(vec![i64::MIN, 0, 7]);
        let texts: Column = [Datum::Null, "".into(), "tide".into()].into_iter().collect();
        let time = LoopTime { commit: 5, rounds: [1, 2, 3, 4] };
        let sent = vec![
            (time, Batch::new([words, texts], vec![1, -2, 3])),
            (LoopTime::default(), Batch::unit()),
        ];
        let updates: Updates = sent.iter().cloned().collect();
        let mut bytes = Vec::new();
        updates.into_bytes(&mut bytes);
        assert_eq!(bytes.len(), updates.length_in_bytes());
        let mut received = Updates::from_bytes(BytesMut::from(bytes).freeze());
        assert_eq!(received.record_count(), 4);
        assert_eq!(received.drain().collect::<Vec<_>>(), sent);
    }
}
