//! Roles and databases as they are stored. Those that are built in are stored once they change.

use std::collections::BTreeMap;

use serde::Serialize;
use tidewell_data::Result;

use super::form::{Shared, VERSION};
use super::restore::{decode, within};
use crate::access::{Cluster, Swap};

pub(super) const ROLE_PREFIX: &str = "role/";
pub(super) const DATABASE_PREFIX: &str = "database/";

/// The cluster whose edits have left these values.
pub fn restore_cluster(values: &BTreeMap<String, Vec<u8>>) -> Result<Cluster> {
    let mut cluster = Cluster::default();
    for (key, bytes) in values {
        if key.starts_with(ROLE_PREFIX) {
            cluster.put_role(decode::<Shared<_>>(bytes).map_err(within(key))?.value);
        } else {
            cluster.put_database(decode::<Shared<_>>(bytes).map_err(within(key))?.value);
        }
    }
    Ok(cluster)
}

pub(super) fn encode<T: Serialize>(swap: &Swap<T>) -> Option<serde_json::Result<Vec<u8>>> {
    swap.after.as_ref().map(|value| serde_json::to_vec(&Shared { version: VERSION, value }))
}
