//! Functions on strings. Positions count characters from 1.

use std::collections::BTreeSet;

use super::{ANY, Builtin, Operands, choice, define, format, pure};
use crate::collections::elements;
use crate::error::fail;
use crate::limits::time;
use crate::value::collate;
use crate::{Array, Charge, Result, Text, Value};

pub(super) static FUNCTIONS: &[Builtin] = &[
    pure("СтрДлина StrLen", 1, 1, |args| {
        Ok(args[0].to_text().char_count().into())
    }),
    pure("СокрЛ TrimL", 1, 1, |args| {
        Ok(args[0].to_str().trim_start().into())
    }),
    pure("СокрП TrimR", 1, 1, |args| {
        Ok(args[0].to_str().trim_end().into())
    }),
    pure("СокрЛП TrimAll", 1, 1, |args| {
        Ok(args[0].to_str().trim().into())
    }),
    pure("Лев Left", 2, 2, |args| {
        Ok(args[0].to_text().slice(0, count(args[1])?).into())
    }),
    pure("Прав Right", 2, 2, |args| {
        let text = args[0].to_text();
        Ok(text
            .slice(
                text.char_count().saturating_sub(count(args[1])?),
                usize::MAX,
            )
            .into())
    }),
    pure("Сред Mid", 2, 3, |args| {
        let length = usize::try_from(args[2].integer_or(-1)?).unwrap_or(usize::MAX);
        Ok(args[0]
            .to_text()
            .slice(count(args[1])?.saturating_sub(1), length)
            .into())
    }),
    pure("СтрНайти StrFind", 2, 5, find),
    pure("Найти Find", 2, 2, find),
    pure("ВРег Upper", 1, 1, |args| {
        Ok(upper(&recased(args[0])?).into())
    }),
    pure("НРег Lower", 1, 1, |args| {
        Ok(crate::fold(&recased(args[0])?).into())
    }),
    pure("ТРег Title", 1, 1, |args| {
        Ok(title(&recased(args[0])?).into())
    }),
    pure("СтрЗаменить StrReplace", 3, 3, |args| {
        replace(&args[0].to_str(), &args[1].to_str(), &args[2].to_str())
    }),
    pure(
        "СтрЧислоВхождений StrOccurrenceCount",
        2,
        2,
        |args| Ok(occurrences(&args[0].to_str(), &args[1].to_str()).into()),
    ),
    pure("СтрЧислоСтрок StrLineCount", 1, 1, |args| {
        Ok(args[0].to_str().lines().count().max(1).into())
    }),
    pure(
        "СтрПолучитьСтроку StrGetLine",
        2,
        2,
        |args| {
            let text = args[0].to_str();
            Ok(count(args[1])?
                .checked_sub(1)
                .and_then(|line| text.lines().nth(line))
                .unwrap_or_default()
                .into())
        },
    ),
    pure("Символ Char", 1, 1, |args| {
        let letter = u32::try_from(args[0].to_integer()?)
            .ok()
            .and_then(char::from_u32);
        Ok(String::from_iter(letter).into())
    }),
    pure("КодСимвола CharCode", 1, 2, |args| {
        let (text, position) = (
            args[0].to_text(),
            usize::try_from(args[1].integer_or(1)?.saturating_sub(1)).unwrap_or(usize::MAX),
        );
        Ok(text[text.offset(position)..]
            .chars()
            .next()
            .map_or(-1, |letter| letter as i64)
            .into())
    }),
    pure("ПустаяСтрока IsBlankString", 1, 1, |args| {
        Ok(args[0].to_str().trim_start().is_empty().into())
    }),
    define("СтрШаблон StrTemplate", 1, ANY, |_, args| {
        template(&args[0].to_str(), &args.all()[1..])
    }),
    pure("СтрРазделить StrSplit", 2, 3, |args| {
        split(&args[0].to_str(), &args[1].to_str(), args[2].bool_or(true)?)
    }),
    pure("СтрСоединить StrConcat", 1, 2, |args| {
        join(&elements(args[0])?, &args[1].to_str())
    }),
    pure("СтрНачинаетсяС StrStartsWith", 2, 2, |args| {
        Ok(args[0].to_str().starts_with(&*sought(args[1])?).into())
    }),
    pure(
        "СтрЗаканчиваетсяНа StrEndsWith",
        2,
        2,
        |args| Ok(args[0].to_str().ends_with(&*sought(args[1])?).into()),
    ),
    pure("СтрСравнить StrCompare", 2, 2, |args| {
        Ok((collate(&args[0].to_str(), &args[1].to_str()) as i64).into())
    }),
    pure("СтрПовторить StrRepeat", 2, 2, |args| {
        let (times, text) = (count(args[0])?, args[1].to_str());
        Charge::check(text.len().saturating_mul(times))?;
        Ok(text.repeat(times).into())
    }),
    pure("НСтр NStr", 1, 2, |args| {
        let (texts, language) = (
            format::settings(&args[0].to_str())?,
            args[1]
                .given()
                .map_or("ru".into(), |code| crate::fold(&code.to_str())),
        );
        let fallback = texts.first().filter(|_| args[1].given().is_none());
        Ok(texts
            .iter()
            .find(|(code, _)| *code == language)
            .or(fallback)
            .map_or("", |(_, text)| text)
            .into())
    }),
];

fn count(value: &Value) -> Result<usize> {
    Ok(usize::try_from(value.to_integer()?).unwrap_or(0))
}

/// A text whose letter case is to change, if there is room for the result.
#[inline]
fn recased(value: &Value) -> Result<std::borrow::Cow<'_, str>> {
    let text = value.to_str();
    Charge::check(text.len()).map(|()| text)
}

fn sought(value: &Value) -> Result<std::borrow::Cow<'_, str>> {
    match value.to_str() {
        text if text.is_empty() => fail!("Недопустимое значение параметра: строка поиска пуста"),
        text => Ok(text),
    }
}

/// The character at which a search starts, from 1.
#[inline]
pub(super) fn start_position(given: &Value, length: usize, backwards: bool) -> Result<usize> {
    let start = given.integer_or(if backwards { length as i64 } else { 1 })?;
    if !(1..=length as i64).contains(&start) {
        fail!("Начальная позиция {start} вне строки длиной {length}");
    }
    Ok(start as usize)
}

/// How many occurrences come before the one with this number.
#[inline]
pub(super) fn occurrence(number: &Value) -> Result<usize> {
    match usize::try_from(number.integer_or(1)?) {
        Ok(number @ 1..) => Ok(number - 1),
        _ => fail!("Номер вхождения должен быть больше нуля"),
    }
}

fn find(args: &Operands<'_>) -> Result<Value> {
    let (text, sought) = (args[0].to_text(), args[1].to_str());
    let (backwards, length) = (
        choice(args[2], "НаправлениеПоиска")? == 1,
        text.char_count(),
    );
    if length == 0 || sought.is_empty() {
        return Ok(usize::from(length > 0).into());
    }
    let (start, skipped) = (
        start_position(args[3], length, backwards)?,
        occurrence(args[4])?,
    );
    let position = if backwards {
        let before = &text[..text.offset(start)];
        before
            .rmatch_indices(&*sought)
            .nth(skipped)
            .map(|(at, _)| start + 1 - before[at..].chars().count())
    } else {
        let after = &text[text.offset(start - 1)..];
        let found = if skipped == 0 {
            first(after, &sought)
        } else {
            after.match_indices(&*sought).nth(skipped).map(|(at, _)| at)
        };
        found.map(|at| start + after[..at].chars().count())
    };
    Ok(position.unwrap_or(0).into())
}

fn upper(text: &str) -> Text {
    Text::build(text.len(), |raised| {
        for letter in text.chars() {
            match letter {
                '\0'..='\x7f' | 'А'..='Я' => raised.push(letter.to_ascii_uppercase()),
                'а'..='я' => raised.push(char::from_u32(letter as u32 - 0x20).unwrap_or(letter)),
                _ => raised.extend(letter.to_uppercase()),
            }
        }
    })
}

/// The offset of the first occurrence. The standard search takes long to set up for a short text.
fn first(text: &str, sought: &str) -> Option<usize> {
    let (text, sought) = (text.as_bytes(), sought.as_bytes());
    match sought.split_last() {
        // The last byte tells Cyrillic letters apart; the first does not.
        Some((last, before)) if text.len() < 32 => text
            .windows(sought.len())
            .position(|window| window[before.len()] == *last && window.starts_with(before)),
        _ => memchr::memmem::find(text, sought),
    }
}

fn title(text: &str) -> String {
    let (mut titled, mut in_word) = (String::with_capacity(text.len()), false);
    for letter in text.chars() {
        if in_word {
            titled.extend(letter.to_lowercase())
        } else {
            titled.extend(letter.to_uppercase())
        }
        in_word = letter.is_alphabetic() || (in_word && letter.is_numeric());
    }
    titled
}

fn occurrences(text: &str, sought: &str) -> usize {
    if sought.is_empty() {
        0
    } else {
        text.matches(sought).count()
    }
}

fn replace(text: &str, old: &str, new: &str) -> Result<Value> {
    let mut length = text.len();
    if !Charge::fits(length.saturating_mul(new.len().max(1))) {
        let count = occurrences(text, old);
        length = (length - count * old.len()).saturating_add(count.saturating_mul(new.len()));
        Charge::check(length)?;
    }
    let mut in_time = Ok(());
    let replaced = Text::build(length, |replaced| {
        let mut rest = text;
        while let Some(at) = first(rest, old).filter(|_| !old.is_empty()) {
            if let Err(error) = time::check() {
                in_time = Err(error);
                return;
            }
            replaced.push_str(&rest[..at]);
            replaced.push_str(new);
            rest = &rest[at + old.len()..];
        }
        replaced.push_str(rest);
    });
    in_time.map(|()| replaced.into())
}

/// Each character of `separators` separates, as on the platform.
fn split(text: &str, separators: &str, keep_empty: bool) -> Result<Value> {
    let mut letters = separators.chars();
    let parts: &mut dyn Iterator<Item = &str> = match (letters.next(), letters.next()) {
        (Some(only), None) => &mut text.split(only),
        _ if separators.len() <= 32 => {
            &mut text.split(|letter| separators.chars().any(|own| own == letter))
        }
        _ => {
            let mut set = BTreeSet::new();
            set.extend(separators.chars());
            &mut text.split(move |letter| set.contains(&letter))
        }
    };
    let parts = parts.filter(|part| keep_empty || !part.is_empty());
    let parts = parts.map(|part| Charge::check(part.len()).map(|()| Value::from(part)));
    Ok(Value::object(Array::new(parts.collect::<Result<_>>()?)))
}

pub(super) fn append(text: &mut String, tail: &str) -> Result<()> {
    Charge::check(text.len() + tail.len())?;
    text.push_str(tail);
    Ok(())
}

fn join(parts: &[Value], separator: &str) -> Result<Value> {
    let mut text = String::new();
    for (position, part) in parts.iter().enumerate() {
        text.push_str(if position == 0 { "" } else { separator });
        append(&mut text, &part.to_str())?;
    }
    Ok(text.into())
}

fn template(mut rest: &str, values: &[Value]) -> Result<Value> {
    let mut text = String::with_capacity(rest.len() + 16 * values.len());
    let mut highest = 0;
    while let Some((before, after)) = rest.split_once('%') {
        text.push_str(before);
        let (digits, after) = match after.as_bytes() {
            [b'%', ..] => {
                text.push('%');
                rest = &after[1..];
                continue;
            }
            [b'(', ..] => after[1..].split_once(')').unwrap_or_default(),
            _ => after.split_at(after.bytes().take_while(u8::is_ascii_digit).count()),
        };
        let Ok(number @ 1..=10) = digits.parse::<usize>() else {
            fail!(
                "Ошибка в шаблоне: после % нужен номер параметра от 1 до 10, а сам знак пишется как %%"
            );
        };
        append(
            &mut text,
            &values
                .get(number - 1)
                .map(Value::to_str)
                .unwrap_or_default(),
        )?;
        (rest, highest) = (after, highest.max(number));
    }
    if values
        .iter()
        .skip(highest)
        .any(|value| value.given().is_some())
    {
        fail!("Слишком много фактических параметров: в шаблоне их {highest}");
    }
    Ok((text + rest).into())
}
