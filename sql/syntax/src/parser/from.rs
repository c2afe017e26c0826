//! The entries of a `FROM` list, and joins.

use tidewell_data::Result;

use super::call::call_expr;
use super::{Parser, malformed};
use crate::ast::{Alias, Expr, FromFunction, FromItem, Join, JoinCondition, JoinKind, TableSample};
use crate::lexer::TokenKind;

impl Parser<'_> {
    /// One entry of a `FROM` list.
    pub(super) fn joined_tables(&mut self) -> Result<FromItem> {
        self.nested(|p| {
            let mut left = p.table_primary()?;
            while matches!(
                p.word,
                "join" | "cross" | "natural" | "inner" | "left" | "right" | "full"
            ) {
                p.deepen()?;
                left = p.join(left)?;
            }
            Ok(left)
        })
    }

    /// A call where no `OVER` or `FILTER` may follow: in `FROM`, or as an index key.
    pub(super) fn windowless_call(&mut self) -> Result<Option<Expr>> {
        self.nested(|p| {
            if let Some(call) = p.special_call()? {
                return Ok(Some(call));
            }
            let dots = (0..).take_while(|dots| p.peek(2 * dots + 1) == ".").count();
            let begins_name = if dots == 0 { p.at_function_name() } else { p.is_ident(0) };
            if !begins_name || p.peek(2 * dots + 1) != "(" {
                return Ok(None);
            }
            let first = p.label()?;
            let name = p.name_from(first)?;
            Ok(Some(call_expr(p.arguments(name)?)))
        })
    }

    /// Whether `AS OF time` follows, and not the alias `of`.
    pub(super) fn at_as_of(&self) -> bool {
        use TokenKind::{Decimal, Integer, Parameter, String};
        let names_a_column = || self.is_ident(3) && matches!(self.peek(4), "," | ")");
        self.at_phrase("as of")
            && (self.is_ident(2)
                || matches!(self.token(2).kind, Integer | Decimal | String | Parameter)
                || matches!(self.peek(2), "-" | "cast" | "current_timestamp" | "null")
                || self.peek(2) == "(" && !names_a_column())
    }

    fn join(&mut self, left: FromItem) -> Result<FromItem> {
        const OUTER: [(&str, JoinKind); 3] =
            [("left", JoinKind::Left), ("right", JoinKind::Right), ("full", JoinKind::Full)];
        let position = self.position();
        let (mut kind, mut implied) = (JoinKind::Inner, None);
        if self.eat("cross") {
            implied = Some(JoinCondition::Cross);
        } else {
            if self.eat("natural") {
                implied = Some(JoinCondition::Natural);
            }
            let outer = self.choose(&OUTER);
            self.eat(if outer.is_some() { "outer" } else { "inner" });
            kind = outer.unwrap_or(kind);
        }
        self.expect("join")?;
        let (right, condition) = match implied {
            Some(condition) => (self.nested(Self::table_primary)?, condition),
            // Until its condition comes, further joins belong to the right side.
            None => (self.joined_tables()?, self.join_condition()?),
        };
        Ok(FromItem::Join(Box::new(Join { kind, left, right, condition, alias: None, position })))
    }

    fn join_condition(&mut self) -> Result<JoinCondition> {
        if self.eat("on") {
            return self.expr().map(JoinCondition::On);
        }
        self.expect("using")?;
        let columns = self.paren_list(Self::ident)?;
        let alias = if self.at_as_of() { None } else { self.after("as", Self::ident)? };
        Ok(JoinCondition::Using { columns, alias })
    }

    fn table_primary(&mut self) -> Result<FromItem> {
        let lateral = self.eat("lateral");
        if self.at_paren_query() {
            let position = self.position();
            let query = self.paren_query()?;
            let Some(alias) = self.alias()? else {
                return malformed("subquery in FROM must have an alias", position)
                    .map_err(|error| error.with_hint("Name it: FROM (...) AS name."));
            };
            return Ok(FromItem::Subquery { query, lateral, alias });
        }
        if self.eat_phrase("rows from") {
            let functions = self.paren_list(Self::rows_from_function)?;
            return self.functions(functions);
        }
        if let Some(call) = self.windowless_call()? {
            return self.functions(vec![FromFunction { call, columns: Vec::new() }]);
        }
        if lateral {
            return self.unexpected();
        }
        if self.word == "(" {
            return self.parenthesized_join();
        }
        let (name, alias) = (self.relation()?, self.alias()?);
        Ok(FromItem::Table { name, alias, sample: self.table_sample()? })
    }

    fn table_sample(&mut self) -> Result<Option<Box<TableSample>>> {
        if self.word != "tablesample" {
            return Ok(None);
        }
        let ((method, arguments, seed), span) = self.spanned(|p| {
            let first = p.take_then(Self::label)?;
            let (method, arguments) = (p.name_from(first)?, p.paren_list(Self::expr)?);
            Ok((method, arguments, p.after("repeatable", |p| p.in_parens(Self::expr))?))
        })?;
        Ok(Some(Box::new(TableSample { method, arguments, seed, span })))
    }

    fn parenthesized_join(&mut self) -> Result<FromItem> {
        let mut join = self.in_parens(|p| match p.joined_tables()? {
            FromItem::Join(join) if join.alias.is_none() => Ok(join),
            _ => p.unexpected(),
        })?;
        join.alias = self.alias()?;
        Ok(FromItem::Join(join))
    }

    fn rows_from_function(&mut self) -> Result<FromFunction> {
        let Some(call) = self.windowless_call()? else { return self.unexpected() };
        let columns = self.after("as", |p| p.paren_list(Self::typed_column))?;
        Ok(FromFunction { call, columns: columns.unwrap_or_default() })
    }

    /// What follows the functions: `WITH ORDINALITY`, an alias and a column definition list.
    fn functions(&mut self, mut functions: Vec<FromFunction>) -> Result<FromItem> {
        let ordinality = self.eat_phrase("with ordinality");
        let before_list = usize::from(self.word == "as");
        let before_list = before_list + usize::from(self.is_ident(before_list));
        let defines_columns = before_list > 0
            && self.peek(before_list) == "("
            && !matches!(self.peek(before_list + 2), "," | ")");
        if !defines_columns {
            return Ok(FromItem::Functions { functions, ordinality, alias: self.alias()? });
        }
        self.eat("as");
        let alias = self.optional_ident()?.map(|name| Alias { name, columns: Vec::new() });
        match functions.as_mut_slice() {
            [only] if only.columns.is_empty() && !ordinality => {
                only.columns = self.paren_list(Self::typed_column)?;
                Ok(FromItem::Functions { functions, ordinality, alias })
            }
            _ => malformed("a column definition list cannot be used here", self.position())
                .map_err(|error| {
                    error.with_hint("Give each function its list inside ROWS FROM().")
                }),
        }
    }

    fn alias(&mut self) -> Result<Option<Alias>> {
        if self.at_as_of() || !self.eat("as") && !self.is_ident(0) {
            return Ok(None);
        }
        Ok(Some(Alias { name: self.ident()?, columns: self.column_list()? }))
    }
}
