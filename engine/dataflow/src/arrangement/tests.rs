//! A snapshot's scan against a plain sum of its changes.

use std::collections::BTreeMap;
use std::sync::Arc;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tidewell_data::{Batch, Column, Datum, Diff};
use tidewell_plan::Layout;

use super::{Shelving, Snapshot};

fn row(key: i64, is_odd_one: bool) -> [Datum<'static>; 3] {
    let text = if key % 7 == 0 { Datum::Null } else { Datum::from(["a", "b"][key as usize % 2]) };
    [Datum::Word(key), text, Datum::Word(is_odd_one.into())]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    /// Each change is a range of keys with one count, but for a row that differs and a count that does.
    #[test]
    fn ranges_cancel_exactly_as_far_as_they_agree(
        changes in prop::collection::vec((0..900_i64, 0..9000_i64, 0..3000_i64, 0..3000_i64), 2..5),
        shards in 1..3_usize,
        shelves: bool,
    ) {
        let layout = Arc::new(Layout::new(3, Vec::new()));
        let (mut all, mut sums) = (Snapshot::empty(Arc::clone(&layout), shards), BTreeMap::new());
        for (&(start, count, odd_row, odd_count), sign) in changes.iter().zip([1, -1, 1, -1]) {
            let diff = |key| sign * (1 + Diff::from(key == odd_count));
            let rows = Vec::from_iter((start..start + count).map(|key| (row(key, key == odd_row), diff(key))));
            rows.iter().for_each(|(row, diff)| *sums.entry(row.to_vec()).or_default() += diff);
            let column = |at: usize| rows.iter().map(|(row, _)| row[at]).collect::<Column>();
            let batch = Batch::new((0..3).map(column), rows.iter().map(|it| it.1).collect());
            all = all.plus(&Snapshot::arrange(&layout, shards, batch).unwrap());
        }
        if shelves {
            let held = all.bytes_to_merge();
            Shelving { folder: std::env::temp_dir(), own_shards: 0 }.shelve_all(&mut all);
            prop_assert!(all.bytes_to_merge() >= held);
        }
        sums.retain(|_, sum: &mut Diff| *sum != 0);
        let scanned = all.collect(3);
        let scanned = (0..scanned.len()).map(|at| (scanned.row(at).collect(), scanned.diffs[at]));
        prop_assert!(scanned.eq(sums));
    }
}
