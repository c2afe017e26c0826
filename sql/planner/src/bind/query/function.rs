//! Functions in `FROM`, and set-returning functions in the select list.

use std::sync::Arc;

use tidewell_data::{RecordType, Result, Type};
use tidewell_functions::lockstep::{self, Source};
use tidewell_functions::{CastContext, composite};
use tidewell_plan::{ColumnId, Expr, Rel};
use tidewell_syntax::ast::{self, ExprKind};

use super::check_width;
use super::from::{Product, rename};
use crate::Field;
use crate::bind::Binder;
use crate::bind::expr::{RowSource, check_collation, output_name};
use crate::bind::scope::{Clause, Scope, ScopeColumn, ScopeTable, SetCall, WholeRow};
use crate::lookup::check_distinct_columns;

/// The functions of one item of `FROM`.
#[derive(Default)]
struct Functions {
    sources: Vec<Source>,
    /// What the sources fill.
    results: Vec<ColumnId>,
    /// The fields of the results that are records.
    expanded: Vec<(ColumnId, Expr)>,
    columns: Vec<ScopeColumn>,
    /// Of the last function, were it alone.
    whole: WholeRow,
}

impl<'a> Binder<'a> {
    /// Pairs each row with the rows of the select list's set-returning functions. Those that are
    /// nested equally deep run in lockstep.
    pub(crate) fn apply_sets(&mut self, mut rel: Rel) -> Rel {
        let mut calls = std::mem::take(&mut self.level.set_calls);
        calls.sort_by_key(|call| call.depth);
        for layer in calls.chunk_by(|a, b| a.depth == b.depth) {
            let source = |call: &SetCall| Source::Set {
                function: call.function,
                args: call.args.clone(),
                width: call.columns.len(),
            };
            let columns = layer.iter().flat_map(|call| call.columns.clone()).collect();
            rel = flat_map(rel, layer.iter().map(source).collect(), columns);
        }
        rel
    }

    pub(super) fn join_functions(
        &mut self,
        functions: &'a [ast::FromFunction],
        ordinality: bool,
        alias: Option<&ast::Alias>,
        product: &mut Product,
    ) -> Result<Scope> {
        let mut bound = Functions::default();
        let alone = functions.len() == 1;
        for function in functions {
            let name = alias.filter(|_| alone).map(|alias| &*alias.name.name);
            self.in_clause(Clause::Scalar("functions in FROM"), |binder| {
                binder.add_function(function, name, &mut bound)
            })
            .map_err(|error| error.at(function.call.position))?;
            check_width(bound.columns.len())?;
        }
        let Functions { mut sources, mut results, expanded, mut columns, whole } = bound;
        let whole = if sources.len() == 1 && !ordinality { whole } else { WholeRow::Anonymous };
        if ordinality {
            let column = self.new_column(&Field::new("ordinality", Type::Int8));
            sources.push(Source::Ordinality);
            results.push(column.id);
            columns.push(column);
        }
        let read = self.columns_read(sources.iter().flat_map(Source::args))?;
        self.extend(product, read, |left| {
            flat_map(left.unwrap_or_else(Rel::unit), sources, results).map(expanded)
        })?;
        let name = functions.first().map_or("", |first| output_name(&first.call)).to_owned();
        Ok(rename(ScopeTable { name, columns, whole, ..ScopeTable::default() }, alias)?.into())
    }

    /// `alias` names a result that has no name of its own.
    fn add_function(
        &mut self,
        function: &'a ast::FromFunction,
        alias: Option<&str>,
        bound: &mut Functions,
    ) -> Result<()> {
        let defined = self.defined_columns(&function.columns)?;
        let name = output_name(&function.call);
        let source = match &function.call.kind {
            ExprKind::Call(call) if name == "unnest" && call.args.len() > 1 => {
                if !defined.is_empty() {
                    fail!(
                        SYNTAX_ERROR,
                        "UNNEST() with multiple arguments cannot have a column definition list"
                    );
                }
                let mut sources = self.unnest_each(call)?.into_iter();
                return sources.try_for_each(|source| self.add_result(source, name, &[], bound));
            }
            ExprKind::Call(call) => {
                let fields = defined.iter().map(|it| (it.name.clone(), it.ty.clone())).collect();
                let record = Type::Record(Arc::new(RecordType { named: None, fields }));
                self.row_source(call, Some(record).filter(|_| !defined.is_empty()))?
            }
            _ => self.resolved(&function.call)?.into(),
        };
        self.add_result(source, alias.unwrap_or(name), &defined, bound)
    }

    fn defined_columns(&mut self, list: &[ast::TypedColumn]) -> Result<Vec<Field>> {
        check_width(list.len())?;
        check_distinct_columns(list.iter().map(|column| &column.name))?;
        let field = |column: &ast::TypedColumn| {
            let (ty, typmod) = self.context.resolve_type(&column.type_name)?;
            column.collation.iter().try_for_each(|name| check_collation(name, &ty))?;
            Ok(Field { name: column.name.name.clone(), ty, typmod })
        };
        list.iter().map(field).collect()
    }

    /// Gives a function's result a column, or one for each field if it is a record.
    fn add_result(
        &mut self,
        RowSource { source, result, mut columns }: RowSource,
        name: &str,
        defined: &[Field],
        bound: &mut Functions,
    ) -> Result<()> {
        let (is_record, is_named) = match &result {
            Type::Record(record) => (true, record.named.is_some()),
            _ => (false, false),
        };
        if !defined.is_empty() && (!is_record || is_named || !columns.is_empty()) {
            fail!(
                SYNTAX_ERROR,
                "a column definition list is only allowed for functions returning \"record\""
            );
        }
        bound.sources.push(source);
        bound.whole = match (is_record, is_named) {
            (false, _) => WholeRow::Scalar,
            (true, false) => WholeRow::Anonymous,
            (true, true) => WholeRow::Named(result.clone()),
        };
        if !is_record && columns.is_empty() {
            columns.push((name.to_owned(), result.clone()));
        }
        if !columns.is_empty() {
            for (name, ty) in columns {
                let column = self.new_column(&Field::new(name, ty));
                bound.results.push(column.id);
                bound.columns.push(column);
            }
            return Ok(());
        }
        if !is_named && defined.is_empty() {
            fail!(
                SYNTAX_ERROR,
                "a column definition list is required for functions returning \"record\""
            );
        }
        let record = self.pool.add(name, result);
        bound.results.push(record);
        self.expand_record(record, defined, bound)
    }

    fn expand_record(
        &mut self,
        record: ColumnId,
        defined: &[Field],
        bound: &mut Functions,
    ) -> Result<()> {
        let fields = composite::fields(&self.pool.expr(record)).unwrap_or_default();
        let types = fields.iter().map(|(_, value)| &value.ty);
        if !defined.is_empty() && !types.eq(defined.iter().map(|field| &field.ty)) {
            fail!(
                DATATYPE_MISMATCH,
                "function return row and query-specified return row do not match"
            );
        }
        self.charge(fields.len())?;
        for (at, (name, value)) in fields.into_iter().enumerate() {
            let own = Field::new(name, value.ty.clone());
            let field = defined.get(at).unwrap_or(&own);
            let value = self.fit(value.into(), &field.ty, field.typmod, CastContext::Assignment)?;
            let column = self.new_column(field);
            bound.expanded.push((column.id, value));
            bound.columns.push(column);
        }
        Ok(())
    }
}

fn flat_map(input: Rel, sources: Vec<Source>, columns: Vec<ColumnId>) -> Rel {
    if let [Source::Value(value)] = sources.as_slice() {
        return input.map(vec![(columns[0], value.clone())]);
    }
    let (function, args) = lockstep::combine(sources);
    Rel::FlatMap { input: Box::new(input), function, args, columns, ordinal: None }
}
