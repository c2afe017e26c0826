//! A table's part in partitioning, to its stored form and back.

use std::sync::Arc;

use tidewell_data::{Result, Type, Value};
use tidewell_plan::ArrangementId;

use super::types::column;
use super::{damaged, form};
use crate::catalog::{Bound, Limit, Range};
use crate::{Kinship, Partitioning};

pub(super) fn save(kinship: &Kinship) -> Option<form::Kinship> {
    let limit = |limit: &Limit<Value>| match limit {
        Limit::Min => form::Limit::Min,
        Limit::At(Value::Word(word)) => form::Limit::Word(*word),
        Limit::At(value) => form::Limit::Bytes(value.datum().bytes().to_vec()),
        Limit::Max => form::Limit::Max,
    };
    let bound = |bound: &Bound| bound.limits.iter().map(limit).collect();
    let range = |Range { partition, from, to }: &Range| form::Range {
        partition: partition.0,
        from: bound(from),
        to: bound(to),
    };
    match kinship {
        Kinship::Parent(of) => Some(form::Kinship::Parent {
            key: of.key.iter().map(|(at, _)| *at).collect(),
            ranges: of.ranges.iter().map(range).collect(),
            default: of.default.map(|id| id.0),
        }),
        Kinship::Partition { parent } => Some(form::Kinship::PartitionOf(parent.0)),
        Kinship::None | Kinship::Facade { .. } => None,
    }
}

/// For a table whose stored row has these types.
pub(super) fn restore(stored: Option<&form::Kinship>, types: &[Type]) -> Result<Kinship> {
    let (key, ranges, default) = match stored {
        None => return Ok(Kinship::None),
        Some(form::Kinship::PartitionOf(id)) => {
            return Ok(Kinship::Partition { parent: ArrangementId(*id) });
        }
        Some(form::Kinship::Parent { key, ranges, default }) => (key, ranges, default),
    };
    let parts = key.iter().map(|&at| Ok((at, column(types, at)?.ty)));
    let bare = Partitioning::new(parts.collect::<Result<_>>()?);
    let limit = |limit: &form::Limit| match limit {
        form::Limit::Min => Limit::Min,
        form::Limit::Word(word) => Limit::At(Value::Word(*word)),
        form::Limit::Bytes(bytes) => Limit::At(Value::Bytes(bytes.as_slice().into())),
        form::Limit::Max => Limit::Max,
    };
    let bound = |limits: &[form::Limit]| match limits.len() == key.len() {
        true => Ok(bare.bound(limits.iter().map(limit).collect())),
        false => Err(damaged("a bound is not one of the partition key")),
    };
    let range = |form::Range { partition, from, to }: &form::Range| {
        Ok(Range { partition: ArrangementId(*partition), from: bound(from)?, to: bound(to)? })
    };
    let (ranges, default) =
        (ranges.iter().map(range).collect::<Result<_>>()?, default.map(ArrangementId));
    Ok(Kinship::Parent(Arc::new(Partitioning { ranges, default, ..bare })))
}
