//! Cuts the client's bytes into messages.

use std::io::{BufRead, BufReader, ErrorKind, Read};

use tidewell_data::{Error, Result};

use super::decode::{tag, unknown_tag};
use super::violation;
use crate::clients::connection_lost;

const MAX_OPENING_BYTES: usize = 10_000;
const MAX_MESSAGE_BYTES: usize = 1 << 30;

/// One read takes in a whole pipeline of this size.
const BUFFER_BYTES: usize = 64 << 10;

pub(super) struct Inbox<R> {
    reader: BufReader<R>,
    /// After a failure nothing tells where the next message starts, so every read repeats it.
    failure: Option<Error>,
}

impl<R: Read> Inbox<R> {
    pub(super) fn new(source: R) -> Self {
        Self { reader: BufReader::with_capacity(BUFFER_BYTES, source), failure: None }
    }

    pub(super) fn read_opening(&mut self, body: &mut Vec<u8>) -> Result<()> {
        self.read_body(body, MAX_OPENING_BYTES)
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
        // The body grows with the bytes that arrive, not with the length that was declared.
        match self.reader.by_ref().take(length as u64).read_to_end(body) {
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
