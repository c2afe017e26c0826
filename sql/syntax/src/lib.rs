//! SQL text to syntax trees, by PostgreSQL 15's grammar.
//!
//! The lexer cuts the whole text into small tokens, and a recursive-descent parser builds the
//! [`ast`] from them. Malformed text gets `42601` with a byte position. A statement or clause of
//! PostgreSQL that the tree has no place for gets `0A000`, naming the feature.
//!
//! ```
//! use tidewell_syntax::ast::{Dml, StatementKind};
//!
//! let statements = tidewell_syntax::parse("BEGIN; SELECT 1 + 1;").unwrap();
//! assert!(matches!(statements[1].kind, StatementKind::Dml(Dml::Query(_))));
//! assert_eq!(statements[1].span, 7..19);
//! ```

pub mod ast;
mod keywords;
mod lexer;
mod parser;

use tidewell_data::Result;

use crate::ast::{Expr, Name, Statement, TypeName};
pub use crate::keywords::quote_identifier;

/// How deep a tree may be; a deeper one gets `54001`. Each link of a chain of operators, casts,
/// joins or set operations is a level, but a list of `AND` or `OR` operands is one level in all.
/// Parsing or walking a tree this deep takes more stack than a default thread has.
pub const MAX_DEPTH: usize = 1000;

/// Longer identifiers are cut to this many bytes.
pub const MAX_IDENTIFIER_BYTES: usize = 63;

/// Parses statements separated by semicolons. Empty ones are left out.
pub fn parse(text: &str) -> Result<Vec<Statement>> {
    parser::run(text, |parser| parser.statements())
}

/// Where each token of a text is. Spaces and comments are between them.
pub fn token_spans(text: &str) -> Result<Vec<ast::Span>> {
    let tokens = lexer::tokenize(text, &text.to_ascii_lowercase())?;
    Ok(tokens.list.iter().map(|token| token.start()..token.end()).collect())
}

/// Parses a text that is one expression.
pub fn parse_expression(text: &str) -> Result<Expr> {
    parser::run(text, |parser| parser.expr())
}

/// Parses a text that is one type, such as `character varying(10)[]`.
pub fn parse_type_name(text: &str) -> Result<TypeName> {
    parser::run(text, |parser| parser.type_name())
}

/// Parses a text that is one name, such as `public."Edges"`. Keywords need no quotes here.
pub fn parse_name(text: &str) -> Result<Name> {
    parser::run(text, |parser| {
        let first = parser.label()?;
        parser.name_from(first)
    })
}
