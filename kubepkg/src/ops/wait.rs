//! Waiting for the controller, by a watch.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use cluster::object::resource_version;
use cluster::{Change, View};
use futures::StreamExt;

use super::{Manager, Row};
use crate::Error;
use crate::api::{Package, PackageSpec, reason};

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
    /// Waits until every goal is reached, and calls `progress` whenever a package's state changes.
    /// It fails as soon as one package does. Removed packages have no row in the result.
    pub async fn wait(
        &self,
        goals: &[WaitTarget],
        timeout: Duration,
        mut progress: impl FnMut(&Row),
    ) -> Result<Vec<Row>, Error> {
        let mut open = BTreeMap::from_iter(goals.iter().map(|goal| (goal.name.as_str(), goal)));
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
                    let Some(goal) = live
                        .metadata
                        .name
                        .as_deref()
                        .and_then(|name| open.get(name))
                        .copied()
                    else {
                        continue;
                    };
                    listed.insert(goal.name.clone());
                    let package = Package::parse(live).map_err(Error::Invalid)?;
                    if resource_version(&package.metadata) < goal.version {
                        continue;
                    }
                    let mut row = Row::of(&package);
                    match &goal.end {
                        End::Gone if package.metadata.uid != goal.uid => {
                            gone.push(goal.name.clone())
                        }
                        End::Gone if !package.deleting() => continue,
                        End::Ready(Some(outdated))
                            if row.ready && package.status.observed_source == *outdated =>
                        {
                            (row.ready, row.reason) = (false, reason::PROGRESSING.to_owned());
                            row.message =
                                "waiting for the controller to see the new version".to_owned();
                        }
                        _ => {}
                    }
                    if rows.get(&goal.name).is_none_or(|old| {
                        (&old.reason, &old.message) != (&row.reason, &row.message)
                    }) {
                        progress(&row);
                    }
                    if row.failed() {
                        return Err(Error::Failed(Box::new(row)));
                    }
                    if row.ready && matches!(goal.end, End::Ready(_)) {
                        open.remove(&*goal.name);
                    }
                    rows.insert(goal.name.clone(), row);
                }
            }
            for name in gone {
                match open.remove(&*name).map(|goal| &goal.end) {
                    Some(End::Ready(_)) => {
                        return Err(Error::Invalid(format!(
                            "{name} was removed while it was waited for"
                        )));
                    }
                    Some(End::Gone) => drop(rows.remove(&name)),
                    None => {}
                }
            }
        }
        Ok(rows.into_values().collect())
    }
}
