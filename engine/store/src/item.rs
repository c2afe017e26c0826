//! A frame's payload is a sequence of items: a tag, and then numbers and byte strings.

use tidewell_data::Datum;

use crate::Effect;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Item<'a> {
    /// Opens a log, with the length of the one before it.
    Follows(u64),
    /// The time of the items after it.
    Time(u64),
    Put(&'a str, &'a [u8]),
    Delete(&'a str),
    Create {
        table: u64,
        width: u64,
    },
    Widen {
        table: u64,
        value: Datum<'a>,
    },
    Drop {
        table: u64,
    },
    /// `rows` are as the module of that name writes them.
    Rows {
        table: u64,
        effect: Effect,
        rows: &'a [u8],
    },
}

/// What is left to decode. A method gives `None` for bytes that no encoder writes.
pub(crate) struct Input<'a>(pub(crate) &'a [u8]);

impl<'a> Item<'a> {
    pub(crate) fn encode(self, out: &mut Vec<u8>) {
        let mut put = |tag, numbers: &[u64], strings: &[&[u8]]| {
            out.push(tag);
            numbers.iter().for_each(|&number| put_number(out, number));
            for string in strings {
                put_number(out, string.len() as u64);
                out.extend_from_slice(string);
            }
        };
        match self {
            Self::Follows(length) => put(1, &[length], &[]),
            Self::Time(time) => put(2, &[time], &[]),
            Self::Put(key, value) => put(3, &[], &[key.as_bytes(), value]),
            Self::Delete(key) => put(4, &[], &[key.as_bytes()]),
            Self::Create { table, width } => put(5, &[table, width], &[]),
            Self::Widen { table, value: Datum::Null } => put(6, &[table], &[]),
            Self::Widen { table, value: Datum::Word(word) } => put(7, &[table, word as u64], &[]),
            Self::Widen { table, value: Datum::Bytes(bytes) } => put(8, &[table], &[bytes]),
            Self::Drop { table } => put(9, &[table], &[]),
            Self::Rows { table, effect: Effect::Grow, rows } => put(10, &[table], &[rows]),
            Self::Rows { table, effect: Effect::Shrink, rows } => put(11, &[table], &[rows]),
            Self::Rows { table, effect: Effect::Merge, rows } => put(12, &[table], &[rows]),
        }
    }

    pub(crate) fn decode(input: &mut Input<'a>) -> Option<Self> {
        Some(match input.byte()? {
            1 => Self::Follows(input.number()?),
            2 => Self::Time(input.number()?),
            3 => Self::Put(input.text()?, input.string()?),
            4 => Self::Delete(input.text()?),
            5 => Self::Create { table: input.number()?, width: input.number()? },
            6 => Self::Widen { table: input.number()?, value: Datum::Null },
            7 => Self::Widen { table: input.number()?, value: Datum::Word(input.number()? as i64) },
            8 => Self::Widen { table: input.number()?, value: Datum::Bytes(input.string()?) },
            9 => Self::Drop { table: input.number()? },
            tag => {
                let effects = [Effect::Grow, Effect::Shrink, Effect::Merge];
                let effect = *effects.get(usize::from(tag.checked_sub(10)?))?;
                Self::Rows { table: input.number()?, effect, rows: input.string()? }
            }
        })
    }
}

impl<'a> Input<'a> {
    pub(crate) fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        self.0.split_off(..length)
    }

    pub(crate) fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    pub(crate) fn number(&mut self) -> Option<u64> {
        let mut number = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.byte()?;
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(number);
            }
        }
        None
    }

    pub(crate) fn count(&mut self) -> Option<usize> {
        self.number()?.try_into().ok()
    }

    fn string(&mut self) -> Option<&'a [u8]> {
        self.count().and_then(|length| self.take(length))
    }

    fn text(&mut self) -> Option<&'a str> {
        str::from_utf8(self.string()?).ok()
    }
}

/// Seven bits to a byte, the lowest first.
pub(crate) fn put_number(out: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}
