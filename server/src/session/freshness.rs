//! What a reader can learn and ask of how current the sources are.

use std::time::{Duration, Instant};

use tidewell_data::{Column, Datum, Error, Result, SqlState, Type, Value, key};
use tidewell_functions::format::Lsn;
use tidewell_plan::ArrangementId;
use tidewell_planner::{Sheet, row};

use super::Session;
use super::facts::Facts;
use super::state::interval;
use crate::source::{Address, Phase, missing};

impl Session {
    /// Fails if `max_source_lag` forbids a read of these relations or indexes.
    pub(super) fn check_lag(&self, reads: impl FnOnce() -> Vec<ArrangementId>) -> Result<()> {
        let Some(most) = self.settings.max_source_lag() else { return Ok(()) };
        for name in self.catalog().sources_under(reads()) {
            let lag = self.database.sources.status(name).and_then(|status| status.report().lag);
            let detail = match lag {
                Some(lag) if lag <= most => continue,
                Some(lag) => format!("It was last confirmed current {lag:.1?} ago."),
                None => "It has not been confirmed current since the server started.".to_owned(),
            };
            let message = format!("source \"{name}\" lags by more than max_source_lag");
            return Err(Error::new(SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE, message)
                .with_detail(detail)
                .with_hint(
                    "tidewell.sources tells why. RESET max_source_lag to read it as it is.",
                ));
        }
        Ok(())
    }
}

impl Facts {
    /// Takes a source's name, a position and perhaps an interval.
    pub(super) fn wait_for_lsn(&self, arguments: &[Datum<'_>]) -> Result<Value> {
        let name = String::from_utf8_lossy(arguments[0].bytes());
        let status = self.catalog.source(&name).and_then(|_| self.database.sources.status(&name));
        let (status, wanted) =
            (status.ok_or_else(|| missing(&name))?, Lsn::from_word(arguments[1].word()));
        let deadline = arguments.get(2).and_then(|&it| Instant::now().checked_add(length(it)));
        if status.wait(wanted, deadline, &self.cancel)? {
            return Ok(Datum::Bytes(&[]).to_value());
        }
        let message = format!("timed out waiting for source \"{name}\" to reach {wanted}");
        let detail = format!("It has reached {}.", status.report().position);
        Err(Error::new(SqlState::QUERY_CANCELED, message).with_detail(detail))
    }

    pub(super) fn sources(&self, sheet: &mut Sheet) {
        for (name, source) in self.catalog.sources() {
            let Some(status) = self.database.sources.status(name) else { continue };
            let (report, ledger) = (status.report(), status.ledger());
            let fault = self.catalog.source_tables(name).find_map(|it| ledger.fault(it.0.id));
            let word = match report.phase {
                Phase::Paused => "paused",
                _ if fault.is_some() => "error",
                Phase::Failed => "error",
                Phase::Connecting => "connecting",
                Phase::Streaming => "running",
            };
            let address = Address::parse(&source.connection).ok();
            row!(
                sheet,
                name = name,
                status = word,
                lag = report.lag.map(interval),
                position = report.position.word(),
                upstream_position = report.upstream.map(Lsn::word),
                error = fault.or(report.error).map(|it| it.message.clone()),
                host = address.as_ref().map(|it| &it.host),
                port = address.as_ref().map(|it| it.port),
                database = address.as_ref().map(|it| &it.database),
                publication = source.publication,
                slot = source.slot,
            );
        }
    }

    pub(super) fn source_tables(&self, sheet: &mut Sheet) {
        for (name, _) in self.catalog.sources() {
            let ledger =
                self.database.sources.status(name).map(|it| it.ledger()).unwrap_or_default();
            for (table, origin) in self.catalog.source_tables(name) {
                row!(
                    sheet,
                    source = name,
                    name = table.name,
                    upstream_schema = origin.schema,
                    upstream_name = origin.name,
                    error = ledger.fault(table.id).map(|it| it.message.clone()),
                );
            }
        }
    }
}

/// An interval's key is its length in microseconds, with the top bit flipped.
fn length(interval: Datum<'_>) -> Duration {
    let mut keys = Column::default();
    key::push_key(interval, &Type::Interval, &mut keys);
    let microseconds =
        keys.get(0).bytes().try_into().map_or(0, |it| i128::from_be_bytes(it) ^ i128::MIN);
    Duration::from_micros(microseconds.clamp(0, u64::MAX.into()) as u64)
}
