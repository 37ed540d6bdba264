//! `.helmignore`.

use globset::{GlobBuilder, GlobMatcher};
use wording::{Message, message};

use super::CHART_FILE;
use crate::archive::Files;
use crate::phrases::about;

pub const IGNORE_FILE: &str = ".helmignore";
/// Helm's own rule, and the history that Helm would publish with a chart at the top of a checkout.
const ALWAYS: &str = "templates/.?*\n.git\n.hg\n.svn";

struct Rule {
    glob: GlobMatcher,
    folders_only: bool,
    negated: bool,
}

impl Rule {
    fn parse(line: &str) -> Result<Self, globset::Error> {
        let pattern = line.strip_prefix('!').unwrap_or(line);
        let glob = match pattern.trim_end_matches('/') {
            name if !name.contains('/') => format!("**/{name}"),
            path => path.trim_start_matches('/').to_owned(),
        };
        let mut glob = GlobBuilder::new(&glob);
        let glob = glob.literal_separator(true).backslash_escape(true).build();
        Ok(Self {
            glob: glob?.compile_matcher(),
            folders_only: pattern.ends_with('/'),
            negated: line.starts_with('!'),
        })
    }
}

fn lines(text: &str) -> impl Iterator<Item = &str> {
    let lines = text.lines().map(str::trim);
    lines.filter(|line| !line.is_empty() && !line.starts_with('#'))
}

/// In Helm's patterns, braces and the `!` of `[!a]` stand for themselves.
fn as_helm_reads(line: &str) -> String {
    let mut pattern = String::new();
    for c in line.chars() {
        let special = matches!(c, '{' | '}') || (c == '!' && pattern.ends_with('['));
        pattern.extend((special && !pattern.ends_with('\\')).then_some('\\'));
        pattern.push(c);
    }
    pattern
}

/// The rules of one folder.
pub struct Ignore(Vec<Rule>);

impl Ignore {
    /// Helm's rules, from the content of a chart's `.helmignore`.
    pub fn of_chart(file: &[u8]) -> Result<Self, Message> {
        let invalid = |problem: Message| about(IGNORE_FILE, problem);
        let text = userfiles::decode(file).map_err(|error| invalid(error.into()))?;
        let rule = |line| {
            let rule = Rule::parse(&as_helm_reads(line));
            rule.map_err(|error| {
                invalid(message!(
                    "chart-ignore-rule",
                    line,
                    cause = Message::quote(error.kind())
                ))
            })
        };
        let rules = lines(&text).chain(lines(ALWAYS)).map(rule);
        let ignore = Self(rules.collect::<Result<_, _>>()?);
        if ignore.skips(CHART_FILE, false) {
            return Err(invalid(message!("chart-ignores-itself")));
        }
        Ok(ignore)
    }

    /// The rules of a folder that is no chart. No `!` may drop all its other manifests unseen.
    pub fn of_manifests(file: &[u8]) -> Result<Self, Message> {
        let text = userfiles::decode(file).map_err(|error| about(IGNORE_FILE, error))?;
        let rules = lines(&text).filter_map(|line| Rule::parse(line).ok());
        Ok(Self(rules.filter(|rule| !rule.negated).collect()))
    }

    /// Whether a file or folder is left out, whatever becomes of the folders above it.
    pub fn skips(&self, path: &str, is_folder: bool) -> bool {
        self.0.iter().any(|rule| {
            rule.negated != ((is_folder || !rule.folders_only) && rule.glob.is_match(path))
        })
    }

    /// Whether a file is left out, by itself or with a folder.
    pub fn drops(&self, file: &str) -> bool {
        let mut folders = file.match_indices('/').map(|(at, _)| &file[..at]);
        self.skips(file, false) || folders.any(|folder| self.skips(folder, true))
    }

    /// The rules of a chart that is in memory.
    pub fn among(files: &Files) -> Result<Self, Message> {
        Self::of_chart(files.get(IGNORE_FILE).map_or(&[], Vec::as_slice))
    }
}

/// What Helm would load of a chart's folder. A packed chart is loaded whole.
pub fn without_ignored(mut folder: Files) -> Result<Files, Message> {
    let ignore = Ignore::among(&folder)?;
    folder.retain(|path, _| !ignore.drops(path));
    Ok(folder)
}
