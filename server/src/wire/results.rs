//! Streams of rows: results and `COPY`, alike in both protocols.

use tidewell_data::{Batch, Error, Result, SqlState, interrupt};

use super::connection::Connection;
use super::decode::Message;
use super::outbox::{CopyStart, Signal};
use super::{Outbox, violation};
use crate::clients::connection_lost;
use crate::copy::{CopyFormat, Writer};
use crate::session::{Format, Formats, Load, Pull, Reply, Results, Tag};

/// A batch this long may have a row that there is no room to encode.
const LONG_BATCH_BYTES: usize = 8 << 20;

/// How much of a `COPY`'s data is read between two checks of the limits.
const COPY_PART_BYTES: usize = 1 << 20;

impl Connection<'_> {
    /// Carries out a whole reply but for its completion. An empty query has no tag.
    pub(super) fn answer(&mut self, reply: Reply) -> Result<Option<Tag>> {
        Ok(Some(match reply {
            Reply::Empty => return Ok(None),
            Reply::Done(tag) => tag,
            Reply::Rows(mut results) => {
                let formats = results.formats.clone();
                let rows = self.send_rows(&mut results, &formats, u64::MAX)?;
                results.tag(rows)
            }
            Reply::CopyOut(results, format) => self.copy_out(results, format)?,
            Reply::CopyIn(load) => self.copy_in(*load)?,
        }))
    }

    pub(super) fn complete(&mut self, tag: Option<Tag>) {
        match tag {
            Some(tag) => self.outbox.command_complete(tag),
            None => self.outbox.signal(Signal::EmptyQuery),
        }
    }

    /// Returns how many were sent.
    pub(super) fn send_rows(
        &mut self,
        results: &mut Results,
        formats: &Formats,
        limit: u64,
    ) -> Result<u64> {
        let (fields, env) = (results.fields.clone(), self.session.env(Vec::new()));
        self.stream(results, limit, |outbox, batch, row| {
            outbox.data_row(&fields, formats, &env, batch, row)
        })
    }

    fn copy_out(&mut self, mut results: Results, format: CopyFormat) -> Result<Tag> {
        let fields = results.fields.clone();
        let wire_format = if format.is_binary() { Format::Binary } else { Format::Text };
        let mut writer = Writer::new(format, self.session.env(Vec::new()));
        self.outbox.copy_start(CopyStart::Out, wire_format, fields.len());
        if writer.has_header() {
            self.outbox.copy_data(|out| writer.header(&fields, out))?;
        }
        let rows = self.stream(&mut results, u64::MAX, |outbox, batch, row| {
            outbox.copy_data(|out| writer.row(&fields, batch, row, out))
        })?;
        if writer.has_trailer() {
            self.outbox.copy_data(|out| {
                writer.trailer(out);
                Ok(())
            })?;
        }
        self.outbox.signal(Signal::CopyDone);
        Ok(Tag::Counted("COPY", rows))
    }

    fn copy_in(&mut self, mut load: Load) -> Result<Tag> {
        let format = if load.reader.is_binary() { Format::Binary } else { Format::Text };
        self.outbox.copy_start(CopyStart::In, format, load.width());
        self.outbox.flush()?;
        let mut body = Vec::new();
        loop {
            self.inbox.wait(self.admission.cancel())?;
            let tag = self.inbox.read(&mut body)?;
            self.inbox.check_whole()?;
            match Message::decode(tag, &body)? {
                Message::CopyData(chunk) => interrupt::catch(|| {
                    for part in chunk.chunks(COPY_PART_BYTES) {
                        load.reader.feed(part)?;
                        interrupt::check()?;
                    }
                    Ok(())
                })?,
                Message::CopyDone => return self.finish_copy_in(load),
                Message::CopyFail(reason) => {
                    let message = format!("COPY from stdin failed: {reason}");
                    return Err(Error::new(SqlState::QUERY_CANCELED, message));
                }
                // Drivers send these after every `Execute`, not knowing that it starts a `COPY`.
                Message::Flush | Message::Sync => {}
                Message::Terminate => return Err(connection_lost()),
                _ => {
                    let message =
                        format!("unexpected message type {tag:#04X} during COPY from stdin");
                    return Err(violation(message));
                }
            }
        }
    }

    fn finish_copy_in(&mut self, load: Load) -> Result<Tag> {
        let outcome = self.session.finish_load(load);
        for notice in self.session.take_notices() {
            self.outbox.report(notice.severity, &notice.report, "");
            self.outbox.flush_if_full()?;
        }
        outcome
    }

    fn stream(
        &mut self,
        results: &mut Results,
        limit: u64,
        mut send: impl FnMut(&mut Outbox<'_>, &Batch, usize) -> Result<()>,
    ) -> Result<u64> {
        let (cancel, mut sent) = (self.admission.cancel(), 0);
        while sent < limit {
            match results.pull(limit - sent, cancel)? {
                Pull::Rows { batch, count } => {
                    let bytes: usize = batch.columns.iter().map(|it| it.byte_count()).sum();
                    for (row, &copies) in batch.diffs.iter().enumerate() {
                        if bytes > LONG_BATCH_BYTES {
                            interrupt::check_room(batch.row(row).map(|it| it.bytes().len()).sum())?;
                        }
                        (0..copies).try_for_each(|_| send(&mut self.outbox, &batch, row))?;
                    }
                    sent += count;
                }
                Pull::Idle => {
                    self.outbox.flush()?;
                    results.wait(cancel)?;
                }
                Pull::End => break,
            }
        }
        Ok(sent)
    }
}
