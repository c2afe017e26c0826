//! The server's allocator, with an exact count of this process's live bytes.
//!
//! The server's own count is off by up to 256 KiB a thread, which is more than some dataflows hold.

#![expect(unsafe_code, reason = "a global allocator is an unsafe trait")]

use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicIsize, AtomicUsize};
use std::time::Duration;

use mimalloc::MiMalloc;

/// The heap has settled when it stays the same for this long.
const QUIET: Duration = Duration::from_millis(25);
const MOST_WAITS: usize = 200;

/// A thread that is the only writer of its counter needs no atomic addition.
static OWN: [Counter; 1 << 14] = [const { Counter(AtomicIsize::new(0)) }; _];
/// For the threads that come after all of those are taken.
static SHARED: AtomicIsize = AtomicIsize::new(0);
static THREADS: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static THREAD: Cell<Option<usize>> = const { Cell::new(None) };
}

#[repr(align(128))]
struct Counter(AtomicIsize);

pub(crate) struct Allocator;

/// The megabytes allocated and not freed, once other threads have stopped changing that.
pub(crate) fn settled_megabytes() -> f64 {
    let mut bytes = live_bytes();
    for _ in 0..MOST_WAITS {
        std::thread::sleep(QUIET);
        if std::mem::replace(&mut bytes, live_bytes()) == bytes {
            break;
        }
    }
    bytes as f64 / 1e6
}

fn live_bytes() -> isize {
    let own = OWN.iter().take(THREADS.load(Relaxed)).map(|counter| counter.0.load(Relaxed));
    own.sum::<isize>() + SHARED.load(Relaxed)
}

#[inline]
fn record(bytes: isize) {
    let thread = THREAD.get().unwrap_or_else(|| {
        let thread = THREADS.fetch_add(1, Relaxed);
        THREAD.set(Some(thread));
        thread
    });
    match OWN.get(thread) {
        Some(Counter(own)) => own.store(own.load(Relaxed).wrapping_add(bytes), Relaxed),
        None => _ = SHARED.fetch_add(bytes, Relaxed),
    }
}

// SAFETY: every call is passed on unchanged to `MiMalloc`, so the caller's promises are the ones that
// it needs. Counting neither unwinds nor allocates.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        record(layout.size() as isize);
        unsafe { MiMalloc.alloc(layout) }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        record(layout.size() as isize);
        unsafe { MiMalloc.alloc_zeroed(layout) }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        record(-(layout.size() as isize));
        unsafe { MiMalloc.dealloc(block, layout) }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        record(size as isize - layout.size() as isize);
        unsafe { MiMalloc.realloc(block, layout, size) }
    }
}
