//! Finding and undoing what others have done to an applied record's objects.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use cluster::object::Key;
use cluster::{ApiError, Apply, Live, Resource, View};
use serde_json::json;
use tokio::time::Instant;
use wording::{Message, message};

use super::apply::{explain, fit, remove_from_spec};
use super::compare::changes;
use super::ownership::{Owner, filled_in, our_fields, owner, rival};
use super::{Engine, Match, Matches, ResourceManager, together};
use crate::api::{Kept, PackageSpec};
use crate::failure::ReconcileError;
use crate::field::Field;
use crate::phrases::some_of;
use crate::record::{IgnoredField, Manifest, Origin, Record};

/// A field that was put back this often within this time is left to whoever keeps changing it.
const REPAIRS: usize = 3;
const REMEMBERED: Duration = Duration::from_secs(600);

/// Stored for a manager that the object does not name. The names of others are in quotation marks.
const UNKNOWN_MANAGER: &str = "someone";

#[derive(Default)]
pub struct DriftState {
    /// What has been found about objects that may not match, each with the resource version looked at.
    found: HashMap<Key, (Option<u64>, Option<Message>)>,
    repairs: Vec<(Key, Field, Instant)>,
}

impl DriftState {
    /// The drift that is left as it is.
    pub fn findings(&self, record: &Record) -> Vec<Message> {
        let contested = record.ignored_fields.iter().filter_map(
            |IgnoredField {
                 key, field, rival, ..
             }| {
                let rival = match rival.as_deref()? {
                    UNKNOWN_MANAGER => message!("someone"),
                    name => Message::verbatim(name),
                };
                Some(message!("field-left", key, field, rival))
            },
        );
        let found = self
            .found
            .values()
            .filter_map(|(_, finding)| finding.clone());
        let mut findings = Vec::from_iter(found.chain(contested));
        findings.sort_by_cached_key(Message::to_string);
        findings
    }

    pub fn has_failures(&self) -> bool {
        self.found.values().any(|(_, finding)| finding.is_some())
    }

    fn is_futile(&self, key: &Key, field: &Field) -> bool {
        let same = (self.repairs.iter()).filter(|(of, put, _)| of == key && put == field);
        same.count() >= REPAIRS
    }
}

#[derive(Default)]
struct Finding {
    drift: Option<Message>,
    /// Our fields, if the object matches now.
    fields: Option<u64>,
    /// The fields that are left to others from now on, if they were looked at.
    ignored_fields: Option<Vec<IgnoredField>>,
    repaired: Vec<Field>,
}

fn lasting(record: &Record) -> impl Iterator<Item = &Manifest> {
    record.objects().filter(|manifest| !manifest.runs_once())
}

impl Engine {
    /// Returns when the objects of all the record's kinds have been listed.
    pub async fn observe(&self, record: &Record) -> Result<(), ApiError> {
        let discovery = self.cluster.discovery().await?;
        let objects = lasting(record).map(|manifest| (&manifest.key, &manifest.version));
        let kept = record.kept.iter().map(|entry| (&entry.key, &entry.version));
        let kinds = BTreeMap::from_iter(kept.chain(objects).map(|one| (one.0.sort(), one)));
        let resources =
            (kinds.values()).filter_map(|(key, version)| discovery.nearest(key, version));
        let listings = together(resources.map(|resource| self.cache.watch(resource)));
        listings.all().await.into_iter().collect()
    }

    /// What the record has kept, as far as it is still there and no package's.
    pub fn kept(&self, record: &Record) -> Vec<Kept> {
        let free = |key: &Key| self.owner_index.owner(key).is_none();
        let left = record.kept.iter().filter(|entry| {
            self.cache.get(&entry.key).is_some()
                && free(&entry.key)
                && (!entry.is_made_claim()
                    || entry.kept_for.iter().all(free)
                    || record.surplus_claims.contains(entry))
        });
        left.map(|entry| crate::api::Kept::of(&entry.key)).collect()
    }

    /// A few digits for the fields of each object that is known to match. They are stored with the
    /// revision, so that after a restart the watches alone show which objects have not drifted.
    /// What matches depends on the fields that are ignored, so digits for those rules come last.
    pub fn field_digests(record: &Record, matches: &Matches, spec: &PackageSpec) -> String {
        let digits = |manifest: &Manifest| {
            let known = matches
                .get(&manifest.key)
                .filter(|known| known.digest == manifest.digest);
            known.map_or("-".repeat(DIGITS), |known| short(known.fields))
        };
        record
            .objects()
            .map(digits)
            .chain([Self::rule_digits(spec)])
            .collect()
    }

    /// Stands for a Package's `driftIgnore`; empty if it has none.
    pub fn rule_digits(spec: &PackageSpec) -> String {
        match &spec.drift_ignore[..] {
            [] => String::new(),
            rules => short(crate::fingerprint(json!(rules).to_string().as_bytes())),
        }
    }

    /// The objects that still have the fields that `digests` stand for.
    pub fn recall(&self, record: &Record, digests: &str, spec: &PackageSpec) -> Matches {
        if digests.get(record.objects().count() * DIGITS..) != Some(&Self::rule_digits(spec)) {
            return Matches::new();
        }
        let stored = record.objects().zip(digests.as_bytes().chunks(DIGITS));
        let unchanged = stored.filter_map(|(manifest, digits)| {
            let fields = self.cache.get(&manifest.key)?.fields;
            (short(fields).as_bytes() == digits).then(|| {
                (
                    manifest.key.clone(),
                    Match {
                        digest: manifest.digest,
                        fields,
                    },
                )
            })
        });
        unchanged.collect()
    }
}

const DIGITS: usize = 8;

fn short(fields: u64) -> String {
    format!("{:0DIGITS$x}", fields as u32)
}

impl ResourceManager<'_> {
    /// The objects that may have drifted and have not been looked at in their present state.
    pub fn possibly_drifted(
        &self,
        outline: &Record,
        matches: &Matches,
        drift_state: &mut DriftState,
    ) -> Vec<Key> {
        let mut earlier = std::mem::take(&mut drift_state.found);
        let mut possibly_drifted = Vec::new();
        for manifest in lasting(outline) {
            let seen = self.engine.cache.get(&manifest.key);
            let now = seen.as_ref().map(|seen| Match {
                digest: manifest.digest,
                fields: seen.fields,
            });
            let matching = now.is_some() && matches.get(&manifest.key) == now.as_ref();
            // A rival's field is taken back once it has the rendered value again.
            let contested =
                |ignored: &IgnoredField| ignored.rival.is_some() && ignored.key == manifest.key;
            if matching && !outline.ignored_fields.iter().any(contested) {
                continue;
            }
            match earlier.remove_entry(&manifest.key) {
                Some((key, found))
                    if found.0 == seen.map(|seen| seen.version)
                        && (matching || !self.spec.repairs_drift()) =>
                {
                    drift_state.found.insert(key, found);
                }
                _ => possibly_drifted.push(manifest.key.clone()),
            }
        }
        possibly_drifted
    }

    /// Compares these objects with the record and, unless the Package opts out, puts the record's
    /// fields back. Gives what was repaired; the rest of the drift is left in `drift_state`, and in the
    /// record's ignored fields.
    pub async fn inspect(
        &self,
        record: &mut Record,
        possibly_drifted: &[Key],
        matches: &mut Matches,
        drift_state: &mut DriftState,
    ) -> Result<Vec<Message>, ReconcileError> {
        if self.spec.repairs_drift()
            && possibly_drifted
                .iter()
                .any(|key| self.engine.cache.get(key).is_none())
        {
            self.create_namespaces(record, &self.absent_namespaces(record).await?)
                .await?;
        }
        let possibly_drifted = std::collections::HashSet::<&Key>::from_iter(possibly_drifted);
        let mut stages = BTreeMap::<_, Vec<&Manifest>>::new();
        for manifest in record
            .objects()
            .filter(|manifest| possibly_drifted.contains(&manifest.key))
        {
            stages
                .entry(manifest.key.stage())
                .or_default()
                .push(manifest);
        }
        let (mut repaired, mut ignored_fields) = (Vec::new(), record.ignored_fields.clone());
        (drift_state.repairs).retain(|(_, _, when)| when.elapsed() < REMEMBERED);
        for manifests in stages.into_values() {
            let versions = Vec::from_iter(
                manifests
                    .iter()
                    .map(|manifest| Some(self.engine.cache.get(&manifest.key)?.version)),
            );
            let outcomes = together(
                manifests
                    .iter()
                    .map(|manifest| self.inspect_one(record, manifest, drift_state)),
            )
            .all()
            .await;
            for ((manifest, outcome), version) in manifests.into_iter().zip(outcomes).zip(versions)
            {
                let key = manifest.key.clone();
                let finding = match outcome {
                    Ok(finding) => finding,
                    Err(error @ ApiError::Unreachable(_)) => return Err(error.into()),
                    Err(error) => Finding {
                        drift: Some(message!(
                            "cannot-restore",
                            cause = explain(manifest, &error, self.package)
                        )),
                        ..Finding::default()
                    },
                };
                if let Some(own) = finding.ignored_fields {
                    ignored_fields.retain(|ignored| ignored.key != key);
                    ignored_fields.extend(own);
                }
                let put = |field| (key.clone(), field, Instant::now());
                (drift_state.repairs).extend(finding.repaired.into_iter().map(put));
                let mut left = finding.drift;
                if let Some(fields) = finding.fields {
                    let digest = manifest.digest;
                    matches.insert(key.clone(), Match { digest, fields });
                    repaired.extend(left.take());
                }
                drift_state.found.insert(key, (version, left));
            }
        }
        record.ignored_fields = ignored_fields;
        Ok(repaired)
    }

    async fn inspect_one(
        &self,
        record: &Record,
        manifest: &Manifest,
        drift_state: &DriftState,
    ) -> Result<Finding, ApiError> {
        let (key, engine, repair) = (&manifest.key, self.engine, self.spec.repairs_drift());
        let left = |drift: Message| {
            Ok(Finding {
                drift: Some(drift),
                ..Finding::default()
            })
        };
        let mut discovery = engine.cluster.discovery().await?;
        if discovery.exact(key, &manifest.version).is_none() {
            discovery = engine.cluster.rediscover().await?;
        }
        let Some(resource) = discovery.nearest(key, &manifest.version) else {
            return left(message!("kind-gone", key));
        };
        let path = resource.path_of(key);
        let how = Apply {
            force: true,
            dry_run: !repair,
            view: View::Whole,
        };
        let noted = |live: &Live| Some(engine.cache.note(resource, live).fields);
        let Some(before) = engine.cluster.get(&path, View::Whole).await? else {
            let mut finding: Finding = left(message!("object-deleted", key))?;
            if repair {
                let (made, _) = (engine.cluster.apply(&path, manifest.body.get(), how)).await?;
                (finding.fields, finding.ignored_fields) = (noted(&made), Some(Vec::new()));
            }
            return Ok(finding);
        };
        let owner = owner(key, &before.metadata, self.package, &record.releases());
        // A body in a version that is no longer served cannot be compared.
        if manifest.origin == Origin::FrozenDefinition
            || resource.version != manifest.version
            || matches!(owner, Owner::Package(_))
        {
            return Ok(Finding {
                fields: noted(&before),
                ..Finding::default()
            });
        }
        if let Owner::Release(release) = owner {
            return left(message!("object-taken", key, release));
        }
        let (body, mut finding) = self
            .correction(
                resource,
                manifest,
                &before,
                &record.ignored_fields,
                drift_state,
            )
            .await?;
        let (after, _) = engine.cluster.apply(&path, &body, how).await?;
        let edited = Vec::from_iter(
            changes(key, &before, &after)
                .into_iter()
                .map(|one| one.path),
        );
        finding.drift = (!edited.is_empty())
            .then(|| message!("object-edited", key, fields = some_of(&edited, ", ")));
        finding.fields = match repair {
            true => noted(&after),
            false => noted(&before)
                .filter(|fields| edited.is_empty() && *fields == our_fields(&after.metadata)),
        };
        Ok(finding)
    }

    /// The body that undoes an object's drift, with the fields that it puts back and those that it leaves.
    async fn correction(
        &self,
        resource: &Resource,
        manifest: &Manifest,
        live: &Live,
        ignored_fields: &[IgnoredField],
        drift_state: &DriftState,
    ) -> Result<(String, Finding), ApiError> {
        let (key, rendered, now) = (&manifest.key, manifest.value(), json!(live));
        let mut ignored_fields =
            Vec::from_iter(ignored_fields.iter().filter(|one| one.key == *key).cloned());
        let agreed = |field: &Field| field.get(&rendered) == field.get(&now);
        ignored_fields.retain(|one| {
            one.holds(&rendered, live) && !(one.rival.is_some() && agreed(&one.field))
        });
        for field in filled_in(&rendered, live) {
            if ignored_fields.iter().all(|one| one.field != field) {
                ignored_fields.push(IgnoredField::new(manifest, field, live, None));
            }
        }
        let mut body = fit(manifest, Some(live), &ignored_fields);
        if self.autoscaled(manifest, live).await? {
            remove_from_spec(&mut body, "replicas");
        }
        if key.is_crd() {
            self.keep_used_fields(&live.data, &mut body).await?;
        }
        if key.is_stateful_set() {
            let surplus = self.surplus_claims(manifest, live, body.clone()).await?;
            if !surplus.is_empty() {
                super::scale_down::retain_claims(&mut body);
            }
        }
        let (path, mut repaired) = (resource.path_of(key), Vec::new());
        for field in self.yielded_fields(&path, manifest, &body, live).await? {
            field.remove(&mut body);
        }
        if self.spec.repairs_drift() {
            let (lost, whole) = self.lost_fields(&path, &body, live).await?;
            let whole = json!(whole);
            for field in lost
                .into_iter()
                .filter(|one| one.get(&whole) != one.get(&now))
            {
                if drift_state.is_futile(key, &field) {
                    field.remove(&mut body);
                    let rival = rival(&field, &live.metadata);
                    let rival =
                        rival.map_or(UNKNOWN_MANAGER.to_owned(), |name| format!("{name:?}"));
                    ignored_fields.push(IgnoredField::new(manifest, field, live, Some(rival)));
                } else {
                    repaired.push(field);
                }
            }
        }
        let finding = Finding {
            ignored_fields: Some(ignored_fields),
            repaired,
            ..Finding::default()
        };
        Ok((body.to_string(), finding))
    }
}
