//! No text is too deep, too long or too broken to get an answer.

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use tidewell_syntax::{MAX_DEPTH, parse};

use crate::outcome;
use crate::statements::SAMPLES;

fn on_large_stack(test: fn()) {
    std::thread::Builder::new().stack_size(256 << 20).spawn(test).unwrap().join().unwrap();
}

#[test]
fn every_kind_of_nesting_is_bounded() {
    on_large_stack(|| {
        for [head, open, core, close] in [
            ["select ", "(", "1", ")"],
            ["select ", "f(", "1", ")"],
            ["select ", "not ", "a", ""],
            ["select ", "", "1", " + 1"],
            ["select ", "", "1", "::int"],
            ["select ", "", "a", " is null"],
            ["select array", "[", "1", "]"],
            ["", "(", "select", ")"],
            ["", "", "select", " union select"],
            ["", "with a as (", "select", ") select"],
            ["select from ", "", "t", " join t on a"],
            ["select from ", "t join ", "t", " on a"],
            ["select group by ", "grouping sets (", "a", ")"],
        ] {
            let nest = |n: usize| format!("{head}{}{core}{}", open.repeat(n), close.repeat(n));
            assert_eq!(outcome(&nest(MAX_DEPTH - 10)), "ok", "{}", nest(2));
            assert_eq!(outcome(&nest(MAX_DEPTH + 1)), "54001", "{}", nest(2));
        }
    });
}

#[test]
fn chains_inside_chains_add_up() {
    let chain = " + 1".repeat(MAX_DEPTH * 2 / 3);
    assert_eq!(outcome(&format!("select (1{chain}){chain}")), "54001");
}

#[test]
fn long_lists_are_not_deep() {
    let many = |item: &str| item.repeat(5 * MAX_DEPTH);
    assert_eq!(outcome(&format!("select a{}", many(" or a = 1 and b"))), "ok");
    assert_eq!(outcome(&format!("insert into t values (0, ''){}", many(", (-1, 'x')"))), "ok");
}

#[test]
fn mutated_statements_never_panic() {
    const SEED: u64 = 0x71DE;
    println!("seed {SEED}");
    let mut rng = StdRng::seed_from_u64(SEED);
    let samples: Vec<Vec<char>> = SAMPLES.iter().map(|sql| sql.chars().collect()).collect();
    for _ in 0..20_000 {
        let [mut text, donor] =
            [(); 2].map(|()| samples[rng.random_range(0..samples.len())].clone());
        for _ in 0..rng.random_range(1..4) {
            let [hole, graft] = [text.len(), donor.len()].map(|length| {
                let start = rng.random_range(0..=length);
                start..length.min(start + rng.random_range(0..12))
            });
            text.splice(hole, donor[graft].iter().copied());
        }
        text.truncate(rng.random_range(0..=2 * text.len()));
        let sql = String::from_iter(text);
        if let Err(error) = parse(&sql) {
            assert!(error.position.is_some_and(|at| sql.is_char_boundary(at)), "{sql}: {error}");
        }
    }
}
