//! Files of values for charts.

use std::path::Path;

use serde_json::{Map, Value};
use wording::{Context, Message, bail};

pub fn read_values(file: &Path) -> Result<Map<String, Value>, Message> {
    parse_values(file, &userfiles::read_text(file)?)
}

/// `file` names the text in errors.
pub fn parse_values(file: &Path, text: &str) -> Result<Map<String, Value>, Message> {
    let parsed = userfiles::yaml::from_str(text);
    match parsed.context(|| Message::verbatim(file.display()))? {
        Value::Object(values) => Ok(values),
        Value::Null => Ok(Map::new()),
        _ => bail!("values-not-a-map", file),
    }
}
