//! Grouping sets, as one reduction: each row is repeated for each set, with the set's number as a
//! further key and NULL for the keys that the set lacks.

use std::collections::{BTreeSet, HashSet};

use tidewell_data::{Error, Result, Type, Value};
use tidewell_functions::{Routine, resolve_function, resolve_operator};
use tidewell_plan::{Aggregate, ColumnId, Expr, Rel};
use tidewell_syntax::ast::{self, GroupItem};

use super::Item;
use super::group::Key;
use crate::bind::Binder;

/// These limits are PostgreSQL's.
const MAX_SETS: usize = 4096;
const MAX_CUBE_ELEMENTS: usize = 12;

/// Positions in the list of keys.
pub(super) type Set = BTreeSet<usize>;

/// A bound `GROUP BY`. Without one there is a single set, which is empty.
pub(super) struct GroupBy {
    pub(super) keys: Vec<WrittenKey>,
    pub(super) sets: Vec<Set>,
}

pub(super) struct WrittenKey {
    pub(super) item: Item,
    /// The item of the select list that it names or repeats. Two that are equal are two keys.
    pub(super) entry: Option<usize>,
}

/// The column that numbers the sets above the reduction.
pub(super) struct Numbered<'s> {
    pub(super) sets: &'s [Set],
    pub(super) number: Expr,
}

impl<'a> Binder<'a> {
    pub(super) fn group_by(
        &mut self,
        select: &'a ast::Select,
        items: &mut [Item],
    ) -> Result<GroupBy> {
        let (mut keys, mut sets) = (Vec::new(), vec![Set::new()]);
        for entry in &select.group_by {
            let choices = self.sets_of(entry, items, &mut keys)?;
            check_count(sets.len() * choices.len())?;
            if let [only] = &choices[..] {
                self.charge(sets.len() * only.len())?;
                sets.iter_mut().for_each(|set| set.extend(only));
            } else {
                sets = self.product(&sets, &choices)?;
            }
        }
        if select.group_distinct {
            let mut seen = HashSet::new();
            sets.retain(|set| seen.insert(set.clone()));
        }
        Ok(GroupBy { keys, sets })
    }

    /// Reduces by several sets. Each key is then in its `above` column.
    pub(super) fn reduce_sets<'s>(
        &mut self,
        input: Rel,
        keys: &[Key],
        sets: &'s [Set],
        mut aggregates: Vec<(ColumnId, Aggregate)>,
    ) -> Result<(Rel, Numbered<'s>)> {
        self.charge(sets.len() * (keys.len() + 1))?;
        let number = self.pool.add("grouping_set", Type::Int4);
        let series = resolve_function("generate_series", &[Type::Int4, Type::Int4])?;
        let Routine::Table(function) = series.routine else {
            return Err(Error::internal("generate_series returns no set"));
        };
        let args = vec![integer(0), integer(sets.len() - 1)];
        let rel = Rel::FlatMap {
            input: Box::new(input),
            function,
            args,
            columns: vec![number],
            ordinal: None,
        };

        let mut numbered = Numbered { sets, number: self.pool.expr(number) };
        let (mut columns, mut nulled) = (vec![number], Vec::new());
        for (at, key) in keys.iter().enumerate() {
            let (id, value) = (self.pool.add_like(key.below), self.pool.expr(key.below));
            let null = Expr::null(value.ty.clone());
            nulled.push((id, numbered.choose(at, value, null)));
            columns.push(id);
        }
        let mut rel = rel.map(nulled);

        let empty: Vec<usize> = (0..sets.len()).filter(|&at| sets[at].is_empty()).collect();
        if !empty.is_empty() {
            let nulls = || keys.iter().map(|key| Expr::null(self.pool.ty(key.below).clone()));
            let row = |&at: &usize| [integer(at)].into_iter().chain(nulls()).collect();
            let rows = empty.iter().map(row).collect();
            let ids: Vec<_> = columns.iter().map(|&id| self.pool.add_like(id)).collect();
            let groups = Rel::Values { columns: ids.clone(), rows };
            let all = rel.reduce_each(groups, [&columns, &ids], &mut aggregates, &mut self.pool);
            (rel, columns) = (all.rel, all.columns);
            numbered.number = self.pool.expr(columns[0]);
        }
        let results = keys.iter().zip(&columns[1..]);
        let results = results.map(|(key, &id)| (key.above, self.pool.expr(id))).collect();
        Ok((rel.reduce(&columns, aggregates).map(results), numbered))
    }

    fn sets_of(
        &mut self,
        entry: &'a GroupItem,
        items: &mut [Item],
        keys: &mut Vec<WrittenKey>,
    ) -> Result<Vec<Set>> {
        let mut sets = vec![Set::new()];
        match entry {
            GroupItem::Empty => {}
            GroupItem::Expr(key) => self.group_key(key, items, keys, &mut sets[0])?,
            GroupItem::Rollup(list) => {
                check_count(list.len() + 1)?;
                let mut prefix = Set::new();
                for key in list {
                    self.group_key(key, items, keys, &mut prefix)?;
                    self.charge(prefix.len())?;
                    sets.push(prefix.clone());
                }
                sets.reverse();
            }
            GroupItem::Cube(list) => {
                if list.len() > MAX_CUBE_ELEMENTS {
                    fail!(TOO_MANY_COLUMNS, "CUBE is limited to {MAX_CUBE_ELEMENTS} elements");
                }
                for key in list {
                    let mut element = Set::new();
                    self.group_key(key, items, keys, &mut element)?;
                    sets = self.product(&sets, &[element, Set::new()])?;
                }
            }
            GroupItem::Sets(entries) => {
                sets.clear();
                for entry in entries {
                    sets.extend(self.sets_of(entry, items, keys)?);
                    check_count(sets.len())?;
                }
            }
        }
        Ok(sets)
    }

    fn product(&mut self, left: &[Set], right: &[Set]) -> Result<Vec<Set>> {
        let pairs = left.iter().flat_map(|left| right.iter().map(move |right| left | right));
        pairs.map(|set| self.charge(set.len()).map(|()| set)).collect()
    }
}

impl Numbered<'_> {
    /// `GROUPING`: a bit for each of the keys that the row's set lacks, the last one lowest.
    pub(super) fn grouping(&self, keys: &[usize]) -> Result<Expr> {
        let plus = resolve_operator("+", &[Type::Int4, Type::Int4])?;
        let bits = keys.iter().rev().enumerate();
        bits.map(|(bit, &key)| self.choose(key, integer(0), integer(1 << bit)))
            .try_fold(integer(0), |sum, bit| plus.call(vec![sum, bit]))
    }

    fn choose(&self, key: usize, present: Expr, absent: Expr) -> Expr {
        let having = (0..self.sets.len()).filter(|&at| self.sets[at].contains(&key));
        let numbers: Vec<_> = having.map(integer).collect();
        if numbers.len() == self.sets.len() {
            return present;
        }
        Expr::case(vec![(self.number.clone().in_list(numbers), present)], absent)
    }
}

pub(super) fn integer(number: usize) -> Expr {
    Expr::literal(Value::Word(number as i64), Type::Int4)
}

fn check_count(sets: usize) -> Result<()> {
    if sets > MAX_SETS {
        fail!(STATEMENT_TOO_COMPLEX, "too many grouping sets present (maximum {MAX_SETS})");
    }
    Ok(())
}
