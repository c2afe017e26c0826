//! A position in PostgreSQL's write-ahead log: the type `pg_lsn`.

use std::fmt;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Lsn(pub u64);

impl Lsn {
    /// Two numbers of up to eight hexadecimal digits, with a slash between them.
    pub fn parse(text: &str) -> Option<Self> {
        let half = |digits: &str| {
            let is_plain = digits.len() <= 8 && digits.bytes().all(|it| it.is_ascii_hexdigit());
            u64::from_str_radix(digits, 16).ok().filter(|_| is_plain)
        };
        let (high, low) = text.split_once('/')?;
        Some(Self(half(high)? << 32 | half(low)?))
    }

    pub fn from_word(word: i64) -> Self {
        Self((word ^ i64::MIN) as u64)
    }

    /// As a column stores it.
    pub fn word(self) -> i64 {
        self.0 as i64 ^ i64::MIN
    }
}

impl fmt::Display for Lsn {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:X}/{:X}", self.0 >> 32, self.0 as u32)
    }
}
