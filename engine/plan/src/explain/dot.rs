//! Prints plans as a graph for Graphviz. Rows flow upward, and a tainted edge is dashed.

use super::{Description, Operator, point_name, text};

pub(super) fn print(plans: &[Description]) -> Vec<String> {
    let mut lines: Vec<String> =
        ["digraph plan {", "  rankdir=BT;", "  node [shape=box];"].map(str::to_owned).into();
    for (number, plan) in plans.iter().enumerate() {
        let caption = plan.title.iter().cloned().chain(text::conclusion(plan));
        lines.push(format!("  subgraph cluster_{number} {{"));
        lines.push(format!("    label={};", label(caption)));
        lines.push(format!("    p{number}_0 [label=\"Result\", shape=ellipse];"));
        plan.operators.iter().for_each(|it| operator(it, number, 0, &mut lines));
        lines.push("  }".to_owned());
    }
    lines.push("}".to_owned());
    lines
}

fn operator(of: &Operator, plan: usize, consumer: usize, lines: &mut Vec<String>) {
    let name = |id| format!("p{plan}_{id}");
    let words = of.lines.iter().chain(&of.method).cloned().chain(of.point.map(point_name));
    let color = if of.point.is_some() { ", color=red" } else { "" };
    lines.push(format!("    {} [label={}{color}];", name(of.id), label(words)));
    if !of.defines {
        let marks = of.edge.as_ref().map(|edge| {
            let style = if edge.tainted_by.is_empty() { "" } else { ", style=dashed" };
            format!(" [label={}{style}]", label([edge.label()]))
        });
        lines.push(format!(
            "    {} -> {}{};",
            name(of.id),
            name(consumer),
            marks.unwrap_or_default()
        ));
    }
    lines.extend(of.reads.map(|id| format!("    {} -> {} [style=dotted];", name(id), name(of.id))));
    for input in &of.inputs {
        if of.defines && input.defines {
            lines.push(format!(
                "    {} -> {} [style=dotted, dir=none];",
                name(input.id),
                name(of.id)
            ));
        }
        operator(input, plan, of.id, lines);
    }
}

/// A quoted string of lines that are set flush left. Graphviz also reads `&` as the start of an entity.
fn label(lines: impl IntoIterator<Item = String>) -> String {
    let mut out = String::from('"');
    for line in lines {
        for character in line.chars() {
            match character {
                '"' | '\\' => out.extend(['\\', character]),
                '&' => out.push_str("&amp;"),
                '\n' => out.push_str("\\l"),
                ..' ' => out.push(' '),
                _ => out.push(character),
            }
        }
        out.push_str("\\l");
    }
    out + "\""
}
