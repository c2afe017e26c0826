//! Reads PostgreSQL's advanced regular expressions. Classes and case are those of the C locale.

use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, Hir, Look};
use tidewell_data::{Error, Result};

use super::tree::{Builder, Direction, Greed, Node, Quantifier};
use super::{Flags, Regex, Syntax, invalid, too_complex};

const MAX_PATTERN_BYTES: usize = 1 << 17;
const MAX_NESTING: usize = 64;
const MAX_COUNT: u32 = 255;

const BAD_ESCAPE: &str = r"invalid escape \ sequence";
const BAD_COUNT: &str = "invalid repetition count(s)";
const BAD_RANGE: &str = "invalid character range";
const OPEN_BRACKET: &str = "brackets [] not balanced";
const OPEN_PARENTHESIS: &str = "parentheses () not balanced";

/// Each class as the ends of its ranges.
const CLASSES: &[(&str, &[u8])] = &[
    ("alnum", b"09AZaz"),
    ("alpha", b"AZaz"),
    ("ascii", b"\0\x7F"),
    ("blank", b"\t\t  "),
    ("cntrl", b"\0\x1F\x7F\x9F"),
    ("digit", b"09"),
    ("graph", b"!~"),
    ("lower", b"az"),
    ("print", b" ~"),
    ("punct", b"!/:@[`{~"),
    ("space", b"\t\r  "),
    ("upper", b"AZ"),
    ("word", b"09AZ__az"),
    ("xdigit", b"09AFaf"),
];

const CONSTRAINTS: &[(&str, Look)] = &[
    (r"\A", Look::Start),
    (r"\Z", Look::End),
    (r"\m", Look::WordStartAscii),
    (r"\M", Look::WordEndAscii),
    (r"\y", Look::WordAscii),
    (r"\Y", Look::WordAsciiNegate),
    ("[[:<:]]", Look::WordStartAscii),
    ("[[:>:]]", Look::WordEndAscii),
];

/// With the direction in which each looks, and whether it is negated.
const AROUND: &[(&str, Direction, bool)] = &[
    ("(?=", Direction::Forward, false),
    ("(?!", Direction::Forward, true),
    ("(?<=", Direction::Backward, false),
    ("(?<!", Direction::Backward, true),
];

pub(super) fn parse(pattern: &str, flags: Flags) -> Result<Regex> {
    if pattern.len() > MAX_PATTERN_BYTES {
        return Err(too_complex());
    }
    let mut parser = Parser {
        rest: pattern,
        flags,
        closed: vec![false],
        in_constraint: false,
        nodes: Builder::default(),
    };
    parser.options()?;
    let root = match parser.flags.syntax {
        Syntax::Advanced => parser.alternatives(0)?,
        Syntax::Literal => {
            let characters = std::mem::take(&mut parser.rest).chars();
            let atoms = characters.map(|character| parser.atom_of(single(character))).collect();
            parser.nodes.sequence(atoms)?
        }
        Syntax::Posix => return Err(Error::unsupported("a basic or extended regular expression")),
    };
    if !parser.rest.is_empty() {
        return Err(invalid(OPEN_PARENTHESIS));
    }
    Ok(Regex {
        root,
        groups: parser.closed.len() - 1,
        ignores_case: parser.flags.ignores_case,
        size: parser.nodes.total_size(),
    })
}

struct Parser<'a> {
    rest: &'a str,
    flags: Flags,
    /// For each group by its number, whether its end has been read.
    closed: Vec<bool>,
    /// Lookahead and lookbehind hold no groups and no back references.
    in_constraint: bool,
    nodes: Builder,
}

enum Item {
    Character(char),
    Class(ClassUnicode),
    BackReference(usize),
}

impl<'a> Parser<'a> {
    fn options(&mut self) -> Result<()> {
        if self.flags.syntax == Syntax::Literal {
            return Ok(());
        } else if self.eat("***=") {
            self.flags.syntax = Syntax::Literal;
            return Ok(());
        } else if self.eat("***:") {
            self.flags.syntax = Syntax::Advanced;
        }
        let is_letter = |letter: char| letter.is_ascii_alphabetic();
        if let Some(rest) = self.rest.strip_prefix("(?").filter(|rest| rest.starts_with(is_letter))
        {
            let (letters, rest) = rest.split_once(')').unwrap_or(("?", ""));
            if !letters.chars().all(|letter| self.flags.set(letter)) {
                return Err(invalid("invalid embedded option"));
            }
            self.rest = rest;
        }
        Ok(())
    }

    fn alternatives(&mut self, depth: usize) -> Result<Node> {
        if depth > MAX_NESTING {
            return Err(too_complex());
        }
        let mut branches = Vec::new();
        while branches.is_empty() || self.eat("|") {
            let mut items = Vec::new();
            self.skip_comments();
            while !self.rest.is_empty() && !self.rest.starts_with(['|', ')']) {
                items.push(self.quantified(depth)?);
                self.skip_comments();
            }
            branches.push(self.nodes.sequence(items)?);
        }
        self.nodes.choice(branches)
    }

    fn quantified(&mut self, depth: usize) -> Result<Node> {
        if self.quantifier()?.is_some() {
            return Err(invalid("quantifier operand invalid"));
        }
        let ends = match self.flags.anchors_at_lines {
            true => [("^", Look::StartLF), ("$", Look::EndLF)],
            false => [("^", Look::Start), ("$", Look::End)],
        };
        if let Some(&(_, look)) = ends.iter().chain(CONSTRAINTS).find(|(text, _)| self.eat(text)) {
            return Ok(Node::atom(Hir::look(look), 1));
        }
        if let Some(&(_, direction, negated)) = AROUND.iter().find(|(text, ..)| self.eat(text)) {
            let outer = std::mem::replace(&mut self.in_constraint, true);
            let inner = self.alternatives(depth + 1)?;
            self.next(OPEN_PARENTHESIS)?;
            self.in_constraint = outer;
            return self.nodes.around(inner, direction, negated);
        }
        let atom = self.atom(depth)?;
        self.skip_comments();
        match self.quantifier()? {
            Some(quantifier) => self.nodes.repeat(atom, quantifier),
            None => Ok(atom),
        }
    }

    fn atom(&mut self, depth: usize) -> Result<Node> {
        let item = match self.next(OPEN_PARENTHESIS)? {
            '(' => return self.parenthesized(depth),
            '.' => Item::Class(self.complement(ClassUnicode::empty())),
            '[' => Item::Class(self.bracketed()?),
            '\\' => self.escape()?,
            character => Item::Character(character),
        };
        match item {
            Item::Character(character) => Ok(self.atom_of(single(character))),
            Item::Class(class) => Ok(self.atom_of(class)),
            Item::BackReference(group)
                if !self.in_constraint && self.closed.get(group) == Some(&true) =>
            {
                let any = Hir::class(Class::Unicode(range('\0', char::MAX)));
                Ok(Node::back_reference(group, any))
            }
            Item::BackReference(_) => Err(invalid("invalid backreference number")),
        }
    }

    fn parenthesized(&mut self, depth: usize) -> Result<Node> {
        let number = (!self.eat("?:") && !self.in_constraint).then_some(self.closed.len());
        self.closed.extend(number.map(|_| false));
        let inner = self.alternatives(depth + 1)?;
        self.next(OPEN_PARENTHESIS)?;
        let Some(number) = number else { return Ok(inner) };
        self.closed[number] = true;
        self.nodes.group(number, inner)
    }

    fn quantifier(&mut self) -> Result<Option<Quantifier>> {
        let (least, most, has_greed) = match self.rest.as_bytes() {
            [b'*', ..] => (0, None, self.eat("*")),
            [b'+', ..] => (1, None, self.eat("+")),
            [b'?', ..] => (0, Some(1), self.eat("?")),
            [b'{', b'0'..=b'9', ..] => {
                self.eat("{");
                let least = self.number(10, 1..=9).unwrap_or(0);
                let has_greed = self.eat(",");
                let most = if has_greed { self.number(10, 1..=9) } else { Some(least) };
                let ceiling = most.unwrap_or(MAX_COUNT);
                if self.next("braces {} not balanced")? != '}'
                    || least > ceiling
                    || ceiling > MAX_COUNT
                {
                    return Err(invalid(BAD_COUNT));
                }
                (least, most, has_greed)
            }
            _ => return Ok(None),
        };
        let greed = if self.eat("?") { Greed::Shortest } else { Greed::Longest };
        Ok(Some(Quantifier { least, most, greed: has_greed.then_some(greed) }))
    }

    fn bracketed(&mut self) -> Result<ClassUnicode> {
        let negated = self.eat("^");
        let mut ranges = Vec::new();
        while ranges.is_empty() || !self.eat("]") {
            if !ranges.is_empty() && self.at_range() {
                return Err(invalid(BAD_RANGE));
            }
            match self.member()? {
                Item::Character(first) if self.at_range() && self.eat("-") => {
                    match self.member()? {
                        Item::Character(last) if first <= last => {
                            ranges.push(ClassUnicodeRange::new(first, last));
                        }
                        _ => return Err(invalid(BAD_RANGE)),
                    }
                }
                Item::Character(only) => ranges.push(ClassUnicodeRange::new(only, only)),
                Item::Class(class) => ranges.extend(class.iter()),
                Item::BackReference(_) => return Err(invalid(BAD_ESCAPE)),
            }
        }
        let class = ClassUnicode::new(ranges);
        Ok(if negated { self.complement(class) } else { class })
    }

    fn at_range(&self) -> bool {
        self.rest.starts_with('-') && !self.rest.starts_with("-]")
    }

    fn member(&mut self) -> Result<Item> {
        if self.eat("[:") {
            return named_class(self.until(":]")?).map(Item::Class);
        }
        let quotes = [("[.", ".]"), ("[=", "=]")];
        if let Some((_, closing)) = quotes.iter().find(|(opening, _)| self.eat(opening)) {
            let named = |_| Error::unsupported("a named character in a regular expression");
            return self.until(closing)?.parse().map(Item::Character).map_err(named);
        }
        match self.next(OPEN_BRACKET)? {
            '\\' => self.escape(),
            character => Ok(Item::Character(character)),
        }
    }

    fn escape(&mut self) -> Result<Item> {
        let start = self.rest;
        let code = match self.next(BAD_ESCAPE)? {
            letter @ ('d' | 's' | 'w' | 'D' | 'S' | 'W') => {
                let mut class = named_class(match letter {
                    'd' | 'D' => "digit",
                    's' | 'S' => "space",
                    _ => "word",
                })?;
                if letter.is_ascii_uppercase() {
                    class.negate();
                }
                return Ok(Item::Class(class));
            }
            'a' => Some(7),
            'b' => Some(8),
            'B' => Some('\\'.into()),
            'c' => Some(u32::from(self.next(BAD_ESCAPE)?) & 31),
            'e' => Some(27),
            'f' => Some(12),
            'n' => Some(10),
            'r' => Some(13),
            't' => Some(9),
            'v' => Some(11),
            'u' => self.number(16, 4..=4),
            'U' => self.number(16, 8..=8),
            'x' => self.number(16, 1..=255),
            first @ '0'..='9' => {
                self.rest = start;
                let group = self.number(10, 1..=9).unwrap_or(0) as usize;
                let is_alone = self.rest.len() + 1 == start.len();
                if first != '0' && (is_alone || group < self.closed.len()) {
                    return Ok(Item::BackReference(group));
                }
                self.rest = start;
                self.number(8, 1..=if first > '3' { 2 } else { 3 })
            }
            other => (!other.is_ascii_alphabetic()).then_some(other.into()),
        };
        code.and_then(char::from_u32).map(Item::Character).ok_or_else(|| invalid(BAD_ESCAPE))
    }

    fn atom_of(&self, class: ClassUnicode) -> Node {
        let class = self.with_cases(class);
        let size = class.ranges().len();
        Node::atom(Hir::class(Class::Unicode(class)), size.max(1))
    }

    fn complement(&self, class: ClassUnicode) -> ClassUnicode {
        let mut class = self.with_cases(class);
        if self.flags.stops_at_lines {
            class.union(&single('\n'));
        }
        class.negate();
        class
    }

    fn with_cases(&self, mut class: ClassUnicode) -> ClassUnicode {
        if self.flags.ignores_case {
            let ascii = class.iter().flat_map(|range| range.start()..=range.end().min('z'));
            let others = ascii.filter(char::is_ascii_alphabetic).map(|c| char::from(c as u8 ^ 32));
            class.union(&ClassUnicode::new(others.map(|c| ClassUnicodeRange::new(c, c))));
        }
        class
    }

    fn skip_comments(&mut self) {
        loop {
            if self.flags.is_expanded {
                self.rest = self.rest.trim_start_matches(|c| matches!(c, '\t'..='\r' | ' '));
            }
            let closing = match () {
                () if self.flags.is_expanded && self.eat("#") => '\n',
                () if self.eat("(?#") => ')',
                () => return,
            };
            self.rest = self.rest.split_once(closing).map_or("", |(_, rest)| rest);
        }
    }

    fn number(&mut self, radix: u32, lengths: std::ops::RangeInclusive<usize>) -> Option<u32> {
        let digits = self.rest.chars().take(*lengths.end()).take_while(|c| c.is_digit(radix));
        let (digits, rest) = self.rest.split_at(digits.count());
        self.rest = rest;
        u32::from_str_radix(digits, radix).ok().filter(|_| lengths.contains(&digits.len()))
    }

    fn until(&mut self, closing: &str) -> Result<&'a str> {
        let (inside, rest) = self.rest.split_once(closing).ok_or_else(|| invalid(OPEN_BRACKET))?;
        self.rest = rest;
        Ok(inside)
    }

    fn next(&mut self, problem: &str) -> Result<char> {
        let character = self.rest.chars().next().ok_or_else(|| invalid(problem))?;
        self.rest = &self.rest[character.len_utf8()..];
        Ok(character)
    }

    fn eat(&mut self, text: &str) -> bool {
        self.rest.strip_prefix(text).map(|rest| self.rest = rest).is_some()
    }
}

fn named_class(name: &str) -> Result<ClassUnicode> {
    let known = CLASSES.iter().find(|(known, _)| *known == name);
    let (_, ends) = known.ok_or_else(|| invalid("invalid character class"))?;
    let range = |&[first, last]: &[u8; 2]| ClassUnicodeRange::new(first.into(), last.into());
    Ok(ClassUnicode::new(ends.as_chunks().0.iter().map(range)))
}

fn single(character: char) -> ClassUnicode {
    range(character, character)
}

fn range(first: char, last: char) -> ClassUnicode {
    ClassUnicode::new([ClassUnicodeRange::new(first, last)])
}
