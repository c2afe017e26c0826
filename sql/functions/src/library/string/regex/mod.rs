//! Regular expressions, with PostgreSQL's syntax and its choice among matches.
//!
//! Perl's rule, that the first alternative to match wins, would give other answers than
//! PostgreSQL's longest match. So only `regex-automata`'s lazy automata are used, which say where
//! a pattern can end, and [`search`] chooses among those places. Back references, lookahead and
//! lookbehind are left out of the automata, and checked as it chooses.

mod functions;
mod parse;
mod search;
mod similar;
mod tree;

use std::cell::RefCell;
use std::rc::Rc;

use tidewell_data::{Error, Result, SqlState};

pub(super) use self::functions::register;

/// How many compiled patterns each thread keeps, and how many atoms they may have together.
const CACHED_PATTERNS: usize = 32;
const CACHED_SIZE: usize = 1 << 18;

struct Regex {
    root: tree::Node,
    groups: usize,
    ignores_case: bool,
    size: usize,
}

#[derive(Clone, Copy, Default, PartialEq)]
struct Flags {
    syntax: Syntax,
    ignores_case: bool,
    /// White space and comments in the pattern mean nothing.
    is_expanded: bool,
    /// `.` and `[^a]` match no newline.
    stops_at_lines: bool,
    /// `^` and `$` match beside a newline.
    anchors_at_lines: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Syntax {
    #[default]
    Advanced,
    Literal,
    Posix,
}

impl Flags {
    /// Returns whether the letter is an option.
    fn set(&mut self, letter: char) -> bool {
        match letter {
            'b' | 'e' => self.syntax = Syntax::Posix,
            'q' => self.syntax = Syntax::Literal,
            'c' | 'i' => self.ignores_case = letter == 'i',
            't' | 'x' => self.is_expanded = letter == 'x',
            'm' | 'n' | 'p' | 's' | 'w' => {
                self.stops_at_lines = !matches!(letter, 's' | 'w');
                self.anchors_at_lines = !matches!(letter, 's' | 'p');
            }
            _ => return false,
        }
        true
    }
}

fn compile(pattern: &str, flags: Flags) -> Result<Rc<Regex>> {
    thread_local! {
        /// The latest used is first.
        static CACHE: RefCell<Vec<(String, Flags, Rc<Regex>)>> = const { RefCell::new(Vec::new()) };
    }
    CACHE.with_borrow_mut(|cache| {
        if let Some(at) = cache.iter().position(|entry| entry.0 == pattern && entry.1 == flags) {
            cache[..=at].rotate_right(1);
        } else {
            let regex = Rc::new(parse::parse(pattern, flags)?);
            cache.truncate(CACHED_PATTERNS - 1);
            while cache.iter().map(|entry| entry.2.size).sum::<usize>() > CACHED_SIZE {
                cache.pop();
            }
            cache.insert(0, (pattern.into(), flags, regex));
        }
        Ok(cache[0].2.clone())
    })
}

fn invalid(problem: &str) -> Error {
    let message = format!("invalid regular expression: {problem}");
    Error::new(SqlState::INVALID_REGULAR_EXPRESSION, message)
}

fn too_complex() -> Error {
    invalid("regular expression is too complex")
}
