//! Prints plans as trees, each operator above its inputs.

use super::{Description, Operator, point_name};

pub(super) fn print(plans: &[Description]) -> Vec<String> {
    let mut lines = Vec::new();
    for plan in plans {
        lines.extend(plan.title.clone());
        let depth = usize::from(plan.title.is_some());
        plan.operators.iter().for_each(|it| operator(it, depth, &mut lines));
        lines.extend(conclusion(plan).into_iter().map(|line| indented(depth, &line)));
    }
    lines
}

/// The verdict, and what would improve it.
pub(super) fn conclusion(plan: &Description) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some(verdict) = &plan.verdict {
        lines.push(format!("Verdict: {}", verdict.summary()));
        for (name, point) in verdict.points() {
            lines.push(format!("  {name}: {}", point.cause));
            lines.push(format!("    taints: {}", point.taints.join(", ")));
            lines.push(format!("    remedy: {}", point.remedy));
        }
    }
    lines.extend(plan.hints.iter().map(|hint| format!("Hint: {hint}")));
    lines
}

fn operator(of: &Operator, depth: usize, lines: &mut Vec<String>) {
    let mut first = indented(depth, &of.lines[0]);
    first.extend(of.method.iter().map(|method| format!("; {method}")));
    first.extend(of.edge.iter().map(|edge| format!("  [{}]", edge.label())));
    first.extend(of.point.iter().map(|&number| format!("  <- {}", point_name(number))));
    lines.push(first);
    lines.extend(of.lines.iter().enumerate().skip(1).map(|(at, line)| indented(depth + at, line)));
    of.inputs.iter().for_each(|input| operator(input, depth + of.lines.len(), lines));
}

fn indented(depth: usize, text: &str) -> String {
    format!("{}{text}", "  ".repeat(depth))
}
