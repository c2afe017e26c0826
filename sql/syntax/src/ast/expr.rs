//! Expressions.

use super::{Ident, Name, Query, TypeName};

#[derive(Clone, Debug, PartialEq)]
pub struct Expr {
    pub kind: ExprKind,
    /// Where PostgreSQL points for this node: at the operator if it has one, else at its start.
    pub position: usize,
}

/// Parentheses leave no node.
#[derive(Clone, Debug, PartialEq)]
pub enum ExprKind {
    Literal(Literal),
    /// `$n`, as written: `$0` is for the binder to refuse.
    Parameter(u32),
    /// `a`, `t.a`, `s.t.a`; never empty.
    Column(Vec<Ident>),
    /// `*` (no qualifiers), `t.*` or `s.t.*`.
    Star(Vec<Ident>),
    /// `DEFAULT`. It parses wherever an expression does, and the binder decides if it may be there.
    Default,
    /// An infix operator, or a prefix one if `left` is absent. `!=` is `<>`. `LIKE`, `ILIKE` and
    /// `SIMILAR TO` are `~~`, `~~*` and `~` (negated: `!~~`, `!~~*`, `!~`), over a call of
    /// `like_escape` or `similar_to_escape` where one is needed.
    Operator {
        name: Box<Name>,
        left: Option<Box<Expr>>,
        right: Box<Expr>,
    },
    /// Two or more operands.
    And(Vec<Expr>),
    /// Two or more operands.
    Or(Vec<Expr>),
    Not(Box<Expr>),
    /// `IS [NOT] NULL | TRUE | FALSE | UNKNOWN`, `ISNULL` and `NOTNULL`.
    Is {
        operand: Box<Expr>,
        test: IsTest,
        negated: bool,
    },
    /// `IS [NOT] DISTINCT FROM`.
    IsDistinct {
        left: Box<Expr>,
        right: Box<Expr>,
        negated: bool,
    },
    Between {
        operand: Box<Expr>,
        low: Box<Expr>,
        high: Box<Expr>,
        negated: bool,
        symmetric: bool,
    },
    /// `[NOT] IN (a, b)`.
    InList {
        operand: Box<Expr>,
        list: Vec<Expr>,
        negated: bool,
    },
    /// `left op ANY | ALL (…)`. `IN (query)` is `= ANY`, and `NOT IN (query)` is `Not` of that.
    Quantified(Box<Quantified>),
    /// `(query)` as a value.
    Subquery(Box<Query>),
    Exists(Box<Query>),
    /// `ARRAY(query)`.
    ArraySubquery(Box<Query>),
    /// `ARRAY[…]`. An inner `[…]` is an `Array` too.
    Array(Vec<Expr>),
    /// `ROW(a, b)` if `explicit`, else `(a, b)`.
    Row {
        fields: Vec<Expr>,
        explicit: bool,
    },
    /// `CAST(x AS t)`, `x::t` and `t 'x'`.
    Cast {
        operand: Box<Expr>,
        to: Box<TypeName>,
    },
    Collate {
        operand: Box<Expr>,
        collation: Box<Name>,
    },
    /// `base[1][2:3].field.*`; `steps` is never empty.
    Indirection {
        base: Box<Expr>,
        steps: Vec<Step>,
    },
    Case(Box<Case>),
    Coalesce(Vec<Expr>),
    Greatest(Vec<Expr>),
    Least(Vec<Expr>),
    NullIf(Box<Expr>, Box<Expr>),
    /// `GROUPING(a, b)`.
    Grouping(Vec<Expr>),
    Call(Box<Call>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Literal {
    Null,
    Boolean(bool),
    /// Digits alone that fit in 64 bits, with any minus sign folded in.
    Integer(i64),
    /// Any other number, as written, with any minus sign folded in.
    Numeric(String),
    /// A string of unknown type, with its escapes resolved.
    String(String),
    /// `B'01'` is `b01`, and `X'1F'` is `x1F`. The digits are unchecked.
    BitString(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IsTest {
    Null,
    True,
    False,
    Unknown,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Quantified {
    pub left: Expr,
    pub operator: Name,
    pub quantifier: Quantifier,
    pub right: QuantifiedSet,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quantifier {
    Any,
    All,
}

#[derive(Clone, Debug, PartialEq)]
pub enum QuantifiedSet {
    Array(Expr),
    Query(Box<Query>),
}

/// One step into an array or a row value.
#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    Index(Expr),
    Slice {
        lower: Option<Expr>,
        upper: Option<Expr>,
    },
    Field(Ident),
    /// `.*`; only ever the last step.
    Star,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Case {
    /// The `x` of `CASE x WHEN …`.
    pub operand: Option<Expr>,
    pub branches: Vec<When>,
    pub otherwise: Option<Expr>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct When {
    pub condition: Expr,
    pub result: Expr,
}

/// A call of a function, an aggregate or a window function.
///
/// Special syntax becomes a call in `pg_catalog`, named as PostgreSQL names the output column:
///
/// | Written | Call |
/// |---|---|
/// | `EXTRACT(f FROM x)` | `extract('f', x)` |
/// | `SUBSTRING(x FROM a FOR b)`, `(x SIMILAR a ESCAPE b)` | `substring(x, a, b)` |
/// | `POSITION(a IN x)` | `position(x, a)` |
/// | `TRIM(BOTH \| LEADING \| TRAILING a FROM x)` | `btrim`, `ltrim` or `rtrim(x, a)` |
/// | `OVERLAY(x PLACING a FROM b FOR c)` | `overlay(x, a, b, c)` |
/// | `x AT TIME ZONE z` | `timezone(z, x)` |
/// | `(a, b) OVERLAPS (c, d)` | `overlaps(a, b, c, d)` |
/// | `NORMALIZE(x, NFC)`, `x IS NFC NORMALIZED` | `normalize(x, 'NFC')`, `is_normalized(x, 'NFC')` |
/// | `COLLATION FOR (x)` | `pg_collation_for(x)` |
/// | `CURRENT_TIME`, `CURRENT_TIMESTAMP`, `LOCALTIME`, `LOCALTIMESTAMP` | the same name, with the precision as its argument if there is one |
/// | `CURRENT_DATE`, `CURRENT_USER`, `CURRENT_ROLE`, `SESSION_USER`, `USER`, `CURRENT_CATALOG`, `CURRENT_SCHEMA` | the same name, with no arguments |
#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    pub name: Name,
    /// The arguments given by position.
    pub args: Vec<Expr>,
    /// `name => value`; these follow `args`.
    pub named_args: Vec<(Ident, Expr)>,
    /// `f(*)`.
    pub star: bool,
    pub distinct: bool,
    /// The last argument is marked `VARIADIC`.
    pub variadic: bool,
    /// The `ORDER BY` among the arguments, or that of `WITHIN GROUP` if `within_group`.
    pub order_by: Vec<SortKey>,
    pub within_group: bool,
    pub filter: Option<Expr>,
    pub over: Option<Over>,
}

impl Call {
    /// A call with nothing but positional arguments.
    pub fn plain(name: Name, args: Vec<Expr>) -> Self {
        Self {
            name,
            args,
            named_args: Vec::new(),
            star: false,
            distinct: false,
            variadic: false,
            order_by: Vec::new(),
            within_group: false,
            filter: None,
            over: None,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct SortKey {
    pub expr: Expr,
    pub direction: Direction,
    /// Absent if not written.
    pub nulls: Option<NullsOrder>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Direction {
    Ascending,
    Descending,
    /// `USING operator`.
    Using(Box<Name>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NullsOrder {
    First,
    Last,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Over {
    /// `OVER w`.
    Named(Ident),
    /// `OVER (…)`.
    Window(Box<Window>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Window {
    /// The window that this one extends: `(w ORDER BY x)`.
    pub base: Option<Ident>,
    pub partition_by: Vec<Expr>,
    pub order_by: Vec<SortKey>,
    pub frame: Option<Frame>,
    pub position: usize,
}

/// The parser has refused bounds in an impossible order. An unwritten `end` is `CurrentRow`.
#[derive(Clone, Debug, PartialEq)]
pub struct Frame {
    pub units: FrameUnits,
    pub start: FrameBound,
    pub end: FrameBound,
    pub exclusion: FrameExclusion,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameUnits {
    Rows,
    Range,
    Groups,
}

#[derive(Clone, Debug, PartialEq)]
pub enum FrameBound {
    UnboundedPreceding,
    Preceding(Expr),
    CurrentRow,
    Following(Expr),
    UnboundedFollowing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameExclusion {
    NoOthers,
    CurrentRow,
    Group,
    Ties,
}
