//! Evaluates an expression over a batch, a column at a time.
//!
//! A row that fails gets NULL and a [`Fault`], and the other rows go on. A column of one value
//! stands for that value in every row, so constants are computed once.

use std::sync::Arc;

use tidewell_data::{
    Argument, Batch, Call, Column, Datum, Env, Fault, Result, ScalarFunction, Type, Value,
    Volatility, interrupt, key,
};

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
        let mut chosen = vec![0; rows.len() + 1];
        let mut count = 0;
        for (at, word) in truth.words().iter().cycle().take(rows.len()).enumerate() {
            chosen[count] = rows.get(at);
            count += usize::from(*word != 0);
        }
        chosen.truncate(count);
        chosen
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
            Op::Compare(comparison) => {
                compare(*comparison, &self.values(&args[0], rows), &self.values(&args[1], rows))
            }
            Op::In => self.in_list(args, rows),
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
        let arguments: Vec<_> = columns
            .iter()
            .zip(args)
            .map(|(column, arg)| Argument { column, ty: &arg.ty })
            .collect();
        let once = function.volatility != Volatility::Volatile
            && arguments.iter().all(Argument::is_constant);
        let mut faults = Vec::new();
        let values = (function.body)(&mut Call {
            rows: if once { 1 } else { rows.len() },
            arguments: &arguments,
            result,
            env: self.env,
            faults: &mut faults,
        });
        for Fault { row, error } in faults {
            let failed = if once { 0..rows.len() } else { row as usize..row as usize + 1 };
            interrupt::reserve(failed.len() * error.message.len());
            self.faults.extend(failed.map(|at| Fault { row: rows.get(at), error: error.clone() }));
        }
        values
    }

    fn in_list(&mut self, args: &[Expr], rows: Rows<'_>) -> Column {
        let operand = self.values(&args[0], rows);
        let list: Vec<_> = args[1..].iter().map(|arg| self.values(arg, rows)).collect();
        let (constant, varying): (Vec<_>, Vec<_>) = list.iter().partition(|item| item.len() == 1);
        let mut sorted: Vec<Datum<'_>> = constant.iter().map(|item| item.get(0)).collect();
        sorted.sort_unstable();
        let test = |row: usize| {
            let holds = |wanted: Datum<'_>| {
                sorted.binary_search(&wanted).is_ok()
                    || varying.iter().any(|v| v.get(row) == wanted)
            };
            match at(&operand, row) {
                Datum::Null => Datum::Null,
                datum if holds(datum) => true.into(),
                _ if holds(Datum::Null) => Datum::Null,
                _ => false.into(),
            }
        };
        (0..rows.len()).map(test).collect()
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

fn parameter(env: &Env, at: usize) -> Datum<'_> {
    env.parameters.get(at).map_or(Datum::Null, Value::datum)
}

#[inline]
fn at(column: &Column, row: usize) -> Datum<'_> {
    column.get(if column.len() == 1 { 0 } else { row })
}

fn compare(comparison: Comparison, left: &Column, right: &Column) -> Column {
    if left.len() < right.len() {
        return compare(comparison.flip(), right, left);
    }
    // Whether it holds when the left is less, equal and greater.
    let [less, equal, greater] = match comparison {
        Comparison::Eq | Comparison::Same => [false, true, false],
        Comparison::Ne => [true, false, true],
        Comparison::Lt => [true, false, false],
        Comparison::Le => [true, true, false],
        Comparison::Gt => [false, false, true],
        Comparison::Ge => [false, true, true],
    };
    let holds =
        |a: i64, b: i64| i64::from((less & (a < b)) | (equal & (a == b)) | (greater & (a > b)));
    match (left.dense_words(), right.dense_words()) {
        (Some(left), Some(&[b])) => Column::from_words(left.iter().map(|&a| holds(a, b)).collect()),
        (Some(left), Some(right)) => {
            Column::from_words(left.iter().zip(right).map(|(&a, &b)| holds(a, b)).collect())
        }
        _ => (left.iter().enumerate())
            .map(|(row, a)| match at(right, row) {
                b if (a.is_null() || b.is_null()) && comparison != Comparison::Same => Datum::Null,
                b => Datum::Word(holds(a.cmp(&b) as i64, 0)),
            })
            .collect(),
    }
}
