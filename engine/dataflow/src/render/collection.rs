//! What one operator of a dataflow hands to the next.

use timely::dataflow::Stream;

use super::tail::OpenEnd;
use super::{Updates, updates};
use crate::kernel::Retractions;
use crate::recursion::{Arranged, LoopTime};

/// A stream, and the columns of it that make up the collection. A projection needs no operator:
/// whoever reads the stream applies it.
#[derive(Clone)]
pub(crate) struct Collection<'scope> {
    pub(crate) stream: Stream<'scope, LoopTime, Updates>,
    pub(crate) columns: Vec<usize>,
    /// How many columns the stream's batches have.
    pub(super) carried: usize,
    /// The stream's rows in a trace, if they are in one, and how many columns its key has.
    pub(super) arranged: Option<(Arranged<'scope>, usize)>,
    /// For deltas, whether a span may end.
    pub(super) retractions: Retractions,
    pub(super) end: OpenEnd,
}

impl<'scope> Collection<'scope> {
    pub(crate) fn new(stream: Stream<'scope, LoopTime, Updates>, width: usize) -> Self {
        let (columns, retractions) = ((0..width).collect(), Retractions::Possible);
        Self {
            stream,
            columns,
            carried: width,
            arranged: None,
            retractions,
            end: OpenEnd::default(),
        }
    }

    pub(super) fn appending(self) -> Self {
        Self { retractions: Retractions::Never, ..self }
    }

    pub(super) fn project(&mut self, columns: &[usize]) {
        self.columns = columns.iter().map(|&at| self.columns[at]).collect();
    }

    pub(crate) fn exchange(&self, key: impl Iterator<Item = usize>) -> updates::Exchange {
        updates::exchange(key.map(|at| self.columns[at]).collect(), self.stream.scope().index())
    }

    pub(super) fn is_whole_stream(&self) -> bool {
        self.columns.iter().copied().eq(0..self.carried)
    }

    pub(super) fn arranged_by(&self, keys: usize) -> bool {
        self.is_whole_stream() && self.arranged.as_ref().is_some_and(|(_, own)| *own == keys)
    }
}
