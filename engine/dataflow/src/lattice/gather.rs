//! Sums the copies of equal rows before they go around a loop, where they would multiply.

use std::collections::BTreeMap;

use tidewell_data::Batch;
use tidewell_lattice::operator::{Delta, Span};

use super::Machine;
use crate::errors::Errors;

#[derive(Default)]
pub(crate) struct Gather {
    held: BTreeMap<Span, Batch>,
    flushing: bool,
}

impl Machine for Gather {
    fn push(&mut self, _port: usize, delta: Delta<Batch>, _errors: &mut Errors) {
        self.held.entry(delta.span).or_default().append(delta.value);
        self.flushing = false;
    }

    fn holds_back(&self) -> bool {
        !self.held.is_empty()
    }

    fn flush(&mut self) {
        self.flushing = true;
    }

    fn pull(&mut self, _errors: &mut Errors) -> Option<Delta<Batch>> {
        let (span, rows) = self.held.first_entry().filter(|_| self.flushing)?.remove_entry();
        let order: Vec<usize> = (0..rows.width()).collect();
        Some(Delta { span, value: rows.consolidate(&order) })
    }
}
