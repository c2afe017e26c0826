//! Moves out of each loop the parts that are the same in every round. Outside, they need no history,
//! and can share arrangements.

use crate::{Binding, Columns, LocalId, Output, Rel, Source};

pub(super) fn run(rel: &mut Rel, pool: &mut Columns) {
    let mut hoister = Hoister { varying: Vec::new(), hoisted: Vec::new(), pool };
    if let Rel::Loop { bindings, .. } = rel {
        hoister.varying.extend(bindings.iter().map(|binding| binding.id));
        bindings.iter_mut().for_each(|binding| hoister.visit(&mut binding.value.rel));
    }
    let mut hoisted = hoister.hoisted;
    hoisted.iter_mut().for_each(|binding| run(&mut binding.value.rel, pool));
    rel.children_mut().into_iter().for_each(|child| run(child, pool));
    *rel = rel.take().under(hoisted);
}

struct Hoister<'a> {
    /// The names that are defined in the loop, and stay there.
    varying: Vec<LocalId>,
    hoisted: Vec<Binding>,
    pool: &'a mut Columns,
}

impl Hoister<'_> {
    fn visit(&mut self, rel: &mut Rel) {
        match rel {
            Rel::Get { source: Source::Local(_), .. } => {}
            _ if self.is_invariant(rel) => {
                let (id, columns) = (self.pool.add_numbered_local("part"), rel.columns());
                let get = Rel::Get {
                    source: Source::Local(id),
                    columns: columns.iter().copied().enumerate().collect(),
                };
                self.hoisted.push(Binding {
                    id,
                    value: Output { rel: std::mem::replace(rel, get), columns },
                });
            }
            Rel::Let { binding, body } if self.is_invariant(&binding.value.rel) => {
                let value = Output {
                    rel: binding.value.rel.take(),
                    columns: binding.value.columns.clone(),
                };
                self.hoisted.push(Binding { id: binding.id, value });
                *rel = body.take();
                self.visit(rel);
            }
            _ => {
                self.varying.extend(rel.bindings().iter().map(|binding| binding.id));
                rel.children_mut().into_iter().for_each(|child| self.visit(child));
            }
        }
    }

    fn is_invariant(&self, rel: &Rel) -> bool {
        !has_own_stagger(rel) && !rel.locals_read().iter().any(|id| self.varying.contains(id))
    }
}

fn has_own_stagger(rel: &Rel) -> bool {
    match rel {
        Rel::Stagger { .. } => true,
        Rel::Loop { .. } => false,
        _ => rel.children().into_iter().any(has_own_stagger),
    }
}
