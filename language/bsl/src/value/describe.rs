//! What a value looks like in a message or a log.

use crate::{Charge, Contents, Handle, Result, Value};

/// Past this many bytes, the remaining elements are left out.
const LONGEST: usize = 16 << 10;
const DEEPEST: usize = 16;

impl Value {
    /// As `Строка` gives it, except that a collection shows what it holds, on one line. Strings
    /// are neither escaped nor cut, so a host can still find a secret in the result.
    pub fn describe(&self) -> Result<String> {
        let mut description = Description::default();
        description.value(self)?;
        Ok(description.text)
    }
}

#[derive(Default)]
struct Description {
    text: String,
    /// The collections that are being written.
    open: Vec<*const ()>,
}

impl Description {
    fn push(&mut self, text: &str) -> Result<()> {
        Charge::check(self.text.len() + text.len())?;
        self.text.push_str(text);
        Ok(())
    }

    fn value(&mut self, value: &Value) -> Result<()> {
        match value {
            Value::Object(object) => self.object(object),
            _ if self.open.is_empty() => self.push(&value.to_str()),
            Value::Text(text) => ["\"", text.as_str(), "\""]
                .into_iter()
                .try_for_each(|part| self.push(part)),
            Value::Undefined | Value::Null => self.push(value.type_name()),
            Value::Number(number) => self.push(&number.to_string()),
            Value::Date(date) => self.push(&date.to_string()),
            _ => self.push(&value.to_str()),
        }
    }

    fn object(&mut self, object: &Handle) -> Result<()> {
        if self.open.len() == DEEPEST || self.open.contains(&object.address()) {
            return self.push("…");
        }
        let most = LONGEST / 2;
        let ([open, close], entries): (_, Vec<_>) = match object.shown() {
            Contents::Opaque => return self.push(&object.present()),
            Contents::List(items) => (
                ["[", "]"],
                items
                    .iter()
                    .take(most)
                    .map(|item| (None, item.clone()))
                    .collect(),
            ),
            Contents::Pairs(pairs) => (
                ["{", "}"],
                (pairs.iter().take(most).cloned())
                    .map(|(key, value)| (Some(key), value))
                    .collect(),
            ),
        };
        if self.open.is_empty() {
            self.push(&format!("{} ", object.type_name()))?;
        }
        self.open.push(object.address());
        self.push(open)?;
        for (position, (key, value)) in entries.iter().enumerate() {
            self.push(if position == 0 { "" } else { ", " })?;
            if self.text.len() > LONGEST {
                self.push("…")?;
                break;
            }
            if let Some(key) = key {
                self.push(&key.to_str())?;
                self.push(": ")?;
            }
            self.value(value)?;
        }
        self.open.pop();
        self.push(close)
    }
}
