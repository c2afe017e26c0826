//! Runs every target without libFuzzer, so that none falls behind the code that it tests.

use tidewell_fuzz::{TARGETS, Verdict};

#[test]
fn every_seed_is_accepted() {
    for target in TARGETS {
        for seed in (target.seeds)() {
            let verdict = (target.check)(&seed);
            assert_eq!(verdict, Verdict::Accepted, "{}: {}", target.name, seed.escape_ascii());
        }
    }
}

#[test]
fn every_target_refuses_some_seeds_that_are_cut_short() {
    for target in TARGETS {
        let seeds = (target.seeds)();
        let cut = seeds.iter().flat_map(|seed| (1..8).map(|part| &seed[..seed.len() * part / 8]));
        let refused = cut.filter(|input| (target.check)(input) == Verdict::Refused).count();
        assert!(refused > 0, "{}", target.name);
    }
}
