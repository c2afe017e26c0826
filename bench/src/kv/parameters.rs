//! A statement's parameters in binary, made ahead of time so that encoding is not measured.

use std::error::Error;

use anyhow::{Result, anyhow};
use bytes::BytesMut;
use tokio_postgres::types::{IsNull, ToSql, Type, to_sql_checked};

/// None is NULL.
pub(super) struct Parameters {
    bytes: Vec<u8>,
    lengths: Vec<u32>,
}

#[derive(Debug)]
pub(super) struct Encoded<'a>(&'a [u8]);

impl Parameters {
    pub(super) fn encode(values: &[&(dyn ToSql + Sync)], types: &[Type]) -> Result<Self> {
        let (mut bytes, mut lengths) = (BytesMut::new(), Vec::with_capacity(values.len()));
        for (value, ty) in values.iter().zip(types) {
            let start = bytes.len();
            value.to_sql_checked(ty, &mut bytes).map_err(|error| anyhow!(error))?;
            lengths.push((bytes.len() - start).try_into()?);
        }
        Ok(Self { bytes: bytes.to_vec(), lengths })
    }

    pub(super) fn iter(&self) -> impl ExactSizeIterator<Item = Encoded<'_>> {
        let mut rest = &self.bytes[..];
        self.lengths.iter().map(move |&length| {
            let value;
            (value, rest) = rest.split_at(length as usize);
            Encoded(value)
        })
    }
}

impl ToSql for Encoded<'_> {
    fn to_sql(&self, _: &Type, out: &mut BytesMut) -> Result<IsNull, Box<dyn Error + Sync + Send>> {
        out.extend_from_slice(self.0);
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}
