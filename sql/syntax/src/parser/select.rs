//! One `SELECT`, from its keyword to its `WINDOW` clause.

use tidewell_data::Result;

use super::{Parser, malformed};
use crate::ast::{
    Distinct, Expr, ExprKind, FromItem, GroupItem, Name, NewTable, Persistence, Select, SelectItem,
};
use crate::keywords::label_needs_as;
use crate::lexer::TokenKind;

impl Parser<'_> {
    pub(super) fn select(&mut self) -> Result<Box<Select>> {
        let is_outermost = self.outermost_select == Some(self.index);
        self.expect("select")?;
        let mut select = Box::<Select>::default();
        if self.all_or_distinct() == Some(false) {
            let on = self.after("on", |p| p.paren_list(Self::expr))?;
            select.distinct = Some(on.map_or(Distinct::Rows, Distinct::On));
        }
        if select.distinct.is_some() || !self.ends_select_item(0) {
            select.items = self.list(Self::select_item)?;
        }
        if self.eat("into") {
            if !is_outermost {
                return malformed("SELECT ... INTO is not allowed here", self.position());
            }
            self.select_into = Some(self.new_table_of_into()?);
        }
        select.from = self.list_after("from", Self::joined_tables)?;
        select.filter = self.after("where", Self::expr)?;
        if self.eat("group") {
            self.expect("by")?;
            select.group_distinct = self.all_or_distinct() == Some(false);
            select.group_by = self.list(Self::group_item)?;
        }
        select.having = self.after("having", Self::expr)?;
        select.windows = self.list_after("window", |p| {
            let name = p.ident()?;
            p.expect("as")?;
            Ok((name, p.window()?))
        })?;
        Ok(select)
    }

    /// The name after `TABLE`.
    pub(super) fn whole_table(&mut self) -> Result<Box<Select>> {
        self.relation().map(select_all_from)
    }

    pub(super) fn select_item(&mut self) -> Result<SelectItem> {
        if self.word == "*" {
            return Ok(self.take(star(self.position())));
        }
        let expr = self.select_list_expr()?;
        let has_label = match self.kind() {
            _ if self.at_as_of() => false,
            TokenKind::Word(_) => self.eat("as") || !label_needs_as(self.word),
            kind => kind == TokenKind::QuotedName,
        };
        Ok(SelectItem { expr, alias: has_label.then(|| self.label()).transpose()? })
    }

    /// Whether a token can come right after an entry of a select list.
    pub(super) fn ends_select_item(&self, ahead: usize) -> bool {
        match self.peek(ahead) {
            "" | ";" | "," | ")" | "into" | "from" | "where" | "group" | "having" | "window" => {
                true
            }
            "union" | "intersect" | "except" | "order" | "limit" | "offset" | "fetch" => true,
            word => matches!(word, "for" | "on" | "returning" | "with"),
        }
    }

    fn new_table_of_into(&mut self) -> Result<NewTable> {
        let has_keyword = self.is_ident(1) || self.peek(1) == "table";
        let persistence = if has_keyword { self.persistence() } else { Persistence::Permanent };
        self.eat("table");
        let name = self.name()?;
        Ok(NewTable {
            name,
            persistence,
            if_not_exists: false,
            options: Vec::new(),
            on_commit: None,
        })
    }

    fn group_item(&mut self) -> Result<GroupItem> {
        let exprs = |p: &mut Self| p.paren_list(Self::expr);
        Ok(match (self.word, self.peek(1)) {
            ("(", ")") => self.expect_phrase("( )").map(|()| GroupItem::Empty)?,
            ("rollup", "(") => GroupItem::Rollup(self.take_then(exprs)?),
            ("cube", "(") => GroupItem::Cube(self.take_then(exprs)?),
            ("grouping", "sets") => {
                self.skip(2);
                GroupItem::Sets(self.nested(|p| p.paren_list(Self::group_item))?)
            }
            _ => GroupItem::Expr(self.expr()?),
        })
    }
}

/// `SELECT * FROM name`.
pub(super) fn select_all_from(name: Name) -> Box<Select> {
    let items = vec![star(name.position)];
    Box::new(Select {
        items,
        from: vec![FromItem::Table { name, alias: None, sample: None }],
        ..Select::default()
    })
}

fn star(position: usize) -> SelectItem {
    SelectItem { expr: Expr { kind: ExprKind::Star(Vec::new()), position }, alias: None }
}
