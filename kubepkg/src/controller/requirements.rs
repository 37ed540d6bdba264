//! Buying what a package requires, for a Package that asks for that.

use std::collections::BTreeSet;

use pricelist::resolve::{Action, Notice, Problem, Request, resolve};
use serde_json::json;

use super::actor::Actor;
use super::context::Standing;
use crate::api::{Package, PackageSpec, keys, reason};
use crate::cluster::ApiError;
use crate::engine::Fault;
use crate::world::{Member, meets};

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

    /// Creates the Packages that this one lacks, and all that they need in turn.
    pub async fn buy_requirements(
        &self,
        package: &Package,
        member: &Member,
        apis: &BTreeSet<String>,
    ) -> Result<(), Fault> {
        let context = &self.context;
        let (catalog, problem) = {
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
            let mut installed = world.installed();
            installed
                .iter_mut()
                .filter(|one| one.name == self.name)
                .for_each(|one| one.fixed = true);
            let request = Request {
                name: self.name.clone(),
                ..Request::default()
            };
            let ignore = package.spec.ignore_dependencies.clone();
            (
                supplies.catalog(),
                Problem {
                    requests: vec![request],
                    installed,
                    ignore,
                    served_apis: apis.clone(),
                },
            )
        };
        let plan = crate::compute(move || resolve(&catalog, &problem)).await;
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
