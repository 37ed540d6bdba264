//! What a program that embeds the language adds to it.

use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::error::fail;
use crate::{Args, Name, Result, Value};

/// The three separate spaces of global names.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// A read-only variable.
    Variable,
    /// A procedure or function.
    Function,
    /// What follows `Новый`.
    Type,
}

/// A host's global names, as the compiler sees them. Built-in names come first.
pub trait Globals: Send + Sync {
    /// The main spelling of a name, which is what the [`Host`] is later asked for.
    fn find(&self, role: Role, name: &Name) -> Option<String>;

    /// The names to suggest for a slip.
    fn names(&self, role: Role) -> Vec<String>;
}

/// The bare language.
#[derive(Debug, Clone, Copy)]
pub struct NoGlobals;

impl Globals for NoGlobals {
    fn find(&self, _: Role, _: &Name) -> Option<String> {
        None
    }

    fn names(&self, _: Role) -> Vec<String> {
        Vec::new()
    }
}

/// `УровеньЖурналаРегистрации`
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Level {
    /// `Информация`
    Information,
    /// `Ошибка`
    Error,
    /// `Предупреждение`
    Warning,
    /// `Примечание`
    Note,
}

/// A running program's only way out. By default it can read the clock and nothing else.
pub trait Host {
    /// Takes the text of `Сообщить`.
    fn message(&mut self, text: &str) -> Result<()>;

    /// Takes a record of `ЗаписьЖурналаРегистрации`. By default it is a message that names its level.
    fn log(&mut self, level: Level, text: &str) -> Result<()> {
        let level = match level {
            Level::Information => "Информация",
            Level::Error => "Ошибка",
            Level::Warning => "Предупреждение",
            Level::Note => "Примечание",
        };
        self.message(&format!("[{level}] {text}"))
    }

    /// Hears what `Base64Строка` gives, which nothing else tells from a typed text.
    fn encoded(&mut self, _text: &str) {}

    /// The current time.
    fn now(&self) -> Timestamp {
        Timestamp::now()
    }

    /// The zone of `ТекущаяДата`.
    fn time_zone(&self) -> TimeZone {
        TimeZone::system()
    }

    /// The zone of `МестноеВремя` and `УниверсальноеВремя` when they name none, if not Moscow's.
    fn local_zone(&self) -> Option<TimeZone> {
        None
    }

    /// Answers `ПолучитьПеременнуюСреды`.
    fn environment(&self, _name: &str) -> Result<Option<String>> {
        fail!("Переменные среды здесь недоступны: передайте значение параметром")
    }

    /// Carries out `Приостановить`.
    fn sleep(&mut self, _duration: Duration) -> Result<()> {
        fail!("Приостановить здесь недоступно")
    }

    /// Reads a variable, calls a function or constructs a type that [`Globals::find`] named.
    fn global(&mut self, _role: Role, name: &str, _args: &mut Args<'_>) -> Result<Value> {
        fail!("«{name}» здесь недоступно")
    }
}

/// Collects messages.
impl Host for Vec<String> {
    fn message(&mut self, text: &str) -> Result<()> {
        self.push(text.to_owned());
        Ok(())
    }
}
