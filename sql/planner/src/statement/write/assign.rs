//! Values for columns and for their parts: `SET`, the targets of `INSERT`, and defaults.

use tidewell_data::{Result, Type};
use tidewell_functions::composite::{self, Subscript};
use tidewell_plan::{ColumnId, Expr, Rel};
use tidewell_syntax::ast::{self, Assignment, ExprKind, Ident, Step};

use crate::bind::Binder;
use crate::bind::expr::Operand;
use crate::bind::scope::Clause;
use crate::suggest::closest;
use crate::{Field, Identity, Table, TableColumn};

/// A column, or a part of one.
pub(super) struct Place<'a> {
    pub(super) column: &'a TableColumn,
    pub(super) steps: &'a [Step],
    pub(super) position: usize,
}

/// How much of a column has been named.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Extent {
    Whole,
    Part,
}

impl<'a> Place<'a> {
    pub(super) fn new(column: &'a TableColumn, target: &'a ast::Target) -> Self {
        Self { column, steps: &target.steps, position: target.column.position }
    }

    /// Notes it in `seen`, by stored position. Only parts of a column may come several times.
    pub(super) fn repeats(&self, seen: &mut [Option<Extent>]) -> bool {
        let extent = if self.steps.is_empty() { Extent::Whole } else { Extent::Part };
        seen[self.column.stored]
            .replace(extent)
            .is_some_and(|before| [before, extent].contains(&Extent::Whole))
    }

    pub(super) fn check_whole_for_default(&self) -> Result<()> {
        let part = match self.steps.first() {
            None => return Ok(()),
            Some(Step::Field(_)) => "a subfield",
            Some(_) => "an array element",
        };
        Err(error!(FEATURE_NOT_SUPPORTED, "cannot set {part} to DEFAULT").at(self.position))
    }
}

impl<'a> Binder<'a> {
    /// The new stored row, for the old one in the columns `stored` of `rel`.
    pub(super) fn set_clause(
        &mut self,
        list: &'a [Assignment],
        table: &'a Table,
        stored: &[ColumnId],
        rel: &mut Rel,
    ) -> Result<Vec<Expr>> {
        let mut row = null_row(table);
        for at in table.row_id.into_iter().chain(table.columns.iter().map(|it| it.stored)) {
            row[at] = self.pool.expr(stored[at]);
        }
        let mut seen = vec![None; row.len()];
        let values = self.in_clause(Clause::Scalar("UPDATE"), |b| b.assigned_values(list, rel))?;
        for (target, value) in values {
            let place = Place::new(target_column(table, &target.column)?, target);
            let (column, name) = (place.column, &target.column.name);
            if place.repeats(&mut seen) {
                fail!(SYNTAX_ERROR, "multiple assignments to same column \"{name}\"");
            }
            let Some(value) = value else {
                place.check_whole_for_default()?;
                row[column.stored] = default_value(column);
                continue;
            };
            let before = std::mem::replace(&mut row[column.stored], Expr::null(Type::Unknown));
            row[column.stored] = self.store(&place, before, value)?;
            if column.generated.is_some() || column.identity == Some(Identity::Always) {
                return Err(error!(
                    GENERATED_ALWAYS,
                    "column \"{name}\" can only be updated to DEFAULT"
                )
                .with_detail(why_generated(column)));
            }
        }
        Ok(row)
    }

    /// The column's value once `value` is in its place. `before` matters only for a part.
    pub(super) fn store(
        &mut self,
        place: &Place<'a>,
        before: Expr,
        value: Operand,
    ) -> Result<Expr> {
        let field = &place.column.field;
        if place.steps.is_empty() {
            return self.assign(value, field);
        }
        let clause = if self.level.clause == Clause::Output {
            Clause::Scalar("INSERT")
        } else {
            self.level.clause
        };
        let whole = self
            .in_clause(clause, |binder| binder.replace(&field.name, before, place.steps, value));
        self.assign(whole.map_err(|error| error.at(place.position))?.into(), field)
    }

    /// `whole` with `value` at the end of `steps`. `name` is what messages call `whole`.
    fn replace(
        &mut self,
        name: &str,
        whole: Expr,
        steps: &'a [Step],
        value: Operand,
    ) -> Result<Expr> {
        match steps {
            [] => self.assign(value, &Field::new(name, whole.ty)),
            [Step::Star, ..] => {
                fail!(FEATURE_NOT_SUPPORTED, "row expansion via \"*\" is not supported here")
            }
            [Step::Field(Ident { name: field, .. }), rest @ ..] => {
                if !matches!(whole.ty, Type::Record(_)) {
                    fail!(
                        DATATYPE_MISMATCH,
                        "cannot assign to field \"{field}\" of column \"{name}\" because its type {} is not a composite type",
                        whole.ty
                    );
                }
                self.charge_for(&whole)?;
                let part =
                    self.replace(field, composite::field(whole.clone(), field)?, rest, value)?;
                composite::assign_field(whole, field, part)
            }
            _ if whole.ty == Type::Jsonb => {
                let (path, part) = (
                    self.jsonb_path(steps)?,
                    self.replace(name, Expr::null(Type::Jsonb), &[], value)?,
                );
                tidewell_functions::jsonb_assign(whole, path, part)
            }
            _ => {
                let (mut subscripts, mut rest) = (Vec::new(), steps);
                while let [step @ (Step::Index(_) | Step::Slice { .. }), after @ ..] = rest {
                    subscripts.push(self.assigned_subscript(step)?);
                    rest = after;
                }
                self.charge_for(&whole)?;
                let part = composite::subscript(whole.clone(), subscripts.clone())?;
                let part = self.replace(name, part, rest, value)?;
                composite::assign_subscript(whole, subscripts, part)
            }
        }
    }

    fn assigned_subscript(&mut self, step: &'a Step) -> Result<Subscript> {
        let mut bound = |source: Option<&'a ast::Expr>| {
            source
                .map(|source| self.argument_of(source, &Type::Int4, "an array subscript"))
                .transpose()
        };
        Ok(match step {
            Step::Slice { lower, upper } => {
                Subscript::Slice { lower: bound(lower.as_ref())?, upper: bound(upper.as_ref())? }
            }
            Step::Index(index) => {
                Subscript::Index(self.argument_of(index, &Type::Int4, "an array subscript")?)
            }
            Step::Field(_) | Step::Star => fail!(INTERNAL_ERROR, "a field is no subscript"),
        })
    }

    /// Each target and its value, which is `None` for `DEFAULT`.
    fn assigned_values(
        &mut self,
        list: &'a [Assignment],
        rel: &mut Rel,
    ) -> Result<Vec<(&'a ast::Target, Option<Operand>)>> {
        let (mut singles, mut computed) = (Vec::new(), Vec::new());
        for assignment in list {
            match assignment {
                Assignment::Single { target, value } => {
                    singles.push((target, self.unless_default(value)?))
                }
                Assignment::Multiple { targets, source } => {
                    let values = self.row_values(source, &mut computed)?;
                    if values.len() != targets.len() {
                        let error = error!(
                            SYNTAX_ERROR,
                            "number of columns does not match number of values"
                        );
                        return Err(error.at(source.position));
                    }
                    singles.extend(targets.iter().zip(values));
                }
            }
        }
        *rel = rel.take().map(computed);
        Ok(singles)
    }

    /// A subquery goes to `computed`, so that all the values come from one evaluation of it.
    fn row_values(
        &mut self,
        source: &'a ast::Expr,
        computed: &mut Vec<(ColumnId, Expr)>,
    ) -> Result<Vec<Option<Operand>>> {
        match &source.kind {
            ExprKind::Row { fields, .. } => {
                let mut values = Vec::new();
                for field in fields {
                    match &field.kind {
                        ExprKind::Star(qualifiers) => {
                            let columns =
                                self.find_star(qualifiers).map_err(|e| e.at(field.position))?;
                            let items = self.items(&columns, field.position);
                            values.extend(items.iter().map(|item| Some(Operand::from(item))));
                        }
                        _ => values.push(self.unless_default(field)?),
                    }
                }
                Ok(values)
            }
            ExprKind::Subquery(query) => {
                let mut values = self.row_subquery(query)?;
                for stand_in in values.first().map(|it| it.expr.columns()).unwrap_or_default() {
                    let row = self.pool.add_like(stand_in);
                    computed.push((row, self.pool.expr(stand_in)));
                    values
                        .iter_mut()
                        .for_each(|it| it.expr.substitute(stand_in, &self.pool.expr(row)));
                }
                Ok(values.iter().map(|item| Some(Operand::from(item))).collect())
            }
            _ => Err(error!(
                FEATURE_NOT_SUPPORTED,
                "source for a multiple-column UPDATE item must be a sub-SELECT or ROW() expression"
            )
            .at(source.position)),
        }
    }

    fn unless_default(&mut self, value: &'a ast::Expr) -> Result<Option<Operand>> {
        (!matches!(value.kind, ExprKind::Default)).then(|| self.operand(value)).transpose()
    }
}

pub(crate) fn null_row(table: &Table) -> Vec<Expr> {
    table.stored_types.iter().cloned().map(Expr::null).collect()
}

pub(crate) fn default_value(column: &TableColumn) -> Expr {
    column.effective_default().cloned().unwrap_or_else(|| Expr::null(column.field.ty.clone()))
}

pub(super) fn why_generated(column: &TableColumn) -> String {
    let kind = match column.identity {
        Some(_) => "an identity column defined as GENERATED ALWAYS",
        None => "a generated column",
    };
    format!("Column \"{}\" is {kind}.", column.field.name)
}

pub(crate) fn target_column<'t>(
    table: &'t Table,
    Ident { name, position }: &Ident,
) -> Result<&'t TableColumn> {
    table.column(name).ok_or_else(|| {
        let error = error!(
            UNDEFINED_COLUMN,
            "column \"{name}\" of relation \"{}\" does not exist", table.name
        );
        match closest(name, table.columns.iter(), |column| &column.field.name) {
            Some(near) => {
                error.with_hint(format!("Perhaps you meant the column \"{}\".", near.field.name))
            }
            None => error,
        }
        .at(*position)
    })
}
