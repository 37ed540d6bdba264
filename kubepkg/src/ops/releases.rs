//! The releases that Helm has, as far as adoption needs to know them.

use std::collections::BTreeSet;

use cluster::object::text;
use cluster::{ApiError, Cluster, Resource, View};
use serde_json::{Value, json};
use wording::message;

use super::Error;
use crate::api::label;
use crate::engine::together;
use crate::helm_record;
use crate::record::Release;

/// A release as it runs. It holds passwords, so it has no `Debug`.
#[derive(Clone)]
pub struct Running {
    pub release: Release,
    /// The package that wrote it last, if one did.
    pub package: Option<String>,
    pub chart: String,
    pub version: String,
    pub app_version: String,
    pub values: Value,
}

pub async fn running(cluster: &Cluster, release: &Release) -> Result<Option<Running>, Error> {
    Ok(stored(cluster, release).await?.map(|(running, _)| running))
}

/// The same with its whole record. The last deployed revision speaks for a release, since a later
/// one has failed or hangs.
pub async fn stored(
    cluster: &Cluster,
    release: &Release,
) -> Result<Option<(Running, Value)>, Error> {
    let history = helm_record::history(cluster, release).await?;
    let Some(last) = history.last().filter(|last| last.status != "uninstalled") else {
        return Ok(None);
    };
    let deployed = history.iter().rfind(|stored| stored.status == "deployed");
    let stored = helm_record::read(cluster, release, deployed.unwrap_or(last).number).await?;
    let stored =
        stored.ok_or_else(|| Error::Invalid(message!("helm-record-unreadable", release)))?;
    let [chart, version, app_version] = ["name", "version", "appVersion"]
        .map(|field| text(&stored["chart"]["metadata"][field]).to_owned());
    let values = Some(&stored["config"]).filter(|values| values.is_object());
    let running = Running {
        release: release.clone(),
        package: last.package.clone(),
        chart,
        version,
        app_version,
        values: values.cloned().unwrap_or(json!({})),
    };
    Ok(Some((running, stored)))
}

/// Those of all namespaces, or only those of this name. One whose record is damaged is left out.
pub async fn named(cluster: &Cluster, name: Option<&str>) -> Result<Vec<Running>, ApiError> {
    let labels = name.map_or("owner=helm".to_owned(), |name| {
        format!("owner=helm,name={name}")
    });
    let (secrets, helms) = (
        Resource::secrets().collection(""),
        [("labelSelector", &*labels)],
    );
    let records = cluster.list(&secrets, &helms, View::Metadata).await?;
    let releases = BTreeSet::from_iter(records.iter().filter_map(|record| {
        Some(Release {
            name: label(&record.metadata, "name")?.to_owned(),
            namespace: record.metadata.namespace.clone()?,
        })
    }));
    let mut found = Vec::new();
    for outcome in together(releases.iter().map(|release| running(cluster, release)))
        .all()
        .await
    {
        match outcome {
            Err(Error::Api(error)) => return Err(error),
            outcome => found.extend(outcome.ok().flatten()),
        }
    }
    Ok(found)
}
