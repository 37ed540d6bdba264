//! What is installed, its history, and moving within that history.

use std::collections::BTreeMap;

use cluster::{Change, View};
use futures::{Stream, StreamExt};
use serde::Serialize;
use serde_json::json;
use wording::{Message, message};

use super::install::refuse_if_suspended;
use super::{Error, Manager, Row, WaitTarget, not_installed};
use crate::api::{Kept, Package, PackageSpec, Phase, Revision, StoredMessage, keys};
use crate::record::Record;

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
    #[serde(serialize_with = "crate::phrases::english_or_empty")]
    pub message: Option<Message>,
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
                message: revision.status.message.as_ref().map(StoredMessage::get),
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
        let (graph, history) = tokio::try_join!(self.graph(), self.history(name))?;
        let package = graph
            .package(name)
            .ok_or_else(|| not_installed(&graph, name))?;
        refuse_if_suspended(package)?;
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
        let target = target.ok_or_else(|| match to {
            Some(to) => message!("no-such-good-revision", name, to),
            None => message!("no-earlier-revision", name),
        })?;
        if let Some(breakage) = graph.broken_by_move(name, &package.status.version, &target.version)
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

    /// Has the controller leave a package alone, or look after it again.
    pub async fn suspend(&self, name: &str, suspend: bool) -> Result<WaitTarget, Error> {
        self.package(name).await?;
        let patch = json!({"spec": {"suspend": suspend.then_some(true)}});
        let package: Package = self.store.patch(name, &patch).await?;
        match package.spec.suspend == suspend {
            true => Ok(WaitTarget::ready(&package, None)),
            false => Err(message!("manager-too-old").into()),
        }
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
