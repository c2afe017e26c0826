//! `CREATE SEQUENCE`, and the sequences of serial and identity columns.

use std::mem::discriminant;
use std::sync::Arc;

use tidewell_data::{Error, Result, Type};
use tidewell_plan::ArrangementId;
use tidewell_syntax::ast::{self, Ident, SequenceOption};

use super::draft::Draft;
use super::expression::{Defined, next_value};
use crate::catalog::SequenceRange;
use crate::stored::form::Expression;
use crate::{Counter, Object, ObjectKind, RoleId, Sequence, TableColumn};

impl Draft<'_> {
    pub(super) fn create_sequence(&mut self, create: &ast::CreateSequence) -> Result<()> {
        let place = self.place(&create.name, create.persistence)?;
        if !self.claim(&place, create.if_not_exists)? {
            return Ok(());
        }
        let (mut ty, mut owner) = (Type::Int8, None);
        for option in &create.options {
            match option {
                SequenceOption::As(name) => ty = self.context.resolve_type(name)?.0,
                SequenceOption::Name(_) => {
                    fail!(SYNTAX_ERROR, "invalid sequence option SEQUENCE NAME")
                }
                SequenceOption::OwnedBy(Some(path)) => {
                    owner =
                        Some(self.owning_column(path, &place.schema, self.context.user.current)?);
                }
                _ => {}
            }
        }
        let sequence = Sequence::new(range(&ty, &create.options, "sequence")?, owner);
        let table = owner.map(|(table, _)| table);
        self.create(self.new_id(), place, table, ObjectKind::Sequence(sequence))
    }

    /// Makes a sequence for a column, and returns the column's default.
    pub(super) fn column_sequence(
        &mut self,
        table: &Object,
        column: &TableColumn,
        options: &[SequenceOption],
    ) -> Result<Defined> {
        if options.iter().any(|it| matches!(it, SequenceOption::As(_) | SequenceOption::OwnedBy(_)))
        {
            fail!(SYNTAX_ERROR, "conflicting or redundant options");
        }
        let name = options
            .iter()
            .find_map(|it| if let SequenceOption::Name(name) = it { Some(name) } else { None });
        if name.and_then(|it| it.schema.as_ref()).is_some_and(|schema| *schema != table.schema) {
            return Err(apart());
        }
        let range = range(&column.field.ty, options, "identity column")?;
        self.attach_sequence(table, column, range, name.map(|it| it.name.as_str()))
    }

    pub(super) fn attach_sequence(
        &mut self,
        table: &Object,
        column: &TableColumn,
        range: SequenceRange,
        name: Option<&str>,
    ) -> Result<Defined> {
        let (id, place) =
            (self.new_id(), self.place_beside(table, name, [&column.field.name, "seq"]));
        let sequence = Sequence::new(range, Some((table.id, column.stored)));
        self.create(id, place, [table.id], ObjectKind::Sequence(sequence))?;
        let source = Arc::new(Expression::next_value(id, &column.field));
        Ok(Defined { expr: self.assign(next_value(id)?, &column.field)?, source })
    }

    /// A table depends on the sequences of its defaults, unless they depend on it.
    pub(super) fn set_owning_column(
        &mut self,
        object: &Object,
        path: Option<&[Ident]>,
    ) -> Result<()> {
        let mut sequence = object.as_sequence()?.clone();
        let is_identity = |(table, stored): (ArrangementId, usize)| {
            let columns = self.catalog.table(table).map_or(&[][..], |it| &it.columns);
            columns.iter().any(|it| it.stored == stored && it.identity.is_some())
        };
        if sequence.owner.is_some_and(is_identity) {
            fail!(FEATURE_NOT_SUPPORTED, "cannot change ownership of identity sequence");
        }
        let owner = path
            .map(|path| self.owning_column(path, &object.schema, object.rights.owner))
            .transpose()?;
        let tables = [std::mem::replace(&mut sequence.owner, owner), owner].map(|it| Some(it?.0));
        self.change(object.id, |object| {
            (object.dependencies, object.kind) =
                (tables[1].into_iter().collect(), ObjectKind::Sequence(sequence));
        })?;
        tables.into_iter().flatten().try_for_each(|table| self.change_table(table, |_| {}))
    }

    pub(super) fn restart_sequence(&mut self, object: &Object, value: Option<i64>) -> Result<()> {
        let &Sequence { range: range @ SequenceRange { min, max, .. }, owner, .. } =
            object.as_sequence()?;
        let (value, sequence) = (value.unwrap_or(range.start), Sequence::new(range, owner));
        sequence.set(&object.name, Counter::Before(value)).map_err(|_| {
            let bound = match value < min {
                true => format!("less than MINVALUE ({min})"),
                false => format!("greater than MAXVALUE ({max})"),
            };
            error!(INVALID_PARAMETER_VALUE, "RESTART value ({value}) cannot be {bound}")
        })?;
        self.change(object.id, |object| object.kind = ObjectKind::Sequence(sequence))
    }

    /// The sequences that belong to a table's columns.
    pub(super) fn owned_sequences(&self, table: ArrangementId) -> Vec<(ArrangementId, Sequence)> {
        let sequences = self.catalog.dependents(table);
        sequences.filter_map(|of| Some((of.id, of.as_sequence().ok()?.clone()))).collect()
    }

    fn owning_column(
        &self,
        path: &[Ident],
        schema: &str,
        owner: RoleId,
    ) -> Result<(ArrangementId, usize)> {
        let [qualifiers @ .., table, column] = path else {
            return Err(error!(SYNTAX_ERROR, "invalid OWNED BY option")
                .with_hint("Specify OWNED BY table.column or OWNED BY NONE."));
        };
        let object = self.context.relation(&ast::Name {
            schema: qualifiers.last().map(|schema| schema.name.clone()),
            ..ast::Name::bare(&table.name, table.position)
        })?;
        let ObjectKind::Table(table) = &object.kind else {
            fail!(WRONG_OBJECT_TYPE, "sequence cannot be owned by relation \"{}\"", object.name);
        };
        if object.rights.owner != owner {
            let message = "sequence must have same owner as table it is linked to";
            fail!(OBJECT_NOT_IN_PREREQUISITE_STATE, "{message}");
        }
        if object.schema != schema {
            return Err(apart());
        }
        Ok((table.id, table.existing_column(&column.name)?.stored))
    }
}

fn apart() -> Error {
    error!(
        OBJECT_NOT_IN_PREREQUISITE_STATE,
        "sequence must be in same schema as table it is linked to"
    )
}

/// `what` is what has the type.
fn range(ty: &Type, options: &[SequenceOption], what: &str) -> Result<SequenceRange> {
    let (least, greatest) = match ty {
        Type::Int2 => (i16::MIN.into(), i16::MAX.into()),
        Type::Int4 => (i32::MIN.into(), i32::MAX.into()),
        Type::Int8 => (i64::MIN, i64::MAX),
        _ => fail!(INVALID_PARAMETER_VALUE, "{what} type must be smallint, integer, or bigint"),
    };
    let (mut increment, mut cycle, mut start, mut min, mut max) = (1, false, None, None, None);
    for (at, option) in options.iter().enumerate() {
        if options[..at].iter().any(|earlier| discriminant(earlier) == discriminant(option)) {
            fail!(SYNTAX_ERROR, "conflicting or redundant options");
        }
        match *option {
            SequenceOption::Increment(0) => {
                fail!(INVALID_PARAMETER_VALUE, "INCREMENT must not be zero")
            }
            SequenceOption::Cache(size) if size < 1 => {
                fail!(INVALID_PARAMETER_VALUE, "CACHE ({size}) must be greater than zero")
            }
            SequenceOption::Increment(by) => increment = by,
            SequenceOption::MinValue(value) => min = value,
            SequenceOption::MaxValue(value) => max = value,
            SequenceOption::Start(value) => start = Some(value),
            SequenceOption::Cycle(on) => cycle = on,
            SequenceOption::As(_)
            | SequenceOption::Cache(_)
            | SequenceOption::OwnedBy(_)
            | SequenceOption::Name(_) => {}
        }
    }
    let rises = increment > 0;
    let min = min.unwrap_or(if rises { 1 } else { least });
    let max = max.unwrap_or(if rises { greatest } else { -1 });
    let start = start.unwrap_or(if rises { min } else { max });
    let problem = if !(least..=greatest).contains(&max) {
        format!("MAXVALUE ({max}) is out of range for sequence data type {ty}")
    } else if !(least..=greatest).contains(&min) {
        format!("MINVALUE ({min}) is out of range for sequence data type {ty}")
    } else if min >= max {
        format!("MINVALUE ({min}) must be less than MAXVALUE ({max})")
    } else if start < min {
        format!("START value ({start}) cannot be less than MINVALUE ({min})")
    } else if start > max {
        format!("START value ({start}) cannot be greater than MAXVALUE ({max})")
    } else {
        return Ok(SequenceRange { start, increment, min, max, cycle });
    };
    fail!(INVALID_PARAMETER_VALUE, "{problem}")
}
