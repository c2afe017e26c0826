//! `CREATE TABLE`: columns and constraints.

use tidewell_data::Result;

use super::{Parser, malformed};
use crate::ast::{
    ColumnDefinition, Constraint, ConstraintKind, CreateTable, CreateTableAs, Expr, ForeignKey,
    Ident, Key, LikeProperty, Merge, NamedOption, NewTable, OnCommit, OptionValue, Persistence,
    ReferentialAction, StatementKind, StoredExpr, TableElement, Timing,
};

impl Parser<'_> {
    pub(super) fn create_table(&mut self, persistence: Persistence) -> Result<StatementKind> {
        let (if_not_exists, name) = (self.if_not_exists(), self.name()?);
        self.refuse_after("create table ... ", &["of"])?;
        let lists_names = self.is_ident(1) && matches!(self.peek(2), "," | ")");
        let (mut columns, mut elements) = (Vec::new(), None);
        let mut partition_of = None;
        if let Some(parent) = self.after("partition of", Self::name)? {
            elements = Some(self.partition_elements()?);
            partition_of = Some((parent, self.partition_bound()?));
        } else if self.word == "(" && !lists_names {
            elements = Some(self.paren_list_or_empty(Self::table_element)?);
            self.refuse(&["inherits"])?;
        } else {
            columns = self.column_list()?;
        }
        let partition_by = if elements.is_some() { self.partition_key()? } else { Vec::new() };
        self.access_method()?;
        let mut options =
            if self.eat_phrase("without oids") { Vec::new() } else { self.with_options()? };
        if let Some(elements) = &mut elements {
            let mut merges = options.extract_if(.., |option| option.name.name == "merge");
            merges.try_for_each(|option| add_merges(elements, &option))?;
        }
        let on_commit = self.after("on commit", |p| {
            p.expect_choice(&[
                ("preserve rows", OnCommit::PreserveRows),
                ("delete rows", OnCommit::DeleteRows),
                ("drop", OnCommit::Drop),
            ])
        })?;
        self.refuse(&["tablespace"])?;
        let table = NewTable { name, persistence, if_not_exists, options, on_commit };
        if let Some(elements) = elements {
            let create = CreateTable { table, elements, partition_by, partition_of };
            return Ok(StatementKind::CreateTable(Box::new(create)));
        }
        self.expect("as")?;
        self.refuse_after("create table ... as ", &["execute"])?;
        let (query, with_data) = (self.query()?, self.with_data());
        let create = CreateTableAs { table, columns, query, with_data };
        Ok(StatementKind::CreateTableAs(Box::new(create)))
    }

    pub(super) fn stored(&mut self, rule: fn(&mut Self) -> Result<Expr>) -> Result<StoredExpr> {
        self.spanned(rule).map(|(expr, span)| StoredExpr { expr, span })
    }

    fn merge(&mut self) -> Result<Merge> {
        let function = self.ident()?;
        let rank = (self.word == "(").then(|| self.in_parens(Self::ident)).transpose()?;
        Ok(Merge { function, rank })
    }

    pub(super) fn at_table_constraint(&self) -> bool {
        matches!(self.word, "constraint" | "check" | "unique" | "primary" | "foreign")
            || (self.word == "exclude" && matches!(self.peek(1), "(" | "using"))
    }

    pub(super) fn table_constraint(&mut self) -> Result<Constraint> {
        self.constraint(None)
    }

    pub(super) fn column_definition(&mut self) -> Result<ColumnDefinition> {
        let name = self.ident()?;
        self.column_called(name)
    }

    /// What follows a column's name.
    pub(super) fn column_called(&mut self, name: Ident) -> Result<ColumnDefinition> {
        let type_name = self.type_name()?;
        let mut column =
            ColumnDefinition { name, type_name, collation: None, constraints: Vec::new() };
        while !matches!(self.word, "," | ")") && !self.at_statement_end() {
            self.refuse_after("a column with ", &["compression", "options"])?;
            let position = self.position();
            match self.after("collate", Self::name)? {
                Some(_) if column.collation.is_some() => {
                    return malformed("multiple COLLATE clauses not allowed", position);
                }
                None => column.constraints.push(self.constraint(Some(&column.name))?),
                collation => column.collation = collation,
            }
        }
        Ok(column)
    }

    fn table_element(&mut self) -> Result<TableElement> {
        if self.eat("like") {
            Ok(TableElement::Like { source: self.name()?, including: self.like_properties()? })
        } else if self.at_table_constraint() {
            self.table_constraint().map(TableElement::Constraint)
        } else {
            self.column_definition().map(TableElement::Column)
        }
    }

    fn like_properties(&mut self) -> Result<Vec<LikeProperty>> {
        const PROPERTIES: [(&str, LikeProperty); 9] = [
            ("comments", LikeProperty::Comments),
            ("compression", LikeProperty::Compression),
            ("constraints", LikeProperty::Constraints),
            ("defaults", LikeProperty::Defaults),
            ("generated", LikeProperty::Generated),
            ("identity", LikeProperty::Identity),
            ("indexes", LikeProperty::Indexes),
            ("statistics", LikeProperty::Statistics),
            ("storage", LikeProperty::Storage),
        ];
        let mut included = Vec::new();
        while let Some(includes) = self.choose(&[("including", true), ("excluding", false)]) {
            let named = if self.eat("all") {
                PROPERTIES.iter().map(|(_, property)| *property).collect()
            } else {
                vec![self.expect_choice(&PROPERTIES)?]
            };
            included.retain(|property| !named.contains(property));
            if includes {
                included.extend(named);
            }
        }
        Ok(included)
    }

    /// A constraint on `column`, or on the table if there is none.
    fn constraint(&mut self, column: Option<&Ident>) -> Result<Constraint> {
        let position = self.position();
        let name = self.after("constraint", Self::ident)?;
        let mut kind = match (self.word, column) {
            ("check", _) => {
                let condition = self.take_then(Self::stored_in_parens)?;
                // No table inherits, so this says nothing.
                self.eat_phrase("no inherit");
                ConstraintKind::Check(condition)
            }
            ("unique", _) => {
                self.skip(1);
                let nulls_not_distinct = self.nulls_not_distinct();
                ConstraintKind::Unique(Key { nulls_not_distinct, ..self.key(column)? })
            }
            ("primary", _) => {
                self.expect_phrase("primary key")?;
                ConstraintKind::PrimaryKey(self.key(column)?)
            }
            ("foreign", None) => {
                self.expect_phrase("foreign key")?;
                let columns = self.paren_list(Self::ident)?;
                self.references(columns)?
            }
            ("exclude", None) => return self.unsupported("an EXCLUDE constraint"),
            ("references", Some(column)) => self.references(vec![column.clone()])?,
            ("null", Some(_)) => self.take(ConstraintKind::Null),
            ("not", Some(_)) => self.expect_phrase("not null").map(|()| ConstraintKind::NotNull)?,
            ("default", Some(_)) => {
                ConstraintKind::Default(self.take_then(|p| p.stored(Self::restricted_expr))?)
            }
            ("generated", Some(_)) => self.take_then(Self::generated)?,
            ("merge", Some(_)) => ConstraintKind::Merge(self.take_then(Self::merge)?),
            _ => return self.unexpected(),
        };
        let (timing, not_valid) = self.constraint_attributes(column.is_none())?;
        match &mut kind {
            ConstraintKind::ForeignKey(key) => key.timing = timing,
            _ if timing != Timing::NotDeferrable => {
                return self.unsupported("DEFERRABLE on what is no foreign key");
            }
            ConstraintKind::Check(_) => {}
            _ if not_valid => return self.unsupported("NOT VALID on a unique key"),
            _ => {}
        }
        Ok(Constraint { name, kind, not_valid, position })
    }

    /// When it is checked, and whether it says `NOT VALID`, which only one `of_table` may.
    pub(super) fn constraint_attributes(&mut self, of_table: bool) -> Result<(Timing, bool)> {
        let (mut deferrable, mut deferred, mut not_valid) = (None, None, false);
        loop {
            let position = self.position();
            let (slot, on) =
                if let Some(on) = self.choose(&[("deferrable", true), ("not deferrable", false)]) {
                    (&mut deferrable, on)
                } else if let Some(on) =
                    self.choose(&[("initially deferred", true), ("initially immediate", false)])
                {
                    (&mut deferred, on)
                } else if of_table && self.eat_phrase("not valid") {
                    not_valid = true;
                    continue;
                } else {
                    break;
                };
            if slot.replace(on) == Some(!on) {
                return malformed("conflicting constraint properties", position);
            }
            if (deferrable, deferred) == (Some(false), Some(true)) {
                let message = "constraint declared INITIALLY DEFERRED must be DEFERRABLE";
                return malformed(message, position);
            }
        }
        let timing = match (deferrable, deferred) {
            (_, Some(true)) => Timing::InitiallyDeferred,
            (Some(true), _) => Timing::InitiallyImmediate,
            _ => Timing::NotDeferrable,
        };
        Ok((timing, not_valid))
    }

    fn stored_in_parens(&mut self) -> Result<StoredExpr> {
        self.in_parens(|p| p.stored(Self::expr))
    }

    fn key(&mut self, column: Option<&Ident>) -> Result<Key> {
        self.refuse(&["using index"])?;
        let (columns, include) = match column {
            Some(column) => (vec![column.clone()], Vec::new()),
            None => (self.paren_list(Self::ident)?, self.included_columns()?),
        };
        let options = self.with_options()?;
        self.refuse(&["using index tablespace"])?;
        Ok(Key { columns, nulls_not_distinct: false, include, options })
    }

    fn generated(&mut self) -> Result<ConstraintKind> {
        let always = self.expect_choice(&[("always", true), ("by default", false)])?;
        self.expect("as")?;
        if always && self.word == "(" {
            let expr = self.stored_in_parens()?;
            self.expect("stored")?;
            return Ok(ConstraintKind::Generated(expr));
        }
        self.expect("identity")?;
        let options = (self.word == "(").then(|| self.in_parens(Self::sequence_options));
        Ok(ConstraintKind::Identity { always, options: options.transpose()?.unwrap_or_default() })
    }

    fn references(&mut self, columns: Vec<Ident>) -> Result<ConstraintKind> {
        self.expect("references")?;
        let (table, referenced) = (self.name()?, self.column_list()?);
        self.refuse(&["match partial"])?;
        let match_full = !self.eat_phrase("match simple") && self.eat_phrase("match full");
        let early_update = self.after("on update", Self::update_action)?;
        let on_delete = self.after("on delete", Self::referential_action)?;
        let on_update = match early_update {
            None => self.after("on update", Self::update_action)?,
            action => action,
        };
        let (on_delete, cleared) = on_delete.unwrap_or((ReferentialAction::NoAction, Vec::new()));
        Ok(ConstraintKind::ForeignKey(Box::new(ForeignKey {
            columns,
            table,
            referenced,
            match_full,
            on_delete,
            on_update: on_update.unwrap_or(ReferentialAction::NoAction),
            cleared,
            timing: Timing::NotDeferrable,
        })))
    }

    fn update_action(&mut self) -> Result<ReferentialAction> {
        match self.referential_action()? {
            (action, columns) if columns.is_empty() => Ok(action),
            _ => self.unsupported("a column list in an ON UPDATE action"),
        }
    }

    /// With the columns that it sets, if it lists them.
    fn referential_action(&mut self) -> Result<(ReferentialAction, Vec<Ident>)> {
        let action = self.expect_choice(&[
            ("no action", ReferentialAction::NoAction),
            ("restrict", ReferentialAction::Restrict),
            ("cascade", ReferentialAction::Cascade),
            ("set null", ReferentialAction::SetNull),
            ("set default", ReferentialAction::SetDefault),
        ])?;
        let sets = matches!(action, ReferentialAction::SetNull | ReferentialAction::SetDefault);
        Ok((action, if sets { self.column_list()? } else { Vec::new() }))
    }
}

/// The parameter `merge` is `[CONSTRAINT name] PRIMARY KEY (…), column MERGE function, …`. It is how a
/// `MERGE` table gets through `pg_dump`, which knows only PostgreSQL's clauses.
fn add_merges(elements: &mut Vec<TableElement>, option: &NamedOption) -> Result<()> {
    let position = option.name.position;
    let Some(OptionValue::Text(text)) = &option.value else {
        return malformed("the parameter merge needs a value", position);
    };
    let read = |p: &mut Parser<'_>| {
        let name = p.after("constraint", Parser::ident)?;
        p.expect_phrase("primary key")?;
        let columns = p.paren_list(Parser::ident)?;
        let merges =
            p.list_after(",", |p| Ok((p.ident()?, p.expect("merge").and_then(|()| p.merge())?)))?;
        Ok((name, columns, merges))
    };
    let (name, columns, merges) =
        super::run(text, read).map_err(|it| it.without_position().at(position))?;
    let here = |ident: Ident| Ident { position, ..ident };
    let constraint = |name, kind| Constraint { name, kind, not_valid: false, position };
    for (column, Merge { function, rank }) in merges {
        let is_it = |it: &&mut TableElement| matches!(it, TableElement::Column(it) if it.name.name == column.name);
        let Some(TableElement::Column(column)) = elements.iter_mut().find(is_it) else {
            return malformed(
                format!("the parameter merge names no column \"{}\"", column.name),
                position,
            );
        };
        let merge = Merge { function: here(function), rank: rank.map(here) };
        column.constraints.push(constraint(None, ConstraintKind::Merge(merge)));
    }
    let (columns, include, options) =
        (columns.into_iter().map(here).collect(), Vec::new(), Vec::new());
    let key = Key { columns, nulls_not_distinct: false, include, options };
    elements.push(TableElement::Constraint(constraint(
        name.map(here),
        ConstraintKind::PrimaryKey(key),
    )));
    Ok(())
}
