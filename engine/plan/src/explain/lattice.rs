//! Puts the marks of the monotonicity analysis into words.

use tidewell_data::Type;

use super::words::Words;
use crate::fixpoint::Method;
use crate::physical::{Node, Operator};
use crate::{Columns, Expr, Growth, Lattice, Role};

/// The lattice in which a node's output grows. `names` are those of its columns.
pub(super) fn name(node: &Node, names: &[String], pool: &Columns) -> String {
    let roles = match &node.fact.growth {
        Growth::Appends if node.fact.is_set() => return "set".to_owned(),
        Growth::Appends | Growth::Changes => return "bag".to_owned(),
        Growth::Best => return "top-k".to_owned(),
        Growth::Grows(roles) => roles,
    };
    let (mut keys, mut values) = (Vec::new(), Vec::new());
    for ((role, name), &id) in roles.iter().zip(names).zip(&node.columns) {
        let Role::Grows(lattice) = *role else {
            keys.extend((!keys.contains(name)).then(|| name.clone()));
            continue;
        };
        let lattice = match (lattice, pool.ty(id)) {
            (Lattice::Min, Type::Bool) => "bool_and",
            (Lattice::Max, Type::Bool) => "bool_or",
            (Lattice::Min, _) => "min",
            (Lattice::Max, _) => "max",
            (Lattice::BitOr, _) => "bit_or",
            (Lattice::BitAnd, _) => "bit_and",
            (Lattice::SetUnion, _) => "set_union",
            (Lattice::SetIntersect, _) => "set_intersect",
            (Lattice::MinBy(rank), _) => &format!("min_by({})", names[rank]),
            (Lattice::MaxBy(rank), _) => &format!("max_by({})", names[rank]),
        };
        values.push(format!("{name} in {lattice}"));
    }
    match (keys.join(", "), values.join(", ")) {
        (_, values) if values.is_empty() => "set".to_owned(),
        (keys, values) if keys.is_empty() => format!("({values})"),
        (keys, values) => format!("map ({keys}) to ({values})"),
    }
}

/// Whether the node applies a function to a column of `input` that grows.
pub(super) fn reads_values(node: &Node, input: &Node) -> bool {
    let reads =
        |expr: &Expr| !expr.reads_only(|id| !matches!(input.growth.role(id.0), Role::Grows(_)));
    matches!(&node.operator, Operator::Stage(_, stage)
        if stage.steps.iter().flat_map(|step| step.exprs()).any(reads))
}

/// What the operator does differently for its marks, if they hold.
pub(super) fn method(node: &Node, marks_hold: bool, words: &mut Words<'_>) -> Option<String> {
    let grows = |input: &Node| marks_hold && input.growth.is_monotone();
    let winners = "keeps only winners".to_owned();
    match &node.operator {
        Operator::Fixpoint(inputs, plan) => {
            let appends = marks_hold && inputs.iter().all(|input| input.growth == Growth::Appends);
            let method = match plan.method(appends) {
                Method::UnionFind => "union-find",
                Method::Worklist => "worklist",
                Method::Repair => "repair on delete",
            };
            Some(method.to_owned())
        }
        Operator::Reduce(input, plan) if grows(input) => {
            let top = node.top.as_ref().filter(|top| !top.predicates.is_empty()).map(|top| {
                let names = words.names(node);
                let condition = words.conjunction(&top.predicates, &names);
                if top.unread.len() == plan.aggregates.len() {
                    return format!("keeps only a marker at top, once {condition}");
                }
                let unread: Vec<&str> =
                    top.unread.iter().map(|at| &*names[plan.keys + at]).collect();
                format!("keeps a marker for {} at top, once {condition}", unread.join(", "))
            });
            top.or(plan.has_losers().then_some(winners))
        }
        Operator::TopK(input, _) if grows(input) && input.growth == Growth::Appends => {
            Some(winners)
        }
        _ => None,
    }
}
