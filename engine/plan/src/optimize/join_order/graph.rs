//! A join as its inputs and what connects them.

use std::collections::HashMap;

use crate::optimize::estimate::{Estimator, combined_values, key_column};
use crate::{ColumnId, Comparison, Expr, Op, Rel};

pub(super) struct Graph<'a> {
    pub(super) estimator: &'a Estimator,
    pub(super) inputs: Vec<Input>,
    pub(super) classes: Vec<Class>,
    /// The other predicates, in their order.
    pub(super) tests: Vec<Test>,
}

pub(super) struct Input {
    pub(super) rel: Rel,
    pub(super) rows: f64,
    pub(super) unfiltered: f64,
    /// The classes and the tests that read it.
    classes: Vec<usize>,
    tests: Vec<usize>,
}

/// Expressions that are all equal, each of a different input.
pub(super) struct Class {
    pub(super) comparison: Comparison,
    /// The largest input's first.
    members: Vec<Member>,
}

pub(super) struct Member {
    pub(super) input: usize,
    pub(super) key: Expr,
}

pub(super) struct Test {
    pub(super) predicate: Expr,
    pub(super) inputs: Vec<usize>,
    /// For an equality, the inputs that each operand reads.
    operands: Option<[Vec<usize>; 2]>,
}

/// Whether an input is among some.
pub(super) type Among<'a> = &'a dyn Fn(usize) -> bool;

impl<'a> Graph<'a> {
    pub(super) fn new(inputs: Vec<Rel>, predicates: Vec<Expr>, estimator: &'a Estimator) -> Self {
        let owners: HashMap<ColumnId, usize> = (inputs.iter().enumerate())
            .flat_map(|(at, input)| input.columns().into_iter().map(move |id| (id, at)))
            .collect();
        let inputs_of = |expr: &Expr| {
            let mut read: Vec<usize> =
                expr.columns().iter().filter_map(|id| owners.get(id).copied()).collect();
            read.sort_unstable();
            read.dedup();
            read
        };
        let input = |rel: Rel| {
            let (rows, unfiltered) = (estimator.rows(&rel), estimator.unfiltered_rows(&rel));
            Input { rel, rows, unfiltered, classes: Vec::new(), tests: Vec::new() }
        };
        let inputs: Vec<_> = inputs.into_iter().map(input).collect();
        let mut graph = Self { estimator, inputs, classes: Vec::new(), tests: Vec::new() };
        for predicate in predicates {
            let comparison = match predicate.op {
                _ if predicate.is_volatile() => None,
                Op::Compare(it @ (Comparison::Eq | Comparison::Same)) => Some(it),
                _ => None,
            };
            let operands = comparison.map(|_| [0, 1].map(|at| inputs_of(&predicate.args[at])));
            if let (Some(comparison), Some([left, right])) = (comparison, &operands)
                && let (&[left], &[right]) = (&left[..], &right[..])
                && left != right
            {
                let members = [left, right].into_iter().zip(predicate.args);
                graph.equate(
                    comparison,
                    members.map(|(input, key)| Member { input, key }).collect(),
                );
                continue;
            }
            let all = || (0..graph.inputs.len()).collect();
            let inputs = if predicate.is_volatile() { all() } else { inputs_of(&predicate) };
            graph.tests.push(Test { predicate, inputs, operands });
        }
        graph.index();
        graph
    }

    /// The keys for joining two sets of inputs: for each class, an expression of each.
    pub(super) fn keys(
        &self,
        sides: [Among<'_>; 2],
    ) -> impl Iterator<Item = (&Class, [&Member; 2])> {
        self.classes.iter().filter_map(move |class| {
            Some((class, [class.member(sides[0])?, class.member(sides[1])?]))
        })
    }

    /// Its keys and its tests.
    pub(super) fn exprs(&self) -> impl Iterator<Item = &Expr> {
        let keys = self.classes.iter().flat_map(|class| &class.members).map(|member| &member.key);
        keys.chain(self.tests.iter().map(|test| &test.predicate))
    }

    /// Whether an arrangement has an input by the keys that join it to some others.
    pub(super) fn is_arranged(&self, input: usize, joined: Among<'_>) -> bool {
        let is_input = |at| at == input;
        let keys: Vec<&Expr> = self.keys([&is_input, joined]).map(|(_, it)| &it[0].key).collect();
        !self.estimator.arrangements(&self.inputs[input].rel, &keys).is_empty()
    }

    /// Whether a key connects an input to some others.
    pub(super) fn connects(&self, next: usize, joined: Among<'_>) -> bool {
        let Input { classes, tests, .. } = &self.inputs[next];
        classes.iter().any(|&at| self.classes[at].member(joined).is_some())
            || tests
                .iter()
                .any(|&at| self.tests[at].key_order([joined, &|it| it == next]).is_some())
    }

    /// How many rows of `next` each row of the join of some others would match.
    pub(super) fn fan_out(&self, next: usize, joined: Among<'_>) -> f64 {
        let input = &self.inputs[next];
        // Keys that link it to one other input are likely parts of one key.
        let mut links: Vec<(usize, f64)> = Vec::new();
        for class in input.classes.iter().map(|&at| &self.classes[at]) {
            let others = class.members.iter().filter(|member| joined(member.input));
            let fewest = others.map(|member| self.values(member)).reduce(f64::min);
            if let (Some(fewest), Some(partner), Some(own)) =
                (fewest, class.member(joined), class.member(&|at| at == next))
            {
                links.push((partner.input, fewest.max(self.values(own))));
            }
        }
        links.sort_by_key(|link| link.0);
        let combined = |links: &[(usize, f64)]| {
            let (partner, parts) = (links[0].0, links.iter().map(|it| it.1).collect::<Vec<_>>());
            combined_values(&parts, input.unfiltered.min(self.inputs[partner].unfiltered))
        };
        let values: f64 = links.chunk_by(|a, b| a.0 == b.0).map(combined).product();
        let tests = input.tests.iter().map(|&at| &self.tests[at]);
        let ready = tests.filter(|test| test.inputs.iter().all(|&at| at == next || joined(at)));
        input.rows / values
            * ready.map(|it| self.estimator.guess_share(&it.predicate)).product::<f64>()
    }

    /// Without a key or a sample, little is known.
    fn values(&self, member: &Member) -> f64 {
        let Input { rel, unfiltered, .. } = &self.inputs[member.input];
        let is_unique = || match key_column(&member.key) {
            Some(column) => self.estimator.seems_unique(rel, column),
            None => self.estimator.is_unique(rel, &[]),
        };
        let guess = || if is_unique() { *unfiltered } else { unfiltered.sqrt() };
        self.estimator.values_of_key(&member.key).unwrap_or_else(guess)
    }

    /// Merges the classes that share an expression. An input's second one starts a class of its own.
    fn equate(&mut self, comparison: Comparison, mut members: Vec<Member>) {
        let is_plain =
            comparison == Comparison::Eq && !members.iter().any(|it| it.key.is_fallible());
        let overlaps = |class: &Class, members: &[Member]| {
            let pairs =
                class.members.iter().flat_map(|old| members.iter().map(move |new| (old, new)));
            let mut shared = pairs.filter(|(old, new)| old.input == new.input).peekable();
            shared.peek().is_some() && shared.all(|(old, new)| old.key.same_as(&new.key))
        };
        let mut place = self.classes.len();
        while let Some(at) = (self.classes.iter()).position(|class| {
            is_plain && class.comparison == comparison && overlaps(class, &members)
        }) {
            let mut merged = self.classes.remove(at).members;
            members.retain(|new| !merged.iter().any(|old| old.input == new.input));
            merged.append(&mut members);
            (members, place) = (merged, place.min(at));
        }
        self.classes.insert(place.min(self.classes.len()), Class { comparison, members });
    }

    fn index(&mut self) {
        for (at, class) in self.classes.iter_mut().enumerate() {
            let size = |member: &Member| self.inputs[member.input].unfiltered;
            class.members.sort_by(|a, b| size(b).total_cmp(&size(a)));
            class.members.iter().for_each(|member| self.inputs[member.input].classes.push(at));
        }
        for (at, test) in self.tests.iter().enumerate() {
            test.inputs.iter().for_each(|&input| self.inputs[input].tests.push(at));
        }
    }
}

impl Class {
    pub(super) fn inputs(&self) -> impl Iterator<Item = usize> {
        self.members.iter().map(|member| member.input)
    }

    pub(super) fn member(&self, among: Among<'_>) -> Option<&Member> {
        self.members.iter().find(|member| among(member.input))
    }
}

impl Test {
    /// If it can be a key for joining two sets of inputs: which operand is the first set's.
    pub(super) fn key_order(&self, sides: [Among<'_>; 2]) -> Option<usize> {
        let operands = self.operands.as_ref()?;
        let is_within = |at: usize, side: Among<'_>| {
            !operands[at].is_empty() && operands[at].iter().all(|&input| side(input))
        };
        (0..2).find(|&first| is_within(first, sides[0]) && is_within(1 - first, sides[1]))
    }
}
