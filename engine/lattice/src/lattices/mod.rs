//! The lattices, one a file.
