//! Finds matches. Automata give the extent of a match, which is then divided among the pattern's
//! parts from the left, each taking as much or as little as its greed says.

use std::collections::{HashSet, VecDeque};
use std::ops::Range;

use regex_automata::Anchored;
use regex_automata::util::start;
use tidewell_data::{Error, Result, SqlState, interrupt};

use super::tree::{Direction, Greed, Kind, Node, Quantifier};
use super::{Regex, too_complex};

/// The most work in one call, as bytes read times the size of the automaton that reads them. It
/// ignores what is cached, so that the same row always has the same outcome.
const MAX_WORK: usize = 1 << 33;

/// The least work that a byte counts for, and what starting an automaton or a part does.
const BYTE_WORK: usize = 32;
const START_WORK: usize = 1024;

pub(super) type Span = Range<usize>;

/// The matches in one text, from the left and not overlapping.
pub(super) struct Search<'a> {
    /// What the latest match and each of its groups took.
    pub(super) groups: Vec<Option<Span>>,
    regex: &'a Regex,
    text: &'a str,
    from: usize,
    /// Where a match may start.
    starts: Option<Positions>,
    work: usize,
}

impl<'a> Search<'a> {
    pub(super) fn new(regex: &'a Regex, text: &'a str, from: usize) -> Self {
        Self { groups: Vec::new(), regex, text, from, starts: None, work: 0 }
    }

    pub(super) fn succeeds(mut self) -> Result<bool> {
        let root = &self.regex.root;
        if !root.is_exact() {
            return Ok(self.next()?.is_some());
        }
        self.finds(root, Direction::Forward, Anchored::No, 0..self.text.len())
    }

    pub(super) fn next(&mut self) -> Result<Option<Span>> {
        let (root, length) = (&self.regex.root, self.text.len());
        if self.starts.is_none() && self.from <= length {
            self.starts =
                Some(self.marks(root, Direction::Backward, Anchored::No, self.from..length)?);
        }
        for start in self.from..=length {
            if !self.starts.as_ref().is_some_and(|starts| starts.contains(start)) {
                continue;
            }
            let mut ends = self.ends(root, start..length, root.is_exact())?;
            while let Some(end) = ends.take(root.greed) {
                self.groups = vec![None; self.regex.groups + 1];
                if self.divide(root, start..end)? {
                    self.groups[0] = Some(start..end);
                    self.from = end + usize::from(start == end);
                    return Ok(Some(start..end));
                }
            }
        }
        Ok(None)
    }

    /// The node's automaton accepts the span, so only a node that is not exact can fail.
    fn divide(&mut self, node: &Node, span: Span) -> Result<bool> {
        self.spend(START_WORK)?;
        self.groups[node.groups.clone()].fill(None);
        let divided = match &node.kind {
            Kind::Plain => true,
            Kind::Group(number, inner) => {
                self.groups[*number] = Some(span.clone());
                self.divide(inner, span)?
            }
            Kind::BackReference(number) => self.groups[*number].clone().is_some_and(|group| {
                let (a, b) = (&self.text[group], &self.text[span]);
                a == b || (self.regex.ignores_case && a.eq_ignore_ascii_case(b))
            }),
            Kind::Around { inner, direction, negated } => {
                self.matches_from(inner, *direction, span.start)? != *negated
            }
            Kind::Sequence(first, rest) => self.divide_sequence(first, rest, span)?,
            Kind::Choice(branches) => self.divide_choice(branches, span)?,
            Kind::Loop(atom, quantifier) => self.divide_loop(atom, *quantifier, span)?,
        };
        if !divided {
            self.groups[node.groups.clone()].fill(None);
        }
        Ok(divided)
    }

    fn divide_sequence(&mut self, first: &Node, rest: &Node, span: Span) -> Result<bool> {
        let mut ends = self.ends(first, span.clone(), false)?;
        let starts = self.marks(rest, Direction::Backward, Anchored::Yes, span.clone())?;
        while let Some(middle) = ends.take(first.greed) {
            if starts.contains(middle)
                && self.divide(first, span.start..middle)?
                && self.divide(rest, middle..span.end)?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn divide_choice(&mut self, branches: &[Node], span: Span) -> Result<bool> {
        for branch in branches {
            if self.fits(branch, span.clone())? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Searches depth first for rounds that cover the span. The last round's groups remain.
    fn divide_loop(&mut self, atom: &Node, quantifier: Quantifier, span: Span) -> Result<bool> {
        let Quantifier { least, most, .. } = quantifier;
        if matches!(atom.kind, Kind::BackReference(group) if self.groups[group].is_none()) {
            return Ok(false);
        } else if span.is_empty() {
            let tries = least > 0 || atom.greed != Some(Greed::Shortest);
            return Ok((tries && self.fits(atom, span)?) || least == 0);
        }
        let mut rounds = vec![(span.start, self.ends(atom, span.clone(), false)?)];
        let mut tried = HashSet::new();
        while let (count, Some((start, ends))) = (rounds.len() as u32, rounds.last_mut()) {
            let (start, Some(end)) = (*start, ends.take(atom.greed)) else {
                rounds.pop();
                continue;
            };
            let is_last = end == span.end && count >= least;
            let goes_on = most != Some(count) && (end > start || count < least);
            if !(is_last || goes_on) || !self.divide(atom, start..end)? {
                continue;
            } else if is_last {
                return Ok(true);
            } else if tried.insert((end, count.min(most.unwrap_or(least)))) {
                rounds.push((end, self.ends(atom, end..span.end, false)?));
            }
        }
        Ok(false)
    }

    fn matches_from(&mut self, node: &Node, direction: Direction, at: usize) -> Result<bool> {
        let span = if direction == Direction::Forward { at..self.text.len() } else { 0..at };
        if node.is_exact() {
            return self.finds(node, direction, Anchored::Yes, span);
        }
        let mut others = self.marks(node, direction, Anchored::Yes, span)?;
        while let Some(other) = others.take(None) {
            if self.divide(node, at.min(other)..at.max(other))? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn finds(
        &mut self,
        node: &Node,
        direction: Direction,
        anchored: Anchored,
        span: Span,
    ) -> Result<bool> {
        let mut found = false;
        self.scan(node, direction, anchored, span, &mut |_| {
            found = true;
            false
        })?;
        Ok(found)
    }

    fn fits(&mut self, node: &Node, span: Span) -> Result<bool> {
        Ok(self.ends(node, span.clone(), false)?.contains(span.end) && self.divide(node, span)?)
    }

    /// Where the node can end. If the best end will do, a node that is not greedy stops early.
    fn ends(&mut self, node: &Node, span: Span, best_only: bool) -> Result<Positions> {
        let goes_on = !best_only || node.greed != Some(Greed::Shortest);
        let mut ends = Positions::new(span.start);
        self.scan(node, Direction::Forward, Anchored::Yes, span, &mut |at| {
            ends.insert(at);
            goes_on
        })?;
        Ok(ends)
    }

    fn marks(
        &mut self,
        node: &Node,
        direction: Direction,
        anchored: Anchored,
        span: Span,
    ) -> Result<Positions> {
        let mut marks = Positions::new(span.start);
        self.scan(node, direction, anchored, span, &mut |at| {
            marks.insert(at);
            true
        })?;
        Ok(marks)
    }

    /// Reads the span from one end, and reports where the node matches until told to stop.
    /// Constraints see the text around the span.
    fn scan(
        &mut self,
        node: &Node,
        direction: Direction,
        anchored: Anchored,
        span: Span,
        report: &mut dyn FnMut(usize) -> bool,
    ) -> Result<()> {
        let automaton = node.automaton(direction)?;
        let (dfa, cache) = (&automaton.dfa, &mut *automaton.cache.borrow_mut());
        let text = self.text;
        let byte = |at: usize| text.as_bytes().get(at).copied();
        let (mut at, last, behind) = match direction {
            Direction::Forward => (span.start, span.end, byte(span.start.wrapping_sub(1))),
            Direction::Backward => (span.end, span.start, byte(span.end)),
        };
        let start = start::Config::new().anchored(anchored).look_behind(behind);
        let mut state = dfa.start_state(cache, &start).map_err(|_| too_complex())?;
        self.spend(START_WORK)?;
        loop {
            self.spend(node.size.max(BYTE_WORK))?;
            let (read, next) = match direction {
                Direction::Forward => (byte(at), at + 1),
                Direction::Backward => (byte(at.wrapping_sub(1)), at.wrapping_sub(1)),
            };
            // An automaton tells of a match one byte late.
            let stepped = match read {
                Some(read) => dfa.next_state(cache, state, read),
                None => dfa.next_eoi_state(cache, state),
            };
            state = stepped.map_err(|_| too_complex())?;
            let stops = state.is_match() && text.is_char_boundary(at) && !report(at);
            if stops || at == last || state.is_dead() {
                return Ok(());
            }
            at = next;
        }
    }

    #[inline]
    fn spend(&mut self, work: usize) -> Result<()> {
        interrupt::poll();
        self.work += work;
        if self.work <= MAX_WORK {
            return Ok(());
        }
        let message = "regular expression takes too long to match";
        Err(Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message))
    }
}

/// A set of places in the text, none before `base`.
struct Positions {
    base: usize,
    words: VecDeque<u64>,
}

impl Positions {
    fn new(base: usize) -> Self {
        Self { base, words: Default::default() }
    }

    fn insert(&mut self, at: usize) {
        let bit = at - self.base;
        self.words.resize(self.words.len().max(bit / 64 + 1), 0);
        self.words[bit / 64] |= 1 << (bit % 64);
    }

    fn contains(&self, at: usize) -> bool {
        let bit = at.wrapping_sub(self.base);
        self.words.get(bit / 64).is_some_and(|word| word >> (bit % 64) & 1 == 1)
    }

    /// Removes the end that a node of this greed likes best.
    fn take(&mut self, greed: Option<Greed>) -> Option<usize> {
        let (word, bit) = if greed == Some(Greed::Shortest) {
            while *self.words.front()? == 0 {
                self.words.pop_front();
                self.base += 64;
            }
            (0, self.words[0].trailing_zeros())
        } else {
            while *self.words.back()? == 0 {
                self.words.pop_back();
            }
            (self.words.len() - 1, self.words.back()?.ilog2())
        };
        self.words[word] ^= 1 << bit;
        Some(self.base + 64 * word + bit as usize)
    }
}
