//! Nexmark: people, auctions and bids. The tables keep every event.

mod queries;
mod tables;

use crate::relational::PeerKind;
use crate::relational::suite::Suite;

pub(crate) const SUITE: Suite = Suite {
    title: "Nexmark",
    default_scales: &[1.0],
    peers: &[PeerKind::Postgres, PeerKind::Duckdb],
    postgres_indexes: &["bid (auction)", "auction (seller)"],
    queries: queries::all,
    tables: tables::generate,
};
