//! Types, fields and the shapes of tables, to their stored forms and back.

use std::collections::HashMap;
use std::sync::Arc;

use tidewell_data::{EnumType, NamedType, RecordType, Result, Type};
use tidewell_functions::types;
use tidewell_plan::{ArrangementId, ColumnId, Expr, Layout};

use super::damaged;
use super::form::{self, Compound};
use crate::{Field, KeyPart, KeyRole, NO_TYPMOD, Table, TableColumn, UniqueKey};

/// Above what any definition can have, since the code for types recurses.
const MAX_DEPTH: usize = 1000;

#[derive(Default)]
pub(super) struct TypeWriter {
    pub(super) listed: Vec<Compound>,
    places: HashMap<Type, usize>,
}

/// Each listed type, and how deeply it nests.
pub(super) struct TypeReader(Vec<(Type, usize)>);

impl TypeWriter {
    /// Adds to a list without looking for the types that it has.
    pub(super) fn continuing(listed: Vec<Compound>) -> Self {
        Self { listed, places: HashMap::new() }
    }

    pub(super) fn ty(&mut self, ty: &Type) -> form::Type {
        if let Some(&place) = self.places.get(ty) {
            return form::Type::Listed(place);
        }
        let compound = match ty {
            Type::Array(element) => Compound::Array(self.ty(element)),
            Type::Enum(of) => {
                let NamedType { name, oid, .. } = of.named.clone();
                Compound::Enum { name, oid, labels: of.labels.clone() }
            }
            Type::Record(record) => {
                let modifiers = record.named.as_ref().map_or(&[][..], |it| &it.modifiers);
                let fields = record.fields.iter().enumerate().map(|(at, (name, ty))| {
                    let typmod = modifiers.get(at).copied().unwrap_or(NO_TYPMOD);
                    self.field(&Field { name: name.clone(), ty: ty.clone(), typmod })
                });
                let fields = fields.collect();
                match record.named.clone() {
                    Some(NamedType { name, oid, .. }) => Compound::Composite { name, oid, fields },
                    None => Compound::Record(fields),
                }
            }
            _ => return form::Type::BuiltIn(types::info(ty).name.to_owned()),
        };
        self.places.insert(ty.clone(), self.listed.len());
        self.listed.push(compound);
        form::Type::Listed(self.listed.len() - 1)
    }

    pub(super) fn field(&mut self, Field { name, ty, typmod }: &Field) -> form::Field {
        let modifier = (*typmod != NO_TYPMOD).then_some(*typmod);
        form::Field { name: name.clone(), ty: self.ty(ty), modifier }
    }

    pub(super) fn fields(&mut self, fields: &[Field]) -> Vec<form::Field> {
        fields.iter().map(|field| self.field(field)).collect()
    }

    pub(super) fn columns(&mut self, columns: &[TableColumn]) -> Vec<(usize, form::Field)> {
        columns.iter().map(|column| (column.stored, self.field(&column.field))).collect()
    }

    pub(super) fn shape(&mut self, table: &Table) -> form::Shape {
        let mut is_hidden = vec![true; table.stored_types.len()];
        table.columns.iter().for_each(|column| is_hidden[column.stored] = false);
        let hidden = table.stored_types.iter().enumerate().filter(|(at, _)| is_hidden[*at]);
        let part = |part: &KeyPart| Some((part.value.as_column()?.0, part.label.clone()));
        form::Shape {
            hidden: hidden.map(|(at, ty)| (at, self.ty(ty))).collect(),
            columns: self.columns(&table.columns),
            row_id: table.row_id,
            order: table.layout.key().iter().flat_map(Expr::columns).map(|id| id.0).collect(),
            primary_key: table.primary_key.as_ref().map(|key| form::PrimaryKey {
                name: key.name.clone(),
                parts: key.parts.iter().filter_map(part).collect(),
            }),
        }
    }
}

impl TypeReader {
    pub(super) fn new(listed: &[Compound]) -> Result<Self> {
        let mut reader = Self(Vec::new());
        for compound in listed {
            let read = reader.compound(compound)?;
            if read.1 > MAX_DEPTH {
                return Err(damaged("a type nests too deeply"));
            }
            reader.0.push(read);
        }
        Ok(reader)
    }

    pub(super) fn ty(&self, ty: &form::Type) -> Result<Type> {
        let found = match ty {
            form::Type::Listed(place) => self.0.get(*place).map(|(ty, _)| ty),
            form::Type::BuiltIn(name) => types::ALL
                .iter()
                .chain(types::OF_CATALOG)
                .chain([&Type::Unknown])
                .find(|it| types::info(it).name == name),
        };
        found.cloned().ok_or_else(|| damaged(format_args!("there is no type {ty:?}")))
    }

    pub(super) fn field(&self, field: &form::Field) -> Result<Field> {
        let typmod = field.modifier.unwrap_or(NO_TYPMOD);
        if typmod < NO_TYPMOD {
            return Err(damaged("a type modifier is negative"));
        }
        Ok(Field { name: field.name.clone(), ty: self.ty(&field.ty)?, typmod })
    }

    pub(super) fn fields(&self, fields: &[form::Field]) -> Result<Vec<Field>> {
        fields.iter().map(|field| self.field(field)).collect()
    }

    pub(super) fn columns(&self, columns: &[(usize, form::Field)]) -> Result<Vec<TableColumn>> {
        columns.iter().map(|(at, field)| Ok(TableColumn::new(self.field(field)?, *at))).collect()
    }

    /// A table with no rule but its primary key.
    pub(super) fn table(&self, id: u64, name: &str, shape: &form::Shape) -> Result<Table> {
        let columns = self.columns(&shape.columns)?;
        let mut placed: Vec<_> =
            columns.iter().map(|it| (it.stored, it.field.ty.clone())).collect();
        for (at, ty) in &shape.hidden {
            placed.push((*at, self.ty(ty)?));
        }
        placed.sort_by_key(|(at, _)| *at);
        if !placed.iter().map(|(at, _)| *at).eq(0..placed.len()) {
            return Err(damaged("the columns do not fill the row"));
        }
        let types: Vec<_> = placed.into_iter().map(|(_, ty)| ty).collect();
        if shape.row_id.is_some_and(|at| types.get(at) != Some(&Type::Int8)) {
            return Err(damaged("the row id is no bigint"));
        }
        let order = shape.order.iter().map(|&at| column(&types, at)).collect::<Result<_>>()?;
        let layout = Arc::new(Layout::new(types.len(), order));
        let primary_key = shape.primary_key.as_ref().map(|key| {
            let part = |(at, label): &(usize, String)| {
                Ok(KeyPart { label: label.clone(), value: column(&types, *at)? })
            };
            let (name, role) = (key.name.clone(), KeyRole::Primary);
            let parts = key.parts.iter().map(part).collect::<Result<_>>();
            parts.map(|parts| Arc::new(UniqueKey { name, role, parts, predicate: None }))
        });
        let primary_key = primary_key.transpose()?;
        let bare = Table::new(ArrangementId(id), name.to_owned(), columns, types, layout);
        Ok(Table { row_id: shape.row_id, primary_key, ..bare })
    }

    fn compound(&self, compound: &Compound) -> Result<(Type, usize)> {
        let depth = |ty: &form::Type| match ty {
            form::Type::Listed(place) => self.0.get(*place).map_or(0, |(_, depth)| *depth),
            form::Type::BuiltIn(_) => 0,
        };
        let named = |name: &String, oid: &u32, modifiers| NamedType {
            name: name.clone(),
            oid: *oid,
            modifiers,
        };
        let (name, stored) = match compound {
            Compound::Array(element) => return Ok((self.ty(element)?.array(), depth(element) + 1)),
            Compound::Enum { name, oid, labels } => {
                let ty = EnumType { named: named(name, oid, Vec::new()), labels: labels.clone() };
                return Ok((Type::Enum(Arc::new(ty)), 1));
            }
            Compound::Composite { name, oid, fields } => (Some((name, oid)), fields),
            Compound::Record(fields) => (None, fields),
        };
        let (fields, modifiers) =
            self.fields(stored)?.into_iter().map(|it| ((it.name, it.ty), it.typmod)).unzip();
        let named = name.map(|(name, oid)| named(name, oid, modifiers));
        let deepest = stored.iter().map(|field| depth(&field.ty)).max().unwrap_or(0);
        Ok((Type::Record(Arc::new(RecordType { named, fields })), deepest + 1))
    }
}

/// Reads a position of a row that has these types.
pub(super) fn column(types: &[Type], at: usize) -> Result<Expr> {
    let ty = types.get(at).ok_or_else(|| damaged(format_args!("there is no column {at}")))?;
    Ok(Expr::column(ColumnId(at), ty.clone()))
}
