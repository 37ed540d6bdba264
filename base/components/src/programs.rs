//! Running Debian's programs from their trees, whatever the machine's own libraries.

use std::ffi::OsString;

use crate::{Cache, DebianTree, Error};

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
