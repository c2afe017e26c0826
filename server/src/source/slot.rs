//! The replication slot, which makes upstream keep its log until a source has it.

use postgres_protocol::escape::{escape_identifier, escape_literal};
use tidewell_data::{Error, Result, SqlState};
use tidewell_dataflow::Cancel;
use tidewell_functions::format::Lsn;
use tidewell_planner::Source;

use super::upstream::{Link, Purpose, malformed};
use super::{Address, publication, unfit};

/// A name that no other server or source will choose. All the slots of one source differ only in their
/// last part. `earlier` is empty for its first.
pub(super) fn new_name(source: &str, earlier: &str) -> Result<String> {
    let random = || getrandom::u64().map_err(|error| Error::internal(error.to_string()));
    let plain = source.chars().filter(|it| matches!(it, 'a'..='z' | '0'..='9' | '_')).take(20);
    let family = match earlier.rsplit_once('_') {
        Some((family, _)) => family.to_owned(),
        None => format!("tidewell_{}_{:016x}", plain.collect::<String>(), random()?),
    };
    Ok(format!("{family}_{:08x}", random()? as u32))
}

/// Drops the source's other slots, which a crash in the midst of a refresh has left.
pub(super) fn drop_strays(link: &mut Link, slot: &str) {
    let Some((family, _)) = slot.rsplit_once('_') else { return };
    let [family, slot] = [&format!("{family}_"), slot].map(escape_literal);
    // The statement that has retired one may be dropping it too.
    let _ = link.query(&format!(
        "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots
         WHERE starts_with(slot_name, {family}) AND slot_name <> {slot} AND NOT active"
    ));
}

/// Fails unless upstream can replicate. Gives how many slots it has free.
pub(super) fn check_server(link: &mut Link) -> Result<i64> {
    let [version, level, free] = link.row(
        "SELECT current_setting('server_version_num'), current_setting('wal_level'),
           current_setting('max_replication_slots')::int - count(*) FROM pg_replication_slots",
    )?;
    if version.parse().is_ok_and(|version: u32| version < 150_000) {
        return Err(Error::unsupported("a source on PostgreSQL 14 or earlier"));
    }
    if level != "logical" {
        let message = format!("upstream has wal_level = {level}, and a source needs logical");
        return Err(unfit(message)
            .with_hint("Upstream, run ALTER SYSTEM SET wal_level = logical, and restart it."));
    }
    free.parse().map_err(|_| malformed("no number of slots"))
}

/// The cluster's identifier, and how far its log goes.
pub(super) fn identify(link: &mut Link) -> Result<(String, Lsn)> {
    let [system, _timeline, position, _database] = link.row("IDENTIFY_SYSTEM")?;
    Ok((system, position_in(&position)?))
}

/// Why the slot cannot give all that follows `position`, if it cannot. Upstream itself would start
/// at the slot's own position, and skip what lies between in silence.
pub(super) fn loss(link: &mut Link, source: &Source, position: Lsn) -> Result<Option<Error>> {
    let (system, end) = identify(link)?;
    let found = link.query(&format!(
        "SELECT wal_status, confirmed_flush_lsn FROM pg_replication_slots
         WHERE slot_name = {} AND database = current_database()",
        escape_literal(&source.slot)
    ))?;
    let problem = match &found.concat()[..] {
        _ if system != source.system => "is on another server than upstream is now",
        [state, _] if state == "lost" => "has been invalidated upstream",
        [_, confirmed] if position_in(confirmed)? > position => "has gone past the rows kept here",
        [_, _] if end < position => "is behind the rows kept here, so upstream has lost commits",
        [_, _] => return Ok(None),
        _ => "no longer exists upstream",
    };
    Ok(Some(unfit(format!("replication slot \"{}\" {problem}", source.slot))))
}

/// Tries a source's new connection. Gives a warning if its slot is not there.
pub(crate) fn try_out(source: &Source, position: Lsn, cancel: &Cancel) -> Result<Option<Error>> {
    let link = &mut Link::open(&Address::parse(&source.connection)?, Purpose::Replication, cancel)?;
    check_server(link)?;
    publication::describe(link, &source.publication)?;
    let hint = "The tables are in error until ALTER SOURCE ... REFRESH. If another server still \
                has the slot, drop it there.";
    Ok(loss(link, source, position)?.map(|loss| loss.with_hint(hint)))
}

/// Drops the slot of a source that needs it no more. The error is a warning of what is left to do.
pub(crate) fn release(source: &Source) -> Result<()> {
    remove(&Address::parse(&source.connection)?, &source.slot)
}

/// It cannot be cancelled, since it often tidies up after a cancel.
pub(super) fn remove(address: &Address, slot: &str) -> Result<()> {
    let name = escape_literal(slot);
    let outcome = Link::open(address, Purpose::Replication, &Cancel::new()).and_then(|mut link| {
        // A sender that has not noticed the end of its connection still holds the slot. If it may
        // not be ended, its own timeout does that.
        let _ = link.query(&format!(
            "SELECT pg_terminate_backend(active_pid) FROM pg_replication_slots WHERE slot_name = {name}"
        ));
        link.query(&format!("DROP_REPLICATION_SLOT {} WAIT", escape_identifier(slot)))
    });
    match outcome {
        Err(error) if error.state != SqlState::UNDEFINED_OBJECT => {
            let message = format!("could not drop replication slot \"{slot}\": {}", error.message);
            Err(Error::new(SqlState::WARNING, message).with_hint(format!(
                "Upstream keeps its WAL until you run SELECT pg_drop_replication_slot({name}) there."
            )))
        }
        _ => Ok(()),
    }
}

pub(super) fn position_in(text: &str) -> Result<Lsn> {
    Lsn::parse(text).ok_or_else(|| malformed("a position that is none"))
}
