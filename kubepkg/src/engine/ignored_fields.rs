//! Fields that are left to others: those that a hook has changed, those rendered empty for someone
//! to fill in, those that a rival keeps putting back, and those that the Package names.
//!
//! As with replicas, rendering another value is an order, and the same value again is not.

use cluster::{ApiError, Apply, Live, Resource, View};
use serde_json::{Value, json};

use super::apply::fit;
use super::ownership::{field_set, is_our_field, our_fields};
use super::rollout::Rollout;
use super::{Match, ResourceManager, together};
use crate::field::Field;
use crate::fingerprint;
use crate::record::{IgnoredField, Manifest, Origin, Part, Record};

impl IgnoredField {
    pub(super) fn new(
        manifest: &Manifest,
        field: Field,
        live: &Live,
        rival: Option<String>,
    ) -> Self {
        Self {
            key: manifest.key.clone(),
            rendered: digest(&field, &manifest.value(), live),
            field,
            rival,
        }
    }

    /// Whether the field is still someone else's, and the body still has the value that it gave up.
    pub(super) fn holds(&self, body: &Value, live: &Live) -> bool {
        self.rendered == digest(&self.field, body, live)
            && !is_our_field(&self.field, &live.metadata)
    }
}

/// It is shown to those who may not read a Secret, so the UID keeps them from testing guesses.
fn digest(field: &Field, body: &Value, live: &Live) -> u64 {
    fingerprint(
        json!([live.metadata.uid, field.get(body)])
            .to_string()
            .as_bytes(),
    )
}

impl ResourceManager<'_> {
    /// The fields of `body` that are not ours in the live object, and the object as it would be with them.
    pub(super) async fn lost_fields(
        &self,
        path: &str,
        body: &Value,
        live: &Live,
    ) -> Result<(Vec<Field>, Live), ApiError> {
        let how = Apply {
            force: true,
            dry_run: true,
            view: View::Whole,
        };
        let (whole, _) = (self.engine.cluster.apply(path, &body.to_string(), how)).await?;
        let lost = Field::difference(field_set(&whole.metadata), field_set(&live.metadata));
        Ok((lost, whole))
    }

    /// The lost fields that the Package's `driftIgnore` covers. They are not recorded, so that they
    /// are taken back when their rule goes.
    pub(super) async fn yielded_fields(
        &self,
        path: &str,
        manifest: &Manifest,
        body: &Value,
        live: &Live,
    ) -> Result<Vec<Field>, ApiError> {
        let rules = self.spec.drift_ignore.iter();
        let rules = Vec::from_iter(rules.filter(|rule| rule.target.picks(&manifest.key)));
        if rules.is_empty() {
            return Ok(Vec::new());
        }
        let (mut lost, _) = self.lost_fields(path, body, live).await?;
        let covered = |steps: Vec<String>| rules.iter().any(|rule| rule.covers(&steps));
        lost.retain(|field| field.steps_in(body).is_some_and(covered));
        Ok(lost)
    }
}

impl Rollout<'_> {
    /// Gives up the fields that have changed since the component was applied.
    pub(super) async fn ignore_hook_changes(&mut self, part: &Part) -> Result<(), ApiError> {
        let discovery = self.resources.engine.cluster.discovery().await?;
        let lasting = (part.objects.iter()).filter(|manifest| {
            !manifest.runs_once() && manifest.origin != Origin::FrozenDefinition
        });
        let targets = Vec::from_iter(lasting.filter_map(|manifest| {
            Some((manifest, discovery.exact(&manifest.key, &manifest.version)?))
        }));
        let looks = (targets.iter()).map(|(manifest, resource)| self.changed(resource, manifest));
        let (outcomes, before) = (together(looks).all().await, self.ignored_fields.len());
        for ((manifest, _), outcome) in targets.into_iter().zip(outcomes) {
            let Some((lost, fields)) = outcome? else {
                continue;
            };
            self.ignored_fields.extend(lost);
            if let Some(known) = self.matches.get_mut(&manifest.key) {
                *known = Match { fields, ..*known };
            }
        }
        if self.ignored_fields.len() > before {
            self.journal
                .save_ignored_fields(&self.ignored_fields)
                .await?;
        }
        Ok(())
    }

    /// The fields that an object has lost, and the fingerprint of those that are left.
    async fn changed(
        &self,
        resource: &Resource,
        manifest: &Manifest,
    ) -> Result<Option<(Vec<IgnoredField>, u64)>, ApiError> {
        let path = resource.path_of(&manifest.key);
        let known = self.matches.get(&manifest.key).map(|known| known.fields);
        let live = self
            .resources
            .engine
            .cluster
            .get(&path, View::Whole)
            .await?;
        let Some(live) = live.filter(|live| known != Some(our_fields(&live.metadata))) else {
            return Ok(None);
        };
        let body = fit(manifest, Some(&live), &self.ignored_fields);
        let (lost, _) = self.resources.lost_fields(&path, &body, &live).await?;
        let seen = self.resources.engine.cache.note(resource, &live);
        let ignored_fields = lost
            .into_iter()
            .map(|field| IgnoredField::new(manifest, field, &live, None));
        Ok(Some((ignored_fields.collect(), seen.fields)))
    }

    /// Forgets the fields that the record has taken back or no longer has.
    pub(super) async fn prune_ignored_fields(
        &mut self,
        record: &mut Record,
    ) -> Result<(), ApiError> {
        let cluster = &self.resources.engine.cluster;
        let discovery = cluster.discovery().await?;
        let mut still = Vec::new();
        for ignored in &self.ignored_fields {
            if let Some(manifest) = record
                .objects()
                .find(|manifest| manifest.key == ignored.key)
                && let Some(resource) = discovery.nearest(&ignored.key, &manifest.version)
                && let Some(live) =
                    (cluster.get(&resource.path_of(&ignored.key), View::Metadata)).await?
                && ignored.holds(&manifest.value(), &live)
            {
                still.push(ignored.clone());
            }
        }
        if still != self.ignored_fields {
            self.journal.save_ignored_fields(&still).await?;
        }
        record.ignored_fields = still;
        Ok(())
    }
}
