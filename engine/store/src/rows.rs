//! Rows as bytes, a column at a time. A list of integers is its least, and each one's distance
//! from that in as few bytes as the greatest needs.

use std::ops::Range;

use tidewell_data::{Batch, Column};

use crate::item::{Input, put_number};

/// The most values in a piece of several rows, which bounds what its bytes can decode to.
const MOST_VALUES: usize = 1 << 18;
const PIECE_ROWS: usize = 1 << 14;
const PIECE_BYTES: usize = 1 << 20;

const HAS_BYTES: u8 = 1;
const HAS_NULLS: u8 = 2;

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
    for column in &rows.columns {
        let bytes = column.bytes_of(piece.clone());
        let has_nulls = column.may_have_nulls() && piece.clone().any(|row| column.is_null(row));
        out.push(
            if bytes.is_some() { HAS_BYTES } else { 0 } | if has_nulls { HAS_NULLS } else { 0 },
        );
        if has_nulls {
            let bit = |first, row| u8::from(column.is_null(row)) << (row - first);
            let byte =
                |first| (first..piece.end.min(first + 8)).map(|row| bit(first, row)).sum::<u8>();
            out.extend(piece.clone().step_by(8).map(byte));
        }
        match bytes {
            None => put_integers(&column.words()[piece.clone()], out),
            Some(bytes) => {
                let lengths = piece.clone().map(|row| column.bytes(row).len() as i64);
                put_integers(&lengths.collect::<Vec<_>>(), out);
                out.extend_from_slice(bytes);
            }
        }
    }
}

/// The number of rows and of columns.
pub(crate) fn shape(input: &mut Input<'_>) -> Option<(usize, usize)> {
    let (count, width) = (input.count()?, input.count()?);
    let values = count.checked_mul(width.checked_add(1)?)?;
    (count == 1 || (1..=MOST_VALUES).contains(&values)).then_some((count, width))
}

pub(crate) fn decode(bytes: &[u8]) -> Option<Batch> {
    let input = &mut Input(bytes);
    let (count, width) = shape(input)?;
    let diffs = integers(input, count)?;
    let columns: Vec<_> = (0..width).map(|_| column(input, count)).collect::<Option<_>>()?;
    input.0.is_empty().then(|| Batch::new(columns, diffs))
}

fn column(input: &mut Input<'_>, count: usize) -> Option<Column> {
    let kind = input.byte().filter(|kind| kind & !(HAS_BYTES | HAS_NULLS) == 0)?;
    let mut nulls = Vec::new();
    if kind & HAS_NULLS != 0 {
        let bits = input.take(count.div_ceil(8))?;
        nulls.extend((0..count).map(|row| bits[row / 8] >> (row % 8) & 1 == 1));
    }
    let mut words = integers(input, count)?;
    if nulls.iter().zip(&words).any(|(&is_null, &word)| is_null && word != 0) {
        return None;
    }
    if kind & HAS_BYTES == 0 {
        return Some(Column::from_parts(words, None, nulls));
    }
    let mut end = 0_i64;
    for word in &mut words {
        end = end.checked_add(*word).filter(|_| *word >= 0)?;
        *word = end;
    }
    Some(Column::from_parts(words, Some(input.take(end.try_into().ok()?)?.to_vec()), nulls))
}

fn put_integers(integers: &[i64], out: &mut Vec<u8>) {
    fn put<const N: usize>(integers: &[i64], least: i64, out: &mut Vec<u8>) {
        let start = out.len();
        out.resize(start + N * integers.len(), 0);
        for (room, integer) in out[start..].as_chunks_mut::<N>().0.iter_mut().zip(integers) {
            room.copy_from_slice(&integer.wrapping_sub(least).to_le_bytes()[..N]);
        }
    }
    let bounds = |(least, most): (i64, i64), &it: &i64| (least.min(it), most.max(it));
    let (least, most) = integers.iter().fold((i64::MAX, i64::MIN), bounds);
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
