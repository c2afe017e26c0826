//! Upstream's tables at the very position from which a new slot streams.
//!
//! The slot is temporary until the rows are in hand, so that a crash on the way leaves none.

use std::time::{Duration, Instant};

use postgres_protocol::escape::escape_identifier;
use tidewell_data::{Batch, Error, Result, SqlState};
use tidewell_dataflow::Cancel;
use tidewell_functions::format::Lsn;
use tidewell_planner::{Replica, Source};

use super::publication::{self, Published};
use super::transfer::transfer;
use super::upstream::{Link, Purpose};
use super::{Address, notice, slot};

/// After this long, the client hears what is being waited for.
const PATIENCE: Duration = Duration::from_secs(2);

pub(crate) struct Snapshot {
    link: Link,
    /// Declared after the link, which must end first.
    slots: Slots,
    /// The source as it will be, with the new slot.
    pub(crate) source: Source,
    /// As they are now, and after [`Self::begin`] as the snapshot has them.
    pub(crate) published: Vec<Published>,
    /// The slot to make first. It is the lasting one itself if upstream has no room for two.
    first_slot: String,
}

/// The slots that may exist upstream, and are dropped with this.
struct Slots {
    address: Address,
    names: Vec<String>,
}

impl Snapshot {
    /// Checks all that can be checked without a slot.
    pub(crate) fn prepare(source: &Source, name: &str, cancel: &Cancel) -> Result<Self> {
        let address = Address::parse(&source.connection)?;
        let mut link = Link::open(&address, Purpose::Replication, cancel)?;
        // From here upstream may wait for its own locks and transactions, for as long as they last.
        link.longest_silence = None;
        let free = slot::check_server(&mut link)?;
        let published = publication::describe(&mut link, &source.publication)?;
        if free < 1 {
            let state = SqlState::CONFIGURATION_LIMIT_EXCEEDED;
            return Err(Error::new(state, "upstream has no free replication slot").with_hint(
                "Upstream, drop an unused one with pg_drop_replication_slot, or raise \
                 max_replication_slots and restart it.",
            ));
        }
        let (system, _) = slot::identify(&mut link)?;
        let source = Source { slot: slot::new_name(name, &source.slot)?, system, ..source.clone() };
        let first_slot = format!("{}{}", source.slot, if free > 1 { "_new" } else { "" });
        Ok(Self {
            link,
            slots: Slots { address, names: Vec::new() },
            source,
            published,
            first_slot,
        })
    }

    /// Gives the snapshot's position.
    pub(crate) fn begin(&mut self, tell: &mut dyn FnMut(Error)) -> Result<Lsn> {
        let (link, first) = (&mut self.link, &self.first_slot);
        link.query("BEGIN READ ONLY ISOLATION LEVEL REPEATABLE READ")?;
        self.slots.names.push(first.clone());
        let kind = if *first == self.source.slot { "" } else { "TEMPORARY" };
        let name = escape_identifier(first);
        link.ask(&format!(
            "CREATE_REPLICATION_SLOT {name} {kind} LOGICAL pgoutput (SNAPSHOT 'use')"
        ))?;
        let asked = Instant::now();
        while !link.receive()? {
            if asked.elapsed() > PATIENCE {
                tell(notice("waiting for the transactions that are open upstream to end"));
                break;
            }
        }
        let position = slot::position_in(link.rows()?.concat().get(1).map_or("", String::as_str))?;
        self.published = publication::describe(link, &self.source.publication)?;
        Ok(position)
    }

    /// Fails unless the tables can be read. Within the snapshot it also keeps them as they are.
    pub(crate) fn claim(&mut self, replicas: &[Replica]) -> Result<()> {
        let mut oids = Vec::new();
        for replica in replicas {
            let table = self.described(replica)?;
            oids.extend(
                table.partitions.iter().map(|it| &it.oid).chain([&table.oid]).map(u32::to_string),
            );
            let (select, label) = (table.select(), table.label());
            self.link.query(&format!("{select} LIMIT 0")).map_err(|error| {
                if error.state != SqlState::INSUFFICIENT_PRIVILEGE {
                    return error;
                }
                error.with_hint(format!(
                    "Upstream, grant the role SELECT on {label} and USAGE on its schema. With row \
                     security it also needs BYPASSRLS."
                ))
            })?;
        }
        // A table that was truncated or rewritten before its lock looks empty to the snapshot.
        let rewritten = self.link.query(&format!(
            "SELECT oid::regclass FROM pg_class
             WHERE oid = ANY ('{{{}}}') AND relfilenode <> pg_relation_filenode(oid)",
            oids.join(",")
        ))?;
        rewritten.concat().first().map_or(Ok(()), |table| {
            let message = format!("{table} was rewritten upstream as the snapshot began");
            Err(Error::new(SqlState::SERIALIZATION_FAILURE, message).with_hint("Try again."))
        })
    }

    pub(crate) fn described(&self, replica: &Replica) -> Result<&Published> {
        described(&self.published, replica)
    }

    /// The rows of a table that has been claimed, with the replica's columns.
    pub(crate) fn copy(&mut self, replica: &Replica, cancel: &Cancel) -> Result<Batch> {
        let table = described(&self.published, replica)?;
        transfer(&mut self.link, (table, replica), &self.slots.address, cancel)
    }

    /// Ends the snapshot, and makes the lasting slot. That is still dropped unless [`Self::keep`] follows.
    pub(crate) fn finish(&mut self) -> Result<()> {
        let (first, lasting) = (&self.first_slot, &self.source.slot);
        self.link.query("COMMIT")?;
        if first != lasting {
            self.slots.names.push(lasting.clone());
            let copy =
                format!("SELECT pg_copy_logical_replication_slot('{first}', '{lasting}', false)");
            self.link.query(&copy)?;
            self.link.query(&format!("DROP_REPLICATION_SLOT {first}"))?;
            self.slots.names.retain(|name| name != first);
        }
        Ok(())
    }

    pub(crate) fn keep(mut self) {
        self.slots.names.clear();
    }
}

impl Drop for Slots {
    fn drop(&mut self) {
        for name in &self.names {
            slot::remove(&self.address, name).unwrap_or_else(|it| log!("{:?}", it.message));
        }
    }
}

fn described<'a>(published: &'a [Published], replica: &Replica) -> Result<&'a Published> {
    let found = published.iter().find(|it| it.oid == replica.origin.oid);
    found.ok_or_else(|| Error::internal("a table has no description"))
}
