//! Debian's packages with their dependencies, extracted by mmdebstrap, which also checks the
//! archive's signatures.

use std::collections::BTreeSet;
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use sha2::{Digest, Sha256};

use crate::{Cache, Error};

const SUITE: &str = "trixie";
const PACKAGE_LIST: &str = "packages.txt";

/// What mmdebstrap adds to describe the machine that ran it.
const LEFTOVERS: &[&str] = &[
    "dev",
    "etc/apt",
    "etc/dpkg",
    "etc/fstab",
    "etc/hostname",
    "etc/resolv.conf",
    "var/cache/apt",
    "var/lib/apt",
    "var/lib/dpkg",
    "var/log",
];

/// Extracted packages. No maintainer script has run, so there is no `/etc/passwd`, no
/// alternatives and no module index. `bin`, `sbin`, `lib` and `lib64` link into `usr`.
#[derive(Debug, Clone)]
pub struct DebianTree {
    /// The files.
    pub root: PathBuf,
    /// Every package in the tree, dependencies included, by name.
    pub packages: Vec<DebianPackage>,
    /// Differs between trees whose packages or versions differ; fit for a file name.
    pub id: String,
}

/// One package of a [`DebianTree`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DebianPackage {
    /// Its name.
    pub name: String,
    /// The version that the archive had when the tree was fetched.
    pub version: String,
}

impl DebianPackage {
    /// Its package URL, as bills of materials name it.
    pub fn url(&self) -> String {
        let [name, version] = [&self.name, &self.version].map(|text| text.replace('+', "%2B"));
        format!("pkg:deb/debian/{name}@{version}?distro=debian-13")
    }

    fn from_file_name(file: &str) -> Option<Self> {
        let mut parts = file.strip_suffix(".deb")?.split('_');
        Some(Self {
            name: parts.next()?.to_owned(),
            version: parts.next()?.replace("%3a", ":"),
        })
    }
}

impl Cache {
    /// The given packages of Debian 13 for amd64, with all that they depend on. The tree keeps
    /// the versions of its first fetch until it is deleted from the cache.
    pub fn debian(&self, packages: &[impl AsRef<str>]) -> Result<DebianTree, Error> {
        let names: BTreeSet<&str> = packages.iter().map(AsRef::as_ref).collect();
        if let Some(name) = names.iter().find(|name| !is_package_name(name)) {
            return Err(Error::InvalidName((*name).to_owned()));
        }
        let names = Vec::from_iter(names).join(",");
        if !cfg!(target_os = "linux") {
            return Err(Error::NeedsLinux(names));
        }
        let entry = self.entry(&format!("debian-{SUITE}-{}", short(&names)), |entry| {
            (self.progress)(&format!("Debian {SUITE}: {}", names.replace(',', ", ")));
            extract(&names, entry)
        })?;
        let list = fs_err::read_to_string(entry.join(PACKAGE_LIST))?;
        Ok(DebianTree {
            root: entry.join("root"),
            packages: Vec::from_iter(list.lines().filter_map(DebianPackage::from_file_name)),
            id: short(&list),
        })
    }
}

fn short(text: &str) -> String {
    hex::encode(&Sha256::digest(text)[..8])
}

fn is_package_name(name: &str) -> bool {
    let plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    name.starts_with(plain) && name.chars().all(|c| plain(c) || "+-.".contains(c))
}

fn extract(names: &str, entry: &Path) -> Result<(), Error> {
    let tar = entry.join("root.tar");
    // Nothing is run inside the tree, so it needs no chroot, no mounts and no privilege.
    let output = Command::new("mmdebstrap")
        .args(["--mode=chrootless", "--skip=check/chrootless"])
        .args(["--variant=extract", "--architectures=amd64"])
        .arg("--aptopt=Acquire::Retries \"3\"")
        .arg(format!("--include={names}"))
        .arg(format!(
            "--extract-hook=LC_ALL=C ls \"$1/var/cache/apt/archives\" > \"$1/{PACKAGE_LIST}\""
        ))
        .arg(SUITE)
        .arg(&tar)
        .stdin(Stdio::null())
        .output()
        .map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => Error::NoMmdebstrap,
            _ => error.into(),
        })?;
    if !output.status.success() {
        let text = String::from_utf8_lossy(&output.stderr);
        let lines: Vec<&str> = text.lines().collect();
        return Err(Error::Mmdebstrap {
            packages: names.to_owned(),
            output: lines[lines.len().saturating_sub(15)..].join("\n"),
        });
    }
    let root = entry.join("root");
    unpack(&tar, &root)?;
    fs_err::rename(root.join(PACKAGE_LIST), entry.join(PACKAGE_LIST))?;
    Ok(fs_err::remove_file(tar)?)
}

fn unpack(tar: &Path, root: &Path) -> io::Result<()> {
    fs_err::create_dir(root)?;
    let mut archive = tar::Archive::new(BufReader::new(fs_err::File::open(tar)?));
    for file in archive.entries()? {
        let mut file = file?;
        let path = file.path()?.into_owned();
        let path = path.strip_prefix(".").unwrap_or(&path);
        if !LEFTOVERS.iter().any(|leftover| path.starts_with(leftover)) {
            file.unpack_in(root)?;
        }
    }
    #[cfg(unix)]
    for name in ["bin", "sbin", "lib", "lib64"] {
        if root.join(name).symlink_metadata().is_err() {
            std::os::unix::fs::symlink(format!("usr/{name}"), root.join(name))?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_carry_options_or_patterns() {
        let dir = tempfile::tempdir().unwrap();
        for name in ["", "-o", "a,b", "a b", "?essential", "./local.deb"] {
            let error = Cache::at(dir.path()).debian(&[name]).unwrap_err();
            assert!(matches!(error, Error::InvalidName(_)), "{name}: {error}");
        }
    }

    #[test]
    fn a_version_keeps_its_epoch() {
        let package = DebianPackage::from_file_name("busybox_1%3a1.37.0-6+b9_amd64.deb").unwrap();
        assert_eq!(
            (&*package.name, &*package.version),
            ("busybox", "1:1.37.0-6+b9")
        );
        let url = "pkg:deb/debian/busybox@1:1.37.0-6%2Bb9?distro=debian-13";
        assert_eq!(package.url(), url);
        assert_eq!(DebianPackage::from_file_name("partial"), None);
    }
}
