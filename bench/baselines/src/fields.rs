//! Values as the dataflows hold them, and their text.
//!
//! A date or a time is the number that its digits spell, which orders as it does.

use std::fmt;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub(crate) fn split<const N: usize>(row: &str) -> Result<[&str; N]> {
    let mut fields = [""; N];
    let mut parts = row.split('\t');
    for field in &mut fields {
        *field = parts.next().with_context(|| format!("fewer than {N} fields"))?;
    }
    Ok(fields)
}

/// The number that the digits of `text` spell, padded with zeros to `places` after the point.
pub(crate) fn scaled<T: TryFrom<u64>>(text: &str, places: u32) -> Result<T> {
    let written = text.split_once('.').map_or(0, |(_, fraction)| fraction.len() as u32);
    let padding = places.checked_sub(written).with_context(|| format!("{text} is too precise"))?;
    let digits = text.bytes().filter(u8::is_ascii_digit);
    let number = digits.fold(0, |number, digit| number * 10 + u64::from(digit - b'0'));
    T::try_from(number * 10_u64.pow(padding)).map_err(|_| anyhow!("{text} is too large"))
}

/// Of a number that is not negative.
pub(crate) fn decimal(number: i64, places: usize) -> String {
    let unit = 10_i64.pow(places as u32);
    format!("{}.{:0places$}", number / unit, number % unit)
}

pub(crate) fn date(digits: u32) -> String {
    format!("{:04}-{:02}-{:02}", digits / 10_000, digits / 100 % 100, digits % 100)
}

/// Of digits that end in milliseconds.
pub(crate) fn timestamp(digits: u64) -> String {
    let (day, time) = (date((digits / 1_000_000_000) as u32), digits % 1_000_000_000);
    let (hour, minute, second) = (time / 10_000_000, time / 100_000 % 100, time / 1000 % 100);
    let text = format!("{day} {hour:02}:{minute:02}:{second:02}.{:03}", time % 1000);
    text.trim_end_matches('0').trim_end_matches('.').to_owned()
}

/// A short string held in place, padded with spaces.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Name([u8; 25]);

impl Name {
    pub(crate) fn new(text: &str) -> Result<Self> {
        let mut name = Self([b' '; _]);
        let start = name.0.get_mut(..text.len()).with_context(|| format!("{text} is too long"))?;
        start.copy_from_slice(text.as_bytes());
        Ok(name)
    }
}

impl fmt::Display for Name {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(String::from_utf8_lossy(&self.0).trim_end())
    }
}

/// A string whose clones share its bytes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Text(pub(crate) Arc<str>);

impl Serialize for Text {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.0)
    }
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer).map(|text| Self(text.into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_come_back_as_they_were_written() -> Result<()> {
        assert_eq!(decimal(scaled("17", 2)?, 2), "17.00");
        assert_eq!(date(scaled("1995-03-05", 0)?), "1995-03-05");
        for text in ["2015-07-01 00:00:10", "2015-07-01 23:59:00.05"] {
            assert_eq!(timestamp(scaled(text, 3)?), text);
        }
        assert!(scaled::<u8>("2.56", 2).is_err());
        Ok(())
    }
}
