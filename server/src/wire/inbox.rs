//! Cuts the client's bytes into messages.

use std::io::{BufRead, BufReader, ErrorKind, Read};
use std::time::Duration;

use tidewell_data::{Error, Result, interrupt};
use tidewell_dataflow::Cancel;

use super::decode::{tag, unknown_tag};
use super::{Channel, violation};
use crate::clients::connection_lost;

const MAX_OPENING_BYTES: usize = 10_000;
const MAX_MESSAGE_BYTES: usize = 1 << 30;

/// One read takes in a whole pipeline of this size.
const BUFFER_BYTES: usize = 64 << 10;

/// How often a statement that waits for its client looks for a cancel.
const CANCEL_POLL: Duration = Duration::from_millis(50);

/// A longer message is kept only if there is room for it to be copied and parsed.
const LONG_MESSAGE_BYTES: usize = 1 << 20;
const MESSAGE_COPIES: usize = 4;

pub(super) struct Inbox<R> {
    reader: BufReader<R>,
    /// After a failure nothing tells where the next message starts, so every read repeats it.
    failure: Option<Error>,
    /// Why the last message's body was skipped.
    skipped: Option<Error>,
}

impl<'a> Inbox<&'a Channel<'a>> {
    pub(super) fn channel(&self) -> &'a Channel<'a> {
        self.reader.get_ref()
    }

    /// Whether bytes have arrived beyond the last message.
    pub(super) fn has_more(&self) -> bool {
        !self.reader.buffer().is_empty()
    }

    /// Waits, in the midst of a statement, for the next message to start.
    pub(super) fn wait(&mut self, cancel: &Cancel) -> Result<()> {
        cancel.check()?;
        if self.has_more() {
            return Ok(());
        }
        let socket = self.channel().socket;
        let set_timeout = |timeout| socket.set_read_timeout(timeout).map_err(|_| connection_lost());
        set_timeout(Some(CANCEL_POLL))?;
        // The read that follows meets any other failure again.
        let is_silent = |error: std::io::Error| error.kind() == ErrorKind::WouldBlock;
        while self.reader.fill_buf().is_err_and(is_silent) && cancel.check().is_ok() {}
        set_timeout(None)?;
        cancel.check()
    }
}

impl<R: Read> Inbox<R> {
    pub(super) fn new(source: R) -> Self {
        Self {
            reader: BufReader::with_capacity(BUFFER_BYTES, source),
            failure: None,
            skipped: None,
        }
    }

    pub(super) fn read_opening(&mut self, body: &mut Vec<u8>) -> Result<()> {
        self.read_body(body, MAX_OPENING_BYTES)
    }

    /// Reads a client's message in the exchange that checks its password.
    pub(super) fn read_password(&mut self, body: &mut Vec<u8>) -> Result<()> {
        if self.peek()? != b'p' {
            return Err(violation("expected SASL response"));
        }
        self.reader.consume(1);
        self.read_opening(body)
    }

    /// Returns the message's tag.
    pub(super) fn read(&mut self, body: &mut Vec<u8>) -> Result<u8> {
        let outcome = self.peek().and_then(|tag| {
            if !tag::ALL.contains(&tag) {
                return Err(unknown_tag(tag));
            }
            self.reader.consume(1);
            self.read_body(body, MAX_MESSAGE_BYTES).map(|()| tag)
        });
        outcome.inspect_err(|error| self.failure = Some(error.clone()))
    }

    /// Fails if there was no room for the last message. The connection can go on.
    pub(super) fn check_whole(&mut self) -> Result<()> {
        self.skipped.take().map_or(Ok(()), Err)
    }

    /// Waits for the next message's tag.
    pub(super) fn peek(&mut self) -> Result<u8> {
        self.failure.clone().map_or(Ok(()), Err)?;
        loop {
            match self.reader.fill_buf() {
                Ok([tag, ..]) => return Ok(*tag),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                _ => return Err(connection_lost()),
            }
        }
    }

    fn read_body(&mut self, body: &mut Vec<u8>, limit: usize) -> Result<()> {
        let mut header = [0; 4];
        self.reader.read_exact(&mut header).map_err(|_| connection_lost())?;
        let declared = u32::from_be_bytes(header) as usize;
        let length =
            declared.checked_sub(4).filter(|&length| length <= limit).ok_or_else(|| {
                violation(format!("invalid message length {declared}"))
                    .with_detail(format!("The limit is {limit} bytes."))
            })?;
        body.clear();
        body.shrink_to(BUFFER_BYTES);
        let is_long = length > LONG_MESSAGE_BYTES;
        self.skipped =
            is_long.then(|| interrupt::check_room(MESSAGE_COPIES * length).err()).flatten();
        let mut source = self.reader.by_ref().take(length as u64);
        // The body grows with the bytes that arrive, not with the length that was declared.
        let read = match self.skipped {
            None => source.read_to_end(body),
            Some(_) => std::io::copy(&mut source, &mut std::io::sink()).map(|read| read as usize),
        };
        match read {
            Ok(read) if read == length => Ok(()),
            _ => Err(connection_lost()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn joins_a_message_that_arrives_in_parts() {
        let mut inbox = Inbox::new(b"Q\0\0".chain(&b"\0\x06x"[..]).chain(&b"\0S\0\0\0\x04"[..]));
        let mut body = Vec::new();
        assert_eq!((inbox.read(&mut body), &body[..]), (Ok(b'Q'), &b"x\0"[..]));
        assert_eq!((inbox.read(&mut body), body.len()), (Ok(b'S'), 0));
        assert_eq!(inbox.read(&mut body), Err(connection_lost()));
    }

    #[test]
    fn a_bad_header_fails_every_later_read() {
        for header in [b"Q\0\0\0\x03", b"Q\xff\xff\xff\xff", b"?\0\0\0\x04"] {
            let mut inbox = Inbox::new(header.chain(&b"S\0\0\0\x04"[..]));
            for _ in 0..2 {
                assert_eq!(inbox.read(&mut Vec::new()).unwrap_err().state.code(), "08P01");
            }
        }
    }
}
