//! Fuzz targets for the code that reads bytes from outside. `run.sh` gives them to libFuzzer, and
//! `cargo test` runs each on its seeds.
//!
//! The server's modules are compiled here from their own files, since linking the server would mean
//! an instrumented build of the whole engine. `stand_ins` has the few plain types that they import.

extern crate self as tidewell_planner;

#[path = "../../../server/src/copy/mod.rs"]
mod copy;
#[path = "../../../server/src/options.rs"]
mod options;
mod stand_ins;
mod targets;
mod wire;

use stand_ins::{self as clients, self as session, Field, TailFormat};

pub struct Target {
    pub name: &'static str,
    /// Panics if the code under test does something wrong with the input.
    pub check: fn(&[u8]) -> Verdict,
    /// Inputs that are accepted.
    pub seeds: fn() -> Vec<Vec<u8>>,
}

/// What the code under test made of an input. Either may be right.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Accepted,
    Refused,
}

pub const TARGETS: &[Target] =
    &[wire::TARGET, targets::copy::TARGET, targets::values::TARGET, targets::store::TARGET];

impl Verdict {
    /// Bad input is the sender's fault, and the error must say so.
    fn of<T>(outcome: tidewell_data::Result<T>) -> Self {
        let Err(error) = outcome else { return Self::Accepted };
        // PostgreSQL also calls this one an internal error.
        let is_excused = error.message.starts_with("unsupported jsonb version");
        assert!(is_excused || !error.state.code().starts_with("XX"), "{error}");
        Self::Refused
    }
}
