//! `generate_series` of timestamps.

use std::cmp::Ordering;

use tidewell_data::calendar::Zone;
use tidewell_data::{Column, Error, Generator, TableBody, TableFunction, Type};

use super::arithmetic::add_in;
use crate::errors::invalid_parameter;
use crate::format::datetime::value::{DAY, HOUR, Instant, Interval, Timestamp};
use crate::library::Library;
use crate::routine::{Routine, Signature};

pub(super) fn register(library: &mut Library) {
    let name = "generate_series";
    for ty in [Type::Timestamp, Type::TimestampTz] {
        let signature = Signature::new(&[ty.clone(), ty.clone(), Type::Interval], ty.clone());
        let body: TableBody = Box::new(move |arguments, row, env| {
            let [start, stop, step] = [0, 1, 2].map(|at| arguments[at].get(row));
            if start.is_null() || stop.is_null() || step.is_null() {
                return Ok(Box::new(Series::default()));
            }
            let (start, step) = (Timestamp(start.word()), Interval::decode(step.bytes()));
            let zone =
                if ty == Type::Timestamp { Zone::default() } else { env.calendar.zone.clone() };
            let series = Series { next: Some(Instant(start)), stop: stop.word(), step, zone };
            if step.span() == 0 {
                return Err(invalid_parameter("step size cannot equal zero"));
            } else if !start.is_finite() && series.includes(Instant(start)) {
                return Err(invalid_parameter("a series that starts at infinity has no end"));
            } else if !always_advances(step) {
                return Err(Error::unsupported("a step whose direction depends on the date"));
            }
            Ok(Box::new(series))
        });
        let function = TableFunction { id: signature.id(name), name, body };
        library.add(name, signature, Routine::Table(function));
    }
}

/// With mixed signs, as in `1 month -29 days`, a series could go round for ever.
fn always_advances(step: Interval) -> bool {
    let parts @ [months, ..] = step.wide().map(|part| part * step.span().signum());
    // A month may be two days short of 30 or one over, and clocks may change by two hours.
    let doubt = 3 * months.abs() * i128::from(DAY) + i128::from(2 * HOUR);
    parts.iter().all(|part| *part >= 0) || step.span().abs() > doubt
}

#[derive(Default)]
struct Series {
    next: Option<Instant>,
    stop: i64,
    step: Interval,
    zone: Zone,
}

impl Series {
    fn direction(&self) -> Ordering {
        self.step.span().cmp(&0)
    }

    fn includes(&self, at: Instant) -> bool {
        at.0.0.cmp(&self.stop) != self.direction()
    }
}

impl Generator for Series {
    /// The series also ends where timestamps do.
    fn fill(&mut self, columns: &mut [Column], limit: usize) -> usize {
        let mut count = 0;
        while let Some(at) = self.next.filter(|at| count < limit && self.includes(*at)) {
            columns[0].push_word(at.0.0);
            self.next = add_in(at, self.step, &self.zone).ok();
            count += 1;
        }
        count
    }
}
