//! Which packages a problem touches, and the versions that each could have.

use std::collections::{BTreeSet, HashMap};

use super::{Catalog, Installed, Problem, Request};
use crate::Version;
use crate::spec::{DEFAULT_VARIANT, PackageSourceSpec};

/// A version of a package in one variant.
pub struct Candidate<'a> {
    pub version: Version,
    pub spec: &'a PackageSourceSpec,
    pub variant: &'a str,
    /// This is what the cluster has.
    pub current: bool,
}

pub struct Package<'a> {
    pub name: &'a str,
    pub request: Option<&'a Request>,
    pub installed: Option<&'a Installed>,
    /// The installed version and build.
    pub from: Option<(Version, u32)>,
    /// Newest first.
    pub candidates: Vec<Candidate<'a>>,
    /// Part of the plan, so even its installed version's unmet requirements count.
    pub planned: bool,
    pub wants_prerelease: bool,
}

impl<'a> Package<'a> {
    pub fn repository(&self) -> Option<&'a str> {
        self.request
            .and_then(|one| one.repository.as_deref())
            .or(self.installed.and_then(|one| one.repository.as_deref()))
    }

    pub fn choices(&self, fits: impl Fn(&Candidate) -> bool) -> Vec<usize> {
        (1..)
            .zip(&self.candidates)
            .filter(|(_, one)| fits(one))
            .map(|(choice, _)| choice)
            .collect()
    }

    pub fn current(&self) -> Option<&Candidate<'a>> {
        self.candidates.iter().find(|one| one.current)
    }

    pub fn provides(&self, candidate: &Candidate, capability: &str) -> bool {
        self.name == capability || candidate.spec.provides.iter().any(|one| one == capability)
    }
}

/// A problem's requests and installed packages, by name.
pub struct Known<'a> {
    pub requests: HashMap<&'a str, Vec<&'a Request>>,
    installed: HashMap<&'a str, &'a Installed>,
}

impl<'a> Known<'a> {
    pub fn of(problem: &'a Problem) -> Self {
        let mut requests: HashMap<&str, Vec<&Request>> = HashMap::new();
        for request in &problem.requests {
            requests.entry(&request.name).or_default().push(request);
        }
        let installed = problem.installed.iter().map(|one| (one.name.as_str(), one));
        Self {
            requests,
            installed: installed.collect(),
        }
    }
}

/// What the requested packages could come to need, in any of their versions.
#[derive(Default)]
pub struct Reach<'a> {
    pub names: Vec<&'a str>,
    variants: BTreeSet<(&'a str, &'a str)>,
}

impl<'a> Reach<'a> {
    pub fn of(catalog: &'a Catalog, problem: &'a Problem, known: &Known<'a>) -> Self {
        let mut providers = None;
        let (mut reach, mut seen) = (Self::default(), BTreeSet::new());
        let mut queue = std::collections::VecDeque::from_iter(
            problem.requests.iter().map(|one| one.name.as_str()),
        );
        while let Some(name) = queue.pop_front() {
            if !seen.insert(name) {
                continue;
            }
            reach.names.push(name);
            let package = bare(known, name);
            let listed = catalog
                .listing(name, package.repository())
                .into_iter()
                .flat_map(|(_, one)| &one.versions);
            let specs = listed
                .map(|entry| &*entry.spec)
                .chain(package.installed.and_then(|one| one.spec.as_ref()));
            for variant in specs.flat_map(|spec| &spec.variants) {
                queue.extend(variant.depends_on.iter().map(String::as_str));
                for one in &variant.requires {
                    reach.variants.insert((&one.package, &one.variant));
                    match one.package.as_str() {
                        _ if one.optional => {}
                        "" => queue.extend(
                            providers
                                .get_or_insert_with(|| all_providers(catalog))
                                .remove(one.capability.as_str())
                                .unwrap_or_default(),
                        ),
                        package => queue.push_back(package),
                    }
                }
            }
        }
        reach
    }
}

/// By name or capability, the packages that are or provide it.
fn all_providers(catalog: &Catalog) -> HashMap<&str, BTreeSet<&str>> {
    let mut providers: HashMap<&str, BTreeSet<&str>> = HashMap::new();
    for (name, (_, listing)) in catalog.listings() {
        let provided = listing
            .versions
            .iter()
            .flat_map(|entry| &entry.spec.provides);
        for capability in provided.map(String::as_str).chain([name]) {
            providers.entry(capability).or_default().insert(name);
        }
    }
    providers
}

fn bare<'a>(known: &Known<'a>, name: &'a str) -> Package<'a> {
    let request = known.requests.get(name).map(|all| all[0]);
    Package {
        name,
        request,
        installed: known.installed.get(name).copied(),
        from: None,
        candidates: Vec::new(),
        planned: request.is_some(),
        wants_prerelease: request.is_some_and(|one| one.constraint.names_prerelease()),
    }
}

fn or_default(variant: &str) -> &str {
    if variant.is_empty() {
        DEFAULT_VARIANT
    } else {
        variant
    }
}

pub fn package<'a>(
    catalog: &'a Catalog,
    known: &Known<'a>,
    name: &'a str,
    reach: Option<&Reach<'a>>,
) -> Package<'a> {
    let mut package = bare(known, name);
    let installed_variant = package.installed.map(|one| or_default(&one.variant));
    let set_variant = package
        .request
        .and_then(|one| one.variant.as_deref())
        .map(or_default)
        .or(installed_variant);
    let current = package.installed.and_then(|one| {
        let upcoming = || {
            Some(
                &*catalog
                    .select(name, &one.constraint, one.repository.as_deref(), None)
                    .ok()?
                    .1
                    .spec,
            )
        };
        let spec = one.spec.as_ref().or_else(upcoming)?;
        Some((spec.parsed_version().ok()?, spec))
    });
    package.from = current
        .as_ref()
        .map(|(version, spec)| (version.clone(), spec.build));
    if let (Some((version, spec)), Some(variant)) = (current, set_variant) {
        let current = set_variant == installed_variant;
        if current || spec.variant(variant).is_some() {
            package.candidates.push(Candidate {
                version,
                spec,
                variant,
                current,
            });
        }
    }
    let movable = reach.filter(|_| {
        !package
            .installed
            .is_some_and(|one| one.fixed && package.from.is_some())
    });
    if let (Some(reach), Some((_, listing))) =
        (movable, catalog.listing(name, package.repository()))
    {
        let from = package
            .from
            .as_ref()
            .map(|(version, build)| (version, *build));
        for entry in listing
            .versions
            .iter()
            .filter(|entry| entry.yanked.is_none() && Some(entry.key()) != from)
        {
            let wanted = |variant: &&str| match set_variant {
                Some(set) => *variant == set,
                None => *variant == DEFAULT_VARIANT || reach.variants.contains(&(name, variant)),
            };
            for variant in entry
                .spec
                .variants
                .iter()
                .map(|one| one.name.as_str())
                .filter(wanted)
            {
                package.candidates.push(Candidate {
                    version: entry.version.clone(),
                    spec: &entry.spec,
                    variant,
                    current: false,
                });
            }
        }
    }
    let key = |one: &Candidate| {
        (
            one.variant == DEFAULT_VARIANT,
            one.version.clone(),
            one.spec.build,
        )
    };
    package
        .candidates
        .sort_by_cached_key(|one| std::cmp::Reverse(key(one)));
    package
}
