//! Standard output and standard error, which a reader may close at any time.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

use encoding_rs::{Decoder, UTF_8};
use unicode_width::UnicodeWidthStr;

/// Prints data and a line end. When the reader has gone, as `head` does, the command still
/// finishes its work.
pub fn line(text: impl Display) -> io::Result<()> {
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome,
    }
}

/// Standard output for a log, which may hold any bytes. A file or a pipe gets them as they are.
pub fn log() -> Box<dyn Write> {
    match cfg!(windows) && io::stdout().is_terminal() {
        true => Box::new(TextOnly(io::stdout(), UTF_8.new_decoder())),
        false => Box::new(io::stdout()),
    }
}

/// Replaces what is not UTF-8, since a Windows console refuses it.
struct TextOnly<W>(W, Decoder);

impl<W: Write> Write for TextOnly<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let room = self.1.max_utf8_buffer_length(bytes.len());
        let mut text = String::with_capacity(room.unwrap_or_default());
        let (_, read, _) = self.1.decode_to_string(bytes, &mut text, false);
        self.0.write_all(text.as_bytes()).map(|()| read)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// Prints progress or a remark to standard error.
pub fn note(text: impl Display) {
    let _ = writeln!(io::stderr(), "{text}");
}

/// The command that sets an environment variable to a path: in PowerShell, on Windows.
pub fn set_variable(name: &str, path: &std::path::Path) -> String {
    match cfg!(windows) {
        true => format!("$env:{name} = {}", shell_word(path)),
        false => format!("export {name}={}", shell_word(path)),
    }
}

/// A path as one word of a command that the user will paste into a shell.
pub fn shell_word(path: &std::path::Path) -> String {
    let text = path.to_string_lossy();
    if cfg!(windows) {
        return format!("'{}'", text.replace('\'', "''"));
    }
    match text
        .chars()
        .all(|c| c.is_alphanumeric() || "/._-".contains(c))
    {
        true => text.into_owned(),
        false => format!("'{}'", text.replace('\'', r"'\''")),
    }
}

/// Lays rows out under `header` in columns `gap` spaces apart, with no final line end.
pub fn table(header: &[&str], rows: &[Vec<String>], gap: usize) -> String {
    let body = rows
        .iter()
        .map(|row| row.iter().map(String::as_str).collect());
    let rows: Vec<Vec<&str>> = [header.to_vec()].into_iter().chain(body).collect();
    let width = |column: usize| {
        let cells = rows.iter().filter_map(|row| row.get(column));
        cells.map(|cell| cell.width()).max().unwrap_or(0)
    };
    let widths: Vec<usize> = (0..header.len()).map(width).collect();
    let lay_out = |row: &Vec<&str>| {
        let mut line = String::new();
        for (cell, width) in row.iter().zip(&widths) {
            line.push_str(cell);
            line.push_str(&" ".repeat(width - cell.width() + gap));
        }
        line.trim_end().to_owned()
    };
    Vec::from_iter(rows.iter().map(lay_out)).join("\n")
}

/// Prints objects as YAML documents.
pub fn documents(objects: &[serde_json::Value]) -> std::io::Result<()> {
    let mut texts = objects.iter().map(userfiles::yaml::value_to_string);
    texts.try_for_each(|yaml| line(format!("---\n{}", yaml.strip_suffix('\n').unwrap_or(&yaml))))
}

/// Prints a shell's completion script for the program of this name.
pub fn completion(
    shell: clap_complete::Shell,
    tree: clap::Command,
    name: &'static str,
) -> std::io::Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut tree.name(name), name, &mut script);
    line(String::from_utf8_lossy(&script).trim_end())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_console_gets_whole_letters_and_no_foreign_bytes() {
        let mut console = TextOnly(Vec::new(), UTF_8.new_decoder());
        for piece in [&b"\xd0\xb4\xd0"[..], b"\xb0 \xff!"] {
            console.write_all(piece).unwrap();
        }
        assert_eq!(String::from_utf8(console.0).unwrap(), "да \u{fffd}!");
    }

    #[test]
    fn columns_line_up_by_letters_not_bytes() {
        let rows = [vec!["касса-1".to_owned(), "да".to_owned()]];
        let table = table(&["ИМЯ", "ГОТОВ"], &rows, 2);
        assert_eq!(table, "ИМЯ      ГОТОВ\nкасса-1  да");
    }
}
