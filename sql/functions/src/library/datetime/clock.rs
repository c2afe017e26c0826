//! `now()` and the other functions that read the clock.

use std::time::SystemTime;

use tidewell_data::{Env, Error, Result, Session, Volatility};

use super::arithmetic::age;
use crate::format::datetime::modifier::round;
use crate::format::datetime::value::{DAY, Instant, Interval, Time, Timestamp, UNIX_EPOCH};
use crate::library::Library;
use crate::lift::Lift;

pub(super) fn register(library: &mut Library) {
    let fit = |micros: i64, precision: i32| round(micros, precision).unwrap_or(micros);
    let definitions = [
        ("now", now.lift()),
        ("transaction_timestamp", now.lift()),
        ("current_timestamp", now.lift()),
        (
            "current_timestamp",
            (move |digits: i32, env: &Env| {
                now(env).map(|it| Instant(Timestamp(fit(it.0.0, digits))))
            })
            .lift(),
        ),
        (
            "statement_timestamp",
            (|env: &Env| session(env).map(|it| Instant(Timestamp(it.statement_start())))).lift(),
        ),
        ("localtimestamp", local.lift()),
        (
            "localtimestamp",
            (move |digits: i32, env: &Env| local(env).map(|it| Timestamp(fit(it.0, digits))))
                .lift(),
        ),
        ("localtime", (|env: &Env| local(env).map(|it| Time(it.time()))).lift()),
        (
            "localtime",
            (move |digits: i32, env: &Env| local(env).map(|it| Time(fit(it.time(), digits))))
                .lift(),
        ),
        ("current_date", (|env: &Env| local(env).map(Timestamp::date)).lift()),
        ("age", age_today.lift()),
        ("age", (|at: Instant, env: &Env| age_today(at.local(&env.calendar.zone), env)).lift()),
    ];
    for (name, definition) in definitions {
        library.define(name, definition.with_volatility(Volatility::Statement));
    }
    let clock = || {
        let elapsed = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        Instant(Timestamp(elapsed.as_micros() as i64 + UNIX_EPOCH * DAY))
    };
    library.define("clock_timestamp", clock.lift().with_volatility(Volatility::Volatile));
}

fn session(env: &Env) -> Result<&dyn Session> {
    env.session.as_deref().ok_or_else(|| Error::unsupported("reading the clock here"))
}

fn now(env: &Env) -> Result<Instant> {
    Ok(Instant(Timestamp(session(env)?.transaction_start())))
}

fn local(env: &Env) -> Result<Timestamp> {
    Ok(now(env)?.local(&env.calendar.zone))
}

fn age_today(at: Timestamp, env: &Env) -> Result<Interval> {
    age(local(env)?.date().midnight()?, at)
}
