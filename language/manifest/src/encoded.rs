//! Tells the Base64 in a Secret's `Данные` from a password that nobody has encoded.
//!
//! Most passwords are valid Base64 of some bytes, so bytes pass by where they came from.

use std::collections::HashSet;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde_json::Value;

/// Base64 that is longer than this is a file's content, not a password.
const LONGEST_PASSWORD: usize = 128;
/// A program's limit of memory does not cover the values that are kept here.
const MOST_KEPT: usize = 20_000;

/// The short binary values that are known to have come from an encoder.
#[derive(Debug, Clone, Default)]
pub struct Encoded(HashSet<String>);

impl Encoded {
    /// Takes what an encoder has given.
    pub fn add(&mut self, text: &str) {
        let is_short = text.len() <= LONGEST_PASSWORD;
        if is_short && self.0.len() < MOST_KEPT && may_be_typed(text) {
            self.0.insert(text.to_owned());
        }
    }

    /// Takes the values that the API keeps in Base64.
    pub fn add_stored(&mut self, object: &Value) {
        let field = match object["kind"].as_str() {
            Some("Secret") => "data",
            _ => "binaryData",
        };
        let values = object[field].as_object().into_iter().flatten();
        for text in values.filter_map(|(_, value)| value.as_str()) {
            self.add(text);
        }
    }

    /// Takes the values of the Secrets that release 0.1 exported, which are all in `Данные`.
    pub(crate) fn add_exported(&mut self, program: &str) {
        let program = program.replace("\r\n", "\n");
        for rest in program.split("Секрет = Новый Секрет(\"").skip(1) {
            let Some((block, _)) = rest.split_once("\n\nПровести(Секрет);") else {
                continue;
            };
            let lines = Vec::from_iter(block.lines());
            if is_as_exported(&lines) {
                lines
                    .into_iter()
                    .filter_map(inserted)
                    .for_each(|text| self.add(text));
            }
        }
    }

    pub(crate) fn contains(&self, text: &str) -> bool {
        self.0.contains(text)
    }
}

/// An export has the namespace and the type that the server fills in, the type before the data, and
/// no other statements. Today's also has a comment, so that what is added to it is checked.
fn is_as_exported(lines: &[&str]) -> bool {
    let [identity, fields @ ..] = lines else {
        return false;
    };
    let is_field = |line: &&str| {
        let starts = [
            "Метаданные.",
            "Тип = ",
            "Данные.Вставить(",
            "Неизменяемый = ",
            "immutable = ",
        ];
        match line.strip_prefix("Секрет.") {
            Some(field) => starts.iter().any(|start| field.starts_with(start)),
            None => line.starts_with("\t|"),
        }
    };
    let mut before_data = fields.iter().take_while(|line| inserted(line).is_none());
    identity.contains("\", \"")
        && fields.iter().all(is_field)
        && before_data.any(|line| line.starts_with("Секрет.Тип = "))
}

fn inserted(line: &str) -> Option<&str> {
    let arguments = line.strip_prefix("Секрет.Данные.Вставить(\"")?;
    Some(arguments.strip_suffix("\");")?.rsplit_once("\", \"")?.1)
}

pub(crate) fn decode(text: &str) -> Option<Vec<u8>> {
    BASE64.decode(text.replace(['\r', '\n'], "")).ok()
}

/// Whether a value is the Base64 neither of a text nor of a file.
pub(crate) fn may_be_typed(text: &str) -> bool {
    let Some(bytes) = decode(text) else {
        return true;
    };
    let is_readable = |letter: char| !letter.is_control() || letter.is_ascii_whitespace();
    let is_text = str::from_utf8(&bytes).is_ok_and(|text| text.chars().all(is_readable));
    !is_text && text.len() <= LONGEST_PASSWORD
}
