//! Reading an upgrade bundle, and every reason to refuse one.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, Write};

use pricelist::{Digest, Version};
use signing::{PublicKey, Signatures};
use wording::{Context, Message, bail, ensure, message};

use crate::cluster_networks::ClusterNetworks;
use crate::release::{self, FORMAT, Manifest, Release};

const LARGEST_TEXT: u64 = 64 << 10;
/// A kernel and an initramfs of this size each would fill the boot partition.
const LARGEST_BOOT_FILE: u64 = 128 << 20;

/// What a bundle must suit.
pub struct Node {
    pub distro: String,
    pub version: Version,
    pub time: jiff::Timestamp,
    pub keys: Vec<PublicKey>,
    /// The fingerprint of its CA, if an upgrade would replace that.
    pub administrator: Option<String>,
    /// The address of the price list that it follows.
    pub price_list: Option<String>,
    pub slot_size: u64,
}

/// A bundle all of whose bytes have been verified.
pub struct Bundle {
    pub release: Release,
    pub kernel: Vec<u8>,
    pub initramfs: Vec<u8>,
    pub root: File,
}

impl Bundle {
    /// The root is kept in `spool`, so that a bundle which turns out to be altered has cost
    /// nothing, not even the slot to fall back to.
    pub fn read(stream: impl Read, node: &Node, mut spool: File) -> Result<Self, Message> {
        let mut archive = tar::Archive::new(stream);
        let mut files = archive.entries()?.raw(true);
        let mut next = |name: &str, limit: u64, to: &mut dyn Write| {
            let file = files.next().context(|| message!("upgrade-cut"))??;
            let fits = *file.path_bytes() == *name.as_bytes() && file.size() <= limit;
            ensure!(fits, "upgrade-misplaced", name);
            let (size, mut to) = (file.size(), pricelist::Hashing::new(to));
            let copied = io::copy(&mut BufReader::with_capacity(1 << 20, file), &mut to)?;
            ensure!(copied == size, "upgrade-cut");
            Ok::<_, Message>(to.finish().1)
        };
        let (mut text, mut signature) = (Vec::new(), Vec::new());
        if next(release::MANIFEST, LARGEST_TEXT, &mut text).is_err() {
            bail!("upgrade-not-one");
        }
        if next(release::SIGNATURE, LARGEST_TEXT, &mut signature).is_err() {
            bail!("upgrade-unsigned");
        }
        let manifest = verified(&text, &signature, &node.keys)?;
        node.admit(&manifest.release)?;
        if let (Some(ours), Some(new)) = (&node.administrator, &manifest.administrator) {
            ensure!(ours == new, "upgrade-other-administrator");
        }
        if let (Some(ours), Some(new)) = (&node.price_list, &manifest.price_list) {
            ensure!(ours == new, "upgrade-other-price-list", ours);
        }

        let mut take = |name: &str, limit, to: &mut dyn Write, wanted: Digest| {
            let found = next(name, limit, to);
            let found = found.context(|| message!("upgrade-unreadable", name))?;
            ensure!(found == wanted, "upgrade-altered", name);
            Ok::<_, Message>(())
        };
        let (mut kernel, mut initramfs) = (Vec::new(), Vec::new());
        for (name, content, digest) in [
            (release::KERNEL, &mut kernel, manifest.kernel),
            (release::INITRAMFS, &mut initramfs, manifest.initramfs),
        ] {
            take(name, LARGEST_BOOT_FILE, content, digest)?;
        }
        let release = manifest.release;
        take(release::ROOT, release.root_size, &mut spool, manifest.root)?;
        spool.rewind()?;
        Ok(Self {
            release,
            kernel,
            initramfs,
            root: spool,
        })
    }
}

/// What a bundle says that it holds. Nothing is verified.
pub fn peek(stream: impl Read) -> Result<Release, Message> {
    let read = || {
        let mut archive = tar::Archive::new(stream);
        let first = archive.entries().ok()?.raw(true).next()?.ok()?;
        serde_json::from_reader::<_, Manifest>(first.take(LARGEST_TEXT)).ok()
    };
    Ok(read().context(|| message!("upgrade-not-one"))?.release)
}

fn verified(text: &[u8], signature: &[u8], keys: &[PublicKey]) -> Result<Manifest, Message> {
    let signatures = Signatures::parse(signature).unwrap_or_default();
    ensure!(
        signatures.any_valid(&release::signed_text(text), keys),
        "upgrade-untrusted",
        keys = keys
            .iter()
            .map(|key| Message::verbatim(key.id()))
            .reduce(|one, other| message!("upgrade-both-keys", one, other))
    );
    let value: serde_json::Value = serde_json::from_slice(text)
        .map_err(Message::quote)
        .context(|| message!("upgrade-not-one"))?;
    ensure!(
        value["format"] == FORMAT,
        "upgrade-newer-format",
        format = value["format"],
        known = FORMAT
    );
    serde_json::from_value(value)
        .map_err(Message::quote)
        .context(|| message!("upgrade-not-one"))
}

impl Node {
    fn admit(&self, new: &Release) -> Result<(), Message> {
        ensure!(
            new.distro == self.distro,
            "upgrade-other-distro",
            new = new.distro,
            ours = self.distro
        );
        ensure!(
            new.version >= self.version,
            "upgrade-older",
            new = new.version,
            ours = self.version
        );
        ensure!(
            new.version > self.version || new.time > self.time,
            "upgrade-same",
            version = self.version
        );
        ensure!(
            new.root_size <= self.slot_size,
            "upgrade-large",
            size = new.root_size >> 20,
            slot = self.slot_size >> 20
        );
        reads_our_state(new)
    }
}

pub fn reads_our_state(release: &Release) -> Result<(), Message> {
    let ours = match crate::worker::current().is_some() || crate::members::has_workers() {
        true => release::WITH_MEMBERS,
        false => crate::state::format_for(ClusterNetworks::current()),
    };
    ensure!(
        release.state_formats.contains(&ours),
        "upgrade-state-format",
        version = release.version,
        formats = format!("{:?}", release.state_formats),
        ours
    );
    Ok(())
}
