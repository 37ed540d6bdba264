//! The running executable with the loader and libraries that it needs, which together run in any
//! root, whatever its libc.

use std::path::{Path, PathBuf};
use std::process::Command;

use node::layout;
use pricelist::image::{Content, LayerFile, OwnLayer};
use wording::{Context, Message, ensure, message};

/// The files that make up this program.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct OwnFiles {
    pub(crate) executable: PathBuf,
    /// Also the path at which the kernel looks for it.
    pub(crate) loader: PathBuf,
    /// By the names that the loader looks for.
    pub(crate) libraries: Vec<(String, PathBuf)>,
}

impl OwnFiles {
    /// Asks the loader, as `ldd` does.
    pub fn find() -> Result<Self, Message> {
        ensure!(
            cfg!(all(
                target_os = "linux",
                target_arch = "x86_64",
                target_env = "gnu"
            )),
            "own-wrong-system"
        );
        let executable = std::env::current_exe()?;
        let mut command = Command::new(&executable);
        let listing = command
            .env("LD_TRACE_LOADED_OBJECTS", "1")
            .env_remove("LD_PRELOAD");
        let listing = listing.output().context(|| message!("own-not-started"))?;
        Self::parse(executable, &String::from_utf8_lossy(&listing.stdout))
            .context(|| message!("own-no-libraries"))
    }

    fn parse(executable: PathBuf, listing: &str) -> Option<Self> {
        let (mut loader, mut libraries) = (None, Vec::new());
        for (names, _address) in listing
            .lines()
            .filter_map(|line| line.trim().rsplit_once(" (0x"))
        {
            match names.split_once(" => ").unwrap_or((names, "")) {
                (path, _) if path.starts_with('/') => loader = Some(path.into()),
                (_, "") => {}
                (name, path) => libraries.push((name.to_owned(), path.into())),
            }
        }
        Some(Self {
            executable,
            loader: loader?,
            libraries,
        })
    }

    /// Where each file goes in a root, and where it is here.
    pub(crate) fn placed(&self) -> impl Iterator<Item = (String, &Path)> {
        let libraries = (self.libraries.iter())
            .map(|(name, path)| (format!("{}/{name}", layout::LIBRARIES), path.as_path()));
        libraries.chain([
            (layout::EXECUTABLE.to_owned(), self.executable.as_path()),
            (layout::LOADER.to_owned(), self.loader.as_path()),
        ])
    }

    /// The layer that all our container images share.
    pub fn layer(&self) -> OwnLayer {
        let file = |(place, source): (String, &Path)| LayerFile {
            path: place.trim_start_matches('/').to_owned(),
            content: Content::File(source.to_owned()),
            mode: 0o755,
        };
        OwnLayer {
            files: self.placed().map(file).collect(),
            entrypoint: layout::own_command(""),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_loader_is_found_with_or_without_an_arrow() {
        for loader in ["/lib64/ld.so.2", "/lib64/ld.so.2 => /usr/lib/ld.so.2"] {
            let listing = format!(
                "\tlinux-vdso.so.1 (0x7ffc)\n\tlibc.so.6 => /my libs/libc.so.6 (0x7f00)\n\
                 \t{loader} (0x7f01)\n"
            );
            let found = OwnFiles::parse("x".into(), &listing).unwrap();
            assert_eq!(found.loader, Path::new("/lib64/ld.so.2"));
            assert_eq!(
                found.libraries,
                [("libc.so.6".to_owned(), "/my libs/libc.so.6".into())]
            );
        }
        assert_eq!(OwnFiles::parse("x".into(), "Usage: 1sctl"), None);
    }
}
