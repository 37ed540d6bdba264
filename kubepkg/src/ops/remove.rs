//! Planning a removal, and making it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::json;

use super::{Goal, Manager, not_installed};
use crate::Error;
use crate::api::{Package, PackageSpec, Retention, keys, reason};
use crate::cluster::{Resource, View};
use crate::engine::{Owner, marked_to_stay, owner, stays, together};
use crate::inventory::Inventory;
use crate::object::text;

/// What a removal takes with it.
#[derive(Debug, Clone, Copy, Default)]
pub struct RemovalOptions {
    /// Also the packages that were installed only as requirements and are then needed by nothing.
    pub autoremove: bool,
    /// Let the packages that require these do without them, so that they are not bought back.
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
pub struct Removal {
    /// The packages that go.
    pub packages: Vec<String>,
    /// Objects that stay behind.
    pub kept: Vec<String>,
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
    ) -> Result<Removal, Error> {
        let world = self.world().await?;
        let mut leaving = BTreeSet::from_iter(names.iter().cloned());
        if let Some(unknown) = leaving.iter().find(|name| world.package(name).is_none()) {
            return Err(not_installed(&world, unknown));
        }
        let unneeded = |leaving: &BTreeSet<String>| {
            let bought_for_others = world.wanted().filter(|(_, member)| {
                member
                    .wanted()
                    .is_some_and(|package| package.annotation(keys::DEPENDENCY).is_some())
            });
            bought_for_others
                .map(|(name, _)| name)
                .find(|name| !leaving.contains(*name) && world.dependents(name, leaving).is_empty())
        };
        while let Some(name) = options.autoremove.then(|| unneeded(&leaving)).flatten() {
            leaving.insert(name.to_owned());
        }
        let mut excluded = BTreeMap::<String, Vec<String>>::new();
        for name in &leaving {
            let dependents = world.dependents(name, &leaving);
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
            .filter_map(|name| Some((name.clone(), world.package(name)?.clone())));
        let involved: BTreeMap<_, _> = involved.collect();
        let (mut kept, mut lost) = (Vec::new(), Vec::new());
        for outcome in together(
            leaving
                .iter()
                .map(|name| self.consequences(&involved[name], options)),
        )
        .all()
        .await
        {
            let (stays, goes) = outcome?;
            kept.extend(stays);
            lost.extend(goes);
        }
        Ok(Removal {
            packages: leaving.into_iter().collect(),
            kept,
            lost,
            excluded,
            options,
            involved,
        })
    }

    async fn consequences(
        &self,
        package: &Package,
        options: RemovalOptions,
    ) -> Result<(Vec<String>, Vec<(String, Option<usize>)>), Error> {
        let (mut kept, mut lost) = (Vec::new(), Vec::new());
        if package.flag(keys::ORPHAN) {
            kept.push(format!(
                "all objects of {}, since it has the annotation {}",
                package.name(),
                keys::ORPHAN
            ));
            return Ok((kept, lost));
        }
        let (cluster, name) = (&self.store.cluster, package.name());
        let revisions = self.store.revisions(name).await?;
        let inventory = Inventory::take(cluster, package, &revisions).await?;
        let policies = options.policies(&package.spec);
        let (mut staying, mut lost_namespaces) = (Vec::new(), BTreeSet::new());
        for entry in &inventory.entries {
            let key = &entry.key;
            let holds_data = stays(key, &PackageSpec::default());
            if !(holds_data || entry.spared || inventory.with_policy.contains(key)) {
                continue;
            }
            let discovery = cluster.discovery().await?;
            let Some(resource) = discovery.nearest(key, &entry.version) else {
                continue;
            };
            let live = cluster.get(&resource.path_of(key), View::Metadata).await?;
            let Some(live) = live
                .filter(|live| owner(key, &live.metadata, name, &inventory.releases) == Owner::Us)
            else {
                continue;
            };
            if entry.spared || stays(key, &policies) || marked_to_stay(key, &live.metadata) {
                staying.push(key);
            } else if holds_data {
                lost_namespaces.extend(key.is_namespace().then_some(&key.name));
                lost.push((
                    key.to_string(),
                    if key.is_crd() {
                        self.instances(&key.name).await?
                    } else {
                        None
                    },
                ));
            }
        }
        for key in staying {
            if lost_namespaces.contains(&key.namespace) {
                lost.push((key.to_string(), None));
            } else {
                kept.push(key.to_string());
            }
        }
        Ok((kept, lost))
    }

    async fn instances(&self, crd: &str) -> Result<Option<usize>, Error> {
        let cluster = &self.store.cluster;
        let Some(crd) = cluster
            .get(&Resource::crds().path("", crd), View::Whole)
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
    pub async fn remove(&self, removal: &Removal) -> Result<Vec<Goal>, Error> {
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
        // A package that buys its requirements must be on its way out before any of them is.
        let mut packages =
            Vec::from_iter(removal.packages.iter().map(|name| &removal.involved[name]));
        let mut goals = Vec::new();
        while !packages.is_empty() {
            let needed = |package: &Package| {
                packages
                    .iter()
                    .any(|other| other.status.dependencies.contains_key(package.name()))
            };
            let (later, mut now): (Vec<_>, Vec<_>) = packages
                .iter()
                .copied()
                .partition(|package| needed(package));
            packages = if now.is_empty() {
                std::mem::replace(&mut now, later)
            } else {
                later
            };
            for goal in together(
                now.into_iter()
                    .map(|package| self.delete(package, removal.options)),
            )
            .all()
            .await
            {
                goals.push(goal?);
            }
        }
        Ok(goals)
    }

    async fn delete(&self, package: &Package, options: RemovalOptions) -> Result<Goal, Error> {
        let mut patch = json!({"spec": options.policies(&package.spec)});
        if options.skip_hooks {
            patch["metadata"] = json!({"annotations": {keys::SKIP_HOOKS: "true"}});
        }
        let mut package = package.clone();
        let before = package.metadata.resource_version.clone();
        if patch != json!({"spec": {}}) {
            package = self.store.patch(package.name(), &patch).await?;
        }
        self.store.delete(&package).await?;
        // An earlier failure to remove it is no answer to a request with other options.
        if package.metadata.resource_version != before && package.reason() == reason::REMOVAL_FAILED
        {
            package.metadata.resource_version =
                Some((crate::api::resource_version(&package.metadata) + 1).to_string());
        }
        Ok(Goal::gone(&package))
    }
}
