//! Standard output and standard error, which a reader may close at any time.

use std::fmt::Display;
use std::io::{self, Write};

use unicode_width::UnicodeWidthStr;

/// Prints data and a line end. When the reader has gone, as `head` does, the command still
/// finishes its work.
pub fn line(text: impl Display) -> io::Result<()> {
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome,
    }
}

/// Prints progress or a remark to standard error.
pub fn note(text: impl Display) {
    let _ = writeln!(io::stderr(), "{text}");
}

/// A path as one word of a command that the user will paste into a shell.
pub fn shell_word(path: &std::path::Path) -> String {
    let text = path.to_string_lossy();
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

#[cfg(test)]
mod tests {
    #[test]
    fn columns_line_up_by_letters_not_bytes() {
        let rows = [vec!["касса-1".to_owned(), "да".to_owned()]];
        let table = super::table(&["ИМЯ", "ГОТОВ"], &rows, 2);
        assert_eq!(table, "ИМЯ      ГОТОВ\nкасса-1  да");
    }
}
