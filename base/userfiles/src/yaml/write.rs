//! Writing block-style YAML with sorted keys.

use std::fmt::Write;

use serde::Serialize;
use serde_json::Value;
use wording::Message;

use super::Error;
use super::scalar::{Scalar, resolve};

/// Longer keys need the `? key` form: readers look no further than 1,024 characters for the colon.
const MAX_SIMPLE_KEY: usize = 1000;

/// Writes one document, with keys sorted and every text quoted that a YAML 1.1 or 1.2 reader
/// could take for something else. Fails only if the value has no JSON form.
pub fn to_string<T: Serialize + ?Sized>(value: &T) -> Result<String, Error> {
    let value = serde_json::to_value(value).map_err(Message::quote)?;
    Ok(value_to_string(&value))
}

/// [`to_string`] for a value that is JSON already.
pub fn value_to_string(value: &Value) -> String {
    let mut out = String::new();
    node(&mut out, value, 0);
    out
}

/// Writes a value whose first line has been begun; further lines start at `indent`.
fn node(out: &mut String, value: &Value, indent: usize) {
    match value {
        Value::Object(map) if !map.is_empty() => {
            let mut entries: Vec<_> = map.iter().collect();
            entries.sort_by_key(|(key, _)| *key);
            for (position, (key, value)) in entries.into_iter().enumerate() {
                pad(out, if position == 0 { 0 } else { indent });
                entry(out, key, value, indent);
            }
        }
        Value::Array(items) if !items.is_empty() => {
            for (position, item) in items.iter().enumerate() {
                pad(out, if position == 0 { 0 } else { indent });
                out.push_str("- ");
                node(out, item, indent + 2);
            }
        }
        Value::String(text) if indent > 0 && fits_block(text) => {
            out.push_str(if text.ends_with('\n') { "|\n" } else { "|-\n" });
            for line in text.lines() {
                pad(out, if line.is_empty() { 0 } else { indent });
                out.push_str(line);
                out.push('\n');
            }
        }
        Value::String(text) => {
            inline(out, text);
            out.push('\n');
        }
        Value::Number(number) => {
            // YAML 1.1 wants a dot before an exponent, and a sign in it.
            let text = number.to_string();
            _ = match text.split_once('e') {
                Some((digits, power)) => {
                    let dot = if digits.contains('.') { "" } else { ".0" };
                    let sign = if power.starts_with(['-', '+']) {
                        ""
                    } else {
                        "+"
                    };
                    writeln!(out, "{digits}{dot}e{sign}{power}")
                }
                None => writeln!(out, "{text}"),
            };
        }
        _ => _ = writeln!(out, "{value}"),
    }
}

fn entry(out: &mut String, key: &str, value: &Value, indent: usize) {
    let start = out.len();
    inline(out, key);
    if out.len() - start > MAX_SIMPLE_KEY {
        out.insert_str(start, "? ");
        out.push('\n');
        pad(out, indent);
    }
    let below = match value {
        Value::Object(map) if !map.is_empty() => indent + 2,
        Value::Array(items) if !items.is_empty() => indent,
        _ => {
            out.push_str(": ");
            return node(out, value, indent + 2);
        }
    };
    out.push_str(":\n");
    pad(out, below);
    node(out, value, below);
}

fn pad(out: &mut String, width: usize) {
    out.extend(std::iter::repeat_n(' ', width));
}

fn printable(c: char) -> bool {
    !c.is_control()
        && !matches!(
            c,
            '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
        )
}

fn fits_block(text: &str) -> bool {
    text.contains('\n')
        && !text.starts_with([' ', '\n'])
        && !text.ends_with("\n\n")
        && text.chars().all(|c| c == '\n' || printable(c))
        && text.lines().all(|line| !line.ends_with(' '))
}

fn fits_plain(text: &str) -> bool {
    let numeric = text.starts_with(|c: char| c.is_ascii_digit());
    // Dates and base-60 numbers, and whatever would be a number but for its size.
    let looks_typed = numeric
        && (text.contains(':')
            || text.as_bytes().get(4) == Some(&b'-')
                && text.bytes().take(4).all(|b| b.is_ascii_digit())
            || ["0x", "0o", "0b"]
                .iter()
                .any(|prefix| text.starts_with(prefix))
            || text.matches('.').count() < 2
                && text
                    .bytes()
                    .all(|b| b.is_ascii_digit() || b"_.eE+-".contains(&b)));
    text.starts_with(|c: char| c.is_alphanumeric() || c == '/' || c == '_')
        && !looks_typed
        && resolve(text) == Scalar::Text
        && !text.ends_with([' ', ':'])
        && !text.contains(": ")
        && !text.contains(" #")
        && text.chars().all(printable)
}

fn inline(out: &mut String, text: &str) {
    if fits_plain(text) {
        return out.push_str(text);
    }
    out.push('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => out.extend(['\\', c]),
            '\n' => out.push_str("\\n"),
            '\t' => out.push_str("\\t"),
            _ if printable(c) => out.push(c),
            _ => _ = write!(out, "\\u{:04X}", c as u32),
        }
    }
    out.push('"');
}
