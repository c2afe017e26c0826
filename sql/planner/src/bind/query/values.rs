//! `VALUES` as a query.

use tidewell_data::Result;
use tidewell_plan::{Expr, Rel};
use tidewell_syntax::ast;

use super::{Item, Relation, check_width};
use crate::bind::Binder;
use crate::bind::expr::{Operand, common_typmod};
use crate::bind::scope::Clause;

impl<'a> Binder<'a> {
    pub(super) fn values(&mut self, source: &'a [Vec<ast::Expr>]) -> Result<Relation> {
        self.level.clause = Clause::Scalar("VALUES");
        let base = self.stacked;
        let bound = source.iter().map(|row| self.alongside(base, |binder| binder.row_fields(row)));
        let bound = bound.collect::<Result<Vec<_>>>()?;
        let width = check_lengths(source, bound.iter().map(Vec::len))?;
        check_width(width)?;
        let mut bound: Vec<_> = bound.into_iter().map(Vec::into_iter).collect();
        let mut rows: Vec<Vec<Expr>> = source.iter().map(|_| Vec::with_capacity(width)).collect();
        let (mut columns, mut items) = (Vec::new(), Vec::new());
        for at in 0..width {
            let cells: Vec<Operand> = bound.iter_mut().filter_map(Iterator::next).collect();
            let position = cells[0].position.unwrap_or_default();
            let typmod = common_typmod(&cells);
            let (cells, ty) = self.unify("VALUES", cells)?;
            rows.iter_mut().zip(cells).for_each(|(row, cell)| row.push(cell));
            let name = format!("column{}", at + 1);
            let id = self.pool.add(name.as_str(), ty);
            columns.push(id);
            items.push(Item { name, expr: self.pool.expr(id), typmod, position });
        }
        Ok(Relation { rel: Rel::Values { columns, rows }, items, order: Vec::new() })
    }
}

/// The one length of all the rows.
pub(crate) fn check_row_lengths(rows: &[Vec<ast::Expr>]) -> Result<usize> {
    check_lengths(rows, rows.iter().map(Vec::len))
}

fn check_lengths(
    rows: &[Vec<ast::Expr>],
    mut lengths: impl Iterator<Item = usize>,
) -> Result<usize> {
    let width = lengths.next().unwrap_or(0);
    match rows.iter().skip(1).zip(lengths).find(|(_, length)| *length != width) {
        Some((row, _)) => Err(error!(SYNTAX_ERROR, "VALUES lists must all be the same length")
            .at(row.first().map_or(0, |first| first.position))),
        None => Ok(width),
    }
}
