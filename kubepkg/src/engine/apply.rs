//! Applying one object, and who yields when a field has another manager.

use std::borrow::Cow;

use cluster::object::{Key, split_api_version, text};
use cluster::{ApiError, Apply, Live, Resource, View, health};
use serde_json::{Value, json};
use wording::{Message, Worded, message};

use super::ownership::{filled_in, inherit_fields, replicas_are_ours, set_by_scaler};
use super::{Match, Matches, ResourceManager};
use crate::MANAGER;
use crate::api::reason;
use crate::failure::Refusal;
use crate::phrases::{shorten, some_of, with_remarks};
use crate::record::{IgnoredField, Manifest};

pub const TIME_TO_LIVE: &str = "ttlSecondsAfterFinished";

/// An applied object, and whether it is new.
pub type Applied = Result<(Live, bool), ApiError>;

/// What a revision takes from other managers, and what it leaves to them.
#[derive(Clone, Copy)]
pub struct FieldPolicy<'a> {
    pub adopt: bool,
    pub ignored_fields: &'a [IgnoredField],
}

impl ResourceManager<'_> {
    /// Whether the object is known to be what the manifest asks for.
    pub(crate) fn settled(&self, manifest: &Manifest, matches: &Matches) -> bool {
        let seen = self.engine.cache.get(&manifest.key);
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
            matches!(
                health::assess(resource, &live, crate::MANAGER),
                health::Health::Failed(_)
            )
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
    /// ours in the last good revision.
    pub(crate) async fn apply(
        &self,
        resource: &Resource,
        manifest: &Manifest,
        policy: FieldPolicy<'_>,
        how: Apply,
    ) -> Applied {
        let (cluster, path) = (&self.engine.cluster, resource.path_of(&manifest.key));
        if policy.adopt && !how.dry_run {
            self.inherit(&path, "helm").await?;
        }
        let special = manifest.key.group == "apps"
            || manifest.runs_once()
            || policy
                .ignored_fields
                .iter()
                .any(|ignored| ignored.key == manifest.key);
        let body = match special {
            true => Cow::Owned(
                self.read_and_fit(&path, manifest, policy, how)
                    .await?
                    .1
                    .to_string(),
            ),
            false => Cow::Borrowed(manifest.body.get()),
        };
        match cluster.apply(&path, &body, how).await {
            Err(refusal) if !refusal.conflicts().is_empty() => {
                // Boxed, since this is rare and its state is large.
                Box::pin(self.resolve_conflicts(&path, manifest, policy, how)).await
            }
            outcome => outcome,
        }
    }

    /// The object as it is now, and the body to send for it.
    async fn read_and_fit(
        &self,
        path: &str,
        manifest: &Manifest,
        policy: FieldPolicy<'_>,
        how: Apply,
    ) -> Result<(Option<Live>, Value), ApiError> {
        let live = self.engine.cluster.get(path, View::Whole).await?;
        let mut body = fit(manifest, live.as_ref(), policy.ignored_fields);
        if let Some(live) = &live {
            self.change_strategy(path, &mut body, live, how).await?;
        }
        Ok((live, body))
    }

    async fn inherit(&self, path: &str, manager: &str) -> Result<(), ApiError> {
        let live = self.engine.cluster.get(path, View::Metadata).await?;
        if let Some(patch) = live.and_then(|live| inherit_fields(&live.metadata, manager)) {
            (self.engine.cluster.patch(path, &patch, View::Metadata)).await?;
        }
        Ok(())
    }

    /// The server fills in `rollingUpdate`, refuses it beside another strategy, and lets no apply remove it.
    async fn change_strategy(
        &self,
        path: &str,
        body: &mut Value,
        live: &Live,
        how: Apply,
    ) -> Result<(), ApiError> {
        for name in ["strategy", "updateStrategy"] {
            let wanted = &body["spec"][name];
            if !matches!(text(&wanted["type"]), "Recreate" | "OnDelete") {
                continue;
            }
            let rolls = live.data["spec"][name]["rollingUpdate"].is_object()
                && wanted["rollingUpdate"].is_null();
            if how.dry_run {
                if rolls {
                    body["spec"][name]["type"] = json!("RollingUpdate");
                }
                continue;
            }
            if rolls {
                let patch =
                    json!({"spec": {name: {"type": wanted["type"], "rollingUpdate": null}}});
                (self.engine.cluster.patch(path, &patch, View::Metadata)).await?;
            }
            self.inherit(path, MANAGER).await?;
        }
        Ok(())
    }

    /// Applies a manifest some of whose fields have other managers.
    async fn resolve_conflicts(
        &self,
        path: &str,
        manifest: &Manifest,
        policy: FieldPolicy<'_>,
        how: Apply,
    ) -> Applied {
        let cluster = &self.engine.cluster;
        // The conflict shows that someone else writes to it, so an earlier reading may be stale.
        let (Some(live), mut body) = self.read_and_fit(path, manifest, policy, how).await? else {
            return cluster.apply(path, manifest.body.get(), how).await;
        };
        let before = self
            .previous
            .and_then(|record| record.objects().find(|old| old.key == manifest.key));
        // The fields that this body may not simply take.
        let mut claimed = body.clone();
        for ignored in policy
            .ignored_fields
            .iter()
            .filter(|ignored| ignored.key == manifest.key)
        {
            ignored.field.remove(&mut claimed);
        }
        if !policy.adopt && self.autoscaled(manifest, &live).await? {
            remove_from_spec(&mut claimed, "replicas");
            // A new number is an order; the same number again is not.
            if before.is_none_or(|before| replicas(before) == replicas(manifest)) {
                remove_from_spec(&mut body, "replicas");
            }
        }
        for field in self.yielded_fields(path, manifest, &body, &live).await? {
            field.remove(&mut claimed);
            let rendered = |manifest: &Manifest| field.get(&manifest.value()).cloned();
            if before.is_none_or(|before| rendered(before) == rendered(manifest)) {
                field.remove(&mut body);
            }
        }
        // An operator may have made the CRD that its package now ships.
        let free = policy.adopt || before.is_none() && manifest.key.is_crd();
        if !free && let Some(refusal) = self.conflict(path, &claimed).await {
            // What gets past the dry run and conflicts now was changed meanwhile, as by a hook.
            let drift = match before.filter(|_| self.spec.repairs_drift() || !how.dry_run) {
                Some(before) => self.conflict(path, &before.value()).await,
                None => None,
            };
            let drifted = drift.as_ref().map(ApiError::conflicts).unwrap_or_default();
            if refusal.transient() || !foreign_conflicts(&refusal).all(|one| drifted.contains(&one))
            {
                return Err(refusal);
            }
        }
        let forced = Apply { force: true, ..how };
        cluster.apply(path, &body.to_string(), forced).await
    }

    /// The refusal that a body meets because other managers have its fields, if it meets one.
    async fn conflict(&self, path: &str, body: &Value) -> Option<ApiError> {
        let probe = Apply::dry_run(View::Metadata);
        let outcome = (self.engine.cluster.apply(path, &body.to_string(), probe)).await;
        outcome
            .err()
            .filter(|error| error.transient() || foreign_conflicts(error).next().is_some())
    }

    /// Gives Jobs the time to live that was held back until their result had been seen.
    pub(super) async fn let_expire(&self, manifests: &[&Manifest]) -> Result<(), ApiError> {
        let jobs = Resource::new("batch/v1", "Job", "jobs", true);
        for manifest in manifests.iter().filter(|manifest| manifest.runs_once()) {
            if let Some(seconds) = manifest.value()["spec"].get(TIME_TO_LIVE) {
                let patch = json!({"spec": {TIME_TO_LIVE: seconds}});
                let path = jobs.path_of(&manifest.key);
                let outcome = self.engine.cluster.patch(&path, &patch, View::Metadata);
                cluster::absent_is_none(outcome.await)?;
            }
        }
        Ok(())
    }
}

fn foreign_conflicts(refusal: &ApiError) -> impl Iterator<Item = (&str, &str)> {
    let myself = format!("\"{MANAGER}\"");
    (refusal.conflicts().into_iter()).filter(move |(_, rival)| !rival.starts_with(&myself))
}

/// A manifest's body as it is sent, given the object that is there.
pub fn fit(manifest: &Manifest, live: Option<&Live>, ignored_fields: &[IgnoredField]) -> Value {
    let mut body = manifest.value();
    if manifest.runs_once() {
        remove_from_spec(&mut body, TIME_TO_LIVE);
    }
    let Some(live) = live else {
        return body;
    };
    for ignored in ignored_fields
        .iter()
        .filter(|ignored| ignored.key == manifest.key)
    {
        if ignored.holds(&body, live) {
            ignored.field.remove(&mut body);
        }
    }
    for field in filled_in(&body, live) {
        field.remove(&mut body);
    }
    // A chart drops the number for an autoscaler, and the server would fall back to one.
    if manifest.key.group == "apps"
        && body["spec"].is_object()
        && replicas(manifest).is_none()
        && replicas_are_ours(&live.metadata)
    {
        body["spec"]["replicas"] = live.data["spec"]["replicas"].clone();
    }
    body
}

pub fn replicas(manifest: &Manifest) -> Option<Value> {
    manifest.value().pointer("/spec/replicas").cloned()
}

pub fn remove_from_spec(body: &mut Value, field: &str) {
    if let Some(Value::Object(spec)) = body.get_mut("spec") {
        spec.remove(field);
    }
}

/// A refusal in a sentence that names the object and the way out.
pub fn explain(manifest: &Manifest, error: &ApiError, package: &str) -> Message {
    let cause = match error.conflicts().as_slice() {
        [] => cause_of_refusal(manifest, error),
        _ => contested_fields(error, package),
    };
    message!("about", subject = manifest.key, cause)
}

/// The fields of a conflict, their managers, and the way out.
pub fn contested_fields(error: &ApiError, package: &str) -> Message {
    let conflicts: Vec<Message> = (error.conflicts().into_iter())
        .map(|(field, manager)| message!("field-managed-by", field, manager))
        .collect();
    with_remarks(some_of(&conflicts, ", "), [adoption_hint(package)])
}

/// The server quotes a wrong value, which for a Secret must not reach a status.
pub fn cause_of_refusal(manifest: &Manifest, error: &ApiError) -> Message {
    const LONGEST: usize = 700;
    let words = error.to_string();
    match error.without_value() {
        Some(cause) if manifest.key.is_secret() => Message::quote(shorten(&cause, LONGEST)),
        _ if words.len() > LONGEST => Message::quote(shorten(&words, LONGEST)),
        _ => error.message(),
    }
}

pub fn adoption_hint(package: &str) -> Message {
    message!("adoption-hint", package)
}

/// The refusal to take an object that is someone else's.
pub fn needs_adoption(key: &Key, whose: Message, package: &str) -> Refusal {
    let message = with_remarks(
        message!("object-is", key, what = whose),
        [adoption_hint(package)],
    );
    Refusal {
        adoptable: true,
        ..Refusal::new(reason::CONFLICT, message)
    }
}
