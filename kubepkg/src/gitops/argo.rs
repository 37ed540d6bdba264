//! An Application for each release, in waves.

use serde_json::{Value, json};

use super::{Planned, privileged_labels, set_any};
use crate::api::keys;

pub(super) fn documents(planned: &[Planned], namespace: &str, project: &str) -> Vec<Value> {
    let application = |(wave, one): (usize, &Planned)| {
        let (release, chart) = (&one.release, &one.chart);
        let mut helm = json!({"releaseName": release.name});
        set_any(&mut helm, "valuesObject", json!(one.values));
        let mut policy = json!({
            "automated": {"prune": true, "selfHeal": true},
            // A large CRD does not fit into the annotation of a client-side apply.
            "syncOptions": ["CreateNamespace=true", "ServerSideApply=true"],
            "retry": {"limit": 5},
        });
        let mut neighbours = planned
            .iter()
            .filter(|other| other.release.namespace == release.namespace);
        if neighbours.any(|other| other.install.privileged) {
            policy["managedNamespaceMetadata"] = json!({"labels": privileged_labels()});
        }
        let repository = chart.repository.trim_start_matches("oci://");
        json!({
            "apiVersion": "argoproj.io/v1alpha1",
            "kind": "Application",
            "metadata": {
                "name": format!("{}-{}", release.namespace, release.name),
                "namespace": namespace,
                "labels": {keys::PACKAGE: one.package},
                "annotations": {"argocd.argoproj.io/sync-wave": wave.to_string()},
                "finalizers": ["resources-finalizer.argocd.argoproj.io"],
            },
            "spec": {
                "project": project,
                "source": {"repoURL": repository, "chart": chart.name, "targetRevision": chart.version, "helm": helm},
                "destination": {"server": "https://kubernetes.default.svc", "namespace": release.namespace},
                "syncPolicy": policy,
            },
        })
    };
    planned.iter().enumerate().map(application).collect()
}
