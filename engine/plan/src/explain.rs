//! Prints a physical plan as a tree, each operator above its inputs.

use tidewell_data::sort::Direction;
use tidewell_data::{Datum, Type};

use crate::physical::{
    Accumulate, Aggregation, Join, Node, Operator, Plan, RowRange, Scan, Stage, Step,
};
use crate::{ColumnId, Comparison, Expr, LocalId, Op, RecursionLimit};

impl Plan {
    /// `render` gives the text of a value that is not NULL.
    pub fn explain(&self, render: &dyn Fn(Datum<'_>, &Type) -> String) -> Vec<String> {
        let mut printer = Printer { plan: self, render, lines: Vec::new(), unnamed: Vec::new() };
        printer.node(&self.root, 0);
        printer.lines
    }
}

struct Printer<'a> {
    plan: &'a Plan,
    render: &'a dyn Fn(Datum<'_>, &Type) -> String,
    lines: Vec<String>,
    /// Columns without names are numbered as they are met.
    unnamed: Vec<ColumnId>,
}

impl Printer<'_> {
    fn line(&mut self, depth: usize, text: String) {
        self.lines.push(format!("{}{text}", "  ".repeat(depth)));
    }

    fn node(&mut self, node: &Node, depth: usize) {
        let names = self.names(node);
        let inputs: Vec<Vec<String>> =
            node.children().into_iter().map(|child| self.names(child)).collect();
        let title = match &node.operator {
            Operator::Values(rows) => {
                format!("Values ({}), {} row(s)", names.join(", "), rows.len())
            }
            Operator::Scan(scan) => self.scan(scan, &names),
            Operator::Get(id) => format!("Read {} ({})", self.local(*id), names.join(", ")),
            Operator::Let { id, value, body } => {
                self.binding("With", *id, value, depth);
                return self.node(body, depth);
            }
            Operator::Loop(of) => {
                self.line(
                    depth,
                    match of.limit {
                        RecursionLimit::Guard(_) => "Loop to a fixed point".to_owned(),
                        RecursionLimit::ErrorAt(rounds) => {
                            format!("Loop, failing at round {rounds}")
                        }
                        RecursionLimit::ReturnAt(rounds) => {
                            format!("Loop, returning at round {rounds}")
                        }
                    },
                );
                of.bindings
                    .iter()
                    .for_each(|(id, value)| self.binding("Set", *id, value, depth + 1));
                return self.node(&of.body, depth);
            }
            Operator::Stage(input, stage) => return self.stage(stage, input, &names, depth),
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
            Operator::Fixpoint(_, plan) => format!("Fixed point {}", plan.name),
            Operator::Union(_) => "Union all".to_owned(),
            Operator::Stagger(_, plan) => {
                let best = if plan.best.descending { "greatest" } else { "least" };
                format!("Stagger seeds, {best} {} first", names[plan.keys])
            }
        };
        self.line(depth, title);
        node.children().into_iter().for_each(|child| self.node(child, depth + 1));
    }

    fn binding(&mut self, verb: &str, id: LocalId, value: &Node, depth: usize) {
        self.line(depth, format!("{verb} {} =", self.local(id)));
        self.node(value, depth + 1);
    }

    fn stage(&mut self, stage: &Stage, input: &Node, output: &[String], mut depth: usize) {
        let mut names = self.names(input);
        let mut titles = Vec::new();
        for step in &stage.steps {
            let text = |exprs: &[Expr], separator| {
                exprs.iter().map(|expr| self.expr(expr, &names)).collect::<Vec<_>>().join(separator)
            };
            match step {
                Step::Filter(predicates) => {
                    titles.push(format!("Filter {}", text(predicates, " AND ")))
                }
                Step::Repeat(_) => titles.push(format!("Repeat {} times", text(step.exprs(), ""))),
                Step::Compute(_) => {
                    let shown = stage.output.iter().position(|&at| at == names.len());
                    let name =
                        shown.map_or_else(|| format!("#t{}", names.len()), |at| output[at].clone());
                    titles.push(format!("Compute {name} = {}", text(step.exprs(), "")));
                    names.push(name);
                }
            }
        }
        for title in titles.into_iter().rev() {
            self.line(depth, title);
            depth += 1;
        }
        self.node(input, depth);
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

    fn names(&mut self, node: &Node) -> Vec<String> {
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

    fn local(&self, id: LocalId) -> String {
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
    let name = match of.function {
        Accumulate::Count => "count",
        Accumulate::SumInt
        | Accumulate::SumWideInt
        | Accumulate::SumNumeric
        | Accumulate::SumFloat => "sum",
        Accumulate::First(by) if by.direction.descending => "max",
        Accumulate::First(_) => "min",
        Accumulate::Collect(_) => "collect",
        Accumulate::FirstBy(by) if by.greatest => "max_by",
        Accumulate::FirstBy(_) => "min_by",
        Accumulate::BitOr => "bit_or",
        Accumulate::BitAnd => "bit_and",
        Accumulate::SetUnion(_) => "set_union",
        Accumulate::SetIntersect(_) => "set_intersect",
        Accumulate::Sketch => "approx_count_distinct",
    };
    format!("{name}({}{})", if of.distinct.is_some() { "DISTINCT " } else { "" }, input[of.value])
}

fn windowed(call: &crate::physical::WindowCall, input: &[String]) -> String {
    use crate::WindowFunction as Function;
    let (name, argument) = match &call.function {
        Function::Aggregate(of) => return aggregate(of, input),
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
