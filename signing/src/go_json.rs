//! The bytes that Go's `encoding/json` writes, over which kubepkg takes digests and signatures.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::ser::Formatter;

/// Encodes a value as Go does: compact, fields in the order of their declaration, `<`, `>` and `&`
/// escaped, floats in their shortest form. Maps are written in the order in which they iterate.
///
/// # Panics
/// If the type has no JSON form, as with a map whose keys are not text.
pub fn go_json<T: Serialize + ?Sized>(value: &T) -> Vec<u8> {
    let mut serializer = serde_json::Serializer::with_formatter(Vec::with_capacity(512), Go);
    value
        .serialize(&mut serializer)
        .expect("the type has a JSON form");
    serializer.into_inner()
}

struct Go;

impl Formatter for Go {
    fn write_string_fragment<W: Write + ?Sized>(
        &mut self,
        out: &mut W,
        text: &str,
    ) -> io::Result<()> {
        let mut written = 0;
        for (at, c) in text.char_indices() {
            if matches!(c, '<' | '>' | '&' | '\u{2028}' | '\u{2029}') {
                write!(out, "{}\\u{:04x}", &text[written..at], c as u32)?;
                written = at + c.len_utf8();
            }
        }
        out.write_all(&text.as_bytes()[written..])
    }

    fn write_f64<W: Write + ?Sized>(&mut self, out: &mut W, value: f64) -> io::Result<()> {
        match value.abs() {
            1e21.. => write!(out, "{}", format!("{value:e}").replace('e', "e+")),
            0.0 | 1e-6.. => write!(out, "{value}"),
            _ => write!(out, "{value:e}"),
        }
    }
}
