//! Stops work that has been cancelled, or that has outgrown the memory limit.
//!
//! A thread works for one [`Task`] at a time. Code that returns a `Result` calls [`check`]. Sorts,
//! kernels and the optimizer cannot fail, so they call [`poll`] and [`reserve`], which unwind to
//! the nearest [`catch`]. Outside a `catch`, and inside [`shield`], those two do nothing: a commit
//! uses the same sorts, and must never stop half way.

mod budget;
mod task;

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;

pub use budget::{Budget, Loan, Pressure, flush, is_contended, pressure, record, used};
pub use task::{Intent, Task};

use crate::{Error, Result};

/// A smaller allocation is judged after it is made.
const LARGE_BYTES: usize = 256 << 10;

thread_local! {
    static TASK: RefCell<Option<Arc<Task>>> = const { RefCell::new(None) };
    static MAY_UNWIND: Cell<bool> = const { Cell::new(false) };
}

/// While it lives, the thread's allocations are charged to a task.
pub struct Serving {
    outer: Option<Arc<Task>>,
}

impl Serving {
    pub fn new(task: &Arc<Task>) -> Self {
        charge();
        Self { outer: TASK.replace(Some(Arc::clone(task))) }
    }
}

impl Drop for Serving {
    fn drop(&mut self) {
        charge();
        TASK.set(self.outer.take());
    }
}

/// Fails if the thread's task must stop.
#[inline]
pub fn check() -> Result<()> {
    if budget::has_grown() || task::any_stopped() { check_room(0) } else { Ok(()) }
}

/// Like [`check`], but for a task that is about to allocate `bytes`.
#[cold]
pub fn check_room(bytes: usize) -> Result<()> {
    let has_grown = budget::take_growth();
    charge();
    TASK.with_borrow(|task| {
        let Some(task) = task else { return Ok(()) };
        task.check()?;
        if has_grown || bytes > 0 { budget::judge(task, bytes) } else { Ok(()) }
    })
}

/// Unwinds if the thread's task must stop.
#[inline]
pub fn poll() {
    if budget::has_news() || task::any_stopped() {
        unwind_unless_room(0);
    }
}

/// Unwinds if the thread's task must stop, or if `bytes` more would not fit.
#[inline]
pub fn reserve(bytes: usize) {
    if bytes >= LARGE_BYTES {
        unwind_unless_room(bytes);
    } else {
        poll();
    }
}

/// Call it before adding `more` items to a vector that may be long.
#[inline]
pub fn reserve_in<T>(vector: &Vec<T>, more: usize) {
    if vector.capacity() - vector.len() < more {
        reserve(vector.capacity().max(more).saturating_mul(size_of::<T>()));
    }
}

/// Call it before adding `more` entries to a hash table, which has room for `spare` in its `bytes`.
#[inline]
pub fn reserve_table(more: usize, spare: usize, bytes: impl FnOnce() -> usize) {
    if spare < more {
        reserve(2 * bytes());
    }
}

/// Runs work that may stop at any [`poll`]. Whatever it was changing must then be discarded.
pub fn catch<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    let outcome = catch_unwind(AssertUnwindSafe(|| with_unwinding(true, work)));
    outcome.unwrap_or_else(|unwound| match unwound.downcast::<Error>() {
        Ok(error) => Err(*error),
        Err(panic) => resume_unwind(panic),
    })
}

/// Like [`catch`], but it leaves the catching to whoever made the thread serve a task.
pub fn allow<T>(work: impl FnOnce() -> T) -> T {
    with_unwinding(true, work)
}

/// Runs work that changes shared state, and so must finish.
pub fn shield<T>(work: impl FnOnce() -> T) -> T {
    with_unwinding(false, work)
}

/// The error for an interruption or a panic that `catch_unwind` has caught.
pub fn cause(unwound: Box<dyn Any + Send>) -> Error {
    let panic = match unwound.downcast::<Error>() {
        Ok(error) => return *error,
        Err(panic) => panic,
    };
    let literal = panic.downcast_ref::<&str>().copied();
    let text = literal.or(panic.downcast_ref::<String>().map(String::as_str));
    Error::internal(format!("internal error: {}", text.unwrap_or("unknown cause")))
}

/// Brings the growth of the thread's task up to date.
pub fn charge() {
    let bytes = budget::take_uncharged();
    TASK.with_borrow(|task| task.iter().for_each(|task| task.grow(bytes)));
}

#[cold]
fn unwind_unless_room(bytes: usize) {
    if !MAY_UNWIND.get() || std::thread::panicking() {
        charge();
        TASK.with_borrow(|task| budget::take_news(task.as_ref()));
    } else if let Err(error) = check_room(bytes) {
        resume_unwind(Box::new(error));
    }
}

fn with_unwinding<T>(allowed: bool, work: impl FnOnce() -> T) -> T {
    struct Restore(bool);
    impl Drop for Restore {
        fn drop(&mut self) {
            MAY_UNWIND.set(self.0);
        }
    }
    let _restore = Restore(MAY_UNWIND.replace(allowed));
    work()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_poll_unwinds_only_where_that_is_allowed() {
        let (task, reason) = (Arc::<Task>::default(), Error::internal("stop"));
        let _serving = Serving::new(&task);
        let polled = || {
            poll();
            Ok(())
        };
        assert_eq!(catch(polled), Ok(()));
        task.stop(reason.clone());
        assert_eq!(polled(), Ok(()));
        assert_eq!(catch(|| shield(polled)), Ok(()));
        assert_eq!(catch(polled), Err(reason.clone()));
        assert_eq!(check(), Err(reason));
        task.resume();
        assert_eq!(catch(polled), Ok(()));
    }
}
