//! The generic walks over a relational plan. A new kind of node is described here once.

use tidewell_data::interrupt;

use crate::{Binding, ColumnId, Expr, LocalId, Output, Rel, Source, SubqueryKind};

/// The children of a node, in the order of evaluation. One body serves both kinds of borrow.
macro_rules! children {
    ($rel:expr, $iter:ident $(, $mutable:tt)?) => {
        match $rel {
            Rel::Values { .. } | Rel::Get { .. } => Vec::new(),
            Rel::Let { binding, body } => vec![& $($mutable)? binding.value.rel, & $($mutable)? **body],
            Rel::Loop { bindings, body, .. } => {
                let values = bindings.$iter().map(|binding| & $($mutable)? binding.value.rel);
                values.chain([& $($mutable)? **body]).collect()
            }
            Rel::Map { input, .. }
            | Rel::Filter { input, .. }
            | Rel::Repeat { input, .. }
            | Rel::FlatMap { input, .. }
            | Rel::Reduce { input, .. }
            | Rel::TopK { input, .. }
            | Rel::Window { input, .. }
            | Rel::Passing { input, .. }
            | Rel::Stagger { input, .. } => vec![& $($mutable)? **input],
            Rel::OuterJoin { left, right, .. } => vec![& $($mutable)? **left, & $($mutable)? **right],
            Rel::Apply { input, subquery, .. } => {
                vec![& $($mutable)? **input, & $($mutable)? subquery.output.rel]
            }
            Rel::Join { inputs, .. } => inputs.$iter().collect(),
            Rel::Fixpoint { inputs, .. } => inputs.$iter().map(|input| & $($mutable)? input.rel).collect(),
            Rel::Union { inputs, .. } => inputs.$iter().map(|input| & $($mutable)? input.rel).collect(),
        }
    };
}

/// The expressions of a node itself.
macro_rules! exprs {
    ($rel:expr, $iter:ident, $exprs:ident $(, $mutable:tt)?) => {
        match $rel {
            Rel::Values { rows, .. } => rows.$iter().flatten().collect(),
            Rel::Map { computed, .. } => computed.$iter().map(|(_, expr)| expr).collect(),
            Rel::Filter { predicates: exprs, .. }
            | Rel::Join { predicates: exprs, .. }
            | Rel::FlatMap { args: exprs, .. } => exprs.$iter().collect(),
            Rel::OuterJoin { on, .. } => on.$iter().collect(),
            Rel::Apply { subquery, guard, .. } => match & $($mutable)? subquery.kind {
                SubqueryKind::Any(test) => vec![guard, test],
                _ => vec![guard],
            },
            Rel::Window { window, .. } => {
                window.calls.$iter().flat_map(|(_, call)| call.$exprs()).collect()
            }
            Rel::Repeat { count, .. } => vec![count],
            Rel::Reduce { aggregates, .. } => {
                aggregates.$iter().flat_map(|(_, aggregate)| aggregate.$exprs()).collect()
            }
            Rel::TopK { top, .. } => vec![& $($mutable)? top.limit, & $($mutable)? top.offset],
            Rel::Get { .. }
            | Rel::Let { .. }
            | Rel::Loop { .. }
            | Rel::Union { .. }
            | Rel::Fixpoint { .. }
            | Rel::Passing { .. }
            | Rel::Stagger { .. } => Vec::new(),
        }
    };
}

impl Rel {
    pub fn children(&self) -> Vec<&Self> {
        interrupt::poll();
        children!(self, iter)
    }

    pub fn children_mut(&mut self) -> Vec<&mut Self> {
        interrupt::poll();
        children!(self, iter_mut, mut)
    }

    /// Like [`Self::children`], without a loop's bindings.
    pub(crate) fn children_outside_loops(&self) -> Vec<&Self> {
        if let Self::Loop { body, .. } = self { vec![body] } else { self.children() }
    }

    pub(crate) fn children_outside_loops_mut(&mut self) -> Vec<&mut Self> {
        if let Self::Loop { body, .. } = self { vec![body] } else { self.children_mut() }
    }

    pub fn exprs(&self) -> Vec<&Expr> {
        exprs!(self, iter, exprs)
    }

    pub fn exprs_mut(&mut self) -> Vec<&mut Expr> {
        exprs!(self, iter_mut, exprs_mut, mut)
    }

    /// Visits every node, parents first.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Self)) {
        visit(self);
        self.children().into_iter().for_each(|child| child.walk(visit));
    }

    /// Rewrites every node, children first.
    pub fn rewrite(&mut self, change: &mut impl FnMut(&mut Self)) {
        self.children_mut().into_iter().for_each(|child| child.rewrite(change));
        change(self);
    }

    /// Moves the node out, so that it can be rebuilt by value.
    pub fn take(&mut self) -> Self {
        std::mem::replace(self, Self::empty(Vec::new()))
    }

    /// The columns that a consumer may name.
    pub fn columns(&self) -> Vec<ColumnId> {
        match self {
            Self::Values { columns, .. }
            | Self::Union { columns, .. }
            | Self::Fixpoint { columns, .. } => columns.clone(),
            Self::Get { columns, .. } => columns.iter().map(|&(_, id)| id).collect(),
            Self::Let { body: input, .. }
            | Self::Loop { body: input, .. }
            | Self::Filter { input, .. }
            | Self::Repeat { input, .. }
            | Self::TopK { input, .. }
            | Self::Passing { input, .. }
            | Self::Stagger { input, .. } => input.columns(),
            Self::Map { input, computed } => {
                input.columns().into_iter().chain(computed.iter().map(|(id, _)| *id)).collect()
            }
            Self::FlatMap { input, .. } => [input.columns(), self.defined()].concat(),
            Self::OuterJoin { left, right, .. } => [left.columns(), right.columns()].concat(),
            Self::Apply { input, result, .. } => [input.columns(), vec![*result]].concat(),
            Self::Window { input, window } => {
                input.columns().into_iter().chain(window.calls.iter().map(|(id, _)| *id)).collect()
            }
            Self::Join { inputs, .. } => inputs.iter().flat_map(Self::columns).collect(),
            Self::Reduce { keys, aggregates, .. } => {
                keys.iter().copied().chain(aggregates.iter().map(|(id, _)| *id)).collect()
            }
        }
    }

    /// The columns that this node itself brings into being.
    pub fn defined(&self) -> Vec<ColumnId> {
        match self {
            Self::Values { .. } | Self::Get { .. } | Self::Union { .. } | Self::Fixpoint { .. } => {
                self.columns()
            }
            Self::Map { computed, .. } => computed.iter().map(|(id, _)| *id).collect(),
            Self::FlatMap { columns, ordinal, .. } => {
                columns.iter().chain(ordinal).copied().collect()
            }
            Self::Reduce { aggregates, .. } => aggregates.iter().map(|(id, _)| *id).collect(),
            Self::Apply { result, .. } => vec![*result],
            Self::Window { window, .. } => window.calls.iter().map(|(id, _)| *id).collect(),
            _ => Vec::new(),
        }
    }

    /// The bindings that it reads, once for each read, those that it defines included.
    pub fn locals_read(&self) -> Vec<LocalId> {
        let mut read = Vec::new();
        self.walk(&mut |rel| {
            if let Self::Get { source: Source::Local(id), .. } = rel {
                read.push(*id);
            }
        });
        read
    }

    /// Whether the test holds for an expression anywhere in it.
    pub fn has_expr(&self, test: &impl Fn(&Expr) -> bool) -> bool {
        self.exprs().into_iter().any(test)
            || self.children().into_iter().any(|child| child.has_expr(test))
    }

    /// Any set-returning function may reject its arguments.
    pub fn is_fallible(&self) -> bool {
        matches!(self, Self::FlatMap { .. })
            || self.exprs().into_iter().any(Expr::is_fallible)
            || self.children().into_iter().any(Self::is_fallible)
    }

    pub fn is_volatile(&self) -> bool {
        self.has_expr(&Expr::is_volatile)
    }

    /// The bindings that this node itself defines.
    pub fn bindings(&self) -> &[Binding] {
        match self {
            Self::Let { binding, .. } => std::slice::from_ref(binding),
            Self::Loop { bindings, .. } => bindings,
            _ => &[],
        }
    }

    pub fn bindings_mut(&mut self) -> &mut [Binding] {
        match self {
            Self::Let { binding, .. } => std::slice::from_mut(binding),
            Self::Loop { bindings, .. } => bindings,
            _ => &mut [],
        }
    }

    /// Every column id in this node itself, outside its expressions.
    pub fn ids_mut(&mut self) -> Vec<&mut ColumnId> {
        match self {
            Self::FlatMap { columns, ordinal, .. } => columns.iter_mut().chain(ordinal).collect(),
            Self::Values { columns, .. } => columns.iter_mut().collect(),
            Self::Get { columns, .. } => columns.iter_mut().map(|(_, id)| id).collect(),
            Self::Let { .. } | Self::Loop { .. } => {
                self.bindings_mut().iter_mut().flat_map(|b| &mut b.value.columns).collect()
            }
            Self::Map { computed, .. } => computed.iter_mut().map(|(id, _)| id).collect(),
            Self::Filter { .. }
            | Self::Repeat { .. }
            | Self::Join { .. }
            | Self::Passing { .. }
            | Self::OuterJoin { .. } => Vec::new(),
            Self::Apply { result, subquery, .. } => {
                subquery.output.columns.iter_mut().chain([result]).collect()
            }
            Self::Window { window, .. } => {
                let order =
                    window.order.iter_mut().chain(&mut window.tiebreak).map(|key| &mut key.column);
                let results = window.calls.iter_mut().map(|(id, _)| id);
                window.partition.iter_mut().chain(order).chain(results).collect()
            }
            Self::Reduce { keys, aggregates, .. } => {
                keys.iter_mut().chain(aggregates.iter_mut().map(|(id, _)| id)).collect()
            }
            Self::TopK { top, .. } => {
                let order = top.order.iter_mut().map(|key| &mut key.column);
                top.group.iter_mut().chain(order).chain(&mut top.tiebreak).collect()
            }
            Self::Union { inputs, columns } => {
                inputs.iter_mut().flat_map(|input| &mut input.columns).chain(columns).collect()
            }
            Self::Fixpoint { inputs, columns, .. } => {
                inputs.iter_mut().flat_map(|input| &mut input.columns).chain(columns).collect()
            }
            Self::Stagger { keys, value, .. } => keys.iter_mut().chain([value]).collect(),
        }
    }
}

impl Output {
    /// Replaces every id, where it is defined and where it is used.
    pub(crate) fn rename(
        &mut self,
        column: &impl Fn(ColumnId) -> ColumnId,
        local: &impl Fn(LocalId) -> LocalId,
    ) {
        self.columns.iter_mut().for_each(|id| *id = column(*id));
        self.rel.rewrite(&mut |rel| {
            rel.ids_mut().into_iter().for_each(|id| *id = column(*id));
            rel.exprs_mut().into_iter().for_each(|expr| expr.rename(column));
            rel.bindings_mut().iter_mut().for_each(|binding| binding.id = local(binding.id));
            if let Rel::Get { source: Source::Local(id), .. } = rel {
                *id = local(*id);
            }
        });
    }
}
