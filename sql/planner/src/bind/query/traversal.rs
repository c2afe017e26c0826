//! `SEARCH` and `CYCLE`: further columns of a recursive query, which record how a row was reached.

use tidewell_data::{Error, Result, Type};
use tidewell_functions::composite::{self, Quantifier};
use tidewell_plan::{ColumnId, Expr};
use tidewell_syntax::ast::{self, Ident, QueryBody, SearchOrder};

use super::{Item, Relation, check_equality};
use crate::bind::Binder;
use crate::bind::expr::common_type;
use crate::lookup::check_distinct_columns;
use crate::{Field, NO_TYPMOD};

impl<'a> Binder<'a> {
    /// Adds the columns to the non-recursive term, and returns how many they are.
    pub(super) fn start_traversal(
        &mut self,
        cte: &'a ast::Cte,
        base: &mut Relation,
    ) -> Result<usize> {
        let added = added_names(cte);
        if added.is_empty() {
            return Ok(0);
        }
        let fields = super::with::cte_fields(cte, base)?;
        check_names(cte, &fields)?;
        self.settle_items(base, &fields)?;
        let mut values = Vec::new();
        if let Some(search) = &cte.search {
            let keys = keys(&search.columns, &fields, base);
            values.push(match search.order {
                SearchOrder::Depth => composite::array(vec![composite::row(keys)?], None)?,
                SearchOrder::Breadth => composite::row([vec![Expr::bigint(0)], keys].concat())?,
            });
        }
        if let Some(cycle) = &cte.cycle {
            let [_, unmarked] = self.marks(cycle)?;
            let key = composite::row(keys(&cycle.columns, &fields, base))?;
            check_equality(&key.ty, cycle.mark.position)?;
            values.extend([unmarked, composite::array(vec![key], None)?]);
        }
        append(base, &added, values);
        Ok(added.len())
    }

    /// Adds the columns to the recursive term. `before` are those of the row that it has read.
    pub(super) fn continue_traversal(
        &mut self,
        cte: &'a ast::Cte,
        fields: &[Field],
        before: &[ColumnId],
        step: &mut Relation,
    ) -> Result<()> {
        let available = step.rel.columns();
        if !before.iter().all(|id| available.contains(id)) {
            return Err(Error::unsupported(
                "SEARCH or CYCLE with a recursive reference below the top of its term",
            ));
        }
        if before.is_empty() || step.items.len() + before.len() != fields.len() {
            return Ok(());
        }
        self.settle_items(step, fields)?;
        let mut before: Vec<_> = before.iter().map(|&id| self.pool.expr(id)).collect();
        let mut values = Vec::new();
        if let Some(search) = &cte.search {
            let (keys, sequence) = (keys(&search.columns, fields, step), before.remove(0));
            values.push(match search.order {
                SearchOrder::Depth => self.extend_path(sequence, composite::row(keys)?)?,
                SearchOrder::Breadth => {
                    let depth =
                        vec![composite::field(sequence, "f1")?.into(), Expr::bigint(1).into()];
                    composite::row([vec![self.apply_operator("+", depth)?], keys].concat())?
                }
            });
        }
        if let (Some(cycle), [mark, path]) = (&cte.cycle, &before[..]) {
            let [marked, unmarked] = self.marks(cycle)?;
            let open =
                self.apply_operator("<>", vec![mark.clone().into(), marked.clone().into()])?;
            step.rel = step.rel.take().filter(vec![open]);
            let key = composite::row(keys(&cycle.columns, fields, step))?;
            let seen = composite::quantified("=", Quantifier::Any, key.clone(), path.clone())?;
            values.push(Expr::case(vec![(seen, marked)], unmarked));
            values.push(self.extend_path(path.clone(), key)?);
        }
        append(step, &added_names(cte), values);
        Ok(())
    }

    /// Gives each item its type in the union, and a column, since it is about to be read again.
    fn settle_items(&mut self, term: &mut Relation, fields: &[Field]) -> Result<()> {
        let mut computed = Vec::new();
        for (item, field) in term.items.iter_mut().zip(fields) {
            let ty =
                common_type("UNION", [(&field.ty, None), (&item.expr.ty, Some(item.position))])?;
            self.convert_item(item, &ty)?;
            self.compute(item, &mut computed);
        }
        term.rel = term.rel.take().map(computed);
        Ok(())
    }

    fn extend_path(&mut self, path: Expr, key: Expr) -> Result<Expr> {
        self.apply_operator("||", vec![path.into(), key.into()])
    }

    /// The mark of a row that closes a cycle, and that of any other.
    fn marks(&mut self, cycle: &'a ast::Cycle) -> Result<[Expr; 2]> {
        let Some([marked, unmarked]) = &cycle.values else {
            return Ok([true, false].map(Expr::boolean));
        };
        let both = vec![self.operand(marked)?, self.operand(unmarked)?];
        let (mut both, ty): (_, Type) = self.unify("CYCLE", both)?;
        check_equality(&ty, marked.position)?;
        Ok([both.remove(0), both.remove(0)])
    }
}

/// Refuses the clauses on a query that has turned out not to refer to itself.
pub(super) fn check_no_traversal(cte: &ast::Cte) -> Result<()> {
    if added_names(cte).is_empty() {
        return Ok(());
    }
    Err(error!(SYNTAX_ERROR, "WITH query is not recursive").at(cte.name.position))
}

/// With the clauses, neither term may be a set operation.
pub(super) fn check_terms(cte: &ast::Cte, terms: [&ast::Query; 2]) -> Result<()> {
    let is_compound = |term: &ast::Query| matches!(term.body, QueryBody::SetOperation { .. });
    match terms.map(is_compound) {
        _ if added_names(cte).is_empty() => Ok(()),
        [true, _] => Err(Error::unsupported("SEARCH or CYCLE over more than two terms")),
        [_, true] => fail!(
            SYNTAX_ERROR,
            "with a SEARCH or CYCLE clause, the right side of the UNION must be a SELECT"
        ),
        _ => Ok(()),
    }
}

fn added_names(cte: &ast::Cte) -> Vec<&Ident> {
    let cycle = cte.cycle.iter().flat_map(|cycle| [&cycle.mark, &cycle.path]);
    cte.search.iter().map(|search| &search.sequence).chain(cycle).collect()
}

fn check_names(cte: &ast::Cte, fields: &[Field]) -> Result<()> {
    let exists = |name: &str| fields.iter().any(|field| field.name == name);
    let search = cte.search.iter().map(|search| ("search", &search.columns));
    for (clause, columns) in search.chain(cte.cycle.iter().map(|cycle| ("cycle", &cycle.columns))) {
        if let Some(Ident { name, position }) = columns.iter().find(|it| !exists(&it.name)) {
            let error =
                error!(SYNTAX_ERROR, "{clause} column \"{name}\" not in WITH query column list");
            return Err(error.at(*position));
        }
        check_distinct_columns(columns)?;
    }
    let added = added_names(cte);
    for (at, Ident { name, position }) in added.iter().enumerate() {
        if exists(name) || added[..at].iter().any(|earlier| earlier.name == *name) {
            let error = error!(SYNTAX_ERROR, "column name \"{name}\" already used in WITH query");
            return Err(error.at(*position));
        }
    }
    Ok(())
}

/// The values of the named columns in a term.
fn keys(names: &[Ident], fields: &[Field], term: &Relation) -> Vec<Expr> {
    let at = |name: &Ident| fields.iter().position(|field| field.name == name.name);
    names.iter().filter_map(at).map(|at| term.items[at].expr.clone()).collect()
}

fn append(term: &mut Relation, names: &[&Ident], values: Vec<Expr>) {
    for (Ident { name, position }, expr) in names.iter().zip(values) {
        term.items.push(Item { name: name.clone(), expr, typmod: NO_TYPMOD, position: *position });
    }
}
