//! The input is a message's tag and body, where the tag 0 stands for the opening. What is decoded
//! must encode to the bytes that it came from, so none of them was skipped or read twice.

#[path = "../../../server/src/wire/decode.rs"]
mod decode;

use tidewell_data::{Error, SqlState};

use crate::stand_ins::Format;
use crate::{Target, Verdict};
use decode::{Bind, Message, Opening};

pub(crate) const TARGET: Target = Target { name: "wire", check, seeds };

fn check(input: &[u8]) -> Verdict {
    match *input {
        [] => Verdict::Refused,
        [0, ref body @ ..] => Verdict::of(Opening::decode(body).map(|it| check_opening(it, body))),
        [b'p', ref body @ ..] => Verdict::of(decode::sasl_start(body).map(|(mechanism, first)| {
            assert_eq!(mechanism.len() + 5 + first.len(), body.len());
        })),
        [tag, ref body @ ..] => Verdict::of(Message::decode(tag, body).map(|message| {
            assert!(decode::tag::ALL.contains(&tag), "{message:?}");
            match message {
                // Every count below one means no limit.
                Message::Execute { portal, limit: None } => {
                    assert_eq!(portal.len() + 5, body.len())
                }
                _ => assert_eq!(encode(&message), input, "{message:?}"),
            }
        })),
    }
}

fn check_opening(opening: Opening<'_>, body: &[u8]) {
    let rest = match opening {
        Opening::Tls | Opening::GssEncryption => Vec::new(),
        Opening::Cancel(key) => [key.id, key.secret].map(u32::to_be_bytes).concat(),
        Opening::Startup { parameters, .. } => {
            let texts = parameters.into_iter().flat_map(|(name, value)| [name, value]);
            texts.chain([""]).flat_map(string).collect()
        }
    };
    assert_eq!(rest, body[4..]);
}

fn seeds() -> Vec<Vec<u8>> {
    let bind = Bind {
        portal: "p",
        statement: "s",
        parameter_formats: vec![Format::Text, Format::Binary],
        parameters: vec![None, Some(b"\0\0\0\x07")],
        result_formats: vec![Format::Binary],
    };
    let messages = [
        Message::Query("SELECT 'é'"),
        Message::Parse { name: "s", text: "SELECT $1, $2", oids: vec![25, 23] },
        Message::Bind(bind),
        Message::Describe(decode::Target::Statement("s")),
        Message::Execute { portal: "p", limit: Some(10) },
        Message::Close(decode::Target::Portal("p")),
        Message::Flush,
        Message::Sync,
        Message::CopyData(b"1\ta\n"),
        Message::CopyDone,
        Message::CopyFail("no more"),
    ];
    let openings: [&[u8]; 4] = [
        b"pSCRAM\0\0\0\0\x03n,,",
        b"\0\0\x03\0\0user\0ada\0\0",
        b"\0\x04\xd2\x16\x2f",
        b"\0\x04\xd2\x16\x2e12345678",
    ];
    messages.iter().map(encode).chain(openings.map(Vec::from)).collect()
}

/// The tag and the body.
fn encode(message: &Message<'_>) -> Vec<u8> {
    let format = |format: &Format| vec![0, u8::from(*format == Format::Binary)];
    let value = |value: &Option<&[u8]>| match value {
        Some(bytes) => [&(bytes.len() as u32).to_be_bytes(), *bytes].concat(),
        None => vec![0xFF; 4],
    };
    let target = |target: &decode::Target<'_>| match target {
        decode::Target::Statement(name) => vec![vec![b'S'], string(name)],
        decode::Target::Portal(name) => vec![vec![b'P'], string(name)],
    };
    let (tag, parts) = match message {
        Message::Query(text) => (b'Q', vec![string(text)]),
        Message::Parse { name, text, oids } => {
            (b'P', vec![string(name), string(text), list(oids, |oid| oid.to_be_bytes().into())])
        }
        Message::Bind(bind) => {
            let parts = vec![
                string(bind.portal),
                string(bind.statement),
                list(&bind.parameter_formats, format),
                list(&bind.parameters, value),
                list(&bind.result_formats, format),
            ];
            (b'B', parts)
        }
        Message::Describe(what) => (b'D', target(what)),
        Message::Execute { portal, limit } => {
            (b'E', vec![string(portal), (limit.unwrap_or(0) as u32).to_be_bytes().into()])
        }
        Message::Close(what) => (b'C', target(what)),
        Message::Flush => (b'H', Vec::new()),
        Message::Sync => (b'S', Vec::new()),
        Message::Terminate => (b'X', Vec::new()),
        Message::CopyData(bytes) => (b'd', vec![bytes.to_vec()]),
        Message::CopyDone => (b'c', Vec::new()),
        Message::CopyFail(reason) => (b'f', vec![string(reason)]),
    };
    [vec![tag], parts.concat()].concat()
}

fn string(text: &str) -> Vec<u8> {
    [text.as_bytes(), &[0]].concat()
}

fn list<T>(items: &[T], item: impl Fn(&T) -> Vec<u8>) -> Vec<u8> {
    (items.len() as u16).to_be_bytes().into_iter().chain(items.iter().flat_map(item)).collect()
}

/// The decoder takes this from its parent.
fn violation(message: impl Into<String>) -> Error {
    Error::new(SqlState::PROTOCOL_VIOLATION, message)
}
