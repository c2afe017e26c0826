//! The operators, as plain state machines.
