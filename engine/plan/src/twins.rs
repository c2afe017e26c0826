//! Recognizes subqueries that were written alike, though each has columns of its own.

use std::collections::{BTreeSet, HashMap};

use crate::{ColumnId, Columns, Expr, LocalId, Subquery, SubqueryKind};

impl Columns {
    /// Maps each unplaced subquery that is the same as one in `exprs` to the first such one.
    pub fn twins<'e>(
        &self,
        exprs: impl IntoIterator<Item = &'e Expr>,
    ) -> HashMap<ColumnId, ColumnId> {
        let read = exprs.into_iter().flat_map(Expr::columns);
        let ids: BTreeSet<_> = read.filter(|id| self.subqueries.contains_key(id)).collect();
        let shapes: Vec<_> = ids.into_iter().map(|id| (id, self.shape(id))).collect();
        let twin = |&id| {
            let shape = self.shape(id);
            shapes.iter().find(|(_, other)| *other == shape).map(|(first, _)| (id, *first))
        };
        self.subqueries.keys().filter(|_| !shapes.is_empty()).filter_map(twin).collect()
    }

    /// A subquery and those inside it, with what they define numbered in order of appearance.
    fn shape(&self, id: ColumnId) -> Vec<Subquery> {
        let (mut columns, mut locals) = (HashMap::new(), HashMap::new());
        let (mut pending, mut shape) = (vec![id], Vec::new());
        while let Some(id) = pending.pop() {
            let unseen = self.subqueries.get(&id).filter(|_| !columns.contains_key(&id));
            let Some(subquery) = unseen else { continue };
            columns.insert(id, ColumnId(usize::MAX - columns.len()));
            subquery.output.rel.walk(&mut |rel| {
                for id in rel.defined() {
                    columns.insert(id, ColumnId(usize::MAX - columns.len()));
                }
                for binding in rel.bindings() {
                    locals.insert(binding.id, LocalId(usize::MAX - locals.len()));
                }
                pending.extend(rel.exprs().into_iter().flat_map(Expr::columns));
            });
            if let SubqueryKind::Any(test) = &subquery.kind {
                pending.extend(test.columns());
            }
            shape.push(subquery.clone());
        }
        let column = |id| columns.get(&id).copied().unwrap_or(id);
        for subquery in &mut shape {
            subquery.output.rename(&column, &|id| locals.get(&id).copied().unwrap_or(id));
            if let SubqueryKind::Any(test) = &mut subquery.kind {
                test.rename(column);
            }
        }
        shape
    }
}
