//! Functions of `bytea`: editing, encodings and digests.

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use md5::Md5;
use sha2::{Digest, Sha224, Sha256, Sha384, Sha512};
use tidewell_data::{Error, Result, SqlState, Type};

use crate::errors::{check_size, invalid_parameter};
use crate::format::plain::bytea;
use crate::format::utf8;
use crate::library::Library;
use crate::library::convert::typed;
use crate::library::integer::Width;
use crate::library::text::{check_length, check_overlay};

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_allow_trailing_bits(true)
        .with_decode_padding_mode(DecodePaddingMode::RequireCanonical),
);

/// The bytes that make a line of 76 characters.
const BASE64_LINE_BYTES: usize = 57;

pub(super) fn register(library: &mut Library) {
    library.scalar("||", |a: &[u8], b: &[u8]| join(&[a, b]));
    library.aliased(&["length", "octet_length"], |bytes: &[u8]| bytes.len() as i32);
    library.scalar("bit_count", |bytes: &[u8]| {
        bytes.iter().map(|byte| i64::from(byte.count_ones())).sum::<i64>()
    });
    for ty in [[Type::Text], [Type::Bytea]] {
        let bits = |bytes: &[u8]| Width::of(&Type::Int4).fit(Some(8 * bytes.len() as i64));
        library.define("bit_length", typed(bits, &ty, Type::Int4));
        library.define("md5", typed(|bytes: &[u8]| hex(&Md5::digest(bytes)), &ty, Type::Text));
    }
    library.scalar("sha224", |bytes: &[u8]| Sha224::digest(bytes).to_vec());
    library.scalar("sha256", |bytes: &[u8]| Sha256::digest(bytes).to_vec());
    library.scalar("sha384", |bytes: &[u8]| Sha384::digest(bytes).to_vec());
    library.scalar("sha512", |bytes: &[u8]| Sha512::digest(bytes).to_vec());
    library.aliased(&["substr", "substring"], suffix);
    library.aliased(&["substr", "substring"], substring);
    library.scalar("position", |bytes: &[u8], part: &[u8]| {
        memchr::memmem::find(bytes, part).map_or(0, |at| at as i32 + 1)
    });
    library.scalar("overlay", overlay);
    library.scalar("overlay", |bytes: &[u8], part: &[u8], start: i32| {
        overlay(bytes, part, start, part.len() as i32)
    });
    library.scalar("ltrim", ltrim);
    library.scalar("rtrim", rtrim);
    library.scalar("btrim", |bytes: &[u8], set: &[u8]| ltrim(rtrim(bytes, set), set).to_vec());
    library.scalar("get_byte", |bytes: &[u8], at: i32| {
        index(at.into(), bytes.len()).map(|at| i32::from(bytes[at]))
    });
    library.scalar("get_bit", |bytes: &[u8], at: i64| {
        index(at, 8 * bytes.len()).map(|at| i32::from(bytes[at / 8] >> (at % 8) & 1))
    });
    library.scalar("set_byte", |bytes: &[u8], at: i32, byte: i32| {
        index(at.into(), bytes.len()).map(|at| with_byte(bytes, at, byte as u8))
    });
    library.scalar("set_bit", set_bit);
    library.scalar("encode", encode);
    library.scalar("decode", decode);
    library.scalar("to_hex", |number: i32| format!("{number:x}"));
    library.scalar("to_hex", |number: i64| format!("{number:x}"));
    library.define("convert_to", typed(as_utf8, &[Type::Text, Type::Name], Type::Bytea));
    library.define("convert_from", typed(as_utf8, &[Type::Bytea, Type::Name], Type::Text));
}

fn join(parts: &[&[u8]]) -> Result<Vec<u8>> {
    check_size(parts.iter().map(|part| part.len()).sum()).map(|()| parts.concat())
}

fn prefix(bytes: &[u8], length: i64) -> &[u8] {
    &bytes[..length.clamp(0, bytes.len() as i64) as usize]
}

fn suffix(bytes: &[u8], start: i32) -> &[u8] {
    &bytes[prefix(bytes, i64::from(start) - 1).len()..]
}

fn substring(bytes: &[u8], start: i32, length: i32) -> Result<&[u8]> {
    check_length(length)?;
    Ok(suffix(prefix(bytes, i64::from(start) - 1 + i64::from(length)), start))
}

fn overlay(bytes: &[u8], part: &[u8], start: i32, count: i32) -> Result<Vec<u8>> {
    let rest = suffix(bytes, check_overlay(start, count)?);
    join(&[prefix(bytes, i64::from(start) - 1), part, rest])
}

fn ltrim<'a>(bytes: &'a [u8], set: &[u8]) -> &'a [u8] {
    &bytes[leading(bytes.iter(), set)..]
}

fn rtrim<'a>(bytes: &'a [u8], set: &[u8]) -> &'a [u8] {
    &bytes[..bytes.len() - leading(bytes.iter().rev(), set)]
}

fn leading<'a>(bytes: impl Iterator<Item = &'a u8>, set: &[u8]) -> usize {
    let mut members = [false; 256];
    set.iter().for_each(|&byte| members[usize::from(byte)] = true);
    bytes.take_while(|&&byte| members[usize::from(byte)]).count()
}

fn index(at: i64, length: usize) -> Result<usize> {
    usize::try_from(at).ok().filter(|&at| at < length).ok_or_else(|| {
        let message = format!("index {at} out of valid range, 0..{}", length as i64 - 1);
        Error::new(SqlState::ARRAY_SUBSCRIPT_ERROR, message)
    })
}

fn with_byte(bytes: &[u8], at: usize, byte: u8) -> Vec<u8> {
    [&bytes[..at], &[byte], &bytes[at + 1..]].concat()
}

fn set_bit(bytes: &[u8], at: i64, bit: i32) -> Result<Vec<u8>> {
    let at = index(at, 8 * bytes.len())?;
    if !matches!(bit, 0 | 1) {
        return Err(invalid_parameter("new bit must be 0 or 1"));
    }
    Ok(with_byte(bytes, at / 8, bytes[at / 8] & !(1 << (at % 8)) | (bit as u8) << (at % 8)))
}

fn hex(bytes: &[u8]) -> Vec<u8> {
    let mut text = Vec::new();
    bytea::write_hex(bytes, &mut text);
    text
}

fn encode(bytes: &[u8], encoding: &str) -> Result<String> {
    let mut text = Vec::new();
    match encoding.to_ascii_lowercase().as_str() {
        "hex" => text = check_size(2 * bytes.len()).map(|()| hex(bytes))?,
        "base64" => {
            for line in bytes.chunks(BASE64_LINE_BYTES) {
                text.extend(BASE64.encode(line).bytes());
                text.extend((line.len() == BASE64_LINE_BYTES).then_some(b'\n'));
            }
        }
        "escape" => bytea::write_escaped(bytes, 1..=0x7F, &mut text),
        _ => return Err(unknown_encoding(encoding)),
    }
    check_size(text.len()).map(|()| String::from_utf8(text).unwrap_or_default())
}

fn decode(text: &str, encoding: &str) -> Result<Vec<u8>> {
    match encoding.to_ascii_lowercase().as_str() {
        "hex" => bytea::parse_hex(text),
        "escape" => bytea::parse_escaped(text),
        "base64" => (BASE64.decode(text.replace([' ', '\t', '\n', '\r'], "")))
            .map_err(|_| invalid_parameter("invalid base64 sequence")),
        _ => Err(unknown_encoding(encoding)),
    }
}

fn unknown_encoding(encoding: &str) -> Error {
    invalid_parameter(format!("unrecognized encoding: \"{encoding}\""))
}

fn as_utf8<'a>(bytes: &'a [u8], encoding: &str) -> Result<&'a str> {
    match encoding.to_ascii_lowercase().replace(['-', '_'], "").as_str() {
        "utf8" | "unicode" | "sqlascii" => utf8(bytes),
        _ => Err(Error::unsupported(format_args!("encoding \"{encoding}\""))),
    }
}
