//! What each node of a plan holds, and how long it has worked, on one worker.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use tidewell_plan::explain::NodeKey;

/// Time at work. Operators add to it from the readings of the clock that end their turns anyway.
#[derive(Clone, Default)]
pub(super) struct Stopwatch(Rc<Cell<Duration>>);

#[derive(Default)]
pub(super) struct Meters {
    /// The node that is being rendered, to which new meters belong.
    pub(super) node: Cell<NodeKey>,
    /// All the dataflow's time, that of operators with no stopwatch too.
    pub(super) total: Stopwatch,
    sizes: RefCell<Vec<(NodeKey, Gauge)>>,
    times: RefCell<Vec<(NodeKey, Stopwatch)>>,
}

type Gauge = Box<dyn Fn() -> usize>;

/// One worker's share of one dataflow. A node may have several entries in each list, or none.
pub(crate) struct Readings {
    pub(crate) worker: usize,
    pub(crate) busy: Duration,
    pub(crate) sizes: Vec<(NodeKey, usize)>,
    pub(crate) times: Vec<(NodeKey, Duration)>,
}

impl Stopwatch {
    pub(super) fn add(&self, time: Duration) {
        self.0.set(self.0.get() + time);
    }
}

impl Meters {
    pub(super) fn add_gauge(&self, gauge: Gauge) {
        self.sizes.borrow_mut().push((self.node.get(), gauge));
    }

    pub(super) fn new_stopwatch(&self) -> Stopwatch {
        let stopwatch = Stopwatch::default();
        self.times.borrow_mut().push((self.node.get(), stopwatch.clone()));
        stopwatch
    }

    pub(super) fn read(&self, worker: usize) -> Readings {
        Readings {
            worker,
            busy: self.total.0.get(),
            sizes: self.sizes.borrow().iter().map(|(node, gauge)| (*node, gauge())).collect(),
            times: self.times.borrow().iter().map(|(node, it)| (*node, it.0.get())).collect(),
        }
    }
}

impl Readings {
    pub(crate) fn state_bytes(&self) -> usize {
        self.sizes.iter().map(|(_, bytes)| bytes).sum()
    }
}
