//! Whole-server tests, through tokio-postgres and psql.
//!
//! Each test starts its own server in this process, on a free loopback port. They are one binary
//! because each binary links the engine.

mod access;
mod behind;
mod catalog;
mod clients;
mod cluster;
mod comparison;
mod concurrency;
mod consistency;
mod console;
mod copy;
mod definitions;
mod eager;
mod explain;
mod faults;
mod filters;
mod foreign_keys;
mod history;
mod interruption;
mod kernels;
mod lattice_path;
mod limits;
mod manual;
mod mark;
mod merge;
mod pagila;
mod partitions;
mod pgbench;
mod protocol;
mod psql;
mod random;
mod replace;
mod restart;
mod rewrites;
mod scripts;
mod source;
mod subscribe;
mod support;
mod time;
mod transactions;
