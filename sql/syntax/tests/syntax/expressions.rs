//! Precedence, special syntax and type names.

use tidewell_syntax::ast::{ExprKind, IntervalField, IntervalFields};
use tidewell_syntax::{parse_expression, parse_type_name};

use crate::{assert_outcome, assert_same};

#[test]
fn operators_group_as_in_postgresql() {
    assert_same(
        "select ",
        &[
            ("-a ^ b", "(-a) ^ b"),
            ("a ^ b ^ c", "(a ^ b) ^ c"),
            ("~a + b", "~(a + b)"),
            ("a ~ b || c", "(a ~ b) || c"),
            ("x = a ~ b", "x = (a ~ b)"),
            ("a - b * c - d", "(a - (b * c)) - d"),
            ("-1::int", "-(1::int)"),
            ("not a = b is null", "not ((a = b) is null)"),
            ("a or b and not c", "a or (b and (not c))"),
            ("a and (b and c) and d", "a and b and c and d"),
            ("a between b and c and d", "(a between b and c) and d"),
            ("a = b like c || d", "a = (b like (c || d))"),
            ("a in (1) in (b)", "(a in (1)) in (b)"),
            ("a + b at time zone c", "a + (b at time zone c)"),
            ("a || b collate c", "a || (b collate c)"),
            ("a operator(s.*) b + c", "a operator(s.*) (b + c)"),
            ("a + b = any (c) is true", "((a + b) = any (c)) is true"),
        ],
    );
    assert_outcome("42601", &["select a < b = c", "select a like b like c", "select a in ()"]);
}

#[test]
fn special_syntax_becomes_operators_and_calls() {
    assert_same(
        "select ",
        &[
            ("a not ilike b", "a !~~* b"),
            ("a like b escape c", "a ~~ pg_catalog.like_escape(b, c)"),
            ("a similar to b", "a ~ pg_catalog.similar_to_escape(b)"),
            ("a not in (select 1)", "not a = some (select 1)"),
            ("a isnull", "a is null"),
            ("extract(Year from a)", "pg_catalog.extract('year', a)"),
            ("position(a in b)", "pg_catalog.position(b, a)"),
            ("substring(a for c from b)", "pg_catalog.substring(a, b, c)"),
            ("substring(a for b)", "pg_catalog.substring(a, 1, b::int)"),
            ("trim(leading a from b)", "pg_catalog.ltrim(b, a)"),
            ("overlay(a placing b from c)", "pg_catalog.overlay(a, b, c)"),
            ("a at time zone b", "pg_catalog.timezone(b, a)"),
            ("(a, b) overlaps (c, d)", "pg_catalog.overlaps(a, b, c, d)"),
            ("localtime(3)", "pg_catalog.localtime(3)"),
            ("date 'x'", "cast('x' as date)"),
            ("char 'x'", "'x'::pg_catalog.bpchar"),
            ("interval '1' day to second(2)", "'1'::interval day to second(2)"),
        ],
    );
}

#[test]
fn keywords_serve_as_names_where_they_may() {
    assert_same(
        "select ",
        &[("1 and, 2 is", "1 as and, 2 as is"), ("time, t.from", r#""time", t."from""#)],
    );
    assert_outcome("ok", &["select left(a, 1), values, double, position from rows"]);
    assert_outcome("42601", &["select 1 year", "select left", "select * from order"]);
}

#[test]
fn types_get_their_catalog_names() {
    for (text, name, modifiers) in [
        ("INTEGER", "int4", &[][..]),
        ("double precision", "float8", &[]),
        ("float(24)", "float4", &[]),
        ("char", "bpchar", &[1]),
        ("\"char\"", "char", &[]),
        ("national character varying(7)", "varchar", &[7]),
        ("decimal(5, -2)", "numeric", &[5, -2]),
        ("timestamp(3) with time zone", "timestamptz", &[3]),
    ] {
        let parsed = parse_type_name(text).unwrap();
        assert_eq!((parsed.name.name.as_str(), &parsed.modifiers[..]), (name, modifiers));
    }
    let interval = parse_type_name("interval hour to minute[][3]").unwrap();
    let fields = IntervalFields { first: IntervalField::Hour, last: IntervalField::Minute };
    assert_eq!((interval.interval_fields, interval.array), (Some(fields), true));
    assert_outcome("22023", &["select 1::float(54)"]);
}

#[test]
fn nodes_carry_byte_positions() {
    let expr = parse_expression("'é' || t.b").unwrap();
    let ExprKind::Operator { right, .. } = expr.kind else { panic!("{expr:?}") };
    let ExprKind::Column(parts) = right.kind else { panic!("{right:?}") };
    assert_eq!((expr.position, right.position, parts[1].position), (5, 8, 10));
}
