//! `GROUP BY` and `HAVING`.
//!
//! Expressions are bound over the input's columns, with a new column for each aggregate. Once the
//! keys are known, each part that equals a key becomes that key's column.

use std::collections::{HashMap, HashSet};

use tidewell_data::Result;
use tidewell_plan::{ColumnId, Expr, Op, Rel, SubqueryKind};
use tidewell_syntax::ast::{self, ExprKind};

use super::grouping_sets::{GroupBy, Set, WrittenKey, integer};
use super::order::{check_comparable, output_reference, with_twins};
use super::{Item, check_width};
use crate::bind::Binder;
use crate::bind::expr::GroupingCall;

pub(super) struct Key {
    /// Its column in the reduction's input.
    pub(super) below: ColumnId,
    /// Its column in the result: another one if there are several sets, since it may be NULL there.
    pub(super) above: ColumnId,
}

/// What is known above the reduction.
#[derive(Default)]
struct Groups {
    keys: Vec<Key>,
    sets: Vec<Set>,
    /// The positions of the keys that are columns of the input.
    plain: HashMap<ColumnId, usize>,
    /// Those of the others, by their operator.
    computed: HashMap<Op, Vec<(Expr, usize)>>,
    /// The columns that the reduction hides.
    input: HashSet<ColumnId>,
    /// The subqueries that repeat one in a key.
    twins: HashMap<ColumnId, ColumnId>,
}

impl<'a> Binder<'a> {
    /// Adds a key to `set`, and to `keys` if it is new.
    pub(super) fn group_key(
        &mut self,
        key: &'a ast::Expr,
        items: &mut [Item],
        keys: &mut Vec<WrittenKey>,
        set: &mut Set,
    ) -> Result<()> {
        let names_input = match &key.kind {
            ExprKind::Row { fields, explicit: false } => {
                return fields.iter().try_for_each(|field| self.group_key(field, items, keys, set));
            }
            ExprKind::Column(path) => self.level.columns().any(|c| *c.name == *path[0].name),
            _ => false,
        };
        let output = if names_input { None } else { output_reference(key, items, "GROUP BY")? };
        let (item, entry) = match output {
            Some(at) => {
                self.resolve_item(&mut items[at])?;
                self.charge_for(&items[at].expr)?;
                (items[at].clone(), output)
            }
            None => {
                let mut item = self.item("", key)?;
                self.resolve_item(&mut item)?;
                let entry = items.iter().position(|other| other.expr == item.expr);
                if let Some(at) = entry {
                    item.name.clone_from(&items[at].name);
                }
                (item, entry)
            }
        };
        self.check_key(&item.expr).map_err(|error| error.at(item.position))?;
        let same = |other: &WrittenKey| other.entry == entry && other.item.expr == item.expr;
        set.insert(keys.iter().position(same).unwrap_or_else(|| {
            keys.push(WrittenKey { item, entry });
            keys.len() - 1
        }));
        check_width(keys.len())
    }

    /// Groups `rel` if the query asks for that, and rewrites what comes after to read the groups.
    pub(super) fn group(
        &mut self,
        rel: Rel,
        by: Option<GroupBy>,
        mut having: Option<Expr>,
        items: &mut [Item],
    ) -> Result<Rel> {
        let aggregates = std::mem::take(&mut self.level.aggregates);
        let groupings = std::mem::take(&mut self.level.groupings);
        if by.is_none() && having.is_none() && aggregates.is_empty() && groupings.is_empty() {
            return Ok(rel);
        }
        let by = by.unwrap_or_else(|| GroupBy { keys: Vec::new(), sets: vec![Set::new()] });
        let rel =
            self.apply_sets_of(rel, by.keys.iter().map(|key| key.item.expr.clone()).collect())?;
        let entries: Vec<_> = by.keys.iter().map(|key| key.entry).collect();
        let (rel, mut groups) = self.compute_keys(rel, by);
        let arguments = groupings.iter().map(|call| groups.arguments_of(call));
        let arguments = arguments.collect::<Result<Vec<_>>>()?;

        for (at, item) in items.iter_mut().enumerate() {
            // An item that a key names is NULL in the sets that lack it, even if it is a constant.
            match entries.iter().position(|&entry| entry == Some(at)) {
                Some(at) => item.expr = Expr::column(groups.keys[at].above, item.expr.ty.clone()),
                None => self.regroup(&mut item.expr, &mut groups, item.position)?,
            }
        }
        let mut set_calls = std::mem::take(&mut self.level.set_calls);
        let mut windows = std::mem::take(&mut self.level.windows);
        let later = set_calls.iter_mut().flat_map(|call| &mut call.args);
        for expr in later.chain(windows.exprs_mut()).chain(&mut having) {
            self.regroup(expr, &mut groups, usize::MAX)?;
        }
        (self.level.set_calls, self.level.windows) = (set_calls, windows);

        let mut masks = vec![integer(0); groupings.len()];
        let rel = if groups.sets.len() > 1 {
            let (rel, sets) = self.reduce_sets(rel, &groups.keys, &groups.sets, aggregates)?;
            self.charge(arguments.iter().map(Vec::len).sum::<usize>() * groups.sets.len())?;
            masks = arguments.iter().map(|keys| sets.grouping(keys)).collect::<Result<_>>()?;
            rel
        } else if !groups.keys.is_empty() {
            rel.reduce(&groups.keys.iter().map(|key| key.below).collect::<Vec<_>>(), aggregates)
        } else if aggregates.is_empty() {
            Rel::unit()
        } else {
            rel.reduce_all(aggregates, &mut self.pool)
        };
        let masks = groupings.iter().map(|call| call.column).zip(masks).collect();
        Ok(rel.map(masks).filter(having.into_iter().collect()))
    }

    fn check_key(&mut self, key: &Expr) -> Result<()> {
        for id in self.columns_behind(vec![key.clone()])? {
            if self.level.aggregates_into(id) {
                fail!(GROUPING_ERROR, "aggregate functions are not allowed in GROUP BY");
            }
            if self.level.windows.defines(id) {
                fail!(WINDOWING_ERROR, "window functions are not allowed in GROUP BY");
            }
        }
        check_comparable(&key.ty, "an equality")
    }

    /// The columns that the expressions reach, through set-returning functions too.
    pub(crate) fn columns_behind(&mut self, mut exprs: Vec<Expr>) -> Result<HashSet<ColumnId>> {
        let mut found = HashSet::new();
        while !exprs.is_empty() {
            let mut reached = self.columns_reached(&exprs)?;
            reached.retain(|&id| found.insert(id));
            let calls = self
                .level
                .set_calls
                .iter()
                .filter(|call| call.columns.iter().any(|id| reached.contains(id)));
            exprs = calls.flat_map(|call| call.args.clone()).collect();
        }
        Ok(found)
    }

    /// Applies the set-returning functions that keys read, ahead of the others.
    pub(super) fn apply_sets_of(&mut self, rel: Rel, keys: Vec<Expr>) -> Result<Rel> {
        let read = self.columns_behind(keys)?;
        let later = self
            .level
            .set_calls
            .extract_if(.., |it| !it.columns.iter().any(|id| read.contains(id)))
            .collect();
        let rel = self.apply_sets(rel);
        self.level.set_calls = later;
        Ok(rel)
    }

    fn compute_keys(&mut self, rel: Rel, GroupBy { keys, sets }: GroupBy) -> (Rel, Groups) {
        let input = rel.columns().into_iter().collect();
        let twins = self.pool.twins(keys.iter().map(|key| &key.item.expr));
        let mut groups = Groups { sets, input, twins, ..Groups::default() };
        let mut computed = Vec::new();
        for (at, WrittenKey { item: mut key, .. }) in keys.into_iter().enumerate() {
            let below = match self.plain_column(&key.expr).filter(|id| groups.input.contains(id)) {
                Some(id) => {
                    groups.plain.entry(id).or_insert(at);
                    id
                }
                None => {
                    let expr = with_twins(&key.expr, &groups.twins).into_owned();
                    groups.computed.entry(expr.op.clone()).or_default().push((expr, at));
                    self.compute(&mut key, &mut computed)
                }
            };
            self.add_key(below, &mut groups);
        }
        (rel.map(computed), groups)
    }

    fn add_key(&mut self, below: ColumnId, groups: &mut Groups) {
        let above = if groups.sets.len() > 1 { self.pool.add_like(below) } else { below };
        groups.keys.push(Key { below, above });
    }

    /// `near` is a position in the expression's text.
    fn regroup(&mut self, expr: &mut Expr, groups: &mut Groups, near: usize) -> Result<()> {
        let found = groups.find(expr).filter(|_| !expr.is_constant());
        if let Some(at) = found {
            *expr = Expr::column(groups.keys[at].above, expr.ty.clone());
        } else if let Some(id) = expr.as_column() {
            self.regroup_columns(expr, groups, near)?;
            // The left operand of `ANY` is this query's, so any part of it may be a key.
            if let Some(SubqueryKind::Any(test)) = self.subquery_kind(id) {
                let mut test = test.clone();
                self.regroup(&mut test, groups, near)?;
                if let Some(kind) = self.subquery_kind(id) {
                    *kind = SubqueryKind::Any(test);
                }
            }
            self.visit_subquery(id, &mut |binder, expr| {
                binder.regroup_columns(expr, groups, near)
            })?;
        }
        expr.args.iter_mut().try_for_each(|arg| self.regroup(arg, groups, near))
    }

    fn subquery_kind(&mut self, id: ColumnId) -> Option<&mut SubqueryKind> {
        self.pool.subquery_mut(id).map(|subquery| &mut subquery.kind)
    }

    /// Makes each of the input's columns in `expr` a key.
    fn regroup_columns(&mut self, expr: &mut Expr, groups: &mut Groups, near: usize) -> Result<()> {
        for id in expr.columns() {
            if groups.input.contains(&id) && !groups.plain.contains_key(&id) {
                if let Some(mut value) = self.level.merged.get(&id).cloned() {
                    self.regroup(&mut value, groups, near)?;
                    self.charge_for(&value)?;
                    expr.substitute(id, &value);
                    continue;
                }
                self.check_dependent(id, groups, near)?;
                let at = groups.keys.len();
                groups.plain.insert(id, at);
                groups.sets.iter_mut().for_each(|set| set.extend([at]));
                self.charge(groups.sets.len())?;
                self.add_key(id, groups);
            }
        }
        expr.rename(|id| groups.plain.get(&id).map_or(id, |&at| groups.keys[at].above));
        Ok(())
    }

    /// A column that is no key must belong to a table whose whole primary key is, in every set.
    fn check_dependent(&self, id: ColumnId, groups: &Groups, near: usize) -> Result<()> {
        let everywhere = |at| groups.sets.iter().all(|set| set.contains(at));
        let mut name = self.pool.name(id).to_owned();
        for table in self.level.tables() {
            let column = table.columns.iter().find(|column| column.id == id);
            if column.is_some() || table.present == Some(id) {
                let key = &table.primary_key;
                let grouped = |part| groups.plain.get(part).is_some_and(everywhere);
                if !key.is_empty() && key.iter().all(grouped) {
                    return Ok(());
                }
                name = format!("{}.{}", table.name, column.map_or("*", |column| &column.name));
                break;
            }
        }
        let error = error!(
            GROUPING_ERROR,
            "column \"{name}\" must appear in the GROUP BY clause or be used in an aggregate function"
        );
        let mentions = self.level.mentions.iter().filter(|(column, _)| *column == id);
        Err(match mentions.min_by_key(|(_, position)| position.abs_diff(near)) {
            Some(&(_, position)) => error.at(position),
            None => error,
        })
    }
}

impl Groups {
    /// The position of the key that `expr` is, perhaps under a cast that changes no value.
    fn find(&self, expr: &Expr) -> Option<usize> {
        let expr = &*with_twins(expr, &self.twins);
        let computed = || self.computed.get(&expr.op).into_iter().flatten();
        let exact = computed().find(|(key, _)| key == expr).map(|&(_, at)| at);
        exact.or_else(|| match expr.as_column() {
            Some(id) if self.input.contains(&id) => self.plain.get(&id).copied(),
            _ => computed().find(|(key, _)| key.same_as(expr)).map(|&(_, at)| at),
        })
    }

    fn arguments_of(&self, call: &GroupingCall) -> Result<Vec<usize>> {
        let keys = call.arguments.iter().map(|argument| self.find(argument));
        keys.collect::<Option<_>>().ok_or_else(|| {
            let message =
                "arguments to GROUPING must be grouping expressions of the associated query level";
            error!(GROUPING_ERROR, "{message}").at(call.position)
        })
    }
}
