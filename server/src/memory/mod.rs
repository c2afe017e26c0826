//! The process's memory: counting it, its limit, and giving it back to the operating system.
//!
//! [`tidewell_data::interrupt`] decides which work fails when it runs short.

mod allocator;
mod limit;
mod trimmer;

pub use allocator::Allocator;
pub use limit::parse_size;
pub(crate) use limit::set_limit;
pub(crate) use trimmer::{Trimmer, release_thread_cache};
