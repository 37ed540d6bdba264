//! A stream as numbered parts, of which one is in memory at a time.

use std::io::{self, BufRead, Read, Write};

use bytes::{Buf, Bytes};
use wording::{Context, Message, message};

use crate::name::Name;
use crate::store::Store;

/// Every part has this many bytes but the last.
const PART: u64 = 8 << 20;

pub struct Writer<'a> {
    store: &'a Store,
    name: &'a Name,
    part: Vec<u8>,
    sent: u64,
}

impl<'a> Writer<'a> {
    pub fn new(store: &'a Store, name: &'a Name) -> Self {
        Self {
            store,
            name,
            part: Vec::new(),
            sent: 0,
        }
    }

    fn send(&mut self) -> Result<(), Message> {
        let part = std::mem::take(&mut self.part);
        let (path, length) = (self.name.part(self.sent / PART), part.len() as u64);
        self.store.put(&path, part)?;
        self.sent += length;
        Ok(())
    }

    /// Gives the size of the whole.
    pub fn finish(mut self) -> Result<u64, Message> {
        if !self.part.is_empty() {
            self.send()?;
        }
        Ok(self.sent)
    }
}

impl Write for Writer<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let room = PART as usize - self.part.len();
        let length = bytes.len().min(room);
        self.part.reserve_exact(room);
        self.part.extend_from_slice(&bytes[..length]);
        if length == room {
            self.send().map_err(io::Error::other)?;
        }
        Ok(length)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub struct Reader<'a> {
    store: &'a Store,
    name: Name,
    size: u64,
    part: Bytes,
    fetched: u64,
}

impl<'a> Reader<'a> {
    pub fn new(store: &'a Store, name: Name, size: u64) -> Self {
        Self {
            store,
            name,
            size,
            part: Bytes::new(),
            fetched: 0,
        }
    }

    fn fetch(&mut self) -> Result<(), Message> {
        let path = self.name.part(self.fetched / PART);
        let length = PART.min(self.size - self.fetched);
        let part = self.store.get(&path, length)?;
        let part = part.filter(|part| part.len() as u64 == length);
        self.part = part.context(|| message!("bad-part", path))?;
        self.fetched += length;
        Ok(())
    }
}

impl BufRead for Reader<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.part.is_empty() && self.fetched < self.size {
            self.fetch().map_err(io::Error::other)?;
        }
        Ok(&self.part)
    }

    fn consume(&mut self, length: usize) {
        self.part.advance(length);
    }
}

impl Read for Reader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.fill_buf()?.read(buffer)?;
        self.consume(length);
        Ok(length)
    }
}
