//! What PostgreSQL's catalog says of each type.

use tidewell_data::{Error, Reg, Result, SqlState, Type};

use crate::errors::invalid_parameter;
use crate::format::datetime::modifier::IntervalModifier;

/// The modifier of a type that was written without one.
pub const NO_MODIFIER: i32 = -1;

/// Types that users make have this OID or a greater one.
pub const FIRST_USER_OID: u32 = 16_384;

/// Every type that is built in and holds no other.
pub const ALL: &[Type] = &[
    Type::Bool,
    Type::Int2,
    Type::Int4,
    Type::Int8,
    Type::Float4,
    Type::Float8,
    Type::Numeric,
    Type::Text,
    Type::Varchar,
    Type::Bpchar,
    Type::Name,
    Type::Oid,
    Type::RegType,
    Type::Bytea,
    Type::Uuid,
    Type::Date,
    Type::Time,
    Type::Timestamp,
    Type::TimestampTz,
    Type::Interval,
    Type::Json,
    Type::Jsonb,
    Type::TsVector,
    Type::Lsn,
];

/// The built-in types that have few functions or none, and use those of the types that they cast to.
pub const OF_CATALOG: &[Type] = &[
    Type::Char,
    Type::Reg(Reg::Class),
    Type::Reg(Reg::Namespace),
    Type::Reg(Reg::Proc),
    Type::Reg(Reg::Role),
    Type::Int2Vector,
    Type::OidVector,
    Type::Void,
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TypeInfo {
    /// The catalog's name, such as `int4`. For a type that a user made, see [`catalog_name`].
    pub name: &'static str,
    pub oid: u32,
    /// `typlen`: the size of the binary form, or negative if that varies.
    pub length: i16,
    pub category: Category,
    /// Whether resolution favours it over the rest of its category.
    pub preferred: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Category {
    Boolean,
    Numeric,
    String,
    DateTime,
    Timespan,
    Array,
    Composite,
    Enum,
    Other,
    Unknown,
}

pub fn info(ty: &Type) -> TypeInfo {
    let (name, oid, length, category) = match ty {
        Type::Bool => ("bool", 16, 1, Category::Boolean),
        Type::Int2 => ("int2", 21, 2, Category::Numeric),
        Type::Int4 => ("int4", 23, 4, Category::Numeric),
        Type::Int8 => ("int8", 20, 8, Category::Numeric),
        Type::Float8 => ("float8", 701, 8, Category::Numeric),
        Type::Numeric => ("numeric", 1700, -1, Category::Numeric),
        Type::Text => ("text", 25, -1, Category::String),
        Type::Float4 => ("float4", 700, 4, Category::Numeric),
        Type::Varchar => ("varchar", 1043, -1, Category::String),
        Type::Bpchar => ("bpchar", 1042, -1, Category::String),
        Type::Name => ("name", 19, 64, Category::String),
        Type::Oid => ("oid", 26, 4, Category::Numeric),
        Type::RegType => ("regtype", 2206, 4, Category::Numeric),
        Type::Reg(Reg::Class) => ("regclass", 2205, 4, Category::Numeric),
        Type::Reg(Reg::Namespace) => ("regnamespace", 4089, 4, Category::Numeric),
        Type::Reg(Reg::Proc) => ("regproc", 24, 4, Category::Numeric),
        Type::Reg(Reg::Role) => ("regrole", 4096, 4, Category::Numeric),
        Type::Char => ("char", 18, 1, Category::Other),
        Type::Int2Vector => ("int2vector", 22, -1, Category::Array),
        Type::OidVector => ("oidvector", 30, -1, Category::Array),
        Type::Void => ("void", 2278, 4, Category::Other),
        Type::Bytea => ("bytea", 17, -1, Category::Other),
        Type::Uuid => ("uuid", 2950, 16, Category::Other),
        Type::Lsn => ("pg_lsn", 3220, 8, Category::Other),
        Type::Date => ("date", 1082, 4, Category::DateTime),
        Type::Time => ("time", 1083, 8, Category::DateTime),
        Type::Timestamp => ("timestamp", 1114, 8, Category::DateTime),
        Type::TimestampTz => ("timestamptz", 1184, 8, Category::DateTime),
        Type::Interval => ("interval", 1186, 16, Category::Timespan),
        Type::Json => ("json", 114, -1, Category::Other),
        Type::Jsonb => ("jsonb", 3802, -1, Category::Other),
        Type::TsVector => ("tsvector", 3614, -1, Category::Other),
        Type::Array(element) => {
            let element = info(element);
            let built_in = ARRAYS.iter().find(|(name, _)| name[1..] == *element.name);
            let (name, oid) = match built_in {
                Some(&found) if element.oid < FIRST_USER_OID => found,
                _ => ("array", element.oid.saturating_add(1)),
            };
            (name, oid, -1, Category::Array)
        }
        Type::Record(of) => {
            ("record", of.named.as_ref().map_or(2249, |named| named.oid), -1, Category::Composite)
        }
        Type::Enum(of) => ("enum", of.named.oid, 4, Category::Enum),
        Type::Unknown => ("unknown", 705, -2, Category::Unknown),
    };
    let preferred = matches!(
        ty,
        Type::Bool | Type::Float8 | Type::Text | Type::Oid | Type::TimestampTz | Type::Interval
    );
    TypeInfo { name, oid, length, category, preferred }
}

/// Such as `int4`, `_int4` or `mood`.
pub fn catalog_name(ty: &Type) -> String {
    match ty {
        Type::Array(element) => format!("_{}", catalog_name(element)),
        Type::Record(_) | Type::Enum(_) => ty.to_string(),
        _ => info(ty).name.to_owned(),
    }
}

/// Takes the catalog's name: `int4`, which the grammar also spells `integer`.
pub fn by_name(name: &str) -> Result<Type> {
    find(|candidate, _| candidate == name, format_args!("\"{name}\""))
}

pub fn by_oid(oid: u32) -> Result<Type> {
    find(|_, candidate| candidate == oid, format_args!("with OID {oid}"))
}

/// PostgreSQL's `typmod` for the modifiers written after a type's name.
pub fn modifier(ty: &Type, written: &[i32]) -> Result<i32> {
    match (ty, written) {
        (_, []) => Ok(NO_MODIFIER),
        (Type::Numeric, &[precision]) => NumericModifier { precision, scale: 0 }.pack(),
        (Type::Numeric, &[precision, scale]) => NumericModifier { precision, scale }.pack(),
        (Type::Varchar | Type::Bpchar, _) => crate::format::plain::modifier(ty, written),
        (Type::Time | Type::Timestamp | Type::TimestampTz | Type::Interval, _) => {
            crate::format::datetime::modifier(ty, written)
        }
        (Type::Array(element), _) => modifier(element, written),
        (Type::Numeric, _) => Err(invalid_parameter("invalid NUMERIC type modifier")),
        _ => {
            let message = format!("type modifier is not allowed for type \"{}\"", info(ty).name);
            Err(Error::new(SqlState::SYNTAX_ERROR, message))
        }
    }
}

pub(crate) struct NumericModifier {
    pub(crate) precision: i32,
    pub(crate) scale: i32,
}

impl NumericModifier {
    /// Clients expect a modifier to be offset by the size of PostgreSQL's length word.
    const OFFSET: i32 = 4;

    pub(crate) fn unpack(modifier: i32) -> Self {
        let bits = modifier - Self::OFFSET;
        Self { precision: bits >> 16, scale: bits << 21 >> 21 }
    }

    fn pack(self) -> Result<i32> {
        let Self { precision, scale } = self;
        let problem = match (precision, scale) {
            (1..=1000, -1000..=1000) => return Ok((precision << 16 | scale & 0x7FF) + Self::OFFSET),
            (1..=1000, _) => format!("NUMERIC scale {scale} must be between -1000 and 1000"),
            _ => format!("NUMERIC precision {precision} must be between 1 and 1000"),
        };
        Err(invalid_parameter(problem))
    }
}

/// Every built-in type, arrays included.
pub fn built_in() -> impl Iterator<Item = Type> {
    let plain = || ALL.iter().chain(OF_CATALOG).cloned().chain([Type::record([])]);
    let elements = plain().filter(|ty| ty.element().is_none() && *ty != Type::Void);
    plain().chain([Type::Unknown]).chain(elements.map(Type::array))
}

/// A built-in type's modifier as SQL writes it, such as `(10,2)` or ` day to second(3)`.
pub fn modifier_text(ty: &Type, modifier: i32) -> String {
    match ty {
        _ if modifier < 0 => String::new(),
        Type::Numeric => {
            let NumericModifier { precision, scale } = NumericModifier::unpack(modifier);
            format!("({precision},{scale})")
        }
        Type::Varchar | Type::Bpchar => format!("({})", modifier - NumericModifier::OFFSET),
        Type::Interval => IntervalModifier(modifier).to_string(),
        _ => format!("({modifier})"),
    }
}

fn find(wanted: impl Fn(&str, u32) -> bool, description: std::fmt::Arguments<'_>) -> Result<Type> {
    if let Some(ty) = built_in().find(|ty| wanted(info(ty).name, info(ty).oid)) {
        return Ok(ty);
    }
    Err(match LACKING.iter().find(|(name, oid)| wanted(name, *oid)) {
        Some((name, _)) => Error::unsupported(format_args!("type {name}")),
        None => {
            Error::new(SqlState::UNDEFINED_OBJECT, format!("type {description} does not exist"))
        }
    })
}

/// The arrays of the types that are built in.
#[rustfmt::skip]
const ARRAYS: &[(&str, u32)] = &[
    ("_bool", 1000), ("_bytea", 1001), ("_name", 1003), ("_int2", 1005), ("_int4", 1007),
    ("_text", 1009), ("_bpchar", 1014), ("_varchar", 1015), ("_int8", 1016), ("_float4", 1021),
    ("_float8", 1022), ("_oid", 1028), ("_timestamp", 1115), ("_date", 1182), ("_time", 1183),
    ("_timestamptz", 1185), ("_interval", 1187), ("_numeric", 1231), ("_regtype", 2211),
    ("_record", 2287), ("_uuid", 2951), ("_json", 199), ("_jsonb", 3807), ("_char", 1002),
    ("_regclass", 2210), ("_regnamespace", 4090), ("_regproc", 1008), ("_regrole", 4097),
    ("_tsvector", 3643), ("_pg_lsn", 3221),
];

/// PostgreSQL's other types, which are refused by name.
#[rustfmt::skip]
const LACKING: &[(&str, u32)] = &[
    ("tid", 27), ("xid", 28), ("cid", 29),
    ("xml", 142), ("point", 600), ("lseg", 601), ("path", 602), ("box", 603),
    ("polygon", 604), ("line", 628), ("cidr", 650), ("circle", 718), ("macaddr8", 774),
    ("money", 790), ("macaddr", 829), ("inet", 869), ("aclitem", 1033), ("timetz", 1266),
    ("bit", 1560), ("varbit", 1562), ("refcursor", 1790), ("regprocedure", 2202), ("regoper", 2203),
    ("regoperator", 2204), ("cstring", 2275),
    ("txid_snapshot", 2970), ("tsquery", 3615),
    ("regconfig", 3734), ("regdictionary", 3769), ("int4range", 3904), ("numrange", 3906),
    ("tsrange", 3908), ("tstzrange", 3910), ("daterange", 3912), ("int8range", 3926),
    ("jsonpath", 4072), ("regcollation", 4191),
    ("int4multirange", 4451), ("nummultirange", 4532), ("tsmultirange", 4533),
    ("tstzmultirange", 4534), ("datemultirange", 4535), ("int8multirange", 4536),
    ("pg_snapshot", 5038), ("xid8", 5069),
];
