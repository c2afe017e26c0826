//! Scalar expressions. Every node has the same shape, so one walk serves every pass.

use serde::{Deserialize, Serialize};
use tidewell_data::{Datum, ScalarFunction, Type, Value, Volatility, interrupt};

/// Names a column. In a relational plan each column has an id of its own, from [`crate::Columns`].
/// In a physical plan and in a [`crate::Layout`], the id is a position in the input row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ColumnId(pub usize);

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Expr {
    pub op: Op,
    pub args: Vec<Expr>,
    pub ty: Type,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Op {
    Column(ColumnId),
    Literal(Value),
    /// An index into `Env::parameters`, from 0.
    Parameter(usize),
    /// A function and the type that it returns, which a free cast may since have changed in `ty`.
    Call(#[serde(with = "crate::registry::scalar")] &'static ScalarFunction, Type),
    /// The canonical key of its argument, itself a value that is its own key.
    Key,
    /// Compares two keys.
    Compare(Comparison),
    /// Whether the first key equals any of the others.
    In,
    IsNull,
    Not,
    /// `And`, `Or`, `Case` and `Coalesce` evaluate an argument only for the rows still undecided.
    And,
    Or,
    /// Pairs of condition and result, and then the result otherwise.
    Case,
    Coalesce,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Comparison {
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
    /// `IS NOT DISTINCT FROM`.
    Same,
}

impl Comparison {
    /// The comparison that holds with the operands swapped.
    pub fn flip(self) -> Self {
        match self {
            Self::Lt => Self::Gt,
            Self::Le => Self::Ge,
            Self::Gt => Self::Lt,
            Self::Ge => Self::Le,
            symmetric => symmetric,
        }
    }
}

impl Expr {
    pub fn new(op: Op, args: Vec<Self>, ty: Type) -> Self {
        Self { op, args, ty }
    }

    pub fn column(id: ColumnId, ty: Type) -> Self {
        Self::new(Op::Column(id), Vec::new(), ty)
    }

    pub fn literal(value: Value, ty: Type) -> Self {
        Self::new(Op::Literal(value), Vec::new(), ty)
    }

    pub fn null(ty: Type) -> Self {
        Self::literal(Value::Null, ty)
    }

    pub fn boolean(truth: bool) -> Self {
        Self::literal(Value::Word(truth.into()), Type::Bool)
    }

    pub fn bigint(number: i64) -> Self {
        Self::literal(Value::Word(number), Type::Int8)
    }

    pub fn call(function: &'static ScalarFunction, args: Vec<Self>, ty: Type) -> Self {
        Self::new(Op::Call(function, ty.clone()), args, ty)
    }

    /// A cast that changes no stored value, such as from `integer` to `bigint`.
    pub fn retype(self, ty: Type) -> Self {
        Self { ty, ..self }
    }

    /// The value in a form whose stored order and equality are SQL's.
    pub fn key(self) -> Self {
        if self.ty.is_own_key() { self } else { Self::new(Op::Key, vec![self], Type::Unknown) }
    }

    /// Compares values of one type, or integers of any widths.
    pub fn compare(comparison: Comparison, left: Self, right: Self) -> Self {
        Self::new(Op::Compare(comparison), vec![left.key(), right.key()], Type::Bool)
    }

    pub fn in_list(self, list: Vec<Self>) -> Self {
        Self::new(Op::In, std::iter::once(self).chain(list).map(Self::key).collect(), Type::Bool)
    }

    pub fn test_null(self) -> Self {
        Self::new(Op::IsNull, vec![self], Type::Bool)
    }

    pub fn negate(self) -> Self {
        Self::new(Op::Not, vec![self], Type::Bool)
    }

    pub fn and(terms: Vec<Self>) -> Self {
        Self::new(Op::And, terms, Type::Bool)
    }

    pub fn or(terms: Vec<Self>) -> Self {
        Self::new(Op::Or, terms, Type::Bool)
    }

    pub fn case(arms: Vec<(Self, Self)>, otherwise: Self) -> Self {
        let ty = otherwise.ty.clone();
        let arms = arms.into_iter().flat_map(|(condition, result)| [condition, result]);
        Self::new(Op::Case, arms.chain([otherwise]).collect(), ty)
    }

    pub fn as_column(&self) -> Option<ColumnId> {
        if let Op::Column(id) = self.op { Some(id) } else { None }
    }

    pub fn as_literal(&self) -> Option<Datum<'_>> {
        if let Op::Literal(value) = &self.op { Some(value.datum()) } else { None }
    }

    /// Whether both always give the same stored value, though free casts may make their types differ.
    pub fn same_as(&self, other: &Self) -> bool {
        self.op == other.op && self.args == other.args
    }

    /// Visits every node, parents first.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Self)) {
        interrupt::poll();
        visit(self);
        self.args.iter().for_each(|arg| arg.walk(visit));
    }

    /// Rewrites every node, children first.
    pub fn rewrite(&mut self, change: &mut impl FnMut(&mut Self)) {
        self.args.iter_mut().for_each(|arg| arg.rewrite(change));
        change(self);
    }

    pub fn any(&self, test: &impl Fn(&Self) -> bool) -> bool {
        interrupt::poll();
        test(self) || self.args.iter().any(|arg| arg.any(test))
    }

    /// The columns that it reads, with repeats.
    pub fn columns(&self) -> Vec<ColumnId> {
        let mut columns = Vec::new();
        self.walk(&mut |expr| columns.extend(expr.as_column()));
        columns
    }

    pub fn reads_only(&self, available: impl Fn(ColumnId) -> bool) -> bool {
        !self.any(&|expr| expr.as_column().is_some_and(|id| !available(id)))
    }

    pub fn rename(&mut self, new_id: impl Fn(ColumnId) -> ColumnId) {
        self.rewrite(&mut |expr| {
            if let Op::Column(id) = &mut expr.op {
                *id = new_id(*id);
            }
        });
    }

    /// Writes `value` in the place of a column.
    pub fn substitute(&mut self, id: ColumnId, value: &Self) {
        self.rewrite(&mut |expr| {
            if expr.as_column() == Some(id) {
                *expr = value.clone().retype(expr.ty.clone());
            }
        });
    }

    /// The terms that must all be true for it to be.
    pub fn conjuncts(self) -> Vec<Self> {
        if self.op == Op::And {
            self.args.into_iter().flat_map(Self::conjuncts).collect()
        } else {
            vec![self]
        }
    }

    /// The number of its nodes.
    pub fn size(&self) -> usize {
        1 + self.args.iter().map(Self::size).sum::<usize>()
    }

    /// Whether it has one value for all the rows of a statement.
    pub fn is_constant(&self) -> bool {
        self.reads_only(|_| false) && !self.is_volatile()
    }

    pub fn is_volatile(&self) -> bool {
        self.calls(|function| function.volatility == Volatility::Volatile)
    }

    pub fn is_fallible(&self) -> bool {
        self.calls(|function| function.fallible)
    }

    fn calls(&self, test: impl Fn(&ScalarFunction) -> bool) -> bool {
        self.any(&|expr| matches!(expr.op, Op::Call(function, _) if test(function)))
    }
}
