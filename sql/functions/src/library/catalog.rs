//! Functions that describe the catalog and the server, and the casts of the catalog's types.
//!
//! Most have only their signatures here. The session answers them by name, since it has the catalog.

use tidewell_data::Type::{self, Bool, Int4, Int8, Name, Oid, Text, Void};
use tidewell_data::{Array, Column, Datum, Numeric, Reg, Result, Volatility};

use super::Library;
use super::convert::typed;
use crate::CastContext::{Assignment, Explicit, Implicit};
use crate::errors::out_of_range;
use crate::format::catalog::{ask, parse_char};
use crate::format::{self, plain::regtype};
use crate::lift::{Definition, Output, Row};
use crate::routine::{Pattern, Signature};

const CLASS: Type = Type::Reg(Reg::Class);

/// Names that share their parameters and their result.
type Family = (&'static str, &'static [&'static [Type]], Type);

#[rustfmt::skip]
const DESCRIBING: &[Family] = &[
    ("pg_get_expr", &[&[Text, Oid], &[Text, Oid, Bool]], Text),
    ("pg_get_constraintdef pg_get_triggerdef pg_get_ruledef", &[&[Oid], &[Oid, Bool]], Text),
    ("pg_get_indexdef", &[&[Oid], &[Oid, Int4, Bool]], Text),
    ("pg_get_viewdef", &[&[Oid], &[Oid, Bool], &[Oid, Int4], &[Text], &[Text, Bool]], Text),
    ("pg_get_function_result pg_get_function_arguments pg_get_function_identity_arguments \
      pg_get_function_sqlbody pg_get_partkeydef pg_get_statisticsobjdef \
      pg_get_partition_constraintdef pg_get_statisticsobjdef_columns pg_tablespace_location", &[&[Oid]], Text),
    ("pg_get_userbyid", &[&[Oid]], Name),
    ("pg_table_is_visible pg_type_is_visible pg_function_is_visible pg_operator_is_visible \
      pg_collation_is_visible pg_opclass_is_visible pg_opfamily_is_visible pg_is_other_temp_schema", &[&[Oid]], Bool),
    ("pg_my_temp_schema", &[&[]], Oid),
    ("obj_description", &[&[Oid], &[Oid, Name]], Text),
    ("shobj_description", &[&[Oid, Name]], Text),
    ("col_description", &[&[Oid, Int4]], Text),
    ("pg_relation_size pg_table_size pg_indexes_size pg_total_relation_size", &[&[CLASS]], Int8),
    ("pg_database_size", &[&[Oid], &[Name]], Int8),
    ("pg_relation_is_publishable", &[&[CLASS]], Bool),
    ("has_table_privilege has_any_column_privilege has_sequence_privilege has_schema_privilege \
      has_database_privilege has_type_privilege has_function_privilege pg_has_role",
        &[&[Oid, Text], &[Text, Text], &[Name, Oid, Text], &[Name, Text, Text], &[Oid, Oid, Text]], Bool),
    ("to_regclass", &[&[Text]], CLASS),
    ("to_regnamespace", &[&[Text]], Type::Reg(Reg::Namespace)),
    ("to_regrole", &[&[Text]], Type::Reg(Reg::Role)),
    ("to_regproc", &[&[Text]], Type::Reg(Reg::Proc)),
    ("to_regtype", &[&[Text]], Type::RegType),
    ("pg_backend_pid", &[&[]], Int4),
];

const ACTING: &[Family] = &[
    ("pg_cancel_backend pg_terminate_backend", &[&[Int4]], Bool),
    ("set_config", &[&[Text, Text, Bool]], Text),
    ("tidewell.wait_for_lsn", &[&[Text, Type::Lsn], &[Text, Type::Lsn, Type::Interval]], Void),
];

pub(super) fn register(library: &mut Library) {
    for (families, volatility) in
        [(DESCRIBING, Volatility::Statement), (ACTING, Volatility::Volatile)]
    {
        for (names, overloads, result) in families {
            for (name, parameters) in
                names.split_whitespace().flat_map(|name| overloads.iter().map(move |it| (name, it)))
            {
                let mut definition = asking(name, Signature::new(parameters, result.clone()));
                definition.strict.truncate(if name == "set_config" { 1 } else { usize::MAX });
                library.define(name, definition.with_volatility(volatility));
            }
        }
    }
    let mut format_type = asking("format_type", Signature::new(&[Oid, Int4], Text));
    format_type.strict = vec![0];
    library.define("format_type", format_type);
    library.define(
        "acldefault",
        asking("acldefault", Signature::new(&[Type::Char, Oid], Text.array())),
    );
    library.scalar("pg_is_in_recovery", || false);
    library.define("getdatabaseencoding", typed(|| "UTF8", &[], Name));
    library.define("pg_encoding_to_char", typed(encoding_name, &[], Name));
    // There are no advisory locks, so a connection holds none.
    let unlock = typed(|| "", &[], Void).with_volatility(Volatility::Volatile);
    library.define("pg_advisory_unlock_all", unlock);
    library.scalar("pg_size_pretty", |bytes: i64| pretty_size(bytes.into()));
    library.scalar("pg_size_pretty", |bytes: Numeric| {
        super::convert::to_integer(bytes, super::integer::Width::of(&Int8))
            .map(|it| pretty_size(it.into()))
    });
    register_sets(library);
    register_casts(library);
}

fn asking(name: &'static str, signature: Signature) -> Definition {
    let strict = (0..signature.parameters.len()).collect();
    let step = move |row: Row<'_>, column: &mut Column| {
        let arguments: Vec<_> = row.arguments.iter().map(|it| it.get(row.at)).collect();
        ask(name, &arguments, row.env).map(|value| column.push(value.datum()))
    };
    let mut definition = Definition::by_row(signature, Box::new(step));
    (definition.strict, definition.fallible) = (strict, true);
    definition.with_volatility(Volatility::Statement)
}

fn register_sets(library: &mut Library) {
    let options = Pattern::Columns(vec![("option_name", Text), ("option_value", Text)]);
    library.table(
        "pg_options_to_table",
        Signature::of(vec![Text.array().into()], options),
        |mut row| {
            let (mut names, mut values) = (Column::default(), Column::default());
            for option in
                Array::decode(row.take().bytes()).elements.iter().filter(|it| !it.is_null())
            {
                let mut parts = option.bytes().splitn(2, |&byte| byte == b'=').map(Datum::Bytes);
                for column in [&mut names, &mut values] {
                    column.push(parts.next().unwrap_or(Datum::Null));
                }
            }
            Ok(vec![names, values])
        },
    );
    let ancestors = Signature::of(vec![CLASS.into()], Pattern::Columns(vec![("relid", CLASS)]));
    library.table("pg_partition_ancestors", ancestors, |mut row| {
        let found = ask("pg_partition_ancestors", &[row.take()], row.env)?;
        Ok(vec![Array::decode(found.datum().bytes()).elements])
    });
    for element in [Type::Int2, Oid] {
        let numbered = Pattern::Columns(vec![("x", element.clone()), ("n", Int4)]);
        let signature = Signature::of(vec![element.array().into()], numbered);
        library.table("_pg_expandarray", signature, |mut row| {
            let elements = Array::decode(row.take().bytes()).elements;
            let numbers = Column::from_words((1..=elements.len() as i64).collect());
            Ok(vec![elements, numbers])
        });
    }
}

fn register_casts(library: &mut Library) {
    let to_text = |mut row: Row<'_>, column: &mut Column| {
        let ty = row.arguments[0].ty;
        column.push_with(|out| format::write_text(row.take(), ty, row.env, out));
        Ok(())
    };
    let from_text = |mut row: Row<'_>, column: &mut Column| {
        format::read_text(row.take().bytes(), row.result, row.env, column)
    };
    let of = |from: &Type, to: &Type, step| {
        Definition::strict(Signature::new(std::slice::from_ref(from), to.clone()), step)
    };
    let strings = [
        (Implicit, Text),
        (Assignment, Type::Varchar),
        (Assignment, Type::Bpchar),
        (Assignment, Name),
    ];
    for (context, string) in &strings {
        library.cast(*context, of(&Type::Char, string, to_text));
        let to_char = |text: &str| i64::from(parse_char(text));
        library.cast(Assignment, typed(to_char, std::slice::from_ref(string), Type::Char));
    }
    library.cast(Explicit, typed(|byte: i64| i64::from(byte as i8), &[Type::Char], Int4));
    let to_char = |word: i64| {
        i8::try_from(word)
            .map(|it| i64::from(it as u8))
            .map_err(|_| out_of_range("\"char\" out of range"))
    };
    library.cast(Explicit, typed(to_char, &[Int4], Type::Char));
    for ty in Reg::ALL.map(Type::Reg) {
        library.free_cast(Implicit, ty.clone(), Oid);
        library.free_cast(Implicit, Oid, ty.clone());
        library.free_cast(Assignment, ty.clone(), Int8);
        library.cast(Assignment, typed(|oid: i64| oid as i32, std::slice::from_ref(&ty), Int4));
        for integer in &super::INTEGERS {
            let to_oid = move |word: i64| super::convert::to_oid(word, integer);
            library.cast(Implicit, typed(to_oid, std::slice::from_ref(integer), ty.clone()));
        }
        // A view has no catalog to look names up in, so these must keep out of one.
        for (_, string) in &strings {
            let context = if ty == CLASS && [Text, Type::Varchar].contains(string) {
                Implicit
            } else {
                Explicit
            };
            library
                .cast(Assignment, of(&ty, string, to_text).with_volatility(Volatility::Statement));
            library
                .cast(context, of(string, &ty, from_text).with_volatility(Volatility::Statement));
        }
    }
    for (context, ty) in [(Implicit, Oid), (Assignment, Int4), (Assignment, Int8)] {
        let to_oid = |mut row: Row<'_>, column: &mut Column| {
            regtype::oid(format::utf8(row.take().bytes())?, row.env).map(i64::from).push(column)
        };
        let to_name = |mut row: Row<'_>, column: &mut Column| {
            regtype::name(row.take().word() as u32, row.env).push(column)
        };
        library.cast(context, of(&Type::RegType, &ty, to_oid).with_volatility(Volatility::Stable));
        library
            .cast(Implicit, of(&ty, &Type::RegType, to_name).with_volatility(Volatility::Stable));
    }
    library.free_cast(Implicit, Type::Int2Vector, Type::Int2.array());
    library.free_cast(Implicit, Type::OidVector, Oid.array());
    let byte_of = |name: &str, at: i32| -> Result<Option<i64>> {
        let at = usize::try_from(at).ok().filter(|&at| at < 64);
        Ok(at.map(|at| name.as_bytes().get(at).map_or(0, |&byte| byte.into())))
    };
    library.define_internal("byte_of_name", typed(byte_of, &[Name], Type::Char));
}

fn encoding_name(number: i32) -> &'static str {
    match number {
        0 => "SQL_ASCII",
        6 => "UTF8",
        8 => "LATIN1",
        _ => "",
    }
}

/// In the least unit that needs fewer than about 10,240.
fn pretty_size(bytes: i128) -> String {
    if bytes.abs() < 10 * 1024 {
        return format!("{bytes} bytes");
    }
    let (mut halves, mut units) = (bytes / 512, ["kB", "MB", "GB", "TB", "PB"].as_slice());
    while halves.abs() >= 20 * 1024 - 1 && units.len() > 1 {
        (halves, units) = (halves / 1024, &units[1..]);
    }
    format!("{} {}", (halves + halves.signum()) / 2, units[0])
}
