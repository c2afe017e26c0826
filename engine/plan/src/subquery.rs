//! Subqueries in expressions. The binder uses one as it would a column, anywhere, and afterwards
//! each is placed below the node that uses it.

use tidewell_data::{Error, Result, Type};

use crate::{ColumnId, Columns, Expr, Op, OuterKind, Output, Rel, Subquery, SubqueryKind};

impl Columns {
    /// A column that stands for the subquery's value.
    pub fn add_subquery(&mut self, subquery: Subquery) -> ColumnId {
        let ty = match (&subquery.kind, subquery.output.columns.first()) {
            (SubqueryKind::Scalar, Some(&only)) => self.ty(only).clone(),
            _ => Type::Bool,
        };
        let id = self.add("", ty);
        self.subqueries.insert(id, subquery);
        id
    }

    /// The subquery that a column stands for, until it is placed.
    pub fn subquery_mut(&mut self, id: ColumnId) -> Option<&mut Subquery> {
        self.subqueries.get_mut(&id)
    }

    /// Call it once, on the finished plan.
    pub fn place_subqueries(&mut self, rel: &mut Rel) -> Result<()> {
        if !self.subqueries.is_empty() {
            self.place_all(rel)?;
            self.subqueries.clear();
        }
        Ok(())
    }

    fn place_all(&mut self, rel: &mut Rel) -> Result<()> {
        if rel.exprs().into_iter().any(|expr| self.has_subquery(expr)) {
            self.place(rel)?;
        }
        rel.children_mut().into_iter().try_for_each(|child| self.place_all(child))
    }

    fn has_subquery(&self, expr: &Expr) -> bool {
        !expr.reads_only(|id| !self.subqueries.contains_key(&id))
    }

    /// Leaves no subquery in the node's own expressions, though it may leave some in new children.
    fn place(&mut self, rel: &mut Rel) -> Result<()> {
        match rel.take() {
            Rel::Values { columns, rows } => {
                let inputs = rows.into_iter().map(|row| Rel::unit().select(row, self)).collect();
                *rel = Rel::Union { inputs, columns };
            }
            Rel::Join { inputs, predicates } => {
                *rel = Rel::Join { inputs, predicates: Vec::new() }.filter(predicates);
                self.place(rel)?;
            }
            // As a lateral filter, the condition has one input.
            Rel::OuterJoin { left, right, kind: OuterKind::Left, on } => {
                let (plain, with_subqueries) = on.into_iter().partition(|p| !self.has_subquery(p));
                let right = Box::new(right.filter(plain).filter(with_subqueries));
                *rel = Rel::OuterJoin { left, right, kind: OuterKind::Left, on: Vec::new() };
            }
            Rel::OuterJoin { left, right, kind, on } => {
                *rel = crate::optimize::outer_join::expand(*left, *right, kind, on, self);
            }
            Rel::Filter { input, predicates } => {
                let conjuncts = predicates.into_iter().flat_map(Expr::conjuncts);
                let (plain, others): (Vec<_>, Vec<_>) =
                    conjuncts.partition(|p| !self.has_subquery(p));
                *rel = input.filter(plain);
                for mut predicate in others {
                    self.attach(&mut predicate, &mut Vec::new(), rel);
                    *rel = rel.take().filter(vec![predicate]);
                }
            }
            Rel::Map { input, computed } => {
                *rel = *input;
                for (id, mut expr) in computed {
                    self.attach(&mut expr, &mut Vec::new(), rel);
                    *rel = rel.take().map(vec![(id, expr)]);
                }
            }
            Rel::TopK { .. } => return Err(Error::unsupported("a subquery in LIMIT or OFFSET")),
            mut other => {
                let mut input = other.children_mut()[0].take();
                for expr in other.exprs_mut() {
                    self.attach(expr, &mut Vec::new(), &mut input);
                }
                *other.children_mut()[0] = input;
                *rel = other;
            }
        }
        Ok(())
    }

    /// Puts a copy of each subquery in `expr` on top of `input`. `path` is what must hold for `expr`
    /// to be evaluated at all.
    fn attach(&mut self, expr: &mut Expr, path: &mut Vec<Expr>, input: &mut Rel) {
        if let Some(original) = expr.as_column()
            && let Some(mut subquery) = self.subqueries.get(&original).cloned()
        {
            self.refresh_subquery(&mut subquery);
            if let SubqueryKind::Any(test) = &mut subquery.kind {
                self.attach_outside(test, path, input);
            }
            let (result, guard) = (self.add_like(original), Expr::and(path.clone()));
            *input = Rel::Apply {
                input: Box::new(input.take()),
                result,
                subquery: Box::new(subquery),
                guard,
            };
            expr.op = Op::Column(result);
            return;
        }
        let outer = path.len();
        let last = expr.args.iter().rposition(|arg| self.has_subquery(arg)).map_or(0, |at| at + 1);
        let is = |arg: &Expr, truth| {
            Expr::compare(crate::Comparison::Same, arg.clone(), Expr::boolean(truth))
        };
        for at in 0..last {
            self.attach(&mut expr.args[at], path, input);
            let arg = &expr.args[at];
            match expr.op {
                _ if at + 1 == last => {}
                Op::Case if at % 2 == 1 => {
                    let taken = path.pop().unwrap_or(Expr::boolean(false));
                    path.push(taken.negate());
                }
                Op::Case => path.push(is(arg, true)),
                Op::And => path.push(is(arg, false).negate()),
                Op::Or => path.push(is(arg, true).negate()),
                Op::Coalesce => path.push(arg.clone().test_null()),
                _ => {}
            }
        }
        path.truncate(outer);
    }

    /// The left operand of `ANY` belongs to the outer query, but its conditions may not.
    fn attach_outside(&mut self, test: &mut Expr, path: &mut Vec<Expr>, input: &mut Rel) {
        if test.args.is_empty() {
            self.attach(test, path, input);
        }
        test.args.iter_mut().for_each(|arg| self.attach_outside(arg, path, input));
    }

    /// Gives new ids to what a copy of a subquery defines. Those inside it read its columns, so
    /// they are copied too.
    pub(crate) fn refresh_subquery(&mut self, subquery: &mut Subquery) {
        let renamed = self.refresh(&mut subquery.output);
        if let SubqueryKind::Any(test) = &mut subquery.kind {
            test.rename(|id| renamed.get(&id).copied().unwrap_or(id));
        }
    }

    /// Gives new ids to the columns and names that a copy defines, and returns the columns' new ids.
    pub(crate) fn refresh(&mut self, copy: &mut Output) -> foldhash::HashMap<ColumnId, ColumnId> {
        let (mut columns, mut locals) =
            (foldhash::HashMap::default(), foldhash::HashMap::default());
        let mut inner: Vec<(ColumnId, Subquery)> = Vec::new();
        let mut visited = 0;
        let mut exprs_of_inner = Vec::new();
        let mut rel = copy.rel.clone();
        loop {
            rel.walk(&mut |rel| {
                columns.extend(rel.defined().into_iter().map(|id| (id, self.add_like(id))));
                for binding in rel.bindings() {
                    locals
                        .insert(binding.id, self.add_local(self.local_name(binding.id).to_owned()));
                }
                exprs_of_inner.extend(rel.exprs().into_iter().flat_map(Expr::columns));
            });
            for id in exprs_of_inner.drain(..) {
                if let Some(subquery) =
                    self.subqueries.get(&id).filter(|_| !columns.contains_key(&id))
                {
                    inner.push((id, subquery.clone()));
                    columns.insert(id, self.add_like(id));
                }
            }
            let Some((_, next)) = inner.get(visited) else { break };
            if let SubqueryKind::Any(test) = &next.kind {
                exprs_of_inner.extend(test.columns());
            }
            rel = next.output.rel.clone();
            visited += 1;
        }
        let column = |id| columns.get(&id).copied().unwrap_or(id);
        let local = |id| locals.get(&id).copied().unwrap_or(id);
        copy.rename(&column, &local);
        for (id, mut subquery) in inner {
            subquery.output.rename(&column, &local);
            if let SubqueryKind::Any(test) = &mut subquery.kind {
                test.rename(column);
            }
            self.subqueries.insert(column(id), subquery);
        }
        columns
    }
}
