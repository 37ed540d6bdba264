//! Buying what a package requires, for a Package that asks for that.

use std::collections::BTreeSet;

use cluster::ApiError;
use pricelist::resolve::{
    Action, Installed, Notice, Plan, Problem, Request, Step, Unsatisfiable, resolve,
};
use serde_json::json;

use super::actor::Actor;
use super::context::Standing;
use crate::api::{Package, PackageSpec, keys, reason};
use crate::engine::Fault;
use crate::world::{Member, World, meets};

/// The installed packages that a step names, and, if it moves, those that name it.
fn neighbours(world: &World, step: &Step) -> Vec<String> {
    let needs = step
        .spec
        .variant(&step.variant)
        .map(|variant| variant.requirements());
    let needs = needs.iter().flatten().map(|need| need.target());
    let named = needs.chain(step.spec.conflicts.iter().map(String::as_str));
    let offered = step.spec.provides.iter().chain([&step.name]);
    let naming = offered
        .filter(|_| step.action != Action::Keep)
        .flat_map(|name| world.mentioners(name));
    let all = named.flat_map(|name| world.providers(name)).chain(naming);
    all.map(|(name, _)| name.to_owned()).collect()
}

impl Actor {
    /// Keeps the constraint of a package that was bought for others in step with what they ask for.
    /// Tells whether it changed.
    pub async fn follow_requirers(&self, package: &Package) -> Result<bool, ApiError> {
        let wanted = {
            let world = self.context.world();
            let Some(member) = world
                .get(&self.name)
                .filter(|member| member.managed() && world.demands(&self.name).next().is_some())
            else {
                return Ok(false);
            };
            let wanted = world.demanded(&self.name).to_string();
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
            .heard_of_package(self.context.store.patch(&self.name, &patch).await?, false);
        Ok(true)
    }

    /// Resolves among the installed packages that turn out to matter, so that the cost does not grow
    /// with the cluster. Only a refusal needs them all.
    async fn plan_purchase(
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
            let catalog = self.context.supplies().catalog();
            crate::compute(move || resolve(&catalog, &problem))
        };
        let mut known = BTreeSet::from_iter(self.context.world().related(&self.name));
        known.insert(self.name.clone());
        loop {
            let installed = {
                let world = self.context.world();
                Vec::from_iter(known.iter().filter_map(|name| world.describe(name)))
            };
            let Ok(plan) = solve(installed).await else {
                let all = self.context.world().installed();
                return solve(all).await;
            };
            let count = known.len();
            for step in &plan.steps {
                known.extend(neighbours(&self.context.world(), step));
            }
            if known.len() == count {
                return Ok(plan);
            }
        }
    }

    /// Creates the Packages that this one lacks, and all that they need in turn.
    pub async fn buy_requirements(
        &self,
        package: &Package,
        member: &Member,
        apis: &BTreeSet<String>,
    ) -> Result<(), Fault> {
        let context = &self.context;
        {
            let (world, supplies) = (context.world(), context.supplies());
            let served = |target: &str| {
                target
                    .strip_prefix("api:")
                    .is_some_and(|api| apis.contains(api))
            };
            let present = |target: &str| {
                served(target)
                    || world
                        .providers(target)
                        .any(|(_, them)| them.package.is_some())
            };
            let lacking = member
                .needs
                .iter()
                .any(|need| !need.optional && !present(need.target()));
            let untried = supplies
                .0
                .values()
                .any(|supply| supply.index.is_none() && supply.standing == Standing::Untried);
            if !package.flag(keys::INSTALL_REQUIREMENTS) || !lacking || untried {
                return Ok(());
            }
        }
        let plan = self.plan_purchase(package, apis).await;
        let plan = plan.map_err(|why| {
            Fault::Refused(
                reason::REQUIREMENTS_NOT_MET,
                format!("its requirements cannot be bought: {why}"),
            )
        })?;
        for step in plan.steps.iter().filter(|step| {
            step.action == Action::Install && context.world().package(&step.name).is_none()
        }) {
            let mut bought = Package::new(&step.name, PackageSpec::default());
            bought.spec.version = step.constraint.to_string();
            bought
                .spec
                .ignore_dependencies
                .clone_from(&package.spec.ignore_dependencies);
            if step.variant != bought.spec.variant() {
                bought.spec.variant.clone_from(&step.variant);
            }
            bought.annotate(keys::INSTALL_REQUIREMENTS, "true");
            bought.annotate(keys::DEPENDENCY, crate::ops::required_by(step));
            match context.store.save(&bought).await {
                Err(error) if error.is(409) => continue,
                outcome => drop(outcome?),
            }
            let about = |notice: &&Notice| matches!(notice, Notice::Prerelease { package, .. } | Notice::HeldBack { package, .. } if *package == step.name);
            let notices: String = plan
                .notices
                .iter()
                .filter(about)
                .map(|notice| format!("; {notice}"))
                .collect();
            context.event(
                package,
                true,
                "RequirementOrdered",
                &format!("ordered {} {}{notices}", step.name, step.to),
            );
        }
        Ok(())
    }
}
