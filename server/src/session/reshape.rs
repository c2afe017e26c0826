//! What a change of the catalog does to the rows of a table.

use std::sync::Arc;

use tidewell_data::{Batch, Column, Datum, Env, Error, Result, Value, interrupt};
use tidewell_dataflow::Uniqueness;
use tidewell_plan::{ArrangementId, Expr, Mode, Query};
use tidewell_planner::{Catalog, Filling};

use super::Session;
use super::change::Undo;
use super::durable::Unsaved;
use super::write::TableChange;
use super::write::partition::own_rows;
use super::write::rows::{check_size, expand, merging};

impl Session {
    /// Fills a new table, whose first stored column is its row id. Returns the number of rows.
    pub(super) fn load(&mut self, table: ArrangementId, query: Query, env: &Env) -> Result<u64> {
        let plan = Arc::new(self.optimize(query, Mode::Once));
        self.check_lag(|| plan.inputs.iter().map(|input| input.id).collect())?;
        let (mut source, mut rows, mut count) =
            (self.query(plan, env.clone())?, Batch::default(), 0);
        while let Some(batch) = source.next_batch()? {
            for &copies in &batch.diffs {
                count = check_size(count + copies as u64)?;
            }
            rows.append(batch);
        }
        let mut rows = expand(rows)?;
        rows.columns.insert(0, self.row_ids(&rows));
        self.stage_rows(table, rows).map(|()| count)
    }

    /// Gives the change if it concerns a foreign key.
    pub(super) fn truncate(&mut self, table: ArrangementId) -> Result<Option<TableChange>> {
        let catalog = self.catalog();
        let Some(table) = catalog.table(table).map(|it| catalog.as_stored(it)) else {
            return Ok(None);
        };
        self.database.engine.thaw(table.id, &mut self.transaction.writes)?;
        let rows = own_rows(table, self.table_rows(table.id)?);
        let linked = (!rows.is_empty() && self.is_linked(table))
            .then(|| TableChange::new(table, rows.clone(), Batch::default()));
        self.stage_rows(table.id, rows.negate()).map(|()| linked)
    }

    pub(super) fn verify(
        &mut self,
        table: ArrangementId,
        condition: &Expr,
        error: Error,
        env: &Env,
    ) -> Result<()> {
        let rows = self.table_rows(table)?;
        let is_false = |truth| truth == Datum::Word(0);
        let truths = || interrupt::catch(|| condition.try_evaluate(&rows, env));
        if !rows.is_empty() && truths()?.iter().any(is_false) {
            return Err(error);
        }
        Ok(())
    }

    /// A value that all rows share changes none of them, as far as any view can tell.
    pub(super) fn widen(
        &mut self,
        table: ArrangementId,
        filling: &Filling,
        edited: &Catalog,
        env: &Env,
    ) -> Result<()> {
        let merged = edited.table(table).filter(|table| table.merges());
        let shared = match filling {
            // It may be a set that has yet to be sorted.
            Filling::Value(value) if merged.is_some() && value.ty.element().is_some() => None,
            Filling::Value(value) if value.is_constant() => Some(value.evaluate_constant(env)?),
            _ => None,
        };
        let value = shared.as_ref().map_or(Datum::Null, Value::datum);
        let each = size_of::<i64>() + if let Datum::Bytes(bytes) = value { bytes.len() } else { 0 };
        let copies = self.database.engine.row_count(table) * (1 + edited.indexes(table).count());
        interrupt::check_room(copies.saturating_mul(each))?;
        self.database.engine.widen(table, value, &mut self.transaction.writes)?;
        self.change().undo.push(Undo::Narrow(table));
        self.change().unsaved.push(Unsaved::Widen(table, value.to_value()));
        if shared.is_some() {
            return Ok(());
        }
        self.database.engine.thaw(table, &mut self.transaction.writes)?;
        let old = self.table_rows(table)?;
        if old.is_empty() {
            return Ok(());
        }
        let mut new = old.clone();
        new.columns[old.width() - 1] = match filling {
            Filling::Value(value) => interrupt::catch(|| value.try_evaluate(&old, env))?,
            Filling::RowIds => self.row_ids(&old),
        };
        merged.inspect(|table| merging(table).sort_sets(&mut new));
        let mut changes = old.negate();
        changes.append(new);
        self.stage_rows(table, changes)
    }

    /// Lets this transaction repeat a key that it has dropped.
    pub(super) fn relax(&mut self, table: ArrangementId, key: ArrangementId) {
        self.change().undo.push(Undo::Restrict(key));
        let engine = &self.database.engine;
        engine.set_uniqueness(key, Uniqueness::Lifted);
        if key == table {
            // Views that merge rows by this key give it up along with the table's growth.
            let growth = engine.growth(table);
            engine.set_growth(table, tidewell_plan::Growth::Changes);
            engine.set_growth(table, growth);
        }
    }

    pub(super) fn table_rows(&mut self, table: ArrangementId) -> Result<Batch> {
        self.database.engine.table_rows(table, &mut self.transaction.writes, &self.cancel)
    }

    pub(super) fn stage_rows(&mut self, table: ArrangementId, rows: Batch) -> Result<()> {
        let outcome = self.database.engine.stage(&mut self.transaction.writes, table, rows);
        outcome.map_err(|error| self.word(error))
    }

    pub(super) fn row_ids(&self, rows: &Batch) -> Arc<Column> {
        Arc::new(Column::from_words(self.database.engine.new_row_ids(rows.len()).collect()))
    }
}
