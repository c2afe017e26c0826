//! Cuts a chain of row-by-row work at each comparison with the clock.

use std::sync::Arc;

use super::Lowering;
use super::stage::Chain;
use crate::physical::{Node, Operator, Step, Timed};
use crate::temporal::clock_side;
use crate::{ColumnId, Expr, Mode, Op};

impl Lowering<'_> {
    /// Takes out of a chain all its steps up to the last comparison with the clock.
    pub(super) fn timed(&mut self, chain: &mut Chain) -> Option<Node> {
        let mut node = None;
        while self.mode == Mode::Maintained
            && let Some((below, plan, columns)) = self.cut(chain)
        {
            let rows = match node {
                Some(input) => below.over(input),
                None => self.lower_chain(below),
            };
            node = Some(Node::new(Operator::Timed(Box::new(rows), Arc::new(plan)), columns));
        }
        node
    }

    /// Gives what precedes the first comparison, the comparison's operator, and its columns.
    fn cut(&mut self, chain: &mut Chain) -> Option<(Chain, Timed, Vec<ColumnId>)> {
        let is_timed = |expr: &Expr| expr.any(&|part| clock_side(part).is_some());
        let at = chain.steps.iter().position(|(step, _)| step.exprs().iter().any(is_timed))?;
        let mut steps: Vec<_> = chain.steps.drain(..at).collect();
        let step = &mut chain.steps[0].0;
        let mut whole = None;
        if let Step::Filter(predicates) = step {
            // A row that another predicate drops need not be kept. One that can fail stays behind
            // its guards.
            let mut first: Vec<_> =
                predicates.drain(..predicates.iter().position(is_timed)?).collect();
            first.extend(predicates.extract_if(.., |it| !it.is_fallible() && !it.reads_clock()));
            steps.push((Step::Filter(first), None));
            whole = clock_side(&predicates[0]).map(|_| predicates.remove(0));
        }
        let mark = whole.is_none().then(|| self.pool.add("", tidewell_data::Type::Bool));
        if let Some(mark) = mark {
            let mut replace = |part: &mut Expr| {
                if whole.is_none() && clock_side(part).is_some() {
                    whole = Some(std::mem::replace(part, self.pool.expr(mark)));
                }
            };
            step.exprs_mut().iter_mut().for_each(|expr| expr.rewrite(&mut replace));
        }
        let side = clock_side(whole.as_ref()?)?;
        let Expr { op: Op::Compare(comparison), mut args, .. } = whole? else { return None };
        let (clock, value) = (args.remove(side), args.remove(0));
        let subject = value.as_column().unwrap_or_else(|| {
            let id = self.pool.add("", value.ty.clone());
            steps.push((Step::Compute(value), Some(id)));
            id
        });
        for steps in [&mut steps, &mut chain.steps] {
            steps.retain(|(step, _)| !step.exprs().is_empty());
        }

        let mut columns = chain.wanted();
        columns.retain(|&id| Some(id) != mark);
        let below =
            Chain { base: chain.base.take(), steps, output: [&[subject], &columns[..]].concat() };
        columns.extend(mark);
        let comparison = if side == 0 { comparison.flip() } else { comparison };
        Some((below, Timed { comparison, clock, marks: mark.is_some() }, columns))
    }
}
