//! Set-returning functions.

use std::sync::Arc;

use tidewell_data::{Argument, BATCH_ROWS, Batch, Column, Env, Generator};
use tidewell_plan::physical;

use super::Kernel;
use crate::errors::Errors;

pub(crate) struct FlatMap {
    plan: Arc<physical::FlatMap>,
    env: Arc<Env>,
    work: Option<Work>,
}

struct Work {
    input: Batch,
    arguments: Vec<Arc<Column>>,
    /// The rows still to be called for, the next one last.
    rows: Vec<u32>,
    running: Option<(u32, Box<dyn Generator>)>,
    /// How many rows the running call has made.
    made: i64,
}

impl FlatMap {
    pub(crate) fn new(plan: Arc<physical::FlatMap>, env: Arc<Env>) -> Self {
        Self { plan, env, work: None }
    }
}

impl Kernel for FlatMap {
    fn push(&mut self, _port: usize, input: Batch, errors: &mut Errors) {
        let mut faults = Vec::new();
        let arguments =
            self.plan.args.iter().map(|arg| arg.evaluate(&input, &self.env, &mut faults)).collect();
        let failed = errors.add_faults(&mut faults, &input.diffs);
        let rows = (0..input.len() as u32).rev().filter(|row| failed.binary_search(row).is_err());
        self.work = Some(Work { rows: rows.collect(), input, arguments, running: None, made: 0 });
    }

    fn pull(&mut self, errors: &mut Errors) -> Option<Batch> {
        let work = self.work.as_mut()?;
        let arguments: Vec<_> = (work.arguments.iter().zip(&self.plan.args))
            .map(|(column, arg)| Argument { column, ty: &arg.ty })
            .collect();
        let mut made = vec![Column::default(); self.plan.width];
        let (mut origins, mut numbers) = (Vec::new(), Vec::new());
        while origins.len() < BATCH_ROWS {
            if let Some((row, generator)) = &mut work.running {
                let room = BATCH_ROWS - origins.len();
                let count = generator.fill(&mut made, room);
                origins.resize(origins.len() + count, *row);
                numbers.extend((work.made..).take(if self.plan.numbered { count } else { 0 }));
                work.made += count as i64;
                if count < room {
                    (work.running, work.made) = (None, 0);
                }
            } else if let Some(row) = work.rows.pop() {
                match (self.plan.function.body)(&arguments, row as usize, &self.env) {
                    Ok(generator) => work.running = Some((row, generator)),
                    Err(error) => errors.add(error, work.input.diffs[row as usize]),
                }
            } else {
                break;
            }
        }
        let kept = work.input.columns[..self.plan.kept].iter().map(|c| c.gather(&origins));
        let diffs = origins.iter().map(|&row| work.input.diffs[row as usize]).collect();
        made.extend(self.plan.numbered.then(|| Column::from_words(numbers)));
        let output = Batch::new(kept.chain(made), diffs);
        if output.len() < BATCH_ROWS {
            self.work = None;
        }
        Some(output)
    }
}
