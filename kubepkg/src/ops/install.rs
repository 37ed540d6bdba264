//! Planning a purchase, and making it.

use std::collections::BTreeMap;
use std::sync::Arc;

use pricelist::resolve::{self, Action, Catalog, Notice, Problem, Request, Step, Supplier};
use pricelist::spec::PackageSourceSpec;
use pricelist::{Entry, Index, Listing};

use super::{Goal, Manager, Offers, Row, Settings, nonce};
use crate::Error;
use crate::api::{Package, PackageSpec, Source, keys, reason};
use crate::cluster::Shelf;
use crate::engine::together;
use crate::render::{Passed, layout};
use crate::world::World;

/// The supplier of hand-written sources. No Repository can have this name.
const LOCAL: &str = "(local)";

/// What is asked for.
#[derive(Debug, Clone, Default)]
pub struct Order {
    /// The packages.
    pub requests: Vec<Request>,
    /// Requirements to do without.
    pub ignore: Vec<String>,
    /// Values, if one package is asked for.
    pub settings: Settings,
    /// If present, the packages take over what is in their way. It maps a component to the
    /// namespace and name of its Helm release, where those are not the package's own.
    pub adopt: Option<BTreeMap<String, (String, String)>>,
    /// Annotations for every Package of the plan. A requirement has its own, because it is applied
    /// before anything in the cluster says who requires it.
    pub annotations: BTreeMap<String, String>,
    /// Packages to install from recipes instead of from a repository.
    pub unpublished: Vec<Unpublished>,
}

/// A package that was built and not published. Its charts travel through the cluster.
#[derive(Debug, Clone)]
pub struct Unpublished {
    /// Its name.
    pub name: String,
    /// Its spec, with every chart pinned by digest.
    pub spec: PackageSourceSpec,
    /// Those charts' archives.
    pub charts: Vec<Vec<u8>>,
}

/// A plan, with the Packages that carry it out.
pub struct Purchase {
    /// Requirements come before the packages that need them.
    pub steps: Vec<Step>,
    /// What to tell the buyer.
    pub notices: Vec<Notice>,
    /// The Packages into which the values of a Helm release are copied.
    pub copied_values: Vec<String>,
    pub(super) offers: Offers,
    pub(super) before: World,
    pub(super) after: World,
    pub(super) unpublished: Vec<Unpublished>,
}

pub(crate) fn required_by(step: &Step) -> String {
    let requirers = step
        .required_by
        .iter()
        .map(|(name, version)| format!("{name} {version}"));
    format!("required by {}", Vec::from_iter(requirers).join(", "))
}

impl Purchase {
    /// The requested packages that do not move because they are held.
    pub fn held(&self) -> impl Iterator<Item = &str> {
        let requested = self
            .steps
            .iter()
            .filter(|step| step.requested)
            .map(|step| step.name.as_str());
        requested.filter(|name| {
            self.before
                .package(name)
                .is_some_and(|package| package.spec.hold)
        })
    }

    /// Whether the step does anything: one that keeps its version may still change values or try again.
    pub fn changes(&self, step: &Step) -> bool {
        let state = |world: &World| {
            world.get(&step.name).and_then(|member| {
                let package = member.package.as_ref()?;
                Some((
                    package.spec.clone(),
                    package.retry().to_owned(),
                    // The order's annotations alone change nothing for a requirement.
                    step.requested.then(|| package.metadata.annotations.clone()),
                    member.digest.clone(),
                ))
            })
        };
        state(&self.before) != state(&self.after)
    }
}

impl Manager {
    /// Resolves an order against what is installed. Nothing is written.
    pub async fn plan(&self, order: Order, offers: Offers) -> Result<Purchase, Error> {
        if order.requests.len() != 1 && !order.settings.is_empty() {
            return Err(Error::Invalid(
                "values are for one package; install the packages one at a time".to_owned(),
            ));
        }
        let before = self.world().await?;
        let mut world = before.clone();
        for Unpublished { name, spec, .. } in &order.unpublished {
            world.update(name, |member| {
                member.source = Some(Arc::new(Source::new(name, spec.clone())))
            });
        }
        let local = hand_written(&world);
        let known = |request: &Request| {
            local.index.packages.contains_key(&request.name)
                || world.package(&request.name).is_some()
        };
        if !order.requests.iter().all(known) {
            offers.any()?;
        }
        let problem = Problem {
            requests: order.requests.clone(),
            installed: world.installed(),
            ignore: order.ignore.clone(),
            served_apis: self.store.cluster.discovery().await?.api_versions().clone(),
        };
        let catalog = Catalog::new(offers.catalog.suppliers().iter().cloned().chain([local]));
        let mut plan = resolve::resolve(&catalog, &problem)?;
        let mut copied_values = Vec::new();
        for step in &mut plan.steps {
            step.repository.take_if(|name| name == LOCAL);
            let old = before
                .get(&step.name)
                .and_then(|member| member.source.as_ref()?.spec.parsed_version().ok());
            if let Some(from) = old.filter(|_| {
                step.action == Action::Keep
                    && order.unpublished.iter().any(|one| one.name == step.name)
            }) {
                step.action = match step.to.cmp(&from) {
                    std::cmp::Ordering::Less => Action::Downgrade,
                    std::cmp::Ordering::Equal => Action::Keep,
                    std::cmp::Ordering::Greater => Action::Upgrade,
                };
                step.from = Some(from);
            }
            let package = self
                .package_for(step, &order, &world, &mut copied_values)
                .await?;
            let mut source = Source::new(&step.name, step.spec.clone());
            source.metadata.labels = step
                .repository
                .clone()
                .map(|name| [(keys::REPOSITORY.to_owned(), name)].into());
            world.update(&step.name, |member| {
                member.package = Some(Arc::new(package));
                if step.action != Action::Keep && member.hand_written().is_none() {
                    member.source = Some(Arc::new(source));
                }
            });
        }
        Ok(Purchase {
            steps: plan.steps,
            notices: plan.notices,
            copied_values,
            offers,
            before,
            after: world,
            unpublished: order.unpublished,
        })
    }

    async fn package_for(
        &self,
        step: &Step,
        order: &Order,
        world: &World,
        copied_values: &mut Vec<String>,
    ) -> Result<Package, Error> {
        let old = world.package(&step.name);
        if old.is_some_and(|old| old.deleting()) {
            return Err(Error::Invalid(format!(
                "{} is still being removed; see `kubepkg list`, and try again when it is gone",
                step.name
            )));
        }
        let mut package = old.map_or_else(
            || Package::new(&step.name, PackageSpec::default()),
            |old| Package::clone(old),
        );
        let request = order
            .requests
            .iter()
            .find(|request| request.name == step.name);
        // Any change would end its rollback.
        if request.is_none()
            && step.action == Action::Keep
            && package.reason() == reason::ROLLED_BACK
        {
            return Ok(package);
        }
        let constrained = request.is_some_and(|request| !request.constraint.is_any());
        if world
            .get(&step.name)
            .is_some_and(|member| member.hand_written().is_some())
            && !constrained
        {
            package.spec.version.clear();
        } else if step.action != Action::Keep
            || constrained
            || !crate::world::meets(step.to.as_str(), &package.spec.version)
        {
            package.spec.version = step.constraint.to_string();
        }
        if step.variant != package.spec.variant() {
            package.spec.variant.clone_from(&step.variant);
        }
        let variant = step
            .spec
            .variant(&step.variant)
            .cloned()
            .unwrap_or_default();
        let needs = variant.requirements();
        let ignored = order.ignore.iter().filter(|name| {
            needs.iter().any(|need| need.target() == *name) && !package.spec.ignores(name)
        });
        let ignored = Vec::from_iter(ignored.cloned());
        package.spec.ignore_dependencies.extend(ignored);
        for (key, value) in &order.annotations {
            package.annotate(key, value);
        }
        match request {
            None if old.is_none() => package.annotate(keys::DEPENDENCY, required_by(step)),
            None => {}
            Some(request) => {
                package
                    .metadata
                    .annotations
                    .iter_mut()
                    .for_each(|annotations| drop(annotations.remove(keys::DEPENDENCY)));
                package.spec.repository = request
                    .repository
                    .clone()
                    .unwrap_or(package.spec.repository);
                if let Some(releases) = &order.adopt
                    && self.adopt(&mut package, &variant, releases).await?
                {
                    copied_values.push(step.name.clone());
                }
                if !order.settings.is_empty() {
                    order.settings.apply(&variant, &mut package.spec)?;
                }
                layout(&variant, &package.spec, &Passed::new()).map_err(Error::Invalid)?;
            }
        }
        // To ask again for what has failed, or was rolled back, is to ask for another try.
        let stuck = old.is_some_and(|old| {
            Row::of(old).failed() || step.requested && old.reason() == reason::ROLLED_BACK
        });
        if stuck || old.is_some() && request.is_some() && order.adopt.is_some() {
            package.annotate(keys::RETRY, nonce());
        }
        Ok(package)
    }

    /// Writes the Packages of a plan. The controller does the rest.
    pub async fn install(&self, purchase: &Purchase) -> Result<Vec<Goal>, Error> {
        let used = |name: &&String| {
            purchase
                .steps
                .iter()
                .any(|step| step.action != Action::Keep && step.repository.as_ref() == Some(name))
        };
        for repository in purchase.offers.stale.iter().filter(used) {
            self.refresh(repository).await?;
        }
        for unpublished in &purchase.unpublished {
            self.shelve(unpublished).await?;
        }
        together(purchase.steps.iter().map(|step| self.write(purchase, step)))
            .all()
            .await
            .into_iter()
            .collect()
    }

    async fn write(&self, purchase: &Purchase, step: &Step) -> Result<Goal, Error> {
        let (old, new) = (
            purchase.before.get(&step.name),
            purchase.after.get(&step.name),
        );
        let planned = new
            .and_then(|member| member.package.as_ref())
            .expect("every step has its Package");
        let outdated = old
            .map(|old| old.digest.clone())
            .filter(|digest| new.is_some_and(|new| new.digest != *digest));
        let Some(old) = old.and_then(|old| old.package.as_ref()) else {
            return Ok(Goal::ready(&self.store.save(planned).await?, None));
        };
        let mut package = Package::clone(planned);
        // The controller writes the status meanwhile, which is no reason to fail.
        while (&package.spec, &package.metadata.annotations)
            != (&old.spec, &old.metadata.annotations)
        {
            match self.store.save(&package).await {
                Ok(saved) => return Ok(Goal::ready(&saved, outdated)),
                Err(error) => match self.store.get::<PackageSpec>(&step.name).await? {
                    Some(now)
                        if error.is(409)
                            && now.spec == old.spec
                            && now.metadata.uid == old.metadata.uid =>
                    {
                        // Only what the plan changed is laid over what has been written since.
                        package.metadata = now.metadata;
                        let [was, wanted] = [old, planned]
                            .map(|one| one.metadata.annotations.clone().unwrap_or_default());
                        let annotations = package.metadata.annotations.get_or_insert_default();
                        annotations
                            .retain(|key, _| wanted.contains_key(key) || !was.contains_key(key));
                        annotations.extend(
                            wanted
                                .into_iter()
                                .filter(|(key, value)| was.get(key) != Some(value)),
                        );
                    }
                    _ => return Err(error.into()),
                },
            }
        }
        Ok(Goal::ready(old, outdated))
    }

    async fn shelve(&self, unpublished: &Unpublished) -> Result<(), Error> {
        let shelf = Shelf::charts(&self.store.cluster, &unpublished.name);
        let mut addresses = Vec::new();
        for chart in &unpublished.charts {
            addresses.push(shelf.put(chart.clone()).await?);
        }
        let mut source = Source::new(&unpublished.name, unpublished.spec.clone());
        source.annotate(keys::CHARTS, addresses.join(" "));
        let old: Option<Source> = self.store.get(&unpublished.name).await?;
        source.metadata.resource_version = old.and_then(|old| old.metadata.resource_version);
        self.store.save(&source).await?;
        Ok(shelf
            .keep_only(&Vec::from_iter(addresses.iter().map(String::as_str)))
            .await?)
    }
}

/// Hand-written sources as a supplier that outranks every repository.
fn hand_written(world: &World) -> Supplier {
    let listing = |source: &Arc<Source>| {
        let spec = source.spec.clone();
        let entry = Entry {
            version: spec.parsed_version().ok()?,
            build: spec.build,
            digest: spec.digest(),
            spec,
            signatures: Default::default(),
            yanked: None,
        };
        Some((
            source.name().to_owned(),
            Listing {
                versions: vec![entry],
                ..Listing::default()
            },
        ))
    };
    let packages = world
        .members()
        .filter_map(|(_, member)| listing(member.hand_written()?))
        .collect();
    Supplier {
        name: LOCAL.to_owned(),
        priority: i32::MAX,
        index: Arc::new(Index {
            packages,
            ..Index::default()
        }),
    }
}
