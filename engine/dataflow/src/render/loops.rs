//! Renders loops, and the stateful operators inside them.

use std::sync::Arc;

use tidewell_plan::RecursionLimit;
use tidewell_plan::physical::{self, Accumulate, Node, Operator, Stagger};

use super::{Collection, Renderer};
use crate::kernel::Kernel;
use crate::recursion::{self, Arranged, Bound, Level, Logic, Shape, Variable};

impl<'scope> Renderer<'scope, '_> {
    pub(super) fn differential_loop(&mut self, of: &physical::Loop) {
        let staggered = of.bindings.iter().any(|(_, value)| value.has_own_stagger());
        let period = if staggered { Stagger::PHASE_ROUNDS } else { u32::MAX };
        let bound = Bound { level: Level(self.depth), limit: of.limit, period, first_round: 0 };
        self.depth += 1;
        if !self.rotated_bindings(of, bound) {
            self.bindings(of, bound);
        }
        self.depth -= 1;
        for (id, _) in of.bindings.iter().filter(|(id, _)| of.body.reads(*id)) {
            let result = recursion::leave(self.locals[id].clone(), bound.level);
            self.locals.insert(*id, result);
        }
    }

    /// The binding at position `at`, as it was in the round before.
    pub(super) fn variable(
        &mut self,
        of: &physical::Loop,
        at: usize,
    ) -> (Variable<'scope>, Collection<'scope>) {
        let (id, value) = &of.bindings[at];
        let (variable, previous) = Variable::new(self.scope, value.width());
        if !of.bindings[..=at].iter().any(|(_, earlier)| earlier.reads(*id)) {
            self.loose_ends.push(previous.stream.clone());
        }
        (variable, previous)
    }

    /// Counts a trace toward the view's memory.
    fn measured(&self, arranged: Arranged<'scope>) -> Arranged<'scope> {
        recursion::measure(&arranged, &self.context);
        arranged
    }

    pub(super) fn join_in_loop(
        &mut self,
        sides: &[Node; 2],
        plan: &Arc<physical::Join>,
    ) -> Collection<'scope> {
        let mut sides = sides.each_ref().map(|side| self.render(side));
        // It is enough that one side leaves out NULL keys, but one must.
        let reused = sides.iter().position(|side| side.arranged_by(plan.keys));
        let arranged = [0, 1].map(|at| match sides[at].arranged.take() {
            Some((arranged, _)) if reused == Some(at) => arranged,
            _ => {
                let shape =
                    Shape { keys: plan.keys, strict: plan.strict.clone(), ..Shape::default() };
                self.measured(recursion::arrange(sides[at].clone(), shape))
            }
        });
        recursion::join(arranged, plan, &self.context)
    }

    pub(super) fn first_in_loop(
        &self,
        rows: Collection<'scope>,
        shape: Shape,
    ) -> Collection<'scope> {
        let (keys, width) = (shape.keys, rows.columns.len());
        let rows = self.measured(recursion::arrange(rows, shape));
        let firsts = self.measured(recursion::reduce(rows, Logic::First, &self.context));
        let flat = recursion::flatten(firsts.clone(), keys, width, &self.context);
        Collection { arranged: Some((firsts, keys)), ..flat }
    }

    pub(super) fn kernel_in_loop(
        &self,
        rows: Collection<'scope>,
        keys: usize,
        width: usize,
        new: Box<dyn Fn() -> Box<dyn Kernel>>,
    ) -> Collection<'scope> {
        let logic = Logic::Kernel { new, keys, width: rows.columns.len() };
        let groups = self.measured(recursion::arrange(rows, Shape { keys, ..Shape::default() }));
        recursion::flatten(
            self.measured(recursion::reduce(groups, logic, &self.context)),
            keys,
            width,
            &self.context,
        )
    }

    fn bindings(&mut self, of: &physical::Loop, bound: Bound) {
        let mut variables = Vec::new();
        for (at, (id, _)) in of.bindings.iter().enumerate() {
            let (variable, previous) = self.variable(of, at);
            self.locals.insert(*id, previous);
            variables.push(variable);
        }
        for ((id, node), variable) in of.bindings.iter().zip(variables) {
            let mut value = self.render(node);
            // Changes that cancel must do so before they go round, or the loop never ends.
            if !matches!(node.operator, Operator::Reduce(..) | Operator::TopK(..)) {
                let width = node.width();
                let summed = recursion::arrange(value, Shape { keys: width, ..Shape::default() });
                value = recursion::flatten(summed, width, width, &self.context);
            }
            variable.set(value.clone(), bound, &self.context);
            self.locals.insert(*id, value);
        }
    }

    /// For `x = reduce(f(x))`, sends `f(x)` around the loop in place of `x`. The values are the same,
    /// each one round later, and a join in `f` can read the reduction's own arrangement.
    fn rotated_bindings(&mut self, of: &physical::Loop, bound: Bound) -> bool {
        let ([(id, node)], RecursionLimit::Guard(_)) = (&of.bindings[..], of.limit) else {
            return false;
        };
        let Operator::Reduce(input, plan) = &node.operator else { return false };
        let Some(shape) = first_shape(input, plan).filter(|_| input.reads(*id)) else {
            return false;
        };
        let (variable, candidates) = Variable::new(self.scope, input.width());
        let value = self.metered(node, |this| this.first_in_loop(candidates, shape));
        self.locals.insert(*id, value);
        let candidates = self.render(input);
        variable.set(candidates, Bound { first_round: 1, ..bound }, &self.context);
        true
    }
}

/// The order in which each group's first row is the reduction's whole result, if there is one.
pub(super) fn first_shape(input: &Node, plan: &physical::Reduce) -> Option<Shape> {
    let keys = plan.keys;
    let directions = match &plan.aggregates[..] {
        [] => Vec::new(),
        [only] => match only.function {
            Accumulate::First(by) if by.column == keys && only.value == keys => vec![by.direction],
            _ => return None,
        },
        _ => return None,
    };
    (input.width() == keys + directions.len()).then(|| Shape {
        keys,
        directions,
        ..Shape::default()
    })
}
