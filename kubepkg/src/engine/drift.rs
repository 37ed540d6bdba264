//! Finding and undoing what others have done to an applied record's objects.

use std::collections::{BTreeMap, HashMap};

use super::apply::{explain, without_replicas};
use super::compare::changes;
use super::ownership::{Owner, our_fields, owner};
use super::{Engine, Fault, Match, Matches, Work, together};
use crate::api::some_of;
use crate::cluster::{ApiError, Apply, Resource, View};
use crate::object::Key;
use crate::record::{Manifest, Origin, Record};

/// What has been found about objects that do not match, each with the resource version looked at.
#[derive(Default)]
pub struct Inspection(HashMap<Key, (Option<u64>, Option<String>)>);

impl Inspection {
    /// The drift that is left as it is.
    pub fn findings(&self) -> Vec<String> {
        let mut findings =
            Vec::from_iter(self.0.values().filter_map(|(_, finding)| finding.clone()));
        findings.sort();
        findings
    }
}

struct Finding {
    drift: Option<String>,
    /// Our fields, if the object matches now.
    fields: Option<u64>,
}

fn lasting(record: &Record) -> impl Iterator<Item = &Manifest> {
    record.objects().filter(|manifest| !manifest.runs_once())
}

impl Engine {
    /// Returns when the objects of all the record's kinds have been listed.
    pub async fn observe(&self, record: &Record) -> Result<(), ApiError> {
        let discovery = self.cluster.discovery().await?;
        let kinds =
            BTreeMap::from_iter(lasting(record).map(|manifest| (manifest.key.sort(), manifest)));
        let resources = kinds
            .values()
            .filter_map(|manifest| discovery.nearest(&manifest.key, &manifest.version));
        let listings = together(resources.map(|resource| self.sight.watch(resource)));
        listings.all().await.into_iter().collect()
    }

    /// A few digits for the fields of each object that is known to match. They are stored with the
    /// revision, so that after a restart the watches alone show which objects have not drifted.
    pub fn field_digests(record: &Record, matches: &Matches) -> String {
        let digits = |manifest: &Manifest| {
            let known = matches
                .get(&manifest.key)
                .filter(|known| known.digest == manifest.digest);
            known.map_or("-".repeat(DIGITS), |known| short(known.fields))
        };
        record.objects().map(digits).collect()
    }

    /// The objects that still have the fields that `digests` stand for.
    pub fn recall(&self, record: &Record, digests: &str) -> Matches {
        let stored = record.objects().zip(digests.as_bytes().chunks(DIGITS));
        let unchanged = stored.filter_map(|(manifest, digits)| {
            let fields = self.sight.get(&manifest.key)?.fields;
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

impl Work<'_> {
    /// The objects that may have drifted and have not been looked at in their present state.
    pub fn suspects(
        &self,
        outline: &Record,
        matches: &Matches,
        inspection: &mut Inspection,
    ) -> Vec<Key> {
        let mut earlier = std::mem::take(&mut inspection.0);
        let mut suspects = Vec::new();
        for manifest in lasting(outline) {
            let seen = self.engine.sight.get(&manifest.key);
            let now = seen.as_ref().map(|seen| Match {
                digest: manifest.digest,
                fields: seen.fields,
            });
            if now.is_some() && matches.get(&manifest.key) == now.as_ref() {
                continue;
            }
            match earlier.remove_entry(&manifest.key) {
                Some((key, found))
                    if found.0 == seen.map(|seen| seen.version) && !self.spec.repairs_drift() =>
                {
                    inspection.0.insert(key, found);
                }
                _ => suspects.push(manifest.key.clone()),
            }
        }
        suspects
    }

    /// Compares the suspects with the record and, unless the Package opts out, puts the record's
    /// fields back. Gives what was repaired; the rest of the drift is left in `inspection`.
    pub async fn inspect(
        &self,
        record: &Record,
        suspects: &[Key],
        matches: &mut Matches,
        inspection: &mut Inspection,
    ) -> Result<Vec<String>, Fault> {
        if self.spec.repairs_drift()
            && suspects
                .iter()
                .any(|key| self.engine.sight.get(key).is_none())
        {
            self.create_namespaces(record, &self.absent_namespaces(record).await?)
                .await?;
        }
        let suspects = std::collections::HashSet::<&Key>::from_iter(suspects);
        let mut stages = BTreeMap::<_, Vec<&Manifest>>::new();
        for manifest in record
            .objects()
            .filter(|manifest| suspects.contains(&manifest.key))
        {
            stages
                .entry(manifest.key.stage())
                .or_default()
                .push(manifest);
        }
        let mut repaired = Vec::new();
        for manifests in stages.into_values() {
            let versions = Vec::from_iter(
                manifests
                    .iter()
                    .map(|manifest| Some(self.engine.sight.get(&manifest.key)?.version)),
            );
            let outcomes = together(
                manifests
                    .iter()
                    .map(|manifest| self.inspect_one(record, manifest)),
            )
            .all()
            .await;
            for ((manifest, outcome), version) in manifests.into_iter().zip(outcomes).zip(versions)
            {
                let key = manifest.key.clone();
                match outcome {
                    Ok(Finding {
                        drift,
                        fields: Some(fields),
                    }) => {
                        matches.insert(
                            key,
                            Match {
                                digest: manifest.digest,
                                fields,
                            },
                        );
                        repaired.extend(drift);
                    }
                    Ok(Finding {
                        drift,
                        fields: None,
                    }) => drop(inspection.0.insert(key, (version, drift))),
                    Err(error @ ApiError::Unreachable(_)) => return Err(error.into()),
                    Err(error) => {
                        let finding =
                            format!("cannot restore {}", explain(manifest, &error, self.package));
                        inspection.0.insert(key, (version, Some(finding)));
                    }
                }
            }
        }
        Ok(repaired)
    }

    async fn inspect_one(&self, record: &Record, manifest: &Manifest) -> Result<Finding, ApiError> {
        let (key, engine, repair) = (&manifest.key, self.engine, self.spec.repairs_drift());
        let left = |drift: String| {
            Ok(Finding {
                drift: Some(drift),
                fields: None,
            })
        };
        let mut discovery = engine.cluster.discovery().await?;
        if discovery.exact(key, &manifest.version).is_none() {
            discovery = engine.cluster.rediscover().await?;
        }
        let Some(resource) = discovery.nearest(key, &manifest.version) else {
            return left(format!("{key} is gone with its kind"));
        };
        let path = resource.path_of(key);
        let before = engine.cluster.get(&path, View::Whole).await?;
        let as_it_is = |resource: &Resource, live| {
            Ok(Finding {
                drift: None,
                fields: Some(engine.sight.note(resource, live).fields),
            })
        };
        let mut body = manifest.body.get().to_owned();
        match &before {
            None if !repair => return left(format!("{key} was deleted")),
            None => {}
            // A body in a version that is no longer served cannot be compared.
            Some(live)
                if manifest.origin == Origin::FrozenDefinition
                    || resource.version != manifest.version =>
            {
                return as_it_is(resource, live);
            }
            Some(live) => match owner(key, &live.metadata, self.package, &record.releases()) {
                Owner::Package(_) => return as_it_is(resource, live),
                Owner::Release(release) => {
                    return left(format!("{key} was taken by the Helm release {release}"));
                }
                _ if self.autoscaled(manifest, live).await? => body = without_replicas(manifest),
                _ => {}
            },
        }
        let how = Apply {
            force: true,
            dry_run: !repair,
            view: View::Whole,
        };
        let (after, _) = engine.cluster.apply(&path, &body, how).await?;
        let drift = match &before {
            None => Some(format!("{key} was deleted")),
            Some(before) => {
                let fields = Vec::from_iter(
                    changes(key, before, &after)
                        .into_iter()
                        .map(|change| change.path),
                );
                (!fields.is_empty())
                    .then(|| format!("{key} was edited: {}", some_of(&fields, ", ")))
            }
        };
        let fields = match before {
            Some(before) if !repair => {
                let fields = engine.sight.note(resource, &before).fields;
                (drift.is_none() && fields == our_fields(&after.metadata)).then_some(fields)
            }
            _ => Some(engine.sight.note(resource, &after).fields),
        };
        Ok(Finding { drift, fields })
    }
}
