//! The inside of a backup: a zstd stream of records, each a letter, a length and a body.
//!
//! First come blocks of numbered files, of which a later one overwrites an earlier. Then come the
//! entries that give those files their names and sizes, parents first, and last the summary.

use std::collections::BTreeMap;

use std::io::{self, Read, Write};

use std::path::Path;

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, percent_encode};
use serde::{Deserialize, Serialize};
use wording::{Context, Message, ensure, message};

pub const BLOCK: usize = 1 << 17;
const LONGEST_RECORD: u32 = 1 << 24;

/// Any bytes, percent-encoded.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Raw(String);

impl Raw {
    pub fn of(bytes: &[u8]) -> Self {
        const ESCAPED: &AsciiSet = &CONTROLS.add(b'%');
        Self(percent_encode(bytes, ESCAPED).to_string())
    }

    pub fn of_path(path: &Path) -> Self {
        Self::of(path.as_os_str().as_encoded_bytes())
    }

    pub fn bytes(&self) -> Vec<u8> {
        percent_decode_str(&self.0).collect()
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    /// From `/var`.
    pub path: Raw,
    pub kind: Kind,
    pub mode: u32,
    pub owner: (u32, u32),
    /// Seconds and nanoseconds.
    pub modified: (i64, i64),
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub attributes: BTreeMap<Raw, Raw>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Kind {
    Folder,
    /// Hard links share a number. What no block gives is zero.
    File {
        number: u64,
        size: u64,
    },
    Link(Raw),
    Pipe,
}

/// What a whole backup says of itself.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    /// The moment whose files it holds.
    pub time: jiff::Timestamp,
    /// For how long the node's processes were stopped.
    pub paused_ms: u64,
    /// How many files, folders and links it holds.
    pub entries: u64,
    /// How many of them are volumes.
    pub volumes: u64,
}

pub enum Record<'a> {
    Block {
        number: u64,
        offset: u64,
        bytes: &'a [u8],
    },
    Entry(Entry),
}

fn write(out: &mut dyn Write, letter: u8, parts: &[&[u8]]) -> io::Result<()> {
    let length = parts.iter().map(|part| part.len()).sum::<usize>();
    let length = u32::try_from(length)
        .ok()
        .filter(|length| *length <= LONGEST_RECORD);
    let length = length.ok_or_else(|| io::Error::other(message!("backup-many-attributes")))?;
    out.write_all(&[letter])?;
    out.write_all(&length.to_be_bytes())?;
    parts.iter().try_for_each(|part| out.write_all(part))
}

pub fn write_block(out: &mut dyn Write, number: u64, offset: u64, bytes: &[u8]) -> io::Result<()> {
    write(
        out,
        b'B',
        &[&number.to_be_bytes(), &offset.to_be_bytes(), bytes],
    )
}

pub fn write_end(out: &mut dyn Write, entries: &[Entry], summary: &Summary) -> io::Result<()> {
    for entry in entries {
        write(out, b'E', &[&serde_json::to_vec(entry)?])?;
    }
    write(out, b'S', &[&serde_json::to_vec(summary)?])
}

/// Hands each record to `take`, and reads `input` to its very end.
pub fn read(
    input: impl Read,
    mut take: impl FnMut(Record<'_>) -> Result<(), Message>,
) -> Result<Summary, Message> {
    let damaged = || message!("backup-bad-record");
    let mut input = zstd::Decoder::new(input)?;
    let (mut head, mut body) = ([0; 5], Vec::new());
    loop {
        input.read_exact(&mut head)?;
        let [letter, length @ ..] = head;
        let length = u32::from_be_bytes(length);
        ensure!(length <= LONGEST_RECORD, "backup-bad-record");
        body.clear();
        input.by_ref().take(length.into()).read_to_end(&mut body)?;
        match letter {
            b'B' => {
                let (number, rest) = body.split_first_chunk().context(damaged)?;
                let (offset, bytes) = rest.split_first_chunk().context(damaged)?;
                let [number, offset] = [*number, *offset].map(u64::from_be_bytes);
                take(Record::Block {
                    number,
                    offset,
                    bytes,
                })?;
            }
            b'E' => take(Record::Entry(
                serde_json::from_slice(&body)
                    .map_err(Message::quote)
                    .context(damaged)?,
            ))?,
            b'S' => {
                ensure!(input.read(&mut [0])? == 0, "backup-bad-record");
                return serde_json::from_slice(&body)
                    .map_err(Message::quote)
                    .context(damaged);
            }
            _ => return Err(damaged()),
        }
    }
}
