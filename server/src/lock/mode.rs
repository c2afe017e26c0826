//! PostgreSQL's modes of lock, and which of them conflict.

pub(crate) use tidewell_syntax::ast::LockMode as Mode;
use tidewell_syntax::ast::LockStrength;

/// Bit `n` is set if the mode conflicts with the `n`th, counting from the weakest.
const CONFLICTS: [u8; 8] = [
    0b1000_0000,
    0b1100_0000,
    0b1111_0000,
    0b1111_1000,
    0b1110_1100,
    0b1111_1100,
    0b1111_1110,
    0b1111_1111,
];

pub(super) fn conflict(one: Mode, other: Mode) -> bool {
    CONFLICTS[one as usize] >> other as usize & 1 == 1
}

/// The mode on a row's key that stands for a strength of row lock. That leaves
/// [`Mode::RowExclusive`] for merging into the row: it suits itself and `FOR KEY SHARE`.
pub(crate) fn for_row(strength: LockStrength) -> Mode {
    match strength {
        LockStrength::KeyShare => Mode::AccessShare,
        LockStrength::Share => Mode::Share,
        LockStrength::NoKeyUpdate => Mode::Exclusive,
        LockStrength::Update => Mode::AccessExclusive,
    }
}
