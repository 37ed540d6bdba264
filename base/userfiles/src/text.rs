//! Bytes to text, in the encodings that editors on Windows and the 1C Designer save.

use std::borrow::Cow;
use std::io;
use std::path::{Path, PathBuf};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1251};

/// Why bytes are not text.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    /// The encoding is known, but some bytes are not valid in it.
    #[error("the text is damaged {encoding}; save it again as UTF-8")]
    Damaged {
        /// The encoding's name.
        encoding: &'static str,
    },
    /// There are NUL characters.
    #[error("this is binary data, not text; check the file's name")]
    Binary,
}

/// Why a text file could not be read.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    /// The file could not be opened or read.
    #[error("cannot read {}: {cause}", path.display())]
    Io {
        /// The file.
        path: PathBuf,
        /// The system's answer.
        cause: io::Error,
    },
    /// Its content is not text.
    #[error("cannot read {}: {cause}", path.display())]
    Decode {
        /// The file.
        path: PathBuf,
        /// What is wrong with the bytes.
        cause: DecodeError,
    },
}

/// Decodes UTF-8 or UTF-16, with or without a byte order mark, or else windows-1251. The mark is
/// dropped; line ends and everything else stay as they are.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, DecodeError> {
    let (encoding, mark) = Encoding::for_bom(bytes).unwrap_or_else(|| (guess(bytes), 0));
    let text = encoding
        .decode_without_bom_handling_and_without_replacement(&bytes[mark..])
        .ok_or(DecodeError::Damaged {
            encoding: encoding.name(),
        })?;
    if text.contains('\0') {
        return Err(DecodeError::Binary);
    }
    Ok(text)
}

/// Reads a file and [`decode`]s it.
pub fn read_text(path: impl AsRef<Path>) -> Result<String, ReadError> {
    let path = path.as_ref().to_owned();
    match std::fs::read(&path) {
        Ok(bytes) => decode(&bytes)
            .map(Cow::into_owned)
            .map_err(|cause| ReadError::Decode { path, cause }),
        Err(cause) => Err(ReadError::Io { path, cause }),
    }
}

fn guess(bytes: &[u8]) -> &'static Encoding {
    // In UTF-16 the high byte of a Latin letter is 0 and of a Cyrillic one 4.
    let head = &bytes[..bytes.len().min(512)];
    let high_bytes_at = |offset: usize| {
        let high = head.iter().skip(offset).step_by(2);
        high.filter(|byte| matches!(byte, 0 | 4)).count() * 4 > head.len()
    };
    if high_bytes_at(1) {
        return UTF_16LE;
    }
    if high_bytes_at(0) {
        return UTF_16BE;
    }
    if str::from_utf8(bytes).is_ok() {
        return UTF_8;
    }
    // Read as windows-1251, UTF-8 with a few bad bytes would silently turn into gibberish.
    let (mut valid, mut invalid) = (0, 0);
    for chunk in bytes.utf8_chunks() {
        valid += chunk.valid().chars().filter(|c| !c.is_ascii()).count();
        invalid += chunk.invalid().len();
    }
    if valid > invalid { UTF_8 } else { WINDOWS_1251 }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "Сообщить(\"Ёлка № 1\");\r\n";

    #[test]
    fn every_encoding_gives_the_same_text() {
        let marked = format!("\u{feff}{TEXT}");
        let utf16 = |text: &str, order: fn(u16) -> [u8; 2]| -> Vec<u8> {
            text.encode_utf16().flat_map(order).collect()
        };
        for bytes in [
            TEXT.as_bytes().to_vec(),
            marked.as_bytes().to_vec(),
            WINDOWS_1251.encode(TEXT).0.to_vec(),
            utf16(&marked, u16::to_le_bytes),
            utf16(&marked, u16::to_be_bytes),
            utf16(TEXT, u16::to_le_bytes),
            utf16(TEXT, u16::to_be_bytes),
        ] {
            assert_eq!(decode(&bytes).unwrap(), TEXT, "{bytes:x?}");
        }
    }

    #[test]
    fn damaged_utf8_is_not_taken_for_another_encoding() {
        let damaged = DecodeError::Damaged { encoding: "UTF-8" };
        assert_eq!(decode(&TEXT.as_bytes()[1..]), Err(damaged));
    }

    #[test]
    fn binary_data_is_refused() {
        let elf = b"\x7fELF\x02\x01\x01\0 and so on";
        assert_eq!(decode(elf), Err(DecodeError::Binary));
    }
}
