//! Namespaces, and for each release a source and a HelmRelease.

use std::collections::BTreeMap;

use pricelist::fetch::{CHART_LAYER, Fetcher};
use serde_json::{Value, json};
use wording::Message;

use super::{Planned, privileged_labels, set_any};
use crate::api::keys;

const INTERVAL: &str = "5m0s";

fn namespaces(planned: &[Planned]) -> impl Iterator<Item = Value> {
    let mut all = BTreeMap::<_, bool>::new();
    for one in planned {
        *all.entry(&one.release.namespace).or_default() |= one.install.privileged;
    }
    all.into_iter().map(|(name, is_privileged)| {
        // Flux would delete a namespace that leaves the file, with all that is in it.
        let mut metadata =
            json!({"name": name, "annotations": {"kustomize.toolkit.fluxcd.io/prune": "disabled"}});
        set_any(
            &mut metadata,
            "labels",
            json!(is_privileged.then(privileged_labels)),
        );
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
    })
}

fn object(one: &Planned, api_version: &str, kind: &str, spec: Value) -> Value {
    let metadata = json!({"name": one.release.name, "namespace": one.release.namespace, "labels": {keys::PACKAGE: one.package}});
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec})
}

async fn source(one: &Planned, insecure: bool, fetcher: &Fetcher) -> Result<Value, Message> {
    const API: &str = "source.toolkit.fluxcd.io/v1";
    let chart = &one.chart;
    if !one.is_in_registry() {
        let spec = json!({"interval": INTERVAL, "url": chart.repository});
        return Ok(object(one, API, "HelmRepository", spec));
    }
    let mut spec = json!({
        "interval": INTERVAL,
        "url": format!("{}/{}", chart.repository.trim_end_matches('/'), chart.name),
        "ref": {"tag": chart.version.replace('+', "_")},
        "layerSelector": {"mediaType": CHART_LAYER, "operation": "copy"},
    });
    set_any(
        &mut spec["ref"],
        "digest",
        json!(fetcher.chart_manifest(chart).await?),
    );
    set_any(&mut spec, "insecure", json!(insecure.then_some(true)));
    Ok(object(one, API, "OCIRepository", spec))
}

fn helm_release(one: &Planned, source: &Value) -> Value {
    let (release, install) = (&one.release, &one.install);
    let source =
        json!({"kind": source["kind"], "name": release.name, "namespace": release.namespace});
    let action = json!({"timeout": "10m0s", "strategy": {"name": "RetryOnFailure", "retryInterval": "1m0s"}});
    let mut spec =
        json!({"interval": INTERVAL, "maxHistory": 5, "install": action, "upgrade": action});
    match one.is_in_registry() {
        true => spec["chartRef"] = source,
        false => {
            spec["chart"] = json!({"spec": {"chart": one.chart.name, "version": one.chart.version, "sourceRef": source}})
        }
    }
    set_any(&mut spec["upgrade"], "crds", json!(install.upgrade_crds));
    set_any(&mut spec, "dependsOn", json!(one.needs));
    set_any(&mut spec, "values", json!(one.values));
    set_any(
        &mut spec,
        "healthCheckExprs",
        json!(install.health_check_exprs),
    );
    match (
        install.wait_strategy.as_str(),
        install.health_check_exprs.is_empty(),
    ) {
        ("", true) => {}
        ("", false) => spec["waitStrategy"] = json!({"name": "poller"}),
        (name, _) => spec["waitStrategy"] = json!({"name": name}),
    }
    object(one, "helm.toolkit.fluxcd.io/v2", "HelmRelease", spec)
}

pub(super) async fn documents(
    planned: &[Planned],
    insecure: bool,
    fetcher: &Fetcher,
) -> Result<Vec<Value>, Message> {
    let mut all = Vec::from_iter(namespaces(planned));
    for one in planned {
        let source = source(one, insecure, fetcher).await?;
        let release = helm_release(one, &source);
        all.extend([source, release]);
    }
    Ok(all)
}
