//! The header line: checked under `HEADER MATCH`, and otherwise only looked at.

use tidewell_data::{Env, Error, Result};
use tidewell_functions::format::utf8;
use tidewell_planner::Field;

use super::fields::Fields;
use super::format::{CopyFormat, Forced, Header};
use super::records::Record;
use super::{bad_format, doubts};

/// Returns a notice if skipping the line may not be what the user means.
pub(super) fn read(
    record: Record<'_>,
    format: &CopyFormat,
    fields: &[Field],
    env: &Env,
) -> Result<Option<Error>> {
    utf8(record.bytes)?;
    if format.header != Header::Match {
        return Ok(doubts::about_header(record, format, fields, env));
    }
    let (mut scratch, mut got, mut mismatch) = (Vec::new(), 0, None);
    let mut names = Fields::new(record, format, &mut scratch);
    while let Some(raw) = names.next()? {
        let expected = fields.get(got).map_or("", |field| &field.name);
        got += 1;
        let is_null = raw.is_null(format, Forced::default());
        if mismatch.is_none() && (is_null || raw.value != expected.as_bytes()) {
            let name = format!("\"{}\"", String::from_utf8_lossy(raw.value));
            let name = if is_null { format!("null value (\"{}\")", format.null) } else { name };
            mismatch = Some(format!(
                "column name mismatch in header line field {got}: got {name}, expected \"{expected}\""
            ));
        }
    }
    if got != fields.len() {
        let expected = fields.len();
        return Err(bad_format(format!(
            "wrong number of fields in header line: got {got}, expected {expected}"
        )));
    }
    mismatch.map_or(Ok(None), |message| Err(bad_format(message)))
}
