//! Where each word may serve as a name. Unreserved keywords are like any other word, so they are
//! not listed: the parser knows them by their spelling.

use std::borrow::Cow;

/// Quotes a name if it would not otherwise read back as itself, as `quote_ident` does.
pub fn quote_identifier(name: &str) -> Cow<'_, str> {
    let is_plain = name.starts_with(|c: char| c.is_ascii_lowercase() || c == '_')
        && name.bytes().all(|b| b.is_ascii_lowercase() || b.is_ascii_digit() || b == b'_')
        && classify(name) == WordClass::Free;
    if is_plain { name.into() } else { format!("\"{}\"", name.replace('"', "\"\"")).into() }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum WordClass {
    /// May name anything.
    Free,
    /// May name a column or a table, but not a function or a type.
    ColumnName,
    /// May name a function or a type, but not a column or a table.
    FunctionName,
    /// May only be a label.
    Reserved,
}

/// The class of a word in lower case.
pub(crate) fn classify(word: &str) -> WordClass {
    match word {
        "all" | "analyse" | "analyze" | "and" | "any" | "array" | "as" | "asc" | "asymmetric"
        | "both" | "case" | "cast" | "check" | "collate" | "column" | "constraint" | "create"
        | "current_catalog" | "current_date" | "current_role" | "current_time"
        | "current_timestamp" | "current_user" | "default" | "deferrable" | "desc" | "distinct"
        | "do" | "else" | "end" | "except" | "false" | "fetch" | "for" | "foreign" | "from"
        | "grant" | "group" | "having" | "in" | "initially" | "intersect" | "into" | "lateral"
        | "leading" | "limit" | "localtime" | "localtimestamp" | "not" | "null" | "offset"
        | "on" | "only" | "or" | "order" | "placing" | "primary" | "references" | "returning"
        | "select" | "session_user" | "some" | "symmetric" | "table" | "then" | "to"
        | "trailing" | "true" | "union" | "unique" | "user" | "using" | "variadic" | "when"
        | "where" | "window" | "with" => WordClass::Reserved,
        "authorization" | "binary" | "collation" | "concurrently" | "cross" | "current_schema"
        | "freeze" | "full" | "ilike" | "inner" | "is" | "isnull" | "join" | "left" | "like"
        | "natural" | "notnull" | "outer" | "overlaps" | "right" | "similar" | "tablesample"
        | "verbose" => WordClass::FunctionName,
        "between" | "bigint" | "bit" | "boolean" | "char" | "character" | "coalesce" | "dec"
        | "decimal" | "exists" | "extract" | "float" | "greatest" | "grouping" | "inout"
        | "int" | "integer" | "interval" | "least" | "national" | "nchar" | "none"
        | "normalize" | "nullif" | "numeric" | "out" | "overlay" | "position" | "precision"
        | "real" | "row" | "setof" | "smallint" | "substring" | "time" | "timestamp" | "treat"
        | "trim" | "values" | "varchar" | "xmlattributes" | "xmlconcat" | "xmlelement"
        | "xmlexists" | "xmlforest" | "xmlnamespaces" | "xmlparse" | "xmlpi" | "xmlroot"
        | "xmlserialize" | "xmltable" => WordClass::ColumnName,
        _ => WordClass::Free,
    }
}

/// Whether a word can label an output column only after `AS`.
pub(crate) fn label_needs_as(word: &str) -> bool {
    const WORDS: &str = "array as char character create day except fetch filter for from grant \
        group having hour intersect into isnull limit minute month notnull offset on order over \
        overlaps precision returning second to union varying where window with within without year";
    WORDS.split(' ').any(|listed| listed == word)
}
