//! Chooses how to read a stored relation: which arrangement, and which keys of it.

use std::collections::HashMap;
use std::sync::Arc;

use super::Lowering;
use super::stage::Chain;
use crate::optimize::estimate::sort_parts;
use crate::physical::{Node, Operator, Scan, Seek, Step};
use crate::{Arrangement, ColumnId, Comparison, Expr, Mode, Op, Rel, Source};

/// The most keys that `IN` lists on several columns may multiply to.
const MOST_COMBINED_KEYS: usize = 10_000;

impl Lowering<'_> {
    pub(super) fn scan(
        &mut self,
        arrangement: Arrangement,
        read: &[(usize, ColumnId)],
        wanted: Vec<ColumnId>,
        seek: Option<Seek>,
    ) -> Node {
        let input =
            self.inputs.iter().position(|input| input.id == arrangement.id).unwrap_or_else(|| {
                self.inputs.push(arrangement);
                self.inputs.len() - 1
            });
        let positions: HashMap<ColumnId, usize> = read.iter().map(|&(at, id)| (id, at)).collect();
        let columns = wanted.iter().map(|id| positions[id]).collect();
        Node::new(Operator::Scan(Arc::new(Scan { input, columns, seek })), wanted)
    }

    /// A scan of only the keys that the chain's first filter allows, if an arrangement has them in
    /// order. The predicates that this settles are removed.
    pub(super) fn seek(&mut self, chain: &mut Chain) -> Option<Node> {
        let (Mode::Once, Rel::Get { source: Source::Stored(id), columns }) =
            (self.mode, &chain.base)
        else {
            return None;
        };
        let Some((Step::Filter(predicates), _)) = chain.steps.first_mut() else { return None };
        let (arrangement, found) = (self.estimator.stored(*id).arrangements.iter().rev())
            .filter_map(|of| Some((of, Found::search(&sort_parts(of, columns), predicates)?)))
            .max_by_key(|(of, found)| found.rank(of))?;
        let mut at = 0..;
        predicates.retain(|_| !at.next().is_some_and(|at| found.settled.contains(&at)));
        if predicates.is_empty() {
            chain.steps.remove(0);
        }
        Some(self.scan(arrangement.clone(), columns, chain.wanted(), Some(found.seek)))
    }
}

struct Found {
    seek: Seek,
    /// The predicates that hold for every row sought.
    settled: Vec<usize>,
}

impl Found {
    fn search(parts: &[Expr], predicates: &[Expr]) -> Option<Self> {
        let mut found = Self {
            seek: Seek { prefixes: vec![Vec::new()], lower: None, upper: None },
            settled: Vec::new(),
        };
        while found.length() < parts.len() {
            let rest = &parts[found.length()..];
            let options = predicates
                .iter()
                .enumerate()
                .filter_map(|(at, p)| Some((at, keys_allowed(p, rest)?)));
            let Some((at, (keys, exact))) = options.min_by_key(|(_, (keys, _))| keys.len()) else {
                break;
            };
            let prefixes = &mut found.seek.prefixes;
            if prefixes.len() > 1 && prefixes.len() * keys.len() > MOST_COMBINED_KEYS {
                break;
            }
            *prefixes = prefixes
                .iter()
                .flat_map(|prefix| keys.iter().map(|key| [&prefix[..], key].concat()))
                .collect();
            found.settled.extend(exact.then_some(at));
        }
        if let Some(part) = parts.get(found.length()) {
            for (comparison, bound) in
                predicates.iter().filter_map(|predicate| compared(predicate, part))
            {
                match comparison {
                    Comparison::Gt | Comparison::Ge => found.seek.lower = Some(bound.clone()),
                    Comparison::Lt | Comparison::Le => found.seek.upper = Some(bound.clone()),
                    _ => {}
                }
            }
        }
        (found.length() + found.bounds() > 0).then_some(found)
    }

    fn length(&self) -> usize {
        self.seek.prefixes[0].len()
    }

    fn bounds(&self) -> usize {
        self.seek.lower.iter().chain(&self.seek.upper).count()
    }

    fn rank(&self, of: &Arrangement) -> (bool, usize, usize) {
        (of.unique && self.length() == of.layout.key().len(), self.length(), self.bounds())
    }
}

/// The values that a predicate allows for the first few `parts`, and whether it asks nothing more.
fn keys_allowed(predicate: &Expr, parts: &[Expr]) -> Option<(Vec<Vec<Expr>>, bool)> {
    let arms = match (&predicate.op, &predicate.args[..]) {
        (Op::In, [operand, list @ ..]) => {
            let fits = operand.same_as(&parts[0])
                && !list.is_empty()
                && list.iter().all(Expr::is_constant);
            return fits.then(|| (list.iter().map(|item| vec![item.clone()]).collect(), true));
        }
        (Op::Or, arms) => arms,
        _ => std::slice::from_ref(predicate),
    };
    let mut keys = Vec::new();
    let mut most_terms = 0;
    for arm in arms {
        let terms = if arm.op == Op::And { &arm.args[..] } else { std::slice::from_ref(arm) };
        let value = |part: &Expr| {
            let mut comparisons = terms.iter().filter_map(|term| compared(term, part));
            comparisons
                .find(|(comparison, _)| *comparison == Comparison::Eq)
                .map(|(_, value)| value.clone())
        };
        keys.push(parts.iter().map_while(value).collect::<Vec<_>>());
        most_terms = most_terms.max(terms.len());
    }
    let length = keys.iter().map(Vec::len).min().filter(|&length| length > 0)?;
    keys.iter_mut().for_each(|key| key.truncate(length));
    let repeats = (1..length).any(|at| parts[..at].contains(&parts[at]));
    Some((keys, most_terms == length && !repeats))
}

/// How a predicate compares `part` with a constant.
fn compared<'a>(predicate: &'a Expr, part: &Expr) -> Option<(Comparison, &'a Expr)> {
    let (Op::Compare(comparison), [left, right]) = (&predicate.op, &predicate.args[..]) else {
        return None;
    };
    [(*comparison, left, right), (comparison.flip(), right, left)]
        .into_iter()
        .find(|(_, subject, value)| subject.same_as(part) && value.is_constant())
        .map(|(comparison, _, value)| (comparison, value))
}
