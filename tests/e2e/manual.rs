//! The pages of the manual, followed as a reader follows them.
//!
//! A block whose caption is `` `PATH`: `` is a file. A block marked `sh` is run by [`Page::follow`].
//! One marked `shell` or `console` needs what a test lacks, so its commands are only parsed.

use std::path::{Path, PathBuf};

use harness::{Run, User};

/// A Markdown page, or one section of it.
pub struct Page(pub String);

/// A fenced block.
pub struct Block<'a> {
    pub language: &'a str,
    pub file: Option<&'a str>,
    pub text: &'a str,
}

impl Page {
    /// `path` starts at the root of the checkout.
    pub fn read(path: impl AsRef<Path>) -> Self {
        Self(std::fs::read_to_string(harness::repository().join(path)).unwrap())
    }

    /// A chapter of the administrator's guide.
    pub fn chapter(name: &str) -> Self {
        Self::read(format!("docs/руководство/{name}.md"))
    }

    #[track_caller]
    pub fn section(&self, title: &str) -> Self {
        let mut sections = self.0.split("\n## ");
        let found = sections.find(|section| section.lines().next() == Some(title));
        Self(found.expect(title).to_owned())
    }

    /// Puts the test's own address or date in the place of the page's.
    #[track_caller]
    pub fn replace(&self, from: &str, to: &str) -> Self {
        assert!(self.0.contains(from), "the page lacks {from}");
        Self(self.0.replace(from, to))
    }

    pub fn blocks(&self) -> Vec<Block<'_>> {
        let parts = Vec::from_iter(self.0.split("```"));
        Vec::from_iter(parts.as_chunks::<2>().0.iter().map(|&[before, block]| {
            let (language, text) = block.split_once('\n').unwrap();
            let caption = before.trim_end().lines().last().unwrap_or_default();
            let file = caption
                .strip_prefix('`')
                .and_then(|rest| rest.strip_suffix("`:"));
            Block {
                language,
                file: file.filter(|file| !file.contains('`')),
                text,
            }
        }))
    }

    /// The text of each block in this language.
    pub fn texts(&self, language: &str) -> Vec<&str> {
        let blocks = self.blocks().into_iter();
        Vec::from_iter(
            blocks
                .filter(|block| block.language == language)
                .map(|block| block.text),
        )
    }

    pub fn write_files(&self, user: &User) {
        for block in self.blocks() {
            if let Some(file) = block.file {
                user.write(file, block.text);
            }
        }
    }

    /// Writes the files, runs the commands in order, and gives their standard output.
    #[track_caller]
    pub fn follow(&self, user: &User) -> String {
        self.write_files(user);
        let scripts = self.texts("sh");
        assert!(!scripts.is_empty(), "there is nothing to run");
        String::from_iter(scripts.iter().map(|script| shell(user, script).ok()))
    }
}

/// A script that finds our programs and kubectl by name, and stops at the first failure.
pub fn shell(user: &User, script: &str) -> Run {
    let mut programs = vec![PathBuf::from(env!("CARGO_BIN_EXE_1sctl"))];
    // The tests that have no cluster do not download it.
    if script.contains("kubectl") {
        programs.push(harness::tool("kubernetes-client", "kubectl"));
    }
    let mut path = String::new();
    for program in programs {
        path += &format!("{}:", program.parent().unwrap().display());
    }
    user.command("bash", &["-eo", "pipefail", "-c", script])
        .env("PATH", path + &std::env::var("PATH").unwrap())
}
