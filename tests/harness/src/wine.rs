//! A Windows computer, played by Debian 13's Wine. Debian 12's lacks calls that Rust's library makes.

use std::path::{Path, PathBuf};

use crate::{Run, User};

const SERVER: &str = "/usr/lib/wine/wineserver64";
const LOADER: &str = "/usr/lib/wine/wine64";
const DRIVE_C: &str = ".wine/drive_c";
/// Their account has a name of the kind that Russian offices use.
const ACCOUNT: &str = "Мария Петровна";

/// Someone with a fresh Windows account. Their commands run in their profile's folder.
pub struct Wine {
    user: User,
    usr: PathBuf,
}

impl Wine {
    /// Fetches Wine on first use, and sets Windows up.
    pub fn start() -> Self {
        // libc-bin has the locale, without which Wine reads no Cyrillic names.
        let tree = components::Cache::default().debian(&["libc-bin", "wine64"]);
        let wine = Self {
            user: User::new(),
            usr: tree.unwrap().root.join("usr"),
        };
        // The package's own script would put this among Wine's libraries.
        let zlib = std::fs::read(wine.usr.join("x86_64-w64-mingw32/lib/zlib1.dll")).unwrap();
        wine.user
            .write(format!("{DRIVE_C}/windows/system32/zlib1.dll"), zlib);
        std::fs::create_dir_all(wine.profile()).unwrap();
        // Each leaves processes behind. They end by themselves if the test is killed.
        let server = wine.inside(&[], &[SERVER, "--persistent=1800"]);
        for step in [server, wine.command("wineboot", &["--init"])] {
            let mut step = step.spawn();
            assert!(step.wait().success(), "{}", step.log());
        }
        wine
    }

    /// Wine starts itself again by absolute paths, so its tree is mounted on `/usr`.
    fn inside(&self, wrapper: &[&str], words: &[&str]) -> Run {
        // Debian's Wine crashes if TMPDIR is set.
        let script = r#"unset TMPDIR; mount --bind "$TREE" /usr && cd "$PROFILE" && exec "$@""#;
        let unshare = [
            "unshare",
            "--map-root-user",
            "--mount",
            "sh",
            "-c",
            script,
            "sh",
        ];
        let words = [wrapper, &unshare, words].concat();
        (self.user.command(words[0], &words[1..]))
            .env("TREE", &self.usr)
            .env("PROFILE", self.profile())
            .env("USER", ACCOUNT)
            .env("WINEDEBUG", "-all")
            .env("WINESERVER", SERVER)
            // Wine would offer to download .NET and a browser.
            .env("WINEDLLOVERRIDES", "mscoree,mshtml=")
    }

    /// A Windows program whose input and output are redirected.
    pub fn command(&self, program: &str, args: &[&str]) -> Run {
        self.inside(&[], &[&[LOADER, program], args].concat())
    }

    /// The same in a console, whose screen becomes standard output.
    pub fn in_console(&self, program: &str, args: &[&str]) -> Run {
        let script =
            "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))";
        let words = [&[LOADER, program], args].concat();
        self.inside(&["python3", "-c", script], &words)
    }

    fn profile(&self) -> PathBuf {
        self.user.path(DRIVE_C).join("users").join(ACCOUNT)
    }

    /// Where a file of their profile is on this machine.
    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.profile().join(path)
    }

    /// The same file as Windows names it.
    pub fn windows_path(&self, path: &str) -> String {
        format!(r"C:\users\{ACCOUNT}\{}", path.replace('/', r"\"))
    }

    /// Writes a file in their profile, with its folders.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        self.user.write(self.path(path), content);
    }
}

impl Drop for Wine {
    fn drop(&mut self) {
        self.inside(&[], &[SERVER, "--kill"]).run();
    }
}
