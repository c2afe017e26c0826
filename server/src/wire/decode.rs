//! The client's messages. They borrow from the bytes that were received.

use tidewell_data::{Error, Result};
use tidewell_functions::format::utf8;

use super::violation;
use crate::clients::CancelKey;
use crate::session::Format;

/// The tag of each message that may follow start-up.
pub(super) mod tag {
    pub(in crate::wire) const QUERY: u8 = b'Q';
    pub(in crate::wire) const FUNCTION_CALL: u8 = b'F';
    pub(in crate::wire) const SYNC: u8 = b'S';
    pub(in crate::wire) const TERMINATE: u8 = b'X';
    pub(in crate::wire) const ALL: &[u8] = b"QFSXPBDECHdcf";
}

/// The first message of a connection, which has no tag.
#[derive(Debug, PartialEq)]
pub(super) enum Opening<'a> {
    Tls,
    GssEncryption,
    Cancel(CancelKey),
    Startup { minor_version: u16, parameters: Vec<(&'a str, &'a str)> },
}

#[derive(Debug, PartialEq)]
pub(super) enum Message<'a> {
    Query(&'a str),
    Parse { name: &'a str, text: &'a str, oids: Vec<u32> },
    Bind(Bind<'a>),
    Describe(Target<'a>),
    Execute { portal: &'a str, limit: Option<u64> },
    Close(Target<'a>),
    Flush,
    Sync,
    Terminate,
    CopyData(&'a [u8]),
    CopyDone,
    CopyFail(&'a str),
}

#[derive(Debug, PartialEq)]
pub(super) struct Bind<'a> {
    pub(super) portal: &'a str,
    pub(super) statement: &'a str,
    pub(super) parameter_formats: Vec<Format>,
    pub(super) parameters: Vec<Option<&'a [u8]>>,
    pub(super) result_formats: Vec<Format>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Target<'a> {
    Statement(&'a str),
    Portal(&'a str),
}

impl<'a> Opening<'a> {
    pub(super) fn decode(body: &'a [u8]) -> Result<Self> {
        let mut body = Body(body);
        let opening = match (body.u16()?, body.u16()?) {
            (1234, 5678) => Self::Cancel(CancelKey { id: body.u32()?, secret: body.u32()? }),
            (1234, 5679) => Self::Tls,
            (1234, 5680) => Self::GssEncryption,
            (3, minor_version) => {
                let mut parameters = Vec::new();
                while let name = body.string()?
                    && !name.is_empty()
                {
                    parameters.push((name, body.string()?));
                }
                Self::Startup { minor_version, parameters }
            }
            (major, minor) => {
                return Err(Error::unsupported(format!("frontend protocol {major}.{minor}")));
            }
        };
        body.end(opening)
    }
}

/// The mechanism that a `SASLInitialResponse` chooses, and the client's first message in it.
pub(super) fn sasl_start(body: &[u8]) -> Result<(&str, &[u8])> {
    let mut body = Body(body);
    let start = (body.string()?, body.value()?.unwrap_or_default());
    body.end(start)
}

impl<'a> Message<'a> {
    pub(super) fn decode(tag: u8, body: &'a [u8]) -> Result<Self> {
        let mut body = Body(body);
        let message = match tag {
            tag::QUERY => Self::Query(body.string()?),
            b'P' => Self::Parse {
                name: body.string()?,
                text: body.string()?,
                oids: body.list(Body::u32)?,
            },
            b'B' => Self::Bind(Bind {
                portal: body.string()?,
                statement: body.string()?,
                parameter_formats: body.list(Body::format)?,
                parameters: body.list(Body::value)?,
                result_formats: body.list(Body::format)?,
            }),
            b'D' => Self::Describe(body.target()?),
            b'E' => Self::Execute {
                portal: body.string()?,
                limit: u64::try_from(body.u32()? as i32).ok().filter(|&rows| rows > 0),
            },
            b'C' => Self::Close(body.target()?),
            b'H' => Self::Flush,
            tag::SYNC => Self::Sync,
            tag::TERMINATE => Self::Terminate,
            b'd' => return Ok(Self::CopyData(body.0)),
            b'c' => Self::CopyDone,
            b'f' => Self::CopyFail(body.string()?),
            tag::FUNCTION_CALL => return Err(Error::unsupported("the function call protocol")),
            _ => return Err(unknown_tag(tag)),
        };
        body.end(message)
    }
}

pub(super) fn unknown_tag(tag: u8) -> Error {
    violation(format!("invalid frontend message type {tag}"))
}

/// The part of a message that has yet to be read.
struct Body<'a>(&'a [u8]);

impl<'a> Body<'a> {
    fn bytes(&mut self, count: usize) -> Result<&'a [u8]> {
        self.0.split_off(..count).ok_or_else(|| violation("insufficient data left in message"))
    }

    fn u16(&mut self) -> Result<u16> {
        self.bytes(2).map(|bytes| u16::from_be_bytes([bytes[0], bytes[1]]))
    }

    fn u32(&mut self) -> Result<u32> {
        Ok(u32::from(self.u16()?) << 16 | u32::from(self.u16()?))
    }

    fn string(&mut self) -> Result<&'a str> {
        let end =
            memchr::memchr(0, self.0).ok_or_else(|| violation("invalid string in message"))?;
        utf8(&self.bytes(end + 1)?[..end])
    }

    fn list<T>(&mut self, item: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let count = usize::from(self.u16()?);
        let mut items = Vec::with_capacity(count.min(self.0.len()));
        for _ in 0..count {
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn format(&mut self) -> Result<Format> {
        match self.u16()? {
            0 => Ok(Format::Text),
            1 => Ok(Format::Binary),
            code => Err(violation(format!("unsupported format code: {code}"))),
        }
    }

    fn value(&mut self) -> Result<Option<&'a [u8]>> {
        match self.u32()? {
            u32::MAX => Ok(None),
            length => self.bytes(length as usize).map(Some),
        }
    }

    fn target(&mut self) -> Result<Target<'a>> {
        match self.bytes(1)?[0] {
            b'S' => self.string().map(Target::Statement),
            b'P' => self.string().map(Target::Portal),
            other => Err(violation(format!("invalid message subtype {other}"))),
        }
    }

    fn end<T>(self, message: T) -> Result<T> {
        if self.0.is_empty() { Ok(message) } else { Err(violation("invalid message format")) }
    }
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    const BIND: &[u8] = b"p\0s\0\0\x01\0\x01\0\x02\xff\xff\xff\xff\0\0\0\x02hi\0\0";

    fn state(tag: u8, body: &[u8]) -> String {
        Message::decode(tag, body).unwrap_err().state.code().to_owned()
    }

    #[test]
    fn decodes_a_bind() {
        let bind = Bind {
            portal: "p",
            statement: "s",
            parameter_formats: vec![Format::Binary],
            parameters: vec![None, Some(b"hi")],
            result_formats: Vec::new(),
        };
        assert_eq!(Message::decode(b'B', BIND), Ok(Message::Bind(bind)));
    }

    #[test]
    fn refuses_a_message_that_is_cut_or_padded() {
        for length in 0..BIND.len() {
            assert_eq!(state(b'B', &BIND[..length]), "08P01");
        }
        assert_eq!(state(b'B', &[BIND, b"x"].concat()), "08P01");
        assert_eq!(state(b'Q', b"SELECT 1"), "08P01");
    }

    #[test]
    fn refuses_invalid_utf8() {
        assert_eq!(state(b'Q', b"SELECT '\xe9'\0"), "22021");
        assert_eq!(state(b'P', b"\xff\0\0\0\0"), "22021");
    }

    #[test]
    fn a_row_limit_below_one_is_no_limit() {
        for (rows, limit) in [(0, None), (-1, None), (7_i32, Some(7))] {
            let body = [&[0][..], &rows.to_be_bytes()].concat();
            assert_eq!(Message::decode(b'E', &body), Ok(Message::Execute { portal: "", limit }));
        }
    }

    #[test]
    fn decodes_openings() {
        let startup = Opening::Startup { minor_version: 2, parameters: vec![("user", "ada")] };
        assert_eq!(Opening::decode(b"\0\x03\0\x02user\0ada\0\0"), Ok(startup));
        assert_eq!(Opening::decode(&80_877_103_u32.to_be_bytes()), Ok(Opening::Tls));
        assert_eq!(Opening::decode(b"\0\x02\0\0").unwrap_err().state.code(), "0A000");
    }

    #[test]
    fn damage_gives_a_message_or_a_client_error() {
        let seed = 7;
        println!("seed {seed}");
        let mut random = StdRng::seed_from_u64(seed);
        for _ in 0..20_000 {
            let mut body = BIND[..random.random_range(1..=BIND.len())].to_vec();
            *body.choose_mut(&mut random).unwrap() = random.random();
            if let Err(error) = Message::decode(*tag::ALL.choose(&mut random).unwrap(), &body) {
                assert!(["08P01", "22021", "0A000"].contains(&error.state.code()), "{error}");
            }
        }
    }
}
