//! Reading answers exactly, and comparing them between servers.

use std::error::Error;

use anyhow::{Context, Result, ensure};
use tokio_postgres::types::{FromSql, Type};
use tokio_postgres::{Client, SimpleQueryMessage};

/// A `numeric` with at most four decimals, in ten-thousandths.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Amount(pub(super) i64);

impl Amount {
    pub(super) fn of_cents(cents: i64) -> Self {
        Self(cents * 100)
    }

    /// The binary form has a count, a weight, a sign, a scale, and then digits in base 10,000.
    fn decode(raw: &[u8]) -> Option<Self> {
        let (&[_, weight, sign, _], digits) = raw.as_chunks::<2>().0.split_first_chunk()?;
        let mut total = 0_i64;
        let powers = (i32::MIN..=i32::from(i16::from_be_bytes(weight)) + 1).rev();
        for (power, &digit) in powers.zip(digits).filter(|(_, digit)| **digit != [0, 0]) {
            let unit = 10_000_i64.checked_pow(power.try_into().ok()?)?;
            total = total.checked_add(unit.checked_mul(u16::from_be_bytes(digit).into())?)?;
        }
        match u16::from_be_bytes(sign) {
            0 => Some(Self(total)),
            0x4000 => Some(Self(-total)),
            _ => None,
        }
    }
}

impl FromSql<'_> for Amount {
    fn from_sql(_: &Type, raw: &[u8]) -> Result<Self, Box<dyn Error + Sync + Send>> {
        Ok(Self::decode(raw).ok_or("not a whole number of ten-thousandths")?)
    }

    fn accepts(column: &Type) -> bool {
        *column == Type::NUMERIC
    }
}

/// Requires `view` to hold the rows that `reference` gives for `query`, in any order.
pub(super) async fn check_view(
    client: &Client,
    view: &str,
    reference: &Client,
    query: &str,
) -> Result<()> {
    let found = sorted_rows(client, &format!("SELECT * FROM {view}")).await?;
    let expected = sorted_rows(reference, query).await?;
    for at in 0..found.len().max(expected.len()) {
        let (found, expected) = (found.get(at), expected.get(at));
        ensure!(found == expected, "WRONG ANSWER: {view} has {found:?} in place of {expected:?}");
    }
    Ok(())
}

async fn sorted_rows(client: &Client, sql: &str) -> Result<Vec<Vec<Option<String>>>> {
    let mut rows = Vec::new();
    for message in client.simple_query(sql).await.with_context(|| format!("{sql:.200}"))? {
        if let SimpleQueryMessage::Row(row) = message {
            rows.push((0..row.len()).map(|at| row.get(at).map(str::to_owned)).collect());
        }
    }
    rows.sort();
    Ok(rows)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decode(words: &[u16]) -> Option<i64> {
        let raw: Vec<_> = words.iter().flat_map(|word| word.to_be_bytes()).collect();
        Amount::decode(&raw).map(|amount| amount.0)
    }

    #[test]
    fn an_amount_is_exact_or_refused() {
        assert_eq!(decode(&[3, 1, 0, 2, 1, 2345, 6700]), Some(123_456_700));
        assert_eq!(decode(&[1, u16::MAX, 0x4000, 4, 5]), Some(-5));
        assert_eq!(decode(&[0, 0, 0, 2]), Some(0));
        assert_eq!(decode(&[3, 0, 0, 5, 1, 0, 1000]), None);
        assert_eq!(decode(&[0, 0, 0xC000, 0]), None);
    }
}
