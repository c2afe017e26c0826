//! The SQL function library, casts and value formats.
