//! The functions on regular expressions, and their results.

mod pattern;

use std::ops::Range;
use std::rc::Rc;

pub(crate) use self::pattern::forget_patterns;
use self::pattern::{Groups, Options, Pattern, whole};
use super::strings::{append, occurrence, start_position};
use super::{Builtin, choice, define};
use crate::error::fail;
use crate::{Args, Charge, Contents, Error, Method, Name, Object, Result, Text, Value};

pub(super) static FUNCTIONS: &[Builtin] = &[
    define(
        "СтрПодобнаПоРегулярномуВыражению StrLikeByRegularExpression",
        2,
        4,
        |_, args| {
            let (text, pattern) = prepare(args, 2, true)?;
            Ok(pattern.find(&text, 0, true)?.is_some().into())
        },
    ),
    define(
        "СтрНайтиПоРегулярномуВыражению StrFindByRegularExpression",
        2,
        7,
        |_, args| find(args),
    ),
    define(
        "СтрНайтиВсеПоРегулярномуВыражению StrFindAllByRegularExpression",
        2,
        4,
        |_, args| find_all(args),
    ),
    define(
        "СтрЗаменитьПоРегулярномуВыражению StrReplaceByRegularExpression",
        3,
        5,
        |_, args| replace(args),
    ),
];

/// The text and the pattern. `flags` is the position of the first of the two flags.
fn prepare(args: &Args<'_>, flags: usize, whole: bool) -> Result<(Text, Rc<Pattern>)> {
    let text = args[0].to_text();
    let options = Options {
        ignore_case: args[flags].bool_or(false)?,
        multiline: args[flags + 1].bool_or(false)?,
        whole,
        final_break: text.ends_with(['\n', '\r']),
    };
    let pattern = Pattern::compile(args[1].to_text(), options)?;
    pattern.admit(&text)?;
    Ok((text, pattern))
}

/// On the platform, a search in an empty text or for an empty pattern finds nothing.
fn is_void(args: &Args<'_>) -> bool {
    args[0].to_str().is_empty() || args[1].to_str().is_empty()
}

fn find(args: &Args<'_>) -> Result<Value> {
    let (text, pattern) = prepare(args, 5, false)?;
    let backwards = choice(&args[2], "НаправлениеПоиска")? == 1;
    let mut positions = Positions::of(&text);
    if is_void(args) {
        return positions.result(&[None]);
    }
    let start = text.offset(start_position(&args[3], text.char_count(), backwards)? - 1);
    // Going back, each match must end before the one that was found last begins.
    let mut bound = text.len();
    let starts = (0..=start).rev().filter(|at| text.is_char_boundary(*at));
    let earlier = starts.filter_map(|at| match pattern.find(&text, at, true) {
        Ok(Some(found)) if whole(&found).end > bound => None,
        Ok(Some(found)) => {
            bound = at;
            Some(Ok(found))
        }
        other => other.transpose(),
    });
    let matches: &mut dyn Iterator<Item = Result<Groups>> = match backwards {
        true => &mut { earlier },
        false => &mut pattern.matches(&text, start),
    };
    let skipped = occurrence(&args[4])?;
    let found = matches
        .enumerate()
        .find(|(position, found)| *position == skipped || found.is_err());
    positions.result(&found.map_or(Ok(vec![None]), |(_, found)| found)?)
}

fn find_all(args: &Args<'_>) -> Result<Value> {
    let (text, pattern) = prepare(args, 2, false)?;
    if is_void(args) {
        return Ok(Vec::new().into());
    }
    let mut positions = Positions::of(&text);
    let results = pattern
        .matches(&text, 0)
        .map(|found| positions.result(&found?));
    results.collect::<Result<Vec<_>>>().map(Value::from)
}

fn replace(args: &Args<'_>) -> Result<Value> {
    let (text, pattern) = prepare(args, 3, false)?;
    let (template, mut replaced, mut copied) = (args[2].to_str(), String::new(), 0);
    for found in pattern.matches(&text, 0) {
        let found = found?;
        append(
            &mut replaced,
            &text[copied..whole(&found).start.max(copied)],
        )?;
        copied = whole(&found).end;
        let mut rest = &*template;
        while !rest.is_empty() {
            let part = match next_piece(&mut rest, &pattern)? {
                Piece::Text(part) => part,
                Piece::Group(group) => &text[found[group].clone().unwrap_or_default()],
            };
            append(&mut replaced, part)?;
        }
    }
    append(&mut replaced, &text[copied..])?;
    Ok(replaced.into())
}

enum Piece<'a> {
    Text(&'a str),
    Group(usize),
}

/// Reads on in a replacement: `$1` and `${имя}` are groups, and `\` makes the next character plain.
fn next_piece<'a>(rest: &mut &'a str, pattern: &Pattern) -> Result<Piece<'a>> {
    let whole = *rest;
    if let Some(after) = whole.strip_prefix('$') {
        let width = (pattern.groups() - 1).max(1).ilog10() as usize + 1;
        let digits = after
            .bytes()
            .take(width)
            .take_while(u8::is_ascii_digit)
            .count();
        if let Ok(group) = after[..digits].parse::<usize>() {
            if group >= pattern.groups() {
                fail!("В регулярном выражении нет группы ${group}");
            }
            *rest = &after[digits..];
            return Ok(Piece::Group(group));
        }
        if let Some((name, after)) = after
            .strip_prefix('{')
            .and_then(|name| name.split_once('}'))
            && let Some(group) = pattern.group_named(name)
        {
            *rest = after;
            return Ok(Piece::Group(group));
        }
    }
    let plain = whole.strip_prefix('\\').unwrap_or(whole);
    let first = plain.ceil_char_boundary(1);
    let end = plain[first..]
        .find(['$', '\\'])
        .map_or(plain.len(), |at| first + at);
    *rest = &plain[end..];
    Ok(Piece::Text(&plain[..end]))
}

/// Turns bytes into characters' positions, counting from the byte that it was last asked about.
struct Positions<'a> {
    text: &'a str,
    byte: usize,
    chars: usize,
}

impl<'a> Positions<'a> {
    fn of(text: &'a str) -> Self {
        Self {
            text,
            byte: 0,
            chars: 0,
        }
    }

    fn span(&mut self, bytes: &Option<Range<usize>>) -> Result<Span> {
        let Some(bytes) = bytes.clone() else {
            return Ok(Span {
                value: "".into(),
                start: 0,
            });
        };
        Charge::check(bytes.len())?;
        if bytes.start >= self.byte {
            self.chars += self.text[self.byte..bytes.start].chars().count();
        } else {
            self.chars -= self.text[bytes.start..self.byte].chars().count();
        }
        self.byte = bytes.start;
        Ok(Span {
            value: self.text[bytes].into(),
            start: self.chars + 1,
        })
    }

    fn result(&mut self, found: &[Option<Range<usize>>]) -> Result<Value> {
        let span = self.span(&found[0])?;
        let groups = found[1..]
            .iter()
            .map(|group| Ok(Found::value(self.span(group)?, None)));
        Ok(Found::value(span, Some(groups.collect::<Result<_>>()?)))
    }
}

struct Span {
    value: Text,
    /// From 1; it is 0 if nothing was found.
    start: usize,
}

/// A match, which has groups, or one of those groups.
struct Found {
    span: Span,
    groups: Option<Vec<Value>>,
    _charge: Charge,
}

impl Found {
    fn value(span: Span, groups: Option<Vec<Value>>) -> Value {
        Value::object(Self {
            span,
            groups,
            _charge: Charge::object::<Self>(),
        })
    }
}

impl Object for Found {
    fn type_name(&self) -> &str {
        match self.groups {
            Some(_) => "РезультатПоискаПоРегулярномуВыражению",
            None => "ГруппаРезультатаПоискаПоРегулярномуВыражению",
        }
    }

    fn get(&self, name: &Name) -> Option<Value> {
        Some(match name.key() {
            "значение" | "value" => self.span.value.clone().into(),
            "начальнаяпозиция" | "startindex" => self.span.start.into(),
            "длина" | "length" => self.span.value.char_count().into(),
            _ => return None,
        })
    }

    fn call(&self, method: &Name, args: &mut Args<'_>) -> Result<Value> {
        match (method.method(), &self.groups) {
            (Method::GetGroups, Some(groups)) => args.take(0).map(|[]| groups.clone().into()),
            _ => Err(Error::no_method(self.type_name(), method)),
        }
    }

    fn shown(&self) -> Contents {
        Contents::Pairs(vec![
            ("Значение".into(), self.span.value.clone().into()),
            ("НачальнаяПозиция".into(), self.span.start.into()),
        ])
    }
}
