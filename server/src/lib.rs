//! The Tidewell server.
//!
//! Each connection has a thread. There `wire` decodes messages and hands statements to a `session`,
//! which plans them, runs them on the engine, and hands back column batches for `wire` to encode.
//! Only `wire` knows the clients' protocol, and only `copy` knows the formats of `COPY`. `storage` makes
//! commits durable, and brings them back at start. `source` follows other PostgreSQL servers.
//!
//! ```
//! use tidewell::{Config, Server};
//!
//! let server = Server::start(&Config { workers: 2, ..Config::default() })?;
//! assert_ne!(server.address().port(), 0);
//! # anyhow::Ok(())
//! ```

/// Writes a line to the standard error. A log that cannot be written stops nothing.
#[macro_export]
#[doc(hidden)]
macro_rules! log {
    ($($line:tt)*) => {{
        use std::io::Write;
        let line = format!("tidewell: {}\n", format_args!($($line)*));
        let _ = std::io::stderr().write_all(line.as_bytes());
    }};
}

mod background;
mod clients;
mod cluster;
mod copy;
mod database;
mod http;
mod lock;
mod memory;
mod options;
mod security;
mod server;
mod session;
mod source;
mod storage;
mod wire;

pub use cluster::Cluster;
pub use memory::{Allocator, parse_size};
pub use security::{Password, Tls};
pub use server::{Config, Server, back_up};
pub use tidewell_dataflow::{Clock, Time};
pub use tidewell_store::{Access, Disk, File, FileSystem, Point};
