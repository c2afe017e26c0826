//! How the engine calls a SQL function. The functions themselves live above the engine, so adding
//! one rebuilds no operator.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::calendar::Calendar;
use crate::{Column, Datum, Error, Result, Type, Value};

/// What an expression may read besides its row. A view keeps its creator's.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Env {
    pub parameters: Arc<[Value]>,
    pub calendar: Calendar,
    /// Set if `extra_float_digits` is not positive, to its negation. Floats then print rounded.
    pub dropped_float_digits: Option<u8>,
    /// Whether `bytea_output` is `escape`.
    pub escapes_bytea: bool,
    /// Absent in a view, and while planning.
    #[serde(skip)]
    pub session: Option<Arc<dyn Session>>,
}

/// The connection that runs a statement. Only [`Volatility::Statement`] and
/// [`Volatility::Volatile`] functions may ask it.
pub trait Session: fmt::Debug + Send + Sync {
    /// As values of `timestamptz`.
    fn transaction_start(&self) -> i64;

    fn statement_start(&self) -> i64;

    fn database(&self) -> &str;

    /// As `SHOW` prints it.
    fn setting(&self, name: &str) -> Result<String>;

    /// The schemas of the search path that exist.
    fn listed_schemas(&self) -> Vec<&str>;

    /// Those, and the ones that are searched without being listed.
    fn searched_schemas(&self) -> Vec<&str>;

    fn next_value(&self, sequence: SequenceName<'_>) -> Result<i64>;

    /// What this connection last had from a sequence, or with no name from any.
    fn current_value(&self, sequence: Option<&str>) -> Result<i64>;

    /// `value` is the last that was given if `is_called`, and otherwise the next.
    fn set_value(&self, sequence: &str, value: i64, is_called: bool) -> Result<()>;

    /// The name of the sequence that belongs to a column.
    fn serial_sequence(&self, table: &str, column: &str) -> Result<Option<String>>;

    /// The columns of a relation that tells the catalog or the server's state.
    fn introspect(&self, relation: &str) -> Result<Vec<Column>>;

    /// Calls a function of the catalog or the server, such as `pg_get_viewdef`.
    fn ask(&self, function: &str, arguments: &[Datum<'_>]) -> Result<Value>;
}

#[derive(Clone, Copy, Debug)]
pub enum SequenceName<'a> {
    /// As SQL would write it, perhaps with a schema.
    Written(&'a str),
    /// Its id in the catalog, which a column's default keeps.
    Id(u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Volatility {
    /// Depends on its arguments alone, so the optimizer may call it.
    Immutable,
    /// Depends on its arguments, and on the settings in the [`Env`].
    Stable,
    /// Has one value for a whole statement, as `now()` has, so no view may use it.
    Statement,
    /// May differ at each call, so no view may use it.
    Volatile,
}

pub type ScalarBody = Box<dyn Fn(&mut Call<'_>) -> Column + Send + Sync>;

pub struct ScalarFunction {
    /// Unique and stable, such as `+(integer, integer)`. It names the function outside the process.
    pub id: String,
    /// The function's or operator's name in SQL. A cast is called `::`.
    pub name: &'static str,
    /// A NULL argument always gives NULL.
    pub strict: bool,
    /// Some arguments give an error.
    pub fallible: bool,
    pub volatility: Volatility,
    /// Returns `call.rows` values, with NULL for each row that it reports as a fault.
    pub body: ScalarBody,
}

/// One call of a scalar function, for many rows.
pub struct Call<'a> {
    pub rows: usize,
    pub arguments: &'a [Argument<'a>],
    pub result: &'a Type,
    pub env: &'a Env,
    pub faults: &'a mut Vec<Fault>,
}

#[derive(Clone, Copy)]
pub struct Argument<'a> {
    /// A value for each row, or a single value that stands for all of them.
    pub column: &'a Column,
    pub ty: &'a Type,
}

impl<'a> Argument<'a> {
    #[inline]
    pub fn is_constant(&self) -> bool {
        self.column.len() == 1
    }

    #[inline]
    pub fn get(&self, row: usize) -> Datum<'a> {
        self.column.get(if self.is_constant() { 0 } else { row })
    }
}

/// A row for which an expression failed.
#[derive(Clone, Debug)]
pub struct Fault {
    pub row: u32,
    pub error: Error,
}

/// Starts on the arguments of one row of a call.
pub type TableBody =
    Box<dyn Fn(&[Argument<'_>], usize, &Env) -> Result<Box<dyn Generator>> + Send + Sync>;

/// A set-returning function.
pub struct TableFunction {
    pub id: String,
    pub name: &'static str,
    pub body: TableBody,
}

/// The rows of one call of a [`TableFunction`], produced a bounded number at a time.
pub trait Generator {
    /// Appends up to `limit` rows to `columns`, and returns how many. Fewer than `limit` is the end.
    fn fill(&mut self, columns: &mut [Column], limit: usize) -> usize;
}

macro_rules! identified_by_id {
    ($($function:ty),*) => {$(
        impl PartialEq for $function {
            fn eq(&self, other: &Self) -> bool {
                self.id == other.id
            }
        }

        impl Eq for $function {}

        impl Hash for $function {
            fn hash<H: Hasher>(&self, state: &mut H) {
                self.id.hash(state);
            }
        }

        impl fmt::Debug for $function {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&self.id)
            }
        }
    )*};
}

identified_by_id!(ScalarFunction, TableFunction);
