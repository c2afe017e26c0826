//! Counts the process's memory, and chooses the task that must fail when it runs short.
//!
//! The binary's allocator calls [`record`]. Without it nothing is counted, and only a single request
//! beyond the limit fails. No task stops another: each judges itself when it has grown, and leaves
//! out what the larger ones that are growing too are about to lose.

use std::cell::Cell;
use std::marker::PhantomData;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicIsize, AtomicUsize};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use super::{Intent, Task};
use crate::{Error, Result, SqlState};

/// A thread adds to the shared count in steps of this size.
pub(super) const STEP_BYTES: isize = 256 << 10;

/// A task that has grown by less never fails.
const TINY_BYTES: usize = 1 << 20;

static USED: AtomicIsize = AtomicIsize::new(0);
/// `USED` without the loans.
static HELD: AtomicIsize = AtomicIsize::new(0);
static LIMIT: AtomicUsize = AtomicUsize::new(Budget::NONE.limit);
static MACHINE: AtomicUsize = AtomicUsize::new(Budget::NONE.machine);
/// The tasks that have been large.
static TASKS: Mutex<Vec<Weak<Task>>> = Mutex::new(Vec::new());

thread_local! {
    /// Net bytes that `USED` lacks.
    static UNFLUSHED: Cell<isize> = const { Cell::new(0) };
    /// With `UNFLUSHED`, the net bytes that no task has been charged for.
    static UNCHARGED: Cell<isize> = const { Cell::new(0) };
    /// Whether the thread has grown since it was last judged, and since it was last charged.
    static HAS_GROWN: Cell<bool> = const { Cell::new(false) };
    static HAS_NEWS: Cell<bool> = const { Cell::new(false) };
    /// What the thread has added to `USED` and not to `HELD`, while it has a loan.
    static BORROWED: Cell<Option<isize>> = const { Cell::new(None) };
}

/// The memory of the whole process, in bytes.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    pub limit: usize,
    /// What the operating system would allow. Only work that frees memory goes past `limit`.
    pub machine: usize,
}

/// How full memory is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pressure {
    Low,
    /// Over a third of the limit.
    Raised,
    /// So full that what grows must fail.
    High,
}

/// While this lives, no task fails because of what the thread allocates. It is for housekeeping
/// that takes memory for a moment. A thread has one at a time.
pub struct Loan(PhantomData<*const ()>);

impl Budget {
    const NONE: Self = Self { limit: usize::MAX / 16, machine: usize::MAX / 16 };

    pub fn get() -> Self {
        Self { limit: LIMIT.load(Relaxed), machine: MACHINE.load(Relaxed) }
    }

    pub fn install(self) {
        LIMIT.store(self.limit.min(Self::NONE.limit), Relaxed);
        MACHINE.store(self.machine.min(Self::NONE.machine), Relaxed);
    }

    pub fn exceeded(self) -> Error {
        Error::new(SqlState::OUT_OF_MEMORY, "out of memory")
            .with_detail(format!("The server's memory limit is {} MB.", self.limit >> 20))
            .with_hint("Work on fewer rows at once, free some data, or raise --memory-limit.")
    }

    /// Fails if tables and views alone have filled memory, so that no row can be added.
    pub fn check_room_for_rows(self) -> Result<()> {
        if used() > self.limit && held().saturating_sub(others(None, |_| true)) > self.limit {
            return Err(self.exceeded().with_hint(
                "The data fills the server's memory. Delete rows, drop tables or views, or raise \
                 --memory-limit.",
            ));
        }
        Ok(())
    }

    /// The rest of the limit is for small work, and for what the allocator wastes.
    fn line(self) -> usize {
        self.limit / 8 * 7
    }

    /// Below the limit, a task that has grown by less does not fail.
    fn small(self) -> usize {
        (self.limit / 128).max(TINY_BYTES)
    }
}

impl Loan {
    pub fn begin() -> Self {
        BORROWED.set(Some(0));
        Self(PhantomData)
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        HELD.fetch_add(BORROWED.take().unwrap_or(0), Relaxed);
    }
}

/// Counts bytes that this thread has allocated, or freed if negative. It allocates nothing.
#[inline]
pub fn record(bytes: isize) {
    let unflushed = UNFLUSHED.get() + bytes;
    UNFLUSHED.set(unflushed);
    if unflushed.unsigned_abs() > STEP_BYTES as usize {
        flush();
    }
}

/// Adds this thread's last allocations to the count. A thread calls it before it ends.
#[inline(never)]
pub fn flush() {
    let bytes = UNFLUSHED.replace(0);
    if bytes > 0 {
        HAS_GROWN.set(true);
        HAS_NEWS.set(true);
    }
    UNCHARGED.set(UNCHARGED.get().wrapping_add(bytes));
    USED.fetch_add(bytes, Relaxed);
    match BORROWED.get() {
        Some(borrowed) => BORROWED.set(Some(borrowed + bytes)),
        None => _ = HELD.fetch_add(bytes, Relaxed),
    }
}

/// The bytes that the process has allocated and not freed.
#[inline]
pub fn used() -> usize {
    USED.load(Relaxed).max(0) as usize
}

pub fn pressure() -> Pressure {
    let budget = Budget::get();
    if used() <= budget.limit / 3 {
        Pressure::Low
    } else if held() <= budget.line() {
        Pressure::Raised
    } else {
        Pressure::High
    }
}

/// Whether some task other than `own` has grown large, and so will soon give memory back or fail.
pub fn is_contended(own: Option<&Task>) -> bool {
    let small = Budget::get().small();
    others(own, |other| other.growth() >= small && other.is_growing()) > 0
}

#[inline]
pub(super) fn has_grown() -> bool {
    HAS_GROWN.get()
}

#[inline]
pub(super) fn has_news() -> bool {
    HAS_NEWS.get()
}

/// Lets others see a task that grows where it cannot be stopped.
pub(super) fn take_news(task: Option<&Arc<Task>>) {
    HAS_NEWS.set(false);
    task.filter(|task| task.growth() >= TINY_BYTES).into_iter().for_each(list);
}

pub(super) fn take_growth() -> bool {
    HAS_NEWS.set(false);
    HAS_GROWN.replace(false)
}

pub(super) fn take_uncharged() -> isize {
    UNCHARGED.replace(-UNFLUSHED.get()).wrapping_add(UNFLUSHED.get())
}

pub(super) fn list(task: &Arc<Task>) {
    if !task.listed.load(Relaxed) && !task.listed.swap(true, Relaxed) {
        let mut tasks = TASKS.lock().unwrap_or_else(PoisonError::into_inner);
        tasks.retain(|task| task.strong_count() > 0);
        tasks.push(Arc::downgrade(task));
    }
}

/// Whether a task that has just grown, or that wants more, may go on.
pub(super) fn judge(task: &Arc<Task>, wanted: usize) -> Result<()> {
    let budget = Budget::get();
    let wanted = wanted.min(budget.limit.max(budget.machine));
    let own = task.growth() + wanted;
    if own < TINY_BYTES {
        return Ok(());
    }
    list(task);
    let (to_come, line) = match task.intent() {
        Intent::Compute => (wanted, budget.line()),
        Intent::Store => (wanted + own, budget.line()),
        // Removing every row takes an unpacked copy of them all, in vectors that may be half empty.
        Intent::Free => {
            let ample = (16 * task.base.load(Relaxed)).min(budget.machine / 8 * 7);
            (wanted, ample.max(budget.line()))
        }
    };
    let total = held() + to_come;
    if total <= line || wanted == 0 && !task.is_growing() {
        return Ok(());
    }
    let is_leaving = |other: &Task| other.intent() == Intent::Free || other.check().is_err();
    let staying = total.saturating_sub(others(Some(task), is_leaving));
    let is_larger = |other: &Task| !is_leaving(other) && other.growth() > own && other.is_growing();
    let fits = if own < budget.small() {
        staying.saturating_sub(others(Some(task), is_larger)) <= budget.limit.max(line)
    } else {
        // A larger task may be blocked, and so slow to fail.
        staying.saturating_sub(others(Some(task), is_larger).min(budget.limit / 3)) <= line
    };
    if fits { Ok(()) } else { Err(budget.exceeded()) }
}

fn held() -> usize {
    HELD.load(Relaxed).max(0) as usize
}

/// The growth of some of the tasks other than `own`.
fn others(own: Option<&Task>, counts: impl Fn(&Task) -> bool) -> usize {
    let tasks = TASKS.lock().unwrap_or_else(PoisonError::into_inner);
    let is_other = |task: &Arc<Task>| own.is_none_or(|own| !std::ptr::eq(own, &**task));
    let others = tasks.iter().filter_map(Weak::upgrade).filter(is_other);
    others.filter(|task| counts(task)).map(|task| task.growth()).sum()
}
