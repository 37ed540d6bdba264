//! Lines that begin with `#`.

use std::iter::Peekable;

use super::Import;
use crate::{Error, Result, Source, fold};

const DEFINED: [&str; 7] = [
    "сервер",
    "server",
    "насервере",
    "atserver",
    "внешнеесоединение",
    "externalconnection",
    "linux",
];

/// An open `#Если` or `#Удаление`.
struct Block {
    at: u32,
    is_deletion: bool,
    active: bool,
    /// Whether an earlier branch was taken.
    taken: bool,
}

/// The text with directives and inactive lines blanked, so that offsets stay as they are, and
/// the modules that it uses.
pub(super) fn active_text(source: &Source) -> Result<(String, Vec<Import>)> {
    if u32::try_from(source.text().len()).is_err() {
        return Err(Error::limit("Превышен предел размера модуля: 4 ГиБ"));
    }
    let mut text = String::with_capacity(source.text().len());
    let mut open: Vec<Block> = Vec::new();
    let (mut active, mut imports) = (true, Vec::new());
    for line in source.text().split_inclusive('\n') {
        let directive = line.trim_start().strip_prefix('#');
        if let Some(directive) = directive {
            let at = (text.len() + line.len() - directive.len() - 1) as u32;
            let failed = |message: &str| Error::new(message).at(source, at);
            follow(directive, at, &mut open).map_err(failed)?;
            if active {
                imports.extend(import(directive, at).map_err(failed)?);
            }
            active = open.iter().all(|block| block.active);
        }
        if active && directive.is_none() {
            text.push_str(line);
        } else {
            text.extend(
                line.bytes()
                    .map(|byte| if byte == b'\n' { '\n' } else { ' ' }),
            );
        }
    }
    match open.last() {
        Some(block) if block.is_deletion => {
            Err(Error::new("Ожидается #КонецУдаления").at(source, block.at))
        }
        Some(block) => Err(Error::new("Ожидается #КонецЕсли").at(source, block.at)),
        None => Ok((text, imports)),
    }
}

/// `Использовать "путь"` or `Использовать имя`, if that is what the directive is.
fn import(directive: &str, at: u32) -> Result<Option<Import>, &'static str> {
    let directive = directive.trim_start();
    let rest = directive.trim_start_matches(char::is_alphabetic);
    if !matches!(
        &*fold(&directive[..directive.len() - rest.len()]),
        "использовать" | "use"
    ) {
        return Ok(None);
    }
    let is_end = |letter: char| letter.is_whitespace() || letter == ';';
    let code = |text: &'_ str| {
        text.split("//")
            .next()
            .unwrap_or_default()
            .trim_matches(is_end)
            .to_owned()
    };
    let (path, is_library) = match rest.trim_start().strip_prefix('"') {
        Some(quoted) => {
            let path = quoted
                .split_once('"')
                .filter(|(_, after)| code(after).is_empty());
            (path.unwrap_or_default().0.to_owned(), false)
        }
        None => (code(rest), true),
    };
    if path.is_empty() || (is_library && path.contains(['/', '\\', '"', '\'', '«', ' '])) {
        return Err("После #Использовать нужен один путь в прямых кавычках");
    }
    Ok(Some(Import {
        at,
        path,
        is_library,
    }))
}

fn follow(directive: &str, at: u32, open: &mut Vec<Block>) -> Result<(), &'static str> {
    let code = directive.split("//").next().unwrap_or_default();
    let spaced = fold(code)
        .replace('(', " ( ")
        .replace(')', " ) ")
        .replace(';', " ");
    let mut words = spaced.split_whitespace().peekable();
    let word = words.next().unwrap_or_default();
    let mut condition = || {
        let truth =
            any_of(&mut words, 0).filter(|_| matches!(words.next(), Some("тогда" | "then")));
        truth.ok_or("Ожидается условие препроцессора и слово Тогда")
    };
    match word {
        "если" | "if" | "удаление" | "delete" if open.len() == super::parser::MAX_NESTING =>
        {
            return Err("Превышен предел вложенности инструкций препроцессора");
        }
        "если" | "if" => open.push(Block {
            at,
            is_deletion: false,
            active: condition()?,
            taken: false,
        }),
        "удаление" | "delete" => open.push(Block {
            at,
            is_deletion: true,
            active: false,
            taken: false,
        }),
        "иначеесли" | "elsif" | "иначе" | "else" => {
            let block = open
                .last_mut()
                .filter(|block| !block.is_deletion)
                .ok_or("Нет парного #Если")?;
            block.taken |= block.active;
            block.active = (matches!(word, "иначе" | "else") || condition()?) && !block.taken;
        }
        "конецесли" | "endif" => {
            open.pop_if(|block| !block.is_deletion)
                .ok_or("Нет парного #Если")?;
        }
        "конецудаления" | "enddelete" => {
            open.pop_if(|block| block.is_deletion)
                .ok_or("Нет парного #Удаление")?;
        }
        _ => {}
    }
    Ok(())
}

type Words<'a> = Peekable<std::str::SplitWhitespace<'a>>;

fn any_of(words: &mut Words<'_>, depth: usize) -> Option<bool> {
    let (mut any, mut all) = (false, operand(words, depth)?);
    while let Some(word) = words.next_if(|word| matches!(*word, "и" | "and" | "или" | "or")) {
        if matches!(word, "или" | "or") {
            (any, all) = (any || all, true);
        }
        all &= operand(words, depth)?;
    }
    Some(any || all)
}

fn operand(words: &mut Words<'_>, depth: usize) -> Option<bool> {
    match words
        .next()
        .filter(|_| depth < super::parser::MAX_NESTING)?
    {
        "не" | "not" => operand(words, depth + 1).map(|truth| !truth),
        "(" => any_of(words, depth + 1).filter(|_| words.next() == Some(")")),
        ")" | "тогда" | "then" => None,
        symbol => Some(DEFINED.contains(&symbol)),
    }
}
