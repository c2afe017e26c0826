//! The settings that decide how dates and times are read, written and rounded.

#[derive(Clone, Debug, Default)]
pub struct Calendar {}
