//! The state that can be undone must show what a cell of the live rows shows.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tidewell_data::sort::{Direction, SortKey};
use tidewell_data::{Array, Type, key};
use tidewell_plan::physical::FirstBy;

use super::*;

/// Two spellings of zero, and two of NaN.
const FLOATS: [f64; 6] = [0.0, -0.0, 1.5, -7.0, f64::NAN, -f64::NAN];

#[derive(Clone, Debug)]
struct Row {
    word: Option<i64>,
    float: Option<usize>,
    array: Option<Vec<Option<usize>>>,
}

fn row() -> impl Strategy<Value = Row> {
    let float = || prop::option::weighted(0.8, 0..FLOATS.len());
    let word = prop::option::of(prop_oneof![5 => -3..4i64, 1 => any::<i64>()]);
    (word, float(), prop::option::of(prop::collection::vec(float(), 0..9)))
        .prop_map(|(word, float, array)| Row { word, float, array })
}

/// The columns are the word, the float, the float's key and the array.
fn batch(rows: &[Row], diff: i64) -> Batch {
    let float = |at: &Option<usize>| at.map_or(Datum::Null, |at| FLOATS[at].into());
    let words = rows.iter().map(|row| row.word.map_or(Datum::Null, Datum::Word)).collect();
    let floats: Column = rows.iter().map(|row| float(&row.float)).collect();
    let keys = key::canonical(&floats, &Type::Float8);
    let mut arrays = Column::default();
    for row in rows {
        match row.array.as_ref().map(|array| Array::list(array.iter().map(float).collect())) {
            Some(array) => arrays.push_with(|bytes| array.encode(bytes)),
            None => arrays.push_null(),
        }
    }
    Batch::new(vec![words, floats, keys, arrays], vec![diff; rows.len()])
}

fn result(of: &Aggregation, retractions: Retractions, batches: &[Batch]) -> Column {
    let (mut state, mut out) = (for_aggregate(of, retractions), Column::default());
    state.resize(1);
    batches.iter().for_each(|batch| state.update(&vec![0; batch.len()], batch));
    state.finish(0, &mut out).unwrap();
    out
}

/// Some of the deletes come before their inserts, as they may within one time.
fn check(function: Accumulate, value: usize, kept: &[Row], deleted: &[Row]) {
    let of = Aggregation { function, value, distinct: None };
    let (early, late) = deleted.split_at(deleted.len() / 2);
    let changes = [batch(early, -1), batch(kept, 2), batch(deleted, 1), batch(late, -1)];
    let expected = result(&of, Retractions::Never, &[batch(kept, 1)]);
    assert_eq!(result(&of, Retractions::Possible, &changes), expected, "{of:?}");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn deleted_rows_leave_no_trace(
        kept in prop::collection::vec(row(), 0..5),
        deleted in prop::collection::vec(row(), 0..5),
    ) {
        let check = |function, value| check(function, value, &kept, &deleted);
        for greatest in [false, true] {
            let direction = Direction { descending: greatest, nulls_first: false };
            check(Accumulate::First(SortKey { column: 0, direction }), 0);
            check(Accumulate::First(SortKey { column: 2, direction }), 1);
            check(Accumulate::FirstBy(FirstBy { greatest, payload_key: 2, payload: 1 }), 0);
            check(Accumulate::FirstBy(FirstBy { greatest, payload_key: 0, payload: 0 }), 2);
        }
        check(Accumulate::BitOr, 0);
        check(Accumulate::BitAnd, 0);
        check(Accumulate::Sketch, 2);
        for element in [Type::Float8, Type::Int8] {
            check(Accumulate::SetUnion(element.clone()), 3);
            check(Accumulate::SetIntersect(element), 3);
        }
    }
}

#[test]
fn a_sketch_shrinks_to_the_estimate_of_its_live_rows() {
    let rows: Vec<_> = (0..9000).map(|n| Row { word: Some(n), float: None, array: None }).collect();
    for live in [0, 100, 2150, 2250, 6000] {
        check(Accumulate::Sketch, 0, &rows[..live], &rows[live..]);
    }
}

#[test]
fn a_cell_keeps_only_its_winner() {
    let function = Accumulate::First(SortKey::ascending(0));
    let of = Aggregation { function, value: 0, distinct: None };
    let rows = Batch::new(vec![Column::from_words((0..1000).collect())], vec![1; 1000]);
    let [winner, all] = [Retractions::Never, Retractions::Possible].map(|retractions| {
        let mut state = for_aggregate(&of, retractions);
        state.resize(1);
        state.update(&[0; 1000], &rows);
        state.state_bytes()
    });
    assert!(winner < 200 && all > 3 * 1000, "{winner} and {all}");
}
