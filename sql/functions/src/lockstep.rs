//! Runs several set-returning functions side by side, as `ROWS FROM` and a select list do.
//!
//! One function serves every combination. Its arguments spell out the sources: for each, an id,
//! a count of columns and a count of arguments, and then those arguments.

use std::collections::HashMap;
use std::sync::LazyLock;

use tidewell_data::{Argument, Column, Env, Error, Generator, Result, TableFunction, Type, Value};
use tidewell_plan::Expr;

const VALUE: &str = "value";
const ORDINALITY: &str = "ordinality";

/// What fills some columns. A source that ends before the others is padded with NULLs.
pub enum Source {
    Set {
        function: &'static TableFunction,
        args: Vec<Expr>,
        width: usize,
    },
    /// One row.
    Value(Expr),
    /// Numbers the rows of the sources before it.
    Ordinality,
}

impl Source {
    pub fn args(&self) -> &[Expr] {
        match self {
            Self::Set { args, .. } => args,
            Self::Value(value) => std::slice::from_ref(value),
            Self::Ordinality => &[],
        }
    }
}

/// A function that returns the columns of all the sources, and its arguments.
pub fn combine(sources: Vec<Source>) -> (&'static TableFunction, Vec<Expr>) {
    if let [Source::Set { function, args, .. }] = &sources[..] {
        return (function, args.clone());
    }
    let mut all = Vec::new();
    for source in &sources {
        let (id, width) = match source {
            Source::Set { function, width, .. } => (&*function.id, *width),
            Source::Value(_) => (VALUE, 1),
            Source::Ordinality => (ORDINALITY, 1),
        };
        all.push(Expr::literal(Value::Bytes(id.as_bytes().into()), Type::Text));
        all.extend([width, source.args().len()].map(|count| Expr::bigint(count as i64)));
        all.extend_from_slice(source.args());
    }
    (&ROWS_FROM, all)
}

struct Lockstep {
    /// Each with the number of its columns.
    parts: Vec<(Part, usize)>,
    produced: i64,
}

enum Part {
    Running(Box<dyn Generator>),
    Value(Value),
    Ordinality,
    Ended,
}

fn start(mut arguments: &[Argument<'_>], row: usize, env: &Env) -> Result<Box<dyn Generator>> {
    let mut parts = Vec::new();
    while let [id, width, count, rest @ ..] = arguments {
        let own;
        (own, arguments) = rest.split_at(count.get(row).word() as usize);
        let part = match id.get(row).bytes() {
            id if id == VALUE.as_bytes() => Part::Value(own[0].get(row).to_value()),
            id if id == ORDINALITY.as_bytes() => Part::Ordinality,
            id => Part::Running((by_id(id)?.body)(own, row, env)?),
        };
        parts.push((part, width.get(row).word() as usize));
    }
    Ok(Box::new(Lockstep { parts, produced: 0 }))
}

fn by_id(id: &[u8]) -> Result<&'static TableFunction> {
    static ALL: LazyLock<HashMap<&[u8], &TableFunction>> = LazyLock::new(|| {
        crate::registry::tables().map(|function| (function.id.as_bytes(), function)).collect()
    });
    ALL.get(id).copied().ok_or_else(|| Error::internal("a set-returning function is unknown"))
}

impl Generator for Lockstep {
    fn fill(&mut self, columns: &mut [Column], limit: usize) -> usize {
        let before = columns.first().map_or(0, Column::len);
        let mut rows = 0;
        let mut rest = &mut *columns;
        for (part, width) in &mut self.parts {
            let own;
            (own, rest) = rest.split_at_mut(*width);
            let count = match part {
                Part::Running(generator) => generator.fill(own, limit),
                Part::Value(value) if limit > 0 => {
                    own[0].push(value.datum());
                    *part = Part::Ended;
                    1
                }
                Part::Ordinality => {
                    (1..=rows as i64).for_each(|number| own[0].push_word(self.produced + number));
                    continue;
                }
                Part::Value(_) | Part::Ended => 0,
            };
            if count < limit {
                *part = Part::Ended;
            }
            rows = rows.max(count);
        }
        for column in columns {
            (column.len()..before + rows).for_each(|_| column.push_null());
        }
        self.produced += rows as i64;
        rows
    }
}

pub(crate) static ROWS_FROM: LazyLock<TableFunction> = LazyLock::new(|| TableFunction {
    id: "rows_from".into(),
    name: "rows_from",
    body: Box::new(start),
});
