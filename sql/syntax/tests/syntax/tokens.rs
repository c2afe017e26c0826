//! Strings, numbers, names and comments.

use tidewell_syntax::ast::{ExprKind, Literal};
use tidewell_syntax::{parse_expression, parse_name, quote_identifier};

use crate::{assert_outcome, assert_same};

fn literal(text: &str) -> Literal {
    match parse_expression(text).expect(text).kind {
        ExprKind::Literal(literal) => literal,
        other => panic!("{text} is {other:?}"),
    }
}

#[test]
fn every_string_form_is_decoded() {
    for (text, value) in [
        (r"'It''s \n'", r"It's \n"),
        ("'a' -- note\n 'b'", "ab"),
        (r"E'\t\101\x42\u00e9\'''\q'", "\tABé''q"),
        ("e'a'\n'\\n'", "a\n"),
        (r"E'\uD83D\uDE00\xc3\xa9'", "😀é"),
        (r"U&'\0041\+01F600\\'", "A😀\\"),
        ("U&'!0041' UESCAPE '!'", "A"),
        ("$a$ $$ 'X' $a$", " $$ 'X' "),
        ("$$$$", ""),
    ] {
        assert_eq!(literal(text), Literal::String(value.into()), "{text}");
    }
    assert_eq!(literal("X'1F'"), Literal::BitString("x1F".into()));
}

#[test]
fn signs_fold_into_numbers() {
    assert_eq!(literal("-9223372036854775808"), Literal::Integer(i64::MIN));
    assert_eq!(literal("- -9223372036854775808"), Literal::Numeric("9223372036854775808".into()));
    assert_eq!(literal("-(.5e-3)"), Literal::Numeric("-.5e-3".into()));
}

#[test]
fn operators_end_at_signs_and_comments() {
    assert_same("select ", &[("a<-b", "a < (-b)"), ("a+-+b", "a + (-(+b))"), ("a!=b", "a<>b")]);
    assert_same("select ", &[("a@-b", "a operator(@-) b"), ("a*/* /* x */ */b--c", "a * b")]);
}

#[test]
fn names_fold_and_are_cut_between_characters() {
    let name = parse_name(r#"Public."A""b""#).unwrap();
    assert_eq!((name.schema.as_deref(), name.name.as_str()), (Some("public"), "A\"b"));
    assert_eq!(parse_name(&"é".repeat(40)).unwrap().name, "é".repeat(31));
}

#[test]
fn quoted_names_read_back() {
    assert_eq!(quote_identifier("key_1"), "key_1");
    for name in ["select", "int", "left", "Mixed", "1st", "a\"b", "a b"] {
        assert!(quote_identifier(name).starts_with('"'), "{name}");
        assert_eq!(parse_name(&quote_identifier(name)).unwrap().name, name);
    }
}

#[test]
fn malformed_tokens_are_refused() {
    assert_outcome("42601", &["select 'a", "select \"\"", "select $x$a", "/* /* */", "select 1x"]);
    assert_outcome("42601", &["select 'a' 'b'", r"select E'\uD83Dx'", r"select U&'\00'"]);
    assert_outcome("22021", &[r"select E'\0'", r"select E'\xff'"]);
    assert_outcome("22025", &[r"select E'\u12'"]);
}
