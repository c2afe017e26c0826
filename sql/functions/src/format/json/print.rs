//! Writes `jsonb` as text, on one line or indented.

use tidewell_data::jsonb::Jsonb;
use tidewell_data::{Numeric, Result};

use crate::errors::check_size;
use crate::format::append;

const INDENT: usize = 4;

pub(crate) fn value(node: Jsonb<'_>, out: &mut Vec<u8>) {
    match node {
        Jsonb::Null => out.extend_from_slice(b"null"),
        Jsonb::Bool(truth) => append(out, format_args!("{truth}")),
        Jsonb::Number(number) => append(out, format_args!("{}", Numeric::decode(number))),
        Jsonb::String(text) => string(text, out),
        Jsonb::Array(container) | Jsonb::Object(container) => {
            let [open, close] = brackets(node);
            out.push(open);
            for (at, child) in container.elements().enumerate() {
                match at {
                    0 => {}
                    _ if follows_key(node, at) => out.extend_from_slice(b": "),
                    _ => out.extend_from_slice(b", "),
                }
                value(child, out);
            }
            out.push(close);
        }
    }
}

/// Gives each element and member a line. `out` holds nothing but this value.
pub(crate) fn pretty(node: Jsonb<'_>, depth: usize, out: &mut Vec<u8>) -> Result<()> {
    let (Jsonb::Array(container) | Jsonb::Object(container)) = node else {
        value(node, out);
        return check_size(out.len());
    };
    let new_line = |depth: usize, out: &mut Vec<u8>| {
        out.push(b'\n');
        out.resize(out.len() + depth * INDENT, b' ');
    };
    let [open, close] = brackets(node);
    out.push(open);
    for (at, child) in container.elements().enumerate() {
        if follows_key(node, at) {
            out.extend_from_slice(b": ");
        } else {
            out.extend((at > 0).then_some(b','));
            new_line(depth + 1, out);
        }
        pretty(child, depth + 1, out)?;
    }
    new_line(depth, out);
    out.push(close);
    check_size(out.len())
}

pub(crate) fn string(text: &[u8], out: &mut Vec<u8>) {
    out.push(b'"');
    for &byte in text {
        match byte {
            b'"' | b'\\' => out.extend_from_slice(&[b'\\', byte]),
            b' '.. => out.push(byte),
            b'\x08' => out.extend_from_slice(b"\\b"),
            b'\x0C' => out.extend_from_slice(b"\\f"),
            b'\n' => out.extend_from_slice(b"\\n"),
            b'\r' => out.extend_from_slice(b"\\r"),
            b'\t' => out.extend_from_slice(b"\\t"),
            _ => append(out, format_args!("\\u{byte:04x}")),
        }
    }
    out.push(b'"');
}

fn brackets(container: Jsonb<'_>) -> [u8; 2] {
    if matches!(container, Jsonb::Object(_)) { *b"{}" } else { *b"[]" }
}

fn follows_key(container: Jsonb<'_>, at: usize) -> bool {
    matches!(container, Jsonb::Object(_)) && at % 2 == 1
}
