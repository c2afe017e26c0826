//! A query's rows as text, and whether two systems gave the same.

use std::pin::pin;

use anyhow::{Context, Result, bail};
use futures_util::TryStreamExt;
use tokio_postgres::Client;

/// The relative error allowed in a float.
const TOLERANCE: f64 = 1e-9;

/// The rows that a view must have, in any order.
pub(super) struct Answer {
    source: &'static str,
    /// The columns that the source computed as floats. All others must be equal.
    floats: Vec<usize>,
    rows: Vec<Row>,
}

#[derive(Debug, PartialEq, PartialOrd)]
struct Row {
    exact: String,
    floats: Vec<f64>,
}

impl Answer {
    /// Each line is a row in COPY's text format.
    pub(super) fn new(source: &'static str, text: &str, floats: Vec<usize>) -> Self {
        Self { source, rows: sorted_rows(text, &floats), floats }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub(super) fn check(&self, view: &str) -> Result<()> {
        let (ours, theirs) = (sorted_rows(view, &self.floats), &self.rows);
        let same =
            ours.iter().zip(theirs).take_while(|(ours, theirs)| ours.matches(theirs)).count();
        if same < ours.len().max(theirs.len()) {
            bail!(
                "the view has {} rows and {} has {}; the first that differ are\n  {:?}\n  {:?}",
                ours.len(),
                self.source,
                theirs.len(),
                ours.get(same),
                theirs.get(same)
            );
        }
        Ok(())
    }
}

/// The rows of a query, in COPY's text format.
pub(super) async fn read(client: &Client, query: &str) -> Result<String> {
    let read = async {
        let mut chunks = pin!(client.copy_out(&format!("COPY ({query}) TO STDOUT")).await?);
        let mut bytes = Vec::new();
        while let Some(chunk) = chunks.try_next().await? {
            bytes.extend_from_slice(&chunk);
        }
        anyhow::Ok(String::from_utf8(bytes)?)
    };
    read.await.with_context(|| format!("cannot read {query:.200}"))
}

impl Row {
    fn new(line: &str, floats: &[usize]) -> Self {
        let mut row = Self { exact: String::with_capacity(line.len() + 1), floats: Vec::new() };
        for (column, field) in line.split('\t').enumerate() {
            let float = floats.contains(&column).then(|| field.parse::<f64>().ok()).flatten();
            match float.filter(|float| float.is_finite()) {
                Some(float) => row.floats.push(float),
                None => row.exact += unpadded(field),
            }
            row.exact.push('\t');
        }
        row
    }

    fn matches(&self, other: &Self) -> bool {
        let is_near = |(a, b): (&f64, &f64)| (a - b).abs() <= TOLERANCE * a.abs().max(b.abs());
        self.exact == other.exact
            && self.floats.len() == other.floats.len()
            && self.floats.iter().zip(&other.floats).all(is_near)
    }
}

fn sorted_rows(text: &str, floats: &[usize]) -> Vec<Row> {
    let mut rows: Vec<_> = text.lines().map(|line| Row::new(line, floats)).collect();
    rows.sort_unstable_by(|a, b| a.partial_cmp(b).expect("the floats are finite"));
    rows
}

/// Without the spaces that end a `char(n)`, or the zeros that end a fraction.
fn unpadded(field: &str) -> &str {
    let is_number = || field.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'.' | b'-'));
    if field.contains('.') && is_number() {
        field.trim_end_matches('0').trim_end_matches('.')
    } else {
        field.trim_end_matches(' ')
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_order_padding_and_the_last_digits_of_floats_may_differ() {
        let answer = Answer::new("a peer", "a\t10.50\t0.3333333333333\nb\t20\t\\N\n", vec![2]);
        answer.check("b  \t20.00\t\\N\na\t10.5\t0.33333333333333333333\n").unwrap();
        for wrong in [
            "a\t10.50\t0.3333333333333\n",
            "a\t10.50\t0.3333333333333\nb\t20\t\\N\nb\t20\t\\N\n",
            "a\t10.50000000000001\t0.3333333333333\nb\t20\t\\N\n",
            "a\t10.50\t0.333333\nb\t20\t\\N\n",
            "a\t10.50\t0.3333333333333\nb\t2\t\\N\n",
            "a\t10.50\t0.3333333333333\nb\t20\t0\n",
        ] {
            assert!(answer.check(wrong).is_err(), "{wrong}");
        }
    }
}
