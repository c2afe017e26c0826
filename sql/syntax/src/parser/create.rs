//! `CREATE` of everything but tables, and `REFRESH`.

use tidewell_data::Result;

use super::names::option;
use super::query::bare_query;
use super::select::select_all_from;
use super::{Parser, malformed};
use crate::ast::{
    CreateIndex, CreateSequence, CreateType, CreateView, Cte, Dml, Expr, ExprKind, Ident, IndexKey,
    Name, OptionValue, Persistence, Query, QueryBody, RoleSpec, SequenceOption, StatementKind,
    TypeDefinition, ViewKind, With, WithKind,
};

/// The words after `CREATE`, `ALTER` or `DROP` for the kinds of object that [`ObjectKind`] lacks.
///
/// [`ObjectKind`]: crate::ast::ObjectKind
pub(super) const OTHER_OBJECTS: &[&str] = &[
    "access method",
    "aggregate",
    "assertion",
    "cast",
    "collation",
    "constraint trigger",
    "conversion",
    "database",
    "default conversion",
    "default privileges",
    "event trigger",
    "extension",
    "foreign data wrapper",
    "foreign table",
    "function",
    "group",
    "language",
    "large object",
    "operator",
    "owned",
    "policy",
    "procedural language",
    "procedure",
    "publication",
    "role",
    "routine",
    "rule",
    "server",
    "source",
    "statistics",
    "subscription",
    "system",
    "tablespace",
    "text search",
    "transform",
    "trigger",
    "trusted",
    "user",
];

impl Parser<'_> {
    pub(super) fn create(&mut self) -> Result<StatementKind> {
        let or_replace = self.eat_phrase("or replace");
        self.refuse_after("create ", OTHER_OBJECTS)?;
        let position = self.position();
        let persistence = self.persistence();
        match self.word {
            "view" | "recursive" | "materialized" if persistence == Persistence::Unlogged => {
                malformed("views cannot be unlogged", position)
            }
            "view" | "recursive" => {
                let recursive = self.eat("recursive");
                self.expect("view")?;
                let temporary = persistence == Persistence::Temporary;
                self.create_view(ViewKind::Plain { or_replace, temporary, recursive })
            }
            "materialized" if persistence == Persistence::Permanent => {
                self.expect_phrase("materialized view")?;
                let if_not_exists = !or_replace && self.if_not_exists();
                self.create_view(ViewKind::Materialized {
                    or_replace,
                    if_not_exists,
                    with_data: true,
                })
            }
            _ if or_replace => self.unexpected(),
            "table" => self.take_then(|p| p.create_table(persistence)),
            "sequence" => self.take_then(|p| p.create_sequence(persistence)),
            _ if persistence != Persistence::Permanent => self.unexpected(),
            "unique" | "index" => Ok(StatementKind::CreateIndex(Box::new(self.create_index()?))),
            "schema" => self.take_then(Self::create_schema),
            "type" => self.take_then(Self::create_type),
            "domain" => self.take_then(Self::create_domain),
            _ => self.unexpected(),
        }
    }

    pub(super) fn refresh(&mut self) -> Result<StatementKind> {
        self.expect_phrase("materialized view")?;
        self.eat("concurrently");
        Ok(StatementKind::Refresh { view: self.name()?, with_data: self.with_data() })
    }

    pub(super) fn persistence(&mut self) -> Persistence {
        if matches!(self.peek(1), "temp" | "temporary") {
            self.eat_any(&["local", "global"]);
        }
        match self.word {
            "temp" | "temporary" => self.take(Persistence::Temporary),
            "unlogged" => self.take(Persistence::Unlogged),
            _ => Persistence::Permanent,
        }
    }

    pub(super) fn if_not_exists(&mut self) -> bool {
        self.eat_phrase("if not exists")
    }

    pub(super) fn with_data(&mut self) -> bool {
        !self.eat_phrase("with data") && !self.eat_phrase("with no data")
    }

    /// Accepts the default table access method, which changes nothing, and refuses the others.
    pub(super) fn access_method(&mut self) -> Result<()> {
        if !self.eat_phrase("using heap") && self.word == "using" {
            return self.unsupported("a table access method");
        }
        Ok(())
    }

    fn create_view(&mut self, mut kind: ViewKind) -> Result<StatementKind> {
        let name = self.name()?;
        let recursive = matches!(kind, ViewKind::Plain { recursive: true, .. });
        let columns = if recursive { self.paren_list(Self::ident)? } else { self.column_list()? };
        self.access_method()?;
        let mut options = self.with_options()?;
        self.refuse(&["tablespace"])?;
        self.expect("as")?;
        let (mut query, query_span) = self.spanned(Self::query)?;
        let position = self.position();
        if let ViewKind::Materialized { with_data, .. } = &mut kind {
            *with_data = self.with_data();
        } else if let Some(scope) = self.choose(&[
            ("with check option", "cascaded"),
            ("with cascaded check option", "cascaded"),
            ("with local check option", "local"),
        ]) {
            options.push(option("check_option", position, Some(OptionValue::Text(scope.into()))));
        }
        if recursive {
            query = recursive_view_query(&name, columns.clone(), query);
        }
        let view = CreateView { name, kind, columns, options, query, query_span };
        Ok(StatementKind::CreateView(Box::new(view)))
    }

    fn create_index(&mut self) -> Result<CreateIndex> {
        let unique = self.eat("unique");
        self.expect("index")?;
        let (concurrently, if_not_exists) = (self.eat("concurrently"), self.if_not_exists());
        let name = if if_not_exists { Some(self.ident()?) } else { self.optional_ident()? };
        self.expect("on")?;
        Ok(CreateIndex {
            name,
            unique,
            concurrently,
            if_not_exists,
            table: self.relation()?,
            method: self.after("using", Self::ident)?,
            keys: self.paren_list(Self::index_key)?,
            include: self.included_columns()?,
            nulls_not_distinct: self.nulls_not_distinct(),
            options: self.with_options()?,
            filter: self
                .refuse(&["tablespace"])
                .and_then(|()| self.after("where", |p| p.stored(Self::expr)))?,
        })
    }

    pub(super) fn index_key(&mut self) -> Result<IndexKey> {
        let (expr, span) = self.spanned(|p| {
            if p.word == "(" {
                return p.in_parens(Self::expr);
            }
            let position = p.position();
            match p.windowless_call()? {
                Some(call) => Ok(call),
                None => Ok(Expr { kind: ExprKind::Column(vec![p.ident()?]), position }),
            }
        })?;
        let collation = self.after("collate", Self::name)?;
        let has_class = self.is_ident(0) && self.word != "nulls";
        let operator_class = has_class.then(|| self.name()).transpose()?;
        if has_class && self.word == "(" {
            return self.unsupported("an operator class with parameters");
        }
        let (descending, nulls) = (self.descending(), self.nulls_order());
        Ok(IndexKey { expr, span, collation, operator_class, descending, nulls })
    }

    pub(super) fn included_columns(&mut self) -> Result<Vec<Ident>> {
        Ok(self.after("include", |p| p.paren_list(Self::ident))?.unwrap_or_default())
    }

    pub(super) fn nulls_not_distinct(&mut self) -> bool {
        !self.eat_phrase("nulls distinct") && self.eat_phrase("nulls not distinct")
    }

    fn create_schema(&mut self) -> Result<StatementKind> {
        let if_not_exists = self.if_not_exists();
        let name = if self.word == "authorization" { None } else { Some(self.ident()?) };
        let position = self.position();
        let owner = self.after("authorization", Self::role_spec)?.unwrap_or(RoleSpec::CurrentUser);
        self.refuse_after("create schema ... ", &["create", "grant"])?;
        let name = match (name, &owner) {
            (Some(name), _) => name,
            (None, RoleSpec::Named(name)) => Ident { name: name.clone(), position },
            _ => return self.unsupported("a schema that is named after the current user"),
        };
        Ok(StatementKind::CreateSchema { name, if_not_exists, owner })
    }

    fn create_type(&mut self) -> Result<StatementKind> {
        let name = self.name()?;
        if self.word == "(" || self.at_statement_end() {
            return self.unsupported("CREATE TYPE of a base type");
        }
        self.expect("as")?;
        self.refuse_after("create type ... as ", &["range"])?;
        let definition = if self.eat("enum") {
            TypeDefinition::Enum(self.paren_list_or_empty(Self::string)?)
        } else {
            TypeDefinition::Composite(self.paren_list_or_empty(Self::typed_column)?)
        };
        Ok(StatementKind::CreateType(Box::new(CreateType { name, definition })))
    }

    fn create_domain(&mut self) -> Result<StatementKind> {
        let name = self.name()?;
        self.eat("as");
        let value = Ident { name: "value".to_owned(), position: name.position };
        let definition = TypeDefinition::Domain(Box::new(self.column_called(value)?));
        Ok(StatementKind::CreateType(Box::new(CreateType { name, definition })))
    }

    fn create_sequence(&mut self, persistence: Persistence) -> Result<StatementKind> {
        let (if_not_exists, name) = (self.if_not_exists(), self.name()?);
        let options = self.sequence_options()?;
        let sequence = CreateSequence { name, persistence, if_not_exists, options };
        Ok(StatementKind::CreateSequence(Box::new(sequence)))
    }

    pub(super) fn sequence_options(&mut self) -> Result<Vec<SequenceOption>> {
        let mut options: Vec<SequenceOption> = Vec::new();
        while self.word != ")" && !self.at_statement_end() {
            let (position, option) = (self.position(), self.sequence_option()?);
            let kind = std::mem::discriminant(&option);
            if options.iter().any(|earlier| std::mem::discriminant(earlier) == kind) {
                return malformed("conflicting or redundant options", position);
            }
            options.push(option);
        }
        Ok(options)
    }

    pub(super) fn owning_column(&mut self) -> Result<Option<Vec<Ident>>> {
        let first = (!self.eat("none")).then(|| self.ident()).transpose()?;
        first.map(|first| self.dotted_from(first)).transpose()
    }

    fn sequence_option(&mut self) -> Result<SequenceOption> {
        self.refuse_after("the sequence option ", &["restart"])?;
        Ok(if self.eat_phrase("sequence name") {
            SequenceOption::Name(self.name()?)
        } else if self.eat("as") {
            SequenceOption::As(self.type_name()?)
        } else if self.eat_phrase("increment by") || self.eat("increment") {
            SequenceOption::Increment(self.signed_integer()?)
        } else if self.eat_phrase("start with") || self.eat("start") {
            SequenceOption::Start(self.signed_integer()?)
        } else if self.eat("cache") {
            SequenceOption::Cache(self.signed_integer()?)
        } else if self.eat_phrase("owned by") {
            SequenceOption::OwnedBy(self.owning_column()?)
        } else {
            let present = !self.eat("no");
            let bound = |p: &mut Self| present.then(|| p.signed_integer()).transpose();
            match self.word {
                "minvalue" => SequenceOption::MinValue(self.take_then(bound)?),
                "maxvalue" => SequenceOption::MaxValue(self.take_then(bound)?),
                "cycle" => self.take(SequenceOption::Cycle(present)),
                _ => return self.unexpected(),
            }
        })
    }
}

/// `WITH RECURSIVE view (columns) AS (body) SELECT * FROM view`.
fn recursive_view_query(view: &Name, columns: Vec<Ident>, body: Box<Query>) -> Box<Query> {
    let position = view.position;
    let name = Ident { name: view.name.clone(), position };
    let body = Dml::Query(body);
    let cte = Cte {
        name,
        columns,
        column_types: Vec::new(),
        materialized: None,
        body,
        search: None,
        cycle: None,
    };
    let select = select_all_from(Name::bare(view.name.clone(), position));
    let mut query = bare_query(QueryBody::Select(select), position);
    query.with = Some(With { kind: WithKind::Recursive, ctes: vec![cte], position });
    query
}
