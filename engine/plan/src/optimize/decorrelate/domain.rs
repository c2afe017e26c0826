//! Computes a dependent relation for all outer values at once.
//!
//! The domain is the distinct values of the outer columns. It is joined in at the relation's
//! leaves, and every operator on the way up treats its columns as one more key. Values are told
//! apart by their stored form, since a subquery can tell `2.5` from `2.50`.

use foldhash::{HashMap, HashSet};
use tidewell_data::Type;

use crate::optimize::outer_join;
use crate::{Binding, ColumnId, Columns, Comparison, Expr, LocalId, Output, Rel, Source};

pub(super) struct Domain<'a> {
    pub(super) pool: &'a mut Columns,
    /// The outer relation, and then the domain.
    bindings: [Binding; 2],
    outer: Vec<ColumnId>,
    /// Whether the last outer column says for which values the relation is to be computed.
    guarded: bool,
    /// The names that have been given the domain's columns, and how many they had before.
    widened: HashMap<LocalId, usize>,
}

impl<'a> Domain<'a> {
    pub(super) fn new(
        mut input: Rel,
        dependent: &Rel,
        guard: Option<Expr>,
        pool: &'a mut Columns,
    ) -> Self {
        let mut read = HashSet::default();
        dependent.walk(&mut |rel| read.extend(rel.exprs().into_iter().flat_map(Expr::columns)));
        let guarded = guard.is_some();
        if let Some(guard) = guard {
            let id = pool.add("guard", Type::Bool);
            input = input.map(vec![(id, guard)]);
            read.insert(id);
        }
        let columns = input.columns();
        let (positions, outer): (Vec<usize>, Vec<ColumnId>) =
            columns.iter().copied().enumerate().filter(|(_, id)| read.remove(id)).unzip();
        let [rows, domain] = ["outer", "domain"].map(|name| pool.add_numbered_local(name));
        let exact: Vec<_> = outer.iter().map(|&id| pool.add_exact(id)).collect();
        let values = Rel::Get {
            source: Source::Local(rows),
            columns: positions.into_iter().zip(exact.clone()).collect(),
        };
        let bindings = [
            Binding { id: rows, value: Output { rel: input, columns } },
            Binding { id: domain, value: Output { rel: values, columns: exact }.distinct() },
        ];
        Self { pool, bindings, outer, guarded, widened: HashMap::default() }
    }

    /// Every value, guarded or not.
    pub(super) fn all(&mut self) -> Output {
        let columns = self.new_columns();
        Output { rel: Rel::read(self.bindings[1].id, &columns), columns }
    }

    /// Gives each outer row the rows of `bound` for its values.
    pub(super) fn join_back(self, bound: Output) -> Rel {
        let on = self.same(&self.outer, &bound.columns);
        let rows = Rel::read(self.bindings[0].id, &self.bindings[0].value.columns);
        rows.join(bound.rel, on).under(self.bindings.into())
    }

    /// The relation for every value. The result's `columns` say which value each row is for.
    pub(super) fn bind(&mut self, rel: Rel) -> Output {
        if !self.is_dependent(&rel) {
            let Output { rel: values, columns } = self.open();
            return Output { rel: values.join(rel, Vec::new()), columns };
        }
        let (mut rel, own) = match rel {
            Rel::Values { columns, rows } => {
                let inputs =
                    rows.into_iter().map(|row| Rel::unit().select(row, self.pool)).collect();
                return self.bind(Rel::Union { inputs, columns });
            }
            Rel::OuterJoin { left, right, kind, on } => {
                let expanded = outer_join::expand(*left, *right, kind, on, self.pool);
                return self.bind(expanded);
            }
            Rel::Get { source, mut columns } => {
                let own = self.new_columns();
                let width = if let Source::Local(id) = source { self.widened[&id] } else { 0 };
                columns.extend((width..).zip(own.iter().copied()));
                (Rel::Get { source, columns }, own)
            }
            Rel::Join { inputs, predicates } => self.join(inputs, predicates),
            Rel::Union { mut inputs, mut columns } => {
                inputs.iter_mut().for_each(|input| self.widen(input));
                let own = self.new_columns();
                columns.extend(&own);
                (Rel::Union { inputs, columns }, own)
            }
            mut rel => {
                if rel.bindings().iter().any(|binding| self.is_dependent(&binding.value.rel)) {
                    self.widened
                        .extend(rel.bindings().iter().map(|b| (b.id, b.value.columns.len())));
                    rel.bindings_mut()
                        .iter_mut()
                        .for_each(|binding| self.widen(&mut binding.value));
                }
                let input = rel.children_mut().pop().expect("only leaves have no input");
                let Output { rel: bound, columns: own } = self.bind(input.take());
                *input = bound;
                match &mut rel {
                    Rel::Reduce { keys, .. } => keys.extend(&own),
                    Rel::TopK { top, .. } => top.group.extend(&own),
                    Rel::Window { window, .. } => window.partition.extend(&own),
                    _ => {}
                }
                (rel, own)
            }
        };
        let local = |id| self.outer.iter().position(|&outer| outer == id).map_or(id, |at| own[at]);
        rel.exprs_mut().into_iter().for_each(|expr| expr.rename(local));
        Output { rel, columns: own }
    }

    fn join(&mut self, mut inputs: Vec<Rel>, mut predicates: Vec<Expr>) -> (Rel, Vec<ColumnId>) {
        let mut first: Option<Vec<ColumnId>> = None;
        for input in &mut inputs {
            if self.is_dependent(input) {
                let Output { rel, columns } = self.bind(input.take());
                *input = rel;
                match &first {
                    Some(first) => predicates.extend(self.same(first, &columns)),
                    None => first = Some(columns),
                }
            }
        }
        let own = first.unwrap_or_else(|| {
            let values = self.open();
            inputs.insert(0, values.rel);
            values.columns
        });
        (Rel::Join { inputs, predicates }, own)
    }

    fn widen(&mut self, output: &mut Output) {
        let bound = self.bind(output.rel.take());
        output.rel = bound.rel;
        output.columns.extend(bound.columns);
    }

    /// The values that the guard admits.
    fn open(&mut self) -> Output {
        let Output { rel, columns } = self.all();
        let guard = columns.last().filter(|_| self.guarded).map(|&id| self.pool.expr(id));
        Output { rel: rel.filter(guard.into_iter().collect()), columns }
    }

    fn new_columns(&mut self) -> Vec<ColumnId> {
        self.outer.iter().map(|&id| self.pool.add_exact(id)).collect()
    }

    fn same(&self, left: &[ColumnId], right: &[ColumnId]) -> Vec<Expr> {
        let same = |(&left, &right): (&ColumnId, &ColumnId)| {
            let exact = self.pool.expr(right);
            Expr::compare(Comparison::Same, Expr::column(left, exact.ty.clone()), exact)
        };
        left.iter().zip(right).map(same).collect()
    }

    fn is_dependent(&self, rel: &Rel) -> bool {
        // What can fail must wait for the guard, though it reads no outer column.
        self.guarded && rel.is_fallible()
            || rel.has_expr(&|expr| !expr.reads_only(|id| !self.outer.contains(&id)))
            || !self.widened.is_empty()
                && rel.locals_read().iter().any(|id| self.widened.contains_key(id))
    }
}
