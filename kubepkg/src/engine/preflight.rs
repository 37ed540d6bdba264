//! All that can be found out before a record's first write.

use std::collections::{BTreeSet, HashSet};
use std::sync::Mutex;

use cluster::object::{Key, text};
use cluster::{ApiError, Apply, Discovery, Live, Resource, View};
use serde_json::Value;

use super::apply::{Terms, adoption_hint, explain};
use super::ledger::Taken;
use super::ownership::{Owner, obstacle, owner};
use super::schema::strands_objects;
use super::{Fault, Matches, Work, together};
use crate::api::{reason, some_of};
use crate::record::{Ceded, Licence, Manifest, Origin, Record, Release};

/// Whether the package that marked a CRD as its own still wants it.
pub type StillWants<'a> = &'a (dyn Fn(&str, &str) -> bool + Sync);

enum Verdict {
    Fine,
    Refused(&'static str, String),
}

/// What the checks of one record's objects share.
struct Survey<'a> {
    work: Work<'a>,
    licence: Licence,
    ceded: &'a [Ceded],
    releases: BTreeSet<Release>,
    discovery: &'a Discovery,
    /// The kinds whose CRD this record changes: today's schema says nothing about their objects.
    redefined: HashSet<(String, String)>,
    keys: HashSet<&'a Key>,
    still_wants: StillWants<'a>,
    /// The objects that are there already and are taken.
    found: Mutex<BTreeSet<Key>>,
}

impl Work<'_> {
    /// Refuses a record that takes what is someone else's or that the server would refuse, and
    /// else reserves its objects.
    ///
    /// A dry run needs the object's namespace, so missing ones are created once all else has passed.
    pub async fn preflight(
        &self,
        record: &mut Record,
        matches: &Matches,
        still_wants: StillWants<'_>,
    ) -> Result<(), Fault> {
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
        let survey = Survey {
            work: *self,
            licence: record.licence(),
            ceded: &record.ceded,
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
            let foreseeable = rank == 0 && part.hooks.is_empty() && record.preludes.is_empty();
            pending.extend(
                part.objects
                    .iter()
                    .filter(changed)
                    .map(|manifest| (manifest, foreseeable)),
            );
        }
        let passing = together(
            record
                .passing()
                .map(|manifest| survey.check_passing(manifest)),
        );
        refuse(passing.all().await)?;

        // One object tells that a namespace is missing as well as five hundred would.
        let absent = self.absent_namespaces(record).await?;
        let (homeless, housed): (Vec<_>, Vec<_>) = pending
            .into_iter()
            .partition(|(manifest, _)| absent.contains(&manifest.key.namespace));
        refuse(
            together(
                housed
                    .iter()
                    .map(|(manifest, foreseeable)| survey.check(manifest, *foreseeable)),
            )
            .all()
            .await,
        )?;
        self.create_namespaces(record, &absent).await?;
        refuse(
            together(
                homeless
                    .iter()
                    .map(|(manifest, foreseeable)| survey.check(manifest, *foreseeable)),
            )
            .all()
            .await,
        )?;
        let found = std::mem::take(&mut *survey.found.lock().unwrap());
        record.found.objects.extend(found);
        Ok(())
    }

    fn reserve(&self, record: &Record, still_wants: StillWants<'_>) -> Result<(), Fault> {
        let ledger = &self.engine.ledger;
        let crds = record
            .holdings()
            .into_iter()
            .map(|entry| entry.key)
            .filter(Key::is_crd);
        let ceded = Vec::from_iter(crds.filter(|key| {
            ledger.owner(key).is_some_and(|owner| {
                ledger.listed(&owner, &key.name) && !still_wants(&owner, &key.name)
            })
        }));
        let Err(taken) = ledger.reserve(self.package, record, &ceded) else {
            return Ok(());
        };
        refuse(Vec::from_iter(taken.into_iter().map(|taken| {
            Ok(match taken {
                Taken::Object(key, owner) => belongs_to(&key, &owner),
                Taken::Release(release, owner) => Verdict::Refused(
                    reason::CONFLICT,
                    format!("the release {release} belongs to the package {owner}; choose another releaseName"),
                ),
            })
        })))
    }
}

fn belongs_to(key: &Key, package: &str) -> Verdict {
    let reason = if key.is_crd() {
        reason::CRD_OWNERSHIP_CONFLICT
    } else {
        reason::CONFLICT
    };
    Verdict::Refused(reason, format!("{key} belongs to the package {package}"))
}

fn refuse(verdicts: Vec<Result<Verdict, ApiError>>) -> Result<(), Fault> {
    let (mut first, mut messages) = (None, Vec::new());
    for verdict in verdicts {
        if let Verdict::Refused(reason, message) = verdict? {
            first.get_or_insert(reason);
            messages.push(message);
        }
    }
    first.map_or(Ok(()), |reason| {
        Err(Fault::Refused(reason, some_of(&messages, "; ")))
    })
}

pub fn defined_kind(crd: &Value) -> (String, String) {
    (
        text(&crd["spec"]["group"]).to_owned(),
        text(&crd["spec"]["names"]["kind"]).to_owned(),
    )
}

impl Survey<'_> {
    async fn check(&self, manifest: &Manifest, foreseeable: bool) -> Result<Verdict, ApiError> {
        let (key, cluster) = (&manifest.key, &self.work.engine.cluster);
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
            return Ok(Verdict::Refused(
                reason::INVALID_CONFIGURATION,
                self.unserved(manifest, other),
            ));
        };
        if self.work.has_failed(resource, manifest).await? {
            return self.check_passing(manifest).await;
        }
        let path = resource.path_of(key);
        if key.is_crd()
            && let Some(live) = cluster.get(&path, View::Whole).await?
        {
            let objection = self.objection(key, &live);
            if manifest.origin == Origin::FrozenDefinition || objection.is_some() {
                return Ok(objection.unwrap_or(Verdict::Fine));
            }
            if let Some(message) = strands_objects(&live.data, &manifest.value()) {
                return Ok(Verdict::Refused(
                    reason::INVALID_CONFIGURATION,
                    format!("{key} {message}"),
                ));
            }
        }
        let terms = Terms {
            adopt: self.licence != Licence::None,
            ceded: self.ceded,
        };
        let how = Apply::dry_run(View::Metadata);
        let outcome = self.work.apply(resource, manifest, terms, how).await;
        let created = matches!(outcome, Ok((_, true)));
        if !created
            && !key.is_crd()
            && let Some(live) = cluster.get(&path, View::Metadata).await?
            && let Some(objection) = self.objection(key, &live)
        {
            return Ok(objection);
        }
        Ok(match outcome {
            Ok(_) => Verdict::Fine,
            Err(error @ ApiError::Unreachable(_)) => return Err(error),
            Err(error) if self.cannot_tell(&error, foreseeable) => Verdict::Fine,
            Err(error) => {
                let reason = if error.is(409) {
                    reason::CONFLICT
                } else {
                    reason::INVALID_CONFIGURATION
                };
                Verdict::Refused(reason, explain(manifest, &error, self.work.package))
            }
        })
    }

    /// For an object that a dry run cannot judge, only whose it is.
    async fn check_passing(&self, manifest: &Manifest) -> Result<Verdict, ApiError> {
        let Some(resource) = self.discovery.nearest(&manifest.key, &manifest.version) else {
            return Ok(Verdict::Fine);
        };
        let live = match self
            .work
            .engine
            .cluster
            .get(&resource.path_of(&manifest.key), View::Metadata)
            .await
        {
            Err(ApiError::Refused(_)) => None,
            outcome => outcome?,
        };
        Ok(live
            .and_then(|live| self.objection(&manifest.key, &live))
            .unwrap_or(Verdict::Fine))
    }

    fn objection(&self, key: &Key, live: &Live) -> Option<Verdict> {
        let owner = owner(key, &live.metadata, self.work.package, &self.releases);
        match owner {
            Owner::Us => return None,
            Owner::Package(other) if (self.still_wants)(other, &key.name) => {
                return Some(belongs_to(key, other));
            }
            _ => self.found.lock().unwrap().extend([key.clone()]),
        }
        let whose = obstacle(key, &owner, &live.metadata, self.licence)?;
        Some(Verdict::Refused(
            reason::CONFLICT,
            format!("{key} {whose}; {}", adoption_hint(self.work.package)),
        ))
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

    fn unserved(&self, manifest: &Manifest, other: Option<&Resource>) -> String {
        let key = &manifest.key;
        let hint = match other {
            Some(other) => format!("; it serves {}", other.api_version()),
            None => {
                let kinds = self.discovery.resources().map(|resource| &resource.kind);
                let nearest =
                    userfiles::nearest(&key.kind, kinds).filter(|kind| **kind != key.kind);
                nearest.map_or("; install the package that defines it".to_owned(), |kind| {
                    format!("; did you mean {kind}?")
                })
            }
        };
        format!(
            "{key}: the cluster does not serve this kind as {}{hint}",
            text(&manifest.value()["apiVersion"])
        )
    }
}
