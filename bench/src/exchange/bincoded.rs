//! bincode, with integers of fixed width, and strings that are borrowed from the bytes.

use anyhow::Result;

use super::Codec;
use super::rows::{Fields, Row, Values, digest_all};

pub(super) struct Bincoded<'a, R> {
    rows: &'a [R],
    bytes: Vec<u8>,
}

impl<'a, R: Row> Bincoded<'a, R> {
    pub(super) fn new(rows: &'a [R]) -> Self {
        Self { rows, bytes: Vec::new() }
    }

    fn decode(&self) -> Result<Vec<R::Borrowed<'_>>> {
        Ok(bincode::deserialize(&self.bytes)?)
    }
}

impl<R: Row> Codec for Bincoded<'_, R> {
    fn encode(&mut self) -> Result<()> {
        self.bytes.clear();
        Ok(bincode::serialize_into(&mut self.bytes, self.rows)?)
    }

    fn encoded_bytes(&self) -> usize {
        self.bytes.len()
    }

    fn read(&mut self) -> Result<u64> {
        Ok(digest_all(&self.decode()?))
    }

    fn values(&mut self) -> Result<Vec<Values>> {
        Ok(self.decode()?.iter().map(Fields::values).collect())
    }
}
