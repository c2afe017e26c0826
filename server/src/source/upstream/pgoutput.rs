//! The messages of logical replication, in version 1 of the plugin `pgoutput`.

use tidewell_data::Result;
use tidewell_functions::format::Lsn;

use super::malformed;

#[derive(Debug, PartialEq)]
pub(in crate::source) enum Message<'a> {
    /// Between transactions, it promises that none which ends by `sent` is still to come.
    Keepalive {
        sent: Lsn,
        wants_reply: bool,
    },
    /// With the start of the transaction's commit record.
    Begin(Lsn),
    /// With the end of that record.
    Commit(Lsn),
    /// It precedes a table's first change, and its first after its definition may have changed.
    Relation {
        table: u32,
        columns: Vec<Attribute<'a>>,
    },
    /// An insert has no old row, and a delete no new one.
    Change {
        table: u32,
        old: Option<Old<'a>>,
        new: Option<Tuple<'a>>,
    },
    Truncate(Vec<u32>),
    Other,
}

#[derive(Debug, PartialEq)]
pub(in crate::source) struct Attribute<'a> {
    pub(in crate::source) name: &'a [u8],
    pub(in crate::source) type_oid: u32,
    pub(in crate::source) modifier: i32,
    /// Whether it is part of the replica identity.
    pub(in crate::source) identifies: bool,
}

#[derive(Debug, PartialEq)]
pub(in crate::source) enum Old<'a> {
    /// An update that keeps the replica identity.
    SameKey,
    /// The columns outside the replica identity are NULL.
    Sent(Tuple<'a>),
}

pub(in crate::source) type Tuple<'a> = Vec<Cell<'a>>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::source) enum Cell<'a> {
    Null,
    /// A long value, stored out of line, that the update has left alone.
    Unchanged,
    Text(&'a [u8]),
}

/// The rest of a message.
pub(super) struct Cursor<'a>(pub(super) &'a [u8]);

impl<'a> Message<'a> {
    pub(in crate::source) fn decode(data: &'a [u8]) -> Result<Self> {
        let mut cursor = Cursor(data);
        match cursor.byte()? {
            b'k' => {
                let (sent, _clock) = (cursor.lsn()?, cursor.bytes(8)?);
                Ok(Self::Keepalive { sent, wants_reply: cursor.byte()? != 0 })
            }
            // Two positions and a clock come first.
            b'w' => cursor.bytes(24).and_then(|_| cursor.logical()),
            _ => Err(unknown()),
        }
    }
}

/// Lets upstream forget all before `durable`.
pub(in crate::source) fn status_update(durable: Lsn, clock: i64, wants_reply: bool) -> Vec<u8> {
    let (position, clock) = (durable.0.to_be_bytes(), clock.to_be_bytes());
    [b"r".as_slice(), &position, &position, &position, &clock, &[wants_reply.into()]].concat()
}

impl<'a> Cursor<'a> {
    pub(super) fn bytes(&mut self, count: usize) -> Result<&'a [u8]> {
        self.0.split_off(..count).ok_or_else(cut_short)
    }

    pub(super) fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        self.bytes(N)?.try_into().map_err(|_| cut_short())
    }

    pub(super) fn u32(&mut self) -> Result<u32> {
        self.array().map(u32::from_be_bytes)
    }

    fn byte(&mut self) -> Result<u8> {
        self.array().map(u8::from_be_bytes)
    }

    fn lsn(&mut self) -> Result<Lsn> {
        self.array().map(u64::from_be_bytes).map(Lsn)
    }

    fn string(&mut self) -> Result<&'a [u8]> {
        let length = memchr::memchr(0, self.0).ok_or_else(cut_short)?;
        Ok(&self.bytes(length + 1)?[..length])
    }

    fn list<T>(&mut self, item: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let count = usize::from(u16::from_be_bytes(self.array()?));
        let mut items = Vec::with_capacity(count.min(self.0.len()));
        for _ in 0..count {
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn logical(&mut self) -> Result<Message<'a>> {
        Ok(match self.byte()? {
            b'B' => Message::Begin(self.lsn()?),
            b'C' => Message::Commit(self.bytes(9).and_then(|_flags_and_start| self.lsn())?),
            b'R' => {
                let table = self.u32()?;
                let (_schema, _name, _identity) = (self.string()?, self.string()?, self.byte()?);
                Message::Relation { table, columns: self.list(Self::attribute)? }
            }
            kind @ (b'I' | b'U' | b'D') => {
                let (table, marker, first) = (self.u32()?, self.byte()?, self.list(Self::cell)?);
                let (old, new) = match (kind, marker) {
                    (b'I', b'N') => (None, Some(first)),
                    (b'U', b'N') => (Some(Old::SameKey), Some(first)),
                    (b'U', b'K' | b'O') if self.byte()? == b'N' => {
                        (Some(Old::Sent(first)), Some(self.list(Self::cell)?))
                    }
                    (b'D', b'K' | b'O') => (Some(Old::Sent(first)), None),
                    _ => return Err(unknown()),
                };
                Message::Change { table, old, new }
            }
            b'T' => {
                let (count, _options) = (self.u32()?, self.byte()?);
                Message::Truncate((0..count).map(|_| self.u32()).collect::<Result<_>>()?)
            }
            b'O' | b'Y' | b'M' => Message::Other,
            _ => return Err(unknown()),
        })
    }

    fn attribute(&mut self) -> Result<Attribute<'a>> {
        let (identifies, name) = (self.byte()? & 1 != 0, self.string()?);
        Ok(Attribute { name, type_oid: self.u32()?, modifier: self.u32()? as i32, identifies })
    }

    fn cell(&mut self) -> Result<Cell<'a>> {
        match self.byte()? {
            b'n' => Ok(Cell::Null),
            b'u' => Ok(Cell::Unchanged),
            b't' => self.u32().and_then(|length| self.bytes(length as usize)).map(Cell::Text),
            _ => Err(unknown()),
        }
    }
}

fn cut_short() -> tidewell_data::Error {
    malformed("a message that is cut short")
}

fn unknown() -> tidewell_data::Error {
    malformed("a message of an unknown kind")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_damaged_message_is_an_error_or_another_message() {
        let update = b"U\0\0\0\x07K\0\x02t\0\0\0\x011nN\0\x02t\0\0\0\x012u".as_slice();
        let relation = b"R\0\0\0\x07s\0t\0d\0\x01\x01id\0\0\0\0\x17\xff\xff\xff\xff".as_slice();
        let truncate = b"T\0\0\0\x01\0\0\0\0\x07".as_slice();
        let id = Attribute { name: b"id", type_oid: 23, modifier: -1, identifies: true };
        let old = Some(Old::Sent(vec![Cell::Text(b"1"), Cell::Null]));
        let new = Some(vec![Cell::Text(b"2"), Cell::Unchanged]);
        for (body, expected) in [
            (update, Message::Change { table: 7, old, new }),
            (relation, Message::Relation { table: 7, columns: vec![id] }),
            (truncate, Message::Truncate(vec![7])),
        ] {
            let whole = [b"w".as_slice(), &[0; 24], body].concat();
            assert_eq!(Message::decode(&whole).unwrap(), expected);
            for at in 0..whole.len() {
                assert!(Message::decode(&whole[..at]).is_err(), "{expected:?} cut at {at}");
            }
            for at in 25..whole.len() {
                let mut damaged = whole.clone();
                damaged[at] ^= 0xFF;
                if let Err(error) = Message::decode(&damaged) {
                    assert_eq!(error.state.code(), "08P01");
                }
            }
        }
    }
}
