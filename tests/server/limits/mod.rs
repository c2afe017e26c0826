//! Timeouts, hang-ups, the sizes of statements, and panics. The memory limit needs a process of its
//! own, so its tests are in `server/tests/memory`.

mod panics;
mod sizes;
mod timeouts;
