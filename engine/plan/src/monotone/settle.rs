//! Lets rows be counted that come from a growing relation and show nothing that grows.
//!
//! Such a row is sent again whenever its source grows. With the source's key beside it, a distinct
//! lets it through once. That costs state, so it is done only to make a whole plan coordination-free.

use std::sync::Arc;

use tidewell_data::Type;

use crate::physical::{Accumulate, Node, Operator, Reduce, Scan, Stage, Step};
use crate::{ColumnId, Columns, Expr, Growth, Role};

/// The plan with such distincts, if it has a place for any. `stored` is by input.
pub(super) fn run(root: &Node, stored: &[Growth], names: &mut Columns) -> Option<Node> {
    if !root.fact.tainted {
        return None;
    }
    let mut root = root.clone();
    Settler { stored, names }.visit(&mut root, true).then_some(root)
}

fn is_settled(node: &Node) -> bool {
    let is_fixed = |at| node.fact.role(at) == Role::Fixed;
    node.fact.is_growing() && node.fact.allows_path() && (0..node.width()).all(is_fixed)
}

struct Settler<'a> {
    stored: &'a [Growth],
    names: &'a mut Columns,
}

impl Settler<'_> {
    /// `counted` says that the number of copies of a row matters above. Returns whether it changed.
    fn visit(&mut self, node: &mut Node, counted: bool) -> bool {
        if let Some(once) = (counted && is_settled(node)).then(|| self.once(node)).flatten() {
            *node = once;
            return true;
        }
        let (counted, shared) = match &node.operator {
            Operator::Reduce(_, reduce) => {
                let mut each = reduce.aggregates.iter();
                (
                    each.any(|of| of.function == Accumulate::Count && of.distinct.is_none()),
                    [false; 2],
                )
            }
            // A shared side has no state, and is worth more so.
            Operator::Join(_, join) => (counted, join.shared.each_ref().map(Option::is_some)),
            _ => (counted, [false; 2]),
        };
        let own = node.children_mut().into_iter().enumerate();
        own.filter(|(at, _)| shared.get(*at) != Some(&true))
            .fold(false, |changed, (_, child)| self.visit(child, counted) | changed)
    }

    fn once(&mut self, node: &Node) -> Option<Node> {
        let whole = Stage { steps: Vec::new(), output: (0..node.width()).collect() };
        let (input, stage) = match &node.operator {
            Operator::Stage(input, stage) => (&**input, &**stage),
            _ => (node, &whole),
        };
        if stage.steps.iter().any(|step| matches!(step, Step::Repeat(_))) {
            return None;
        }
        let (keyed, key) = self.with_key(input)?;
        let moved = |at| if at < input.width() { at } else { at + keyed.width() - input.width() };
        let mut steps = stage.steps.clone();
        for expr in steps.iter_mut().flat_map(Step::exprs_mut) {
            expr.rename(|id| ColumnId(moved(id.0)));
        }
        let mut output: Vec<usize> = stage.output.iter().map(|&at| moved(at)).collect();
        let mut columns = node.columns.clone();
        for (at, role) in key {
            if role == Role::Spelling {
                let computed = steps.iter().filter(|step| matches!(step, Step::Compute(_))).count();
                let ty = self.names.ty(keyed.columns[at]).clone();
                steps.push(Step::Compute(Expr::column(ColumnId(at), ty).key()));
                output.push(keyed.width() + computed);
                columns.push(self.names.add("", Type::Unknown));
            } else if !output.contains(&at) {
                output.push(at);
                columns.push(keyed.columns[at]);
            }
        }
        let distinct = Arc::new(Reduce { keys: output.len(), aggregates: Vec::new() });
        let rows = Operator::Stage(Box::new(keyed), Arc::new(Stage { steps, output }));
        let rows = Operator::Reduce(Box::new(Node::new(rows, columns.clone())), distinct);
        let rows = Operator::Stage(Box::new(Node::new(rows, columns)), Arc::new(whole));
        Some(Node::new(rows, node.columns.clone()))
    }

    /// The node, with more columns if its key needs them, and the columns of that key.
    fn with_key(&mut self, node: &Node) -> Option<(Node, Vec<(usize, Role)>)> {
        if let Some(key) = &node.fact.key {
            let columns = key.parts.iter().map(|part| (part[0], node.fact.role(part[0])));
            return Some((node.clone(), columns.collect()));
        }
        let Operator::Scan(scan) = &node.operator else { return None };
        let Growth::Grows(roles) = &self.stored[scan.input] else { return None };
        let (mut read, mut ids, mut key) = (scan.columns.clone(), node.columns.clone(), Vec::new());
        for (stored, &role) in roles.iter().enumerate() {
            let known = read.iter().position(|&other| other == stored);
            match (role, known) {
                (Role::Grows(_), _) => {}
                (_, Some(at)) => key.push((at, role)),
                // Its type, and so its canonical form, is not known here.
                (Role::Spelling, None) => return None,
                (Role::Fixed, None) => {
                    key.push((read.len(), role));
                    read.push(stored);
                    ids.push(self.names.add("key", Type::Unknown));
                }
            }
        }
        let scan = Scan { input: scan.input, columns: read, seek: None };
        Some((Node::new(Operator::Scan(Arc::new(scan)), ids), key))
    }
}
