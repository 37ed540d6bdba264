//! What is installed, its history, and moving within that history.

use std::collections::BTreeMap;

use cluster::{Change, View};
use futures::{Stream, StreamExt};
use serde::Serialize;
use serde_json::json;

use super::{Manager, WaitTarget, not_installed};
use crate::Error;
use crate::api::{Kept, Package, PackageSpec, Phase, Revision, keys, reason};
use crate::record::Record;

/// One Package.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    /// Its name.
    pub name: String,
    /// The applied version; empty until one is.
    pub version: String,
    /// That version's build, if it is known.
    pub build: Option<u32>,
    /// Its newest revision; 0 until it has one.
    pub revision: i64,
    /// Whether it is Ready, as of its present spec.
    pub ready: bool,
    /// One of [`reason`].
    pub reason: String,
    /// The Ready condition's message.
    pub message: String,
    /// Its version constraint.
    pub constraint: String,
    /// Whether it is held at its version.
    pub held: bool,
    /// The newest published version, if it is newer than the applied one.
    pub available: Option<String>,
    /// Drift that was left as it is, and the withdrawal of its version.
    pub warnings: Vec<String>,
    /// What has left it and was not deleted.
    pub kept: Vec<Kept>,
}

impl Row {
    pub(crate) fn of(package: &Package) -> Self {
        let status = &package.status;
        let current = status.observed_retry == package.retry()
            && package.annotation(keys::ROLLBACK_TO).is_none();
        let ready = status.conditions.get("Ready").filter(|ready| {
            let seen = ready.observed_generation >= package.metadata.generation.unwrap_or(0);
            package.deleting() && seen || current && (seen || ready.reason == reason::PROGRESSING)
        });
        let pending = if package.deleting() {
            reason::REMOVING
        } else {
            reason::PROGRESSING
        };
        let warnings = ["Drifted", "Yanked"]
            .into_iter()
            .filter_map(|kind| status.conditions.get(kind));
        Self {
            name: package.name().to_owned(),
            version: status.version.clone(),
            build: status.build,
            revision: status.current_revision,
            ready: ready.is_some_and(|ready| ready.status == "True"),
            reason: ready.map_or(pending, |ready| &ready.reason).to_owned(),
            message: ready
                .map_or("waiting for the controller", |ready| &ready.message)
                .to_owned(),
            constraint: package.spec.version.clone(),
            held: package.spec.hold,
            available: Some(status.available_version.clone()).filter(|version| !version.is_empty()),
            warnings: warnings
                .map(|condition| condition.message.clone())
                .collect(),
            kept: status.kept.clone(),
        }
    }

    /// Whether it will stay unready until someone changes something, or until a retry.
    pub fn failed(&self) -> bool {
        let passing = [
            reason::PROGRESSING,
            reason::REQUIREMENTS_NOT_MET,
            reason::UNHEALTHY,
            reason::REMOVING,
        ];
        !self.ready && !passing.contains(&self.reason.as_str())
    }
}

/// One revision.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct HistoryRow {
    /// Its number.
    pub revision: i64,
    /// The package's version in it.
    pub version: String,
    /// That version's build, if it is known.
    pub build: Option<u32>,
    /// Where it stands.
    pub phase: Phase,
    /// When it was made.
    pub created: String,
    /// The revision that it restores.
    pub restored_from: Option<i64>,
    /// Why it failed, or that it was interrupted.
    pub message: String,
}

impl Manager {
    /// All Packages, by name.
    pub async fn list(&self) -> Result<Vec<Row>, Error> {
        Ok(self
            .store
            .list::<PackageSpec>("")
            .await?
            .iter()
            .map(Row::of)
            .collect())
    }

    /// What [`list`](Self::list) would give, now and after every change. It outlives errors.
    pub fn follow(&self) -> impl Stream<Item = Vec<Row>> + use<> {
        let packages = self.store.resource::<PackageSpec>();
        let changes = self.store.cluster.watch(&packages, "", View::Whole);
        let (mut rows, mut is_whole) = (BTreeMap::new(), false);
        changes.ready_chunks(1000).filter_map(move |changes| {
            for change in changes {
                match change {
                    Change::Listing => (rows, is_whole) = (BTreeMap::new(), false),
                    Change::Listed => is_whole = true,
                    Change::Present(live) => rows.extend(
                        Package::parse(live)
                            .map(|package| (package.name().to_owned(), Row::of(&package))),
                    ),
                    Change::Gone(live) => {
                        drop(rows.remove(&live.metadata.name.unwrap_or_default()))
                    }
                    Change::Broken(_) => {}
                }
            }
            std::future::ready(is_whole.then(|| rows.values().cloned().collect()))
        })
    }

    /// The `NOTES.txt` of the charts in these packages' revisions, each with its package's name.
    pub async fn notes(&self, rows: &[&Row]) -> Result<Vec<(String, String)>, Error> {
        let mut notes = Vec::new();
        let noted: Vec<Revision> = self.store.list(keys::HAS_NOTES).await?;
        let noted = BTreeMap::from_iter(
            noted
                .iter()
                .map(|one| ((&one.spec.package, one.spec.revision), one)),
        );
        for Row { name, revision, .. } in rows {
            if let Some(revision) = noted.get(&(name, *revision))
                && let Some(record) = Record::of(&self.store.cluster, revision).await?
            {
                let parts = record
                    .parts
                    .into_iter()
                    .filter(|part| !part.notes.is_empty());
                notes.extend(parts.map(|part| (name.clone(), part.notes)));
            }
        }
        Ok(notes)
    }

    /// A package's revisions, oldest first.
    pub async fn history(&self, name: &str) -> Result<Vec<HistoryRow>, Error> {
        let (package, revisions) = tokio::join!(self.package(name), self.store.revisions(name));
        let listed = package?.status.history;
        let row = |revision: Revision| {
            // The controller reports a revision's end before it marks the older ones.
            let entry = listed.iter().find(|entry| {
                entry.revision == revision.spec.revision && entry.phase == Phase::Superseded
            });
            HistoryRow {
                revision: revision.spec.revision,
                build: revision.build(),
                phase: entry.map_or(revision.status.phase, |entry| entry.phase),
                created: revision
                    .metadata
                    .creation_timestamp
                    .map(|time| time.0.to_string())
                    .unwrap_or_default(),
                restored_from: revision.spec.restored_from,
                version: revision.spec.version,
                message: revision.status.message,
            }
        };
        Ok(revisions?.into_iter().map(row).collect())
    }

    /// What has left a package and was not deleted.
    pub async fn kept(&self, name: &str) -> Result<Vec<Kept>, Error> {
        Ok(self.package(name).await?.status.kept)
    }

    /// The revision that a rollback would restore: `to`, or the last good one before the present state.
    pub async fn rollback_target(&self, name: &str, to: Option<i64>) -> Result<HistoryRow, Error> {
        let (world, history) = tokio::try_join!(self.world(), self.history(name))?;
        let package = world
            .package(name)
            .ok_or_else(|| not_installed(&world, name))?;
        let good = |row: &&HistoryRow| matches!(row.phase, Phase::Applied | Phase::Superseded);
        let present = history.last().map(|newest| {
            newest
                .restored_from
                .filter(|_| good(&newest))
                .unwrap_or(newest.revision)
        });
        let target = history
            .iter()
            .rev()
            .filter(good)
            .find(|row| to.map_or(Some(row.revision) < present, |to| to == row.revision));
        let target = target.ok_or_else(|| {
            let which = to.map_or("no earlier revision".to_owned(), |to| {
                format!("no revision {to}")
            });
            Error::Invalid(format!(
                "{name} has {which} that was applied whole; see `kubepkg history {name}`"
            ))
        })?;
        if let Some(breakage) = world.broken_by_move(name, &package.status.version, &target.version)
        {
            return Err(Error::Invalid(breakage));
        }
        Ok(target.clone())
    }

    /// Asks for a rollback.
    pub async fn rollback(&self, name: &str, target: &HistoryRow) -> Result<WaitTarget, Error> {
        let package = self
            .store
            .annotate(
                name,
                json!({keys::ROLLBACK_TO: target.revision.to_string()}),
            )
            .await?;
        Ok(WaitTarget::ready(&package, None))
    }

    /// Holds a package at its version, or lets it follow its constraint again.
    pub async fn hold(&self, name: &str, hold: bool) -> Result<(), Error> {
        self.package(name).await?;
        self.store
            .patch::<PackageSpec>(name, &json!({"spec": {"hold": hold.then_some(true)}}))
            .await?;
        Ok(())
    }
}
