//! Start-up: the catalog and the tables are loaded, and the views are made again.
//!
//! A view that keeps history starts at the earliest time that it must hold, as do the views under
//! it, and replays its tables' commits from there.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use tidewell_data::{Error, Result, SqlState};
use tidewell_dataflow::{
    Bookmark, Cancel, Engine, Health, Merging, Time, Uniqueness, ViewSpec, WriteError, Writes,
};
use tidewell_plan::ArrangementId;
use tidewell_planner::{Action, Catalog, Cluster, ObjectKind, Restored, Table, restore_cluster};
use tidewell_store::{Claim, Contents, Part, Point, Store};

use super::{Keys, Storage};
use crate::database::{Database, Databases};
use crate::session::restore::{env_of, view_spec};
use crate::source::{Ledger, Pause};

/// How often a long step says how far it has got.
const REPORT_EVERY: Duration = Duration::from_secs(1);

/// The views that have been made again, and are not ready yet.
pub(crate) struct Rebuilding {
    views: Vec<(ArrangementId, String)>,
    started: Instant,
}

struct Recovery<'a> {
    engine: &'a Engine,
    storage: &'a Storage,
    contents: Contents,
    /// The earliest time held by each table, and by each view that starts in the past.
    since: BTreeMap<ArrangementId, Time>,
    /// They keep that past until every view has been made.
    bookmarks: Vec<Bookmark>,
    /// A view has no rows yet, so it is taken to have as many as its largest input.
    sizes: BTreeMap<ArrangementId, usize>,
    /// The source tables that are in error.
    faults: BTreeMap<ArrangementId, Error>,
    /// No source commits until every database is whole.
    pauses: Vec<Pause>,
    rebuilding: Rebuilding,
    reported: Instant,
}

/// A data folder whose files have been read and checked.
pub(crate) struct Folder {
    store: Store,
    contents: Contents,
    pub(crate) cluster: Cluster,
    rebuilding: Rebuilding,
}

impl Folder {
    pub(crate) fn read(claim: Claim) -> Result<Self> {
        let (rebuilding, mut reported) = (Rebuilding::default(), Instant::now());
        let (store, contents) = claim.open(|read, total| {
            if is_time_to_report(&mut reported) {
                log!("read {} of {} MB", read >> 20, total >> 20);
            }
        })?;
        let cluster = restore_cluster(&Keys::SERVER.read_catalog(&contents.values))?;
        Ok(Self { store, contents, cluster, rebuilding })
    }
}

/// When it returns, statements can run. It plans views, so it needs a large stack.
pub(crate) fn recover(
    Folder { store, contents, rebuilding, .. }: Folder,
    storage: &Arc<Storage>,
    engine: &Engine,
    databases: &Databases,
) -> Result<Rebuilding> {
    let reported = Instant::now();
    Keys::SERVER.read_last_id(&contents.values).into_iter().for_each(|id| engine.skip_ids(id, 0));
    *storage.store.lock() = Some(Arc::new(store));
    engine.start_journal(Arc::clone(storage) as _, Time(contents.last_time));
    let tables = contents.tables.len();
    let (since, bookmarks, sizes, faults, pauses) = Default::default();
    let mut recovery = Recovery {
        engine,
        storage,
        contents,
        since,
        bookmarks,
        sizes,
        faults,
        pauses,
        rebuilding,
        reported,
    };
    databases.all().iter().try_for_each(|database| recovery.restore(database))?;
    if let Some(table) = recovery.contents.tables.keys().next() {
        return Err(inconsistent(format!("no catalog has the stored table {table}")));
    }
    let Recovery { rebuilding, pauses, .. } = recovery;
    drop(pauses);
    storage.is_loaded.store(true, Ordering::Release);
    if tables + rebuilding.views.len() > 0 {
        let (views, took) = (rebuilding.views.len(), rebuilding.started.elapsed());
        log!("loaded {tables} tables in {took:.2?}; {views} views to rebuild");
    }
    Ok(rebuilding)
}

impl Recovery<'_> {
    fn restore(&mut self, database: &Arc<Database>) -> Result<()> {
        let (keys, values) = (database.keys(), &self.contents.values);
        let (catalog, restored) =
            tidewell_planner::restore(&database.name, &keys.read_catalog(values), &env_of)?;
        keys.read_last_id(values).into_iter().for_each(|id| self.engine.skip_ids(id, 0));
        for object in catalog.objects() {
            if let ObjectKind::Sequence(sequence) = &object.kind {
                let counter = keys.read_counter(values, object.id);
                let lacking =
                    || inconsistent(format!("the sequence {:?} has no value", object.name));
                sequence.set(&object.name, counter.ok_or_else(lacking)?)?;
            }
        }
        let stored = |key: &str| values.get(key).map(|value| &value.bytes[..]);
        let mut pauses = Vec::new();
        for (name, _) in catalog.sources() {
            let (ledger, pause) = (Ledger::read(keys, name, stored)?, Pause::new(database, name));
            let tables = catalog.source_tables(name).map(|(table, _)| table.id);
            self.faults.extend(tables.filter_map(|id| Some((id, ledger.fault(id)?))));
            pause.status.reset(ledger, None);
            pauses.push(pause);
        }
        let wanted = self.wanted_pasts(keys, &catalog);
        for one in restored {
            self.make(one, database, &catalog, &wanted)?;
        }
        for object in catalog.objects().filter(|object| !object.retention.is_zero()) {
            self.engine.retain(object.id, object.retention, Time(0))?;
        }
        database.publish(Arc::new(catalog));
        self.pauses.append(&mut pauses);
        Ok(())
    }

    /// The earliest time at which each relation is needed, if that is in the past.
    fn wanted_pasts(&self, keys: Keys<'_>, catalog: &Catalog) -> BTreeMap<ArrangementId, Time> {
        let own = |object: &Arc<tidewell_planner::Object>| {
            let begun = Time(self.contents.values.get(&keys.history(object.id))?.time);
            let earliest = self.engine.clock().earliest_within(object.retention);
            Some((object.id, earliest.min(Time(self.contents.last_time)).max(begun)))
        };
        let (mut unvisited, mut wanted): (Vec<_>, _) =
            (catalog.objects().filter_map(own).collect(), BTreeMap::new());
        while let Some((id, time)) = unvisited.pop() {
            let Some(object) = catalog.get(id) else { continue };
            if wanted.get(&id).is_none_or(|&known| time < known) {
                wanted.insert(id, time);
                if catalog.table(id).is_none() {
                    let indexes = catalog.indexes(id).map(|index| &index.id);
                    unvisited
                        .extend(object.dependencies.iter().chain(indexes).map(|&it| (it, time)));
                }
            }
        }
        wanted
    }

    fn make(
        &mut self,
        Restored { action, settings, catalog: older }: Restored,
        database: &Arc<Database>,
        catalog: &Catalog,
        wanted: &BTreeMap<ArrangementId, Time>,
    ) -> Result<()> {
        match action {
            Action::CreateTable { id, layout, unique } => {
                self.engine.create_table(id, layout, Uniqueness::of(unique));
                let table = catalog.table(id).ok_or_else(|| inconsistent("a table is missing"))?;
                self.load(table, wanted.get(&id).copied())
            }
            Action::CreateIndex { id, table, layout, unique } => {
                self.since.insert(id, self.since[&table]);
                self.sizes.insert(id, self.sizes[&table]);
                let writes = &mut Writes::default();
                let made =
                    self.engine.create_index(id, table, layout, Uniqueness::of(unique), writes);
                made.map_err(|error| match error {
                    WriteError::Failed(error) => error,
                    WriteError::Duplicate { .. } => inconsistent("a unique key is repeated"),
                })
            }
            Action::CreateView { id, name, query, layout } => {
                let size = |id| self.sizes.get(&id).copied().unwrap_or(0);
                let contents =
                    |id| tidewell_plan::Contents { rows: size(id), ..self.engine.contents(id) };
                let plan = (query, &older, &contents as _);
                let spec = view_spec(database, &settings.unwrap_or_default(), name, layout, plan)?;
                let rows = spec.plan.inputs.iter().map(|input| size(input.id)).max().unwrap_or(0);
                self.sizes.insert(id, rows);
                self.rebuilding.views.push((id, spec.name.clone()));
                self.start_view(id, spec, wanted.get(&id).copied())?;
                self.storage.disk.reach(Point::ViewRestored);
                Ok(())
            }
            _ => Err(Error::internal("a restored object has no arrangement")),
        }
    }

    fn start_view(
        &mut self,
        id: ArrangementId,
        spec: ViewSpec,
        wanted: Option<Time>,
    ) -> Result<()> {
        let Some(wanted) = wanted else { return self.engine.create_view(id, spec) };
        let held = spec.plan.inputs.iter().filter_map(|input| self.since.get(&input.id));
        let since = held.copied().fold(wanted, Time::max);
        match self.engine.create_view_as_of(id, spec.clone(), since, &Cancel::default()) {
            // A view under it has run out of memory already, and has lost its past.
            Err(error) if error.state == SqlState::SNAPSHOT_TOO_OLD => {
                self.engine.create_view(id, spec)
            }
            made => {
                self.since.insert(id, since);
                made.map(|bookmark| self.bookmarks.push(bookmark))
            }
        }
    }

    fn load(&mut self, table: &Table, wanted: Option<Time>) -> Result<()> {
        let stored = self.contents.tables.remove(&table.id.0);
        let stored = stored.filter(|stored| stored.width() == table.layout.width());
        let stored = stored
            .ok_or_else(|| inconsistent(format!("the table {:?} has no rows", table.name)))?;
        let since = wanted.unwrap_or(Time(self.contents.last_time)).max(Time(stored.since));
        let mut count = 0;
        let parts = stored.into_parts().inspect(|part| {
            let Ok(Part { rows, .. }) = part else { return };
            let ids = table.row_id.map_or(&[][..], |at| rows.columns[at].words());
            self.engine.skip_ids(table.id, ids.iter().copied().max().unwrap_or(0));
            count += rows.len();
            if is_time_to_report(&mut self.reported) {
                log!("loading {:?}, {count} rows so far", table.name);
            }
        });
        let merging = Merging::new(&table.roles, &table.stored_types);
        self.bookmarks.push(self.engine.load(table.id, parts, since, &merging)?);
        if let Some(error) = self.faults.remove(&table.id) {
            self.engine.restore_fault(table.id, error);
        }
        self.engine.set_growth(table.id, table.growth());
        self.since.insert(table.id, since);
        self.sizes.insert(table.id, self.engine.row_count(table.id));
        self.storage.disk.reach(Point::TableLoaded);
        Ok(())
    }
}

impl Default for Rebuilding {
    fn default() -> Self {
        Self { views: Vec::new(), started: Instant::now() }
    }
}

impl Rebuilding {
    /// Logs each view that has finished since the last call.
    pub(super) fn report(&mut self, engine: &Engine) {
        let mut left = self.views.len();
        self.views.retain(|(id, name)| {
            let outcome = match engine.view_status(*id).map(|status| status.health) {
                Some(Health::Building) => return true,
                Some(Health::Ready) => "is ready",
                Some(_) => "has an error",
                None => "has been dropped",
            };
            left -= 1;
            let took = self.started.elapsed();
            log!("view {name:?} {outcome} after {took:.1?}; {left} to go");
            false
        });
    }
}

fn is_time_to_report(reported: &mut Instant) -> bool {
    let is_time = reported.elapsed() >= REPORT_EVERY;
    if is_time {
        *reported = Instant::now();
    }
    is_time
}

/// Every checksum is right, so this is a fault of the server that wrote the folder.
fn inconsistent(problem: impl std::fmt::Display) -> Error {
    Error::new(SqlState::DATA_CORRUPTED, format!("the catalog and the rows disagree: {problem}"))
}
