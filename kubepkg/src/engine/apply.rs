//! Applying one object, and who yields when a field has another manager.

use serde_json::Value;

use super::health;
use super::ownership::{inherit_from_helm, replicas_are_ours, set_by_scaler};
use super::{Match, Matches, Work};
use crate::cluster::{ApiError, Apply, Live, MANAGER, Resource, View};
use crate::object::{split_api_version, text};
use crate::record::Manifest;

const REPLICAS: &str = ".spec.replicas";

/// An applied object, and whether it is new.
pub type Applied = Result<(Live, bool), ApiError>;

impl Work<'_> {
    /// Whether the object is known to be what the manifest asks for.
    pub(super) fn settled(&self, manifest: &Manifest, matches: &Matches) -> bool {
        let seen = self.engine.sight.get(&manifest.key);
        let seen = seen.filter(|seen| !matches!(seen.health, health::Health::Failed(_)));
        let now = seen.map(|seen| Match {
            digest: manifest.digest,
            fields: seen.fields,
        });
        now.is_some() && matches.get(&manifest.key) == now.as_ref()
    }

    /// Whether it is a Job that has failed, and so is made anew rather than changed.
    pub(crate) async fn has_failed(
        &self,
        resource: &Resource,
        manifest: &Manifest,
    ) -> Result<bool, ApiError> {
        if !manifest.runs_once() {
            return Ok(false);
        }
        let live = self
            .engine
            .cluster
            .get(&resource.path_of(&manifest.key), View::Whole)
            .await?;
        Ok(live.is_some_and(|live| {
            matches!(health::assess(resource, &live), health::Health::Failed(_))
        }))
    }

    /// Whether the manifest's replicas have passed to an autoscaler.
    pub(super) async fn autoscaled(
        &self,
        manifest: &Manifest,
        live: &Live,
    ) -> Result<bool, ApiError> {
        if replicas_are_ours(&live.metadata) || replicas(manifest).is_none() {
            return Ok(false);
        }
        if set_by_scaler(&live.metadata) {
            return Ok(true);
        }
        let key = &manifest.key;
        let kind = Resource::new(
            "autoscaling/v2",
            "HorizontalPodAutoscaler",
            "horizontalpodautoscalers",
            true,
        );
        let scalers = self
            .engine
            .cluster
            .list(&kind.collection(&key.namespace), &[], View::Whole)
            .await?;
        Ok(scalers.iter().any(|scaler| {
            let target = &scaler.data["spec"]["scaleTargetRef"];
            let (group, _) = split_api_version(text(&target["apiVersion"]));
            (group, text(&target["kind"])) == key.sort() && target["name"] == key.name
        }))
    }

    /// Applies a manifest. A field is taken from another manager only when adopting, or when it was
    /// ours in the last good revision and drift is repaired.
    pub(crate) async fn apply(
        &self,
        resource: &Resource,
        manifest: &Manifest,
        adopt: bool,
        dry_run: bool,
    ) -> Applied {
        let (cluster, path) = (&self.engine.cluster, resource.path_of(&manifest.key));
        let view = if dry_run {
            View::Metadata
        } else {
            health::view(resource)
        };
        let gently = Apply {
            force: false,
            dry_run,
            view,
        };
        if adopt && !dry_run {
            let live = cluster.get(&path, View::Metadata).await?;
            if let Some(patch) = live.and_then(|live| inherit_from_helm(&live.metadata)) {
                cluster.patch(&path, &patch, View::Metadata).await?;
            }
        }
        let refusal = match cluster.apply(&path, manifest.body.get(), gently).await {
            Err(refusal) if !refusal.conflicts().is_empty() => refusal,
            outcome => return outcome,
        };
        let myself = format!("conflict with \"{MANAGER}\"");
        let mut contested = refusal.conflicts();
        contested.retain(|(_, rival)| !rival.starts_with(&myself));
        let mut body = manifest.body.get().to_owned();
        let before = self
            .previous
            .and_then(|record| record.objects().find(|old| old.key == manifest.key));
        if !adopt
            && contested.iter().any(|(field, _)| *field == REPLICAS)
            && let Some(live) = cluster.get(&path, View::Metadata).await?
            && self.autoscaled(manifest, &live).await?
        {
            contested.retain(|(field, _)| *field != REPLICAS);
            // A new number is an order; the same number again is not.
            if before.is_none_or(|before| replicas(before) == replicas(manifest)) {
                body = without_replicas(manifest);
            }
        }
        let ours = match before {
            _ if adopt || contested.is_empty() => true,
            // CRDs are often created by hand ahead of their operator.
            None => manifest.key.is_crd(),
            Some(before) if self.spec.repairs_drift() => {
                let probe = Apply {
                    force: false,
                    dry_run: true,
                    view: View::Metadata,
                };
                let drift = cluster.apply(&path, before.body.get(), probe).await.err();
                let drifted = drift.as_ref().map(ApiError::conflicts).unwrap_or_default();
                contested.iter().all(|conflict| drifted.contains(conflict))
            }
            Some(_) => false,
        };
        if !ours {
            return Err(refusal);
        }
        cluster
            .apply(
                &path,
                &body,
                Apply {
                    force: true,
                    ..gently
                },
            )
            .await
    }
}

pub fn replicas(manifest: &Manifest) -> Option<Value> {
    manifest.value().pointer("/spec/replicas").cloned()
}

pub fn without_replicas(manifest: &Manifest) -> String {
    let mut body = manifest.value();
    if let Some(Value::Object(spec)) = body.get_mut("spec") {
        spec.remove("replicas");
    }
    body.to_string()
}

/// A refusal in a sentence that names the object and the way out.
pub fn explain(manifest: &Manifest, error: &ApiError, package: &str) -> String {
    let cause = match error.conflicts().as_slice() {
        [] => cause_of_refusal(manifest, error),
        _ => contested_fields(error, package),
    };
    format!("{}: {cause}", manifest.key)
}

/// The fields of a conflict, their managers, and the way out.
pub fn contested_fields(error: &ApiError, package: &str) -> String {
    let conflicts = Vec::from_iter(error.conflicts().into_iter().map(|(field, rival)| {
        format!(
            "{field} is managed by {}",
            rival.trim_start_matches("conflict with ")
        )
    }));
    format!(
        "{}; {}",
        crate::api::some_of(&conflicts, ", "),
        adoption_hint(package)
    )
}

/// The server quotes a wrong value, which for a Secret must not reach a status.
pub fn cause_of_refusal(manifest: &Manifest, error: &ApiError) -> String {
    let message = error.to_string();
    let cause = message
        .split_once(", got ")
        .filter(|_| manifest.key.is_secret());
    crate::api::shorten(cause.map_or(&message, |(cause, _)| cause), 700)
}

pub fn adoption_hint(package: &str) -> String {
    format!("to take it over, run `kubepkg adopt {package}`")
}
