//! Calls that give rows: in the select list, and in `FROM`.

use tidewell_data::{Result, Type};
use tidewell_functions::lockstep::Source;
use tidewell_functions::{Resolved, Routine, composite, is_set_returning, resolve_function};
use tidewell_plan::Expr;
use tidewell_syntax::ast;

use super::Operand;
use super::call::{check_plain, mixed_overloads};
use crate::bind::Binder;
use crate::bind::scope::{Clause, SetCall};

/// A function that gives rows.
pub(crate) struct RowSource {
    pub(crate) source: Source,
    pub(crate) result: Type,
    /// The columns that it fills, if it names them. If not, it fills one with its result.
    pub(crate) columns: Vec<(String, Type)>,
}

impl From<Expr> for RowSource {
    fn from(value: Expr) -> Self {
        Self { result: value.ty.clone(), source: Source::Value(value), columns: Vec::new() }
    }
}

impl<'a> Binder<'a> {
    /// A call in `FROM`. `defined` is the record of its column definition list.
    pub(crate) fn row_source(
        &mut self,
        call: &'a ast::Call,
        defined: Option<Type>,
    ) -> Result<RowSource> {
        let name = &*call.name.name;
        let reads_json = name.starts_with("json") && name.contains("_record");
        let Some(defined) = defined.filter(|_| reads_json) else {
            if !is_set_returning(name) {
                return self.call(call).map(RowSource::from);
            }
            let (resolved, args) = self.resolve_call(call)?;
            return row_source(call, resolved, args);
        };
        // These take the type of their result from their first argument.
        let mut operands = self.arguments(call)?;
        let shape = Operand::from(Expr::null(defined));
        match operands.first_mut() {
            _ if name.contains("_to_") => operands.insert(0, shape),
            Some(base) if base.expr.ty == Type::record([]) => *base = shape,
            _ => {}
        }
        self.library_source(call, &name.replace("_to_", "_populate_"), operands)
    }

    /// In `FROM`, `unnest(a, b)` is `ROWS FROM (unnest(a), unnest(b))`.
    pub(crate) fn unnest_each(&mut self, call: &'a ast::Call) -> Result<Vec<RowSource>> {
        let arrays = self.arguments(call)?.into_iter();
        arrays.map(|array| self.library_source(call, "unnest", vec![array])).collect()
    }

    /// Reads the columns that `apply_sets` will fill.
    pub(super) fn set_in_output(&mut self, call: &'a ast::Call) -> Result<Expr> {
        let place = match self.level.clause {
            Clause::Output => None,
            Clause::Scalar("VALUES") if self.level.single_row => None,
            Clause::Conditional(place) | Clause::Scalar(place) => Some(place),
            Clause::WindowArgument => Some("window function calls"),
            Clause::Having => Some("HAVING"),
            _ => Some("aggregate or window function calls"),
        };
        if let Some(place) = place {
            fail!(FEATURE_NOT_SUPPORTED, "set-returning functions are not allowed in {place}");
        }
        let (resolved, args) = self.resolve_call(call)?;
        let RowSource { source: Source::Set { function, args, .. }, result, mut columns } =
            row_source(call, resolved, args)?
        else {
            return Err(mixed_overloads(call));
        };
        if columns.is_empty() {
            columns.push((function.name.to_owned(), result.clone()));
        }
        self.stack(1)?;
        let calls = &mut self.level.set_calls;
        let same = calls.iter().position(|it| it.function == function && it.args == args);
        let at = same.filter(|_| !args.iter().any(Expr::is_volatile)).unwrap_or_else(|| {
            let read: Vec<_> = args.iter().flat_map(Expr::columns).collect();
            let nested = calls.iter().filter(|it| it.columns.iter().any(|id| read.contains(id)));
            let depth = nested.map(|inner| inner.depth + 1).max().unwrap_or(0);
            let columns = columns.into_iter().map(|(name, ty)| self.pool.add(name, ty)).collect();
            calls.push(SetCall { function, args, columns, depth });
            calls.len() - 1
        });
        let mut fields: Vec<_> = calls[at].columns.iter().map(|&id| self.pool.expr(id)).collect();
        Ok(if fields.len() == 1 { fields.remove(0) } else { composite::row_of(fields, result) })
    }

    fn library_source(
        &mut self,
        call: &ast::Call,
        name: &str,
        operands: Vec<Operand>,
    ) -> Result<RowSource> {
        let types: Vec<_> = operands.iter().map(|operand| operand.expr.ty.clone()).collect();
        let resolved = resolve_function(name, &types)?;
        let args = self.cast_all(operands, &resolved.arguments)?;
        row_source(call, resolved, args)
    }
}

fn row_source(call: &ast::Call, resolved: Resolved, args: Vec<Expr>) -> Result<RowSource> {
    check_plain(call)?;
    let Routine::Table(function) = resolved.routine else {
        return resolved.call(args).map(RowSource::from);
    };
    let source = Source::Set { function, args, width: resolved.columns.len().max(1) };
    Ok(RowSource { source, result: resolved.result, columns: resolved.columns })
}
