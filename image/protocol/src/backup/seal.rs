//! The outside of a backup: a line with the format, a line with the header, and then pieces
//! that are each encrypted and authenticated with ChaCha20-Poly1305.
//!
//! It is the STREAM construction, as in age. A piece's nonce is its number and whether it is the
//! last, and the key depends on the header, so nothing can be changed, moved or cut off unseen.
//!
//! age cannot open this format, whose header and keys are not its own. The `aead` crate's STREAM
//! has the same nonces but leaves the cutting into pieces to its caller, so it would replace only
//! `Cipher`, at the price of a second ChaCha20 beside the one that TLS needs.

use std::io::{self, BufRead, Read, Write};

use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, Nonce, UnboundKey};
use ring::hmac;
use serde::{Deserialize, Serialize};
use wording::{Context, Message, bail, ensure, message};

use super::Recipient;
use crate::pki::Authority;

const MAGIC: &str = "assnetes-backup ";
const FORMAT: &str = "1";
/// Every piece has this many bytes but the last, which has fewer.
const PIECE: usize = 1 << 16;
const TAG: usize = 16;

/// What opens a backup. It tells nothing of the administrator's key, from which it comes.
#[derive(Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Key(pub String);

impl Key {
    /// The salt of a worker's backup has the worker's name after a slash.
    pub(super) fn derive(administrator: &Authority, salt: &str) -> Self {
        if let Some((salt, worker)) = salt.split_once('/') {
            return Self::derive(administrator, salt).narrowed(worker);
        }
        let secret = administrator.secret_for(&format!("{MAGIC}{salt}"));
        Self(hex::encode(secret))
    }

    pub(super) fn narrowed(&self, worker: &str) -> Self {
        let key = hmac::Key::new(hmac::HMAC_SHA256, self.0.as_bytes());
        Self(hex::encode(hmac::sign(
            &key,
            format!("worker {worker}").as_bytes(),
        )))
    }
}

/// What anyone who has a backup can read of it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Header {
    /// The node's name.
    pub node: String,
    /// The fingerprint of the cluster's certificate authority.
    pub fingerprint: String,
    /// The fingerprint of the administrator whose key opens it.
    pub administrator: String,
    /// When it was begun.
    pub time: jiff::Timestamp,
    /// About how many bytes it takes once restored.
    pub size: u64,
    salt: String,
    /// Makes each backup's key its own.
    id: String,
    /// The bytes that it was read from.
    #[serde(skip)]
    line: Vec<u8>,
}

impl Header {
    pub fn new(node: String, fingerprint: String, size: u64, recipient: &Recipient) -> Self {
        Self {
            node,
            fingerprint,
            administrator: recipient.administrator.clone(),
            time: jiff::Timestamp::now(),
            size,
            salt: recipient.salt.clone(),
            id: uuid::Uuid::new_v4().to_string(),
            line: Vec::new(),
        }
    }

    /// Reads the start of a backup. Nothing in it is verified until the rest is opened.
    pub fn read(input: &mut impl BufRead) -> Result<Self, Message> {
        let mut next_line = || {
            let mut line = Vec::new();
            let read = input.by_ref().take(4096).read_until(b'\n', &mut line);
            read.map(|_| line)
        };
        match String::from_utf8_lossy(&next_line()?).strip_prefix(MAGIC) {
            Some(format) if format.strip_suffix('\n') == Some(FORMAT) => {}
            Some(format) if format.trim_end().parse::<u16>().is_ok() => {
                bail!("backup-newer", format = format.trim_end(), known = FORMAT)
            }
            _ => bail!("backup-not-one"),
        }
        let line = next_line()?;
        let header = serde_json::from_slice(&line)
            .map_err(Message::quote)
            .context(|| message!("backup-bad-header"))?;
        Ok(Self { line, ..header })
    }

    /// The backup's key, if this is the administrator that it was made for.
    pub fn key(&self, administrator: &Authority) -> Option<Key> {
        let is_theirs = administrator.fingerprint() == self.administrator;
        is_theirs.then(|| Key::derive(administrator, &self.salt))
    }

    pub fn open<R: Read>(&self, key: &Key, input: R) -> Opened<R> {
        Opened {
            cipher: Cipher::new(key, &self.line),
            piece: io::Cursor::default(),
            ended: false,
            input,
        }
    }

    pub fn seal<W: Write>(&self, key: &Key, mut out: W) -> Result<Sealed<W>, Message> {
        let line = serde_json::to_string(self).map_err(Message::quote)? + "\n";
        ensure!(line.len() < 4096, "backup-long-name");
        out.write_all(format!("{MAGIC}{FORMAT}\n{line}").as_bytes())?;
        Ok(Sealed {
            cipher: Cipher::new(key, line.as_bytes()),
            piece: Vec::new(),
            out,
        })
    }
}

/// A key for one purpose.
pub fn chacha(secret: &[u8], purpose: &[u8]) -> LessSafeKey {
    let key = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret), purpose);
    let key = UnboundKey::new(&CHACHA20_POLY1305, key.as_ref());
    LessSafeKey::new(key.expect("SHA-256 gives the 32 bytes of a ChaCha20 key"))
}

struct Cipher {
    key: LessSafeKey,
    pieces: u64,
}

impl Cipher {
    fn new(key: &Key, header: &[u8]) -> Self {
        let key = chacha(key.0.as_bytes(), header);
        Self { key, pieces: 0 }
    }

    fn next_nonce(&mut self, is_last: bool) -> Nonce {
        let mut nonce = [0; 12];
        nonce[3..11].copy_from_slice(&self.pieces.to_be_bytes());
        nonce[11] = is_last.into();
        self.pieces += 1;
        Nonce::assume_unique_for_key(nonce)
    }
}

pub struct Sealed<W> {
    cipher: Cipher,
    piece: Vec<u8>,
    out: W,
}

impl<W: Write> Sealed<W> {
    fn send(&mut self) -> io::Result<()> {
        let nonce = self.cipher.next_nonce(self.piece.len() < PIECE);
        let sealed =
            (self.cipher.key).seal_in_place_append_tag(nonce, Aad::empty(), &mut self.piece);
        sealed.map_err(|_| io::Error::other(message!("backup-not-encrypted")))?;
        self.out.write_all(&self.piece)?;
        self.piece.clear();
        Ok(())
    }

    /// Without this the backup reads as cut short.
    pub fn finish(mut self) -> io::Result<()> {
        self.send()?;
        self.out.flush()
    }
}

impl<W: Write> Write for Sealed<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let length = bytes.len().min(PIECE - self.piece.len());
        self.piece.extend_from_slice(&bytes[..length]);
        if self.piece.len() == PIECE {
            self.send()?;
        }
        Ok(length)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Gives only bytes that have been verified, and ends only where the backup did.
pub struct Opened<R> {
    cipher: Cipher,
    piece: io::Cursor<Vec<u8>>,
    ended: bool,
    input: R,
}

impl<R: Read> Read for Opened<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.piece.fill_buf()?.is_empty() && !self.ended {
            let mut piece = Vec::with_capacity(PIECE + TAG);
            (self.input.by_ref().take((PIECE + TAG) as u64)).read_to_end(&mut piece)?;
            let (is_last, place) = (piece.len() < PIECE + TAG, self.cipher.pieces >> 4);
            let nonce = self.cipher.next_nonce(is_last);
            let Ok(plain) = self
                .cipher
                .key
                .open_in_place(nonce, Aad::empty(), &mut piece)
            else {
                let cause = message!("backup-damaged", place);
                return Err(io::Error::other(cause));
            };
            let length = plain.len();
            piece.truncate(length);
            (self.piece, self.ended) = (io::Cursor::new(piece), is_last);
        }
        self.piece.read(buffer)
    }
}
