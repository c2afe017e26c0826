//! The operators and functions that take a regular expression.

use std::rc::Rc;

use tidewell_data::{Argument, Column, Datum, Result, Type};

use super::search::{Search, Span};
use super::{Flags, Regex, compile, similar};
use crate::errors::{check_size, invalid_parameter};
use crate::library::Library;
use crate::library::convert::typed;
use crate::library::string::{Pieces, define_set, text_of};
use crate::library::text::offset;
use crate::lift::{Definition, Output};
use crate::routine::Signature;

use self::Role::{Count, End, Group, Options, Replacement, Start};

pub(crate) fn register(library: &mut Library) {
    for name in ["~", "~*", "!~", "!~*"] {
        let flags = Flags { ignores_case: name.ends_with('*'), ..Flags::default() };
        let wanted = !name.starts_with('!');
        let test = move |text: &str, pattern: &str| -> Result<bool> {
            Ok(Search::new(&*compile(pattern, flags)?, text, 0).succeeds()? == wanted)
        };
        for ty in [Type::Text, Type::Bpchar] {
            library.define(name, typed(test, &[ty], Type::Bool));
        }
    }
    library.scalar("similar_to_escape", |pattern: &str| similar::translate(pattern, r"\"));
    library.scalar("similar_to_escape", similar::translate);
    library.scalar("substring", substring);
    library.scalar("substring", substring_similar);

    let texts = Type::Text.array();
    let scalars: [(_, &'static [Role], _, Body); 8] = [
        ("regexp_like", &[Options], Type::Bool, like),
        ("regexp_count", &[Start, Options], Type::Int4, count),
        ("regexp_instr", &[Start, Count, End, Options, Group], Type::Int4, instr),
        ("regexp_substr", &[Start, Count, Options, Group], Type::Text, substr),
        ("regexp_match", &[Options], texts.clone(), first_match),
        ("regexp_split_to_array", &[Options], texts.clone(), |request, column| {
            split(request)?.into_array(column)
        }),
        ("regexp_replace", &[Replacement, Start, Count, Options], Type::Text, replace),
        ("regexp_replace", &[Replacement, Options], Type::Text, replace),
    ];
    for (name, roles, result, body) in scalars {
        let required = match roles {
            [Replacement, Start, ..] => 2,
            [Replacement, ..] => 1,
            _ => 0,
        };
        for roles in (required..=roles.len()).map(|count| &roles[..count]) {
            let mut definition = Definition::by_row(
                signature(roles, &result),
                Box::new(move |row, column| {
                    body(&Request::read(name, roles, row.arguments, row.at)?, column)
                }),
            );
            definition.strict = (0..2 + roles.len()).collect();
            definition.fallible = true;
            library.define(name, definition);
        }
    }
    let sets: [(_, _, SetBody); 2] =
        [("regexp_matches", texts, all_matches), ("regexp_split_to_table", Type::Text, split)];
    for (name, result, body) in sets {
        for roles in [&[][..], &[Options]] {
            define_set(library, name, signature(roles, &result), move |arguments, row| {
                if arguments.iter().any(|argument| argument.get(row).is_null()) {
                    return Ok(Pieces::default());
                }
                body(&Request::read(name, roles, arguments, row)?)
            });
        }
    }
}

type Body = fn(&Request<'_>, &mut Column) -> Result<()>;
/// Takes a match and its groups.
type Visit<'a> = dyn FnMut(Span, &[Option<Span>]) -> Result<()> + 'a;
type SetBody = fn(&Request<'_>) -> Result<Pieces>;

/// What an argument after the text and the pattern means.
#[derive(Clone, Copy)]
enum Role {
    Replacement,
    Options,
    Start,
    /// Which match.
    Count,
    /// Whether to give the place after the match.
    End,
    Group,
}

fn signature(roles: &[Role], result: &Type) -> Signature {
    let ty =
        |role: &Role| if matches!(role, Replacement | Options) { Type::Text } else { Type::Int4 };
    let parameters: Vec<_> =
        [Type::Text, Type::Text].into_iter().chain(roles.iter().map(ty)).collect();
    Signature::new(&parameters, result.clone())
}

/// The arguments of one call.
struct Request<'a> {
    text: &'a str,
    regex: Rc<Regex>,
    replacement: &'a str,
    /// In bytes, and past the end if the text is too short.
    from: usize,
    /// Which match is wanted, from 1, or 0 for all.
    nth: i64,
    wants_end: bool,
    group: usize,
}

impl<'a> Request<'a> {
    fn read(name: &str, roles: &[Role], arguments: &[Argument<'a>], row: usize) -> Result<Self> {
        let [text, pattern] = [0, 1].map(|at| text_of(arguments[at].get(row)));
        let repeats = matches!(name, "regexp_replace" | "regexp_matches");
        let (mut replacement, mut flags) = ("", Flags::default());
        let (mut start, mut nth, mut end, mut group) = (1, None, 0, 0);
        for (role, argument) in roles.iter().zip(&arguments[2..]) {
            let datum = argument.get(row);
            let within = |parameter: &str, least: i64, most: i32| match datum.word() {
                value if (least..=most.into()).contains(&value) => Ok(value),
                value => Err(invalid_parameter(format!(
                    "invalid value for parameter \"{parameter}\": {value}"
                ))),
            };
            match role {
                Replacement => replacement = text_of(datum),
                Start => start = within("start", 1, i32::MAX)?,
                Count => nth = Some(within("n", (!repeats).into(), i32::MAX)?),
                End => end = within("endoption", 0, 1)?,
                Group => group = within("subexpr", 0, i32::MAX)? as usize,
                Options => {
                    for letter in text_of(datum).chars().filter(|&letter| !flags.set(letter)) {
                        let problem = match letter {
                            'g' if repeats => {
                                nth = nth.or(Some(0));
                                continue;
                            }
                            'g' => format!("{name}() does not support the \"global\" option"),
                            _ => format!("invalid regular expression option: \"{letter}\""),
                        };
                        return Err(invalid_parameter(problem));
                    }
                }
            }
        }
        let is_past = start > 1 && offset(text, start - 2) == text.len();
        Ok(Self {
            text,
            regex: compile(pattern, flags)?,
            replacement,
            from: offset(text, start - 1) + usize::from(is_past),
            nth: nth.unwrap_or(1),
            wants_end: end == 1,
            group,
        })
    }

    fn search(&self) -> Search<'_> {
        Search::new(&self.regex, self.text, self.from)
    }

    fn each_wanted(&self, visit: &mut Visit<'_>) -> Result<()> {
        let mut search = self.search();
        let mut count = 0;
        while (self.nth == 0 || count < self.nth)
            && let Some(span) = search.next()?
        {
            count += 1;
            if self.nth == 0 || count == self.nth {
                visit(span, &search.groups)?;
            }
        }
        Ok(())
    }

    /// A pattern with no groups is its own first group.
    fn chosen(&self) -> Result<Option<Span>> {
        let group = if self.group == 1 { self.regex.groups.min(1) } else { self.group };
        let mut chosen = None;
        self.each_wanted(&mut |_, groups| {
            chosen = groups.get(group).cloned().flatten();
            Ok(())
        })?;
        Ok(chosen)
    }
}

fn substring<'a>(text: &'a str, pattern: &str) -> Result<Option<&'a str>> {
    let regex = compile(pattern, Flags::default())?;
    let mut search = Search::new(&regex, text, 0);
    let group = search.next()?.and_then(|_| search.groups[regex.groups.min(1)].clone());
    Ok(group.map(|span| &text[span]))
}

fn substring_similar<'a>(text: &'a str, pattern: &str, escape: &str) -> Result<Option<&'a str>> {
    substring(text, &similar::translate(pattern, escape)?)
}

fn like(request: &Request<'_>, column: &mut Column) -> Result<()> {
    request.search().succeeds().push(column)
}

fn count(request: &Request<'_>, column: &mut Column) -> Result<()> {
    let (mut search, mut count) = (request.search(), 0_i32);
    while search.next()?.is_some() {
        count += 1;
    }
    count.push(column)
}

fn instr(request: &Request<'_>, column: &mut Column) -> Result<()> {
    let at = request.chosen()?.map(|span| if request.wants_end { span.end } else { span.start });
    at.map_or(0, |at| request.text[..at].chars().count() as i32 + 1).push(column)
}

fn substr(request: &Request<'_>, column: &mut Column) -> Result<()> {
    request.chosen()?.map(|span| &request.text[span]).push(column)
}

fn first_match(request: &Request<'_>, column: &mut Column) -> Result<()> {
    column.push(all_matches(request)?.values.iter().next().unwrap_or(Datum::Null));
    Ok(())
}

fn all_matches(request: &Request<'_>) -> Result<Pieces> {
    let mut matches = Pieces::default();
    request.each_wanted(&mut |_, groups| {
        let (mut parts, mut array) = (Pieces::default(), Column::default());
        for group in &groups[request.regex.groups.min(1)..] {
            parts.push(group.clone().map_or(Datum::Null, |span| request.text[span].into()))?;
        }
        parts.into_array(&mut array)?;
        matches.push(array.get(0))
    })?;
    Ok(matches)
}

/// An empty match splits nothing at either end of the text, nor just after another match.
fn split(request: &Request<'_>) -> Result<Pieces> {
    let (mut search, mut pieces, mut done) = (request.search(), Pieces::default(), 0);
    while let Some(span) = search.next()? {
        if span.start < request.text.len() && span.end > done {
            pieces.push(request.text[done..span.start].into())?;
            done = span.end;
        }
    }
    pieces.push(request.text[done..].into())?;
    Ok(pieces)
}

fn replace(request: &Request<'_>, column: &mut Column) -> Result<()> {
    let (mut result, mut done, mut escapes) = (String::new(), 0, 0);
    let mut add =
        |part: &str| check_size(result.len() + part.len()).map(|()| result.push_str(part));
    request.each_wanted(&mut |span, groups| {
        add(&request.text[done..span.start])?;
        done = span.end;
        let group = |at: u8| groups.get(usize::from(at)).cloned().flatten().unwrap_or_default();
        let mut rest = request.replacement;
        while let Some((plain, escaped)) = rest.split_once('\\') {
            let (part, length) = match escaped.as_bytes() {
                [digit @ b'1'..=b'9', ..] => (&request.text[group(digit - b'0')], 1),
                [b'&', ..] => (&request.text[group(0)], 1),
                [b'\\', ..] => (r"\", 1),
                _ => (r"\", 0),
            };
            // An escape may add nothing, so the result's size alone would not bound the time.
            escapes += 1;
            check_size(escapes)?;
            add(plain)?;
            add(part)?;
            rest = &escaped[length..];
        }
        add(rest)
    })?;
    add(&request.text[done..])?;
    result.push(column)
}
