//! `TABLESAMPLE`, as a filter on a table's rows.

use tidewell_data::{Error, Result, Type};
use tidewell_functions::is_sampled;
use tidewell_plan::Expr;
use tidewell_syntax::ast::{self, TableSample};

use crate::ObjectKind;
use crate::bind::Binder;
use crate::bind::expr::is_built_in;
use crate::bind::scope::{Clause, ScopeTable};

impl<'a> Binder<'a> {
    /// Whether a row of the relation is in the sample. `name` is where the text names it.
    pub(super) fn in_sample(
        &mut self,
        name: &ast::Name,
        table: &ScopeTable,
        sample: &'a TableSample,
    ) -> Result<Expr> {
        if !self.can_be_sampled(table) {
            let message = "TABLESAMPLE clause can only be applied to tables and materialized views";
            return Err(error!(FEATURE_NOT_SUPPORTED, "{message}").at(name.position));
        }
        let source = percentage_of(sample).map_err(|error| error.at(sample.method.position))?;
        // A `real` is stored as the `double precision` that it widens to.
        let percentage = self.sample_argument(source, &Type::Float4, "TABLESAMPLE")?;
        if percentage.is_volatile() {
            let error = Error::unsupported("a volatile function in the percentage of TABLESAMPLE");
            return Err(error.at(source.position));
        }
        let seed = sample.seed.as_ref();
        let seed = seed.map(|seed| self.sample_argument(seed, &Type::Float8, "REPEATABLE"));
        // A hidden row id would make the sample depend on the order of arrival.
        let identifies = |id: &_| table.primary_key.is_empty() || table.primary_key.contains(id);
        let identity = table.columns.iter().map(|column| column.id).filter(identifies);
        let identity = identity.map(|id| self.pool.expr(id)).collect();
        is_sampled(percentage.retype(Type::Float8), seed.transpose()?, identity)
    }

    fn can_be_sampled(&self, table: &ScopeTable) -> bool {
        let object = table.object.and_then(|id| self.context.catalog.get(id));
        object.is_some_and(|object| match &object.kind {
            ObjectKind::Table(_) | ObjectKind::MaterializedView(_) => true,
            // One with no text is a system catalog, or stands for a materialized view while a stored
            // definition is bound again.
            ObjectKind::View(view) => view.source.is_none(),
            _ => false,
        })
    }

    /// It sees outer queries, but no item of its own `FROM`.
    fn sample_argument(&mut self, source: &'a ast::Expr, ty: &Type, clause: &str) -> Result<Expr> {
        self.in_clause(Clause::Scalar("functions in FROM"), |binder| {
            binder.seeing_last(0, |binder| binder.argument_of(source, ty, clause))
        })
    }
}

/// Tables have no pages, so `SYSTEM` too takes single rows.
fn percentage_of(TableSample { method, arguments, .. }: &TableSample) -> Result<&ast::Expr> {
    if !is_built_in(method) || !["bernoulli", "system"].contains(&method.name.as_str()) {
        fail!(UNDEFINED_OBJECT, "tablesample method {method} does not exist");
    }
    match &arguments[..] {
        [percentage] => Ok(percentage),
        _ => fail!(
            INVALID_TABLESAMPLE_ARGUMENT,
            "tablesample method {method} requires 1 argument, not {}",
            arguments.len()
        ),
    }
}
