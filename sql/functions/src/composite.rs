//! Builds the expressions that make, read and change arrays and records.
//!
//! Each casts its operands as needed. A parameter should be given its type first.

use tidewell_data::{Array, Datum, Error, RecordType, Result, SqlState, Type, Value};
use tidewell_plan::{Expr, Op};

use crate::CastContext::{Assignment, Explicit, Implicit};
use crate::library::array::shape::{MAX_DIMENSIONS, too_many_dimensions};
use crate::library::library;
use crate::types::NO_MODIFIER;
use crate::{apply_modifier, can_cast, cast, common_type, resolve_operator};

/// How deeply records may nest. Each level doubles the quotes in their text.
const MAX_NESTING: usize = 16;

/// The fields of a record, and of the records in it.
const MAX_NESTED_FIELDS: usize = 20_000;

/// As many as PostgreSQL allows in a row.
const MAX_FIELDS: usize = 1664;

/// Up to this many elements, `= ANY` of a known array is written as `IN`.
const MAX_LISTED: usize = 1000;

#[derive(Clone, Debug)]
pub enum Subscript {
    Index(Expr),
    Slice { lower: Option<Expr>, upper: Option<Expr> },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quantifier {
    Any,
    All,
}

/// `ARRAY[items]`, where arrays as items add a dimension. `target` is the array type to which the
/// constructor is cast, if it is. Pass it to nested constructors too.
pub fn array(items: Vec<Expr>, target: Option<&Type>) -> Result<Expr> {
    let nested = items.iter().any(|item| item.ty.element().is_some());
    let (ty, context) = match target {
        Some(ty) if nested => (ty.clone(), Explicit),
        Some(ty) => (ty.element().unwrap_or(ty).clone(), Explicit),
        None if items.is_empty() => {
            let message = "cannot determine type of empty array";
            return Err(Error::new(SqlState::INDETERMINATE_DATATYPE, message).with_hint(
                "Explicitly cast to the desired type, for example ARRAY[]::integer[].",
            ));
        }
        None => (common_type(items.iter().map(|item| &item.ty), "ARRAY")?, Implicit),
    };
    let items: Vec<_> =
        items.into_iter().map(|it| cast(it, &ty, context)).collect::<Result<_>>()?;
    Ok(match items.first() {
        Some(first) => {
            let ty = first.ty.clone().array();
            internal("array", items, ty)
        }
        None => empty_array(ty.array()),
    })
}

pub fn empty_array(ty: Type) -> Expr {
    let mut bytes = Vec::new();
    Array::default().encode(&mut bytes);
    Expr::literal(Value::Bytes(bytes.into()), ty)
}

/// `ROW(fields)`. Casting it to a record type of as many fields names them.
pub fn row(fields: Vec<Expr>) -> Result<Expr> {
    let ty = Type::record(fields.iter().map(|field| field.ty.clone()));
    if fields.len() > MAX_FIELDS {
        let message = format!("ROW expressions can have at most {MAX_FIELDS} entries");
        return Err(Error::new(SqlState::TOO_MANY_COLUMNS, message));
    }
    check_nesting(&ty)?;
    Ok(row_of(fields, ty))
}

/// Checks a new record type, the types of whose fields have been checked.
pub fn check_nesting(ty: &Type) -> Result<()> {
    let (depth, size) = extent(ty);
    if depth <= MAX_NESTING && size <= MAX_NESTED_FIELDS {
        return Ok(());
    }
    let message = format!(
        "a record may be nested {MAX_NESTING} deep, and hold {MAX_NESTED_FIELDS} fields in all"
    );
    Err(Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message))
}

/// A record of type `ty`, from fields that have its fields' types.
pub fn row_of(fields: Vec<Expr>, ty: Type) -> Expr {
    internal("row", fields, ty)
}

/// `(record).name`.
pub fn field(record: Expr, name: &str) -> Result<Expr> {
    let (at, ty) = find_field(&record.ty, name)?;
    let field = field_at(&record, at, &ty);
    if ty == Type::Unknown { cast(field, &Type::Text, Implicit) } else { Ok(field) }
}

/// `(record).*`, with the names. None if it is no record.
pub fn fields(record: &Expr) -> Option<Vec<(String, Expr)>> {
    let Type::Record(of) = &record.ty else { return None };
    let fields = of.fields.iter().enumerate();
    Some(fields.map(|(at, (name, ty))| (name.clone(), field_at(record, at, ty))).collect())
}

/// `record IS NULL` if `null`, or else `record IS NOT NULL`: whether every field is so.
pub fn every_field_is(record: Expr, null: bool) -> Expr {
    internal("every_field_is", vec![record, Expr::boolean(null)], Type::Bool)
}

/// The record with one field changed. The fields of a NULL record count as NULL.
pub fn assign_field(record: Expr, name: &str, value: Expr) -> Result<Expr> {
    let (at, ty) = find_field(&record.ty, name)?;
    let value = assigned(value, &ty, "subfield")?;
    let (value, ty) =
        (apply_modifier(value, modifier(&record.ty, at), Assignment), record.ty.clone());
    Ok(internal("assign_field", vec![record, Expr::bigint(at as i64), value], ty))
}

/// `array[..][..]`: an element, or an array if any subscript is a slice.
pub fn subscript(array: Expr, subscripts: Vec<Subscript>) -> Result<Expr> {
    let ty = subscripted_type(&array.ty, &subscripts)?;
    let name = if ty == array.ty { "slice" } else { "element" };
    Ok(internal(name, [vec![array], positions(subscripts)?].concat(), ty))
}

/// The array with an element or a slice changed.
pub fn assign_subscript(array: Expr, subscripts: Vec<Subscript>, value: Expr) -> Result<Expr> {
    let value = assigned(value, &subscripted_type(&array.ty, &subscripts)?, "array element")?;
    let ty = array.ty.clone();
    let name = if value.ty == ty { "assign_slice" } else { "assign_element" };
    Ok(internal(name, [vec![array, value], positions(subscripts)?].concat(), ty))
}

/// The type of what the subscripts select.
pub(crate) fn subscripted_type(array: &Type, subscripts: &[Subscript]) -> Result<Type> {
    let Some(element) = array.element() else {
        let message =
            format!("cannot subscript type {array} because it does not support subscripting");
        return Err(Error::new(SqlState::DATATYPE_MISMATCH, message));
    };
    if subscripts.len() > MAX_DIMENSIONS {
        return Err(too_many_dimensions(subscripts.len()));
    }
    Ok(if is_slice(subscripts) { array } else { element }.clone())
}

/// The types to which [`quantified`] casts its operands: the value's and the array's.
pub fn quantified_types(operator: &str, value: &Type, array: &Type) -> Result<(Type, Type)> {
    let misused = |what| {
        Error::new(SqlState::WRONG_OBJECT_TYPE, format!("op ANY/ALL (array) requires {what}"))
    };
    let element = match array {
        Type::Unknown => array,
        _ => array.element().ok_or_else(|| misused("array on right side"))?,
    };
    let resolved = resolve_operator(operator, &[value.clone(), element.clone()])?;
    match &resolved.arguments[..] {
        _ if resolved.result != Type::Bool => Err(misused("operator to yield boolean")),
        [value, element] if element.element().is_none() => {
            Ok((value.clone(), element.clone().array()))
        }
        _ => Err(Error::new(
            SqlState::UNDEFINED_OBJECT,
            format!("could not find array type for data type {value}"),
        )),
    }
}

/// `value operator ANY (array)`, or `ALL`.
pub fn quantified(
    operator: &str,
    quantifier: Quantifier,
    value: Expr,
    array: Expr,
) -> Result<Expr> {
    let (value_type, array_type) = quantified_types(operator, &value.ty, &array.ty)?;
    let (value, array) = (cast(value, &value_type, Implicit)?, cast(array, &array_type, Implicit)?);
    // Fails now for what the operator would refuse at each row.
    let element = Expr::null(array_type.element().unwrap_or(&array_type).clone());
    resolve_operator(operator, &[value_type, element.ty.clone()])?
        .call(vec![value.clone(), element])?;
    Ok(match (operator, quantifier, listed(&array, &value.ty)) {
        ("=", Quantifier::Any, Some(list)) => value.in_list(list),
        ("<>", Quantifier::All, Some(list)) => value.in_list(list).negate(),
        _ => {
            let operator = Expr::literal(Datum::from(operator).to_value(), Type::Text);
            let name = if quantifier == Quantifier::Any { "any" } else { "all" };
            internal(name, vec![value, array, operator], Type::Bool)
        }
    })
}

/// None if it is no record.
pub(crate) fn field_types(ty: &Type) -> impl ExactSizeIterator<Item = &Type> {
    let fields = if let Type::Record(record) = ty { &record.fields[..] } else { &[] };
    fields.iter().map(|(_, ty)| ty)
}

/// That of one field of a record.
pub(crate) fn modifier(record: &Type, at: usize) -> i32 {
    if let Type::Record(of) = record { field_modifier(of, at) } else { NO_MODIFIER }
}

pub(crate) fn field_modifier(of: &RecordType, at: usize) -> i32 {
    of.named.as_ref().and_then(|named| named.modifiers.get(at).copied()).unwrap_or(NO_MODIFIER)
}

pub(crate) fn is_anonymous(ty: &Type) -> bool {
    matches!(ty, Type::Record(record) if record.named.is_none())
}

pub(crate) fn internal(name: &str, arguments: Vec<Expr>, ty: Type) -> Expr {
    Expr::call(library().internal(name), arguments, ty)
}

pub fn is_call_of(name: &str, expr: &Expr) -> bool {
    matches!(&expr.op, Op::Call(function, _) if *function == library().internal(name))
}

/// The elements of an array that is written out, if it has some and they are of type `ty`.
fn listed(array: &Expr, ty: &Type) -> Option<Vec<Expr>> {
    let list: Vec<_> = match array.as_literal() {
        _ if array.ty.element() != Some(ty) => return None,
        Some(Datum::Bytes(bytes)) => {
            let literal = |datum: Datum<'_>| Expr::literal(datum.to_value(), ty.clone());
            Array::decode(bytes).elements.iter().take(MAX_LISTED + 1).map(literal).collect()
        }
        _ if is_call_of("array", array) => array.args.clone(),
        _ => return None,
    };
    let fits = (1..=MAX_LISTED).contains(&list.len()) && list.iter().all(|item| item.ty == *ty);
    fits.then_some(list)
}

/// How deep the types in a type go, and how many there are.
fn extent(ty: &Type) -> (usize, usize) {
    let members = ty.element().into_iter().chain(field_types(ty)).map(extent);
    members.fold((0, 1), |(depth, size), member| (depth.max(member.0 + 1), size + member.1))
}

fn find_field(ty: &Type, name: &str) -> Result<(usize, Type)> {
    let Type::Record(record) = ty else {
        let message =
            format!("column notation .{name} applied to type {ty}, which is not a composite type");
        return Err(Error::new(SqlState::WRONG_OBJECT_TYPE, message));
    };
    let at = record.fields.iter().position(|(field, _)| field == name).ok_or_else(|| {
        let message = format!("column \"{name}\" not found in data type {ty}");
        Error::new(SqlState::UNDEFINED_COLUMN, message)
    })?;
    Ok((at, record.fields[at].1.clone()))
}

fn field_at(record: &Expr, at: usize, ty: &Type) -> Expr {
    if is_call_of("row", record) {
        return record.args[at].clone().retype(ty.clone());
    }
    internal("field", vec![record.clone(), Expr::bigint(at as i64)], ty.clone())
}

fn assigned(value: Expr, ty: &Type, target: &str) -> Result<Expr> {
    if !can_cast(&value.ty, ty, Assignment) {
        let message = format!("{target} is of type {ty} but expression is of type {}", value.ty);
        return Err(Error::new(SqlState::DATATYPE_MISMATCH, message));
    }
    cast(value, ty, Assignment)
}

fn is_slice(subscripts: &[Subscript]) -> bool {
    subscripts.iter().any(|subscript| matches!(subscript, Subscript::Slice { .. }))
}

/// An index for each dimension, or for a slice both its bounds. A bound that was left out is beyond
/// the range of `integer`.
fn positions(subscripts: Vec<Subscript>) -> Result<Vec<Expr>> {
    let slice = is_slice(&subscripts);
    let written = subscripts.into_iter().flat_map(|subscript| match subscript {
        Subscript::Slice { lower, upper } => vec![lower, upper],
        Subscript::Index(upper) if slice => vec![Some(Expr::bigint(1)), Some(upper)],
        Subscript::Index(index) => vec![Some(index)],
    });
    let position = |written: Option<Expr>| match written {
        None => Ok(Expr::bigint(crate::library::array::subscript::OPEN)),
        Some(index) if can_cast(&index.ty, &Type::Int4, Assignment) => {
            cast(index, &Type::Int4, Assignment)
        }
        Some(_) => {
            Err(Error::new(SqlState::DATATYPE_MISMATCH, "array subscript must have type integer"))
        }
    };
    written.map(position).collect()
}

/// A `name` can be subscripted from 0, as if it were an array of `"char"`.
pub fn byte_of_name(name: Expr, at: Expr) -> Expr {
    internal("byte_of_name", vec![name, at], Type::Char)
}
