//! `generate_series`.

use tidewell_data::numeric::{Decimal, Integer};
use tidewell_data::{Column, Datum, Generator, Numeric, Result, TableBody, TableFunction, Type};

use super::Library;
use crate::errors::invalid_parameter;
use crate::routine::{Routine, Signature};

/// Takes the start, the stop and perhaps the step, none of them NULL.
type Start = fn(&[Datum<'_>]) -> Result<Box<dyn Generator>>;

pub(super) fn register(library: &mut Library) {
    let name = "generate_series";
    let types: [(Type, Start); 3] =
        [(Type::Int4, integers), (Type::Int8, integers), (Type::Numeric, decimals)];
    for (ty, start) in types {
        for count in [2, 3] {
            let signature = Signature::new(&vec![ty.clone(); count], ty.clone());
            let function = TableFunction { id: signature.id(name), name, body: strict(start) };
            library.add(name, signature, Routine::Table(function));
        }
    }
}

/// A NULL argument gives no rows.
fn strict(start: Start) -> TableBody {
    Box::new(move |arguments, row, _| {
        let values: Vec<_> = arguments.iter().map(|argument| argument.get(row)).collect();
        if values.contains(&Datum::Null) {
            Ok(Box::new(Integers::default()))
        } else {
            start(&values)
        }
    })
}

#[derive(Default)]
struct Integers {
    next: i64,
    step: i64,
    remaining: u128,
}

fn integers(values: &[Datum<'_>]) -> Result<Box<dyn Generator>> {
    let (next, step) = (values[0].word(), values.get(2).map_or(1, |step| step.word()));
    check_step(step.signum() as i32)?;
    let distance = (i128::from(values[1].word()) - i128::from(next)) * i128::from(step.signum());
    let remaining = u128::try_from(distance).map_or(0, |d| d / u128::from(step.unsigned_abs()) + 1);
    Ok(Box::new(Integers { next, step, remaining }))
}

impl Generator for Integers {
    fn fill(&mut self, columns: &mut [Column], limit: usize) -> usize {
        let count = self.remaining.min(limit as u128) as usize;
        for _ in 0..count {
            columns[0].push_word(self.next);
            self.next = self.next.wrapping_add(self.step);
        }
        self.remaining -= count as u128;
        count
    }
}

struct Decimals {
    next: Decimal,
    stop: Decimal,
    step: Decimal,
}

fn decimals(values: &[Datum<'_>]) -> Result<Box<dyn Generator>> {
    let finite = |at: usize, role: &str| match values.get(at).map(|&value| Numeric::read(value)) {
        None => Ok(Integer::ONE.into()),
        Some(Numeric::Finite(decimal)) => Ok(decimal),
        Some(Numeric::NaN) => Err(invalid_parameter(format!("{role} cannot be NaN"))),
        Some(_) => Err(invalid_parameter(format!("{role} cannot be infinity"))),
    };
    let (next, stop) = (finite(0, "start value")?, finite(1, "stop value")?);
    let step = finite(2, "step size")?;
    check_step(step.units.signum())?;
    Ok(Box::new(Decimals { next, stop, step }))
}

impl Generator for Decimals {
    fn fill(&mut self, columns: &mut [Column], limit: usize) -> usize {
        let mut count = 0;
        while count < limit && self.next.compare(&self.stop) as i32 != self.step.units.signum() {
            let following = &self.next + &self.step;
            let value = Numeric::Finite(std::mem::replace(&mut self.next, following));
            value.store(&mut columns[0]);
            count += 1;
        }
        count
    }
}

fn check_step(sign: i32) -> Result<()> {
    if sign == 0 { Err(invalid_parameter("step size cannot equal zero")) } else { Ok(()) }
}
