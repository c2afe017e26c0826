//! `EXPLAIN`: one description of a plan, and the formats in which it is printed.

mod describe;
mod dot;
mod json;
mod lattice;
mod text;
mod words;

use tidewell_data::{Datum, Type};

use crate::physical::{Node, Plan};

/// Gives the text of a value that is not NULL.
pub type Render<'a> = &'a dyn Fn(Datum<'_>, &Type) -> String;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Text,
    Json,
    Dot,
}

/// How a plan runs.
#[derive(Clone, Copy)]
pub enum Running<'a> {
    Once,
    Maintained,
    /// A view that no longer relies on its marks, and runs this root.
    FallenBack {
        root: &'a Node,
        cause: &'a str,
    },
}

/// One plan of a statement.
#[derive(Default)]
pub struct Description {
    title: Option<String>,
    /// The bindings that come first, and then the operator that gives the result.
    operators: Vec<Operator>,
    /// Only for a plan that is maintained.
    verdict: Option<Verdict>,
    hints: Vec<String>,
}

/// Tells a node from the others of its plan, for as long as the plan stays where it is in memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct NodeKey(usize);

/// An operator of a description, apart from its inputs.
pub struct Listed<'a> {
    /// The `Id` of the JSON format.
    pub id: usize,
    /// A loop's bindings have none.
    pub node: Option<NodeKey>,
    pub kind: &'a str,
    /// The steps that are fused in it, in order.
    pub steps: String,
    pub point_of_order: Option<usize>,
}

struct Operator {
    /// Unique within its description.
    id: usize,
    node: Option<NodeKey>,
    /// The steps that are fused in it, the last first. There is at least one.
    lines: Vec<String>,
    /// How it does its work.
    method: Option<String>,
    /// Its output. A binding or a loop has none of its own.
    edge: Option<Edge>,
    /// The number of the point of order that it is.
    point: Option<usize>,
    /// The id of the binding that it reads.
    reads: Option<usize>,
    /// It is a binding or a loop, and so not an input of the operator above it.
    defines: bool,
    inputs: Vec<Operator>,
}

struct Edge {
    lattice: String,
    /// `delta` or `cumulative`.
    kind: &'static str,
    flow: Flow,
    /// The numbers of the points of order before it.
    tainted_by: Vec<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Flow {
    Lattice,
    /// It leaves the lattice path here.
    Sealed,
    Updates,
}

enum Verdict {
    CoordinationFree,
    /// Numbered from 1.
    Waits(Vec<PointOfOrder>),
    NotAnalyzed,
}

struct PointOfOrder {
    cause: String,
    taints: Vec<String>,
    remedy: String,
}

impl Plan {
    pub fn describe(&self, running: Running<'_>, render: Render<'_>) -> Description {
        describe::run(self, running, render)
    }
}

impl NodeKey {
    pub fn of(node: &Node) -> Self {
        Self(std::ptr::from_ref(node).addr())
    }
}

impl Description {
    /// Its operators, by id.
    pub fn list(&self) -> Vec<Listed<'_>> {
        let (mut listed, mut unvisited) = (Vec::new(), Vec::from_iter(&self.operators));
        while let Some(operator) = unvisited.pop() {
            unvisited.extend(&operator.inputs);
            let steps: Vec<&str> = operator.lines.iter().rev().map(String::as_str).collect();
            listed.push(Listed {
                id: operator.id,
                node: operator.node,
                kind: operator.kind(),
                steps: steps.join("; "),
                point_of_order: operator.point,
            });
        }
        listed.sort_by_key(|it| it.id);
        listed
    }

    /// Stands in for a plan that cannot be made.
    pub fn impossible(reason: String) -> Self {
        Self { hints: vec![reason], ..Self::default() }
    }

    pub fn titled(self, title: impl Into<String>) -> Self {
        Self { title: Some(title.into()), ..self }
    }
}

impl Format {
    /// The rows of the answer. JSON has one.
    pub fn print(self, plans: &[Description]) -> Vec<String> {
        match self {
            Self::Text => text::print(plans),
            Self::Json => vec![json::print(plans)],
            Self::Dot => dot::print(plans),
        }
    }
}

impl Operator {
    /// The first word of its last step.
    fn kind(&self) -> &str {
        self.lines[0].split([' ', ',']).next().unwrap_or_default()
    }
}

impl Edge {
    fn label(&self) -> String {
        let numbers: Vec<String> = self.tainted_by.iter().map(usize::to_string).collect();
        let last = match self.flow {
            _ if !numbers.is_empty() => format!(", tainted by {}", numbers.join(" ")),
            Flow::Lattice => String::new(),
            Flow::Sealed => ", sealed".to_owned(),
            Flow::Updates => ", as updates".to_owned(),
        };
        format!("{}: {}{last}", self.kind, self.lattice)
    }
}

/// Programs search for "coordination-free" and "point of order", so each must be printed only for a
/// plan of which it is true.
impl Verdict {
    fn summary(&self) -> String {
        match self {
            Self::CoordinationFree => "coordination-free".to_owned(),
            Self::Waits(_) => "waits for each commit to be complete".to_owned(),
            Self::NotAnalyzed => {
                "planned with lattice_paths off, so every operator waits".to_owned()
            }
        }
    }

    fn points(&self) -> impl Iterator<Item = (String, &PointOfOrder)> {
        let points = if let Self::Waits(points) = self { &points[..] } else { &[] };
        (1..).map(point_name).zip(points)
    }
}

fn point_name(number: usize) -> String {
    format!("point of order {number}")
}
