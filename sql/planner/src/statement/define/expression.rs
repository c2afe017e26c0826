//! The expressions that the catalog keeps: defaults, checks, generated columns and index keys.

use std::collections::BTreeSet;

use tidewell_data::{Datum, Result, Type, Volatility};
use tidewell_functions::resolve_function;
use tidewell_plan::{ArrangementId, ColumnId, Expr, Op};
use tidewell_syntax::ast;

use super::draft::Draft;
use crate::bind::Binder;
use crate::bind::scope::{Clause, ScopeColumn, ScopeTable};
use crate::catalog::type_objects;
use crate::{Context, Field, Object, ObjectKind, Parameters, SearchPath, TableColumn};

const NEXT_VALUE: &str = "nextval";

impl<'a> Draft<'a> {
    /// Binds an expression that reads a stored row of `relation` by position.
    pub(super) fn bind(
        &self,
        relation: &Object,
        clause: &'static str,
        bind: impl FnOnce(&mut Binder<'a>) -> Result<Expr>,
    ) -> Result<Expr> {
        let mut binder = Binder::new(Context { parameters: Parameters::None, ..self.context });
        let columns = stored_columns(relation);
        let types = match &relation.kind {
            ObjectKind::Table(table) => table.stored_types.clone(),
            _ => columns.iter().map(|column| column.field.ty.clone()).collect(),
        };
        let ids: Vec<_> = types.into_iter().map(|ty| binder.pool.add("", ty)).collect();
        let visible = |TableColumn { field, stored, .. }| ScopeColumn {
            name: field.name.into(),
            id: ids[stored],
            typmod: field.typmod,
        };
        let table = ScopeTable {
            name: relation.name.clone(),
            schema: Some(relation.schema.clone()),
            columns: columns.into_iter().map(visible).collect(),
            ..ScopeTable::default()
        };
        binder.level.scopes.push(table.into());
        let mut expr = binder.in_clause(Clause::Scalar(clause), bind)?;
        if !expr.reads_only(|id| id.0 < ids.len()) {
            fail!(FEATURE_NOT_SUPPORTED, "cannot use subquery in {clause}");
        }
        self.pin_sequences(&mut expr)?;
        tidewell_functions::settle_literals(&mut expr, &(self.context.env)())?;
        Ok(expr)
    }

    /// Binds the value of a column.
    pub(super) fn bind_value(
        &self,
        relation: &Object,
        clause: &'static str,
        source: &'a ast::Expr,
        field: &Field,
    ) -> Result<Expr> {
        self.bind(relation, clause, |binder| {
            let operand = binder.operand(source)?;
            binder.assign(operand, field)
        })
    }

    /// Makes `nextval('name')` mean the sequence that has the name now, whatever it is called later.
    fn pin_sequences(&self, expr: &mut Expr) -> Result<()> {
        expr.args.iter_mut().try_for_each(|argument| self.pin_sequences(argument))?;
        if let Some(Datum::Bytes(name)) = sequence_argument(expr) {
            let path = SearchPath { catalog: &self.catalog, ..self.context.path() };
            let sequence = path.written(&String::from_utf8_lossy(name))?;
            sequence.as_sequence()?;
            *expr = next_value(sequence.id)?.retype(expr.ty.clone());
        }
        Ok(())
    }
}

/// The visible columns of a relation, each with its position.
pub(super) fn stored_columns(relation: &Object) -> Vec<TableColumn> {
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

pub(super) fn next_value(sequence: ArrangementId) -> Result<Expr> {
    resolve_function(NEXT_VALUE, &[Type::Int8])?.call(vec![Expr::bigint(sequence.0 as i64)])
}

/// The types and sequences that it needs.
pub(super) fn named_objects(expr: &Expr) -> BTreeSet<ArrangementId> {
    let mut named = BTreeSet::new();
    expr.walk(&mut |expr| {
        type_objects(&expr.ty, &mut named);
        if let Some(Datum::Word(id)) = sequence_argument(expr) {
            named.insert(ArrangementId(id as u64));
        }
    });
    named
}

pub(super) fn is_immutable(expr: &Expr) -> bool {
    !expr.any(&|expr| {
        matches!(expr.op, Op::Call(function, _) if function.volatility != Volatility::Immutable)
    })
}

fn sequence_argument(expr: &Expr) -> Option<Datum<'_>> {
    match (&expr.op, &expr.args[..]) {
        (Op::Call(function, _), [only]) if function.name == NEXT_VALUE => only.as_literal(),
        _ => None,
    }
}
