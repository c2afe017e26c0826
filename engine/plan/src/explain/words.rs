//! Puts operators and expressions into words.

use tidewell_data::sort::Direction;
use tidewell_data::{Datum, Type};

use super::Render;
use crate::fixpoint::Fixpoint;
use crate::physical::{
    Accumulate, Aggregation, Join, Node, Operator, Plan, RowRange, Scan, Stage, Step,
};
use crate::{ColumnId, Comparison, Expr, LocalId, Op, Passage, RecursionLimit};

pub(super) struct Words<'a> {
    plan: &'a Plan,
    render: Render<'a>,
    /// Columns without names are numbered as they are met.
    unnamed: Vec<ColumnId>,
}

impl<'a> Words<'a> {
    pub(super) fn new(plan: &'a Plan, render: Render<'a>) -> Self {
        Self { plan, render, unnamed: Vec::new() }
    }

    /// A line for each thing that the operator does, the last first. A projection has none.
    pub(super) fn lines(&mut self, node: &Node) -> Vec<String> {
        let names = self.names(node);
        let inputs: Vec<Vec<String>> =
            node.children().into_iter().map(|child| self.names(child)).collect();
        let title = match &node.operator {
            Operator::Values(rows) => {
                format!("Values ({}), {} row(s)", names.join(", "), rows.len())
            }
            Operator::Scan(scan) => self.scan(scan, &names),
            Operator::Get(id) => format!("Read {} ({})", self.local(*id), names.join(", ")),
            Operator::Let { id, .. } => format!("With {} =", self.local(*id)),
            Operator::Loop(of) => match of.limit {
                RecursionLimit::Guard(_) => "Loop to a fixed point".to_owned(),
                RecursionLimit::ErrorAt(rounds) => format!("Loop, failing at round {rounds}"),
                RecursionLimit::ReturnAt(rounds) => format!("Loop, returning at round {rounds}"),
            },
            Operator::Stage(_, stage) => return self.stage(stage, inputs.concat(), &names),
            Operator::FlatMap(_, plan) => {
                format!("Call {}({})", plan.function.name, self.list(&plan.args, &inputs[0]))
            }
            Operator::Join(_, join) => self.join(join, &inputs),
            Operator::Reduce(_, plan) if plan.aggregates.is_empty() => {
                format!("Distinct ({})", names.join(", "))
            }
            Operator::Reduce(_, plan) => {
                let each = plan.aggregates.iter().zip(&names[plan.keys..]);
                let each: Vec<_> = each
                    .map(|(of, name)| format!("{name} = {}", aggregate(of, &inputs[0])))
                    .collect();
                format!("Aggregate {}{}", each.join(", "), by(&names[..plan.keys]))
            }
            Operator::TopK(_, top) => {
                let order = names[top.keys..]
                    .iter()
                    .zip(&top.directions)
                    .map(|(name, d)| ordered(name, *d));
                let ties = if top.peers.is_some() { " with ties" } else { "" };
                format!(
                    "Top{}{ties}{}{}",
                    self.range(&top.range),
                    order_by(order),
                    by(&names[..top.keys])
                )
            }
            Operator::Sort(_, sort) => {
                let order = sort.order.iter().map(|key| ordered(&names[key.column], key.direction));
                format!("Take{}{}", self.range(&sort.range), order_by(order))
            }
            Operator::Window(_, plan) => {
                let each = plan.calls.iter().zip(&names[plan.width..]);
                let each: Vec<_> = each
                    .map(|(call, name)| format!("{name} = {}", windowed(call, &names)))
                    .collect();
                let order = names[plan.keys..]
                    .iter()
                    .zip(&plan.directions)
                    .map(|(name, d)| ordered(name, *d));
                format!("Window {}{}{}", each.join(", "), order_by(order), by(&names[..plan.keys]))
            }
            Operator::Threshold(_, plan) => {
                let (sign, equal) = (
                    if plan.keeps_greater { '>' } else { '<' },
                    if plan.keeps_equal { "=" } else { "" },
                );
                format!("Threshold {} {sign}{equal} {}", inputs[0][0], inputs[1][0])
            }
            Operator::Timed(_, plan) => {
                let (sign, clock) = (sign(plan.comparison), self.expr(&plan.clock, &[]));
                let mark = names.last().filter(|_| plan.marks).map(|name| format!("{name} = "));
                format!(
                    "Temporal filter {}({} {sign} {clock})",
                    mark.unwrap_or_default(),
                    inputs[0][0]
                )
            }
            Operator::Fixpoint(_, plan) => self.fixpoint(plan, &names, &inputs[1]),
            Operator::Union(_) => "Union all".to_owned(),
            Operator::Stagger(_, plan) => {
                let best = if plan.best.descending { "greatest" } else { "least" };
                format!("Stagger seeds, {best} {} first", names[plan.keys])
            }
        };
        vec![title]
    }

    fn stage(&self, stage: &Stage, mut names: Vec<String>, output: &[String]) -> Vec<String> {
        let mut titles = Vec::new();
        for step in &stage.steps {
            let text = self.conjunction(step.exprs(), &names);
            match step {
                Step::Filter(_) => titles.push(format!("Filter {text}")),
                Step::Repeat(_) => titles.push(format!("Repeat {text} times")),
                Step::Compute(_) => {
                    let shown = stage.output.iter().position(|&at| at == names.len());
                    let name =
                        shown.map_or_else(|| format!("#t{}", names.len()), |at| output[at].clone());
                    titles.push(format!("Compute {name} = {text}"));
                    names.push(name);
                }
            }
        }
        titles.reverse();
        titles
    }

    fn fixpoint(&self, plan: &Fixpoint, names: &[String], edges: &[String]) -> String {
        let (ends, weights) = edges.split_at(2 * plan.node.len());
        let (from, to) = ends.split_at(plan.node.len());
        let both = if plan.symmetric { " and back" } else { "" };
        let mut title = format!(
            "Fixpoint {} ({}), from ({}) to ({}){both}",
            plan.name,
            names.join(", "),
            from.join(", "),
            to.join(", ")
        );
        let read = [&names[..plan.group.len()], &names[plan.keys()..], weights].concat();
        if let (Some(best), Some(step)) = (&plan.value, &plan.step.value) {
            let merge = if best.greatest { "max" } else { "min" };
            title += &format!(", step {merge} of {}", self.expr(step, &read));
        }
        if !plan.step.conditions.is_empty() {
            title += &format!(", where {}", self.conjunction(&plan.step.conditions, &read));
        }
        title
    }

    pub(super) fn conjunction(&self, terms: &[Expr], names: &[String]) -> String {
        terms.iter().map(|term| self.expr(term, names)).collect::<Vec<_>>().join(" AND ")
    }

    fn scan(&self, scan: &Scan, names: &[String]) -> String {
        let source = format!("{} ({})", self.plan.inputs[scan.input].name, names.join(", "));
        let Some(seek) = &scan.seek else { return format!("Scan {source}") };
        let mut title = format!("Seek {source}");
        match &seek.prefixes[..] {
            [only] if only.is_empty() => {}
            [only] => title += &format!(" at ({})", self.list(only, &[])),
            several => title += &format!(" at {} keys", several.len()),
        }
        for (word, bound) in [("from", &seek.lower), ("to", &seek.upper)] {
            title.extend(bound.iter().map(|bound| format!(" {word} {}", self.expr(bound, &[]))));
        }
        title
    }

    fn join(&self, join: &Join, sides: &[Vec<String>]) -> String {
        let key = |at: usize| {
            let sign = if join.strict.contains(&at) { "=" } else { "IS NOT DISTINCT FROM" };
            format!("{} {sign} {}", sides[0][at], sides[1][at])
        };
        let mut title = match join.keys {
            0 => "Cross join".to_owned(),
            keys => format!("Join on {}", (0..keys).map(key).collect::<Vec<_>>().join(" AND ")),
        };
        title += match join.passage {
            Some(Passage::Before) => ", for the second input's changes",
            Some(_) => ", for the first input's changes",
            None => "",
        };
        for shared in join.shared.iter().flatten() {
            title += &format!(", sharing {}", self.plan.inputs[shared.scan.input].name);
        }
        title
    }

    fn range(&self, range: &RowRange) -> String {
        let given =
            |expr: &Expr| (expr.as_literal() != Some(Datum::Null)).then(|| self.expr(expr, &[]));
        let offset =
            given(&range.offset).map(|offset| format!(" after {offset}")).unwrap_or_default();
        format!(" {}{offset}", given(&range.limit).unwrap_or_else(|| "all".to_owned()))
    }

    pub(super) fn names(&mut self, node: &Node) -> Vec<String> {
        let name = |&id: &ColumnId| match self.plan.names.name(id) {
            "" | "?column?" => {
                let known = self.unnamed.iter().position(|&other| other == id);
                self.unnamed.extend(known.is_none().then_some(id));
                format!("#{}", known.map_or(self.unnamed.len(), |at| at + 1))
            }
            name => name.to_owned(),
        };
        node.columns.iter().map(name).collect()
    }

    pub(super) fn local(&self, id: LocalId) -> String {
        self.plan.names.local_name(id).to_owned()
    }

    fn list(&self, exprs: &[Expr], names: &[String]) -> String {
        exprs.iter().map(|expr| self.expr(expr, names)).collect::<Vec<_>>().join(", ")
    }

    fn expr(&self, expr: &Expr, names: &[String]) -> String {
        let args: Vec<String> = expr.args.iter().map(|arg| self.expr(arg, names)).collect();
        match &expr.op {
            Op::Column(at) => names[at.0].clone(),
            Op::Literal(value) => match (value.datum(), &expr.ty) {
                (Datum::Null, _) => "NULL".to_owned(),
                (datum, Type::Bool) => (datum.word() != 0).to_string(),
                (datum, ty) if ty.is_integer() => datum.word().to_string(),
                (datum, ty) => format!("'{}'", (self.render)(datum, ty).replace('\'', "''")),
            },
            Op::Parameter(at) => format!("${}", at + 1),
            Op::Call(function, result) => match (function.name, &args[..]) {
                ("::", [value, ..]) => format!("{value}::{result}"),
                (name, _) if name.starts_with(char::is_alphabetic) => {
                    format!("{name}({})", args.join(", "))
                }
                (name, [operand]) => format!("({name} {operand})"),
                (name, _) => format!("({})", args.join(&format!(" {name} "))),
            },
            Op::Key => args.concat(),
            Op::Compare(comparison) => format!("({} {} {})", args[0], sign(*comparison), args[1]),
            Op::In => format!("({} IN ({}))", args[0], args[1..].join(", ")),
            Op::IsNull => format!("({} IS NULL)", args[0]),
            Op::Not => format!("(NOT {})", args[0]),
            Op::And => format!("({})", args.join(" AND ")),
            Op::Or => format!("({})", args.join(" OR ")),
            Op::Case => {
                let arm = |arm: &[String]| match arm {
                    [condition, result] => format!("WHEN {condition} THEN {result} "),
                    otherwise => format!("ELSE {}", otherwise.concat()),
                };
                format!("CASE {} END", args.chunks(2).map(arm).collect::<String>())
            }
            Op::Coalesce => format!("coalesce({})", args.join(", ")),
        }
    }
}

fn sign(comparison: Comparison) -> &'static str {
    match comparison {
        Comparison::Eq => "=",
        Comparison::Ne => "<>",
        Comparison::Lt => "<",
        Comparison::Le => "<=",
        Comparison::Gt => ">",
        Comparison::Ge => ">=",
        Comparison::Same => "IS NOT DISTINCT FROM",
    }
}

fn aggregate(of: &Aggregation, input: &[String]) -> String {
    let distinct = if of.distinct.is_some() { "DISTINCT " } else { "" };
    let payload = match &of.function {
        Accumulate::FirstBy(by) => format!("{}, ", input[by.payload]),
        _ => String::new(),
    };
    format!("{}({distinct}{payload}{})", of.function.name(), input[of.value])
}

fn windowed(call: &crate::physical::WindowCall, input: &[String]) -> String {
    use crate::WindowFunction as Function;
    let (name, argument) = match &call.function {
        Function::Aggregate(of) => return aggregate(of, input),
        Function::Filter(filter) => (filter.name(), filter.exprs().first()),
        Function::RowNumber => ("row_number", None),
        Function::Rank => ("rank", None),
        Function::DenseRank => ("dense_rank", None),
        Function::PercentRank => ("percent_rank", None),
        Function::CumeDist => ("cume_dist", None),
        Function::Ntile(tiles) => ("ntile", Some(tiles)),
        Function::Shift { value, backward, .. } => {
            (if *backward { "lag" } else { "lead" }, Some(value))
        }
        Function::Nth { value, .. } => ("nth_value", Some(value)),
        Function::Last(value) => ("last_value", Some(value)),
    };
    format!("{name}({})", argument.map_or("", |&at| &input[at]))
}

fn by(keys: &[String]) -> String {
    if keys.is_empty() { String::new() } else { format!(" for each ({})", keys.join(", ")) }
}

fn order_by(keys: impl Iterator<Item = String>) -> String {
    let keys: Vec<String> = keys.collect();
    if keys.is_empty() { String::new() } else { format!(" ordered by {}", keys.join(", ")) }
}

fn ordered(name: &str, direction: Direction) -> String {
    let suffix = match (direction.descending, direction.nulls_first) {
        (false, false) => "",
        (false, true) => " NULLS FIRST",
        (true, true) => " DESC",
        (true, false) => " DESC NULLS LAST",
    };
    format!("{name}{suffix}")
}
