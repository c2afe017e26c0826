//! Row-by-row work that runs inside the operator before it.
//!
//! An operator of its own would cost each commit a message and its progress updates, and would get
//! each batch only after others had pushed it out of the cache.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use tidewell_data::Batch;

use crate::errors::Errors;

/// Turns one batch into another.
pub(super) type Map = Box<dyn FnMut(Batch, &mut Errors) -> Batch>;

/// What an operator does to each batch before it sends it.
#[derive(Default)]
pub(super) struct Tail {
    /// Each with the columns that it reads.
    maps: RefCell<Vec<(Vec<usize>, Map)>>,
    has_many_readers: Cell<bool>,
}

/// The right to add to a tail. A copy ends it, since another reader wants the rows as they are.
#[derive(Default)]
pub(super) struct OpenEnd(Option<Rc<Tail>>);

impl Tail {
    pub(super) fn new() -> (Rc<Self>, OpenEnd) {
        let tail = Rc::new(Self::default());
        (Rc::clone(&tail), OpenEnd(Some(tail)))
    }

    /// An empty result may have any number of columns.
    pub(super) fn apply(&self, mut batch: Batch, errors: &mut Errors) -> Batch {
        for (columns, map) in self.maps.borrow_mut().iter_mut() {
            if batch.is_empty() {
                break;
            }
            batch = map(batch.project(columns), errors);
        }
        batch
    }
}

impl OpenEnd {
    /// Gives the map back if it cannot be added.
    pub(super) fn add(&self, columns: &[usize], map: Map) -> Result<(), Map> {
        match self.0.as_ref().filter(|tail| !tail.has_many_readers.get()) {
            Some(tail) => tail.maps.borrow_mut().push((columns.to_vec(), map)),
            None => return Err(map),
        }
        Ok(())
    }
}

impl Clone for OpenEnd {
    fn clone(&self) -> Self {
        self.0.iter().for_each(|tail| tail.has_many_readers.set(true));
        Self(None)
    }
}
