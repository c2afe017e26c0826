use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

/// How a column's values are drawn from random bits.
#[derive(Clone, Copy, Debug)]
enum Kind {
    Words {
        bits: u32,
        from: i64,
    },
    /// Most are small, so the leading digits tell few apart.
    Skewed,
    WithNulls,
    Text,
}

fn kinds() -> impl Strategy<Value = Vec<(Kind, bool)>> {
    let from = prop::sample::select(vec![0, -5, i64::MIN, i64::MAX - 3]);
    let bits = prop::sample::select(vec![0, 1, 4, 11, 20, 32, 63, 64]);
    let kind = prop_oneof![
        8 => (bits, from).prop_map(|(bits, from)| Kind::Words { bits, from }),
        2 => Just(Kind::Skewed),
        1 => Just(Kind::WithNulls),
        1 => Just(Kind::Text),
    ];
    prop::collection::vec((kind, any::<bool>()), 1..4)
}

fn batch(kinds: &[(Kind, bool)], rows: usize, mut state: u64) -> Batch {
    let mut random = move || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        state ^ state >> 32
    };
    let counts: &[i64] = [&[1][..], &[0], &[-1, 0, 1, 2]][random() as usize % 3];
    let diffs = (0..rows).map(|_| counts[random() as usize % counts.len()]).collect();
    let column = |&(kind, _): &(Kind, bool)| {
        let datum = |n: u64| match kind {
            Kind::Words { bits, from } => {
                Datum::Word(from.wrapping_add_unsigned(n & packing::low_bits(bits)))
            }
            Kind::Skewed => Datum::Word((n >> (n % 64)) as i64),
            Kind::WithNulls if n.is_multiple_of(5) => Datum::Null,
            Kind::WithNulls => Datum::Word(n as i64 % 9),
            Kind::Text => ["", "a", "a long prefix, 1", "a long prefix, 2"][n as usize % 4].into(),
        };
        (0..rows).map(|_| datum(random())).collect()
    };
    Batch::new(kinds.iter().map(column), diffs)
}

fn sizes() -> impl Strategy<Value = usize> {
    prop_oneof![12 => 0..700_usize, 1 => Just(20_000)]
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 100,
        rng_seed: RngSeed::Fixed(1),
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_permutation_is_that_of_a_stable_sort(kinds in kinds(), rows in sizes(), seed: u64) {
        let batch = batch(&kinds, rows, seed);
        let key = |(column, &(_, descending)): (usize, &(Kind, bool))| {
            SortKey { column, direction: Direction { descending, nulls_first: seed % 2 == 0 } }
        };
        let keys: Vec<_> = kinds.iter().enumerate().map(key).collect();
        let mut expected: Vec<u32> = (0..rows as u32).collect();
        expected.sort_by(|&a, &b| compare_rows(&batch, &keys, a, b));
        prop_assert!(permutation(&batch, &keys) == expected);
    }

    #[test]
    fn consolidation_sums_equal_rows(kinds in kinds(), rows in sizes(), seed: u64) {
        let batch = batch(&kinds, rows, seed);
        let order: Vec<usize> = (0..kinds.len()).rev().collect();
        let mut sums = std::collections::BTreeMap::<Vec<_>, i64>::new();
        for row in 0..rows {
            *sums.entry(batch.row(row).collect::<Vec<_>>().into_iter().rev().collect()).or_default()
                += batch.diffs[row];
        }
        sums.retain(|_, sum| *sum != 0);
        let once = batch.clone().consolidate(&order);
        prop_assert!(once.diffs.iter().eq(sums.values()));
        let reversed = once.clone().project(&order);
        prop_assert!(sums.keys().enumerate().all(|(at, row)| reversed.row(at).eq(row.clone())));
        prop_assert!(once.clone().consolidate(&order) == once);
    }
}
