//! `pg_type` and `pg_enum`.

use tidewell_data::Type;
use tidewell_functions::types::{self, Category, TypeInfo, info};

use super::{C_COLLATION, DEFAULT_COLLATION, function_oid};
use crate::system::oids::{Part, SYSTEM_SCHEMA_OID};
use crate::system::{Inspector, OWNER_OID, Sheet, is_system_schema, relation_oid};
use crate::{ObjectKind, row};

/// How PostgreSQL would store a type, which some clients show.
pub(super) struct Physical {
    pub(super) by_value: bool,
    pub(super) align: char,
    pub(super) storage: char,
    pub(super) collation: u32,
}

impl Physical {
    pub(super) fn of(ty: &Type) -> Self {
        let (length, element) = (info(ty).length, ty.element().unwrap_or(ty));
        let align = match (length, info(element).length) {
            (1 | 64 | -2, _) => 'c',
            _ if *ty == Type::Uuid => 'c',
            (2, _) => 's',
            (_, 8) => 'd',
            _ if matches!(element, Type::Interval | Type::Record(_)) => 'd',
            _ => 'i',
        };
        let storage = match ty {
            Type::Numeric => 'm',
            Type::Int2Vector | Type::OidVector => 'p',
            _ if length == -1 => 'x',
            _ => 'p',
        };
        let collation = match element {
            Type::Name => C_COLLATION,
            Type::Text | Type::Varchar | Type::Bpchar => DEFAULT_COLLATION,
            _ => 0,
        };
        Self { by_value: (1..=8).contains(&length), align, storage, collation }
    }
}

impl Inspector<'_> {
    pub(super) fn types(&self, sheet: &mut Sheet) {
        types::built_in().for_each(|ty| add(sheet, &ty, (SYSTEM_SCHEMA_OID, OWNER_OID), 0));
        for object in self.catalog().objects().filter(|it| !is_system_schema(&it.schema)) {
            let (Some(ty), schema) = (object.as_type(), self.schema_oid(&object.schema)) else {
                continue;
            };
            let place = (schema, object.rights.owner.0);
            add(
                sheet,
                &ty,
                place,
                if object.fields().is_some() { relation_oid(object.id) } else { 0 },
            );
            add(sheet, &ty.array(), place, 0);
        }
        self.domains(sheet);
    }

    pub(super) fn labels(&self, sheet: &mut Sheet) {
        for object in self.catalog().objects() {
            let ObjectKind::Enum(Type::Enum(of)) = &object.kind else { continue };
            for (at, label) in of.labels.iter().enumerate() {
                row!(
                    sheet,
                    oid = self.oid(&Part::Label(object.id, at)),
                    enumtypid = of.named.oid,
                    enumsortorder = (at + 1) as f32,
                    enumlabel = label,
                );
            }
        }
    }
}

fn add(sheet: &mut Sheet, ty: &Type, (schema, owner): (u32, u32), relation: u32) {
    let (TypeInfo { oid, length, preferred, .. }, stored) = (info(ty), Physical::of(ty));
    let (kind, input) = match ty {
        Type::Array(_) => ('b', "array_in"),
        Type::Record(_) => ('c', "record_in"),
        Type::Enum(_) => ('e', "enum_in"),
        _ => ('b', ""),
    };
    let has_array = ty.element().is_none() && !matches!(ty, Type::Void | Type::Unknown);
    let element = ty.element().or((*ty == Type::Name).then_some(&Type::Char));
    row!(
        sheet,
        oid = oid,
        typname = types::catalog_name(ty),
        typnamespace = schema,
        typowner = owner,
        typlen = length,
        typbyval = stored.by_value,
        typtype = if is_pseudo(ty) { 'p' } else { kind },
        typcategory = category_letter(ty),
        typispreferred = preferred,
        typisdefined = true,
        typdelim = ',',
        typrelid = relation,
        typelem = element.map_or(0, |it| info(it).oid),
        typarray = if has_array { info(&ty.clone().array()).oid } else { 0 },
        typinput = function_oid(input).unwrap_or(0),
        typalign = stored.align,
        typstorage = stored.storage,
        typtypmod = -1,
        typcollation = stored.collation,
    );
}

fn is_pseudo(ty: &Type) -> bool {
    match ty.element().unwrap_or(ty) {
        Type::Record(record) => record.named.is_none(),
        other => matches!(other, Type::Void | Type::Unknown),
    }
}

pub(super) fn category_letter(ty: &Type) -> char {
    match info(ty).category {
        Category::Unknown => 'X',
        _ if is_pseudo(ty) => 'P',
        _ if *ty == Type::Char => 'Z',
        Category::Numeric => 'N',
        Category::Boolean => 'B',
        Category::String => 'S',
        Category::DateTime => 'D',
        Category::Timespan => 'T',
        Category::Array => 'A',
        Category::Composite => 'C',
        Category::Enum => 'E',
        Category::Other => 'U',
    }
}
