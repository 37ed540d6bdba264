//! An order as the resolver's problem: which repositories, versions and builds are open to each package.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use pricelist::resolve::{Catalog, Installed, Problem, RepositoryIndex, Request};
use pricelist::{Entry, Index, Listing, Version};
use wording::message;

use super::{Error, Indexes, InstallRequest};
use crate::api::{Package, Source, reason};
use crate::graph::PackageGraph;
use crate::origin::{ambiguous, origin};

/// The repository of hand-written sources. No Repository can have this name.
pub const LOCAL: &str = "(local)";

pub struct Resolution<'a> {
    indexes: &'a Indexes,
    graph: &'a PackageGraph,
    pub requests: BTreeMap<String, Request>,
    /// The requested packages that stay at their version.
    pub staying: BTreeSet<String>,
    /// Those that leave a withdrawn version.
    pub leaving: BTreeSet<String>,
    installed: BTreeMap<String, Installed>,
    /// The published name of each further instance.
    instances: BTreeMap<String, String>,
    /// Listings that hide all others of their names, by repository.
    narrowed: BTreeMap<String, Index>,
}

impl<'a> Resolution<'a> {
    /// Settles the repository of each package that is installed or asked for.
    pub fn new(
        order: &InstallRequest,
        indexes: &'a Indexes,
        graph: &'a PackageGraph,
    ) -> Result<Self, Error> {
        let requests = order
            .requests
            .iter()
            .map(|one| (one.name.clone(), one.clone()));
        let installed = graph.installed().into_iter();
        let instances = (graph.members())
            .filter_map(|(name, member)| Some((name, member.package.as_ref()?.published_name())));
        let asked = (order.requests.iter().map(|one| one.name.as_str()))
            .zip(order.placement.instance_of.as_deref());
        let instances = instances
            .chain(asked)
            .filter(|(name, published)| name != published);
        let mut resolution = Self {
            instances: instances
                .map(|(name, of)| (name.to_owned(), of.to_owned()))
                .collect(),
            indexes,
            graph,
            requests: requests.collect(),
            staying: BTreeSet::new(),
            leaving: BTreeSet::new(),
            installed: installed.map(|one| (one.name.clone(), one)).collect(),
            narrowed: BTreeMap::new(),
        };
        let (catalog, subscribed) = (&indexes.catalog, |name: &str| {
            indexes.repository(name).is_some()
        });
        for (name, member) in graph.members() {
            let winner = catalog.listing(resolution.published(name), None);
            if let Some(source) = member.hand_written() {
                resolution.narrow(LOCAL, name, Vec::from_iter(entry_of(source)));
            } else if let Some(installed) = resolution.installed.get_mut(name)
                && installed.repository.is_none()
                && let Some(origin) = origin(member, catalog, subscribed)
                && (subscribed(origin) || !resolution.requests.contains_key(name))
                && winner.is_none_or(|(winner, _)| winner.name != origin)
            {
                installed.repository = Some(origin.to_owned());
            }
        }
        for (name, repo) in &order.repositories {
            if let Some((_, listing)) = catalog.listing(resolution.published(name), Some(repo)) {
                resolution.narrow(repo, name, listing.versions.clone());
            }
        }
        for request in &order.requests {
            resolution.unambiguous(&request.name)?;
        }
        let names = Vec::from_iter(resolution.installed.keys().cloned());
        for name in &names {
            let Some(package) = graph.package(name) else {
                continue;
            };
            if let Some(spec) = resolution
                .restored(package)
                .map(|entry| entry.spec.unpacked())
            {
                resolution.installed.entry(name.clone()).or_default().spec = Some(spec);
            }
            if let Some(build) = package
                .spec
                .build
                .filter(|_| !resolution.requests.contains_key(name))
            {
                resolution.keep_only(name, |entry| entry.build == build);
            }
        }
        Ok(resolution)
    }

    fn published<'n>(&'n self, name: &'n str) -> &'n str {
        self.instances.get(name).map_or(name, String::as_str)
    }

    fn named_repository(&self, name: &str) -> Option<&str> {
        let asked = self
            .requests
            .get(name)
            .and_then(|one| one.repository.as_deref());
        asked.or_else(|| self.installed.get(name)?.repository.as_deref())
    }

    /// The repository that a package is with, if that subscription still stands.
    pub fn origin(&self, name: &str) -> Option<&str> {
        let subscribed = |name: &str| self.indexes.repository(name).is_some();
        origin(self.graph.get(name)?, &self.indexes.catalog, subscribed)
            .filter(|origin| subscribed(origin))
    }

    /// Refuses a name that several repositories have an equal claim to, unless one was chosen.
    pub fn unambiguous(&self, name: &str) -> Result<(), Error> {
        let chosen = self.named_repository(name).or(self.origin(name)).is_some()
            || self
                .narrowed
                .values()
                .any(|index| index.packages.contains_key(name));
        match ambiguous(&self.indexes.catalog, self.published(name)).filter(|_| !chosen) {
            Some(repositories) => Err(Error::Ambiguous {
                package: name.to_owned(),
                repositories,
            }),
            None => Ok(()),
        }
    }

    /// A package's repository and the entries that are open to it, newest first.
    pub fn listing(&self, name: &str) -> Option<(&str, &[Entry])> {
        let mut narrowed = self.narrowed.iter();
        let narrowed = narrowed.find_map(|(repo, index)| Some((repo, index.packages.get(name)?)));
        let (repo, listing) = narrowed.or_else(|| {
            let (repo, listing) = self
                .indexes
                .catalog
                .listing(self.published(name), self.named_repository(name))?;
            Some((&repo.name, listing))
        })?;
        Some((repo, &listing.versions))
    }

    /// What a rolled-back package runs. Its source is still that of the version which it left.
    fn restored(&self, package: &Package) -> Option<&Entry> {
        let status = Some(&package.status).filter(|_| package.reason() == reason::ROLLED_BACK)?;
        let version = Version::lenient(&status.version).ok()?;
        let (_, entries) = self.listing(package.name())?;
        entries.iter().find(|entry| {
            entry.version == version && status.build.is_none_or(|build| build == entry.build)
        })
    }

    fn narrow(&mut self, repo: &str, name: &str, versions: Vec<Entry>) {
        let index = self.narrowed.entry(repo.to_owned()).or_default();
        let listing = Listing {
            versions,
            ..Listing::default()
        };
        index.packages.insert(name.to_owned(), listing);
    }

    fn keep_only(&mut self, name: &str, open: impl Fn(&Entry) -> bool) {
        if let Some((repo, entries)) = self.listing(name) {
            let repo = repo.to_owned();
            let entries = entries
                .iter()
                .filter(|entry| open(entry))
                .cloned()
                .collect();
            self.narrow(&repo, name, entries);
        }
    }

    /// The version and build that a package has.
    pub fn current(&self, name: &str) -> Option<(Version, u32)> {
        let spec = self.installed.get(name)?.spec.as_ref()?;
        Some((spec.parsed_version().ok()?, spec.build))
    }

    /// Has the resolver choose without regard to what is installed, unless that is held.
    fn choose_anew(&mut self, request: &Request) -> bool {
        let installed = self.installed.get_mut(&request.name);
        let Some(installed) = installed.filter(|installed| !installed.fixed) else {
            return false;
        };
        (installed.spec, installed.constraint) = (None, request.constraint.clone());
        true
    }

    /// The problem, with the catalog to solve it in. An order that names no version, and is about
    /// settings or adoption, moves nothing that is installed.
    pub fn problem(&mut self, order: &InstallRequest) -> Result<(Catalog, Problem), Error> {
        // The resolver knows an instance as a package of its own, with the same versions.
        for (name, published) in self.instances.clone() {
            if self.listing(&name).is_some() {
                self.keep_only(&name, |_| true);
            } else if self.installed.contains_key(&name) {
                self.narrow(LOCAL, &name, Vec::new());
            } else {
                let (catalog, only) = (&self.indexes.catalog, self.named_repository(&name));
                catalog
                    .select(&published, &Default::default(), only, None)
                    .map_err(wording::Message::from)?;
            }
        }
        let mut requests = Vec::new();
        for Request { name, .. } in &order.requests {
            let request = self.requests[name].clone();
            let current = self.current(name);
            let about_settings = !order.settings.is_empty()
                || order.adopt.is_some()
                || !order.ignore.is_empty()
                || request.variant.is_some();
            if let Some(build) = order.build {
                self.ask_for_build(&request, build)?;
            } else if let Some(installed) = self.installed.get_mut(name)
                && about_settings
                && current.is_some()
                && request.constraint.is_any()
                && request.repository.is_none()
            {
                installed.fixed = true;
                self.staying.insert(name.clone());
            } else if current.is_some_and(|current| self.can_leave(&request, &current))
                && self.choose_anew(&request)
            {
                self.leaving.insert(name.clone());
            }
            requests.push(request);
        }
        let narrowed = self.narrowed.iter().map(|(name, index)| RepositoryIndex {
            name: name.clone(),
            priority: i32::MAX,
            index: Arc::new(index.clone()),
        });
        let offered = self.indexes.catalog.repositories().iter().cloned();
        let problem = Problem {
            requests,
            installed: self.installed.values().cloned().collect(),
            ignore: order.ignore.clone(),
            ..Problem::default()
        };
        Ok((Catalog::new(narrowed.chain(offered)), problem))
    }

    /// Whether the installed build is withdrawn and another will do. A lower version will only if it
    /// was asked for.
    fn can_leave(&self, request: &Request, (version, build): &(Version, u32)) -> bool {
        let (_, entries) = self.listing(&request.name).unwrap_or_default();
        let withdrawn = |entry: &Entry| entry.yanked.is_some() && entry.key() == (version, *build);
        let will_do = |entry: &Entry| match request.constraint.is_any() {
            _ if entry.yanked.is_some() => false,
            true => entry.version == *version,
            false => request.constraint.matches(&entry.version),
        };
        entries.iter().any(withdrawn) && entries.iter().any(will_do)
    }

    fn ask_for_build(&mut self, request: &Request, build: u32) -> Result<(), Error> {
        let Request {
            name, constraint, ..
        } = request;
        let Ok(version) = constraint
            .as_str()
            .trim_start_matches('=')
            .parse::<Version>()
        else {
            return Err(Error::Invalid(message!("build-needs-version", name)));
        };
        if self.current(name) != Some((version.clone(), build)) {
            if self.installed.contains_key(name) && !self.choose_anew(request) {
                return Err(Error::Invalid(message!("build-fixed", name)));
            }
            let (_, entries) = self.listing(name).unwrap_or_default();
            let builds = entries.iter().filter(|entry| entry.version == version);
            let builds = Vec::from_iter(builds.map(|entry| entry.build.to_string()));
            if !builds.is_empty() && !builds.contains(&build.to_string()) {
                return Err(Error::Invalid(message!(
                    "no-such-build",
                    name,
                    version,
                    build,
                    builds = builds.join(", ")
                )));
            }
        }
        self.keep_only(name, |entry| {
            entry.version != version || entry.build == build
        });
        Ok(())
    }
}

fn entry_of(source: &Arc<Source>) -> Option<Entry> {
    let spec = source.spec.clone();
    Some(Entry {
        version: spec.parsed_version().ok()?,
        build: spec.build,
        digest: spec.digest(),
        spec: spec.into(),
        signatures: Default::default(),
        yanked: None,
    })
}
