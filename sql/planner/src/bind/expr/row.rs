//! Row values: `ROW(…)`, whole rows of tables, fields, and the stars that list them.

use std::sync::Arc;

use tidewell_data::{RecordType, Result, Type};
use tidewell_functions::composite;
use tidewell_plan::{Expr, Op};
use tidewell_syntax::ast::{self, ExprKind, Ident, Step};

use super::Operand;
use crate::NO_TYPMOD;
use crate::bind::Binder;
use crate::bind::query::{Item, check_width};
use crate::bind::scope::WholeRow;

impl<'a> Binder<'a> {
    /// The columns of an entry of a select list whose names only binding can tell: those of a star,
    /// or of a subquery without an alias.
    pub(crate) fn self_named(&mut self, entry: &'a ast::SelectItem) -> Result<Option<Vec<Item>>> {
        match &entry.expr.kind {
            ExprKind::Subquery(query) if entry.alias.is_none() => {
                let position = entry.expr.position;
                let item = self.scalar_subquery(query).map_err(|error| error.at(position))?;
                Ok(Some(vec![Item { position, ..item }]))
            }
            _ => self.expand_star(&entry.expr),
        }
    }

    /// Binds a list in which `t.*` and `(x).*` stand for their fields.
    pub(crate) fn row_fields(&mut self, sources: &'a [ast::Expr]) -> Result<Vec<Operand>> {
        let mut fields = Vec::new();
        for source in sources {
            match self.expand_star(source)? {
                Some(items) => fields.extend(items.iter().map(Operand::from)),
                None => fields.push(self.operand(source)?),
            }
            check_width(fields.len())?;
        }
        Ok(fields)
    }

    /// Literals stay of unknown type, for a cast of the row to decide.
    pub(super) fn row(&mut self, fields: Vec<Operand>) -> Result<Expr> {
        let fields = fields.into_iter().map(|field| match field.expr.op {
            Op::Parameter(_) if field.expr.ty == Type::Unknown => {
                self.convert(field.expr, &Type::Text)
            }
            _ => Ok(field.expr),
        });
        composite::row(fields.collect::<Result<_>>()?)
    }

    pub(super) fn whole_row(&mut self, path: &[Ident], position: usize) -> Result<Expr> {
        let table = self.find_table(path)?.clone();
        self.charge(table.columns.len())?;
        let mut fields: Vec<_> =
            table.columns.iter().map(|column| self.mention(column.id, position)).collect();
        let ty = match table.whole {
            WholeRow::Scalar => return Ok(fields.remove(0)),
            WholeRow::Named(ty) => ty,
            WholeRow::Anonymous => {
                let names = table.columns.iter().map(|column| column.name.to_string());
                let typed = names.zip(fields.iter().map(|field| field.ty.clone())).collect();
                Type::Record(Arc::new(RecordType { named: None, fields: typed }))
            }
        };
        let row = composite::row(fields)?;
        let row = composite::row_of(row.args, ty.clone());
        Ok(match table.present {
            Some(present) => {
                Expr::case(vec![(self.mention(present, position), row)], Expr::null(ty))
            }
            None => row,
        })
    }

    /// `base[1].field`.
    pub(super) fn indirection(
        &mut self,
        base: &'a ast::Expr,
        steps: &'a [Step],
    ) -> Result<Operand> {
        let is_subscript = |step: &Step| matches!(step, Step::Index(_) | Step::Slice { .. });
        let mut value = self.operand(base)?;
        for run in steps.chunk_by(|a, b| is_subscript(a) && is_subscript(b)) {
            value = match &run[0] {
                Step::Field(field) => composite::field(value.expr, &field.name)?.into(),
                Step::Star => {
                    fail!(FEATURE_NOT_SUPPORTED, "row expansion via \"*\" is not supported here")
                }
                _ => self.subscript(value, run)?,
            };
        }
        Ok(value)
    }

    /// The columns of `*`, `t.*` or `(x).*`, if `source` is one of those.
    fn expand_star(&mut self, source: &'a ast::Expr) -> Result<Option<Vec<Item>>> {
        let position = source.position;
        let items = match &source.kind {
            ExprKind::Star(qualifiers) => self.table_star(qualifiers, position),
            ExprKind::Indirection { base, steps } => match (&base.kind, steps.split_last()) {
                (ExprKind::Column(path), Some((Step::Star, [])))
                    if path.len() == 1 && self.names_whole_row(&path[0].name) =>
                {
                    self.table_star(path, position)
                }
                (_, Some((Step::Star, before))) => self
                    .indirection(base, before)
                    .and_then(|record| self.record_star(&record.expr, position)),
                _ => return Ok(None),
            },
            _ => return Ok(None),
        };
        items.map(Some).map_err(|error| error.at(position))
    }

    fn table_star(&mut self, qualifiers: &[Ident], position: usize) -> Result<Vec<Item>> {
        let columns = self.find_star(qualifiers)?;
        self.charge(columns.len())?;
        for column in &columns {
            self.mention(column.id, position);
        }
        Ok(self.items(&columns, position))
    }

    fn record_star(&mut self, record: &Expr, position: usize) -> Result<Vec<Item>> {
        let Type::Record(of) = &record.ty else {
            fail!(WRONG_OBJECT_TYPE, "type {} is not composite", record.ty)
        };
        of.fields.iter().try_for_each(|_| self.charge_for(record))?;
        let fields = composite::fields(record).into_iter().flatten();
        Ok(fields.map(|(name, expr)| Item { name, expr, typmod: NO_TYPMOD, position }).collect())
    }
}
