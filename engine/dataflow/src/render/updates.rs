//! What travels on a dataflow edge, and how it is dealt to workers.

use std::io::Write;

use columnar::Borrow;
use columnar::bytes::indexed;
use columnar::bytes::stash::Stash;
use tidewell_data::{Batch, wire};
use tidewell_lattice::operator::{Delta, Operator, Span, Split};
use tidewell_plan::MAX_LOOP_DEPTH;
use timely::Accountable;
use timely::bytes::arc::Bytes;
use timely::communication::Push;
use timely::dataflow::channels::pact::DistributorPact;
use timely::dataflow::channels::pushers::exchange::Distributor;
use timely::dataflow::channels::{ContainerBytes, Message};
use timely::progress::Stamp;

use crate::Time;
use crate::recursion::LoopTime;

/// Batches, none of them empty, each with its time.
#[derive(Clone, Default)]
pub(crate) struct Updates {
    batches: Vec<(LoopTime, Batch)>,
    /// On the lattice path, the end of all their spans, if those do not last.
    until: Option<Time>,
}

/// Updates as a `columnar` container, for another process: the commits and the end of their spans,
/// all their rounds, and the batches. Another thread gets the batches themselves.
type Parcel = (Vec<u64>, Vec<u32>, wire::Batches);

impl Updates {
    pub(crate) fn one(time: LoopTime, batch: Batch) -> Self {
        [(time, batch)].into_iter().collect()
    }

    pub(crate) fn delta(
        rounds: [u32; MAX_LOOP_DEPTH],
        Delta { span, value }: Delta<Batch>,
    ) -> Self {
        Self::one(LoopTime { commit: span.from.0, rounds }, value).ending(span.until)
    }

    pub(crate) fn until(&self) -> Time {
        self.until.unwrap_or(Time::NEVER)
    }

    pub(crate) fn ending(self, until: Time) -> Self {
        Self { until: Some(until), ..self }
    }

    pub(crate) fn drain_deltas(&mut self) -> impl Iterator<Item = (LoopTime, Delta<Batch>)> {
        let until = self.until();
        let span = move |time: LoopTime| Span { from: time.time(), until };
        self.drain().map(move |(time, value)| (time, Delta { span: span(time), value }))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.batches.is_empty()
    }

    pub(crate) fn drain(&mut self) -> impl Iterator<Item = (LoopTime, Batch)> {
        self.batches.drain(..)
    }

    fn to_parcel(&self) -> Parcel {
        wrap(&self.batches, self.until())
    }
}

fn wrap(batches: &[(LoopTime, Batch)], until: Time) -> Parcel {
    let mut parcel = Parcel::default();
    for (time, batch) in batches {
        parcel.0.push(time.commit);
        parcel.1.extend(time.rounds);
        wire::push(&mut parcel.2, batch);
    }
    parcel.0.push(until.0);
    parcel
}

fn open((commits, rounds, batches): <Parcel as Borrow>::Borrowed<'_>) -> Vec<(LoopTime, Batch)> {
    let times = commits.iter().zip(rounds.as_chunks::<MAX_LOOP_DEPTH>().0);
    times.map(|(&commit, &rounds)| LoopTime { commit, rounds }).zip(wire::read(batches)).collect()
}

impl FromIterator<(LoopTime, Batch)> for Updates {
    fn from_iter<I: IntoIterator<Item = (LoopTime, Batch)>>(batches: I) -> Self {
        let batches = batches.into_iter().filter(|(_, batch)| !batch.is_empty()).collect();
        Self { batches, ..Self::default() }
    }
}

impl Accountable for Updates {
    fn record_count(&self) -> i64 {
        self.batches.iter().map(|(_, batch)| batch.len() as i64).sum()
    }
}

impl ContainerBytes for Updates {
    fn from_bytes(bytes: Bytes) -> Self {
        let stash = Stash::<Parcel, _>::try_from_bytes(bytes).expect("a worker sent whole updates");
        let parcel = stash.borrow();
        Self { batches: open(parcel), until: parcel.0.last().copied().map(Time) }
    }

    fn length_in_bytes(&self) -> usize {
        indexed::length_in_bytes(&Borrow::borrow(&self.to_parcel()))
    }

    fn into_bytes<W: Write>(&self, writer: &mut W) {
        let written = indexed::write(writer, &Borrow::borrow(&self.to_parcel()));
        written.expect("timely's buffers take every write");
    }
}

pub(crate) type Exchange = DistributorPact<Box<dyn FnOnce(usize) -> Dealer>>;

/// Sends each row to the worker that a hash of the columns `key` chooses.
pub(crate) fn exchange(key: Vec<usize>, sender: usize) -> Exchange {
    DistributorPact(Box::new(move |_| Dealer { key: Some(key), sender }))
}

/// Keeps every row on its worker.
pub(crate) fn local(sender: usize) -> Exchange {
    DistributorPact(Box::new(move |_| Dealer { key: None, sender }))
}

pub(crate) struct Dealer {
    key: Option<Vec<usize>>,
    sender: usize,
}

impl Distributor<Updates> for Dealer {
    fn partition<T: Clone, P: Push<Message<T, Updates>>>(
        &mut self,
        updates: &mut Updates,
        stamp: &Stamp<T>,
        pushers: &mut [P],
    ) {
        let Some(key) = &self.key else {
            return Message::push_at(updates, stamp.clone(), &mut pushers[self.sender]);
        };
        let (mut parts, until) = (vec![Vec::new(); pushers.len()], updates.until());
        let mut split = Split::new(|batch: Batch| batch.partition(key, pushers.len()));
        for (time, delta) in updates.drain_deltas() {
            split.push(0, delta, &mut |worker, part| {
                parts[worker].extend((!part.value.is_empty()).then_some((time, part.value)));
            });
        }
        for (worker, batches) in parts.into_iter().enumerate().filter(|(_, part)| !part.is_empty())
        {
            let mut part = Updates { batches, until: Some(until) };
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
        let updates = sent.iter().cloned().collect::<Updates>().ending(Time(9));
        let mut bytes = Vec::new();
        updates.into_bytes(&mut bytes);
        assert_eq!(bytes.len(), updates.length_in_bytes());
        let mut received = Updates::from_bytes(BytesMut::from(bytes).freeze());
        assert_eq!(received.record_count(), 4);
        assert_eq!(received.until(), Time(9));
        assert_eq!(received.drain().collect::<Vec<_>>(), sent);
    }
}
