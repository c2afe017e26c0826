//! Recognizes a comparison with a single changing value. As a join and a filter, it would visit
//! every row each time that the value moves.

use super::Lowering;
use super::stage::Chain;
use crate::physical::{Node, Operator, Step, Threshold};
use crate::{Comparison, Expr, Mode, Op, Rel};

impl Lowering<'_> {
    /// Takes the comparison out of a chain that starts with it, and reads the value nowhere else.
    pub(super) fn threshold(&mut self, chain: &mut Chain) -> Option<Node> {
        let Rel::Join { inputs, predicates } = &chain.base else { return None };
        if self.mode == Mode::Once || !self.variables.is_empty() || !predicates.is_empty() {
            return None;
        }
        let single = inputs.iter().rposition(has_one_row_at_most)?;
        let (values, rows) = (inputs[single].columns(), inputs[1 - single].columns());
        let (Step::Filter(filters), _) = chain.steps.first_mut()? else { return None };
        let Expr { op: Op::Compare(comparison), args, .. } = filters.first()? else { return None };
        let reads = |at: usize, side: &[_]| args[at].reads_only(|id| side.contains(&id));
        let at = (0..2).find(|&at| reads(at, &rows) && reads(1 - at, &values))?;
        let (keeps_greater, keeps_equal) =
            match if at == 0 { *comparison } else { comparison.flip() } {
                Comparison::Lt => (false, false),
                Comparison::Le => (false, true),
                Comparison::Gt => (true, false),
                Comparison::Ge => (true, true),
                _ => return None,
            };
        let (subject, value) = (args[at].clone(), args[1 - at].clone());
        let settled = filters.remove(0);
        let mut wanted = chain.wanted();
        if wanted.iter().any(|id| values.contains(id)) {
            if let Some((Step::Filter(filters), _)) = chain.steps.first_mut() {
                filters.insert(0, settled);
            }
            return None;
        }
        chain.steps.retain(|(step, _)| !step.exprs().is_empty());
        wanted.retain(|&id| subject.as_column() != Some(id));
        let Rel::Join { mut inputs, .. } = chain.base.take() else { return None };
        let value = self.select(inputs.remove(single), vec![value]);
        let exprs = [vec![subject], self.exprs(&wanted)].concat();
        let rows = self.select(inputs.remove(0), exprs);
        let (columns, plan) =
            (rows.columns.clone(), Threshold { keeps_greater, keeps_equal, width: rows.width() });
        Some(Node::new(Operator::Threshold(Box::new([rows, value]), plan), columns))
    }
}

fn has_one_row_at_most(rel: &Rel) -> bool {
    match rel {
        Rel::Map { input, .. } | Rel::Filter { input, .. } => has_one_row_at_most(input),
        Rel::Reduce { keys, .. } => keys.is_empty(),
        _ => false,
    }
}
