//! From the optimized relational plan to the physical one.
//!
//! Each node is asked for a list of expressions, and gives exactly those, so the consumer decides
//! the order of columns. This is also where keys are made canonical.

mod access;
mod group;
mod join;
mod stage;
mod threshold;
mod timed;
mod window;

use std::collections::HashMap;
use std::sync::Arc;

use crate::optimize::estimate::Estimator;
use crate::physical::{self, Node, Operator, Plan};
use crate::{Arrangement, ColumnId, Columns, Expr, LocalId, Mode, Output, Query, Rel, Source, Top};

pub(crate) fn run(
    query: Query,
    mode: Mode,
    estimator: &Estimator,
    inputs: Vec<Arrangement>,
) -> Plan {
    let Query { output: Output { mut rel, columns }, order, columns: pool } = query;
    if !order.is_empty() && !is_ordered(&rel, &order) {
        let none = || Expr::null(tidewell_data::Type::Int8);
        let top = Top {
            group: Vec::new(),
            order,
            tiebreak: Vec::new(),
            limit: none(),
            offset: none(),
            ties: false,
        };
        rel = Rel::TopK { input: Box::new(rel), top: Box::new(top) };
    }
    let mut lowering =
        Lowering { pool, mode, estimator, inputs, locals: HashMap::new(), variables: Vec::new() };
    let root = lowering.output(Output { rel, columns });
    Plan {
        root,
        plain: None,
        unmerged: None,
        missed_kernels: Vec::new(),
        inputs: lowering.inputs,
        names: lowering.pool,
    }
}

fn is_ordered(rel: &Rel, order: &[tidewell_data::sort::SortKey<ColumnId>]) -> bool {
    match rel {
        Rel::TopK { top, .. } => top.group.is_empty() && !top.ties && top.order == order,
        Rel::Map { input, .. } | Rel::Let { body: input, .. } | Rel::Loop { body: input, .. } => {
            is_ordered(input, order)
        }
        _ => false,
    }
}

struct Lowering<'a> {
    pool: Columns,
    mode: Mode,
    estimator: &'a Estimator,
    inputs: Vec<Arrangement>,
    /// The columns of each binding.
    locals: HashMap<LocalId, Vec<ColumnId>>,
    /// The variables of the loops around the node in hand.
    variables: Vec<LocalId>,
}

impl Lowering<'_> {
    fn output(&mut self, output: Output) -> Node {
        let exprs = self.exprs(&output.columns);
        self.select(output.rel, exprs)
    }

    /// Whether rows reach the node in hand once, and in an order that is worth keeping.
    fn runs_in_order(&self) -> bool {
        self.mode == Mode::Once && self.variables.is_empty()
    }

    fn exprs(&self, columns: &[ColumnId]) -> Vec<Expr> {
        columns.iter().map(|&id| self.pool.expr(id)).collect()
    }

    /// A node that has at least the `wanted` columns, for anything but a map, filter or repeat.
    fn node(&mut self, rel: Rel, wanted: Vec<ColumnId>) -> Node {
        let (operator, columns) = match rel {
            Rel::Values { columns, rows } => (Operator::Values(Arc::new(rows)), columns),
            Rel::Get { source: Source::Local(id), columns: read } => {
                let mut columns: Vec<_> =
                    self.locals[&id].iter().map(|&id| self.pool.add_like(id)).collect();
                read.into_iter().for_each(|(at, id)| columns[at] = id);
                (Operator::Get(id), columns)
            }
            Rel::Get { source: Source::Stored(id), columns } => {
                let arrangement = self.estimator.stored(id).arrangements[0].clone();
                return self.scan(arrangement, &columns, wanted, None);
            }
            Rel::Let { binding, body } => {
                self.locals.insert(binding.id, binding.value.columns.clone());
                let value = Box::new(self.output(binding.value));
                let body = Box::new(self.output(Output { rel: *body, columns: wanted.clone() }));
                (Operator::Let { id: binding.id, value, body }, wanted)
            }
            Rel::Loop { bindings, limit, body } => {
                let outer = self.variables.len();
                self.variables.extend(bindings.iter().map(|binding| binding.id));
                self.locals.extend(
                    bindings.iter().map(|binding| (binding.id, binding.value.columns.clone())),
                );
                let bindings = bindings
                    .into_iter()
                    .map(|binding| (binding.id, self.output(binding.value)))
                    .collect();
                self.variables.truncate(outer);
                let body = self.output(Output { rel: *body, columns: wanted.clone() });
                (Operator::Loop(Arc::new(physical::Loop { bindings, limit, body })), wanted)
            }
            Rel::FlatMap { input, function, mut args, mut columns, ordinal } => {
                let (width, numbered) = (columns.len(), ordinal.is_some());
                columns.extend(ordinal);
                let mut kept = wanted;
                kept.retain(|id| !columns.contains(id));
                let read =
                    kept.iter().copied().chain(args.iter().flat_map(Expr::columns)).collect();
                let input = self.output(Output { rel: *input, columns: read });
                let positions = stage::positions(&input.columns);
                args.iter_mut().for_each(|arg| arg.rename(|id| ColumnId(positions[&id])));
                let plan = physical::FlatMap { function, args, kept: kept.len(), width, numbered };
                (Operator::FlatMap(Box::new(input), Arc::new(plan)), [kept, columns].concat())
            }
            Rel::Join { inputs, predicates } => return self.join(inputs, predicates, wanted),
            Rel::Reduce { input, keys, aggregates } => {
                return self.reduce(*input, &keys, aggregates, &wanted);
            }
            Rel::TopK { input, top } => return self.top_k(*input, *top, wanted),
            Rel::Union { inputs, columns } => {
                let positions = stage::positions(&columns);
                let branch = |input: Output| {
                    let columns = wanted.iter().map(|id| input.columns[positions[id]]).collect();
                    self.output(Output { rel: input.rel, columns })
                };
                (Operator::Union(inputs.into_iter().map(branch).collect()), wanted)
            }
            Rel::Stagger { input, keys, value, best } => {
                let plan = physical::Stagger { keys: keys.len(), best };
                let columns = [keys, vec![value]].concat();
                let input = self.output(Output { rel: *input, columns: columns.clone() });
                (Operator::Stagger(Box::new(input), plan), columns)
            }
            Rel::Fixpoint { inputs, plan, columns } => (
                Operator::Fixpoint(Box::new(inputs.map(|input| self.output(input))), plan),
                columns,
            ),
            Rel::Window { input, window } => return self.window(*input, *window, wanted),
            Rel::OuterJoin { .. } | Rel::Apply { .. } => unreachable!("it has been rewritten"),
            Rel::Passing { .. } => unreachable!("it is the left of a join"),
            Rel::Map { .. } | Rel::Filter { .. } | Rel::Repeat { .. } => {
                return self.output(Output { rel, columns: wanted });
            }
        };
        Node::new(operator, columns)
    }
}
