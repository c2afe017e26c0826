//! Tests of the parser through its public entry points.

mod expressions;
mod limits;
mod statements;
mod tokens;

use std::fmt::Debug;

use tidewell_syntax::parse;

/// The tree as text, without the positions and spans by which two spellings differ.
fn shape(tree: impl Debug) -> String {
    let mut text = format!("{tree:?}");
    for field in ["position: ", "span: "] {
        let pieces = text.split(field);
        let is_offset = |c: char| c.is_ascii_digit() || c == '.';
        text = pieces.map(|piece| piece.trim_start_matches(is_offset)).collect();
    }
    text
}

/// The SQLSTATE with which `sql` is refused, or `ok`.
fn outcome(sql: &str) -> String {
    parse(sql).map_or_else(|error| error.state.code().to_owned(), |_| "ok".to_owned())
}

fn assert_outcome(expected: &str, statements: &[&str]) {
    for sql in statements {
        assert_eq!(outcome(sql), expected, "{sql}: {:?}", parse(sql).err());
    }
}

/// Asserts that the two texts of each pair parse to the same tree, once `prefix` is before them.
fn assert_same(prefix: &str, pairs: &[(&str, &str)]) {
    let tree = |text| shape(parse(&format!("{prefix}{text}")).expect(text));
    for (left, right) in pairs {
        assert_eq!(tree(left), tree(right), "{left} against {right}");
    }
}
