//! The stored structs. Their names and meanings are the format: add to them, but change nothing.
//!
//! An id is that of a catalog object. A position counts the columns of a stored row from 0.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::access::Rights;
use crate::catalog::Commented;

pub(super) const VERSION: u32 = 1;

/// What a definition was made under.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StoredSettings {
    /// The name of each setting, and its value as `SHOW` prints it.
    pub values: BTreeMap<String, String>,
    /// What `'now'` meant, in microseconds since 2000.
    pub(crate) clock: Option<i64>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Schema {
    pub version: u32,
    /// False for `public` once it is dropped, since that one exists without being stored.
    pub exists: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub comment: Option<String>,
    /// Without them it has those that a schema of its name starts with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rights: Option<Rights>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<Arc<crate::Source>>,
}

/// A role or a database.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Shared<T> {
    pub version: u32,
    pub value: T,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Object {
    pub version: u32,
    pub id: u64,
    pub schema: String,
    pub name: String,
    pub dependencies: Vec<u64>,
    pub retention_microseconds: u64,
    pub definition: Definition,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub comments: Vec<(Commented, String)>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub withheld: bool,
    #[serde(default, skip_serializing_if = "Rights::is_default")]
    pub rights: Rights,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub types: Vec<Compound>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(super) enum Definition {
    Table(Table),
    View(View),
    MaterializedView(View),
    Index(Index),
    PrimaryKey { table: u64 },
    Sequence(Sequence),
    Enum(Type),
    Composite(Vec<Field>),
    Domain(Arc<Domain>),
}

/// The catalog name of a built-in type, or a place in the nearest enclosing list of `types`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum Type {
    BuiltIn(String),
    Listed(usize),
}

/// It refers only to those before it in its list, so that the JSON is shallow for any type.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(crate) enum Compound {
    Array(Type),
    Enum { name: String, oid: u32, labels: Vec<String> },
    Composite { name: String, oid: u32, fields: Vec<Field> },
    Record(Vec<Field>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Field {
    pub name: String,
    #[serde(rename = "type")]
    pub ty: Type,
    /// As PostgreSQL encodes it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub modifier: Option<i32>,
}

/// The stored row of a table.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Shape {
    /// The visible columns, in the order of `SELECT *`, each with its position.
    pub columns: Vec<(usize, Field)>,
    /// The row id and the dropped columns.
    pub hidden: Vec<(usize, Type)>,
    pub row_id: Option<usize>,
    /// The positions by which rows are sorted.
    pub order: Vec<usize>,
    pub primary_key: Option<PrimaryKey>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct PrimaryKey {
    pub name: String,
    /// Each position, and what messages call it.
    pub parts: Vec<(usize, String)>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Table {
    pub shape: Shape,
    /// One for each visible column.
    pub rules: Vec<ColumnRules>,
    pub checks: Vec<Check>,
    pub foreign_keys: Vec<ForeignKey>,
    pub append_only: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expiry: Option<Expiry>,
    /// One for each position, or none unless it is a `MERGE` table.
    pub merges: Vec<Merge>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kinship: Option<Box<Kinship>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<Arc<crate::Origin>>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Expiry {
    pub ttl_microseconds: u64,
    /// A position.
    pub column: usize,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(super) enum Kinship {
    /// It stores the rows of all its partitions. The key is positions, and the ranges ascend.
    Parent {
        key: Vec<usize>,
        ranges: Vec<Range>,
        default: Option<u64>,
    },
    PartitionOf(u64),
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Range {
    pub partition: u64,
    pub from: Vec<Limit>,
    pub to: Vec<Limit>,
}

/// A value is as its column stores it.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Limit {
    Min,
    Word(i64),
    Bytes(Vec<u8>),
    Max,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ColumnRules {
    pub not_null: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value: Option<(Provision, Arc<Expression>)>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub domain: Option<Arc<Domain>>,
}

/// How a column gets its value from its expression.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Provision {
    Default,
    IdentityAlways,
    IdentityByDefault,
    Generated,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Domain {
    pub id: u64,
    pub name: String,
    /// The checks read it at position 0.
    pub base: Field,
    pub not_null: bool,
    pub default: Option<Arc<Expression>>,
    /// In order of name.
    pub checks: Vec<Check>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub types: Vec<Compound>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Check {
    pub name: String,
    pub condition: Arc<Expression>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ForeignKey {
    pub name: String,
    pub columns: Vec<usize>,
    pub parent: u64,
    /// The parent, or its index, whose key is referenced.
    pub key: u64,
    pub referenced: Vec<usize>,
    pub match_full: bool,
    pub on_delete: Reaction,
    pub on_update: Reaction,
    /// The columns that `ON DELETE SET …` sets.
    pub cleared: Vec<usize>,
    pub timing: Timing,
    pub validated: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Reaction {
    NoAction,
    Restrict,
    Cascade,
    SetNull,
    SetDefault,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Timing {
    NotDeferrable,
    InitiallyImmediate,
    InitiallyDeferred,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Merge {
    Fixed,
    Spelling,
    Min,
    Max,
    BitOr,
    BitAnd,
    SetUnion,
    SetIntersect,
    /// With the position of the rank.
    MinBy(usize),
    MaxBy(usize),
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct View {
    /// What they are called now.
    pub columns: Vec<String>,
    /// The whole `CREATE` statement.
    pub source: Arc<Source>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Index {
    pub relation: u64,
    pub key: Arc<IndexKey>,
    /// The positions that its definition names.
    pub columns: Vec<usize>,
    pub unique: Option<Unique>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct IndexKey {
    pub parts: Vec<KeyPart>,
    pub predicate: Option<Arc<Expression>>,
    /// Of an index on a view, which is maintained under them.
    pub settings: Option<StoredSettings>,
    #[serde(default)]
    pub manner: Manner,
}

/// What an index's definition says that changes nothing here, and is only shown again.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Manner {
    pub method: Option<String>,
    /// For each part, whether it descends and whether its NULLs come first.
    pub orders: Vec<(bool, bool)>,
    /// Positions.
    pub included: Vec<usize>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum KeyPart {
    Column(usize),
    Expression(Arc<Expression>),
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Unique {
    pub name: String,
    pub role: KeyRole,
    /// What messages call each part.
    pub labels: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum KeyRole {
    Primary,
    Constraint,
    Index,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Sequence {
    pub start: i64,
    pub increment: i64,
    pub min: i64,
    pub max: i64,
    pub cycle: bool,
    /// A table and a position.
    pub owner: Option<(u64, usize)>,
}

/// A default, a check, a generating expression, or a part or predicate of an index.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Expression {
    pub formula: Formula,
    /// The value is assigned to each in turn: the types that its column has had since.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub assignments: Vec<Field>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub types: Vec<Compound>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(crate) enum Formula {
    /// Of the sequence with this id.
    NextValue(u64),
    Sql {
        source: Source,
        row: Row,
    },
}

/// What an expression's text calls the row that it reads.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Row {
    pub schema: String,
    pub name: String,
    pub columns: Vec<(usize, Field)>,
}

/// SQL text, and all that its meaning depends on.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Source {
    pub sql: String,
    pub search_path: Vec<String>,
    pub settings: StoredSettings,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub named: Vec<Outline>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub types: Vec<Compound>,
}

/// As much of an object as binding a name to it needs.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Outline {
    pub id: u64,
    pub schema: String,
    pub name: String,
    pub kind: OutlineKind,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum OutlineKind {
    Table(Shape),
    /// Materialized or not.
    View(Vec<Field>),
    Sequence,
    Enum(Type),
    Composite(Vec<Field>),
    Domain(Arc<Domain>),
}
