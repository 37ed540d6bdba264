//! What the user is told before an install: what it does to objects, and what if it fails.

use std::sync::Arc;

use pricelist::resolve::Step;
use serde::Serialize;

use super::adopt::obstacle;
use super::rendering::Renderer;
use super::{Error, InstallPlan, Manager};
use crate::Access;
use crate::api::Package;
use crate::change_set::{ChangeSet, Effect, FieldChange, ObjectChange};
use crate::graph::PackageGraph;
use crate::render::values::merge;
use crate::render::values_from::Mask;
use crate::render::{Passed, layout};

/// What an adoption does only if it is told to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Loss {
    /// An object is deleted.
    Delete,
    /// Pods are replaced or stopped.
    Restart,
    /// What a Secret holds is replaced or dropped.
    Overwrite,
}

/// What follows if a change to an installed package fails.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Remediation {
    /// The last good revision is restored.
    Automatic,
    /// It stays, since the version does not say `rollback.safe`.
    NotSafe,
    /// It stays, since the Package has `upgrade.atomic: false`.
    NotAtomic,
    /// It stays, since a component moves to another release.
    ReleaseMoves,
}

impl ObjectChange {
    /// What is lost by it, if anything is.
    pub fn loss(&self) -> Option<Loss> {
        let fields = match &self.effect {
            Effect::Delete => return Some(Loss::Delete),
            Effect::Update(fields) => fields,
            _ => return None,
        };
        let kind = self.kind.as_str();
        // The dry run gave no answer, so any field may change.
        if fields.is_empty() {
            return match kind {
                "Secret" => Some(Loss::Overwrite),
                "Deployment" | "StatefulSet" | "DaemonSet" | "Pod" => Some(Loss::Restart),
                _ => None,
            };
        }
        fields.iter().find_map(
            |FieldChange {
                 path,
                 before,
                 after,
             }| {
                let under = |field| {
                    path.strip_prefix(field)
                        .is_some_and(|rest: &str| rest.is_empty() || rest.starts_with(['.', '[']))
                };
                let [was, becomes] = [before, after].map(|count| count.as_ref()?.as_u64());
                match kind {
                    "Secret" => (under("data") && before.is_some()).then_some(Loss::Overwrite),
                    "Pod" => under("spec").then_some(Loss::Restart),
                    _ => (under("spec.template") || under("spec.replicas") && becomes < was)
                        .then_some(Loss::Restart),
                }
            },
        )
    }
}

impl InstallPlan {
    /// The installed package that a step changes.
    fn changed(&self, step: &Step) -> Option<&Arc<Package>> {
        let old = self.before.package(&step.name);
        old.filter(|old| !old.status.version.is_empty() && self.changes(step))
    }

    /// What follows if the step fails; nothing for a package that has no good revision to go back to.
    pub fn remediation(&self, step: &Step) -> Option<Remediation> {
        self.changed(step)?;
        let releases = |graph: &PackageGraph| {
            let member = graph.get(&step.name)?;
            let package = member.package.as_ref()?;
            let variant = member
                .source
                .as_ref()?
                .spec
                .variant(package.spec.variant())?;
            let placed = layout(variant, package, &Passed::new()).ok()?.into_iter();
            Some(Vec::from_iter(
                placed.map(|one| (one.component.name.clone(), one.release)),
            ))
        };
        let [old, new] =
            [&self.before, &self.after].map(|graph| releases(graph).unwrap_or_default());
        let moves = old
            .iter()
            .any(|old| new.iter().any(|new| old.0 == new.0 && old.1 != new.1));
        Some(match self.after.package(&step.name)?.spec.atomic() {
            false => Remediation::NotAtomic,
            true if !step.spec.rollback_safe() => Remediation::NotSafe,
            true if moves => Remediation::ReleaseMoves,
            true => Remediation::Automatic,
        })
    }

    /// The part of it that changes packages with a revision, even a failed one. Only those can lose anything.
    #[must_use]
    pub fn upgrades(&self) -> Self {
        let mut part = self.clone();
        part.steps.retain(|step| {
            let old = self.before.package(&step.name);
            old.is_some_and(|old| old.status.current_revision > 0) && self.changes(step)
        });
        part
    }

    /// Whether carrying it out would change anything.
    pub fn has_changes(&self) -> bool {
        self.steps.iter().any(|step| self.changes(step))
    }

    /// Whether an adoption with these changes would find nothing to take, and so be an install.
    pub fn adopts_nothing(&self, changes: &[ObjectChange]) -> bool {
        let name = &self.adoption.package;
        let old = self.before.package(name);
        let mut own = changes.iter().filter(|change| change.package == *name);
        self.adoption.releases.is_empty()
            && old.is_none_or(|old| old.status.current_revision == 0 && obstacle(old).is_none())
            && own.all(|change| matches!(change.effect, Effect::Create | Effect::Hook(_)))
    }

    /// The same with the adopted values in the Package, for rendering before their Secrets exist.
    fn with_values_in_place(&self) -> Self {
        let mut copy = self.clone();
        for adopted in &self.adoption.releases {
            copy.after.update(&self.adoption.package, |member| {
                let Some(package) = member.package.as_mut().map(Arc::make_mut) else {
                    return;
                };
                let settings = package
                    .spec
                    .components
                    .entry(adopted.component.clone())
                    .or_default();
                settings
                    .values_from
                    .retain(|one| Some(&one.name) != adopted.secret.as_ref());
                let mut values = adopted.running.values.clone();
                merge(
                    &mut values,
                    &settings.values.take().unwrap_or_default().into(),
                );
                settings.values = values.as_object().cloned();
            });
        }
        copy
    }
}

impl Manager {
    /// What the plan would do to each object, with the values that Secrets give masked.
    pub async fn preview(&self, plan: &InstallPlan, access: &Access) -> Result<ChangeSet, Error> {
        let (cluster, mut all) = (&self.store.cluster, Vec::new());
        let in_place = plan.with_values_in_place();
        let renderer = Renderer::new(self, &in_place, access).await?;
        let mut outcome = self.diff(&in_place, &renderer).await;
        for step in plan.steps.iter().filter(|step| plan.changes(step)) {
            for graph in [&plan.before, &plan.after] {
                let Some(package) = graph.package(&step.name) else {
                    continue;
                };
                let mut mask = Mask::of(cluster, package).await;
                mask.add(package, &renderer.platform);
                for adopted in &plan.adoption.releases {
                    mask.add(package, &adopted.running.values);
                }
                all.extend(Some(mask).filter(|mask| !mask.is_empty()));
            }
        }
        for mask in &all {
            match &mut outcome {
                Ok(changes) => mask.changes(changes),
                Err(Error::Invalid(cause)) => *cause = mask.message(cause.clone()),
                Err(_) => {}
            }
        }
        outcome
    }
}
