//! Whatever form a column takes, it must show the values that it was given.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn values() -> impl Strategy<Value = Vec<Value>> {
    let word = |base: i64, bits: u32| {
        any::<u64>().prop_map(move |n| Value::Word(base.wrapping_add((n >> (64 - bits)) as i64)))
    };
    let text =
        |pattern: &'static str| pattern.prop_map(|it: String| Value::Bytes(it.as_bytes().into()));
    let words = (prop_oneof![Just(0), Just(i64::MAX - 9), any::<i64>()], 1..=64_u32)
        .prop_map(move |(base, bits)| word(base, bits).boxed());
    let mixed = prop_oneof![word(0, 1), text("a?")].boxed();
    let kinds =
        prop_oneof![words, Just(text("[ab]?").boxed()), Just(text(".{0,9}").boxed()), Just(mixed)];
    (kinds, prop_oneof![Just(0_u32), Just(1), Just(99)]).prop_flat_map(|(kind, nulls)| {
        let value =
            (kind, 0..100_u32).prop_map(move |(it, n)| if n < nulls { Value::Null } else { it });
        prop::collection::vec(value, 1..80)
    })
}

fn forms(values: &[Value]) -> Vec<Column> {
    let plain: Column = values.iter().map(Value::datum).collect();
    plain.encoded().into_iter().chain([plain]).collect()
}

fn shown(column: &Column) -> Vec<Value> {
    let nulls = column.iter().enumerate().map(|(row, it)| (it.is_null(), column.is_null(row)));
    nulls.for_each(|(is, says)| assert!(is == says && (!is || column.may_have_nulls())));
    if let Some(words) = column.nullable_words() {
        assert!(column.iter().map(Datum::word).eq(words.iter().copied()));
    }
    column.iter().map(Datum::to_value).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 1000, ..Default::default() })]

    #[test]
    fn columns_of_any_forms_combine(a in values(), b in values(), cut in 0..80_usize) {
        let cut = cut.min(b.len());
        for (first, second) in forms(&a).iter().flat_map(|a| forms(&b).into_iter().map(move |b| (a, b))) {
            let mut joined = first.clone();
            joined.extend_from(&second, cut..b.len());
            joined.push_null();
            prop_assert_eq!(shown(&joined), [&a, &b[cut..], &[Value::Null]].concat());
            prop_assert_eq!(shown(&second.slice(0..cut)), &b[..cut]);
            let backwards: Vec<u32> = (0..b.len() as u32).rev().collect();
            prop_assert!(shown(&second.gather(&backwards)).iter().eq(b.iter().rev()));
            let picked = Column::interleave(&[first, &second], &[(1, 0), (0, 0)]);
            prop_assert_eq!(shown(&picked), [b[0].clone(), a[0].clone()]);
        }
    }

    #[test]
    fn compact_columns_give_their_values_back(a in values(), b in values(), cut in 0..80_usize) {
        let cut = cut.min(b.len());
        let compact = |values: &[Value]| -> Vec<Compact> {
            let forms = forms(values).into_iter().map(Arc::new);
            forms.flat_map(|it| [Compact::new(Arc::clone(&it)), Compact::plain(it)]).collect()
        };
        for first in compact(&a) {
            prop_assert!((0..a.len()).all(|row| first.get(row) == a[row].datum()));
            prop_assert_eq!(&shown(&first.slice(0..a.len())), &a);
            for second in compact(&b) {
                let stretches = [(1, cut..b.len()), (0, 0..a.len()), (1, 0..cut)];
                let stretches = stretches.map(|(source, rows)| Stretch::new(source, rows));
                let picked = Compact::pick(&[&first, &second], &stretches, a.len() + b.len());
                prop_assert_eq!(shown(&picked), [&b[cut..], &a, &b[..cut]].concat());
            }
        }
    }
}

#[test]
fn merging_coded_columns_does_not_swell_them() {
    let texts = |rows: usize, text: &dyn Fn(usize) -> String| {
        let mut column = Column::default();
        (0..rows).for_each(|row| column.push(Value::Bytes(text(row).as_bytes().into()).datum()));
        Compact::new(Arc::new(column))
    };
    let long = |first: usize| texts(20_000, &|row| format!("{:200}", first + row % 600));
    let distinct = texts(30_000, &|row| row.to_string());
    // Too many entries for one small dictionary, and then too few rows that are coded.
    for (other, rows) in [(long(600), 20_000), (distinct, 30_000)] {
        let coded = long(0);
        let stretches = [Stretch::new(0, 0..20_000), Stretch::new(1, 0..rows)];
        let picked = Compact::pick(&[&coded, &other], &stretches, 20_000 + rows);
        let expected = (0..20_000).map(|row| coded.get(row));
        assert!(picked.iter().eq(expected.chain((0..rows).map(|row| other.get(row)))));
        assert!(Compact::new(Arc::new(picked)).bytes() < 2 * (coded.bytes() + other.bytes()));
    }
}
