//! Planning a purchase, and making it.

use std::collections::BTreeMap;
use std::sync::Arc;

use cluster::{Apply, View};
use pricelist::Version;
use pricelist::resolve::{self, Action, Notice, Request, Step};
use pricelist::spec::PackageSourceSpec;
use serde_json::json;

use super::adopt::Adoption;
use super::terms::{LOCAL, Terms};
use super::{Adopted, Indexes, Manager, Row, Settings, WaitTarget, nonce};
use crate::api::{Package, PackageSpec, Source, keys, reason};
use crate::chunks::Shelf;
use crate::engine::together;
use crate::render::{Passed, layout};
use crate::world::{World, meets};
use crate::{Access, Error};

/// What is asked for.
#[derive(Debug, Clone, Default)]
pub struct InstallRequest {
    /// The packages.
    pub requests: Vec<Request>,
    /// The build, if one exact version is asked for.
    pub build: Option<u32>,
    /// The repository chosen for each name that is [ambiguous](Error::Ambiguous).
    pub suppliers: BTreeMap<String, String>,
    /// Requirements to do without.
    pub ignore: Vec<String>,
    /// Values, if one package is asked for.
    pub settings: Settings,
    /// If present, the packages take over what is in their way. It maps a component to the
    /// namespace and name of its Helm release, where those are not the package's own.
    pub adopt: Option<BTreeMap<String, (String, String)>>,
    /// How an adoption reaches the charts.
    pub access: Access,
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
#[derive(Clone)]
pub struct InstallPlan {
    /// Requirements come before the packages that need them.
    pub steps: Vec<Step>,
    /// What to tell the buyer.
    pub notices: Vec<Notice>,
    pub(super) adoption: Adoption,
    builds: BTreeMap<String, u32>,
    pub(super) offers: Indexes,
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

impl InstallPlan {
    /// The Helm releases that a step takes over.
    pub fn adopted(&self, step: &Step) -> &[Adopted] {
        if step.name == self.adoption.package {
            &self.adoption.releases
        } else {
            &[]
        }
    }

    /// The build that a step starts from.
    pub fn build_before(&self, step: &Step) -> Option<u32> {
        self.builds.get(&step.name).copied()
    }

    /// The constraint that the step's Package has afterwards.
    pub fn constraint(&self, step: &Step) -> &str {
        self.after
            .package(&step.name)
            .map_or("", |package| &package.spec.version)
    }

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
    pub async fn plan(
        &self,
        mut order: InstallRequest,
        offers: Indexes,
    ) -> Result<InstallPlan, Error> {
        if order.requests.len() != 1 && !order.settings.is_empty() {
            return Err(Error::Invalid(
                "values are for one package; install the packages one at a time".to_owned(),
            ));
        }
        if order.requests.len() != 1 && order.build.is_some() {
            return Err(Error::Invalid(
                "a build is for one package; install the packages one at a time".to_owned(),
            ));
        }
        let before = self.world().await?;
        let mut world = before.clone();
        for Unpublished { name, spec, .. } in &order.unpublished {
            world.update(name, |member| {
                member.source = Some(Arc::new(Source::new(name, spec.clone())))
            });
        }
        let known = |request: &Request| {
            let member = world.get(&request.name);
            member.is_some_and(|member| member.package.is_some() || member.hand_written().is_some())
        };
        if !order.requests.iter().all(known) {
            offers.any()?;
        }
        let mut terms = Terms::new(&order, &offers, &world)?;
        let adoption = self
            .find_adoption(&mut order, &mut terms, &offers, &world)
            .await?;
        let names = world.wanted().map(|(name, _)| name);
        let mut present =
            BTreeMap::from_iter(names.filter_map(|name| Some((name, terms.current(name)?))));
        for Unpublished { name, .. } in &order.unpublished {
            let old = before.get(name).and_then(|member| member.source.as_ref());
            if let Some((old, now)) = old.zip(present.get_mut(name.as_str())) {
                now.0 = old.spec.parsed_version().unwrap_or(now.0.clone());
            }
        }
        let (catalog, mut problem) = terms.problem(&order)?;
        problem
            .served_apis
            .clone_from(self.store.cluster.discovery().await?.api_versions());
        let mut plan = resolve::resolve(&catalog, &problem)?;
        let (mut after, mut builds) = (world.clone(), BTreeMap::new());
        for step in &mut plan.steps {
            step.repository.take_if(|name| name == LOCAL);
            if step.action == Action::Install {
                terms.unambiguous(&step.name)?;
            }
            if let Some((version, build)) = present.get(step.name.as_str()) {
                start_from(step, version, *build);
                builds.insert(step.name.clone(), *build);
            }
            let package = package_for(step, &order, &terms, &adoption, &world)?;
            let mut source = Source::new(&step.name, step.spec.clone());
            source.metadata.labels = step
                .repository
                .clone()
                .map(|name| [(keys::REPOSITORY.to_owned(), name)].into());
            after.update(&step.name, |member| {
                member.package = Some(Arc::new(package));
                if step.action != Action::Keep && member.hand_written().is_none() {
                    member.source = Some(Arc::new(source));
                }
            });
            if let Some(live) = adoption
                .version
                .as_ref()
                .filter(|_| step.name == adoption.package)
            {
                if step.action != Action::Keep && *live != step.to {
                    start_from(step, live, 0);
                }
                step.from = Some(live.clone());
                builds.remove(&step.name);
            }
        }
        Ok(InstallPlan {
            steps: plan.steps,
            notices: plan.notices,
            adoption,
            builds,
            offers,
            before,
            after,
            unpublished: order.unpublished,
        })
    }

    /// Writes the Packages of a plan. The controller does the rest.
    pub async fn install(&self, purchase: &InstallPlan) -> Result<Vec<WaitTarget>, Error> {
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
        for step in &purchase.steps {
            self.check_schema(purchase, step).await?;
        }
        let writes = async {
            let writes = purchase.steps.iter().map(|step| self.write(purchase, step));
            together(writes).all().await.into_iter().collect()
        };
        self.with_adopted_values(&purchase.adoption, writes).await
    }

    /// An older CRD would drop the fields that it lacks without a word.
    async fn check_schema(&self, purchase: &InstallPlan, step: &Step) -> Result<(), Error> {
        let Some(package) = purchase.after.package(&step.name) else {
            return Ok(());
        };
        let has_secret = purchase
            .adopted(step)
            .iter()
            .any(|one| one.secret.is_some());
        if !has_secret && package.spec.build.is_none() {
            return Ok(());
        }
        let mut body = package.body(self.group());
        body["metadata"] = json!({"name": step.name});
        let how = Apply {
            force: true,
            dry_run: true,
            view: View::Metadata,
        };
        let path = self.store.path::<PackageSpec>(&step.name);
        match self.store.cluster.apply(&path, &body.to_string(), how).await {
            Err(error) if error.to_string().contains("not declared in schema") => Err(Error::Invalid(
                "the cluster's package manager is too old for this; update it with `kubepkg bootstrap`".to_owned(),
            )),
            _ => Ok(()),
        }
    }

    async fn write(&self, purchase: &InstallPlan, step: &Step) -> Result<WaitTarget, Error> {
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
            return Ok(WaitTarget::ready(&self.store.save(planned).await?, None));
        };
        let mut package = Package::clone(planned);
        // The controller writes the status meanwhile, which is no reason to fail.
        while (&package.spec, &package.metadata.annotations)
            != (&old.spec, &old.metadata.annotations)
        {
            match self.store.save(&package).await {
                Ok(saved) => return Ok(WaitTarget::ready(&saved, outdated)),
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
        Ok(WaitTarget::ready(old, outdated))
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

/// Makes a step one from this version and build, which the resolver may not have been told of.
fn start_from(step: &mut Step, version: &Version, build: u32) {
    step.action = match (&step.to, step.spec.build).cmp(&(version, build)) {
        std::cmp::Ordering::Less => Action::Downgrade,
        std::cmp::Ordering::Equal => Action::Keep,
        std::cmp::Ordering::Greater => Action::Upgrade,
    };
    step.from = Some(version.clone());
}

/// Writes into a Package what makes the controller select the step's version.
fn aim(
    package: &mut Package,
    step: &Step,
    order: &InstallRequest,
    terms: &Terms<'_>,
    world: &World,
) {
    let (name, member) = (&step.name, world.get(&step.name));
    let request = terms.requests.get(name);
    let constrained = request.is_some_and(|request| !request.constraint.is_any());
    let source = member.and_then(|member| member.source.as_ref());
    let spec = &mut package.spec;
    if member.is_some_and(|member| member.hand_written().is_some()) && !constrained {
        (spec.version, spec.build) = (String::new(), None);
    } else if terms.staying.contains(name) {
        // After a rollback the constraint still leads to the version that was left.
        if let Some(left) = source.map(|source| &source.spec) {
            if !meets(&left.version, step.to.as_str()) {
                (spec.version, spec.build) = (step.to.to_string(), None);
            } else if left.build != step.spec.build {
                (spec.version, spec.build) = (step.to.to_string(), Some(step.spec.build));
            }
        }
    } else {
        if step.action != Action::Keep || constrained || !meets(step.to.as_str(), &spec.version) {
            spec.version = step.constraint.to_string();
        }
        if request.is_some() && (!spec.hold || order.build.is_some()) {
            spec.build = order.build;
        }
    }
    let named = request.and_then(|request| request.repository.as_ref());
    // One whose subscription has ended moves only by its owner's word.
    let homeless = request.is_some() && source.is_some() && terms.home(name).is_none();
    let heir = step
        .repository
        .as_ref()
        .filter(|_| homeless && !terms.staying.contains(name));
    if let Some(repository) = named.or(order.suppliers.get(name)).or(heir) {
        spec.repository.clone_from(repository);
    }
    if let Some(member) = member.filter(|_| terms.leaving.contains(name)) {
        package.annotate(keys::LEAVE, &member.digest);
    }
}

fn package_for(
    step: &Step,
    order: &InstallRequest,
    terms: &Terms<'_>,
    adoption: &Adoption,
    world: &World,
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
    let request = terms.requests.get(&step.name);
    // Any change would end its rollback.
    if request.is_none() && step.action == Action::Keep && package.reason() == reason::ROLLED_BACK {
        return Ok(package);
    }
    aim(&mut package, step, order, terms, world);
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
        Some(_) => {
            package
                .metadata
                .annotations
                .iter_mut()
                .for_each(|annotations| drop(annotations.remove(keys::DEPENDENCY)));
            if order.adopt.is_some() {
                package.annotate(keys::ADOPT, "true");
                adoption
                    .releases
                    .iter()
                    .for_each(|adopted| adopted.enter(&mut package));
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
