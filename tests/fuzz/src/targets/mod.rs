//! One module for each target. It says how an input is read, and what must hold.

pub(crate) mod copy;
pub(crate) mod store;
pub(crate) mod values;
