//! Whole queries: `WITH`, set operations, and the clauses that order and limit their rows.

use tidewell_data::{Error, Result, SqlState};

use super::primary::integer_literal;
use super::{Parser, malformed};
use crate::MAX_DEPTH;
use crate::ast::{
    Cte, Cycle, Expr, ExprKind, Literal, LockStrength, LockWait, Locking, Query, QueryBody,
    RecursionLimit, Search, SearchOrder, SetOperator, With, WithKind,
};

impl Parser<'_> {
    pub(super) fn query(&mut self) -> Result<Box<Query>> {
        self.nested(|p| {
            let with = p.with_clause()?;
            p.query_after(with)
        })
    }

    pub(super) fn paren_query(&mut self) -> Result<Box<Query>> {
        self.in_parens(Self::query)
    }

    /// Whether a token is the keyword that begins a query.
    pub(super) fn is_query_keyword(&self, ahead: usize) -> bool {
        match self.peek(ahead) {
            "select" | "with" | "table" => true,
            "values" => self.peek(ahead + 1) == "(",
            _ => false,
        }
    }

    /// How many opening parentheses come next. More than the limit fail whatever they hold.
    pub(super) fn opening_parens(&self) -> usize {
        (0..=MAX_DEPTH).take_while(|&ahead| self.peek(ahead) == "(").count()
    }

    /// Whether a parenthesis comes next that holds a query and nothing else, as in
    /// `((SELECT 1) UNION SELECT 2)` but not in `((SELECT 1) + 2)`.
    pub(super) fn at_paren_query(&self) -> bool {
        let mut leading = self.opening_parens();
        if leading == 0 || !self.is_query_keyword(leading) {
            return false;
        }
        let (mut ahead, mut inner) = (leading, 0_usize);
        while leading > 1 {
            match self.peek(ahead) {
                "" => break,
                "(" => inner += 1,
                ")" if inner > 0 => inner -= 1,
                ")" => match self.peek(ahead + 1) {
                    ")" | "union" | "intersect" | "except" => leading -= 1,
                    "order" | "limit" | "offset" | "fetch" | "for" => leading -= 1,
                    _ => return false,
                },
                _ => {}
            }
            ahead += 1;
        }
        true
    }

    /// The rest of a query whose `WITH` clause, if any, has been read.
    pub(super) fn query_after(&mut self, with: Option<With>) -> Result<Box<Query>> {
        let mut query = self.set_operations(&[
            &[("union", SetOperator::Union), ("except", SetOperator::Except)],
            &[("intersect", SetOperator::Intersect)],
        ])?;
        if let Some(with) = with {
            refuse_second(query.with.is_some(), "WITH", with.position)?;
            query.position = with.position;
            query.with = Some(with);
        }
        if self.word == "order" {
            refuse_second(!query.order_by.is_empty(), "ORDER BY", self.position())?;
            query.order_by = self.order_by()?;
        }
        let locks_first = self.word == "for";
        self.locking(&mut query)?;
        self.limits(&mut query)?;
        if !locks_first {
            self.locking(&mut query)?;
        }
        Ok(query)
    }

    /// `Some(true)` for `ALL` and `Some(false)` for `DISTINCT`.
    pub(super) fn all_or_distinct(&mut self) -> Option<bool> {
        self.choose(&[("all", true), ("distinct", false)])
    }

    /// `levels` has the operators by precedence, loosest first.
    fn set_operations(&mut self, levels: &[&[(&str, SetOperator)]]) -> Result<Box<Query>> {
        let Some((operators, tighter)) = levels.split_first() else { return self.query_primary() };
        let mut left = self.set_operations(tighter)?;
        while let Some(operator) = self.choose(operators) {
            self.deepen()?;
            let all = self.all_or_distinct() == Some(true);
            let right = self.nested(|p| p.set_operations(tighter))?;
            let position = left.position;
            left = bare_query(QueryBody::SetOperation { operator, all, left, right }, position);
        }
        Ok(left)
    }

    fn query_primary(&mut self) -> Result<Box<Query>> {
        let position = self.position();
        let body = match self.word {
            "(" => return self.paren_query(),
            "values" => QueryBody::Values(self.take_then(Self::values)?),
            "table" => QueryBody::Select(self.take_then(Self::whole_table)?),
            _ => QueryBody::Select(self.select()?),
        };
        Ok(bare_query(body, position))
    }

    fn values(&mut self) -> Result<Vec<Vec<Expr>>> {
        let mut width = 0;
        self.list(|p| {
            let row = p.in_parens(|p| p.sized_list(width, Self::expr))?;
            width = row.len();
            Ok(row)
        })
    }

    /// `LIMIT` or `FETCH`, and `OFFSET`, in either order.
    fn limits(&mut self, query: &mut Query) -> Result<()> {
        loop {
            let position = self.position();
            match self.word {
                "limit" | "fetch" => refuse_second(query.limit.is_some(), "LIMIT", position)?,
                "offset" => refuse_second(query.offset.is_some(), "OFFSET", position)?,
                _ => return Ok(()),
            }
            match self.take(self.word) {
                "offset" => {
                    query.offset = Some(self.expr()?);
                    self.eat_any(&["row", "rows"]);
                }
                "fetch" => self.fetch_first(query, position)?,
                _ if self.eat("all") => {
                    query.limit = Some(Expr { kind: ExprKind::Literal(Literal::Null), position });
                }
                _ => {
                    query.limit = Some(self.expr()?);
                    if self.word == "," {
                        return malformed("LIMIT #,# syntax is not supported", position)
                            .map_err(|error| error.with_hint("Write LIMIT and OFFSET apart."));
                    }
                }
            }
        }
    }

    fn fetch_first(&mut self, query: &mut Query, position: usize) -> Result<()> {
        self.expect_choice(&[("first", ()), ("next", ())])?;
        query.limit = Some(match (self.word, self.peek(1)) {
            ("row" | "rows", "only" | "with") => integer_literal(1, position),
            _ => self.signed_primary()?,
        });
        self.expect_choice(&[("row", ()), ("rows", ())])?;
        query.with_ties = self.expect_choice(&[("only", false), ("with ties", true)])?;
        if query.with_ties && query.order_by.is_empty() {
            return malformed("WITH TIES cannot be specified without ORDER BY clause", position);
        }
        Ok(())
    }

    fn locking(&mut self, query: &mut Query) -> Result<()> {
        if self.eat_phrase("for read only") {
            return Ok(());
        }
        while self.eat("for") {
            let strength = self.expect_choice(&[
                ("update", LockStrength::Update),
                ("no key update", LockStrength::NoKeyUpdate),
                ("share", LockStrength::Share),
                ("key share", LockStrength::KeyShare),
            ])?;
            let tables = self.list_after("of", Self::name)?;
            let waits = [("nowait", LockWait::NoWait), ("skip locked", LockWait::SkipLocked)];
            let wait = self.choose(&waits).unwrap_or(LockWait::Block);
            query.locking.push(Locking { strength, tables, wait });
        }
        Ok(())
    }

    pub(super) fn with_clause(&mut self) -> Result<Option<With>> {
        let position = self.position();
        if !self.eat("with") {
            return Ok(None);
        }
        let kind = if self.eat_phrase("mutually recursive") {
            let limit = (self.word == "(").then(|| self.in_parens(Self::recursion_limit));
            WithKind::MutuallyRecursive(limit.transpose()?)
        } else if self.is_ident(1) && self.eat("recursive") {
            WithKind::Recursive
        } else {
            WithKind::Plain
        };
        Ok(Some(With { kind, ctes: self.list(|p| p.cte(kind))?, position }))
    }

    fn recursion_limit(&mut self) -> Result<RecursionLimit> {
        let returns = self.expect_choice(&[("return", true), ("error", false)])?;
        self.expect_phrase("at recursion limit")?;
        self.eat("=");
        let position = self.position();
        match u64::try_from(self.signed_integer()?) {
            Ok(rounds @ 1..) if returns => Ok(RecursionLimit::ReturnAt(rounds)),
            Ok(rounds @ 1..) => Ok(RecursionLimit::ErrorAt(rounds)),
            _ => {
                let message = "RECURSION LIMIT must be at least 1";
                Err(Error::new(SqlState::INVALID_PARAMETER_VALUE, message).at(position))
            }
        }
    }

    fn cte(&mut self, kind: WithKind) -> Result<Cte> {
        let name = self.ident()?;
        let (columns, column_types) = match kind {
            WithKind::MutuallyRecursive(_) => {
                let typed = self.paren_list(|p| Ok((p.ident()?, p.type_name()?)));
                let hint =
                    "Under WITH MUTUALLY RECURSIVE, write name (column type, ...) AS (query).";
                typed.map_err(|error| error.with_hint(hint))?.into_iter().unzip()
            }
            _ => (self.column_list()?, Vec::new()),
        };
        self.expect("as")?;
        let materialized = self.choose(&[("materialized", true), ("not materialized", false)]);
        let body = self.in_parens(Self::dml)?;
        let search = self.after("search", Self::search)?;
        let cycle = self.after("cycle", Self::cycle)?.map(Box::new);
        Ok(Cte { name, columns, column_types, materialized, body, search, cycle })
    }

    fn search(&mut self) -> Result<Search> {
        let orders = [("depth", SearchOrder::Depth), ("breadth", SearchOrder::Breadth)];
        let order = self.expect_choice(&orders)?;
        self.expect_phrase("first by")?;
        let columns = self.list(Self::ident)?;
        self.expect("set")?;
        Ok(Search { order, columns, sequence: self.ident()? })
    }

    fn cycle(&mut self) -> Result<Cycle> {
        let columns = self.list(Self::ident)?;
        self.expect("set")?;
        let mark = self.ident()?;
        let values = self.after("to", |parser| {
            let marked = parser.constant()?;
            parser.expect("default")?;
            Ok([marked, parser.constant()?])
        })?;
        self.expect("using")?;
        Ok(Cycle { columns, mark, values, path: self.ident()? })
    }

    /// A literal, perhaps after the name of its type.
    fn constant(&mut self) -> Result<Expr> {
        let value = self.primary()?;
        match &value.kind {
            ExprKind::Literal(_) => Ok(value),
            ExprKind::Cast { operand, .. } if matches!(operand.kind, ExprKind::Literal(_)) => {
                Ok(value)
            }
            _ => malformed("a cycle mark must be a constant", value.position),
        }
    }
}

/// A query that is its body and no more.
pub(super) fn bare_query(body: QueryBody, position: usize) -> Box<Query> {
    Box::new(Query {
        with: None,
        body,
        order_by: Vec::new(),
        limit: None,
        with_ties: false,
        offset: None,
        locking: Vec::new(),
        position,
    })
}

fn refuse_second(has_first: bool, clause: &str, position: usize) -> Result<()> {
    if has_first {
        malformed(format!("multiple {clause} clauses not allowed"), position)
    } else {
        Ok(())
    }
}
