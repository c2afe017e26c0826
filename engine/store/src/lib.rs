//! The data folder.

mod record;

pub use record::{Effect, Entry, Part, Record};
