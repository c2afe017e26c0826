//! The stored form of `jsonb`, and its key.
//!
//! A value is a head and then a payload. The head is one variable-length integer that holds the
//! kind and the payload's size, so a reader skips a value of any size in one step.
//!
//! | Kind | Payload |
//! |---|---|
//! | `null`, `false`, `true` | None |
//! | String | UTF-8 |
//! | Number | As [`Numeric::encode`] writes it |
//! | Array | The number of elements, the depth of nesting, and the elements |
//! | Object | Likewise, with keys and values in turn. Keys are distinct, and go by length and then by bytes |

use std::cmp::Ordering;
use std::iter;

use smallvec::SmallVec;

use crate::{Error, Numeric, Result, SqlState};

/// How deep arrays and objects may nest. No deeper value can be built, so readers may recurse.
pub const MAX_DEPTH: usize = 2000;

/// A stored value, of which only the head has been read.
#[derive(Clone, Copy, Debug)]
pub enum Jsonb<'a> {
    Null,
    String(&'a [u8]),
    Number(&'a [u8]),
    Bool(bool),
    Array(Container<'a>),
    Object(Container<'a>),
}

#[derive(Clone, Copy, Debug)]
pub struct Container<'a> {
    payload: &'a [u8],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Array,
    Object,
}

// In the order in which the kinds sort.
const NULL: u8 = 1;
const STRING: u8 = 2;
const NUMBER: u8 = 3;
const FALSE: u8 = 4;
const TRUE: u8 = 5;
const ARRAY: u8 = 6;
const OBJECT: u8 = 7;
const KIND_BITS: u32 = 3;

impl<'a> Jsonb<'a> {
    pub fn decode(mut bytes: &'a [u8]) -> Self {
        Self::take(&mut bytes)
    }

    pub fn encode(self, out: &mut Vec<u8>) {
        let (kind, payload) = self.parts();
        out.extend_from_slice(&head(kind, payload.len()));
        out.extend_from_slice(payload);
    }

    pub fn is_scalar(self) -> bool {
        !matches!(self, Self::Array(_) | Self::Object(_))
    }

    fn take(bytes: &mut &'a [u8]) -> Self {
        let head = take_varint(bytes);
        let payload = bytes.split_off(..head >> KIND_BITS).unwrap_or_default();
        match (head % (1 << KIND_BITS)) as u8 {
            STRING => Self::String(payload),
            NUMBER => Self::Number(payload),
            FALSE => Self::Bool(false),
            TRUE => Self::Bool(true),
            ARRAY => Self::Array(Container { payload }),
            OBJECT => Self::Object(Container { payload }),
            _ => Self::Null,
        }
    }

    fn parts(self) -> (u8, &'a [u8]) {
        match self {
            Self::Null => (NULL, &[]),
            Self::String(text) => (STRING, text),
            Self::Number(number) => (NUMBER, number),
            Self::Bool(truth) => (if truth { TRUE } else { FALSE }, &[]),
            Self::Array(array) => (ARRAY, array.payload),
            Self::Object(object) => (OBJECT, object.payload),
        }
    }

    fn depth(self) -> usize {
        let (Self::Array(Container { mut payload }) | Self::Object(Container { mut payload })) =
            self
        else {
            return 0;
        };
        take_varint(&mut payload);
        take_varint(&mut payload)
    }

    fn write_key(self, out: &mut Vec<u8>) {
        out.push(self.parts().0);
        match self {
            Self::Null | Self::Bool(_) => {}
            Self::String(text) => {
                out.extend_from_slice(text);
                out.push(0);
            }
            Self::Number(number) => {
                Numeric::decode(number).write_key(out);
                out.push(0);
            }
            Self::Array(container) | Self::Object(container) => {
                crate::packed::pack(crate::Datum::Word(container.count() as i64), out);
                container.elements().for_each(|child| child.write_key(out));
            }
        }
    }
}

impl<'a> Container<'a> {
    /// How many elements or members it has.
    pub fn count(mut self) -> usize {
        take_varint(&mut self.payload)
    }

    /// For an object, its keys and values in turn.
    pub fn elements(mut self) -> impl Iterator<Item = Jsonb<'a>> + Clone {
        take_varint(&mut self.payload);
        take_varint(&mut self.payload);
        values(self.payload)
    }

    pub fn members(self) -> impl Iterator<Item = (&'a [u8], Jsonb<'a>)> + Clone {
        pairs(self.elements())
    }

    pub fn get(self, key: &[u8]) -> Option<Jsonb<'a>> {
        self.members().find(|(name, _)| *name == key).map(|(_, value)| value)
    }
}

/// Appends a container of the values that `fill` appends. Those of an object are string keys and
/// values in turn, in any order, and the last value for a key wins.
pub fn build(
    shape: Shape,
    out: &mut Vec<u8>,
    fill: impl FnOnce(&mut Vec<u8>) -> Result<()>,
) -> Result<()> {
    let start = out.len();
    fill(out)?;
    close(shape, out, start)
}

/// The order of an object's keys.
pub fn compare_keys(left: &[u8], right: &[u8]) -> Ordering {
    (left.len(), left).cmp(&(right.len(), right))
}

pub fn check_depth(depth: usize) -> Result<()> {
    if depth <= MAX_DEPTH {
        return Ok(());
    }
    Err(Error::new(SqlState::STATEMENT_TOO_COMPLEX, "stack depth limit exceeded")
        .with_detail(format!("JSON may nest at most {MAX_DEPTH} levels deep.")))
}

/// Values sort by kind, then containers by their counts, and then by what they hold.
pub(crate) fn write_key(bytes: &[u8], out: &mut Vec<u8>) {
    match Jsonb::decode(bytes) {
        // PostgreSQL sorts an empty array below every scalar, but only at the top level.
        Jsonb::Array(array) if array.count() == 0 => out.push(NULL - 1),
        value => value.write_key(out),
    }
}

fn close(shape: Shape, out: &mut Vec<u8>, start: usize) -> Result<()> {
    if shape == Shape::Object {
        sort_members(out, start);
    }
    let (count, deepest) = values(&out[start..])
        .fold((0, 0), |(count, deepest), child| (count + 1, child.depth().max(deepest)));
    check_depth(deepest + 1)?;
    let (kind, count) = match shape {
        Shape::Array => (ARRAY, count),
        Shape::Object => (OBJECT, count / 2),
    };
    let (count, depth) = (varint(count), varint(deepest + 1));
    let mut header = head(kind, count.len() + depth.len() + out.len() - start);
    header.extend(count.into_iter().chain(depth));
    out.splice(start..start, header);
    Ok(())
}

fn sort_members(out: &mut Vec<u8>, start: usize) {
    if pairs(values(&out[start..])).is_sorted_by(|a, b| compare_keys(a.0, b.0).is_lt()) {
        return;
    }
    let unsorted = out.split_off(start);
    let mut members: Vec<_> = pairs(values(&unsorted)).collect();
    members.reverse();
    members.sort_by(|a, b| compare_keys(a.0, b.0));
    members.dedup_by_key(|(key, _)| *key);
    for (key, value) in members {
        Jsonb::String(key).encode(out);
        value.encode(out);
    }
}

fn values(mut bytes: &[u8]) -> impl Iterator<Item = Jsonb<'_>> + Clone {
    iter::from_fn(move || (!bytes.is_empty()).then(|| Jsonb::take(&mut bytes)))
}

fn pairs<'a>(
    mut values: impl Iterator<Item = Jsonb<'a>> + Clone,
) -> impl Iterator<Item = (&'a [u8], Jsonb<'a>)> + Clone {
    iter::from_fn(move || Some((values.next()?.parts().1, values.next()?)))
}

fn head(kind: u8, size: usize) -> SmallVec<[u8; 16]> {
    varint(size << KIND_BITS | usize::from(kind))
}

/// Seven bits a byte, least significant first. The high bit says that more follow.
fn varint(mut number: usize) -> SmallVec<[u8; 16]> {
    let mut bytes = SmallVec::new();
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
    bytes
}

fn take_varint(bytes: &mut &[u8]) -> usize {
    let (mut number, mut shift) = (0, 0);
    while let Some(&byte) = bytes.split_off_first() {
        number |= usize::from(byte & 0x7F).unbounded_shl(shift);
        if byte < 0x80 {
            break;
        }
        shift += 7;
    }
    number
}
