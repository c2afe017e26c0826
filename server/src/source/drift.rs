//! Changes upstream that leave a table's rows behind, with no word of it in the stream.

use foldhash::HashMap;
use tidewell_data::{Error, Result, SqlState};
use tidewell_planner::{Origin, OriginColumn};

use super::publication::{self, Partitions, Published};
use super::runner::Assignment;
use super::status::Finding;
use super::unfit;
use super::upstream::Link;

pub(super) fn inspect(link: &mut Link, assignment: &Assignment) -> Result<()> {
    let Assignment { source, tables, status, .. } = assignment;
    let published = match publication::describe(link, &source.publication) {
        Ok(published) => Ok(published),
        Err(error) => match error.state {
            SqlState::UNDEFINED_OBJECT | SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE => Err(error),
            _ => return Err(error),
        },
    };
    let by_oid: HashMap<_, _> = published.iter().flatten().map(|it| (it.oid, it)).collect();
    // The follower has yet to act on the last look.
    if !status.findings().is_empty() {
        return Ok(());
    }
    let ledger = status.ledger();
    for table in tables {
        let condition = ledger.tables.get(&table.id.0).cloned().unwrap_or_default();
        let (Some(origin), None) = (&table.origin, condition.fault) else { continue };
        let now = published.as_ref().map_err(Error::clone).and_then(|_| {
            by_oid.get(&origin.oid).ok_or_else(|| unfit("upstream no longer publishes it"))
        });
        match now.and_then(|now| compare(origin, &condition.partitions, now)) {
            Ok(partitions) if partitions == condition.partitions => {}
            Ok(partitions) => status.note_finding(table.id, Finding::Partitions(partitions)),
            Err(cause) => status.note_finding(table.id, Finding::Drift(cause)),
        }
    }
    Ok(())
}

/// `now` is the type and modifier of the upstream column of its name.
pub(super) fn check_column(column: &OriginColumn, now: Option<(u32, i32)>) -> Result<()> {
    let problem = match now {
        Some(now) if now == (column.type_oid, column.modifier) => return Ok(()),
        Some(_) => "has another type",
        None => "has been dropped, renamed or unpublished",
    };
    Err(unfit(format!("column \"{}\" {problem} upstream", column.name)))
}

/// Gives the partitions that it has now.
fn compare(origin: &Origin, known: &Partitions, now: &Published) -> Result<Partitions> {
    if (&origin.schema, &origin.name) != (&now.schema, &now.name) {
        return Err(unfit("it has been renamed upstream"));
    }
    for column in &origin.columns {
        let same = now.columns.iter().find(|it| it.name == column.name);
        let same = same.filter(|it| it.number == column.number);
        check_column(column, same.map(|it| (it.type_oid, it.modifier)))?;
    }
    if origin.filter != now.filter || !origin.memberships.is_subset(&now.memberships) {
        return Err(unfit("the way that upstream publishes it has changed"));
    }
    let partitions = now.partition_identities();
    if !known.is_subset(&partitions) {
        return Err(unfit("a partition has been detached or dropped upstream"));
    }
    if now.partitions.iter().any(|it| it.was_attached && !known.contains(&it.identity())) {
        return Err(unfit("a partition has been attached upstream"));
    }
    Ok(partitions)
}
