//! Planning an install.

use std::collections::BTreeMap;
use std::sync::Arc;

use pricelist::resolve::{Action, Request, Step};
use pricelist::{Version, resolve};
use wording::{Message, message};

use super::adopt::Adoption;
use super::resolution::{LOCAL, Resolution};
use super::{Adopted, Error, Indexes, InstallRequest, Manager, Row, Unpublished, nonce, releases};
use crate::api::{Package, PackageSpec, Source, keys, reason};
use crate::graph::{PackageGraph, meets, required_by};
use crate::render::{Passed, layout};

/// A plan, with the Packages that carry it out.
#[derive(Clone)]
pub struct InstallPlan {
    /// Requirements come before the packages that need them.
    pub steps: Vec<Step>,
    /// What to tell the user.
    pub notices: Vec<Message>,
    pub(super) adoption: Adoption,
    pub(super) builds: BTreeMap<String, u32>,
    pub(super) indexes: Indexes,
    pub(super) before: PackageGraph,
    pub(super) after: PackageGraph,
    pub(super) unpublished: Vec<Unpublished>,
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
        let state = |graph: &PackageGraph| {
            graph.get(&step.name).and_then(|member| {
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
        indexes: Indexes,
    ) -> Result<InstallPlan, Error> {
        if order.requests.len() != 1 && !order.settings.is_empty() {
            return Err(Error::Invalid(message!("values-for-one")));
        }
        if order.requests.len() != 1 && order.build.is_some() {
            return Err(Error::Invalid(message!("build-for-one")));
        }
        if order.requests.len() != 1 && order.placement != Default::default() {
            return Err(Error::Invalid(message!("placement-for-one")));
        }
        let before = self.graph().await?;
        for chart in order.unpublished.iter().filter(|one| one.from_chart) {
            // As in Helm. Only a kubeconfig that names no namespace leaves it open where the chart is.
            let usual = self.store.cluster.default_namespace();
            if usual != "default" || before.package(&chart.name).is_none() {
                (order.placement.namespace).get_or_insert_with(|| usual.to_owned());
            }
        }
        for request in &order.requests {
            check_identity(&request.name, &order, &before)?;
        }
        for unpublished in &order.unpublished {
            self.check_chart_names(unpublished, &before).await?;
        }
        let mut graph = before.clone();
        for Unpublished { name, spec, .. } in &order.unpublished {
            graph.update(name, |member| {
                member.source = Some(Arc::new(Source::new(name, spec.clone())))
            });
        }
        let known = |request: &Request| {
            let member = graph.get(&request.name);
            member.is_some_and(|member| member.package.is_some() || member.hand_written().is_some())
        };
        if !order.requests.iter().all(known) {
            indexes.any()?;
        }
        let mut resolution = Resolution::new(&order, &indexes, &graph)?;
        let adoption = self
            .find_adoption(&mut order, &mut resolution, &indexes, &graph)
            .await?;
        if adoption.releases.iter().any(|one| one.secret.is_some())
            && order.placement.service_account.is_some()
        {
            return Err(message!("adopt-as-account").into());
        }
        let names = graph.wanted().map(|(name, _)| name);
        let mut present =
            BTreeMap::from_iter(names.filter_map(|name| Some((name, resolution.current(name)?))));
        for Unpublished { name, .. } in &order.unpublished {
            let old = before.get(name).and_then(|member| member.source.as_ref());
            if let Some((old, now)) = old.zip(present.get_mut(name.as_str())) {
                now.0 = old.spec.parsed_version().unwrap_or(now.0.clone());
            }
        }
        let (catalog, mut problem) = resolution.problem(&order)?;
        problem
            .served_apis
            .clone_from(self.store.cluster.discovery().await?.api_versions());
        let mut plan = resolve::resolve(&catalog, &problem)?;
        let (mut after, mut builds) = (graph.clone(), BTreeMap::new());
        for step in &mut plan.steps {
            step.repository.take_if(|name| name == LOCAL);
            if step.action == Action::Install {
                resolution.unambiguous(&step.name)?;
            }
            if let Some((version, build)) = present.get(step.name.as_str()) {
                start_from(step, version, *build);
                builds.insert(step.name.clone(), *build);
            }
            let package = package_for(step, &order, &resolution, &adoption, &graph)?;
            let package = leaving_old_chart(package, &before, &graph);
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
            notices: plan.notices.iter().map(wording::Worded::message).collect(),
            adoption,
            builds,
            indexes,
            before,
            after,
            unpublished: order.unpublished,
        })
    }

    /// Refuses a chart whose templates would see its own name where the installed ones saw its key
    /// in the recipe. Most charts name and select their objects by it.
    async fn check_chart_names(
        &self,
        new: &Unpublished,
        graph: &PackageGraph,
    ) -> Result<(), Error> {
        let placed = graph.package(&new.name).and_then(|package| {
            let variant = new.spec.variant(package.spec.variant())?;
            layout(variant, package, &Passed::new()).ok()
        });
        for placed in placed.unwrap_or_default() {
            if let Some(chart) = &placed.component.chart
                && let Some(own) = new.renamed.get(&chart.name)
                && let Some(running) =
                    releases::running(&self.store.cluster, &placed.release).await?
                && running.chart == chart.name
            {
                let (package, name) = (&new.name, &chart.name);
                return Err(message!("installed-chart-renamed", package, name, own).into());
            }
        }
        Ok(())
    }
}

/// Refuses a request that would turn an installed package into another, or move it. With Helm the
/// same words make a second release, and here they would delete the first.
fn check_identity(name: &str, order: &InstallRequest, graph: &PackageGraph) -> Result<(), Message> {
    let Some((member, package)) = graph.get(name).zip(graph.package(name)) else {
        return Ok(());
    };
    let (placement, actual) = (&order.placement, package.published_name());
    let source = member.source.as_ref();
    let was_chart = source.is_some_and(|source| source.label(keys::FROM_CHART).is_some());
    let is_chart = order
        .unpublished
        .iter()
        .any(|one| one.name == name && one.from_chart);
    let is_applied = package.status.current_revision > 0;
    if (placement.instance_of.as_ref()).is_some_and(|of| of != actual || was_chart)
        || is_chart && !was_chart && is_applied
    {
        return Err(message!("name-taken", name));
    }
    // Its source is still the chart that was left.
    if was_chart && !is_chart && package.reason() == reason::ROLLED_BACK {
        return Err(message!("chart-needed", name));
    }
    let variant = source.and_then(|source| source.spec.variant(package.spec.variant()));
    let placed = variant.and_then(|variant| layout(variant, package, &Passed::new()).ok());
    let mut namespaces = placed.iter().flatten().map(|one| &one.release.namespace);
    let wanted = placement.namespace.as_ref().filter(|_| is_applied);
    match namespaces.find(|namespace| wanted.is_some_and(|wanted| wanted != *namespace)) {
        Some(namespace) => Err(message!("installed-elsewhere", name, namespace)),
        None => Ok(()),
    }
}

/// New values and a new unpublished chart are two writes. The Package goes first, and names the
/// chart that its values are not meant for.
fn leaving_old_chart(mut package: Package, before: &PackageGraph, after: &PackageGraph) -> Package {
    let name = package.name().to_owned();
    let old = before
        .get(&name)
        .filter(|old| old.package.is_some() && old.hand_written().is_some());
    if let Some((old, new)) = old.zip(after.get(&name)) {
        if old.digest != new.digest {
            package.annotate(keys::LEAVE, &old.digest);
        } else if package.annotation(keys::LEAVE) == Some(&old.digest) {
            package.annotate(keys::LEAVE, "");
        }
    }
    package
}

/// Makes a step one from this version and build, which the resolver may not have been told of.
pub(super) fn start_from(step: &mut Step, version: &Version, build: u32) {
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
    resolution: &Resolution<'_>,
    graph: &PackageGraph,
) {
    let (name, member) = (&step.name, graph.get(&step.name));
    let request = resolution.requests.get(name);
    let constrained = request.is_some_and(|request| !request.constraint.is_any());
    let source = member.and_then(|member| member.source.as_ref());
    let spec = &mut package.spec;
    if member.is_some_and(|member| member.hand_written().is_some()) && !constrained {
        (spec.version, spec.build) = (String::new(), None);
    } else if resolution.staying.contains(name) {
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
    let origin_is_gone = request.is_some() && source.is_some() && resolution.origin(name).is_none();
    let successor = step
        .repository
        .as_ref()
        .filter(|_| origin_is_gone && !resolution.staying.contains(name));
    if let Some(repository) = named.or(order.repositories.get(name)).or(successor) {
        spec.repository.clone_from(repository);
    }
    if let Some(member) = member.filter(|_| resolution.leaving.contains(name)) {
        package.annotate(keys::LEAVE, &member.digest);
    }
}

fn package_for(
    step: &Step,
    order: &InstallRequest,
    resolution: &Resolution<'_>,
    adoption: &Adoption,
    graph: &PackageGraph,
) -> Result<Package, Error> {
    let old = graph.package(&step.name);
    if old.is_some_and(|old| old.deleting()) {
        return Err(Error::Invalid(message!(
            "still-being-removed",
            name = step.name
        )));
    }
    let mut package = old.map_or_else(
        || Package::new(&step.name, PackageSpec::default()),
        |old| Package::clone(old),
    );
    let request = resolution.requests.get(&step.name);
    // Any change would end its rollback.
    if request.is_none() && step.action == Action::Keep && package.reason() == reason::ROLLED_BACK {
        return Ok(package);
    }
    aim(&mut package, step, order, resolution, graph);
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
            order.placement.enter(&mut package);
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
            layout(&variant, &package, &Passed::new())?;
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
