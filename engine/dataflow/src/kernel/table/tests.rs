//! The tables against plain maps, through every change of codec and of bucket.

use std::collections::BTreeMap;
use std::sync::Arc;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tidewell_data::{Batch, Column, Datum, Diff, Value};

use super::codec::WIDE_NULL;
use super::{Groups, Rows};

type Row = Vec<Value>;

/// Values of one column in one batch, from a few or from many.
fn kind() -> impl Strategy<Value = BoxedStrategy<Value>> {
    let words = |range: std::ops::Range<i64>| Just(range.prop_map(Value::Word).boxed());
    let extremes =
        [i32::MAX.into(), i32::MIN.into(), i64::MAX, i64::MIN, WIDE_NULL].map(Value::Word);
    let texts = (0..300_u32).prop_map(|n| Value::Bytes(n.to_string().into_bytes().into()));
    prop_oneof![
        8 => words(0..2),
        8 => words(-400..400),
        1 => words(1 << 40..(1 << 40) + 3),
        1 => Just(prop::sample::select(extremes.to_vec()).boxed()),
        1 => Just(texts.boxed()),
        2 => Just(prop_oneof![Just(Value::Null), Just(Value::Word(0))].boxed()),
    ]
}

fn batches() -> impl Strategy<Value = Vec<Vec<(Row, Diff)>>> {
    let diff = || prop_oneof![2000 => Just(1), 300 => -2..3_i64, 1 => Just(1 << 40)];
    let batch = prop::collection::vec(kind(), 3)
        .prop_flat_map(move |kinds| prop::collection::vec((kinds, diff()), 1..500));
    prop::collection::vec(batch, 1..6)
}

fn batch_of(rows: &[(Row, Diff)]) -> Batch {
    let column = |at: usize| {
        let plain: Column = rows.iter().map(|(row, _)| row[at].datum()).collect();
        plain.encoded().unwrap_or(plain)
    };
    Batch::new((0..3).map(column), rows.iter().map(|&(_, diff)| diff).collect())
}

fn row_of(columns: &[Arc<Column>], row: usize) -> Row {
    columns.iter().map(|column| column.get(row)).map(Datum::to_value).collect()
}

/// The rows that the keys of `probe` find, each key counted once.
fn found(table: &Rows, keys: usize, probe: &Batch) -> BTreeMap<Row, Diff> {
    let (mut sums, mut firsts) = (BTreeMap::new(), BTreeMap::new());
    let mut found = table.find(probe);
    while let Some((values, finders)) = table.matches(&mut found) {
        for (at, &finder) in finders.iter().enumerate() {
            let key = row_of(&probe.columns[..keys], finder as usize);
            if *firsts.entry(key.clone()).or_insert(finder) == finder {
                *sums.entry([key, row_of(&values.columns, at)].concat()).or_default() +=
                    values.diffs[at];
            }
        }
    }
    sums.retain(|_, sum| *sum != 0);
    sums
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 60, ..Default::default() })]

    #[test]
    fn rows_are_found_until_they_are_taken_back(batches in batches(), keys in 0..=3_usize, once: bool) {
        let mut batches = batches;
        batches.iter_mut().flatten().filter(|_| once).for_each(|(_, diff)| *diff = 1);
        let (mut table, mut model) = (Rows::new(keys, 3 - keys), BTreeMap::<Row, Diff>::new());
        let mut distinct = batches.concat();
        distinct.sort();
        distinct.dedup_by(|a, b| a.0[..keys] == b.0[..keys]);
        let negated = |rows: &Vec<(Row, Diff)>| rows.iter().map(|(row, n)| (row.clone(), -n)).collect();
        for rows in batches.iter().cloned().chain(batches.iter().map(negated)) {
            table.insert(&batch_of(&rows));
            rows.into_iter().for_each(|(row, diff)| *model.entry(row).or_default() += diff);
            model.retain(|_, sum| *sum != 0);
            prop_assert_eq!(&found(&table, keys, &batch_of(&distinct)), &model);
        }
    }

    #[test]
    fn groups_keep_their_numbers(batches in batches(), keys in 0..=3_usize) {
        let (mut groups, mut model) = (Groups::new(keys), Vec::<Row>::new());
        for rows in &batches {
            let numbers = groups.number(&batch_of(rows).columns[..keys], rows.len());
            for ((row, _), number) in rows.iter().zip(numbers) {
                if !model.iter().any(|known| known[..] == row[..keys]) {
                    model.push(row[..keys].to_vec());
                }
                prop_assert_eq!(&model[number as usize][..], &row[..keys]);
            }
            for group in (0..model.len()).rev().step_by(3) {
                groups.swap_remove(group as u32);
                model.swap_remove(group);
            }
            groups.tidy();
            let columns = groups.columns(&(0..groups.len() as u32).collect::<Vec<_>>());
            prop_assert_eq!(&(0..groups.len()).map(|at| row_of(&columns, at)).collect::<Vec<_>>(), &model);
        }
    }
}

#[test]
fn rows_that_are_put_off_are_found_once_settled() {
    let rows = |part: i64, diff| {
        let row = |n: i64| {
            let last = if part == 35 {
                Value::Bytes(n.to_string().into_bytes().into())
            } else {
                Value::Word(n)
            };
            (vec![Value::Word(n * 7919 % 2003), Value::Word(n % 2), last], diff)
        };
        (part * 3000..(part + 1) * 3000).map(row).collect::<Vec<_>>()
    };
    for keys in [1, 2] {
        let (mut table, mut model) = (Rows::new(keys, 3 - keys), BTreeMap::<Row, Diff>::new());
        let parts = (0..40).map(|part| rows(part, 1)).chain([rows(39, -1), rows(40, 2)]);
        for rows in parts.chain((41..70).map(|part| rows(part, 1))) {
            table.insert_lazily(&batch_of(&rows));
            rows.into_iter().for_each(|(row, diff)| *model.entry(row).or_default() += diff);
        }
        assert!(std::iter::from_fn(|| table.settle().then_some(())).count() > 1);
        model.retain(|_, sum| *sum != 0);
        assert!(found(&table, keys, &batch_of(&[rows(0, 1), rows(1, 1)].concat())) == model);
    }
}

#[test]
fn a_long_string_shortens_batches_only_while_it_is_there() {
    let row = |key, text: String, diff| {
        (vec![Value::Word(key), Value::Bytes(text.into_bytes().into()), Value::Null], diff)
    };
    let short = batch_of(&(0..100).map(|key| row(key, key.to_string(), 1)).collect::<Vec<_>>());
    let mut table = Rows::new(1, 2);
    table.insert(&short);
    for (diff, expected) in [(1, 1), (-1, 100)] {
        table.insert(&batch_of(&[row(-1, "x".repeat(5 << 20), diff)]));
        assert_eq!(table.matches(&mut table.find(&short)).unwrap().0.len(), expected);
    }
}

#[test]
fn copies_of_a_row_are_summed() {
    let row = |n: i64| (vec![Value::Word(0), Value::Word(n), Value::Null], 1);
    let (mut table, rows) = (Rows::new(1, 2), batch_of(&(0..8).map(row).collect::<Vec<_>>()));
    (0..2000).for_each(|_| table.insert(&rows));
    let (kept, _) = table.matches(&mut table.find(&batch_of(&[row(0)]))).unwrap();
    assert!(kept.len() < 32 && kept.diffs.iter().sum::<Diff>() == 16_000, "{}", kept.len());
}

#[test]
fn memory_follows_the_rows_that_are_left() {
    let rows = |numbers: std::ops::Range<i64>, diff| {
        let row = |n: i64| {
            let text = Value::Bytes(format!("{n:040}").into_bytes().into());
            (vec![Value::Word(if n % 2 == 0 { n / 8 } else { 0 }), text, Value::Word(n)], diff)
        };
        batch_of(&numbers.map(row).collect::<Vec<_>>())
    };
    let mut table = Rows::new(1, 2);
    table.insert(&rows(0..50_000, 1));
    let full = table.bytes();
    (1..100).for_each(|part| table.insert(&rows(part * 500..(part + 1) * 500, -1)));
    assert!(table.bytes() < full / 10, "{} of {full}", table.bytes());
}

/// Widening the values stores every row again, which is when the table notices their repeats.
#[test]
fn a_huge_count_survives_a_rebuild_that_adds_counts() {
    let batch = |values: Vec<i64>, diff: Diff| {
        let (keys, diffs) = (vec![0; values.len()], vec![diff; values.len()]);
        Batch::new([keys, values].map(Column::from_words), diffs)
    };
    let mut rows = Rows::new(1, 1);
    for values in [(0..130).collect(), (130..600).collect(), vec![0; 590]] {
        rows.insert(&batch(values, 1));
    }
    rows.insert(&batch(vec![1 << 40], 1 << 33));
    let mut found = rows.find(&batch(vec![0], 1));
    let matches = std::iter::from_fn(|| rows.matches(&mut found));
    assert_eq!(matches.flat_map(|(batch, _)| batch.diffs).sum::<Diff>(), 1190 + (1 << 33));
}

#[test]
fn groups_take_a_batch_with_no_rows() {
    let (mut groups, none) = (super::Groups::new(2), Batch::empty(2));
    assert_eq!(groups.number(&none.columns, 0), [0; 0]);
    assert_eq!(groups.find(&none.columns, 0), []);
}
