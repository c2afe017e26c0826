//! mimalloc, with a count of what it has handed out.

#![expect(unsafe_code, reason = "a global allocator is an unsafe trait")]

use std::alloc::{GlobalAlloc, Layout};

use mimalloc::MiMalloc;
use tidewell_data::interrupt::{self, Pressure};

/// Blocks this large leave holes that the next size up cannot use.
const HUGE_BYTES: usize = 8 << 20;

/// The memory limit holds only in a program that has this as its global allocator.
pub struct Allocator;

// SAFETY: every call is passed on unchanged to `MiMalloc`, so the caller's promises are the ones that
// it needs. Counting and collecting neither unwind nor call the global allocator.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        take(layout.size(), 0);
        unsafe { MiMalloc.alloc(layout) }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        take(layout.size(), 0);
        unsafe { MiMalloc.alloc_zeroed(layout) }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        interrupt::record(-(layout.size() as isize));
        unsafe { MiMalloc.dealloc(block, layout) }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        take(size, layout.size());
        unsafe { MiMalloc.realloc(block, layout, size) }
    }
}

#[inline]
fn take(bytes: usize, in_place_of: usize) {
    interrupt::record(bytes as isize - in_place_of as isize);
    if bytes >= HUGE_BYTES {
        release_if_short();
    }
}

/// Freed pages stay resident for a while, and so would count against the limit.
#[cold]
fn release_if_short() {
    if interrupt::pressure() > Pressure::Low {
        mimalloc::collect(true);
    }
}
