//! The real operators, under the seeded scheduler.

mod algebra;
mod blocks;
mod schedules;

/// `TIDEWELL_TEST_SEED` tries another.
fn seed() -> u64 {
    let seed =
        std::env::var("TIDEWELL_TEST_SEED").map_or(1, |text| text.parse().expect("a number"));
    println!("TIDEWELL_TEST_SEED={seed}");
    seed
}
