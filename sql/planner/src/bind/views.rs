//! Replaces each read of a plain view by the view's index or its query.

use tidewell_data::Result;
use tidewell_plan::{ColumnId, MAX_LOOP_DEPTH, RecursionLimit, Rel, Source};

use super::{Binder, too_complex};
use crate::{Object, ObjectKind, View};

/// How many operators may stand on top of each other, since passes over a plan recurse.
const MAX_PLAN_DEPTH: usize = 2000;

/// How far inside a plan a node is.
#[derive(Clone, Copy, Default)]
pub(super) struct Depth {
    nodes: usize,
    loops: usize,
}

impl Binder<'_> {
    /// Also sets the guards, and checks the limits that only the whole plan shows.
    pub(super) fn expand_views(&mut self, rel: &mut Rel, depth: Depth) -> Result<()> {
        if depth.nodes > MAX_PLAN_DEPTH {
            return Err(too_complex(format!("A plan may be {MAX_PLAN_DEPTH} operators deep.")));
        }
        if depth.loops > MAX_LOOP_DEPTH {
            fail!(
                STATEMENT_TOO_COMPLEX,
                "recursive queries may nest at most {MAX_LOOP_DEPTH} deep"
            );
        }
        let depth = Depth { nodes: depth.nodes + 1, ..depth };
        match rel {
            Rel::Get { source: Source::Stored(id), columns } => {
                let catalog = self.context.catalog;
                let object = catalog.get(*id).map(|object| &**object);
                if let Some(Object { kind: ObjectKind::View(view), .. }) = object {
                    match catalog.indexes(*id).next().filter(|_| !self.in_past) {
                        Some(index) => *id = index.id,
                        None => {
                            *rel = self.inline(view, columns)?;
                            self.expand_views(rel, depth)?;
                        }
                    }
                } else if let Some(read) = self.read_partition(*id, columns)? {
                    *rel = read;
                }
                Ok(())
            }
            Rel::Loop { bindings, limit, body } => {
                if let RecursionLimit::Guard(rounds) = limit {
                    *rounds = self.context.recursion_limit;
                }
                let inside = Depth { loops: depth.loops + 1, ..depth };
                for binding in bindings {
                    self.expand_views(&mut binding.value.rel, inside)?;
                }
                self.expand_views(body, depth)
            }
            _ => rel.children_mut().into_iter().try_for_each(|rel| self.expand_views(rel, depth)),
        }
    }

    fn inline(&mut self, view: &View, columns: &[(usize, ColumnId)]) -> Result<Rel> {
        let mut size = view.query.columns.count();
        view.query.output.rel.walk(&mut |rel| {
            size += 1;
            rel.exprs().into_iter().for_each(|expr| expr.walk(&mut |_| size += 1));
        });
        self.charge(size)?;
        let output = self.pool.import(&view.query);
        let renamed = columns.iter().map(|&(at, id)| (id, self.pool.expr(output.columns[at])));
        Ok(output.rel.map(renamed.collect()))
    }
}
