//! Which published tables a statement takes a snapshot of, and what they are called here.

use tidewell_data::{Error, Result, SqlState};
use tidewell_plan::ArrangementId;
use tidewell_planner::{Catalog, Origin, Replica};
use tidewell_syntax::ast::{ListedTable, Name};

use super::publication::Published;
use super::{notice, unfit};

const PUBLISH: &str = "Add it with ALTER PUBLICATION upstream. A partitioned table is published as \
                       its partitions, unless publish_via_partition_root is set.";

#[derive(Default)]
pub(crate) struct Choice {
    pub(crate) replicas: Vec<Replica>,
    /// The tables here that upstream no longer publishes.
    pub(crate) gone: Vec<ArrangementId>,
    pub(crate) notices: Vec<Error>,
}

/// For a new source.
pub(crate) fn first(published: &[Published], listed: &[ListedTable]) -> Result<Choice> {
    let mut choice = Choice::default();
    let find = |ListedTable { upstream, alias }: &ListedTable| {
        let table = named(published, upstream)?;
        Ok((alias.as_ref().map_or(&table.name, |it| &it.name).clone(), table))
    };
    let chosen: Vec<_> = match listed {
        [] => published.iter().map(|table| (table.name.clone(), table)).collect(),
        _ => listed.iter().map(find).collect::<Result<_>>()?,
    };
    for (at, (name, table)) in chosen.iter().enumerate() {
        let label = table.label();
        match chosen[..at].iter().find(|it| it.0 == *name || it.1.oid == table.oid) {
            Some((_, other)) if other.oid == table.oid => {
                let message = format!("table {label} is listed more than once");
                return Err(Error::new(SqlState::DUPLICATE_OBJECT, message));
            }
            Some((_, other)) => {
                let message = format!("{} and {label} would both be \"{name}\"", other.label());
                return Err(Error::new(SqlState::DUPLICATE_TABLE, message)
                    .with_hint("Name them apart with FOR TABLES (schema.table AS name, ...)."));
            }
            None => choice.replicas.push(table.replica(name.clone())?),
        }
    }
    if published.is_empty() {
        let hint = "ALTER SOURCE ... REFRESH takes in the tables that it gets later.";
        choice.notices.push(notice("the publication has no table").with_hint(hint));
    }
    Ok(choice)
}

/// For a refresh of a whole source. Unless its tables were listed, it takes in new ones.
pub(crate) fn all(published: &[Published], catalog: &Catalog, source: &str) -> Result<Choice> {
    let mut choice = Choice::default();
    for (table, origin) in catalog.source_tables(source) {
        match successor(published, origin, catalog, source) {
            Some(now) => choice.replicas.push(now.replica(table.name.clone())?),
            None => choice.gone.push(table.id),
        }
    }
    for table in published.iter().filter(|_| catalog.source(source).is_some_and(|it| !it.is_listed))
    {
        if choice.replicas.iter().any(|it| it.origin.oid == table.oid) {
            continue;
        }
        let holder = catalog.find(source, &table.name).filter(|it| !choice.gone.contains(&it.id));
        if holder.is_some() || choice.replicas.iter().any(|it| it.name == table.name) {
            let message = format!("{} is left out, since its name is taken", table.label());
            choice.notices.push(notice(message).with_hint("Follow it with another source."));
        } else {
            choice.replicas.push(table.replica(table.name.clone())?);
        }
    }
    Ok(choice)
}

/// For a refresh of one table.
pub(crate) fn one(
    published: &[Published],
    catalog: &Catalog,
    source: &str,
    name: &Name,
) -> Result<Choice> {
    let is_inside = name.database.is_none() && name.schema.as_ref().is_none_or(|it| it == source);
    let own = catalog.source_tables(source).find(|it| is_inside && it.0.name == name.name);
    let (table, origin) = own.ok_or_else(|| {
        let message = format!("source \"{source}\" has no table \"{name}\"");
        let hint =
            "Unless FOR TABLES chose them, a refresh of the whole source takes in new tables.";
        Error::new(SqlState::UNDEFINED_TABLE, message).with_hint(hint)
    })?;
    let Some(now) = successor(published, origin, catalog, source) else {
        return Ok(Choice { gone: vec![table.id], ..Choice::default() });
    };
    if catalog.source_tables(source).any(|it| it.0.id != table.id && it.1.oid == now.oid) {
        let message = format!("another table of the source follows {}", now.label());
        return Err(unfit(message).with_hint("Refresh the whole source."));
    }
    Ok(Choice { replicas: vec![now.replica(table.name.clone())?], ..Choice::default() })
}

/// The table that has its name now, or else itself under a name that no other here goes by.
fn successor<'a>(
    published: &'a [Published],
    origin: &Origin,
    catalog: &Catalog,
    source: &str,
) -> Option<&'a Published> {
    let is_named =
        |it: &Published, as_in: &Origin| it.schema == as_in.schema && it.name == as_in.name;
    let is_free = |it: &&Published| !catalog.source_tables(source).any(|own| is_named(it, own.1));
    let renamed = || published.iter().find(|it| it.oid == origin.oid).filter(is_free);
    published.iter().find(|it| is_named(it, origin)).or_else(renamed)
}

fn named<'a>(published: &'a [Published], name: &Name) -> Result<&'a Published> {
    let mut found = published.iter().filter(|it| {
        it.name == name.name && name.schema.as_ref().is_none_or(|schema| *schema == it.schema)
    });
    match (found.next().filter(|_| name.database.is_none()), found.next()) {
        (Some(only), None) => Ok(only),
        (Some(_), Some(_)) => {
            let message = format!("several published tables are called \"{name}\"");
            Err(Error::new(SqlState::AMBIGUOUS_ALIAS, message).with_hint("Give its schema too."))
        }
        (None, _) => {
            let message = format!("table \"{name}\" is not in the publication");
            Err(Error::new(SqlState::UNDEFINED_TABLE, message).with_hint(PUBLISH))
        }
    }
}
