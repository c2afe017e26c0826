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
        let width = check_row_lengths(source)?;
        check_width(width)?;
        self.level.clause = Clause::Scalar("VALUES");
        let mut rows: Vec<Vec<Expr>> = source.iter().map(|_| Vec::with_capacity(width)).collect();
        let (mut columns, mut items) = (Vec::new(), Vec::new());
        for at in 0..width {
            let cells = source.iter().map(|row| self.operand(&row[at]));
            let cells: Vec<Operand> = cells.collect::<Result<_>>()?;
            let typmod = common_typmod(&cells);
            let (cells, ty) = self.unify("VALUES", cells)?;
            rows.iter_mut().zip(cells).for_each(|(row, cell)| row.push(cell));
            let name = format!("column{}", at + 1);
            let id = self.pool.add(name.as_str(), ty);
            columns.push(id);
            items.push(Item {
                name,
                expr: self.pool.expr(id),
                typmod,
                position: source[0][at].position,
            });
        }
        Ok(Relation { rel: Rel::Values { columns, rows }, items, order: Vec::new() })
    }
}

/// The one length of all the rows.
pub(crate) fn check_row_lengths(rows: &[Vec<ast::Expr>]) -> Result<usize> {
    let width = rows.first().map_or(0, Vec::len);
    match rows.iter().find(|row| row.len() != width) {
        Some(row) => Err(error!(SYNTAX_ERROR, "VALUES lists must all be the same length")
            .at(row.first().map_or(0, |first| first.position))),
        None => Ok(width),
    }
}
