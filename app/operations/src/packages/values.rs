//! Files of values for charts.

use std::io::Read;
use std::path::Path;

use serde_json::{Map, Value};
use wording::{Context, Message, bail};

/// The file `-` is standard input.
pub(super) fn read_file_or_input(file: &Path) -> Result<String, Message> {
    if file != Path::new("-") {
        return Ok(userfiles::read_text(file)?);
    }
    let mut bytes = Vec::new();
    std::io::stdin().read_to_end(&mut bytes)?;
    Ok(userfiles::decode(&bytes)?.to_string())
}

pub fn read_values(file: &Path) -> Result<Map<String, Value>, Message> {
    let parsed = userfiles::yaml::from_str(&read_file_or_input(file)?);
    match parsed.context(|| Message::verbatim(file.display()))? {
        Value::Object(values) => Ok(values),
        Value::Null => Ok(Map::new()),
        _ => bail!("values-not-a-map", file),
    }
}
