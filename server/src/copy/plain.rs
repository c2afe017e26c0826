//! Reads lines that have no quote or escape, in one pass, and integers eight digits at a time.
//!
//! It only tells that a line is bad. The general path then says why.

use tidewell_data::{Column, Env, Type};
use tidewell_functions::format::read_text;
use tidewell_planner::Field;

use super::fields::RawField;
use super::format::{CopyFormat, Forced};

pub(super) struct PlainRows {
    targets: Vec<Target>,
}

struct Target {
    ty: Type,
    forced: Forced,
    /// The byte that must follow the field.
    end: u8,
    /// The greatest value, if the field is an integer and can be told from a NULL by its start.
    greatest: Option<u64>,
}

impl PlainRows {
    pub(super) fn new(fields: &[Field], format: &CopyFormat) -> Self {
        let is_numeric = |byte: &u8| byte.is_ascii_digit() || *byte == b'-';
        let is_confusable =
            is_numeric(&format.delimiter) || format.null.as_bytes().first().is_some_and(is_numeric);
        let target = |(at, (field, &forced)): (usize, (&Field, &Forced))| Target {
            ty: field.ty.clone(),
            forced,
            end: if at + 1 == fields.len() { b'\n' } else { format.delimiter },
            greatest: match field.ty {
                _ if is_confusable => None,
                Type::Int2 => Some(i16::MAX as u64),
                Type::Int4 => Some(i32::MAX as u64),
                Type::Int8 => Some(i64::MAX as u64),
                _ => None,
            },
        };
        Self { targets: fields.iter().zip(&format.forced).enumerate().map(target).collect() }
    }

    /// Appends the first of `lines` to `columns`, and returns the others. After `None`, the columns
    /// may differ in length.
    #[inline]
    pub(super) fn read<'a>(
        &self,
        mut lines: &'a [u8],
        format: &CopyFormat,
        env: &Env,
        columns: &mut [Column],
    ) -> Option<&'a [u8]> {
        for (target, column) in self.targets.iter().zip(columns) {
            let length = match target.greatest.and_then(|most| integer(lines, target.end, most)) {
                Some((word, length)) => {
                    column.push_word(word);
                    length
                }
                None => target.read(lines, format, env, column)?,
            };
            lines = &lines[length + 1..];
        }
        Some(lines)
    }
}

impl Target {
    /// Returns the field's length.
    fn read(
        &self,
        lines: &[u8],
        format: &CopyFormat,
        env: &Env,
        column: &mut Column,
    ) -> Option<usize> {
        let length = memchr::memchr2(format.delimiter, b'\n', lines);
        let field = RawField::plain(&lines[..length.filter(|&at| lines[at] == self.end)?]);
        if field.is_null(format, self.forced) {
            column.push_null();
        } else {
            read_text(field.value, &self.ty, env, column).ok()?;
        }
        length
    }
}

/// The value and length of a field of up to 16 digits and perhaps a minus, if `end` follows it.
#[inline]
fn integer(bytes: &[u8], end: u8, greatest: u64) -> Option<(i64, usize)> {
    const POWERS: [u64; 9] =
        [1, 10, 100, 1000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000];
    let digits = bytes.strip_prefix(b"-").unwrap_or(bytes);
    let (mut magnitude, mut count) = leading_digits(*digits.first_chunk()?)?;
    if count == 8
        && let Some((more, further)) = leading_digits(*digits[8..].first_chunk()?)
    {
        (magnitude, count) = (magnitude * POWERS[further] + more, count + further);
    }
    let sign = bytes.len() - digits.len();
    let word = if sign == 0 { magnitude as i64 } else { -(magnitude as i64) };
    (digits.get(count) == Some(&end) && magnitude <= greatest).then_some((word, sign + count))
}

/// The number that the leading digits spell, and how many they are, unless there are none.
#[inline]
fn leading_digits(bytes: [u8; 8]) -> Option<(u64, usize)> {
    const EACH: u64 = u64::MAX / 0xFF;
    let values = u64::from_le_bytes(bytes) ^ (EACH * 0x30);
    // A byte above 9 gets its high bit. A carry spoils only the bytes after such a one.
    let others = (values.wrapping_add(EACH * 0x76) | values) & (EACH * 0x80);
    let count = others.trailing_zeros() / 8;
    // The shift puts zeros before the digits. Then neighbours join: in twos, in fours, and all.
    let ones = values.checked_shl(64 - 8 * count)?;
    let twos = (ones * 10 + (ones >> 8)) & 0x00FF_00FF_00FF_00FF;
    let fours = (twos * 100 + (twos >> 16)) & 0x0000_FFFF_0000_FFFF;
    Some(((fours * 10_000 + (fours >> 32)) & 0xFFFF_FFFF, count as usize))
}
