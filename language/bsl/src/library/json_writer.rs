//! `ЗаписьJSON` and `ЗаписатьJSON`.

use std::cell::RefCell;

use super::json_reader::{MAX_DEPTH, too_deep};
use crate::collections::record::{field, record};
use crate::enumerations::{choice, member};
use crate::error::fail;
use crate::{Args, Charge, Contents, Error, Method, Name, Object, Result, Value};

pub(super) fn settings(args: &Args<'_>) -> Result<Value> {
    let line_break = member(
        "ПереносСтрокJSON",
        ["Авто", "Unix", "Windows", "Нет"][choice(&args[0], "ПереносСтрокJSON")?],
    );
    Ok(record(
        "ПараметрыЗаписиJSON",
        [
            ("ПереносСтрок", line_break),
            ("СимволыОтступа", args[1].to_text().slice(0, 64).into()),
        ],
    ))
}

pub(super) struct JsonWriter {
    output: RefCell<Option<Output>>,
    _charge: Charge,
}

#[derive(Default)]
struct Output {
    text: String,
    line_break: &'static str,
    indent: String,
    /// The bracket that will close each open value, and whether that has an element yet.
    open: Vec<(char, bool)>,
    after_key: bool,
    charge: Charge,
}

fn out_of_order() -> Error {
    Error::new("Неверный порядок записи JSON")
}

impl Output {
    fn push(&mut self, text: &str) -> Result<()> {
        self.charge.add(text.len());
        Charge::check(0)?;
        self.text.push_str(text);
        Ok(())
    }

    fn new_line(&mut self) -> Result<()> {
        if self.line_break.is_empty() {
            Ok(())
        } else {
            self.push(&format!(
                "{}{}",
                self.line_break,
                self.indent.repeat(self.open.len())
            ))
        }
    }

    fn begin_element(&mut self, within: char) -> Result<()> {
        let (_, started) = self
            .open
            .last_mut()
            .filter(|(close, _)| *close == within)
            .ok_or_else(out_of_order)?;
        if std::mem::replace(started, true) {
            self.push(",")?;
        }
        self.new_line()
    }

    fn raw(&mut self, text: &str) -> Result<()> {
        if !std::mem::take(&mut self.after_key) && !self.text.is_empty() {
            self.begin_element(']')?;
        }
        self.push(text)
    }

    fn key(&mut self, key: &Value) -> Result<()> {
        if self.after_key {
            return Err(out_of_order());
        }
        let key = match key {
            Value::Number(number) => number.to_string(),
            Value::Text(text) => text.to_string(),
            other => fail!(
                "Ключом в JSON не может быть значение типа {}",
                other.type_name()
            ),
        };
        self.begin_element('}')?;
        self.after_key = true;
        self.push(&format!(
            "{}:{}",
            quoted(&key)?,
            if self.line_break.is_empty() { "" } else { " " }
        ))
    }

    fn start(&mut self, open: &str, close: char) -> Result<()> {
        if self.open.len() == MAX_DEPTH {
            return Err(too_deep());
        }
        self.raw(open)?;
        self.open.push((close, false));
        Ok(())
    }

    fn end(&mut self, close: char) -> Result<()> {
        let after_key = self.after_key;
        let (_, started) = self
            .open
            .pop_if(|(expected, _)| *expected == close && !after_key)
            .ok_or_else(out_of_order)?;
        if started {
            self.new_line()?;
        }
        self.push(&close.to_string())
    }

    fn value(&mut self, value: &Value) -> Result<()> {
        match (value, value.contents()) {
            (_, Contents::List(items)) => {
                let _copy = Charge::new(size_of_val(&items[..]));
                self.start("[", ']')?;
                items.iter().try_for_each(|item| self.value(item))?;
                self.end(']')
            }
            (_, Contents::Pairs(pairs)) => {
                let _copy = Charge::new(size_of_val(&pairs[..]));
                self.start("{", '}')?;
                pairs
                    .iter()
                    .try_for_each(|(key, value)| self.key(key).and_then(|()| self.value(value)))?;
                self.end('}')
            }
            (Value::Undefined | Value::Null, _) => self.raw("null"),
            (Value::Bool(truth), _) => self.raw(&truth.to_string()),
            (Value::Number(number), _) => self.raw(&number.to_string()),
            (Value::Date(date), _) => self.raw(&format!("\"{date}\"")),
            (Value::Text(text), _) => self.raw(&quoted(text)?),
            (other, _) => fail!("Значение типа {} нельзя записать в JSON", other.type_name()),
        }
    }
}

/// `ЗаписатьЗначениеJSON`
pub(super) fn write_value(value: &Value) -> Result<Value> {
    let mut output = Output {
        line_break: "\n",
        ..Output::default()
    };
    output.value(value)?;
    Ok(output.text.into())
}

/// A string as JSON has it, if there is room for that.
fn quoted(text: &str) -> Result<String> {
    let escaped = text
        .bytes()
        .filter(|byte| matches!(byte, ..b' ' | b'"' | b'\\'));
    Charge::check(text.len() + 5 * escaped.count())?;
    serde_json::to_string(text).map_err(|cause| Error::new(cause.to_string()))
}

impl JsonWriter {
    pub fn new() -> Self {
        Self {
            output: RefCell::default(),
            _charge: Charge::object::<Self>(),
        }
    }

    fn write(&self, write: impl FnOnce(&mut Output) -> Result<()>) -> Result<Value> {
        match &mut *self.output.borrow_mut() {
            Some(output) => write(output).map(|()| Value::Undefined),
            None => fail!("Приёмник JSON не задан: вызовите УстановитьСтроку"),
        }
    }
}

pub(super) fn write_json(writer: &Value, value: &Value) -> Result<Value> {
    writer
        .downcast::<JsonWriter>()
        .ok_or_else(|| writer.not_convertible("ЗаписьJSON"))?
        .write(|output| output.value(value))
}

impl Object for JsonWriter {
    fn type_name(&self) -> &str {
        "ЗаписьJSON"
    }

    fn call(&self, method: &Name, args: &mut Args<'_>) -> Result<Value> {
        match method.method() {
            Method::SetString => {
                let [settings] = args.take(0)?;
                if settings
                    .given()
                    .is_some_and(|given| given.type_name() != "ПараметрыЗаписиJSON")
                {
                    return Err(settings.not_convertible("ПараметрыЗаписиJSON"));
                }
                let line_break = ["\n", "\n", "\r\n", ""]
                    [choice(&field(&settings, "ПереносСтрок"), "ПереносСтрокJSON")?];
                self.output.replace(Some(Output {
                    line_break,
                    indent: field(&settings, "СимволыОтступа").to_string(),
                    ..Output::default()
                }));
                Ok(Value::Undefined)
            }
            Method::Close => match args
                .take(0)
                .map(|[]| self.output.take().unwrap_or_default())?
            {
                output if output.open.is_empty() => Ok(output.text.into()),
                _ => fail!("Запись JSON не закончена: не закрыт объект или массив"),
            },
            Method::WriteStartObject => args
                .take(0)
                .and_then(|[]| self.write(|output| output.start("{", '}'))),
            Method::WriteEndObject => args
                .take(0)
                .and_then(|[]| self.write(|output| output.end('}'))),
            Method::WriteStartArray => args
                .take(0)
                .and_then(|[]| self.write(|output| output.start("[", ']'))),
            Method::WriteEndArray => args
                .take(0)
                .and_then(|[]| self.write(|output| output.end(']'))),
            Method::WritePropertyName => args
                .take(1)
                .and_then(|[key]| self.write(|output| output.key(&key))),
            Method::WriteValue => args
                .take(1)
                .and_then(|[value]| self.write(|output| output.value(&value))),
            Method::WriteRaw => args
                .take(1)
                .and_then(|[text]| self.write(|output| output.raw(&text.to_text()))),
            _ => Err(Error::no_method(self.type_name(), method)),
        }
    }
}
