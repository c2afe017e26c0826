//! The hash tables behind joins and groups.
//!
//! They hold rows as a few 32-bit *units* each ([`codec`]), and take a batch at a time, in passes, so
//! that the cache misses of many rows overlap.

mod arena;
mod backlog;
mod bucket;
mod codec;
mod groups;
mod interner;
mod rows;
mod slots;
#[cfg(test)]
mod tests;

pub(super) use groups::Groups;
pub(crate) use rows::{Found, Rows};

/// How many rows a pass takes: few enough that what it loads is still cached for the next.
const PASS_ROWS: usize = 256;

/// Makes room in a vector that may be long, and leaves little of it unused.
pub(super) fn reserve<T>(vector: &mut Vec<T>, more: usize) {
    if vector.capacity() - vector.len() < more {
        let more = more.max(vector.len() / 4);
        tidewell_data::interrupt::reserve((vector.len() + more) * size_of::<T>());
        vector.reserve_exact(more);
    }
}

/// Rows are a few units long, too few to be worth a call of `memcmp`.
#[inline]
fn same(a: &[u32], b: &[u32]) -> bool {
    a.iter().zip(b).all(|(a, b)| a == b)
}
