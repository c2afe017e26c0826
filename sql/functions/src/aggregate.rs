//! How the call of an aggregate becomes the engine's aggregates, and an expression over them.

use tidewell_data::sort::SortKey;
use tidewell_data::{
    Array, Column, Datum, Error, Result, ScalarFunction, Type, Volatility, packed,
};
use tidewell_plan::{Aggregate, AggregateKind, Expr};

use crate::composite;
use crate::lift::{Definition, Row, Step};
use crate::routine::Signature;

pub struct AggregateFunction {
    expand: Box<Expand>,
    /// Reads the collected rows, if the aggregate needs them.
    pub(crate) finish: Option<ScalarFunction>,
    ordered_set: bool,
}

/// For `f(a) WITHIN GROUP (ORDER BY b)`, resolve `f(a, b)` and cast both. Then `a` goes in `direct`,
/// and `b` in both `arguments` and `order`.
#[derive(Clone, Debug)]
pub struct AggregateCall {
    /// Already of the resolved types.
    pub arguments: Vec<Expr>,
    pub distinct: bool,
    pub filter: Option<Expr>,
    /// Values or their keys. An aggregate whose result cannot depend on them drops them.
    pub order: Vec<SortKey<Expr>>,
    /// Evaluated once for each group, in the expression that finishes the aggregate.
    pub direct: Vec<Expr>,
    /// The resolved type.
    pub result: Type,
}

impl AggregateFunction {
    /// Returns the expression that finishes the aggregate. `add` is given each of the engine's
    /// aggregates that this needs, with its result type, and returns the column that will hold it.
    pub fn expand(
        &'static self,
        call: AggregateCall,
        add: &mut dyn FnMut(Aggregate, Type) -> Expr,
    ) -> Result<Expr> {
        (self.expand)(&mut Parts { call, finish: self.finish.as_ref(), add })
    }

    /// Whether it is called with `WITHIN GROUP`.
    pub fn is_ordered_set(&self) -> bool {
        self.ordered_set
    }

    pub(crate) fn new(
        expand: impl Fn(&mut Parts<'_>) -> Result<Expr> + Send + Sync + 'static,
    ) -> Self {
        Self { expand: Box::new(expand), finish: None, ordered_set: false }
    }

    pub(crate) fn collecting(name: &'static str, signature: &Signature, finish: Finish) -> Self {
        let step = move |row: Row<'_>, column: &mut Column| {
            let Some(group) = Group::read(row) else {
                column.push_null();
                return Ok(());
            };
            finish(group, column)
        };
        Self::finishing(name, signature, Box::new(step))
    }

    /// An aggregate whose expansion ends in [`Parts::finish`], which calls `step`.
    pub(crate) fn finishing(name: &'static str, signature: &Signature, step: Step) -> Self {
        let mut definition = Definition::by_row(signature.clone(), step);
        definition.fallible = true;
        let finish = definition.with_volatility(Volatility::Stable).build(name, signature.id(name));
        Self { finish: Some(finish), ..Self::new(|parts| parts.finished()) }
    }

    /// Gives a collecting aggregate an expansion of its own, around [`Parts::finished`].
    pub(crate) fn expanding(
        self,
        expand: impl Fn(&mut Parts<'_>) -> Result<Expr> + Send + Sync + 'static,
    ) -> Self {
        Self { expand: Box::new(expand), ..self }
    }

    pub(crate) fn within_group(self) -> Self {
        Self { ordered_set: true, ..self }
    }
}

type Expand = dyn Fn(&mut Parts<'_>) -> Result<Expr> + Send + Sync;

/// Pushes the result for one group, or nothing if it fails.
pub(crate) type Finish = fn(Group<'_>, &mut Column) -> Result<()>;

/// The rows of one group that pass `FILTER` and `DISTINCT`, in order. There is at least one.
pub(crate) struct Group<'a> {
    /// A column for each argument, with its NULLs.
    pub(crate) columns: Vec<Column>,
    pub(crate) types: Vec<&'a Type>,
    /// The direct arguments, the `Env` and the result's type.
    pub(crate) row: Row<'a>,
}

impl<'a> Group<'a> {
    pub(crate) fn read(mut row: Row<'a>) -> Option<Self> {
        let Type::Record(record) = row.arguments[0].ty.element()? else { return None };
        let Datum::Bytes(collected) = row.take() else { return None };
        let mut columns = vec![Column::default(); record.fields.len()];
        for fields in Array::decode(collected).elements.iter() {
            packed::unpack_row(fields.bytes(), &mut columns);
        }
        Some(Self { columns, types: record.fields.iter().map(|(_, ty)| ty).collect(), row })
    }
}

/// Collects the engine's aggregates for one call.
pub(crate) struct Parts<'a> {
    pub(crate) call: AggregateCall,
    finish: Option<&'static ScalarFunction>,
    add: &'a mut dyn FnMut(Aggregate, Type) -> Expr,
}

impl Parts<'_> {
    /// An aggregate of the call's first argument.
    pub(crate) fn part(&mut self, kind: AggregateKind) -> Expr {
        let argument = self.call.arguments.first().cloned().unwrap_or_else(|| Expr::boolean(true));
        self.part_of(kind, argument)
    }

    /// An aggregate of any expression over the call's rows. `DISTINCT` applies to its values.
    /// If the kind has a payload, that is the call's first argument.
    pub(crate) fn part_of(&mut self, kind: AggregateKind, mut argument: Expr) -> Expr {
        let (mut order, mut payload) = (Vec::new(), None);
        let ty = match kind {
            AggregateKind::Count | AggregateKind::SumInt | AggregateKind::Sketch => Type::Int8,
            AggregateKind::MinBy | AggregateKind::MaxBy => {
                payload.insert(self.call.arguments[0].clone()).ty.clone()
            }
            AggregateKind::SumWideInt => Type::Numeric,
            AggregateKind::Sample => self.call.result.clone(),
            AggregateKind::Collect => {
                order = self.order();
                argument.ty.clone().array()
            }
            _ => argument.ty.clone(),
        };
        if let Some(filter) = self.call.filter.clone() {
            // A row that the filter drops must not fail in a sort key or the payload either.
            let guard = |value: &mut Expr| {
                let otherwise = Expr::null(value.ty.clone());
                *value = Expr::case(vec![(filter.clone(), value.clone())], otherwise);
            };
            guard(&mut argument);
            order
                .iter_mut()
                .map(|key| &mut key.column)
                .chain(&mut payload)
                .filter(|it| it.is_fallible())
                .for_each(guard);
        }
        (self.add)(Aggregate { kind, argument, distinct: self.call.distinct, order, payload }, ty)
    }

    /// Collects the arguments, and gives them to the aggregate's [`Finish`].
    pub(crate) fn finished(&mut self) -> Result<Expr> {
        let rows =
            self.part_of(AggregateKind::Collect, composite::row(self.call.arguments.clone())?);
        self.finish([rows].into_iter().chain(self.call.direct.clone()).collect())
    }

    pub(crate) fn finish(&self, arguments: Vec<Expr>) -> Result<Expr> {
        let finish = self.finish.ok_or_else(|| Error::internal("an aggregate has no last step"))?;
        Ok(Expr::call(finish, arguments, self.call.result.clone()))
    }

    /// `DISTINCT` sorts by the arguments too, as it does in PostgreSQL.
    fn order(&self) -> Vec<SortKey<Expr>> {
        let distinct = self.call.arguments.iter().filter(|_| self.call.distinct);
        let keys = self.call.order.iter().cloned().chain(distinct.cloned().map(SortKey::ascending));
        keys.map(|SortKey { column, direction }| SortKey { column: column.key(), direction })
            .collect()
    }
}
