//! A table's time to live.

use std::time::Duration;

use tidewell_data::{Result, Type};
use tidewell_plan::ArrangementId;

use super::draft::Draft;
use crate::{Action, Expiry, ObjectKind, refuse};

/// Some 1,000 years, which keeps `now()` less that in range.
const LONGEST_TTL: Duration = Duration::from_hours(366_000 * 24);

impl Draft<'_> {
    /// Either may be left out if the table has it already.
    pub(super) fn set_expiry(
        &mut self,
        id: ArrangementId,
        ttl: Option<Duration>,
        time_column: Option<&str>,
    ) -> Result<()> {
        let table = self.table(id)?;
        let column = time_column.map(|name| table.existing_column(name)).transpose()?;
        if let Some(field) = column.map(|it| &it.field)
            && !matches!(field.ty, Type::TimestampTz | Type::Timestamp | Type::Date)
        {
            let (name, ty) = (&field.name, &field.ty);
            let error = error!(DATATYPE_MISMATCH, "the time_column \"{name}\" is of type {ty}");
            return Err(error.with_hint("It must be a timestamptz, a timestamp or a date."));
        }
        let column = column.map(|it| it.stored).or(table.expiry.map(|it| it.column));
        let (Some(ttl), Some(column)) = (ttl.or(table.expiry.map(|it| it.ttl)), column) else {
            let error = error!(INVALID_PARAMETER_VALUE, "ttl and time_column go together");
            return Err(error.with_hint("Give both: WITH (ttl = '1 day', time_column = 'at')."));
        };
        if ttl > LONGEST_TTL {
            fail!(INVALID_PARAMETER_VALUE, "ttl may be at most 1000 years");
        }
        self.put_expiry(id, Some(Expiry { ttl, column }))
    }

    pub(super) fn put_expiry(&mut self, id: ArrangementId, expiry: Option<Expiry>) -> Result<()> {
        self.actions.push(Action::Declare(id));
        self.change_table(id, |table| table.expiry = expiry)
    }

    pub(super) fn check_expiries(&self) -> Result<()> {
        for object in self.edited() {
            let ObjectKind::Table(table) = &object.kind else { continue };
            let name = &table.name;
            if table.expiry.is_none() {
                continue;
            }
            refuse([(object.schema == self.context.temporary_schema, "ttl on a temporary table")])?;
            if table.append_only {
                let error = error!(
                    INVALID_TABLE_DEFINITION,
                    "table \"{name}\" cannot be append_only and have a ttl, which deletes rows"
                );
                return Err(error.with_hint("Keep every row, and filter on now() in a view."));
            }
            if table.time_column().is_none() {
                let error = error!(
                    DEPENDENT_OBJECTS_STILL_EXIST,
                    "cannot drop or change the time_column of table \"{name}\""
                );
                return Err(error.with_hint("First use ALTER TABLE ... RESET (ttl)."));
            }
        }
        Ok(())
    }
}
