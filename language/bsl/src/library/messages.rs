//! `Сообщить`, `СообщениеПользователю` and the event log.

use std::cell::RefCell;

use super::{Builtin, Context, choice, define};
use crate::value::object::check_count;
use crate::{Args, Charge, Error, Level, Method, Name, Object, Result, Value};

pub(super) static FUNCTIONS: &[Builtin] = &[
    define("Сообщить Message", 1, 2, |context, args| {
        say(context, &args[0])
    }),
    define("ЗаписьЖурналаРегистрации WriteLogEvent", 1, 6, log),
];

/// `Объект.Сообщить()`, with the object as the first argument: the one method that needs the host.
pub(crate) static SEND: Builtin = define("Сообщить Message", 1, 1, |context, args| {
    let Some(message) = args[0].downcast::<UserMessage>() else {
        return Err(Error::no_method(
            args[0].type_name(),
            &Name::new("Сообщить"),
        ));
    };
    check_count(args.all().len() - 1, 0, 0)?;
    let text = message.properties.borrow()[0].clone();
    say(context, &text)
});

fn say(context: &mut Context<'_>, value: &Value) -> Result<Value> {
    context.host.message(&value.describe()?)?;
    Ok(Value::Undefined)
}

fn log(context: &mut Context<'_>, args: &Args<'_>) -> Result<Value> {
    let level = [
        Level::Information,
        Level::Error,
        Level::Warning,
        Level::Note,
    ][choice(&args[1], "УровеньЖурналаРегистрации")?];
    choice(&args[5], "РежимТранзакцииЗаписиЖурналаРегистрации")?;
    // The event, the comment, the metadata object and the data.
    let parts = [0, 4, 2, 3].map(|position| args[position].describe());
    let mut parts = parts.into_iter().collect::<Result<Vec<_>>>()?;
    parts.retain(|part| !part.is_empty());
    context.host.log(level, &parts.join(": "))?;
    Ok(Value::Undefined)
}

/// All but the text tie a message to a form, so they are only kept.
const PROPERTIES: [[&str; 2]; 5] = [
    ["текст", "text"],
    ["поле", "field"],
    ["путькданным", "datapath"],
    ["ключданных", "datakey"],
    ["идентификаторназначения", "targetid"],
];

/// `СообщениеПользователю`
pub(super) struct UserMessage {
    properties: RefCell<[Value; 5]>,
    _charge: Charge,
}

impl UserMessage {
    pub fn empty() -> Value {
        let text = || Value::from("");
        Value::object(Self {
            properties: [text(), text(), text(), Value::Undefined, Value::Undefined].into(),
            _charge: Charge::object::<Self>(),
        })
    }
}

fn property(name: &Name) -> Option<usize> {
    PROPERTIES
        .iter()
        .position(|names| names.contains(&name.key()))
}

impl Object for UserMessage {
    fn type_name(&self) -> &str {
        "СообщениеПользователю"
    }

    fn get(&self, name: &Name) -> Option<Value> {
        Some(self.properties.borrow()[property(name)?].clone())
    }

    fn set(&self, name: &Name, value: Value) -> Result<bool> {
        let Some(position) = property(name) else {
            return Ok(false);
        };
        let value = match position {
            0..=2 => value.describe()?.into(),
            _ => value,
        };
        self.properties.borrow_mut()[position] = value;
        Ok(true)
    }

    fn call(&self, method: &Name, args: &mut Args<'_>) -> Result<Value> {
        match method.method() {
            Method::SetData => args.take(1).map(|[_]| Value::Undefined),
            _ => Err(Error::no_method(self.type_name(), method)),
        }
    }

    fn release(&self) {
        self.properties.take();
    }
}
