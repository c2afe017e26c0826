//! Describes a plan's operators, its edges, and what each point of order taints.

use std::collections::{BTreeSet, HashMap};

use super::words::Words;
use super::{Description, Edge, Flow, NodeKey, PointOfOrder, Render, Running, Verdict, lattice};
use crate::monotone::Point;
use crate::physical::{Node, Operator, Path, Plan};
use crate::{Growth, LocalId};

type Taint = BTreeSet<usize>;

pub(super) fn run(plan: &Plan, running: Running<'_>, render: Render<'_>) -> Description {
    let mut describer = Describer {
        plan,
        words: Words::new(plan, render),
        marks: Marks::Absent,
        points: Vec::new(),
        numbers: HashMap::new(),
        locals: HashMap::new(),
        operators: 0,
    };
    let root = match running {
        Running::FallenBack { root, cause } => {
            describer.number(&Point::fallen_back(cause));
            describer.marks = Marks::Void;
            root
        }
        Running::Maintained if plan.root.fact.growth.is_monotone() => {
            describer.marks = Marks::Hold;
            &plan.root
        }
        Running::Once | Running::Maintained => &plan.root,
    };
    let mut operators = Vec::new();
    describer.node(root, Reader { seals: true, reads_values: true }, &mut operators);
    let mut points = describer.points;
    points.iter_mut().for_each(|point| point.taints.push("the result".to_owned()));
    let verdict = match (running, describer.marks) {
        (Running::Once, _) => None,
        (_, Marks::Absent) => Some(Verdict::NotAnalyzed),
        (_, Marks::Hold) if root.growth.is_monotone() => Some(Verdict::CoordinationFree),
        _ => Some(Verdict::Waits(points)),
    };
    let hints = plan.missed_kernels.iter().map(|(id, miss)| {
        let name = describer.words.local(*id);
        format!("the loop {name} has no fixed-point kernel: {}; {}", miss.cause, miss.remedy)
    });
    Description { title: None, operators, verdict, hints: hints.collect() }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Marks {
    Absent,
    Hold,
    /// The view has fallen back, which is its one point of order.
    Void,
}

/// What a node's consumer does with it.
#[derive(Clone, Copy)]
struct Reader {
    /// It is off the lattice path.
    seals: bool,
    /// It needs whole values, where a morphism would do with what is new.
    reads_values: bool,
}

struct Describer<'a> {
    plan: &'a Plan,
    words: Words<'a>,
    marks: Marks,
    points: Vec<PointOfOrder>,
    numbers: HashMap<Point, usize>,
    /// The operator that stands for each binding, and the taint of its value.
    locals: HashMap<LocalId, (usize, Taint)>,
    operators: usize,
}

impl Describer<'_> {
    /// Adds the bindings that the node makes, and then the operator that gives its rows.
    fn node(&mut self, node: &Node, reader: Reader, out: &mut Vec<super::Operator>) -> Taint {
        let mut lines = self.words.lines(node);
        match &node.operator {
            Operator::Let { id, value, body } => {
                let mut binding = self.start(Some(node), lines);
                let taint = self.define(value, &mut binding);
                self.locals.insert(*id, (binding.id, taint));
                let point = self.point(node);
                binding.point = point;
                out.push(binding);
                return self.node(body, reader, out).into_iter().chain(point).collect();
            }
            Operator::Loop(of) => {
                let mut head = self.start(Some(node), lines);
                let mut taint = Taint::new();
                of.bindings.iter().for_each(|(_, value)| self.gather(value, &mut taint));
                (head.point, head.defines) = (self.point(node), true);
                taint.extend(head.point);
                for (id, _) in &of.bindings {
                    let binding =
                        self.start(None, vec![format!("Set {} =", self.words.local(*id))]);
                    self.locals.insert(*id, (binding.id, taint.clone()));
                    head.inputs.push(binding);
                }
                for ((_, value), binding) in of.bindings.iter().zip(&mut head.inputs) {
                    self.define(value, binding);
                }
                let has_rounds = of.bindings.iter().any(|(_, value)| value.path != Path::Lattice);
                head.method = (self.marks == Marks::Hold && !has_rounds)
                    .then(|| "no barrier between rounds".to_owned());
                let point = head.point;
                out.push(head);
                return self.node(&of.body, reader, out).into_iter().chain(point).collect();
            }
            Operator::Stage(input, _) if lines.is_empty() => {
                let changes_lattice =
                    (node.fact.growth == Growth::Appends) != (input.fact.growth == Growth::Appends);
                if self.marks != Marks::Hold || node.point.is_none() && !changes_lattice {
                    let seals = reader.seals || node.path == Path::Differential;
                    return self.node(input, Reader { seals, ..reader }, out);
                }
                lines.push(format!("Keep ({})", self.words.names(node).join(", ")));
            }
            _ => {}
        }
        let mut operator = self.start(Some(node), lines);
        let mut taint = Taint::from_iter((self.marks == Marks::Void).then_some(1));
        if let Operator::Get(id) = &node.operator {
            let (binding, inherited) = &self.locals[id];
            operator.reads = Some(*binding);
            taint.extend(inherited);
        }
        let seals = node.path == Path::Differential;
        for input in node.children() {
            let reads_values = seals || lattice::reads_values(node, input);
            taint.extend(self.node(input, Reader { seals, reads_values }, &mut operator.inputs));
        }
        operator.point = self.point(node);
        taint.extend(operator.point);
        for &number in taint.iter().filter(|&&number| Some(number) != operator.point) {
            let taints = &mut self.points[number - 1].taints;
            if !taints.iter().any(|kind| kind == operator.kind()) {
                taints.push(operator.kind().to_owned());
            }
        }
        operator.method = lattice::method(node, self.marks == Marks::Hold, &mut self.words);
        operator.edge = (self.marks != Marks::Absent).then(|| self.edge(node, reader, &taint));
        out.push(operator);
        taint
    }

    fn start(&mut self, node: Option<&Node>, lines: Vec<String>) -> super::Operator {
        self.operators += 1;
        let (method, edge, point, reads, defines, inputs) = Default::default();
        let (id, node) = (self.operators, node.map(NodeKey::of));
        super::Operator { id, node, lines, method, edge, point, reads, defines, inputs }
    }

    fn define(&mut self, value: &Node, binding: &mut super::Operator) -> Taint {
        binding.defines = true;
        self.node(value, Reader { seals: false, reads_values: false }, &mut binding.inputs)
    }

    fn edge(&mut self, node: &Node, reader: Reader, taint: &Taint) -> Edge {
        let tainted_by = taint.iter().copied().collect();
        if !taint.is_empty() {
            let lattice = "updates with retractions".to_owned();
            return Edge { lattice, kind: "delta", flow: Flow::Updates, tainted_by };
        }
        let flow = match node.path {
            Path::Lattice if reader.seals => Flow::Sealed,
            Path::Lattice => Flow::Lattice,
            Path::Differential => Flow::Updates,
        };
        let is_cumulative = reader.reads_values && node.fact.growth != Growth::Appends;
        let lattice = lattice::name(node, &self.words.names(node), &self.plan.names);
        Edge { lattice, kind: if is_cumulative { "cumulative" } else { "delta" }, flow, tainted_by }
    }

    /// Adds all that taints anything in the node.
    fn gather(&mut self, node: &Node, taint: &mut Taint) {
        node.children().into_iter().for_each(|child| self.gather(child, taint));
        if let Operator::Get(id) = &node.operator {
            taint.extend(self.locals.get(id).into_iter().flat_map(|(_, taint)| taint));
        }
        taint.extend(self.point(node));
    }

    fn point(&mut self, node: &Node) -> Option<usize> {
        node.point.as_ref().filter(|_| self.marks == Marks::Hold).map(|point| self.number(point))
    }

    /// Operators that wait for one cause share its number.
    fn number(&mut self, point: &Point) -> usize {
        *self.numbers.entry(point.clone()).or_insert_with(|| {
            let Point { cause, remedy } = point.clone();
            self.points.push(PointOfOrder { cause, taints: Vec::new(), remedy });
            self.points.len()
        })
    }
}
