//! What a sample of a stored relation tells about the whole.

use tidewell_data::{Batch, Column, Datum, Env, bounds};

use crate::{Expr, Sample};

/// The number of equally common values that would give a column of `rows` rows as many equal pairs.
/// That is what decides the size of a join, also where a few values are far more common.
pub(super) fn distinct_values(column: &Column, rows: f64) -> f64 {
    let is_whole = column.len() as f64 >= rows;
    let stretch = if is_whole { 1 } else { Sample::STRETCH };
    let numbered = column.iter().enumerate().map(|(row, value)| (value, row / stretch));
    let mut values: Vec<(Datum<'_>, usize)> = numbered.filter(|it| !it.0.is_null()).collect();
    values.sort_unstable();
    let square = |equal: &[_]| (equal.len() as f64).powi(2);
    let equal: f64 = values.chunk_by(|a, b| a.0 == b.0).map(square).sum();
    let all = (values.len() as f64).powi(2);
    if is_whole {
        return (all / equal.max(1.0)).max(1.0);
    }
    // Neighbours are not independent. They tell instead how long the runs of one value are.
    let neighbours: f64 = values.chunk_by(|a, b| a == b).map(square).sum();
    let apart = (equal - neighbours) / 2.0;
    let at_least = apart - 1.5 * apart.sqrt();
    let by_pairs = if at_least > 0.0 { all / 2.0 / at_least } else { rows };
    let followers = (0..column.len()).filter(|row| row % stretch > 0);
    let changes = followers.clone().filter(|&row| column.get(row) != column.get(row - 1)).count();
    let by_runs = rows * changes.max(1) as f64 / followers.count() as f64;
    let range = column.dense_words().map(bounds).map(|(least, most)| most.abs_diff(least));
    by_pairs.min(by_runs).min(range.map_or(rows, |range| range as f64 + 1.0)).max(1.0)
}

/// The share of the rows for which all the predicates hold. It is never quite zero.
pub(super) fn share(rows: &Batch, predicates: &[Expr]) -> f64 {
    let (mut chosen, env) = (None::<Vec<u32>>, Env::default());
    for predicate in predicates {
        chosen = Some(predicate.select(rows, chosen.as_deref(), &env, &mut Vec::new()));
    }
    chosen.map_or(1.0, |chosen| (chosen.len() as f64).max(0.5) / rows.len() as f64)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The estimate for a table whose row `at` has the value `of(at)`, over the true count.
    fn error(rows: i64, values: i64, of: impl Fn(i64) -> i64) -> f64 {
        let (stretch, stretches) =
            (Sample::STRETCH as i64, (Sample::ROWS / Sample::STRETCH) as i64);
        let starts = (0..stretches).map(|at| at * (rows / stretches) + scatter(at) % 7);
        let sample = starts.flat_map(|start| start..start + stretch).map(of).collect();
        distinct_values(&Column::from_words(sample), rows as f64) / values as f64
    }

    fn scatter(at: i64) -> i64 {
        let mixed = (at as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        ((mixed ^ mixed >> 29).wrapping_mul(0xBF58_476D_1CE4_E5B9) >> 2) as i64
    }

    #[test]
    fn counts_are_near_for_common_shapes() {
        let rows = 6_000_000;
        let errors = [
            error(rows, rows, scatter),
            error(rows, rows / 4, |at| scatter(at / 4)),
            error(rows, 200_000, |at| scatter(at) % 200_000),
            error(rows, 1000, |at| scatter(scatter(at) % 1000)),
            error(rows, 3, |at| at % 3),
        ];
        assert!(errors.iter().all(|error| (0.7..1.4).contains(error)), "{errors:?}");
    }

    #[test]
    fn a_common_value_counts_for_more() {
        let skewed = |at| if scatter(at) % 2 == 0 { 0 } else { scatter(at) };
        assert!((0.7..1.4).contains(&error(1_000_000, 4, skewed)));
    }
}
