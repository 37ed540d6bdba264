//! conda-forge packages. The channel keeps every build for good, so each is pinned by its
//! checksum and the channel's large index is never read.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rattler_conda_types::{Channel, ChannelConfig, Subdir};
use sha2::{Digest, Sha256};
use wording::Message;

use crate::{Cache, Error};

const PINS: &str = include_str!("conda-pins.txt");
const TRIES: u32 = 3;

#[derive(Debug, PartialEq)]
struct Pin<'a> {
    subdir: Subdir,
    file: &'a str,
    sha256: &'a str,
}

impl<'a> Pin<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let (file, sha256) = text.split_once("@sha256:")?;
        let (subdir, file) = match file.strip_prefix("noarch/") {
            Some(file) => (Subdir::NoArch, file),
            None => (Subdir::Linux64, file),
        };
        let plain = |c: char| c.is_ascii_alphanumeric() || "-_.+!".contains(c);
        let valid = file.chars().all(plain)
            && (file.ends_with(".conda") || file.ends_with(".tar.bz2"))
            && sha256.len() == 64
            && sha256.bytes().all(|b| b.is_ascii_hexdigit());
        valid.then_some(Self {
            subdir,
            file,
            sha256,
        })
    }

    fn find(package: &'a str) -> Result<Self, Error> {
        let built_in = || PINS.lines().filter_map(Pin::parse);
        Self::parse(package)
            .or_else(|| built_in().find(|pin| pin.name() == package))
            .ok_or_else(|| Error::UnknownPackage {
                name: package.to_owned(),
                known: Vec::from_iter(built_in().map(|pin| pin.name())).join(", "),
            })
    }

    /// A file is named `name-version-build`, and only the name can have dashes.
    fn name(&self) -> &'a str {
        self.file.rsplitn(3, '-').last().unwrap_or(self.file)
    }
}

/// The package URL of what [`Cache::conda`] gives for `package`, as bills of materials name it.
pub fn conda_url(package: &str) -> Result<String, Error> {
    let Pin { subdir, file, .. } = Pin::find(package)?;
    let file = file.replace('+', "%2B");
    let stem = file.trim_end_matches(".conda").trim_end_matches(".tar.bz2");
    let mut parts = stem.rsplitn(3, '-');
    let [build, version, name] = [(); 3].map(|()| parts.next().unwrap_or_default());
    Ok(format!(
        "pkg:conda/{name}@{version}?build={build}&channel=conda-forge&subdir={subdir}"
    ))
}

impl Cache {
    /// The files of one conda-forge package for x86-64 Linux, without its dependencies: programs
    /// are in `bin/`. `package` is a name with a built-in pin, such as `kubernetes-helm`, or
    /// `[noarch/]FILE@sha256:HEX`. The folder's own name identifies the content.
    pub fn conda(&self, package: &str) -> Result<PathBuf, Error> {
        let pin = Pin::find(package)?;
        if !cfg!(target_os = "linux") {
            return Err(Error::NeedsLinux(pin.name().to_owned()));
        }
        let name = format!("conda-{}-{}", pin.file, &pin.sha256[..16]);
        self.entry(&name, |tree| {
            (self.progress)(pin.file);
            let mut archive = tempfile::tempfile_in(&self.root)?;
            let mut outcome = download(&pin, &mut archive);
            for _ in 1..TRIES {
                if matches!(outcome, Err(Error::Download { .. })) {
                    outcome = download(&pin, &mut archive);
                }
            }
            outcome?;
            archive.rewind()?;
            Ok(unpack(&pin, archive, tree)?)
        })
    }
}

fn download(pin: &Pin, into: &mut File) -> Result<(), Error> {
    let failed = |error: &dyn std::error::Error| {
        let chain = std::iter::successors(Some(error), |error| error.source());
        Error::Download {
            file: pin.file.to_owned(),
            cause: Message::quote(Vec::from_iter(chain.map(ToString::to_string)).join(": ")),
        }
    };
    crate::use_tls();
    let config = ChannelConfig::default_with_root_dir(PathBuf::from("/"));
    let folder = Channel::from_name("conda-forge", &config).platform_url(pin.subdir);
    let mut response = reqwest::blocking::Client::builder()
        .timeout(Duration::from_secs(120))
        .build()
        .and_then(|client| client.get(format!("{folder}{}", pin.file)).send())
        .and_then(reqwest::blocking::Response::error_for_status)
        .map_err(|error| failed(&error))?;
    into.set_len(0)?;
    into.rewind()?;
    let mut hasher = Sha256::new();
    let mut buffer = vec![0; 1 << 16];
    loop {
        let count = response.read(&mut buffer).map_err(|error| failed(&error))?;
        if count == 0 {
            break;
        }
        hasher.update(&buffer[..count]);
        into.write_all(&buffer[..count])?;
    }
    let actual = hex::encode(hasher.finalize());
    if !actual.eq_ignore_ascii_case(pin.sha256) {
        return Err(Error::Checksum {
            file: pin.file.to_owned(),
            expected: pin.sha256.to_owned(),
            actual,
        });
    }
    Ok(())
}

fn unpack(pin: &Pin, archive: File, tree: &Path) -> io::Result<()> {
    let archive = BufReader::new(archive);
    match pin.file.strip_suffix(".conda") {
        Some(stem) => {
            let mut zip = zip::ZipArchive::new(archive)?;
            let payload = zip.by_name(&format!("pkg-{stem}.tar.zst"))?;
            tar::Archive::new(zstd::Decoder::new(payload)?).unpack(tree)
        }
        None => tar::Archive::new(bzip2::bufread::BzDecoder::new(archive)).unpack(tree),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_package_is_found_by_name_or_by_its_own_pin() {
        for line in PINS.lines() {
            let pin = Pin::find(line).unwrap();
            assert_eq!(Pin::find(pin.name()).unwrap(), pin);
        }
        assert_eq!(Pin::find("etcd").unwrap().name(), "etcd");
    }

    #[test]
    fn anything_else_is_refused_with_the_known_names() {
        let escaping = format!("../x-1-0.conda@sha256:{}", "0".repeat(64));
        for package in ["kubernetes", "x-1-0.conda@sha256:12", &escaping] {
            let error = Pin::find(package).unwrap_err().to_string();
            assert!(error.contains("known: coredns, "), "{error}");
        }
    }
}
