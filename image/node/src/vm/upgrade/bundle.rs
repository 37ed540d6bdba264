//! Reading an upgrade bundle, and every reason to refuse one.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, Write};

use anyhow::{Context, bail, ensure};
use pricelist::{Digest, Version};
use signing::{PublicKey, Signatures};

use crate::release::{self, FORMAT, Manifest, Release};

const LARGEST_TEXT: u64 = 64 << 10;
/// A kernel and an initramfs of this size each would fill the boot partition.
const LARGEST_BOOT_FILE: u64 = 128 << 20;
const NOT_A_BUNDLE: &str = "this is not an upgrade bundle; make one with `1sctl image upgrade`";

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
    pub fn read(stream: impl Read, node: &Node, mut spool: File) -> anyhow::Result<Self> {
        let mut archive = tar::Archive::new(stream);
        let mut files = archive.entries()?.raw(true);
        let mut next = |name: &str, limit: u64, to: &mut dyn Write| {
            let file = files.next().context("it ends early")??;
            let fits = *file.path_bytes() == *name.as_bytes() && file.size() <= limit;
            ensure!(fits, "{name} is not where it should be");
            let (size, mut to) = (file.size(), pricelist::Hashing::new(to));
            let copied = io::copy(&mut BufReader::with_capacity(1 << 20, file), &mut to)?;
            ensure!(copied == size, "it ends early");
            anyhow::Ok(to.finish().1)
        };
        let (mut text, mut signature) = (Vec::new(), Vec::new());
        if next(release::MANIFEST, LARGEST_TEXT, &mut text).is_err() {
            bail!(NOT_A_BUNDLE);
        }
        if next(release::SIGNATURE, LARGEST_TEXT, &mut signature).is_err() {
            bail!("the bundle is not signed; make it with `1sctl image upgrade`");
        }
        let manifest = verified(&text, &signature, &node.keys)?;
        node.admit(&manifest.release)?;
        if let (Some(ours), Some(new)) = (&node.administrator, &manifest.administrator) {
            ensure!(
                ours == new,
                "the bundle was baked with another administrator's CA, and would lock you out; \
                 bake it with yours, or make it with --change-administrator"
            );
        }
        if let (Some(ours), Some(new)) = (&node.price_list, &manifest.price_list) {
            ensure!(
                ours == new,
                "the bundle would take the node off its price list, {ours}; bake it with that \
                 --price-list, or make it with --change-price-list"
            );
        }

        let mut take = |name: &str, limit, to: &mut dyn Write, wanted: Digest| {
            let found = next(name, limit, to);
            let found = found.with_context(|| format!("cannot take {name} from the bundle"))?;
            ensure!(
                found == wanted,
                "the bundle is altered or damaged: {name} is not what was signed; copy it again"
            );
            Ok(())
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

fn verified(text: &[u8], signature: &[u8], keys: &[PublicKey]) -> anyhow::Result<Manifest> {
    let signatures = Signatures::parse(signature).unwrap_or_default();
    ensure!(
        signatures.any_valid(&release::signed_text(text), keys),
        "the bundle is altered, or signed with a key that this node does not trust; it trusts {}",
        Vec::from_iter(keys.iter().map(PublicKey::id)).join(" and ")
    );
    let value: serde_json::Value = serde_json::from_slice(text).context(NOT_A_BUNDLE)?;
    ensure!(
        value["format"] == FORMAT,
        "the bundle has format {}, and this node reads {FORMAT}; upgrade to an earlier release first",
        value["format"]
    );
    serde_json::from_value(value).context(NOT_A_BUNDLE)
}

impl Node {
    fn admit(&self, new: &Release) -> anyhow::Result<()> {
        ensure!(
            new.distro == self.distro,
            "the bundle is of the distro {}, and this node runs {}",
            new.distro,
            self.distro
        );
        ensure!(
            new.version >= self.version,
            "the bundle's version {} is older than the node's {}",
            new.version,
            self.version
        );
        ensure!(
            new.version > self.version || new.time > self.time,
            "the node already runs version {}, and the bundle's price list is no newer than its \
             own; bake the image with a higher --image-version",
            self.version
        );
        ensure!(
            new.root_size <= self.slot_size,
            "the bundle's root has {} MiB, and the node's slot {}",
            new.root_size >> 20,
            self.slot_size >> 20
        );
        reads_our_state(new)
    }
}

pub fn reads_our_state(release: &Release) -> anyhow::Result<()> {
    let ours = crate::state::FORMAT;
    ensure!(
        release.state_formats.contains(&ours),
        "version {} reads state formats {:?}, and this node's state has format {ours}",
        release.version,
        release.state_formats
    );
    Ok(())
}
