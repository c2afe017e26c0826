//! `bit_xor`, from how many rows have each bit set.
//!
//! One wide integer holds all the counts, each in a lane of its own.

use std::sync::LazyLock;

use tidewell_data::numeric::Integer;
use tidewell_data::{Numeric, Result, Type};

use super::sums::{Terms, Total, whole};
use crate::library::{INTEGERS, Library};
use crate::lift::{Output, Row};
use crate::routine::Signature;
use crate::types::info;

/// No count of rows needs more bits.
const LANE: u64 = 64;

static LANES: Terms = Terms { name: "bit_lanes", count: 1, term: spread };

pub(super) fn register(library: &mut Library) {
    LANES.register(library);
    let total: Total = |sums, ty, out| odd_bits(sums, ty).push(out);
    for ty in &INTEGERS {
        let signature = Signature::new(std::slice::from_ref(ty), ty.clone());
        LANES.define(library, "bit_xor", signature, total);
    }
}

fn spread(_: usize, mut row: Row<'_>) -> Result<Numeric> {
    static BYTES: LazyLock<[Integer; 256]> = LazyLock::new(|| {
        std::array::from_fn(|byte| {
            let set = (0..8).filter(|bit| byte >> bit & 1 == 1);
            set.fold(Integer::ZERO, |lanes, bit| &lanes + &Integer::ONE.shift_left(LANE * bit))
        })
    });
    let bytes = (0..).zip(row.take().word().to_le_bytes()).filter(|(_, byte)| *byte != 0);
    let lanes = bytes.map(|(at, byte)| BYTES[usize::from(byte)].shift_left(LANE * 8 * at));
    Ok(Numeric::Finite(lanes.fold(Integer::ZERO, |all, more| &all + &more).into()))
}

/// The word of the bits that an odd number of rows set.
fn odd_bits(sums: &[Numeric], ty: &Type) -> i64 {
    let mut lanes = whole(&sums[0]);
    let mut next = || {
        let higher = lanes.shift_right(LANE);
        let count = &lanes - &higher.shift_left(LANE);
        lanes = higher;
        count.to_i128().unwrap_or_default()
    };
    let width = 8 * info(ty).length;
    let word = (0..width).fold(0, |word, bit| word | i64::from(next() % 2 == 1) << bit);
    word << (64 - width) >> (64 - width)
}
