//! Changes `jsonb` at the end of a path: `jsonb_set`, `jsonb_insert`, `#-`, and assignment to a
//! subscript.

use tidewell_data::jsonb::{self, Container, Jsonb, Shape};
use tidewell_data::{Column, Datum, Error, Result, SqlState, Type};

use super::document::{Built, Texts, as_index, as_str};
use super::{Library, check_flat, null_not_allowed};
use crate::errors::{check_size, invalid_parameter};
use crate::lift::{Definition, Input, Output, Row};
use crate::routine::Signature;

pub(super) fn register(library: &mut Library) {
    library.aliased(&["#-", "jsonb_delete_path"], |of: Jsonb<'_>, path: Texts| {
        apply(of, &path, Action::Delete, Jsonb::Null)
    });
    let parameters = [Type::Jsonb, Type::Text.array(), Type::Jsonb, Type::Bool, Type::Text];
    let signature = |count| Signature::new(&parameters[..count], Type::Jsonb);
    for count in 3..=4 {
        library.define("jsonb_set", Definition::strict(signature(count), set));
        library.define("jsonb_insert", Definition::strict(signature(count), insert));
    }
    for count in 3..=5 {
        let mut definition = Definition::strict(signature(count), set);
        definition.strict.retain(|at| ![2, 4].contains(at));
        library.define("jsonb_set_lax", definition);
    }
}

/// `of[path] = value`, which makes whatever the path lacks.
pub(super) fn assign(of: Jsonb<'_>, path: &[Datum<'_>], value: Jsonb<'_>) -> Result<Built> {
    if path.contains(&Datum::Null) {
        return Err(null_not_allowed("jsonb subscript in assignment must not be null"));
    }
    jsonb::check_depth(path.len())?;
    Built::by(|out| Change { path, action: Action::Assign, value }.write(of, 0, out))
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Action {
    Delete,
    Replace,
    /// Replaces, or adds if only the last step is missing.
    Create,
    InsertBefore,
    InsertAfter,
    /// Replaces, or adds the rest of the path, padding arrays with `null`.
    Assign,
}

struct Change<'a> {
    path: &'a [Datum<'a>],
    action: Action,
    value: Jsonb<'a>,
}

/// `jsonb_set`, and `jsonb_set_lax`, which alone is called with a NULL value.
fn set(mut row: Row<'_>, column: &mut Column) -> Result<()> {
    let (of, path) = (Jsonb::read(&mut row), Texts::read(&mut row));
    let value = Option::<Jsonb<'_>>::read(&mut row);
    let action = if row.take() == false.into() { Action::Replace } else { Action::Create };
    let treatment = if row.arguments.is_empty() { "use_json_null".into() } else { row.take() };
    match (value, treatment.bytes()) {
        (Some(value), _) if !treatment.is_null() => apply(of, &path, action, value),
        (_, b"use_json_null") => apply(of, &path, action, Jsonb::Null),
        (_, b"delete_key") => apply(of, &path, Action::Delete, Jsonb::Null),
        (_, b"return_target") => Ok(Built::copy(of)),
        (_, b"raise_exception") => Err(null_not_allowed("JSON value must not be null")),
        _ => Err(invalid_parameter(
            "null_value_treatment must be \"delete_key\", \"return_target\", \"use_json_null\", or \
             \"raise_exception\"",
        )),
    }
    .push(column)
}

fn insert(mut row: Row<'_>, column: &mut Column) -> Result<()> {
    let (of, path, value) = (Jsonb::read(&mut row), Texts::read(&mut row), Jsonb::read(&mut row));
    let action = if bool::read(&mut row) { Action::InsertAfter } else { Action::InsertBefore };
    apply(of, &path, action, value).push(column)
}

fn apply(of: Jsonb<'_>, path: &Texts, action: Action, value: Jsonb<'_>) -> Result<Built> {
    check_flat(&path.0)?;
    let (Jsonb::Array(container) | Jsonb::Object(container)) = of else {
        let verb = if action == Action::Delete { "delete" } else { "set" };
        return Err(invalid_parameter(format!("cannot {verb} path in scalar")));
    };
    let path: Vec<_> = path.0.elements.iter().collect();
    if path.is_empty() || (container.count() == 0 && !action.adds()) {
        return Ok(Built::copy(of));
    }
    Built::by(|out| Change { path: &path, action, value }.write(of, 0, out))
}

impl Action {
    fn adds(self) -> bool {
        !matches!(self, Self::Delete | Self::Replace)
    }

    fn inserts(self) -> bool {
        matches!(self, Self::InsertBefore | Self::InsertAfter)
    }
}

impl Change<'_> {
    /// Writes `node`, which the first `level` steps lead to, with the change made.
    fn write(&self, node: Jsonb<'_>, level: usize, out: &mut Vec<u8>) -> Result<()> {
        if self.path[level].is_null() {
            let message = format!("path element at position {} is null", level + 1);
            return Err(null_not_allowed(message));
        }
        match node {
            Jsonb::Object(of) => {
                jsonb::build(Shape::Object, out, |out| self.members(of, level, out))
            }
            Jsonb::Array(of) => {
                jsonb::build(Shape::Array, out, |out| self.elements(of, level, out))
            }
            _ if self.action == Action::Assign => Err(invalid_parameter(
                "cannot replace existing key",
            )
            .with_detail("The path assumes key is a composite object, but it is a scalar value.")),
            _ => {
                node.encode(out);
                Ok(())
            }
        }
    }

    fn members(&self, object: Container<'_>, level: usize, out: &mut Vec<u8>) -> Result<()> {
        let key = self.path[level].bytes();
        for (name, value) in object.members().filter(|(name, _)| *name != key) {
            Jsonb::String(name).encode(out);
            value.encode(out);
        }
        let (found, last) = (object.get(key), self.is_last(level));
        let kept = match found {
            Some(_) if last && self.action.inserts() => {
                return Err(invalid_parameter("cannot replace existing key")
                    .with_hint("Try using the function jsonb_set to replace key value."));
            }
            Some(_) => !last || self.action != Action::Delete,
            None => self.adds_at(level),
        };
        if !kept {
            return Ok(());
        }
        Jsonb::String(key).encode(out);
        match found {
            Some(child) if !last => self.write(child, level + 1, out),
            _ => self.create(level + 1, out),
        }
    }

    fn elements(&self, array: Container<'_>, level: usize, out: &mut Vec<u8>) -> Result<()> {
        let (step, count, position) = (self.path[level].bytes(), array.count(), level + 1);
        let index = as_index(step).ok_or_else(|| {
            let step = as_str(step);
            let message =
                format!("path element at position {position} is not an integer: \"{step}\"");
            Error::new(SqlState::INVALID_TEXT_REPRESENTATION, message)
        })?;
        let target = if index < 0 { count } else { 0 }.checked_add_signed(index as isize);
        if target.is_none() && self.action == Action::Assign {
            let message = format!("path element at position {position} is out of range: {index}");
            return Err(invalid_parameter(message));
        } else if target.is_none() && self.adds_at(level) {
            self.value.encode(out);
        }
        for (at, element) in array.elements().enumerate() {
            match self.action {
                _ if Some(at) != target => element.encode(out),
                _ if !self.is_last(level) => self.write(element, level + 1, out)?,
                Action::Delete => {}
                Action::InsertBefore => [self.value, element].iter().for_each(|v| v.encode(out)),
                Action::InsertAfter => [element, self.value].iter().for_each(|v| v.encode(out)),
                Action::Replace | Action::Create | Action::Assign => self.value.encode(out),
            }
        }
        match target.and_then(|target| target.checked_sub(count)) {
            Some(gap) if self.adds_at(level) => self.append(gap, level, out),
            _ => Ok(()),
        }
    }

    /// Writes the value, inside a new container for each step from `level` on.
    fn create(&self, level: usize, out: &mut Vec<u8>) -> Result<()> {
        let Some(step) = self.path.get(level).map(|step| step.bytes()) else {
            self.value.encode(out);
            return Ok(());
        };
        match as_index(step) {
            Some(index) => jsonb::build(Shape::Array, out, |out| {
                self.append(index.max(0) as usize, level, out)
            }),
            None => jsonb::build(Shape::Object, out, |out| {
                Jsonb::String(step).encode(out);
                self.create(level + 1, out)
            }),
        }
    }

    /// Adds an element that belongs `gap` places past the end of an array.
    fn append(&self, gap: usize, level: usize, out: &mut Vec<u8>) -> Result<()> {
        if self.action == Action::Assign {
            check_size(out.len() + gap)?;
            (0..gap).for_each(|_| Jsonb::Null.encode(out));
        }
        self.create(level + 1, out)
    }

    fn is_last(&self, level: usize) -> bool {
        level + 1 == self.path.len()
    }

    fn adds_at(&self, level: usize) -> bool {
        self.action == Action::Assign || (self.action.adds() && self.is_last(level))
    }
}
