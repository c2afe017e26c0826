//! Rows as bytes, a column at a time. A list of integers is its least, and each one's distance
//! from that in as few bytes as the greatest needs.

use std::ops::Range;

use tidewell_data::{Batch, Column, Datum, bounds};

use crate::item::{Input, put_number};

/// The most values in a piece of several rows, which bounds what its bytes can decode to.
const MOST_VALUES: usize = 1 << 18;
const PIECE_ROWS: usize = 1 << 14;
const PIECE_BYTES: usize = 1 << 20;

const HAS_BYTES: u8 = 1;
const HAS_NULLS: u8 = 2;
/// Some values of a column of bytes are words, of eight bytes each.
const HAS_WORDS: u8 = 4;

/// Rows in the form that the store gives them, for those who send them or put them aside.
pub fn to_bytes(rows: &Batch) -> Vec<u8> {
    let mut bytes = Vec::new();
    pieces(rows).for_each(|piece| encode(rows, piece, &mut bytes));
    bytes
}

/// `None` if the bytes did not come from [`to_bytes`].
pub fn from_bytes(bytes: &[u8]) -> Option<Batch> {
    let (mut input, mut rows) = (Input(bytes), Batch::default());
    while !input.0.is_empty() {
        rows.append(decode_piece(&mut input)?);
    }
    Some(rows)
}

/// Cuts rows into pieces that are encoded one at a time.
pub(crate) fn pieces(rows: &Batch) -> impl Iterator<Item = Range<usize>> {
    let by_size = rows.len() / (rows.bytes() / PIECE_BYTES + 1);
    let step = by_size.min(PIECE_ROWS).min(MOST_VALUES / (rows.width() + 1)).max(1);
    (0..rows.len()).step_by(step).map(move |start| start..rows.len().min(start + step))
}

pub(crate) fn encode(rows: &Batch, piece: Range<usize>, out: &mut Vec<u8>) {
    put_number(out, piece.len() as u64);
    put_number(out, rows.width() as u64);
    put_integers(&rows.diffs[piece.clone()], out);
    rows.columns.iter().for_each(|column| put_column(column, piece.clone(), out));
}

fn put_column(column: &Column, piece: Range<usize>, out: &mut Vec<u8>) {
    let values = piece.clone().map(|row| column.get(row));
    let is_word = |value: Datum<'_>| matches!(value, Datum::Word(_));
    let words = column.nullable_words();
    let has_nulls = column.may_have_nulls() && values.clone().any(Datum::is_null);
    let has_words = words.is_none() && column.may_have_nulls() && values.clone().any(is_word);
    let flags = [(words.is_none(), HAS_BYTES), (has_nulls, HAS_NULLS), (has_words, HAS_WORDS)];
    out.push(flags.iter().map(|&(is_set, flag)| u8::from(is_set) * flag).sum());
    let mut put_bits = |test: &dyn Fn(Datum<'_>) -> bool| {
        let bit = |first, row| u8::from(test(column.get(row))) << (row - first);
        let byte = |first| (first..piece.end.min(first + 8)).map(|row| bit(first, row)).sum::<u8>();
        out.extend(piece.clone().step_by(8).map(byte));
    };
    if has_nulls {
        put_bits(&|value| value.is_null());
    }
    if has_words {
        put_bits(&is_word);
    }
    if let Some(words) = words {
        return put_integers(&words[piece], out);
    }
    let length = |value| if is_word(value) { size_of::<i64>() } else { value.bytes().len() };
    put_integers(&values.clone().map(|value| length(value) as i64).collect::<Vec<_>>(), out);
    if let Some((ends, bytes)) = column.dense_bytes() {
        let start = piece.start.checked_sub(1).map_or(0, |before| ends[before] as usize);
        return out.extend_from_slice(&bytes[start..ends[piece.end - 1] as usize]);
    }
    values.for_each(|value| match value {
        Datum::Word(word) => out.extend_from_slice(&word.to_le_bytes()),
        other => out.extend_from_slice(other.bytes()),
    });
}

/// The number of rows and of columns.
pub(crate) fn shape(input: &mut Input<'_>) -> Option<(usize, usize)> {
    let (count, width) = (input.count()?, input.count()?);
    let values = count.checked_mul(width.checked_add(1)?)?;
    (count == 1 || (1..=MOST_VALUES).contains(&values)).then_some((count, width))
}

pub(crate) fn decode(bytes: &[u8]) -> Option<Batch> {
    let input = &mut Input(bytes);
    decode_piece(input).filter(|_| input.0.is_empty())
}

fn decode_piece(input: &mut Input<'_>) -> Option<Batch> {
    let (count, width) = shape(input)?;
    let diffs = integers(input, count)?;
    let columns: Vec<_> = (0..width).map(|_| column(input, count)).collect::<Option<_>>()?;
    Some(Batch::new(columns, diffs))
}

fn column(input: &mut Input<'_>, count: usize) -> Option<Column> {
    let is_known =
        |kind: &u8| kind & !HAS_NULLS == 0 || kind & !(HAS_NULLS | HAS_WORDS) == HAS_BYTES;
    let kind = input.byte().filter(is_known)?;
    let mut bits = |flag| input.take(if kind & flag == 0 { 0 } else { count.div_ceil(8) });
    let (nulls, words) = (bits(HAS_NULLS)?, bits(HAS_WORDS)?);
    let is_set =
        |bits: &[u8], row: usize| bits.get(row / 8).is_some_and(|it| it >> (row % 8) & 1 == 1);
    let mut numbers = integers(input, count)?;
    if !nulls.is_empty() && (0..count).any(|row| is_set(nulls, row) && numbers[row] != 0) {
        return None;
    }
    if kind & HAS_BYTES == 0 {
        let column = Column::from_words(numbers);
        return Some(if kind == 0 { column } else { column.with_nulls(|row| is_set(nulls, row)) });
    }
    let mut end = 0_i64;
    for number in &mut numbers {
        end = end.checked_add(*number).filter(|_| *number >= 0)?;
        *number = end;
    }
    let column = Column::from_bytes(numbers, input.take(end.try_into().ok()?)?.to_vec());
    if kind == HAS_BYTES {
        return Some(column);
    }
    let value = |(row, value): (usize, _)| match Datum::bytes(value) {
        _ if is_set(nulls, row) => Some(Datum::Null),
        bytes if is_set(words, row) => {
            Some(Datum::Word(i64::from_le_bytes(bytes.try_into().ok()?)))
        }
        _ => Some(value),
    };
    column.iter().enumerate().map(value).collect()
}

fn put_integers(integers: &[i64], out: &mut Vec<u8>) {
    fn put<const N: usize>(integers: &[i64], least: i64, out: &mut Vec<u8>) {
        let start = out.len();
        out.resize(start + N * integers.len(), 0);
        for (room, integer) in out[start..].as_chunks_mut::<N>().0.iter_mut().zip(integers) {
            room.copy_from_slice(&integer.wrapping_sub(least).to_le_bytes()[..N]);
        }
    }
    let (least, most) = bounds(integers);
    put_number(out, (least << 1 ^ least >> 63) as u64);
    let size = match most.abs_diff(least) {
        0 => 0,
        spread => (spread.ilog2() / 8 + 1).next_power_of_two() as u8,
    };
    out.push(size);
    match size {
        0 => {}
        1 => put::<1>(integers, least, out),
        2 => put::<2>(integers, least, out),
        4 => put::<4>(integers, least, out),
        _ => put::<8>(integers, least, out),
    }
}

fn integers(input: &mut Input<'_>, count: usize) -> Option<Vec<i64>> {
    fn get<const N: usize>(input: &mut Input<'_>, count: usize, least: i64) -> Option<Vec<i64>> {
        let widen = |distance: &[u8; N]| {
            let mut bytes = [0; 8];
            bytes[..N].copy_from_slice(distance);
            least.wrapping_add(i64::from_le_bytes(bytes))
        };
        Some(input.take(N * count)?.as_chunks().0.iter().map(widen).collect())
    }
    let folded = input.number()?;
    let least = (folded >> 1) as i64 ^ -((folded & 1) as i64);
    match input.byte()? {
        0 => Some(vec![least; count]),
        1 => get::<1>(input, count, least),
        2 => get::<2>(input, count, least),
        4 => get::<4>(input, count, least),
        8 => get::<8>(input, count, least),
        _ => None,
    }
}
