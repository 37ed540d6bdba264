//! Version constraints, by the rules of Masterminds/semver 3.5, which Helm and kubepkg use.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use wording::Worded;

use crate::phrases::quoted;
use crate::version::{self, Version};

const MAX_LENGTH: usize = 4096;

/// A text that is not a constraint.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error, Worded)]
#[worded("invalid-constraint")]
pub struct ConstraintError(String);

/// Which versions are acceptable. It displays as it was typed.
///
/// The default is the empty constraint, which accepts everything. Any other accepts a prerelease
/// only in an alternative that itself names one.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Constraint {
    text: String,
    alternatives: Vec<Vec<Term>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Operator {
    Equal,
    NotEqual,
    Greater,
    Less,
    AtLeast,
    AtMost,
    Tilde,
    Caret,
}

/// Longer spellings come before their prefixes.
const OPERATORS: [(&str, Operator); 12] = [
    ("!=", Operator::NotEqual),
    (">=", Operator::AtLeast),
    ("=>", Operator::AtLeast),
    ("<=", Operator::AtMost),
    ("=<", Operator::AtMost),
    ("~>", Operator::Tilde),
    ("~", Operator::Tilde),
    ("^", Operator::Caret),
    (">", Operator::Greater),
    ("<", Operator::Less),
    ("=", Operator::Equal),
    ("", Operator::Equal),
];

#[derive(Debug, Clone, PartialEq, Eq)]
struct Term {
    operator: Operator,
    /// With zeros for wildcards and missing numbers.
    bound: semver::Version,
    /// How many numbers stand before the first wildcard or the end.
    given: usize,
    text: String,
}

impl Term {
    fn parse(sign: &str, operator: Operator, word: &str) -> Option<Self> {
        let (numbers, suffix) = version::split(word);
        let parts: Vec<&str> = numbers.split('.').collect();
        let valid =
            |part: &&str| matches!(*part, "x" | "X" | "*") || version::number(part).is_some();
        if parts.len() > 3 || !parts.iter().all(valid) {
            return None;
        }
        let numbers: Vec<u64> = parts.into_iter().map_while(version::number).collect();
        let bound = version::assemble(&numbers, suffix)?;
        Some(Self {
            operator,
            bound,
            given: numbers.len(),
            text: format!("{sign}{word}"),
        })
    }

    fn holds(&self, version: &semver::Version) -> bool {
        let Self { bound, given, .. } = self;
        let order = version.cmp_precedence(bound);
        let ours = [bound.major, bound.minor, bound.patch];
        let theirs = [version.major, version.minor, version.patch];
        let first = |count: usize| theirs[..count].cmp(&ours[..count]);
        let from_bound_sharing = |count| order.is_ge() && first(count) == Ordering::Equal;
        match (self.operator, *given) {
            (Operator::Equal, 3) => order.is_eq(),
            (Operator::Equal | Operator::Tilde, 0 | 3) if ours == [0; 3] => order.is_ge(),
            (Operator::Equal | Operator::Tilde, given) => from_bound_sharing(given.min(2)),
            (Operator::Caret, given) => {
                let significant = ours
                    .iter()
                    .position(|part| *part > 0)
                    .map_or(3, |at| at + 1);
                from_bound_sharing(if given == 0 {
                    3
                } else {
                    significant.min(given)
                })
            }
            (Operator::NotEqual, 1) => first(1).is_ne(),
            (Operator::NotEqual, 2) => first(2).is_ne() || version.pre != bound.pre,
            (Operator::NotEqual, _) => order.is_ne(),
            (Operator::Greater, given @ (1 | 2)) => first(given).is_gt(),
            (Operator::Greater, _) => order.is_gt(),
            (Operator::AtMost, 3) => order.is_le(),
            (Operator::AtMost, 1) => first(1).is_le(),
            (Operator::AtMost, _) => first(2).is_le(),
            (Operator::AtLeast, _) => order.is_ge(),
            (Operator::Less, _) => order.is_lt(),
        }
    }
}

fn skip_space(text: &str) -> &str {
    text.trim_start_matches(|c: char| c.is_ascii_whitespace())
}

fn take_word(text: &str) -> (&str, &str) {
    text.split_at(
        text.find(|c: char| c.is_ascii_whitespace() || c == ',')
            .unwrap_or(text.len()),
    )
}

fn parse_alternative(text: &str) -> Option<Vec<Term>> {
    let mut terms = Vec::new();
    let mut rest = skip_space(text);
    loop {
        let (sign, operator) = OPERATORS
            .into_iter()
            .find(|(sign, _)| rest.starts_with(sign))?;
        let (word, after) = take_word(skip_space(&rest[sign.len()..]));
        rest = skip_space(after);
        match rest
            .strip_prefix('-')
            .filter(|end| sign.is_empty() && skip_space(end) != *end)
        {
            Some(end) => {
                let (end, after) = take_word(skip_space(end));
                terms.push(Term::parse(">=", Operator::AtLeast, word)?);
                terms.push(Term::parse("<=", Operator::AtMost, end)?);
                rest = skip_space(after);
            }
            None => terms.push(Term::parse(sign, operator, word)?),
        }
        if rest.is_empty() {
            return Some(terms);
        }
        rest = rest.strip_prefix(',').map_or(rest, skip_space);
    }
}

fn names_prerelease(terms: &[Term]) -> bool {
    terms.iter().any(|term| !term.bound.pre.is_empty())
}

impl Constraint {
    /// Reads a field of the API, where an empty text means any version. [`FromStr`] refuses it.
    pub fn optional(text: &str) -> Result<Self, ConstraintError> {
        if text.is_empty() {
            Ok(Self::default())
        } else {
            text.parse()
        }
    }

    /// The constraint that is written for a version bought without one: `~1.2` for 1.2.3, and
    /// `~1.2.0-rc.1` for that candidate, which takes it and later the release.
    pub fn following(version: &Version) -> Self {
        let semver::Version {
            major,
            minor,
            patch,
            pre,
            ..
        } = &version.semver;
        let text = match (major, minor, patch) {
            _ if pre.is_empty() => format!("~{major}.{minor}"),
            // `~0.0.0-rc.1` would have no upper bound.
            (0, 0, 0) => format!("~0.0-{pre}"),
            _ => format!("~{major}.{minor}.{patch}-{pre}"),
        };
        text.parse().unwrap_or_default()
    }

    /// Whether this is the empty constraint.
    pub fn is_any(&self) -> bool {
        self.alternatives.is_empty()
    }

    /// Whether some alternative names a prerelease, and so accepts them.
    pub fn names_prerelease(&self) -> bool {
        self.alternatives
            .iter()
            .any(|terms| names_prerelease(terms))
    }

    /// Whether it has a `+metadata` part, which matching ignores.
    pub fn names_metadata(&self) -> bool {
        self.text.contains('+')
    }

    /// Whether the version is acceptable.
    pub fn matches(&self, version: &Version) -> bool {
        let accepts = |terms: &Vec<Term>| {
            (!version.is_prerelease() || names_prerelease(terms))
                && terms.iter().all(|term| term.holds(&version.semver))
        };
        self.is_any()
            || version.bare() != Version::UNVERSIONED && self.alternatives.iter().any(accepts)
    }

    /// Whether only being a prerelease keeps this version out: it lies in the range, or the
    /// release that it leads to does.
    pub fn refuses_as_prerelease(&self, version: &Version) -> bool {
        let release = semver::Version {
            pre: semver::Prerelease::EMPTY,
            ..version.semver.clone()
        };
        let in_range = |terms: &Vec<Term>| {
            !names_prerelease(terms) && terms.iter().all(|term| term.holds(&release))
        };
        version.is_prerelease() && !self.matches(version) && self.alternatives.iter().any(in_range)
    }

    /// Both constraints as one, joined by a comma; alternatives are multiplied out. As in any
    /// constraint, a prerelease named on one side opens the other to prereleases too.
    #[must_use]
    pub fn and(&self, other: &Self) -> Self {
        if self.is_any() || self == other {
            return other.clone();
        }
        if other.is_any() {
            return self.clone();
        }
        let spell =
            |terms: &[Term]| Vec::from_iter(terms.iter().map(|term| term.text.as_str())).join(" ");
        let pairs = self
            .alternatives
            .iter()
            .flat_map(|a| other.alternatives.iter().map(move |b| (a, b)));
        let (texts, alternatives): (Vec<_>, _) = pairs
            .take(MAX_LENGTH)
            .map(|(a, b)| (format!("{}, {}", spell(a), spell(b)), [&a[..], b].concat()))
            .unzip();
        Self {
            text: texts.join(" || "),
            alternatives,
        }
    }

    /// The text as it was typed.
    pub fn as_str(&self) -> &str {
        &self.text
    }
}

impl FromStr for Constraint {
    type Err = ConstraintError;

    fn from_str(text: &str) -> Result<Self, ConstraintError> {
        let alternatives =
            (text.len() <= MAX_LENGTH).then(|| text.split("||").map(parse_alternative).collect());
        match alternatives.flatten() {
            Some(alternatives) => Ok(Self {
                text: text.into(),
                alternatives,
            }),
            None => Err(ConstraintError(quoted(String::from_iter(
                text.chars().take(200),
            )))),
        }
    }
}

impl fmt::Display for Constraint {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&self.text)
    }
}

impl fmt::Debug for Constraint {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:?}", self.text)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn agrees_with_helm_on_every_row() {
        let rows: Vec<&str> = include_str!("../testdata/constraints.tsv")
            .lines()
            .collect();
        assert_eq!(rows.len(), 6026);
        for row in rows {
            let [constraint, version, expected] = Vec::from_iter(row.split('\t'))[..] else {
                panic!("{row}")
            };
            let fits = constraint
                .parse::<Constraint>()
                .unwrap()
                .matches(&Version::lenient(version).unwrap());
            assert_eq!(fits.to_string(), expected, "{row}");
        }
    }

    #[test]
    fn refuses_what_helm_refuses() {
        let rows: Vec<&str> = include_str!("../testdata/invalid-constraints.txt")
            .lines()
            .collect();
        assert_eq!(rows.len(), 48);
        for row in rows {
            assert!(row.parse::<Constraint>().is_err(), "{row:?}");
        }
    }

    #[test]
    fn a_written_constraint_takes_its_version_and_the_release_but_not_the_next_minor() {
        for (bought, written, later, never) in [
            ("v1.2.3+k3s1", "~1.2", "1.2.9", "1.3.0"),
            ("0.2.0-rc.2", "~0.2.0-rc.2", "0.2.0", "0.3.0-rc.1"),
            ("0.0.0-rc.1", "~0.0-rc.1", "0.0.0", "0.1.0"),
        ] {
            let constraint = Constraint::following(&bought.parse().unwrap());
            assert_eq!(constraint.as_str(), written);
            let fits =
                [bought, later, never].map(|text| constraint.matches(&text.parse().unwrap()));
            assert_eq!(fits, [true, true, false]);
        }
    }

    #[test]
    fn only_the_empty_constraint_takes_an_unversioned_source() {
        let unversioned = Version::UNVERSIONED.parse().unwrap();
        assert!(Constraint::optional("").unwrap().matches(&unversioned));
        assert!(
            !Constraint::optional(">=0.0.0-0")
                .unwrap()
                .matches(&unversioned)
        );
    }

    const CONSTRAINT: &str =
        r"([~^<>]|>=|<=|!=)?[0-2](\.[0-2x]){0,2}((, | \|\| | - )[0-2](\.[0-2x]){0,2})?";

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_joined_constraint_reads_back_and_means_both(a in CONSTRAINT, b in CONSTRAINT, version in r"[0-2]\.[0-2]\.[0-2]") {
            let (Ok(a), Ok(b)) = (a.parse::<Constraint>(), b.parse::<Constraint>()) else { return Ok(()) };
            let (both, version) = (a.and(&b), version.parse().unwrap());
            prop_assert_eq!(&both.as_str().parse::<Constraint>().unwrap(), &both);
            prop_assert_eq!(both.matches(&version), a.matches(&version) && b.matches(&version));
        }

        #[test]
        fn any_text_is_refused_or_kept_as_typed(text in "[0-9vxя.*~^<>=!|, +-]{0,12}") {
            prop_assert!(text.parse::<Constraint>().ok().is_none_or(|read| read.as_str() == text));
            prop_assert!(Version::lenient(&text).ok().is_none_or(|read| read.as_str() == text));
        }
    }
}
