//! Evaluates an expression over a batch, a column at a time.
//!
//! A row that fails gets NULL and a [`Fault`], and the other rows go on. A column of one value
//! stands for that value in every row, so constants are computed once.

use std::sync::Arc;

use tidewell_data::{
    Argument, Batch, Call, Column, Datum, Env, Fault, Result, ScalarFunction, Type, Value,
    Volatility, interrupt, key,
};

use crate::compare::{self, Words, at};
use crate::{Comparison, Expr, Op};

impl Expr {
    /// A value for each row of `batch`. A row may get several faults; its first is the cause.
    pub fn evaluate(&self, batch: &Batch, env: &Env, faults: &mut Vec<Fault>) -> Arc<Column> {
        let values = Evaluator { batch, env, faults }.values(self, Rows::All(batch.len()));
        if values.len() == batch.len() {
            values
        } else {
            Arc::new(Column::repeat(values.get(0), batch.len()))
        }
    }

    /// Like [`Self::evaluate`], but any fault fails the whole batch.
    pub fn try_evaluate(&self, batch: &Batch, env: &Env) -> Result<Arc<Column>> {
        let mut faults = Vec::new();
        let values = self.evaluate(batch, env, &mut faults);
        faults
            .into_iter()
            .min_by_key(|fault| fault.row)
            .map_or(Ok(values), |fault| Err(fault.error))
    }

    /// The value of an expression that reads no column.
    pub fn evaluate_constant(&self, env: &Env) -> Result<Value> {
        match self.as_given(env) {
            Some(datum) => Ok(datum.to_value()),
            None => Ok(self.try_evaluate(&Batch::unit(), env)?.get(0).to_value()),
        }
    }

    /// The value of a literal or a parameter.
    #[inline]
    pub fn as_given<'a>(&'a self, env: &'a Env) -> Option<Datum<'a>> {
        match &self.op {
            Op::Literal(value) => Some(value.datum()),
            Op::Parameter(at) => Some(parameter(env, *at)),
            _ => None,
        }
    }

    /// The rows for which it is true, among `rows` or else among all.
    pub fn select(
        &self,
        batch: &Batch,
        rows: Option<&[u32]>,
        env: &Env,
        faults: &mut Vec<Fault>,
    ) -> Vec<u32> {
        let rows = rows.map_or(Rows::All(batch.len()), Rows::Some);
        let truth = Evaluator { batch, env, faults }.values(self, rows);
        let truth = truth.words();
        match rows {
            _ if truth.len() != rows.len() => {
                (0..if truth[0] == 0 { 0 } else { rows.len() }).map(|at| rows.get(at)).collect()
            }
            Rows::All(_) => where_true(truth, 0..),
            Rows::Some(rows) => where_true(truth, rows.iter().copied()),
        }
    }
}

/// The rows of the batch that an evaluation is for. Its result has one value for each of them.
#[derive(Clone, Copy)]
enum Rows<'a> {
    All(usize),
    Some(&'a [u32]),
}

impl Rows<'_> {
    fn len(self) -> usize {
        match self {
            Self::All(count) => count,
            Self::Some(rows) => rows.len(),
        }
    }

    #[inline]
    fn get(self, at: usize) -> u32 {
        match self {
            Self::All(_) => at as u32,
            Self::Some(rows) => rows[at],
        }
    }
}

struct Evaluator<'a> {
    batch: &'a Batch,
    env: &'a Env,
    faults: &'a mut Vec<Fault>,
}

impl Evaluator<'_> {
    fn values(&mut self, expr: &Expr, rows: Rows<'_>) -> Arc<Column> {
        if rows.len() == 0 {
            return Arc::default();
        }
        interrupt::poll();
        let args = &expr.args;
        Arc::new(match &expr.op {
            Op::Column(id) => match rows {
                Rows::Some(rows) if rows.len() < self.batch.len() => {
                    self.batch.columns[id.0].gather(rows)
                }
                _ => return Arc::clone(&self.batch.columns[id.0]),
            },
            Op::Literal(value) => Column::repeat(value.datum(), 1),
            Op::Parameter(at) => Column::repeat(parameter(self.env, *at), 1),
            Op::Call(function, result) => self.call(function, result, args, rows),
            Op::Key => key::canonical(&self.values(&args[0], rows), &args[0].ty),
            Op::Compare(comparison) => self.compare(*comparison, args, rows),
            Op::In => {
                let columns: Vec<_> = args.iter().map(|arg| self.values(arg, rows)).collect();
                by_entry(&columns, |columns, entries| Some(in_list(columns, entries)))
                    .unwrap_or_else(|| in_list(&columns, rows.len()))
            }
            Op::IsNull => match self.values(&args[0], rows) {
                values if !values.may_have_nulls() => Column::repeat(false.into(), 1),
                values => values.iter().map(|datum| datum.is_null().into()).collect(),
            },
            Op::Not => {
                let not =
                    |d: Datum<'_>| if d.is_null() { Datum::Null } else { (d.word() == 0).into() };
                self.values(&args[0], rows).iter().map(not).collect()
            }
            Op::And => self.connective(args, false, rows),
            Op::Or => self.connective(args, true, rows),
            Op::Case => self.case(args, rows),
            Op::Coalesce => self.coalesce(args, rows),
        })
    }

    fn call(
        &mut self,
        function: &ScalarFunction,
        result: &Type,
        args: &[Expr],
        rows: Rows<'_>,
    ) -> Column {
        let columns: Vec<_> = args.iter().map(|arg| self.values(arg, rows)).collect();
        let run = |columns: &[Arc<Column>], rows: usize, faults: &mut Vec<Fault>| {
            let arguments =
                columns.iter().zip(args).map(|(column, arg)| Argument { column, ty: &arg.ty });
            let arguments = &arguments.collect::<Vec<_>>();
            (function.body)(&mut Call { rows, arguments, result, env: self.env, faults })
        };
        let is_steady = function.volatility != Volatility::Volatile;
        let without_faults = |columns: &[Arc<Column>], entries| {
            let mut faults = Vec::new();
            Some(run(columns, entries, &mut faults)).filter(|_| faults.is_empty())
        };
        if let Some(values) = is_steady.then(|| by_entry(&columns, without_faults)).flatten() {
            return values;
        }
        let (once, mut faults) = (is_steady && columns.iter().all(|it| it.len() == 1), Vec::new());
        let values = run(&columns, if once { 1 } else { rows.len() }, &mut faults);
        for Fault { row, error } in faults {
            let failed = if once { 0..rows.len() } else { row as usize..row as usize + 1 };
            interrupt::reserve(failed.len() * error.message.len());
            self.faults.extend(failed.map(|at| Fault { row: rows.get(at), error: error.clone() }));
        }
        values
    }

    fn compare(&mut self, comparison: Comparison, args: &[Expr], rows: Rows<'_>) -> Column {
        let is_numeric = |key: &Expr| key.op == Op::Key && key.args[0].ty == Type::Numeric;
        let keys = if args.iter().all(is_numeric) {
            let values = [0, 1].map(|at| self.values(&args[at].args[0], rows));
            if let Some(words) = Words::of_numerics([&values[0], &values[1]]) {
                return words.compare(comparison);
            }
            values.map(|values| Arc::new(key::canonical(&values, &Type::Numeric)))
        } else {
            [0, 1].map(|at| self.values(&args[at], rows))
        };
        let compare = |keys: &[Arc<Column>]| compare::keys(comparison, &keys[0], &keys[1]);
        by_entry(&keys, |keys, _| Some(compare(keys))).unwrap_or_else(|| compare(&keys))
    }

    /// `AND` or `OR`: a row is decided by the first term that is `decisive`.
    fn connective(&mut self, terms: &[Expr], decisive: bool, rows: Rows<'_>) -> Column {
        let mut results = vec![Datum::from(!decisive); rows.len()];
        let mut open = Selection::all(rows);
        for term in terms {
            let values = self.values(term, open.rows());
            open.split_off(|index, place| match at(&values, index) {
                Datum::Null => {
                    results[place] = Datum::Null;
                    false
                }
                datum if datum == decisive.into() => {
                    results[place] = decisive.into();
                    true
                }
                _ => false,
            });
        }
        results.into_iter().collect()
    }

    fn case(&mut self, args: &[Expr], rows: Rows<'_>) -> Column {
        let mut pieces = Pieces::new(rows.len());
        let mut open = Selection::all(rows);
        for arm in args.chunks(2) {
            let (taken, result) = if let [condition, result] = arm {
                let truth = self.values(condition, open.rows());
                (open.split_off(|index, _| at(&truth, index).word() != 0), result)
            } else {
                (open.split_off(|_, _| true), &arm[0])
            };
            pieces.place(self.values(result, taken.rows()), &taken.places);
        }
        pieces.assemble()
    }

    fn coalesce(&mut self, args: &[Expr], rows: Rows<'_>) -> Column {
        let mut pieces = Pieces::new(rows.len());
        let mut open = Selection::all(rows);
        for arg in args {
            let values = self.values(arg, open.rows());
            pieces.place(Arc::clone(&values), &open.places);
            open.split_off(|index, _| !at(&values, index).is_null());
        }
        pieces.assemble()
    }
}

/// Some rows of an evaluation: their places in its result, and their rows in the batch.
#[derive(Default)]
struct Selection {
    places: Vec<u32>,
    rows: Vec<u32>,
}

impl Selection {
    fn all(rows: Rows<'_>) -> Self {
        let places = 0..rows.len() as u32;
        Self {
            rows: places.clone().map(|at| rows.get(at as usize)).collect(),
            places: places.collect(),
        }
    }

    fn rows(&self) -> Rows<'_> {
        Rows::Some(&self.rows)
    }

    /// Removes and returns the rows that `take` accepts, given their index here and their place.
    fn split_off(&mut self, mut take: impl FnMut(usize, usize) -> bool) -> Self {
        let mut taken = Self::default();
        let mut kept = 0;
        for index in 0..self.rows.len() {
            let (place, row) = (self.places[index], self.rows[index]);
            if take(index, place as usize) {
                taken.places.push(place);
                taken.rows.push(row);
            } else {
                (self.places[kept], self.rows[kept]) = (place, row);
                kept += 1;
            }
        }
        self.places.truncate(kept);
        self.rows.truncate(kept);
        taken
    }
}

/// A result put together from the values of several selections. The last to claim a place has it.
struct Pieces {
    columns: Vec<Arc<Column>>,
    picks: Vec<(u32, u32)>,
}

impl Pieces {
    fn new(rows: usize) -> Self {
        Self { columns: Vec::new(), picks: vec![(0, 0); rows] }
    }

    fn place(&mut self, values: Arc<Column>, places: &[u32]) {
        for (index, &place) in places.iter().enumerate() {
            let index = if values.len() == 1 { 0 } else { index as u32 };
            self.picks[place as usize] = (self.columns.len() as u32, index);
        }
        self.columns.push(values);
    }

    fn assemble(self) -> Column {
        Column::interleave(&self.columns.iter().map(|c| &**c).collect::<Vec<_>>(), &self.picks)
    }
}

/// It has no branch, which would be mispredicted.
fn where_true(truth: &[i64], rows: impl Iterator<Item = u32>) -> Vec<u32> {
    let (mut chosen, mut count) = (vec![0; truth.len() + 1], 0);
    for (&word, row) in truth.iter().zip(rows) {
        chosen[count] = row;
        count += usize::from(word != 0);
    }
    chosen.truncate(count);
    chosen
}

fn parameter(env: &Env, at: usize) -> Datum<'_> {
    env.parameters.get(at).map_or(Datum::Null, Value::datum)
}

/// If the one argument that varies is coded, computes the result for each entry of its dictionary.
/// `compute` gives `None` if it fails for some entry, which perhaps no row has.
fn by_entry(
    arguments: &[Arc<Column>],
    compute: impl FnOnce(&[Arc<Column>], usize) -> Option<Column>,
) -> Option<Column> {
    let mut varying = arguments.iter().enumerate().filter(|(_, column)| column.len() != 1);
    let (position, (codes, dictionary)) =
        varying.next().and_then(|(at, it)| Some((at, it.codes()?)))?;
    if varying.next().is_some() {
        return None;
    }
    let mut arguments = arguments.to_vec();
    arguments[position] = Arc::clone(dictionary);
    let values = compute(&arguments, dictionary.len())?;
    Some(Column::coded(codes.to_vec(), &Arc::new(values)))
}

/// Whether the first column's value is among the others'.
fn in_list(columns: &[Arc<Column>], rows: usize) -> Column {
    let (constant, varying): (Vec<_>, Vec<_>) =
        columns[1..].iter().partition(|item| item.len() == 1);
    let mut sorted: Vec<Datum<'_>> = constant.iter().map(|item| item.get(0)).collect();
    sorted.sort_unstable();
    let test = |row: usize| {
        let holds = |wanted: Datum<'_>| {
            let is_listed = if sorted.len() <= 8 {
                sorted.contains(&wanted)
            } else {
                sorted.binary_search(&wanted).is_ok()
            };
            is_listed || varying.iter().any(|v| v.get(row) == wanted)
        };
        match at(&columns[0], row) {
            Datum::Null => Datum::Null,
            datum if holds(datum) => true.into(),
            _ if holds(Datum::Null) => Datum::Null,
            _ => false.into(),
        }
    };
    (0..rows).map(test).collect()
}
