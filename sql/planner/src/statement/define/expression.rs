//! The expressions that the catalog keeps: defaults, checks, generated columns and index keys.

use std::collections::BTreeSet;
use std::sync::Arc;

use tidewell_data::{Datum, Result, Type, Volatility};
use tidewell_functions::{domain_of, is_immutable_as_text, resolve_function};
use tidewell_plan::{ArrangementId, ColumnId, Expr, Op};
use tidewell_syntax::ast;

use super::draft::Draft;
use crate::bind::Binder;
use crate::bind::scope::{Clause, ScopeColumn, ScopeTable};
use crate::catalog::{object_id, type_objects};
use crate::stored::form::{Expression, Source};
use crate::stored::source::{Host, add_types};
use crate::{Catalog, Context, Field, Object, ObjectKind, Parameters, SearchPath, TableColumn};

pub(crate) const NEXT_VALUE: &str = "nextval";

/// The row that an expression reads, under the names by which it does.
pub(crate) struct Row {
    pub(crate) schema: String,
    pub(crate) name: String,
    pub(crate) columns: Vec<TableColumn>,
}

/// What an expression is for, which decides its type.
#[derive(Clone, Copy)]
pub(crate) enum Purpose<'a> {
    Value(&'a Field),
    /// With the keyword that introduces it.
    Condition(&'static str),
    Key,
}

/// An expression, and what is stored of it.
pub(super) struct Defined {
    pub(super) expr: Expr,
    pub(super) source: Arc<Expression>,
}

impl Row {
    /// A domain's has no name, and its value as the one column.
    pub(crate) fn of(relation: &Object) -> Self {
        if let Some(domain) = relation.as_domain() {
            let columns = vec![TableColumn::new(domain.base.clone(), 0)];
            return Self { schema: String::new(), name: String::new(), columns };
        }
        let (schema, name) = (relation.schema.clone(), relation.name.clone());
        Self { schema, name, columns: stored_columns(relation) }
    }

    /// The result reads the stored row by position. `sequences` may be newer than the context's.
    pub(crate) fn bind(
        &self,
        context: Context<'_>,
        sequences: &Catalog,
        clause: &'static str,
        purpose: Purpose<'_>,
        written: &ast::Expr,
    ) -> Result<Expr> {
        let mut binder = Binder::new(Context { parameters: Parameters::None, ..context });
        let visible = |TableColumn { field, .. }: &TableColumn| ScopeColumn {
            name: field.name.as_str().into(),
            id: binder.pool.add("", field.ty.clone()),
            typmod: field.typmod,
        };
        let table = ScopeTable {
            name: self.name.clone(),
            schema: Some(self.schema.clone()),
            columns: self.columns.iter().map(visible).collect(),
            ..ScopeTable::default()
        };
        binder.level.scopes.push(table.into());
        let mut expr = binder.in_clause(Clause::Scalar(clause), |binder| match purpose {
            Purpose::Value(field) => {
                let operand = binder.operand(written)?;
                binder.assign(operand, field)
            }
            Purpose::Condition(keyword) => binder.condition(written, keyword),
            Purpose::Key => binder.resolved(written),
        })?;
        if !expr.reads_only(|id| id.0 < self.columns.len()) {
            fail!(FEATURE_NOT_SUPPORTED, "cannot use subquery in {clause}");
        }
        expr.rename(|id| ColumnId(self.columns[id.0].stored));
        pin_sequences(&mut expr, SearchPath { catalog: sequences, ..context.path() })?;
        tidewell_functions::settle_literals(&mut expr, &(context.env)())?;
        Ok(expr)
    }
}

impl Draft<'_> {
    /// Binds an expression that the catalog keeps. It is then bound from its stored form too, so
    /// that nothing is stored that would not come back.
    pub(super) fn define(
        &self,
        relation: &Object,
        clause: &'static str,
        purpose: Purpose<'_>,
        (written, span): (&ast::Expr, &ast::Span),
    ) -> Result<Defined> {
        let whole = Row::of(relation);
        self.catalog.take_named();
        let expr = whole.bind(self.context, &self.catalog, clause, purpose, written)?;
        let mut named = self.catalog.take_named();
        let text = self.context.text.get(span.clone()).unwrap_or_default();
        let field = if let Purpose::Value(field) = purpose { Some(field) } else { None };
        let stored = |named: &_, row: &Row| {
            Expression::new(Source::new(text, named, &self.context), row, field)
        };
        let again = |source: &Expression| self.as_host(|host| source.bind(purpose, host));

        // The columns that it reads are nearly always all that it names.
        let read = whole.columns.iter().filter(|column| reads(&expr, column.stored));
        let (schema, name) = (whole.schema.clone(), whole.name.clone());
        let mut source = stored(&named, &Row { schema, name, columns: read.cloned().collect() });
        if !again(&source).is_ok_and(|again| again == expr) {
            add_types(&mut named, &relation.fields().unwrap_or_default(), self.context.catalog);
            source = stored(&named, &whole);
            again(&source)?;
        }
        Ok(Defined { expr, source: Arc::new(source) })
    }

    /// Lets a stored form that this statement has made be bound.
    pub(super) fn as_host<T>(&self, bind: impl FnOnce(Host<'_>) -> T) -> T {
        bind(Host {
            database: self.context.database,
            env_of: &|_| Ok((self.context.env)()),
            uses: None,
        })
    }

    /// Converts a value for a column.
    pub(super) fn assign(&self, value: Expr, field: &Field) -> Result<Expr> {
        Binder::new(self.context).assign(value.into(), field)
    }
}

/// Makes `nextval('name')` mean the sequence that has the name now, whatever it is called later.
fn pin_sequences(expr: &mut Expr, path: SearchPath<'_>) -> Result<()> {
    expr.args.iter_mut().try_for_each(|argument| pin_sequences(argument, path))?;
    let sequence = match sequence_argument(expr) {
        Some((Datum::Bytes(name), _)) => path.written(&String::from_utf8_lossy(name))?,
        Some((Datum::Word(oid), Type::Reg(_))) => path.by_id(object_id(oid as u32))?,
        _ => return Ok(()),
    };
    sequence.as_sequence()?;
    *expr = next_value(sequence.id)?.retype(expr.ty.clone());
    Ok(())
}

impl TableColumn {
    pub(super) fn set_default(&mut self, Defined { expr, source }: Defined) {
        (self.default, self.source) = (Some(expr), Some(source));
    }
}

/// The visible columns of a relation, each with its position.
pub(crate) fn stored_columns(relation: &Object) -> Vec<TableColumn> {
    if let ObjectKind::Table(table) = &relation.kind {
        return table.columns.clone();
    }
    let fields = relation.fields().into_iter().flatten();
    fields.enumerate().map(|(at, field)| TableColumn::new(field, at)).collect()
}

pub(super) fn read(column: &TableColumn) -> Expr {
    Expr::column(ColumnId(column.stored), column.field.ty.clone())
}

pub(super) fn reads(expr: &Expr, stored: usize) -> bool {
    !expr.reads_only(|id| id.0 != stored)
}

pub(crate) fn next_value(sequence: ArrangementId) -> Result<Expr> {
    resolve_function(NEXT_VALUE, &[Type::Int8])?.call(vec![Expr::bigint(sequence.0 as i64)])
}

/// The types and sequences that it needs.
pub(crate) fn named_objects(expr: &Expr) -> BTreeSet<ArrangementId> {
    let mut named = BTreeSet::new();
    expr.walk(&mut |expr| {
        type_objects(&expr.ty, &mut named);
        named.extend(domain_of(expr).map(object_id));
        named.extend(match sequence_argument(expr) {
            Some((Datum::Word(oid), Type::Reg(_))) => Some(object_id(oid as u32)),
            Some((Datum::Word(id), _)) => Some(ArrangementId(id as u64)),
            _ => None,
        });
    });
    named
}

pub(super) fn is_immutable(expr: &Expr) -> bool {
    !expr.any(&|expr| match (&expr.op, &expr.args[..]) {
        (Op::Call(function, _), [value])
            if function.name == "::" && is_immutable_as_text(&value.ty, &expr.ty) =>
        {
            false
        }
        (Op::Call(function, _), _) => function.volatility != Volatility::Immutable,
        _ => false,
    })
}

fn sequence_argument(expr: &Expr) -> Option<(Datum<'_>, &Type)> {
    match (&expr.op, &expr.args[..]) {
        (Op::Call(function, _), [only]) if function.name == NEXT_VALUE => {
            Some((only.as_literal()?, &only.ty))
        }
        _ => None,
    }
}
