//! The table of functions, operators and casts, with one module a family.

mod aggregate;
pub(crate) mod array;
mod catalog;
pub(crate) mod compare;
mod convert;
pub(crate) mod datetime;
pub(crate) mod domain;
mod float;
mod integer;
pub(crate) mod json;
mod like;
mod lsn;
mod named;
mod number;
mod numeric;
mod series;
mod session;
mod spread;
mod string;
mod system;
mod text;
mod transcendental;
mod tsvector;

use std::collections::{BTreeMap, HashMap};
use std::sync::LazyLock;

use tidewell_data::{Column, Generator, Result, ScalarFunction, TableBody, TableFunction, Type};

use crate::CastContext;
use crate::aggregate::{AggregateFunction, Finish};
use crate::lift::{Definition, Lift, Row};
use crate::routine::{Implementation, Pattern, Routine, Scalar, Signature};

const FAMILIES: &[fn(&mut Library)] = &[
    aggregate::register,
    array::register,
    catalog::register,
    datetime::register,
    json::register,
    session::register,
    string::register,
    compare::register,
    convert::register,
    domain::register,
    float::register,
    integer::register,
    like::register,
    lsn::register,
    named::register,
    number::register,
    numeric::register,
    series::register,
    system::register,
    text::register,
    transcendental::register,
    tsvector::register,
];

static INTEGERS: [Type; 3] = [Type::Int2, Type::Int4, Type::Int8];

pub(crate) fn library() -> &'static Library {
    static LIBRARY: LazyLock<Library> = LazyLock::new(|| {
        let mut library = Library::default();
        FAMILIES.iter().for_each(|register| register(&mut library));
        library
    });
    &LIBRARY
}

#[derive(Default)]
pub(crate) struct Library {
    pub(crate) text_casts: convert::TextCasts,
    routines: BTreeMap<&'static str, Vec<Overload>>,
    casts: HashMap<(Type, Type), Cast>,
    modifiers: HashMap<Type, ScalarFunction>,
    /// The functions behind SQL's syntax, which no call can name.
    internals: HashMap<&'static str, ScalarFunction>,
}

pub(crate) struct Overload {
    pub(crate) signature: Signature,
    pub(crate) routine: Routine,
}

pub(crate) struct Cast {
    /// The first context that allows it.
    pub(crate) context: CastContext,
    /// `None` if the stored value stays as it is.
    pub(crate) function: Option<ScalarFunction>,
}

impl Library {
    pub(crate) fn overloads(&self, name: &str) -> &[Overload] {
        self.routines.get(name).map_or(&[], Vec::as_slice)
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &'static str> {
        self.routines.keys().copied()
    }

    pub(crate) fn cast_between(&self, from: &Type, to: &Type) -> Option<&Cast> {
        self.casts.get(&(from.clone(), to.clone()))
    }

    /// Takes a value, a modifier, and whether the cast is explicit.
    pub(crate) fn modifier(&self, ty: &Type) -> Option<&ScalarFunction> {
        self.modifiers.get(ty)
    }

    pub(crate) fn internal(&self, name: &str) -> &ScalarFunction {
        &self.internals[name]
    }

    /// The functions that no call can name.
    pub(crate) fn unnamed(&self) -> impl Iterator<Item = &ScalarFunction> {
        let casts =
            self.casts.values().chain([&self.text_casts.to_text, &self.text_casts.from_text]);
        let casts = casts.filter_map(|cast| cast.function.as_ref());
        casts.chain(self.modifiers.values()).chain(self.internals.values())
    }

    fn define_internal(&mut self, name: &'static str, definition: Definition) {
        let id = definition.signature.id(name);
        self.internals.insert(name, definition.build(name, id));
    }

    /// A set-returning function that computes all the rows of a call at once, a column for each of
    /// its result's. A NULL argument gives no rows.
    fn table(
        &mut self,
        name: &'static str,
        signature: Signature,
        rows: impl Fn(Row<'_>) -> Result<Vec<Column>> + Send + Sync + 'static,
    ) {
        let body: TableBody = Box::new(move |arguments, at, env| {
            let absent = arguments.iter().any(|argument| argument.get(at).is_null());
            let row = Row { arguments, at, env, result: &Type::Unknown };
            let columns = if absent { Vec::new() } else { rows(row)? };
            Ok(Box::new(ComputedRows { columns, next: 0 }))
        });
        let function = TableFunction { id: signature.id(name), name, body };
        self.add(name, signature, Routine::Table(function));
    }

    /// An aggregate that is a function of all its rows. With none it is NULL, without a call.
    fn collecting(&mut self, name: &'static str, signature: Signature, finish: Finish) {
        let function = AggregateFunction::collecting(name, &signature, finish);
        self.add(name, signature, Routine::Aggregate(function));
    }

    fn scalar<T>(&mut self, name: &'static str, function: impl Lift<T>) {
        self.define(name, function.lift());
    }

    fn aliased<T>(&mut self, names: &[&'static str], function: impl Lift<T> + Copy) {
        names.iter().for_each(|name| self.scalar(name, function));
    }

    fn define(&mut self, name: &'static str, definition: Definition) {
        let signature = definition.signature.clone();
        let function = definition.build(name, signature.id(name));
        self.implement(name, signature, Implementation::Function(function));
    }

    fn implement(&mut self, name: &'static str, signature: Signature, how: Implementation) {
        self.add(name, signature, Routine::Scalar(Scalar(how)));
    }

    fn add(&mut self, name: &'static str, signature: Signature, routine: Routine) {
        self.routines.entry(name).or_default().push(Overload { signature, routine });
    }

    fn cast(&mut self, context: CastContext, definition: Definition) {
        let Signature { parameters, result, .. } = definition.signature.clone();
        let ([Pattern::Exact(from)], Pattern::Exact(to)) = (&parameters[..], result) else {
            unreachable!("a cast takes one type to one other");
        };
        self.casts.insert((from.clone(), to), Cast::new(context, definition));
    }
}

struct ComputedRows {
    columns: Vec<Column>,
    next: usize,
}

impl Generator for ComputedRows {
    fn fill(&mut self, columns: &mut [Column], limit: usize) -> usize {
        let count = limit.min(self.columns.first().map_or(0, Column::len) - self.next);
        for (column, computed) in columns.iter_mut().zip(&self.columns) {
            column.extend_from(computed, self.next..self.next + count);
        }
        self.next += count;
        count
    }
}

impl Cast {
    fn new(context: CastContext, definition: Definition) -> Self {
        let id = format!("{} as {}", definition.signature.id("::"), definition.signature.result);
        Self { context, function: Some(definition.build("::", id)) }
    }
}
