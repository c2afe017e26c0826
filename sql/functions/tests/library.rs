//! The library through its public interface. The expected answers are PostgreSQL 15's.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tidewell_data::{Argument, Batch, Column, Datum, Env, Result, Type, Value};
use tidewell_functions::{
    AggregateCall, CastContext, Resolved, Routine, apply_modifier, cast, common_type, format,
    resolve_function, resolve_operator, types,
};
use tidewell_plan::{AggregateKind, ColumnId, Expr};

/// Reads `value::type`, or a bare value as an unknown literal.
fn literal(written: &str) -> Result<Expr> {
    let (text, ty) = written.split_once("::").unwrap_or((written, "unknown"));
    let value = if text == "NULL" { Value::Null } else { Datum::from(text).to_value() };
    cast(Expr::literal(value, Type::Unknown), &types::by_name(ty)?, CastContext::Explicit)
}

/// Reads a name and its arguments, separated by spaces.
fn resolve(call: &str) -> Result<(Resolved, Vec<Expr>)> {
    let (name, arguments) = call.split_once(' ').unwrap_or((call, ""));
    let arguments = arguments.split_whitespace().map(literal).collect::<Result<Vec<_>>>()?;
    let given: Vec<_> = arguments.iter().map(|argument| argument.ty.clone()).collect();
    let resolve =
        if name.starts_with(char::is_alphabetic) { resolve_function } else { resolve_operator };
    Ok((resolve(name, &given)?, arguments))
}

fn text(datum: Datum<'_>, ty: &Type) -> String {
    let mut out = Vec::new();
    format::write_text(datum, ty, &Env::default(), &mut out);
    if datum.is_null() { "NULL".into() } else { String::from_utf8(out).unwrap() }
}

/// The value as `value::type`, or the SQLSTATE.
fn outcome(expr: Result<Expr>) -> String {
    let shown = expr.and_then(|expr| {
        let value = expr.evaluate_constant(&Env::default())?;
        Ok(format!("{}::{}", text(value.datum(), &expr.ty), types::info(&expr.ty).name))
    });
    shown.unwrap_or_else(|error| error.state.code().into())
}

fn check(cases: &str) {
    for (call, expected) in cases.trim().lines().map(|line| line.trim().split_once(" => ").unwrap())
    {
        let expr = resolve(call).and_then(|(resolved, arguments)| resolved.call(arguments));
        assert_eq!(outcome(expr), expected, "{call}");
    }
}

#[test]
fn overloads_resolve() {
    check(
        "+ 1::int2 2::int8 => 3::int8
        + 1::int4 2 => 3::int4
        + 1::int4 2.50::numeric => 3.50::numeric
        + 1::numeric 2::float8 => 3::float8
        ^ 2::int4 3::int4 => 8::float8
        = 2.5::numeric 2.50 => t::bool
        < a b => t::bool
        || 1::int4 a => 1a::text
        || t::bool a => truea::text
        || 1::int4 2::int4 => 42883
        = 1::int4 1::text => 42883
        ~ 1 => 42725
        least 3::int4 NULL 2.5::numeric => 2.5::numeric
        greatest 1::int4 a::text => 42804
        no_such_function => 42883
        xpath_exists a b => 0A000
        substring a1 1 => 1::text
        abs 1::money => 0A000
        abs 1::no_such_type => 42704",
    );
}

#[test]
fn arithmetic_checks_its_range() {
    check(
        "+ 32767::int2 1::int2 => 22003
        / -9223372036854775808::int8 -1 => 22003
        % -9223372036854775808::int8 -1 => 0::int8
        / 1::int4 0 => 22012
        / NULL::int4 0 => NULL::int4
        << 1::int4 31 => -2147483648::int4
        * 1e308::float8 10 => 22003
        * 1e-308::float8 1e-308 => 22003
        int4 2.5::float8 => 2::int4
        int4 2.5::numeric => 3::int4
        int2 40000::int4 => 22003",
    );
}

#[test]
fn numeric_results_have_postgres_scales() {
    check(
        "/ 1::numeric 3 => 0.33333333333333333333::numeric
        / 10::numeric 4 => 2.5000000000000000::numeric
        sqrt 2::numeric => 1.414213562373095::numeric
        exp 1::numeric => 2.7182818284590452::numeric
        ln 2::numeric => 0.6931471805599453::numeric
        log 100::numeric => 2.0000000000000000::numeric
        ^ -2::numeric 3 => -8.0000000000000000::numeric
        ^ 2::numeric 0.5 => 1.4142135623730950::numeric
        ^ 10::numeric 1000000 => 22003
        round 1250::numeric -2 => 1300::numeric
        floor -0.1::numeric => -1::numeric
        - inf::numeric inf => NaN::numeric
        abs 1e131072::numeric => 22003",
    );
}

#[test]
fn strings_count_characters() {
    check(
        r"length héé => 3::int4
        substr héllo 0::int4 3::int4 => hé::text
        substr a 1::int4 -1::int4 => 22011
        upper hé => Hé::text
        ~~ héllo h_l%o => t::bool
        ~~ axb a\%b => f::bool
        ~~* ABAC %ac => t::bool
        ~~ ab a\ => 22025
        like_escape a#%\ # => a\%\\::text",
    );
}

#[test]
fn values_are_spelled_as_in_postgres() {
    check(
        "float8 1e15 => 1e+15::float8
        float8 0.00001 => 1e-05::float8
        float8 1e23 => 9.999999999999999e+22::float8
        float8 -inf => -Infinity::float8
        float8 1e400 => 22003
        numeric 1.50e1 => 15.0::numeric
        int4 -2147483648 => -2147483648::int4
        int4 2147483648 => 22003
        int4 1.0 => 22P02
        bool YE => t::bool
        bool o => 22P02",
    );
    for bad in [&b"a\0"[..], b"a\xC3("] {
        assert_eq!(format::utf8(bad).unwrap_err().state.code(), "22021");
    }
}

#[test]
fn modifiers_round_and_bound() {
    let fit = |value, written: &[i32]| {
        let modifier = types::modifier(&Type::Numeric, written)?;
        Ok(apply_modifier(literal(value)?, modifier, CastContext::Assignment))
    };
    assert_eq!(outcome(fit("1.005::numeric", &[3, 2])), "1.01::numeric");
    assert_eq!(outcome(fit("9.995::numeric", &[3, 2])), "22003");
    assert_eq!(outcome(fit("149::numeric", &[1, -2])), "100::numeric");
    assert_eq!(outcome(fit("1::numeric", &[0])), "22023");
    assert_eq!(common_type(&[Type::Unknown], "UNION"), Ok(Type::Text));
}

#[test]
fn an_average_divides_its_sum_by_its_count() {
    let (resolved, arguments) = resolve("avg 1::int4").unwrap();
    let Routine::Aggregate(average) = resolved.routine else { panic!("not an aggregate") };
    let call = AggregateCall {
        arguments,
        distinct: false,
        filter: None,
        order: Vec::new(),
        direct: Vec::new(),
        result: resolved.result,
    };
    let finished = average.expand(call, &mut |part, ty| {
        let value = if part.kind == AggregateKind::Count { "2" } else { "3" };
        cast(literal(value).unwrap(), &ty, CastContext::Implicit).unwrap()
    });
    assert_eq!(outcome(finished), "1.5000000000000000::numeric");
}

#[test]
fn a_series_stops_at_its_bound() {
    for (call, expected) in [
        ("generate_series 5::int4 0::int4 -2::int4", "5 3 1"),
        (
            "generate_series 9223372036854775807::int8 9223372036854775807::int8",
            "9223372036854775807",
        ),
        ("generate_series 1::numeric 2::numeric 0.5::numeric", "1 1.5 2.0"),
        ("generate_series 1::int4 NULL::int4", ""),
    ] {
        let (Resolved { routine, result: ty, .. }, arguments) = resolve(call).unwrap();
        let Routine::Table(function) = routine else { panic!("not a set") };
        let columns: Vec<_> =
            arguments.iter().map(|a| Column::repeat(a.as_literal().unwrap(), 1)).collect();
        let arguments: Vec<_> = columns.iter().map(|column| Argument { column, ty: &ty }).collect();
        let mut series = (function.body)(&arguments, 0, &Env::default()).unwrap();
        let mut out = [Column::default()];
        while series.fill(&mut out, 2) == 2 {}
        assert_eq!(out[0].iter().map(|d| text(d, &ty)).collect::<Vec<_>>().join(" "), expected);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), ..Default::default() })]

    #[test]
    fn formats_round_trip(word: i64, float in prop::num::f64::ANY, digits in "-?[0-9]{1,50}\\.[0-9]{0,9}") {
        let env = Env::default();
        let written = [word.to_string(), (word as i16).to_string(), float.to_string(), digits];
        for (written, ty) in written.iter().zip([Type::Int8, Type::Int2, Type::Float8, Type::Numeric]) {
            let value = format::parse(written.as_bytes(), &ty, &env)?;
            let (mut binary, mut read) = (Vec::new(), Column::default());
            format::write_binary(value.datum(), &ty, &env, &mut binary);
            format::read_binary(&binary, &ty, &env, &mut read)?;
            format::read_text(text(value.datum(), &ty).as_bytes(), &ty, &env, &mut read)?;
            prop_assert_eq!(read, Column::repeat(value.datum(), 2));
        }
    }

    #[test]
    fn only_the_rows_that_overflow_fail(rows in prop::collection::vec(any::<i32>(), 1..5), addend: i32) {
        let column = Column::from_words(rows.iter().map(|&row| row.into()).collect());
        let operands = vec![Expr::column(ColumnId(0), Type::Int4), literal(&addend.to_string())?];
        let sum = resolve_operator("+", &[Type::Int4, Type::Unknown])?.call(operands)?;
        let mut faults = Vec::new();
        let sums = sum.evaluate(&Batch::new([column], vec![1; rows.len()]), &Env::default(), &mut faults);
        for (at, row) in rows.iter().enumerate() {
            let expected = row.checked_add(addend).map_or(Datum::Null, |sum| Datum::Word(sum.into()));
            prop_assert_eq!(sums.get(at), expected);
            prop_assert_eq!(faults.iter().any(|fault| fault.row as usize == at), expected.is_null());
        }
    }
}
