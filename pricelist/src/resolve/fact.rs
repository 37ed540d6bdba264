//! Why there is no plan, in plain sentences.

use wording::{Message, Worded, message};

use super::NoVersion;
use crate::phrases::bullets;

/// Facts that cannot all hold. Each displays as one sentence.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub struct Unsatisfiable(pub Vec<Fact>);

/// One reason among those of an [`Unsatisfiable`]. An empty constraint means any version.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Fact {
    /// A package was asked for.
    Requested {
        /// Its name.
        package: String,
        /// The constraint asked for.
        constraint: String,
        /// The variant asked for.
        variant: Option<String>,
    },
    /// A package is installed.
    Installed {
        /// Its name.
        package: String,
        /// Its version.
        version: String,
        /// Its owner's constraint.
        constraint: String,
    },
    /// Some versions of a package require something.
    Requires {
        /// The requirer.
        package: String,
        /// Its versions, newest first.
        versions: Vec<String>,
        /// The required package or capability.
        target: String,
        /// The constraint on it.
        constraint: String,
        /// The variant that it must have.
        variant: Option<String>,
        /// It may also be absent.
        optional: bool,
    },
    /// Some versions of a package conflict with another.
    Conflicts {
        /// The package that declares the conflict.
        package: String,
        /// Its versions, newest first.
        versions: Vec<String>,
        /// The package or capability that it names.
        target: String,
        /// The package that is or provides that.
        provider: String,
    },
    /// Nothing on offer fits.
    Unavailable(NoVersion),
    /// A package that is held or hand-written would have to move.
    Fixed(String),
    /// No version that fits has the variant.
    NoVariant {
        /// The package.
        package: String,
        /// The variant that is wanted.
        variant: String,
        /// Those that it has.
        available: Vec<Message>,
    },
    /// Nothing provides this capability.
    NoProvider(String),
    /// A requirement's constraint cannot be read.
    InvalidConstraint(crate::ConstraintError),
    /// Packages that wait for each other; the last requires the first.
    Cycle(Vec<String>),
    /// The search was given up.
    TooHard,
}

/// A package with what is asked of it.
fn demand(package: &str, constraint: &str, variant: &Option<String>) -> Message {
    let variant = variant
        .as_ref()
        .map(|name| message!("fact-in-variant", name));
    let constraint = format!(" {constraint}");
    message!(
        "fact-demand",
        package,
        constraint = constraint.trim_end(),
        variant
    )
}

/// The subject of a sentence.
fn subject(package: &str, versions: &[String]) -> Message {
    match versions {
        [version] => message!("fact-one-version", package, version),
        [newest, _, _, .., oldest] => message!(
            "fact-many-versions",
            count = versions.len(),
            package,
            oldest,
            newest
        ),
        _ => message!(
            "fact-few-versions",
            package,
            both = versions.join(" and "),
            versions = *versions
        ),
    }
}

impl Worded for Fact {
    fn message(&self) -> Message {
        match self {
            Self::Requested {
                package,
                constraint,
                variant,
            } => message!(
                "fact-requested",
                what = demand(package, constraint, variant)
            ),
            Self::Installed {
                package,
                version,
                constraint,
            } => {
                let free = constraint.is_empty();
                message!("fact-installed", package, version, constraint, free)
            }
            Self::Requires {
                package,
                versions,
                target,
                constraint,
                variant,
                optional,
            } => {
                let (who, single) = (subject(package, versions), versions.len() == 1);
                let what = demand(target, constraint, variant);
                message!("fact-requires", who, single, what, optional, target)
            }
            Self::Conflicts {
                package,
                versions,
                target,
                provider,
            } => {
                let (who, single) = (subject(package, versions), versions.len() == 1);
                let direct = target == provider;
                message!("fact-conflicts", who, single, target, provider, direct)
            }
            Self::Unavailable(why) => why.message(),
            Self::Fixed(package) => message!("fact-fixed", package),
            Self::NoVariant {
                package,
                variant,
                available,
            } => message!("fact-no-variant", package, variant, available = *available),
            Self::NoProvider(capability) => message!("fact-no-provider", capability),
            Self::InvalidConstraint(error) => error.message(),
            Self::Cycle(names) => message!("fact-cycle", all = names.join(" and "), names = *names),
            Self::TooHard => message!("fact-too-hard"),
        }
    }
}

impl Worded for Unsatisfiable {
    fn message(&self) -> Message {
        let reasons = match &self.0[..] {
            [
                Fact::Requested { .. },
                Fact::Unavailable(_) | Fact::NoVariant { .. },
            ] => &self.0[1..],
            all => all,
        };
        message!(
            "unsatisfiable",
            single = reasons.len() == 1,
            reasons = bullets(reasons),
            facts = Message::join(&self.0, "\n  ")
        )
    }
}

shown_as_message!(Fact);
shown_as_message!(Unsatisfiable);
