//! Tables that are in error.
