//! Several price lists as one, and the choice of a version for one package.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use wording::{Message, Worded, message};

use crate::{Constraint, Entry, Index, Listing, Version};

/// A subscribed price list.
#[derive(Debug, Clone)]
pub struct RepositoryIndex {
    /// The Repository's name.
    pub name: String,
    /// Higher wins.
    pub priority: i32,
    /// Its verified index.
    pub index: Arc<Index>,
}

/// All repositories. The one with the highest priority that lists a name hides that name in the
/// others, even if none of its versions fit; of equal ones, the first by name does.
#[derive(Debug, Clone, Default)]
pub struct Catalog(Vec<RepositoryIndex>);

/// Why no version of a package can be chosen.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum NoVersion {
    /// Nobody lists the package.
    Unknown {
        /// The package.
        package: String,
        /// The only repository that was looked at.
        repository: Option<String>,
        /// A listed name that is close to it.
        nearest: Option<String>,
    },
    /// Only a prerelease is in range.
    Prerelease {
        /// The package.
        package: String,
        /// The constraint as it was typed.
        constraint: String,
        /// The newest prerelease in range.
        version: Box<Version>,
        /// A constraint that takes it.
        suggestion: String,
    },
    /// Only a withdrawn version fits.
    Yanked {
        /// The package.
        package: String,
        /// The version.
        version: String,
        /// The publisher's words.
        reason: String,
    },
    /// No version is in range.
    NoMatch {
        /// The package.
        package: String,
        /// The constraint as it was typed.
        constraint: String,
        /// The repository that was chosen from.
        repository: String,
        /// Its newest few versions.
        available: Vec<Message>,
        /// An outranked repository with a version that fits.
        hidden: Option<String>,
    },
}

impl Worded for NoVersion {
    fn message(&self) -> Message {
        match self {
            Self::Unknown {
                package,
                repository,
                nearest,
            } => {
                let hint = match nearest {
                    Some(near) => message!("did-you-mean", near),
                    None => message!("select-see-price-list"),
                };
                match repository {
                    Some(repository) => message!("select-unknown-there", package, repository, hint),
                    None => message!("select-unknown", package, hint),
                }
            }
            Self::Prerelease {
                package,
                constraint,
                version,
                suggestion,
            } => message!(
                "select-prerelease",
                package,
                constraint,
                version,
                suggestion
            ),
            Self::Yanked {
                package,
                version,
                reason,
            } => message!("yanked", name = package, version, reason),
            Self::NoMatch {
                package,
                constraint,
                repository,
                available,
                hidden,
            } => {
                let hidden = hidden
                    .as_ref()
                    .map(|name| message!("select-outranked", name));
                message!(
                    "select-no-match",
                    package,
                    constraint,
                    repository,
                    available = available[..],
                    hidden
                )
            }
        }
    }
}

shown_as_message!(NoVersion);

impl Catalog {
    /// Ranks the repositories.
    pub fn new(repos: impl IntoIterator<Item = RepositoryIndex>) -> Self {
        let mut repos = Vec::from_iter(repos);
        repos.sort_by_key(|one| (Reverse(one.priority), one.name.clone()));
        Self(repos)
    }

    /// The repositories, the winning one first.
    pub fn repositories(&self) -> &[RepositoryIndex] {
        &self.0
    }

    /// Every package, each from the repository that wins its name.
    pub fn listings(&self) -> BTreeMap<&str, (&RepositoryIndex, &Listing)> {
        let listed = self.0.iter().rev().flat_map(|repo| {
            repo.index
                .packages
                .iter()
                .map(move |(name, listing)| (name.as_str(), (repo, listing)))
        });
        listed.collect()
    }

    /// A package from the repository that wins its name, or from `repository` alone.
    pub fn listing(
        &self,
        package: &str,
        repository: Option<&str>,
    ) -> Option<(&RepositoryIndex, &Listing)> {
        self.eligible(repository)
            .find_map(|repo| Some((repo, repo.index.packages.get(package)?)))
    }

    fn eligible(&self, repository: Option<&str>) -> impl Iterator<Item = &RepositoryIndex> {
        self.0
            .iter()
            .filter(move |repo| repository.is_none_or(|name| name == repo.name))
    }

    /// The highest matching version, then build. With no constraint a stable version is
    /// preferred, unless it would be a step back from `current`. A yanked version is chosen only
    /// if it is `current`: the version and build that the cluster has.
    pub fn select(
        &self,
        package: &str,
        constraint: &Constraint,
        repository: Option<&str>,
        current: Option<(&Version, u32)>,
    ) -> Result<(&RepositoryIndex, &Entry), NoVersion> {
        let chosen = self
            .listing(package, repository)
            .and_then(|(repo, listing)| {
                let offered =
                    |entry: &&Entry| entry.yanked.is_none() || Some(entry.key()) == current;
                let mut fitting = listing
                    .versions
                    .iter()
                    .filter(offered)
                    .filter(|entry| constraint.matches(&entry.version));
                let ahead = |entry: &Entry| {
                    current.is_none_or(|(now, _)| !now.is_prerelease() || entry.version >= *now)
                };
                let stable = fitting.clone().find(|entry| {
                    constraint.is_any() && !entry.version.is_prerelease() && ahead(entry)
                });
                Some((repo, stable.or_else(|| fitting.next())?))
            });
        chosen.ok_or_else(|| self.why_not(package, constraint, repository))
    }

    pub(super) fn why_not(
        &self,
        name: &str,
        wanted: &Constraint,
        repository: Option<&str>,
    ) -> NoVersion {
        let (package, constraint) = (name.to_owned(), wanted.to_string());
        let Some((repo, listing)) = self.listing(name, repository) else {
            let names = self
                .eligible(repository)
                .flat_map(|repo| repo.index.packages.keys());
            let nearest = userfiles::nearest(name, names).cloned();
            return NoVersion::Unknown {
                package,
                repository: repository.map(str::to_owned),
                nearest,
            };
        };
        let offered = || {
            listing
                .versions
                .iter()
                .filter(|entry| entry.yanked.is_none())
                .map(|entry| &entry.version)
        };
        if let Some(version) = offered().find(|version| wanted.refuses_as_prerelease(version)) {
            let suggestion = Constraint::following(version).to_string();
            return NoVersion::Prerelease {
                package,
                constraint,
                version: Box::new(version.clone()),
                suggestion,
            };
        }
        let fits = |entry: &&Entry| wanted.matches(&entry.version);
        if let Some(Entry {
            version,
            yanked: Some(reason),
            ..
        }) = listing.versions.iter().find(fits)
        {
            return NoVersion::Yanked {
                package,
                version: version.to_string(),
                reason: reason.clone(),
            };
        }
        let mut available = Vec::from_iter(offered().map(Message::verbatim));
        available.dedup();
        if available.len() > 6 {
            available.splice(5.., [message!("select-older")]);
        } else if available.is_empty() {
            available.push(message!("select-only-yanked"));
        }
        let has_one = |other: &&RepositoryIndex| {
            other
                .index
                .packages
                .get(name)
                .is_some_and(|one| one.versions.iter().any(|entry| fits(&entry)))
        };
        let hidden = self
            .eligible(repository)
            .find(has_one)
            .map(|other| other.name.clone());
        NoVersion::NoMatch {
            package,
            constraint,
            repository: repo.name.clone(),
            available,
            hidden,
        }
    }
}
