//! Taking a backup of files that are being written, as a live migration copies memory.
//!
//! Everything is sent while the node runs, and then what has changed meanwhile. Only for the last
//! round is the node paused, and that round goes to a local file, so the pause depends on the
//! files being written, and not on the size of the data or the speed of the receiver. The result
//! is what a power cut at that moment would leave if no write were lost, which etcd and any
//! database recover from.

use std::collections::{BTreeMap, HashMap};
use std::fs::{File, Metadata};
use std::io::{self, Read, Seek, Write};
use std::os::unix::fs::{FileTypeExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use protocol::backup::records::{self, BLOCK, Entry, Kind, Raw, Summary};
use protocol::backup::{Header, Recipient, chacha};
use ring::aead::{Aad, LessSafeKey, Nonce};
use rustix::fs::OFlags;
use wording::{Context, Message, message};

use super::{contents, path_of};
use crate::state::State;

const MOST_LIVE_ROUNDS: u32 = 5;
/// After a round as quick as this there is little left to catch up with.
const QUICK_ROUND: Duration = Duration::from_secs(3);
static ZEROS: [u8; BLOCK] = [0; BLOCK];

/// `pause` stops all writers, and gives what lets them go on. Dropping that must do so too.
pub fn take<R: FnOnce() -> Result<(), Message>>(
    var: &Path,
    recipient: &Recipient,
    out: impl Write,
    pause: impl FnOnce() -> Result<R, Message>,
) -> Result<Summary, Message> {
    let state = State::open(&var.join("lib/node"), "")?;
    let size = walk(var)
        .flatten()
        .map(|(_, about)| about.blocks() * 512)
        .sum();
    let header = Header::new(
        state.record.name,
        state.cluster_ca.fingerprint(),
        size,
        recipient,
    );
    let mut out = zstd::Encoder::new(header.seal(&recipient.key, out)?, 1)?;
    let mut copier = Copier::new(var)?;
    for round in 0..MOST_LIVE_ROUNDS {
        if copier.live_round(&mut out)? < QUICK_ROUND && round > 0 {
            break;
        }
    }

    // In memory while it is small, so that a node with a full disk can be backed up too.
    let mut last_round = tempfile::spooled_tempfile_in(32 << 20, var.join("tmp"));
    let paused = Instant::now();
    let resume = pause()?;
    let time = jiff::Timestamp::now();
    let entries = copier.still_round(&mut last_round)?;
    resume()?;
    let is_volume =
        |entry: &&Entry| path_of(&entry.path).parent() == Some("lib/local-path".as_ref());
    let summary = Summary {
        time,
        paused_ms: paused.elapsed().as_millis() as u64,
        entries: entries.len() as u64,
        volumes: entries.iter().filter(is_volume).count() as u64,
    };

    last_round.rewind()?;
    io::copy(&mut last_round, &mut out)?;
    records::write_end(&mut out, &entries, &summary)?;
    out.finish()?.finish()?;
    Ok(summary)
}

/// Parents come before what is in them.
fn walk(var: &Path) -> impl Iterator<Item = io::Result<(PathBuf, Metadata)>> {
    let roots = contents().map(|name| var.join(name));
    let all = roots
        .filter(|root| root.exists())
        .flat_map(walkdir::WalkDir::new);
    all.map(|entry| {
        let path = entry?.path().to_owned();
        let about = fs_err::symlink_metadata(&path)?;
        Ok((path, about))
    })
}

/// What the receiver has of one inode.
struct Sent {
    number: u64,
    /// A digest of what was last sent for each block; none for a block that has only been zero.
    blocks: Vec<Option<[u8; 16]>>,
    /// The size and change time that it was read with, if any later write must change them.
    settled: Option<(u64, i64, i64)>,
}

fn stamp(about: &Metadata) -> (u64, i64, i64) {
    (about.size(), about.ctime(), about.ctime_nsec())
}

struct Copier<'a> {
    var: &'a Path,
    files: HashMap<(u64, u64), Sent>,
    /// Poly1305 under a random key that never leaves this process: no workload can make two
    /// blocks agree, and it is several times quicker than SHA-256.
    digests: LessSafeKey,
    buffer: Vec<u8>,
}

impl<'a> Copier<'a> {
    fn new(var: &'a Path) -> Result<Self, Message> {
        let mut secret = [0; 32];
        getrandom::fill(&mut secret).map_err(Message::quote)?;
        Ok(Self {
            var,
            files: HashMap::new(),
            digests: chacha(&secret, b"blocks"),
            buffer: Vec::with_capacity(BLOCK),
        })
    }

    /// Gives how long the reading took. What vanishes under it is left to the next round.
    fn live_round(&mut self, out: &mut dyn Write) -> io::Result<Duration> {
        // A change time is coarse, and is set before the bytes are, so a recent one proves nothing.
        let settled_before = jiff::Timestamp::now().as_second() - 1;
        // A write through a mapping sets the change time only if its page was clean.
        rustix::fs::syncfs(File::open(self.var)?)?;
        let started = Instant::now();
        for (path, about) in walk(self.var)
            .flatten()
            .filter(|(_, about)| about.is_file())
        {
            if let Ok(Some(file)) = self.open_if_changed(&path, &about) {
                let sent = self.send(file, &about, out)?;
                sent.settled = (about.ctime() < settled_before).then(|| stamp(&about));
            }
        }
        Ok(started.elapsed())
    }

    /// With nothing writing, whatever cannot be read is an error.
    fn still_round(&mut self, out: &mut dyn Write) -> Result<Vec<Entry>, Message> {
        let mut entries = Vec::new();
        for found in walk(self.var) {
            let (path, about) = found?;
            let named = || message!("backup-unreadable", path);
            let kind = match about.file_type() {
                kind if kind.is_dir() => Kind::Folder,
                kind if kind.is_fifo() => Kind::Pipe,
                kind if kind.is_symlink() => Kind::Link(Raw::of_path(&fs_err::read_link(&path)?)),
                kind if kind.is_file() => {
                    if let Some(file) = self.open_if_changed(&path, &about).context(named)? {
                        self.send(file, &about, out).context(named)?.settled = Some(stamp(&about));
                    }
                    let number = self.files[&(about.dev(), about.ino())].number;
                    Kind::File {
                        number,
                        size: about.size(),
                    }
                }
                // Sockets and devices hold no data.
                _ => continue,
            };
            entries.push(Entry {
                path: Raw::of_path(path.strip_prefix(self.var).map_err(Message::quote)?),
                kind,
                mode: about.mode() & 0o7777,
                owner: (about.uid(), about.gid()),
                modified: (about.mtime(), about.mtime_nsec()),
                attributes: attributes(&path).context(named)?,
            });
        }
        Ok(entries)
    }

    /// A workload may have put a link or a pipe in the file's place since it was listed.
    fn open_if_changed(&self, path: &Path, about: &Metadata) -> io::Result<Option<File>> {
        let inode = (about.dev(), about.ino());
        if (self.files.get(&inode)).is_some_and(|sent| sent.settled == Some(stamp(about))) {
            return Ok(None);
        }
        let flags = (OFlags::NOFOLLOW | OFlags::NONBLOCK).bits() as i32;
        let file = File::options().read(true).custom_flags(flags).open(path)?;
        let opened = file.metadata()?;
        match opened.is_file() && (opened.dev(), opened.ino()) == inode {
            true => Ok(Some(file)),
            false => Err(io::Error::other(message!("backup-file-replaced"))),
        }
    }

    /// Sends the blocks that differ from what the receiver has.
    fn send(&mut self, file: File, about: &Metadata, out: &mut dyn Write) -> io::Result<&mut Sent> {
        let number = self.files.len() as u64;
        let sent = self
            .files
            .entry((about.dev(), about.ino()))
            .or_insert(Sent {
                number,
                blocks: Vec::new(),
                settled: None,
            });
        for index in 0..about.size().div_ceil(BLOCK as u64) as usize {
            self.buffer.clear();
            (&file).take(BLOCK as u64).read_to_end(&mut self.buffer)?;
            let block = &self.buffer[..];
            sent.blocks.resize(sent.blocks.len().max(index + 1), None);
            if sent.blocks[index].is_none() && block == &ZEROS[..block.len()] {
                continue;
            }
            let nonce = Nonce::assume_unique_for_key([0; 12]);
            let digest = self
                .digests
                .seal_in_place_separate_tag(nonce, Aad::from(block), &mut []);
            let digest = digest.ok().and_then(|tag| tag.as_ref().try_into().ok());
            let digest = digest.ok_or_else(|| io::Error::other(message!("backup-no-hash")))?;
            if sent.blocks[index].replace(digest) != Some(digest) {
                records::write_block(out, sent.number, (index * BLOCK) as u64, block)?;
            }
        }
        Ok(sent)
    }
}

/// Users' own extended attributes, and access control lists.
fn attributes(path: &Path) -> io::Result<BTreeMap<Raw, Raw>> {
    use rustix::fs::{lgetxattr, llistxattr};
    let mut found = BTreeMap::new();
    let mut names = match llistxattr(path, &mut [0u8; 0][..]) {
        Ok(0) | Err(rustix::io::Errno::NOTSUP) => return Ok(found),
        length => vec![0; length?],
    };
    llistxattr(path, &mut names[..])?;
    for name in names.split(|byte| *byte == 0) {
        if name.starts_with(b"user.") || name.starts_with(b"system.posix_acl_") {
            let mut value = vec![0; lgetxattr(path, name, &mut [0u8; 0][..])?];
            lgetxattr(path, name, &mut value[..])?;
            found.insert(Raw::of(name), Raw::of(&value));
        }
    }
    Ok(found)
}
