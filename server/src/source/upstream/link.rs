//! One connection to upstream, as messages.
//!
//! A snapshot has a message for each row, so they are read in place, with no allocation.

use std::io;
use std::ops::Range;
use std::time::{Duration, Instant};

use bytes::BytesMut;
use postgres_protocol::message::frontend;
use tidewell_data::{Error, Result, SqlState};
use tidewell_dataflow::Cancel;

use super::address::Address;
use super::pgoutput::Cursor;
use super::socket::Socket;
use super::{disconnected, login, malformed};

const BUFFER_BYTES: usize = 256 << 10;

/// A tag, and a length that counts itself.
const HEADER_BYTES: usize = 5;

#[derive(Clone, Copy)]
pub(in crate::source) enum Purpose {
    /// It runs SQL too, until it starts to stream.
    Replication,
    /// They give up rather than wait for a lock.
    Queries,
}

/// The values of a query's row, in text. NULL is empty.
type Row = Vec<String>;

pub(in crate::source) struct Link {
    socket: Socket,
    buffer: Vec<u8>,
    unread: Range<usize>,
    cancel: Cancel,
    /// Since when an answer has been due.
    heard: Instant,
    /// Without it, only a cancel ends a wait.
    pub(in crate::source) longest_silence: Option<Duration>,
}

impl Link {
    pub(in crate::source) fn open(
        address: &Address,
        purpose: Purpose,
        cancel: &Cancel,
    ) -> Result<Self> {
        let mut link = Self {
            socket: Socket::open(address, cancel)?,
            buffer: vec![0; BUFFER_BYTES],
            unread: 0..0,
            cancel: cancel.clone(),
            heard: Instant::now(),
            longest_silence: Some(address.connect_timeout),
        };
        login::log_in(&mut link, address, purpose)?;
        link.longest_silence = Some(address.longest_silence);
        Ok(link)
    }

    /// Runs SQL, or a command of replication. The link stays usable if upstream refuses that.
    pub(in crate::source) fn query(&mut self, sql: &str) -> Result<Vec<Row>> {
        self.ask(sql)?;
        self.rows()
    }

    /// The values of a query that has one row.
    pub(in crate::source) fn row<const N: usize>(&mut self, sql: &str) -> Result<[String; N]> {
        let row = self.query(sql)?.pop().and_then(|row| row.try_into().ok());
        row.ok_or_else(|| malformed("an answer of the wrong shape"))
    }

    pub(in crate::source) fn ask(&mut self, sql: &str) -> Result<()> {
        self.heard = Instant::now();
        self.send(|out| frontend::query(sql, out))
    }

    /// Reads on until upstream is ready for another query.
    pub(in crate::source) fn rows(&mut self) -> Result<Vec<Row>> {
        let mut outcome = Ok(Vec::new());
        loop {
            let (tag, body) = match self.any_message() {
                Ok(message) => message,
                // A fatal error says why the connection ended.
                Err(error) => return outcome.and(Err(error)),
            };
            match (tag, &mut outcome) {
                (b'Z', _) => return outcome,
                (b'E', _) => outcome = Err(refusal(body)),
                (b'D', Ok(rows)) => rows.push(data_row(body)?),
                _ => {}
            }
        }
    }

    /// Runs a statement that answers with a stream.
    pub(in crate::source) fn start_copy(&mut self, sql: &str) -> Result<()> {
        self.ask(sql)?;
        match self.message()? {
            (b'H' | b'W', _) => Ok(()),
            _ => Err(malformed("no stream")),
        }
    }

    /// Appends a stream's data until `out` has `enough`. Returns whether the stream goes on.
    pub(in crate::source) fn copy_into(
        &mut self,
        out: &mut Vec<u8>,
        enough: usize,
    ) -> Result<bool> {
        while out.len() < enough {
            match self.message()? {
                (b'd', data) => out.extend_from_slice(data),
                _ => return self.rows().map(|_| false),
            }
        }
        Ok(true)
    }

    /// The next message of an endless stream, if that has been received.
    pub(in crate::source) fn streamed(&mut self) -> Result<Option<&[u8]>> {
        while let Some((tag, body)) = self.buffered()? {
            match tag {
                b'd' => return Ok(Some(&self.buffer[body])),
                b'E' => return Err(refusal(&self.buffer[body])),
                _ if is_aside(tag) => {}
                _ => return Err(disconnected("it has ended the stream")),
            }
        }
        Ok(None)
    }

    pub(in crate::source) fn stream(&mut self, data: &[u8]) -> Result<()> {
        self.send(|out| frontend::CopyData::new(data).map(|message| message.write(out)))
    }

    /// Takes in what has arrived. Returns whether anything had.
    pub(in crate::source) fn receive_now(&mut self) -> Result<bool> {
        self.receive_by(Socket::receive_now)
    }

    /// Like [`Self::receive_now`], but it waits for a short while, and fails after a long silence.
    pub(in crate::source) fn receive(&mut self) -> Result<bool> {
        let has_come = self.receive_by(Socket::receive)?;
        match self.longest_silence {
            Some(longest) if !has_come && self.silence() > longest => {
                Err(disconnected(format_args!("it has been silent for {longest:?}")))
            }
            _ => Ok(has_come),
        }
    }

    pub(in crate::source) fn silence(&self) -> Duration {
        self.heard.elapsed()
    }

    /// For a caller that has been busy, and so has asked nothing that could have been answered.
    pub(in crate::source) fn excuse_silence(&mut self, busy: Duration) {
        self.heard = Instant::now().min(self.heard + busy);
    }

    pub(super) fn send(
        &mut self,
        write: impl FnOnce(&mut BytesMut) -> io::Result<()>,
    ) -> Result<()> {
        let mut out = BytesMut::new();
        write(&mut out).map_err(disconnected)?;
        self.socket.send(&out)
    }

    /// After an error the link is of no more use.
    pub(super) fn message(&mut self) -> Result<(u8, &[u8])> {
        match self.any_message()? {
            (b'E', body) => Err(refusal(body)),
            message => Ok(message),
        }
    }

    fn any_message(&mut self) -> Result<(u8, &[u8])> {
        loop {
            match self.buffered()? {
                Some((tag, _)) if is_aside(tag) => {}
                Some((tag, body)) => return Ok((tag, &self.buffer[body])),
                None => _ = self.receive()?,
            }
        }
    }

    #[inline]
    fn buffered(&mut self) -> Result<Option<(u8, Range<usize>)>> {
        let Range { start, end } = self.unread;
        let Some(&[tag, a, b, c, d]) = self.buffer[start..end].first_chunk() else {
            return Ok(None);
        };
        let body = start + HEADER_BYTES..start + 1 + u32::from_be_bytes([a, b, c, d]) as usize;
        if body.end < body.start {
            return Err(malformed("a message of no length"));
        }
        Ok((body.end <= end).then(|| {
            self.unread.start = body.end;
            (tag, body)
        }))
    }

    /// The buffer grows only as bytes come, whatever length a message claims.
    fn receive_by(&mut self, read: fn(&mut Socket, &mut [u8]) -> Result<usize>) -> Result<bool> {
        self.cancel.check()?;
        if self.unread.start > 0 {
            self.buffer.copy_within(self.unread.clone(), 0);
            self.unread = 0..self.unread.len();
        }
        if self.unread.end == self.buffer.len() {
            self.buffer.resize(2 * self.buffer.len(), 0);
        } else if self.unread.is_empty() && self.buffer.len() > BUFFER_BYTES {
            self.buffer = vec![0; BUFFER_BYTES];
        }
        let count = read(&mut self.socket, &mut self.buffer[self.unread.end..])?;
        if count > 0 {
            (self.unread.end, self.heard) = (self.unread.end + count, Instant::now());
        }
        Ok(count > 0)
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        // The farewell only keeps a complaint out of upstream's log.
        let _ = self.socket.send(b"X\0\0\0\x04");
    }
}

/// A notice, a notification or a setting, which may come at any time.
fn is_aside(tag: u8) -> bool {
    matches!(tag, b'N' | b'A' | b'S')
}

fn data_row(body: &[u8]) -> Result<Row> {
    let mut cursor = Cursor(body);
    let count = u16::from_be_bytes(cursor.array()?);
    let value = |_| match cursor.u32()? {
        u32::MAX => Ok(String::new()),
        length => Ok(String::from_utf8_lossy(cursor.bytes(length as usize)?).into_owned()),
    };
    (0..count).map(value).collect()
}

/// Upstream's error. One about its own connection or shutdown must not pass for this server's.
fn refusal(body: &[u8]) -> Error {
    let field = |code: u8| {
        let found = body.split(|&byte| byte == 0).find(|it| it.first() == Some(&code))?;
        Some(String::from_utf8_lossy(&found[1..]).into_owned())
    };
    let code = field(b'C').filter(|code| !code.starts_with("57") && !code.starts_with("08"));
    let state = code.and_then(|it| SqlState::from_code(&it)).unwrap_or(SqlState::UNABLE_TO_CONNECT);
    let error = Error::new(state, format!("upstream: {}", field(b'M').unwrap_or_default()));
    let error = field(b'D').into_iter().fold(error, Error::with_detail);
    field(b'H').into_iter().fold(error, Error::with_hint)
}
