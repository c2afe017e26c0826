//! What a change costs a stateful filter, in rows visited and steps taken.

use tidewell_data::sort::Direction;
use tidewell_data::{Datum, Env};
use tidewell_plan::{Bound, Exclusion, Filter, Frame, WindowCall, WindowFunction, physical};

use super::*;

const LENGTHS: [i64; 2] = [1_000, 20_000];

/// Both filters over one partition of a time, a value, and a parameter of one half.
struct Filters(Window);

/// The work of one commit, and how many rows it put out.
#[derive(Debug, PartialEq)]
struct Cost {
    work: usize,
    rows: usize,
}

impl Filters {
    fn with_rows(length: i64) -> Self {
        let (start, end) = (Bound::Unbounded, Bound::Unbounded);
        let frame = Frame { start, end, exclusion: Exclusion::NoOthers };
        let call =
            |filter| WindowCall { function: WindowFunction::Filter(filter), frame: frame.clone() };
        let plan = physical::Window {
            keys: 0,
            directions: vec![Direction::ASCENDING],
            peers: 1,
            width: 3,
            calls: vec![call(Filter::Ewma([1, 2])), call(Filter::Kalman([1, 2, 2]))],
            longest_shift: Some(0),
            in_arrival_order: false,
        };
        let frames = Frames::new(&Arc::new(plan), &Env::default()).unwrap();
        let mut filters = Self(Window::new(frames));
        filters.commit(&(0..length).map(|at| (2 * at, 1)).collect::<Vec<_>>());
        filters
    }

    /// Each change is a time and a count.
    fn commit(&mut self, changes: &[(i64, Diff)]) -> Cost {
        let column = |value: fn(i64) -> Datum<'static>| changes.iter().map(move |it| value(it.0));
        let columns = vec![
            column(Datum::Word).collect(),
            column(|at| ((at * 37 % 100) as f64).into()).collect(),
            column(|_| 0.5.into()).collect(),
        ];
        let (before, mut errors) = (self.work(), Errors::default());
        self.0.push(0, Batch::new(columns, changes.iter().map(|it| it.1).collect()), &mut errors);
        self.0.close();
        let rows = std::iter::from_fn(|| self.0.pull(&mut errors)).map(|batch| batch.len()).sum();
        errors.check().unwrap();
        Cost { work: self.work().saturating_sub(before), rows }
    }

    fn work(&self) -> usize {
        self.0.partitions.values().map(|partition| partition.series.work).sum()
    }
}

#[test]
fn the_last_row_comes_and_goes_in_one_visit_and_one_step() {
    for length in LENGTHS {
        let mut filters = Filters::with_rows(length);
        for change in [(2 * length, 1), (2 * length, -1), (2 * length - 2, -1)] {
            assert_eq!(filters.commit(&[change]), Cost { work: 2, rows: 1 }, "{change:?}");
        }
    }
}

#[test]
fn so_does_one_more_copy_of_the_last_row() {
    let mut filters = Filters::with_rows(10);
    filters.commit(&[(100, 5_000)]);
    for count in [1, -1, -1] {
        assert_eq!(filters.commit(&[(100, count)]), Cost { work: 2, rows: 1 });
    }
}

#[test]
fn a_correction_ends_when_the_estimates_are_what_they_were() {
    let [short, long] = LENGTHS.map(|length| {
        let mut filters = Filters::with_rows(length);
        let changes = [&[(101, 1)][..], &[(101, -1)], &[(0, -1), (801, 1), (2 * length, 1)]];
        changes.map(|changes| filters.commit(changes))
    });
    assert_eq!(short, long);
    // Halving a difference 53 times takes it below a float's last bit.
    assert!(long.iter().all(|cost| cost.rows > 50 && cost.work < 300), "{long:?}");
}

#[test]
fn deleted_rows_leave_no_state() {
    let mut filters = Filters::with_rows(100);
    let all: Vec<_> = (0..100).map(|at| (2 * at, -1)).collect();
    assert_eq!(filters.commit(&all).rows, 100);
    assert!(filters.0.partitions.is_empty());
}
