//! A compiled pattern, as a tree with a node for each part whose extent matters.

use std::cell::{OnceCell, RefCell};
use std::ops::Range;

use regex_automata::MatchKind;
use regex_automata::hybrid::dfa::{Cache, DFA};
use regex_automata::nfa::thompson::{self, WhichCaptures};
use regex_syntax::hir::{Hir, Repetition};
use tidewell_data::{Error, Result};

use super::too_complex;

/// The most atoms in a pattern, with its counted repetitions written out.
const MAX_SIZE: usize = 1 << 17;

/// The most atoms in all the nodes together, since each may get automata of its own.
const MAX_TOTAL_SIZE: usize = 1 << 21;

/// The most nodes that have parts. This bounds the depth of the tree.
const MAX_BRANCHING_NODES: usize = 500;

const AUTOMATON_CACHE_BYTES: usize = 256 << 10;

pub(super) struct Node {
    pub(super) kind: Kind,
    pub(super) greed: Option<Greed>,
    pub(super) groups: Range<usize>,
    refers_back: bool,
    looks_around: bool,
    pub(super) size: usize,
    /// Its parts disagree on their greed.
    mixed: bool,
    /// Matches all that the node does, and more unless it [`Self::is_exact`].
    language: Hir,
    automata: [OnceCell<Automaton>; 2],
}

pub(super) enum Kind {
    /// Holds no group, and its automaton is exact.
    Plain,
    Group(usize, Box<Node>),
    BackReference(usize),
    /// Takes no text, and holds if the node matches from here, or if it does not.
    Around {
        inner: Box<Node>,
        direction: Direction,
        negated: bool,
    },
    Sequence(Box<Node>, Box<Node>),
    Choice(Vec<Node>),
    Loop(Box<Node>, Quantifier),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Greed {
    Longest,
    Shortest,
}

#[derive(Clone, Copy)]
pub(super) struct Quantifier {
    pub(super) least: u32,
    pub(super) most: Option<u32>,
    /// `None` for `{n}`, which leaves the atom's.
    pub(super) greed: Option<Greed>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Direction {
    Forward,
    Backward,
}

pub(super) struct Automaton {
    pub(super) dfa: DFA,
    pub(super) cache: RefCell<Cache>,
}

impl Node {
    pub(super) fn atom(language: Hir, size: usize) -> Self {
        Self {
            kind: Kind::Plain,
            greed: None,
            groups: 0..0,
            refers_back: false,
            looks_around: false,
            size,
            mixed: false,
            language,
            automata: Default::default(),
        }
    }

    pub(super) fn back_reference(group: usize, any: Hir) -> Self {
        let language = repetition(any, 0, None);
        Self { kind: Kind::BackReference(group), refers_back: true, ..Self::atom(language, 1) }
    }

    /// An automaton that reports every match, built when it is first needed.
    pub(super) fn automaton(&self, direction: Direction) -> Result<&Automaton> {
        let cell = &self.automata[direction as usize];
        if let Some(automaton) = cell.get() {
            return Ok(automaton);
        }
        let shape = thompson::Config::new().utf8(false).which_captures(WhichCaptures::None);
        let nfa = thompson::Compiler::new()
            .configure(shape.reverse(direction == Direction::Backward))
            .build_from_hir(&self.language)
            .map_err(|_| too_complex())?;
        let search = DFA::config()
            .match_kind(MatchKind::All)
            .cache_capacity(AUTOMATON_CACHE_BYTES)
            .skip_cache_capacity_check(true);
        let dfa =
            DFA::builder().configure(search).build_from_nfa(nfa).map_err(|_| too_complex())?;
        let cache = RefCell::new(dfa.create_cache());
        Ok(cell.get_or_init(|| Automaton { dfa, cache }))
    }

    pub(super) fn is_exact(&self) -> bool {
        !self.refers_back && !self.looks_around
    }

    /// Whether it does not matter how its text is divided among its parts.
    pub(super) fn is_plain(&self) -> bool {
        self.groups.is_empty() && !self.refers_back
    }

    /// A plain node with all else that its parts imply.
    fn over(parts: &[&Self], combine: fn(Vec<Hir>) -> Hir) -> Self {
        let languages = parts.iter().map(|part| part.language.clone()).collect();
        let mut node = Self::atom(combine(languages), parts.iter().map(|part| part.size).sum());
        for part in parts {
            node.mixed |= part.mixed;
            node.lean(part.greed);
            node.refers_back |= part.refers_back;
            node.looks_around |= part.looks_around;
            if node.groups.is_empty() {
                node.groups = part.groups.clone();
            }
            node.groups.end = node.groups.end.max(part.groups.end);
        }
        node
    }

    /// The first greed stands.
    fn lean(&mut self, greed: Option<Greed>) {
        self.mixed |= clash(self.greed, greed);
        self.greed = self.greed.or(greed);
    }

    fn overrule(&mut self, greed: Option<Greed>) {
        let own = std::mem::replace(&mut self.greed, greed);
        self.lean(own);
    }
}

/// Makes nodes, within the limits on a pattern.
#[derive(Default)]
pub(super) struct Builder {
    total_size: usize,
    branching_nodes: usize,
}

impl Builder {
    pub(super) fn group(&mut self, number: usize, inner: Node) -> Result<Node> {
        let mut node = Node::over(&[&inner], Hir::concat);
        node.groups = number..inner.groups.end.max(number + 1);
        self.finish(node, Kind::Group(number, inner.into()))
    }

    pub(super) fn around(
        &mut self,
        inner: Node,
        direction: Direction,
        negated: bool,
    ) -> Result<Node> {
        let node = Node { looks_around: true, ..Node::atom(Hir::empty(), 1) };
        self.finish(node, Kind::Around { inner: inner.into(), direction, negated })
    }

    pub(super) fn choice(&mut self, mut branches: Vec<Node>) -> Result<Node> {
        if branches.len() == 1 {
            return Ok(branches.remove(0));
        }
        let mut node = Node::over(&branches.iter().collect::<Vec<_>>(), Hir::alternation);
        node.overrule(Some(Greed::Longest));
        self.finish(node, Kind::Choice(branches))
    }

    /// Plain neighbours of one greed take their share of the text together.
    pub(super) fn sequence(&mut self, items: Vec<Node>) -> Result<Node> {
        let (mut pieces, mut run, mut greed) = (Vec::new(), Vec::new(), None);
        for item in items {
            if item.is_plain() && !item.mixed && !clash(greed, item.greed) {
                greed = greed.or(item.greed);
                run.push(item);
                continue;
            }
            if !run.is_empty() {
                pieces.push(self.merge(std::mem::take(&mut run))?);
            }
            greed = None;
            pieces.push(item);
        }
        if !run.is_empty() {
            pieces.push(self.merge(run)?);
        }
        self.chain(pieces)
    }

    pub(super) fn repeat(&mut self, atom: Node, quantifier: Quantifier) -> Result<Node> {
        let Quantifier { least, most, greed } = quantifier;
        if most == Some(0) {
            return Ok(Node::atom(Hir::empty(), 1));
        }
        // Only the last round captures, so those before it need no parts.
        let peeled = u32::from(least > 0 && !atom.is_plain() && !atom.refers_back);
        let mut node = Node::over(&[&atom], Hir::concat);
        node.language = repetition(node.language, least - peeled, most.map(|most| most - peeled));
        node.size *= most.unwrap_or(least).max(1) as usize;
        node.overrule(greed);
        if peeled == 0 {
            return self.finish(node, Kind::Loop(atom.into(), quantifier));
        }
        if atom.looks_around {
            return Err(Error::unsupported(
                "repeating a capturing group with lookahead or lookbehind",
            ));
        }
        node.groups = 0..0;
        self.pair(node, atom)
    }

    fn merge(&mut self, run: Vec<Node>) -> Result<Node> {
        if !run.iter().all(Node::is_exact) {
            return self.chain(run);
        }
        self.finish(Node::over(&run.iter().collect::<Vec<_>>(), Hir::concat), Kind::Plain)
    }

    fn chain(&mut self, mut pieces: Vec<Node>) -> Result<Node> {
        let last = pieces.pop().unwrap_or_else(|| Node::atom(Hir::empty(), 1));
        pieces.into_iter().rev().try_fold(last, |rest, first| self.pair(first, rest))
    }

    fn pair(&mut self, first: Node, rest: Node) -> Result<Node> {
        let node = Node::over(&[&first, &rest], Hir::concat);
        self.finish(node, Kind::Sequence(first.into(), rest.into()))
    }

    fn finish(&mut self, mut node: Node, kind: Kind) -> Result<Node> {
        if !node.is_plain() || !node.is_exact() {
            node.kind = kind;
            self.branching_nodes += 1;
        }
        self.total_size += node.size;
        let fits = node.size <= MAX_SIZE
            && self.total_size <= MAX_TOTAL_SIZE
            && self.branching_nodes <= MAX_BRANCHING_NODES;
        if fits { Ok(node) } else { Err(too_complex()) }
    }

    pub(super) fn total_size(&self) -> usize {
        self.total_size
    }
}

fn clash(a: Option<Greed>, b: Option<Greed>) -> bool {
    a.zip(b).is_some_and(|(a, b)| a != b)
}

fn repetition(sub: Hir, min: u32, max: Option<u32>) -> Hir {
    Hir::repetition(Repetition { min, max, greedy: true, sub: sub.into() })
}
