//! Lifts a plain Rust function over columns. Its Rust types give its SQL signature.
//!
//! | Rust | SQL |
//! |---|---|
//! | `bool`, `i32`, `i64`, `f64`, `Numeric`, `&str` | A value; NULL gives NULL without a call |
//! | `Option<T>` | A value or NULL |
//! | `&Env` as an argument | No argument; the function is stable |
//! | `Result<T>` as the result | The function is fallible |
//!
//! Only the step for one row is compiled for each function. The loop around it is shared.

use tidewell_data::{
    Argument, Call, Column, Datum, Env, Fault, Numeric, Result, ScalarFunction, Type, Volatility,
    interrupt,
};

use crate::routine::{Pattern, Signature};

/// A scalar function on its way into the library.
pub(crate) struct Definition {
    pub(crate) signature: Signature,
    pub(crate) volatility: Volatility,
    pub(crate) fallible: bool,
    /// The parameters for which NULL gives NULL.
    pub(crate) strict: Vec<usize>,
    pub(crate) kernel: Option<Kernel>,
    step: Step,
}

/// Computes a whole call at once, or declines and leaves it to be done row by row.
pub(crate) type Kernel = fn(&Call<'_>) -> Option<Column>;

/// Pushes the result for one row, or nothing if it fails.
pub(crate) type Step = Box<dyn Fn(Row<'_>, &mut Column) -> Result<()> + Send + Sync>;

/// The arguments of one row that are still to be read.
pub(crate) struct Row<'a> {
    pub(crate) arguments: &'a [Argument<'a>],
    pub(crate) at: usize,
    pub(crate) env: &'a Env,
    pub(crate) result: &'a Type,
}

impl<'a> Row<'a> {
    #[inline]
    pub(crate) fn take(&mut self) -> Datum<'a> {
        self.arguments.split_off_first().map_or(Datum::Null, |argument| argument.get(self.at))
    }
}

impl Definition {
    /// An immutable function that reads its own arguments, which may be NULL.
    pub(crate) fn by_row(signature: Signature, step: Step) -> Self {
        let volatility = Volatility::Immutable;
        Self { signature, volatility, fallible: false, strict: Vec::new(), kernel: None, step }
    }

    /// An immutable, fallible function that reads its own arguments. NULL gives NULL without a call.
    pub(crate) fn strict(
        signature: Signature,
        step: fn(Row<'_>, &mut Column) -> Result<()>,
    ) -> Self {
        Self { strict: (0..signature.parameters.len()).collect(), ..Self::lax(signature, step) }
    }

    /// Like [`Self::strict`], but it is called with NULLs too.
    pub(crate) fn lax(signature: Signature, step: fn(Row<'_>, &mut Column) -> Result<()>) -> Self {
        Self { fallible: true, ..Self::by_row(signature, Box::new(step)) }
    }

    pub(crate) fn with_kernel(self, kernel: Kernel) -> Self {
        Self { kernel: Some(kernel), ..self }
    }

    pub(crate) fn with_volatility(self, volatility: Volatility) -> Self {
        Self { volatility, ..self }
    }

    /// Makes a function of `i64` serve a narrower type. It must keep its results in that range.
    pub(crate) fn narrowed(mut self, ty: &Type) -> Self {
        let Signature { parameters, result, .. } = &mut self.signature;
        for pattern in parameters.iter_mut().chain([result]) {
            if *pattern == Pattern::Exact(Type::Int8) {
                *pattern = Pattern::Exact(ty.clone());
            }
        }
        self
    }

    pub(crate) fn build(self, name: &'static str, id: String) -> ScalarFunction {
        ScalarFunction {
            id,
            name,
            strict: self.strict.len() == self.signature.parameters.len(),
            fallible: self.fallible,
            volatility: self.volatility,
            body: Box::new(move |call| match self.volatility {
                // It may commit, as a sequence does.
                Volatility::Volatile => interrupt::shield(|| self.run(call)),
                _ => self.kernel.and_then(|kernel| kernel(call)).unwrap_or_else(|| self.run(call)),
            }),
        }
    }

    fn run(&self, call: &mut Call<'_>) -> Column {
        let Call { arguments, env, result, .. } = *call;
        let strict = self.strict.iter().map(|&at| arguments[at]);
        let nullable: Vec<_> = strict.filter(|argument| argument.column.may_have_nulls()).collect();
        let mut column = Column::with_capacity(call.rows);
        for at in 0..call.rows {
            interrupt::poll();
            if nullable.iter().any(|argument| argument.get(at).is_null()) {
                column.push_null();
            } else if let Err(error) = (self.step)(Row { arguments, at, env, result }, &mut column)
            {
                call.faults.push(Fault { row: at as u32, error });
                column.push_null();
            }
        }
        column
    }

    pub(crate) fn declare(&mut self, ty: Type) {
        self.strict.push(self.signature.parameters.len());
        self.signature.parameters.push(Pattern::Exact(ty));
    }
}

pub(crate) trait Input {
    type Value<'a>;

    fn declare(definition: &mut Definition);

    fn read<'a>(row: &mut Row<'a>) -> Self::Value<'a>;
}

pub(crate) trait Output {
    const TYPE: Type;
    const FALLIBLE: bool = false;

    fn push(self, column: &mut Column) -> Result<()>;
}

macro_rules! values {
    ($($rust:ty as $value:ty: $ty:ident, |$datum:ident| $read:expr, |$it:ident, $column:ident| $push:expr;)*) => {$(
        impl Input for $rust {
            type Value<'a> = $value;

            fn declare(definition: &mut Definition) {
                definition.declare(Type::$ty);
            }

            fn read<'a>(row: &mut Row<'a>) -> $value {
                let $datum = row.take();
                $read
            }
        }

        impl Output for $rust {
            const TYPE: Type = Type::$ty;

            fn push(self, $column: &mut Column) -> Result<()> {
                let $it = self;
                $push;
                Ok(())
            }
        }
    )*};
}

values! {
    bool as bool: Bool, |datum| datum.word() != 0, |it, column| column.push_word(it.into());
    i32 as i32: Int4, |datum| datum.word() as i32, |it, column| column.push_word(it.into());
    i64 as i64: Int8, |datum| datum.word(), |it, column| column.push_word(it);
    // Processors differ in the bits of the NaN that they produce, and a retraction needs the same.
    f64 as f64: Float8, |datum| datum.float(),
        |it, column| column.push(if it.is_nan() { f64::NAN } else { it }.into());
    Numeric as Numeric: Numeric, |datum| Numeric::read(datum), |it, column| it.store(column);
    &str as &'a str: Text, |datum| str::from_utf8(datum.bytes()).unwrap_or_default(),
        |it, column| column.push(it.into());
}

impl<T: Input> Input for Option<T> {
    type Value<'a> = Option<T::Value<'a>>;

    fn declare(definition: &mut Definition) {
        T::declare(definition);
        definition.strict.pop();
    }

    fn read<'a>(row: &mut Row<'a>) -> Self::Value<'a> {
        let present = !row.arguments[0].get(row.at).is_null();
        present.then_some(T::read(row))
    }
}

impl Input for &Env {
    type Value<'a> = &'a Env;

    fn declare(definition: &mut Definition) {
        definition.volatility = Volatility::Stable;
    }

    fn read<'a>(row: &mut Row<'a>) -> &'a Env {
        row.env
    }
}

impl Output for String {
    const TYPE: Type = Type::Text;

    fn push(self, column: &mut Column) -> Result<()> {
        self.as_str().push(column)
    }
}

impl<T: Output> Output for Option<T> {
    const TYPE: Type = T::TYPE;
    const FALLIBLE: bool = T::FALLIBLE;

    fn push(self, column: &mut Column) -> Result<()> {
        let Some(value) = self else {
            column.push_null();
            return Ok(());
        };
        value.push(column)
    }
}

impl<T: Output> Output for Result<T> {
    const TYPE: Type = T::TYPE;
    const FALLIBLE: bool = true;

    fn push(self, column: &mut Column) -> Result<()> {
        self?.push(column)
    }
}

/// A Rust function whose arguments, and last its result, have the types in the tuple `Types`.
pub(crate) trait Lift<Types> {
    fn lift(self) -> Definition;
}

/// A call at one lifetime, which lets a result borrow from the arguments.
trait Apply<'a, Inputs> {
    fn apply(&self, row: &mut Row<'a>, column: &mut Column) -> Result<()>;
}

macro_rules! arities {
    ($(($($input:ident)*))*) => {$(
        impl<'a, F, R: Output, $($input: Input),*> Apply<'a, ($($input,)*)> for F
        where
            F: Fn($($input::Value<'a>),*) -> R,
        {
            fn apply(&self, _row: &mut Row<'a>, column: &mut Column) -> Result<()> {
                self($($input::read(_row)),*).push(column)
            }
        }

        impl<F, R: Output, $($input: Input),*> Lift<($($input,)* R,)> for F
        where
            F: Fn($($input),*) -> R + for<'a> Apply<'a, ($($input,)*)> + Send + Sync + 'static,
        {
            fn lift(self) -> Definition {
                let step: Step = Box::new(move |mut row, column| self.apply(&mut row, column));
                let mut definition = Definition::by_row(Signature::new(&[], R::TYPE), step);
                definition.fallible = R::FALLIBLE;
                $($input::declare(&mut definition);)*
                definition
            }
        }
    )*};
}

arities!(() (A) (A B) (A B C) (A B C D));
