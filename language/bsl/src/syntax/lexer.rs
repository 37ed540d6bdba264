//! Text to tokens.

use std::collections::HashMap;
use std::sync::LazyLock;

use crate::limits::memory;
use crate::name::{continues_word, index, russian, starts_word};
use crate::{Charge, Date, Error, Number, Result, Source, fold};

macro_rules! keywords {
    ($($english:ident $russian:literal)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub(super) enum Keyword { $($english),* }

        const KEYWORDS: &[(&str, Keyword)] = &[$((concat!($russian, " ", stringify!($english)), Keyword::$english)),*];
    };
}

keywords! {
    If "Если" Then "Тогда" ElsIf "ИначеЕсли" Else "Иначе" EndIf "КонецЕсли" For "Для" Each "Каждого"
    In "Из" To "По" While "Пока" Do "Цикл" EndDo "КонецЦикла" Procedure "Процедура"
    Function "Функция" EndProcedure "КонецПроцедуры" EndFunction "КонецФункции" Var "Перем"
    Goto "Перейти" Return "Возврат" Continue "Продолжить" Break "Прервать" And "И" Or "ИЛИ" Not "НЕ"
    Try "Попытка" Except "Исключение" Raise "ВызватьИсключение" EndTry "КонецПопытки" New "Новый"
    Export "Экспорт" Val "Знач" True "Истина" False "Ложь" Undefined "Неопределено" Null "NULL"
}

impl Keyword {
    pub fn name(self) -> &'static str {
        russian(KEYWORDS[self as usize].0)
    }
}

/// The keywords, each in Russian and English with a space between.
pub(crate) fn keyword_names() -> impl Iterator<Item = &'static str> {
    KEYWORDS.iter().map(|(names, _)| *names)
}

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Kind<'a> {
    Word(&'a str),
    Keyword(Keyword),
    Number(&'a str),
    Text(String),
    Date(Date),
    Sign(&'static str),
    End,
}

pub(super) struct Token<'a> {
    pub at: u32,
    pub end: u32,
    pub kind: Kind<'a>,
}

/// About how many bytes a token takes by the time that it is compiled.
const COMPILED_TOKEN: usize = 256;

const SIGNS: [&str; 22] = [
    ".", "(", ")", ";", ",", "=", "<>", "<=", ">=", "<", ">", "+", "-", "*", "/", "%", "[", "]",
    "?", ":", "~", "&",
];

/// The tokens of preprocessed text, ending with [`Kind::End`].
pub(super) fn tokens<'a>(source: &Source, text: &'a str) -> Result<Vec<Token<'a>>> {
    let mut tokens: Vec<Token<'a>> = Vec::new();
    let mut rest = skip_blanks(text);
    // A text that a running program hands over is compiled within that program's limits.
    let is_limited = memory::is_running();
    while !rest.is_empty() {
        if is_limited {
            Charge::check(tokens.len() * COMPILED_TOKEN)?;
        }
        let at = (text.len() - rest.len()) as u32;
        let after_dot = tokens
            .last()
            .is_some_and(|last| matches!(last.kind, Kind::Sign("." | "&" | "~")));
        let (kind, after) = token(rest, after_dot).map_err(|error| error.at(source, at))?;
        tokens.push(Token {
            at,
            end: (text.len() - after.len()) as u32,
            kind,
        });
        rest = skip_blanks(after);
    }
    let end = tokens.last().map_or(0, |last| last.end);
    tokens.push(Token {
        at: end,
        end,
        kind: Kind::End,
    });
    Ok(tokens)
}

fn skip_blanks(mut text: &str) -> &str {
    loop {
        text = text.trim_start_matches(|c: char| {
            c.is_whitespace() || matches!(c, '\u{feff}' | '\u{200b}')
        });
        if !text.starts_with("//") {
            return text;
        }
        text = text.split_once('\n').map_or("", |(_, rest)| rest);
    }
}

fn split_while(text: &str, fits: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|c| !fits(c)).unwrap_or(text.len()))
}

fn token(text: &str, after_dot: bool) -> Result<(Kind<'_>, &str)> {
    static BY_NAME: LazyLock<HashMap<String, Keyword>> =
        LazyLock::new(|| index(KEYWORDS.iter().copied().chain([("ElseIf", Keyword::ElsIf)])));
    let first = text.chars().next().unwrap_or_default();
    if starts_word(first) {
        let (word, rest) = split_while(text, continues_word);
        let keyword = if after_dot {
            None
        } else {
            BY_NAME.get(&fold(word))
        };
        return Ok((
            keyword.map_or(Kind::Word(word), |keyword| Kind::Keyword(*keyword)),
            rest,
        ));
    }
    match first {
        '0'..='9' => {
            let (digits, rest) = split_while(text, |c| c.is_ascii_digit() || c == '.');
            Number::parse(digits).ok_or_else(|| Error::new("Неправильно записано число"))?;
            Ok((Kind::Number(digits), rest))
        }
        '"' => string(&text[1..]),
        '\'' => {
            let (digits, rest) = split_while(&text[1..], |c| c != '\'' && c != '\n');
            let date = Date::from_digits(digits).zip(rest.strip_prefix('\''));
            let hint =
                "дата пишется как '20261025' или '20261025093000', а строка — в двойных кавычках";
            let (date, rest) =
                date.ok_or_else(|| Error::new("Неправильно записана дата").hint(hint))?;
            Ok((Kind::Date(date), rest))
        }
        _ => match SIGNS.iter().find(|sign| text.starts_with(**sign)) {
            Some(sign) => Ok((Kind::Sign(sign), &text[sign.len()..])),
            None => Err(stray(first)),
        },
    }
}

fn stray(letter: char) -> Error {
    let error = Error::new(format!(
        "Недопустимый символ «{}» (U+{:04X})",
        letter.escape_debug(),
        letter as u32
    ));
    match letter {
        '«' | '»' | '“' | '”' | '„' => {
            error.hint("строки заключаются в прямые кавычки: \"текст\"")
        }
        '–' | '—' | '−' => error.hint("вместо тире нужен минус: -"),
        '!' => error.hint("неравенство пишется как <>, а отрицание — как НЕ"),
        _ => error,
    }
}

/// Reads on from an opening quote. A line that begins with `|` continues the string, and so does
/// another string that follows it.
fn string(mut rest: &str) -> Result<(Kind<'_>, &str)> {
    let unclosed = || {
        Error::new("Строка не закрыта").hint("закройте кавычку или начните следующую строку с |")
    };
    let mut value = String::new();
    loop {
        let (part, after) = split_while(rest, |c| c != '"' && c != '\n');
        value.push_str(part);
        if let Some(after) = after.strip_prefix("\"\"") {
            value.push('"');
            rest = after;
            continue;
        }
        rest = match after.strip_prefix('"') {
            Some(closed) => match skip_blanks(closed).strip_prefix('"') {
                Some(next) => next,
                None => return Ok((Kind::Text(value), closed)),
            },
            None => skip_blanks(after).strip_prefix('|').ok_or_else(unclosed)?,
        };
        value.push('\n');
    }
}
