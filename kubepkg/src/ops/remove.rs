//! Planning a removal, and making it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use cluster::object::{Key, Stage, text};
use cluster::{Resource, View};
use serde_json::json;

use super::{Error, Manager, WaitTarget, not_installed};
use crate::api::{Kept, Package, PackageSpec, Retention, keys, reason};
use crate::engine::{Cleanup, Disposition, Engine, ResourceManager, together};
use crate::inventory::Inventory;
use crate::record::Entry;
use crate::store::History;

/// What a removal takes with it.
#[derive(Debug, Clone, Copy, Default)]
pub struct RemovalOptions {
    /// Also the packages that were installed only as requirements and are then needed by nothing.
    pub autoremove: bool,
    /// Let the packages that require these do without them, so that they are not installed again.
    pub exclude: bool,
    /// Their CRDs, with every object of those kinds.
    pub delete_crds: bool,
    /// Their volumes and claims.
    pub delete_claims: bool,
    /// The Namespace objects of their charts, with all that is in them.
    pub delete_namespaces: bool,
    /// Do not run their delete hooks.
    pub skip_hooks: bool,
}

/// A removal that has not been made yet.
pub struct RemovalPlan {
    /// The packages that go.
    pub packages: Vec<String>,
    /// The names that were given and are not installed, as after a removal that was cut short.
    pub absent: Vec<String>,
    /// Objects that stay behind.
    pub kept: Vec<Kept>,
    /// The packages all of whose objects stay, since they are marked to be orphaned.
    pub orphaned: Vec<String>,
    /// Objects with data that go, a CRD with the number of its objects.
    pub lost: Vec<(String, Option<usize>)>,
    /// The packages that stay, each with what it will do without.
    pub excluded: BTreeMap<String, Vec<String>>,
    options: RemovalOptions,
    involved: BTreeMap<String, Arc<Package>>,
}

impl RemovalOptions {
    fn policies(&self, spec: &PackageSpec) -> PackageSpec {
        let policy = |delete: bool, own| if delete { Some(Retention::Delete) } else { own };
        PackageSpec {
            crd_policy: policy(self.delete_crds, spec.crd_policy),
            claim_policy: policy(self.delete_claims, spec.claim_policy),
            namespace_policy: policy(self.delete_namespaces, spec.namespace_policy),
            ..PackageSpec::default()
        }
    }
}

impl Manager {
    /// Works out what would go and what would stay. It refuses a package that another requires.
    pub async fn plan_removal(
        &self,
        names: &[String],
        options: RemovalOptions,
    ) -> Result<RemovalPlan, Error> {
        let graph = self.graph().await?;
        let (mut leaving, absent): (BTreeSet<_>, BTreeSet<_>) =
            (names.iter().cloned()).partition(|name| graph.package(name).is_some());
        let mut pending = Vec::from_iter(graph.members().map(|(name, _)| name.to_owned()));
        while let Some(name) = pending.pop().filter(|_| options.autoremove) {
            if (graph.package(&name)).is_some_and(|one| one.annotation(keys::DEPENDENCY).is_some())
                && !leaving.contains(&name)
                && graph.dependents(&name, &leaving).is_empty()
            {
                pending.extend(graph.related(&name));
                leaving.insert(name);
            }
        }
        if let Some(unknown) = absent.first().filter(|_| leaving.is_empty()) {
            return Err(not_installed(&graph, unknown));
        }
        let mut excluded = BTreeMap::<String, Vec<String>>::new();
        for name in &leaving {
            let dependents = graph.dependents(name, &leaving);
            if !dependents.is_empty() && !options.exclude {
                let by = dependents
                    .iter()
                    .map(|(requirer, need)| match need.version.as_str() {
                        "" => (*requirer).to_owned(),
                        constraint => format!("{requirer} ({constraint})"),
                    });
                return Err(Error::Required {
                    package: name.clone(),
                    by: by.collect(),
                });
            }
            for (requirer, need) in dependents {
                excluded
                    .entry(requirer.to_owned())
                    .or_default()
                    .push(need.target().to_owned());
            }
        }
        let involved = leaving
            .iter()
            .chain(excluded.keys())
            .filter_map(|name| Some((name.clone(), graph.package(name)?.clone())));
        let involved: BTreeMap<_, _> = involved.collect();
        for package in
            (leaving.iter().map(|name| &involved[name])).filter(|one| !one.flag(keys::ORPHAN))
        {
            super::install::refuse_if_suspended(package)?;
        }
        let only = leaving.first().filter(|_| leaving.len() == 1);
        let mut histories = self.store.histories(only.map(String::as_str)).await?;
        let policies = Vec::from_iter(
            leaving
                .iter()
                .map(|name| options.policies(&involved[name].spec)),
        );
        let names = Vec::from_iter(leaving.iter().map(String::as_str));
        let engine = self
            .planning_engine(&graph, &Vec::from_iter(&policies), &names)
            .await?;
        let (orphaned, removed): (Vec<_>, Vec<_>) =
            (leaving.iter().cloned()).partition(|name| involved[name].flag(keys::ORPHAN));
        let looks = removed.iter().map(|name| {
            let history = histories.remove(name).unwrap_or_default();
            dispositions(&engine, &involved[name], history, options)
        });
        let (mut kept, mut lost) = (Vec::new(), Vec::new());
        for outcome in together(looks).all().await {
            for (Entry { key, .. }, disposition) in outcome? {
                match disposition {
                    Disposition::Keep => kept.push(crate::api::Kept::of(&key)),
                    Disposition::Destroy => {
                        lost.push((key.to_string(), self.instances(&key).await?))
                    }
                    Disposition::Delete => {}
                }
            }
        }
        Ok(RemovalPlan {
            packages: leaving.into_iter().collect(),
            absent: absent.into_iter().collect(),
            kept,
            orphaned,
            lost,
            excluded,
            options,
            involved,
        })
    }

    /// How many objects there are of a kind, if this is a CRD.
    async fn instances(&self, key: &Key) -> Result<Option<usize>, Error> {
        if !key.is_crd() {
            return Ok(None);
        }
        let cluster = &self.store.cluster;
        let Some(crd) = cluster
            .get(&Resource::crds().path_of(key), View::Whole)
            .await?
        else {
            return Ok(None);
        };
        let (spec, discovery) = (&crd.data["spec"], cluster.discovery().await?);
        Ok(
            match discovery
                .versions(text(&spec["group"]), text(&spec["names"]["kind"]))
                .first()
            {
                Some(resource) => cluster
                    .list(&resource.collection(""), &[], View::Metadata)
                    .await
                    .ok()
                    .map(|objects| objects.len()),
                None => None,
            },
        )
    }

    /// Deletes the Packages. The controller removes their objects, those of dependents first.
    pub async fn remove(&self, removal: &RemovalPlan) -> Result<Vec<WaitTarget>, Error> {
        for (name, ignored) in &removal.excluded {
            let all = [
                &removal.involved[name].spec.ignore_dependencies[..],
                ignored,
            ]
            .concat();
            self.store
                .patch::<PackageSpec>(name, &json!({"spec": {"ignoreDependencies": all}}))
                .await?;
        }
        // A package that installs its requirements must be on its way out before any of them is.
        let mut packages =
            Vec::from_iter(removal.packages.iter().map(|name| &removal.involved[name]));
        let mut targets = Vec::new();
        while !packages.is_empty() {
            let needed = packages
                .iter()
                .flat_map(|one| one.status.dependencies.keys());
            let needed = BTreeSet::from_iter(needed.map(String::as_str));
            let (later, mut now): (Vec<_>, Vec<_>) =
                (packages.iter().copied()).partition(|package| needed.contains(package.name()));
            packages = if now.is_empty() {
                std::mem::replace(&mut now, later)
            } else {
                later
            };
            for target in together(
                now.into_iter()
                    .map(|package| self.delete(package, removal.options)),
            )
            .all()
            .await
            {
                targets.push(target?);
            }
        }
        Ok(targets)
    }

    async fn delete(
        &self,
        package: &Package,
        options: RemovalOptions,
    ) -> Result<WaitTarget, Error> {
        let mut patch = json!({"spec": options.policies(&package.spec)});
        if options.skip_hooks {
            patch["metadata"]["annotations"][keys::SKIP_HOOKS] = json!("true");
        }
        if package.reason() == reason::REMOVAL_FAILED {
            let now = jiff::Timestamp::now().to_string();
            patch["metadata"]["annotations"][keys::RETRY] = json!(now);
        }
        let mut package = package.clone();
        let before = package.metadata.resource_version.clone();
        if patch != json!({"spec": {}}) {
            package = self.store.patch(package.name(), &patch).await?;
        }
        self.store.delete(&package).await?;
        // An earlier failure to remove it is no answer to this request.
        if package.metadata.resource_version != before && package.reason() == reason::REMOVAL_FAILED
        {
            package.metadata.resource_version =
                Some((cluster::object::resource_version(&package.metadata) + 1).to_string());
        }
        Ok(WaitTarget::gone(&package))
    }
}

/// What a removal would do to those objects of a package that may stay or hold data.
async fn dispositions(
    engine: &Engine,
    package: &Package,
    history: History,
    options: RemovalOptions,
) -> Result<Vec<(Entry, Disposition)>, Error> {
    let History { revisions, records } = &history;
    let mut inventory = Inventory::take(&engine.cluster, package, revisions, records).await?;
    let set_may_stay = (inventory.entries.iter()).any(|Entry { key, spared, .. }| {
        key.is_stateful_set() && (*spared || inventory.with_policy.contains(key))
    });
    inventory.entries.retain(|Entry { key, spared, .. }| {
        *spared
            || set_may_stay
            || key.holds_data()
            || key.is_secret()
            || key.stage() >= Stage::Workloads
            || inventory.with_policy.contains(key)
    });
    let resources = ResourceManager {
        engine,
        package: package.name(),
        spec: &options.policies(&package.spec),
        previous: inventory.record.as_ref(),
    };
    let dispositions =
        resources.dispositions(&inventory.entries, &inventory.releases, Cleanup::Uninstall);
    Ok(dispositions.await?)
}
