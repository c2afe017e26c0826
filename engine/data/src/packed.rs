//! Rows as byte strings that sort as the rows do, and decode without their types.
//!
//! | Value | Bytes |
//! |---|---|
//! | Word ≥ 0 | `0x20 + n`, then its `n` significant bytes, most significant first |
//! | Word < 0 | `0x1F - n`, then its `n` significant bytes |
//! | Bytes | `0x40`, the bytes with 0 and 1 escaped as `1 1` and `1 2`, then `0` |
//! | NULL | `0xF0`, or `0x0F` to sort first |
//!
//! A descending value has every byte inverted, which its first byte shows.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::sort::Direction;
use crate::{Column, Datum};

/// An owned packed row. Up to 16 bytes, such as three or four ordinary integers, need no allocation.
pub type Packed = SmallVec<[u8; 16]>;

const ZERO: u8 = 0x20;
const BYTES: u8 = 0x40;
const NULL_LAST: u8 = 0xF0;
const NULL_FIRST: u8 = 0x0F;

/// Appends one row of `columns`.
#[inline]
pub fn pack_row(columns: &[Arc<Column>], row: usize, out: &mut Vec<u8>) {
    for column in columns {
        pack(column.get(row), out);
    }
}

/// Appends one row of `columns`. Those beyond the end of `directions` ascend.
pub fn pack_ordered(
    columns: &[Arc<Column>],
    row: usize,
    directions: &[Direction],
    out: &mut Vec<u8>,
) {
    for (column, direction) in columns.iter().zip(directions) {
        pack_directed(column.get(row), *direction, out);
    }
    pack_row(&columns[directions.len().min(columns.len())..], row, out);
}

#[inline]
pub fn pack(datum: Datum<'_>, out: &mut Vec<u8>) {
    match datum {
        Datum::Word(word) => {
            let (tag, size) = word_tag(word);
            let end = out.len() + 1 + size;
            out.push(tag);
            out.extend_from_slice(&(word as u64).unbounded_shl(64 - 8 * size as u32).to_be_bytes());
            out.truncate(end);
        }
        Datum::Bytes(mut bytes) => {
            out.push(BYTES);
            while let Some(at) = memchr::memchr2(0, 1, bytes) {
                out.extend_from_slice(&bytes[..at]);
                out.extend_from_slice(&[1, bytes[at] + 1]);
                bytes = &bytes[at + 1..];
            }
            out.extend_from_slice(bytes);
            out.push(0);
        }
        Datum::Null => out.push(NULL_LAST),
    }
}

pub fn pack_directed(datum: Datum<'_>, direction: Direction, out: &mut Vec<u8>) {
    if datum.is_null() {
        return out.push(if direction.nulls_first { NULL_FIRST } else { NULL_LAST });
    }
    let start = out.len();
    pack(datum, out);
    if direction.descending {
        out[start..].iter_mut().for_each(|byte| *byte = !*byte);
    }
}

/// Pushes one value onto each of `columns`, and returns the bytes that follow them.
#[inline]
pub fn unpack_row<'a>(mut packed: &'a [u8], columns: &mut [Column]) -> &'a [u8] {
    for column in columns {
        packed = unpack(packed, column);
    }
    packed
}

/// Pushes the first value onto `column`, and returns the bytes that follow it.
#[inline]
pub fn unpack<'a>(packed: &'a [u8], column: &mut Column) -> &'a [u8] {
    let (value, rest) = packed.split_at(first_len(packed));
    let flip = flip_of(value[0]);
    match value[0] ^ flip {
        NULL_FIRST => column.push_null(),
        BYTES => column.push_with(|out| {
            crate::interrupt::reserve_in(out, value.len());
            unescape(&value[1..value.len() - 1], flip, out);
        }),
        tag => {
            let sign = -i64::from(tag < ZERO);
            column.push_word(value[1..].iter().fold(sign, |n, &b| n << 8 | i64::from(b ^ flip)));
        }
    }
    rest
}

/// The bytes that follow the first `count` values.
pub fn skip(packed: &[u8], count: usize) -> &[u8] {
    (0..count).fold(packed, |rest, _| &rest[first_len(rest)..])
}

/// The first byte of a packed word, and how many bytes follow it.
#[inline]
pub fn word_tag(word: i64) -> (u8, usize) {
    let magnitude = if word < 0 { !word } else { word };
    let size = 8 - magnitude.leading_zeros() as u8 / 8;
    (if word < 0 { ZERO - 1 - size } else { ZERO + size }, size.into())
}

/// `0xFF` for the tag of an inverted value, else 0.
#[inline]
fn flip_of(tag: u8) -> u8 {
    (tag as i8 >> 7) as u8
}

#[inline]
fn first_len(packed: &[u8]) -> usize {
    let flip = flip_of(packed[0]);
    match packed[0] ^ flip {
        NULL_FIRST => 1,
        BYTES => memchr::memchr(flip, packed).map_or(packed.len(), |end| end + 1),
        tag if tag < ZERO => usize::from(ZERO - tag),
        tag => usize::from(tag - ZERO) + 1,
    }
}

fn unescape(mut escaped: &[u8], flip: u8, out: &mut Vec<u8>) {
    while let Some(at) = memchr::memchr(1 ^ flip, escaped) {
        out.extend(escaped[..at].iter().map(|byte| byte ^ flip));
        out.push((escaped[at + 1] ^ flip) - 1);
        escaped = &escaped[at + 2..];
    }
    out.extend(escaped.iter().map(|byte| byte ^ flip));
}
