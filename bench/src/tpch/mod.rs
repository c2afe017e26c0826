//! A workload derived from TPC-H. Its results are not comparable with published TPC-H results.

pub(crate) mod queries;
pub(crate) mod tables;

use crate::relational::PeerKind;
use crate::relational::suite::Suite;

pub(crate) const SUITE: Suite = Suite {
    title: "TPC-H",
    default_scales: &[0.1, 1.0],
    peers: &[PeerKind::Duckdb, PeerKind::Postgres],
    // The large tables' foreign keys.
    postgres_indexes: &[
        "lineitem (l_partkey, l_suppkey)",
        "lineitem (l_suppkey)",
        "orders (o_custkey)",
        "partsupp (ps_suppkey)",
        "customer (c_nationkey)",
        "supplier (s_nationkey)",
    ],
    queries: queries::all,
    tables: tables::generate,
};
