//! Other people's programs: the machine's own, conda-forge's, and Debian's from their trees.

use std::ffi::OsString;
use std::path::PathBuf;

use crate::{Cache, DebianTree, Error};

/// The program on the `PATH`. On Windows its file is `NAME.exe`.
pub fn installed(program: &str) -> Option<PathBuf> {
    let file = format!("{program}{}", std::env::consts::EXE_SUFFIX);
    std::env::split_paths(&std::env::var_os("PATH")?)
        .map(|folder| folder.join(&file))
        .find(|file| file.is_file())
}

impl DebianTree {
    /// The words that run the program at `path` under `usr`, through the tree's own loader.
    pub fn program(&self, path: &str) -> Vec<OsString> {
        vec![
            self.in_usr("lib/x86_64-linux-gnu/ld-linux-x86-64.so.2"),
            "--library-path".into(),
            self.in_usr("lib/x86_64-linux-gnu"),
            self.in_usr(path),
        ]
    }

    fn in_usr(&self, path: &str) -> OsString {
        self.root.join("usr").join(path).into()
    }
}

impl Cache {
    /// A program of a conda-forge package, to be run on this machine.
    pub fn conda_program(&self, package: &str, program: &str) -> Result<PathBuf, Error> {
        if !cfg!(all(target_os = "linux", target_arch = "x86_64")) {
            return Err(Error::NotForThisSystem(program.to_owned()));
        }
        Ok(self.conda(package)?.join("bin").join(program))
    }

    /// The words that run Debian's QEMU. Before 8.1, QEMU has a race in emulating several cores
    /// that now and then crashes a Linux guest, and the machine's own may be that old.
    pub fn qemu(&self) -> Result<Vec<OsString>, Error> {
        let tree = self.debian(&["qemu-system-x86"])?;
        let mut words = tree.program("bin/qemu-system-x86_64");
        for firmware in ["share/qemu", "share/seabios"] {
            words.extend(["-L".into(), tree.in_usr(firmware)]);
        }
        Ok(words)
    }
}
