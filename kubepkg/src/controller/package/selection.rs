//! Which version a Package gets.

use pricelist::resolve::{Catalog, RepositoryIndex};
use pricelist::{Constraint, Entry, Listing, Version};
use wording::{Message, message};

use crate::api::{Package, Source, keys, reason};
use crate::controller::context::{IndexStatus, Repositories, RepositoryState};
use crate::failure::Refusal;
use crate::graph::{Member, PackageGraph, meets};
use crate::origin::{ambiguous, origin};
use crate::phrases::{all_of, with_remarks};

#[derive(Default)]
pub struct Selection {
    /// The PackageSource to write, if it has to change.
    pub source: Option<Source>,
    /// Why there is no version that fits.
    pub lack: Option<Refusal>,
    /// The newest published version, if it is newer than the applied one.
    pub available: String,
    /// Why the publisher withdrew the applied version.
    pub yanked: Option<String>,
}

/// Reads only its arguments. See [`Options::keep_versions`](crate::controller::Options).
pub fn select(
    graph: &PackageGraph,
    repositories: &Repositories,
    package: &Package,
    group: &str,
    keep_versions: bool,
) -> Selection {
    let member = &graph.get(package.name()).cloned().unwrap_or_default();
    if member.hand_written().is_some() {
        return Selection::default();
    }
    let catalog = &repositories.catalog();
    let only = Some(package.spec.repository.as_str())
        .filter(|only| !only.is_empty())
        .or_else(|| origin(member, catalog, |name| repositories.0.contains_key(name)));
    let selected = (member.source.as_ref())
        .and_then(|source| Some((source.spec.parsed_version().ok()?, source.spec.build)));
    let selector = Selector {
        graph,
        repositories,
        catalog,
        package,
        member,
        group,
        only,
        listed: catalog.listing(package.published_name(), only),
        current: selected.as_ref().map(|(version, build)| (version, *build)),
    };
    let (source, lack) = match selector
        .check_indexes()
        .and_then(|()| selector.constraint())
    {
        Err(lack) => (None, Some(lack)),
        Ok(_) if package.spec.hold && selector.has_source() => {
            let message = message!("held", name = package.name());
            (
                selector.restored_source(),
                Some(Refusal::new(reason::VERSION_MISMATCH, message)),
            )
        }
        Ok(constraint) if keep_versions && selector.present_fits(&constraint) => (None, None),
        Ok(constraint) => match selector.best_source(&constraint) {
            Ok(source) => (source, None),
            Err(lack) => (None, Some(lack)),
        },
    };
    Selection {
        source,
        lack,
        available: selector.newer_version().unwrap_or_default(),
        yanked: selector.yanked(),
    }
}

fn unavailable(message: Message) -> Refusal {
    Refusal::new(reason::VERSION_NOT_AVAILABLE, message)
}

struct Selector<'a> {
    graph: &'a PackageGraph,
    repositories: &'a Repositories,
    catalog: &'a Catalog,
    package: &'a Package,
    member: &'a Member,
    group: &'a str,
    /// The one repository that may give the package.
    only: Option<&'a str>,
    /// The repository that wins its name, with what it lists.
    listed: Option<(&'a RepositoryIndex, &'a Listing)>,
    /// The version and the build of its present source.
    current: Option<(&'a Version, u32)>,
}

impl<'a> Selector<'a> {
    fn entries(&self) -> impl Iterator<Item = &'a Entry> + use<'a> {
        (self.listed.into_iter()).flat_map(|(_, listing)| &listing.versions)
    }

    fn applied(&self) -> Option<Version> {
        Version::lenient(&self.package.status.version).ok()
    }

    /// Whether the source that is there is this Package's, and not an earlier one's.
    fn has_source(&self) -> bool {
        (self.member.source.as_ref()).is_some_and(|source| self.package.may_own(&source.metadata))
    }

    fn present_fits(&self, constraint: &Constraint) -> bool {
        self.has_source() && (self.current).is_some_and(|(version, _)| constraint.matches(version))
    }

    /// The repository that gave the present source.
    fn origin(&self) -> Option<&str> {
        self.member.source.as_ref()?.label(keys::REPOSITORY)
    }

    fn newer_version(&self) -> Option<String> {
        let applied = self.applied()?;
        let newer = self.entries().find(
            |Entry {
                 version, yanked, ..
             }| {
                yanked.is_none()
                    && *version > applied
                    && (applied.is_prerelease() || !version.is_prerelease())
            },
        );
        newer.map(|entry| entry.version.to_string())
    }

    fn yanked(&self) -> Option<String> {
        let applied = self.applied()?;
        let selected = self
            .current
            .filter(|now| *now.0 == applied)
            .map(|now| now.1);
        let build = self.package.status.build.or(selected);
        let runs = |entry: &&Entry| {
            entry.version == applied && build.is_none_or(|build| build == entry.build)
        };
        self.entries().find(runs)?.yanked.clone()
    }

    /// The repositories that may give the package, and have no index.
    fn without_index(&self) -> impl Iterator<Item = (&String, &RepositoryState)> {
        let may_give = |name: &str| self.only.is_none_or(|only| only == name);
        (self.repositories.0.iter())
            .filter(move |(name, repo)| repo.index.is_none() && may_give(name))
    }

    /// Refuses to choose while it is not known which repository the package comes from.
    fn check_indexes(&self) -> Result<(), Refusal> {
        // One without an index counts only if it could win the name, or gave the present version.
        for (name, repo) in self.without_index() {
            let priority = repo.repository.borrow().spec.priority;
            match &repo.index_status {
                _ if self
                    .listed
                    .is_some_and(|(winner, _)| priority < winner.priority) => {}
                IndexStatus::Failed(cause) if self.origin() == Some(name) => {
                    return Err(unavailable(message!("of-repository", name, cause)));
                }
                IndexStatus::Failed(_) => {}
                _ => {
                    return Err(Refusal::new(
                        reason::PROGRESSING,
                        message!("index-awaited", name),
                    ));
                }
            }
        }
        let name = self.package.name();
        if self.repositories.0.is_empty() {
            return Err(Refusal::new(
                reason::SOURCE_NOT_FOUND,
                message!("no-source-or-repository", name),
            ));
        }
        match ambiguous(self.catalog, self.package.published_name()).filter(|_| self.only.is_none())
        {
            Some(ambiguous) => Err(unavailable(message!(
                "repositories-tied",
                repositories = all_of(&ambiguous),
                name
            ))),
            None => Ok(()),
        }
    }

    fn constraint(&self) -> Result<Constraint, Refusal> {
        Constraint::optional(&self.package.spec.version).map_err(|cause| unavailable(cause.into()))
    }

    /// The source of what a held package runs, if after a rollback it still has that of the version
    /// which it left.
    fn restored_source(&self) -> Option<Source> {
        let (running, (version, build)) = (self.applied()?, self.current?);
        let runs = |version: &Version, build| {
            *version == running
                && self
                    .package
                    .status
                    .build
                    .is_none_or(|applied| applied == build)
        };
        let restored = [reason::UPGRADE_ROLLED_BACK, reason::ROLLED_BACK];
        if !restored.contains(&self.package.reason()) || runs(version, build) {
            return None;
        }
        let entry = self
            .entries()
            .find(|entry| runs(&entry.version, entry.build))?;
        Some(self.source_of(self.listed?.0, entry))
    }

    /// The source of the best version, unless that is the present one. A version that suits the
    /// packages which require this one comes first.
    fn best_source(&self, own: &Constraint) -> Result<Option<Source>, Refusal> {
        let name = self.package.name();
        let mut best = self
            .pick(own)
            .map_err(|lack| unavailable(with_remarks(lack, self.index_failures())))?;
        let mut demands = self.graph.demands(name);
        if !demands.all(|(_, need)| meets(best.1.version.as_str(), &need.version)) {
            match self.pick(&own.and(&self.graph.demanded(name))) {
                Ok(fitting) if own.matches(&fitting.1.version) => best = fitting,
                _ if self.present_fits(own) => return Ok(None),
                _ => {}
            }
        }
        let (repo, entry) = best;
        let is_present = self.has_source()
            && self.member.digest == entry.digest.to_string()
            && self.origin() == Some(&repo.name);
        Ok((!is_present).then(|| self.source_of(repo, entry)))
    }

    fn pick(&self, constraint: &Constraint) -> Result<(&'a RepositoryIndex, &'a Entry), Message> {
        let name = self.package.published_name();
        // A withdrawn version stays where it runs, until its owner asks again.
        let leaving = self.package.annotation(keys::LEAVE) == Some(&self.member.digest);
        let tolerated = self.current.filter(|_| self.has_source() && !leaving);
        let Some((build, (repo, _))) = self.package.spec.build.zip(self.listed) else {
            let best = self.catalog.select(name, constraint, self.only, tolerated);
            return best.map_err(Message::from);
        };
        let entry = (self.entries())
            .filter(|entry| entry.yanked.is_none() || Some(entry.key()) == tolerated)
            .find(|entry| entry.build == build && constraint.matches(&entry.version));
        let lack = || {
            message!(
                "build-not-offered",
                repository = repo.name,
                build,
                name,
                constraint
            )
        };
        Ok((repo, entry.ok_or_else(lack)?))
    }

    /// What is wrong with the repositories that might have had a fitting version.
    fn index_failures(&self) -> Vec<Message> {
        let mut failures = Vec::new();
        for (name, repo) in self.without_index() {
            if let IndexStatus::Failed(cause) = &repo.index_status {
                failures.push(message!("of-repository", name, cause));
            }
        }
        for (name, repo) in &self.repositories.0 {
            if let (IndexStatus::Failed(cause), Some(_)) = (&repo.index_status, &repo.index) {
                failures.push(message!("not-refreshed", name, cause));
            }
        }
        failures
    }

    fn source_of(&self, repo: &RepositoryIndex, entry: &Entry) -> Source {
        let mut source = Source::new(self.package.name(), entry.spec.unpacked());
        let old = self.member.source.as_ref();
        source.metadata.resource_version =
            old.and_then(|old| old.metadata.resource_version.clone());
        source.metadata.owner_references = Some(vec![self.package.owner_reference(self.group)]);
        source.set_label(keys::REPOSITORY, &repo.name);
        source.annotate(keys::SPEC_DIGEST, entry.digest.to_string());
        source
    }
}
