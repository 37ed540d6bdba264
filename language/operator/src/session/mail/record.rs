//! The passive objects of mail: a profile, a message, and its addresses and texts.

use std::cell::RefCell;

use bsl::{Args, Charge, Error, Name, Object, Result, Value};

use crate::session::{method, string};
use crate::{russian, spelled};

/// A type's name, and its properties in both languages.
pub(super) struct Shape(&'static str, &'static [&'static str]);

pub(super) const PROFILE: Shape = Shape(
    "ИнтернетПочтовыйПрофиль",
    &[
        "АдресСервераSMTP SMTPServerAddress",
        "ПортSMTP SMTPPort",
        "ПользовательSMTP SMTPUser",
        "ПарольSMTP SMTPPassword",
        "ИспользоватьSSLSMTP SMTPUseSSL",
        "ТребоватьSTARTTLS RequireSTARTTLS",
        "Таймаут Timeout",
    ],
);
pub(super) const MESSAGE: Shape = Shape(
    "ИнтернетПочтовоеСообщение",
    &["Тема Subject", "ИмяОтправителя SenderName"],
);
const ADDRESS: Shape = Shape(
    "ИнтернетПочтовыйАдрес",
    &["Адрес Address", "ОтображаемоеИмя DisplayName"],
);
const TEXT: Shape = Shape(
    "ИнтернетТекстПочтовогоСообщения",
    &["Текст Text", "ТипТекста TextType"],
);

const SENDER: &str = "Отправитель From";
const ADDRESS_LISTS: [&str; 4] = [
    "Получатели To",
    "Копии Cc",
    "СлепыеКопии Bcc",
    "ОбратныйАдрес ReplyTo",
];

/// Its properties hold only plain values, and its parts are fixed, so it is never in a cycle.
pub(in crate::session) struct Record {
    shape: Shape,
    values: RefCell<Vec<Value>>,
    parts: Vec<(&'static str, Value)>,
    _charge: Charge,
}

impl Record {
    fn new(shape: Shape) -> Self {
        Self {
            values: vec![Value::from(""); shape.1.len()].into(),
            _charge: Charge::new(size_of::<Self>() + shape.1.len() * size_of::<Value>()),
            parts: Vec::new(),
            shape,
        }
    }

    pub fn profile() -> Value {
        let profile = Self::new(PROFILE);
        for flag in ["ИспользоватьSSLSMTP", "ТребоватьSTARTTLS"] {
            profile.store(flag, false.into());
        }
        profile.store("ПортSMTP", 0_i64.into());
        profile.store("Таймаут", 30_i64.into());
        Value::object(profile)
    }

    pub fn message() -> Value {
        let list = |holds| Value::object(List(holds, RefCell::default()));
        let mut message = Self::new(MESSAGE);
        message.parts = Vec::from(ADDRESS_LISTS.map(|names| (names, list(Holds::Addresses))));
        message.parts.extend([
            (SENDER, Value::object(Self::new(ADDRESS))),
            ("Тексты Texts", list(Holds::Texts)),
        ]);
        Value::object(message)
    }

    /// The record in `value`, which must have this shape.
    pub(super) fn of<'v>(value: &'v Value, shape: &Shape) -> Result<&'v Self> {
        let record = value.downcast::<Self>();
        (record.filter(|record| record.shape.0 == shape.0))
            .ok_or_else(|| Error::new(format!("Здесь нужно значение типа {}", shape.0)))
    }

    fn position(&self, name: &str) -> Option<usize> {
        let mut all = self.shape.1.iter();
        all.position(|names| spelled(name, &[names]).is_some())
    }

    fn store(&self, name: &str, value: Value) -> bool {
        let position = self.position(name);
        position
            .map(|at| self.values.borrow_mut()[at] = value)
            .is_some()
    }

    pub(super) fn value(&self, name: &str) -> Value {
        self.get(&Name::new(name)).unwrap_or_default()
    }

    pub(super) fn text(&self, name: &str) -> String {
        string(&self.value(name))
    }

    /// What the list of this name holds.
    pub(super) fn items(&self, name: &str) -> Vec<Value> {
        let list = self.value(name);
        let list = list.downcast::<List>();
        list.map(|list| list.1.borrow().clone()).unwrap_or_default()
    }
}

impl Object for Record {
    fn type_name(&self) -> &str {
        self.shape.0
    }

    fn get(&self, name: &Name) -> Option<Value> {
        let is_named = |(names, _): &&(&str, Value)| spelled(name.as_str(), &[names]).is_some();
        match self.parts.iter().find(is_named) {
            Some((_, part)) => Some(part.clone()),
            None => Some(self.values.borrow()[self.position(name.as_str())?].clone()),
        }
    }

    fn set(&self, name: &Name, value: Value) -> Result<bool> {
        if spelled(name.as_str(), &[SENDER]).is_some()
            && let Some(sender) = self.value(russian(SENDER)).downcast::<Self>()
        {
            let given = match Self::of(&value, &ADDRESS) {
                Ok(address) => address.values.borrow().clone(),
                Err(_) => vec![value.to_text().into(), "".into()],
            };
            sender.values.replace(given);
            return Ok(true);
        }
        let is_plain = !matches!(value, Value::Object(_)) || value.downcast::<TextType>().is_some();
        let value = match is_plain {
            true => value,
            false => value.to_text().into(),
        };
        Ok(self.store(name.as_str(), value))
    }
}

#[derive(Clone, Copy)]
enum Holds {
    Addresses,
    Texts,
}

struct List(Holds, RefCell<Vec<Value>>);

impl List {
    fn make(&self, args: &mut Args<'_>) -> Result<Record> {
        Ok(match self.0 {
            Holds::Addresses => {
                let ([address], record) = (args.take(1)?, Record::new(ADDRESS));
                record.store("Адрес", address.to_text().into());
                record
            }
            Holds::Texts => {
                let ([text, kind], record) = (args.take(0)?, Record::new(TEXT));
                let kind = kind.given().map_or(Ok(TextType::Plain), TextType::of)?;
                record.store("Текст", text.to_text().into());
                record.store("ТипТекста", Value::object(kind));
                record
            }
        })
    }
}

impl Object for List {
    fn type_name(&self) -> &str {
        match self.0 {
            Holds::Addresses => "ИнтернетПочтовыеАдреса",
            Holds::Texts => "ИнтернетТекстыПочтовогоСообщения",
        }
    }

    fn call(&self, name: &Name, args: &mut Args<'_>) -> Result<Value> {
        match method(
            name,
            &["Добавить Add", "Количество Count", "Очистить Clear"],
        )? {
            "Добавить" => {
                let item = Value::object(self.make(args)?);
                self.1.borrow_mut().push(item.clone());
                Ok(item)
            }
            "Количество" => args.take(0).map(|[]| self.1.borrow().len().into()),
            _ => args.take(0).map(|[]| {
                self.1.take();
                Value::Undefined
            }),
        }
    }

    fn next(&self, cursor: &mut usize) -> Result<Option<Value>> {
        *cursor += 1;
        Ok(self.1.borrow().get(*cursor - 1).cloned())
    }
}

/// `ТипТекстаПочтовогоСообщения`
pub(in crate::session) struct TextTypes;

impl Object for TextTypes {
    fn type_name(&self) -> &str {
        "ПеречислениеТипТекстаПочтовогоСообщения"
    }

    fn get(&self, name: &Name) -> Option<Value> {
        let kind = match spelled(name.as_str(), &["ПростойТекст PlainText", "HTML"])? {
            "HTML" => TextType::Html,
            _ => TextType::Plain,
        };
        Some(Value::object(kind))
    }
}

#[derive(Clone, Copy)]
pub(super) enum TextType {
    Plain,
    Html,
}

impl TextType {
    pub fn of(value: &Value) -> Result<Self> {
        let kind = value.downcast::<Self>().copied();
        kind.ok_or_else(|| Error::new("Здесь нужен ТипТекстаПочтовогоСообщения"))
    }
}

impl Object for TextType {
    fn type_name(&self) -> &str {
        "ТипТекстаПочтовогоСообщения"
    }

    fn present(&self) -> String {
        self.identity().unwrap_or_default().to_owned()
    }

    fn identity(&self) -> Option<&str> {
        Some(match self {
            Self::Plain => "ПростойТекст",
            Self::Html => "HTML",
        })
    }
}
