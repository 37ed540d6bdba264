//! Installing what a package requires, for a Package that asks for that.

use std::collections::BTreeSet;

use cluster::ApiError;
use pricelist::resolve::{
    Action, Installed, Notice, Plan, Problem, Request, Step, Unsatisfiable, resolve,
};
use serde_json::json;
use wording::{Worded, message};

use super::Reconciler;
use crate::api::{Package, PackageSpec, keys, reason};
use crate::controller::context::IndexStatus;
use crate::failure::ReconcileError;
use crate::graph::{Member, PackageGraph, meets};
use crate::phrases::with_remarks;

/// The installed packages that a step names, and, if it moves, those that name it.
fn neighbours(graph: &PackageGraph, step: &Step) -> Vec<String> {
    let needs = step
        .spec
        .variant(&step.variant)
        .map(|variant| variant.requirements());
    let needs = needs.iter().flatten().map(|need| need.target());
    let named = needs.chain(step.spec.conflicts.iter().map(String::as_str));
    let offered = step.spec.provides.iter().chain([&step.name]);
    let naming = offered
        .filter(|_| step.action != Action::Keep)
        .flat_map(|name| graph.referrers(name));
    let all = named.flat_map(|name| graph.providers(name)).chain(naming);
    all.map(|(name, _)| name.to_owned()).collect()
}

impl Reconciler {
    /// Keeps the constraint of a package that was installed for others in step with what they ask for.
    /// Tells whether it changed.
    pub async fn follow_requirers(&self, package: &Package) -> Result<bool, ApiError> {
        let wanted = {
            let graph = self.context.graph();
            let Some(member) = graph
                .get(&self.name)
                .filter(|member| member.managed() && graph.demands(&self.name).next().is_some())
            else {
                return Ok(false);
            };
            let wanted = graph.demanded(&self.name).to_string();
            // The resolver bounds a package whose newest version would not fit the others.
            let bounded = package.spec.version.contains("<=")
                && member
                    .source
                    .as_ref()
                    .is_none_or(|source| meets(&source.spec.version, &wanted));
            if bounded || wanted == package.spec.version {
                return Ok(false);
            }
            wanted
        };
        let patch = json!({"metadata": {"resourceVersion": package.metadata.resource_version}, "spec": {"version": wanted}});
        self.context
            .update_package(self.context.store.patch(&self.name, &patch).await?, false);
        Ok(true)
    }

    /// Resolves among the installed packages that turn out to matter, so that the cost does not grow
    /// with the cluster. Only a refusal needs them all.
    async fn plan_requirements(
        &self,
        package: &Package,
        apis: &BTreeSet<String>,
    ) -> Result<Plan, Unsatisfiable> {
        let solve = |mut installed: Vec<Installed>| {
            for one in &mut installed {
                one.fixed |= one.name == self.name;
            }
            let request = Request {
                name: self.name.clone(),
                ..Request::default()
            };
            let problem = Problem {
                requests: vec![request],
                installed,
                ignore: package.spec.ignore_dependencies.clone(),
                served_apis: apis.clone(),
            };
            let catalog = self.context.repositories().catalog();
            crate::compute(move || resolve(&catalog, &problem))
        };
        let mut known = BTreeSet::from_iter(self.context.graph().related(&self.name));
        known.insert(self.name.clone());
        loop {
            let installed = {
                let graph = self.context.graph();
                Vec::from_iter(known.iter().filter_map(|name| graph.describe(name)))
            };
            let Ok(plan) = solve(installed).await else {
                let all = self.context.graph().installed();
                return solve(all).await;
            };
            let count = known.len();
            for step in &plan.steps {
                known.extend(neighbours(&self.context.graph(), step));
            }
            if known.len() == count {
                return Ok(plan);
            }
        }
    }

    /// Creates the Packages that this one lacks, and all that they need in turn.
    pub async fn install_requirements(
        &self,
        package: &Package,
        member: &Member,
        apis: &BTreeSet<String>,
    ) -> Result<(), ReconcileError> {
        let context = &self.context;
        {
            let (graph, repositories) = (context.graph(), context.repositories());
            let served = |target: &str| {
                target
                    .strip_prefix("api:")
                    .is_some_and(|api| apis.contains(api))
            };
            let present = |target: &str| {
                served(target)
                    || graph
                        .providers(target)
                        .any(|(_, them)| them.package.is_some())
            };
            let lacking = member
                .needs
                .iter()
                .any(|need| !need.optional && !present(need.target()));
            let untried = repositories
                .0
                .values()
                .any(|repo| repo.index.is_none() && repo.index_status == IndexStatus::Untried);
            // What it ordered would be applied with the controller's rights.
            let may_order =
                package.flag(keys::INSTALL_REQUIREMENTS) && package.spec.service_account.is_none();
            if !may_order || !lacking || untried {
                return Ok(());
            }
        }
        let plan = self.plan_requirements(package, apis).await;
        let plan = plan.map_err(|why| {
            ReconcileError::refused(
                reason::REQUIREMENTS_NOT_MET,
                message!("cannot-buy-requirements", why),
            )
        })?;
        for step in plan.steps.iter().filter(|step| {
            step.action == Action::Install && context.graph().package(&step.name).is_none()
        }) {
            let mut required = Package::new(&step.name, PackageSpec::default());
            required.spec.version = step.constraint.to_string();
            required
                .spec
                .ignore_dependencies
                .clone_from(&package.spec.ignore_dependencies);
            if step.variant != required.spec.variant() {
                required.spec.variant.clone_from(&step.variant);
            }
            required.annotate(keys::INSTALL_REQUIREMENTS, "true");
            required.annotate(keys::DEPENDENCY, crate::graph::required_by(step));
            match context.store.save(&required).await {
                Err(error) if error.is(409) => continue,
                outcome => drop(outcome?),
            }
            let about = |notice: &&Notice| matches!(notice, Notice::Prerelease { package, .. } | Notice::HeldBack { package, .. } if *package == step.name);
            let notices = plan.notices.iter().filter(about).map(Worded::message);
            context.event(
                package,
                true,
                "RequirementOrdered",
                &with_remarks(
                    message!("ordered", name = step.name, version = step.to),
                    notices,
                ),
            );
        }
        Ok(())
    }
}
