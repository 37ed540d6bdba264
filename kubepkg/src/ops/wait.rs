//! Waiting for the controller, by a watch.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use cluster::object::resource_version;
use cluster::{Change, View};
use futures::StreamExt;
use wording::message;

use super::{Controller, Error, Manager, Row, installation};
use crate::api::{Package, PackageSpec, Source, keys, reason};
use crate::controller::{StandIn, unelected_mark};

/// What a command has asked of one package.
#[derive(Debug, Clone)]
pub struct WaitTarget {
    name: String,
    /// Of the Package as the command left it. Older states say nothing.
    version: u64,
    uid: Option<String>,
    end: End,
}

#[derive(Debug, Clone)]
enum End {
    /// Ready, and no longer with the source of this digest.
    Ready(Option<String>),
    Gone,
}

impl WaitTarget {
    pub(super) fn ready(package: &Package, outdated_source: Option<String>) -> Self {
        Self::new(package, End::Ready(outdated_source))
    }

    pub(super) fn gone(package: &Package) -> Self {
        Self::new(package, End::Gone)
    }

    fn new(package: &Package, end: End) -> Self {
        Self {
            name: package.name().to_owned(),
            version: resource_version(&package.metadata),
            uid: package.metadata.uid.clone(),
            end,
        }
    }
}

impl Manager {
    /// Whether it falls to the command to reach these goals: all are of packages that were made from
    /// charts, and the cluster has no controller. A user who may not find that out is told no.
    pub async fn needs_stand_in(&self, targets: &[WaitTarget]) -> bool {
        let check = async {
            let (cluster, charts): (_, Vec<Source>) = (
                &self.store.cluster,
                self.store.list(keys::FROM_CHART).await?,
            );
            let is_chart = |target: &WaitTarget| charts.iter().any(|one| one.name() == target.name);
            Ok::<_, Error>(
                targets.iter().all(is_chart)
                    && installation::controller(cluster, self.group()).await? == Controller::Absent
                    && (cluster.get(&unelected_mark(), View::Metadata).await?).is_none(),
            )
        };
        check.await.unwrap_or(false)
    }

    /// Starts the controller's reconciler in this process, for these packages alone.
    pub fn stand_in(&self, targets: &[WaitTarget]) -> StandIn {
        StandIn::start(
            self.store.clone(),
            targets.iter().map(|target| target.name.as_str()),
        )
    }

    /// Waits until every goal is reached, and calls `progress` whenever a package's state changes.
    /// It fails as soon as one package does. Removed packages have no row in the result.
    pub async fn wait(
        &self,
        targets: &[WaitTarget],
        timeout: Duration,
        mut progress: impl FnMut(&Row),
    ) -> Result<Vec<Row>, Error> {
        let mut open =
            BTreeMap::from_iter(targets.iter().map(|target| (target.name.as_str(), target)));
        let mut rows = BTreeMap::<String, Row>::new();
        let mut changes =
            self.store
                .cluster
                .watch(&self.store.resource::<PackageSpec>(), "", View::Whole);
        let (mut listed, mut broken) = (BTreeSet::new(), None);
        let deadline = tokio::time::Instant::now() + timeout;
        while !open.is_empty() {
            let Ok(Some(change)) = tokio::time::timeout_at(deadline, changes.next()).await else {
                let waiting = open.keys().filter_map(|name| rows.remove(*name));
                return Err(broken.map_or_else(|| Error::TimedOut(waiting.collect()), Error::Api));
            };
            broken = None;
            let mut gone = Vec::new();
            match change {
                Change::Broken(error) if error.is(401) || error.is(403) => return Err(error.into()),
                Change::Broken(error) => broken = Some(error),
                Change::Listing => listed.clear(),
                Change::Listed => gone.extend(
                    open.keys()
                        .filter(|name| !listed.contains(**name))
                        .map(|name| (*name).to_owned()),
                ),
                Change::Gone(live) => gone.extend(live.metadata.name),
                Change::Present(live) => {
                    let Some(target) = live
                        .metadata
                        .name
                        .as_deref()
                        .and_then(|name| open.get(name))
                        .copied()
                    else {
                        continue;
                    };
                    listed.insert(target.name.clone());
                    let package = Package::parse(live)?;
                    if resource_version(&package.metadata) < target.version {
                        continue;
                    }
                    let mut row = Row::of(&package);
                    match &target.end {
                        End::Gone if package.metadata.uid != target.uid => {
                            gone.push(target.name.clone())
                        }
                        End::Gone if !package.deleting() => continue,
                        End::Ready(Some(outdated))
                            if row.ready && package.status.observed_source == *outdated =>
                        {
                            (row.ready, row.reason) = (false, reason::PROGRESSING.to_owned());
                            row.message = message!("new-version-awaited");
                        }
                        _ => {}
                    }
                    if rows.get(&target.name).is_none_or(|old| {
                        (&old.reason, &old.message) != (&row.reason, &row.message)
                    }) {
                        progress(&row);
                    }
                    if row.failed() {
                        return Err(Error::Failed(Box::new(row)));
                    }
                    if row.ready && matches!(target.end, End::Ready(_)) {
                        open.remove(&*target.name);
                    }
                    rows.insert(target.name.clone(), row);
                }
            }
            for name in gone {
                match open.remove(&*name).map(|target| &target.end) {
                    Some(End::Ready(_)) => {
                        return Err(Error::Invalid(message!("removed-meanwhile", name)));
                    }
                    Some(End::Gone) => drop(rows.remove(&name)),
                    None => {}
                }
            }
        }
        Ok(rows.into_values().collect())
    }
}
