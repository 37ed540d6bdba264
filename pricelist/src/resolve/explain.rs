//! Why there is no plan, in plain sentences.

use std::collections::BTreeSet;
use std::fmt;

use pubgrub::{DerivationTree, External, VersionSet};

use super::NoVersion;
use super::choices::Choices;
use super::graph::{Edge, Graph, Node};
use crate::Constraint;
use crate::spec::DEFAULT_VARIANT;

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
        available: Vec<String>,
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

fn spell(package: &str, constraint: &str, variant: &Option<String>) -> String {
    let variant = variant
        .as_ref()
        .map(|name| format!(" in its variant {name}"));
    format!("{package} {constraint}").trim_end().to_owned() + &variant.unwrap_or_default()
}

/// The subject of a sentence, and the ending of its verb.
fn subject(package: &str, versions: &[String]) -> (String, &'static str) {
    match versions {
        [only] => (format!("{package} {only}"), "s"),
        [newest, _, _, .., oldest] => (
            format!(
                "{} versions of {package}, from {oldest} to {newest},",
                versions.len()
            ),
            "",
        ),
        _ => (format!("{package} {}", versions.join(" and ")), ""),
    }
}

impl fmt::Display for Fact {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Requested {
                package,
                constraint,
                variant,
            } => write!(f, "{} is asked for", spell(package, constraint, variant)),
            Self::Installed {
                package,
                version,
                constraint,
            } if constraint.is_empty() => write!(f, "{package} {version} is installed"),
            Self::Installed {
                package,
                version,
                constraint,
            } => write!(
                f,
                "{package} {version} is installed, with the constraint {constraint}"
            ),
            Self::Requires {
                package,
                versions,
                target,
                constraint,
                variant,
                optional,
            } => {
                let (who, s) = subject(package, versions);
                let only = if *optional {
                    format!(", if {target} is installed at all")
                } else {
                    String::new()
                };
                write!(
                    f,
                    "{who} require{s} {}{only}",
                    spell(target, constraint, variant)
                )
            }
            Self::Conflicts {
                package,
                versions,
                target,
                provider,
            } => {
                let (who, s) = subject(package, versions);
                let through = if target == provider {
                    String::new()
                } else {
                    format!(", which {provider} provides")
                };
                write!(f, "{who} conflict{s} with {target}{through}")
            }
            Self::Unavailable(why) => write!(f, "{why}"),
            Self::Fixed(package) => write!(
                f,
                "{package} cannot change its version: it is held, or its PackageSource is hand-written"
            ),
            Self::NoVariant {
                package,
                variant,
                available,
            } => {
                write!(
                    f,
                    "{package} cannot be had in the variant {variant}; its variants are: {}",
                    available.join(", ")
                )
            }
            Self::NoProvider(capability) => write!(f, "no package provides {capability}"),
            Self::InvalidConstraint(error) => write!(f, "{error}"),
            Self::Cycle(names) => write!(
                f,
                "{} require each other, so none could become ready",
                names.join(" and ")
            ),
            Self::TooHard => write!(
                f,
                "there are too many combinations of versions to try; give narrower constraints"
            ),
        }
    }
}

impl fmt::Display for Unsatisfiable {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.0[..] {
            [only]
            | [
                Fact::Requested { .. },
                only @ (Fact::Unavailable(_) | Fact::NoVariant { .. }),
            ] => write!(f, "{only}"),
            facts => {
                write!(f, "no choice of versions satisfies all of this:")?;
                facts.iter().try_for_each(|fact| write!(f, "\n  - {fact}"))
            }
        }
    }
}

impl Fact {
    fn versions(&mut self) -> Option<&mut Vec<String>> {
        match self {
            Self::Requires { versions, .. } | Self::Conflicts { versions, .. } => Some(versions),
            _ => None,
        }
    }
}

/// Facts in the order of their discovery, each with the versions for which it holds.
#[derive(Default)]
struct Facts(Vec<(Fact, Vec<String>)>);

impl Facts {
    /// The same fact is looked for only from position `since` on.
    fn add(&mut self, mut fact: Fact, since: usize) {
        let versions = fact.versions().map(std::mem::take).unwrap_or_default();
        match self.0[since..].iter_mut().find(|(known, _)| *known == fact) {
            Some((_, known)) if known.ends_with(&versions) => {}
            Some((_, known)) => known.extend(versions),
            None => self.0.push((fact, versions)),
        }
    }

    fn finish(self) -> Unsatisfiable {
        let complete = |(mut fact, versions): (Fact, Vec<String>)| {
            fact.versions()
                .into_iter()
                .for_each(|slot| slot.clone_from(&versions));
            fact
        };
        Unsatisfiable(self.0.into_iter().map(complete).collect())
    }
}

pub(super) fn explain(
    graph: &Graph,
    proof: &DerivationTree<usize, Choices, String>,
) -> Unsatisfiable {
    let (mut premises, mut seen, mut open) = (BTreeSet::new(), BTreeSet::new(), vec![proof]);
    while let Some(tree) = open.pop() {
        match tree {
            DerivationTree::Derived(step) if step.shared_id.is_none_or(|id| seen.insert(id)) => {
                open.extend([&*step.cause1, &*step.cause2])
            }
            DerivationTree::External(External::FromDependencyOf(node, choices, to, _)) => {
                premises.extend(
                    (1..=graph.count(*node))
                        .filter(|choice| choices.contains(choice))
                        .map(|choice| (*node, *to, choice)),
                );
            }
            _ => {}
        }
    }
    let mut facts = Facts::default();
    let mut shortages = Vec::new();
    let (mut subject, mut since) = (None, 0);
    for (node, to, choice) in premises {
        if subject.replace(node) != Some(node) {
            since = facts.0.len();
        }
        for edge in graph
            .edges(node, choice)
            .into_iter()
            .filter(|edge| edge.to == to)
        {
            shortages.extend(
                edge.allowed
                    .is_empty()
                    .then(|| shortage(graph, &edge))
                    .flatten(),
            );
            edge.fact
                .into_iter()
                .for_each(|fact| facts.add(fact, since));
        }
    }
    let since = facts.0.len();
    shortages
        .into_iter()
        .for_each(|fact| facts.add(fact, since));
    facts.finish()
}

/// Why nothing at all meets a demand.
fn shortage(graph: &Graph, edge: &Edge) -> Option<Fact> {
    let package = match &graph.nodes[edge.to] {
        Node::Package(package) => package,
        Node::Capability(name, _) => return Some(Fact::NoProvider(name.clone())),
        Node::Root => return None,
    };
    let Some(
        Fact::Requested {
            constraint,
            variant,
            ..
        }
        | Fact::Requires {
            constraint,
            variant,
            ..
        },
    ) = &edge.fact
    else {
        return None;
    };
    if let Err(error) = Constraint::optional(constraint) {
        return Some(Fact::InvalidConstraint(error));
    }
    let name = package.name.to_owned();
    if package.installed.is_some_and(|one| one.fixed) {
        return Some(Fact::Fixed(name));
    }
    Some(
        match graph
            .catalog
            .select(&name, &edge.constraint, package.repository(), None)
        {
            Err(why) => Fact::Unavailable(why),
            Ok((_, entry)) => {
                let variant = variant
                    .clone()
                    .unwrap_or_else(|| DEFAULT_VARIANT.to_owned());
                let available = match package
                    .installed
                    .zip(package.candidates.first())
                    .filter(|_| package.request.is_none())
                {
                    Some((_, installed)) => vec![format!("{} (installed)", installed.variant)],
                    None => entry
                        .spec
                        .variants
                        .iter()
                        .map(|one| one.name.clone())
                        .collect(),
                };
                Fact::NoVariant {
                    package: name,
                    variant,
                    available,
                }
            }
        },
    )
}
