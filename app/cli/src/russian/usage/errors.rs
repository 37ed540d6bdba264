//! clap's errors in Russian.

use std::error::Error as _;
use std::net::AddrParseError;
use std::num::{ParseFloatError, ParseIntError};

use clap::Command;
use clap::error::{ContextKind, Error, ErrorKind};
use userfiles::nearest;
use wording::{Language, Message};

use super::{commands, flags, full_name, help, names};

/// Our own parsers fail with a message; these are the errors of the others.
fn why_invalid(cause: &(dyn std::error::Error + 'static), value: &str) -> String {
    // clap's error for a number out of range has no type of its own.
    let is_number = value.parse::<i128>().is_ok();
    if let Some(message) = cause.downcast_ref::<Message>() {
        message.render(Language::Russian)
    } else if cause.is::<AddrParseError>() {
        "нужен адрес с портом, например 127.0.0.1:8080".to_owned()
    } else if cause.is::<url::ParseError>() {
        "нужен полный адрес, например https://server.example:6443".to_owned()
    } else if cause.is::<ParseIntError>() || cause.is::<ParseFloatError>() || is_number {
        "нужно число в допустимых пределах".to_owned()
    } else {
        cause.to_string()
    }
}

pub fn explain(error: &Error, root: &Command, path: &[&Command]) -> String {
    let command = path.last().copied().unwrap_or(root);
    let part = |kind| error.get(kind).map(ToString::to_string).unwrap_or_default();
    let (argument, value) = (
        part(ContextKind::InvalidArg)
            .replace(['<', '>'], "")
            .replace("...", "…"),
        part(ContextKind::InvalidValue),
    );
    let mut meant = None;
    let cause = match error.kind() {
        ErrorKind::InvalidSubcommand => {
            let typed = part(ContextKind::InvalidSubcommand);
            meant = nearest(&typed, commands(command).flat_map(names)).map(String::from);
            format!("нет команды «{typed}»")
        }
        ErrorKind::UnknownArgument if argument.starts_with('-') => {
            let names = flags(command)
                .chain(flags(root))
                .flat_map(|flag| flag.get_long_and_visible_aliases().unwrap_or_default());
            meant =
                nearest(argument.trim_start_matches('-'), names).map(|name| format!("--{name}"));
            format!("нет флага «{argument}»")
        }
        ErrorKind::UnknownArgument => format!("лишний аргумент «{argument}»"),
        ErrorKind::InvalidValue if value.is_empty() => {
            format!("не указано значение для «{argument}»")
        }
        ErrorKind::InvalidValue => format!(
            "значение «{value}» не подходит для «{argument}»; допустимы: {}",
            part(ContextKind::ValidValue)
        ),
        ErrorKind::ValueValidation => {
            let reason = error.source().map(|cause| why_invalid(cause, &value));
            format!(
                "значение «{value}» не подходит для «{argument}»: {}",
                reason.unwrap_or_default()
            )
        }
        ErrorKind::MissingRequiredArgument => format!("не хватает аргументов: {argument}"),
        ErrorKind::ArgumentConflict
            if part(ContextKind::PriorArg) == part(ContextKind::InvalidArg) =>
        {
            format!("«{argument}» можно указать только один раз")
        }
        ErrorKind::ArgumentConflict => format!(
            "«{argument}» нельзя указывать вместе с «{}»",
            part(ContextKind::PriorArg).replace(['<', '>'], "")
        ),
        ErrorKind::TooManyValues => format!("лишнее значение «{value}» для «{argument}»"),
        ErrorKind::TooFewValues | ErrorKind::WrongNumberOfValues => {
            format!("не то число значений для «{argument}»")
        }
        ErrorKind::NoEquals => format!("значение для «{argument}» пишется через знак ="),
        ErrorKind::InvalidUtf8 => "аргументы должны быть в кодировке UTF-8".to_owned(),
        _ => "не удалось разобрать командную строку".to_owned(),
    };
    let hint = meant
        .map(|name| format!("\nПодсказка: возможно, имелось в виду «{name}»"))
        .unwrap_or_default();
    format!(
        "Ошибка: {cause}{hint}\n{}\nПодробнее: {} --справка",
        help::usage(root, path),
        full_name(path)
    )
}
