//! Pointing a Package at the Helm releases that exist, at their version and with their values.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use cluster::{Resource, View};
use pricelist::fetch::Fetcher;
use pricelist::resolve::Request;
use pricelist::spec::{Component, PackageSourceSpec};
use pricelist::{BlobCache, Entry, Version};
use serde_json::json;
use wording::{Message, message};

use super::releases::Running;
use super::resolution::{LOCAL, Resolution};
use super::{Error, Indexes, InstallRequest, Manager, releases};
use crate::access::FetcherPool;
use crate::api::{
    Package, PackageSpec, SYSTEM_NAMESPACE, StoredMessage, ValuesReference, keys, reason,
};
use crate::graph::PackageGraph;
use crate::phrases::some_of;
use crate::record::Release;
use crate::render::{Passed, chart_identity, layout};

/// How many versions' charts are fetched in search of the one that a release runs.
const SEARCH_DEPTH: usize = 30;

/// A Helm release that a component takes over.
#[derive(Clone)]
pub struct Adopted {
    /// The component.
    pub component: String,
    /// The Secret of the system namespace that gets the release's values, if it has any.
    pub secret: Option<String>,
    pub(super) running: Running,
}

impl Adopted {
    /// Its namespace and name.
    pub fn release(&self) -> String {
        self.running.release.to_string()
    }

    /// Its chart's name and version.
    pub fn chart(&self) -> String {
        format!("{} {}", self.running.chart, self.running.version)
    }

    fn secret_prefix(package: &str) -> String {
        format!("{}{package}.", ValuesReference::ADOPTED)
    }

    /// The Secret's name is random, since a digest of the values would let others test guesses.
    fn new(package: &str, component: &str, running: Running) -> Result<Self, Error> {
        let unique = getrandom::u64().map_err(Message::quote)?;
        let secret = format!("{}{unique:016x}", Self::secret_prefix(package));
        Ok(Self {
            component: component.to_owned(),
            secret: Some(secret).filter(|_| running.values != json!({})),
            running,
        })
    }

    pub(super) fn enter(&self, package: &mut Package) {
        let earlier = Self::secret_prefix(package.name());
        let settings = package
            .spec
            .components
            .entry(self.component.clone())
            .or_default();
        Release {
            namespace: settings.namespace,
            name: settings.release_name,
        } = self.running.release.clone();
        settings
            .values_from
            .retain(|old| !old.name.starts_with(&earlier));
        settings
            .values_from
            .extend(self.secret.clone().map(ValuesReference::secret));
    }
}

/// What an adoption has found.
#[derive(Clone, Default)]
pub struct Adoption {
    pub package: String,
    pub releases: Vec<Adopted>,
    /// The version that they run.
    pub version: Option<Version>,
}

/// Whether the cluster's controller has already said that something is in the package's way.
pub(super) fn obstacle(package: &Package) -> Option<&StoredMessage> {
    let ready = package.status.conditions.get("Ready")?;
    [reason::CONFLICT, reason::CRD_OWNERSHIP_CONFLICT]
        .contains(&ready.reason.as_str())
        .then_some(&ready.message)
}

async fn identity(fetcher: &Fetcher, component: &Component) -> Option<[String; 2]> {
    chart_identity(fetcher, component.chart.as_ref()?).await
}

fn same_version(one: &str, other: &str) -> bool {
    Version::lenient(one).is_ok_and(|one| Version::lenient(other) == Ok(one))
}

/// The entry whose charts the releases run; failing that, one that is numbered like them.
async fn live_entry<'a>(
    fetcher: &Fetcher,
    entries: &'a [Entry],
    variant: &str,
    releases: &[Adopted],
) -> Option<&'a Entry> {
    let numbered_alike = |entry: &&Entry| {
        let mut numbers = releases
            .iter()
            .flat_map(|one| [&one.running.version, &one.running.app_version]);
        numbers.any(|number| same_version(number, entry.version.as_str()))
    };
    let offered = entries.iter().filter(|entry| entry.yanked.is_none());
    let (alike, others): (Vec<_>, Vec<_>) = offered.partition(numbered_alike);
    'entries: for entry in alike.iter().chain(&others).take(SEARCH_DEPTH) {
        for Adopted {
            component, running, ..
        } in releases
        {
            let mut components = entry
                .spec
                .variant(variant)
                .into_iter()
                .flat_map(|one| &one.components);
            let Some(component) = components.find(|one| one.name == *component) else {
                continue 'entries;
            };
            let published = component.chart.iter().map(|chart| chart.version.clone());
            let own = identity(fetcher, component)
                .await
                .map(|[_, version]| version);
            if !published
                .chain(own)
                .any(|version| same_version(&version, &running.version))
            {
                continue 'entries;
            }
        }
        return Some(entry);
    }
    alike.first().copied()
}

impl Manager {
    /// Finds the releases of the one requested package. Unless a version is asked for, the order is
    /// narrowed to the one that they run.
    pub(super) async fn find_adoption(
        &self,
        order: &mut InstallRequest,
        resolution: &mut Resolution<'_>,
        indexes: &Indexes,
        graph: &PackageGraph,
    ) -> Result<Adoption, Error> {
        let (Some(named), [request]) = (&order.adopt, &order.requests[..]) else {
            return Ok(Adoption::default());
        };
        let Request {
            name,
            constraint,
            variant,
            ..
        } = request.clone();
        let mut adoption = Adoption {
            package: name.clone(),
            ..Adoption::default()
        };
        let (repo, entries) = resolution.listing(&name).unwrap_or_default();
        let selected = graph.get(&name).and_then(|member| member.source.as_ref());
        let selected = selected
            .filter(|_| constraint.is_any())
            .map(|source| &source.spec);
        let fitting = entries
            .iter()
            .find(|entry| constraint.matches(&entry.version));
        let Some(source) = selected.or(fitting.map(|entry| &*entry.spec)) else {
            return Ok(adoption);
        };
        let mut package = graph.package(&name).map_or_else(
            || Package::new(&name, PackageSpec::default()),
            |old| Package::clone(old),
        );
        package.spec.variant = variant.unwrap_or(package.spec.variant);
        // For a published package the namespace only says where to look, and moves no component.
        let only_in = order.placement.namespace.clone();
        if order.unpublished.is_empty() && order.placement.instance_of.is_none() {
            order.placement.namespace = None;
        }
        order.placement.enter(&mut package);
        let fetchers = FetcherPool::new(BlobCache::default());
        let repository = indexes.repository(repo).map(|repository| &repository.spec);
        let fetcher = order
            .access
            .fetcher(&self.store.cluster, &fetchers, repository)
            .await;
        let fetcher = fetcher?;
        adoption.releases = self
            .locate(&package, source, (named, only_in), &fetcher, graph)
            .await?;
        let Some(first) = adoption.releases.first() else {
            return Ok(adoption);
        };
        if !order.unpublished.is_empty() {
            adoption.version = Version::lenient(&first.running.version).ok();
            return Ok(adoption);
        }
        let live = live_entry(
            &fetcher,
            entries,
            package.spec.variant(),
            &adoption.releases,
        )
        .await;
        adoption.version = live
            .map(|entry| entry.version.clone())
            .or(Version::lenient(&first.running.version).ok());
        if constraint.is_any() && repo != LOCAL {
            let live = live.ok_or_else(|| {
                Error::Invalid(message!(
                    "adopt-version-not-offered",
                    release = first.release(),
                    chart = first.chart(),
                    name,
                    version = source.version
                ))
            })?;
            let later_build = |entry: &Entry| {
                entry.yanked.is_none() && entry.version == live.version && entry.build > live.build
            };
            order.build = entries.iter().any(later_build).then_some(live.build);
            let exact = live.version.as_str().parse().unwrap_or_default();
            resolution.requests.entry(name).or_default().constraint = exact;
        }
        Ok(adoption)
    }

    /// Each component's release: the one that is named, the one in its place, or the only one elsewhere
    /// that has its chart or its name.
    async fn locate(
        &self,
        package: &Package,
        source: &PackageSourceSpec,
        (named, only_in): (&BTreeMap<String, (String, String)>, Option<String>),
        fetcher: &Fetcher,
        graph: &PackageGraph,
    ) -> Result<Vec<Adopted>, Error> {
        let (cluster, name) = (&self.store.cluster, package.name());
        let mut placing = package.clone();
        let spec = &mut placing.spec;
        for (component, release) in named {
            let settings = spec.components.entry(component.clone()).or_default();
            (settings.namespace, settings.release_name) = release.clone();
        }
        let variant = source.variant(spec.variant()).cloned().unwrap_or_default();
        let placed = layout(&variant, &placing, &Passed::new())?;
        let is_wanted = |release: &Release| only_in.iter().all(|only| *only == release.namespace);
        let applied = package.status.current_revision > 0;
        let (mut found, mut elsewhere) = (Vec::<Adopted>::new(), None);
        for one in placed.iter().filter(|one| !one.is_pre_upgrade()) {
            let (component, release) = (&one.component.name, &one.release);
            let running = match releases::running(cluster, release).await? {
                Some(running) if is_wanted(release) || named.contains_key(component) => running,
                _ if named.contains_key(component) => {
                    return Err(Error::Invalid(message!("no-helm-release", release)));
                }
                _ if applied => continue,
                _ => {
                    if elsewhere.is_none() {
                        elsewhere = Some(releases::named(cluster, None).await?);
                    }
                    let free = elsewhere.iter().flatten().filter(|other: &&Running| {
                        let owned = message!("of-helm-release", release = other.release);
                        let taken = placed.iter().map(|one| &one.release);
                        let mut taken = taken.chain(found.iter().map(|one| &one.running.release));
                        other
                            .package
                            .as_ref()
                            .is_none_or(|owner| graph.package(owner).is_none())
                            && is_wanted(&other.release)
                            && !taken.any(|release| *release == other.release)
                            && obstacle(package).is_none_or(|said| said.includes(&owned))
                    });
                    let free = Vec::from_iter(free);
                    let chart = identity(fetcher, one.component)
                        .await
                        .map(|[chart, _]| chart);
                    let Some(running) = likeliest(free, name, component, release, chart)? else {
                        continue;
                    };
                    running.clone()
                }
            };
            match running
                .package
                .as_deref()
                .filter(|owner| graph.package(owner).is_some())
            {
                Some(owner) if owner != name => {
                    return Err(Error::Invalid(message!(
                        "adopt-release-taken",
                        release = running.release,
                        owner
                    )));
                }
                Some(_) if applied => {}
                _ => found.push(Adopted::new(name, component, running)?),
            }
        }
        Ok(found)
    }

    /// Stores the releases' values around `write`, which makes the Package that names them. They
    /// are that Package's, and so go only with it.
    pub(super) async fn with_adopted_values<T>(
        &self,
        adoption: &Adoption,
        write: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        let (cluster, secrets) = (&self.store.cluster, Resource::secrets());
        let mut stored = Vec::new();
        let outcome = async {
            for Adopted {
                secret, running, ..
            } in &adoption.releases
            {
                let Some(name) = secret else { continue };
                let file = userfiles::yaml::value_to_string(&running.values);
                let secret = json!({
                    "apiVersion": "v1",
                    "kind": "Secret",
                    "immutable": true,
                    "metadata": {"name": name, "labels": {keys::VALUES_OF: adoption.package}},
                    "data": {ValuesReference::DEFAULT_KEY: BASE64_STANDARD.encode(file)},
                });
                cluster
                    .create(
                        &secrets.collection(SYSTEM_NAMESPACE),
                        &secret,
                        View::Metadata,
                    )
                    .await?;
                stored.push(name);
            }
            write.await
        };
        let outcome = outcome.await;
        for name in stored {
            let path = secrets.path(SYSTEM_NAMESPACE, name);
            let package = self.store.get::<PackageSpec>(&adoption.package).await?;
            let names_it = |package: &Package| {
                package
                    .spec
                    .values_references()
                    .any(|reference| reference.name == *name)
            };
            match package.filter(names_it) {
                Some(package) => {
                    let owner = package.owner_reference(self.group());
                    let patch = json!({"metadata": {"ownerReferences": [owner]}});
                    cluster.patch(&path, &patch, View::Metadata).await?;
                }
                None => drop(cluster.delete(&path, None).await?),
            }
        }
        outcome
    }
}

/// Of the releases with the component's chart or name, those that have both count first.
fn likeliest<'a>(
    mut free: Vec<&'a Running>,
    package: &str,
    component: &str,
    place: &Release,
    chart: Option<String>,
) -> Result<Option<&'a Running>, Error> {
    let likeness = |other: &Running| {
        let same_chart = chart.as_ref() == Some(&other.chart) || other.chart == package;
        (same_chart, other.release.name == place.name)
    };
    let best = free
        .iter()
        .map(|other| likeness(other))
        .max()
        .unwrap_or_default();
    free.retain(|other| best != (false, false) && likeness(other) == best);
    match free[..] {
        [] => Ok(None),
        [only] if best.0 => Ok(Some(only)),
        _ => {
            let all = Vec::from_iter(
                free.iter()
                    .map(|one| format!("{} ({} {})", one.release, one.chart, one.version)),
            );
            Err(Error::Invalid(message!(
                "adopt-which-release",
                place,
                others = some_of(&all, ", "),
                component
            )))
        }
    }
}
