use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn decimals() -> impl Strategy<Value = Decimal> {
    let units = prop_oneof![
        -120..120i128,
        any::<i128>(),
        Just(i128::MIN),
        (1 << 55) - 2..(1 << 55) + 2i128
    ];
    let zeros = prop_oneof![0..3u32, 0..60u32];
    (units, zeros, prop_oneof![0..4u32, 60..66u32, 120..300u32]).prop_map(
        |(units, zeros, scale)| Decimal {
            units: &Integer::new(units) * &Integer::power_of_ten(zeros),
            scale,
        },
    )
}

fn written(decimal: &Decimal, write: fn(&Numeric, &mut Vec<u8>)) -> Vec<u8> {
    let mut out = Vec::new();
    write(&Numeric::Finite(decimal.clone()), &mut out);
    out
}

fn stored(decimals: &[&Decimal]) -> Column {
    let mut column = Column::default();
    decimals.iter().for_each(|&it| Numeric::Finite(it.clone()).store(&mut column));
    column
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn stored_form_round_trips(a in decimals()) {
        prop_assert_eq!(Numeric::read(stored(&[&a]).get(0)), Numeric::Finite(a));
    }

    #[test]
    fn abbreviations_follow_the_stored_order(a in decimals(), b in decimals()) {
        let both = stored(&[&a, &b]);
        let (low, high) = (both.get(0).min(both.get(1)), both.get(0).max(both.get(1)));
        prop_assert!(crate::sort::abbreviate(low) <= crate::sort::abbreviate(high));
    }

    #[test]
    fn keys_sort_as_values(a in decimals(), b in decimals()) {
        let order = written(&a, Numeric::write_key).cmp(&written(&b, Numeric::write_key));
        prop_assert_eq!(order, a.compare(&b));
    }

    #[test]
    fn padding_keeps_the_key_and_sorts_later(a in decimals(), more in 1..200i32) {
        let padded = a.round(a.scale as i32 + more, Rounding::Nearest);
        prop_assert_eq!(written(&a, Numeric::write_key), written(&padded, Numeric::write_key));
        prop_assert!(stored(&[&a]).get(0) < stored(&[&padded]).get(0));
    }

    #[test]
    fn digits_are_counted(a in decimals()) {
        let text = a.units.to_string();
        prop_assert_eq!(a.units.digits() as usize, text.trim_start_matches(['-', '0']).len());
    }

    #[test]
    fn an_early_retraction_leaves_no_trace(a in decimals(), b in decimals(), gone in decimals()) {
        let mut sum = NumericSum::default();
        for (value, diff) in [(&gone, -2), (&a, 1), (&gone, 1), (&b, 1), (&gone, 1)] {
            sum.add(&Numeric::Finite(value.clone()), diff);
        }
        prop_assert_eq!(sum.total(), Ok(Some(Numeric::Finite(&a + &b))));
    }
}

#[test]
fn infinities_are_counted_apart() {
    let mut sum = NumericSum::default();
    for (encoded, diff, total) in [
        (INFINITY, 1, Some(Numeric::Infinity)),
        (NEGATIVE_INFINITY, 1, Some(Numeric::NaN)),
        (INFINITY, -1, Some(Numeric::NegativeInfinity)),
        (NEGATIVE_INFINITY, -1, None),
    ] {
        sum.add(&Numeric::decode(&[encoded]), diff);
        assert_eq!(sum.total(), Ok(total));
    }
}
