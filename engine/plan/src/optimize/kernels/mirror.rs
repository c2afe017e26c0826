//! Finds edges that come in both directions, and seeds that are only the ends of the edges.
//!
//! The kernel then gets each edge once, and no such seeds. Symmetry also allows union-find.

use super::shape::select;
use crate::fixpoint::Fixpoint;
use crate::{Binding, ColumnId, Columns, Expr, Output, Rel, Source};

const MOST_STRANDS: usize = 32;
const LARGEST_EXPR: usize = 100;

/// Some rows of a source, projected. Its expressions read the source by position.
#[derive(Clone)]
struct Strand {
    source: Source,
    /// A column that stands for each position, for its name and type.
    read: Vec<(usize, ColumnId)>,
    filters: Vec<Expr>,
    exprs: Vec<Expr>,
}

/// `lets` are bindings in scope, which it may look into.
pub(super) fn simplify(
    plan: &mut Fixpoint,
    seeds: &mut Vec<Output>,
    edges: &mut Vec<Output>,
    lets: &[Binding],
    pool: &mut Columns,
) {
    let unravel = |output: &Output, pool: &Columns| {
        strands(
            &output.rel,
            Vec::new(),
            output.columns.iter().map(|&id| pool.expr(id)).collect(),
            lets,
        )
    };
    let all: Option<Vec<Vec<Strand>>> = edges.iter().map(|edges| unravel(edges, pool)).collect();
    let Some(all) = all.map(|all| all.concat()) else { return };
    let width = plan.node.len();
    let reversed = |strand: &Strand| {
        let mut reversed = strand.clone();
        reversed.exprs[..2 * width].rotate_left(width);
        reversed
    };
    if all.iter().all(|strand| reversed(strand).is_among(&all)) {
        let mut half: Vec<Strand> = Vec::new();
        for strand in &all {
            if !strand.is_among(&half) && !reversed(strand).is_among(&half) {
                half.push(strand.clone());
            }
        }
        *edges = half.into_iter().map(|strand| strand.into_output(pool)).collect();
        plan.symmetric = true;
    }

    let is_own_label =
        |ty: &tidewell_data::Type| width == 1 && plan.node[0].is_own_key() && plan.node[0] == *ty;
    if !plan.group.is_empty() || !plan.value.as_ref().is_none_or(|value| is_own_label(&value.ty)) {
        return;
    }
    let as_seed = |strand: &Strand| {
        let (end, copies) = (&strand.exprs[..width], 1 + usize::from(plan.value.is_some()));
        Strand { exprs: vec![end; copies].concat(), ..strand.clone() }
    };
    let ends: Vec<Strand> =
        all.iter().flat_map(|it| [as_seed(it), as_seed(&reversed(it))]).collect();
    let unravelled: Vec<_> = seeds.iter().map(|seeds| unravel(seeds, pool)).collect();
    let given: Vec<Strand> = unravelled.iter().flatten().flatten().cloned().collect();
    if ends.iter().all(|end| end.is_among(&given)) {
        let mut whole = unravelled.iter();
        seeds.retain(|_| whole.next().is_some_and(Option::is_none));
        let others = given.into_iter().filter(|strand| !strand.is_among(&ends));
        seeds.extend(others.map(|strand| strand.into_output(pool)));
        plan.ends_are_seeds = true;
    }
}

/// Whether it is made only of what [`strands`] sees through.
pub(super) fn is_plain(rel: &Rel) -> bool {
    let is_transparent = match rel {
        Rel::Reduce { aggregates, .. } => aggregates.is_empty(),
        _ => matches!(
            rel,
            Rel::Get { .. } | Rel::Map { .. } | Rel::Filter { .. } | Rel::Union { .. }
        ),
    };
    is_transparent
        && !rel.exprs().into_iter().any(Expr::is_fallible)
        && rel.children().into_iter().all(is_plain)
}

/// `exprs` for the rows of `rel` that pass `filters`, but for the number of copies.
fn strands(
    rel: &Rel,
    mut filters: Vec<Expr>,
    mut exprs: Vec<Expr>,
    lets: &[Binding],
) -> Option<Vec<Strand>> {
    let renamed = |items: &[Expr], to: &dyn Fn(ColumnId) -> ColumnId| {
        let mut items = items.to_vec();
        items.iter_mut().for_each(|expr| expr.rename(to));
        items
    };
    if filters.iter().chain(&exprs).any(|expr| expr.size() > LARGEST_EXPR)
        || rel.exprs().into_iter().any(Expr::is_fallible)
    {
        return None;
    }
    match rel {
        Rel::Map { input, computed } => {
            for (id, value) in computed.iter().rev() {
                for expr in filters.iter_mut().chain(&mut exprs) {
                    expr.substitute(*id, value);
                    (expr.size() <= LARGEST_EXPR).then_some(())?;
                }
            }
            strands(input, filters, exprs, lets)
        }
        Rel::Filter { input, predicates } => {
            strands(input, [predicates.clone(), filters].concat(), exprs, lets)
        }
        Rel::Reduce { input, aggregates, .. } if aggregates.is_empty() => {
            strands(input, filters, exprs, lets)
        }
        Rel::Union { inputs, columns } => {
            let mut all = Vec::new();
            for input in inputs {
                let own =
                    |id| columns.iter().position(|&c| c == id).map_or(id, |at| input.columns[at]);
                all.extend(strands(
                    &input.rel,
                    renamed(&filters, &own),
                    renamed(&exprs, &own),
                    lets,
                )?);
                (all.len() <= MOST_STRANDS).then_some(())?;
            }
            Some(all)
        }
        Rel::Get { source, columns } => {
            let position =
                |id| columns.iter().find(|(_, read)| *read == id).map_or(0, |&(at, _)| at);
            let bound =
                lets.iter().find(|it| Source::Local(it.id) == *source && is_plain(&it.value.rel));
            if let Some(Binding { value, .. }) = bound {
                let own = |id| value.columns[position(id)];
                return strands(&value.rel, renamed(&filters, &own), renamed(&exprs, &own), lets);
            }
            let own = |id| ColumnId(position(id));
            let (filters, exprs) = (renamed(&filters, &own), renamed(&exprs, &own));
            Some(vec![Strand { source: *source, read: columns.clone(), filters, exprs }])
        }
        _ => None,
    }
}

impl Strand {
    fn is_among(&self, others: &[Self]) -> bool {
        let implies =
            |a: &Self, b: &Self| b.filters.iter().all(|filter| a.filters.contains(filter));
        others.iter().any(|other| {
            self.source == other.source
                && self.exprs.iter().zip(&other.exprs).all(|(a, b)| a.same_as(b))
                && implies(self, other)
                && implies(other, self)
        })
    }

    fn into_output(mut self, pool: &mut Columns) -> Output {
        let id =
            |at: ColumnId| self.read.iter().find(|(read, _)| *read == at.0).map_or(at, |it| it.1);
        self.filters.iter_mut().chain(&mut self.exprs).for_each(|expr| expr.rename(id));
        let get = Rel::Get { source: self.source, columns: self.read };
        select(vec![get], self.filters, self.exprs, pool)
    }
}
