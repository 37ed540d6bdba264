//! All that can be found out before a record's first write.

use std::collections::{BTreeSet, HashSet};
use std::sync::Mutex;

use cluster::object::{Key, text};
use cluster::{ApiError, Apply, Discovery, Live, Resource, View};
use serde_json::Value;
use wording::{Message, message};

use super::apply::{FieldPolicy, explain, needs_adoption};
use super::owner_index::Taken;
use super::ownership::{Owner, obstacle, owner};
use super::schema::strands_objects;
use super::{Matches, ResourceManager, together};
use crate::api::reason;
use crate::failure::{ReconcileError, Refusal};
use crate::phrases::{some_of, suggest};
use crate::record::{IgnoredField, Manifest, Origin, Record, Release, TakeOwnership};

/// Whether the package that marked a CRD as its own still wants it.
pub type StillWants<'a> = &'a (dyn Fn(&str, &str) -> bool + Sync);

/// Why an object is refused, if it is.
type Verdict = Option<Refusal>;

/// What the checks of one record's objects share.
struct Preflight<'a> {
    resources: ResourceManager<'a>,
    take_ownership: TakeOwnership,
    ignored_fields: &'a [IgnoredField],
    releases: BTreeSet<Release>,
    discovery: &'a Discovery,
    /// The kinds whose CRD this record changes: today's schema says nothing about their objects.
    redefined: HashSet<(String, String)>,
    keys: HashSet<&'a Key>,
    still_wants: StillWants<'a>,
    /// The objects that are there already and are taken.
    found: Mutex<BTreeSet<Key>>,
}

impl ResourceManager<'_> {
    /// Refuses a record that takes what is someone else's or that the server would refuse, and
    /// else reserves its objects.
    ///
    /// A dry run needs the object's namespace, so missing ones are created once all else has passed.
    pub async fn preflight(
        &self,
        record: &mut Record,
        matches: &Matches,
        still_wants: StillWants<'_>,
    ) -> Result<(), ReconcileError> {
        self.prepare(record, matches, still_wants).await?;
        self.reserve(record, still_wants)?;
        let mut discovery = self.engine.cluster.discovery().await?;
        if record
            .objects()
            .any(|manifest| discovery.exact(&manifest.key, &manifest.version).is_none())
        {
            discovery = self.engine.cluster.rediscover().await?;
        }
        let changed = |manifest: &&Manifest| !self.settled(manifest, matches);
        let crds = record
            .objects()
            .filter(|manifest| manifest.key.is_crd())
            .filter(changed);
        let preflight = Preflight {
            resources: *self,
            take_ownership: record.take_ownership(),
            ignored_fields: &record.ignored_fields,
            releases: record.releases(),
            discovery: &discovery,
            redefined: crds.map(|crd| defined_kind(&crd.value())).collect(),
            keys: record.objects().map(|manifest| &manifest.key).collect(),
            still_wants,
            found: Mutex::default(),
        };
        let mut pending = Vec::new();
        for (rank, part) in record.parts.iter().enumerate() {
            // An earlier component or a hook may yet define a kind.
            let foreseeable = rank == 0 && part.hooks.is_empty() && record.pre_upgrade.is_empty();
            pending.extend(
                part.objects
                    .iter()
                    .filter(changed)
                    .map(|manifest| (manifest, foreseeable)),
            );
        }
        let passing = record
            .passing()
            .map(|manifest| preflight.check_passing(manifest));
        refuse(together(passing).all().await)?;

        // One object tells that a namespace is missing as well as five hundred would.
        let absent = self.absent_namespaces(record).await?;
        let (in_new_namespaces, in_old_namespaces): (Vec<_>, Vec<_>) = pending
            .into_iter()
            .partition(|(manifest, _)| absent.contains(&manifest.key.namespace));
        preflight.check_all(&in_old_namespaces).await?;
        self.create_namespaces(record, &absent).await?;
        preflight.check_all(&in_new_namespaces).await?;
        let found = std::mem::take(&mut *preflight.found.lock().unwrap());
        record.found.objects.extend(found);
        Ok(())
    }

    fn reserve(&self, record: &Record, still_wants: StillWants<'_>) -> Result<(), ReconcileError> {
        let owner_index = &self.engine.owner_index;
        let crds = record
            .holdings()
            .into_iter()
            .map(|entry| entry.key)
            .filter(Key::is_crd);
        let transferred = Vec::from_iter(crds.filter(|key| {
            owner_index.owner(key).is_some_and(|owner| {
                owner_index.listed(&owner, &key.name) && !still_wants(&owner, &key.name)
            })
        }));
        let Err(taken) = owner_index.reserve(self.package, record, &transferred) else {
            return Ok(());
        };
        refuse(Vec::from_iter(taken.into_iter().map(|taken| {
            Ok(Some(match taken {
                Taken::Object(key, owner) => belongs_to(&key, &owner),
                Taken::Release(release, other) => {
                    Refusal::new(reason::CONFLICT, message!("release-taken", release, other))
                }
            }))
        })))
    }
}

fn belongs_to(key: &Key, package: &str) -> Refusal {
    let reason = if key.is_crd() {
        reason::CRD_OWNERSHIP_CONFLICT
    } else {
        reason::CONFLICT
    };
    Refusal::new(
        reason,
        message!("object-is", key, what = message!("of-package", package)),
    )
}

/// All the refusals as one, with the reason of the first.
fn refuse(verdicts: Vec<Result<Verdict, ApiError>>) -> Result<(), ReconcileError> {
    let refusals = verdicts.into_iter().filter_map(Result::transpose);
    let refusals: Vec<Refusal> = refusals.collect::<Result<_, _>>()?;
    let Some(first) = refusals.first() else {
        return Ok(());
    };
    Err(ReconcileError::Refused(Refusal {
        reason: first.reason,
        message: some_of(&refusals, "; "),
        by_webhook: refusals.iter().any(|one| one.by_webhook),
        adoptable: refusals.iter().any(|one| one.adoptable),
    }))
}

pub fn defined_kind(crd: &Value) -> (String, String) {
    (
        text(&crd["spec"]["group"]).to_owned(),
        text(&crd["spec"]["names"]["kind"]).to_owned(),
    )
}

impl Preflight<'_> {
    async fn check_all(&self, objects: &[(&Manifest, bool)]) -> Result<(), ReconcileError> {
        let checks = objects
            .iter()
            .map(|(manifest, foreseeable)| self.check(manifest, *foreseeable));
        refuse(together(checks).all().await)
    }

    async fn check(&self, manifest: &Manifest, foreseeable: bool) -> Result<Verdict, ApiError> {
        let (key, cluster) = (&manifest.key, &self.resources.engine.cluster);
        let redefined = self
            .redefined
            .contains(&(key.group.clone(), key.kind.clone()));
        let Some(resource) = self
            .discovery
            .exact(key, &manifest.version)
            .filter(|_| !redefined)
        else {
            let awaited = redefined || self.discovery.is_stale(&key.group);
            let other = self.discovery.nearest(key, "");
            if awaited || !foreseeable && other.is_none() {
                return self.check_passing(manifest).await;
            }
            let message = self.unserved(manifest, other);
            return Ok(Some(Refusal::new(reason::INVALID_CONFIGURATION, message)));
        };
        if self.resources.has_failed(resource, manifest).await? {
            return self.check_passing(manifest).await;
        }
        let path = resource.path_of(key);
        if key.is_crd()
            && let Some(live) = cluster.get(&path, View::Whole).await?
        {
            let objection = self.objection(key, &live);
            if manifest.origin == Origin::FrozenDefinition || objection.is_some() {
                return Ok(objection);
            }
            if let Some(what) = strands_objects(&live.data, &manifest.value()) {
                let message = message!("object-is", key, what);
                return Ok(Some(Refusal::new(reason::INVALID_CONFIGURATION, message)));
            }
        }
        let policy = FieldPolicy {
            adopt: self.take_ownership != TakeOwnership::None,
            ignored_fields: self.ignored_fields,
        };
        let how = Apply::dry_run(View::Metadata);
        let outcome = self.resources.apply(resource, manifest, policy, how).await;
        let created = matches!(outcome, Ok((_, true)));
        if !created
            && !key.is_crd()
            && let Some(live) = cluster.get(&path, View::Metadata).await?
            && let Some(objection) = self.objection(key, &live)
        {
            return Ok(Some(objection));
        }
        Ok(match outcome {
            Ok(_) => None,
            Err(error @ ApiError::Unreachable(_)) => return Err(error),
            Err(error) if self.cannot_tell(&error, foreseeable) => None,
            Err(error) => {
                let reason = if error.is(409) {
                    reason::CONFLICT
                } else {
                    reason::INVALID_CONFIGURATION
                };
                let message = explain(manifest, &error, self.resources.package);
                Some(Refusal::of_request(reason, message, &error))
            }
        })
    }

    /// For an object that a dry run cannot judge, only whose it is.
    async fn check_passing(&self, manifest: &Manifest) -> Result<Verdict, ApiError> {
        let Some(resource) = self.discovery.nearest(&manifest.key, &manifest.version) else {
            return Ok(None);
        };
        let live = match self
            .resources
            .engine
            .cluster
            .get(&resource.path_of(&manifest.key), View::Metadata)
            .await
        {
            Err(ApiError::Refused(_)) => None,
            outcome => outcome?,
        };
        Ok(live.and_then(|live| self.objection(&manifest.key, &live)))
    }

    fn objection(&self, key: &Key, live: &Live) -> Verdict {
        let owner = owner(key, &live.metadata, self.resources.package, &self.releases);
        match owner {
            Owner::Us => return None,
            Owner::Package(other) if (self.still_wants)(other, &key.name) => {
                return Some(belongs_to(key, other));
            }
            _ => self.found.lock().unwrap().extend([key.clone()]),
        }
        let whose = obstacle(key, &owner, &live.metadata, self.take_ownership)?;
        Some(needs_adoption(key, whose, self.resources.package))
    }

    /// Whether the refusal may be only for want of something that the record itself brings.
    fn cannot_tell(&self, error: &ApiError, foreseeable: bool) -> bool {
        let named = |key: &&Key| error.lacks(&key.name);
        error.transient()
            || error.refuses_dry_run()
            || error.lacks_default_account()
            || error.is(404) && !foreseeable
            || (error.is(403) || error.is(404)) && self.keys.iter().any(named)
    }

    fn unserved(&self, manifest: &Manifest, other: Option<&Resource>) -> Message {
        let key = &manifest.key;
        let hint = match other {
            Some(other) => message!("served-as", version = other.api_version()),
            None => {
                let kinds = self.discovery.resources().map(|resource| &resource.kind);
                let nearest =
                    userfiles::nearest(&key.kind, kinds).filter(|kind| **kind != key.kind);
                suggest(nearest, message!("install-definer"))
            }
        };
        let version = text(&manifest.value()["apiVersion"]).to_owned();
        message!("kind-not-served", key, version, hint)
    }
}
