//! Joins: inner and outer, with `ON`, `USING` or `NATURAL`.

use tidewell_data::{Result, Type};
use tidewell_plan::{ColumnId, Expr, Op, OuterKind, Rel};
use tidewell_syntax::ast::{self, JoinCondition, JoinKind};

use super::from::{Product, check_names, rename};
use crate::NO_TYPMOD;
use crate::bind::Binder;
use crate::bind::expr::common_type;
use crate::bind::scope::{Scope, ScopeColumn, ScopeTable};

/// What joins two sides, and what is computed from both.
#[derive(Default)]
struct Link {
    predicates: Vec<Expr>,
    merged: Vec<(ColumnId, Expr)>,
}

impl<'a> Binder<'a> {
    pub(super) fn join(&mut self, join: &'a ast::Join, product: &mut Product) -> Result<Scope> {
        let mut link = Link::default();
        if join.kind == JoinKind::Inner {
            let left = self.join_item(&join.left, product)?;
            self.level.scopes.push(left);
            let right = self.join_item(&join.right, product)?;
            let scope = self.link(join, right, &mut link)?;
            product.predicates.append(&mut link.predicates);
            if !link.merged.is_empty() {
                let read = self.columns_read(link.merged.iter().map(|(_, value)| value))?;
                self.extend(product, read, |left| left.unwrap_or_else(Rel::unit).map(link.merged))?;
            }
            return Ok(scope);
        }
        let (left, mut scope) = self.outer_side(&join.left, join.kind != JoinKind::Left)?;
        scope.closed_to_lateral = join.kind != JoinKind::Left;
        self.level.scopes.push(scope);
        let (right, scope) = self.outer_side(&join.right, join.kind != JoinKind::Right)?;
        let scope = self.link(join, scope, &mut link)?;
        let (left, right) =
            if join.kind == JoinKind::Right { (right, left) } else { (left, right) };
        let kind = if join.kind == JoinKind::Full { OuterKind::Full } else { OuterKind::Left };
        let (left, right, on) = (Box::new(left), Box::new(right), link.predicates);
        self.add_input(product, Rel::OuterJoin { left, right, kind, on }.map(link.merged))?;
        Ok(scope)
    }

    /// A side that may be padded with NULLs must not read a recursive query.
    fn outer_side(&mut self, item: &'a ast::FromItem, padded: bool) -> Result<(Rel, Scope)> {
        let mut product = Product::default();
        let mut scope = self.barring_recursion(padded.then_some("an outer join"), |binder| {
            binder.join_item(item, &mut product)
        })?;
        let mut rel = product.into_rel();
        if padded && scope.tables.iter().any(|table| table.present.is_none()) {
            let present = self.pool.add("present", Type::Bool);
            rel = rel.map(vec![(present, Expr::boolean(true))]);
            scope
                .tables
                .iter_mut()
                .for_each(|table| table.present = table.present.or(Some(present)));
        }
        Ok((rel, scope))
    }

    /// Binds the condition, and replaces the last scope, which is the left side's, by the result.
    fn link(&mut self, join: &'a ast::Join, right: Scope, link: &mut Link) -> Result<Scope> {
        if let Some(left) = self.level.scopes.last_mut() {
            left.closed_to_lateral = false;
            check_names(left, &right)?;
        }
        self.level.scopes.push(right);
        if let JoinCondition::On(condition) = &join.condition {
            let on = |binder: &mut Self| binder.predicate(condition, "JOIN conditions", "JOIN/ON");
            link.predicates.push(self.seeing_last(2, on)?);
        }
        let mut right = self.level.scopes.pop().unwrap_or_default();
        let mut scope = self.level.scopes.pop().unwrap_or_default();

        let mut merged = Vec::new();
        for name in &shared_names(&join.condition, &scope, &right)? {
            let sides =
                [take_column(&mut scope, name, "left")?, take_column(&mut right, name, "right")?];
            merged.push(self.merge_columns(sides, join.kind, link)?);
        }
        scope.tables.append(&mut right.tables);
        if let JoinCondition::Using { alias: Some(alias), .. } = &join.condition {
            let (name, columns) = (alias.name.clone(), merged.clone());
            let mut named = Scope::from(ScopeTable { name, columns, ..ScopeTable::default() });
            check_names(&scope, &named)?;
            scope.tables.append(&mut named.tables);
        }
        scope.columns.splice(0..0, merged);
        scope.columns.append(&mut right.columns);
        if join.alias.is_none() {
            return Ok(scope);
        }
        let table = ScopeTable { columns: scope.columns, ..ScopeTable::default() };
        Ok(rename(table, join.alias.as_ref())?.into())
    }

    /// Equates a pair of `USING` columns, and gives the one column that stands for both.
    fn merge_columns(
        &mut self,
        sides: [ScopeColumn; 2],
        kind: JoinKind,
        link: &mut Link,
    ) -> Result<ScopeColumn> {
        let [left, right] = sides.each_ref().map(|side| self.pool.expr(side.id));
        let ty = common_type("JOIN/USING", [(&left.ty, None), (&right.ty, None)])?;
        let pair = vec![left.clone().into(), right.clone().into()];
        link.predicates.push(self.apply_operator("=", pair)?);
        let agree = left.ty == right.ty && sides[0].typmod == sides[1].typmod;
        let typmod = if agree { sides[0].typmod } else { NO_TYPMOD };
        let value = match kind {
            JoinKind::Inner if left.ty != ty && right.ty == ty => right,
            JoinKind::Inner | JoinKind::Left => self.convert(left, &ty)?,
            JoinKind::Right => self.convert(right, &ty)?,
            JoinKind::Full => {
                let both = vec![self.convert(left, &ty)?, self.convert(right, &ty)?];
                Expr::new(Op::Coalesce, both, ty.clone())
            }
        };
        let id = self.plain_column(&value).unwrap_or_else(|| {
            let id = self.pool.add(sides[0].name.clone(), ty);
            self.level.merged.insert(id, value.clone());
            link.merged.push((id, value));
            id
        });
        Ok(ScopeColumn { name: sides[0].name.clone(), id, typmod })
    }
}

fn shared_names(condition: &JoinCondition, left: &Scope, right: &Scope) -> Result<Vec<String>> {
    let mut names = Vec::new();
    match condition {
        JoinCondition::Cross | JoinCondition::On(_) => {}
        JoinCondition::Natural => {
            let in_right = |name: &str| right.columns.iter().any(|other| *other.name == *name);
            let all = left.columns.iter().map(|column| column.name.to_string());
            names.extend(all.filter(|name| in_right(name)));
        }
        JoinCondition::Using { columns, .. } => {
            for ast::Ident { name, .. } in columns {
                if names.contains(name) {
                    fail!(
                        DUPLICATE_COLUMN,
                        "column name \"{name}\" appears more than once in USING clause"
                    );
                }
                names.push(name.clone());
            }
        }
    }
    Ok(names)
}

fn take_column(scope: &mut Scope, name: &str, side: &str) -> Result<ScopeColumn> {
    let mut found = scope.columns.extract_if(.., |column| *column.name == *name);
    match (found.next(), found.next()) {
        (Some(column), None) => Ok(column),
        (Some(_), _) => {
            fail!(
                AMBIGUOUS_COLUMN,
                "common column name \"{name}\" appears more than once in {side} table"
            )
        }
        (None, _) => fail!(
            UNDEFINED_COLUMN,
            "column \"{name}\" specified in USING clause does not exist in {side} table"
        ),
    }
}
