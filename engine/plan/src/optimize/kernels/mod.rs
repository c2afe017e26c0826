//! Finds the loops of the form `x = merge by key (seeds ∪ step(x ⋈ edges))`, and gives them kernels.
//!
//! It works on the plan's algebra. A binding is multiplied out into [`legs`], which either are seeds
//! or read the binding once. The merge is the binding's own `DISTINCT`, `min` or `max`, or else one
//! that its readers apply anyway (see [`demand`]), as they must for `WITH RECURSIVE`.

mod demand;
mod legs;
mod mirror;
mod regroup;
mod rotate;
mod shape;
mod step;
mod trail;

use foldhash::HashMap;

use self::demand::{Demand, Extreme};
use self::legs::{Legs, Merge};
pub(super) use self::regroup::remove_regrouping;
use super::stagger;
use crate::physical::Miss;
use crate::{
    Binding, ColumnId, Columns, Expr, LocalId, Output, Query, RecursionLimit, Rel, Source,
};

const EXPLICIT_LIMIT: Miss = Miss {
    cause: "an explicit RECURSION LIMIT makes the rounds part of the result",
    remedy: "remove the limit",
};
const NESTED: Miss =
    Miss { cause: "it reads the loop around it", remedy: "move it out of that loop" };
const ENTANGLED: Miss = Miss {
    cause: "its bindings depend on each other's rounds",
    remedy: "let one binding recurse, and read it after the loop",
};
const COUNTS_COPIES: Miss = Miss {
    cause: "UNION ALL counts every path, and the result is read in full",
    remedy: "use UNION, or read only DISTINCT rows or the min or max of one column",
};

/// What a run has done.
#[derive(Default)]
pub(super) struct Outcome {
    pub(super) has_kernels: bool,
    pub(super) missed: Vec<(LocalId, Miss)>,
}

pub(super) fn run(query: &mut Query) -> Outcome {
    let mut mentions: HashMap<ColumnId, usize> = HashMap::default();
    let mut mention = |id| *mentions.entry(id).or_default() += 1;
    query.output.columns.iter().copied().for_each(&mut mention);
    query.output.rel.rewrite(&mut |rel| {
        rel.exprs().into_iter().flat_map(Expr::columns).for_each(&mut mention);
        rel.ids_mut().into_iter().for_each(|id| mention(*id));
    });
    let (reads, lets, varying, outcome) = Default::default();
    let mut finder = Finder { pool: &mut query.columns, mentions, reads, lets, varying, outcome };
    finder.visit(&mut query.output.rel, Demand::Bag);
    finder.outcome
}

struct Finder<'a> {
    pool: &'a mut Columns,
    /// How often each column is named in the query, its definition included.
    mentions: HashMap<ColumnId, usize>,
    /// What the readers of each binding demand of it, by position.
    reads: HashMap<LocalId, Demand>,
    /// The bindings in scope that do not recurse.
    lets: Vec<Binding>,
    /// The names that are defined inside the loops around the node in hand.
    varying: Vec<LocalId>,
    outcome: Outcome,
}

impl Finder<'_> {
    /// Visits the readers of a binding before its value.
    fn visit(&mut self, rel: &mut Rel, demand: Demand) {
        match rel {
            Rel::Get { source: Source::Local(id), columns } => {
                let demand = demand.by_position(columns);
                let agreed = self.reads.get(id).map_or(demand, |other| other.with(demand));
                self.reads.insert(*id, agreed);
            }
            Rel::Let { binding, body } => {
                if !self.varying.is_empty() {
                    self.varying.push(binding.id);
                }
                let in_scope = mirror::is_plain(&binding.value.rel);
                self.lets.extend(in_scope.then(|| (**binding).clone()));
                self.visit(body, demand);
                self.lets.truncate(self.lets.len() - usize::from(in_scope));
                let demand = self.demand_on(binding.id).by_column(&binding.value.columns);
                self.visit(&mut binding.value.rel, demand);
            }
            Rel::Loop { bindings, body, .. } => {
                let outer = self.varying.len();
                if outer > 0 {
                    self.varying.extend(bindings.iter().map(|binding| binding.id));
                }
                self.visit(body, demand);
                self.varying.truncate(outer);
                self.replace_loop(rel);
            }
            _ => {
                let demands = demand.on_children(rel);
                for (child, demand) in rel.children_mut().into_iter().zip(demands) {
                    self.visit(child, demand);
                }
            }
        }
    }

    fn demand_on(&self, binding: LocalId) -> Demand {
        self.reads.get(&binding).copied().unwrap_or(Demand::Bag)
    }

    fn replace_loop(&mut self, rel: &mut Rel) {
        let is_nested = rel.locals_read().iter().any(|id| self.varying.contains(id));
        let Rel::Loop { bindings, limit, body } = rel else { return };
        let found = match *limit {
            RecursionLimit::Guard(_) if is_nested => Err(NESTED),
            RecursionLimit::Guard(guard) => self.untangle(bindings.clone(), body, guard),
            _ => Err(EXPLICIT_LIMIT),
        };
        match found {
            Ok(mut sequence) => {
                self.outcome.has_kernels = true;
                for binding in sequence.iter_mut().rev() {
                    self.visit(&mut binding.value.rel, Demand::Bag);
                }
                *rel = body.take().under(sequence);
            }
            Err(miss) => {
                self.outcome.missed.push((bindings[0].id, miss));
                if let ([binding], RecursionLimit::Guard(_)) = (&mut bindings[..], *limit)
                    && let Demand::Best(best) = self.demand_on(binding.id)
                    && best.ignores_nulls
                {
                    self.outcome.has_kernels |=
                        stagger::merge_in_loop(binding, best.column.0, best.greatest, self.pool);
                }
                let outer = self.varying.len();
                self.varying.extend(bindings.iter().map(|binding| binding.id));
                bindings.iter_mut().for_each(|it| self.visit(&mut it.value.rel, Demand::Bag));
                self.varying.truncate(outer);
            }
        }
    }

    /// Puts a loop's bindings in a sequence, each computed in full before the next.
    ///
    /// A recursive binding then sees only the final value of those before it, where it used to see
    /// every round's. That is the same if those values only ever add to its seeds and edges.
    fn untangle(
        &mut self,
        mut bindings: Vec<Binding>,
        body: &mut Rel,
        guard: u32,
    ) -> Result<Vec<Binding>, Miss> {
        let is_alone = bindings.len() == 1;
        let (mut sequence, mut growing, mut changing) = (Vec::new(), Vec::new(), Vec::new());
        while !bindings.is_empty() {
            let reads_others = |binding: &Binding| {
                let is_other =
                    |id: &LocalId| bindings.iter().any(|it| it.id == *id && it.id != binding.id);
                binding.value.rel.locals_read().iter().any(is_other)
            };
            let Some(at) = bindings.iter().position(|binding| !reads_others(binding)) else {
                inline_one(&mut bindings, body, self.pool).ok_or(ENTANGLED)?;
                continue;
            };
            let mut binding = bindings.remove(at);
            let only_adds = |rel: &Rel| {
                adds_only(rel, &growing)
                    && !rel.locals_read().iter().any(|id| changing.contains(id))
            };
            let grows = if binding.value.rel.locals_read().contains(&binding.id) {
                let demand = if is_alone { self.demand_on(binding.id) } else { Demand::Bag };
                let (kernel, merge) = self.kernel(&binding, demand, body, guard)?;
                let mut fits = true;
                kernel.value.rel.walk(&mut |rel| match rel {
                    Rel::Fixpoint { inputs, .. } => {
                        fits &= inputs.iter().all(|it| only_adds(&it.rel))
                    }
                    Rel::Let { binding, .. } if !has_kernel(&binding.value.rel) => {
                        let read = binding.value.rel.locals_read();
                        fits &=
                            !read.iter().any(|id| growing.contains(id) || changing.contains(id));
                    }
                    _ => {}
                });
                if !fits {
                    return Err(ENTANGLED);
                }
                binding = kernel;
                merge.value.is_none()
            } else {
                only_adds(&binding.value.rel)
            };
            if grows { &mut growing } else { &mut changing }.push(binding.id);
            sequence.push(binding);
        }
        Ok(sequence)
    }

    /// The binding with a kernel for its value. If a trail is dropped, `body` loses its tests of it.
    fn kernel(
        &mut self,
        binding: &Binding,
        demand: Demand,
        body: &mut Rel,
        guard: u32,
    ) -> Result<(Binding, Merge), Miss> {
        self.kernel_as_written(binding, demand, body, guard).or_else(|miss| {
            let (inner, outer) = rotate::rotate(binding, self.pool).ok_or(miss)?;
            let (inner, merge) = self.kernel_as_written(&inner, Demand::Bag, body, guard)?;
            let value = Output { rel: outer.rel.under(vec![inner]), columns: outer.columns };
            Ok((Binding { id: binding.id, value }, merge))
        })
    }

    fn kernel_as_written(
        &mut self,
        binding: &Binding,
        demand: Demand,
        body: &mut Rel,
        guard: u32,
    ) -> Result<(Binding, Merge), Miss> {
        let own = Merge::of(&binding.value);
        let mut legs = Legs::of(binding, own.as_ref().and_then(|merge| merge.value), self.pool)?;
        let mut plain_body = body.clone();
        let mut merges = Vec::new();
        let mut columns: Vec<usize> = (0..binding.value.columns.len()).collect();
        if demand != Demand::Bag && own.as_ref().is_none_or(|merge| merge.value.is_none()) {
            trail::remove(&mut legs, &mut columns, binding.id, &mut plain_body, &self.mentions);
            let read = positions_read(&plain_body, binding.id);
            // Any column that no reader wants may as well be merged away.
            let unread = columns.iter().filter(|at| !read.contains(at));
            let spare =
                unread.flat_map(|&at| [false, true].map(|greatest| Extreme::of(at, greatest)));
            let wanted = if let Demand::Best(best) = demand { Some(best) } else { None };
            let values = wanted.into_iter().chain(spare).map(Some).chain([None]);
            merges.extend(values.map(|value| Merge::over(&columns, value)));
        } else {
            merges.extend(own);
        }
        let mut first_miss = None;
        for merge in merges {
            match shape::kernel(binding, legs.clone(), &merge, guard, &self.lets, self.pool) {
                Ok(value) => {
                    *body = plain_body;
                    return Ok((Binding { id: binding.id, value }, merge));
                }
                Err(miss) => first_miss = first_miss.or(Some(miss)),
            }
        }
        let is_bag = matches!(binding.value.rel, Rel::Union { .. });
        Err(first_miss.unwrap_or(if is_bag { COUNTS_COPIES } else { legs::NO_MERGE }))
    }
}

/// Writes a binding into its only reader. That makes no round's delay count, which is sound once
/// the reader proves monotone in what is left.
fn inline_one(bindings: &mut Vec<Binding>, body: &Rel, pool: &Columns) -> Option<()> {
    let readers = |id: LocalId| -> Vec<usize> {
        let reads = bindings.iter().enumerate().flat_map(|(at, binding)| {
            binding
                .value
                .rel
                .locals_read()
                .into_iter()
                .filter(move |&read| read == id)
                .map(move |_| at)
        });
        reads.collect()
    };
    let (at, reader) = bindings.iter().enumerate().find_map(|(at, binding)| {
        let is_free = !body.locals_read().contains(&binding.id);
        match readers(binding.id)[..] {
            [only] if only != at && is_free => Some((at, only)),
            _ => None,
        }
    })?;
    let mut binding = bindings[at].clone();
    super::locals::inline(&mut binding, &mut bindings[reader].value.rel, pool);
    bindings.remove(at);
    Some(())
}

/// Whether it only gains rows as these names do.
fn adds_only(rel: &Rel, names: &[LocalId]) -> bool {
    let keeps_rows = match rel {
        Rel::Reduce { aggregates, .. } => aggregates.is_empty(),
        Rel::Get { .. } | Rel::Map { .. } | Rel::Filter { .. } | Rel::FlatMap { .. } => true,
        Rel::Join { .. } | Rel::Union { .. } => true,
        _ => false,
    };
    !rel.locals_read().iter().any(|id| names.contains(id))
        || keeps_rows && rel.children().into_iter().all(|child| adds_only(child, names))
}

fn has_kernel(rel: &Rel) -> bool {
    matches!(rel, Rel::Fixpoint { .. }) || rel.children().into_iter().any(has_kernel)
}

fn positions_read(body: &Rel, binding: LocalId) -> Vec<usize> {
    let mut read = Vec::new();
    body.walk(&mut |rel| {
        if let Rel::Get { source, columns } = rel
            && *source == Source::Local(binding)
        {
            read.extend(columns.iter().map(|&(at, _)| at));
        }
    });
    read
}
