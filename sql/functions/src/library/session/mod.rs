//! Functions of the connection: who it is, its settings, and sequences.

use tidewell_data::Volatility::{Statement, Volatile};
use tidewell_data::{
    Array, Column, Datum, Env, Error, Reg, Result, SequenceName, Session, SqlState, Type,
};

use super::Library;
use super::convert::typed;
use crate::lift::{Definition, Lift, Row};
use crate::routine::Signature;

const USER_NAMES: [&str; 4] = ["current_user", "current_role", "user", "getpgusername"];

type Step = fn(Row<'_>, &mut Column) -> Result<()>;

pub(super) fn register(library: &mut Library) {
    let mut fact = |name, parameters: &[Type], result, step: Step| {
        let definition = Definition::strict(Signature::new(parameters, result), step);
        library.define(name, definition.with_volatility(Statement));
    };
    USER_NAMES.into_iter().for_each(|name| fact(name, &[], Type::Name, current_user));
    fact("session_user", &[], Type::Name, session_user);
    fact("current_database", &[], Type::Name, current_database);
    fact("current_catalog", &[], Type::Name, current_database);
    fact("current_schema", &[], Type::Name, current_schema);
    fact("current_schemas", &[Type::Bool], Type::Name.array(), current_schemas);
    library.define("current_setting", current_setting.lift().with_volatility(Statement));
    library.define("current_setting", setting_if_any.lift().with_volatility(Statement));

    let mut volatile = |name, it: Definition| library.define(name, it.with_volatility(Volatile));
    volatile("nextval", next_by_name.lift());
    volatile("nextval", next_by_id.lift());
    volatile("currval", current_value.lift());
    volatile("lastval", last_value.lift());
    volatile("setval", set_value.lift());
    volatile("setval", set_value_called.lift());
    let class = [Type::Reg(Reg::Class)];
    let mut of_class = |name, it: Definition| library.define(name, it.with_volatility(Volatile));
    let next = |oid: i64, env: &Env| next_by_name(&class_name(oid, env)?, env);
    of_class("nextval", typed(next, &class, Type::Int8));
    let current = |oid: i64, env: &Env| current_value(&class_name(oid, env)?, env);
    of_class("currval", typed(current, &class, Type::Int8));
    let set = |oid: i64, value: i64, env: &Env| set_value(&class_name(oid, env)?, value, env);
    of_class("setval", typed(set, &class, Type::Int8));
    let set_called = |oid: i64, value: i64, is_called: bool, env: &Env| {
        set_value_called(&class_name(oid, env)?, value, is_called, env)
    };
    of_class("setval", typed(set_called, &class, Type::Int8));
    library.define("pg_get_serial_sequence", serial_sequence.lift().with_volatility(Statement));
}

fn session(env: &Env) -> Result<&dyn Session> {
    env.session.as_deref().ok_or_else(|| Error::unsupported("a function of the session here"))
}

fn current_user(row: Row<'_>, column: &mut Column) -> Result<()> {
    match current_setting("role", row.env)?.as_str() {
        "none" => return session_user(row, column),
        role => column.push(role.into()),
    }
    Ok(())
}

fn session_user(row: Row<'_>, column: &mut Column) -> Result<()> {
    column.push(current_setting("session_authorization", row.env)?.as_str().into());
    Ok(())
}

fn current_database(row: Row<'_>, column: &mut Column) -> Result<()> {
    column.push(session(row.env)?.database().into());
    Ok(())
}

fn current_schema(row: Row<'_>, column: &mut Column) -> Result<()> {
    let schemas = session(row.env)?.listed_schemas();
    column.push(schemas.first().map_or(Datum::Null, |&schema| schema.into()));
    Ok(())
}

fn current_schemas(mut row: Row<'_>, column: &mut Column) -> Result<()> {
    let (session, implicit) = (session(row.env)?, row.take().word() != 0);
    let schemas = if implicit { session.searched_schemas() } else { session.listed_schemas() };
    let array = Array::list(schemas.into_iter().map(Datum::from).collect());
    column.push_with(|out| array.encode(out));
    Ok(())
}

fn current_setting(name: &str, env: &Env) -> Result<String> {
    session(env)?.setting(name)
}

fn setting_if_any(name: &str, missing_ok: bool, env: &Env) -> Result<Option<String>> {
    match current_setting(name, env) {
        Err(error) if missing_ok && error.state == SqlState::UNDEFINED_OBJECT => Ok(None),
        outcome => outcome.map(Some),
    }
}

fn class_name(oid: i64, env: &Env) -> Result<String> {
    let mut name = Vec::new();
    crate::format::write_text(Datum::Word(oid), &Type::Reg(Reg::Class), env, &mut name);
    Ok(String::from_utf8_lossy(&name).into_owned())
}

fn next_by_name(name: &str, env: &Env) -> Result<i64> {
    session(env)?.next_value(SequenceName::Written(name))
}

fn next_by_id(id: i64, env: &Env) -> Result<i64> {
    session(env)?.next_value(SequenceName::Id(id as u64))
}

fn current_value(name: &str, env: &Env) -> Result<i64> {
    session(env)?.current_value(Some(name))
}

fn last_value(env: &Env) -> Result<i64> {
    session(env)?.current_value(None)
}

fn set_value(name: &str, value: i64, env: &Env) -> Result<i64> {
    set_value_called(name, value, true, env)
}

fn set_value_called(name: &str, value: i64, is_called: bool, env: &Env) -> Result<i64> {
    session(env)?.set_value(name, value, is_called).map(|()| value)
}

fn serial_sequence(table: &str, column: &str, env: &Env) -> Result<Option<String>> {
    session(env)?.serial_sequence(table, column)
}
