//! A definition in its author's words, with each name in it replaced by what that means now.
//!
//! The stored text is bound again, which tells where it names what.

use std::collections::BTreeMap;
use std::ops::Range;

use tidewell_data::Result;
use tidewell_plan::ArrangementId;
use tidewell_syntax::ast::{ExprKind, StatementKind, ViewKind};
use tidewell_syntax::{quote_identifier, token_spans};

use super::expression::quoted;
use crate::catalog::{Use, Uses};
use crate::statement::define::{Purpose, Row, stored_columns};
use crate::stored::form::{Expression, Formula, OutlineKind, Source};
use crate::stored::source::Host;
use crate::system::Inspector;
use crate::system::oids::Part;
use crate::{Field, Object, ObjectKind};

/// A stored text, its tokens, and what they name.
struct Text<'a> {
    source: &'a Source,
    tokens: Vec<Range<usize>>,
    uses: BTreeMap<usize, Use>,
}

impl Inspector<'_> {
    pub(in crate::system) fn view_definition(&self, object: &Object) -> Result<Option<String>> {
        let (ObjectKind::View(view) | ObjectKind::MaterializedView(view)) = &object.kind else {
            return Ok(None);
        };
        let Some(source) = &view.source else { return Ok(None) };
        let uses = Uses::default();
        let bound = self.as_host(Some(&uses), |host| source.bind_view(host))?;
        let statements = tidewell_syntax::parse(&source.sql)?;
        let Some(StatementKind::CreateView(create)) = statements.first().map(|it| &it.kind) else {
            return Ok(None);
        };
        let mut query = self.rewritten(source, create.query_span.clone(), &uses, &|_| None)?;
        if matches!(create.kind, ViewKind::Plain { recursive: true, .. }) {
            let name = quote_identifier(&create.name.name);
            query = format!(
                "WITH RECURSIVE {name} ({}) AS ({query}) SELECT * FROM {name}",
                names(&bound.fields)
            );
        } else if !create.columns.is_empty() {
            return Ok(Some(format!(" {};", renamed(&query, object, &view.fields))));
        }
        if names(&bound.fields) != names(&view.fields) {
            query = renamed(&query, object, &view.fields);
        }
        Ok(Some(format!(" {query};")))
    }

    /// The primary keys of a view's tables, if it needs one to group or to sample by.
    pub(in crate::system) fn keys_relied_on(&self, object: &Object) -> Vec<Part> {
        let (ObjectKind::View(view) | ObjectKind::MaterializedView(view)) = &object.kind else {
            return Vec::new();
        };
        let has =
            |word| view.source.as_ref().filter(|it| it.sql.to_ascii_lowercase().contains(word));
        let samples = has("tablesample");
        let Some(source) = samples.or(has("group")) else { return Vec::new() };
        let mut keyless = Source::clone(source);
        for outline in &mut keyless.named {
            if let OutlineKind::Table(shape) = &mut outline.kind {
                shape.primary_key = None;
            }
        }
        if samples.is_none() && self.as_host(None, |host| keyless.bind_view(host)).is_ok() {
            return Vec::new();
        }
        let tables = object
            .dependencies
            .iter()
            .filter_map(|&id| self.catalog().table(id))
            .filter(|it| !it.merges());
        tables
            .filter_map(|it| Some(Part::Constraint(it.id, it.primary_key.as_ref()?.name.clone())))
            .collect()
    }

    pub(super) fn expression_text(
        &self,
        relation: &Object,
        expression: &Expression,
        purpose: Purpose<'_>,
    ) -> Option<String> {
        let Formula::Sql { source, row } = &expression.formula else { return None };
        let (uses, columns) = (Uses::default(), Row::of(relation).columns);
        self.as_host(Some(&uses), |host| expression.bind(purpose, host)).ok()?;
        let column = |at: usize| {
            let stored = row.columns.get(at)?.0;
            Some(
                quote_identifier(&columns.iter().find(|it| it.stored == stored)?.field.name).into(),
            )
        };
        let text = self.rewritten(source, 0..source.sql.len(), &uses, &column).ok()?;
        let is_atom = matches!(
            tidewell_syntax::parse_expression(&text).ok()?.kind,
            ExprKind::Literal(_)
                | ExprKind::Cast { .. }
                | ExprKind::Array(_)
                | ExprKind::Case(_)
                | ExprKind::Row { .. }
        );
        Some(if is_atom { text } else { format!("({text})") })
    }

    pub(super) fn as_host<T>(&self, uses: Option<&Uses>, bind: impl FnOnce(Host<'_>) -> T) -> T {
        bind(Host { database: self.context.database, env_of: self.env_of, uses })
    }

    fn rewritten(
        &self,
        source: &Source,
        range: Range<usize>,
        uses: &Uses,
        column: &dyn Fn(usize) -> Option<String>,
    ) -> Result<String> {
        let text = Text { source, tokens: token_spans(&source.sql)?, uses: uses.take() };
        Ok(self.part_of(&text, range, column))
    }

    fn part_of(
        &self,
        text: &Text<'_>,
        range: Range<usize>,
        column: &dyn Fn(usize) -> Option<String>,
    ) -> String {
        let (source, mut out, mut done) = (text.source, String::new(), range.start);
        for (&position, used) in text.uses.range(range.clone()) {
            let Ok(first) = text.tokens.binary_search_by_key(&position, |token| token.start) else {
                continue;
            };
            let mut replaced = position..text.name_end(first);
            let object = |id| self.catalog().get(id);
            let replacement = match *used {
                Use::Column(at) => column(at),
                Use::Name(id) => object(id).map(|it| self.name_of(it)),
                Use::Literal(id) => object(id).map(|it| quoted(&self.name_of(it))),
                Use::From { id, alias_columns, ref sample } => object(id).map(|it| {
                    let start = first - usize::from(text.follows(first, "only"));
                    let is_table_command = text.follows(start, "table");
                    replaced.start = text.tokens[start - usize::from(is_table_command)].start;
                    // A sample is rewritten with its table, which may move into a subquery.
                    let (mut alias, mut clause) = ("", String::new());
                    if let Some(sample) = sample {
                        alias = source.sql[replaced.end..sample.start].trim_end_matches(' ');
                        clause = format!(" {}", self.part_of(text, sample.clone(), column));
                        replaced.end = sample.end;
                    }
                    let item = self.item_of_from(it, id, alias_columns, [alias, &clause], text);
                    if is_table_command { format!("SELECT * FROM {item}") } else { item }
                }),
            };
            if let Some(replacement) = replacement.filter(|_| replaced.start >= done) {
                out += &source.sql[done..replaced.start];
                out += &replacement;
                done = replaced.end;
            }
        }
        out + &source.sql[done..range.end]
    }

    /// A relation, under the name and with the columns that the text knew. A `sample` is the text
    /// between its name and its `TABLESAMPLE` clause, and that clause.
    fn item_of_from(
        &self,
        relation: &Object,
        id: ArrangementId,
        alias_columns: Option<usize>,
        sample: [&str; 2],
        text: &Text<'_>,
    ) -> String {
        let (name, [between, clause]) = (self.name_of(relation), sample);
        let Some(outline) = text.source.named.iter().find(|it| it.id == id.0) else {
            return name + between + clause;
        };
        let now: Vec<_> =
            stored_columns(relation).into_iter().map(|it| (it.stored, it.field.name)).collect();
        let then: Vec<_> = match &outline.kind {
            OutlineKind::Table(shape) => {
                shape.columns.iter().map(|(at, it)| (*at, it.name.clone())).collect()
            }
            OutlineKind::View(fields) => {
                fields.iter().map(|it| it.name.clone()).enumerate().collect()
            }
            _ => now.clone(),
        };
        // A column that has come, gone or changed its name matters only if the text could mean it.
        let mut differing = now
            .iter()
            .filter(|it| !then.contains(it))
            .chain(then.iter().filter(|it| !now.contains(it)));
        let lists_all = || {
            text.has_star()
                || text.has("natural")
                || text.has("table")
                || alias_columns.is_some_and(|it| it > 0)
        };
        let is_same = !differing.any(|(_, name)| lists_all() || text.has(name));
        let alias = match alias_columns {
            None if !is_same || relation.name != outline.name => {
                format!(" {}", quote_identifier(&outline.name))
            }
            _ => String::new(),
        };
        if is_same {
            return name + &alias + between + clause;
        }
        let column = |(stored, old): &(usize, String)| match now.iter().find(|it| it.0 == *stored) {
            Some((_, new)) if new == old => quote_identifier(old).into_owned(),
            Some((_, new)) => format!("{} AS {}", quote_identifier(new), quote_identifier(old)),
            None => format!("NULL AS {}", quote_identifier(old)),
        };
        let columns = then.iter().map(column).collect::<Vec<_>>().join(", ");
        format!("(SELECT {columns} FROM {name}{clause}){alias}{between}")
    }
}

impl Text<'_> {
    fn token(&self, at: usize) -> &str {
        self.tokens.get(at).map_or("", |token| &self.source.sql[token.clone()])
    }

    fn follows(&self, at: usize, word: &str) -> bool {
        at > 0 && self.token(at - 1).eq_ignore_ascii_case(word)
    }

    /// The end of the dotted name that starts at a token.
    fn name_end(&self, mut at: usize) -> usize {
        while self.token(at + 1) == "." && at + 2 < self.tokens.len() {
            at += 2;
        }
        self.tokens[at].end
    }

    fn has(&self, name: &str) -> bool {
        let quoted = format!("\"{}\"", name.replace('"', "\"\""));
        (0..self.tokens.len())
            .any(|at| self.token(at).eq_ignore_ascii_case(name) || self.token(at) == quoted)
    }

    /// One that lists columns, and neither multiplies nor counts.
    fn has_star(&self) -> bool {
        let lists =
            |at| ["select", "distinct", "all", ",", "."].iter().any(|word| self.follows(at, word));
        (0..self.tokens.len()).any(|at| {
            self.token(at) == "*"
                && (lists(at) || ["from", ","].contains(&&*self.token(at + 1).to_ascii_lowercase()))
        })
    }
}

fn names(fields: &[Field]) -> String {
    fields.iter().map(|field| quote_identifier(&field.name)).collect::<Vec<_>>().join(", ")
}

fn renamed(query: &str, view: &Object, fields: &[Field]) -> String {
    format!("SELECT * FROM ({query}) {} ({})", quote_identifier(&view.name), names(fields))
}
