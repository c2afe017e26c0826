//! Brings a table's rows over, within a snapshot.
//!
//! One upstream process formats rows more slowly than they are decoded here. So a large table is
//! read in ranges of pages, by several connections that share the snapshot.

use std::sync::mpsc::{self, SyncSender};
use std::thread;

use postgres_protocol::escape::escape_literal;
use tidewell_data::{Batch, Env, Error, Result, interrupt};
use tidewell_dataflow::Cancel;
use tidewell_planner::{Replica, TailFormat};

use super::Address;
use super::publication::Published;
use super::upstream::{Link, Purpose};
use crate::copy::{CopyFormat, Reader};

const CHUNK_BYTES: usize = 256 << 10;
const CHUNKS_AHEAD: usize = 16;

/// What a connection must get for its start to pay.
const PART_PAGES: usize = 512;
const MOST_CONNECTIONS: usize = 4;

/// The rows have the replica's columns. `link` has the snapshot, and a lock on the table.
pub(super) fn transfer(
    link: &mut Link,
    (table, replica): (&Published, &Replica),
    address: &Address,
    cancel: &Cancel,
) -> Result<Batch> {
    let mut helpers = Vec::new();
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let wanted = (table.pages / PART_PAGES).min(cores.clamp(2, MOST_CONNECTIONS));
    if wanted > 1 {
        let [snapshot] = link.row("SELECT pg_export_snapshot()")?;
        // Upstream may have no connection to spare, and then fewer do the work.
        helpers.extend((1..wanted).map_while(|_| join(&snapshot, table, address, cancel).ok()));
    }
    let mut links: Vec<_> = [link].into_iter().chain(&mut helpers).collect();
    let parts = links.len();
    for (part, link) in links.iter_mut().enumerate() {
        link.start_copy(&table.copy(part, parts))?;
    }
    let format = CopyFormat::tail(TailFormat::Text, replica.fields.len());
    let mut reader = Reader::new(&replica.name, &replica.fields, format, Env::default());
    // Without a header, a first value that starts like a byte-order mark would lose that.
    reader.feed(b"header\n")?;
    thread::scope(|scope| {
        let (sender, chunks) = mpsc::sync_channel(CHUNKS_AHEAD);
        for (link, sender) in links.into_iter().zip(std::iter::repeat_n(sender, parts)) {
            let receiver = thread::Builder::new().name("snapshot".into());
            let failed = |error| Error::internal(format!("could not start a thread: {error}"));
            receiver.spawn_scoped(scope, move || receive(link, &sender)).map_err(failed)?;
        }
        chunks.into_iter().try_for_each(|chunk| {
            interrupt::check()?;
            reader.feed(&chunk?)
        })
    })?;
    Ok(reader.finish()?.batch)
}

/// It must not wait for the table's lock: whoever is ahead of it waits for the first connection.
fn join(snapshot: &str, table: &Published, address: &Address, cancel: &Cancel) -> Result<Link> {
    let mut link = Link::open(address, Purpose::Queries, cancel)?;
    link.query(&format!(
        "BEGIN READ ONLY ISOLATION LEVEL REPEATABLE READ; SET TRANSACTION SNAPSHOT {}; {} LIMIT 0",
        escape_literal(snapshot),
        table.select()
    ))?;
    link.longest_silence = None;
    Ok(link)
}

/// Each message is a row, so the chunks of several connections can be read in any order.
fn receive(link: &mut Link, chunks: &SyncSender<Result<Vec<u8>>>) {
    loop {
        let mut chunk = Vec::with_capacity(CHUNK_BYTES + CHUNK_BYTES / 8);
        let outcome = link.copy_into(&mut chunk, CHUNK_BYTES);
        let goes_on = outcome == Ok(true);
        if chunks.send(outcome.map(|_| chunk)).is_err() || !goes_on {
            return interrupt::flush();
        }
    }
}
